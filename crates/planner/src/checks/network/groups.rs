//! Whether the security groups at both ends let NFS through.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::Observed;
use crate::model::facts::{Node, Peer, Rule};
use crate::model::words::list;
use crate::mounts::{Answer, admits};
use ipnet::IpNet;

use super::routes::{Route, nodes, range_of, subnet_of};
use crate::checks::Cause;
use crate::checks::exam::{Exam, keeper};
use crate::checks::report::{Checked, Doubt, Findings, doubt};

pub fn check_ingress(exam: &Exam<'_>, found: &mut Findings, id: &str, routes: &[Route]) -> Checked {
    let (nodes, mut refused) = (nodes(exam)?, BTreeMap::<_, Vec<&String>>::new());
    for route in routes.iter().filter(|it| it.target.state.is_usable()) {
        let groups = exam.world.mount_target_groups(&route.target.id);
        if let Some(groups) = found.known(groups.map_err(Doubt::from))
            && found.known(any_passes(exam, &*groups, false, route, || {
                nodes.groups_of(&route.node)
            })) == Some(false)
        {
            // The cure admits no more than the subnet.
            let subnet = subnet_of(exam, route.from).ok().flatten();
            let mut ranges = subnet.into_iter().flat_map(|it| it.cidrs);
            let range = ranges.find(|it| it.contains(&route.from));
            let key = (groups, range.unwrap_or(route.from.into()));
            refused.entry(key).or_default().push(&route.node.name);
        }
    }
    for ((groups, range), nodes) in refused {
        let cure = match keeper(exam, id) {
            Some(name) => format!(
                "Write network.allow.nodes: true, or admit {range} there or in a group of network.securityGroupIds: `kubectl edit efs {name}`"
            ),
            None => authorize("ingress", groups.first().map_or("GROUP", |it| it), range),
        };
        found.stop(nodes.iter().copied());
        let (groups, nodes) = (list(&*groups), list(nodes));
        let message =
            format!("No rule of {groups} admits TCP 2049 from {nodes}, so mounts there hang.");
        found.fault(Cause::NodesNotAdmitted, message, cure);
    }
    Ok(())
}

pub fn check_egress(exam: &Exam<'_>, found: &mut Findings, _: &str, routes: &[Route]) -> Checked {
    let (nodes, mut confined) = (nodes(exam)?, BTreeMap::<_, Vec<&String>>::new());
    let mut passes = BTreeMap::new();
    for route in routes {
        let own = nodes.groups_of(&route.node).map_err(Doubt::from);
        let Some(groups) = found.known(own.and_then(|it| it.ok_or_else(|| unseen(&route.node))))
        else {
            continue;
        };
        let passes = passes.entry((groups, route.to)).or_insert_with(|| {
            // AWS does not tell the groups of one that it is creating.
            let theirs = (route.target.state.is_usable())
                .then(|| exam.world.mount_target_groups(&route.target.id));
            let theirs = theirs
                .transpose()
                .map(|it| it.map(|groups| Vec::from_iter(groups.iter().cloned())));
            let theirs = || theirs.as_ref().map(Option::as_deref).map_err(Clone::clone);
            found.known(any_passes(exam, groups, true, route, theirs))
        });
        if *passes == Some(false) {
            let key = (groups, range_of(exam, route.to));
            confined.entry(key).or_default().push(&route.node.name);
        }
    }
    for ((groups, range), nodes) in confined {
        let cure = authorize("egress", groups.first().map_or("GROUP", |it| it), range);
        found.stop(nodes.iter().copied());
        let (groups, nodes) = (list(groups), list(nodes));
        let message = format!(
            "No rule of {groups} lets TCP 2049 out of {nodes} to the mount target, so mounts there hang."
        );
        found.fault(Cause::NodeEgressBlocked, message, cure);
    }
    Ok(())
}

fn unseen(node: &Node) -> Doubt {
    let message = format!(
        "No network interface in the VPC is seen to have the address of {}.",
        node.name
    );
    doubt(message, "Check its security groups by hand.")
}

/// A prefix list is read only if no other rule settles it.
fn any_passes<'a>(
    exam: &Exam<'_>,
    group_ids: impl IntoIterator<Item = &'a String>,
    egress: bool,
    route: &Route,
    peer_groups: impl Fn() -> Observed<Option<&'a [String]>>,
) -> Checked<bool> {
    let mut rules = BTreeSet::new();
    for id in group_ids {
        let group = exam.world.security_group(id)?;
        let all = group
            .iter()
            .flat_map(|it| if egress { &it.egress } else { &it.ingress });
        rules.extend(
            all.filter(|it| it.covers_nfs())
                .map(|it| Rule::nfs(it.peer.clone())),
        );
    }
    let lists: Vec<Rule> =
        (rules.extract_if(.., |it| matches!(it.peer, Peer::PrefixList(_)))).collect();
    let peer = if egress { route.to } else { route.from };
    let answer = admits(&rules, &[peer], peer_groups)?;
    for rule in lists.iter().filter(|_| answer != Answer::Yes) {
        if (exam.world.prefix_list(&rule.peer.to_string())?.iter()).any(|it| it.contains(&peer)) {
            return Ok(true);
        }
    }
    match answer {
        Answer::Unknown => Err(unseen(&route.node)),
        known => Ok(known == Answer::Yes),
    }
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
