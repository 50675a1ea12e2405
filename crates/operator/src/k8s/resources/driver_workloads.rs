//! Finding the EFS CSI driver, under whatever name and in whatever namespace it was installed.

use efs_operator_planner::model::Observed;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use k8s_openapi::api::core::v1::PodTemplateSpec;
use kube::ResourceExt;
use kube::api::ListParams;

use super::slim::DRIVER_CONTAINER;
use crate::k8s::{Kube, Object};

impl Kube {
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
