//! The rights to the driver's identity, and to the cluster that it is bound in.

use super::scope::Scope;
use super::statement::{Statement, allow, read_named};
use crate::iam::arn::{driver_policy_arn, role_arn};
use crate::iam::trust;
use crate::iam::trust::POD_IDENTITY_SERVICE;
use crate::model::{DriverIdentity, names};

impl Scope<'_> {
    /// The driver's role under any path: it keeps the path that it was made with, and IAM checks a
    /// role that does not exist as if it had none.
    fn driver_role_arns(&self) -> [String; 2] {
        let name = names::driver_role(&self.settings.cluster_name, &self.settings.region);
        ["role/", "role/*/"].map(|path| self.arn("iam", &format!("{path}{name}")))
    }

    pub(super) fn driver_role(&self) -> Vec<Statement> {
        let name = names::driver_role(&self.settings.cluster_name, &self.settings.region);
        let new_role = role_arn(self.account, &self.settings.role_path, &name);
        let role = self.driver_role_arns();
        let role = role.each_ref().map(String::as_str);
        let reads = [
            "GetRole",
            "ListAttachedRolePolicies",
            "ListRolePolicies",
            "SimulatePrincipalPolicy",
        ];
        let mut create = self.create_ours("iam", &["CreateRole"], &[&new_role]);
        let mut statements = vec![
            read_named("iam", &reads, &role),
            self.create_ours("iam", &["TagRole"], &[&new_role]),
            self.change_ours(
                "iam",
                &["DeleteRole", "TagRole", "UpdateAssumeRolePolicy"],
                &role,
            ),
            allow(
                "AttachDriverPolicy",
                "iam",
                &["AttachRolePolicy", "DetachRolePolicy"],
                &role,
            )
            .on_ours(self.settings)
            .when(
                "ArnEquals",
                "iam:PolicyARN",
                driver_policy_arn(&self.account.partition),
            ),
        ];
        match &self.settings.permissions_boundary {
            None => statements.push(create),
            Some(boundary) => {
                let bound = allow(
                    "BoundDriverRole",
                    "iam",
                    &["PutRolePermissionsBoundary"],
                    &role,
                )
                .on_ours(self.settings);
                create.sid = "CreateBoundedRole";
                statements.extend([create, bound].map(|statement| {
                    statement.when("ArnEquals", "iam:PermissionsBoundary", boundary.as_str())
                }));
            }
        }
        statements
    }

    pub(super) fn provider(&self, issuer: &str) -> Vec<Statement> {
        let provider = trust::provider_arn(self.account, issuer);
        // IAM has been seen to judge the creation by the issuer's host alone.
        let by_host = provider
            .splitn(3, '/')
            .take(2)
            .collect::<Vec<_>>()
            .join("/");
        let creation = ["CreateOpenIDConnectProvider", "TagOpenIDConnectProvider"];
        let changes = [
            "AddClientIDToOpenIDConnectProvider",
            "TagOpenIDConnectProvider",
        ];
        vec![
            read_named("iam", &["GetOpenIDConnectProvider"], &[&provider]),
            self.create_ours("iam", &creation, &[&provider, &by_host]),
            self.change_ours("iam", &changes, &[&provider]),
        ]
    }

    pub(super) fn eks(&self) -> Vec<Statement> {
        let name = &self.settings.cluster_name;
        let cluster = self.arn("eks", &format!("cluster/{name}"));
        let associations = self.arn("eks", &format!("podidentityassociation/{name}/*"));
        let both = [cluster.as_str(), &associations];
        // Even with --vpc-id, as any object may ask for the cluster's security group.
        let mut statements = vec![read_named("eks", &["DescribeCluster"], &[&cluster])];
        if self.settings.driver_identity == DriverIdentity::None {
            return statements;
        }
        // Under IRSA too: an association would override the annotation, and ours goes on a switch.
        statements.extend([
            read_named(
                "eks",
                &[
                    "DescribePodIdentityAssociation",
                    "ListPodIdentityAssociations",
                ],
                &both,
            ),
            self.change_ours("eks", &["DeletePodIdentityAssociation"], &[&associations]),
        ]);
        if self.settings.driver_identity == DriverIdentity::PodIdentity {
            let own = self.driver_role_arns();
            let roles = match &self.settings.driver_role_arn {
                Some(given) => vec![given.as_str()],
                None => own.iter().map(String::as_str).collect(),
            };
            statements.extend([
                self.create_ours(
                    "eks",
                    &["CreatePodIdentityAssociation", "TagResource"],
                    &both,
                ),
                self.change_ours("eks", &["TagResource"], &[&associations]),
                allow("PassDriverRole", "iam", &["PassRole"], &roles).when(
                    "StringEquals",
                    "iam:PassedToService",
                    POD_IDENTITY_SERVICE,
                ),
            ]);
            if !self.settings.manages_role() {
                // EKS looks at the role with the caller's rights.
                statements.push(read_named("iam", &["GetRole"], &roles));
            }
        }
        statements
    }
}
