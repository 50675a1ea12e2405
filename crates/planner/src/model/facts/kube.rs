//! Kubernetes objects, cut down to what decisions need.

use std::net::IpAddr;

use efs_operator_crd::{
    EfsStorage, Provisioner, ReclaimPolicy, StorageClassSpec, VolumeBindingMode,
};
use jiff::Timestamp;
use serde::Serialize;

use super::Tags;
use crate::model::names;

/// What one object needs to know of the others.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StorageSummary {
    pub name: String,
    pub created: Timestamp,
    pub has_finalizer: bool,
    pub deleting: bool,
    pub observe_only: bool,
    pub classes: Vec<String>,
    /// Those of them with `provisioner: Operator`.
    pub operator_classes: Vec<StorageClassSpec>,
    /// The claims of its volumes, by namespace and name.
    pub claims: Vec<(String, String)>,
    /// The names of its selected claims.
    pub selected_claims: Vec<String>,
    pub tags: Tags,
    pub wants_default: bool,
    /// From its spec or its status.
    pub file_system_id: Option<String>,
    /// Whether its status says that the file system is its own.
    pub is_owner: bool,
}

impl StorageSummary {
    /// An object whose spec cannot be decoded is passed with an empty one. It asks for nothing,
    /// yet still counts as a user of the driver and of its file system.
    pub fn of(storage: &EfsStorage, undecodable: bool) -> Self {
        let (metadata, spec) = (&storage.metadata, &storage.spec);
        let name = metadata.name.clone().unwrap_or_default();
        let classes = spec.storage_classes(&name);
        let seen_id = storage
            .status
            .as_ref()
            .and_then(|status| status.file_system_id.clone());
        Self {
            name,
            created: metadata
                .creation_timestamp
                .as_ref()
                .map_or(Timestamp::MAX, |time| time.0),
            has_finalizer: has_finalizer(storage),
            deleting: metadata.deletion_timestamp.is_some(),
            observe_only: undecodable || spec.observe_only(),
            wants_default: classes.iter().any(|class| class.is_default()),
            classes: classes.iter().map(|class| class.name.clone()).collect(),
            claims: (spec.volumes.iter().flat_map(|volume| &volume.claims))
                .map(|claim| (claim.namespace.clone(), claim.name.clone()))
                .collect(),
            operator_classes: (classes.into_iter())
                .filter(|class| class.provisioner() == Provisioner::Operator)
                .collect(),
            selected_claims: (spec.volumes.iter())
                .flat_map(|volume| &volume.selected_claims)
                .map(|claim| claim.name.clone())
                .collect(),
            tags: spec.tags.clone(),
            file_system_id: spec.file_system.id.clone().or(seen_id),
            is_owner: (storage.status.as_ref()).is_some_and(|it| it.borrowed == Some(false)),
        }
    }

    pub fn has_driver_classes(&self) -> bool {
        self.classes.len() > self.operator_classes.len()
    }
}

pub fn has_finalizer(storage: &EfsStorage) -> bool {
    let mut finalizers = storage.metadata.finalizers.iter().flatten();
    finalizers.any(|name| name == names::FINALIZER)
}

/// The version of an object that a write was planned on. The write must fail on any other.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Version {
    pub uid: String,
    pub resource_version: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub name: String,
    pub zone: Option<String>,
    /// Its `InternalIP` addresses.
    pub addresses: Vec<IpAddr>,
    pub compute: Compute,
    pub is_windows: bool,
    pub is_auto_mode: bool,
    /// `None` while it is not Ready.
    pub ready_since: Option<Timestamp>,
    /// It has the taint that the driver's node plugin takes off when it starts.
    pub has_driver_taint: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compute {
    #[default]
    Ec2,
    Fargate,
    /// On the user's premises, where the driver does not run.
    Hybrid,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Class {
    pub name: String,
    #[serde(skip)]
    pub version: Version,
    #[serde(skip)]
    pub deleting: bool,
    pub labels: Tags,
    pub annotations: Tags,
    /// Its owner reference to an `EfsStorage`.
    #[serde(skip)]
    pub owner: Option<ClassOwner>,
    pub provisioner: String,
    pub parameters: Tags,
    pub reclaim_policy: ReclaimPolicy,
    pub volume_binding_mode: VolumeBindingMode,
    pub mount_options: Vec<String>,
    #[serde(skip)]
    pub has_allowed_topologies: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClassOwner {
    pub name: String,
    pub uid: String,
}

impl Class {
    /// The object that it is labelled for.
    pub fn storage(&self) -> Option<&str> {
        self.labels.get(names::STORAGE_TAG).map(String::as_str)
    }

    /// `None` unless it is for EFS.
    pub fn efs_provisioner(&self) -> Option<Provisioner> {
        names::provisioner_named(&self.provisioner)
    }

    pub fn is_drivers(&self) -> bool {
        self.efs_provisioner() == Some(Provisioner::Driver)
    }

    pub fn file_system_id(&self) -> Option<&str> {
        let id = self.parameters.get("fileSystemId")?;
        self.efs_provisioner().map(|_| id.trim())
    }

    /// The annotations that make it the default. Either is enough.
    pub fn default_marks(&self) -> Vec<&'static str> {
        [
            names::DEFAULT_CLASS_ANNOTATION,
            names::BETA_DEFAULT_CLASS_ANNOTATION,
        ]
        .into_iter()
        .filter(|mark| {
            self.annotations
                .get(*mark)
                .is_some_and(|value| value == "true")
        })
        .collect()
    }
}

/// A PersistentVolume.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Volume {
    pub name: String,
    pub version: Version,
    pub created: Timestamp,
    pub deleting: bool,
    /// The object that it is labelled for.
    pub storage: Option<String>,
    /// Its annotation of that name.
    pub named_after: Option<String>,
    /// It has [`names::SELECTED_ANNOTATION`].
    pub is_selected: bool,
    pub class: Option<String>,
    pub source: VolumeSource,
    /// Its capacity.
    pub bytes: u64,
    /// `csi.readOnly`, which cannot change.
    pub read_only: bool,
    pub retained: bool,
    pub mount_options: Vec<String>,
    /// Its attribute `encryptInTransit` is false.
    pub declines_tls: bool,
    /// Its handle begins with `efs:`, which Fargate refuses.
    pub has_typed_handle: bool,
    /// Its attribute `mounttargetip`.
    pub mount_target_ip: Option<String>,
    pub has_node_affinity: bool,
    pub claim: Option<ClaimRef>,
    pub bound: bool,
    /// Its claim has gone.
    pub released: bool,
    /// `None` if it was made by hand, or for `spec.volumes`.
    pub provisioner: Option<Provisioner>,
    /// It is Released, and its reclaim policy is `Delete`.
    pub awaits_deletion: bool,
    /// It has [`names::VOLUME_FINALIZER`].
    pub has_finalizer: bool,
}

