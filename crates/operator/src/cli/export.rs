//! `efs-operator export`

use std::process::ExitCode;

use anyhow::{Result, ensure};
use efs_operator_commands::export;
use efs_operator_commands::export::Manifests;
use efs_operator_crd::EfsStorage;
use serde_json::json;

use super::flags::Flags;
use super::terminal::Output;
use super::{object, terminal};
use crate::k8s::Kube;

const EXAMPLES: &str = "\
Examples:
  efs-operator export shared --format=volumes --context old | kubectl --context new apply -f -
  efs-operator export ecs --format=ecs
  efs-operator export ecs --format=cloudformation --iam";

/// Print an object's volumes, for another cluster or for ECS
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The EfsStorage
    name: String,
    /// What to print
    #[arg(long, value_enum)]
    format: Format,
    /// For ECS: mount with the task's IAM role, for a file system policy that names it
    #[arg(long)]
    iam: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum Format {
    /// The file system's PersistentVolumes, their claims and their records
    Volumes,
    /// The "volumes" of an ECS task definition, always as JSON
    Ecs,
    /// The Volumes of an AWS::ECS::TaskDefinition
    Cloudformation,
}

impl Args {
    pub async fn run(self, flags: &Flags) -> Result<ExitCode> {
        ensure!(
            !(self.iam && self.format == Format::Volumes),
            "--iam is for ECS: drop it, or choose --format=ecs or --format=cloudformation"
        );
        let kube = flags.kube().await?;
        let storage = object::named(&kube, &self.name).await?;
        match self.format {
            Format::Ecs => terminal::print_json(&export::ecs(&storage, self.iam)?)?,
            Format::Cloudformation => {
                object::print(self.output, &export::cloudformation(&storage, self.iam)?)?;
            }
            Format::Volumes => {
                let Manifests { objects, notes } = volumes(&kube, &storage).await?;
                if objects.is_empty() {
                    terminal::note("note: there is no volume to export.");
                }
                let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
                object::print(self.output, &list)?;
                object::print_notes(&notes);
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn volumes(kube: &Kube, storage: &EfsStorage) -> Result<Manifests> {
    let _spinner = terminal::spinner("Reading volumes and claims");
    let id = export::file_system_id(storage)?;
    let (volumes, claims) = kube.whole_volumes_on(id).await?;
    let mut manifests = export::manifests(storage, volumes, claims);
    // They come first, or a new cluster on the same file system would write its own.
    let records = export::records(storage, kube.records().await?);
    manifests.objects.splice(..0, records);
    Ok(manifests)
}
