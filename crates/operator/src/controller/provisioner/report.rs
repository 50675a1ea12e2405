//! Telling why a claim or a volume is stuck: one Event, and a metric for as long as it lasts.

use efs_operator_planner::model::{self, Notice};
use efs_operator_planner::provisioning::Trouble;
use k8s_openapi::api::core::v1::ObjectReference;
use tokio::time::Instant;

use crate::controller::context::Context;
use crate::runtime::Stuck;

pub struct Report {
    /// As the metric's label says it.
    kind: &'static str,
    /// The reason that Kubernetes' own provisioners give such Events.
    reason: &'static str,
    told: Option<(Trouble, Instant, Stuck)>,
}

impl Report {
    pub fn new(kind: &'static str, reason: &'static str) -> Self {
        Self {
            kind,
            reason,
            told: None,
        }
    }

    pub fn is_stuck(&self) -> bool {
        self.told.is_some()
    }

    pub async fn update(
        &mut self,
        context: &Context,
        about: &ObjectReference,
        now: Option<&Trouble>,
    ) {
        let told = self.told.take();
        let Some(trouble) = now else {
            return;
        };
        let lately = model::timing::BETWEEN_REMINDERS.unsigned_abs() / 2;
        self.told = told.filter(|(it, at, _)| it == trouble && at.elapsed() < lately);
        if self.told.is_none() {
            let notice = Notice {
                reason: self.reason.to_owned(),
                message: trouble.message.clone(),
                is_warning: true,
            };
            tracing::warn!(reason = trouble.cause, "{}", trouble.message);
            let stuck = context.metrics.count_stuck(self.kind, trouble.cause);
            context.kube.publish_once(about, &notice).await;
            self.told = Some((trouble.clone(), Instant::now(), stuck));
        }
    }
}
