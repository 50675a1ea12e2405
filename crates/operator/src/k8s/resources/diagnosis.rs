//! The reads that only explain a failure, which no watch keeps.

use efs_operator_planner::model::facts::*;
use efs_operator_planner::model::{Observed, names};
use k8s_openapi::api::core::v1 as core;
use kube::ResourceExt;
use kube::api::ListParams;

use super::{quantity, slim};
use crate::k8s::read::name_selector;
use crate::k8s::{Kube, Object};

/// The binder prefers it to `storageClassName`.
const OLD_CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

impl Kube {
    pub async fn driver_volumes(&self) -> Observed<Vec<DriverVolume>> {
        self.list(&self.all(), ListParams::default(), driver_volume)
            .await
    }

    pub async fn driver_volume(&self, name: &str) -> Observed<Option<DriverVolume>> {
        Ok(self.get(&self.all(), name).await?.and_then(driver_volume))
    }

    pub async fn claim_details(
        &self,
        namespace: &str,
        name: &str,
    ) -> Observed<Option<ClaimDetails>> {
        self.find(namespace, name, claim).await
    }

    pub async fn unbound_claims(&self) -> Observed<Vec<ClaimDetails>> {
        let keep = |it| claim(it).filter(|it| it.phase != ClaimPhase::Bound);
        self.list(&self.all(), ListParams::default(), keep).await
    }

    pub async fn pod_details(&self, namespace: &str, name: &str) -> Observed<Option<PodDetails>> {
        self.find(namespace, name, pod).await
    }

    pub async fn pending_pods(&self) -> Observed<Vec<PodDetails>> {
        let keep = |it| pod(it).filter(|it| it.has_inline_volume || !it.claims.is_empty());
        let params = ListParams::default().fields("status.phase=Pending");
        self.list(&self.all(), params, keep).await
    }

    pub async fn has_event(&self, namespace: &str, name: &str) -> Observed<bool> {
        Ok(self
            .find(namespace, name, Some::<core::Event>)
            .await?
            .is_some())
    }

    /// By a list, since the operator may not get pods or Events.
    async fn find<K, T>(
        &self,
        namespace: &str,
        name: &str,
        keep: fn(K) -> Option<T>,
    ) -> Observed<Option<T>>
    where
        K: Object<Scope = k8s_openapi::NamespaceResourceScope>,
    {
        if !names::is_object_name(namespace) || !names::is_object_name(name) {
            return Ok(None);
        }
        let params = ListParams::default().fields(&name_selector(name));
        Ok(self
            .list(&self.within(namespace), params, keep)
            .await?
            .pop())
    }
}

pub fn claim(claim: core::PersistentVolumeClaim) -> Option<ClaimDetails> {
    let spec = claim.spec.clone()?;
    let requests = spec
        .resources
        .and_then(|it| it.requests)
        .unwrap_or_default();
    let annotation = |key| claim.annotations().get(key).cloned();
    Some(ClaimDetails {
        namespace: claim.namespace()?,
        name: claim.name_any(),
        uid: claim.uid()?,
        resource_version: claim.resource_version()?,
        created: claim.creation_timestamp()?.0,
        deleting: claim.metadata.deletion_timestamp.is_some(),
        phase: match claim.status.as_ref().and_then(|it| it.phase.as_deref()) {
            Some("Bound") => ClaimPhase::Bound,
            Some("Lost") => ClaimPhase::Lost,
            _ => ClaimPhase::Pending,
        },
        class: annotation(OLD_CLASS_ANNOTATION).or(spec.storage_class_name),
        volume: spec.volume_name.filter(|name| names::is_object_name(name)),
        terms: Terms {
            access_modes: spec.access_modes.into_iter().flatten().collect(),
            is_block: spec.volume_mode.as_deref() == Some("Block"),
            bytes: requests.get("storage").map_or(0, quantity::bytes),
            attributes_class: spec
                .volume_attributes_class_name
                .filter(|it| !it.is_empty()),
        },
        selector: spec.selector,
        has_data_source: spec.data_source.is_some() || spec.data_source_ref.is_some(),
        has_consumer: annotation("volume.kubernetes.io/selected-node").is_some(),
        asks_operator: annotation("volume.kubernetes.io/storage-provisioner")
            .is_some_and(|it| it == names::PROVISIONER),
        owner: annotation(names::OWNER_ANNOTATION),
        held_for: (claim.finalizers().iter())
            .filter_map(|it| it.strip_prefix(names::CLAIM_FINALIZER_PREFIX))
            .filter(|id| names::is_id("fs-", id))
            .map(str::to_owned)
            .collect(),
    })
}

fn pod(pod: core::Pod) -> Option<PodDetails> {
    let (name, spec, status) = (pod.name_any(), pod.spec.as_ref()?, pod.status.as_ref()?);
    let volumes = || spec.volumes.iter().flatten();
    let claim = |it: &core::Volume| Some((it.name.clone(), slim::claim_of(&name, it)?));
    let scheduling = (status.conditions.iter().flatten()).find(|it| it.type_ == "PodScheduled");
    let scheduled = scheduling.and_then(|it| it.last_transition_time.clone());
    Some(PodDetails {
        namespace: pod.namespace()?,
        uid: pod.uid()?,
        is_pending: status.phase.as_deref() == Some("Pending")
            && pod.metadata.deletion_timestamp.is_none(),
        node: spec.node_name.clone(),
        scheduled: scheduled.or(pod.creation_timestamp())?.0,
        unschedulable: (scheduling.filter(|it| it.status == "False"))
            .and_then(|it| it.message.clone()),
        has_mounted: slim::has_condition(&pod, "PodReadyToStartContainers"),
        claims: volumes().filter_map(claim).collect(),
        has_inline_volume: volumes()
            .flat_map(|it| &it.csi)
            .any(|it| it.driver == names::CSI_DRIVER),
        name,
    })
}

fn driver_volume(volume: core::PersistentVolume) -> Option<DriverVolume> {
    let spec = volume.spec.clone()?;
    let csi = spec.csi.filter(|csi| csi.driver == names::CSI_DRIVER)?;
    let capacity = spec.capacity.unwrap_or_default();
    let old_class = volume.annotations().get(OLD_CLASS_ANNOTATION).cloned();
    let (labels, mut volume) = (volume.labels().clone(), slim::volume(volume));
    volume.class = old_class.or(volume.class);
    Some(DriverVolume {
        volume,
        labels,
        handle: csi.volume_handle,
        attributes: csi.volume_attributes.unwrap_or_default(),
        terms: Terms {
            access_modes: spec.access_modes.into_iter().flatten().collect(),
            is_block: spec.volume_mode.as_deref() == Some("Block"),
            bytes: capacity.get("storage").map_or(0, quantity::bytes),
            attributes_class: spec.volume_attributes_class_name,
        },
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_pod_that_may_start_its_containers_has_mounted() {
        for (status, has_mounted) in [("True", true), ("False", false)] {
            let conditions = json!([{"type": "PodReadyToStartContainers", "status": status}]);
            let metadata =
                json!({"uid": "u", "namespace": "a", "creationTimestamp": "2026-01-01T00:00:00Z"});
            let object = json!({"metadata": metadata, "spec": {"containers": []}, "status": {"phase": "Pending", "conditions": conditions}});
            assert_eq!(
                pod(from_value(object).unwrap()).unwrap().has_mounted,
                has_mounted
            );
        }
    }
}
