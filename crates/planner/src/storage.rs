//! One object's whole plan: its parts in order, and the status that sums them up.

use std::collections::BTreeMap;

use crate::findings;
use crate::model::facts::{ClaimRef, has_finalizer};
use crate::model::{AwsStep, KubeStep, Notice, Observed, Plan, Source, Step, World};
use crate::parts::context::Context;
use crate::parts::part::{Part, assemble};
use crate::parts::{Input, classes, deletion, driver, file_system, hold, network, tags, volumes};
use crate::status::conditions::Conditions;
use crate::status::{Problem, Reason, Urgency, warnings};
use efs_operator_crd::{EfsStorage, EfsStorageStatus};
use jiff::Timestamp;

#[derive(Clone, Debug)]
pub struct StorageOutcome {
    /// To be written, if it differs from the object's, once no step is due.
    pub status: EfsStorageStatus,
    /// Events to publish when this status is written or the finalizer is removed.
    pub notices: Vec<Notice>,
    /// Events for selected claims, each to be published once.
    pub claim_notices: Vec<(ClaimRef, Notice)>,
    /// All that a person must settle. The conditions show only the worst of each part.
    pub obstacles: Vec<Problem>,
    pub size_bytes: Option<u64>,
    pub access_points: Option<usize>,
    pub last_replicated: Option<Timestamp>,
}

/// Plans one object, whether it is being made, kept or deleted.
pub fn plan(input: &Input<'_>, source: &dyn Source) -> Plan<StorageOutcome> {
    let world = World::new(source);
    let blank = EfsStorageStatus::default();
    let storage = input.storage;
    let cx = Context::new(&world, input, &blank);
    let mut outcome = StorageOutcome {
        status: cx.previous.clone(),
        notices: Vec::new(),
        claim_notices: Vec::new(),
        obstacles: Vec::new(),
        size_bytes: None,
        access_points: None,
        last_replicated: None,
    };
    let mut conditions = conditions_of(&cx);
    let mut must_record_first = false;
    let mut parts = if storage.metadata.deletion_timestamp.is_some() {
        let part = deletion::plan(&cx, Part::new(input.attempts));
        conditions.add_problems(&part.problems);
        vec![part]
    } else if let Some(error) = input.undecodable {
        let message = format!(
            "The stored spec cannot be read: {error}. Correct it, or delete the object, which then keeps its file system."
        );
        conditions.add_problems(&[Problem::stalled(Reason::InvalidSpec, message)]);
        Vec::new()
    } else {
        let (parts, is_found) = plan_parts(&cx, input, &mut outcome, &mut conditions);
        // Without the finalizer nothing else is due, and a new status would put its patch out of date.
        // A deletion touches a file system that was found only if the status shows that it was used.
        must_record_first =
            cx.has_finalizer() && (is_found || records_more(&outcome.status, cx.previous));
        parts
    };
    outcome.notices = parts
        .iter_mut()
        .flat_map(|part| std::mem::take(&mut part.notices))
        .collect();
    outcome.claim_notices = (parts.iter_mut())
        .flat_map(|part| std::mem::take(&mut part.claim_notices))
        .collect();
    let problems: Vec<_> = parts.iter().flat_map(|part| &part.problems).collect();
    let stalls = problems
        .iter()
        .filter(|problem| problem.urgency == Urgency::Stalled);
    outcome.obstacles = stalls.copied().cloned().collect();
    let found: Vec<_> = parts.iter().flat_map(|part| &part.warnings).collect();
    let unchecked = match parts.iter().any(|part| part.cut_short) {
        true => cx.previous.warnings.as_slice(),
        false => &[],
    };
    let status = &mut outcome.status;
    status.warnings = warnings::gather(&found, &problems, unchecked);
    status.warning_count = u32::try_from(status.warnings.len()).ok();
    status.deletion_policy = Some(cx.spec.deletion_policy());
    conditions.write(status);
    Plan {
        must_record_first,
        ..assemble(&world, parts, outcome)
    }
}

/// Whether its finalizer, classes and claims are there. This needs no call to AWS.
pub fn looks_intact(storage: &EfsStorage, world: &World<'_>) -> Observed<bool> {
    let name = storage.metadata.name.as_deref().unwrap_or_default();
    // Namespaces may have come or gone.
    let selects = (storage.spec.volumes.iter()).any(|it| !it.selected_claims.is_empty());
    if selects || !has_finalizer(storage) {
        return Ok(false);
    }
    let (classes, claims) = (world.classes(), world.claims_of(name));
    let (classes, claims) = (classes?, claims?);
    let has_class = |name: &str| classes.iter().any(|it| it.name == name && !it.deleting);
    let wanted_claims = storage.spec.volumes.iter().flat_map(|it| &it.claims);
    Ok(
        (storage.spec.storage_classes(name).iter()).all(|it| has_class(&it.name))
            && claims.iter().filter(|it| !it.deleting).count() >= wanted_claims.count(),
    )
}

fn conditions_of<'a>(cx: &Context<'a>) -> Conditions<'a> {
    Conditions::new(
        cx.previous,
        cx.storage.metadata.generation.unwrap_or_default(),
        cx.now,
    )
}

/// The status of an object whose first plan is still waiting for its facts.
pub fn pending_status(input: &Input<'_>) -> EfsStorageStatus {
    let (no_facts, blank) = (BTreeMap::new(), EfsStorageStatus::default());
    let world = World::new(&no_facts);
    let cx = Context::new(&world, input, &blank);
    let mut status = cx.previous.clone();
    let mut conditions = conditions_of(&cx);
    conditions.add_problems(&[Problem::blocked("the first answers from AWS")]);
    conditions.write(&mut status);
    status
}

