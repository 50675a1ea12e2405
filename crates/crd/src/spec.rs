use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::{self, keyed_by};
use crate::unset::{is_unset, or_default, set_entries};
use crate::{FileSystemSpec, NetworkSpec, StorageClassSpec, VolumeSpec};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(transform = rules::classes::need_dynamic_provisioning)]
pub struct EfsStorageSpec {
    /// The file system. Default: a new one, encrypted and backed up, with Elastic throughput and a
    /// policy that requires TLS.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    pub file_system: FileSystemSpec,
    /// The path from clients to the file system. Default: a mount target in each zone of the
    /// cluster's VPC, open to the cluster's nodes.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    pub network: NetworkSpec,
    /// Whether claims get volumes from a StorageClass. With `false` there is no StorageClass and
    /// no need of the driver's controller. Default: `true`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dynamic_provisioning: Option<bool>,
    /// The StorageClasses, each of which gives every claim an access point of its own. Changing a
    /// class's parameters recreates it and leaves bound volumes as they are. Default: one, named
    /// after the object.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    #[schemars(length(max = 32), transform = keyed_by("name"), transform = rules::classes::one_default)]
    pub storage_classes: Vec<StorageClassSpec>,
    /// Fixed directories, each behind an access point, for Fargate, JupyterHub, ECS or Lambda.
    /// Removing a volume waits for its pods and leaves its files. Default: none.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    #[schemars(length(max = 100), transform = keyed_by("name"))]
    pub volumes: Vec<VolumeSpec>,
    /// AWS tags for this object's resources. A key has up to 127 characters and a value up to 256,
    /// of letters, digits, spaces and `_ . : / = + - @`. The prefixes `aws:` and
    /// `efs-operator.io/` and the key `efs.csi.aws.com/cluster` are reserved. Default: none.
    #[serde(deserialize_with = "set_entries", skip_serializing_if = "is_unset")]
    #[schemars(transform = rules::max_entries(40), transform = rules::aws::tags)]
    pub tags: BTreeMap<String, String>,
    /// What deleting this object removes besides its StorageClasses. `Retain`: nothing.
    /// `RetainFileSystem`: its volumes, mount targets and security group. `Delete`: those, and the
    /// file system with all its data, whatever deleted the object (a prune, or removal of the
    /// CRD). The last two wait while the file system is in use. Default: `Retain`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
    /// With `true` the operator changes nothing and holds deletion. Steps that are due show as the
    /// reason `ObserveOnly`. Default: `false`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observe_only: Option<bool>,
}

impl EfsStorageSpec {
    /// The classes in effect for an object of this name.
    pub fn storage_classes(&self, object_name: &str) -> Vec<StorageClassSpec> {
        match (self.dynamic_provisioning, self.storage_classes.is_empty()) {
            (Some(false), _) => Vec::new(),
            (_, true) => vec![StorageClassSpec {
                name: object_name.to_owned(),
                ..Default::default()
            }],
            (_, false) => self.storage_classes.clone(),
        }
    }

    pub fn deletion_policy(&self) -> DeletionPolicy {
        self.deletion_policy.unwrap_or_default()
    }

    pub fn observe_only(&self) -> bool {
        self.observe_only.unwrap_or(false)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Retain,
    RetainFileSystem,
    Delete,
}
