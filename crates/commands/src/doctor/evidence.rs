//! Weighing an Event's text, which lists the possible causes, against the checks, which choose.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use efs_operator_planner::checks::{self, Cause, Exam, Finding, Findings, Report, Topic, Verdict};
use efs_operator_planner::model::facts::{Class, DriverVolume, Failure};
use jiff::{SignedDuration, Timestamp};

use super::symptoms::{Reading, Symptom};

/// A mount or a provisioning that will succeed takes far less.
const USUAL_WAIT: SignedDuration = SignedDuration::from_mins(2);

pub struct Evidence<'a> {
    pub exam: &'a Exam<'a>,
    pub failures: &'a [Failure],
    /// The EFS volumes that may be concerned.
    pub volumes: &'a [DriverVolume],
    /// Hundreds of claims may wait for one class.
    reports: RefCell<BTreeMap<Scope, Rc<Report>>>,
}

/// The names of classes, of volumes and of a node.
type Scope = (Vec<String>, Vec<String>, Option<String>);

impl<'a> Evidence<'a> {
    pub fn new(exam: &'a Exam<'a>, failures: &'a [Failure], volumes: &'a [DriverVolume]) -> Self {
        Self {
            exam,
            failures,
            volumes,
            reports: RefCell::default(),
        }
    }

    /// The failures of one claim or pod, the latest first.
    pub fn failures_of(&self, uid: &str) -> Vec<&Failure> {
        let mut own = Vec::from_iter(self.failures.iter().filter(|it| it.uid == uid));
        own.sort_by_key(|it| std::cmp::Reverse(it.last_seen));
        own
    }

    pub fn checks(
        &self,
        classes: &[&Class],
        volumes: &[&DriverVolume],
        node: Option<&str>,
    ) -> Rc<Report> {
        let key = (
            classes.iter().map(|it| it.name.clone()).collect(),
            volumes.iter().map(|it| it.volume.name.clone()).collect(),
            node.map(str::to_owned),
        );
        let examine = || {
            let (mut exam, mut report) = (self.exam.clone(), Report::default());
            exam.node = node;
            checks::examine(&exam, &mut report, classes, volumes);
            Rc::new(report)
        };
        self.reports
            .borrow_mut()
            .entry(key)
            .or_insert_with(examine)
            .clone()
    }

    pub fn is_usual_wait(&self, since: Timestamp) -> bool {
        self.exam.is_within(USUAL_WAIT, since)
    }

    /// For a claim or a pod that waits with no Event to say why. Any fault of `topics` would do that.
    pub fn weigh_silence(
        &self,
        found: &mut Findings,
        report: &Report,
        topics: &[Topic],
        since: Timestamp,
    ) {
        match first_of(report, topics, |it| it.verdict == Verdict::Fault) {
            Some(fault) => found.all.push(fault.clone()),
            None if self.is_usual_wait(since) => found.warn(
                Cause::StillWaiting,
                "Nothing has failed yet, and the wait is under two minutes.",
                "Run this again shortly.",
            ),
            None => found.doubt(
                "The wait is over two minutes, yet no Event or check says why.",
                "Read its Events with `kubectl describe`, and the log of the driver's efs-plugin container.",
            ),
        }
    }
}

fn first_of<'a>(
    report: &'a Report,
    topics: &[Topic],
    is_it: impl Fn(&Finding) -> bool,
) -> Option<&'a Finding> {
    let of_topic = |topic| report.checks.iter().filter(move |it| it.check == topic);
    let mut findings = topics
        .iter()
        .copied()
        .flat_map(of_topic)
        .flat_map(|it| &it.findings);
    findings.find(|it| is_it(it))
}

/// A cause that its own check found fine is never named.
pub fn weigh(found: &mut Findings, symptom: &Symptom, report: &Report) {
    let first = |is_it: fn(&Finding) -> bool| first_of(report, symptom.topics, is_it);
    let confirmed = first(|it| it.verdict == Verdict::Fault).or_else(|| first(strikes_at_times));
    if let Some(finding) = confirmed {
        return found.fault(finding.reason, &finding.message, &finding.cure);
    }
    let doubt = first(|it| it.verdict == Verdict::Unknown);
    let is_unchecked = symptom.topics.is_empty()
        || (doubt.is_some() && !is_ruled_out(symptom.likely.cause, report));
    let Reading {
        cause,
        meaning,
        cure,
    } = match (is_unchecked, &symptom.otherwise) {
        (true, _) => &symptom.likely,
        (false, Some(otherwise)) => otherwise,
        (false, None) => {
            return found.fault(
                Cause::FailureUnconfirmed,
                format!("{} So its last Event says, but the checks find that in order now.", symptom.likely.meaning),
                "Wait, as Kubernetes tries again within five minutes. If it fails again, read the log of the driver's efs-plugin container.",
            );
        }
    };
    match doubt.filter(|_| !is_unchecked) {
        Some(doubt) => {
            let meaning = format!(
                "{meaning} Not all of that could be checked: {}",
                doubt.message
            );
            found.fault(*cause, meaning, *cure);
        }
        None => found.fault(*cause, *meaning, *cure),
    }
}

/// Whether the checks that judge a cause were all made, even if another of the symptom's was not.
fn is_ruled_out(cause: Cause, report: &Report) -> bool {
    let topics: &[Topic] = match cause {
        Cause::PolicyBlocksMounts => &[Topic::Policy],
        Cause::NfsPortBlocked => &[Topic::Ingress, Topic::Egress, Topic::Acls],
        Cause::RoleLacksPermission => &[Topic::Credentials, Topic::Permissions],
        Cause::RoleNotTrusting => &[Topic::Role, Topic::Provider, Topic::Trust],
        Cause::FileSystemNotFound => &[Topic::State],
        _ => return false,
    };
    let was_made = |topic| report.checks.iter().any(|it| it.check == topic);
    topics.iter().copied().all(was_made)
        && first_of(report, topics, |it| it.verdict == Verdict::Unknown).is_none()
}

/// Such a warning becomes the cause once something has failed.
fn strikes_at_times(finding: &Finding) -> bool {
    matches!(
        finding.reason,
        Cause::DriverOutOfMemory | Cause::NetworkAclBlocks | Cause::ZoneUncovered
    )
}
