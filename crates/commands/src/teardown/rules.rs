//! Rules for groups of nodes that have gone. AWS refuses to delete a group that a rule names, so
//! they would stop the cluster's own deletion from finishing.

use super::plan::Teardown;
use efs_operator_planner::model::facts::{Peer, SecurityGroup};
use efs_operator_planner::model::{AwsStep, Observed, World, names};

pub fn revoke_lapsed(
    world: &World<'_>,
    cluster: &str,
    groups: &[SecurityGroup],
    plan: &mut Teardown,
) -> Observed<()> {
    for group in groups
        .iter()
        .filter(|it| names::belongs_to_cluster(&it.tags, cluster))
    {
        let group_id = group.id.clone();
        if plan.holds(&AwsStep::DeleteSecurityGroup { group_id }.into()) {
            continue;
        }
        for rule in &group.ingress {
            if let Peer::Group(id) = &rule.peer
                && world
                    .security_group(id)?
                    .iter()
                    .any(|it| names::is_for_nodes(&it.tags, cluster))
                && world.group_interfaces(id)?.is_empty()
            {
                let step = AwsStep::RevokeIngress {
                    group_id: group.id.clone(),
                    rules: vec![rule.clone()],
                };
                plan.add(step, true).note = Some(format!("no node has {id} any more"));
            }
        }
    }
    Ok(())
}
