//! The rules that our own security group should have, and putting them in.

use std::collections::BTreeSet;
use std::net::IpAddr;

use efs_operator_crd::EfsStorageStatus;
use ipnet::IpNet;

use super::groups::Groups;
use super::node_rules;
use super::vpc::ClusterVpc;
use crate::model::facts::{Peer, Rule};
use crate::model::words::{list, list_all};
use crate::model::{AwsStep, FaultKind, Step};
use crate::parts::cluster;
use crate::parts::context::Context;
use crate::parts::part::Part;
use crate::status::{Problem, Reason, WarningReason};

pub fn plan(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    vpc: &ClusterVpc<'_>,
    groups: &mut Groups,
    status: &mut EfsStorageStatus,
) -> Result<(), Problem> {
    let allow = &cx.spec.network.allow;
    let (mut wanted, present) = (listed(cx, vpc)?, groups.present_rules());
    warn_if_open(part, &wanted);
    if allow.nodes() && !allow.vpc() {
        match part.section(|part| node_rules::plan(cx, part, vpc, &wanted, &present, status)) {
            Some(peers) => wanted.extend(peers.into_iter().map(Rule::nfs)),
            None => {
                (groups.are_nodes_unread, groups.removal_gate) =
                    (true, Some("the nodes' groups to be read"))
            }
        }
    } else {
        status.node_security_group_ids.clear();
    }
    authorize(
        part,
        vpc,
        groups,
        wanted.difference(&present).cloned().collect(),
    );
    groups.own_rules = Some(wanted);
    Ok(())
}

/// All that `network.allow` asks for, but for `nodes`.
fn listed(cx: &Context<'_>, vpc: &ClusterVpc<'_>) -> Result<BTreeSet<Rule>, Problem> {
    let allow = &cx.spec.network.allow;
    let ranges = vpc.vpc.cidrs.iter().filter(|_| allow.vpc());
    let mut peers: Vec<Peer> = ranges.map(|cidr| Peer::Cidr(cidr.trunc())).collect();
    for text in &allow.cidrs {
        let cidr = (text.trim().parse::<IpNet>())
            .or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
        let cidr = cidr.map_err(|_| {
            let message = format!(
                "{text:?} in network.allow.cidrs is not a CIDR. Write it as in 10.0.0.0/16."
            );
            Problem::stalled(Reason::InvalidSpec, message)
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

fn warn_if_open(part: &mut Part<'_>, rules: &BTreeSet<Rule>) {
    let open = list(
        rules
            .iter()
            .filter(|it| it.is_for_everyone())
            .map(|it| &it.peer),
    );
    if !open.is_empty() {
        let message = format!(
            "network.allow.cidrs holds {open}, so whatever has a route to the VPC can connect. List the clients' ranges or groups instead."
        );
        part.warn(WarningReason::OpenToEveryone, message);
    }
}

/// New rules go in before old ones come out.
fn authorize(part: &mut Part<'_>, vpc: &ClusterVpc<'_>, groups: &mut Groups, new: Vec<Rule>) {
    // AWS refuses a whole request over one unknown id, so each id has its own.
    let is_cidr = |rule: &Rule| matches!(rule.peer, Peer::Cidr(_));
    let (cidrs, ids): (Vec<_>, Vec<_>) = new.into_iter().partition(is_cidr);
    let requests = ids.into_iter().map(|rule| vec![rule]).chain([cidrs]);
    for rules in requests.filter(|rules| !rules.is_empty()) {
        let note = format!("{} can then connect", who(vpc, &rules));
        let group_id = groups.own_id().to_owned();
        let step = Step::from(AwsStep::AuthorizeIngress { group_id, rules });
        groups.is_refused |= (part.fault_of(&step)).is_some_and(|it| {
            matches!(
                it.kind,
                FaultKind::Refused | FaultKind::Quota | FaultKind::Denied
            )
        });
        groups.removal_gate.get_or_insert("the new rules");
        part.require(step, groups.create_gate).note = Some(note);
    }
}

/// The clients that rules are about, in words.
pub fn who(vpc: &ClusterVpc<'_>, rules: &[Rule]) -> String {
    list_all(rules.iter().map(|rule| match &rule.peer {
        _ if rule.is_for_everyone() => "whatever has a route to the VPC".to_owned(),
        Peer::Cidr(cidr) if vpc.vpc.cidrs.contains(cidr) => {
            format!("every host of the VPC in {cidr}")
        }
        Peer::Cidr(cidr) => format!("every host in {cidr}"),
        Peer::Group(id) => format!("the members of {id}"),
        Peer::PrefixList(id) => format!("every host in the ranges of {id}"),
    }))
}
