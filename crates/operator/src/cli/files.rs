//! `efs-operator files`, which the other commands run in their Jobs.

use std::fs::File;
use std::os::fd::AsFd;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use efs_operator_commands::recovery::Task;
use jiff::Timestamp;

use super::terminal;
use crate::files::perform;

/// Do a Job's tasks in the working directory, and print a line of JSON for each
#[derive(clap::Args)]
pub struct Args {
    /// Do nothing after this time, as the tasks rest on what was true when the Job was made
    #[arg(long)]
    start_by: Timestamp,
    #[arg(value_parser = |text: &str| serde_json::from_str::<Task>(text))]
    tasks: Vec<Task>,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        ensure!(
            Timestamp::now() <= self.start_by,
            "it is past {}, by when this was to start: is a clock wrong?",
            self.start_by
        );
        let root = File::open(".").context("cannot open the volume")?;
        for task in &self.tasks {
            terminal::print(serde_json::to_string(&perform(root.as_fd(), task))?)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
