//! Network ACLs. They keep no state, so the replies need rules of their own.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use super::routes::{Route, range_of};
use crate::checks::exam::{Exam, vpc_id};
use crate::checks::report::{Checked, Findings, doubt};
use crate::checks::{Cause, Verdict};
use crate::model::facts::NetworkAcl;
use crate::model::names::NFS_PORT;
use crate::model::words::list;

const REQUESTS: (i32, i32) = (NFS_PORT, NFS_PORT);
/// Linux's ephemeral ports.
const REPLIES: (i32, i32) = (32768, 60999);
/// The number of the rule that denies whatever no other has matched.
const LAST_RULE: i32 = 32767;

pub fn check(exam: &Exam<'_>, found: &mut Findings, _: &str, routes: &[Route]) -> Checked {
    let by_hand = |message| doubt(message, "Check its network ACL by hand.");
    let mut blocked: BTreeMap<_, Vec<&String>> = BTreeMap::new();
    let vpc_id = vpc_id(exam)?;
    let subnets = exam.world.subnets(&vpc_id)?;
    for route in routes {
        let own = (subnets.iter().find(|it| it.holds(&[route.from])))
            .ok_or_else(|| by_hand(format!("No subnet of the VPC holds {}.", route.node.name)));
        // Traffic within a subnet meets no ACL.
        let Some(own) = (found.known(own)).filter(|own| own.id != route.target.subnet_id) else {
            continue;
        };
        let acls = exam.world.network_acls(&vpc_id)?;
        if acls.iter().all(|acl| is_open(acl, route.from)) {
            continue;
        }
        for (subnet, egress, peer, ports) in [
            (&own.id, true, route.to, REQUESTS),
            (&route.target.subnet_id, false, route.from, REQUESTS),
            (&route.target.subnet_id, true, route.from, REPLIES),
            (&own.id, false, route.to, REPLIES),
        ] {
            let acl = (acls.iter().find(|acl| acl.subnet_ids.contains(subnet)))
                .ok_or_else(|| by_hand(format!("The ACL of {subnet} cannot be seen.")))?;
            let Some((rule, verdict)) = denial(acl, egress, peer, ports) else {
                continue;
            };
            let (id, (first, last), range) = (&acl.id, ports, range_of(exam, peer));
            let way = if egress { "egress" } else { "ingress" };
            let is_free = |number: &i32| {
                (acl.entries.iter()).all(|it| (it.number, it.egress) != (*number, egress))
            };
            let cure = match (1..rule.min(LAST_RULE)).rev().find(is_free) {
                Some(number) => format!(
                    "`aws ec2 create-network-acl-entry --network-acl-id {id} --{way} --rule-number {number} --protocol tcp --port-range From={first},To={last} --{}cidr-block {range} --rule-action allow`",
                    if peer.is_ipv6() { "ipv6-" } else { "" }
                ),
                None => format!(
                    "Give the {way} rule {rule} of {id} a higher number, and run this again."
                ),
            };
            let what = match (ports, verdict) {
                (REQUESTS, _) => "TCP 2049",
                (_, Verdict::Fault) => "the replies, to TCP 32768-60999,",
                _ => "some replies, to TCP 32768-60999,",
            };
            let denies = format!("The {way} rule {rule} of {id} denies {what}");
            let nodes = blocked.entry((denies, verdict, cure)).or_default();
            nodes.push(&route.node.name);
        }
    }
    for ((denies, verdict, cure), nodes) in blocked {
        let message = format!("{denies} between {} and the mount target.", list(&nodes));
        found.add(verdict, Cause::NetworkAclBlocks, message, cure);
        found.stop(nodes.into_iter().filter(|_| verdict == Verdict::Fault));
    }
    Ok(())
}

/// Most are, which spares a large cluster the search for each node.
fn is_open(acl: &NetworkAcl, like: IpAddr) -> bool {
    [true, false].into_iter().all(|egress| {
        let mut entries = acl.entries.iter();
        let first =
            entries.find(|it| it.egress == egress && it.cidr.addr().is_ipv4() == like.is_ipv4());
        first.is_some_and(|it| {
            it.allows && it.cidr.prefix_len() == 0 && it.tcp_ports == Some((0, 65535))
        })
    })
}

/// The first rule that denies any of the ports: a fault if none of them gets through.
fn denial(
    acl: &NetworkAcl,
    egress: bool,
    peer: IpAddr,
    (first, last): (i32, i32),
) -> Option<(i32, Verdict)> {
    let entries = || {
        (acl.entries.iter())
            .filter(|entry| entry.egress == egress && entry.cidr.contains(&peer))
            .filter_map(|entry| Some((entry, entry.tcp_ports?)))
    };
    // The outcome can change only where a rule's ports begin or end.
    let edges = entries().flat_map(|(_, (from, to))| [from, to.saturating_add(1)]);
    let ports: BTreeSet<i32> = (edges.chain([first]))
        .filter(|port| (first..=last).contains(port))
        .collect();
    let denying = |port: &i32| match entries().find(|(_, (from, to))| (from..=to).contains(&port)) {
        Some((entry, _)) => (!entry.allows).then_some(entry.number),
        None => Some(LAST_RULE),
    };
    let rules: Vec<i32> = ports.iter().filter_map(denying).collect();
    let verdict = match rules.len() == ports.len() {
        true => Verdict::Fault,
        false => Verdict::Warning,
    };
    Some((rules.into_iter().min()?, verdict))
}
