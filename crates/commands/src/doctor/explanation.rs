//! The Event that the operator puts on a claim or a pod that fails on its storage.

use efs_operator_planner::checks::{Cause, Exam, Examiner, Findings, Verdict};
use efs_operator_planner::model::facts::{ClaimDetails, DriverVolume, Failure, VolumeSource};
use efs_operator_planner::model::{Observed, Settings, World, names};
use jiff::Timestamp;

use super::evidence::Evidence;
use super::{binding, mounting, symptoms};

#[derive(Clone, Debug, PartialEq)]
pub struct Explanation {
    /// The same for each repeat of a failure, so that a second Event cannot be created.
    pub event_name: String,
    pub cause: Cause,
    pub message: String,
}

/// `None` unless the failure is on storage that an `EfsStorage` keeps, and has not passed.
pub fn explain(
    world: &World<'_>,
    settings: &Settings,
    failure: &Failure,
    now: Timestamp,
) -> Observed<Option<Explanation>> {
    let Failure {
        namespace,
        name,
        uid,
        message,
        ..
    } = failure;
    if failure.is_from_operator || !may_be_ours(world, settings, failure)? {
        return Ok(None);
    }
    let exam = &Exam::new(world, settings, Examiner::Operator, now);
    let pod = match failure.is_about_pod {
        true => world
            .pod_details(namespace, name)?
            .iter()
            .find(|it| it.uid == *uid)
            .cloned(),
        false => None,
    };
    let claims = match &pod {
        Some(pod) => mounting::claims_of(world, pod)?,
        None => Vec::from_iter(
            world
                .claim_details(namespace, name)?
                .iter()
                .filter(|it| it.uid == *uid)
                .cloned(),
        ),
    };
    let Some((storage, volumes)) = storage_of(world, &claims)? else {
        return Ok(None);
    };
    let symptom = symptoms::recognise(failure.is_about_pod, message)
        .likely
        .meaning;
    let routine = if symptoms::is_routine(message) {
        "routine"
    } else {
        ""
    };
    let event_name = format!(
        "{}.{}",
        names::FIELD_MANAGER,
        names::digest(&[namespace, name, uid, symptom, routine])
    );
    if *world.has_event(namespace, &event_name)? {
        return Ok(None);
    }

    let evidence = Evidence::new(exam, std::slice::from_ref(failure), &volumes);
    let found = Findings::of(|found| match &pod {
        Some(pod) => mounting::follow(&evidence, found, pod),
        None => claims
            .iter()
            .try_for_each(|it| binding::follow(&evidence, found, it)),
    });
    // The next repeat tries again, should the failure last.
    let mut sure = (found.all.into_iter())
        .filter(|it| it.verdict == Verdict::Fault && it.reason != Cause::FailureUnconfirmed);
    let (Some(finding), Some(status)) = (sure.next(), &*world.storage_status(&storage)?) else {
        return Ok(None);
    };
    let state = match status.condition("Ready").filter(|it| it.status != "True") {
        Some(ready) => format!(" The EfsStorage {storage} reports {}.", ready.reason),
        None => String::new(),
    };
    let kind = if failure.is_about_pod { "pod" } else { "pvc" };
    Ok(Some(Explanation {
        event_name,
        cause: finding.reason,
        message: format!(
            "{} {}{state} `efs-operator doctor -n {namespace} {kind}/{name}` checks the whole path.",
            finding.message, finding.cure
        ),
    }))
}

/// Sets most failures aside by the watches alone.
fn may_be_ours(world: &World<'_>, settings: &Settings, failure: &Failure) -> Observed<bool> {
    if symptoms::is_routine(&failure.message) {
        let pods =
            world.driver_pods(&settings.driver_namespace, &settings.driver_service_account)?;
        return Ok(!pods.iter().any(|pod| pod.ready));
    }
    Ok(match mounting::volume_named_in(&failure.message) {
        Some(name) => {
            (world.volume(name)?.iter()).any(|it| matches!(it.source, VolumeSource::Driver { .. }))
        }
        None => true,
    })
}

/// The object that keeps any of these claims' storage, with the volumes of those that are its.
fn storage_of(
    world: &World<'_>,
    claims: &[ClaimDetails],
) -> Observed<Option<(String, Vec<DriverVolume>)>> {
    let (classes, mut storage, mut volumes) = (world.classes()?, None, Vec::new());
    for claim in claims {
        let volume = claim
            .volume
            .as_ref()
            .map(|name| world.driver_volume(name))
            .transpose()?
            .unwrap_or_default();
        let class = binding::class_of(&classes, claim).filter(|it| it.efs_provisioner().is_some());
        let keeper = (volume.iter().find_map(|it| it.volume.storage.as_deref()))
            .or(class.and_then(|it| it.storage()));
        if let Some(keeper) = keeper.filter(|it| names::is_object_name(it)) {
            storage.get_or_insert(keeper.to_owned());
            volumes.extend(volume.iter().cloned());
        }
    }
    Ok(storage.map(|it| (it, volumes)))
}
