//! What an `EfsStorage` says of itself.

use std::sync::Arc;

use efs_operator_planner::checks::{Cause, Checked, Findings, Verdict};
use efs_operator_planner::model::World;

pub fn check(world: &World<'_>, found: &mut Findings, name: &str) -> Checked {
    let status = Arc::unwrap_or_clone(world.storage_status(name)?).unwrap_or_default();
    let verdict = match status.condition("Stalled") {
        Some(stalled) if stalled.status == "True" => Verdict::Fault,
        _ => Verdict::Warning,
    };
    match status.condition("Ready") {
        Some(ready) if ready.status == "True" => {}
        Some(ready) => found.add(
            verdict,
            Cause::StorageNotReady,
            format!("It is not ready, for the reason {}.", ready.reason),
            &ready.message,
        ),
        None => found.fault(
            Cause::StorageNotReady,
            "No operator has acted on it.",
            "Check that one runs: `kubectl get pods -A -l app.kubernetes.io/name=efs-operator`",
        ),
    }
    Ok(())
}
