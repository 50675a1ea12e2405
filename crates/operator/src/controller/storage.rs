//! The controller of `EfsStorage` objects.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use efs_operator_planner::model::{Fault, World};
use efs_operator_planner::parts::DriverReport;
use efs_operator_planner::{Environment, Facts, Refreshed, looks_intact};
use futures::StreamExt;
use kube::ResourceExt;
use kube::runtime::controller::{Action, Error};
use kube::runtime::reflector::{ObjectRef, store::Writer};
use kube::runtime::{Controller, WatchStreamExt, watcher};
use tokio::sync::watch;

use super::context::Context;
use super::object::Object;
use super::pass::{Reconciler, Subject};
use super::timing;
use crate::facts::fetch;
use crate::k8s::{StoredStorage, Waker, watch_config};
use crate::lock;

/// The Controller never runs two passes on one object, so nobody waits for this lock.
type Tracked = Arc<tokio::sync::Mutex<Reconciler<Object>>>;

struct Storages {
    context: Arc<Context>,
    reports: watch::Receiver<Arc<DriverReport>>,
    waker: Waker,
    tracked: Mutex<HashMap<String, Tracked>>,
}

pub async fn run(
    context: Arc<Context>,
    writer: Writer<StoredStorage>,
    reports: watch::Receiver<Arc<DriverReport>>,
) {
    let (store, api) = (writer.as_reader(), context.kube.all());
    // An object that is new in a list reaches the store only at the list's end.
    let (list_ended, list_ends) = futures::channel::mpsc::unbounded();
    let objects = watcher(api, watch_config()).reflect(writer);
    let objects = objects.inspect(move |event| {
        if matches!(event, Ok(watcher::Event::InitDone)) {
            let _ = list_ended.unbounded_send(());
        }
    });
    let (waker, woken) = Waker::new(timing::wake_limiter());
    let new_reports = futures::stream::unfold(reports.clone(), async |mut reports| {
        reports.changed().await.ok().map(|()| ((), reports))
    });
    let storages = Arc::new(Storages {
        context,
        reports,
        waker,
        tracked: Mutex::default(),
    });

    Controller::for_stream(objects.touched_objects(), store.clone())
        .trigger_backoff(timing::watch_backoff())
        .reconcile_on(woken.map(|name| ObjectRef::new(&name)))
        .reconcile_all_on(new_reports)
        .reconcile_all_on(list_ends)
        .run(reconcile, error_policy, storages.clone())
        .for_each(|ending| {
            if let Err(Error::ObjectNotFound(gone)) = ending
                && store.get(&ObjectRef::new(&gone.name)).is_none()
            {
                lock(&storages.tracked).remove(&gone.name);
                storages.context.metrics.forget(&gone.name);
            }
            std::future::ready(())
        })
        .await;
}

#[tracing::instrument(level = "error", skip_all, fields(storage = cached.name_any()))]
async fn reconcile(cached: Arc<StoredStorage>, storages: Arc<Storages>) -> Result<Action, Fault> {
    let tracked = storages.track(&cached);
    let reconciler = &mut *tracked.lock().await;

    let refreshed = match reconciler.subject.is(&cached) {
        true => Refreshed::Same,
        false => reconciler.refresh().await?,
    };
    let has_news = reconciler.take_news() | reconciler.subject.take_report();
    match refreshed {
        Refreshed::Gone => return Ok(Action::await_change()),
        Refreshed::Same if !has_news || may_await_first_resync(reconciler).await => {}
        _ => reconciler.schedule.ask_for_pass(),
    }
    reconciler.subject.show_pending().await?;
    reconciler.start_timers();
    reconciler.converge_if_due().await?;
    Ok(reconciler.requeue())
}

fn error_policy(cached: Arc<StoredStorage>, fault: &Fault, storages: Arc<Storages>) -> Action {
    let _span = tracing::error_span!("reconcile", storage = cached.name_any()).entered();
    match storages.track(&cached).try_lock() {
        Ok(mut reconciler) => reconciler.back_off(fault),
        Err(_) => Action::requeue(timing::SETTLE),
    }
}

/// After a restart, a Ready object waits its turn to read AWS, unless the watches show damage.
async fn may_await_first_resync(reconciler: &Reconciler<Object>) -> bool {
    let storage = &reconciler.subject.stored().storage;
    let is_intact = |world: &World<'_>| looks_intact(storage, world) == Ok(true);
    let is_unchecked = !reconciler.has_planned && reconciler.subject.is_settled();
    is_unchecked && fetch::ask(&reconciler.view(Facts::Cached), is_intact).await
}

impl Storages {
    fn track(&self, cached: &Arc<StoredStorage>) -> Tracked {
        let (name, context) = (cached.name_any(), &self.context);
        let new = || {
            let object = Object::new(context, cached.clone(), self.reports.clone());
            let subscription = context.watches.subscribe(&name, &self.waker);
            let mut reconciler = Reconciler::new(object, context, subscription);
            if reconciler.subject.is_settled() {
                reconciler.schedule.start_with_resync();
            }
            Arc::new(reconciler.into())
        };
        lock(&self.tracked)
            .entry(name.clone())
            .or_insert_with(new)
            .clone()
    }
}
