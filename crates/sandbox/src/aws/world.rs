//! Setting the scene, and changing it behind the operator's back.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Aws, REGION};

#[derive(Clone, Debug, Serialize)]
pub struct NewCluster {
    pub name: String,
    /// An existing VPC, instead of a new one with a private subnet in zones a, b and c.
    pub vpc_id: Option<String>,
    /// `ipv4` or `ipv6`.
    pub ip_family: &'static str,
    /// The length of a new subnet's prefix.
    pub subnet_prefix: u8,
}

impl Default for NewCluster {
    fn default() -> Self {
        Self {
            name: "demo".into(),
            vpc_id: None,
            ip_family: "ipv4",
            subnet_prefix: 24,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Cluster {
    pub name: String,
    pub account_id: String,
    pub vpc_id: String,
    pub subnets: Vec<Subnet>,
    pub cluster_security_group_id: String,
    pub issuer: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct NewSubnet {
    pub zone: String,
    pub cidr: Option<String>,
    /// Without `cidr`, the subnet is IPv6-only.
    pub ipv6: bool,
    pub public: bool,
    pub outpost: bool,
    pub tags: BTreeMap<String, String>,
}

impl NewSubnet {
    /// A private subnet, such as `NewSubnet::new("d", "10.0.3.0/24")`.
    pub fn new(zone_suffix: &str, cidr: &str) -> Self {
        Self {
            zone: format!("{REGION}{zone_suffix}"),
            cidr: Some(cidr.into()),
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Subnet {
    pub id: String,
    pub zone: String,
    pub cidr: Option<String>,
    pub ipv6_cidr: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct KmsKey {
    pub key_id: String,
    pub arn: String,
}

/// AWS's refusal of [`Aws::call`], for `downcast_ref`.
#[derive(Clone, Debug, Deserialize)]
pub struct AwsError {
    pub code: String,
    pub message: String,
}

impl fmt::Display for AwsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

impl std::error::Error for AwsError {}

impl Aws {
    /// Calls AWS as an administrator, in boto3's shapes. It takes effect at once and is not logged.
    pub async fn call(&self, service: &str, operation: &str, params: Value) -> Result<Value> {
        self.call_as(None, service, operation, params).await
    }

    /// [`Self::call`], with no more rights than a restricted access key has.
    pub async fn call_as(
        &self,
        access_key: Option<&str>,
        service: &str,
        operation: &str,
        params: Value,
    ) -> Result<Value> {
        #[derive(Deserialize)]
        struct Reply {
            #[serde(default)]
            result: Value,
            error: Option<AwsError>,
        }
        let input = json!({"service": service, "operation": operation, "params": params, "access_key": access_key});
        let reply: Reply = self.control("call", input).await?;
        reply
            .error
            .map_or(Ok(reply.result), |error| Err(error.into()))
    }

    pub async fn create_cluster(&self, cluster: &NewCluster) -> Result<Cluster> {
        self.control("cluster", json!(cluster)).await
    }

    pub async fn delete_cluster(&self, name: &str) -> Result<()> {
        self.order("delete-cluster", json!({"name": name})).await
    }

    pub async fn create_subnet(&self, vpc_id: &str, subnet: &NewSubnet) -> Result<Subnet> {
        let mut input = json!(subnet);
        input["vpc_id"] = vpc_id.into();
        self.control("subnet", input).await
    }

    pub async fn set_free_addresses(&self, subnet_id: &str, count: u32) -> Result<()> {
        self.order(
            "free-addresses",
            json!({"subnet_id": subnet_id, "count": count}),
        )
        .await
    }

    /// Puts that mount target, or else the next one created, in the state `error`.
    pub async fn fail_mount_target(&self, id: Option<&str>) -> Result<()> {
        self.order("fail-mount-target", json!({"mount_target_id": id}))
            .await
    }

    pub async fn create_kms_key(&self, alias: &str) -> Result<KmsKey> {
        self.control("kms-key", json!({"alias": alias})).await
    }

    /// Gone at once, with its mount targets and access points.
    pub async fn remove_file_system(&self, id: &str) -> Result<()> {
        self.order("remove-file-system", json!({"file_system_id": id}))
            .await
    }

    /// What a mount sees.
    pub async fn folder(
        &self,
        file_system_id: &str,
        access_point_id: Option<&str>,
    ) -> Result<PathBuf> {
        let input = json!({"file_system_id": file_system_id, "access_point_id": access_point_id});
        let reply: Value = self.control("folder", input).await?;
        Ok(PathBuf::deserialize(&reply["path"])?)
    }

    /// Access points as the driver makes them, one for each GID.
    pub async fn create_access_points(
        &self,
        file_system_id: &str,
        gids: std::ops::Range<u32>,
    ) -> Result<Vec<String>> {
        let input =
            json!({"file_system_id": file_system_id, "first_gid": gids.start, "count": gids.len()});
        let reply: Value = self.control("access-points", input).await?;
        Ok(Vec::deserialize(&reply["access_point_ids"])?)
    }

    /// The role of a service account's Pod Identity association, if it has one.
    pub(crate) async fn associated_role(
        &self,
        cluster: &str,
        namespace: &str,
        account: &str,
    ) -> Result<Option<String>> {
        let filter =
            json!({"clusterName": cluster, "namespace": namespace, "serviceAccount": account});
        let list = match self
            .call("eks", "ListPodIdentityAssociations", filter)
            .await
        {
            Err(no_such_cluster) if no_such_cluster.is::<AwsError>() => return Ok(None),
            list => list?,
        };
        let Some(id) = list["associations"][0]["associationId"].as_str() else {
            return Ok(None);
        };
        let key = json!({"clusterName": cluster, "associationId": id});
        let reply = self
            .call("eks", "DescribePodIdentityAssociation", key)
            .await?;
        Ok(Option::deserialize(&reply["association"]["roleArn"])?)
    }
}
