//! Writes to AWS. Deleting what is already gone counts as success.

use std::collections::BTreeSet;

use efs_operator_crd::{IpAddressType, PerformanceMode, Replication};
use serde::Serialize;
use strum::IntoStaticStr;

use crate::model::AwsRead;
use crate::model::facts::{Directory, LifecycleRules, Rule, Tags, ThroughputSetting};
use crate::model::names::REPLICATION_TAG;

#[derive(Clone, Debug, PartialEq, Serialize, IntoStaticStr)]
#[serde(tag = "action", rename_all_fields = "camelCase")]
pub enum AwsStep {
    /// Always encrypted.
    CreateFileSystem {
        token: String,
        kms_key_id: Option<String>,
        performance_mode: PerformanceMode,
        zone: Option<String>,
        throughput: ThroughputSetting,
        backup: bool,
        tags: Tags,
    },
    DeleteFileSystem {
        file_system_id: String,
    },
    SetThroughput {
        file_system_id: String,
        throughput: ThroughputSetting,
    },
    SetLifecycle {
        file_system_id: String,
        rules: LifecycleRules,
    },
    SetBackup {
        file_system_id: String,
        enabled: bool,
    },
    /// Never bypasses the lockout check.
    PutPolicy {
        file_system_id: String,
        document: String,
        /// The file system has mount targets, so this may cut a mount.
        #[serde(skip)]
        is_reachable: bool,
    },
    DeletePolicy {
        file_system_id: String,
    },
    CreateReplication {
        file_system_id: String,
        destination: Replication,
    },
    DeleteReplication {
        file_system_id: String,
        replica_id: String,
        replica_region: String,
    },

    CreateSecurityGroup {
        vpc_id: String,
        name: String,
        description: String,
        tags: Tags,
    },
    DeleteSecurityGroup {
        group_id: String,
    },
    AuthorizeIngress {
        group_id: String,
        rules: Vec<Rule>,
    },
    RevokeIngress {
        group_id: String,
        rules: Vec<Rule>,
    },
    CreateMountTarget {
        file_system_id: String,
        zone: String,
        subnet_id: String,
        ip_address_type: IpAddressType,
        group_ids: BTreeSet<String>,
    },
    DeleteMountTarget {
        file_system_id: String,
        mount_target_id: String,
    },
    SetMountTargetGroups {
        mount_target_id: String,
        group_ids: BTreeSet<String>,
    },

    CreateAccessPoint {
        file_system_id: String,
        token: String,
        directory: Directory,
        tags: Tags,
    },
    /// For a claim. Its reply is the access point, new or not, so the list need not be read again.
    ProvisionAccessPoint {
        file_system_id: String,
        token: String,
        directory: Directory,
        tags: Tags,
    },
    DeleteAccessPoint {
        file_system_id: String,
        access_point_id: String,
    },

    /// With the STS audience and no thumbprint.
    CreateOidcProvider {
        issuer: String,
        tags: Tags,
    },
    AddOidcAudience {
        provider_arn: String,
    },
    CreateRole {
        name: String,
        path: String,
        trust_policy: String,
        permissions_boundary: Option<String>,
        tags: Tags,
    },
    DeleteRole {
        name: String,
    },
    SetTrustPolicy {
        role: String,
        trust_policy: String,
    },
    SetPermissionsBoundary {
        role: String,
        boundary_arn: String,
    },
    AttachPolicy {
        role: String,
        policy_arn: String,
    },
    DetachPolicy {
        role: String,
        policy_arn: String,
    },
    CreateAssociation {
        cluster: String,
        namespace: String,
        service_account: String,
        role_arn: String,
        tags: Tags,
    },
    DeleteAssociation {
        cluster: String,
        association_id: String,
    },

    Tag {
        resource: Resource,
        tags: Tags,
    },
    Untag {
        resource: Resource,
        keys: Vec<String>,
    },
}

/// Something that takes tags.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all_fields = "camelCase")]
pub enum Resource {
    FileSystem { id: String },
    AccessPoint { file_system_id: String, id: String },
    SecurityGroup { id: String },
    Role { name: String },
    OidcProvider { arn: String },
    Association { arn: String },
}

