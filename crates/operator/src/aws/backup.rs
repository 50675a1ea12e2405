//! AWS Backup, which only commands call.

use aws_sdk_backup::types as sdk;
use aws_smithy_types::DateTime;
use efs_operator_commands::recovery::backups::Backup;
use efs_operator_planner::model::facts::Tags;
use efs_operator_planner::model::{Fault, Observed};
use jiff::Timestamp;

use super::Aws;

/// A backup or a restore.
#[derive(Clone, Debug)]
pub struct BackupJob {
    pub state: JobState,
    pub message: String,
    pub percent: Option<String>,
    pub created: Timestamp,
    /// The ARN of the recovery point or the file system that it made.
    pub made: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobState {
    Running,
    Completed,
    Failed,
}

fn state(name: &str) -> JobState {
    match name {
        "COMPLETED" => JobState::Completed,
        "ABORTED" | "EXPIRED" | "FAILED" | "PARTIAL" => JobState::Failed,
        _ => JobState::Running,
    }
}

fn time(time: Option<DateTime>) -> Timestamp {
    let millis = time.and_then(|it| it.to_millis().ok());
    Timestamp::from_millisecond(millis.unwrap_or_default()).unwrap_or_default()
}

impl Aws {
    /// In any vault, even once the file system has gone.
    pub async fn backups(&self, file_system_arn: &str) -> Observed<Vec<Backup>> {
        let file_system_id = file_system_arn.rsplit('/').next().unwrap_or_default();
        let usable = |it: sdk::RecoveryPointByResource| {
            matches!(it.status?.as_str(), "COMPLETED" | "AVAILABLE").then_some(Backup {
                arn: it.recovery_point_arn?,
                vault: it.backup_vault_name?,
                file_system_id: file_system_id.to_owned(),
                created: time(it.creation_date),
            })
        };
        let listed = self.backup.list(
            "ListRecoveryPointsByResource",
            &["ResourceNotFoundException"],
            |backup, token| {
                let request = backup.list_recovery_points_by_resource();
                request
                    .resource_arn(file_system_arn)
                    .set_next_token(token)
                    .send()
            },
            |page| {
                (
                    page.recovery_points
                        .into_iter()
                        .flatten()
                        .filter_map(usable)
                        .collect(),
                    page.next_token,
                )
            },
        );
        listed.await
    }

    /// Asking whether it exists would not do, as AWS denies that of a vault that does not.
    pub async fn ensure_vault(&self, name: &str, tags: &Tags) -> Result<(), Fault> {
        let reply = self
            .backup
            .find("CreateBackupVault", &["AlreadyExistsException"], |backup| {
                let request = backup.create_backup_vault().backup_vault_name(name);
                request
                    .set_backup_vault_tags(Some(tags.clone().into_iter().collect()))
                    .send()
            });
        reply.await.map(drop)
    }

    /// The id of a backup into this vault that has not ended.
    pub async fn running_backup(
        &self,
        vault: &str,
        file_system_arn: &str,
    ) -> Observed<Option<String>> {
        let running = |it: sdk::BackupJob| {
            let is_running = state(it.state?.as_str()) == JobState::Running;
            it.backup_job_id
                .filter(|_| is_running && it.backup_vault_name.as_deref() == Some(vault))
        };
        let listed = self.backup.list(
            "ListBackupJobs",
            &[],
            |backup, token| {
                backup
                    .list_backup_jobs()
                    .by_resource_arn(file_system_arn)
                    .set_next_token(token)
                    .send()
            },
            |page| {
                (
                    page.backup_jobs
                        .into_iter()
                        .flatten()
                        .filter_map(running)
                        .collect(),
                    page.next_token,
                )
            },
        );
        Ok(listed.await?.pop())
    }

    pub async fn start_backup(
        &self,
        vault: &str,
        file_system_arn: &str,
        role_arn: &str,
        keep_days: u16,
    ) -> Observed<String> {
        let (operation, token) = ("StartBackupJob", format!("{:032x}", fastrand::u128(..)));
        let reply = self.backup.call(operation, |backup| {
            (backup.start_backup_job().backup_vault_name(vault))
                .resource_arn(file_system_arn)
                .iam_role_arn(role_arn)
                .idempotency_token(&token)
                .lifecycle(
                    sdk::Lifecycle::builder()
                        .delete_after_days(keep_days.into())
                        .build(),
                )
                .send()
        });
        reply
            .await?
            .backup_job_id
            .ok_or_else(|| self.backup.unreadable(operation))
    }

    pub async fn backup_job(&self, id: &str) -> Observed<BackupJob> {
        let reply = self.backup.call("DescribeBackupJob", |backup| {
            backup.describe_backup_job().backup_job_id(id).send()
        });
        let job = reply.await?;
        Ok(BackupJob {
            state: state(job.state.as_ref().map_or("", |it| it.as_str())),
            message: job.status_message.unwrap_or_default(),
            percent: job.percent_done,
            created: time(job.creation_date),
            made: job.recovery_point_arn,
        })
    }

    /// With a token that was used before, it gives that job's id.
    pub async fn start_restore(
        &self,
        from: &Backup,
        metadata: &Tags,
        role_arn: &str,
        token: &str,
    ) -> Observed<String> {
        let operation = "StartRestoreJob";
        let reply = self.backup.call(operation, |backup| {
            (backup.start_restore_job().recovery_point_arn(&from.arn))
                .resource_type("EFS")
                .set_metadata(Some(metadata.clone().into_iter().collect()))
                .iam_role_arn(role_arn)
                .idempotency_token(token)
                .send()
        });
        reply
            .await?
            .restore_job_id
            .ok_or_else(|| self.backup.unreadable(operation))
    }

    pub async fn restore_job(&self, id: &str) -> Observed<BackupJob> {
        let reply = self.backup.call("DescribeRestoreJob", |backup| {
            backup.describe_restore_job().restore_job_id(id).send()
        });
        let job = reply.await?;
        Ok(BackupJob {
            state: state(job.status.as_ref().map_or("", |it| it.as_str())),
            message: job.status_message.unwrap_or_default(),
            percent: job.percent_done,
            created: time(job.creation_date),
            made: job.created_resource_arn,
        })
    }
}
