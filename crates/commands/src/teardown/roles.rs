//! A deleted cluster's IAM roles: the driver's, and the one that `bootstrap` made.

use std::collections::BTreeSet;

use super::plan::{Removal, Teardown};
use crate::bootstrap::role::POLICY_NAME;
use efs_operator_planner::iam::arn::driver_policy_arn;
use efs_operator_planner::iam::{Arn, document};
use efs_operator_planner::model::facts::Role;
use efs_operator_planner::model::words::list;
use efs_operator_planner::model::{AwsStep, Observed, Settings, World, names};

pub fn remove(world: &World<'_>, settings: &Settings, plan: &mut Teardown) -> Observed<()> {
    let (cluster, region) = (&settings.cluster_name, &settings.region);
    let mut providers = BTreeSet::new();
    for name in [names::driver_role, names::operator_role].map(|name| name(cluster, region)) {
        if let Some(role) = &*world.role(&name)?
            && names::belongs_to_cluster(&role.tags, cluster)
        {
            providers.extend(trusted_providers(role));
            remove_role(world, name, plan)?;
        }
    }
    for arn in providers {
        if let Some(provider) = &*world.oidc_provider(&arn)?
            && names::belongs_to_cluster(&provider.tags, cluster)
        {
            plan.kept.push(format!(
                "The OIDC provider, as other roles may trust it. To remove it: aws iam delete-open-id-connect-provider --open-id-connect-provider-arn {arn}"
            ));
        }
    }
    Ok(())
}

fn trusted_providers(role: &Role) -> Vec<String> {
    let mut providers = Vec::new();
    for statement in document::statements(&role.trust_policy).unwrap_or_default() {
        let meaning = document::meaning(&statement, None);
        let federated = document::values(&meaning, &["principal", "federated"]);
        let is_provider = |arn: &&str| {
            Arn::parse_iam(arn).is_some_and(|arn| arn.id_of("oidc-provider").is_some())
        };
        providers.extend(federated.filter(is_provider).map(str::to_owned));
    }
    providers
}

fn remove_role(world: &World<'_>, role: String, plan: &mut Teardown) -> Observed<()> {
    let (attached, inline) = (world.attached_policies(&role), world.inline_policies(&role));
    let driver_policy = driver_policy_arn(&world.account()?.partition);
    let (attached, inline) = (attached?, inline?);
    let foreign: Vec<&String> = (attached.iter().filter(|arn| **arn != driver_policy))
        .chain(inline.iter().filter(|name| *name != POLICY_NAME))
        .collect();
    if !foreign.is_empty() {
        plan.kept.push(format!(
            "The role {role}, as someone gave it the policy {}.",
            list(foreign)
        ));
        return Ok(());
    }
    for policy_arn in attached.iter().cloned() {
        let role = role.clone();
        plan.add(AwsStep::DetachPolicy { role, policy_arn }, true);
    }
    for name in inline.iter().cloned() {
        let role = role.clone();
        plan.add(Removal::DeleteInlinePolicy { role, name }, true);
    }
    let is_empty = attached.is_empty() && inline.is_empty();
    plan.add(AwsStep::DeleteRole { name: role }, is_empty);
    Ok(())
}
