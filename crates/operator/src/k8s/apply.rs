//! Carries out the planner's steps, each only on the version of the object that it was planned on.

use efs_operator_crd::Provisioner;
use efs_operator_planner::model::facts::{Class, Version};
use efs_operator_planner::model::{Fault, KubeStep, names};
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, Pod, ServiceAccount};
use k8s_openapi::api::storage::v1::StorageClass;
use kube::api::{DeleteParams, EvictParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::resources::manifests;
use super::resources::stored::patch_params;
use super::{Kube, Object, RawObject, StoredStorage, action, admission, is_not_found};

impl Kube {
    #[rustfmt::skip]
    pub async fn apply(&self, step: &KubeStep) -> Result<(), Fault> {
        use KubeStep::*;
        let storages = self.all::<StoredStorage>();
        let classes = self.all::<StorageClass>();
        let volumes = self.all::<PersistentVolume>();
        let claims = |namespace| self.within::<PersistentVolumeClaim>(namespace);
        let annotate = |changes| json!({"metadata": {"annotations": changes}});
        match step {
            AddFinalizer { storage, version } => {
                self.set_finalizer(storages, storage, version, names::FINALIZER, true).await
            }
            RemoveFinalizer { storage, version } => {
                allow_gone(self.set_finalizer(storages, storage, version, names::FINALIZER, false).await)
            }

            CreateClass { class } => self.create(classes, manifests::class(class)).await,
            UpdateClass { class } => {
                let live = self.get_present(&classes, &class.name).await?;
                let patch = manifests::class_patch(&live, class);
                self.patch(classes, &class.name, &class.version, patch).await
            }
            DeleteClass { name, version, successor } => {
                if let Some(class) = successor {
                    self.check_successor(class).await?;
                }
                self.delete(classes, name, version).await
            }
            DemoteClass { name, version, annotations }
            | RestoreClass { name, version, annotations } => {
                self.patch(classes, name, version, annotate(annotations)).await
            }

            CreateVolume { volume } => self.create(volumes, manifests::volume(volume)).await,
            UpdateVolume { volume, version } => {
                self.patch(volumes, &volume.name, version, manifests::volume_patch(volume)).await
            }
            DeleteVolume { name, version } => self.delete(volumes, name, version).await,
            CreateClaim { namespace, name, storage, volume_name, bytes } => {
                let claim = manifests::claim(name, storage, volume_name, *bytes);
                self.create(claims(namespace), claim).await
            }
            LabelClaim { namespace, name, version, storage } => {
                let patch = json!({"metadata": {"labels": {names::STORAGE_TAG: storage}}});
                self.patch(claims(namespace), name, version, patch).await
            }
            DeleteClaim { namespace, name, version } => {
                self.delete(claims(namespace), name, version).await
            }

            HoldClaim { claim, version, file_system_id } => {
                let finalizer = names::claim_finalizer(file_system_id);
                self.set_finalizer(claims(&claim.namespace), &claim.name, version, &finalizer, true).await
            }
            ReleaseClaim { claim, version, file_system_id, .. } => {
                let finalizer = names::claim_finalizer(file_system_id);
                allow_gone(self.set_finalizer(claims(&claim.namespace), &claim.name, version, &finalizer, false).await)
            }
            ProvisionVolume { volume } => self.create(volumes, manifests::provisioned_volume(volume, Provisioner::Operator)).await,
            HoldVolume { name, version } => {
                self.set_finalizer(volumes, name, version, names::VOLUME_FINALIZER, true).await
            }
            ReleaseVolume { name, version } => {
                allow_gone(self.set_finalizer(volumes, name, version, names::VOLUME_FINALIZER, false).await)
            }

            DeleteRecords { file_system_id } => self.delete_records(file_system_id).await,

            AnnotateServiceAccount { namespace, name, version, annotations } => {
                let accounts = self.within::<ServiceAccount>(namespace);
                self.patch(accounts, name, version, annotate(annotations)).await
            }
            EvictPod { namespace, name, uid } => self.evict(namespace, name, uid).await,
        }
    }

    async fn set_finalizer<K: Object>(
        &self,
        api: Api<K>,
        name: &str,
        version: &Version,
        finalizer: &str,
        set: bool,
    ) -> Result<(), Fault> {
        let mut finalizers = self.get_present(&api, name).await?.finalizers().to_vec();
        finalizers.retain(|it| it != finalizer);
        finalizers.extend(set.then(|| finalizer.to_owned()));
        let patch = json!({"metadata": {"finalizers": finalizers}});
        self.patch(api, name, version, patch).await
    }

    async fn get_present<K: Object>(&self, api: &Api<K>, name: &str) -> Result<K, Fault> {
        let (action, api) = (action::<K>("get"), self.raw(api));
        self.request(&action, api.get(name)).await?.decode()
    }

    /// Like [`Self::patch`], it makes a dry run first, to see what admission would change.
    async fn create<K: Object>(&self, api: Api<K>, body: Value) -> Result<(), Fault> {
        let (action, api) = (action::<K>("create"), self.raw(&api));
        allow_untried(self.post(&action, &api, &body, true).await)?;
        self.post(&action, &api, &body, false).await
    }

    async fn post(
        &self,
        action: &str,
        api: &Api<RawObject>,
        body: &Value,
        dry_run: bool,
    ) -> Result<(), Fault> {
        let params = PostParams {
            dry_run,
            field_manager: Some(names::FIELD_MANAGER.to_owned()),
        };
        let request = async { api.create(&params, &RawObject::new(body)?).await };
        admission::check(
            action,
            body,
            &self.request(action, request).await?.to_value(),
        )
    }

    async fn check_successor(&self, class: &Class) -> Result<(), Fault> {
        let action = &action::<StorageClass>("create");
        let api = &self.raw(&self.all::<StorageClass>());
        let dry_run = |name| async move {
            let mut body = manifests::class(class);
            body["metadata"]["name"] = json!(name);
            self.post(action, api, &body, true).await
        };
        allow_untried(admission::check_successor(&class.name, dry_run).await)
    }

    async fn patch<K: Object>(
        &self,
        api: Api<K>,
        name: &str,
        version: &Version,
        mut patch: Value,
    ) -> Result<(), Fault> {
        // No two objects of a kind ever share a resource version, so this pins the uid too.
        patch["metadata"]["resourceVersion"] = json!(version.resource_version);
        let (action, api, merge) = (action::<K>("patch"), self.raw(&api), Patch::Merge(&patch));
        let send = async |dry_run| {
            let params = PatchParams {
                dry_run,
                ..patch_params()
            };
            let admitted = self
                .request(&action, api.patch(name, &params, &merge))
                .await?;
            admission::check(&action, &patch, &admitted.to_value())
        };
        allow_untried(send(true).await)?;
        send(false).await
    }

    async fn delete<K: Object>(
        &self,
        api: Api<K>,
        name: &str,
        version: &Version,
    ) -> Result<(), Fault> {
        let params = DeleteParams::default().preconditions(Preconditions {
            uid: Some(version.uid.clone()),
            resource_version: Some(version.resource_version.clone()),
        });
        let api = self.raw(&api);
        let request = api.delete(name, &params);
        allow_gone(self.request(&action::<K>("delete"), request).await)
    }

    async fn evict(&self, namespace: &str, name: &str, uid: &str) -> Result<(), Fault> {
        let params = EvictParams {
            delete_options: Some(DeleteParams::default().preconditions(Preconditions {
                uid: Some(uid.to_owned()),
                resource_version: None,
            })),
            ..Default::default()
        };
        let pods = self.within::<Pod>(namespace);
        let request = pods.evict(name, &params);
        allow_gone(self.request("create pods/eviction", request).await)
    }
}

/// An old webhook that may have side effects refuses every dry run. The real write is checked too.
pub(super) fn allow_untried(dry_run: Result<(), Fault>) -> Result<(), Fault> {
    match dry_run {
        Err(fault) if fault.message.contains("does not support dry run") => Ok(()),
        other => other,
    }
}

pub(super) fn allow_gone<T>(reply: Result<T, Fault>) -> Result<(), Fault> {
    match reply {
        Err(fault) if !is_not_found(&fault) => Err(fault),
        _ => Ok(()),
    }
}
