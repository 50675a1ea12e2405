//! One `EfsStorage` as a subject of passes: its status, its Events and its metrics.

use std::sync::Arc;

use efs_operator_crd::EfsStorageStatus;
use efs_operator_planner::model::facts::ClaimRef;
use efs_operator_planner::model::{
    Attempt, Fault, KubeStep, Notice, Plan, Source, Step, names, timing,
};
use efs_operator_planner::parts::{DriverReport, Input};
use efs_operator_planner::status::progress;
use efs_operator_planner::{Refreshed, StorageOutcome, pending_status, plan};
use jiff::Timestamp;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use tokio::sync::watch;

use super::context::Context;
use super::pass::{Intent, Subject};
use crate::k8s::StoredStorage;
use crate::k8s::resources::events::about_claim;

pub struct Object {
    context: Arc<Context>,
    /// As it was last read or written, which may be ahead of the Controller's cache.
    stored: Arc<StoredStorage>,
    reports: watch::Receiver<Arc<DriverReport>>,
    published: Vec<Notice>,
    told_claims: Vec<(ClaimRef, Notice)>,
    told_at: Timestamp,
}

impl Object {
    pub fn new(
        context: &Arc<Context>,
        stored: Arc<StoredStorage>,
        mut reports: watch::Receiver<Arc<DriverReport>>,
    ) -> Self {
        reports.mark_changed();
        let object = Self {
            context: context.clone(),
            stored,
            reports,
            published: Vec::new(),
            told_claims: Vec::new(),
            told_at: Timestamp::now(),
        };
        object.show_health();
        object
    }

    pub fn stored(&self) -> &StoredStorage {
        &self.stored
    }

    pub fn is(&self, other: &StoredStorage) -> bool {
        self.stored.meta().resource_version == other.meta().resource_version
    }

    /// Whether the driver's report has changed since this was last asked.
    pub fn take_report(&mut self) -> bool {
        self.reports.borrow_and_update().has_changed()
    }

    /// Gives a new object conditions at once, as its first plan may have to wait for AWS.
    pub async fn show_pending(&mut self) -> Result<(), Fault> {
        if self
            .status()
            .is_none_or(|status| status.conditions.is_empty())
        {
            self.write(&self.with_input(&[], pending_status)).await?;
        }
        Ok(())
    }

    fn status(&self) -> Option<&EfsStorageStatus> {
        self.stored.storage.status.as_ref()
    }

    fn with_input<T>(&self, attempts: &[Attempt], ask: impl FnOnce(&Input<'_>) -> T) -> T {
        let driver = self.reports.borrow().clone();
        ask(&Input {
            storage: &self.stored.storage,
            undecodable: self.stored.undecodable.as_deref(),
            settings: &self.context.settings,
            driver: &driver,
            attempts,
            now: Timestamp::now(),
        })
    }

    fn show_health(&self) {
        (self.context.metrics).set_health(&self.stored.name_any(), self.status());
    }

    async fn write(&mut self, status: &EfsStorageStatus) -> Result<(), Fault> {
        let kube = &self.context.kube;
        let write = kube.write_status(&self.stored.storage, status);
        let written = self.context.term.guard(write).await?;
        // The reply may hold someone's edit too, which the next refresh must find to be new.
        let mut metadata = written.meta().clone();
        metadata.resource_version = self.stored.resource_version();
        match metadata == *self.stored.meta() {
            true => self.stored = Arc::new(written),
            false => Arc::make_mut(&mut self.stored).storage.status = Some(status.clone()),
        }
        self.show_health();
        Ok(())
    }

    async fn publish(&self, notices: &[Notice]) {
        for notice in notices.iter().filter(|it| !self.published.contains(it)) {
            match notice.is_warning {
                true => tracing::warn!(reason = notice.reason, "{}", notice.message),
                false => tracing::info!(reason = notice.reason, "{}", notice.message),
            }
            let about = self.stored.object_ref(&());
            self.context.kube.publish(&about, notice).await;
        }
    }
}

impl Subject for Object {
    type Outcome = StorageOutcome;

