//! An object's volumes in an ECS task definition.

use efs_operator_crd::{EfsStorage, VolumeStatus};
use serde_json::{Value, json};

use super::{file_system_id, made_volumes, not_ready};
use crate::Refusal;

/// The `volumes` of a task definition, as the ECS API spells them.
pub fn ecs(storage: &EfsStorage, iam: bool) -> Result<Value, Refusal> {
    let id = file_system_id(storage)?;
    let volumes = ready_volumes(storage)?.into_iter().map(|volume| {
        json!({
            "name": volume.name,
            "efsVolumeConfiguration": {
                "fileSystemId": id,
                "transitEncryption": "ENABLED",
                "authorizationConfig": {"accessPointId": volume.access_point_id, "iam": switch(iam)},
            },
        })
    });
    Ok(json!({"volumes": Vec::from_iter(volumes)}))
}

/// The `Volumes` of an `AWS::ECS::TaskDefinition`, where the id's key has a small s.
pub fn cloudformation(storage: &EfsStorage, iam: bool) -> Result<Value, Refusal> {
    let id = file_system_id(storage)?;
    let volumes = ready_volumes(storage)?.into_iter().map(|volume| {
        json!({
            "Name": volume.name,
            "EFSVolumeConfiguration": {
                "FilesystemId": id,
                "TransitEncryption": "ENABLED",
                "AuthorizationConfig": {"AccessPointId": volume.access_point_id, "IAM": switch(iam)},
            },
        })
    });
    Ok(json!({"Volumes": Vec::from_iter(volumes)}))
}

fn switch(is_on: bool) -> &'static str {
    if is_on { "ENABLED" } else { "DISABLED" }
}

fn ready_volumes(storage: &EfsStorage) -> Result<Vec<&VolumeStatus>, Refusal> {
    if storage.spec.volumes.is_empty() {
        return Err(Refusal(
            "the object has no volumes: add one to spec.volumes, owned by the task's user".into(),
        ));
    }
    let ready = storage.spec.volumes.iter().map(|wanted| {
        (made_volumes(storage).find(|made| made.name == wanted.name))
            .ok_or_else(|| not_ready(storage, &format!("the access point of {}", wanted.name)))
    });
    ready.collect()
}
