//! What the checks find.

use std::sync::Arc;

use efs_operator_planner::model::{Fault, FaultKind, Observed};
use efs_operator_planner::parts::cluster::Unknown;
use efs_operator_planner::status::Problem;
use serde::Serialize;
use strum::{EnumIter, IntoStaticStr};

/// The name of a finding, and the reason of the Event that explains a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, IntoStaticStr, EnumIter)]
pub enum Cause {
    NotChecked,
    StorageNotReady,
    ParameterInvalid,
    ParameterIgnored,
    PathRefused,
    ClaimsShareData,
    RootWouldBeDeleted,
    GidRangeFull,
    GidRangeNearlyFull,
    GidRangeTooWide,
    AccessPointQuotaReached,
    VolumeInvalid,
    AccessPointMissing,
    FileSystemNotFound,
    FileSystemUnavailable,
    FileSystemInOtherVpc,
    PolicyBlocksMounts,
    PolicyBlocksWrites,
    PolicyRequiresTls,
    ZoneUncovered,
    MountTargetUnavailable,
    NodesNotAdmitted,
    NodeEgressBlocked,
    NetworkAclBlocks,
    NfsPortBlocked,
    NameNotResolved,
    VpcDnsDisabled,
    CsiDriverMissing,
    DriverNotInstalled,
    DriverUnavailable,
    NodePluginMissing,
    NodeHasNoCredentials,
    DriverHasNoRole,
    DriverPodsStale,
    PodIdentityAgentMissing,
    RoleNotFound,
    RoleNotTrusting,
    OidcProviderMissing,
    OidcAudienceMissing,
    RoleLacksPermission,
    DriverTagsRefused,
    SubPathNotWritable,
    StorageFailed,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    Warning,
    Unknown,
    Fault,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub verdict: Verdict,
    pub reason: Cause,
    pub message: String,
    pub cure: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Check {
    pub subject: String,
    pub check: &'static str,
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
pub(super) struct Doubt {
    message: String,
    cure: String,
}

pub(super) type Checked<T = ()> = Result<T, Doubt>;

pub(super) fn doubt(message: impl Into<String>, cure: impl Into<String>) -> Doubt {
    Doubt {
        message: message.into(),
        cure: cure.into(),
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
        doubt(format!("A read failed ({fault})."), cure)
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
pub(super) struct Findings {
    all: Vec<Finding>,
    pub note: Option<String>,
}

impl Findings {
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
        outcome.map_err(|it| self.doubt(it.message, it.cure)).ok()
    }
}

impl Report {
    pub fn verdict(&self) -> Verdict {
        let verdicts = self.checks.iter().map(|check| check.verdict);
        verdicts.max().unwrap_or(Verdict::Ok)
    }

    pub(super) fn check(
        &mut self,
        subject: &str,
        check: &'static str,
        make: impl FnOnce(&mut Findings) -> Checked,
    ) {
        let mut found = Findings::default();
        let outcome = make(&mut found);
        found.known(outcome);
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
    pub(super) fn listed<T>(&mut self, subject: &str, list: Observed<Arc<Vec<T>>>) -> Arc<Vec<T>> {
        list.unwrap_or_else(|fault| {
            self.check(subject, "listing", |_| Err(fault.into()));
            Arc::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn the_troubleshooting_page_has_every_cause() {
        let page = include_str!("../../../../docs/troubleshooting.md");
        for cause in Cause::iter() {
            assert!(page.contains(&format!("`{cause:?}`")), "{cause:?}");
        }
    }
}
