//! Reaching the cluster and AWS that the flags name, and checking that the two belong together.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::flags::Flags;
use super::values;
use crate::aws::{Aws, Caller};
use crate::k8s::{EksContext, Kube, Target};

impl Flags {
    pub fn target(&self) -> &Target {
        let read = || Target::new(self.kubeconfig.as_deref(), self.context.as_deref());
        self.target.get_or_init(read)
    }

    pub async fn kube(&self) -> Result<Kube> {
        self.target().connect().await
    }

    pub async fn aws(&self) -> Result<Aws> {
        Aws::connect(Caller::Person, Arc::new(|_| ())).await
    }

    /// For a command that reads both AWS and the cluster. Should STS not answer, the command's own
    /// reads tell of it.
    pub async fn aws_of_cluster(&self) -> Result<Aws> {
        let aws = self.aws().await?;
        if self.eks().is_some_and(|eks| eks.account.is_some())
            && let Ok(account) = aws.account().await
        {
            self.check_account(&account.id)?;
        }
        Ok(aws)
    }

    /// From the flag, or else from an EKS kubeconfig.
    pub fn cluster_name(&self) -> Result<String> {
        let found = || values::cluster_name(self.eks()?.name).ok();
        let name = self.cluster_name.clone().or_else(found);
        name.context("the kubeconfig does not name an EKS cluster: pass --cluster-name")
    }

    /// Another account may well have a cluster of the same name.
    pub fn check_account(&self, account: &str) -> Result<()> {
        match self.eks().and_then(|eks| eks.account) {
            Some(actual) if actual != account => bail!(
                "the kubeconfig's cluster is in the account {actual}, but the AWS credentials are for {account}: set AWS_PROFILE, or pass --context"
            ),
            _ => Ok(()),
        }
    }

    pub fn check_region(&self, region: &str) -> Result<()> {
        match self.eks().and_then(|eks| eks.region) {
            Some(actual) if actual != region => bail!(
                "the kubeconfig's cluster is in {actual}, but the AWS region is {region}: set AWS_REGION={actual}, or pass --context"
            ),
            _ => Ok(()),
        }
    }

    /// The kubeconfig's cluster, unless it is only the usual one and `--cluster-name` is another.
    fn eks(&self) -> Option<EksContext<'_>> {
        let (target, name) = (self.target(), self.cluster_name.as_deref());
        let is_meant = |eks: &EksContext<'_>| name.is_none_or(|name| name == eks.name);
        target
            .eks()
            .filter(|eks| target.is_named() || is_meant(eks))
    }
}