impl Volume {
    /// The object whose `spec.volumes` made it, if its name bears that out. Labels and annotations
    /// get copied along with YAML, so they are not enough.
    pub fn maker(&self) -> Option<&str> {
        let storage = self.named_after.as_deref().or(self.storage.as_deref())?;
        let claim = self.claim.as_ref()?;
        (self.name == names::persistent_volume(storage, &claim.namespace, &claim.name))
            .then_some(storage)
    }

    /// The object whose `spec.volumes` keeps it: its maker, or that object under a new name.
    pub fn keeper(&self) -> Option<&str> {
        self.maker().and(self.storage.as_deref())
    }

    pub fn is_operators(&self) -> bool {
        self.provisioner == Some(Provisioner::Operator)
    }

    pub fn is_for(&self, namespace: &str, claim: &str) -> bool {
        (self.claim.as_ref()).is_some_and(|it| it.namespace == namespace && it.name == claim)
    }

    /// As messages name it.
    pub fn title(&self) -> String {
        match &self.claim {
            Some(claim) => format!("{} (claim {}/{})", self.name, claim.namespace, claim.name),
            None => self.name.clone(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum VolumeSource {
    /// The EFS driver, in either form of its handle.
    Driver {
        file_system_id: String,
        access_point_id: Option<String>,
    },
    /// `nfs:`, or another CSI driver's `server`: a DNS name or a mount target's address.
    Nfs { server: String },
    #[default]
    Other,
}

impl VolumeSource {
    /// Reads `[efs:]fs-ID[:subpath[:fsap-ID]]`. Volumes of old may give the access point as a
    /// mount option instead.
    pub fn from_handle(handle: &str, mount_options: &[String]) -> Self {
        let handle = handle.trim();
        let untyped = ["efs:", "s3files:"]
            .iter()
            .find_map(|prefix| handle.strip_prefix(prefix));
        let mut fields = untyped.unwrap_or(handle).split(':');
        let file_system_id = fields.next().unwrap_or_default().to_owned();
        let in_options = || {
            mount_options
                .iter()
                .find_map(|option| option.strip_prefix("accesspoint="))
        };
        let access_point_id = fields
            .nth(1)
            .filter(|id| !id.is_empty())
            .or_else(in_options);
        Self::Driver {
            file_system_id,
            access_point_id: access_point_id.map(str::to_owned),
        }
    }

    /// For NFS, the id within a name such as `[zone.]fs-ID.efs.REGION.amazonaws.com`, or else the
    /// server as it stands. `VolumesOn` matches this, so it also finds volumes by address.
    pub fn target(&self) -> Option<&str> {
        match self {
            Self::Driver {
                file_system_id: name,
                ..
            }
            | Self::Nfs { server: name } => {
                let id = name.split('.').find(|label| label.starts_with("fs-"));
                Some(id.unwrap_or(name.trim_matches(['[', ']'])))
            }
            Self::Other => None,
        }
    }

    pub fn access_point_id(&self) -> Option<&str> {
        match self {
            Self::Driver {
                access_point_id, ..
            } => access_point_id.as_deref(),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ClaimRef {
    pub namespace: String,
    pub name: String,
    #[serde(skip)]
    pub uid: Option<String>,
}

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Claim {
    pub namespace: String,
    pub name: String,
    pub version: Version,
    pub deleting: bool,
    /// The object that it is labelled for.
    pub storage: Option<String>,
    pub volume_name: Option<String>,
    /// The size that it requests.
    pub bytes: u64,
    pub bound: bool,
}

impl Claim {
    pub fn reference(&self) -> ClaimRef {
        ClaimRef {
            namespace: self.namespace.clone(),
            name: self.name.clone(),
            uid: Some(self.version.uid.clone()),
        }
    }
}

/// An `EfsDirectory`, as far as the operator keeps it current.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub storage: Box<str>,
    pub file_system_id: Box<str>,
    pub class: Box<str>,
    pub namespace: Box<str>,
    pub claim: Box<str>,
    pub released: bool,
}

/// One that is not being deleted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Namespace {
    pub name: String,
    pub labels: Tags,
}

/// In bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SizeLimit {
    pub min: Option<u64>,
    pub max: Option<u64>,
}

/// A pod that keeps its claims from being deleted, as it does even once it has finished.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClaimUser {
    pub name: String,
    pub claims: Vec<String>,
    pub has_finished: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StoragePod {
    pub namespace: String,
    pub name: String,
    pub node: String,
    pub claims: Vec<String>,
    /// Its `nfs` volumes, which need no claim.
    pub inline: Vec<VolumeSource>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ServiceAccount {
    pub version: Version,
    pub annotations: Tags,
}
