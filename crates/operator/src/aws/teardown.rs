//! The calls that only `teardown` makes.

use efs_operator_commands::teardown::Removal;
use efs_operator_planner::model::facts::SecurityGroup;
use efs_operator_planner::model::{Fault, Observed, names};

use super::Aws;
use super::iam::NO_ENTITY;

impl Aws {
    /// In whatever VPC.
    pub async fn groups_of_cluster(&self, cluster: &str) -> Observed<Vec<SecurityGroup>> {
        let tag = format!("tag:{}", names::CLUSTER_TAG);
        self.security_groups_where(&[(&tag, cluster)]).await
    }

    pub async fn remove(&self, removal: &Removal) -> Result<(), Fault> {
        match removal {
            Removal::Aws(step) => self.apply(step).await.map(drop),
            Removal::DeleteInlinePolicy { role, name } => {
                let reply = self.iam.remove("DeleteRolePolicy", NO_ENTITY, |iam| {
                    iam.delete_role_policy()
                        .role_name(role)
                        .policy_name(name)
                        .send()
                });
                reply.await
            }
        }
    }
}
