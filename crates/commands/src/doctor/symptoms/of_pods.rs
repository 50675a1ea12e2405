//! What the kubelet, the driver and its helper say when a mount fails. A side effect comes after its cause.

use efs_operator_planner::checks::{Cause, Topic};

use super::symptom::{Reading, Symptom};

pub const ALL: &[Symptom] = &[
    Symptom {
        fragments: &[
            "Cannot connect to file system mount target",
            "Unknown error when connecting to mount target",
        ],
        topics: &[
            Topic::Ingress,
            Topic::Egress,
            Topic::Acls,
            Topic::MountTargets,
            Topic::Dns,
        ],
        likely: Reading {
            cause: Cause::NfsPortBlocked,
            meaning: "The node cannot reach the mount target on TCP 2049.",
            cure: "Let that through the mount target's security groups, the node's egress rules and the network ACLs.",
        },
        otherwise: Some(Reading {
            cause: Cause::MountTargetUnreachable,
            meaning: "The node cannot reach the mount target, though the security groups and network ACLs let it.",
            cure: "Check the route tables, the node's own firewall, and any security group for pods.",
        }),
    },
    Symptom {
        fragments: &["Failed to resolve \"", "No matching mount target in the az"],
        topics: &[Topic::State, Topic::MountTargets, Topic::Dns],
        likely: Reading {
            cause: Cause::NameNotResolved,
            meaning: "The node cannot resolve the file system's name: its zone has no mount target, the mount target is new, or the VPC's DNS is off.",
            cure: "Create a mount target in that zone, and turn on the VPC's DNS support and hostnames.",
        },
        otherwise: Some(Reading {
            cause: Cause::NameNotResolved,
            meaning: "The node cannot resolve the file system's name, though its zone has a mount target and the VPC's DNS is on.",
            cure: "Wait, if the mount target is new: DNS takes up to 90 seconds, and the kubelet tries again. If it lasts, have the VPC's own DNS server forward amazonaws.com to Amazon's.",
        }),
    },
    Symptom {
        fragments: &["access denied by server while mounting"],
        topics: &[
            Topic::State,
            Topic::Policy,
            Topic::AccessPoints,
            Topic::NodePluginRole,
        ],
        likely: Reading {
            cause: Cause::PolicyBlocksMounts,
            meaning: "EFS refused the mount: the file system's policy does not allow it, or the access point or its directory is missing.",
            cure: "Allow elasticfilesystem:ClientMount in the policy, or mount with the option iam.",
        },
        otherwise: Some(Reading {
            cause: Cause::MountRefused,
            meaning: "EFS refused the mount, though the access point exists and the policy reads as allowing it.",
            cure: "Check that the directory exists and its owner may enter it, which a mode such as 600 forbids. Under an EfsStorage's default policy, fileSystem.policy.anonymousMounts: Any is the way back; it admits every mount from an admitted host.",
        }),
    },
    Symptom {
        fragments: &["reason given by server: No such file or directory"],
        topics: &[],
        likely: Reading {
            cause: Cause::DirectoryMissing,
            meaning: "The directory in the volume's handle does not exist.",
            cure: "Create it from a mount of the file system's root. With an access point, the path is relative to that one's directory.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &["AWS Access Key ID and Secret Access Key are not found"],
        topics: &[],
        likely: Reading {
            cause: Cause::NodeHasNoCredentials,
            meaning: "The volume mounts with the option iam, but the driver's node plugin has no AWS credentials.",
            cure: "Drop that option; or give efs-csi-node-sa a role and replace its pods, draining each node first, as its mounts stall meanwhile.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &[
            "not found in the list of registered CSI drivers",
            "csi.sock: connect",
        ],
        topics: &[Topic::NodePlugin],
        likely: Reading {
            cause: Cause::NodePluginMissing,
            meaning: "The EFS driver's node plugin was not running on the pod's node.",
            cure: "Unless the node has only just joined, see why the DaemonSet efs-csi-node has no working pod there.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &[
            "external-attacher",
            "Volume context property csi.storage.k8s.io/",
            "not supported by driver",
        ],
        topics: &[Topic::CsiDriver],
        likely: Reading {
            cause: Cause::CsiDriverMissing,
            meaning: "The CSIDriver object efs.csi.aws.com is missing or unfit.",
            cure: "Install the EFS CSI driver; on Fargate, that object alone is enough.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &["volume ID 'efs:"],
        topics: &[],
        likely: Reading {
            cause: Cause::FargateCannotMount,
            meaning: "The volume's handle begins with efs:, which Fargate and node plugins before version 3 refuse.",
            cure: "Keep the pod on EC2 nodes with a current plugin. Or set the volume's reclaim policy to Retain, and create it and its claim again without that prefix.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &[
            "volume ID '",
            "Volume context property",
            "Volume capability not supported",
            "Failed to parse mounttargetipmap",
            "mounttargetip option is incompatible",
        ],
        topics: &[Topic::Handles],
        likely: Reading {
            cause: Cause::VolumeInvalid,
            meaning: "The EFS driver refuses the volume's handle, access mode or one of its attributes.",
            cure: "Set the volume's reclaim policy to Retain, so that its access point stays. Then create it again, corrected, for the same directory.",
        },
        otherwise: Some(Reading {
            cause: Cause::StorageFailed,
            meaning: "The node plugin refuses a handle or an attribute that a current driver takes.",
            cure: "Upgrade the driver.",
        }),
    },
    Symptom {
        fragments: &[
            "are mutually exclusive",
            "option is required when mounting",
            "Unsupported mount options",
            "incorrect mount option",
            "Found conflicting access point",
            "Found tls in mountOptions",
            "is not an integer",
            "is malformed",
            "Specified port",
            "named profile",
            "Invalid \"region\"",
            "certificate authority file",
            "Protocol not supported",
        ],
        topics: &[Topic::Handles],
        likely: Reading {
            cause: Cause::MountOptionsInvalid,
            meaning: "The driver or its mount helper refuses one of the volume's mount options.",
            cure: "Correct it in the volume, with `kubectl edit pv`, and in its class. Keep accesspoint=, as without it the volume mounts the root.",
        },
        otherwise: Some(Reading {
            cause: Cause::MountOptionsInvalid,
            meaning: "The mount helper refuses an option for what is on the node, such as a port, a profile or a file.",
            cure: "Correct the option that the pod's Event names, with `kubectl edit pv`.",
        }),
    },
    Symptom {
        fragments: &[
            "number of concurrent mount calls",
            "Failed to locate an available port",
        ],
        topics: &[],
        likely: Reading {
            cause: Cause::NodeOverloaded,
            meaning: "The node has as many mounts, or mounts under way, as the driver allows.",
            cure: "Wait, or spread the pods over more nodes. The limits are --max-inflight-mount-calls and portRangeUpperBound.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &["failed to create subPath directory"],
        topics: &[Topic::State, Topic::Policy],
        likely: Reading {
            cause: Cause::SubPathNotWritable,
            meaning: "The access point's user may not write in the volume's directory, so the subPath cannot be made.",
            cure: "Give that directory to the access point's user, from a mount of the file system's root.",
        },
        otherwise: Some(Reading {
            cause: Cause::SubPathNotWritable,
            meaning: "The access point's user may not write in the volume's directory, so the subPath cannot be made.",
            cure: "Give that directory to the access point's user, from a mount of the file system's root.",
        }),
    },
    Symptom {
        fragments: &["applyFSGroup failed"],
        topics: &[],
        likely: Reading {
            cause: Cause::SubPathNotWritable,
            meaning: "The kubelet tried to give the volume's files to the pod's fsGroup, which an access point refuses.",
            cure: "Remove fsGroup from the pod, or fsGroupPolicy: File from the CSIDriver object.",
        },
        otherwise: None,
    },
    // These come before or around any other error.
    Symptom {
        fragments: &[
            "Connection reset by peer",
            "timeout after 15 sec",
            "Connection timed out",
            "DeadlineExceeded",
            "code = Unavailable",
            "Failed to initialize tunnel",
        ],
        topics: &[
            Topic::MountTargets,
            Topic::Ingress,
            Topic::Egress,
            Topic::Acls,
            Topic::NodePlugin,
        ],
        likely: Reading {
            cause: Cause::NfsPortBlocked,
            meaning: "The node cannot reach the mount target on TCP 2049, or its node plugin died.",
            cure: "Let that through the mount target's security groups, the node's egress rules and the network ACLs.",
        },
        otherwise: Some(Reading {
            cause: Cause::MountTargetUnreachable,
            meaning: "The mount timed out, though the node plugin runs and nothing in the VPC's rules blocks it.",
            cure: "After a burst of pods, wait. If it lasts, check the route tables, the node's own firewall and the node plugin's log.",
        }),
    },
];
