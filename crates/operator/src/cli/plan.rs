//! `efs-operator plan`

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use efs_operator_commands::preview::{Applied, Preview, preview};
use efs_operator_crd::{Problem, validate};
use efs_operator_planner::model::words::list;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::flags::Flags;
use super::manifests::Manifest;
use super::terminal::Output;
use super::{manifests, show, terminal};
use crate::facts::Live;
use crate::k8s::resources::last_applied;
use crate::k8s::{Kube, StoredStorage, Verdict};

const EXAMPLES: &str = "\
Examples:
  efs-operator plan -f storage.yaml
  kustomize build clusters/prod | efs-operator plan -f - --detailed-exitcode -o json

Give it the flags that the operator runs with, such as --tag and --driver-identity.";

/// Show what applying a file would change, and change nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A YAML or JSON file, a folder of them, or - for standard input. May be repeated
    #[arg(short, long, required = true, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// Also read the folders within a folder
    #[arg(short = 'R', long)]
    recursive: bool,
    /// Exit with 0 if nothing would change, 2 if something would, and 1 on an error
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Report {
    changes: bool,
    #[serde(flatten)]
    preview: Preview,
}

impl Args {
    pub async fn run(self, flags: &Flags) -> Result<ExitCode> {
        let manifests = manifests::load(&self.filename, self.recursive)?;
        let kube = flags.kube().await?;
        let objects = accept(&kube, &manifests).await?;
        let aws = flags.aws_of_cluster().await?;
        let (settings, now) = (flags.settings(aws.region())?, Timestamp::now());

        let spinner = terminal::spinner("Reading AWS and the cluster");
        let live = Live::new(&aws, &kube);
        let preview = live.ask(|world| preview(world, &settings, &objects, None, now));
        let preview = preview.await;
        drop(spinner);

        let report = Report {
            changes: preview.has_changes(),
            preview,
        };
        self.output
            .print(&report, |it| show::preview(&it.preview))?;
        if !report.preview.unknown.is_empty() {
            bail!(
                "the plan is incomplete, as these reads failed with your credentials: {}",
                list(&report.preview.unknown)
            );
        }
        Ok(match self.detailed_exitcode && report.changes {
            true => ExitCode::from(2),
            false => ExitCode::SUCCESS,
        })
    }
}

/// The objects as they would stand, or else every fault in all of them.
async fn accept(kube: &Kube, manifests: &[Manifest]) -> Result<Vec<Applied>> {
    let stored = kube.storages().await?;
    let (mut objects, mut faults, mut unasked) = (Vec::new(), Vec::new(), BTreeSet::new());
    for manifest in manifests {
        let name = manifest.name();
        let mut live = stored.iter().map(|stored| &stored.storage);
        let live = live.find(|live| live.metadata.name.as_deref() == Some(name));
        let object = last_applied::merge(&manifest.object, live);
        let mut problems = judge(kube, name, &object, live.is_some(), &mut unasked).await?;
        if problems.is_empty() {
            let written = StoredStorage::deserialize(&object)?;
            problems.extend(written.undecodable.map(whole));
            let annotations = written.storage.metadata.annotations.unwrap_or_default();
            objects.push(Applied::new(name, written.storage.spec, live).annotated(annotations));
        }
        faults.extend(problems.iter().map(|problem| manifest.explain(problem)));
    }
    for why in unasked {
        terminal::note(format_args!(
            "note: the spec was checked against this program's own schema, since {why}."
        ));
    }
    if !faults.is_empty() {
        bail!("this would be refused:\n{}", faults.join("\n"));
    }
    Ok(objects)
}

async fn judge(
    kube: &Kube,
    name: &str,
    object: &Value,
    exists: bool,
    unasked: &mut BTreeSet<&'static str>,
) -> Result<Vec<Problem>> {
    let offline = validate(object);
    // Without a sound name and kind there is no address to ask at.
    if offline.iter().any(|it| !it.path.starts_with("spec")) {
        return Ok(offline);
    }
    let verdict = kube.verdict(name, object, exists);
    Ok(match verdict.await? {
        Verdict::Accepted => Vec::new(),
        Verdict::Refused(problems, _) if !problems.is_empty() => problems,
        Verdict::Refused(_, words) if offline.is_empty() => vec![whole(words)],
        Verdict::Refused(..) => offline,
        Verdict::Unavailable(why) => {
            unasked.insert(why);
            offline
        }
    })
}

fn whole(message: String) -> Problem {
    Problem {
        path: String::new(),
        message,
    }
}
