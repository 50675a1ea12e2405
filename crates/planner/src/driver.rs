//! The driver's whole plan: its identity, and the report on it that all objects share.

use jiff::{SignedDuration, Timestamp};

use crate::checks::{self, Cause, Exam, Examiner, Finding, Findings, Verdict};
use crate::findings::{self, in_words, make};
use crate::model::facts::{
    ClaimDetails, ClaimPhase, Class, Failure, PodCredentials, StorageSummary,
};
use crate::model::{AwsRead, Observed, Plan, Read, Source, World, timing};
use crate::parts::driver::{identity, is_needed_by, is_own_role, pods};
use crate::parts::part::{Part, assemble};
use crate::parts::{DriverInput, DriverReport, PieceReport};
use crate::status::{Problem, Reason, WarningReason};

/// Each costs a request in every plan, and one that still fails is enough.
const REFUSALS_LOOKED_UP: usize = 3;
const BETWEEN_PODS: SignedDuration = SignedDuration::from_secs(5);

pub fn plan_driver(input: &DriverInput<'_>, source: &dyn Source) -> Plan<DriverReport> {
    let world = World::new(source);
    let exam = Exam::new(&world, input.settings, Examiner::Operator, input.now);
    let [mut of_nodes, mut of_controller] = std::array::from_fn(|_| Part::new(input.attempts));
    let node_plugin = Some(check_node_plugin(input, &exam, &mut of_nodes));
    let controller = match users_of_controller(&world) {
        Err(_) => input.previous.controller.clone(),
        Ok(users) => {
            (!users.is_empty()).then(|| plan_controller(input, &exam, &mut of_controller, &users))
        }
    };
    let report = DriverReport {
        controller,
        node_plugin,
    };
    assemble(&world, [of_nodes, of_controller], report)
}

/// Nothing is made for an object until its finalizer ensures that it can be removed again.
fn users_of_controller(world: &World<'_>) -> Observed<Vec<StorageSummary>> {
    let mut users = Vec::new();
    for storage in world.storages()?.iter() {
        if storage.has_finalizer && !storage.deleting && is_needed_by(world, storage)? {
            users.push(storage.clone());
        }
    }
    Ok(users)
}

fn check_node_plugin(input: &DriverInput<'_>, exam: &Exam<'_>, part: &mut Part<'_>) -> PieceReport {
    let previous = input.previous.node_plugin.as_ref();
    let object = make(exam, part, |found| {
        checks::driver::check_object(exam, found)
    });
    let mut plugin = make(exam, part, |found| checks::node_plugin::check(exam, found));
    take_warnings(part, &mut plugin);

    // A rollout leaves one node after another without a pod for a moment.
    let since = previous.and_then(|it| it.faulty_since).unwrap_or(input.now);
    let faulty_since = (!plugin.all.is_empty()).then_some(since);
    if faulty_since.is_some() && exam.is_within(BETWEEN_PODS, since) {
        part.expire_at(timing::after(since, BETWEEN_PODS));
        // A newly started operator keeps the warnings that the objects have.
        part.cut_short |= previous.is_none_or(|it| it.cut_short);
    } else {
        findings::warn(part, WarningReason::NodesCannotMount, &plugin);
    }
    let outage = object
        .all
        .first()
        .or(plugin.all.first().filter(|_| !plugin.is_partial));
    let gap = outage.map(|it| Problem::stalled(Reason::DriverNotInstalled, in_words(it)));
    PieceReport {
        faulty_since,
        ..report(part, gap, previous, input.now)
    }
}

fn plan_controller(
    input: &DriverInput<'_>,
    exam: &Exam<'_>,
    part: &mut Part<'_>,
    users: &[StorageSummary],
) -> PieceReport {
    let (world, settings, previous) = (
        exam.world,
        input.settings,
        input.previous.controller.as_ref(),
    );
    let identity = part.section(|part| identity::plan(world, settings, part));
    let role_arn = match &identity {
        Some(identity) => identity.role_arn.clone(),
        None => previous.and_then(|it| it.role_arn.clone()),
    };
    let gap_since = previous.and_then(|it| it.gap_since).unwrap_or(input.now);
    let is_brief = input.now < timing::after(gap_since, timing::DRIVER_GAP);
    let stale = part.section(|part| {
        Ok(pods::plan(
            world,
            settings,
            part,
            identity.as_ref(),
            is_brief,
            input.now,
        )?)
    });
    let stale = stale.flatten();

    let mut found = make(exam, part, |found| {
        checks::driver::check_controller(exam, found)?;
        checks::identity::check_controllers_agent(exam, found)
    });
    let in_place = identity.filter(|it| it.gate.is_none());
    let own_role = role_arn.as_ref().filter(|it| is_own_role(it, settings));
    if let Some((identity, arn)) = in_place.zip(own_role) {
        let by_association = identity.credentials == Some(PodCredentials::PodIdentity);
        let account = (
            &*settings.driver_namespace,
            &*settings.driver_service_account,
        );
        let trust = |found: &mut _| checks::trust::check(exam, found, arn, by_association, account);
        found.all.extend(make(exam, part, trust).all);
        found
            .all
            .extend(check_permissions(exam, part, arn, users, is_brief).all);
    }
    take_warnings(part, &mut found);
    let gap = match (stale, found.all.first()) {
        (Some(stale), None) => Some(stale),
        // Between an eviction and the pod that follows it, there may be none.
        (Some(stale), Some(it)) if it.reason == Cause::DriverNotInstalled => Some(stale),
        (_, found) => found.map(|it| problem_of(it, is_brief)),
    };
    if gap.is_none() {
        part.section(|part| Ok(warn_of_refusals(world, part)?));
    }
    if users.iter().all(|it| it.observe_only) {
        part.observe_only();
    }
    PieceReport {
        role_arn,
        ..report(part, gap, previous, input.now)
    }
}

