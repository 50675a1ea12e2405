//! The warnings in an object's status.

use std::collections::BTreeMap;

use efs_operator_crd::Warning;

use crate::part::Part;
use crate::words::sentences;
use crate::{Reason, WarningReason};

/// Problems that leave a ready object ready, yet can last for hours.
const LASTING: [(Reason, WarningReason); 2] = [
    (Reason::AwsUnavailable, WarningReason::AwsUnavailable),
    (
        Reason::ThroughputCoolingDown,
        WarningReason::ThroughputCoolingDown,
    ),
];

/// One warning for each reason. What could not be looked at keeps its old warnings.
pub fn gather(parts: &[Part<'_>], previous: &[Warning]) -> Vec<Warning> {
    let mut found: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for Warning { reason, message } in parts.iter().flat_map(|part| &part.warnings) {
        found.entry(reason).or_default().push(message);
    }
    for (reason, warning) in LASTING {
        let mut problems = parts.iter().flat_map(|part| &part.problems);
        if let Some(problem) = problems.find(|it| it.reason == reason && !it.flips) {
            found
                .entry(warning.into())
                .or_default()
                .push(&problem.message);
        }
    }
    if parts.iter().any(|part| part.cut_short) {
        let unavailable: &str = WarningReason::AwsUnavailable.into();
        for Warning { reason, message } in previous.iter().filter(|it| it.reason != unavailable) {
            found
                .entry(reason)
                .or_insert_with(|| vec![message.as_str()]);
        }
    }
    let merge = |(reason, messages): (&str, Vec<&str>)| Warning {
        reason: reason.to_owned(),
        message: sentences(messages),
    };
    found.into_iter().map(merge).collect()
}
