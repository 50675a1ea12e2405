//! An object's volumes, written for another cluster or for ECS.

mod ecs;
mod manifests;

pub use ecs::{cloudformation, ecs};
use efs_operator_crd::{EfsStorage, VolumeStatus};
pub use manifests::{Manifests, manifests, records};

use crate::Refusal;

pub fn file_system_id(storage: &EfsStorage) -> Result<&str, Refusal> {
    let seen = storage.status.as_ref();
    (seen.and_then(|status| status.file_system_id.as_deref()))
        .or(storage.spec.file_system.id.as_deref())
        .ok_or_else(|| not_ready(storage, "a file system"))
}

fn not_ready(storage: &EfsStorage, what: &str) -> Refusal {
    let name = storage.metadata.name.as_deref().unwrap_or_default();
    Refusal(format!(
        "{name} does not have {what} yet: `kubectl describe efs {name}` says what it is waiting for"
    ))
}

fn made_volumes(storage: &EfsStorage) -> impl Iterator<Item = &VolumeStatus> {
    storage.status.iter().flat_map(|status| &status.volumes)
}
