//! Whether each node has a mount target to use.

use std::collections::BTreeSet;

use super::routes::{addresses, destination, may_run_in, nodes_by_zone, subnet_of};
use crate::checks::exam::{Exam, User, keeper, titles, vpc_id};
use crate::checks::report::{Checked, Findings, doubt};
use crate::checks::volumes::RECREATE;
use crate::checks::{Cause, Verdict};
use crate::model::facts::{MountTarget, Node};
use crate::model::words::list;
use crate::mounts::Route;

pub fn check(exam: &Exam<'_>, found: &mut Findings, id: &str, users: &[User]) -> Checked {
    let (targets, vpc_id) = (exam.world.mount_targets(id)?, vpc_id(exam)?);
    let all_are_pinned = users.iter().all(|user| user.mount.route != Route::OwnZone);
    let mut seen = BTreeSet::new();
    for user in users {
        let target = check_named(exam, found, id, user)?;
        let Some(target) = target.filter(|_| seen.insert((&user.mount.route, user.is_confined)))
        else {
            continue;
        };
        let zones = nodes_by_zone(exam)?.into_iter();
        let used = zones.filter(|(zone, _)| may_run_in(user, zone.as_deref(), &target));
        check_target(
            found,
            &target,
            &Vec::from_iter(used.flat_map(|(_, nodes)| nodes)),
        );
    }
    if let Some(elsewhere) = targets.iter().find(|it| it.vpc_id != vpc_id) {
        let message = format!(
            "Its mount targets are in {}, but the cluster is in {vpc_id}.",
            elsewhere.vpc_id
        );
        if all_are_pinned {
            return Err(doubt(message, "Check the route between them by hand."));
        }
        let cure = "Use a file system of this VPC; or, across peered VPCs, give each volume the attribute mounttargetip.";
        found.fault(Cause::FileSystemInOtherVpc, message, cure);
        return Ok(());
    }
    if all_are_pinned {
        return Ok(());
    }
    check_zones(exam, found, id, users, &targets)
}

/// Gives the mount target that a class or a volume names, if it names one.
pub fn check_named(
    exam: &Exam<'_>,
    found: &mut Findings,
    id: &str,
    user: &User,
) -> Checked<Option<MountTarget>> {
    let (named, cure) = match &user.mount.route {
        Route::OwnZone => return Ok(None),
        Route::Address(address) => (
            format!("has the address {address:?}"),
            format!("Remove mounttargetip from its mount options or attributes. {RECREATE}"),
        ),
        Route::Zone(zone) => (
            format!("is in {zone:?}"),
            "Remove the mount option az.".to_owned(),
        ),
    };
    let target = destination(&exam.world.mount_targets(id)?, user, None);
    if target.is_none() {
        let message = format!("No mount target {named}, which {} names.", user.title);
        found.fault(Cause::VolumeInvalid, message, cure);
    }
    Ok(target)
}

/// For those who mount by name, which leads to the mount target of the node's own zone.
fn check_zones(
    exam: &Exam<'_>,
    found: &mut Findings,
    id: &str,
    users: &[User],
    targets: &[MountTarget],
) -> Checked {
    let one_zone = (exam.world.file_system(id)?.as_ref().as_ref()).and_then(|it| it.zone.clone());
    let unconfined = titles(
        users
            .iter()
            .filter(|it| it.mount.route == Route::OwnZone && !it.is_confined),
    );
    let zones = nodes_by_zone(exam)?;
    if zones.is_empty() {
        let message = "The cluster has no node whose path could be followed.";
        return Err(doubt(message, "Run this again once a node has joined."));
    }
    for (zone, nodes) in zones {
        let names = list(nodes.iter().map(|node| &node.name));
        let Some(zone) = zone else {
            let cure = "Label them with topology.kubernetes.io/zone.";
            found.doubt(format!("The zone of {names} is unknown."), cure);
            continue;
        };
        match (targets.iter().find(|it| it.zone == zone), &one_zone) {
            (Some(target), _) => check_target(found, target, &nodes),
            (None, Some(only)) if *only != zone => {
                if let Some(unconfined) = &unconfined {
                    found.fault(
                        Cause::ZoneUncovered,
                        format!("It is One Zone storage in {only}, but pods that use {unconfined} may be put on {names}, which cannot mount it."),
                        format!("Set enforceZoneAffinity to \"true\" in a class, and give a volume a nodeAffinity for topology.kubernetes.io/zone={only}."),
                    );
                }
            }
            (None, _) => found.add(
                match (&unconfined, &one_zone) {
                    (None, None) => Verdict::Warning,
                    _ => Verdict::Fault,
                },
                Cause::ZoneUncovered,
                format!("{zone} has no mount target, so pods on {names} cannot mount it."),
                cover(exam, id, &nodes, targets),
            ),
        }
    }
    Ok(())
}

fn check_target(found: &mut Findings, target: &MountTarget, nodes: &[Node]) {
    let MountTarget { id, zone, .. } = target;
    let replace =
        format!("run `aws efs delete-mount-target --mount-target-id {id}` and have another made");
    if !target.state.is_usable() {
        found.fault(
            Cause::MountTargetUnavailable,
            format!("{id} in {zone} is in the state {}.", target.state.as_str()),
            format!("Wait a few minutes if it is being created; otherwise {replace}."),
        );
    } else if let Some(node) = nodes.iter().find(|it| addresses(it, target).is_none()) {
        // An IPv6 node lists only that address, though it may have the other kind too.
        found.doubt(
            format!("{} shows no address of the IP version of {id}.", node.name),
            format!("If it has none, stop every client of {id}, then {replace} with --ip-address-type DUAL_STACK."),
        );
    }
}

fn cover(exam: &Exam<'_>, id: &str, nodes: &[Node], targets: &[MountTarget]) -> String {
    if let Some(name) = keeper(exam, id) {
        return format!(
            "Allow a subnet of that zone under network.subnets: `kubectl edit efs {name}`"
        );
    }
    let address = nodes.iter().find_map(|node| node.addresses.first());
    let subnet = address.and_then(|address| subnet_of(exam, *address).ok()?);
    let usable = targets.iter().find(|it| it.state.is_usable());
    let groups = usable.and_then(|it| exam.world.mount_target_groups(&it.id).ok());
    let groups = groups.map(|ids| Vec::from_iter(ids.iter().cloned()));
    format!(
        "`aws efs create-mount-target --file-system-id {id} --subnet-id {} --security-groups {}`",
        subnet.map_or("SUBNET".to_owned(), |it| it.id),
        groups.map_or("GROUP".to_owned(), |ids| ids.join(" ")),
    )
}
