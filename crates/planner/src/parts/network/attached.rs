//! The security groups on mount targets that exist.

use std::collections::BTreeSet;

use efs_operator_crd::EfsStorageStatus;

use super::coverage::Coverage;
use super::groups::Groups;
use crate::model::words::list;
use crate::model::{AwsStep, Observed, Step, names};
use crate::parts::context::Context;
use crate::parts::part::Part;
use crate::parts::target::Target;
use crate::status::problems::GROUP_IN_USE;
use crate::status::{Problem, Reason, WarningReason};

const GROUPS_AT_MOST: usize = 5;

/// Gives the groups that the mount target will have. Those that someone else put there stay.
pub fn planned(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: &Target,
    groups: &Groups,
    id: &str,
    actual: &BTreeSet<String>,
) -> Observed<BTreeSet<String>> {
    if !target.ours {
        if cx
            .spec
            .network
            .security_group_ids
            .iter()
            .any(|group| !actual.contains(group))
        {
            part.warn(
                WarningReason::NotOwned,
                format!("{id} is borrowed, so it is not given network.securityGroupIds."),
            );
        }
        return Ok(actual.clone());
    }
    let mut group_ids = groups.wanted.clone();
    for group in actual.difference(&groups.wanted) {
        let is_ours =
            group == groups.own_id() || cx.previous.managed_security_group_ids.contains(group);
        if !is_ours && !is_predecessors(cx, group)? {
            group_ids.insert(group.clone());
        }
    }
    if group_ids.len() > GROUPS_AT_MOST {
        let message = format!(
            "The mount target {id} would have the groups {}, but AWS allows {GROUPS_AT_MOST}. Take off one that no client needs.",
            list(&group_ids)
        );
        part.stall(Reason::TooManySecurityGroups, message);
        return Ok(actual.clone());
    }
    Ok(group_ids)
}

/// After a rename nobody keeps the old object's group, so it would go on admitting whom it did.
fn is_predecessors(cx: &Context<'_>, id: &str) -> Observed<bool> {
    let group = cx.world.security_group(id)?;
    let tags = group.as_ref().as_ref().map(|group| &group.tags);
    match tags.and_then(|tags| names::storage_of(tags, &cx.settings.cluster_name)) {
        Some(other) => cx.may_succeed(other),
        None => Ok(false),
    }
}

/// Lets go of groups that the spec no longer wants, once no mount target has them.
pub fn retire(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    groups: &Groups,
    coverage: &Coverage,
    status: &mut EfsStorageStatus,
) {
    let is_attached = |id: &String| {
        coverage
            .attached_groups
            .as_ref()
            .is_none_or(|attached| attached.contains(id))
    };
    if !cx.spec.observe_only() {
        let lingering = cx
            .previous
            .managed_security_group_ids
            .iter()
            .filter(|id| is_attached(id));
        let managed: BTreeSet<&String> = cx
            .spec
            .network
            .security_group_ids
            .iter()
            .chain(lingering)
            .collect();
        status.managed_security_group_ids = managed.into_iter().cloned().collect();
    }
    if let Some(own) = groups
        .own
        .as_ref()
        .filter(|own| !groups.wanted.contains(&own.id))
    {
        let gate = is_attached(&own.id).then_some("the mount targets' new groups");
        let step = Step::from(AwsStep::DeleteSecurityGroup {
            group_id: own.id.clone(),
        });
        match part
            .fault_of(&step)
            .filter(|fault| fault.code == GROUP_IN_USE)
        {
            None => drop(part.adjust(step, gate)),
            Some(fault) => {
                part.warn(
                    WarningReason::SecurityGroupInUse,
                    Problem::of_failed_step(&step, fault).message,
                );
                part.keep(step, Some("another try"));
            }
        }
    }
}
