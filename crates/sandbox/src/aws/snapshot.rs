//! Everything that exists in the account, under AWS's own field names.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Aws;

pub type Tags = BTreeMap<String, String>;
/// The fields that have no member of their own, as AWS spells them.
pub type Fields = serde_json::Map<String, Value>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub file_systems: Vec<FileSystem>,
    /// The default and the cluster's groups too.
    pub security_groups: Vec<SecurityGroup>,
    pub network_interfaces: Vec<Value>,
    pub roles: Vec<Role>,
    pub oidc_providers: Vec<OidcProvider>,
    pub clusters: Vec<Value>,
    pub addons: Vec<Value>,
    pub associations: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct FileSystem {
    pub file_system_id: String,
    pub life_cycle_state: String,
    pub encrypted: bool,
    pub performance_mode: String,
    pub throughput_mode: String,
    pub availability_zone_name: Option<String>,
    pub tags: Tags,
    pub policy: Option<Value>,
    pub lifecycle_policies: Vec<Value>,
    pub backup: Option<String>,
    pub replication: Option<Value>,
    pub mount_targets: Vec<MountTarget>,
    pub access_points: Vec<AccessPoint>,
    #[serde(flatten)]
    pub other: Fields,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct MountTarget {
    pub mount_target_id: String,
    pub life_cycle_state: String,
    pub availability_zone_name: String,
    pub subnet_id: String,
    pub ip_address: Option<String>,
    pub ipv6_address: Option<String>,
    pub security_groups: Vec<String>,
    #[serde(flatten)]
    pub other: Fields,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct AccessPoint {
    pub access_point_id: String,
    pub life_cycle_state: String,
    pub posix_user: Option<Value>,
    pub root_directory: Value,
    pub tags: Tags,
    #[serde(flatten)]
    pub other: Fields,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct SecurityGroup {
    pub group_id: String,
    pub vpc_id: String,
    pub tags: Tags,
    pub rules: Vec<Rule>,
    #[serde(flatten)]
    pub other: Fields,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Rule {
    pub is_egress: bool,
    pub ip_protocol: String,
    pub from_port: Option<i32>,
    pub to_port: Option<i32>,
    pub cidr_ipv4: Option<String>,
    pub cidr_ipv6: Option<String>,
    pub prefix_list_id: Option<String>,
    pub referenced_group_info: Option<Value>,
    #[serde(flatten)]
    pub other: Fields,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Role {
    pub role_name: String,
    pub arn: String,
    pub assume_role_policy_document: Value,
    pub attached_policies: Vec<String>,
    pub tags: Tags,
    #[serde(flatten)]
    pub other: Fields,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct OidcProvider {
    pub arn: String,
    pub url: String,
    pub tags: Tags,
    #[serde(flatten)]
    pub other: Fields,
}

impl Rule {
    /// The CIDR, prefix list or group that the rule names.
    fn peer(&self) -> Option<&str> {
        let named = [&self.cidr_ipv4, &self.cidr_ipv6, &self.prefix_list_id];
        let group = || self.referenced_group_info.as_ref()?["GroupId"].as_str();
        named.into_iter().find_map(Option::as_deref).or_else(group)
    }
}

impl SecurityGroup {
    /// The peers of the ingress rules, sorted.
    pub fn admits(&self) -> Vec<&str> {
        let ingress = self.rules.iter().filter(|rule| !rule.is_egress);
        let mut peers: Vec<_> = ingress.filter_map(Rule::peer).collect();
        peers.sort_unstable();
        peers
    }
}

impl Aws {
    pub async fn snapshot(&self) -> Result<Snapshot> {
        self.control("snapshot", json!({})).await
    }
}
