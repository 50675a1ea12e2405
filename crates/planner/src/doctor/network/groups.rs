//! Whether the security groups at both ends let NFS through.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ipnet::IpNet;

use super::routes::{Route, range_of, subnet_of};
use super::vpc_id;
use crate::doctor::file_system::keeper;
use crate::doctor::report::{Checked, Doubt, doubt};
use crate::doctor::{Cause, Exam, Findings};
use crate::network::access::admits;
use crate::observed::{Peer, Rule};
use crate::words::list;

pub fn check_ingress(exam: &Exam<'_>, found: &mut Findings, id: &str, routes: &[Route]) -> Checked {
    let mut refused: BTreeMap<_, Vec<&String>> = BTreeMap::new();
    for route in routes {
        let groups = exam.world.mount_target_groups(&route.target.id);
        if let Some(groups) = found.known(groups.map_err(Doubt::from))
            && found.known(any_passes(exam, &*groups, false, route.from)) == Some(false)
        {
            // Whoever is admitted can mount as root, so the cure admits no more than the subnet.
            let subnet = subnet_of(exam, route.from).ok().flatten();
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

pub fn check_egress(exam: &Exam<'_>, found: &mut Findings, _: &str, routes: &[Route]) -> Checked {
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

fn authorize(direction: &str, group: &str, range: IpNet) -> String {
    let ranges = match range {
        IpNet::V4(_) => format!("IpRanges=[{{CidrIp={range}}}]"),
        IpNet::V6(_) => format!("Ipv6Ranges=[{{CidrIpv6={range}}}]"),
    };
    format!(
        "`aws ec2 authorize-security-group-{direction} --group-id {group} --ip-permissions 'IpProtocol=tcp,FromPort=2049,ToPort=2049,{ranges}'`"
    )
}
