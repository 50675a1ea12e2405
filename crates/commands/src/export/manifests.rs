//! PersistentVolumes and their claims, written for another cluster.

use std::collections::{BTreeMap, BTreeSet};

use efs_operator_crd::{EfsDirectory, EfsStorage};
use efs_operator_planner::model::facts::Volume;
use efs_operator_planner::model::names;
use efs_operator_planner::model::words::list_all;
use k8s_openapi::api::core::v1::{ObjectReference, PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::made_volumes;

/// Annotations that record a binding or an apply in the old cluster. A claim that came with
/// `bind-completed` would be marked Lost.
const OF_THE_OLD_CLUSTER: [&str; 6] = [
    names::LAST_APPLIED_ANNOTATION,
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
];

#[derive(Default)]
pub struct Manifests {
    pub objects: Vec<Value>,
    pub notes: Vec<String>,
}

/// Each volume, reserved for its claim, and that claim. `claims` are keyed by their volume's name.
pub fn manifests(
    storage: &EfsStorage,
    volumes: Vec<(Volume, PersistentVolume)>,
    mut claims: BTreeMap<String, PersistentVolumeClaim>,
) -> Manifests {
    let mut objects = Vec::new();
    let mut noted = Noted::default();
    for (facts, volume) in volumes
        .into_iter()
        .filter(|(it, _)| !it.deleting && !names::is_temporary(&it.name))
    {
        let name = &facts.name;
        if let Some(maker) = facts.keeper() {
            match storage.metadata.name.as_deref() == Some(maker) {
                true => noted.fixed.insert(name.clone()),
                false => noted.of_others.insert(format!("{name} (of {maker})")),
            };
            continue;
        }
        noted
            .deletable
            .extend((!facts.retained).then(|| name.clone()));
        let access_point = facts.source.access_point_id();
        if made_volumes(storage).any(|made| access_point == Some(&made.access_point_id)) {
            noted.on_ours.insert(name.clone());
        }
        let class = (volume.spec.as_ref()).and_then(|spec| spec.storage_class_name.clone());
        let claim = (claims.remove(name)).filter(|it| it.metadata.deletion_timestamp.is_none());
        let is_released =
            claim.is_none() && facts.claim.as_ref().is_some_and(|it| it.uid.is_some());
        noted.released.extend(is_released.then(|| name.clone()));
        objects.push(json!(portable_volume(volume, is_released)));
        if let Some(claim) = claim {
            noted.namespaces.extend(claim.metadata.namespace.clone());
            objects.push(json!(portable_claim(claim, class)));
        }
    }
    Manifests {
        objects,
        notes: noted.in_words(),
    }
}

/// Those of an object's directories, and of whatever else is on its file system.
pub fn records(storage: &EfsStorage, all: Vec<EfsDirectory>) -> Vec<Value> {
    let is_wanted = |it: &EfsDirectory| {
        storage.metadata.name.as_ref() == Some(&it.spec.storage)
            || super::file_system_id(storage) == Ok(&it.spec.file_system_id)
    };
    let portable = |it: EfsDirectory| {
        let metadata = portable_metadata(it.metadata);
        json!(EfsDirectory { metadata, ..it })
    };
    all.into_iter().filter(is_wanted).map(portable).collect()
}

/// The names that a person should be told of.
#[derive(Default)]
struct Noted {
    namespaces: BTreeSet<String>,
    fixed: BTreeSet<String>,
    of_others: BTreeSet<String>,
    released: BTreeSet<String>,
    deletable: BTreeSet<String>,
    on_ours: BTreeSet<String>,
}

impl Noted {
    fn in_words(self) -> Vec<String> {
        let notes = [
            (self.namespaces, "These namespaces must exist first"),
            (
                self.fixed,
                "These are left out, since spec.volumes makes them again, with the same files",
            ),
            (
                self.of_others,
                "These are left out, since other objects make them. Apply those in the new cluster too",
            ),
            (
                self.released,
                "These stay Released, so that no new claim gets the files of one that was deleted",
            ),
            (
                self.deletable,
                "These are exported with the reclaim policy Retain, but have Delete here. Set Retain here too, or deleting the old claim deletes the access point that both clusters use",
            ),
            (
                self.on_ours,
                "These use an access point of spec.volumes, which `teardown` removes. Make them claims of that volume instead",
            ),
        ];
        let notes = notes.into_iter().filter(|(names, _)| !names.is_empty());
        (notes.map(|(names, text)| format!("{text}: {}.", list_all(names)))).collect()
    }
}

fn portable_volume(volume: PersistentVolume, is_released: bool) -> PersistentVolume {
    let mut spec = volume.spec.unwrap_or_default();
    spec.persistent_volume_reclaim_policy = Some("Retain".to_owned());
    spec.claim_ref = spec.claim_ref.map(|claim| ObjectReference {
        // With the uid of a claim that has gone, it binds to no other.
        uid: claim.uid.filter(|_| is_released),
        resource_version: None,
        ..claim
    });
    PersistentVolume {
        metadata: portable_metadata(volume.metadata),
        spec: Some(spec),
        status: None,
    }
}

fn portable_claim(claim: PersistentVolumeClaim, class: Option<String>) -> PersistentVolumeClaim {
    let mut spec = claim.spec.unwrap_or_default();
    // Left out, it would become the new cluster's default class.
    spec.storage_class_name = Some(class.unwrap_or_default());
    (spec.data_source, spec.data_source_ref) = (None, None);
    PersistentVolumeClaim {
        metadata: portable_metadata(claim.metadata),
        spec: Some(spec),
        status: None,
    }
}

fn portable_metadata(metadata: ObjectMeta) -> ObjectMeta {
    let mut annotations = metadata.annotations.unwrap_or_default();
    annotations.retain(|key, _| !OF_THE_OLD_CLUSTER.contains(&key.as_str()));
    ObjectMeta {
        name: metadata.name,
        namespace: metadata.namespace,
        labels: metadata.labels,
        annotations: Some(annotations).filter(|all| !all.is_empty()),
        ..ObjectMeta::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use efs_operator_planner::model::facts::ClaimRef;

    /// A volume that was bound to the claim `app/data`.
    fn volume(name: &str, storage: Option<&str>) -> (Volume, PersistentVolume) {
        let facts = Volume {
            name: name.to_owned(),
            storage: storage.map(str::to_owned),
            claim: Some(ClaimRef {
                namespace: "app".into(),
                name: "data".into(),
                uid: Some("u".into()),
            }),
            ..Volume::default()
        };
        let whole = json!({"spec": {"claimRef": {"namespace": "app", "name": "data", "uid": "u"}}});
        (facts, serde_json::from_value(whole).unwrap())
    }

    fn export(volumes: Vec<(Volume, PersistentVolume)>, bound: &[&str]) -> Manifests {
        let claims = bound
            .iter()
            .map(|name| (name.to_string(), Default::default()));
        manifests(
            &EfsStorage::new("shared", Default::default()),
            volumes,
            claims.collect(),
        )
    }

    #[test]
    fn every_volume_that_needs_retain_is_named() {
        let names = Vec::from_iter((10..30).map(|number| format!("pv-{number}")));
        let notes = export(names.iter().map(|it| volume(it, None)).collect(), &[]).notes;
        let note = notes.iter().find(|it| it.contains("Set Retain")).unwrap();
        assert!(names.iter().all(|name| note.contains(name)), "{note}");
    }

    #[test]
    fn a_fixed_volume_of_another_object_is_named_with_that_object() {
        let name = names::persistent_volume("guest", "app", "data");
        let notes = export(vec![volume(&name, Some("guest"))], &[]).notes;
        assert_eq!(notes.len(), 1);
        assert!(
            notes[0].ends_with(&format!("too: {name} (of guest).")),
            "{notes:?}"
        );
    }

    #[test]
    fn only_a_volume_that_has_its_claim_can_bind_again() {
        let exported = export(
            vec![volume("released", None), volume("bound", None)],
            &["bound"],
        );
        let uids = [0, 1].map(|index| exported.objects[index]["spec"]["claimRef"]["uid"].as_str());
        assert_eq!(uids, [Some("u"), None]);
        assert!(exported.notes[0].ends_with("was deleted: released."));
    }
}
