//! What the driver's error texts mean.

use super::Cause;

#[derive(Debug, PartialEq)]
pub struct Symptom {
    fragments: &'static [&'static str],
    pub cause: Cause,
    pub meaning: &'static str,
    /// For storage that is made by hand.
    pub cure: &'static str,
    /// For storage that an `EfsStorage` keeps, where the cure differs.
    pub own_cure: Option<&'static str>,
    /// The conditions and warnings of an `EfsStorage` that may say more.
    pub told_by: &'static [&'static str],
}

/// The first symptom that an Event's message shows, or one that says only that something failed.
pub fn recognise(is_about_pod: bool, message: &str) -> &'static Symptom {
    let table = if is_about_pod { OF_PODS } else { OF_CLAIMS };
    let shows = |symptom: &&Symptom| symptom.fragments.iter().any(|it| message.contains(it));
    table.iter().find(shows).unwrap_or(&UNRECOGNISED)
}

const UNRECOGNISED: Symptom = Symptom {
    fragments: &[],
    cause: Cause::StorageFailed,
    meaning: "The EFS driver failed, with an error that is not a known one.",
    cure: "Read the log of the driver's efs-plugin container.",
    own_cure: None,
    told_by: &[],
};

// A wrapper comes after the errors that it wraps.
const OF_CLAIMS: &[Symptom] = &[
    // Every new claim gets this one, so it tells of a failure only while no controller is ready.
    Symptom {
        fragments: &["aiting for a volume to be created"],
        cause: Cause::DriverUnavailable,
        meaning: "No controller of the EFS driver is running, so nothing provisions the claim.",
        cure: "Install the EFS CSI driver, or find out why its controller's pods are not ready.",
        own_cure: None,
        told_by: &["DriverReady"],
    },
    Symptom {
        fragments: &["No OpenIDConnect provider found"],
        cause: Cause::OidcProviderMissing,
        meaning: "IAM has no OIDC provider for the cluster, so the EFS driver cannot assume its role.",
        cure: "Create it with `aws iam create-open-id-connect-provider`.",
        own_cure: None,
        told_by: &["DriverReady"],
    },
    Symptom {
        fragments: &["Not authorized to perform sts:AssumeRoleWithWebIdentity"],
        cause: Cause::RoleNotTrusting,
        meaning: "The EFS driver's role is missing, or does not trust its service account.",
        cure: "Name this cluster's issuer and that service account in the role's trust policy.",
        own_cure: None,
        told_by: &["DriverReady"],
    },
    Symptom {
        fragments: &[
            "NoCredentialProviders",
            "no EC2 IMDS role found",
            "failed to refresh cached credentials",
        ],
        cause: Cause::DriverHasNoRole,
        meaning: "The EFS driver's controller has no AWS credentials.",
        cure: "Give its service account a role, then delete its pods, which get one only when created.",
        own_cure: None,
        told_by: &["DriverReady"],
    },
    Symptom {
        fragments: &["Access Denied. Please ensure you have the right AWS permissions"],
        cause: Cause::RoleLacksPermission,
        meaning: "AWS denied the EFS driver: its role lacks a right, its pods use the node's role, or it runs with --tags that its policy refuses.",
        cure: "Attach AmazonEFSCSIDriverPolicy to its role, and remove or allow any extra tags.",
        own_cure: None,
        told_by: &["DriverReady"],
    },
    Symptom {
        fragments: &["File System does not exist", "FileSystemNotFound"],
        cause: Cause::FileSystemNotFound,
        meaning: "The class's file system does not exist in the driver's account and region.",
        cure: "Correct the class's fileSystemId.",
        own_cure: Some("Restore it from a backup, and set fileSystem.id to the new one."),
        told_by: &["FileSystemReady"],
    },
    Symptom {
        fragments: &["Failed to locate a free GID"],
        cause: Cause::GidRangeFull,
        meaning: "Every GID of the class's range is taken.",
        cure: "Create the class again with a wider range. Its volumes are unaffected.",
        own_cure: Some("Widen the class's gidRange."),
        told_by: &["StorageClassesReady"],
    },
    Symptom {
        fragments: &["AccessPointLimitExceeded"],
        cause: Cause::AccessPointQuotaReached,
        meaning: "The file system has as many access points as AWS allows.",
        cure: "Raise the quota, or use another file system. Deleting a claim frees one too, but takes its files from its pods.",
        own_cure: None,
        told_by: &[],
    },
    Symptom {
        fragments: &[
            "limit of 100 characters",
            "limit of 4 subdirectories",
            "contains invalid elements",
        ],
        cause: Cause::PathRefused,
        meaning: "The volume's path would exceed EFS's 100 bytes or 4 levels, or has an unknown variable.",
        cure: "Shorten the claim's name, or correct the class's basePath or subPathPattern.",
        own_cure: None,
        told_by: &["SubPathLengthLimited"],
    },
    Symptom {
        fragments: &[
            "ValidationException",
            "gidRangeEnd",
            "gidRangeStart",
            "provisioningMode",
        ],
        cause: Cause::ParameterInvalid,
        meaning: "The class's path, directoryPerms, GID range or provisioningMode was refused.",
        cure: "Create the class again with that parameter corrected.",
        own_cure: Some("Correct the class's basePath, subPathPattern or extraParameters."),
        told_by: &[],
    },
    Symptom {
        fragments: &["Volume capabilities not supported"],
        cause: Cause::VolumeInvalid,
        meaning: "The EFS driver refuses the claim's access mode or volume mode.",
        cure: "Create the claim again with ReadWriteMany and the volume mode Filesystem.",
        own_cure: None,
        told_by: &[],
    },
];

