//! `efs-operator adopt`

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use efs_operator_commands::adopt::{Adoption, adoption};
use efs_operator_crd::EfsStorage;
use efs_operator_planner::model::Step;
use jiff::Timestamp;
use kube::ResourceExt;

use super::flags::Flags;
use super::terminal::{Consent, Output};
use super::{object, show, terminal};
use crate::facts::Live;

const EXAMPLES: &str = "\
Examples:
  efs-operator adopt shared
  efs-operator adopt shared --yes -o json";

/// Hand an object's borrowed file system over to it, by tagging the file system
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The EfsStorage
    name: String,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub async fn run(self, flags: &Flags) -> Result<ExitCode> {
        let (aws, kube) = (flags.aws_of_cluster().await?, flags.kube().await?);
        let (settings, now) = (flags.settings(aws.region())?, Timestamp::now());
        let storage = object::named(&kube, &self.name).await?;
        let name = storage.name_any();

        let spinner = terminal::spinner("Reading AWS and the cluster");
        let live = Live::new(&aws, &kube);
        let plan = live.ask(|world| adoption(world, &settings, &storage, now));
        let plan = plan.await?;
        drop(spinner);

        self.output.print(&plan, |plan| describe(plan, &name))?;
        let (id, Some(step)) = (&plan.file_system_id, &plan.step) else {
            return Ok(ExitCode::SUCCESS);
        };
        self.consent.ask(&format!("Hand {id} over to {name}?"))?;
        let version = |object: &EfsStorage| (object.uid(), object.metadata.generation);
        ensure!(
            version(&object::named(&kube, &name).await?) == version(&storage),
            "nothing was changed, as {name} was edited meanwhile: run this again"
        );
        let tagged = aws.apply(step).await;
        tagged.with_context(|| format!("cannot tag {id}"))?;
        terminal::note(format_args!("{id} now belongs to {name}."));
        // No watch tells the operator of a new tag.
        if let Err(fault) = kube.ask_for_refresh(&name).await {
            terminal::note(format_args!(
                "note: the operator will notice only at its next resync ({fault})."
            ));
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn describe(plan: &Adoption, name: &str) -> String {
    let Some(step) = plan.step.clone().map(Step::Aws) else {
        return format!("{} belongs to {name} already.", plan.file_system_id);
    };
    format!(
        "This will {step}. The operator's plan is then:\n\n{}\n{}",
        show::preview(&plan.then),
        show::labelled("caution:", &plan.cautions)
    )
}
