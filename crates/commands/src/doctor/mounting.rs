//! Why a pod that uses EFS does not start: its claims, the scheduler, and then the mount.

use std::collections::BTreeMap;

use efs_operator_planner::checks::{Cause, Checked, Finding, Findings, Topic, Verdict};
use efs_operator_planner::model::facts::{
    ClaimDetails, ClaimPhase, DriverVolume, Failure, PodDetails, Volume,
};
use efs_operator_planner::model::words::list;
use efs_operator_planner::model::{Observed, World, names};

use super::binding;
use super::evidence::{Evidence, weigh};
use super::symptoms::{self, MOUNTING};

/// Those that exist.
pub fn claims_of(world: &World<'_>, pod: &PodDetails) -> Observed<Vec<ClaimDetails>> {
    let mut asked = BTreeMap::new();
    for name in pod.claims.values() {
        asked.insert(name, world.claim_details(&pod.namespace, name));
    }
    let found: Observed<Vec<_>> = asked.into_values().collect();
    Ok(found?.iter().flat_map(|it| it.iter().cloned()).collect())
}

/// It leaves to [`binding`] why a claim is not Bound.
pub fn follow(evidence: &Evidence<'_>, found: &mut Findings, pod: &PodDetails) -> Checked {
    if !pod.is_pending {
        return Ok(());
    }
    if pod.has_inline_volume {
        let cure = "Put the handle in a PersistentVolume, and give the pod a claim on that.";
        found.fault(
            Cause::VolumeInvalid,
            "The EFS driver mounts no csi volume that is written in a pod.",
            cure,
        );
    }
    let claims = claims_of(evidence.exam.world, pod)?;
    check_claims(evidence, found, pod, &claims)?;
    // By the pod's own name for each.
    let volumes: BTreeMap<&str, &DriverVolume> = (pod.claims.iter())
        .filter_map(|(own_name, claim)| {
            let name = claims
                .iter()
                .find(|it| it.name == *claim)?
                .volume
                .as_ref()?;
            Some((
                own_name.as_str(),
                evidence.volumes.iter().find(|it| it.volume.name == *name)?,
            ))
        })
        .collect();
    let is_unbound = claims.iter().any(|it| it.phase != ClaimPhase::Bound);
    match &pod.node {
        _ if !found.all.is_empty() => {}
        None => {
            let classes = evidence.exam.world.classes()?;
            let is_efs = |claim: &ClaimDetails| {
                volumes
                    .values()
                    .any(|it| claim.volume.as_ref() == Some(&it.volume.name))
                    || binding::class_of(&classes, claim)
                        .is_some_and(|it| it.efs_provisioner().is_some())
            };
            let may_be_efs =
                claims.iter().all(is_efs) || volumes.values().any(|it| it.volume.has_node_affinity);
            check_scheduling(evidence, found, pod, may_be_efs);
        }
        Some(_) if is_unbound || volumes.is_empty() => {}
        Some(node) => check_mounts(evidence, found, pod, node, &volumes),
    }
    Ok(())
}

fn check_claims(
    evidence: &Evidence<'_>,
    found: &mut Findings,
    pod: &PodDetails,
    claims: &[ClaimDetails],
) -> Checked {
    let classes = evidence.exam.world.classes()?;
    for name in pod.claims.values() {
        match claims.iter().find(|it| it.name == *name) {
            None => found.fault(
                Cause::ClaimMissing,
                format!("The pod's claim {name:?} does not exist in its namespace."),
                "Create that claim, or correct claimName.",
            ),
            Some(claim) if claim.deleting && !pod.has_mounted => found.fault(
                Cause::ClaimMissing,
                format!("The pod's claim {name} is being deleted, so no new pod can use it."),
                "To keep its files, set its volume's reclaim policy to Retain. Then stop the pods that use it, and create it again.",
            ),
            Some(claim) if pod.node.is_some() && binding::class_of(&classes, claim).is_some_and(|it| binding::awaits_consumer(it, claim)) => found.fault(
                Cause::NoConsumer,
                format!("The claim {name} waits for the scheduler, which a pod with a nodeName bypasses."),
                "Give the pod a nodeSelector instead.",
            ),
            Some(_) => {}
        }
    }
    Ok(())
}

/// The scheduler does not say which of a pod's volumes it means.
fn check_scheduling(
    evidence: &Evidence<'_>,
    found: &mut Findings,
    pod: &PodDetails,
    may_be_efs: bool,
) {
    let Some(words) = &pod.unschedulable else {
        return;
    };
    if let Some(cure) = symptoms::cure_for_scheduling(words) {
        let message = format!("The scheduler finds no node for a volume of the pod: {words}");
        match may_be_efs {
            true => found.fault(Cause::PodUnschedulable, message, cure),
            false => found.doubt(message, "Look at its claims that are not on EFS."),
        }
    } else if words.contains("untolerated taint") {
        let report = evidence.checks(&[], &[], None);
        let of_plugin = (report.checks.iter()).filter(|it| it.check == Topic::NodePlugin);
        let is_cause =
            |it: &&Finding| words.contains(names::DRIVER_TAINT) || it.reason == Cause::NodeTainted;
        (found.all).extend(
            of_plugin
                .flat_map(|it| &it.findings)
                .filter(is_cause)
                .cloned(),
        );
    }
}

