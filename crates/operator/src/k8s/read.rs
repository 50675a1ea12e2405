//! The planner's questions, answered by the API server itself.

use std::sync::Arc;

use efs_operator_crd::Provisioner;
use efs_operator_planner::model::facts::{Volume, VolumeSource};
use efs_operator_planner::model::{Fact, KubeRead, Observed, names};
use kube::api::ListParams;
use tokio::time::Instant;

use super::resources::{driver, failures, slim};
use super::{Kube, Object, StoredStorage};

impl Kube {
    pub async fn read(&self, read: &KubeRead) -> Observed<Fact> {
        self.read_since(read, Instant::now()).await
    }

    /// The answer was true at some time after `since`.
    pub async fn read_since(&self, read: &KubeRead, since: Instant) -> Observed<Fact> {
        let everything = ListParams::default();
        let labelled = |storage| everything.clone().labels(&label_selector(storage));
        Ok(match read {
            KubeRead::Storages {} => {
                let storages = self.storages().await?;
                Fact::Storages(Arc::new(
                    storages.iter().map(StoredStorage::summary).collect(),
                ))
            }
            KubeRead::Nodes {} => Fact::Nodes(self.list_all(everything, slim::node).await?),
            KubeRead::Classes {} => Fact::Classes(self.list_all(everything, slim::class).await?),
            KubeRead::VolumesOn { file_system_id } => {
                let is_on = |volume: &&Volume| volume.source.target() == Some(file_system_id);
                let select = |all: &[Volume]| all.iter().filter(is_on).cloned().collect();
                Fact::VolumesOn(self.with_volumes(since, select).await?)
            }
            KubeRead::VolumesInClass { class } => {
                let is_in = |volume: &&Volume| {
                    has_efs_driver(volume) && volume.class.as_ref() == Some(class)
                };
                let select = |all: &[Volume]| all.iter().filter(is_in).cloned().collect();
                Fact::VolumesInClass(self.with_volumes(since, select).await?)
            }
            KubeRead::StoragePods {} => {
                let api = self.all();
                let list = self.list(
                    &api,
                    everything.fields("spec.nodeName!="),
                    slim::storage_pod,
                );
                Fact::StoragePods(self.pods.ask(since, list, <[_]>::to_vec).await?.into())
            }
            KubeRead::AnyEfsVolume {} => {
                let any = |all: &[Volume]| all.iter().any(has_efs_driver);
                Fact::AnyEfsVolume(self.with_volumes(since, any).await?)
            }
            KubeRead::AnyDriverVolume { file_system_id } => {
                let any = |all: &[Volume]| {
                    all.iter()
                        .any(|it| driver_made_on(it) == Some(file_system_id))
                };
                Fact::AnyDriverVolume(self.with_volumes(since, any).await?)
            }
            KubeRead::VolumesThrough { access_point_id } => {
                let select = |all: &[Volume]| names_through(all.iter(), access_point_id);
                Fact::VolumesThrough(self.with_volumes(since, select).await?)
            }
            KubeRead::VolumesOf { storage } => {
                Fact::VolumesOf(self.list_all(labelled(storage), slim::volume).await?)
            }
            KubeRead::Volume { name } => {
                let volume = self.get(&self.all(), name).await?;
                Fact::Volume(volume.map(slim::volume).into())
            }
            KubeRead::ClaimsOf { storage } => {
                Fact::ClaimsOf(self.list_all(labelled(storage), slim::claim).await?)
            }
            KubeRead::Claim { namespace, name } => {
                let claim = self.get(&self.within(namespace), name).await?;
                Fact::Claim(claim.map(slim::claim).into())
            }
            KubeRead::ClaimUsers { namespace } => {
                let pods = self.within(namespace);
                Fact::ClaimUsers(self.list(&pods, everything, slim::claim_user).await?.into())
            }
            KubeRead::ClaimSizes { namespace } => {
                let ranges = self.within(namespace);
                let ranges = self.list(&ranges, everything, slim::claim_sizes).await?;
                Fact::ClaimSizes(ranges.concat().into())
            }
            KubeRead::Namespace { name } => {
                // By a list, which needs no right beyond those of the watch.
                let params = everything.fields(&name_selector(name));
                let mut found = self.list(&self.all(), params, slim::namespace).await?;
                Fact::Namespace(found.pop().into())
            }
            KubeRead::Namespaces {} => Fact::Namespaces(
                self.list(&self.all(), everything, slim::namespace)
                    .await?
                    .into(),
            ),
            KubeRead::CsiDriver {} => {
                let params = everything.fields(&name_selector(names::CSI_DRIVER));
                let mut found = self.list(&self.all(), params, driver::csi_driver).await?;
                Fact::CsiDriver(found.pop().into())
            }
            KubeRead::RegisteredNodes {} => {
                let found = self
                    .list(&self.all(), everything, driver::registered_node)
                    .await?;
                Fact::RegisteredNodes(found.into())
            }
            KubeRead::ServiceAccount { namespace, name } => {
                let account = self.get(&self.within(namespace), name).await?;
                Fact::ServiceAccount(account.map(slim::service_account).into())
            }
            KubeRead::DriverPods {
                namespace,
                service_account,
            } => {
                let api = self.within(namespace);
                let params = everything.fields(&pod_selector(service_account));
                Fact::DriverPods(self.list(&api, params, driver::pod).await?.into())
            }
            KubeRead::NodePluginPods { namespace } => {
                let (api, params) = (
                    self.within(namespace),
                    everything.labels(driver::NODE_PLUGIN_PODS),
                );
                Fact::NodePluginPods(self.list(&api, params, driver::pod).await?.into())
            }
            KubeRead::AgentNodes {} => {
                let params = everything.labels(driver::AGENT_PODS);
                Fact::AgentNodes(
                    self.list(&self.all(), params, driver::agent_node)
                        .await?
                        .into(),
                )
            }
            KubeRead::DriverRefusals {} => {
                let params = everything.fields(failures::PROVISIONING_FAILED);
                Fact::DriverRefusals(
                    self.list(&self.all(), params, failures::driver_refusal)
                        .await?
                        .into(),
                )
            }
            KubeRead::AnyRecord { file_system_id } => {
                Fact::AnyRecord(self.any_record(file_system_id).await?.into())
            }
            KubeRead::StorageStatus { name } => {
                let stored = self.storage(name).await?;
                Fact::StorageStatus(stored.and_then(|it| it.storage.status).into())
            }
            KubeRead::ControllerAccounts {} => {
                Fact::ControllerAccounts(self.controller_accounts().await?.into())
            }
            KubeRead::DriverVolumes {} => Fact::DriverVolumes(self.driver_volumes().await?.into()),
            KubeRead::DriverVolume { name } => {
                Fact::DriverVolume(self.driver_volume(name).await?.into())
            }
            KubeRead::Failures {} => Fact::Failures(self.failures().await?.into()),
            KubeRead::ClaimDetails { namespace, name } => {
                Fact::ClaimDetails(self.claim_details(namespace, name).await?.into())
            }
            KubeRead::UnboundClaims {} => Fact::UnboundClaims(self.unbound_claims().await?.into()),
            KubeRead::PodDetails { namespace, name } => {
                Fact::PodDetails(self.pod_details(namespace, name).await?.into())
            }
            KubeRead::PendingPods {} => Fact::PendingPods(self.pending_pods().await?.into()),
            KubeRead::HasEvent { namespace, name } => {
                Fact::HasEvent(self.has_event(namespace, name).await?.into())
            }
        })
    }

