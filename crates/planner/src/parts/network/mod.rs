//! The path from a node to the file system: mount targets, and the groups that guard them.

mod access;
mod attached;
mod coverage;
mod group;
mod groups;
mod mount_targets;
mod node_rules;
mod removal;
mod routes;
mod rules;
mod vpc;
mod zones;

use access::Access;
use efs_operator_crd::{EfsStorageStatus, MountTargetStatus};
pub use group::own_group;

use super::context::Context;
use super::part::{Gate, Part};
use super::target::Target;
use crate::model::facts::{MountTarget, State, VpcDns};
use crate::model::words::list_all;
use crate::mounts::{MountTargetAccess, Nodes, Route};
use crate::status::conditions::PartCondition;
use crate::status::{Problem, Reason, WarningReason};
use vpc::ClusterVpc;

pub fn condition(status: &EfsStorageStatus) -> PartCondition {
    PartCondition {
        type_: "NetworkReady",
        when_ready: Some(format!(
            "Mount targets are available in {} zones.",
            status.zones.as_deref().unwrap_or_default()
        )),
    }
}

/// Gives the mount targets as they will be, once every zone that needs one has one available.
/// `is_held`: a step of another part is held, or may be.
pub fn plan(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: &Target,
    is_held: bool,
    status: &mut EfsStorageStatus,
) -> Result<Option<Vec<MountTargetAccess>>, Problem> {
    let mount_targets = target.mount_targets(cx);
    let vpc_id = cx.vpc_id()?;
    let nodes = Nodes::read(cx.world, &vpc_id);
    let (vpc, subnets, own) = (
        cx.world.vpc(&vpc_id),
        cx.world.subnets(&vpc_id),
        own_group(cx, &vpc_id),
    );
    let dns = cx.world.vpc_dns(&vpc_id);
    let Some(vpc) = &*vpc? else {
        return Err(Problem::stalled(
            Reason::VpcNotFound,
            format!(
                "{vpc_id} does not exist in this account in {}. Correct --vpc-id.",
                cx.settings.region
            ),
        ));
    };
    if !cx.serves_pods() || routes::any(cx, Route::needs_dns) {
        part.section(|part| {
            dns.map(|dns| warn_of_dns(part, &vpc_id, *dns))
                .map_err(Problem::from)
        });
    }

    let (mount_targets, nodes, subnets) = (mount_targets?, nodes?, subnets?);
    status.mount_targets = mount_targets.iter().map(describe).collect();
    if let Some(elsewhere) = mount_targets.iter().find(|found| found.vpc_id != vpc_id) {
        status.mount_targets.clear();
        let message = format!(
            "{1} has its mount targets in {0}, but the cluster is in {vpc_id}, and AWS allows one VPC. Use a file system of this VPC. This one can move only once nothing in {0} uses it any more, as its clients there would lose it.",
            elsewhere.vpc_id,
            target.id(),
        );
        return Err(Problem::stalled(Reason::FileSystemInOtherVpc, message));
    }

    let vpc = ClusterVpc {
        id: &vpc_id,
        vpc,
        nodes: &nodes,
    };
    let zones = zones::survey(cx, part, &vpc, &subnets, &mount_targets)?;
    let groups = group::plan(cx, part, target, &vpc, own?, status)?;
    status.security_group_id = groups.own.as_ref().map(|own| own.id.clone());
    let coverage = mount_targets::plan(cx, part, target, &subnets, &zones, &groups);
    status.zones = Some(format!("{}/{}", coverage.available, coverage.expected));
    let access = Access {
        cx,
        vpc: &vpc,
        groups: &groups,
        placements: &coverage.placements,
    };
    let is_held = target.ours && {
        attached::retire(cx, part, &groups, &coverage, status);
        removal::plan(part, target, &access, is_held)?
    };
    let network = if is_held {
        access.present()?
    } else {
        access.planned()?
    };
    access.check(part, &network)?;
    Ok(coverage.complete.then_some(network.mount_targets))
}

/// What classes and claims wait for. Once they have appeared, a zone that is short of its mount
/// target no longer holds up their repair.
pub fn gate(
    cx: &Context<'_>,
    target: &Target,
    complete: bool,
    status: &EfsStorageStatus,
) -> Gate<'static> {
    if !target.file_system.state.is_usable() {
        return Some("the file system");
    }
    let was_in_use = cx.previous.file_system_id == status.file_system_id
        && (!cx.previous.storage_classes.is_empty()
            || (!cx.previous.volumes.is_empty()
                && cx
                    .previous
                    .condition("VolumesReady")
                    .is_some_and(|ready| ready.status == "True")));
    let is_reachable = status
        .mount_targets
        .iter()
        .any(|found| found.state == State::Available.as_str());
    (!(complete || (was_in_use && is_reachable))).then_some("the mount targets")
}

/// It does not end Ready, as the mount helper then asks EFS for the address, if the node's role may.
fn warn_of_dns(part: &mut Part<'_>, vpc_id: &str, dns: VpcDns) {
    let attributes = [
        ("enableDnsSupport", dns.support),
        ("enableDnsHostnames", dns.hostnames),
    ];
    let off: Vec<&str> = attributes
        .into_iter()
        .filter_map(|(name, is_on)| (!is_on).then_some(name))
        .collect();
    if !off.is_empty() {
        let message = format!(
            "{vpc_id} has {} off, so nodes cannot resolve the file system's name. Turn that on with `aws ec2 modify-vpc-attribute`.",
            list_all(off)
        );
        part.warn(WarningReason::VpcDnsDisabled, message);
    }
}

fn describe(target: &MountTarget) -> MountTargetStatus {
    MountTargetStatus {
        id: target.id.clone(),
        availability_zone: target.zone.clone(),
        subnet_id: target.subnet_id.clone(),
        ip_address: target.addresses().next().map(|address| address.to_string()),
        state: target.state.as_str().to_owned(),
    }
}