impl Resource {
    pub fn id(&self) -> &str {
        match self {
            Self::FileSystem { id }
            | Self::AccessPoint { id, .. }
            | Self::SecurityGroup { id }
            | Self::Role { name: id }
            | Self::OidcProvider { arn: id }
            | Self::Association { arn: id } => id,
        }
    }
}

/// What the operator makes with its tags. Its policy allows changes only to what has those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ResourceKind {
    FileSystem,
    AccessPoint,
    SecurityGroup,
    Role,
    OidcProvider,
    Association,
}

impl AwsStep {
    /// What this step creates, and with which tags.
    pub fn creates(&self) -> Option<(ResourceKind, &Tags)> {
        use ResourceKind as Kind;
        match self {
            Self::CreateFileSystem { tags, .. } => Some((Kind::FileSystem, tags)),
            Self::CreateAccessPoint { tags, .. } | Self::ProvisionAccessPoint { tags, .. } => {
                Some((Kind::AccessPoint, tags))
            }
            Self::CreateSecurityGroup { tags, .. } => Some((Kind::SecurityGroup, tags)),
            Self::CreateRole { tags, .. } => Some((Kind::Role, tags)),
            Self::CreateOidcProvider { tags, .. } => Some((Kind::OidcProvider, tags)),
            Self::CreateAssociation { tags, .. } => Some((Kind::Association, tags)),
            _ => None,
        }
    }

    /// The resource by whose tags IAM allows this step.
    pub fn authorized_on(&self) -> Option<ResourceKind> {
        use ResourceKind as Kind;
        Some(match self {
            Self::CreateFileSystem { .. }
            | Self::CreateSecurityGroup { .. }
            | Self::CreateRole { .. }
            | Self::CreateOidcProvider { .. }
            | Self::CreateAssociation { .. } => return None,
            Self::DeleteFileSystem { .. }
            | Self::SetThroughput { .. }
            | Self::SetLifecycle { .. }
            | Self::SetBackup { .. }
            | Self::PutPolicy { .. }
            | Self::DeletePolicy { .. }
            | Self::CreateReplication { .. }
            | Self::DeleteReplication { .. }
            | Self::CreateMountTarget { .. }
            | Self::DeleteMountTarget { .. }
            | Self::SetMountTargetGroups { .. }
            | Self::CreateAccessPoint { .. }
            | Self::ProvisionAccessPoint { .. } => Kind::FileSystem,
            Self::DeleteAccessPoint { .. } => Kind::AccessPoint,
            Self::DeleteSecurityGroup { .. }
            | Self::AuthorizeIngress { .. }
            | Self::RevokeIngress { .. } => Kind::SecurityGroup,
            Self::DeleteRole { .. }
            | Self::SetTrustPolicy { .. }
            | Self::SetPermissionsBoundary { .. }
            | Self::AttachPolicy { .. }
            | Self::DetachPolicy { .. } => Kind::Role,
            Self::AddOidcAudience { .. } => Kind::OidcProvider,
            Self::DeleteAssociation { .. } => Kind::Association,
            Self::Tag { resource, .. } | Self::Untag { resource, .. } => match resource {
                Resource::FileSystem { .. } => Kind::FileSystem,
                Resource::AccessPoint { .. } => Kind::AccessPoint,
                Resource::SecurityGroup { .. } => Kind::SecurityGroup,
                Resource::Role { .. } => Kind::Role,
                Resource::OidcProvider { .. } => Kind::OidcProvider,
                Resource::Association { .. } => Kind::Association,
            },
        })
    }

