//! Holding a step that would cut a mount in use, until a person decides.

use super::context::Context;
use super::part::{Gate, Part};
use crate::model::names::FORCE_CHANGE_ANNOTATION;
use crate::status::{Reason, WarningReason};

pub const HELD: &str = "WouldCutMounts to be settled";

/// Stalls with the cause and the cure, and gives what the step waits for, unless it is forced.
pub fn hold(cx: &Context<'_>, part: &mut Part<'_>, cause_and_cure: &str) -> Gate<'static> {
    if is_forced(cx) {
        return None;
    }
    let message = format!(
        "{cause_and_cure} To go ahead all the same, annotate this object with {FORCE_CHANGE_ANNOTATION}=true."
    );
    part.stall(Reason::WouldCutMounts, message);
    Some(HELD)
}

pub fn is_forced(cx: &Context<'_>) -> bool {
    cx.is_annotated(FORCE_CHANGE_ANNOTATION)
}

pub fn warn_if_forced(cx: &Context<'_>, part: &mut Part<'_>) {
    if is_forced(cx) {
        let message = format!(
            "No step is held for cutting a mount. Once the change is made, run `kubectl annotate efs {} {FORCE_CHANGE_ANNOTATION}-`.",
            cx.name
        );
        part.warn(WarningReason::ForceChangeSet, message);
    }
}
