//! What `network.allow.nodes` admits: the least that lets every node in, however it was made.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use efs_operator_crd::EfsStorageStatus;

use super::vpc::ClusterVpc;
use crate::model::facts::{Node, Peer, Rule};
use crate::model::words::list;
use crate::model::{Observed, names};
use crate::mounts::{Answer, admits};
use crate::parts::cluster;
use crate::parts::context::Context;
use crate::parts::part::Part;
use crate::status::{Problem, WarningReason};

/// What admits some nodes.
#[derive(Default)]
pub struct Cover<'a> {
    pub groups: BTreeSet<String>,
    /// The nodes that have no group that may be chosen.
    pub untagged: Vec<&'a Node>,
}

/// `listed` are the spec's other rules, and `present` those that the group has now.
pub fn plan(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    vpc: &ClusterVpc<'_>,
    listed: &BTreeSet<Rule>,
    present: &BTreeSet<Rule>,
    status: &mut EfsStorageStatus,
) -> Result<BTreeSet<Peer>, Problem> {
    let mut peers: BTreeSet<Peer> = always_admitted(cx, vpc)?
        .into_iter()
        .map(Peer::Group)
        .collect();
    let rules = peers
        .iter()
        .cloned()
        .map(Rule::nfs)
        .chain(listed.iter().cloned())
        .collect();
    let mut others = Vec::new();
    for node in vpc.nodes.iter() {
        if admits(&rules, &node.addresses, || vpc.nodes.groups_of(node))? != Answer::Yes {
            others.push(node);
        }
    }
    let is_present = |id: &str| present.contains(&Rule::nfs(Peer::Group(id.to_owned())));
    let Cover {
        mut groups,
        untagged,
    } = cover(cx, vpc, &others, is_present)?;

    // An instance has its group before it joins, and after it leaves. Once none has it, the rule
    // would only stop the group from being deleted.
    for id in &cx.previous.node_security_group_ids {
        if !groups.contains(id)
            && is_present(id)
            && is_for_nodes(cx, id)?
            && !cx.world.group_interfaces(id)?.is_empty()
        {
            groups.insert(id.clone());
        }
    }
    let subnets = subnets_of(vpc, &untagged)?;
    if !subnets.is_empty() {
        let message = format!(
            "{} has no security group that is tagged for this cluster, so every host in {} is admitted. Tag a group that only nodes have with the key {}, or list it in network.allow.securityGroupIds.",
            list(untagged.iter().map(|node| &node.name)),
            list(&subnets),
            names::kubernetes_cluster_tag(&cx.settings.cluster_name),
        );
        part.warn(WarningReason::SubnetAdmitted, message);
    }
    status.node_security_group_ids = groups.iter().cloned().collect();
    peers.extend(groups.into_iter().map(Peer::Group).chain(subnets));
    Ok(peers)
}

/// The groups that new nodes are known to get, so that those can mount as soon as they start.
fn always_admitted(cx: &Context<'_>, vpc: &ClusterVpc<'_>) -> Result<BTreeSet<String>, Problem> {
    let mut groups = (*cx
        .world
        .karpenter_groups(vpc.id, &cx.settings.cluster_name)?)
    .clone();
    if cx.settings.vpc_id.is_none() {
        groups.extend(cluster::eks(cx.world, cx.settings)?.security_group_id);
    }
    Ok(groups)
}

/// Few groups that cover these nodes. One without the cluster's tag may be on any host, so it is
/// never chosen. A node whose interface has gone needs nothing.
pub fn cover<'a>(
    cx: &Context<'_>,
    vpc: &ClusterVpc<'_>,
    nodes: &[&'a Node],
    is_preferred: impl Fn(&str) -> bool,
) -> Observed<Cover<'a>> {
    let mut alike: BTreeMap<&[String], Vec<&Node>> = BTreeMap::new();
    for node in nodes {
        if let Some(groups) = vpc.nodes.groups_of(node)? {
            alike.entry(groups).or_default().push(node);
        }
    }
    let ids: BTreeSet<&String> = alike.keys().copied().flatten().collect();
    let asked: Vec<_> = ids
        .into_iter()
        .map(|id| Ok((id, is_for_nodes(cx, id)?)))
        .collect();
    let is_tagged: BTreeMap<&String, bool> = asked.into_iter().collect::<Observed<_>>()?;

    let (mut cover, mut choices) = (Cover::default(), Vec::new());
    for (groups, nodes) in alike {
        match BTreeSet::from_iter(groups.iter().filter(|id| is_tagged[id]).map(String::as_str)) {
            tagged if tagged.is_empty() => cover.untagged.extend(nodes),
            tagged => choices.push(tagged),
        }
    }
    cover.groups = fewest(choices, is_preferred)
        .into_iter()
        .map(str::to_owned)
        .collect();
    Ok(cover)
}

/// One of each set of choices: first those that leave no choice, then whichever serves the most.
fn fewest(mut choices: Vec<BTreeSet<&str>>, is_preferred: impl Fn(&str) -> bool) -> BTreeSet<&str> {
    let mut chosen: BTreeSet<&str> = choices
        .iter()
        .filter(|it| it.len() == 1)
        .flatten()
        .copied()
        .collect();
    loop {
        choices.retain(|groups| groups.is_disjoint(&chosen));
        let serves = |id: &str| choices.iter().filter(|groups| groups.contains(id)).count();
        match choices
            .iter()
            .flatten()
            .max_by_key(|id| (serves(id), is_preferred(id), Reverse(**id)))
        {
            Some(best) => chosen.insert(best),
            None => return chosen,
        };
    }
}

/// The ranges of the subnets that hold these nodes.
pub fn subnets_of(vpc: &ClusterVpc<'_>, nodes: &[&Node]) -> Observed<BTreeSet<Peer>> {
    let mut ranges = BTreeSet::new();
    for node in nodes {
        let cidrs = vpc
            .nodes
            .subnet_of(node)?
            .into_iter()
            .flat_map(|it| it.cidrs);
        ranges.extend(cidrs.map(Peer::Cidr));
    }
    Ok(ranges)
}

fn is_for_nodes(cx: &Context<'_>, id: &str) -> Observed<bool> {
    let group = cx.world.security_group(id)?;
    Ok(group
        .iter()
        .any(|it| names::is_for_nodes(&it.tags, &cx.settings.cluster_name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fewest_groups_are_chosen_and_a_tie_keeps_what_is_there() {
        for (choices, preferred, expected) in [
            ("a,shared b,shared c,shared", "", "shared"),
            ("a b", "", "a,b"),
            ("a,b", "", "a"),
            ("a,b", "b", "b"),
            ("a b a,x b,x,y x,a,z", "x", "a,b"),
        ] {
            let sets = choices
                .split(' ')
                .map(|it| it.split(',').collect())
                .collect();
            let chosen = fewest(sets, |id| id == preferred);
            assert_eq!(Vec::from_iter(chosen).join(","), expected, "{choices}");
        }
    }
}
