//! What the driver says when it cannot provision. A wrapper comes after the errors that it wraps.

use efs_operator_planner::checks::{Cause, Topic};

use super::symptom::{Reading, Symptom};

pub const ALL: &[Symptom] = &[
    Symptom {
        fragments: &["No OpenIDConnect provider found", "InvalidIdentityToken"],
        topics: &[Topic::Provider],
        likely: Reading {
            cause: Cause::OidcProviderMissing,
            meaning: "IAM has no OIDC provider that takes the cluster's tokens, so the EFS driver cannot assume its role.",
            cure: "Register the cluster's issuer with `aws iam create-open-id-connect-provider`, for sts.amazonaws.com.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &["Not authorized to perform sts:AssumeRoleWithWebIdentity"],
        topics: &[Topic::Trust, Topic::Credentials, Topic::Role],
        likely: Reading {
            cause: Cause::RoleNotTrusting,
            meaning: "The EFS driver's role is missing, or does not trust its service account.",
            cure: "Name this cluster's issuer and that service account in the role's trust policy.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &[
            "RegionDisabledException",
            "IDPCommunicationError",
            "ExpiredToken",
            "failed to retrieve jwt",
        ],
        topics: &[],
        likely: Reading {
            cause: Cause::CredentialsRefused,
            meaning: "The EFS driver's token or keys are expired or unreadable, or STS is off in the region or cannot reach the cluster's issuer.",
            cure: "Turn STS on for the region in IAM's account settings, and delete the controller's pods, which gives them new tokens.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &[
            "operation error STS: AssumeRole,",
            "Unable to initialize aws cloud",
            "Failed to describe mount targets",
            "Failed to build mount target IP map",
        ],
        topics: &[],
        likely: Reading {
            cause: Cause::CredentialsRefused,
            meaning: "The EFS driver cannot use the role in another account that the class's Secret names.",
            cure: "Let the driver's role assume awsRoleArn, and let that role describe the file system and its mount targets.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &[
            "AssumeRoleWithWebIdentity + request send failed",
            "refresh cached credentials + https://sts",
            "NoCredentialProviders + https://sts",
            "WebIdentityErr + send request failed",
        ],
        topics: &[],
        likely: Reading {
            cause: Cause::StsUnreachable,
            meaning: "The EFS driver's controller cannot reach STS, so it gets no credentials for its role.",
            cure: "Give its subnet a route to STS, by a NAT gateway or a VPC endpoint, and let any NetworkPolicy or proxy pass that.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &["169.254.170.23", "fd00:ec2::23"],
        topics: &[Topic::Agent],
        likely: Reading {
            cause: Cause::PodIdentityAgentMissing,
            meaning: "The EFS driver's controller cannot reach the Pod Identity agent on its node.",
            cure: "Install the add-on eks-pod-identity-agent.",
        },
        otherwise: Some(Reading {
            cause: Cause::CredentialsRefused,
            meaning: "The Pod Identity agent runs, but the EFS driver's controller got no credentials from it.",
            cure: "Let any NetworkPolicy pass the agent's address, list that in NO_PROXY, and give the nodes a route to EKS Auth.",
        }),
    },
    Symptom {
        fragments: &["NoCredentialProviders", "no EC2 IMDS role found"],
        topics: &[Topic::Role, Topic::Credentials],
        likely: Reading {
            cause: Cause::DriverHasNoRole,
            meaning: "The EFS driver's controller has no AWS credentials.",
            cure: "Give its service account a role, then delete its pods, which get one only when created.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &["failed to refresh cached credentials"],
        topics: &[
            Topic::Role,
            Topic::Credentials,
            Topic::Agent,
            Topic::Provider,
            Topic::Trust,
        ],
        likely: Reading {
            cause: Cause::CredentialsRefused,
            meaning: "The EFS driver's controller could not get credentials for its role.",
            cure: "Read the end of the claim's Event, which has the reason.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &["Access Denied. Please ensure you have the right AWS permissions"],
        topics: &[Topic::Role, Topic::Credentials, Topic::Permissions],
        likely: Reading {
            cause: Cause::RoleLacksPermission,
            meaning: "AWS denied the EFS driver: its role lacks a right, its pods use the node's role, or it runs with --tags that its policy refuses.",
            cure: "Attach AmazonEFSCSIDriverPolicy to its role, and remove or allow any extra tags.",
        },
        otherwise: Some(Reading {
            cause: Cause::CredentialsRefused,
            meaning: "AWS denied the EFS driver, though its role allows the call now.",
            cure: "If the role was not just mended, look for a Deny in the file system's policy or in the policy of EFS's VPC endpoint.",
        }),
    },
    Symptom {
        fragments: &[
            "ThrottlingException",
            "retry quota exceeded",
            "failed to get retry Send token",
            "Could not take the lock",
        ],
        topics: &[],
        likely: Reading {
            cause: Cause::DriverThrottled,
            meaning: "EFS asked the driver for fewer calls.",
            cure: "Wait, as the driver tries again. If it lasts, create fewer claims at once.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &["operation error EFS + request send failed"],
        topics: &[],
        likely: Reading {
            cause: Cause::EfsApiUnreachable,
            meaning: "The EFS driver's controller cannot reach EFS's API.",
            cure: "Give its subnet a route to that, by a NAT gateway or a VPC endpoint for elasticfilesystem.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &[
            "File System does not exist",
            "FileSystemNotFound",
            "IncorrectFileSystemLifeCycleState",
        ],
        topics: &[Topic::State, Topic::Parameters],
        likely: Reading {
            cause: Cause::FileSystemNotFound,
            meaning: "The class's file system does not exist in the driver's account and region, or is not available.",
            cure: "Correct the class's fileSystemId.",
        },
        otherwise: Some(Reading {
            cause: Cause::CredentialsRefused,
            meaning: "The driver does not find the class's file system, which exists in this account and region.",
            cure: "Check that the driver's role is in this account, and that its AWS_REGION is this region.",
        }),
    },
    Symptom {
        fragments: &["Failed to locate a free GID"],
        topics: &[Topic::FreeGids],
        likely: Reading {
            cause: Cause::GidRangeFull,
            meaning: "Every GID of the class's range is taken.",
            cure: "Widen the class's range. Its volumes are unaffected.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &["AccessPointLimitExceeded"],
        topics: &[],
        likely: Reading {
            cause: Cause::AccessPointQuotaReached,
            meaning: "The file system has as many access points as AWS allows.",
            cure: "Raise the quota, or use another file system. Deleting a claim frees one too, but takes its files from its pods.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &["Invalid existing access point"],
        topics: &[],
        likely: Reading {
            cause: Cause::ClaimRefused,
            meaning: "The class has reuseAccessPoint, and the access point of this claim's name has another path or owner.",
            cure: "Give the claim another name, or remove reuseAccessPoint from the class.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &[
            "limit of 100 characters",
            "limit of 4 subdirectories",
            "contains invalid elements",
        ],
        topics: &[Topic::Parameters],
        likely: Reading {
            cause: Cause::PathRefused,
            meaning: "The volume's path would exceed EFS's 100 bytes or 4 levels, or has an unknown variable.",
            cure: "Shorten the claim's name, or correct the class's basePath or subPathPattern.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &[
            "ValidationException",
            "gidRangeEnd",
            "gidRangeStart",
            "provisioningMode",
            "Provisioning mode",
            "Invalid value for",
            "Failed to parse invalid",
            "must be greater or equal",
            "enableTagging is false",
            "fstype",
            "Failed to resolve filesystem Id",
            "unknown parameter key",
            "Volume capabilities not supported",
        ],
        topics: &[Topic::Parameters, Topic::Permissions],
        likely: Reading {
            cause: Cause::ParameterInvalid,
            meaning: "The EFS driver refused a parameter or a mount option of the class.",
            cure: "Correct what the claim's Event names.",
        },
        otherwise: None,
    },
    Symptom {
        fragments: &["error generating accessibility requirements"],
        topics: &[Topic::NodePlugin],
        likely: Reading {
            cause: Cause::NodePluginMissing,
            meaning: "The EFS driver finds no zone for the volume.",
            cure: "Run its node plugin on the pod's node, and check the class's allowedTopologies.",
        },
        otherwise: Some(Reading {
            cause: Cause::PodUnschedulable,
            meaning: "The EFS driver finds no zone for the volume, though its node plugin runs.",
            cure: "On Fargate, give the class provisioner: Operator. Elsewhere, check the class's allowedTopologies, and upgrade the node plugin with the controller.",
        }),
    },
    Symptom {
        fragments: &["DeadlineExceeded", "code = Unavailable"],
        topics: &[Topic::Controller, Topic::Agent],
        likely: Reading {
            cause: Cause::StsUnreachable,
            meaning: "The EFS driver did not answer in time: it was restarting, or STS or EFS's API is out of its reach.",
            cure: "Give its subnet a route to STS, by a NAT gateway or a VPC endpoint, and let any NetworkPolicy or proxy pass that.",
        },
        otherwise: Some(Reading {
            cause: Cause::EfsApiUnreachable,
            meaning: "The EFS driver runs but did not answer in time, as when STS or EFS's API is out of its reach.",
            cure: "Give its subnet a route to both, by a NAT gateway or VPC endpoints. In a burst of claims, wait.",
        }),
    },
];
