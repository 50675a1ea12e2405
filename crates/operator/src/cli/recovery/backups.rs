//! Starting AWS Backup's jobs, and following them.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use efs_operator_commands::recovery::backups::Backup;
use efs_operator_planner::iam::arn::file_system_arn;
use efs_operator_planner::iam::{Arn, document};
use efs_operator_planner::model::facts::Tags;
use efs_operator_planner::model::words::quoted;
use efs_operator_planner::model::{Fault, FaultKind, Observed, names};
use jiff::Timestamp;

use super::{AGAIN, Site, until};
use crate::aws::{BackupJob, JobState};
use crate::cli::{terminal, values};

/// The one that AWS Backup's console makes.
const USUAL_ROLE: &str = "AWSBackupDefaultServiceRole";
const SERVICE: &str = "backup.amazonaws.com";
/// Each failed restore uses up a token.
const ATTEMPTS: u32 = 20;

#[derive(clap::Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct RoleArgs {
    /// The role that AWS Backup is to use [default: AWSBackupDefaultServiceRole]
    #[arg(long, value_name = "ARN", value_parser = values::role_arn)]
    backup_role_arn: Option<String>,
}

impl RoleArgs {
    /// `policy` is the managed policy that the job needs.
    pub async fn find(&self, site: &Site, policy: &str) -> Result<String> {
        let given = self.backup_role_arn.as_deref();
        let name = given
            .and_then(Arn::parse_iam)
            .and_then(|it| it.role_name())
            .unwrap_or(USUAL_ROLE);
        let partition = site.aws.account().await?.partition;
        let policy_arn = format!("arn:{partition}:iam::aws:policy/service-role/{policy}");
        let attach =
            format!("`aws iam attach-role-policy --role-name {name} --policy-arn {policy_arn}`");
        let role = match (site.aws.role(name).await, given) {
            // AWS Backup will judge it.
            (Err(fault), Some(arn)) if fault.kind == FaultKind::Denied => return Ok(arn.to_owned()),
            (role, _) => role.with_context(|| {
                format!("cannot look for the role {name}: pass its ARN as --backup-role-arn")
            })?,
        };
        let Some(role) = role else {
            let statement = serde_json::json!({"Effect": "Allow", "Principal": {"Service": SERVICE}, "Action": "sts:AssumeRole"});
            bail!(
                "nothing was changed, as AWS Backup needs a role and {name} does not exist: pass --backup-role-arn, or run `aws iam create-role --role-name {name} --path /service-role/ --assume-role-policy-document {}` and {attach}",
                quoted(&document::document(vec![statement]))
            );
        };
        ensure!(
            role.trust_policy.contains(SERVICE),
            "nothing was changed, as the role {name} does not trust {SERVICE}: add that to its trust policy, or pass another --backup-role-arn"
        );
        // Any other policy may grant the same.
        if let Ok((attached, inline)) = tokio::try_join!(
            site.aws.attached_policies(name),
            site.aws.inline_policies(name)
        ) {
            let is_for_other_job = |it: &String| {
                it.contains(":policy/service-role/AWSBackupServiceRolePolicyFor")
                    && *it != policy_arn
            };
            ensure!(
                !inline.is_empty() || !attached.iter().all(is_for_other_job),
                "nothing was changed, as the role {name} lacks {policy}: run {attach}"
            );
        }
        Ok(role.arn)
    }
}

/// Says which right to get.
pub fn explain(fault: Fault) -> anyhow::Error {
    match fault.kind {
        FaultKind::Denied => anyhow::anyhow!("{fault}. Use credentials that have {}", fault.action),
        _ => fault.into(),
    }
}

/// The backups of these file systems.
pub async fn of<'a>(site: &Site, ids: impl IntoIterator<Item = &'a str>) -> Result<Vec<Backup>> {
    let (aws, mut all) = (&site.aws, Vec::new());
    let account = aws.account().await?;
    for id in ids {
        let listed = aws
            .backups(&file_system_arn(&account, aws.region(), id))
            .await;
        all.extend(listed.map_err(explain).context("cannot list the backups")?);
    }
    Ok(all)
}

