use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::{self, aws::id, each, text};
use crate::unset::{is_unset, or_default, set_entries};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(transform = rules::network::one_source_of_groups)]
pub struct NetworkSpec {
    /// Narrows the choice of subnets; each zone that keeps one gets a mount target. A change never
    /// moves or removes a mount target. Default: every subnet of the VPC.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    pub subnets: SubnetSelector,
    /// The addresses of new mount targets: `IPv4`, `DualStack` or `IPv6`. Default: what the
    /// cluster and the subnet need.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ip_address_type: Option<IpAddressType>,
    /// Who may reach port 2049 through the operator's security group. The entries add up. Default:
    /// only the cluster's nodes.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    pub allow: Allow,
    /// Existing security groups for the mount targets, instead of one that the operator makes.
    /// They are never edited. Excludes `allow`. Default: none.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    #[schemars(length(max = 5), transform = each(id("sg")))]
    pub security_group_ids: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SubnetSelector {
    /// Choose among these subnets only. Several in one zone are fine. Default: any.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    #[schemars(length(max = 64), transform = each(id("subnet")))]
    pub ids: Vec<String>,
    /// Choose among subnets that carry all of these tags. Default: any.
    #[serde(deserialize_with = "set_entries", skip_serializing_if = "is_unset")]
    #[schemars(transform = rules::max_entries(32), transform = each(text(256)))]
    pub match_tags: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum IpAddressType {
    #[default]
    IPv4,
    DualStack,
    IPv6,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(transform = rules::network::admits_somebody)]
pub struct Allow {
    /// Whether to admit the cluster's nodes, by their security groups. It adds nothing beside
    /// `vpc: true`. Default: `true`, or `false` where `vpc: false` is written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<bool>,
    /// Whether to admit every CIDR of the VPC, secondary and IPv6 ones too. Writing `false` means
    /// only what is listed here. Default: `false`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vpc: Option<bool>,
    /// Whether to admit the EKS cluster security group, which managed nodes and Fargate pods
    /// carry. Default: `false`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_security_group: Option<bool>,
    /// IPv4 or IPv6 ranges to admit, such as `10.1.0.0/16`. Host bits are ignored. Default: none.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    #[schemars(length(max = 60), transform = each(rules::network::cidr))]
    pub cidrs: Vec<String>,
    /// Security groups whose members to admit. Default: none.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    #[schemars(length(max = 60), transform = each(id("sg")))]
    pub security_group_ids: Vec<String>,
    /// Managed prefix lists to admit. Each counts against AWS's quota of rules at its maximum
    /// size. Default: none.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    #[schemars(length(max = 60), transform = each(id("pl")))]
    pub prefix_list_ids: Vec<String>,
}

impl Allow {
    pub fn nodes(&self) -> bool {
        self.nodes.unwrap_or(self.vpc != Some(false))
    }

    pub fn vpc(&self) -> bool {
        self.vpc.unwrap_or(false)
    }

    pub fn cluster_security_group(&self) -> bool {
        self.cluster_security_group.unwrap_or(false)
    }
}
