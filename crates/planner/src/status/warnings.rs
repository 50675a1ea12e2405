//! The warnings in an object's status.

use std::collections::BTreeMap;

use efs_operator_crd::Warning;

use super::{Problem, Reason, WarningReason};
use crate::model::words::sentences;

/// Problems that leave a ready object ready, yet can last for hours.
const LASTING: [(Reason, WarningReason); 2] = [
    (Reason::AwsUnavailable, WarningReason::AwsUnavailable),
    (
        Reason::ThroughputCoolingDown,
        WarningReason::ThroughputCoolingDown,
    ),
];

/// One warning for each reason. `unchecked` are the old ones, if some part could not be looked at.
pub fn gather(warnings: &[&Warning], problems: &[&Problem], unchecked: &[Warning]) -> Vec<Warning> {
    let mut found: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for Warning { reason, message } in warnings {
        found.entry(reason).or_default().push(message);
    }
    for (reason, warning) in LASTING {
        if let Some(problem) = problems
            .iter()
            .find(|it| it.reason == reason && !it.affects_ready)
        {
            found
                .entry(warning.into())
                .or_default()
                .push(&problem.message);
        }
    }
    let unavailable: &str = WarningReason::AwsUnavailable.into();
    for Warning { reason, message } in unchecked.iter().filter(|it| it.reason != unavailable) {
        found
            .entry(reason)
            .or_insert_with(|| vec![message.as_str()]);
    }
    let merge = |(reason, messages): (&str, Vec<&str>)| Warning {
        reason: reason.to_owned(),
        message: sentences(messages),
    };
    found.into_iter().map(merge).collect()
}