/// Until it has completed or failed, which may take hours.
pub async fn follow(
    what: String,
    look: impl AsyncFn() -> Observed<BackupJob>,
) -> Result<BackupJob> {
    let bar = terminal::progress(what);
    let ended = async || match look().await {
        Err(fault) if matches!(fault.kind, FaultKind::Throttled | FaultKind::Unavailable) => {
            bar.set_prefix(terminal::plain(fault));
            Ok(None)
        }
        Err(fault) => Err(explain(fault).context(format!(
            "cannot follow AWS Backup's job, which goes on. {AGAIN}"
        ))),
        Ok(job) => {
            bar.set_prefix(terminal::plain(job.percent.as_deref().unwrap_or_default()));
            Ok(Some(job).filter(|it| it.state != JobState::Running))
        }
    };
    until("AWS Backup", Duration::MAX, ended).await
}

/// The tries at one restore. Their tokens are the same in every run, so a job that is under way is
/// followed and not started again.
pub struct Restores<'a> {
    site: &'a Site,
    backup: &'a Backup,
    role_arn: &'a str,
    /// What is being restored, and to where.
    subject: &'a str,
    began: Timestamp,
    attempt: u32,
}

pub struct Restored {
    pub job: BackupJob,
    /// It had ended before this run, so what it made may have been used up since.
    pub is_earlier: bool,
}

impl<'a> Restores<'a> {
    pub fn new(site: &'a Site, backup: &'a Backup, role_arn: &'a str, subject: &'a str) -> Self {
        Self {
            site,
            backup,
            role_arn,
            subject,
            began: Timestamp::now(),
            attempt: 0,
        }
    }

    /// The next job that completes. `metadata` is given the number of the try, and `note` the job's id.
    pub async fn next(
        &mut self,
        metadata: impl Fn(u32) -> Tags,
        note: impl AsyncFn(&str) -> Result<()>,
    ) -> Result<Restored> {
        let (aws, backup) = (&self.site.aws, self.backup);
        while self.attempt < ATTEMPTS {
            self.attempt += 1;
            let parts = [
                &*self.site.settings.cluster_name,
                self.subject,
                &backup.arn,
                &self.attempt.to_string(),
            ];
            let token = format!("efs-operator-{}", names::digest(&parts));
            let started = aws
                .start_restore(backup, &metadata(self.attempt), self.role_arn, &token)
                .await;
            let id = started.map_err(|fault| refusal(fault, backup))?;
            note(&id).await?;
            let first = aws.restore_job(&id).await.map_err(explain)?;
            let is_earlier = first.state != JobState::Running && first.created < self.began;
            let what = format!(
                "AWS Backup is restoring the backup of {:.0}",
                backup.created
            );
            let job = follow(what, async || aws.restore_job(&id).await).await?;
            match (job.state, is_earlier) {
                (JobState::Completed, _) => return Ok(Restored { job, is_earlier }),
                (_, true) => {}
                (_, false) => bail!(
                    "AWS Backup's restore job {id} failed ({}): mend that, and run this again",
                    job.message
                ),
            }
        }
        bail!("{ATTEMPTS} restores of this backup have come to nothing: choose another with --at")
    }
}

fn refusal(fault: Fault, backup: &Backup) -> anyhow::Error {
    if fault.kind != FaultKind::Denied || !fault.message.contains("resource-based policy") {
        return explain(fault).context("cannot start the restore");
    }
    let vault = quoted(&backup.vault);
    anyhow::anyhow!(
        "nothing was restored, as the policy of the vault {vault} forbids it, as that of EFS's automatic vault does at first: take backup:StartRestoreJob out of the Deny that `aws backup get-backup-vault-access-policy --backup-vault-name {vault}` prints, and write the rest back with `aws backup put-backup-vault-access-policy`"
    )
}
