//! The way from each node to its mount target: names, zones and security groups.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ipnet::IpNet;

use super::file_system::{keeper, titles};
use super::report::{Checked, Doubt, doubt};
use super::{Cause, Exam, Findings, Report, User, Verdict, acls};
use crate::cluster;
use crate::network::access::admits;
use crate::observed::{Compute, MountTarget, Node, Peer, Rule};
use crate::words::list;

/// A node and the mount target that it would use, each by the address that it would use.
pub struct Route {
    pub node: String,
    pub from: IpAddr,
    pub target: MountTarget,
    pub to: IpAddr,
}

type Zones = BTreeMap<Option<String>, Vec<Node>>;
type RouteCheck = fn(&Exam<'_>, &mut Findings, &str, &[Route]) -> Checked;

pub fn check(exam: &Exam<'_>, report: &mut Report, subject: &str, id: &str, users: &[User]) {
    report.check(subject, "mount targets", |found| {
        check_targets(exam, found, id, users)
    });
    let along_routes: [(_, RouteCheck); 3] = [
        ("mount targets' ingress", check_ingress),
        ("nodes' egress", check_egress),
        ("network ACLs", acls::check),
    ];
    let routes = routes(exam, id, users);
    if !routes.as_ref().is_ok_and(Vec::is_empty) {
        for (name, check) in along_routes {
            report.check(subject, name, |found| {
                check(exam, found, id, routes.as_ref().map_err(Clone::clone)?)
            });
        }
    }
    if users.iter().any(|user| user.address.is_none()) {
        report.check(subject, "VPC DNS", |found| check_dns(exam, found));
    }
}

pub fn vpc_id(exam: &Exam<'_>) -> Checked<String> {
    Ok(cluster::vpc_id(exam.world, exam.settings)?)
}

/// Where EKS does not know the cluster either, that something is not found proves nothing.
pub fn require_cluster(exam: &Exam<'_>) -> Checked {
    vpc_id(exam).map(drop)
}

fn nodes_by_zone(exam: &Exam<'_>) -> Checked<Zones> {
    let mut zones = Zones::new();
    let nodes = exam.world.nodes()?;
    for node in nodes.iter().filter(|it| it.compute != Compute::Hybrid) {
        let zone = match (&node.zone, node.addresses.first()) {
            (None, Some(address)) => acls::subnet_of(exam, *address)?.map(|it| it.zone),
            (zone, _) => zone.clone(),
        };
        zones.entry(zone).or_default().push(node.clone());
    }
    Ok(zones)
}

fn addresses(node: &Node, target: &MountTarget) -> Option<(IpAddr, IpAddr)> {
    target.addresses().find_map(|to| {
        let from = node
            .addresses
            .iter()
            .find(|it| it.is_ipv4() == to.is_ipv4());
        Some((*from?, to))
    })
}

/// The mount target that has an address, with that address alone.
fn pinned(targets: &[MountTarget], address: &str) -> Option<MountTarget> {
    let address: IpAddr = address.parse().ok()?;
    let target = (targets.iter()).find(|it| it.addresses().any(|it| it == address))?;
    Some(MountTarget {
        ipv4: target.ipv4.filter(|_| address.is_ipv4()),
        ipv6: target.ipv6.filter(|_| address.is_ipv6()),
        ..target.clone()
    })
}

/// A volume with a node affinity is taken to stay in the zone of its mount target.
fn pinned_nodes(zones: &Zones, user: &User, target: &MountTarget) -> Vec<Node> {
    let used =
        (zones.iter()).filter(|(zone, _)| !user.is_confined || zone.as_ref() == Some(&target.zone));
    used.flat_map(|(_, nodes)| nodes.clone()).collect()
}

/// Only of the nodes that have a mount target: `check_targets` tells of the others.
fn routes(exam: &Exam<'_>, id: &str, users: &[User]) -> Checked<Vec<Route>> {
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

fn check_targets(exam: &Exam<'_>, found: &mut Findings, id: &str, users: &[User]) -> Checked {
    let (targets, vpc_id) = (exam.world.mount_targets(id)?, vpc_id(exam)?);
    let by_name = || users.iter().filter(|user| user.address.is_none());
    for (user, address) in (users.iter()).filter_map(|it| Some((it, it.address.as_ref()?))) {
        if let Some(target) = pinned(&targets, address) {
            check_target(
                found,
                &target,
                &pinned_nodes(&nodes_by_zone(exam)?, user, &target),
            );
        } else {
            found.fault(
                Cause::VolumeInvalid,
                format!(
                    "No mount target has the address {address:?}, which {} names.",
                    user.title
                ),
                "Create the volume again without the attribute mounttargetip.",
            );
        }
    }
    if let Some(elsewhere) = targets.iter().find(|it| it.vpc_id != vpc_id) {
        let message = format!(
            "Its mount targets are in {}, but the cluster is in {vpc_id}.",
            elsewhere.vpc_id
        );
        if by_name().next().is_none() {
            return Err(doubt(message, "Check the route between them by hand."));
        }
        let cure = "Use a file system of this VPC; or, across peered VPCs, give each volume the attribute mounttargetip.";
        found.fault(Cause::FileSystemInOtherVpc, message, cure);
        return Ok(());
    }
    if by_name().next().is_none() {
        return Ok(());
    }
    let one_zone = (exam.world.file_system(id)?.as_ref().as_ref()).and_then(|it| it.zone.clone());
    let unconfined = titles(by_name().filter(|user| !user.is_confined));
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
                cover(exam, id, &nodes, &targets),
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
            format!("If it has none, {replace} with --ip-address-type DUAL_STACK."),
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
    let subnet = address.and_then(|address| acls::subnet_of(exam, *address).ok()?);
    let usable = targets.iter().find(|it| it.state.is_usable());
    let groups = usable.and_then(|it| exam.world.mount_target_groups(&it.id).ok());
    format!(
        "`aws efs create-mount-target --file-system-id {id} --subnet-id {} --security-groups {}`",
        subnet.map_or("SUBNET".to_owned(), |it| it.id),
        groups.map_or("GROUP".to_owned(), |ids| Vec::from_iter(
            ids.iter().cloned()
        )
        .join(" ")),
    )
}

fn groups_of(exam: &Exam<'_>, address: IpAddr) -> Checked<Vec<String>> {
    let vpc_id = vpc_id(exam)?;
    let groups = exam
        .world
        .groups_by_address(&vpc_id)?
        .get(&address)
        .cloned();
    groups.ok_or_else(|| {
        let message = format!("No network interface in {vpc_id} is seen to have {address}.");
        doubt(message, "Check its security groups by hand.")
    })
}

/// The planner's `admits`, less the benefit of the doubt that it gives.
fn any_passes<'a>(
    exam: &Exam<'_>,
    group_ids: impl IntoIterator<Item = &'a String>,
    egress: bool,
    peer: IpAddr,
) -> Checked<bool> {
    let mut rules = BTreeSet::new();
    for id in group_ids {
        if let Some(group) = &*exam.world.security_group(id)? {
            let all = if egress {
                &group.egress
            } else {
                &group.ingress
            };
            rules.extend(all.iter().filter(|rule| rule.covers_nfs()).cloned());
        }
    }
    let vpc_id = vpc_id(exam)?;
    let mut outcome = Ok(false);
    for rule in rules {
        let exact: Checked<BTreeSet<Rule>> = match &rule.peer {
            Peer::Cidr(_) => Ok([rule].into()),
            Peer::Group(_) => groups_of(exam, peer).map(|_| [rule].into()),
            Peer::PrefixList(id) => (exam.world.prefix_list(id).map_err(Doubt::from))
                .map(|cidrs| cidrs.iter().map(|it| Rule::nfs(Peer::Cidr(*it))).collect()),
        };
        match exact {
            Ok(rules) if admits(exam.world, &vpc_id, &rules, &[peer]) => return Ok(true),
            Ok(_) => {}
            Err(doubt) => outcome = Err(doubt),
        }
    }
    outcome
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

fn authorize(direction: &str, group: &str, range: IpNet) -> String {
    let ranges = match range {
        IpNet::V4(_) => format!("IpRanges=[{{CidrIp={range}}}]"),
        IpNet::V6(_) => format!("Ipv6Ranges=[{{CidrIpv6={range}}}]"),
    };
    format!(
        "`aws ec2 authorize-security-group-{direction} --group-id {group} --ip-permissions 'IpProtocol=tcp,FromPort=2049,ToPort=2049,{ranges}'`"
    )
}

fn check_ingress(exam: &Exam<'_>, found: &mut Findings, id: &str, routes: &[Route]) -> Checked {
    let mut refused: BTreeMap<_, Vec<&String>> = BTreeMap::new();
    for route in routes {
        let groups = exam.world.mount_target_groups(&route.target.id);
        if let Some(groups) = found.known(groups.map_err(Doubt::from))
            && found.known(any_passes(exam, &*groups, false, route.from)) == Some(false)
        {
            // Whoever is admitted can mount as root, so the cure admits no more than the subnet.
            let subnet = acls::subnet_of(exam, route.from).ok().flatten();
            let mut ranges = subnet.into_iter().flat_map(|it| it.cidrs);
            let range = ranges.find(|it| it.contains(&route.from));
            let key = (groups, range.unwrap_or(route.from.into()));
            refused.entry(key).or_default().push(&route.node);
        }
    }
    for ((groups, range), nodes) in refused {
        let cure = match keeper(exam, id) {
            Some(name) => format!(
                "Admit {range} under network.allow, or in a group of network.securityGroupIds: `kubectl edit efs {name}`"
            ),
            None => authorize("ingress", groups.first().map_or("GROUP", |it| it), range),
        };
        let (groups, nodes) = (list(&*groups), list(nodes));
        let message =
            format!("No rule of {groups} admits TCP 2049 from {nodes}, so mounts there hang.");
        found.fault(Cause::NodesNotAdmitted, message, cure);
    }
    Ok(())
}

fn check_egress(exam: &Exam<'_>, found: &mut Findings, _: &str, routes: &[Route]) -> Checked {
    let mut confined: BTreeMap<_, Vec<&String>> = BTreeMap::new();
    for route in routes {
        if let Some(groups) = found.known(groups_of(exam, route.from))
            && found.known(any_passes(exam, &groups, true, route.to)) == Some(false)
        {
            let key = (groups, range_of(exam, route.to));
            confined.entry(key).or_default().push(&route.node);
        }
    }
    for ((groups, range), nodes) in confined {
        let cure = authorize("egress", groups.first().map_or("GROUP", |it| it), range);
        let (groups, nodes) = (list(groups), list(nodes));
        let message = format!(
            "No rule of {groups} lets TCP 2049 out of {nodes} to the mount target, so mounts there hang."
        );
        found.fault(Cause::NodeEgressBlocked, message, cure);
    }
    Ok(())
}

fn check_dns(exam: &Exam<'_>, found: &mut Findings) -> Checked {
    let vpc_id = vpc_id(exam)?;
    let dns = exam.world.vpc_dns(&vpc_id)?;
    for (is_on, attribute, flag) in [
        (dns.support, "enableDnsSupport", "--enable-dns-support"),
        (
            dns.hostnames,
            "enableDnsHostnames",
            "--enable-dns-hostnames",
        ),
    ] {
        if !is_on {
            found.fault(
                Cause::VpcDnsDisabled,
                format!(
                    "{vpc_id} has {attribute} off, so nodes cannot resolve the file system's name."
                ),
                format!("`aws ec2 modify-vpc-attribute --vpc-id {vpc_id} {flag}`"),
            );
        }
    }
    Ok(())
}
