//! An `EfsStorage` as the API server holds it, which may not be as this version understands it.

use efs_operator_crd::{EfsStorage, EfsStorageSpec, EfsStorageStatus};
use efs_operator_planner::model::facts::StorageSummary;
use efs_operator_planner::model::{Fault, Observed, names};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::{ClusterResourceScope, Metadata, Resource};
use kube::ResourceExt;
use kube::api::{ListParams, Patch, PatchParams};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::k8s::client::decode::{decode, repaired};
use crate::k8s::{Kube, is_not_found};

/// Always decodes, so that one bad object cannot fail the list of all. Unlike kube's
/// `DeserializeGuard` it keeps the status, which remembers the file system.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Parts")]
pub struct StoredStorage {
    /// With an empty spec, if its own cannot be decoded.
    pub storage: EfsStorage,
    pub undecodable: Option<String>,
}

impl StoredStorage {
    pub fn summary(&self) -> StorageSummary {
        StorageSummary::of(&self.storage, self.undecodable.is_some())
    }
}

#[derive(Deserialize)]
struct Parts {
    metadata: Box<RawValue>,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

impl TryFrom<Parts> for StoredStorage {
    type Error = serde_json::Error;

    fn try_from(parts: Parts) -> serde_json::Result<Self> {
        let spec = parts.spec.as_deref().map(spec).transpose();
        let undecodable = spec.as_ref().err().cloned();
        let storage = EfsStorage {
            metadata: ObjectMeta {
                managed_fields: None,
                ..decode(&parts.metadata)?
            },
            spec: spec.ok().flatten().unwrap_or_default(),
            status: parts.status.and_then(|it| readable_status(repaired(&it))),
        };
        Ok(Self {
            storage,
            undecodable,
        })
    }
}

/// It is never repaired, as that would change what it asks for.
fn spec(json: &RawValue) -> Result<EfsStorageSpec, String> {
    let spec: Value = serde_json::from_str(json.get()).map_err(|error| {
        format!("spec: {error}; is a statement of fileSystem.policy nested too deeply?")
    })?;
    serde_path_to_error::deserialize(spec).map_err(|error| {
        let path = format!("spec.{}", error.path());
        format!("{}: {}", path.trim_end_matches('.'), error.inner())
    })
}

/// The status less any field that cannot be decoded.
fn readable_status(status: Value) -> Option<EfsStorageStatus> {
    EfsStorageStatus::deserialize(&status).ok().or_else(|| {
        let fields = status.as_object()?.clone().into_iter();
        let readable: Map<_, _> = fields
            .filter(|(key, value)| EfsStorageStatus::deserialize(json!({key: value})).is_ok())
            .collect();
        EfsStorageStatus::deserialize(readable).ok()
    })
}

impl Resource for StoredStorage {
    const API_VERSION: &str = EfsStorage::API_VERSION;
    const GROUP: &str = EfsStorage::GROUP;
    const KIND: &str = EfsStorage::KIND;
    const VERSION: &str = EfsStorage::VERSION;
    const URL_PATH_SEGMENT: &str = EfsStorage::URL_PATH_SEGMENT;
    type Scope = ClusterResourceScope;
}

impl Metadata for StoredStorage {
    type Ty = ObjectMeta;

    fn metadata(&self) -> &ObjectMeta {
        &self.storage.metadata
    }

    fn metadata_mut(&mut self) -> &mut ObjectMeta {
        &mut self.storage.metadata
    }
}

impl Kube {
    /// `None` too if the CRD is not installed.
    pub async fn storage(&self, name: &str) -> Observed<Option<StoredStorage>> {
        self.get(&self.all(), name).await
    }

    /// Empty if the CRD is not installed.
    pub async fn storages(&self) -> Observed<Vec<StoredStorage>> {
        match self.list(&self.all(), ListParams::default(), Some).await {
            Err(fault) if is_not_found(&fault) => Ok(Vec::new()),
            listed => listed,
        }
    }

    /// Replaces the whole status of this object, and never that of a successor with its name.
    pub async fn write_status(
        &self,
        storage: &EfsStorage,
        status: &EfsStorageStatus,
    ) -> Result<StoredStorage, Fault> {
        let operations = json!([
            {"op": "test", "path": "/metadata/uid", "value": storage.uid()},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let write = async {
            let operations = serde_json::from_value(operations).map_err(kube::Error::SerdeError)?;
            let (name, patch) = (storage.name_any(), Patch::<()>::Json(operations));
            let api = self.all();
            api.patch_status(&name, &patch_params(), &patch).await
        };
        self.request("patch efsstorages/status", write).await
    }

    /// Has the operator read AWS for this object at once.
    pub async fn ask_for_refresh(&self, name: &str) -> Result<(), Fault> {
        let annotations = json!({names::REFRESH_ANNOTATION: Timestamp::now()});
        let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
        let (api, params) = (self.all::<StoredStorage>(), PatchParams::default());
        let patched = self.request("patch efsstorages", api.patch(name, &params, &patch));
        patched.await.map(drop)
    }
}

pub fn patch_params() -> PatchParams {
    PatchParams {
        field_manager: Some(names::FIELD_MANAGER.to_owned()),
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_spec_is_named_and_the_readable_status_is_kept() {
        let stored = StoredStorage::deserialize(json!({
            "metadata": {"name": "shared"},
            "spec": {"deletionPolicy": "Shred"},
            "status": {"fileSystemId": "fs-1", "mountTargets": 3},
        }))
        .unwrap();
        let why = stored.undecodable.unwrap();
        assert!(why.starts_with("spec.deletionPolicy: "), "{why}");
        let status = stored.storage.status.unwrap();
        assert_eq!(status.file_system_id.as_deref(), Some("fs-1"));
    }

    #[test]
    fn a_missing_spec_is_an_empty_one() {
        let stored = StoredStorage::deserialize(json!({"metadata": {"name": "shared"}})).unwrap();
        assert_eq!(stored.undecodable, None);
    }
}
