//! What error texts mean.

mod of_claims;
mod of_pods;
mod symptom;

use efs_operator_planner::checks::Cause;
use efs_operator_planner::checks::Topic::{self, *};
pub use symptom::{Reading, Symptom};

/// The checks of all that a claim needs in order to be provisioned.
pub const PROVISIONING: &[Topic] = &[
    Controller,
    Parameters,
    State,
    Role,
    Credentials,
    Agent,
    Provider,
    Trust,
    Permissions,
    FreeGids,
];
/// The checks of all that a mount needs.
pub const MOUNTING: &[Topic] = &[
    CsiDriver,
    NodePlugin,
    Handles,
    State,
    MountTargets,
    Dns,
    Ingress,
    Egress,
    Acls,
    Policy,
    AccessPoints,
    NodePluginRole,
];

const fn unrecognised(topics: &'static [Topic]) -> Symptom {
    const FAILED: Reading = Reading {
        cause: Cause::StorageFailed,
        meaning: "The EFS driver failed, with an error that is not a known one.",
        cure: "Read the log of the driver's efs-plugin container.",
    };
    Symptom {
        fragments: &[],
        topics,
        likely: FAILED,
        otherwise: Some(FAILED),
    }
}

/// The first symptom that an Event's message shows, or one that says only that something failed.
pub fn recognise(is_about_pod: bool, message: &str) -> &'static Symptom {
    let (table, unknown) = match is_about_pod {
        true => (of_pods::ALL, &const { unrecognised(MOUNTING) }),
        false => (of_claims::ALL, &const { unrecognised(PROVISIONING) }),
    };
    table
        .iter()
        .find(|it| it.shows_in(message))
        .unwrap_or(unknown)
}

/// Every new claim gets this Event, so it tells of no failure.
pub fn is_routine(message: &str) -> bool {
    message.contains("aiting for a volume to be created")
}

/// What a claim's failure means in a few words, if it would befall every claim.
pub fn refusal_of_driver(message: &str) -> Option<&'static str> {
    use Cause::*;
    match recognise(false, message).likely.cause {
        OidcProviderMissing
        | RoleNotTrusting
        | CredentialsRefused
        | PodIdentityAgentMissing
        | DriverHasNoRole => Some("it gets no credentials"),
        RoleLacksPermission => Some("AWS denies it"),
        StsUnreachable | EfsApiUnreachable => Some("AWS does not answer it"),
        _ => None,
    }
}

/// The cure for the scheduler's words, if they are about a volume that is bound or cannot be.
pub fn cure_for_scheduling(message: &str) -> Option<&'static str> {
    let zones = "Add a node where the volume's nodeAffinity or zone label allows, and let the pod select it. One Zone storage serves one zone.";
    let cures = [
        ("volume node affinity conflict", zones),
        ("PersistentVolume's node affinity", zones),
        ("no available volume zone", zones),
        (
            "didn't find available persistent volumes",
            "Create a volume that fits the claim, or widen the class's allowedTopologies.",
        ),
        (
            "not supported because: PVC",
            "Fargate takes a pod only once its claims are Bound. Give their class provisioner: Operator and volumeBindingMode: Immediate, and delete the pod once they are.",
        ),
        (
            "exceed max volume count",
            "Add nodes, or raise the node plugin's --volume-attach-limit.",
        ),
        (
            "ReadWriteOncePod",
            "Stop the other pod that uses the claim, or use ReadWriteMany.",
        ),
        (
            "did not have enough free storage",
            "Remove storageCapacity from the CSIDriver object, as the driver reports none.",
        ),
    ];
    cures
        .into_iter()
        .find_map(|(words, cure)| message.contains(words).then_some(cure))
}

pub fn is_about_volumes(schedulers_message: &str) -> bool {
    cure_for_scheduling(schedulers_message).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_fragment_is_hidden_by_an_earlier_one() {
        for (is_about_pod, table) in [(false, of_claims::ALL), (true, of_pods::ALL)] {
            for symptom in table {
                for fragment in symptom.fragments {
                    assert_eq!(recognise(is_about_pod, fragment), symptom, "{fragment}");
                }
            }
        }
    }

    #[test]
    fn a_wrapper_or_a_side_effect_does_not_hide_the_cause() {
        let refresh = "operation error EFS: DescribeAccessPoints, get identity: get credentials: failed to refresh cached credentials";
        let unsent = r#"request send failed, Post "https://sts.eu-west-1.amazonaws.com/": dial tcp: i/o timeout"#;
        for (is_about_pod, message, cause) in [
            (false, format!("{refresh}, AccessDenied: Not authorized to perform sts:AssumeRoleWithWebIdentity"), Cause::RoleNotTrusting),
            (false, format!("{refresh}, operation error STS: AssumeRoleWithWebIdentity, {unsent}"), Cause::StsUnreachable),
            (false, format!("{refresh}, request send failed, dial tcp 169.254.170.23:80: i/o timeout"), Cause::PodIdentityAgentMissing),
            (false, "operation error EFS: DescribeAccessPoints, request send failed".into(), Cause::EfsApiUnreachable),
            (true, "Failed to resolve \"eu-west-1a.fs-1.efs\". AWS Access Key ID and Secret Access Key are not found".into(), Cause::NameNotResolved),
            (true, "timeout after 15 sec. access denied by server while mounting".into(), Cause::PolicyBlocksMounts),
            (true, "volume ID 'efs:fs-1::fsap-1' is invalid".into(), Cause::FargateCannotMount),
            (true, "Could not start amazon-efs-mount-watchdog".into(), Cause::StorageFailed),
        ] {
            assert_eq!(recognise(is_about_pod, &message).likely.cause, cause, "{message}");
        }
    }
}
