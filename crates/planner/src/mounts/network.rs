//! Whether a node reaches port 2049 of the mount target that a mount goes to.

use std::collections::BTreeSet;
use std::net::IpAddr;

use efs_operator_crd::IpAddressType;

use super::{Answer, Nodes, Route};
use crate::model::Observed;
use crate::model::facts::{Node, Peer, Rule};

/// A mount target, with the inbound rules of all its security groups.
#[derive(Clone, Debug, Default)]
pub struct MountTargetAccess {
    pub zone: String,
    /// Empty for one that is still to be made.
    pub addresses: Vec<IpAddr>,
    pub ip_address_type: IpAddressType,
    pub rules: BTreeSet<Rule>,
}

/// A file system's mount targets, as they are or as they are planned.
pub struct Network<'a> {
    pub nodes: &'a Nodes<'a>,
    pub mount_targets: Vec<MountTargetAccess>,
}

impl Network<'_> {
    pub fn mount_target(&self, route: &Route, node: &Node) -> Observed<Option<&MountTargetAccess>> {
        let zone = self.nodes.zone_of(node)?;
        let mut all = self.mount_targets.iter();
        Ok(all.find(|it| route.leads_to(zone.as_deref(), &it.zone, &it.addresses)))
    }

    pub fn reach(&self, route: &Route, node: &Node) -> Observed<Answer> {
        let Some(target) = self.mount_target(route, node)? else {
            let is_lost = *route == Route::OwnZone && self.nodes.zone_of(node)?.is_none();
            return Ok(if is_lost { Answer::Unknown } else { Answer::No });
        };
        let is_usable = |address: &IpAddr| match target.ip_address_type {
            IpAddressType::IPv4 => address.is_ipv4(),
            IpAddressType::IPv6 => address.is_ipv6(),
            IpAddressType::DualStack => true,
        };
        let addresses: Vec<_> = node.addresses.iter().copied().filter(is_usable).collect();
        admits(&target.rules, &addresses, || self.nodes.groups_of(node))
    }

    pub fn might_lose(&self, after: &Network<'_>, route: &Route, node: &Node) -> Observed<bool> {
        let (old, new) = (self.reach(route, node)?, after.reach(route, node)?);
        if (old, new) != (Answer::Unknown, Answer::Unknown) {
            return Ok(new < old);
        }
        // Any of the lists may be the one that holds the node.
        let old = prefix_lists(self.mount_target(route, node)?);
        Ok(!old.is_subset(&prefix_lists(after.mount_target(route, node)?)))
    }
}

fn prefix_lists(target: Option<&MountTargetAccess>) -> BTreeSet<&Peer> {
    let rules = target.into_iter().flat_map(|it| &it.rules);
    let peers = rules.filter(|it| it.covers_nfs()).map(|it| &it.peer);
    peers
        .filter(|it| matches!(it, Peer::PrefixList(_)))
        .collect()
}

/// Whether rules let NFS through for a peer. Its groups cost a read, so they are asked for last.
pub fn admits<'a>(
    rules: &BTreeSet<Rule>,
    addresses: &[IpAddr],
    groups: impl Fn() -> Observed<Option<&'a [String]>>,
) -> Observed<Answer> {
    let mut best = Answer::No;
    // A set of rules has the ranges of each port before its groups.
    for rule in rules.iter().filter(|rule| rule.covers_nfs()) {
        let is_admitted = match &rule.peer {
            // An IPv6 node lists only that address, though it may have the other kind too.
            Peer::Cidr(_) if addresses.is_empty() => None,
            Peer::Cidr(cidr) => Some(addresses.iter().any(|it| cidr.contains(it))),
            Peer::Group(id) => groups()?.map(|groups| groups.contains(id)),
            Peer::PrefixList(_) => None,
        };
        best = best.max(is_admitted.into());
        if best == Answer::Yes {
            break;
        }
    }
    Ok(best)
}