/// What the role may do is the same for every file system, so one stands for all, even before
/// there is one.
fn check_permissions(
    exam: &Exam<'_>,
    part: &mut Part<'_>,
    arn: &str,
    users: &[StorageSummary],
    is_brief: bool,
) -> Findings {
    let with_id = users
        .iter()
        .filter_map(|it| Some((it.created, it.file_system_id.as_ref()?)));
    let id = with_id.min().map_or("fs-0123456789abcdef0", |(_, id)| id);
    let found = make(exam, part, |found| {
        checks::permissions::check_calls(exam, found, arn, id)
    });
    // IAM's simulator may lag behind a policy that was just attached.
    if is_brief
        && found
            .all
            .iter()
            .any(|it| it.reason == Cause::RoleLacksPermission && it.verdict == Verdict::Fault)
    {
        let is_evaluation = |read: &Read| matches!(read, Read::Aws(AwsRead::Evaluations { .. }));
        for read in exam.world.reads().into_iter().filter(is_evaluation) {
            part.wait(Problem::blocked("IAM").affecting_ready(false), read);
        }
    }
    found
}

fn problem_of(finding: &Finding, is_brief: bool) -> Problem {
    let (reason, may_pass) = match finding.reason {
        Cause::DriverNotInstalled => (Reason::DriverNotInstalled, false),
        Cause::DriverUnavailable => (Reason::DriverUnavailable, true),
        Cause::DriverTagsRefused => (Reason::DriverCannotProvision, false),
        _ => (Reason::DriverCannotProvision, true),
    };
    match may_pass && is_brief {
        true => Problem::working(reason, in_words(finding)),
        false => Problem::stalled(reason, in_words(finding)),
    }
}

/// Leaves only the faults.
fn take_warnings(part: &mut Part<'_>, found: &mut Findings) {
    for finding in found
        .all
        .extract_if(.., |it| it.verdict == Verdict::Warning)
    {
        let message = in_words(&finding);
        match finding.reason {
            Cause::DriverOutOfMemory => part.warn(WarningReason::DriverOutOfMemory, message),
            Cause::RoleLacksPermission => part.warn(WarningReason::DriverCannotDelete, message),
            // A new object waits for the first node's plugin, and a Ready one stays so.
            _ => (part.problems)
                .push(Problem::working(Reason::DriverNotInstalled, message).affecting_ready(false)),
        }
    }
}

/// The checks cannot see into someone else's role, nor the way from the driver to AWS. Its Events can.
fn warn_of_refusals(world: &World<'_>, part: &mut Part<'_>) -> Observed<()> {
    let (refusals, classes) = (world.driver_refusals()?, world.classes()?);
    let mut unserved: Vec<&Failure> = Vec::new();
    for failure in refusals.iter() {
        // The volumes are watched, so the warning ends as soon as the claim gets one.
        if world.volume(&format!("pvc-{}", failure.uid))?.is_none() {
            unserved.push(failure);
        }
    }
    unserved.sort_by_key(|it| std::cmp::Reverse(it.last_seen));
    for Failure {
        namespace,
        name,
        uid,
        message,
        ..
    } in unserved.into_iter().take(REFUSALS_LOOKED_UP)
    {
        let waits_for_ours = |claim: &ClaimDetails| {
            let is_its = |class: &Class| {
                class.is_drivers()
                    && class.storage().is_some()
                    && claim.class.as_ref() == Some(&class.name)
            };
            claim.uid == *uid && claim.phase == ClaimPhase::Pending && classes.iter().any(is_its)
        };
        if world
            .claim_details(namespace, name)?
            .iter()
            .any(waits_for_ours)
        {
            let message = format!(
                "The driver cannot provision the claim {namespace}/{name}, as {message}. `efs-operator doctor -n {namespace} pvc/{name}` says why, with the cure."
            );
            part.warn(WarningReason::DriverCannotProvision, message);
            break;
        }
    }
    Ok(())
}

/// `gap` is why the piece does not work. While that is brief, it leaves a ready object ready.
fn report(
    part: &mut Part<'_>,
    gap: Option<Problem>,
    previous: Option<&PieceReport>,
    now: Timestamp,
) -> PieceReport {
    let mut gap_since = previous
        .and_then(|it| it.gap_since)
        .filter(|_| gap.is_some() || part.cut_short);
    if let Some(problem) = gap {
        let end_of_grace = timing::after(*gap_since.get_or_insert(now), timing::DRIVER_GAP);
        if now < end_of_grace {
            part.expire_at(end_of_grace);
        }
        part.problems
            .push(problem.affecting_ready(now >= end_of_grace));
    }
    // The most urgent problem affects Ready if any does, so a brief gap never hides a graver cause.
    let affects_ready = part.problems.iter().any(|it| it.affects_ready);
    let worst = (part.problems.iter().rev()).max_by_key(|it| (it.urgency, it.affects_ready));
    PieceReport {
        role_arn: None,
        problem: worst.map(|it| it.clone().affecting_ready(affects_ready)),
        warnings: part.warnings.clone(),
        cut_short: part.cut_short,
        gap_since,
        faulty_since: None,
    }
}