const OF_PODS: &[Symptom] = &[
    Symptom {
        fragments: &[
            "Failed to resolve \"fs-",
            "No matching mount target in the az",
        ],
        cause: Cause::NameNotResolved,
        meaning: "The node cannot resolve the file system's name: its zone has no mount target, the mount target is under two minutes old, or the VPC's DNS is off.",
        cure: "Create a mount target in that zone, and turn on the VPC's DNS support and hostnames.",
        own_cure: Some(
            "Allow a subnet of that zone in network.subnets, and turn on the VPC's DNS support and hostnames.",
        ),
        told_by: &["NetworkReady", "ZoneUncovered", "VpcDnsDisabled"],
    },
    Symptom {
        fragments: &["access denied by server while mounting"],
        cause: Cause::PolicyBlocksMounts,
        meaning: "EFS refused the mount: the file system's policy does not allow it, or the access point or its directory is missing.",
        cure: "Allow elasticfilesystem:ClientMount in the policy, or mount with the option iam.",
        own_cure: Some(
            "Under fileSystem.policy, write anonymousMounts: AccessPoints if statements has an Allow. If the policy is the default one, write anonymousMounts: Any, which admits every mount from an admitted host.",
        ),
        told_by: &["FileSystemReady", "VolumesReady"],
    },
    Symptom {
        fragments: &["AWS Access Key ID and Secret Access Key are not found"],
        cause: Cause::NodeHasNoCredentials,
        meaning: "The volume mounts with the option iam, but the driver's node plugin has no AWS credentials.",
        cure: "Drop that option; or give efs-csi-node-sa a role and replace its pods, draining each node first, as its mounts stall meanwhile.",
        own_cure: None,
        told_by: &[],
    },
    Symptom {
        fragments: &["not found in the list of registered CSI drivers"],
        cause: Cause::NodePluginMissing,
        meaning: "The EFS driver's node plugin is not running on the pod's node.",
        cure: "Unless the node has only just joined, let the DaemonSet efs-csi-node tolerate its taints.",
        own_cure: None,
        told_by: &["DriverReady"],
    },
    Symptom {
        fragments: &["external-attacher"],
        cause: Cause::CsiDriverMissing,
        meaning: "The CSIDriver object efs.csi.aws.com is missing.",
        cure: "Install the EFS CSI driver; on Fargate, that object alone is enough.",
        own_cure: None,
        told_by: &[],
    },
    Symptom {
        fragments: &[
            "volume ID '",
            "Volume context property",
            "Volume capability not supported",
        ],
        cause: Cause::VolumeInvalid,
        meaning: "The EFS driver refuses the volume's handle, access mode or one of its attributes.",
        cure: "Set the volume's reclaim policy to Retain, so that its access point stays. Then create it again as `efs-operator doctor` says, for the same directory.",
        own_cure: None,
        told_by: &[],
    },
    Symptom {
        fragments: &["failed to create subPath directory"],
        cause: Cause::SubPathNotWritable,
        meaning: "The access point's user may not write in the volume's directory, so the subPath cannot be made.",
        cure: "Give that directory to the access point's user, from a mount of the file system's root.",
        own_cure: None,
        told_by: &[],
    },
    Symptom {
        fragments: &[
            "Connection reset by peer",
            "timeout after 15 sec",
            "Cannot connect to file system mount target",
            "Connection timed out",
            "DeadlineExceeded",
        ],
        cause: Cause::NfsPortBlocked,
        meaning: "The node cannot reach the mount target on TCP 2049.",
        cure: "Let that through the mount target's security groups, the node's egress rules and the network ACLs.",
        own_cure: Some(
            "Admit the node in network.allow, and let that port through its egress rules and the network ACLs.",
        ),
        told_by: &["NetworkReady", "NodesNotAdmitted"],
    },
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_fragment_is_hidden_by_an_earlier_one() {
        for (is_about_pod, table) in [(false, OF_CLAIMS), (true, OF_PODS)] {
            for symptom in table {
                for fragment in symptom.fragments {
                    assert_eq!(recognise(is_about_pod, fragment), symptom);
                }
            }
        }
    }

    #[test]
    fn a_wrapper_or_a_side_effect_does_not_hide_the_cause() {
        let wrapped = "failed to refresh cached credentials, AccessDenied: Not authorized to perform sts:AssumeRoleWithWebIdentity";
        assert_eq!(recognise(false, wrapped).cause, Cause::RoleNotTrusting);
        let unresolved = "Could not mount: Failed to resolve \"fs-1.efs\". AWS Access Key ID and Secret Access Key are not found";
        assert_eq!(recognise(true, unresolved).cause, Cause::NameNotResolved);
        let harmless = "Could not start amazon-efs-mount-watchdog";
        assert_eq!(recognise(true, harmless).cause, Cause::StorageFailed);
        assert_eq!(
            recognise(false, "DeadlineExceeded").cause,
            Cause::StorageFailed
        );
    }
}
