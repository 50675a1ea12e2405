//! Claims and pods that have failed, and what their `EfsStorage` already knows.

use std::collections::BTreeMap;
use std::sync::Arc;

use efs_operator_crd::EfsStorageStatus;
use efs_operator_planner::model::facts::{Class, DriverVolume, Failure, VolumeSource};
use efs_operator_planner::model::words::list;
use efs_operator_planner::model::{Observed, Settings, World, names};

use super::controller::account;
use super::exam::Exam;
use super::report::{Checked, Findings};
use super::symptoms::{Symptom, recognise};
use super::{Cause, Verdict};

/// The Event that the operator puts on a claim or a pod.
#[derive(Clone, Debug, PartialEq)]
pub struct Explanation {
    /// The same for each repeat of a failure, so that a second Event cannot be created.
    pub event_name: String,
    pub cause: Cause,
    pub message: String,
}

/// The EFS storage that a claim or a pod is still waiting for.
#[derive(Default)]
struct Awaited {
    class: Option<String>,
    volume: Option<String>,
    storage: Option<String>,
}

/// `None` unless the failure is on storage that an `EfsStorage` keeps, and has not passed.
pub fn explain(
    world: &World<'_>,
    settings: &Settings,
    failure: &Failure,
) -> Observed<Option<Explanation>> {
    let Some(storage) = awaited(&Exam { world, settings }, failure)?.and_then(|it| it.storage)
    else {
        return Ok(None);
    };
    let symptom = recognise(failure.is_about_pod, &failure.message);
    let key = [
        &failure.namespace,
        &failure.name,
        &failure.uid,
        <&str>::from(symptom.cause),
    ];
    let event_name = format!("{}.{}", names::FIELD_MANAGER, names::digest(&key));
    if *world.has_event(&failure.namespace, &event_name)? {
        return Ok(None);
    }
    let Some(status) = &*world.storage_status(&storage)? else {
        return Ok(None);
    };
    let cure = cure(symptom, &storage, status);
    Ok(Some(Explanation {
        event_name,
        cause: symptom.cause,
        message: format!(
            "{} {cure} `efs-operator doctor {storage}` checks the whole path.",
            symptom.meaning
        ),
    }))
}

/// What the status says is exact, so it takes the place of the general advice.
fn cure(symptom: &Symptom, storage: &str, status: &EfsStorageStatus) -> String {
    let failing = status.conditions.iter().filter(|it| it.status == "False");
    let mut told = (failing.filter(|it| it.reason != "Pending"))
        .map(|it| (&it.type_, &it.reason, &it.message))
        .chain((status.warnings.iter()).map(|it| (&it.reason, &it.reason, &it.message)));
    match told.find(|(name, ..)| symptom.told_by.contains(&name.as_str())) {
        Some((_, reason, message)) => {
            format!("The EfsStorage {storage} reports {reason}: {message}")
        }
        None => match symptom.own_cure {
            Some(cure) => format!("{cure} That is in the EfsStorage {storage}."),
            None => symptom.cure.to_owned(),
        },
    }
}

/// The quoted name that follows `words`, if it could be an object's.
fn named_after<'a>(words: &str, message: &'a str) -> Option<&'a str> {
    let (_, rest) = message.split_once(words)?;
    let (name, _) = rest.strip_prefix(" \"")?.split_once('"')?;
    names::is_object_name(name).then_some(name)
}

fn awaited(exam: &Exam<'_>, failure: &Failure) -> Observed<Option<Awaited>> {
    match failure.is_about_pod {
        true => awaited_volume(exam.world, failure),
        false => awaited_class(exam, failure),
    }
}

fn awaited_class(exam: &Exam<'_>, failure: &Failure) -> Observed<Option<Awaited>> {
    if recognise(false, &failure.message).cause == Cause::DriverUnavailable {
        let (namespace, name) = account(exam);
        if (exam.world.driver_pods(namespace, name)?.iter()).any(|pod| pod.ready) {
            return Ok(None);
        }
    }
    let claim = Arc::unwrap_or_clone(exam.world.claim_origin(&failure.namespace, &failure.name)?);
    let waiting = claim.filter(|it| it.uid == failure.uid && it.volume.is_none());
    let class = efs_class(exam.world, waiting.and_then(|it| it.class))?;
    Ok(class.map(|class| Awaited {
        storage: class.storage().map(str::to_owned),
        class: Some(class.name),
        volume: None,
    }))
}

