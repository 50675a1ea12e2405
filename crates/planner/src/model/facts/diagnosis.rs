//! What is read only to explain a failure. None of it is watched or kept.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use jiff::Timestamp;

use super::{Compute, DriverPod, Tags, Volume};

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
#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Allowed,
    NotGranted,
    DeniedByStatement,
    OutsideBoundary,
    DeniedByOrganization,
    /// Refused, but the policies test these condition keys, which the question left out.
    DependsOn(Vec<String>),
}

/// A pod of the driver, of its controller or of its node plugin.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PluginPod {
    pub pod: DriverPod,
    pub namespace: String,
    pub service_account: String,
    pub is_controller: bool,
    pub node: Option<String>,
    /// The arguments of each container, by its name.
    pub arguments: BTreeMap<String, Vec<String>>,
}

/// A node, as far as it bears on which of the system's pods it should run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Host {
    pub name: String,
    pub compute: Compute,
    pub is_windows: bool,
    pub is_auto_mode: bool,
    /// It has been Ready for long enough to have started its DaemonSets' pods.
    pub is_up: bool,
}

/// A PersistentVolume of the EFS driver, with all that decides whether it mounts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DriverVolume {
    pub volume: Volume,
    pub handle: String,
    pub attributes: Tags,
    pub access_modes: BTreeSet<String>,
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
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClaimOrigin {
    pub uid: String,
    pub class: Option<String>,
    pub volume: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PendingPod {
    pub uid: String,
    /// Its volumes are mounted. A subPath is made only later, as its container starts.
    pub has_mounted: bool,
    /// Its claims, by the names that it gives their volumes.
    pub claims: Tags,
}
