//! The EFS CSI driver's Kubernetes objects, with the names and labels of its chart.

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use serde_json::{Value, json};

use crate::nodes::{COMPUTE_TYPE_LABEL, is_fargate};
use crate::stand_ins::is_ready;
use crate::{Lock, Sandbox, wait};

pub const DRIVER_NAME: &str = "efs.csi.aws.com";
/// Label selectors.
pub const CONTROLLER_PODS: &str = "app=efs-csi-controller";
pub const NODE_PODS: &str = "app=efs-csi-node";

const NODE_ACCOUNT: &str = "efs-csi-node-sa";

/// Where the driver is installed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Driver {
    pub namespace: String,
    pub service_account: String,
}

impl Default for Driver {
    fn default() -> Self {
        Self::new("kube-system", "efs-csi-controller-sa")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece {
    CsiDriver,
    ServiceAccounts,
    /// The Deployment, with two replicas.
    Controller,
    /// The DaemonSet.
    NodePlugin,
}

impl Driver {
    pub fn new(namespace: &str, service_account: &str) -> Self {
        Self {
            namespace: namespace.into(),
            service_account: service_account.into(),
        }
    }

    fn objects(&self, piece: Piece) -> Vec<Value> {
        match piece {
            Piece::CsiDriver => vec![json!({
                "apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver",
                "metadata": {"name": DRIVER_NAME},
                "spec": {"attachRequired": false},
            })],
            Piece::ServiceAccounts => [&self.service_account, NODE_ACCOUNT]
                .map(|name| json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": self.metadata(name)}))
                .into(),
            Piece::Controller => {
                let mut it = self.workload("Deployment", "efs-csi-controller", &self.service_account, "csi-provisioner");
                it["spec"]["replicas"] = 2.into();
                vec![it]
            }
            Piece::NodePlugin => {
                let mut it = self.workload("DaemonSet", "efs-csi-node", NODE_ACCOUNT, "csi-driver-registrar");
                let on_ec2 = json!({"key": COMPUTE_TYPE_LABEL, "operator": "NotIn", "values": ["fargate", "hybrid"]});
                it["spec"]["template"]["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
                it["spec"]["template"]["spec"]["affinity"]["nodeAffinity"] = json!({
                    "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [on_ec2]}]},
                });
                vec![it]
            }
        }
    }

    fn metadata(&self, name: &str) -> Value {
        json!({"name": name, "namespace": self.namespace, "labels": {"app.kubernetes.io/name": "aws-efs-csi-driver"}})
    }

    fn workload(&self, kind: &str, name: &str, account: &str, sidecar: &str) -> Value {
        let labels = json!({"app": name, "app.kubernetes.io/name": "aws-efs-csi-driver"});
        let containers = json!([
            {"name": "efs-plugin", "image": "aws-efs-csi-driver:v3.4.1", "securityContext": {"privileged": true}},
            {"name": sidecar, "image": sidecar},
            {"name": "liveness-probe", "image": "livenessprobe"},
        ]);
        json!({
            "apiVersion": "apps/v1", "kind": kind,
            "metadata": self.metadata(name),
            "spec": {
                "selector": {"matchLabels": labels},
                "template": {
                    "metadata": {"labels": labels},
                    "spec": {"serviceAccountName": account, "containers": containers},
                },
            },
        })
    }
}

pub fn csi_node(node: &str, has_driver: bool) -> Value {
    let drivers = Vec::from_iter(has_driver.then(|| json!({"name": DRIVER_NAME, "nodeID": node})));
    json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": {"name": node}, "spec": {"drivers": drivers}})
}

impl Sandbox {
    /// Installs every piece, and waits for the pods that can start.
    pub async fn install_driver(&self, driver: &Driver) -> Result<()> {
        use Piece::*;
        self.install_driver_pieces(
            driver,
            &[CsiDriver, ServiceAccounts, Controller, NodePlugin],
        )
        .await?;
        let nodes = self
            .nodes()
            .await?
            .iter()
            .filter(|it| !is_fargate(it))
            .count();
        let can_start = nodes > 0 && !self.stand_ins().behaviour.locked().leave_pods_pending;
        wait::until("the driver's pods", || async {
            let (controllers, plugins) = (
                self.pods(CONTROLLER_PODS).await?,
                self.pods(NODE_PODS).await?,
            );
            let created = controllers.len() >= 2 && plugins.len() >= nodes;
            let started = !can_start || controllers.iter().chain(&plugins).all(is_ready);
            Ok((created && started).then_some(()))
        })
        .await
    }

    /// Stands for the add-on `eks-pod-identity-agent`.
    pub async fn install_agent(&self) -> Result<()> {
        let name = "eks-pod-identity-agent";
        let labels = json!({"app.kubernetes.io/name": name});
        let pod = json!({"metadata": {"labels": labels}, "spec": {"hostNetwork": true, "containers": [{"name": name, "image": name}]}});
        let agent = json!({
            "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": name, "namespace": "kube-system"},
            "spec": {"selector": {"matchLabels": labels}, "template": pod},
        });
        self.apply(&agent).await?;
        let nodes = self.nodes().await?.len();
        wait::until("the agent's pods", || async {
            let pods = self.pods(&format!("app.kubernetes.io/name={name}")).await?;
            Ok((pods.iter().filter(|it| is_ready(it)).count() == nodes).then_some(()))
        })
        .await
    }

    pub async fn install_driver_pieces(&self, driver: &Driver, pieces: &[Piece]) -> Result<()> {
        if driver.namespace != Driver::default().namespace {
            self.create_namespace(&driver.namespace).await?;
        }
        for object in pieces.iter().flat_map(|piece| driver.objects(*piece)) {
            self.apply(&object).await?;
        }
        Ok(())
    }

    /// The pods of all namespaces that match a label selector, such as [`CONTROLLER_PODS`].
    pub async fn pods(&self, selector: &str) -> Result<Vec<Pod>> {
        Ok(self
            .all::<Pod>()
            .list(&ListParams::default().labels(selector))
            .await?
            .items)
    }
}
