//! Mount targets, and the path from each node to them.

mod access;
mod mount_targets;
