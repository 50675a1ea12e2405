//! Tags, which each service spells its own way.

use std::collections::HashMap;

use aws_sdk_ec2::types::Tag as Ec2Tag;
use aws_sdk_efs::types::Tag as EfsTag;
use aws_sdk_iam::types::Tag as IamTag;
use efs_operator_planner::model::facts::Tags;
use efs_operator_planner::model::{Fault, Resource};

use super::Aws;

impl Aws {
    pub(super) async fn tag(&self, resource: &Resource, tags: &Tags) -> Result<(), Fault> {
        let id = resource.id();
        match resource {
            Resource::FileSystem { .. } | Resource::AccessPoint { .. } => {
                let reply = self.efs.call("TagResource", |efs| {
                    efs.tag_resource()
                        .resource_id(id)
                        .set_tags(for_efs(tags))
                        .send()
                });
                reply.await.map(drop)
            }
            Resource::SecurityGroup { .. } => {
                let reply = self.ec2.call("CreateTags", |ec2| {
                    ec2.create_tags()
                        .resources(id)
                        .set_tags(for_ec2(tags))
                        .send()
                });
                reply.await.map(drop)
            }
            Resource::Role { .. } => {
                let reply = self.iam.call("TagRole", |iam| {
                    iam.tag_role().role_name(id).set_tags(for_iam(tags)).send()
                });
                reply.await.map(drop)
            }
            Resource::OidcProvider { .. } => {
                let reply = self.iam.call("TagOpenIDConnectProvider", |iam| {
                    iam.tag_open_id_connect_provider()
                        .open_id_connect_provider_arn(id)
                        .set_tags(for_iam(tags))
                        .send()
                });
                reply.await.map(drop)
            }
            Resource::Association { .. } => {
                let reply = self.eks.call("TagResource", |eks| {
                    eks.tag_resource()
                        .resource_arn(id)
                        .set_tags(for_eks(tags))
                        .send()
                });
                reply.await.map(drop)
            }
        }
    }

    pub(super) async fn untag(&self, resource: &Resource, keys: &[String]) -> Result<(), Fault> {
        let id = resource.id();
        let named = || Some(keys.to_vec());
        match resource {
            // EC2 would take an empty list to mean every tag.
            _ if keys.is_empty() => Ok(()),
            Resource::FileSystem { .. } | Resource::AccessPoint { .. } => {
                let reply = self.efs.call("UntagResource", |efs| {
                    efs.untag_resource()
                        .resource_id(id)
                        .set_tag_keys(named())
                        .send()
                });
                reply.await.map(drop)
            }
            Resource::SecurityGroup { .. } => {
                let tags: Vec<_> = keys
                    .iter()
                    .map(|key| Ec2Tag::builder().key(key).build())
                    .collect();
                let reply = self.ec2.call("DeleteTags", |ec2| {
                    ec2.delete_tags()
                        .resources(id)
                        .set_tags(Some(tags.clone()))
                        .send()
                });
                reply.await.map(drop)
            }
            Resource::Role { .. } => {
                let reply = self.iam.call("UntagRole", |iam| {
                    iam.untag_role().role_name(id).set_tag_keys(named()).send()
                });
                reply.await.map(drop)
            }
            Resource::OidcProvider { .. } => {
                let reply = self.iam.call("UntagOpenIDConnectProvider", |iam| {
                    iam.untag_open_id_connect_provider()
                        .open_id_connect_provider_arn(id)
                        .set_tag_keys(named())
                        .send()
                });
                reply.await.map(drop)
            }
            Resource::Association { .. } => {
                let reply = self.eks.call("UntagResource", |eks| {
                    eks.untag_resource()
                        .resource_arn(id)
                        .set_tag_keys(named())
                        .send()
                });
                reply.await.map(drop)
            }
        }
    }
}

pub(super) fn from_efs(tags: Vec<EfsTag>) -> Tags {
    tags.into_iter().map(|tag| (tag.key, tag.value)).collect()
}

pub(super) fn from_ec2(tags: Option<Vec<Ec2Tag>>) -> Tags {
    let tags = tags.into_iter().flatten();
    tags.filter_map(|tag| Some((tag.key?, tag.value.unwrap_or_default())))
        .collect()
}

pub(super) fn from_iam(tags: Option<Vec<IamTag>>) -> Tags {
    tags.into_iter()
        .flatten()
        .map(|tag| (tag.key, tag.value))
        .collect()
}

pub(super) fn for_efs(tags: &Tags) -> Option<Vec<EfsTag>> {
    tags.iter()
        .map(|(key, value)| EfsTag::builder().key(key).value(value).build().ok())
        .collect()
}

pub(super) fn for_ec2(tags: &Tags) -> Option<Vec<Ec2Tag>> {
    Some(
        tags.iter()
            .map(|(key, value)| Ec2Tag::builder().key(key).value(value).build())
            .collect(),
    )
}

pub(super) fn for_iam(tags: &Tags) -> Option<Vec<IamTag>> {
    tags.iter()
        .map(|(key, value)| IamTag::builder().key(key).value(value).build().ok())
        .collect()
}

pub(super) fn for_eks(tags: &Tags) -> Option<HashMap<String, String>> {
    Some(tags.clone().into_iter().collect())
}
