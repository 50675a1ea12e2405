//! The names of checks and of findings. Users' scripts match on them.

use serde::Serialize;
use strum::{Display, EnumIter, IntoStaticStr};

/// What one check looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, Serialize)]
#[serde(into = "&str")]
pub enum Topic {
    #[strum(to_string = "listing")]
    Listing,
    #[strum(to_string = "status")]
    Status,
    #[strum(to_string = "parameters")]
    Parameters,
    #[strum(to_string = "free GIDs")]
    FreeGids,
    #[strum(to_string = "handles and options")]
    Handles,
    #[strum(to_string = "state")]
    State,
    #[strum(to_string = "policy")]
    Policy,
    #[strum(to_string = "access points")]
    AccessPoints,
    #[strum(to_string = "mount targets")]
    MountTargets,
    #[strum(to_string = "mount targets' ingress")]
    Ingress,
    #[strum(to_string = "nodes' egress")]
    Egress,
    #[strum(to_string = "network ACLs")]
    Acls,
    #[strum(to_string = "VPC DNS")]
    Dns,
    #[strum(to_string = "CSIDriver object")]
    CsiDriver,
    #[strum(to_string = "node plugin")]
    NodePlugin,
    #[strum(to_string = "node plugin's role")]
    NodePluginRole,
    #[strum(to_string = "controller")]
    Controller,
    #[strum(to_string = "controller's role")]
    Role,
    #[strum(to_string = "pods' credentials")]
    Credentials,
    #[strum(to_string = "Pod Identity agent")]
    Agent,
    #[strum(to_string = "OIDC provider")]
    Provider,
    #[strum(to_string = "role's trust")]
    Trust,
    #[strum(to_string = "role's permissions")]
    Permissions,
    #[strum(to_string = "recent events")]
    Waiting,
    #[strum(to_string = "binding")]
    Binding,
    #[strum(to_string = "scheduling")]
    Scheduling,
    #[strum(to_string = "mounting")]
    Mounting,
}

/// The name of a finding, and the reason of the Event that explains a failure.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, IntoStaticStr, EnumIter,
)]
pub enum Cause {
    NotChecked,
    StorageNotReady,
    ParameterInvalid,
    ParameterIgnored,
    PathRefused,
    ClaimsShareData,
    RootWouldBeDeleted,
    GidRangeFull,
    GidRangeNearlyFull,
    GidRangeTooWide,
    AccessPointQuotaReached,
    VolumeInvalid,
    AccessPointMissing,
    FileSystemNotFound,
    FileSystemUnavailable,
    FileSystemInOtherVpc,
    PolicyBlocksMounts,
    PolicyBlocksWrites,
    PolicyRequiresTls,
    ZoneUncovered,
    MountTargetUnavailable,
    NodesNotAdmitted,
    NodeEgressBlocked,
    NetworkAclBlocks,
    NfsPortBlocked,
    NameNotResolved,
    VpcDnsDisabled,
    CsiDriverMissing,
    DriverNotInstalled,
    DriverUnavailable,
    NodePluginMissing,
    NodeHasNoCredentials,
    DriverHasNoRole,
    DriverPodsStale,
    PodIdentityAgentMissing,
    RoleNotFound,
    RoleNotTrusting,
    OidcProviderMissing,
    OidcAudienceMissing,
    RoleLacksPermission,
    DriverTagsRefused,
    SubPathNotWritable,
    CsiDriverUnfit,
    NodeTainted,
    DriverOutOfMemory,
    FileSystemReadOnly,
    MountOptionsInvalid,
    FargateCannotMount,
    ClaimMissing,
    ClaimLost,
    ClaimRefused,
    NamespaceNotSelected,
    OwnerInvalid,
    ClassMissing,
    VolumeMissing,
    VolumeTaken,
    VolumeMismatch,
    NoConsumer,
    DuplicateHandle,
    PodUnschedulable,
    DirectoryMissing,
    MountRefused,
    MountTargetUnreachable,
    StsUnreachable,
    EfsApiUnreachable,
    CredentialsRefused,
    DriverThrottled,
    NodeOverloaded,
    FailureUnconfirmed,
    StillWaiting,
    StorageFailed,
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn the_troubleshooting_page_has_every_cause() {
        let page = include_str!("../../../../docs/troubleshooting.md");
        for cause in Cause::iter() {
            assert!(page.contains(&format!("`{cause:?}`")), "{cause:?}");
        }
    }
}
