//! One object's whole plan: its parts in order, and the status that sums them up.

use std::collections::BTreeMap;

use efs_operator_crd::EfsStorageStatus;

use crate::conditions::Conditions;
use crate::context::Context;
use crate::part::{Part, assemble};
use crate::{
    AwsStep, Input, KubeStep, Plan, Problem, Reason, Source, Step, StorageOutcome, Urgency, World,
    classes, deletion, driver, file_system, hold, network, tags, volumes, warnings,
};

/// Plans one object, whether it is being made, kept or deleted.
pub fn plan(input: &Input<'_>, source: &dyn Source) -> Plan<StorageOutcome> {
    let world = World::new(source);
    let blank = EfsStorageStatus::default();
    let storage = input.storage;
    let cx = Context::new(&world, input, &blank);
    let mut outcome = StorageOutcome {
        status: cx.previous.clone(),
        write_status_first: false,
        notices: Vec::new(),
        obstacles: Vec::new(),
        size_bytes: None,
        access_points: None,
    };
    let mut conditions = Conditions::new(&cx);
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
        converge(&cx, input, &mut outcome, &mut conditions)
    };
    outcome.notices = parts
        .iter_mut()
        .flat_map(|part| std::mem::take(&mut part.notices))
        .collect();
    let problems = parts.iter().flat_map(|part| &part.problems);
    let stalls = problems.filter(|problem| problem.urgency == Urgency::Stalled);
    outcome.obstacles = stalls.cloned().collect();
    outcome.status.warnings = warnings::gather(&parts, &cx.previous.warnings);
    conditions.write(&mut outcome.status);
    assemble(&world, parts, outcome)
}

/// The status of an object whose first plan is still waiting for its facts.
pub fn pending_status(input: &Input<'_>) -> EfsStorageStatus {
    let (no_facts, blank) = (BTreeMap::new(), EfsStorageStatus::default());
    let world = World::new(&no_facts);
    let cx = Context::new(&world, input, &blank);
    let mut status = cx.previous.clone();
    let mut conditions = Conditions::new(&cx);
    conditions.add_problems(&[Problem::blocked("the first answers from AWS")]);
    conditions.write(&mut status);
    status
}

fn converge<'a>(
    cx: &Context<'_>,
    input: &Input<'a>,
    outcome: &mut StorageOutcome,
    conditions: &mut Conditions<'_>,
) -> Vec<Part<'a>> {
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
            let is_held = (target.policy.as_ref()).is_none_or(|it| it.is_held)
                || volumes::is_held(cx, &target);
            let mount_targets = network
                .section(|part| network::plan(cx, part, &target, is_held, status))
                .flatten();
            let gate = network::gate(cx, &target, mount_targets.is_some(), status);
            classes.section(|part| classes::plan(cx, part, &target, gate, status));
            classes.section(|part| classes::unmountable::warn(cx, part, &target, mount_targets));
            volumes.section(|part| volumes::plan(cx, part, &target, gate, status));
            outcome.size_bytes = target.exists.then_some(target.file_system.size_bytes);
            outcome.access_points = target.access_points(cx).ok().map(|all| all.len());
        }
        None => await_file_system(cx, &file_system, [&mut network, &mut classes, &mut volumes]),
    }

    let mut parts = vec![file_system, network, driver, classes, volumes];
    if cx.spec.observe_only() {
        parts.iter_mut().for_each(Part::observe_only);
    } else {
        record_tag_keys(cx, &parts, status);
    }
    if !cx.has_finalizer() {
        parts.iter_mut().for_each(|part| part.hold("the finalizer"));
        parts[0].require(
            KubeStep::AddFinalizer {
                storage: cx.name.to_owned(),
                version: cx.version(),
            },
            None,
        );
    }
    // Until then nothing is due but the finalizer, whose patch a new status would put out of date.
    // A deletion touches a file system that was found only if the status shows that it was used.
    outcome.write_status_first =
        cx.has_finalizer() && (is_found || records_more(status, cx.previous));

    conditions.add_parts(&parts, status);
    parts
}

fn await_file_system(
    cx: &Context<'_>,
    file_system: &Part<'_>,
    [network, classes, volumes]: [&mut Part<'_>; 3],
) {
    let flips = file_system.problems.iter().any(|problem| problem.flips);
    let blocked = Problem::blocked("the file system").flipping(flips);
    for part in [network, &mut *classes, &mut *volumes] {
        part.problems.push(blocked.clone());
    }
    if let Some(cause) = Problem::most_telling(&file_system.problems).filter(|_| !flips) {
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
fn record_tag_keys(cx: &Context<'_>, parts: &[Part<'_>], status: &mut EfsStorageStatus) {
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
    if parts.iter().any(may_leave_some) {
        keys.extend(cx.previous.managed_tag_keys.iter().cloned());
    }
    status.managed_tag_keys = keys.into_iter().collect();
}
