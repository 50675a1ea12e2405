//! A plan: its steps, the facts that it rests on, and when to make it again.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use super::{Fault, Read, Step};

/// A step that was tried lately. While it is listed the planner holds that step back, and explains
/// its fault. The caller drops it when the step leaves the plan, or when it is time to try again.
#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    pub step: Step,
    /// `None` if it succeeded. Should the step still be planned, its effect is not visible yet.
    pub fault: Option<Fault>,
    /// The fault is young, and of a kind that passes once AWS or Kubernetes has caught up.
    pub is_lag: bool,
}

#[derive(Clone, Debug)]
pub struct Plan<Outcome> {
    /// What to read before planning again. Until this is empty, nothing else here counts.
    pub unread: Vec<Read>,
    /// Every fact that the plan rests on. A change in one is a reason to plan again.
    pub reads: BTreeSet<Read>,
    pub steps: Vec<PlannedStep>,
    /// Facts that are about to change unaided, and that no watch reports.
    pub polls: BTreeSet<Read>,
    /// When the passing of time alone will change the plan.
    pub expires: Option<Timestamp>,
    /// The outcome records something that a step is about to do and a crash would otherwise forget,
    /// so it must be stored before any step is taken.
    pub must_record_first: bool,
    pub outcome: Outcome,
}

impl<Outcome> Plan<Outcome> {
    /// The steps to take now. None depends on another, so all may run at once.
    pub fn due(&self) -> impl Iterator<Item = &Step> {
        let complete = self.unread.is_empty();
        self.steps
            .iter()
            .filter(move |planned| complete && planned.waits_for.is_none())
            .map(|planned| &planned.step)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedStep {
    #[serde(flatten)]
    pub step: Step,
    /// What must come first: "the file system". A waiting step may hold a stand-in for an id.
    pub waits_for: Option<String>,
    /// Why this choice was made, or whom it affects.
    pub note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Notice {
    pub reason: String,
    pub message: String,
    pub is_warning: bool,
}
