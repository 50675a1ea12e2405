//! Which mount target each node would use, and by which addresses.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ipnet::IpNet;

use super::vpc_id;
use crate::doctor::report::Checked;
use crate::doctor::{Exam, User};
use crate::observed::{Compute, MountTarget, Node, Subnet};

/// A node and the mount target that it would use, each by the address that it would use.
pub struct Route {
    pub node: String,
    pub from: IpAddr,
    pub target: MountTarget,
    pub to: IpAddr,
}

type Zones = BTreeMap<Option<String>, Vec<Node>>;

pub fn nodes_by_zone(exam: &Exam<'_>) -> Checked<Zones> {
    let mut zones = Zones::new();
    let nodes = exam.world.nodes()?;
    for node in nodes.iter().filter(|it| it.compute != Compute::Hybrid) {
        let zone = match (&node.zone, node.addresses.first()) {
            (None, Some(address)) => subnet_of(exam, *address)?.map(|it| it.zone),
            (zone, _) => zone.clone(),
        };
        zones.entry(zone).or_default().push(node.clone());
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

/// The mount target that has an address, with that address alone.
pub fn pinned(targets: &[MountTarget], address: &str) -> Option<MountTarget> {
    let address: IpAddr = address.parse().ok()?;
    let target = (targets.iter()).find(|it| it.addresses().any(|it| it == address))?;
    Some(MountTarget {
        ipv4: target.ipv4.filter(|_| address.is_ipv4()),
        ipv6: target.ipv6.filter(|_| address.is_ipv6()),
        ..target.clone()
    })
}

/// A volume with a node affinity is taken to stay in the zone of its mount target.
pub fn pinned_nodes(zones: &Zones, user: &User, target: &MountTarget) -> Vec<Node> {
    let used =
        (zones.iter()).filter(|(zone, _)| !user.is_confined || zone.as_ref() == Some(&target.zone));
    used.flat_map(|(_, nodes)| nodes.clone()).collect()
}

/// Only of the nodes that have a mount target: `targets` tells of the others.
pub fn routes(exam: &Exam<'_>, id: &str, users: &[User]) -> Checked<Vec<Route>> {
    let (targets, zones) = (exam.world.mount_targets(id), nodes_by_zone(exam));
    let (vpc_id, targets, zones) = (vpc_id(exam)?, targets?, zones?);
    let mut ways = Vec::new();
    let mut seen = BTreeSet::new();
    for user in (users.iter())
        .filter(|it| seen.insert((&it.address, it.address.is_some() && it.is_confined)))
    {
        match &user.address {
            None => ways.extend(targets.iter().map(|target| {
                let nodes = zones.get(&Some(target.zone.clone())).cloned();
                (nodes.unwrap_or_default(), target.clone())
            })),
            Some(address) => ways.extend(
                pinned(&targets, address)
                    .map(|target| (pinned_nodes(&zones, user, &target), target)),
            ),
        }
    }
    ways.retain(|(_, target)| target.vpc_id == vpc_id && target.state.is_usable());
    let mut routes = Vec::new();
    for (nodes, target) in ways {
        for node in nodes {
            routes.extend(addresses(&node, &target).map(|(from, to)| Route {
                node: node.name,
                from,
                target: target.clone(),
                to,
            }));
        }
    }
    Ok(routes)
}

pub fn subnet_of(exam: &Exam<'_>, address: IpAddr) -> Checked<Option<Subnet>> {
    let subnets = exam.world.subnets(&vpc_id(exam)?)?;
    let holds = |subnet: &&Subnet| subnet.cidrs.iter().any(|cidr| cidr.contains(&address));
    Ok(subnets.iter().find(holds).cloned())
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
