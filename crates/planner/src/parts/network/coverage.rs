//! Which zones have a mount target, and with which groups.

use std::collections::BTreeSet;

use crate::model::facts::MountTarget;
use efs_operator_crd::IpAddressType;

pub struct Coverage {
    pub available: usize,
    pub expected: usize,
    /// There is a mount target, and every one that is expected is available.
    pub complete: bool,
    pub placements: Vec<Placement>,
    /// Every group on any mount target. `None` if some could not be read.
    pub attached_groups: Option<BTreeSet<String>>,
}

/// A mount target with the ids of its security groups, now and as planned.
pub struct Placement {
    /// `None` for one that is still to be made.
    pub mount_target: Option<MountTarget>,
    pub zone: String,
    pub ip_address_type: IpAddressType,
    pub present: BTreeSet<String>,
    pub planned: BTreeSet<String>,
}
