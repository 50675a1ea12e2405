//! `efs-operator completions`

use std::process::ExitCode;

use anyhow::Result;
use clap_complete::Shell;

use super::terminal;

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(efs-operator completions bash)")]
pub struct Args {
    shell: Shell,
}

impl Args {
    pub fn run(self, mut command: clap::Command) -> Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "efs-operator", &mut script);
        terminal::print(String::from_utf8_lossy(&script).trim_end())?;
        Ok(ExitCode::SUCCESS)
    }
}
