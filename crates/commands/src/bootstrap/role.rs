//! What `bootstrap` must do for the operator to have a role, and the cluster a driver.

use std::fmt;

use efs_operator_planner::iam::arn::role_arn;
use efs_operator_planner::iam::permissions::{Policy, operator_policy};
use efs_operator_planner::iam::{document, trust};
use efs_operator_planner::model::facts::{Account, Association, OidcProvider, Role, Tags};
use efs_operator_planner::model::names::CLUSTER_TAG;
use efs_operator_planner::model::{AwsStep, Resource, Settings, Step, names};
use serde::Serialize;
use serde_json::{Value, json};

pub use super::addon::{Addon, driver_step};

/// The operator's service account.
pub const SERVICE_ACCOUNT: &str = "efs-operator";
/// The name of the operator's policy within its role.
pub const POLICY_NAME: &str = "efs-operator";
pub const DRIVER_ADDON: &str = "aws-efs-csi-driver";

/// The operator's role as it should be: all that an IAM team needs to make it by other means.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OperatorRole {
    pub name: String,
    pub path: String,
    pub arn: String,
    pub permissions_boundary: Option<String>,
    pub tags: Tags,
    pub trust_policy: Value,
    pub policy: Policy,
    pub identity: Identity,
    pub cluster: String,
    pub namespace: String,
    pub service_account: &'static str,
}

/// How the operator's pods get the role.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(
    tag = "kind",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase"
)]
pub enum Identity {
    Irsa {
        issuer: String,
        provider_arn: String,
    },
    PodIdentity,
}

impl Identity {
    pub fn irsa(account: &Account, issuer: &str) -> Self {
        Self::Irsa {
            issuer: issuer.to_owned(),
            provider_arn: trust::provider_arn(account, issuer),
        }
    }
}

/// What exists today.
#[derive(Clone, Debug, Default)]
pub struct Found {
    pub provider: Option<OidcProvider>,
    pub role: Option<Role>,
    /// The role's policy of the name [`POLICY_NAME`], as IAM returns it.
    pub policy: Option<String>,
    /// That of the operator's service account.
    pub association: Option<Association>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "action", rename_all_fields = "camelCase")]
pub enum BootstrapStep {
    PutOperatorPolicy {
        role: String,
        policy: Policy,
    },
    /// With no role of its own, and failing on any object that exists already.
    InstallDriver {
        cluster: String,
        tags: Tags,
    },
    #[serde(untagged)]
    Aws(AwsStep),
}

impl fmt::Display for BootstrapStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PutOperatorPolicy { role, .. } => {
                write!(f, "put the operator's policy in the role {role}")
            }
            Self::InstallDriver { cluster, .. } => {
                write!(f, "install the add-on {DRIVER_ADDON} in {cluster}")
            }
            Self::Aws(step) => Step::Aws(step.clone()).fmt(f),
        }
    }
}

impl OperatorRole {
    pub fn new(
        settings: &Settings,
        account: &Account,
        issuer: Option<&str>,
        identity: Identity,
        namespace: &str,
    ) -> Self {
        let name = names::operator_role(&settings.cluster_name, &settings.region);
        let path = settings.role_path.clone();
        let trusted = match &identity {
            Identity::Irsa { issuer, .. } => {
                trust::irsa(account, issuer, namespace, SERVICE_ACCOUNT)
            }
            Identity::PodIdentity => {
                trust::pod_identity(&settings.cluster_name, namespace, SERVICE_ACCOUNT)
            }
        };
        Self {
            arn: role_arn(account, &path, &name),
            name,
            path,
            permissions_boundary: settings.permissions_boundary.clone(),
            tags: settings.cluster_tags(),
            trust_policy: json!({"Version": "2012-10-17", "Statement": [trusted]}),
            policy: operator_policy(settings, account, issuer),
            identity,
            cluster: settings.cluster_name.clone(),
            namespace: namespace.to_owned(),
            service_account: SERVICE_ACCOUNT,
        }
    }

    /// A role keeps the path that it was made with.
    pub fn arn_given<'a>(&'a self, found: &'a Found) -> &'a str {
        found.role.as_ref().map_or(&self.arn, |role| &role.arn)
    }

