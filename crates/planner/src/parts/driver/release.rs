//! Taking the driver's role away again, when its last user is deleted.

use super::identity::{Bindings, annotate, dissociate, has_own_annotation, role_annotations};
use super::role;
use crate::iam::arn::driver_policy_arn;
use crate::model::facts::Class;
use crate::model::words::list;
use crate::model::{AwsStep, DriverIdentity, Observed, names};
use crate::parts::context::Context;
use crate::parts::part::Part;

/// The annotation goes last, as it is what shows that there is anything to remove.
pub fn release(cx: &Context<'_>, part: &mut Part<'_>) -> Observed<()> {
    let (world, settings) = (cx.world, cx.settings);
    if settings.driver_identity == DriverIdentity::None || is_still_needed(cx)? || !may_exist(cx)? {
        return Ok(());
    }
    let bindings = Bindings::read(world, settings)?;
    if let Some(association) = bindings.own_association(settings) {
        part.require(dissociate(settings, association), None);
        return Ok(());
    }
    if bindings
        .association
        .as_ref()
        .is_some_and(|foreign| role::is_named_like_ours(&foreign.role_arn, settings))
    {
        return Ok(());
    }
    // Even if the driver has someone else's role now, it may have had ours before.
    if settings.manages_role() && !remove_role(cx, part)? {
        return Ok(());
    }
    if let Some(account) = bindings
        .account
        .as_ref()
        .filter(|account| has_own_annotation(account, settings) && part.is_clear())
    {
        let mut changes = role_annotations(None);
        changes.insert(names::RESTARTS_ANNOTATION.to_owned(), None);
        part.require(annotate(settings, account, changes), None);
    }
    Ok(())
}

fn is_still_needed(cx: &Context<'_>) -> Observed<bool> {
    let world = cx.world;
    Ok(world
        .storages()?
        .iter()
        .any(|other| other.name != cx.name && other.has_driver_classes() && !other.deleting)
        || world.classes()?.iter().any(Class::is_drivers)
        || *world.any_efs_volume()?)
}

/// Storage that never needed a role must be deletable without any right to IAM.
fn may_exist(cx: &Context<'_>) -> Observed<bool> {
    let settings = cx.settings;
    let account = cx
        .world
        .service_account(&settings.driver_namespace, &settings.driver_service_account)?;
    let shows_a_role = |account| {
        has_own_annotation(account, settings)
            || settings.driver_identity == DriverIdentity::PodIdentity
    };
    Ok(cx.has_driver_classes()
        || cx.previous.driver_role_arn.is_some()
        || account.as_ref().as_ref().is_some_and(shows_a_role))
}

/// False if the role is to stay, because someone has built on it.
fn remove_role(cx: &Context<'_>, part: &mut Part<'_>) -> Observed<bool> {
    let name = role::name(cx.settings);
    if !cx
        .world
        .role(&name)?
        .as_ref()
        .as_ref()
        .is_some_and(|role| names::belongs_to_cluster(&role.tags, &cx.settings.cluster_name))
    {
        return Ok(true);
    }
    let (account, attached, inline) = (
        cx.world.account(),
        cx.world.attached_policies(&name),
        cx.world.inline_policies(&name),
    );
    let (policy_arn, attached, inline) =
        (driver_policy_arn(&account?.partition), attached?, inline?);
    let foreign: Vec<&String> = attached
        .iter()
        .filter(|arn| **arn != policy_arn)
        .chain(inline.iter())
        .collect();
    if !foreign.is_empty() {
        part.notice(
            "DriverRoleKept",
            format!(
                "The role {name} is kept, since someone gave it the policy {}.",
                list(foreign)
            ),
        );
        return Ok(false);
    }
    if attached.is_empty() {
        part.require(AwsStep::DeleteRole { name }, None);
    } else {
        part.require(
            AwsStep::DetachPolicy {
                role: name,
                policy_arn,
            },
            None,
        );
    }
    Ok(true)
}
