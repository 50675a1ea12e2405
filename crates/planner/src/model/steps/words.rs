//! Steps as they read in a message.

use std::fmt;

use super::{AwsStep, KubeStep, Step};
use crate::model::words::list_all;

/// An order in lower case: "create the mount target in eu-west-1a".
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Self::Aws(step) => step.describe(),
            Self::Kube(step) => step.describe(),
        })
    }
}

impl AwsStep {
    fn describe(&self) -> String {
        match self {
            Self::CreateFileSystem { token, .. } => format!("create the file system {token}"),
            Self::DeleteFileSystem { file_system_id: id } => {
                format!("delete the file system {id} and its data")
            }
            Self::SetThroughput {
                file_system_id: id,
                throughput,
            } => match throughput.provisioned_mibps {
                Some(amount) => format!("set the throughput of {id} to {amount} MiB/s"),
                None => format!("set the throughput of {id} to {:?}", throughput.mode),
            },
            Self::SetLifecycle {
                file_system_id: id, ..
            } => format!("set the lifecycle rules of {id}"),
            Self::SetBackup {
                file_system_id: id,
                enabled: true,
            } => format!("turn on backups of {id}"),
            Self::SetBackup {
                file_system_id: id,
                enabled: false,
            } => format!("turn off backups of {id}"),
            Self::PutPolicy {
                file_system_id: id, ..
            } => format!("set the policy of {id}"),
            Self::DeletePolicy { file_system_id: id } => format!("remove the policy of {id}"),
            Self::CreateReplication {
                file_system_id: id,
                destination,
            } => format!("replicate {id} to {}", destination.region),
            Self::DeleteReplication {
                file_system_id: id,
                replica_id,
                ..
            } => format!("stop replicating {id} to {replica_id}, which is kept"),
            Self::CreateSecurityGroup { vpc_id, name, .. } => {
                format!("create the security group {name} in {vpc_id}")
            }
            Self::DeleteSecurityGroup { group_id } => {
                format!("delete the security group {group_id}")
            }
            Self::AuthorizeIngress { group_id, rules } => {
                format!("admit {} in {group_id}", list_all(rules))
            }
            Self::RevokeIngress { group_id, rules } => {
                format!("remove {} in {group_id}", list_all(rules))
            }
            Self::CreateMountTarget {
                zone, subnet_id, ..
            } => format!("create a mount target in {zone}, in {subnet_id}"),
            Self::DeleteMountTarget {
                mount_target_id: id,
                ..
            } => format!("delete the mount target {id}"),
            Self::SetMountTargetGroups {
                mount_target_id: id,
                group_ids,
            } => format!("set the security groups of {id} to {}", list_all(group_ids)),
            Self::CreateAccessPoint { directory, .. }
            | Self::ProvisionAccessPoint { directory, .. } => format!(
                "create an access point for {}, owned by {}:{}",
                directory.path, directory.uid, directory.gid
            ),
            Self::DeleteAccessPoint {
                access_point_id: id,
                ..
            } => format!("delete the access point {id}, leaving its files"),
            Self::CreateOidcProvider { issuer, .. } => {
                format!("register {issuer} as an IAM OIDC provider")
            }
            Self::AddOidcAudience { provider_arn } => {
                format!("add the STS audience to {provider_arn}")
            }
            Self::CreateRole { name, .. } => format!("create the IAM role {name}"),
            Self::DeleteRole { name } => format!("delete the IAM role {name}"),
            Self::SetTrustPolicy { role, .. } => format!("set the trust policy of the role {role}"),
            Self::SetPermissionsBoundary { role, boundary_arn } => {
                format!("bound the role {role} by {boundary_arn}")
            }
            Self::AttachPolicy { role, policy_arn } => {
                format!("attach {policy_arn} to the role {role}")
            }
            Self::DetachPolicy { role, policy_arn } => {
                format!("detach {policy_arn} from the role {role}")
            }
            Self::CreateAssociation {
                namespace,
                service_account,
                role_arn,
                ..
            } => format!("associate {namespace}/{service_account} with {role_arn}"),
            Self::DeleteAssociation {
                association_id: id, ..
            } => format!("delete the Pod Identity association {id}"),
            Self::Tag { resource, tags } => format!(
                "tag {} with {}",
                resource.id(),
                list_all(tags.iter().map(|(key, value)| format!("{key}={value}")))
            ),
            Self::Untag { resource, keys } => {
                format!("remove the tag {} from {}", list_all(keys), resource.id())
            }
        }
    }
}

impl KubeStep {
    fn describe(&self) -> String {
        match self {
            Self::AddFinalizer { storage, .. } => format!("add the finalizer to {storage}"),
            Self::RemoveFinalizer { storage, .. } => format!("remove the finalizer from {storage}"),
            Self::CreateClass { class } => format!("create the StorageClass {}", class.name),
            Self::UpdateClass { class } => format!("update the StorageClass {}", class.name),
            Self::DeleteClass { name, .. } => format!("delete the StorageClass {name}"),
            Self::DemoteClass { name, .. } => {
                format!("take the default mark off the StorageClass {name}")
            }
            Self::RestoreClass { name, .. } => {
                format!("give the default mark back to the StorageClass {name}")
            }
            Self::CreateVolume { volume } => format!("create the PersistentVolume {}", volume.name),
            Self::UpdateVolume { volume, .. } => {
                format!("update the PersistentVolume {}", volume.name)
            }
            Self::DeleteVolume { name, .. } => {
                format!("delete the PersistentVolume {name}, leaving its files")
            }
            Self::CreateClaim {
                namespace, name, ..
            } => format!("create the claim {namespace}/{name}"),
            Self::LabelClaim {
                namespace, name, ..
            } => format!("label the claim {namespace}/{name}"),
            Self::DeleteClaim {
                namespace, name, ..
            } => format!("delete the claim {namespace}/{name}"),
            Self::HoldClaim { claim, .. } => {
                format!(
                    "add the finalizer to the claim {}/{}",
                    claim.namespace, claim.name
                )
            }
            Self::ReleaseClaim { claim, .. } => {
                format!(
                    "remove the finalizer from the claim {}/{}",
                    claim.namespace, claim.name
                )
            }
            Self::ProvisionVolume { volume } => {
                format!("create the PersistentVolume {}", volume.name)
            }
            Self::DeleteRecords { file_system_id } => {
                format!("delete the records of the directories on {file_system_id}")
            }
            Self::HoldVolume { name, .. } => {
                format!("add a finalizer to the PersistentVolume {name}")
            }
            Self::ReleaseVolume { name, .. } => {
                format!("remove the finalizer from the PersistentVolume {name}")
            }
            Self::AnnotateServiceAccount {
                namespace,
                name,
                annotations,
                ..
            } => {
                let verb = if annotations.values().all(Option::is_none) {
                    "remove"
                } else {
                    "set"
                };
                format!(
                    "{verb} {} on the service account {namespace}/{name}",
                    list_all(annotations.keys())
                )
            }
            Self::EvictPod {
                namespace, name, ..
            } => format!("evict the pod {namespace}/{name}, which lacks the driver's role"),
        }
    }
}
