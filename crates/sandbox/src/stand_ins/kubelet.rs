//! The scheduler and the kubelets: a pod gets a node, becomes ready, and ends when it is deleted.

use anyhow::Result;
use k8s_openapi::api::core::v1::{Node, PersistentVolumeClaim, Pod, PodSpec};
use kube::api::{DeleteParams, Patch, Preconditions};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::StandIns;
use super::jobs::is_of_job;
use crate::claims::SELECTED_NODE;
use crate::driver::{NODE_PODS, csi_node};
use crate::nodes::is_fargate;
use crate::{Lock, manifests};

impl StandIns {
    pub(super) async fn run_pod(&self, pod: &Pod) -> Result<()> {
        let (Some(namespace), Some(spec)) = (&pod.metadata.namespace, &pod.spec) else {
            return Ok(());
        };
        let pods = Api::<Pod>::namespaced(self.client.clone(), namespace);
        let name = pod.name_any();
        if pod.metadata.deletion_timestamp.is_some() {
            self.register_driver(pod, false).await?;
            let this_one = Preconditions {
                uid: pod.uid(),
                resource_version: None,
            };
            pods.delete(
                &name,
                &DeleteParams::default()
                    .grace_period(0)
                    .preconditions(this_one),
            )
            .await?;
            return Ok(());
        }
        let phase = pod.status.as_ref().and_then(|it| it.phase.as_deref());
        if phase != Some("Pending") || self.behaviour.locked().leave_pods_pending {
            return Ok(());
        }
        if spec.node_name.is_some() && is_of_job(pod) {
            // A `JobRunner` runs it.
        } else if spec.node_name.is_some() {
            self.register_driver(pod, true).await?;
            let patch = json!({"metadata": {"uid": pod.uid()}, "status": running(spec)});
            pods.patch_status(&name, &Default::default(), &Patch::Merge(patch))
                .await?;
        } else if let Some(node) = self.choose_node(pod, spec).await? {
            let binding = json!({
                "apiVersion": "v1", "kind": "Binding",
                "metadata": {"name": name, "uid": pod.uid()},
                "target": {"kind": "Node", "name": node},
            });
            self.announce_consumer(namespace, spec, &node).await?;
            let _: Value = pods
                .create_subresource("binding", &name, &Default::default(), &binding)
                .await?;
        }
        Ok(())
    }

    /// A node's CSINode lists the driver while the node plugin's pod is there.
    async fn register_driver(&self, pod: &Pod, is_there: bool) -> Result<()> {
        let is_plugin = pod
            .labels()
            .get("app")
            .is_some_and(|it| NODE_PODS == format!("app={it}"));
        if let Some(node) = pod
            .spec
            .iter()
            .flat_map(|it| &it.node_name)
            .find(|_| is_plugin)
        {
            manifests::apply(&self.client, &csi_node(node, is_there)).await?;
        }
        Ok(())
    }

    async fn choose_node(&self, pod: &Pod, spec: &PodSpec) -> Result<Option<String>> {
        // A DaemonSet's pod names its node in its affinity.
        let named = "/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchFields/0/values/0";
        if let Some(node) = json!(spec.affinity).pointer(named).and_then(Value::as_str) {
            return Ok(Some(node.to_owned()));
        }
        let for_fargate = pod
            .labels()
            .contains_key("eks.amazonaws.com/fargate-profile");
        let fits = |node: &Node| {
            let mut selector = spec.node_selector.iter().flatten();
            is_fargate(node) == for_fargate
                && selector.all(|(key, value)| node.labels().get(key) == Some(value))
        };
        let nodes = Api::<Node>::all(self.client.clone())
            .list(&Default::default())
            .await?;
        Ok(nodes.into_iter().find(fits).map(|node| node.name_any()))
    }

    /// Releases the pod's claims that wait for their first consumer.
    async fn announce_consumer(&self, namespace: &str, spec: &PodSpec, node: &str) -> Result<()> {
        let claims = Api::<PersistentVolumeClaim>::namespaced(self.client.clone(), namespace);
        let patch = Patch::Merge(json!({"metadata": {"annotations": {SELECTED_NODE: node}}}));
        for source in spec
            .volumes
            .iter()
            .flatten()
            .flat_map(|it| &it.persistent_volume_claim)
        {
            let claim = claims.get(&source.claim_name).await?;
            if claim.spec.is_some_and(|it| it.volume_name.is_none()) {
                claims
                    .patch(&source.claim_name, &Default::default(), &patch)
                    .await?;
            }
        }
        Ok(())
    }
}

pub(super) fn running(spec: &PodSpec) -> Value {
    let now = crate::now();
    let conditions = ["PodScheduled", "Initialized", "ContainersReady", "Ready"]
        .map(|type_| json!({"type": type_, "status": "True", "lastTransitionTime": now}));
    let containers = spec.containers.iter().map(|it| {
        json!({
            "name": it.name, "image": it.image, "imageID": "", "restartCount": 0,
            "ready": true, "started": true, "state": {"running": {"startedAt": now}},
        })
    });
    let containers: Vec<_> = containers.collect();
    json!({"phase": "Running", "startTime": now, "conditions": conditions, "containerStatuses": containers})
}
