//! Mount targets, and the path from each node to them.

mod access;
mod holds;
mod mount_targets;
mod nodes;
