//! The pieces of the EFS CSI driver.

use jiff::Timestamp;

/// The CSIDriver object. The default is one that works.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CsiDriver {
    /// Kubernetes then waits for an attacher, which this driver does not have.
    pub needs_attachment: bool,
    /// Its `volumeLifecycleModes` lack `Persistent`.
    pub refuses_claims: bool,
    /// It has the kubelet add attributes of the pod to each mount, which the driver refuses.
    pub adds_attributes: bool,
}

/// A pod of the controller or of the node plugin.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DriverPod {
    pub name: String,
    pub uid: String,
    /// When it was created, or else when its deletion is due.
    pub changed: Timestamp,
    pub service_account: String,
    pub node: Option<String>,
    pub ready: bool,
    pub deleting: bool,
    pub credentials: PodCredentials,
    /// Set if that is how one of its containers last ended.
    pub out_of_memory: Option<Box<OutOfMemory>>,
    /// It runs with `--delete-access-point-root-dir`.
    pub deletes_directories: bool,
    /// The value of its flag `--tags`.
    pub tags: String,
    /// Its sidecar runs without `--extra-create-metadata`.
    pub withholds_claim_names: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct OutOfMemory {
    pub container: String,
    pub at: Option<Timestamp>,
    pub restarts: i32,
    pub limit: Option<String>,
}

/// What EKS's webhook gave a pod when it was created.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum PodCredentials {
    #[default]
    None,
    Irsa {
        role_arn: String,
    },
    PodIdentity,
}
