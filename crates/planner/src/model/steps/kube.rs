//! Writes to Kubernetes. Deleting what is already gone counts as success.

use std::collections::BTreeMap;

use efs_operator_crd::ReclaimPolicy;
use serde::Serialize;
use strum::IntoStaticStr;

use crate::model::facts::{ClaimRef, Class, Version};

/// Annotations to set, or with `None` to remove.
pub type AnnotationChanges = BTreeMap<String, Option<String>>;

#[derive(Clone, Debug, PartialEq, Serialize, IntoStaticStr)]
#[serde(tag = "action", rename_all_fields = "camelCase")]
pub enum KubeStep {
    AddFinalizer {
        storage: String,
        #[serde(skip)]
        version: Version,
    },
    RemoveFinalizer {
        storage: String,
        #[serde(skip)]
        version: Version,
    },

    CreateClass {
        class: Class,
    },
    /// Makes the labels, annotations, mount options and `EfsStorage` owner exactly these, and
    /// clears `allowedTopologies`.
    UpdateClass {
        class: Class,
    },
    DeleteClass {
        name: String,
        #[serde(skip)]
        version: Version,
        /// The class that is to take its name. If admission would change that, this one stays.
        #[serde(skip)]
        successor: Option<Box<Class>>,
    },
    DemoteClass {
        name: String,
        #[serde(skip)]
        version: Version,
        annotations: AnnotationChanges,
    },
    RestoreClass {
        name: String,
        #[serde(skip)]
        version: Version,
        annotations: AnnotationChanges,
    },

    /// `Retain`, `ReadWriteMany`, with the empty class, labelled for the object and owned by nothing.
    CreateVolume {
        volume: FixedVolume,
    },
    /// Puts back the label, `Retain`, the capacity, the mount options and the whole `claimRef`, with or without a uid.
    UpdateVolume {
        volume: FixedVolume,
        #[serde(skip)]
        version: Version,
    },
    DeleteVolume {
        name: String,
        #[serde(skip)]
        version: Version,
    },
    CreateClaim {
        namespace: String,
        name: String,
        storage: String,
        volume_name: String,
        #[serde(skip)]
        bytes: u64,
    },
    LabelClaim {
        namespace: String,
        name: String,
        #[serde(skip)]
        version: Version,
        storage: String,
    },
    DeleteClaim {
        namespace: String,
        name: String,
        #[serde(skip)]
        version: Version,
    },

    /// Adds a finalizer, so that the claim cannot go while only it could lead to its access point.
    HoldClaim {
        claim: ClaimRef,
        #[serde(skip)]
        version: Version,
        file_system_id: String,
    },
    ReleaseClaim {
        claim: ClaimRef,
        #[serde(skip)]
        version: Version,
        file_system_id: String,
        /// It got no volume there, so this rests on its access point being gone.
        #[serde(skip)]
        is_abandoned: bool,
    },
    ProvisionVolume {
        volume: ProvisionedVolume,
    },
    /// Adds the finalizer of a volume that the operator provisioned.
    HoldVolume {
        name: String,
        #[serde(skip)]
        version: Version,
    },
    ReleaseVolume {
        name: String,
        #[serde(skip)]
        version: Version,
    },

    DeleteRecords {
        file_system_id: String,
    },

    AnnotateServiceAccount {
        namespace: String,
        name: String,
        #[serde(skip)]
        version: Version,
        annotations: AnnotationChanges,
    },
    EvictPod {
        namespace: String,
        name: String,
        #[serde(skip)]
        uid: String,
    },
}

/// The PersistentVolume for a claim on a class with `provisioner: Operator`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProvisionedVolume {
    pub name: String,
    pub class: String,
    pub handle: String,
    pub bytes: u64,
    pub access_modes: Vec<String>,
    pub reclaim_policy: ReclaimPolicy,
    pub mount_options: Vec<String>,
    /// The only zone whose nodes may use it, on One Zone storage.
    pub zone: Option<String>,
    pub claim: ClaimRef,
}

/// The PersistentVolume behind one claim of `spec.volumes`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FixedVolume {
    pub name: String,
    pub storage: String,
    /// Set where that is another object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub named_after: Option<String>,
    #[serde(skip)]
    pub is_selected: bool,
    pub handle: String,
    #[serde(skip)]
    pub bytes: u64,
    pub read_only: bool,
    pub mount_options: Vec<String>,
    /// The only zone whose nodes may use it, on One Zone storage.
    pub zone: Option<String>,
    pub claim: ClaimRef,
}

impl FixedVolume {
    /// Whether others may add this mount option. These tune NFS, and change neither which files a
    /// mount reaches nor as whom.
    pub fn tolerates(option: &str) -> bool {
        const TUNING: &str = "_netdev acdirmax acdirmin acregmax acregmin actimeo hard lookupcache noac \
            noatime nodev nodiratime noresvport nosuid relatime retrans rsize sync timeo tls wsize";
        let mut names = option.split(',').filter_map(|it| it.split('=').next());
        names.all(|name| TUNING.split(' ').any(|it| it == name.trim()))
    }
}

impl KubeStep {
    pub(super) fn needs_fresh_facts(&self) -> bool {
        match self {
            Self::RemoveFinalizer { .. }
            | Self::DeleteRecords { .. }
            | Self::DeleteVolume { .. }
            | Self::DeleteClaim { .. } => true,
            Self::ReleaseClaim { is_abandoned, .. } => *is_abandoned,
            // No wildcard: whoever adds a step must decide.
            Self::AddFinalizer { .. }
            | Self::CreateClass { .. }
            | Self::UpdateClass { .. }
            | Self::DeleteClass { .. }
            | Self::DemoteClass { .. }
            | Self::RestoreClass { .. }
            | Self::CreateVolume { .. }
            | Self::UpdateVolume { .. }
            | Self::CreateClaim { .. }
            | Self::LabelClaim { .. }
            | Self::HoldClaim { .. }
            | Self::ProvisionVolume { .. }
            | Self::HoldVolume { .. }
            | Self::ReleaseVolume { .. }
            | Self::AnnotateServiceAccount { .. }
            | Self::EvictPod { .. } => false,
        }
    }
}
