//! `efs-operator teardown`

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use efs_operator_planner::commands::teardown::{Request, Teardown, teardown};
use efs_operator_planner::words::list;
use efs_operator_planner::{FaultKind, Settings};
use tokio::time::{Instant, sleep};

use super::flags::Flags;
use super::show;
use super::terminal::{self, Consent, Output, style};
use crate::aws::Aws;
use crate::observe::Live;

const POLL: Duration = Duration::from_secs(2);
/// Ending a replication is the slowest step.
const PATIENCE: Duration = Duration::from_mins(30);
/// AWS may say "in use" for a while after the last user has gone. Two minutes, at one try a poll.
const TRIES_WHILE_IN_USE: usize = 60;

const EXAMPLES: &str = "\
Examples:
  efs-operator teardown --cluster-name old
  efs-operator teardown --cluster-name old --delete-data --yes

It refuses while the cluster exists, and is safe to run again.";

/// Remove what a deleted cluster left in AWS
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Also delete the cluster's file systems, with all their data
    #[arg(long)]
    delete_data: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    output: Output,
}

struct Job {
    aws: Aws,
    settings: Settings,
    delete_data: bool,
}

impl Args {
    pub async fn run(self, flags: &Flags) -> Result<ExitCode> {
        let aws = flags.aws().await?;
        let job = Job {
            settings: flags.settings(aws.region())?,
            aws,
            delete_data: self.delete_data,
        };
        let (cluster, region) = (&job.settings.cluster_name, &job.settings.region);

        let spinner = terminal::spinner(format!("Looking for what {cluster} left"));
        let mut plan = job.plan(None).await?;
        drop(spinner);
        if !plan.steps.is_empty()
            && let Some(why) = job.check_kubeconfig(flags, &plan).await?
        {
            plan.cautions.push(format!("No cluster was checked for users of this storage ({why}). If one has taken over, name it with --context."));
        }

        let report = describe(&plan, cluster, region);
        // A person must see the plan before the question, whatever the output is for.
        match self.output.is_json() {
            true => terminal::note(report),
            false => terminal::print(report)?,
        }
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
        false => format!("For the deleted cluster {cluster} in {region}:"),
    };
    for step in &plan.steps {
        text += &format!("\n  {} {}", style('-').red(), step.removal);
    }
    text + &show::labelled("  kept:", &plan.kept) + &show::labelled("caution:", &plan.cautions)
}

impl Job {
    async fn plan(&self, agreed: Option<&Teardown>) -> Result<Teardown> {
        let listed = tokio::try_join!(
            self.aws.all_file_systems(),
            self.aws.groups_of_cluster(&self.settings.cluster_name)
        );
        let (file_systems, groups) = listed.context("cannot list what is in AWS")?;
        let request = Request {
            file_systems: &file_systems,
            groups: &groups,
            delete_data: self.delete_data,
            agreed,
        };
        let live = Live::of_aws(&self.aws);
        let plan = live.ask(|world| teardown(world, &self.settings, &request));
        Ok(plan.await?)
    }

    /// Gives the reason if no cluster could be asked. The usual kubeconfig often leads nowhere by
    /// now, which is no obstacle, but a cluster that was named must answer.
    async fn check_kubeconfig(&self, flags: &Flags, plan: &Teardown) -> Result<Option<String>> {
        let unasked = |why: String| {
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
        let live = Live::new(&self.aws, &kube);
        live.ask(|world| plan.spares_cluster(world)).await?;
        Ok(None)
    }

    /// Plans afresh before each round of steps, and takes none that was not agreed to.
    async fn carry_out(&self, agreed: &Teardown) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        let (mut done, mut tried) = (Vec::new(), Vec::new());
        loop {
            let steps = self.plan(Some(agreed)).await?.steps;
            if let Some(new) = steps.iter().find(|step| !agreed.holds(&step.removal)) {
                bail!(
                    "AWS changed meanwhile, and this would also have to {}: run it again",
                    new.removal
                );
            }
            if steps.is_empty() {
                return Ok(());
            }
            ensure!(
                Instant::now() < deadline,
                "AWS is taking too long to {}. Running this again carries on from here",
                list(steps.iter().map(|step| &step.removal))
            );
            for removal in steps.iter().filter(|it| it.is_due).map(|it| &it.removal) {
                if done.contains(removal) {
                    continue;
                }
                let is_patient =
                    tried.iter().filter(|it| *it == removal).count() < TRIES_WHILE_IN_USE;
                match self.aws.remove(removal).await {
                    Ok(()) => {
                        terminal::note(format_args!("Done: {removal}."));
                        done.push(removal.clone());
                    }
                    Err(fault) if fault.kind == FaultKind::Outdated && is_patient => {
                        tried.push(removal.clone());
                    }
                    Err(fault) => {
                        bail!("cannot {removal}: {fault}. Running this again carries on from here")
                    }
                }
            }
            let _spinner = terminal::spinner(format!("Waiting for AWS: {} left", steps.len()));
            sleep(POLL).await;
        }
    }
}
