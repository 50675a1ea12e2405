//! What the checks find.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::model::{Fault, FaultKind, Observed};
use crate::parts::cluster::Unknown;
use crate::status::Problem;
use serde::Serialize;

use super::{Cause, Topic};

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    Warning,
    Unknown,
    Fault,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub verdict: Verdict,
    pub reason: Cause,
    pub message: String,
    pub cure: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Check {
    pub subject: String,
    pub check: Topic,
    pub verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Report {
    pub checks: Vec<Check>,
}

/// Why a check could not be made.
#[derive(Clone, Debug)]
pub struct Doubt {
    message: String,
    cure: String,
    failed_read: Option<Box<Fault>>,
}

pub type Checked<T = ()> = Result<T, Doubt>;

pub fn doubt(message: impl Into<String>, cure: impl Into<String>) -> Doubt {
    Doubt {
        message: message.into(),
        cure: cure.into(),
        failed_read: None,
    }
}

impl From<Fault> for Doubt {
    fn from(fault: Fault) -> Self {
        let cure = match fault.kind {
            FaultKind::Denied => format!("Run this with credentials that may {}.", fault.action),
            FaultKind::Credentials => "Run this with valid credentials.".to_owned(),
            FaultKind::Refused => "Check the ids in the flags.".to_owned(),
            _ => "Run this again; if it lasts, check your route to that service.".to_owned(),
        };
        Self {
            message: format!("A read failed ({fault})."),
            cure,
            failed_read: Some(Box::new(fault)),
        }
    }
}

impl From<Unknown> for Doubt {
    fn from(unknown: Unknown) -> Self {
        match unknown {
            Unknown::ReadFailed(fault) => fault.into(),
            Unknown::NotFound(_) => doubt(
                Problem::from(unknown).message,
                "Check the flags, AWS_PROFILE and AWS_REGION, and run this again.",
            ),
        }
    }
}

#[derive(Default)]
pub struct Findings {
    pub all: Vec<Finding>,
    pub note: Option<String>,
    /// Some node is known to be spared by its faults.
    pub(crate) is_partial: bool,
    /// The nodes that its faults stop.
    pub(crate) stopped_nodes: BTreeSet<String>,
    pub(crate) failed_reads: Vec<Fault>,
}

impl Findings {
    pub fn of(check: impl FnOnce(&mut Self) -> Checked) -> Self {
        let mut found = Self::default();
        let outcome = check(&mut found);
        found.known(outcome);
        found
    }

    pub(crate) fn stop<'a>(&mut self, nodes: impl IntoIterator<Item = &'a String>) {
        self.stopped_nodes.extend(nodes.into_iter().cloned());
    }

    pub fn add(
        &mut self,
        verdict: Verdict,
        reason: Cause,
        message: impl Into<String>,
        cure: impl Into<String>,
    ) {
        let finding = Finding {
            verdict,
            reason,
            message: message.into(),
            cure: cure.into(),
        };
        if !self.all.contains(&finding) {
            self.all.push(finding);
        }
    }

    pub fn fault(&mut self, reason: Cause, message: impl Into<String>, cure: impl Into<String>) {
        self.add(Verdict::Fault, reason, message, cure);
    }

    pub fn warn(&mut self, reason: Cause, message: impl Into<String>, cure: impl Into<String>) {
        self.add(Verdict::Warning, reason, message, cure);
    }

    pub fn doubt(&mut self, message: impl Into<String>, cure: impl Into<String>) {
        self.add(Verdict::Unknown, Cause::NotChecked, message, cure);
    }

    /// Notes a doubt, so that the rest of the check can go on.
    pub fn known<T>(&mut self, outcome: Checked<T>) -> Option<T> {
        let note = |it: Doubt| {
            self.failed_reads.extend(it.failed_read.map(|it| *it));
            self.doubt(it.message, it.cure);
        };
        outcome.map_err(note).ok()
    }
}

impl Report {
    pub fn verdict(&self) -> Verdict {
        let verdicts = self.checks.iter().map(|check| check.verdict);
        verdicts.max().unwrap_or(Verdict::Ok)
    }

    pub fn check(
        &mut self,
        subject: &str,
        check: Topic,
        make: impl FnOnce(&mut Findings) -> Checked,
    ) {
        let found = Findings::of(make);
        let verdicts = found.all.iter().map(|finding| finding.verdict);
        self.checks.push(Check {
            subject: subject.to_owned(),
            check,
            verdict: verdicts.max().unwrap_or(Verdict::Ok),
            note: found.note,
            findings: found.all,
        });
    }

    /// A list that cannot be read is empty, and leaves an unknown check.
    pub fn listed<T>(&mut self, subject: &str, list: Observed<Arc<Vec<T>>>) -> Arc<Vec<T>> {
        list.unwrap_or_else(|fault| {
            self.check(subject, Topic::Listing, |_| Err(fault.into()));
            Arc::default()
        })
    }
}
