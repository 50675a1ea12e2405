//! The driver's whole plan: its identity, and the report on it that all objects share.

use jiff::Timestamp;

use crate::checks::{self, Cause, Exam, Examiner, Finding, Findings, Verdict};
use crate::findings::{self, in_words, make};
use crate::model::facts::{ClaimPhase, Failure, PodCredentials, StorageSummary};
use crate::model::{AwsRead, Observed, Plan, Read, Source, World, timing};
use crate::parts::driver::{identity, is_own_role, pods};
use crate::parts::part::{Part, assemble};
use crate::parts::{DriverInput, DriverReport, PieceReport};
use crate::status::{Problem, Reason, WarningReason};

/// Each costs a request in every plan, and one that still fails is enough.
const REFUSALS_LOOKED_UP: usize = 3;

pub fn plan_driver(input: &DriverInput<'_>, source: &dyn Source) -> Plan<DriverReport> {
    let world = World::new(source);
    let exam = Exam::new(&world, input.settings, Examiner::Operator, input.now);
    let [mut of_nodes, mut of_controller] = std::array::from_fn(|_| Part::new(input.attempts));
    let node_plugin = Some(check_node_plugin(input, &exam, &mut of_nodes));
    let controller = match world.storages() {
        Err(_) => input.previous.controller.clone(),
        Ok(storages) => {
            // Nothing is made for an object until its finalizer ensures that it can be removed again.
            let is_user =
                |it: &&StorageSummary| it.has_classes() && it.has_finalizer && !it.deleting;
            let users: Vec<_> = storages.iter().filter(is_user).collect();
            (!users.is_empty()).then(|| plan_controller(input, &exam, &mut of_controller, &users))
        }
    };
    let report = DriverReport {
        controller,
        node_plugin,
    };
    assemble(&world, [of_nodes, of_controller], report)
}

fn check_node_plugin(input: &DriverInput<'_>, exam: &Exam<'_>, part: &mut Part<'_>) -> PieceReport {
    let object = make(exam, part, |found| {
        checks::driver::check_object(exam, found)
    });
    let mut plugin = make(exam, part, |found| checks::node_plugin::check(exam, found));
    warn_of_memory(part, &mut plugin);
    let outage = findings::outage(exam, &plugin);
    if outage.is_none() {
        findings::warn(part, WarningReason::NodesCannotMount, &plugin);
    }
    let gap = (object.all.first().or(outage))
        .map(|it| Problem::stalled(Reason::DriverNotInstalled, in_words(it)));
    report(part, gap, input.previous.node_plugin.as_ref(), input.now)
}

fn plan_controller(
    input: &DriverInput<'_>,
    exam: &Exam<'_>,
    part: &mut Part<'_>,
    users: &[&StorageSummary],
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
    warn_of_memory(part, &mut found);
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

/// What the role may do is the same for every file system, so one stands for all.
fn check_permissions(
    exam: &Exam<'_>,
    part: &mut Part<'_>,
    arn: &str,
    users: &[&StorageSummary],
    is_brief: bool,
) -> Findings {
    let with_id = users
        .iter()
        .filter_map(|it| Some((it.created, it.file_system_id.as_ref()?)));
    let Some((_, id)) = with_id.min() else {
        part.problems
            .push(Problem::blocked("a file system").affecting_ready(false));
        return Findings::default();
    };
    let found = make(exam, part, |found| {
        checks::permissions::check_calls(exam, found, arn, id)
    });
    // IAM's simulator may lag behind a policy that was just attached.
    if is_brief
        && found
            .all
            .iter()
            .any(|it| it.reason == Cause::RoleLacksPermission)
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

fn warn_of_memory(part: &mut Part<'_>, found: &mut Findings) {
    for finding in found
        .all
        .extract_if(.., |it| it.verdict == Verdict::Warning)
    {
        part.warn(WarningReason::DriverOutOfMemory, in_words(&finding));
    }
}

/// The checks cannot see into someone else's role, nor the way from the driver to AWS. Its Events can.
fn warn_of_refusals(world: &World<'_>, part: &mut Part<'_>) -> Observed<()> {
    let refusals = world.driver_refusals()?;
    let mut newest: Vec<&Failure> = refusals.iter().collect();
    newest.sort_by_key(|it| std::cmp::Reverse(it.last_seen));
    for Failure {
        namespace,
        name,
        uid,
        message,
        ..
    } in newest.into_iter().take(REFUSALS_LOOKED_UP)
    {
        // The volumes are watched, so the warning ends as soon as the claim gets one.
        if world.volume(&format!("pvc-{uid}"))?.is_none()
            && (world.claim_details(namespace, name)?.iter())
                .any(|it| it.uid == *uid && it.phase == ClaimPhase::Pending)
        {
            let message = format!(
                "The driver cannot provision the claim {namespace}/{name} ({message}). `efs-operator doctor -n {namespace} pvc/{name}` says why, with the cure."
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
    }
}
