//! The EFS CSI driver's identity, which exists once in a cluster.

pub mod identity;
mod pods;
mod provider;
mod release;
mod restart;
mod role;

use efs_operator_crd::EfsStorageStatus;
use jiff::Timestamp;
pub use pods::deletes_directories;
pub use release::release;

use super::context::Context;
use super::part::{Part, assemble};
use super::{ControllerReport, DriverInput, DriverReport};
use crate::model::{Plan, Source, World, names, timing};
use crate::status::conditions::PartCondition;
use crate::status::{Problem, Reason};

pub fn condition(cx: &Context<'_>) -> PartCondition {
    PartCondition {
        type_: "DriverReady",
        when_ready: cx
            .serves_pods()
            .then(|| "The EFS CSI driver is in place.".to_owned()),
    }
}

/// Plans the driver's identity, which all objects share.
pub fn plan_driver(input: &DriverInput<'_>, source: &dyn Source) -> Plan<DriverReport> {
    let world = World::new(source);
    let mut part = Part::new(input.attempts);
    let previous = input.previous;
    let csi_driver_missing_since = match world.csi_driver().as_deref() {
        Ok(true) => None,
        Ok(false) => previous.csi_driver_missing_since.or(Some(input.now)),
        Err(_) => previous.csi_driver_missing_since,
    };
    let controller = match world.storages() {
        Err(_) => previous.controller.clone(),
        Ok(storages) => {
            // Nothing is made for an object until its finalizer ensures that it can be removed again.
            let users: Vec<_> = storages
                .iter()
                .filter(|storage| {
                    storage.has_classes() && storage.has_finalizer && !storage.deleting
                })
                .collect();
            (!users.is_empty()).then(|| {
                plan_controller(
                    input,
                    &world,
                    &mut part,
                    users.iter().all(|storage| storage.observe_only),
                )
            })
        }
    };
    assemble(
        &world,
        [part],
        DriverReport {
            controller,
            csi_driver_missing_since,
        },
    )
}

fn plan_controller(
    input: &DriverInput<'_>,
    world: &World<'_>,
    part: &mut Part<'_>,
    observe_only: bool,
) -> ControllerReport {
    let previous = input.previous.controller.clone().unwrap_or_default();
    let identity = part.section(|part| identity::plan(world, input.settings, part));
    let role_arn = identity
        .as_ref()
        .map_or(previous.role_arn, |identity| identity.role_arn.clone());

    let gap_since = previous.gap_since.unwrap_or(input.now);
    let is_brief = input.now < timing::after(gap_since, timing::DRIVER_GAP);
    let gap = part.section(|part| {
        pods::plan(
            world,
            input.settings,
            part,
            identity.as_ref(),
            is_brief,
            input.now,
        )
    });
    let gap_since = match gap {
        None => previous.gap_since,
        Some(None) => None,
        Some(Some(problem)) => {
            add_gap(part, problem, gap_since, input.now);
            Some(gap_since)
        }
    };
    if observe_only {
        part.observe_only();
    }
    ControllerReport {
        role_arn,
        problem: most_telling(part),
        gap_since,
    }
}

/// The most urgent problem. It affects Ready if any does, so a brief gap never hides a graver cause.
fn most_telling(part: &Part<'_>) -> Option<Problem> {
    let affects_ready = part.problems.iter().any(|problem| problem.affects_ready);
    let worst = part
        .problems
        .iter()
        .rev()
        .max_by_key(|problem| (problem.urgency, problem.affects_ready))?;
    Some(worst.clone().affecting_ready(affects_ready))
}

/// A gap that is still brief leaves a ready object ready.
fn add_gap(part: &mut Part<'_>, problem: Problem, since: Timestamp, now: Timestamp) {
    let end_of_grace = timing::after(since, timing::DRIVER_GAP);
    if now < end_of_grace {
        part.expire_at(end_of_grace);
    }
    part.problems
        .push(problem.affecting_ready(now >= end_of_grace));
}

/// One object's `DriverReady`.
pub fn plan_part(cx: &Context<'_>, part: &mut Part<'_>, status: &mut EfsStorageStatus) {
    let report = cx.driver;
    if cx.serves_pods() {
        // The report cannot tell a CSIDriver object that is there from one that was never read.
        part.section(|_| Ok(cx.world.csi_driver()?));
    }
    if cx.has_classes() {
        match &report.controller {
            None => part
                .problems
                .push(Problem::blocked("the driver to be checked").affecting_ready(false)),
            Some(controller) => {
                part.problems.extend(controller.problem.clone());
                // What a passing fault hides from a newly started operator is not gone.
                if controller.role_arn.is_some() || controller.problem.is_none() {
                    status.driver_role_arn = controller.role_arn.clone();
                }
            }
        }
    }
    if let Some(since) = report.csi_driver_missing_since.filter(|_| cx.serves_pods()) {
        let message = format!(
            "The CSIDriver object {} is missing, so mounts time out. Install the EFS CSI driver; on Fargate, that object alone is enough.",
            names::CSI_DRIVER
        );
        add_gap(
            part,
            Problem::stalled(Reason::DriverNotInstalled, message),
            since,
            cx.now,
        );
    }
}
