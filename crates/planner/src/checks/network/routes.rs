//! Which mount target each node would use, and by which addresses.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::rc::Rc;

use crate::model::facts::{MountTarget, Node, State, Subnet};
use crate::mounts;
use crate::mounts::Nodes;
use ipnet::IpNet;

use crate::checks::exam::{Exam, User, vpc_id};
use crate::checks::report::Checked;

/// A node and the mount target that it would use, each by the address that it would use.
pub struct Route {
    pub node: Node,
    pub from: IpAddr,
    pub target: Rc<MountTarget>,
    pub to: IpAddr,
}

type Zones = BTreeMap<Option<String>, Vec<Node>>;

pub fn nodes<'a>(exam: &Exam<'a>) -> Checked<Nodes<'a>> {
    Ok(Nodes::read(exam.world, &vpc_id(exam)?)?)
}

pub fn nodes_by_zone(exam: &Exam<'_>) -> Checked<Zones> {
    let (mut zones, nodes) = (Zones::new(), nodes(exam)?);
    for node in nodes.iter().filter(|it| exam.covers(it)) {
        zones
            .entry(nodes.zone_of(node)?)
            .or_default()
            .push(node.clone());
    }
    Ok(zones)
}

pub fn addresses(node: &Node, target: &MountTarget) -> Option<(IpAddr, IpAddr)> {
    target.addresses().find_map(|to| {
        let from = node
            .addresses
            .iter()
            .find(|it| it.is_ipv4() == to.is_ipv4());
        Some((*from?, to))
    })
}

/// The mount target that a class or a volume uses from a zone. If it names an address, the mount
/// target has that one alone.
pub fn destination(
    targets: &[MountTarget],
    user: &User,
    zone: Option<&str>,
) -> Option<MountTarget> {
    let route = &user.mount.route;
    let mut target = (targets.iter())
        .find(|it| route.leads_to(zone, &it.zone, &Vec::from_iter(it.addresses())))?
        .clone();
    if let mounts::Route::Address(address) = route {
        target.ipv4.take_if(|_| address.contains(':'));
        target.ipv6.take_if(|_| !address.contains(':'));
    }
    Some(target)
}

/// A volume with a node affinity is taken to stay in the zone of its mount target.
pub fn may_run_in(user: &User, zone: Option<&str>, target: &MountTarget) -> bool {
    !user.is_confined || zone == Some(&target.zone)
}

/// The way to one that is being created can be checked while AWS works.
fn is_or_will_be_usable(target: &MountTarget) -> bool {
    target.state.is_usable() || target.state == State::Creating
}

/// Only of the nodes that have a mount target: `targets` tells of the others.
pub fn routes(exam: &Exam<'_>, id: &str, users: &[User]) -> Checked<Vec<Route>> {
    let (targets, zones) = (exam.world.mount_targets(id), nodes_by_zone(exam));
    let (vpc_id, targets, zones) = (vpc_id(exam)?, targets?, zones?);
    let (mut routes, mut seen) = (Vec::new(), BTreeSet::new());
    for user in users
        .iter()
        .filter(|it| seen.insert((&it.mount.route, it.is_confined)))
    {
        for (zone, nodes) in &zones {
            let target = destination(&targets, user, zone.as_deref())
                .filter(|it| may_run_in(user, zone.as_deref(), it));
            let Some(target) = target.filter(|it| it.vpc_id == vpc_id && is_or_will_be_usable(it))
            else {
                continue;
            };
            let target = Rc::new(target);
            routes.extend(nodes.iter().filter_map(|node| {
                let (from, to) = addresses(node, &target)?;
                Some(Route {
                    node: node.clone(),
                    from,
                    target: target.clone(),
                    to,
                })
            }));
        }
    }
    Ok(routes)
}

pub fn subnet_of(exam: &Exam<'_>, address: IpAddr) -> Checked<Option<Subnet>> {
    let subnets = exam.world.subnets(&vpc_id(exam)?)?;
    Ok(subnets.iter().find(|it| it.holds(&[address])).cloned())
}

/// The VPC's range that holds an address, or else that address alone.
pub fn range_of(exam: &Exam<'_>, address: IpAddr) -> IpNet {
    let vpc = vpc_id(exam).ok().and_then(|id| exam.world.vpc(&id).ok());
    let mut ranges = vpc
        .iter()
        .flat_map(|it| it.as_ref())
        .flat_map(|it| &it.cidrs);
    (ranges.find(|range| range.contains(&address)).copied()).unwrap_or(address.into())
}
