//! The rules of our own security group.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;

use super::access;
use super::group::Groups;
use super::zones::Zone;
use crate::context::Context;
use crate::observed::{Node, Peer, Rule, Vpc};
use crate::part::{Gate, Part};
use crate::words::list_all;
use crate::{AwsStep, Problem, Reason, cluster};

pub fn wanted(cx: &Context<'_>, vpc: &Vpc) -> Result<BTreeSet<Rule>, Problem> {
    let allow = &cx.spec.network.allow;
    let mut peers: Vec<Peer> = vpc
        .cidrs
        .iter()
        .filter(|_| allow.vpc())
        .map(|cidr| Peer::Cidr(cidr.trunc()))
        .collect();
    for text in &allow.cidrs {
        let cidr = text
            .trim()
            .parse::<IpNet>()
            .or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
        let cidr = cidr.map_err(|_| {
            Problem::stalled(
                Reason::InvalidSpec,
                format!(
                    "{text:?} in network.allow.cidrs is not a CIDR. Write it as in 10.0.0.0/16."
                ),
            )
        })?;
        peers.push(Peer::Cidr(cidr.trunc()));
    }
    if allow.cluster_security_group() {
        let message = "EKS reports no cluster security group. Remove network.allow.clusterSecurityGroup, and name a group in network.allow.securityGroupIds.";
        let id = cluster::eks(cx.world, cx.settings)?.security_group_id;
        peers.push(Peer::Group(id.ok_or_else(|| {
            Problem::stalled(Reason::SecurityGroupNotFound, message.to_owned())
        })?));
    }
    peers.extend(allow.security_group_ids.iter().cloned().map(Peer::Group));
    peers.extend(allow.prefix_list_ids.iter().cloned().map(Peer::PrefixList));
    Ok(peers.into_iter().map(Rule::nfs).collect())
}

/// New rules go in before old ones come out. Gives a gate that is shut until they are in.
pub fn converge(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    vpc_id: &str,
    groups: &Groups,
    wanted: &BTreeSet<Rule>,
    zones: &[Zone<'_>],
) -> Gate<'static> {
    let none = BTreeSet::new();
    let (group_id, actual) = (
        groups.own_id(),
        groups.own.as_ref().map_or(&none, |own| &own.ingress),
    );

    let new = wanted.difference(actual).cloned().collect();
    let gate = authorize(part, groups, new);

    let (nfs, unrelated): (Vec<Rule>, Vec<Rule>) = actual
        .difference(wanted)
        .cloned()
        .partition(Rule::covers_nfs);
    if !unrelated.is_empty() {
        part.adjust(
            AwsStep::RevokeIngress {
                group_id: group_id.to_owned(),
                rules: unrelated,
            },
            None,
        );
    }
    if !nfs.is_empty() {
        let admits = |rules, node: &Node| access::admits(cx.world, vpc_id, rules, &node.addresses);
        let nodes = zones.iter().flat_map(|zone| &zone.nodes);
        let losers: Vec<&String> = nodes
            .filter(|node| !admits(wanted, node) && admits(actual, node))
            .map(|node| &node.name)
            .collect();
        part.adjust(
            AwsStep::RevokeIngress {
                group_id: group_id.to_owned(),
                rules: nfs,
            },
            gate,
        )
        .note =
            (!losers.is_empty()).then(|| format!("these nodes lose access: {}", list_all(losers)));
    }
    gate
}

fn authorize(part: &mut Part<'_>, groups: &Groups, new: Vec<Rule>) -> Gate<'static> {
    let gate = (!new.is_empty()).then_some("the new rules");
    // AWS refuses a whole request over one unknown id, so each id has its own.
    let is_cidr = |rule: &Rule| matches!(rule.peer, Peer::Cidr(_));
    let (cidrs, ids): (Vec<_>, Vec<_>) = new.into_iter().partition(is_cidr);
    let requests = ids.into_iter().map(|rule| vec![rule]).chain([cidrs]);
    for rules in requests.filter(|rules| !rules.is_empty()) {
        let group_id = groups.own_id().to_owned();
        part.require(
            AwsStep::AuthorizeIngress { group_id, rules },
            groups.create_gate,
        );
    }
    gate
}
