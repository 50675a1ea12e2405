//! Removing our security group, which others may have built on.

use crate::model::facts::NetworkInterface;
use crate::model::words::list;
use crate::model::{AwsRead, AwsStep, Step};
use crate::parts::context::Context;
use crate::parts::network;
use crate::parts::part::Part;
use crate::parts::target::Target;
use crate::status::problems::GROUP_IN_USE;
use crate::status::{Problem, Reason};

pub fn remove(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: Option<&Target>,
) -> Result<(), Problem> {
    let vpc_id = match cx.vpc_id() {
        // With no cluster to give a VPC, no group was ever made.
        Err(problem)
            if problem.reason == Reason::ClusterNotFound
                && cx.previous.security_group_id.is_none() =>
        {
            return Ok(());
        }
        other => other?,
    };
    if let Some(group) = network::own_group(cx, &vpc_id)?.filter(|group| cx.owns(&group.tags)) {
        match &cx.world.group_interfaces(&group.id)?[..] {
            [] => delete(cx, part, &group.id),
            interfaces => wait_for(cx, part, target, &group.id, interfaces),
        }
    }
    Ok(())
}

fn delete(cx: &Context<'_>, part: &mut Part<'_>, id: &str) {
    let group_id = id.to_owned();
    let step = Step::from(AwsStep::DeleteSecurityGroup { group_id });
    let is_named = (part.fault_of(&step)).is_some_and(|fault| fault.code == GROUP_IN_USE);
    if is_named && cx.is_deletion_forced() {
        let message = format!("{id} is kept, since a rule of another group names it.");
        part.notice("SecurityGroupKept", message);
        part.keep(step, Some("that rule to go"));
    } else {
        part.require(step, None);
    }
}

fn wait_for(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: Option<&Target>,
    id: &str,
    interfaces: &[NetworkInterface],
) {
    let ours = (target.map(Target::id)).or(cx.previous.file_system_id.as_deref());
    let served_us = |interface: &&NetworkInterface| {
        (interface.file_system_id()).is_some_and(|served| ours.is_none_or(|ours| ours == served))
    };
    let (lingering, foreign): (Vec<_>, Vec<_>) = interfaces.iter().partition(served_us);
    let all = list(interfaces.iter().map(|interface| &interface.id));
    let group_id = id.to_owned();
    let read = AwsRead::GroupInterfaces { group_id };
    let is_handed_over = !lingering.is_empty() && target.is_some_and(|target| !target.ours);
    if is_handed_over || (cx.is_deletion_forced() && !foreign.is_empty()) {
        let message = format!("{id} is kept, since {all} still uses it.");
        part.notice("SecurityGroupKept", message);
    } else if foreign.is_empty() {
        let message = format!("Waiting for AWS to release {all}, so that {id} can be deleted.");
        let problem = Problem::working(Reason::Deleting, message);
        part.wait(problem, read);
    } else {
        let message = format!(
            "{id} cannot be deleted while the network interface {} uses it. Take the group off it, or set deletionPolicy: Retain to leave the group behind.",
            list(foreign.iter().map(|interface| &interface.id))
        );
        let problem = Problem::stalled(Reason::SecurityGroupInUse, message);
        part.wait(problem, read);
    }
}