/// Also says whether a file system was found that the status does not name yet.
fn plan_parts<'a>(
    cx: &Context<'_>,
    input: &Input<'a>,
    outcome: &mut StorageOutcome,
    conditions: &mut Conditions<'_>,
) -> (Vec<Part<'a>>, bool) {
    let status = &mut outcome.status;
    let [
        mut file_system,
        mut network,
        mut driver,
        mut classes,
        mut volumes,
    ] = std::array::from_fn(|_| Part::new(input.attempts));

    driver::plan_part(cx, &mut driver, status);
    hold::warn_if_forced(cx, &mut file_system);
    let mut is_found = false;
    match file_system.section(|part| file_system::plan(cx, part, status)) {
        Some(target) => {
            is_found = target.predates(cx) && cx.previous.file_system_id != status.file_system_id;
            status.borrowed = Some(!target.ours);
            let is_held = (target.policy.as_ref()).is_none_or(|it| it.is_held)
                || volumes::is_held(cx, &target);
            let planned = network.section(|part| network::plan(cx, part, &target, is_held, status));
            if let Some(all) = planned
                .as_ref()
                .filter(|_| target.exists && cx.serves_pods())
            {
                findings::check_network(
                    cx,
                    &mut network,
                    &target,
                    all.as_deref().unwrap_or_default(),
                );
            }
            let mount_targets = planned.flatten();
            if target.file_system.is_restoring() {
                // A mount would make an empty directory where the restored one is to go.
                await_file_system(cx, &file_system, &mut [], [&mut classes, &mut volumes]);
            } else {
                let gate = network::gate(cx, &target, mount_targets.is_some(), status);
                classes.section(|part| classes::plan(cx, part, &target, gate, status));
                findings::check_classes(cx, &mut classes, &target, &status.storage_classes);
                classes
                    .section(|part| classes::unmountable::warn(cx, part, &target, mount_targets));
                volumes.section(|part| volumes::plan(cx, part, &target, gate, status));
            }
            volumes.section(|part| Ok(volumes::remove_expired(cx, part, &target)?));
            outcome.size_bytes = target.exists.then_some(target.file_system.size_bytes);
            outcome.access_points = target.access_points(cx).ok().map(|all| all.len());
            let replication = target
                .ours
                .then(|| target.read(|id| cx.world.replication(id)).ok());
            outcome.last_replicated = replication
                .flatten()
                .and_then(|it| it.as_ref().as_ref()?.last_replicated);
        }
        None => await_file_system(
            cx,
            &file_system,
            &mut [&mut network],
            [&mut classes, &mut volumes],
        ),
    }

    let mut parts = [
        (file_system::condition(status), file_system),
        (network::condition(status), network),
        (driver::condition(cx), driver),
        (classes::condition(cx, status), classes),
        (volumes::condition(cx), volumes),
    ];
    if cx.spec.observe_only() {
        parts.iter_mut().for_each(|(_, part)| part.observe_only());
    } else {
        record_tag_keys(cx, parts.iter().map(|(_, part)| part), status);
    }
    if !cx.has_finalizer() {
        parts
            .iter_mut()
            .for_each(|(_, part)| part.hold("the finalizer"));
        let [(_, file_system), ..] = &mut parts;
        let (storage, version) = (cx.name.to_owned(), cx.version());
        file_system.require(KubeStep::AddFinalizer { storage, version }, None);
    }
    let parts = parts.map(|(condition, part)| {
        conditions.add_part(condition, &part.problems, part.cut_short);
        part
    });
    (parts.into(), is_found)
}

fn await_file_system(
    cx: &Context<'_>,
    file_system: &Part<'_>,
    others: &mut [&mut Part<'_>],
    [classes, volumes]: [&mut Part<'_>; 2],
) {
    let affects_ready = file_system
        .problems
        .iter()
        .any(|problem| problem.affects_ready);
    let blocked = Problem::blocked("the file system").affecting_ready(affects_ready);
    others
        .iter_mut()
        .for_each(|it| it.problems.push(blocked.clone()));
    classes.problems.push(blocked.clone());
    volumes.problems.push(blocked);
    if let Some(cause) = Problem::most_telling(&file_system.problems).filter(|_| !affects_ready) {
        let explain = |what: String| cause.leaving_missing(&what);
        classes.problems.extend(classes::missing(cx).map(explain));
        volumes.problems.extend(volumes::missing(cx).map(explain));
    }
}

/// Whether a tag or a group has joined the record of what must be removed again.
fn records_more(now: &EfsStorageStatus, before: &EfsStorageStatus) -> bool {
    let grew = |now: &[String], before: &[String]| now.iter().any(|item| !before.contains(item));
    grew(&now.managed_tag_keys, &before.managed_tag_keys)
        || grew(
            &now.managed_security_group_ids,
            &before.managed_security_group_ids,
        )
}

/// A key stays on record until it is known to be off every resource. One that is still being made,
/// or is not listed yet, may turn out to have it.
fn record_tag_keys<'a>(
    cx: &Context<'_>,
    mut parts: impl Iterator<Item = &'a Part<'a>>,
    status: &mut EfsStorageStatus,
) {
    let may_leave_some = |part: &Part<'_>| {
        let mut steps = part.steps.iter();
        part.cut_short
            || part
                .problems
                .iter()
                .any(|problem| problem.urgency != Urgency::Stalled)
            || steps.any(|planned| matches!(planned.step, Step::Aws(AwsStep::Untag { .. })))
    };
    let mut keys = tags::requested_keys(cx);
    if parts.any(may_leave_some) {
        keys.extend(cx.previous.managed_tag_keys.iter().cloned());
    }
    status.managed_tag_keys = keys.into_iter().collect();
}