    /// The steps to take, in order, or what a person must settle first.
    pub fn steps(&self, found: &Found) -> Result<Vec<BootstrapStep>, String> {
        let before = self
            .provider_step(found)?
            .into_iter()
            .chain(self.role_steps(found)?);
        let mut steps: Vec<_> = before.map(BootstrapStep::Aws).collect();
        if !found
            .policy
            .as_ref()
            .is_some_and(|actual| same(actual, &self.policy.text()))
        {
            steps.push(BootstrapStep::PutOperatorPolicy {
                role: self.name.clone(),
                policy: self.policy.clone(),
            });
        }
        steps.extend(
            self.association_steps(found)?
                .into_iter()
                .map(BootstrapStep::Aws),
        );
        Ok(steps)
    }

    fn owns(&self, tags: &Tags) -> bool {
        names::belongs_to_cluster(tags, &self.cluster)
    }

    fn provider_step(&self, found: &Found) -> Result<Option<AwsStep>, String> {
        let Identity::Irsa {
            issuer,
            provider_arn,
        } = self.identity.clone()
        else {
            return Ok(None);
        };
        match &found.provider {
            None => Ok(Some(AwsStep::CreateOidcProvider {
                issuer,
                tags: self.tags.clone(),
            })),
            Some(provider) if provider.has_sts_audience() => Ok(None),
            Some(provider) if self.owns(&provider.tags) => {
                Ok(Some(AwsStep::AddOidcAudience { provider_arn }))
            }
            Some(_) => Err(trust::missing_audience(&provider_arn)),
        }
    }

    fn role_steps(&self, found: &Found) -> Result<Vec<AwsStep>, String> {
        let name = || self.name.clone();
        let trust_policy = self.trust_policy.to_string();
        let Some(role) = &found.role else {
            return Ok(vec![AwsStep::CreateRole {
                name: name(),
                path: self.path.clone(),
                trust_policy,
                permissions_boundary: self.permissions_boundary.clone(),
                tags: self.tags.clone(),
            }]);
        };
        if !self.owns(&role.tags) {
            return Err(format!(
                "The IAM role {} exists, but bootstrap did not make it. To hand it over, tag it {CLUSTER_TAG}={}.",
                self.name, self.cluster
            ));
        }
        let mut steps = Vec::new();
        let boundary = self.permissions_boundary.clone();
        if let Some(boundary_arn) =
            boundary.filter(|wanted| role.permissions_boundary.as_ref() != Some(wanted))
        {
            steps.push(AwsStep::SetPermissionsBoundary {
                role: name(),
                boundary_arn,
            });
        }
        if !same(&role.trust_policy, &trust_policy) {
            steps.push(AwsStep::SetTrustPolicy {
                role: name(),
                trust_policy,
            });
        }
        let mut tags = self.tags.clone();
        tags.retain(|key, value| role.tags.get(key) != Some(value));
        if !tags.is_empty() {
            steps.push(AwsStep::Tag {
                resource: Resource::Role { name: name() },
                tags,
            });
        }
        Ok(steps)
    }

    /// An association overrides the annotation, so under IRSA there must be none.
    fn association_steps(&self, found: &Found) -> Result<Vec<AwsStep>, String> {
        let (role_arn, is_wanted) = (
            self.arn_given(found),
            self.identity == Identity::PodIdentity,
        );
        let mut steps = Vec::new();
        match &found.association {
            None => {}
            Some(association) if is_wanted && association.role_arn == role_arn => return Ok(steps),
            Some(association) if self.owns(&association.tags) => {
                steps.push(AwsStep::DeleteAssociation {
                    cluster: self.cluster.clone(),
                    association_id: association.id.clone(),
                })
            }
            Some(Association { id, role_arn, .. }) => {
                return Err(format!(
                    "The Pod Identity association {id} already gives {}/{SERVICE_ACCOUNT} the role {role_arn}. \
                     Delete it, or give that role the policy from `efs-operator iam-policy`.",
                    self.namespace
                ));
            }
        }
        if is_wanted {
            steps.push(AwsStep::CreateAssociation {
                cluster: self.cluster.clone(),
                namespace: self.namespace.clone(),
                service_account: SERVICE_ACCOUNT.to_owned(),
                role_arn: role_arn.to_owned(),
                tags: self.tags.clone(),
            });
        }
        Ok(steps)
    }
}

fn same(actual: &str, wanted: &str) -> bool {
    document::statements(wanted).is_some_and(|wanted| document::says(actual, &wanted, None))
}
