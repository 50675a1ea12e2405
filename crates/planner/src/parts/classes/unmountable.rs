//! The volumes that the classes have provisioned, and that can no longer be mounted.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::facts::{Node, Volume};
use crate::model::words::list;
use crate::model::{Observed, names, timing};
use crate::mounts::{Answer, Mount, MountTargetAccess, Network, Nodes, Policy, Route, can_mount};
use crate::parts::context::Context;
use crate::parts::part::Part;
use crate::parts::target::Target;
use crate::status::{Problem, WarningReason};

/// A new volume is seen before its access point is listed, so each of those costs a call to be sure.
const LOOKED_UP_AT_MOST: usize = 8;

/// `mount_targets` is `None` while some are missing, which is reported as such.
pub fn warn(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: &Target,
    mount_targets: Option<Vec<MountTargetAccess>>,
) -> Result<(), Problem> {
    let classes = cx.spec.storage_classes(cx.name);
    let lists: Vec<_> = classes
        .iter()
        .map(|it| cx.world.volumes_in_class(&it.name))
        .collect();
    let lists = lists.into_iter().collect::<Observed<Vec<_>>>()?;
    let bound = lists.iter().flat_map(|it| it.iter()).filter(|it| it.bound);
    let (here, elsewhere): (Vec<&Volume>, Vec<&Volume>) =
        bound.partition(|it| it.source.target() == Some(target.id()));
    // A burst of claims would otherwise cost a further call for each.
    let seen_until = |it: &Volume| timing::after(it.created, timing::FRESHLY_PROVISIONED);
    let (just_seen, settled): (Vec<&Volume>, Vec<&Volume>) =
        (here.iter()).partition(|it| it.is_operators() && cx.now < seen_until(it));
    if let Some(end) = just_seen.into_iter().map(seen_until).max() {
        part.expire_at(end);
    }
    let mut warn = |volumes: Vec<&Volume>, why: &str| {
        if !volumes.is_empty() {
            let titles = list(volumes.iter().map(|it| it.title()));
            part.warn(
                WarningReason::VolumesUnmountable,
                format!("The Bound volume {titles} cannot be mounted, as {why}"),
            );
        }
    };

    warn(
        on_lost_file_systems(cx, elsewhere)?,
        &format!(
            "its file system is gone. `efs-operator rebind {}` brings it to the present one.",
            cx.name
        ),
    );
    if here.is_empty() {
        return Ok(());
    }
    warn(
        without_access_point(cx, target, &settled)?,
        "its access point is gone. Its files are still there: `efs-operator doctor` says how to reach them.",
    );
    if let Some((mount_targets, plan)) = mount_targets.zip(target.policy.as_ref()) {
        let nodes = Nodes::read(cx.world, &cx.vpc_id()?)?;
        let network = Network {
            nodes: &nodes,
            mount_targets,
        };
        warn(
            refused(&network, &plan.policy, &here)?,
            "the policy refuses it, or no node is admitted to its mount target. `efs-operator doctor` says which, with the cure.",
        );
    }
    Ok(())
}

fn on_lost_file_systems<'a>(
    cx: &Context<'_>,
    volumes: Vec<&'a Volume>,
) -> Observed<Vec<&'a Volume>> {
    let mut lost = Vec::new();
    // One with an address may be in another account, where it cannot be seen.
    for volume in volumes
        .into_iter()
        .filter(|it| it.mount_target_ip.is_none())
    {
        if let Some(id) = volume
            .source
            .target()
            .filter(|id| id.starts_with("fs-") && names::is_object_name(id))
            && cx
                .world
                .file_system(id)?
                .iter()
                .all(|it| it.state.is_going())
        {
            lost.push(volume);
        }
    }
    Ok(lost)
}

fn without_access_point<'a>(
    cx: &Context<'_>,
    target: &Target,
    volumes: &[&'a Volume],
) -> Observed<Vec<&'a Volume>> {
    let listed = target.access_points(cx)?;
    let listed: BTreeSet<&str> = listed
        .iter()
        .filter(|it| !it.state.is_going())
        .map(|it| it.id.as_str())
        .collect();
    let mut unlisted: Vec<_> = (volumes.iter())
        .filter_map(|it| {
            Some((
                *it,
                it.source
                    .access_point_id()
                    .filter(|id| !listed.contains(id))?,
            ))
        })
        .collect();
    // The oldest, which stay the same while new claims pour in.
    unlisted.sort_by_key(|(volume, _)| volume.created);
    let asked: Vec<_> = (unlisted.into_iter().take(LOOKED_UP_AT_MOST))
        .map(|(volume, id)| (volume, cx.world.access_point(id)))
        .collect();
    let mut without = Vec::new();
    for (volume, found) in asked {
        without.extend(
            found?
                .iter()
                .all(|it| it.state.is_going())
                .then_some(volume),
        );
    }
    Ok(without)
}

fn refused<'a>(
    network: &Network<'_>,
    policy: &Policy,
    volumes: &[&'a Volume],
) -> Observed<Vec<&'a Volume>> {
    let mut best_nodes: BTreeMap<Route, Option<&Node>> = BTreeMap::new();
    let mut refused = Vec::new();
    for volume in volumes {
        let mount = Mount::of(volume);
        if !best_nodes.contains_key(&mount.route) {
            best_nodes.insert(mount.route.clone(), best_node(network, &mount.route)?);
        }
        if let Some(node) = best_nodes[&mount.route]
            && can_mount(network, policy, &mount, node)? == Answer::No
        {
            refused.push(*volume);
        }
    }
    Ok(refused)
}

/// A node that may get through, or else any.
fn best_node<'a>(network: &Network<'a>, route: &Route) -> Observed<Option<&'a Node>> {
    for node in network.nodes.iter() {
        if network.reach(route, node)? != Answer::No {
            return Ok(Some(node));
        }
    }
    Ok(network.nodes.iter().next())
}
