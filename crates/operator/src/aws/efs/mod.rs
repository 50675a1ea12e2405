//! Amazon EFS.

mod access_points;
mod file_systems;
mod mount_targets;
mod settings;
mod status_messages;