    /// Whether trying this step, successfully or not, may change the answer to a read that its own
    /// plan made.
    pub fn outdates(&self, read: &AwsRead) -> bool {
        use AwsRead as R;
        let group = matches!(read, R::SecurityGroupNamed { .. });
        let file_system = matches!(read, R::FileSystem { .. });
        match self {
            Self::CreateFileSystem { .. } | Self::DeleteFileSystem { .. } => {
                file_system || matches!(read, R::FileSystemSearch { .. })
            }
            Self::SetThroughput { .. } => file_system,
            Self::SetLifecycle { .. } => matches!(read, R::Lifecycle { .. }),
            Self::SetBackup { .. } => matches!(read, R::Backup { .. }),
            Self::PutPolicy { .. } | Self::DeletePolicy { .. } => matches!(read, R::Policy { .. }),
            Self::CreateReplication { .. } | Self::DeleteReplication { .. } => {
                matches!(read, R::Replication { .. })
            }
            Self::CreateSecurityGroup { .. }
            | Self::AuthorizeIngress { .. }
            | Self::RevokeIngress { .. } => group,
            Self::DeleteSecurityGroup { .. } => group || matches!(read, R::GroupInterfaces { .. }),
            Self::CreateMountTarget { .. } | Self::DeleteMountTarget { .. } => {
                matches!(read, R::MountTargets { .. })
            }
            Self::SetMountTargetGroups {
                mount_target_id: id,
                ..
            } => {
                matches!(read, R::MountTargetGroups { mount_target_id } if mount_target_id == id)
                    || matches!(read, R::GroupInterfaces { .. })
            }
            Self::CreateAccessPoint { .. } => matches!(read, R::AccessPoints { .. }),
            Self::ProvisionAccessPoint { .. } => matches!(read, R::AccessPoint { .. }),
            Self::DeleteAccessPoint {
                access_point_id, ..
            } => {
                matches!(read, R::AccessPoints { .. })
                    || matches!(read, R::AccessPoint { id } if id == access_point_id)
            }
            Self::CreateOidcProvider { .. } | Self::AddOidcAudience { .. } => {
                matches!(read, R::OidcProvider { .. })
            }
            Self::CreateRole { .. } | Self::DeleteRole { .. } => {
                matches!(read, R::Role { .. } | R::AttachedPolicies { .. })
            }
            Self::SetTrustPolicy { .. } | Self::SetPermissionsBoundary { .. } => {
                matches!(read, R::Role { .. })
            }
            Self::AttachPolicy { .. } | Self::DetachPolicy { .. } => {
                matches!(read, R::AttachedPolicies { .. })
            }
            Self::CreateAssociation { .. } | Self::DeleteAssociation { .. } => {
                matches!(read, R::Association { .. })
            }
            Self::Tag { resource, .. } | Self::Untag { resource, .. } => match resource {
                Resource::FileSystem { .. } => file_system,
                Resource::AccessPoint { .. } => matches!(read, R::AccessPoints { .. }),
                Resource::SecurityGroup { .. } => group,
                Resource::Role { .. } => matches!(read, R::Role { .. }),
                Resource::OidcProvider { .. } => matches!(read, R::OidcProvider { .. }),
                Resource::Association { .. } => matches!(read, R::Association { .. }),
            },
        }
    }

    pub(super) fn needs_fresh_facts(&self) -> bool {
        match self {
            // That tag is the only record of which replication is ours.
            Self::Tag { tags, .. } => tags.contains_key(REPLICATION_TAG),
            Self::Untag { keys, .. } => keys.iter().any(|key| key == REPLICATION_TAG),
            // It replaces the whole list, in which others have groups too.
            Self::SetMountTargetGroups { .. } => true,
            Self::PutPolicy { is_reachable, .. } => *is_reachable,
            Self::RevokeIngress { .. }
            | Self::DeleteFileSystem { .. }
            | Self::DeleteReplication { .. }
            | Self::DeleteSecurityGroup { .. }
            | Self::DeleteMountTarget { .. }
            | Self::DeleteAccessPoint { .. }
            | Self::DeleteRole { .. }
            | Self::DetachPolicy { .. }
            | Self::DeleteAssociation { .. } => true,
            // No wildcard: whoever adds a step must decide.
            Self::CreateFileSystem { .. }
            | Self::SetThroughput { .. }
            | Self::SetLifecycle { .. }
            | Self::SetBackup { .. }
            | Self::DeletePolicy { .. }
            | Self::CreateReplication { .. }
            | Self::CreateSecurityGroup { .. }
            | Self::AuthorizeIngress { .. }
            | Self::CreateMountTarget { .. }
            | Self::CreateAccessPoint { .. }
            | Self::ProvisionAccessPoint { .. }
            | Self::CreateOidcProvider { .. }
            | Self::AddOidcAudience { .. }
            | Self::CreateRole { .. }
            | Self::SetTrustPolicy { .. }
            | Self::SetPermissionsBoundary { .. }
            | Self::AttachPolicy { .. }
            | Self::CreateAssociation { .. } => false,
        }
    }
}
