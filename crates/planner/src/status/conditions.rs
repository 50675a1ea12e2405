//! Turns problems into conditions that follow kstatus.

use efs_operator_crd::EfsStorageStatus;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::{Problem, Reason, Urgency};
use crate::model::timing;
use crate::model::words::sentences;

pub const READY: &str = "Ready";
const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";

/// The condition that a part names.
pub struct PartCondition {
    pub type_: &'static str,
    /// Its message while all is well; `None` if the spec does not use the part.
    pub when_ready: Option<String>,
}

pub struct Conditions<'a> {
    previous: &'a EfsStorageStatus,
    now: Timestamp,
    generation: i64,
    parts: Vec<Condition>,
    failures: Vec<Failure>,
}

/// A problem that shows in a condition.
#[derive(Clone)]
struct Failure {
    urgency: Urgency,
    reason: String,
    message: String,
}

impl Failure {
    fn of(problem: &Problem) -> Self {
        Self {
            urgency: problem.urgency,
            reason: <&str>::from(problem.reason).to_owned(),
            message: sentences([problem.message.as_str()]),
        }
    }
}

impl<'a> Conditions<'a> {
    pub fn new(previous: &'a EfsStorageStatus, generation: i64, now: Timestamp) -> Self {
        Self {
            previous,
            now,
            generation,
            parts: Vec::new(),
            failures: Vec::new(),
        }
    }

    /// For an object that has no parts to speak of: one that is being deleted, or cannot be read.
    pub fn add_problems(&mut self, problems: &[Problem]) {
        let finishing =
            Problem::working(Reason::Deleting, "Nothing is left to clean up.".to_owned());
        let worst = problems
            .iter()
            .rev()
            .max_by_key(|problem| problem.urgency)
            .unwrap_or(&finishing);
        let mut failure = Failure::of(worst);
        if worst.reason == Reason::Updating {
            failure.reason = <&str>::from(Reason::Deleting).to_owned();
        }
        self.failures.push(failure);
    }

    /// `is_cut_short` says that the part was not planned to its end.
    pub fn add_part(&mut self, part: PartCondition, problems: &[Problem], is_cut_short: bool) {
        let PartCondition { type_, when_ready } = part;
        let worst = Problem::most_telling(problems);
        let failure = worst.and_then(|worst| self.failure_of(type_, worst, is_cut_short));
        let condition = match (failure, when_ready) {
            (Some(failure), _) => {
                let condition = self.condition(type_, false, &failure.reason, &failure.message);
                self.failures.push(failure);
                condition
            }
            (None, Some(message)) => {
                // A part that could not be read keeps a Ready object Ready, but never makes one so.
                let was_ready = self.current(READY).is_some_and(|it| it.status == "True");
                let doubt =
                    worst.filter(|it| !was_ready && (is_cut_short || it.is_passing_fault()));
                self.failures.extend(doubt.map(Failure::of));
                self.condition(type_, true, Reason::Ready.into(), &message)
            }
            (None, None) => self.condition(
                type_,
                true,
                Reason::NotNeeded.into(),
                "The spec does not use this.",
            ),
        };
        self.parts.push(condition);
    }

    /// A passing fault teaches nothing, nor does a check that is yet to be made. So the part stays
    /// as ready, or as stalled, as it was.
    fn failure_of(&self, type_: &str, worst: &Problem, is_cut_short: bool) -> Option<Failure> {
        let Some(before) = self.current(type_).filter(|_| !worst.affects_ready) else {
            return Some(Failure::of(worst));
        };
        let was_stalled = self
            .current(STALLED)
            .is_some_and(|stalled| stalled.reason == before.reason);
        let is_unknown =
            is_cut_short && matches!(worst.urgency, Urgency::Retrying | Urgency::Blocked);
        if before.status == "True" {
            None
        } else if was_stalled && is_unknown {
            Some(Failure {
                urgency: Urgency::Stalled,
                reason: before.reason.clone(),
                message: before.message.clone(),
            })
        } else {
            Some(Failure::of(worst))
        }
    }

