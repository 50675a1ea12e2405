//! The security groups that mount targets should have: our own, or those that the spec names.

use std::collections::BTreeSet;
use std::sync::Arc;

use efs_operator_crd::EfsStorageStatus;

use super::groups::Groups;
use super::rules;
use super::vpc::ClusterVpc;
use crate::model::facts::SecurityGroup;
use crate::model::words::list;
use crate::model::{AwsStep, Observed, Resource, names};
use crate::parts::context::Context;
use crate::parts::part::{Gate, Part};
use crate::parts::tags;
use crate::parts::target::Target;
use crate::status::{Problem, Reason};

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
