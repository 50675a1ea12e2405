//! Security groups themselves.

use std::collections::BTreeSet;

use aws_sdk_ec2::types as sdk;
use efs_operator_planner::model::facts::{Peer, Rule, SecurityGroup, Tags};
use efs_operator_planner::model::{Fault, Observed, names};
use ipnet::IpNet;

use super::ingress::{NO_GROUP, rules};
use super::vpc::{PAGE, filter};
use crate::aws::write::{Proven, proven};
use crate::aws::{Aws, tags};

const DESCRIBE: &str = "DescribeSecurityGroups";

impl Aws {
    pub async fn security_group(&self, id: &str) -> Observed<Option<SecurityGroup>> {
        Ok(self.describe_group(id).await?.map(security_group))
    }

    pub async fn describe_group(&self, id: &str) -> Observed<Option<sdk::SecurityGroup>> {
        let reply = self.ec2.find(DESCRIBE, &[NO_GROUP], |ec2| {
            ec2.describe_security_groups().group_ids(id).send()
        });
        let only = |groups: Option<Vec<_>>| groups.into_iter().flatten().next();
        (reply.await?)
            .map(|reply| only(reply.security_groups).ok_or_else(|| self.ec2.unreadable(DESCRIBE)))
            .transpose()
    }

    pub async fn security_group_named(
        &self,
        vpc_id: &str,
        name: &str,
    ) -> Observed<Option<SecurityGroup>> {
        let filters = [("vpc-id", vpc_id), ("group-name", name)];
        Ok(self
            .security_groups_where(&filters)
            .await?
            .into_iter()
            .next())
    }

    pub async fn karpenter_groups(
        &self,
        vpc_id: &str,
        cluster: &str,
    ) -> Observed<BTreeSet<String>> {
        let tag = format!("tag:{}", names::KARPENTER_TAG);
        let groups = self
            .security_groups_where(&[("vpc-id", vpc_id), (&tag, cluster)])
            .await?;
        Ok(groups.into_iter().map(|group| group.id).collect())
    }

    /// The groups that match every one of EC2's filters, such as `("tag:team", "data")`.
    pub async fn security_groups_where(
        &self,
        filters: &[(&str, &str)],
    ) -> Observed<Vec<SecurityGroup>> {
        let filters: Vec<_> = filters
            .iter()
            .map(|(name, value)| filter(name, value))
            .collect();
        let listed = self.ec2.list(
            DESCRIBE,
            &[],
            |ec2, token| {
                ec2.describe_security_groups()
                    .set_filters(Some(filters.clone()))
                    .max_results(PAGE)
                    .set_next_token(token)
                    .send()
            },
            |page| (page.security_groups.unwrap_or_default(), page.next_token),
        );
        Ok(listed.await?.into_iter().map(security_group).collect())
    }

    pub async fn create_security_group(
        &self,
        vpc_id: &str,
        name: &str,
        description: &str,
        tags: &Tags,
    ) -> Result<Proven, Fault> {
        let operation = "CreateSecurityGroup";
        let tagging = sdk::TagSpecification::builder()
            .resource_type(sdk::ResourceType::SecurityGroup)
            .set_tags(tags::for_ec2(tags))
            .build();
        let reply = self.ec2.call(operation, |ec2| {
            ec2.create_security_group()
                .vpc_id(vpc_id)
                .group_name(name)
                .description(description)
                .tag_specifications(tagging.clone())
                .send()
        });
        let id = reply
            .await?
            .group_id
            .ok_or_else(|| self.ec2.unreadable(operation))?;
        // In a VPC with IPv6 it has a second egress rule, which the next read shows.
        let all_ipv4 = Rule {
            protocol: "-1".to_owned(),
            ports: None,
            peer: Peer::Cidr(IpNet::default()),
        };
        let group = SecurityGroup {
            id: id.clone(),
            vpc_id: vpc_id.to_owned(),
            ingress: BTreeSet::new(),
            egress: [all_ipv4].into(),
            tags: tags.clone(),
        };
        Ok(vec![proven!(
            SecurityGroupNamed {
                vpc_id: vpc_id,
                name: name
            } = Some(group)
        )])
    }

    pub async fn delete_security_group(&self, id: &str) -> Result<(), Fault> {
        let reply = self.ec2.remove("DeleteSecurityGroup", &[NO_GROUP], |ec2| {
            ec2.delete_security_group().group_id(id).send()
        });
        reply.await
    }
}

fn security_group(described: sdk::SecurityGroup) -> SecurityGroup {
    SecurityGroup {
        ingress: rules(described.ip_permissions()),
        egress: rules(described.ip_permissions_egress()),
        id: described.group_id.unwrap_or_default(),
        vpc_id: described.vpc_id.unwrap_or_default(),
        tags: tags::from_ec2(described.tags),
    }
}