    async fn list_all<K: Object, T>(
        &self,
        params: ListParams,
        slim: fn(K) -> T,
    ) -> Observed<Arc<Vec<T>>> {
        let keep = |object| Some(slim(object));
        Ok(self.list(&self.all(), params, keep).await?.into())
    }

    async fn with_volumes<T>(
        &self,
        since: Instant,
        answer: impl FnOnce(&[Volume]) -> T,
    ) -> Observed<Arc<T>> {
        let keep = |pv| Some(slim::volume(pv)).filter(|v| v.source.target().is_some());
        let api = self.all();
        let list = self.list(&api, ListParams::default(), keep);
        Ok(Arc::new(self.volumes.ask(since, list, answer).await?))
    }
}

pub(super) fn has_efs_driver(volume: &Volume) -> bool {
    matches!(volume.source, VolumeSource::Driver { .. })
}

/// The file system of a volume that the driver provisioned.
pub(super) fn driver_made_on(volume: &Volume) -> Option<&str> {
    (volume.source.target()).filter(|_| volume.provisioner == Some(Provisioner::Driver))
}

pub(super) fn names_through<'a>(
    volumes: impl Iterator<Item = &'a Volume>,
    access_point_id: &str,
) -> Vec<String> {
    let through = volumes.filter(|it| it.source.access_point_id() == Some(access_point_id));
    through.map(|it| it.name.clone()).collect()
}

pub(super) fn pod_selector(service_account: &str) -> String {
    format!("spec.serviceAccountName={service_account}")
}

pub(super) fn name_selector(name: &str) -> String {
    format!("metadata.name={name}")
}

fn label_selector(storage: &str) -> String {
    format!("{}={storage}", names::STORAGE_TAG)
}
