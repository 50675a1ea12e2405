//! What the operator was told on its command line.

use serde::Serialize;

use super::facts::Tags;
use super::names::CLUSTER_TAG;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub cluster_name: String,
    pub region: String,
    pub vpc_id: Option<String>,
    /// With its `https://`.
    pub oidc_issuer: Option<String>,
    pub driver_namespace: String,
    pub driver_service_account: String,
    pub driver_identity: DriverIdentity,
    pub driver_role_arn: Option<String>,
    /// Begins and ends with a slash.
    pub role_path: String,
    pub permissions_boundary: Option<String>,
    pub tags: Tags,
}

impl Settings {
    /// The tags of what the whole cluster shares.
    pub fn cluster_tags(&self) -> Tags {
        let mut tags = self.tags.clone();
        tags.insert(CLUSTER_TAG.to_owned(), self.cluster_name.clone());
        tags
    }

    /// The defaults for a cluster.
    pub fn new(cluster_name: &str, region: &str) -> Self {
        Self {
            cluster_name: cluster_name.to_owned(),
            region: region.to_owned(),
            vpc_id: None,
            oidc_issuer: None,
            driver_namespace: "kube-system".to_owned(),
            driver_service_account: "efs-csi-controller-sa".to_owned(),
            driver_identity: DriverIdentity::Irsa,
            driver_role_arn: None,
            role_path: "/".to_owned(),
            permissions_boundary: None,
            tags: Tags::new(),
        }
    }

    /// Whether the driver's role is the operator's to make. If not, IAM is never called.
    pub fn manages_role(&self) -> bool {
        self.driver_identity != DriverIdentity::None && self.driver_role_arn.is_none()
    }

    /// Whether that role needs the cluster's OIDC provider.
    pub fn manages_provider(&self) -> bool {
        self.manages_role() && self.driver_identity == DriverIdentity::Irsa
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DriverIdentity {
    Irsa,
    PodIdentity,
    None,
}
