//! Finding the EFS CSI driver, under whatever name and in whatever namespace it was installed.

use std::collections::BTreeSet;

use efs_operator_planner::model::Observed;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use k8s_openapi::api::core::v1::{Pod, PodTemplateSpec};
use kube::ResourceExt;
use kube::api::ListParams;

use super::driver::DRIVER_CONTAINER;
use crate::k8s::{Kube, Object};

/// The first label changes with the chart's `nameOverride`, the second with its `controller.name`.
const CONTROLLER_PODS: [&str; 2] = [
    "app.kubernetes.io/name=aws-efs-csi-driver",
    "app in (efs-csi-controller,aws-efs-csi-driver-controller)",
];

impl Kube {
    pub async fn controller_accounts(&self) -> Observed<BTreeSet<(String, String)>> {
        let account = |pod: Pod| {
            let (namespace, spec) = (pod.namespace()?, pod.spec?);
            let provisions = spec
                .containers
                .iter()
                .any(|it| it.name == "csi-provisioner");
            provisions.then_some((namespace, spec.service_account_name?))
        };
        let mut accounts = BTreeSet::new();
        for labels in CONTROLLER_PODS {
            let params = ListParams::default().labels(labels);
            accounts.extend(self.list(&self.all(), params, account).await?);
        }
        Ok(accounts)
    }

    /// The driver's Deployments and DaemonSets, as `namespace/name`.
    pub async fn driver_workloads(&self) -> Observed<Vec<String>> {
        let (controllers, plugins) = tokio::try_join!(
            self.running_driver(|it: Deployment| Some(it.spec?.template)),
            self.running_driver(|it: DaemonSet| Some(it.spec?.template)),
        )?;
        Ok([controllers, plugins].concat())
    }

    async fn running_driver<K: Object>(
        &self,
        template: fn(K) -> Option<PodTemplateSpec>,
    ) -> Observed<Vec<String>> {
        let keep = |workload: K| {
            let name = format!("{}/{}", workload.namespace()?, workload.name_any());
            let containers = template(workload)?.spec?.containers;
            containers
                .iter()
                .any(|container| container.name == DRIVER_CONTAINER)
                .then_some(name)
        };
        self.list(&self.all(), ListParams::default(), keep).await
    }
}
