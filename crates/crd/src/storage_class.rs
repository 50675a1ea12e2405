use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::NamespaceSelector;
use crate::rules::directories::DEFAULT_BASE_PATH;
use crate::rules::{self, each};
use crate::unset::{is_unset, or_default, set_entries};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::classes::class)]
pub struct StorageClassSpec {
    /// The StorageClass's name. Required.
    #[schemars(transform = rules::kubernetes::subdomain)]
    pub name: String,
    /// Whether this is the cluster's default class. Any other default is demoted, and restored
    /// when this one ends. Only one class may say `true`. Default: `false`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<bool>,
    /// Who gives each claim its access point: `Driver`, the CSI driver's controller, or `Operator`,
    /// which also works on Fargate and lets a claim choose its owner. After a change, bound volumes
    /// stay with whoever made them. Default: `Driver`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provisioner: Option<Provisioner>,
    /// The namespaces whose claims get volumes. One that stops matching keeps those that it has.
    /// Needs `provisioner: Operator`. Default: every namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<NamespaceSelector>,
    /// The directory that holds the volumes' directories. A volume's whole path must fit 4 levels
    /// and 100 bytes, which without `subPathPattern` leaves 3 levels and 59 bytes for this.
    /// Default: `/dynamic_provisioning`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::directories::path)]
    pub base_path: Option<String>,
    /// The numbers from which each volume's user and group id is picked. The driver uses no more
    /// than the first 10,000, and can give claims that are made together the same one. Excludes
    /// `owner`. Default: 50000 to 60000.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gid_range: Option<GidRange>,
    /// The mode of each volume's directory, as three or four octal digits in quotes, such as
    /// `"750"`. The owner needs all of read, write and execute. Default: `"700"`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::directories::permissions)]
    pub directory_perms: Option<String>,
    /// One user and group for all volumes. Excludes `gidRange`. Default: a number from `gidRange`
    /// for each.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
    /// Each volume's directory under `basePath`, which may use `${.PVC.namespace}`, `${.PVC.name}`
    /// and `${.PV.name}`. Default: the PersistentVolume's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::directories::sub_path_pattern)]
    pub sub_path_pattern: Option<String>,
    /// Whether a unique suffix of 37 characters follows `subPathPattern`. With `false`, claims
    /// with the same path share their files, so `owner` is required. Default: `true`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ensure_unique_directory: Option<bool>,
    /// What deleting a claim does to its PersistentVolume and access point: `Delete` or `Retain`.
    /// The files stay in both cases, unless the driver provisions and is configured to delete them.
    /// Default: `Delete`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reclaim_policy: Option<ReclaimPolicy>,
    /// When a claim gets its volume: `Immediate` or `WaitForFirstConsumer`. Default: `Immediate`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_binding_mode: Option<VolumeBindingMode>,
    /// Options for each mount, such as `iam`. The driver uses TLS unasked. Default: none.
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "is_unset"
    )]
    #[schemars(length(max = 32), transform = each(rules::classes::mount_option))]
    pub mount_options: Vec<String>,
    /// Labels for the StorageClass. The prefix `efs-operator.io/` is reserved. Default: none.
    #[serde(
        default,
        deserialize_with = "set_entries",
        skip_serializing_if = "is_unset"
    )]
    #[schemars(transform = rules::max_entries(32), transform = rules::kubernetes::labels)]
    pub labels: BTreeMap<String, String>,
    /// Annotations for the StorageClass, with values of up to 4096 characters. The prefix
    /// `efs-operator.io/` and the default-class annotations are reserved. Default: none.
    #[serde(
        default,
        deserialize_with = "set_entries",
        skip_serializing_if = "is_unset"
    )]
    #[schemars(transform = rules::max_entries(32), transform = rules::kubernetes::annotations)]
    pub annotations: BTreeMap<String, String>,
    /// Further parameters for the driver, such as `reuseAccessPoint`, with values of up to 1024
    /// characters. Keys that a field controls are refused. Excludes `provisioner: Operator`. Default: none.
    #[serde(
        default,
        deserialize_with = "set_entries",
        skip_serializing_if = "is_unset"
    )]
    #[schemars(transform = rules::max_entries(32), transform = rules::classes::extra_parameters)]
    pub extra_parameters: BTreeMap<String, String>,
}

impl StorageClassSpec {
    pub fn is_default(&self) -> bool {
        self.default.unwrap_or(false)
    }

    pub fn provisioner(&self) -> Provisioner {
        self.provisioner.unwrap_or_default()
    }

    pub fn base_path(&self) -> String {
        clean_path(self.base_path.as_deref().unwrap_or(DEFAULT_BASE_PATH))
    }

    pub fn gid_range(&self) -> GidRange {
        self.gid_range.unwrap_or_default()
    }

    pub fn directory_perms(&self) -> &str {
        self.directory_perms
            .as_deref()
            .unwrap_or(DEFAULT_DIRECTORY_PERMS)
    }

    pub fn ensure_unique_directory(&self) -> bool {
        self.ensure_unique_directory.unwrap_or(true)
    }
}

pub(crate) const DEFAULT_DIRECTORY_PERMS: &str = "700";

/// A path as EFS wants it: one leading slash, no other empty segment.
pub fn clean_path(path: &str) -> String {
    let segments: Vec<_> = path
        .split('/')
        .filter(|segment| !segment.is_empty())
        .collect();
    format!("/{}", segments.join("/"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = rules::classes::gid_range)]
pub struct GidRange {
    /// The first number, from 1. Required.
    #[schemars(range(min = 1))]
    pub start: u32,
    /// The last number, above `start` and up to 4294967295. Required.
    pub end: u32,
}

impl Default for GidRange {
    fn default() -> Self {
        Self {
            start: 50_000,
            end: 60_000,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Owner {
    /// The user id of all access, from 0 to 4294967295. Required.
    pub uid: u32,
    /// The group id of all access, from 0 to 4294967295. Required.
    pub gid: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ReclaimPolicy {
    #[default]
    Delete,
    Retain,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum VolumeBindingMode {
    #[default]
    Immediate,
    WaitForFirstConsumer,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Provisioner {
    #[default]
    Driver,
    Operator,
}
