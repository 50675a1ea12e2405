//! Which call carries out each of the planner's steps.

use efs_operator_planner::model::{AwsRead, AwsStep, Fact, Fault};

use super::Aws;

/// The facts that a reply proves outright, which saves reading them.
pub(super) type Proven = Vec<(AwsRead, Fact)>;

/// A question with its answer: `proven!(Backup { file_system_id: id } = true)`.
macro_rules! proven {
    ($Name:ident { $($key:ident: $value:expr),* } = $answer:expr) => {
        (
            efs_operator_planner::model::AwsRead::$Name { $($key: $value.to_string()),* },
            efs_operator_planner::model::Fact::$Name(std::sync::Arc::new($answer)),
        )
    };
}
pub(super) use proven;

/// What a write returns: facts, or nothing.
trait IntoProven {
    fn into_proven(self) -> Proven;
}

impl IntoProven for Proven {
    fn into_proven(self) -> Proven {
        self
    }
}

impl IntoProven for () {
    fn into_proven(self) -> Proven {
        Vec::new()
    }
}

impl Aws {
    /// Takes a step, and returns the facts that the reply proves outright.
    pub async fn apply(&self, step: &AwsStep) -> Result<Vec<(AwsRead, Fact)>, Fault> {
        // Each field is an argument or is listed as unsent, so that none can be forgotten.
        macro_rules! writes {
            ($($Name:ident: $method:ident($($field:ident),*) $(unsent($($unsent:ident),*))?;)*) => {
                match step {
                    $(AwsStep::$Name { $($field,)* $($($unsent: _,)*)? } => self.$method($($field),*).await?.into_proven(),)*
                }
            };
        }
        Ok(writes! {
            CreateFileSystem: create_file_system(token, kms_key_id, performance_mode, zone, throughput, backup, tags);
            DeleteFileSystem: delete_file_system(file_system_id);
            SetThroughput: set_throughput(file_system_id, throughput);
            SetLifecycle: set_lifecycle(file_system_id, rules);
            SetBackup: set_backup(file_system_id, enabled);
            PutPolicy: put_policy(file_system_id, document) unsent(is_reachable);
            DeletePolicy: delete_policy(file_system_id);
            CreateReplication: create_replication(file_system_id, destination);
            DeleteReplication: delete_replication(file_system_id, replica_region) unsent(replica_id);
            CreateSecurityGroup: create_security_group(vpc_id, name, description, tags);
            DeleteSecurityGroup: delete_security_group(group_id);
            AuthorizeIngress: authorize_ingress(group_id, rules);
            RevokeIngress: revoke_ingress(group_id, rules);
            CreateMountTarget: create_mount_target(file_system_id, subnet_id, ip_address_type, group_ids) unsent(zone);
            DeleteMountTarget: delete_mount_target(mount_target_id) unsent(file_system_id);
            SetMountTargetGroups: set_mount_target_groups(mount_target_id, group_ids);
            CreateAccessPoint: create_access_point(file_system_id, token, directory, tags);
            ProvisionAccessPoint: provision_access_point(file_system_id, token, directory, tags);
            DeleteAccessPoint: delete_access_point(access_point_id) unsent(file_system_id);
            CreateOidcProvider: create_oidc_provider(issuer, tags);
            AddOidcAudience: add_oidc_audience(provider_arn);
            CreateRole: create_role(name, path, trust_policy, permissions_boundary, tags);
            DeleteRole: delete_role(name);
            SetTrustPolicy: set_trust_policy(role, trust_policy);
            SetPermissionsBoundary: set_permissions_boundary(role, boundary_arn);
            AttachPolicy: attach_policy(role, policy_arn);
            DetachPolicy: detach_policy(role, policy_arn);
            CreateAssociation: create_association(cluster, namespace, service_account, role_arn, tags);
            DeleteAssociation: delete_association(cluster, association_id);
            Tag: tag(resource, tags);
            Untag: untag(resource, keys);
        })
    }
}
