//! `efs-operator verify`

mod job;

use std::process::ExitCode;

use anyhow::Result;
use efs_operator_commands::verify::trials;
use efs_operator_planner::model::words::without_access_point_ids;
use job::{Check, Job, Verdict};
use kube::ResourceExt;
use serde_json::json;

use super::flags::Flags;
use super::recovery::Site;
use super::recovery::interruption::tidily;
use super::recovery::job::JobArgs;
use super::recovery::scratch::Scratch;
use super::terminal::{Consent, Output, plain, style};
use super::{object, terminal};

const EXAMPLES: &str = "\
Exit status: 1 if a check fails, or for an error; else 0.

Examples:
  efs-operator verify shared
  efs-operator verify shared --yes -o json

The report leaves out the account's number and the ids of access points, so it can go in a bug report.";

/// Prove with real pods that an object's storage works in each zone, and is closed
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The EfsStorage
    name: String,
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub async fn run(self, flags: &Flags) -> Result<ExitCode> {
        let site = &Site::connect(flags).await?;
        let storage = object::named(&site.kube, &self.name).await?;
        let (name, namespace) = (storage.name_any(), &site.namespace);
        let trials = &site
            .ask(|world| trials(world, &site.settings, &storage, namespace))
            .await?;
        site.require(&[("patch", "persistentvolumes", None)])
            .await?;
        let scratch = Scratch::new(site, &trials.file_system, &format!("verify-{name}"));
        let workspace = &scratch.prepare(&storage, &self.job).await?;
        let (account, kubernetes) = (
            site.aws.account().await?.id,
            site.kube.client().apiserver_version().await?.git_version,
        );
        terminal::note(format_args!(
            "This makes claims and Jobs in the namespace {namespace}, tries {name} with them, and removes them."
        ));
        self.consent.ask("Go ahead?")?;

        let job = Job {
            site,
            workspace,
            trials,
        };
        let mut checks = Vec::new();
        let work = async { job.run().await.map(|all| checks = all) };
        match tidily(work, job.clean_up()).await {
            Err(error) if checks.is_empty() => return Err(error),
            Err(error) => checks.push(Check {
                title: "What the trial made is removed".to_owned(),
                verdict: Verdict::Failed,
                details: vec![format!("{error:#}")],
            }),
            Ok(()) => {}
        }
        for text in checks.iter_mut().flat_map(|it| &mut it.details) {
            *text = without_access_point_ids(text).replace(&account, "ACCOUNT");
        }
        let ready = storage.status.as_ref().and_then(|it| it.condition("Ready"));
        let setting = [
            ("efs-operator", env!("CARGO_PKG_VERSION")),
            (
                "image",
                workspace
                    .jobs
                    .image()
                    .rsplit('/')
                    .next()
                    .unwrap_or_default(),
            ),
            ("kubernetes", &kubernetes),
            ("region", site.aws.region()),
            ("storage", &name),
            ("status", ready.map_or("none", |it| &it.reason)),
        ];
        let has_passed = checks.iter().all(|it| it.verdict != Verdict::Failed);
        let result = json!({"passed": has_passed, "setting": std::collections::BTreeMap::from(setting), "checks": checks});
        self.output
            .print(&result, |_| describe(&setting, &checks))?;
        Ok(ExitCode::from(u8::from(!has_passed)))
    }
}

fn describe(setting: &[(&str, &str)], checks: &[Check]) -> String {
    let setting = Vec::from_iter(
        setting
            .iter()
            .map(|(key, value)| format!("{key}: {}", plain(value))),
    );
    let mut lines = vec![setting.join(", "), String::new()];
    for check in checks {
        let label = match check.verdict {
            Verdict::Passed => style("ok     ").green(),
            Verdict::Skipped => style("skipped").yellow(),
            Verdict::Failed => style("FAILED ").red().bold(),
        };
        lines.push(format!("{label} {}", plain(&check.title)));
        lines.extend(
            check
                .details
                .iter()
                .map(|it| format!("        {}", plain(it))),
        );
    }
    let [passed, failed, skipped] = [Verdict::Passed, Verdict::Failed, Verdict::Skipped]
        .map(|verdict| checks.iter().filter(|it| it.verdict == verdict).count());
    lines.push(format!(
        "\nChecks: {passed} ok, {failed} failed, {skipped} skipped."
    ));
    lines.join("\n")
}
