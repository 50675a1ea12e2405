//! Applying, watching and deleting objects.

use std::fmt::Debug;

use efs_operator_sandbox::manifests;
use k8s_openapi::api::core::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::Resource;
use kube::api::{DeleteParams, DynamicObject, ListParams};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{EfsStorageStatus, Warning, World, assert_mentions, json};

impl World {
    /// The error is the API server's refusal.
    async fn try_apply_yaml(&self, yaml: &str) -> Result<(), String> {
        let applied = manifests::apply_yaml(self.client(), yaml).await;
        applied
            .map(drop)
            .map_err(|error| match manifests::refusal(&error) {
                Some(words) => words.to_owned(),
                None => panic!("cannot apply: {error:#}\n{yaml}"),
            })
    }

    /// Applies one or more documents by server-side apply.
    pub async fn apply_yaml(&self, yaml: &str) {
        self.try_apply_yaml(yaml).await.unwrap();
    }

    /// Applies an `EfsStorage` whose spec is this YAML, at any indentation. `""` is no spec.
    pub async fn try_apply_spec(&self, name: &str, spec: &str) -> Result<(), String> {
        let mut yaml = format!(
            "apiVersion: efs-operator.io/v1alpha1\nkind: EfsStorage\nmetadata:\n  name: {name}\n"
        );
        if !spec.trim().is_empty() {
            yaml = format!("{yaml}spec:\n  {}\n", spec.replace('\n', "\n  "));
        }
        self.try_apply_yaml(&yaml).await
    }

    pub async fn apply_spec(&self, name: &str, spec: &str) {
        self.try_apply_spec(name, spec).await.unwrap();
    }

    pub async fn object(&self, name: &str) -> Option<DynamicObject> {
        self.efs_storages().get_opt(name).await.unwrap()
    }

    /// The status as it is now, which may be that of an earlier spec.
    pub async fn status(&self, name: &str) -> EfsStorageStatus {
        status_of(&self.efs_storages().get(name).await.unwrap())
    }

    /// Waits for a status, of the current spec, that `holds`.
    pub async fn until_status(
        &self,
        name: &str,
        what: &str,
        holds: impl Fn(&EfsStorageStatus) -> bool,
    ) -> EfsStorageStatus {
        self.until_some(&format!("{name} to have {what}"), async || {
            let object = self.efs_storages().get(name).await.ok()?;
            let status = status_of(&object);
            let current = Some(status.observed_generation) == object.metadata.generation;
            (current && holds(&status)).then_some(status)
        })
        .await
    }

    pub async fn ready(&self, name: &str) -> EfsStorageStatus {
        self.until_status(name, "Ready=True", |status| is_true(status, "Ready"))
            .await
    }

    /// An object can be stalled by one part while another is still being built.
    pub(super) async fn until_no_part_is_under_way(&self) {
        let is_under_way = |object: &DynamicObject| {
            let status = status_of(object);
            let stall = status.condition("Stalled").map(|it| &it.reason);
            // The driver waits for no other part.
            let waits_for_stall = |it: &Condition| {
                stall.is_some_and(|reason| {
                    it.reason == *reason || (it.reason == "Pending" && it.type_ != "DriverReady")
                })
            };
            (status.conditions.iter()).any(|it| it.status == "False" && !waits_for_stall(it))
        };
        self.until("each part to be ready or stalled", async || {
            let all = self.efs_storages().list(&Default::default()).await.unwrap();
            !all.iter().any(is_under_way)
        })
        .await;
    }

    /// Waits for a condition with that reason, such as `("shared", "DriverReady", "DriverNotInstalled")`.
    pub async fn condition(&self, name: &str, type_: &str, reason: &str) -> Condition {
        let find = |status: &EfsStorageStatus| {
            status
                .condition(type_)
                .filter(|it| it.reason == reason)
                .cloned()
        };
        let what = format!("the condition {type_} with the reason {reason}");
        find(
            &self
                .until_status(name, &what, |it| find(it).is_some())
                .await,
        )
        .unwrap()
    }

    /// Waits for a condition with that reason, and asserts that its message has these words.
    pub async fn assert_reports(&self, name: &str, type_: &str, reason: &str, words: &[&str]) {
        assert_mentions(&self.condition(name, type_, reason).await.message, words);
    }

    /// The same for a warning.
    pub async fn assert_warns(&self, name: &str, reason: &str, words: &[&str]) {
        assert_mentions(&self.warning(name, reason).await.message, words);
    }

    pub async fn warning(&self, name: &str, reason: &str) -> Warning {
        let what = format!("the warning {reason}");
        let status = self
            .until_status(name, &what, |it| warning(it, reason).is_some())
            .await;
        warning(&status, reason).unwrap().clone()
    }

    pub async fn warning_clears(&self, name: &str, reason: &str) {
        let what = format!("no warning {reason}");
        self.until_status(name, &what, |it| warning(it, reason).is_none())
            .await;
    }

    /// The Events about objects of that name, of any kind and namespace.
    pub async fn events(&self, name: &str) -> Vec<Event> {
        let about = ListParams::default().fields(&format!("involvedObject.name={name}"));
        self.all::<Event>().list(&about).await.unwrap().items
    }

    /// Waits for an Event whose reason or message holds `text`.
    pub async fn event(&self, name: &str, text: &str) -> Event {
        let matches = |event: &Event| {
            event
                .reason
                .iter()
                .chain(&event.message)
                .any(|it| it.contains(text))
        };
        let what = format!("an Event about {name} with {text:?}");
        self.until_some(&what, async || {
            self.events(name).await.into_iter().find(matches)
        })
        .await
    }

    /// Asks for the deletion, and does not wait.
    pub async fn delete(&self, name: &str) {
        self.efs_storages()
            .delete(name, &DeleteParams::background())
            .await
            .unwrap();
    }

    pub async fn gone(&self, name: &str) {
        self.until(&format!("{name} to go"), async || {
            self.object(name).await.is_none()
        })
        .await;
    }

    pub async fn delete_and_wait(&self, name: &str) {
        self.delete(name).await;
        self.gone(name).await;
    }

    /// Asserts that no object of that kind exists, in any namespace.
    pub async fn assert_none<K>(&self)
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
    {
        let found = self.all::<K>().list(&Default::default()).await.unwrap();
        assert!(found.items.is_empty(), "{:#?}", found.items);
    }
}

/// Also checks what kstatus demands of every status.
fn status_of(object: &DynamicObject) -> EfsStorageStatus {
    let status = object.data.get("status").cloned().unwrap_or(json!({}));
    let status = EfsStorageStatus::deserialize(status).unwrap();
    let stalled = is_true(&status, "Stalled");
    let beside = is_true(&status, "Ready") || is_true(&status, "Reconciling");
    assert!(
        !(stalled && beside),
        "Stalled stands beside Ready or Reconciling: {status:#?}"
    );
    status
}

fn is_true(status: &EfsStorageStatus, type_: &str) -> bool {
    status
        .condition(type_)
        .is_some_and(|it| it.status == "True")
}

fn warning<'a>(status: &'a EfsStorageStatus, reason: &str) -> Option<&'a Warning> {
    status.warnings.iter().find(|it| it.reason == reason)
}
