//! `efs-operator teardown`

mod job;

use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use efs_operator_commands::teardown::Teardown;
use efs_operator_planner::model::{FaultKind, Settings};
use job::Job;

use super::flags::Flags;
use super::terminal::{Consent, Output, style};
use super::{show, terminal};
use crate::facts::Live;
use crate::k8s::{EksContext, Target};

const EXAMPLES: &str = "\
Examples:
  efs-operator teardown --cluster-name old
  efs-operator teardown --cluster-name old --delete-data --yes
  efs-operator teardown --storage scratch --delete-data

While the cluster exists, it removes only what --storage names, or else the rules for node groups
that have gone, which would stop the cluster's deletion. It is safe to run again.";

/// Remove what a deleted cluster, or a deleted EfsStorage, left in AWS
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Also delete the cluster's file systems, with all their data
    #[arg(long)]
    delete_data: bool,
    /// Only what the EfsStorage of this name left, even if its cluster still exists. May be repeated
    #[arg(long, value_name = "NAME")]
    storage: Vec<String>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub async fn run(self, flags: &Flags) -> Result<ExitCode> {
        let aws = flags.aws_of_cluster().await?;
        let job = Job {
            settings: flags.settings(aws.region())?,
            aws,
            delete_data: self.delete_data,
            storages: self.storage,
        };
        let (cluster, region) = (&job.settings.cluster_name, &job.settings.region);

        let spinner = terminal::spinner(format!("Looking for what {cluster} left"));
        let mut plan = job.plan(None).await?;
        drop(spinner);
        if !plan.steps.is_empty()
            && plan.removes_storage()
            && let Some(why) = check_kubeconfig(flags, &job, &plan).await?
        {
            plan.cautions.push(format!("No cluster was checked for users of this storage ({why}). If one has taken over, name it with --context."));
        }

        self.output.preview(describe(&plan, cluster, region))?;
        if !plan.steps.is_empty() {
            self.consent.ask(match self.delete_data {
                true => "Remove these, and the data for good?",
                false => "Remove these?",
            })?;
            job.carry_out(&plan).await?;
        }
        if self.output.is_json() {
            terminal::print_json(&plan)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn describe(plan: &Teardown, cluster: &str, region: &str) -> String {
    let mut text = match plan.steps.is_empty() {
        true => format!("There is nothing to remove for the cluster {cluster} in {region}."),
        false if plan.is_cluster_alive => {
            format!("For the cluster {cluster} in {region}, which still exists:")
        }
        false => format!("For the deleted cluster {cluster} in {region}:"),
    };
    for step in &plan.steps {
        text += &format!("\n  {} {}", style('-').red(), step.removal);
        if let Some(note) = &step.note {
            text += &format!(": {}", terminal::plain(note));
        }
    }
    text + &show::labelled("  kept:", &plan.kept) + &show::labelled("caution:", &plan.cautions)
}

/// Gives the reason if no cluster could be asked. The usual kubeconfig often leads nowhere by
/// now, which is no obstacle, but a cluster that was named must answer.
async fn check_kubeconfig(flags: &Flags, job: &Job, plan: &Teardown) -> Result<Option<String>> {
    let cluster = &job.settings.cluster_name;
    if plan.is_cluster_alive {
        ensure_same_cluster(flags.target(), &job.settings)?;
    }
    let unasked = |why: String| {
        ensure!(
            !plan.is_cluster_alive,
            "nothing was changed, as {cluster} still exists and cannot be asked whether it uses this storage ({why}): sign in to it"
        );
        ensure!(
            !flags.target().is_named(),
            "nothing was changed, as the cluster that you named cannot be asked whether it uses this storage ({why}): sign in to it, or if it is the deleted one, leave out --context and --kubeconfig"
        );
        Ok(Some(why))
    };
    let kube = match flags.kube().await {
        Ok(kube) => kube,
        Err(error) => return unasked(format!("{error:#}")),
    };
    let spinner = terminal::spinner("Asking the kubeconfig's cluster");
    let answer = kube.storages().await;
    drop(spinner);
    if let Err(fault) = answer
        && matches!(fault.kind, FaultKind::Unavailable | FaultKind::Credentials)
    {
        return unasked(fault.to_string());
    }
    let live = Live::new(&job.aws, &kube);
    live.ask(|world| plan.spares_cluster(world)).await?;
    Ok(None)
}

/// Another cluster would know of no users, and so let the storage be removed under them.
fn ensure_same_cluster(target: &Target, settings: &Settings) -> Result<()> {
    let cluster = &settings.cluster_name;
    let doubt = match target.eks() {
        Some(eks) if eks.name != cluster => format!("points to {}", eks.name),
        Some(EksContext {
            region: Some(region),
            ..
        }) if region != settings.region => format!("points to its namesake in {region}"),
        None if !target.is_named() => "does not show that it leads there".to_owned(),
        _ => return Ok(()),
    };
    bail!(
        "nothing was changed, as {cluster} must be asked whether it uses this storage, but the kubeconfig {doubt}: pass --context"
    )
}
