//! `efs-operator import`

use std::process::ExitCode;

use anyhow::{Result, bail};
use efs_operator_commands::import::{Request, import};
use efs_operator_crd::{EfsStorage, validate};
use jiff::Timestamp;
use serde_json::json;

use super::flags::Flags;
use super::terminal::Output;
use super::{object, terminal};
use crate::facts::Live;

const EXAMPLES: &str = "\
Examples:
  efs-operator import efs-sc > storage.yaml
  efs-operator import fs-0123456789abcdef0 --name shared | kubectl apply -f -

It changes nothing. What the object cannot express is noted on standard error.";

/// Print the EfsStorage that describes a set-up made by other means
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An EFS StorageClass, or a file system's id or ARN
    #[arg(value_name = "CLASS|FS-ID")]
    source: String,
    /// The object's name [default: the class's, or the file system's]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub async fn run(self, flags: &Flags) -> Result<ExitCode> {
        if let Some(name) = &self.name
            && let Some(why) = objections(&EfsStorage::new(name, Default::default())).pop()
        {
            bail!("--name {name:?} cannot name an object ({why})");
        }
        let (aws, kube) = (flags.aws_of_cluster().await?, flags.kube().await?);
        let (settings, now) = (flags.settings(aws.region())?, Timestamp::now());
        let request = Request {
            source: self.source.trim().rsplit('/').next().unwrap_or_default(),
            name: self.name.as_deref(),
            objections: &objections,
        };

        let spinner = terminal::spinner("Reading AWS and the cluster");
        let live = Live::new(&aws, &kube);
        let found = live.ask(|world| import(world, &settings, &request)).await?;
        let differences = live.ask(|world| found.differences(world, &settings, now));
        let differences = differences.await.unwrap_or_else(|why| {
            vec![format!("What the operator would change is unknown: {why}.")]
        });
        drop(spinner);

        object::print(self.output, &found.storage)?;
        object::print_notes(&[found.notes, differences].concat());
        Ok(ExitCode::SUCCESS)
    }
}

fn objections(storage: &EfsStorage) -> Vec<String> {
    let problems = validate(&json!(storage));
    problems.iter().map(ToString::to_string).collect()
}
