//! The share of a plan that one condition covers, as it is being written.

use std::collections::BTreeSet;

use efs_operator_crd::Warning;
use jiff::Timestamp;

use crate::model::facts::ClaimRef;
use crate::model::words::list;
use crate::model::{Attempt, Fault, Notice, Plan, PlannedStep, Read, Step, World};
use crate::status::{Problem, Reason, Urgency, WarningReason};

/// What a step must wait for, if anything.
pub type Gate<'a> = Option<&'a str>;

// In waiting steps, these stand for the id of what does not exist yet.
pub const NEW_FILE_SYSTEM: &str = "(new file system)";
pub const NEW_GROUP: &str = "(new group)";
pub const NEW_ACCESS_POINT: &str = "(new access point)";

#[derive(Default)]
pub struct Part<'a> {
    attempts: &'a [Attempt],
    pub steps: Vec<PlannedStep>,
    pub problems: Vec<Problem>,
    pub warnings: Vec<Warning>,
    pub notices: Vec<Notice>,
    /// Events for tenants' claims.
    pub claim_notices: Vec<(ClaimRef, Notice)>,
    /// It was not planned to its end, so what it leaves unsaid is unknown.
    pub cut_short: bool,
    polls: Vec<Read>,
    expires: Option<Timestamp>,
}

impl<'a> Part<'a> {
    pub fn new(attempts: &'a [Attempt]) -> Self {
        Self {
            attempts,
            ..Self::default()
        }
    }

    /// A step without which claims or mounts fail.
    pub fn require(&mut self, step: impl Into<Step>, gate: Gate<'_>) -> &mut PlannedStep {
        self.add(step.into(), gate, true)
    }

    /// A step that mounts do not depend on. Repairing such drift leaves a ready object ready.
    pub fn adjust(&mut self, step: impl Into<Step>, gate: Gate<'_>) -> &mut PlannedStep {
        self.add(step.into(), gate, false)
    }

    fn add(&mut self, step: Step, gate: Gate<'_>, vital: bool) -> &mut PlannedStep {
        if let Step::Aws(aws) = &step
            && let Some((_, tags)) = aws.creates()
            && tags.len() > Problem::MAX_TAGS
        {
            let problem = Problem::too_many_tags(&step.to_string(), tags.len());
            self.problems.push(problem);
            return self.keep(step, Some("fewer tags"));
        }
        let attempt = self
            .attempts
            .iter()
            .find(|attempt| attempt.step.is_same_try(&step));
        let (problem, waits_for) = match (gate, attempt) {
            (Some(gate), _) => (Problem::blocked(gate).affecting_ready(vital), Some(gate)),
            (
                None,
                Some(Attempt {
                    fault: Some(fault),
                    is_lag,
                    ..
                }),
            ) => {
                let problem = match is_lag {
                    true => Problem::of_lagging_step(&step, fault),
                    false => Problem::of_failed_step(&step, fault),
                };
                let affects_ready = problem.affects_ready || vital;
                (problem.affecting_ready(affects_ready), Some("another try"))
            }
            // It worked, so whatever the lagging read says, nothing is broken.
            (None, Some(_)) => (
                Problem::working(
                    Reason::Updating,
                    format!("Asked to {step}; waiting to see the result."),
                )
                .affecting_ready(false),
                Some("its result to show"),
            ),
            (None, None) => (
                Problem::working(Reason::Updating, format!("About to {step}."))
                    .affecting_ready(vital),
                None,
            ),
        };
        self.problems.push(problem);
        self.keep(step, waits_for)
    }

    /// Puts a step in the plan without any bearing on the condition.
    pub fn keep(&mut self, step: Step, waits_for: Gate<'_>) -> &mut PlannedStep {
        self.steps.push_mut(PlannedStep {
            step,
            waits_for: waits_for.map(str::to_owned),
            note: None,
        })
    }

    pub fn fault_of(&self, step: &Step) -> Option<&'a Fault> {
        self.attempts
            .iter()
            .find(|attempt| attempt.step.is_same_try(step))?
            .fault
            .as_ref()
    }

    pub fn stall(&mut self, reason: Reason, message: String) {
        self.problems.push(Problem::stalled(reason, message));
    }

    /// Waits for something to happen by itself, looking at `read` to see when it has.
    pub fn wait(&mut self, problem: Problem, read: impl Into<Read>) {
        self.problems.push(problem);
        self.polls.push(read.into());
    }

    pub fn expire_at(&mut self, time: Timestamp) {
        self.expires = Some(self.expires.map_or(time, |earlier| earlier.min(time)));
    }

    pub fn warn(&mut self, reason: WarningReason, message: String) {
        self.warnings.push(Warning {
            reason: <&str>::from(reason).to_owned(),
            message,
        });
    }

    pub fn notice(&mut self, reason: &str, message: String) {
        self.notices.push(Notice {
            reason: reason.to_owned(),
            message,
            is_warning: false,
        });
    }

    /// Runs a piece of planning. Should it stop at a problem, the rest of the plan goes on.
    pub fn section<T>(&mut self, plan: impl FnOnce(&mut Self) -> Result<T, Problem>) -> Option<T> {
        plan(self)
            .map_err(|problem| {
                self.cut_short = true;
                self.problems.push(problem);
            })
            .ok()
    }

    /// Plans for one tenant's claim. What goes wrong is told to it, and has no bearing on the condition.
    pub fn aside(&mut self, claim: ClaimRef, plan: impl FnOnce(&mut Self) -> Result<(), Problem>) {
        let before = self.problems.len();
        let ending = plan(self);
        let mut problems = self.problems.split_off(before);
        problems.extend(ending.err());
        problems.retain(|it| it.urgency >= Urgency::Retrying && !it.is_passing_fault());
        if let Some(problem) = Problem::most_telling(&problems) {
            let notice = Notice {
                reason: <&str>::from(problem.reason).to_owned(),
                message: problem.message.clone(),
                is_warning: true,
            };
            self.claim_notices.push((claim, notice));
        }
    }

    pub fn is_clear(&self) -> bool {
        self.problems.is_empty()
    }

    pub fn has_due_steps(&self) -> bool {
        self.steps.iter().any(|planned| planned.waits_for.is_none())
    }

    pub fn hold(&mut self, until: &str) {
        for planned in &mut self.steps {
            planned.waits_for.get_or_insert_with(|| until.to_owned());
        }
    }

    pub fn observe_only(&mut self) {
        if self.has_due_steps() {
            let steps = list(self.steps.iter().map(|planned| &planned.step));
            self.problems
                .retain(|problem| problem.urgency == Urgency::Stalled);
            self.stall(
                Reason::ObserveOnly,
                format!("observeOnly is set. Without it the operator would {steps}."),
            );
            self.hold("observeOnly to be unset");
        }
    }
}

/// Joins parts into a plan.
pub fn assemble<'a, Outcome>(
    world: &World<'_>,
    parts: impl IntoIterator<Item = Part<'a>>,
    outcome: Outcome,
) -> Plan<Outcome> {
    let mut plan = Plan {
        unread: world.unread(),
        reads: world.reads(),
        steps: Vec::new(),
        polls: BTreeSet::new(),
        expires: None,
        must_record_first: false,
        outcome,
    };
    for part in parts {
        plan.steps.extend(part.steps);
        plan.expires = plan.expires.into_iter().chain(part.expires).min();
        plan.polls.extend(part.polls);
    }
    plan
}
