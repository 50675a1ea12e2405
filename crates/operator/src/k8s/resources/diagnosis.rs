//! The reads that only explain a failure, which no watch keeps.

use efs_operator_planner::model::facts::*;
use efs_operator_planner::model::{Observed, names};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1 as core;
use kube::ResourceExt;
use kube::api::ListParams;

use super::slim;
use crate::k8s::read::name_selector;
use crate::k8s::{Kube, Object};

/// The driver's chart and add-on both set these, whatever they are told to call things.
const PLUGIN_PODS: &str = "app in (efs-csi-controller,efs-csi-node)";
const AGENT_PODS: &str = "app.kubernetes.io/name=eks-pod-identity-agent";
/// How long a node that has become Ready may take to pull and start its DaemonSets' pods.
const JOINING: SignedDuration = SignedDuration::from_mins(2);

impl Kube {
    pub async fn plugin_pods(&self) -> Observed<Vec<PluginPod>> {
        let params = ListParams::default().labels(PLUGIN_PODS);
        self.list(&self.all(), params, plugin_pod).await
    }

    pub async fn hosts(&self) -> Observed<Vec<Host>> {
        let keep = |node| Some(host(node, Timestamp::now()));
        self.list(&self.all(), ListParams::default(), keep).await
    }

    pub async fn agent_nodes(&self) -> Observed<Vec<String>> {
        let node =
            |pod: core::Pod| slim::has_condition(&pod, "Ready").then_some(pod.spec?.node_name?);
        self.list(&self.all(), ListParams::default().labels(AGENT_PODS), node)
            .await
    }

    pub async fn driver_volumes(&self) -> Observed<Vec<DriverVolume>> {
        self.list(&self.all(), ListParams::default(), driver_volume)
            .await
    }

    pub async fn claim_origin(&self, namespace: &str, name: &str) -> Observed<Option<ClaimOrigin>> {
        self.find(namespace, name, |claim: core::PersistentVolumeClaim| {
            let spec = claim.spec?;
            Some(ClaimOrigin {
                uid: claim.metadata.uid?,
                class: spec.storage_class_name,
                volume: spec.volume_name.filter(|name| names::is_object_name(name)),
            })
        })
        .await
    }

    pub async fn pending_pod(&self, namespace: &str, name: &str) -> Observed<Option<PendingPod>> {
        self.find(namespace, name, pending_pod).await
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
        if !names::is_object_name(name) {
            return Ok(None);
        }
        let params = ListParams::default().fields(&name_selector(name));
        Ok(self
            .list(&self.within(namespace), params, keep)
            .await?
            .pop())
    }
}

fn pending_pod(pod: core::Pod) -> Option<PendingPod> {
    let has_mounted = slim::has_condition(&pod, "PodReadyToStartContainers");
    let volumes = pod.spec?.volumes.into_iter().flatten();
    let claims = volumes.filter_map(|it| Some((it.name, it.persistent_volume_claim?.claim_name)));
    (pod.status?.phase? == "Pending").then_some(PendingPod {
        uid: pod.metadata.uid?,
        has_mounted,
        claims: claims.collect(),
    })
}

fn host(node: core::Node, now: Timestamp) -> Host {
    let has_label = |key, value| node.labels().get(key).is_some_and(|it| it == value);
    let conditions = node.status.iter().flat_map(|status| &status.conditions);
    let is_up = conditions.flatten().any(|it| {
        let is_recent =
            (it.last_transition_time.iter()).any(|time| now.duration_since(time.0) < JOINING);
        it.type_ == "Ready" && it.status == "True" && !is_recent
    });
    let is_windows = has_label("kubernetes.io/os", "windows");
    let is_auto_mode = has_label(slim::COMPUTE_LABEL, "auto");
    let Node { name, compute, .. } = slim::node(node);
    Host {
        name,
        compute,
        is_windows,
        is_auto_mode,
        is_up,
    }
}

fn plugin_pod(pod: core::Pod) -> Option<PluginPod> {
    let spec = pod.spec.clone()?;
    let arguments = (spec.containers.into_iter()).filter_map(|it| Some((it.name, it.args?)));
    Some(PluginPod {
        namespace: pod.namespace()?,
        service_account: spec.service_account_name?,
        is_controller: pod.labels().get("app")? == "efs-csi-controller",
        node: spec.node_name,
        arguments: arguments.collect(),
        pod: slim::driver_pod(pod)?,
    })
}

fn driver_volume(volume: core::PersistentVolume) -> Option<DriverVolume> {
    let spec = volume.spec.clone()?;
    let csi = spec.csi.filter(|csi| csi.driver == names::CSI_DRIVER)?;
    Some(DriverVolume {
        volume: slim::volume(volume),
        handle: csi.volume_handle,
        attributes: csi.volume_attributes.unwrap_or_default(),
        access_modes: spec.access_modes.into_iter().flatten().collect(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_node_is_up_once_it_has_been_ready_for_a_while() {
        let read = |status, since| {
            let ready = json!({"type": "Ready", "status": status, "lastTransitionTime": format!("2026-01-01T{since}:00Z")});
            let labels = json!({"kubernetes.io/os": "windows", slim::COMPUTE_LABEL: "auto"});
            let node = json!({"metadata": {"labels": labels}, "status": {"conditions": [ready]}});
            host(
                from_value(node).unwrap(),
                "2026-01-01T12:00:00Z".parse().unwrap(),
            )
        };
        let up = read("True", "11:00");
        assert!(up.is_up && up.is_windows && up.is_auto_mode);
        assert!(!read("True", "11:59").is_up && !read("Unknown", "11:00").is_up);
    }

    #[test]
    fn a_pod_that_may_start_its_containers_has_mounted() {
        for (status, has_mounted) in [("True", true), ("False", false)] {
            let conditions = json!([{"type": "PodReadyToStartContainers", "status": status}]);
            let pod = json!({"metadata": {"uid": "u"}, "spec": {"containers": []}, "status": {"phase": "Pending", "conditions": conditions}});
            assert_eq!(
                pending_pod(from_value(pod).unwrap()).unwrap().has_mounted,
                has_mounted
            );
        }
    }
}
