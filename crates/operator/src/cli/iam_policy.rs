//! `efs-operator iam-policy`

use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use efs_operator_planner::iam::permissions::operator_policy;
use efs_operator_planner::model::facts::{Account, EksCluster};
use efs_operator_planner::model::{FaultKind, Settings};
use efs_operator_planner::parts::cluster;
use efs_operator_planner::parts::cluster::Unknown;

use super::flags::Flags;
use super::terminal;
use crate::aws::Aws;
use crate::facts::Live;

const EXAMPLES: &str = "\
Examples:
  efs-operator iam-policy --cluster-name demo
  efs-operator iam-policy --cluster-name demo --driver-identity pod-identity --account-id 123456789012";

/// Print the IAM policy that the operator needs with these flags
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The AWS account [default: that of your credentials]. With this, and --oidc-issuer if the
    /// operator is to make an IRSA role, no credentials are needed
    #[arg(long, value_name = "ID", value_parser = account_id)]
    account_id: Option<String>,
}

impl Args {
    pub async fn run(self, flags: &Flags) -> Result<ExitCode> {
        let aws = flags.aws().await?;
        let mut settings = flags.settings(aws.region())?;
        let is_offline = self.account_id.is_some()
            && (settings.oidc_issuer.is_some() || !settings.manages_provider());
        let account = match self.account_id {
            Some(id) => Account {
                id,
                partition: partition(aws.region()).to_owned(),
            },
            None => aws.account().await.context(
                "cannot tell which account this is for: sign in to AWS, or pass --account-id",
            )?,
        };
        let issuer = match settings.manages_provider() {
            true => Some(issuer(&aws, &settings).await?),
            false => None,
        };
        if settings.vpc_id.is_none() && !is_offline {
            settings.vpc_id = vpc_if_visible(&aws, &settings).await?;
        }
        if settings.vpc_id.is_none() {
            terminal::note(
                "note: the cluster's VPC is unknown, so the rights in EC2 cover the whole region. Pass --vpc-id to confine them.",
            );
        }
        terminal::print_json(&operator_policy(&settings, &account, issuer.as_deref()))?;
        Ok(ExitCode::SUCCESS)
    }
}

pub(super) async fn issuer(aws: &Aws, settings: &Settings) -> Result<String> {
    let live = Live::of_aws(aws);
    let found = live.ask(|world| cluster::issuer(world, settings)).await;
    found
        .map_err(with_cure)
        .and_then(|issuer| issuer.context("EKS reports none"))
        .context("cannot find the cluster's OIDC issuer, which --oidc-issuer can give")
}

pub(super) async fn eks_cluster(aws: &Aws, settings: &Settings) -> Result<EksCluster> {
    let live = Live::of_aws(aws);
    let found = live.ask(|world| cluster::eks(world, settings)).await;
    found.map_err(with_cure)
}

/// A fault that may pass is an error, since the policy would be wider for no lasting reason.
async fn vpc_if_visible(aws: &Aws, settings: &Settings) -> Result<Option<String>> {
    let live = Live::of_aws(aws);
    match live.ask(|world| cluster::eks(world, settings)).await {
        Ok(cluster) => Ok(Some(cluster.vpc_id)),
        Err(Unknown::ReadFailed(fault)) if fault.kind != FaultKind::Denied => {
            Err(fault).context("cannot find the cluster's VPC: try again, or pass --vpc-id")
        }
        Err(_) => Ok(None),
    }
}

fn with_cure(unknown: Unknown) -> anyhow::Error {
    match unknown {
        Unknown::ReadFailed(fault) => fault.into(),
        Unknown::NotFound(cause) => anyhow!("{cause}: correct --cluster-name or AWS_REGION"),
    }
}

/// The console writes an id as `1234-5678-9012`.
fn account_id(text: &str) -> Result<String, &'static str> {
    let id = text.trim().replace('-', "");
    let is_valid = id.len() == 12 && id.chars().all(|c| c.is_ascii_digit());
    is_valid
        .then_some(id)
        .ok_or("write the account's 12 digits")
}

fn partition(region: &str) -> &'static str {
    let others = [
        ("cn-", "aws-cn"),
        ("us-gov-", "aws-us-gov"),
        ("eusc-", "aws-eusc"),
        ("us-iso-", "aws-iso"),
        ("us-isob-", "aws-iso-b"),
        ("eu-isoe-", "aws-iso-e"),
        ("us-isof-", "aws-iso-f"),
    ];
    let found = others
        .into_iter()
        .find(|(prefix, _)| region.starts_with(prefix));
    found.map_or("aws", |(_, partition)| partition)
}
