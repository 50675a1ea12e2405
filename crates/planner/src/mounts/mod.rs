//! Can this volume mount from this node? Conditions, `plan` and `doctor` all ask here, of the
//! present state or of a planned one.
//!
//! A mount must get past two things: the [`Network`], and the file system's [`Policy`].

pub mod changes;
mod mount;
mod network;
mod nodes;
pub mod options;
mod policy;
#[cfg(test)]
mod tests;
pub mod users;

pub use mount::{Client, Mount, Route};
pub use network::{MountTargetAccess, Network, admits};
pub use nodes::Nodes;
pub use policy::{Policy, Rights};

use crate::model::Observed;
use crate::model::facts::Node;

/// From the worst to the best, so that any step down is a cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    No,
    /// It rests on what cannot be seen, such as a prefix list's ranges or an `iam` mount's role.
    Unknown,
    Yes,
}

impl From<Option<bool>> for Answer {
    fn from(known: Option<bool>) -> Self {
        match known {
            Some(true) => Self::Yes,
            Some(false) => Self::No,
            None => Self::Unknown,
        }
    }
}

pub fn can_mount(
    network: &Network<'_>,
    policy: &Policy,
    mount: &Mount,
    node: &Node,
) -> Observed<Answer> {
    let allowed = policy.rights(&mount.client).mount;
    Ok(network.reach(&mount.route, node)?.min(allowed))
}
