//! The CSI driver's identity as a worker's subject. It has no object of its own: its report goes to
//! the objects' plans, and its Events to the objects that use it.

use std::sync::Arc;

use efs_operator_crd::EfsStorage;
use efs_operator_planner::observed::StorageSummary;
use efs_operator_planner::*;
use futures::StreamExt;
use jiff::Timestamp;
use kube::Resource;

use super::Context;
use super::subject::{Refreshed, Subject};
use crate::k8s::Change;
use crate::lock;

const MAX_EVENTS_AT_ONCE: usize = 8;

pub struct Driver {
    context: Arc<Context>,
}

impl Driver {
    pub fn new(context: &Arc<Context>) -> Self {
        Self {
            context: context.clone(),
        }
    }

    fn report(&self) -> Arc<DriverReport> {
        lock(&self.context.driver).clone()
    }

    fn users(&self) -> Vec<StorageSummary> {
        let Some(Ok(Fact::Storages(all))) = self.context.watches.get(&KubeRead::Storages {}) else {
            return Vec::new();
        };
        let users = all.iter().filter(|s| s.has_classes() && !s.observe_only);
        users.cloned().collect()
    }
}

impl Subject for Driver {
    type Outcome = DriverReport;

    async fn refresh(&self) -> Result<Refreshed, Fault> {
        Ok(Refreshed::Same)
    }

    fn version(&self) -> Option<String> {
        None
    }

    fn plan(&self, attempts: &[Attempt], source: &dyn Source) -> Plan<DriverReport> {
        let input = DriverInput {
            settings: &self.context.operator.settings,
            previous: &self.report(),
            attempts,
            now: Timestamp::now(),
        };
        plan_driver(&input, source)
    }

    fn is_recorded(&self, report: &DriverReport) -> bool {
        *self.report() == *report
    }

    fn must_record_first(_: &DriverReport) -> bool {
        false
    }

    async fn record(&self, report: &DriverReport) -> Result<(), Fault> {
        if !self.is_recorded(report) {
            *lock(&self.context.driver) = Arc::new(report.clone());
            self.context.fleet.wake(Change::Everything);
        }
        Ok(())
    }

    async fn record_delay(&self) {}

    async fn announce(&self, step: &Step, _: &DriverReport) {
        let notice = &progress::step_done(step);
        let publish = |user: StorageSummary| async move {
            let mut storage = EfsStorage::new(&user.name, Default::default());
            storage.metadata.uid = self.context.fleet.uid(&user.name);
            self.context
                .operator
                .kube
                .publish(&storage.object_ref(&()), notice)
                .await;
        };
        let users = futures::stream::iter(self.users());
        users.for_each_concurrent(MAX_EVENTS_AT_ONCE, publish).await;
    }

    fn is_settled(&self) -> bool {
        let report = self.report();
        let was_well = |report: &ControllerReport| report.problem.is_none();
        report.controller.as_ref().is_some_and(was_well) && self.users().iter().any(|s| !s.deleting)
    }

    fn is_being_built(&self) -> bool {
        false
    }
}
