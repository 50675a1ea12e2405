//! The EFS CSI driver's identity, which exists once in a cluster.

pub mod identity;
pub(crate) mod pods;
mod provider;
mod release;
mod restart;
mod role;

use efs_operator_crd::EfsStorageStatus;
pub use pods::deletes_directories;
pub use release::release;

use super::PieceReport;
use super::context::Context;
use super::part::Part;
use crate::model::facts::StorageSummary;
use crate::model::{Observed, Settings, World};
use crate::status::conditions::PartCondition;
use crate::status::progress::is_ready;
use crate::status::{Problem, Urgency, WarningReason};

pub fn condition(cx: &Context<'_>) -> PartCondition {
    PartCondition {
        type_: "DriverReady",
        when_ready: cx
            .serves_pods()
            .then(|| "The EFS CSI driver is in place.".to_owned()),
    }
}

pub fn is_own_role(arn: &str, settings: &Settings) -> bool {
    settings.manages_role() && role::is_named_like_ours(arn, settings)
}

/// Whether an object needs the controller: to provision, or to delete what it once provisioned.
pub fn is_needed_by(world: &World<'_>, storage: &StorageSummary) -> Observed<bool> {
    match &storage.file_system_id {
        Some(id) if !storage.has_driver_classes() && !storage.classes.is_empty() => {
            Ok(*world.any_driver_volume(id)?)
        }
        _ => Ok(storage.has_driver_classes()),
    }
}

/// One object's `DriverReady`.
pub fn plan_part(cx: &Context<'_>, part: &mut Part<'_>, status: &mut EfsStorageStatus) {
    let report = cx.driver;
    let storage = StorageSummary::of(cx.storage, false);
    if part.section(|_| Ok(is_needed_by(cx.world, &storage)?)) == Some(true) {
        match cx.has_driver_classes() {
            true => take_in(cx, part, report.controller.as_ref()),
            false => warn_of_deletions(part, report.controller.as_ref()),
        }
        // What a passing fault hides from a newly started operator is not gone.
        let known = |it: &&PieceReport| it.role_arn.is_some() || it.problem.is_none();
        if let Some(controller) = report.controller.as_ref().filter(known) {
            status.driver_role_arn = controller.role_arn.clone();
        }
    }
    if cx.serves_pods() {
        take_in(cx, part, report.node_plugin.as_ref());
    }
}

/// Claims bind and mount without the controller, which is left only its old volumes to delete.
fn warn_of_deletions(part: &mut Part<'_>, controller: Option<&PieceReport>) {
    let problem = controller.and_then(|it| it.problem.as_ref());
    if let Some(problem) = problem.filter(|it| it.affects_ready && it.urgency == Urgency::Stalled) {
        let message = format!(
            "Volumes that the driver made remain, and only its controller can delete them. `efs-operator doctor` says what it lacks ({}).",
            <&str>::from(problem.reason)
        );
        part.warn(WarningReason::DriverCannotDelete, message);
    }
}

fn take_in(cx: &Context<'_>, part: &mut Part<'_>, piece: Option<&PieceReport>) {
    let Some(piece) = piece else {
        part.section(|_| {
            Err::<(), _>(Problem::blocked("the driver to be checked").affecting_ready(false))
        });
        return;
    };
    part.cut_short |= piece.cut_short;
    part.warnings.extend(piece.warnings.iter().cloned());
    part.problems.extend(piece.problem.clone());
    // Ready outlasts a rollout of the driver, but does not hide it.
    if let Some(problem) = piece.problem.as_ref().filter(|it| !it.affects_ready)
        && piece.gap_since.is_some()
        && is_ready(Some(cx.previous))
    {
        part.warn(WarningReason::DriverDisrupted, problem.message.clone());
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde_json::json;

    use super::*;
    use crate::parts::testing::outline;
    use crate::status::Reason;

    #[test]
    fn a_ready_object_warns_while_the_drivers_pods_are_replaced() {
        for (ready, has_gap, expected) in [
            ("True", true, "DriverDisrupted"),
            ("True", false, ""),
            ("False", true, ""),
        ] {
            let stale = Problem::working(Reason::DriverPodsStale, String::new());
            let piece = PieceReport {
                problem: Some(stale.affecting_ready(false)),
                gap_since: has_gap.then_some(Timestamp::UNIX_EPOCH),
                ..Default::default()
            };
            let status = json!({"conditions": [{
                "type": "Ready", "status": ready, "reason": "", "message": "",
                "lastTransitionTime": "2026-01-01T00:00:00Z",
            }]});
            let told = outline(json!({}), status, Vec::new(), |cx, part| {
                take_in(cx, part, Some(&piece));
            });
            assert_eq!(told, expected, "{ready} {has_gap}");
        }
    }
}