fn awaited_volume(world: &World<'_>, failure: &Failure) -> Observed<Option<Awaited>> {
    let Failure {
        namespace, message, ..
    } = failure;
    let pod = || -> Observed<_> {
        let pod = Arc::unwrap_or_clone(world.pending_pod(namespace, &failure.name)?);
        Ok(pod.filter(|it| it.uid == failure.uid))
    };
    let claim = |name: &str| {
        world
            .claim_origin(namespace, name)
            .map(Arc::unwrap_or_clone)
    };
    // The kubelet names the PersistentVolume, but for a subPath the pod's own name for it.
    let sub_path = named_after("subPath directory for volumeMount", message);
    let volume = match sub_path {
        None => named_after("failed for volume", message).map(str::to_owned),
        Some(mount) => match pod()?.and_then(|mut pod| pod.claims.remove(mount)) {
            Some(name) => claim(&name)?.and_then(|it| it.volume),
            None => None,
        },
    };
    let Some(volume) = volume else {
        return Ok(None);
    };
    let volume = Arc::unwrap_or_clone(world.volume(&volume)?);
    let Some(volume) = volume.filter(|it| matches!(it.source, VolumeSource::Driver { .. })) else {
        return Ok(None);
    };
    let Some(bound) = volume.claim.filter(|it| it.namespace == *namespace) else {
        return Ok(None);
    };
    if pod()?.is_none_or(|it| it.has_mounted && sub_path.is_none()) {
        return Ok(None);
    }
    let class = efs_class(world, claim(&bound.name)?.and_then(|it| it.class))?;
    Ok(Some(Awaited {
        storage: (volume.storage).or_else(|| Some(class?.storage()?.to_owned())),
        class: None,
        volume: Some(volume.name),
    }))
}

fn efs_class(world: &World<'_>, name: Option<String>) -> Observed<Option<Class>> {
    let is_it =
        |it: &&Class| Some(&it.name) == name.as_ref() && it.provisioner == names::CSI_DRIVER;
    Ok(world.classes()?.iter().find(is_it).cloned())
}

pub(super) fn check_events(
    exam: &Exam<'_>,
    found: &mut Findings,
    classes: &[&Class],
    volumes: &[&DriverVolume],
) -> Checked {
    let all = exam.world.failures()?;
    let mut failures: Vec<&Failure> = all.iter().collect();
    failures.sort_by_key(|it| it.last_seen);
    let mut latest = BTreeMap::new();
    for failure in failures {
        let awaited = found.known(awaited(exam, failure).map_err(Into::into));
        let Awaited {
            class,
            volume,
            storage,
        } = awaited.flatten().unwrap_or_default();
        if classes.iter().any(|it| Some(&it.name) == class.as_ref())
            || (volumes.iter()).any(|it| Some(&it.volume.name) == volume.as_ref())
        {
            let kind = if failure.is_about_pod { "pod" } else { "claim" };
            let title = format!("the {kind} {}/{}", failure.namespace, failure.name);
            latest.insert(title, (failure, storage));
        }
    }
    let mut alike: BTreeMap<_, (Cause, Vec<String>)> = BTreeMap::new();
    for (title, (failure, storage)) in latest {
        let symptom = recognise(failure.is_about_pod, &failure.message);
        let status = (storage.as_ref()).and_then(|it| exam.world.storage_status(it).ok());
        let cure = match (&storage, status.as_deref()) {
            (Some(storage), Some(Some(status))) => cure(symptom, storage, status),
            _ => symptom.cure.to_owned(),
        };
        let entry = alike.entry((symptom.meaning, cure));
        entry.or_insert((symptom.cause, Vec::new())).1.push(title);
    }
    for ((meaning, cure), (cause, titles)) in alike {
        let message = format!("{meaning} That is the last failure of {}.", list(titles));
        found.fault(cause, message, cure);
    }
    Ok(())
}

pub(super) fn check_status(exam: &Exam<'_>, found: &mut Findings, name: &str) -> Checked {
    let status = Arc::unwrap_or_clone(exam.world.storage_status(name)?).unwrap_or_default();
    let verdict = match status.condition("Stalled") {
        Some(stalled) if stalled.status == "True" => Verdict::Fault,
        _ => Verdict::Warning,
    };
    match status.condition("Ready") {
        Some(ready) if ready.status == "True" => {}
        Some(ready) => found.add(
            verdict,
            Cause::StorageNotReady,
            format!("It is not ready, for the reason {}.", ready.reason),
            &ready.message,
        ),
        None => found.fault(
            Cause::StorageNotReady,
            "No operator has acted on it.",
            "Check that one runs: `kubectl get pods -A -l app.kubernetes.io/name=efs-operator`",
        ),
    }
    Ok(())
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