/// The quoted name that follows `words`, if it could be an object's.
fn named_after<'a>(words: &str, message: &'a str) -> Option<&'a str> {
    let (_, rest) = message.split_once(words)?;
    let (name, _) = rest.strip_prefix(" \"")?.split_once('"')?;
    names::is_object_name(name).then_some(name)
}

/// The PersistentVolume that the kubelet's message is about.
pub fn volume_named_in(message: &str) -> Option<&str> {
    named_after("failed for volume", message)
}

fn check_mounts(
    evidence: &Evidence<'_>,
    found: &mut Findings,
    pod: &PodDetails,
    node: &str,
    volumes: &BTreeMap<&str, &DriverVolume>,
) {
    // For a subPath the kubelet gives the pod's own name for the volume.
    let volume_of = |failure: &Failure| match named_after(
        "subPath directory for volumeMount",
        &failure.message,
    ) {
        Some(own_name) => volumes.get(own_name).copied(),
        None if pod.has_mounted => None,
        None => (volumes.values().copied())
            .find(|it| volume_named_in(&failure.message) == Some(&it.volume.name)),
    };
    let failures = evidence.failures_of(&pod.uid);
    if let Some((failure, volume)) = failures.iter().find_map(|it| Some((it, volume_of(it)?))) {
        let report = evidence.checks(&[], &[volume], Some(node));
        weigh(found, symptoms::recognise(true, &failure.message), &report);
        if let Some(refusal) = found
            .all
            .last_mut()
            .filter(|it| it.reason == Cause::MountRefused)
        {
            blame_directory(evidence.exam.world, refusal, &volume.volume);
        }
        return;
    }
    if pod.has_mounted || check_handles(found, volumes) {
        return;
    }
    let report = evidence.checks(&[], &Vec::from_iter(volumes.values().copied()), Some(node));
    evidence.weigh_silence(found, &report, MOUNTING, pod.scheduled);
    let other = failures.iter().find_map(|it| volume_named_in(&it.message));
    if let Some((name, silence)) = other.zip(found.all.last_mut())
        && silence.verdict != Verdict::Fault
    {
        silence.message =
            format!("Its last failure was on the volume {name}, which is not on EFS.");
        silence.cure = "Read its Events with `kubectl describe`.".to_owned();
    }
}

/// EFS refuses the mount of a directory that is not there in the same words as its policy does.
fn blame_directory(world: &World<'_>, refusal: &mut Finding, volume: &Volume) {
    let all = (volume.source.target())
        .and_then(|id| world.access_points(id).ok())
        .unwrap_or_default();
    let own = all
        .iter()
        .find(|it| Some(&*it.id) == volume.source.access_point_id());
    if own.is_some_and(|it| it.permissions.is_none() && !it.is_at_root()) {
        refusal.reason = Cause::DirectoryMissing;
        refusal.message = "The policy allows the mount, but the volume's access point has no creation info, so EFS never made its directory.".to_owned();
        refusal.cure = "Create that directory, for the access point's user, from a mount of the file system's root.".to_owned();
    }
}

/// The kubelet knows a volume by its handle, so it mounts one and awaits the other for ever.
fn check_handles(found: &mut Findings, volumes: &BTreeMap<&str, &DriverVolume>) -> bool {
    let mut by_handle: BTreeMap<&String, Vec<&str>> = BTreeMap::new();
    for (own_name, volume) in volumes {
        by_handle.entry(&volume.handle).or_default().push(own_name);
    }
    by_handle.retain(|_, names| names.len() > 1);
    for (handle, names) in &by_handle {
        found.fault(
            Cause::DuplicateHandle,
            format!("The pod's volumes {} have the same handle, {handle}, and the kubelet mounts only one of them.", list(names)),
            "List it once, and mount that volume twice, with subPath if need be. Or give each an access point of its own.",
        );
    }
    !by_handle.is_empty()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_a_name_is_taken_from_a_message(name in "[a-z0-9][a-z0-9.-]{0,20}", stray in "[/,=?% é]", rest in ".*") {
            let read = |name: &str| {
                let message = format!("MountVolume.SetUp failed for volume \"{name}\"{rest}");
                named_after("failed for volume", &message).map(str::to_owned)
            };
            prop_assert_eq!(read(&name), Some(name.clone()));
            for spoilt in [format!("{name}{stray}"), format!("..{name}"), String::new()] {
                prop_assert_eq!(read(&spoilt), None);
            }
        }
    }
}
