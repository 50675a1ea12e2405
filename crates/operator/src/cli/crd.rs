//! `efs-operator crd`

use std::process::ExitCode;

use anyhow::Result;
use efs_operator_crd::{crd, crd_yaml, directory_crd};

use super::terminal;

/// Print the CustomResourceDefinitions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  efs-operator crd | kubectl apply --server-side -f -")]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let both = [crd(), directory_crd()].map(|it| crd_yaml(&it));
        terminal::print(both.join("---\n").trim_end())?;
        Ok(ExitCode::SUCCESS)
    }
}
