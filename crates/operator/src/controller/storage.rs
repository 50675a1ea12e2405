//! One `EfsStorage` as a worker's subject: its status, its Events and its metrics.

use std::sync::{Arc, Mutex};

use efs_operator_crd::EfsStorageStatus;
use efs_operator_planner::*;
use jiff::Timestamp;
use kube::{Resource, ResourceExt};

use super::Context;
use super::subject::{Refreshed, Subject};
use super::worker::warn_of;
use crate::k8s::StoredStorage;
use crate::lock;

pub struct Storage {
    context: Arc<Context>,
    name: String,
    object: Mutex<Arc<StoredStorage>>,
    /// Held while the object is read or its status written, so that they keep their order.
    /// It guards the notices that were last published.
    turn: tokio::sync::Mutex<Vec<Notice>>,
}

impl Storage {
    pub fn new(context: &Arc<Context>, name: String, status: Option<&EfsStorageStatus>) -> Self {
        let storage = Self {
            context: context.clone(),
            name,
            object: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
        };
        storage.show_health(status);
        storage
    }

    fn object(&self) -> Arc<StoredStorage> {
        lock(&self.object).clone()
    }

    fn with_input<T>(&self, attempts: &[Attempt], ask: impl FnOnce(&Input<'_>) -> T) -> T {
        let (object, driver) = (self.object(), lock(&self.context.driver).clone());
        let input = Input {
            storage: &object.storage,
            undecodable: object.undecodable.as_deref(),
            settings: &self.context.operator.settings,
            driver: &driver,
            attempts,
            now: Timestamp::now(),
        };
        ask(&input)
    }

    fn show_health(&self, status: Option<&EfsStorageStatus>) {
        let (ready, stalled) = (progress::is_ready(status), progress::is_stalled(status));
        self.context
            .operator
            .metrics
            .set_health(&self.name, ready, stalled);
    }

    /// The caller holds `turn`.
    async fn write(&self, status: &EfsStorageStatus) -> Result<(), Fault> {
        let before = self.object();
        self.context.term.check().await;
        let written = self
            .context
            .operator
            .kube
            .write_status(&before.storage, status)
            .await?;
        // The reply may hold someone's edit too, which the next refresh must find to be new.
        let mut metadata = written.meta().clone();
        metadata.resource_version = before.resource_version();
        if metadata == *before.meta() {
            *lock(&self.object) = Arc::new(written);
        } else {
            Arc::make_mut(&mut lock(&self.object)).storage.status = Some(status.clone());
        }
        self.show_health(Some(status));
        for notice in progress::news(before.storage.status.as_ref(), status) {
            self.publish(&notice).await;
        }
        Ok(())
    }

    async fn publish_new(&self, notices: &[Notice], published: &mut Vec<Notice>) {
        for notice in notices.iter().filter(|notice| !published.contains(notice)) {
            self.publish(notice).await;
        }
        *published = notices.to_vec();
    }

    async fn publish(&self, notice: &Notice) {
        match notice.is_warning {
            true => tracing::warn!(reason = notice.reason, "{}", notice.message),
            false => tracing::info!(reason = notice.reason, "{}", notice.message),
        }
        let about = self.object().object_ref(&());
        self.context.operator.kube.publish(&about, notice).await;
    }
}

impl Subject for Storage {
    type Outcome = StorageOutcome;

    async fn refresh(&self) -> Result<Refreshed, Fault> {
        let _turn = self.turn.lock().await;
        let Some(live) = self.context.operator.kube.storage(&self.name).await? else {
            // Now, since a successor's worker may start as soon as this one retires.
            self.context.operator.metrics.forget(&self.name);
            *lock(&self.object) = Arc::default();
            return Ok(Refreshed::Gone);
        };
        self.show_health(live.storage.status.as_ref());
        let live = Arc::new(live);
        let before = std::mem::replace(&mut *lock(&self.object), live.clone());
        // Deleting an object raises its generation. An annotation can force a step on.
        let intent = |object: &StoredStorage| {
            let orders = [
                names::FORCE_CHANGE_ANNOTATION,
                names::FORCE_DELETE_ANNOTATION,
                names::REFRESH_ANNOTATION,
            ];
            let orders = orders.map(|key| object.annotations().get(key).cloned());
            (object.uid(), object.meta().generation, orders)
        };
        Ok(if intent(&before) != intent(&live) {
            Refreshed::Renewed
        } else if before.resource_version() != live.resource_version() {
            Refreshed::Touched
        } else {
            Refreshed::Same
        })
    }

    fn version(&self) -> Option<String> {
        self.object().resource_version()
    }

    fn plan(&self, attempts: &[Attempt], source: &dyn Source) -> Plan<StorageOutcome> {
        self.with_input(attempts, |input| plan(input, source))
    }

    fn is_recorded(&self, outcome: &StorageOutcome) -> bool {
        self.object().storage.status.as_ref() == Some(&outcome.status)
    }

    fn must_record_first(outcome: &StorageOutcome) -> bool {
        outcome.write_status_first
    }

    async fn record(&self, outcome: &StorageOutcome) -> Result<(), Fault> {
        let mut published = self.turn.lock().await;
        self.context.operator.metrics.set_usage(&self.name, outcome);
        if !self.is_recorded(outcome) {
            self.write(&outcome.status).await?;
            self.publish_new(&outcome.notices, &mut published).await;
        }
        Ok(())
    }

    async fn record_delay(&self) {
        let _turn = self.turn.lock().await;
        let object = self.object();
        let status = object.storage.status.as_ref();
        if object.uid().is_some() && status.is_none_or(|status| status.conditions.is_empty()) {
            let status = self.with_input(&[], pending_status);
            if let Err(fault) = self.write(&status).await {
                warn_of(&fault, "write the status");
            }
        }
    }

    async fn announce(&self, step: &Step, outcome: &StorageOutcome) {
        let about = self.object().object_ref(&());
        self.context
            .operator
            .kube
            .publish(&about, &progress::step_done(step))
            .await;
        if matches!(step, Step::Kube(KubeStep::RemoveFinalizer { .. })) {
            self.publish_new(&outcome.notices, &mut *self.turn.lock().await)
                .await;
        }
    }

    fn is_settled(&self) -> bool {
        progress::is_settled(&self.object().storage)
    }

    fn is_being_built(&self) -> bool {
        progress::is_being_built(&self.object().storage)
    }
}
