//! `efs-operator restore`

mod claim;
mod copy;
mod storage;

use std::process::ExitCode;

use anyhow::{Context, Result};
use efs_operator_commands::recovery::restore::Request;
use efs_operator_crd::DirectoryClaim;
use jiff::Timestamp;

use super::flags::Flags;
use super::recovery::Site;
use super::recovery::backups::RoleArgs;
use super::recovery::job::JobArgs;
use super::terminal::{Consent, Output};
use super::values;

const EXAMPLES: &str = "\
Examples:
  efs-operator restore team-a/data                              # a deleted claim, with its files
  efs-operator restore team-a/data --at latest --to data-old    # its files from a backup, as a new claim
  efs-operator restore --storage shared                         # a lost file system

It overwrites nothing, and is safe to run again.";

const POLICY: &str = "AWSBackupServiceRolePolicyForRestores";

/// Bring back a deleted claim, a claim's files from a backup, or a lost file system
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The claim whose files to restore
    #[arg(value_name = "NAMESPACE/CLAIM", value_parser = values::claim, required_unless_present = "storage")]
    claim: Option<DirectoryClaim>,
    /// Restore this object's lost file system from a backup, as a new one
    #[arg(long, value_name = "NAME", conflicts_with_all = ["claim", "to", "from"])]
    storage: Option<String>,
    /// Use the newest backup up to this time (UTC unless it says otherwise), or `latest`
    #[arg(long, value_name = "TIME", value_parser = values::backup_time)]
    at: Option<Timestamp>,
    /// The name of the claim to make, in the same namespace [default: the same name]
    #[arg(long, value_name = "CLAIM", value_parser = values::claim_name)]
    to: Option<String>,
    /// The record to restore, if the claim has had several directories
    #[arg(long, value_name = "RECORD")]
    from: Option<String>,
    #[command(flatten)]
    role: RoleArgs,
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub async fn run(self, flags: &Flags) -> Result<ExitCode> {
        let site = Site::connect(flags).await?;
        if let Some(name) = &self.storage {
            storage::restore(&site, &self, name).await?;
            return Ok(ExitCode::SUCCESS);
        }
        let claim = self
            .claim
            .clone()
            .context("name a claim, or pass --storage")?;
        let request = Request {
            to: DirectoryClaim {
                name: self.to.clone().unwrap_or_else(|| claim.name.clone()),
                namespace: claim.namespace.clone(),
            },
            claim,
            from: (self.from.as_deref())
                .and_then(|it| it.trim().rsplit('/').next())
                .map(str::to_owned),
            is_from_backup: self.at.is_some(),
        };
        claim::restore(&site, &self, &request).await?;
        Ok(ExitCode::SUCCESS)
    }
}
