//! Why a claim is not Bound, by the rules of Kubernetes' binder and then of its provisioner.

use efs_operator_crd::{Provisioner, VolumeBindingMode};
use efs_operator_planner::checks::classes::provisions;
use efs_operator_planner::checks::{Cause, Checked, Findings, doubt};
use efs_operator_planner::model::facts::{
    ClaimDetails, ClaimPhase, Class, DriverVolume, Tags, Volume,
};
use efs_operator_planner::model::words::{list, list_all};
use efs_operator_planner::provisioning::order::{self, Answer, RECREATE};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::evidence::{Evidence, weigh};
use super::symptoms::{self, PROVISIONING};

pub fn class_of<'a>(classes: &'a [Class], claim: &ClaimDetails) -> Option<&'a Class> {
    classes
        .iter()
        .find(|it| Some(&it.name) == claim.class.as_ref())
}

/// Whether the claim names the volume, is named by it, or looks for one of its class.
pub fn is_meant_for(it: &DriverVolume, claim: &ClaimDetails) -> bool {
    let volume = &it.volume;
    match &claim.volume {
        Some(name) => *name == volume.name,
        None => {
            volume.is_for(&claim.namespace, &claim.name)
                || (!volume.bound && has_class_of(volume, claim))
        }
    }
}

fn has_class_of(volume: &Volume, claim: &ClaimDetails) -> bool {
    volume.class.as_deref().unwrap_or_default() == claim.class.as_deref().unwrap_or_default()
}

pub fn awaits_consumer(class: &Class, claim: &ClaimDetails) -> bool {
    class.volume_binding_mode == VolumeBindingMode::WaitForFirstConsumer
        && claim.volume.is_none()
        && !claim.has_consumer
}

pub fn follow(evidence: &Evidence<'_>, found: &mut Findings, claim: &ClaimDetails) -> Checked {
    if claim.phase == ClaimPhase::Bound {
        return Ok(());
    }
    if let Some(name) = &claim.volume {
        return follow_to_volume(evidence, found, claim, name);
    }
    if claim.phase == ClaimPhase::Lost {
        found.fault(
            Cause::ClaimLost,
            "The claim is marked as bound, as a copied one is, but names no volume.",
            "Create it again without the annotation pv.kubernetes.io/bind-completed.",
        );
        return Ok(());
    }
    let classes = evidence.exam.world.classes()?;
    let class = class_of(&classes, claim);
    let candidates = || evidence.volumes.iter().filter(|it| is_meant_for(it, claim));
    if let Answer::Refused(refusal) = order::judge(evidence.exam.world, claim)? {
        found.all.push(refusal);
        return Ok(());
    }
    match class {
        Some(class) if awaits_consumer(class, claim) => found.warn(
            Cause::NoConsumer,
            format!("The class {} binds a claim only once the scheduler has placed a pod that uses it.", class.name),
            "Start such a pod. If there is one, run `efs-operator doctor` on it.",
        ),
        _ if candidates().any(|it| mismatches(it, claim).is_empty()) => await_binder(found),
        Some(class) if class.is_drivers() && provisions(class) => {
            follow_to_driver(evidence, found, claim, class)
        }
        Some(class) if class.efs_provisioner() == Some(Provisioner::Operator) => {
            follow_to_operator(evidence, found, claim, class)
        }
        _ if candidates().next().is_some() => {
            let why = candidates().map(|it| format!("{} ({})", it.volume.name, list_all(mismatches(it, claim))));
            found.fault(
                Cause::VolumeMismatch,
                format!("No volume fits the claim: {}.", list(why)),
                format!("Make them agree. {RECREATE} {FREE}"),
            );
        }
        Some(class) if !class.is_drivers() => {
            let message = format!("The claim's class {} is not of the EFS driver.", class.name);
            return Err(doubt(message, format!("If it is meant for EFS, correct its storageClassName. {RECREATE}")));
        }
        Some(class) => found.fault(
            Cause::VolumeMissing,
            format!("The class {} has no parameters, so it provisions nothing, and none of its volumes is free.", class.name),
            "Create a volume of that class, or use a class that provisions.",
        ),
        None => found.fault(
            Cause::ClassMissing,
            match claim.class.as_deref().unwrap_or_default() {
                "" => "The claim has no class, and no free EFS volume is without one.".to_owned(),
                name => format!("The claim's class {name:?} does not exist."),
            },
            format!("Name a class that `kubectl get storageclass` lists. {RECREATE}"),
        ),
    }
    Ok(())
}

const FREE: &str = "To free a Released volume, with its files, remove the uid from its claimRef.";

fn await_binder(found: &mut Findings) {
    found.warn(
        Cause::StillWaiting,
        "A volume fits the claim, and Kubernetes has yet to bind them.",
        "Run this again in 15 seconds.",
    );
}

