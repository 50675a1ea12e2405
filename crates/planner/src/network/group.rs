//! The security groups that mount targets should have: our own, or those that the spec names.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use efs_operator_crd::EfsStorageStatus;
use ipnet::IpNet;

use super::access;
use super::mount_targets::Coverage;
use super::zones::Zone;
use crate::context::Context;
use crate::file_system::Target;
use crate::observed::{Node, Peer, Rule, SecurityGroup, Vpc};
use crate::part::{Gate, NEW_GROUP, Part};
use crate::problem::GROUP_IN_USE;
use crate::words::{list, list_all};
use crate::{
    AwsStep, Observed, Problem, Reason, Resource, Step, WarningReason, cluster, names, tags,
};

#[derive(Default)]
pub struct Groups {
    /// Our group, if it exists, whether or not it is still wanted.
    pub own: Option<SecurityGroup>,
    /// The rules that our group is getting, if it is wanted.
    pub own_rules: Option<BTreeSet<Rule>>,
    /// What every mount target should have. Empty on a borrowed file system.
    pub wanted: BTreeSet<String>,
    /// What creating a mount target waits for.
    pub create_gate: Gate<'static>,
    /// What changing the groups of a mount target in use waits for.
    pub swap_gate: Gate<'static>,
}

impl Groups {
    pub fn own_id(&self) -> &str {
        self.own.as_ref().map_or(NEW_GROUP, |own| &own.id)
    }
}

/// The group with our name, which is ours only if it also has our tags.
pub fn own_group(cx: &Context<'_>, vpc_id: &str) -> Observed<Option<SecurityGroup>> {
    cx.world
        .security_group_named(
            vpc_id,
            &names::security_group(&cx.settings.cluster_name, cx.name),
        )
        .map(Arc::unwrap_or_clone)
}

pub fn plan(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: &Target,
    (vpc_id, vpc): (&str, &Vpc),
    named: Option<SecurityGroup>,
    zones: &[Zone<'_>],
) -> Result<Groups, Problem> {
    let mut groups = Groups {
        own: named.clone().filter(|group| cx.owns(&group.tags)),
        ..Groups::default()
    };
    if !target.ours {
        return Ok(groups);
    }
    if !cx.spec.network.security_group_ids.is_empty() {
        groups.wanted = cx.spec.network.security_group_ids.iter().cloned().collect();
        groups.create_gate = check_given(cx, part, vpc_id)?;
        groups.swap_gate = groups.create_gate;
        return Ok(groups);
    }
    if let (Some(foreign), None) = (&named, &groups.own) {
        let (id, cluster) = (&foreign.id, &cx.settings.cluster_name);
        let message = format!(
            "{id} has the operator's name but not its tags. Tag it {}={cluster} and {}={}, or delete it.",
            names::CLUSTER_TAG,
            names::STORAGE_TAG,
            cx.name
        );
        return Err(Problem::stalled(Reason::SecurityGroupConflict, message));
    }

    let rules = wanted_rules(cx, vpc)?;
    match &groups.own {
        None => {
            let name = names::security_group(&cx.settings.cluster_name, cx.name);
            let description = format!(
                "NFS access to the EfsStorage {} of the cluster {}",
                cx.name, cx.settings.cluster_name
            );
            part.require(
                AwsStep::CreateSecurityGroup {
                    vpc_id: vpc_id.to_owned(),
                    name,
                    description,
                    tags: tags::for_storage(cx),
                },
                None,
            );
            groups.create_gate = Some("the security group");
        }
        Some(own) => {
            let resource = Resource::SecurityGroup { id: own.id.clone() };
            tags::converge(
                part,
                resource,
                &own.tags,
                tags::for_storage(cx),
                &cx.previous.managed_tag_keys,
                None,
            );
        }
    }
    groups.swap_gate = converge_rules(cx, part, vpc_id, &groups, &rules, zones);
    groups.wanted = BTreeSet::from([groups.own_id().to_owned()]);
    groups.own_rules = Some(rules);
    Ok(groups)
}

fn check_given(cx: &Context<'_>, part: &mut Part<'_>, vpc_id: &str) -> Observed<Gate<'static>> {
    let found: Vec<_> = cx
        .spec
        .network
        .security_group_ids
        .iter()
        .map(|id| (id, cx.world.security_group(id)))
        .collect();
    let mut unknown = Vec::new();
    for (id, group) in found {
        if group?
            .as_ref()
            .as_ref()
            .is_none_or(|group| group.vpc_id != vpc_id)
        {
            unknown.push(id);
        }
    }
    if unknown.is_empty() {
        return Ok(None);
    }
    part.stall(Reason::SecurityGroupNotFound, format!("The cluster's VPC {vpc_id} has no security group {}. Correct network.securityGroupIds.", list(unknown)));
    Ok(Some("the security groups"))
}

fn wanted_rules(cx: &Context<'_>, vpc: &Vpc) -> Result<BTreeSet<Rule>, Problem> {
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
fn converge_rules(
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

    // AWS refuses a whole request over one unknown id, so each id has its own.
    let (cidrs, ids): (Vec<Rule>, Vec<Rule>) = wanted
        .difference(actual)
        .cloned()
        .partition(|rule| matches!(rule.peer, Peer::Cidr(_)));
    let gate = (!cidrs.is_empty() || !ids.is_empty()).then_some("the new rules");
    for rules in ids
        .into_iter()
        .map(|rule| vec![rule])
        .chain([cidrs])
        .filter(|rules| !rules.is_empty())
    {
        part.require(
            AwsStep::AuthorizeIngress {
                group_id: group_id.to_owned(),
                rules,
            },
            groups.create_gate,
        );
    }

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

/// Lets go of groups that the spec no longer wants, once no mount target has them.
pub fn retire(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    groups: &Groups,
    coverage: &Coverage<'_>,
    status: &mut EfsStorageStatus,
) {
    let is_attached = |id: &String| {
        coverage
            .attached_groups
            .as_ref()
            .is_none_or(|attached| attached.contains(id))
    };
    if !cx.spec.observe_only() {
        let lingering = cx
            .previous
            .managed_security_group_ids
            .iter()
            .filter(|id| is_attached(id));
        let managed: BTreeSet<&String> = cx
            .spec
            .network
            .security_group_ids
            .iter()
            .chain(lingering)
            .collect();
        status.managed_security_group_ids = managed.into_iter().cloned().collect();
    }
    if let Some(own) = groups
        .own
        .as_ref()
        .filter(|own| !groups.wanted.contains(&own.id))
    {
        let gate = is_attached(&own.id).then_some("the mount targets' new groups");
        let step = Step::from(AwsStep::DeleteSecurityGroup {
            group_id: own.id.clone(),
        });
        match part
            .fault_of(&step)
            .filter(|fault| fault.code == GROUP_IN_USE)
        {
            None => drop(part.adjust(step, gate)),
            Some(fault) => {
                part.warn(
                    WarningReason::SecurityGroupInUse,
                    Problem::of_failed_step(&step, fault).message,
                );
                part.keep(step, Some("another try"));
            }
        }
    }
}