    pub fn write(mut self, status: &mut EfsStorageStatus) {
        let worst = self
            .failures
            .iter()
            .rev()
            .max_by_key(|failure| failure.urgency)
            .cloned();
        let mut conditions = match worst.map(|failure| self.stall_if_overdue(failure)) {
            None => vec![self.condition(
                READY,
                true,
                Reason::Ready.into(),
                "The storage is ready to use.",
            )],
            Some(Failure {
                urgency,
                reason,
                message,
            }) => {
                let progress = if urgency == Urgency::Stalled {
                    STALLED
                } else {
                    RECONCILING
                };
                vec![
                    self.condition(READY, false, &reason, &message),
                    self.condition(progress, true, &reason, &message),
                ]
            }
        };
        conditions.append(&mut self.parts);
        status.conditions = conditions;
        status.observed_generation = self.generation;
    }

    /// Work that has had the same reason for too long needs a person.
    fn stall_if_overdue(&self, failure: Failure) -> Failure {
        let too_long: &str = Reason::TakingTooLong.into();
        let is_overdue = self.current(RECONCILING).is_some_and(|since| {
            since.reason == failure.reason
                && self.now >= timing::after(since.last_transition_time.0, timing::PATIENCE)
        });
        // Once it has stalled, only the part's own condition still has the first reason.
        let is_as_before = |part: &Condition| {
            self.current(&part.type_)
                .is_some_and(|it| it.reason == part.reason)
        };
        let was_overdue = self
            .current(STALLED)
            .is_some_and(|it| it.reason == too_long)
            && self
                .parts
                .iter()
                .filter(|it| it.reason == failure.reason)
                .all(is_as_before);
        if failure.urgency != Urgency::Working || !(is_overdue || was_overdue) {
            return failure;
        }
        Failure {
            urgency: Urgency::Stalled,
            reason: too_long.to_owned(),
            message: format!(
                "{} This has taken over 30 minutes, so look at it in AWS or the cluster.",
                failure.message
            ),
        }
    }

    /// The previous condition, if it was about this very spec.
    fn current(&self, type_: &str) -> Option<&Condition> {
        self.previous
            .condition(type_)
            .filter(|condition| condition.observed_generation == Some(self.generation))
    }

    fn condition(&self, type_: &str, holds: bool, reason: &str, message: &str) -> Condition {
        let status = if holds { "True" } else { "False" };
        // Each new thing that is waited for starts the clock of `stall_if_overdue` again.
        let unchanged = |before: &&Condition| {
            before.status == status && (type_ != RECONCILING || before.reason == reason)
        };
        // The API server keeps whole seconds.
        let now = Timestamp::from_second(self.now.as_second()).unwrap_or(self.now);
        Condition {
            type_: type_.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: message.to_owned(),
            observed_generation: Some(self.generation),
            last_transition_time: self
                .previous
                .condition(type_)
                .filter(unchanged)
                .map_or(Time(now), |before| before.last_transition_time.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(
        previous: &EfsStorageStatus,
        problem: Problem,
        is_cut_short: bool,
    ) -> EfsStorageStatus {
        let part = PartCondition {
            type_: "DriverReady",
            when_ready: Some(String::new()),
        };
        let mut conditions = Conditions::new(previous, 1, Timestamp::UNIX_EPOCH);
        conditions.add_part(part, &[problem], is_cut_short);
        let mut status = EfsStorageStatus::default();
        conditions.write(&mut status);
        status
    }

    #[test]
    fn a_stall_stands_until_its_part_is_checked_to_the_end() {
        let denied = Problem::stalled(Reason::AccessDenied, "Allow it.".into());
        let stalled = after(&EfsStorageStatus::default(), denied, false);
        let unchecked = Problem::blocked("the driver to be checked");
        let throttled = Problem::retrying(Reason::Throttled, "Backing off.".into());
        let updating = Problem::working(Reason::Updating, "Waiting.".into());
        for (problem, is_cut_short, stands) in [
            (&unchecked, true, true),
            (&throttled, true, true),
            (&unchecked, false, false),
            (&throttled, false, false),
            (&updating, true, false),
        ] {
            let passing = problem.clone().affecting_ready(false);
            let status = after(&stalled, passing, is_cut_short);
            assert_eq!(status == stalled, stands, "{problem:?} {is_cut_short}");
        }
    }
}
