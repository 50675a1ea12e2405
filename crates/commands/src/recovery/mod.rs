//! Getting data back: the decisions of `volumes`, `restore`, `rebind` and `prune`.

pub mod backups;
mod inventory;
mod path;
pub mod prune;
pub mod rebind;
pub mod restore;
mod task;
#[cfg(test)]
mod tests;
pub mod volumes;

pub use inventory::{Inventory, file_system, file_systems_of};
pub use path::{Path, PathMap};
pub use task::{Outcome, Task};

/// AWS Backup puts what it restores in a directory of the root whose name begins so.
pub const RECOVERY_PREFIX: &str = "aws-backup-restore_";
/// Copies out of backups go here, which is short enough for an access point.
const COPIES: &str = "/efs-operator-restored";
