//! What is read only to provision a claim, or to find or explain a failure.

use ipnet::IpNet;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::{Tags, Version, Volume};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NetworkAcl {
    pub id: String,
    pub subnet_ids: Vec<String>,
    /// By rule number, which is the order in which they apply.
    pub entries: Vec<AclEntry>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AclEntry {
    pub number: i32,
    pub egress: bool,
    pub allows: bool,
    pub cidr: IpNet,
    /// `None` if it is about another protocol.
    pub tcp_ports: Option<(i32, i32)>,
}

/// What IAM's policy simulator says of one request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    Allowed,
    NotGranted,
    DeniedByStatement,
    OutsideBoundary,
    DeniedByOrganization,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Evaluation {
    pub action: String,
    pub decision: Decision,
    /// The condition keys that the question left out, and that any statement tests, even one about
    /// another action.
    pub missing_keys: Vec<String>,
}

/// What a volume offers, or a claim asks for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms {
    pub access_modes: Vec<String>,
    pub is_block: bool,
    pub bytes: u64,
    pub attributes_class: Option<String>,
}

/// A PersistentVolume of the EFS driver, with all that decides whether it binds and mounts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DriverVolume {
    pub volume: Volume,
    pub handle: String,
    pub attributes: Tags,
    pub labels: Tags,
    pub terms: Terms,
}

/// An Event that tells of a claim or a pod whose storage failed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Failure {
    /// Otherwise it is about a claim.
    pub is_about_pod: bool,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub message: String,
    pub last_seen: Timestamp,
    /// The operator wrote it, as a provisioner, so it needs no explaining.
    pub is_from_operator: bool,
}

/// A claim, with all that decides whether it binds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClaimDetails {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub created: Timestamp,
    pub deleting: bool,
    pub phase: ClaimPhase,
    /// Unlike an empty one, `None` takes the default class once there is one.
    pub class: Option<String>,
    pub volume: Option<String>,
    pub terms: Terms,
    pub selector: Option<LabelSelector>,
    pub has_data_source: bool,
    /// The scheduler has chosen a node for its first pod.
    pub has_consumer: bool,
    /// Kubernetes found it no volume, and has asked the operator for one.
    pub asks_operator: bool,
    /// Its annotation, as it was typed.
    pub owner: Option<String>,
    /// The file systems that the operator's finalizers on it name.
    pub held_for: Vec<String>,
}

impl ClaimDetails {
    pub fn version(&self) -> Version {
        Version {
            uid: self.uid.clone(),
            resource_version: self.resource_version.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClaimPhase {
    #[default]
    Pending,
    Bound,
    Lost,
}

/// A pod, with how far it has come towards its files.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodDetails {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub is_pending: bool,
    pub node: Option<String>,
    /// When it got its node.
    pub scheduled: Timestamp,
    /// The scheduler's words, while it finds no node.
    pub unschedulable: Option<String>,
    /// Its volumes are mounted. A subPath is made only later, as its container starts.
    pub has_mounted: bool,
    /// Its claims, by the names that it gives their volumes.
    pub claims: Tags,
    /// It has a `csi` volume of the EFS driver, which needs no claim.
    pub has_inline_volume: bool,
}
