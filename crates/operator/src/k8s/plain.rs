//! Writes that are not a plan's steps: those of records, and those of commands. Each is safe to repeat.

use efs_operator_planner::model::{Fault, Observed, names};
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use kube::Api;
use kube::api::{DeleteParams, Patch, PostParams};
use serde_json::{Value, json};

use super::apply::{allow_gone, allow_untried};
use super::resources::stored::patch_params;
use super::{Kube, Object, RawObject, action};

impl Kube {
    /// One of that name will do.
    pub async fn ensure<K: Object>(&self, api: &Api<K>, body: &Value) -> Result<(), Fault> {
        match self.send_new(api, body, false).await {
            Err(fault) if fault.code == "AlreadyExists" => Ok(()),
            other => other.map(drop),
        }
    }

    /// Whether admission would take it.
    pub async fn try_out<K: Object>(&self, api: &Api<K>, body: &Value) -> Result<(), Fault> {
        match self.send_new(api, body, true).await {
            Err(fault) if fault.code == "AlreadyExists" => Ok(()),
            other => allow_untried(other.map(drop)),
        }
    }

    pub async fn merge<K: Object>(
        &self,
        api: &Api<K>,
        name: &str,
        patch: &Value,
    ) -> Result<(), Fault> {
        let (api, params, patch) = (self.raw(api), patch_params(), Patch::Merge(patch));
        let request = api.patch(name, &params, &patch);
        self.request(&action::<K>("patch"), request).await.map(drop)
    }

    /// With what it owns. It may linger.
    pub async fn remove<K: Object>(&self, api: &Api<K>, name: &str) -> Result<(), Fault> {
        let (api, params) = (self.raw(api), DeleteParams::background());
        allow_gone(
            self.request(&action::<K>("delete"), api.delete(name, &params))
                .await,
        )
    }

    /// `resource` is as kubectl writes it, such as `jobs.batch` or `pods/log`.
    pub async fn may(&self, verb: &str, resource: &str, namespace: Option<&str>) -> Observed<bool> {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
        let review = json!({"metadata": {}, "spec": {"resourceAttributes": {
            "verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": namespace,
        }}});
        let api = self.all::<SelfSubjectAccessReview>();
        let reply = self.send_new(&api, &review, false);
        Ok(reply.await?.to_value()["status"]["allowed"] == true)
    }

    async fn send_new<K: Object>(
        &self,
        api: &Api<K>,
        body: &Value,
        dry_run: bool,
    ) -> Observed<RawObject> {
        let params = PostParams {
            dry_run,
            field_manager: Some(names::FIELD_MANAGER.to_owned()),
        };
        let request = async { self.raw(api).create(&params, &RawObject::new(body)?).await };
        self.request(&action::<K>("create"), request).await
    }
}
