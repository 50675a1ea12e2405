//! The mount targets' rules as they are and as they will be, and whether those admit the nodes.

use std::collections::BTreeSet;

use super::coverage::Placement;
use super::groups::Groups;
use super::node_rules;
use super::vpc::ClusterVpc;
use crate::model::facts::{MountTarget, Node, Rule};
use crate::model::words::{list, list_all};
use crate::model::{Observed, names};
use crate::mounts::{Answer, MountTargetAccess, Network, Route};
use crate::parts::context::Context;
use crate::parts::part::Part;
use crate::status::{Reason, WarningReason};

pub struct Access<'a> {
    pub cx: &'a Context<'a>,
    pub vpc: &'a ClusterVpc<'a>,
    pub groups: &'a Groups,
    pub placements: &'a [Placement],
}

impl<'a> Access<'a> {
    pub fn present(&self) -> Observed<Network<'a>> {
        self.present_with(&self.groups.present_rules())
    }

    /// As it is now, but for the rules of our group.
    pub fn present_with(&self, own_rules: &BTreeSet<Rule>) -> Observed<Network<'a>> {
        let existing = self
            .placements
            .iter()
            .filter(|it| it.mount_target.is_some());
        self.network(existing.map(|it| (it, &it.present)), own_rules)
    }

    pub fn planned(&self) -> Observed<Network<'a>> {
        let own_rules =
            (self.groups.own_rules.clone()).unwrap_or_else(|| self.groups.present_rules());
        self.network(
            self.placements.iter().map(|it| (it, &it.planned)),
            &own_rules,
        )
    }

    fn network(
        &self,
        placements: impl Iterator<Item = (&'a Placement, &'a BTreeSet<String>)>,
        own_rules: &BTreeSet<Rule>,
    ) -> Observed<Network<'a>> {
        let mut mount_targets = Vec::new();
        for (placement, group_ids) in placements {
            let mut rules = BTreeSet::new();
            for id in group_ids {
                if id == self.groups.own_id() {
                    rules.extend(own_rules.iter().cloned());
                } else if let Some(group) = &*self.cx.world.security_group(id)? {
                    rules.extend(group.ingress.iter().cloned());
                }
            }
            mount_targets.push(MountTargetAccess {
                zone: placement.zone.clone(),
                addresses: placement
                    .mount_target
                    .iter()
                    .flat_map(MountTarget::addresses)
                    .collect(),
                ip_address_type: placement.ip_address_type,
                rules,
            });
        }
        Ok(Network {
            nodes: self.vpc.nodes,
            mount_targets,
        })
    }

    /// Warns of nodes that a mount target refuses, and stalls if that is all of them.
    pub fn check(&self, part: &mut Part<'_>, network: &Network<'_>) -> Observed<()> {
        // What was not read may hold the very rule that admits them.
        if !self.cx.serves_pods() || self.groups.are_nodes_unread {
            return Ok(());
        }
        let (mut refused, mut any_admitted) = (Vec::new(), false);
        for node in self.vpc.nodes.iter() {
            // A zone without a mount target is reported as such.
            if network.mount_target(&Route::OwnZone, node)?.is_some() {
                match network.reach(&Route::OwnZone, node)? {
                    Answer::No => refused.push(node),
                    Answer::Unknown | Answer::Yes => any_admitted = true,
                }
            }
        }
        if refused.is_empty() {
            return Ok(());
        }
        let message = format!(
            "The mount targets' security groups do not admit {}, so mounts there hang. {}",
            list(refused.iter().map(|node| &node.name)),
            self.cure(&refused)?
        );
        if !any_admitted {
            part.stall(Reason::NodesNotAdmitted, message.clone());
        }
        part.warn(WarningReason::NodesNotAdmitted, message);
        Ok(())
    }

    /// What would admit these nodes.
    pub fn cure(&self, nodes: &[&Node]) -> Observed<String> {
        if self.groups.own_rules.is_some() {
            return Ok(
                "Write network.allow.nodes: true, or list their ranges or groups there.".to_owned(),
            );
        }
        let attached: BTreeSet<&String> =
            self.placements.iter().flat_map(|it| &it.planned).collect();
        for id in &attached {
            if let Some(group) = &*self.cx.world.security_group(id)?
                && let Some(cluster) = group.tags.get(names::CLUSTER_TAG)
                && let Some(owner) = group.tags.get(names::STORAGE_TAG)
            {
                return Ok(format!(
                    "In the EfsStorage {owner} of the cluster {cluster}, add {} under network.allow.",
                    self.lines_that_admit(nodes)?
                ));
            }
        }
        Ok(format!("Admit TCP 2049 from them in {}.", list(attached)))
    }

    fn lines_that_admit(&self, nodes: &[&Node]) -> Observed<String> {
        let cover = node_rules::cover(self.cx, self.vpc, nodes, |_| false)?;
        let ranges = node_rules::subnets_of(self.vpc, &cover.untagged)?;
        let lists = [
            ("securityGroupIds", Vec::from_iter(cover.groups)),
            (
                "cidrs",
                ranges.iter().map(|it| format!("\"{it}\"")).collect(),
            ),
        ];
        let lists = lists.iter().filter(|(_, entries)| !entries.is_empty());
        Ok(
            match list_all(lists.map(|(key, entries)| format!("`{key}: [{}]`", entries.join(", "))))
            {
                lines if lines.is_empty() => "their ranges or groups".to_owned(),
                lines => lines,
            },
        )
    }
}
