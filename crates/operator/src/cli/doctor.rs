//! `efs-operator doctor`

use std::process::ExitCode;

use anyhow::{Result, bail};
use efs_operator_commands::doctor;
use efs_operator_commands::doctor::{Check, Patient, Report, Verdict};
use jiff::Timestamp;
use serde::Serialize;

use super::flags::Flags;
use super::terminal;
use super::terminal::{Output, plain, style};
use crate::facts::Live;

const EXAMPLES: &str = "\
Exit status: 1 for a fault or an error; else 2 if a check could not be made; else 0.

Examples:
  efs-operator doctor
  efs-operator doctor -n team-a pod/web
  efs-operator doctor -n team-a pvc/data
  efs-operator doctor efs-sc --context staging
  efs-operator doctor -o json | jq '.checks[].findings[]'";

/// Check every EFS class and volume, ours or not, and say how to cure each fault
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Check only pod/NAME, pvc/NAME, or this EfsStorage, StorageClass, PersistentVolume or file system
    name: Option<String>,
    /// The namespace of that pod or claim [default: that of the kubeconfig's context]
    #[arg(long, short)]
    namespace: Option<String>,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Outcome<'a> {
    verdict: Verdict,
    checks: &'a [Check],
}

impl Args {
    pub async fn run(self, flags: &Flags) -> Result<ExitCode> {
        let (kube, aws) = (flags.kube().await?, flags.aws_of_cluster().await?);
        let (settings, client) = (flags.settings(aws.region())?, kube.client());
        let namespace = self
            .namespace
            .as_deref()
            .unwrap_or(client.default_namespace());
        let patient = patient(self.name.as_deref(), self.namespace.is_some(), namespace)?;
        let spinner = terminal::spinner("Reading the cluster and AWS");
        let (live, now) = (Live::new(&aws, &kube), Timestamp::now());
        let report = live
            .ask(|world| doctor::examine(world, &settings, patient, now))
            .await;
        drop(spinner);
        match patient {
            _ if !report.checks.is_empty() => {}
            Patient::Everything => {}
            Patient::Named(name) => bail!(
                "no EfsStorage, EFS class, EFS volume or file system in use is called {name:?}: \
                 write pod/NAME or pvc/NAME for a pod or a claim, or leave the name out to check them all"
            ),
            Patient::Claim { name, .. } => bail!(
                "the namespace {namespace:?} has no claim {name:?}: name its namespace with -n"
            ),
            Patient::Pod { name, .. } => {
                bail!("the namespace {namespace:?} has no pod {name:?}: name its namespace with -n")
            }
        }
        let (verdict, checks) = (report.verdict(), &report.checks);
        self.output
            .print(&Outcome { verdict, checks }, |_| text(&report))?;
        Ok(ExitCode::from(match verdict {
            Verdict::Ok | Verdict::Warning => 0,
            Verdict::Fault => 1,
            Verdict::Unknown => 2,
        }))
    }
}

/// Takes kubectl's spellings of a kind.
fn patient<'a>(
    name: Option<&'a str>,
    has_namespace: bool,
    namespace: &'a str,
) -> Result<Patient<'a>> {
    let Some((kind, name)) = name.and_then(|it| it.split_once('/')) else {
        if has_namespace {
            bail!("-n goes with a pod or a claim: write pod/NAME or pvc/NAME");
        }
        return Ok(name.map_or(Patient::Everything, Patient::Named));
    };
    let kind = kind.split('.').next().unwrap_or(kind).to_lowercase();
    Ok(match &*kind {
        "po" | "pod" | "pods" => Patient::Pod { namespace, name },
        "pvc" | "persistentvolumeclaim" | "persistentvolumeclaims" => {
            Patient::Claim { namespace, name }
        }
        "pv" | "persistentvolume" | "sc" | "storageclass" | "efs" | "efsstorage" => {
            Patient::Named(name)
        }
        _ => {
            bail!("cannot check a {kind:?}: write pod/NAME or pvc/NAME, with -n for its namespace")
        }
    })
}

fn text(report: &Report) -> String {
    if report.checks.is_empty() {
        return "The cluster has no EFS class or volume to check.".to_owned();
    }
    let mut lines = Vec::new();
    for checks in report.checks.chunk_by(|a, b| a.subject == b.subject) {
        lines.push(style(plain(&checks[0].subject)).bold().to_string());
        for check in checks {
            let note =
                (check.note.as_deref()).map_or(String::new(), |it| format!(": {}", plain(it)));
            lines.push(format!(
                "  {} {}{}",
                label(check.verdict),
                check.check,
                style(note).dim()
            ));
            for finding in &check.findings {
                let reason = style(<&str>::from(finding.reason)).bold();
                lines.push(format!("          {reason}: {}", plain(&finding.message)));
                lines.push(format!(
                    "          {} {}",
                    style("Cure:").cyan(),
                    plain(&finding.cure)
                ));
            }
        }
        lines.push(String::new());
    }
    let count = |verdict| {
        report
            .checks
            .iter()
            .filter(|it| it.verdict == verdict)
            .count()
    };
    lines.push(format!(
        "Checks: {} ok, {} with a fault, {} with a warning, {} unknown.",
        count(Verdict::Ok),
        count(Verdict::Fault),
        count(Verdict::Warning),
        count(Verdict::Unknown),
    ));
    lines.join("\n")
}

fn label(verdict: Verdict) -> String {
    match verdict {
        Verdict::Ok => style("ok     ").green(),
        Verdict::Warning => style("warning").yellow(),
        Verdict::Unknown => style("unknown").magenta(),
        Verdict::Fault => style("FAULT  ").red().bold(),
    }
    .to_string()
}
