//! Roles and OIDC providers.

use aws_sdk_iam::types as sdk;
use efs_operator_planner::model::facts::{OidcProvider, Role, Tags};
use efs_operator_planner::model::names::STS_AUDIENCE;
use efs_operator_planner::model::{Fault, Observed};

use super::write::{Proven, proven};
use super::{Aws, tags};

pub(super) const NO_ENTITY: &[&str] = &["NoSuchEntity"];
const PAGE: i32 = 1000;

impl Aws {
    pub(super) async fn oidc_provider(&self, arn: &str) -> Observed<Option<OidcProvider>> {
        let reply = self.iam.find("GetOpenIDConnectProvider", NO_ENTITY, |iam| {
            iam.get_open_id_connect_provider()
                .open_id_connect_provider_arn(arn)
                .send()
        });
        Ok(reply.await?.map(|provider| OidcProvider {
            audiences: provider.client_id_list.unwrap_or_default(),
            tags: tags::from_iam(provider.tags),
        }))
    }

    pub(super) async fn create_oidc_provider(
        &self,
        issuer: &str,
        tags: &Tags,
    ) -> Result<Proven, Fault> {
        let reply = self.iam.call("CreateOpenIDConnectProvider", |iam| {
            iam.create_open_id_connect_provider()
                .url(issuer)
                .client_id_list(STS_AUDIENCE)
                .set_tags(tags::for_iam(tags))
                .send()
        });
        let provider = OidcProvider {
            audiences: vec![STS_AUDIENCE.to_owned()],
            tags: tags.clone(),
        };
        let arn = reply.await?.open_id_connect_provider_arn;
        Ok(Vec::from_iter(arn.map(|arn| {
            proven!(OidcProvider { arn: arn } = Some(provider))
        })))
    }

    pub(super) async fn add_oidc_audience(&self, arn: &str) -> Result<(), Fault> {
        let reply = self.iam.call("AddClientIDToOpenIDConnectProvider", |iam| {
            iam.add_client_id_to_open_id_connect_provider()
                .open_id_connect_provider_arn(arn)
                .client_id(STS_AUDIENCE)
                .send()
        });
        reply.await.map(drop)
    }

    pub async fn role(&self, name: &str) -> Observed<Option<Role>> {
        let operation = "GetRole";
        let reply = self.iam.find(operation, NO_ENTITY, |iam| {
            iam.get_role().role_name(name).send()
        });
        (reply.await?)
            .map(|reply| {
                reply
                    .role
                    .map(role)
                    .ok_or_else(|| self.iam.unreadable(operation))
            })
            .transpose()
    }

    pub(super) async fn create_role(
        &self,
        name: &str,
        path: &str,
        trust_policy: &str,
        boundary: &Option<String>,
        tags: &Tags,
    ) -> Result<Proven, Fault> {
        let operation = "CreateRole";
        let reply = self.iam.call(operation, |iam| {
            iam.create_role()
                .role_name(name)
                .path(path)
                .assume_role_policy_document(trust_policy)
                .set_permissions_boundary(boundary.clone())
                .set_tags(tags::for_iam(tags))
                .send()
        });
        let created = reply
            .await?
            .role
            .ok_or_else(|| self.iam.unreadable(operation))?;
        let created = Role {
            arn: created.arn,
            trust_policy: trust_policy.to_owned(),
            permissions_boundary: boundary.clone(),
            tags: tags.clone(),
        };
        Ok(without_policies(name, Some(created)))
    }

    pub(super) async fn delete_role(&self, name: &str) -> Result<Proven, Fault> {
        let reply = self.iam.remove("DeleteRole", NO_ENTITY, |iam| {
            iam.delete_role().role_name(name).send()
        });
        reply.await?;
        Ok(without_policies(name, None))
    }

    pub(super) async fn set_trust_policy(&self, role: &str, document: &str) -> Result<(), Fault> {
        let reply = self.iam.call("UpdateAssumeRolePolicy", |iam| {
            iam.update_assume_role_policy()
                .role_name(role)
                .policy_document(document)
                .send()
        });
        reply.await.map(drop)
    }

    pub(super) async fn set_permissions_boundary(
        &self,
        role: &str,
        arn: &str,
    ) -> Result<(), Fault> {
        let reply = self.iam.call("PutRolePermissionsBoundary", |iam| {
            iam.put_role_permissions_boundary()
                .role_name(role)
                .permissions_boundary(arn)
                .send()
        });
        reply.await.map(drop)
    }

    pub async fn attached_policies(&self, role: &str) -> Observed<Vec<String>> {
        let listed = self.iam.list(
            "ListAttachedRolePolicies",
            NO_ENTITY,
            |iam, marker| {
                iam.list_attached_role_policies()
                    .role_name(role)
                    .max_items(PAGE)
                    .set_marker(marker)
                    .send()
            },
            |page| {
                let policies = page.attached_policies.into_iter().flatten();
                let arns = policies.filter_map(|policy| policy.policy_arn).collect();
                (arns, page.marker.filter(|_| page.is_truncated))
            },
        );
        listed.await
    }

    pub async fn inline_policies(&self, role: &str) -> Observed<Vec<String>> {
        let listed = self.iam.list(
            "ListRolePolicies",
            NO_ENTITY,
            |iam, marker| {
                iam.list_role_policies()
                    .role_name(role)
                    .max_items(PAGE)
                    .set_marker(marker)
                    .send()
            },
            |page| (page.policy_names, page.marker.filter(|_| page.is_truncated)),
        );
        listed.await
    }

    pub(super) async fn attach_policy(&self, role: &str, arn: &str) -> Result<(), Fault> {
        let reply = self.iam.call("AttachRolePolicy", |iam| {
            iam.attach_role_policy()
                .role_name(role)
                .policy_arn(arn)
                .send()
        });
        reply.await.map(drop)
    }

    pub(super) async fn detach_policy(&self, role: &str, arn: &str) -> Result<(), Fault> {
        let reply = self.iam.remove("DetachRolePolicy", NO_ENTITY, |iam| {
            iam.detach_role_policy()
                .role_name(role)
                .policy_arn(arn)
                .send()
        });
        reply.await
    }
}

fn role(described: sdk::Role) -> Role {
    Role {
        arn: described.arn,
        trust_policy: described.assume_role_policy_document.unwrap_or_default(),
        permissions_boundary: (described.permissions_boundary)
            .and_then(|boundary| boundary.permissions_boundary_arn),
        tags: tags::from_iam(described.tags),
    }
}

fn without_policies(name: &str, role: Option<Role>) -> Proven {
    vec![
        proven!(Role { name: name } = role),
        proven!(AttachedPolicies { role: name } = Vec::new()),
        proven!(InlinePolicies { role: name } = Vec::new()),
    ]
}
