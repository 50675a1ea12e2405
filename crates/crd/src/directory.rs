use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use k8s_openapi::{ClusterResourceScope, Metadata, Resource};
use schemars::JsonSchema;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use crate::unset::{is_unset, or_default};
use crate::{EfsStorage, Owner, Provisioner, ReclaimPolicy, rules};

/// The record of a directory that a class gave to a claim. It is named after the claim's
/// PersistentVolume, and outlasts it. The operator writes it, and `efs-operator prune` removes it.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct EfsDirectory {
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// Where the files are, and all that it takes to give them a volume again.
    pub spec: DirectorySpec,
    /// Whether a claim has them. This is no subresource, so that an export carries it along.
    #[serde(default, deserialize_with = "or_default")]
    pub status: DirectoryStatus,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::frozen::directory)]
pub struct DirectorySpec {
    /// The EfsStorage whose class handed it out.
    pub storage: String,
    /// The file system that holds it.
    pub file_system_id: String,
    /// From the file system's root.
    #[schemars(length(max = 256))]
    pub path: String,
    /// Who owns it, and does all I/O in it.
    pub owner: Owner,
    /// Its mode when it was made, in octal.
    pub permissions: String,
    /// The claim that has it, or had it last.
    pub claim: DirectoryClaim,
    /// The volume's class.
    pub storage_class: String,
    /// Who made the volume, and so who deletes it.
    pub provisioner: Provisioner,
    /// The volume's reclaim policy.
    pub reclaim_policy: ReclaimPolicy,
    /// The volume's size, which EFS does not enforce.
    pub capacity: String,
    /// The volume's access modes.
    pub access_modes: Vec<String>,
    /// The volume's mount options.
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "is_unset"
    )]
    pub mount_options: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct DirectoryClaim {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl std::fmt::Display for DirectoryClaim {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DirectoryStatus {
    /// `Bound`, or `Released` once its claim has gone.
    #[serde(deserialize_with = "or_default")]
    pub state: DirectoryState,
    /// When the operator saw that its claim had gone.
    #[serde(skip_serializing_if = "is_unset")]
    pub released_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DirectoryState {
    #[default]
    Bound,
    Released,
}

impl EfsDirectory {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn annotation(&self, key: &str) -> Option<&String> {
        self.metadata.annotations.as_ref()?.get(key)
    }

    pub fn released_at(&self) -> Option<&Time> {
        let is_released = self.status.state == DirectoryState::Released;
        self.status.released_at.as_ref().filter(|_| is_released)
    }
}

impl Serialize for EfsDirectory {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("apiVersion", Self::API_VERSION)?;
        object.serialize_entry("kind", Self::KIND)?;
        object.serialize_entry("metadata", &self.metadata)?;
        object.serialize_entry("spec", &self.spec)?;
        object.serialize_entry("status", &self.status)?;
        object.end()
    }
}

impl Resource for EfsDirectory {
    const API_VERSION: &str = EfsStorage::API_VERSION;
    const GROUP: &str = EfsStorage::GROUP;
    const KIND: &str = "EfsDirectory";
    const VERSION: &str = EfsStorage::VERSION;
    const URL_PATH_SEGMENT: &str = "efsdirectories";
    type Scope = ClusterResourceScope;
}

impl Metadata for EfsDirectory {
    type Ty = ObjectMeta;

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn metadata_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
