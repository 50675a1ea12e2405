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
use crate::model::Settings;
use crate::status::conditions::PartCondition;
use crate::status::progress::is_ready;
use crate::status::{Problem, WarningReason};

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

/// One object's `DriverReady`.
pub fn plan_part(cx: &Context<'_>, part: &mut Part<'_>, status: &mut EfsStorageStatus) {
    let report = cx.driver;
    if cx.has_classes() {
        take_in(cx, part, report.controller.as_ref());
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
