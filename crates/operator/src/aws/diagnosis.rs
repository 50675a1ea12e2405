//! The reads that only check: network ACLs, prefix lists and IAM's simulator.

use aws_sdk_ec2::types as ec2;
use aws_sdk_iam::types as iam;
use efs_operator_planner::model::Observed;
use efs_operator_planner::model::facts::{AclEntry, Decision, Evaluation, NetworkAcl};
use ipnet::IpNet;
use serde_json::{Map, Value};

use super::Aws;
use super::ec2::vpc::{PAGE, filter};

impl Aws {
    pub(super) async fn network_acls(&self, vpc_id: &str) -> Observed<Vec<NetworkAcl>> {
        let listed = self.ec2.list(
            "DescribeNetworkAcls",
            &[],
            |ec2, token| {
                ec2.describe_network_acls()
                    .filters(filter("vpc-id", vpc_id))
                    .max_results(PAGE)
                    .set_next_token(token)
                    .send()
            },
            |page| {
                let acls = page.network_acls.into_iter().flatten();
                (acls.map(network_acl).collect(), page.next_token)
            },
        );
        listed.await
    }

    pub(super) async fn prefix_list(&self, id: &str) -> Observed<Vec<IpNet>> {
        let listed = self.ec2.list(
            "GetManagedPrefixListEntries",
            &[],
            |ec2, token| {
                ec2.get_managed_prefix_list_entries()
                    .prefix_list_id(id)
                    .set_next_token(token)
                    .send()
            },
            |page| {
                let entries = page.entries.into_iter().flatten();
                let cidrs = entries.filter_map(|entry| entry.cidr?.parse().ok());
                (cidrs.collect(), page.next_token)
            },
        );
        listed.await
    }

    pub(super) async fn evaluations(
        &self,
        role_arn: &str,
        actions: &str,
        resource: &str,
        context: &str,
    ) -> Observed<Vec<Evaluation>> {
        let operation = "SimulatePrincipalPolicy";
        let context: Map<String, Value> = serde_json::from_str(context).unwrap_or_default();
        let entries: Vec<_> = context.iter().map(context_entry).collect();
        let reply = self.iam.call(operation, |iam| {
            iam.simulate_principal_policy()
                .policy_source_arn(role_arn)
                .set_action_names(Some(actions.split(',').map(str::to_owned).collect()))
                .resource_arns(resource)
                .set_context_entries(Some(entries.clone()))
                .send()
        });
        let results = reply.await?.evaluation_results.unwrap_or_default();
        if results.len() != actions.split(',').count() {
            return Err(self.iam.unreadable(operation));
        }
        let evaluation = |it: iam::EvaluationResult| Evaluation {
            decision: decision(&it),
            action: it.eval_action_name,
            missing_keys: it.missing_context_values.unwrap_or_default(),
        };
        Ok(results.into_iter().map(evaluation).collect())
    }
}

fn network_acl(described: ec2::NetworkAcl) -> NetworkAcl {
    let mut entries: Vec<_> = described.entries().iter().filter_map(acl_entry).collect();
    entries.sort_by_key(|entry| entry.number);
    let associations = described.associations.into_iter().flatten();
    NetworkAcl {
        id: described.network_acl_id.unwrap_or_default(),
        subnet_ids: associations.filter_map(|it| it.subnet_id).collect(),
        entries,
    }
}

fn acl_entry(entry: &ec2::NetworkAclEntry) -> Option<AclEntry> {
    Some(AclEntry {
        number: entry.rule_number?,
        egress: entry.egress?,
        allows: entry.rule_action == Some(ec2::RuleAction::Allow),
        cidr: entry
            .cidr_block()
            .or(entry.ipv6_cidr_block())?
            .parse()
            .ok()?,
        tcp_ports: match entry.protocol()? {
            "-1" => Some((0, u16::MAX.into())),
            "6" => entry
                .port_range()
                .and_then(|range| range.from.zip(range.to)),
            _ => None,
        },
    })
}

fn context_entry((key, value): (&String, &Value)) -> iam::ContextEntry {
    let (type_, values) = match value {
        Value::Array(values) => (iam::ContextKeyTypeEnum::StringList, &values[..]),
        value => (iam::ContextKeyTypeEnum::String, std::slice::from_ref(value)),
    };
    let values = values.iter().filter_map(Value::as_str).map(str::to_owned);
    iam::ContextEntry::builder()
        .context_key_name(key)
        .context_key_type(type_)
        .set_context_key_values(Some(values.collect()))
        .build()
}

fn decision(result: &iam::EvaluationResult) -> Decision {
    let (organization, boundary) = (
        result.organizations_decision_detail(),
        result.permissions_boundary_decision_detail(),
    );
    match result.eval_decision {
        iam::PolicyEvaluationDecisionType::Allowed => Decision::Allowed,
        _ if organization.is_some_and(|it| !it.allowed_by_organizations) => {
            Decision::DeniedByOrganization
        }
        iam::PolicyEvaluationDecisionType::ExplicitDeny => Decision::DeniedByStatement,
        _ if boundary.is_some_and(|it| !it.allowed_by_permissions_boundary) => {
            Decision::OutsideBoundary
        }
        _ => Decision::NotGranted,
    }
}
