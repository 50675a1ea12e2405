//! Turns problems into conditions that follow kstatus.

use efs_operator_crd::EfsStorageStatus;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use crate::context::Context;
use crate::part::Part;
use crate::words::{list, sentences};
use crate::{Problem, Reason, Urgency, timing};

pub const READY: &str = "Ready";
const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";

pub struct Conditions<'a> {
    cx: &'a Context<'a>,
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
    pub fn new(cx: &'a Context<'a>) -> Self {
        Self {
            cx,
            generation: cx.storage.metadata.generation.unwrap_or_default(),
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

    pub fn add_parts(&mut self, parts: &[Part<'_>], status: &EfsStorageStatus) {
        let cx = self.cx;
        let file_system = status.file_system_id.as_deref().unwrap_or_default();
        let zones = status.zones.as_deref().unwrap_or_default();
        let when_ready = [
            (
                "FileSystemReady",
                Some(format!("{file_system} is available.")),
            ),
            (
                "NetworkReady",
                Some(format!("Mount targets are available in {zones} zones.")),
            ),
            (
                "DriverReady",
                cx.serves_pods()
                    .then(|| "The EFS CSI driver is in place.".to_owned()),
            ),
            (
                "StorageClassesReady",
                cx.has_classes()
                    .then(|| format!("Claims can use {}.", list(&status.storage_classes))),
            ),
            (
                "VolumesReady",
                (!cx.spec.volumes.is_empty()).then(|| "Every volume is in place.".to_owned()),
            ),
        ];
        for ((type_, message), part) in when_ready.into_iter().zip(parts) {
            let condition = match (self.failure_of(type_, part), message) {
                (Some(failure), _) => {
                    let condition = self.condition(type_, false, &failure.reason, &failure.message);
                    self.failures.push(failure);
                    condition
                }
                (None, Some(message)) => {
                    self.failures.extend(self.doubt_about(part));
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
    }

    /// A passing fault teaches nothing, so the part stays as ready, or as stalled, as it was.
    fn failure_of(&self, type_: &str, part: &Part<'_>) -> Option<Failure> {
        let worst = Problem::most_telling(&part.problems)?;
        let Some(before) = self.current(type_).filter(|_| !worst.flips) else {
            return Some(Failure::of(worst));
        };
        let was_stalled = self
            .current(STALLED)
            .is_some_and(|stalled| stalled.message == before.message);
        if before.status == "True" {
            None
        } else if was_stalled && worst.urgency == Urgency::Retrying && part.cut_short {
            Some(Failure {
                urgency: Urgency::Stalled,
                reason: before.reason.clone(),
                message: before.message.clone(),
            })
        } else {
            Some(Failure::of(worst))
        }
    }

    /// A part that could not be read keeps a Ready object Ready, but never makes one so.
    fn doubt_about(&self, part: &Part<'_>) -> Option<Failure> {
        let was_ready = self.current(READY).is_some_and(|it| it.status == "True");
        let is_unread = |it: &&Problem| part.cut_short || it.is_passing_fault();
        let doubt = Problem::most_telling(&part.problems).filter(is_unread);
        doubt.filter(|_| !was_ready).map(Failure::of)
    }

    pub fn write(mut self, status: &mut EfsStorageStatus) {
        let worst = self
            .failures
            .iter()
            .rev()
            .max_by_key(|failure| failure.urgency)
            .cloned();
        let mut conditions = match worst.map(|failure| self.lose_patience(failure)) {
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

    /// Work that has shown the very same message for too long needs a person.
    fn lose_patience(&self, failure: Failure) -> Failure {
        let message = format!(
            "{} This has taken over 30 minutes, so look at it in AWS or the cluster.",
            failure.message
        );
        let overdue = |since: &Condition| {
            since.message == failure.message
                && self.cx.now >= timing::after(since.last_transition_time.0, timing::PATIENCE)
        };
        let lost = self.current(RECONCILING).is_some_and(overdue)
            || self
                .current(STALLED)
                .is_some_and(|stalled| stalled.message == message);
        if failure.urgency == Urgency::Working && lost {
            return Failure {
                urgency: Urgency::Stalled,
                reason: <&str>::from(Reason::TakingTooLong).to_owned(),
                message,
            };
        }
        failure
    }

    /// The previous condition, if it was about this very spec.
    fn current(&self, type_: &str) -> Option<&Condition> {
        self.cx
            .previous
            .condition(type_)
            .filter(|condition| condition.observed_generation == Some(self.generation))
    }

    fn condition(&self, type_: &str, holds: bool, reason: &str, message: &str) -> Condition {
        let status = if holds { "True" } else { "False" };
        // Each new thing that is waited for starts the clock of `lose_patience` again.
        let unchanged = |before: &&Condition| {
            before.status == status && (type_ != RECONCILING || before.message == message)
        };
        // The API server keeps whole seconds.
        let now = Timestamp::from_second(self.cx.now.as_second()).unwrap_or(self.cx.now);
        Condition {
            type_: type_.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: message.to_owned(),
            observed_generation: Some(self.generation),
            last_transition_time: self
                .cx
                .previous
                .condition(type_)
                .filter(unchanged)
                .map_or(Time(now), |before| before.last_transition_time.clone()),
        }
    }
}