fn follow_to_volume(
    evidence: &Evidence<'_>,
    found: &mut Findings,
    claim: &ClaimDetails,
    name: &str,
) -> Checked {
    let is_lost = claim.phase == ClaimPhase::Lost;
    let Some(it) = evidence.volumes.iter().find(|it| it.volume.name == name) else {
        if evidence.exam.world.volume(name)?.is_some() {
            return Err(doubt(
                format!("The claim's volume {name} is not of the EFS driver."),
                "Check it by hand.",
            ));
        }
        found.fault(
            if is_lost { Cause::ClaimLost } else { Cause::VolumeMissing },
            format!("The claim's volume {name} does not exist."),
            "Create a volume of that name, with no claimRef and with the handle of its files; the claim then binds to it.",
        );
        return Ok(());
    };
    let holder = it.volume.claim.as_ref();
    let is_held_for_it = it.volume.is_for(&claim.namespace, &claim.name);
    // A Lost claim takes back only a volume that has its uid, or no claimRef.
    let has_its_uid =
        holder.is_some_and(|it| it.uid.as_ref().map_or(!is_lost, |uid| *uid == claim.uid));
    match holder {
        Some(_) if is_held_for_it && has_its_uid => await_binder(found),
        Some(_) if is_held_for_it => found.fault(
            if is_lost { Cause::ClaimLost } else { Cause::VolumeTaken },
            format!("The volume {name} is held for an earlier claim of this name."),
            format!(r#"Give it to this one, with its files: `kubectl patch pv {name} -p '{{"spec": {{"claimRef": {{"uid": "{}"}}}}}}'`"#, claim.uid),
        ),
        Some(_) => found.fault(
            Cause::VolumeTaken,
            format!("The volume {name} is held for another claim, and a volume serves only one."),
            "Give each claim a volume of its own. Two volumes may have the same handle, unless one pod uses both.",
        ),
        None => match list_all(mismatches(it, claim)) {
            why if why.is_empty() || is_lost => await_binder(found),
            why => found.fault(
                Cause::VolumeMismatch,
                format!("The claim names the volume {name}, but {why}."),
                format!("Make them agree; for no class, write storageClassName: \"\". {RECREATE}"),
            ),
        },
    }
    Ok(())
}

/// What keeps the binder from giving a volume to a claim.
fn mismatches(it: &DriverVolume, claim: &ClaimDetails) -> Vec<String> {
    let (volume, offered, asked) = (&it.volume, &it.terms, &claim.terms);
    let is_reserved = volume.is_for(&claim.namespace, &claim.name);
    let is_taken = (volume.claim.iter())
        .any(|it| !is_reserved || it.uid.as_ref().is_some_and(|uid| *uid != claim.uid));
    let lacking = list(
        asked
            .access_modes
            .iter()
            .filter(|it| !offered.access_modes.contains(it)),
    );
    let is_unselected = claim
        .selector
        .as_ref()
        .is_some_and(|selector| !selects(selector, &it.labels));
    let class = |name: &Option<String>| format!("{:?}", name.as_deref().unwrap_or_default());
    let all = [
        (volume.deleting, "it is being deleted".to_owned()),
        (
            is_taken,
            "it is held for another or an earlier claim".to_owned(),
        ),
        (
            offered.bytes < asked.bytes,
            "it has less capacity than the claim requests".to_owned(),
        ),
        (
            !lacking.is_empty(),
            format!("it lacks the access mode {lacking}"),
        ),
        (
            offered.is_block != asked.is_block,
            "it has another volumeMode".to_owned(),
        ),
        (
            offered.attributes_class != asked.attributes_class,
            "it has another volumeAttributesClassName".to_owned(),
        ),
        (
            !is_reserved && !has_class_of(volume, claim),
            format!(
                "its class is {} and the claim's is {}",
                class(&volume.class),
                class(&claim.class)
            ),
        ),
        (
            !is_reserved && claim.volume.is_none() && is_unselected,
            "the claim's selector does not match its labels".to_owned(),
        ),
    ];
    all.into_iter()
        .filter_map(|(holds, why)| holds.then_some(why))
        .collect()
}

fn selects(selector: &LabelSelector, labels: &Tags) -> bool {
    let mut pairs = selector.match_labels.iter().flatten();
    pairs.all(|(key, value)| labels.get(key) == Some(value))
        && selector.match_expressions.iter().flatten().all(|it| {
            let value = labels.get(&it.key);
            let is_listed = it
                .values
                .iter()
                .flatten()
                .any(|listed| Some(listed) == value);
            match it.operator.as_str() {
                "In" => is_listed,
                "NotIn" => !is_listed,
                "Exists" => value.is_some(),
                _ => value.is_none(),
            }
        })
}

/// The operator's own Event has the cause and the cure.
fn follow_to_operator(
    evidence: &Evidence<'_>,
    found: &mut Findings,
    claim: &ClaimDetails,
    class: &Class,
) {
    let report = evidence.checks(&[class], &[], None);
    let of_gids = (report.checks.iter().flat_map(|it| &it.findings))
        .find(|it| it.reason == Cause::GidRangeFull && claim.owner.is_none());
    let told = (evidence.failures_of(&claim.uid).into_iter()).find(|it| it.is_from_operator);
    match (of_gids, told) {
        (Some(full), _) => found.all.push(full.clone()),
        (None, Some(failure)) => found.fault(
            Cause::StorageFailed,
            "The operator could not provision the claim.",
            format!("Its last Event says: {}", failure.message),
        ),
        (None, None) if evidence.is_usual_wait(claim.created) => found.warn(
            Cause::StillWaiting,
            "Nothing has failed yet, and the wait is under two minutes.",
            "Run this again shortly.",
        ),
        (None, None) => found.doubt(
            "The operator has not provisioned the claim in two minutes, and no Event says why.",
            "Check that the operator runs, and read its log.",
        ),
    }
}

fn follow_to_driver(
    evidence: &Evidence<'_>,
    found: &mut Findings,
    claim: &ClaimDetails,
    class: &Class,
) {
    if let Some(refusal) = order::refusal(claim, class) {
        return found.all.push(refusal);
    }
    let report = evidence.checks(&[class], &[], None);
    let failures = evidence.failures_of(&claim.uid);
    match failures
        .iter()
        .find(|it| !symptoms::is_routine(&it.message))
    {
        Some(failure) => weigh(found, symptoms::recognise(false, &failure.message), &report),
        None => evidence.weigh_silence(found, &report, PROVISIONING, claim.created),
    }
}
