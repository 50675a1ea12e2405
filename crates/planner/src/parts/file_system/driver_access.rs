//! Letting the driver mount the root, which it does to delete a deleted claim's files.

use efs_operator_crd::AnonymousMounts;

use super::statements::{allow_driver, driver_role_in};
use crate::model::Observed;
use crate::model::facts::PodCredentials;
use crate::parts::context::Context;
use crate::parts::driver;
use crate::parts::part::Part;
use crate::parts::target::Target;
use crate::status::WarningReason;

/// The role that the policy should allow the root, if any.
pub fn role_to_allow(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: &Target,
    stored: Option<&str>,
) -> Observed<Option<String>> {
    let policy = &cx.spec.file_system.policy;
    if policy.anonymous_mounts() != AnonymousMounts::AccessPoints
        || !may_delete_volumes(cx, target)?
    {
        return Ok(None);
    }
    match driver::deletes_directories(cx.world, cx.settings)? {
        Some(false) => Ok(None),
        // Between two rollouts nothing is known, so nothing changes.
        None => Ok(role(cx)?.filter(|role| driver_role_in(stored).as_ref() == Some(role))),
        Some(true) => {
            let role = role(cx)?;
            if role.is_none() && !is_on_its_way(cx) && !is_allowed_by_hand(cx) {
                warn(part);
            }
            Ok(role)
        }
    }
}

fn may_delete_volumes(cx: &Context<'_>, target: &Target) -> Observed<bool> {
    Ok(cx.has_driver_classes()
        || (target.read(|id| cx.world.volumes_on(id))?.iter()).any(|volume| {
            !volume.retained && !volume.is_operators() && volume.source.access_point_id().is_some()
        }))
}

fn role(cx: &Context<'_>) -> Observed<Option<String>> {
    let reported = cx
        .driver
        .controller
        .as_ref()
        .and_then(|it| it.role_arn.clone());
    let pods = (cx.world).driver_pods(
        &cx.settings.driver_namespace,
        &cx.settings.driver_service_account,
    )?;
    let carried = pods.iter().find_map(|pod| match &pod.credentials {
        PodCredentials::Irsa { role_arn } => Some(role_arn.clone()),
        _ => None,
    });
    Ok(reported.or(cx.previous.driver_role_arn.clone()).or(carried))
}

/// The driver has not been looked at yet, or its role is still being made.
fn is_on_its_way(cx: &Context<'_>) -> bool {
    cx.has_driver_classes() && (cx.driver.controller.as_ref()).is_none_or(|it| it.problem.is_some())
}

fn is_allowed_by_hand(cx: &Context<'_>) -> bool {
    let statements = &cx.spec.file_system.policy.statements;
    statements.iter().any(|it| it["Effect"] == "Allow")
}

fn warn(part: &mut Part<'_>) {
    let mut statement = allow_driver("ROLE_ARN");
    statement["Sid"] = "Driver".into();
    let message = format!(
        "The driver runs with --delete-access-point-root-dir, so it must mount the root to delete a volume, but its role is unknown. Under fileSystem.policy, write anonymousMounts: AccessPoints, and add to statements, with that role: {statement}"
    );
    part.warn(WarningReason::DriverRoleUnknown, message);
}
