//! The calls that only `bootstrap` makes: the operator's own policy, and the driver's add-on.

use aws_sdk_eks::types::{self as sdk, AddonStatus, ResolveConflicts};
use efs_operator_commands::bootstrap::role::{
    Addon, BootstrapStep, DRIVER_ADDON, Found, Identity, OperatorRole, POLICY_NAME,
};
use efs_operator_planner::model::{Fault, Observed};

use super::client::message::stable;
use super::eks::NO_RESOURCE;
use super::iam::NO_ENTITY;
use super::{Aws, tags};

impl Aws {
    /// What exists of the operator's role. A cluster that is not EKS has no associations to ask for.
    pub async fn operator_role(&self, wanted: &OperatorRole, is_eks: bool) -> Observed<Found> {
        let provider = async {
            match &wanted.identity {
                Identity::Irsa { provider_arn, .. } => self.oidc_provider(provider_arn).await,
                Identity::PodIdentity => Ok(None),
            }
        };
        let policy = self.iam.find("GetRolePolicy", NO_ENTITY, |iam| {
            iam.get_role_policy()
                .role_name(&wanted.name)
                .policy_name(POLICY_NAME)
                .send()
        });
        let association = async {
            match is_eks {
                true => {
                    self.association(&wanted.cluster, &wanted.namespace, wanted.service_account)
                        .await
                }
                false => Ok(None),
            }
        };
        let (provider, role, policy, association) =
            tokio::try_join!(provider, self.role(&wanted.name), policy, association)?;
        Ok(Found {
            provider,
            role,
            policy: policy.map(|reply| reply.policy_document),
            association,
        })
    }

    pub async fn driver_addon(&self, cluster: &str) -> Observed<Option<Addon>> {
        let reply = self.eks.find("DescribeAddon", NO_RESOURCE, |eks| {
            eks.describe_addon()
                .cluster_name(cluster)
                .addon_name(DRIVER_ADDON)
                .send()
        });
        Ok(reply.await?.and_then(|reply| reply.addon).map(addon))
    }

    pub async fn bootstrap(&self, step: &BootstrapStep) -> Result<(), Fault> {
        match step {
            BootstrapStep::Aws(step) => self.apply(step).await.map(drop),
            BootstrapStep::PutOperatorPolicy { role, policy } => {
                let reply = self.iam.call("PutRolePolicy", |iam| {
                    iam.put_role_policy()
                        .role_name(role)
                        .policy_name(POLICY_NAME)
                        .policy_document(policy.text())
                        .send()
                });
                reply.await.map(drop)
            }
            BootstrapStep::InstallDriver { cluster, tags } => {
                let reply = self.eks.call("CreateAddon", |eks| {
                    eks.create_addon()
                        .cluster_name(cluster)
                        .addon_name(DRIVER_ADDON)
                        .resolve_conflicts(ResolveConflicts::None)
                        .set_tags(tags::for_eks(tags))
                        .send()
                });
                reply.await.map(drop)
            }
        }
    }
}

fn addon(described: sdk::Addon) -> Addon {
    use AddonStatus::*;
    match described.status() {
        Some(Creating) => Addon::Creating,
        Some(status @ (CreateFailed | Deleting | DeleteFailed)) => {
            let issues = described.health().into_iter().flat_map(|it| it.issues());
            let mut why = vec![status.as_str()];
            why.extend(issues.filter_map(|issue| issue.message()));
            Addon::Failed(stable(&why.join(": ")))
        }
        _ => Addon::Installed,
    }
}
