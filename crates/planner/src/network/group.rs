//! The security groups that mount targets should have: our own, or those that the spec names.

use std::collections::BTreeSet;
use std::sync::Arc;

use efs_operator_crd::EfsStorageStatus;

use super::{ClusterVpc, rules};
use crate::context::Context;
use crate::file_system::Target;
use crate::observed::{Rule, SecurityGroup};
use crate::part::{Gate, NEW_GROUP, Part};
use crate::words::list;
use crate::{AwsStep, Observed, Problem, Reason, Resource, names, tags};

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
    /// What taking a rule or a group away waits for.
    pub removal_gate: Gate<'static>,
    /// AWS has refused a new rule, so that wait may be long.
    pub is_refused: bool,
    /// So `own_rules` may lack what the nodes need.
    pub are_nodes_unread: bool,
}

impl Groups {
    pub fn own_id(&self) -> &str {
        self.own.as_ref().map_or(NEW_GROUP, |own| &own.id)
    }

    /// The rules that our group has now.
    pub fn present_rules(&self) -> BTreeSet<Rule> {
        self.own
            .as_ref()
            .map(|own| own.ingress.clone())
            .unwrap_or_default()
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
    vpc: &ClusterVpc<'_>,
    named: Option<SecurityGroup>,
    status: &mut EfsStorageStatus,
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
        groups.create_gate = check_given(cx, part, vpc.id)?;
        groups.removal_gate = groups.create_gate;
        status.node_security_group_ids.clear();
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

    match &groups.own {
        None => {
            part.require(creation(cx, vpc.id), None);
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
    groups.wanted = BTreeSet::from([groups.own_id().to_owned()]);
    rules::plan(cx, part, vpc, &mut groups, status)?;
    Ok(groups)
}

fn creation(cx: &Context<'_>, vpc_id: &str) -> AwsStep {
    let (cluster, storage) = (&cx.settings.cluster_name, cx.name);
    AwsStep::CreateSecurityGroup {
        vpc_id: vpc_id.to_owned(),
        name: names::security_group(cluster, storage),
        description: format!("NFS access to the EfsStorage {storage} of the cluster {cluster}"),
        tags: tags::for_storage(cx),
    }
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
