//! The controller of the CSI driver's identity. The driver has no status of its own: its report
//! goes to the objects' plans, and its Events to the objects that use it.

use std::sync::Arc;

use efs_operator_planner::model::{Attempt, Fault, Plan, Source, Step};
use efs_operator_planner::parts::{DriverInput, DriverReport};
use efs_operator_planner::status::progress;
use efs_operator_planner::{Refreshed, plan_driver};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Resource;
use kube::runtime::controller::Action;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::{Controller, WatchStreamExt, watcher::Event};
use tokio::sync::{Mutex, watch};

use super::context::Context;
use super::pass::{Intent, Reconciler, Subject};
use super::timing;
use crate::k8s::{StoredStorage, Waker};

const MAX_EVENTS_AT_ONCE: usize = 8;

pub async fn run(
    context: Arc<Context>,
    storages: Store<StoredStorage>,
    report: watch::Sender<Arc<DriverReport>>,
) {
    // A Controller needs an object. This stands for the driver's account, which may be missing.
    let mut account = ServiceAccount::default();
    let name = &context.settings.driver_service_account;
    account.metadata.name = Some(name.clone());
    let (store, writer) = reflector::store();
    let list = [Event::Init, Event::InitApply(account), Event::InitDone].map(Ok);
    let accounts = stream::iter(list).chain(stream::pending()).reflect(writer);

    let (waker, woken) = Waker::new(timing::wake_limiter());
    let subscription = context.watches.subscribe(name, &waker);
    let driver = Driver {
        context: context.clone(),
        storages,
        report,
    };
    let reconciler = Arc::new(Mutex::new(Reconciler::new(driver, &context, subscription)));
    Controller::for_stream(accounts.applied_objects(), store)
        .reconcile_on(woken.map(|name| ObjectRef::new(&name)))
        .run(reconcile, error_policy, reconciler)
        .for_each(|_| std::future::ready(()))
        .await;
}

#[tracing::instrument(name = "driver", level = "error", skip_all)]
async fn reconcile(
    _: Arc<ServiceAccount>,
    driver: Arc<Mutex<Reconciler<Driver>>>,
) -> Result<Action, Fault> {
    let mut reconciler = driver.lock().await;
    if reconciler.take_news() {
        reconciler.schedule.ask_for_pass();
    }
    reconciler.start_timers();
    reconciler.converge_if_due().await?;
    Ok(reconciler.requeue())
}

fn error_policy(
    _: Arc<ServiceAccount>,
    fault: &Fault,
    driver: Arc<Mutex<Reconciler<Driver>>>,
) -> Action {
    (driver.try_lock()).map_or(Action::requeue(timing::SETTLE), |mut it| it.back_off(fault))
}

struct Driver {
    context: Arc<Context>,
    storages: Store<StoredStorage>,
    report: watch::Sender<Arc<DriverReport>>,
}

impl Driver {
    fn users(&self) -> Vec<Arc<StoredStorage>> {
        let mut all = self.storages.state();
        all.retain(|it| it.summary().has_driver_classes() && !it.storage.spec.observe_only());
        all
    }

    fn is_well(&self) -> bool {
        let report = self.report.borrow();
        (report.controller.as_ref()).is_some_and(|it| it.problem.is_none())
    }
}

impl Subject for Driver {
    type Outcome = DriverReport;

    async fn refresh(&mut self) -> Result<(Refreshed, Intent), Fault> {
        Ok((Refreshed::Same, Intent::Same))
    }

    fn plan(&self, attempts: &[Attempt], source: &dyn Source) -> Plan<DriverReport> {
        let previous = self.report.borrow().clone();
        let input = DriverInput {
            settings: &self.context.settings,
            previous: &previous,
            attempts,
            now: Timestamp::now(),
        };
        plan_driver(&input, source)
    }

    async fn record(&mut self, report: &DriverReport) -> Result<(), Fault> {
        if **self.report.borrow() != *report {
            self.report.send_replace(Arc::new(report.clone()));
        }
        Ok(())
    }

    async fn announce(&self, step: &Step, _: &DriverReport) {
        let (kube, notice) = (&self.context.kube, &progress::step_done(step));
        let users: Vec<_> = self.users().iter().map(|it| it.object_ref(&())).collect();
        let publish = |about| async move { kube.publish(&about, notice).await };
        stream::iter(users)
            .for_each_concurrent(MAX_EVENTS_AT_ONCE, publish)
            .await;
    }

    fn is_settled(&self) -> bool {
        self.is_well() && (self.users().iter()).any(|it| it.meta().deletion_timestamp.is_none())
    }

    fn is_being_built(&self, _: bool) -> bool {
        let is_being_built = |it: &Arc<StoredStorage>| progress::is_being_built(&it.storage);
        self.is_well() && self.storages.state().iter().all(is_being_built)
    }
}
