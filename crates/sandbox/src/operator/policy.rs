//! Holds the operator's access key to the policy that `iam-policy` prints.

use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Operator;
use crate::process::isolated;

impl Operator {
    /// Asks for the policy with the flags and variables of `run`. It is told the account, the VPC and
    /// the issuer, so that it makes no call that would meet a test's faults or show in the call log.
    pub(super) async fn enforce_policy(&self, run: &Command) -> Result<()> {
        let (aws, cluster) = (self.sandbox.aws(), self.sandbox.cluster());
        let described = aws
            .call("eks", "DescribeCluster", json!({"name": cluster.name}))
            .await;
        // The cluster may have been rebuilt since the sandbox started.
        let described = described.unwrap_or_default();
        let issuer = described["cluster"]["identity"]["oidc"]["issuer"].as_str();
        let vpc_id = described["cluster"]["resourcesVpcConfig"]["vpcId"].as_str();

        let mut command = isolated(&self.binary, self.folder.path());
        command
            .args(["iam-policy", "--account-id", &cluster.account_id])
            .args(run.get_args().skip(1))
            .env(
                "EFS_OPERATOR_OIDC_ISSUER",
                issuer.unwrap_or(&cluster.issuer),
            )
            .env("EFS_OPERATOR_VPC_ID", vpc_id.unwrap_or(&cluster.vpc_id))
            .envs(
                run.get_envs()
                    .filter_map(|(name, value)| Some((name, value?))),
            );
        let printed = tokio::process::Command::from(command)
            .kill_on_drop(true)
            .output()
            .await;
        let printed = printed.context("cannot run iam-policy")?;
        // Flags that it refuses leave the key with no rights, and `run` then says what is wrong.
        let own = serde_json::from_slice::<Value>(&printed.stdout).ok();
        aws.restrict(&self.name, own.as_slice()).await
    }
}
