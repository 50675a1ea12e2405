//! `efs-operator backup`

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use efs_operator_planner::model::names;
use kube::ResourceExt;
use serde_json::json;

use super::flags::Flags;
use super::recovery::Site;
use super::recovery::backups::{RoleArgs, explain, follow};
use super::terminal::{Consent, Output};
use super::{object, terminal};
use crate::aws::JobState;

const EXAMPLES: &str = "\
Examples:
  efs-operator backup shared --wait
  efs-operator backup shared --keep-days 7 --yes -o json";

/// Back an object's file system up now, into a vault of the cluster's own
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The EfsStorage
    name: String,
    /// Wait until the backup is complete
    #[arg(long)]
    wait: bool,
    /// How long AWS Backup keeps it
    #[arg(long, value_name = "DAYS", default_value_t = 35, value_parser = clap::value_parser!(u16).range(1..=36_500))]
    keep_days: u16,
    #[command(flatten)]
    role: RoleArgs,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub async fn run(self, flags: &Flags) -> Result<ExitCode> {
        let site = Site::connect(flags).await?;
        let (aws, storage) = (&site.aws, object::named(&site.kube, &self.name).await?);
        let file_system = site.file_system(&storage).await?;
        let (id, arn, cluster) = (
            &file_system.id,
            &file_system.arn,
            &site.settings.cluster_name,
        );
        let vault = names::backup_vault(cluster);

        // AWS runs one at a time for a file system.
        let job_id = match aws.running_backup(&vault, arn).await.map_err(explain)? {
            Some(running) => {
                terminal::note(
                    "note: a backup is under way already, so no other is started. It may lack what was written since it began.",
                );
                running
            }
            None => {
                let role_arn = self
                    .role
                    .find(&site, "AWSBackupServiceRolePolicyForBackup")
                    .await?;
                let (name, days) = (storage.name_any(), self.keep_days);
                self.output.preview(format_args!(
                    "This backs {id} ({name}) up into the vault {vault}, for {days} days."
                ))?;
                self.consent.ask("Start the backup?")?;
                let mut tags = site.settings.tags.clone();
                tags.insert(names::CLUSTER_TAG.to_owned(), cluster.clone());
                aws.ensure_vault(&vault, &tags)
                    .await
                    .map_err(explain)
                    .context("cannot make the vault")?;
                let started = aws.start_backup(&vault, arn, &role_arn, days).await;
                started
                    .map_err(explain)
                    .context("cannot start the backup")?
            }
        };

        let mut result =
            json!({"fileSystemId": id, "vault": vault, "jobId": job_id, "complete": self.wait});
        let mut text = format!(
            "The backup has begun. `aws backup describe-backup-job --backup-job-id {job_id}` shows how far it is."
        );
        if self.wait {
            let job = follow(format!("AWS Backup is copying {id}"), async || {
                aws.backup_job(&job_id).await
            })
            .await?;
            ensure!(
                job.state == JobState::Completed,
                "the backup job {job_id} failed ({}): mend that, and run this again",
                job.message
            );
            (result["recoveryPointArn"], result["created"]) = (json!(job.made), json!(job.created));
            text = format!("The backup of {:.0} is complete.", job.created);
        }
        self.output.print(&result, |_| terminal::plain(text))?;
        Ok(ExitCode::SUCCESS)
    }
}