    async fn refresh(&mut self) -> Result<(Refreshed, Intent), Fault> {
        let name = self.stored.name_any();
        let Some(live) = self.context.kube.storage(&name).await? else {
            return Ok((Refreshed::Gone, Intent::Same));
        };
        let intent = intent(self.stored.meta(), live.meta());
        let refreshed = if self.is(&live) {
            Refreshed::Same
        } else {
            Refreshed::Changed
        };
        self.stored = Arc::new(live);
        self.show_health();
        Ok((refreshed, intent))
    }

    fn plan(&self, attempts: &[Attempt], source: &dyn Source) -> Plan<StorageOutcome> {
        self.with_input(attempts, |input| plan(input, source))
    }

    async fn record(&mut self, outcome: &StorageOutcome) -> Result<(), Fault> {
        self.context
            .metrics
            .set_usage(&self.stored.name_any(), outcome);
        if self.status() != Some(&outcome.status) {
            let news = progress::news(self.status(), &outcome.status);
            self.write(&outcome.status).await?;
            self.publish(&[news, outcome.notices.clone()].concat())
                .await;
            self.published.clone_from(&outcome.notices);
        }
        if Timestamp::now() > timing::after(self.told_at, timing::BETWEEN_REMINDERS) {
            (self.told_claims, self.told_at) = (Vec::new(), Timestamp::now());
        }
        for told @ (claim, notice) in &outcome.claim_notices {
            if !self.told_claims.contains(told) {
                let about = about_claim(&claim.namespace, &claim.name, claim.uid.as_deref());
                self.context.kube.publish_once(&about, notice).await;
            }
        }
        self.told_claims.clone_from(&outcome.claim_notices);
        Ok(())
    }

    async fn announce(&self, step: &Step, outcome: &StorageOutcome) {
        let (about, done) = (self.stored.object_ref(&()), progress::step_done(step));
        self.context.kube.publish(&about, &done).await;
        if matches!(step, Step::Kube(KubeStep::RemoveFinalizer { .. })) {
            self.publish(&outcome.notices).await;
        }
    }

    fn is_settled(&self) -> bool {
        progress::is_settled(&self.stored.storage)
    }

    fn is_being_built(&self, is_only_polling_aws: bool) -> bool {
        is_only_polling_aws && progress::is_being_built(&self.stored.storage)
    }
}

fn intent(old: &ObjectMeta, new: &ObjectMeta) -> Intent {
    let is_edited = |key: &str| {
        let [old, new] = [old, new].map(|it| it.annotations.as_ref()?.get(key));
        old != new
    };
    if is_edited(names::REFRESH_ANNOTATION) {
        return Intent::Refresh;
    }
    // Deleting an object raises its generation too.
    Intent::new_if(
        (&old.uid, old.generation) != (&new.uid, new.generation)
            || is_edited(names::FORCE_CHANGE_ANNOTATION)
            || is_edited(names::FORCE_DELETE_ANNOTATION),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_edit_of_the_spec_or_an_order_is_a_new_intent() {
        let annotated = |key: &str| json!({"annotations": {key: "true"}});
        for (metadata, expected) in [
            (json!({"resourceVersion": "2"}), Intent::Same),
            (annotated("team"), Intent::Same),
            (json!({"generation": 2}), Intent::New),
            (json!({"uid": "another"}), Intent::New),
            (annotated(names::FORCE_CHANGE_ANNOTATION), Intent::New),
            (annotated(names::FORCE_DELETE_ANNOTATION), Intent::New),
            (annotated(names::REFRESH_ANNOTATION), Intent::Refresh),
        ] {
            let new = serde_json::from_value(metadata).unwrap();
            assert_eq!(intent(&ObjectMeta::default(), &new), expected, "{new:?}");
        }
    }
}
