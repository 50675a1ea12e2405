//! Feeds the planner's teardown, and takes its steps until none is left.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use efs_operator_commands::teardown::{Removal, Request, Teardown, teardown};
use efs_operator_planner::model::words::list;
use efs_operator_planner::model::{FaultKind, Settings};
use tokio::time::{Instant, sleep};

use crate::aws::Aws;
use crate::cli::terminal;
use crate::facts::Live;

const POLL: Duration = Duration::from_secs(2);
/// Ending a replication is the slowest step.
const PATIENCE: Duration = Duration::from_mins(30);
/// AWS may say "in use" for a while after the last user has gone. Two minutes, at one try a poll.
const TRIES_WHILE_IN_USE: usize = 60;

pub struct Job {
    pub aws: Aws,
    pub settings: Settings,
    pub delete_data: bool,
    pub storages: Vec<String>,
}

#[derive(Default)]
struct Progress {
    done: Vec<Removal>,
    /// Once for each time that AWS said so.
    in_use: Vec<Removal>,
}

impl Job {
    pub async fn plan(&self, agreed: Option<&Teardown>) -> Result<Teardown> {
        let listed = tokio::try_join!(
            self.aws.all_file_systems(),
            self.aws.groups_of_cluster(&self.settings.cluster_name)
        );
        let (file_systems, groups) = listed.context("cannot list what is in AWS")?;
        let request = Request {
            file_systems: &file_systems,
            groups: &groups,
            delete_data: self.delete_data,
            storages: &self.storages,
            agreed,
        };
        let live = Live::of_aws(&self.aws);
        let plan = live.ask(|world| teardown(world, &self.settings, &request));
        Ok(plan.await?)
    }

    /// Plans afresh before each round of steps, and takes none that was not agreed to.
    pub async fn carry_out(&self, agreed: &Teardown) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        let mut progress = Progress::default();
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
            for step in steps.iter().filter(|step| step.is_due) {
                self.remove_once(&step.removal, &mut progress).await?;
            }
            let _spinner = terminal::spinner(format!("Waiting for AWS: {} left", steps.len()));
            sleep(POLL).await;
        }
    }

    async fn remove_once(&self, removal: &Removal, progress: &mut Progress) -> Result<()> {
        if progress.done.contains(removal) {
            return Ok(());
        }
        let tries = progress.in_use.iter().filter(|it| *it == removal).count();
        match self.aws.remove(removal).await {
            Ok(()) => {
                terminal::note(format_args!("Done: {removal}."));
                progress.done.push(removal.clone());
            }
            Err(fault) if fault.kind == FaultKind::Outdated && tries < TRIES_WHILE_IN_USE => {
                progress.in_use.push(removal.clone());
            }
            Err(fault) => {
                bail!("cannot {removal}: {fault}. Running this again carries on from here")
            }
        }
        Ok(())
    }
}
