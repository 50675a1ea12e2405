//! The objects and merge patches that steps send.

use efs_operator_crd::{EfsStorage, Provisioner, ReclaimPolicy};
use efs_operator_planner::model::facts::{ClaimRef, Class, Tags};
use efs_operator_planner::model::{AnnotationChanges, FixedVolume, ProvisionedVolume, names};
use k8s_openapi::Resource;
use k8s_openapi::api::storage::v1::StorageClass;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::quantity;
use super::slim::{ZONE_LABEL, is_storage};

pub fn class(class: &Class) -> Value {
    json!({
        "metadata": {
            "name": class.name,
            "labels": class.labels,
            "annotations": class.annotations,
            "ownerReferences": Vec::from_iter(owner(class)),
        },
        "provisioner": class.provisioner,
        "parameters": class.parameters,
        "reclaimPolicy": class.reclaim_policy,
        "volumeBindingMode": class.volume_binding_mode,
        "mountOptions": class.mount_options,
    })
}

pub fn class_patch(live: &StorageClass, class: &Class) -> Value {
    let others = live.owner_references().iter().filter(|o| !is_storage(o));
    let owners: Vec<_> = others.map(|o| json!(o)).chain(owner(class)).collect();
    json!({
        "metadata": {
            "labels": replacing(live.labels(), &class.labels),
            "annotations": replacing(live.annotations(), &class.annotations),
            "ownerReferences": owners,
        },
        "mountOptions": class.mount_options,
        "allowedTopologies": null,
    })
}

fn owner(class: &Class) -> Option<Value> {
    let owner = class.owner.as_ref()?;
    Some(json!({
        "apiVersion": EfsStorage::API_VERSION,
        "kind": EfsStorage::KIND,
        "name": owner.name,
        "uid": owner.uid,
    }))
}

fn replacing(old: &Tags, new: &Tags) -> AnnotationChanges {
    let keys = old.keys().chain(new.keys());
    keys.filter(|key| old.get(*key) != new.get(*key))
        .map(|key| (key.clone(), new.get(key).cloned()))
        .collect()
}

pub fn volume(volume: &FixedVolume) -> Value {
    let mut manifest = json!({
        "metadata": {"name": volume.name},
        "spec": {
            "accessModes": ["ReadWriteMany"],
            "volumeMode": "Filesystem",
            "storageClassName": "",
            "csi": {
                "driver": names::CSI_DRIVER,
                "volumeHandle": volume.handle,
                "readOnly": volume.read_only,
            },
            "nodeAffinity": volume.zone.as_deref().map(only_in),
        },
    });
    json_patch::merge(&mut manifest, &volume_patch(volume));
    manifest
}

pub fn volume_patch(volume: &FixedVolume) -> Value {
    json!({
        "metadata": {
            "labels": {names::STORAGE_TAG: volume.storage},
            "annotations": {
                names::NAMED_AFTER_ANNOTATION: volume.named_after,
                names::SELECTED_ANNOTATION: volume.is_selected.then_some("true"),
            },
        },
        "spec": {
            "capacity": {"storage": quantity::of_bytes(volume.bytes)},
            "persistentVolumeReclaimPolicy": "Retain",
            "mountOptions": volume.mount_options,
            "claimRef": claim_reference(&volume.claim),
        },
    })
}

pub fn provisioned_volume(volume: &ProvisionedVolume, by: Provisioner) -> Value {
    let is_deleted = volume.reclaim_policy == ReclaimPolicy::Delete && by == Provisioner::Operator;
    json!({
        "metadata": {
            "name": volume.name,
            // Without it the driver would take the volume for its own.
            "annotations": {names::PROVISIONED_BY_ANNOTATION: names::provisioner(by)},
            "finalizers": Vec::from_iter(is_deleted.then_some(names::VOLUME_FINALIZER)),
        },
        "spec": {
            "accessModes": volume.access_modes,
            "volumeMode": "Filesystem",
            "storageClassName": volume.class,
            "capacity": {"storage": quantity::of_bytes(volume.bytes)},
            "persistentVolumeReclaimPolicy": volume.reclaim_policy,
            "mountOptions": volume.mount_options,
            "csi": {"driver": names::CSI_DRIVER, "volumeHandle": volume.handle},
            "nodeAffinity": volume.zone.as_deref().map(only_in),
            "claimRef": claim_reference(&volume.claim),
        },
    })
}

pub fn only_in(zone: &str) -> Value {
    json!({"required": {"nodeSelectorTerms": [{
        "matchExpressions": [{"key": ZONE_LABEL, "operator": "In", "values": [zone]}],
    }]}})
}

fn claim_reference(claim: &ClaimRef) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "namespace": claim.namespace,
        "name": claim.name,
        "uid": claim.uid,
        "resourceVersion": null,
    })
}

pub fn claim(name: &str, storage: &str, volume_name: &str, bytes: u64) -> Value {
    json!({
        "metadata": {"name": name, "labels": {names::STORAGE_TAG: storage}},
        "spec": {
            "accessModes": ["ReadWriteMany"],
            "resources": {"requests": {"storage": quantity::of_bytes(bytes)}},
            "volumeMode": "Filesystem",
            "storageClassName": "",
            "volumeName": volume_name,
        },
    })
}
