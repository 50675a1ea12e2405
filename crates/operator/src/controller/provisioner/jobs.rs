//! A Controller for objects that need work only now and then. It keeps no others, so thousands of
//! Bound claims take no memory here.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use efs_operator_planner::model::Fault;
use efs_operator_planner::{Environment, Refreshed};
use futures::{Stream, StreamExt, TryStreamExt};
use kube::ResourceExt;
use kube::api::ApiResource;
use kube::runtime::controller::{Action, Config, Error};
use kube::runtime::reflector::{ObjectRef, store::Writer};
use kube::runtime::watcher::{self, Event};
use kube::runtime::{Controller, WatchStreamExt};

use super::Provisioner;
use crate::controller::pass::{Reconciler, Subject};
use crate::controller::timing;
use crate::facts::AwsFacts;
use crate::k8s::{Object, RawObject, Waker, watch_config};
use crate::limiter::Limiter;
use crate::lock;

/// Enough to use EFS's quota, and few enough that an object's edit waits only a second behind them.
const PASSES_AT_ONCE: u16 = 12;

/// A claim or a volume, as the subject of passes.
pub(super) trait Job: Subject + Sized + 'static {
    type Kind: Object;

    /// `None` if the object needs no work.
    fn new(provisioner: &Arc<Provisioner>, object: Self::Kind) -> Option<Self>;
    fn resource_version(&self) -> &str;
    fn is_stuck(&self) -> bool;
    /// Says how fresh the facts of the next pass must be.
    fn prepare(&self, _: &mut AwsFacts) {}
}

type Tracked<J> = Arc<tokio::sync::Mutex<Reconciler<J>>>;

struct Jobs<J> {
    provisioner: Arc<Provisioner>,
    waker: Waker,
    retries: Limiter,
    /// By [`RawObject::key`].
    tracked: Mutex<HashMap<String, Tracked<J>>>,
}

pub(super) async fn run<J: Job>(provisioner: Arc<Provisioner>) {
    let kind = ApiResource::erase::<J::Kind>(&());
    let writer = Writer::new(kind.clone());
    let store = writer.as_reader();
    let (waker, woken) = Waker::new(timing::wake_limiter());
    let jobs = Arc::new(Jobs::<J> {
        provisioner,
        waker,
        retries: timing::retry_limiter(),
        tracked: Mutex::default(),
    });
    // An object that is new in a list reaches the store only at the list's end.
    let (list_ended, list_ends) = futures::channel::mpsc::unbounded();
    let objects = jobs.clone().watch().reflect(writer).inspect(move |event| {
        if matches!(event, Ok(Event::InitDone)) {
            let _ = list_ended.unbounded_send(());
        }
    });

    Controller::for_stream_with(objects.touched_objects(), store.clone(), kind.clone())
        .with_config(Config::default().concurrency(PASSES_AT_ONCE))
        .trigger_backoff(timing::watch_backoff())
        .reconcile_on(woken.map(|key| reference::<J>(&key)))
        .reconcile_all_on(list_ends)
        .run(reconcile, error_policy, jobs.clone())
        .for_each(|ending| {
            if let Err(Error::ObjectNotFound(gone)) = ending {
                let key = gone.namespace.iter().chain([&gone.name]).cloned();
                let key = Vec::from_iter(key).join("/");
                if store.get(&reference::<J>(&key)).is_none() {
                    lock(&jobs.tracked).remove(&key);
                }
            }
            std::future::ready(())
        })
        .await;
}

#[tracing::instrument(name = "provisioner", level = "error", skip_all, fields(object = cached.key()))]
async fn reconcile<J: Job>(cached: Arc<RawObject>, jobs: Arc<Jobs<J>>) -> Result<Action, Fault> {
    let Some(tracked) = jobs.track(&cached) else {
        return Ok(Action::await_change());
    };
    let reconciler = &mut *tracked.lock().await;

    let refreshed = match cached.resource_version() {
        Some(version) if version == reconciler.subject.resource_version() => Refreshed::Same,
        _ => reconciler.refresh().await?,
    };
    match (refreshed, reconciler.take_news()) {
        (Refreshed::Gone, _) => return Ok(Action::await_change()),
        (Refreshed::Same, false) if !reconciler.subject.is_stuck() => {}
        (Refreshed::Same, false) if jobs.retries.is_busy() => {
            return Ok(Action::requeue(timing::jitter(timing::SETTLE)));
        }
        (Refreshed::Same, false) => _ = jobs.retries.reserve(1),
        _ => reconciler.schedule.ask_for_pass(),
    }
    reconciler.start_timers();
    reconciler.subject.prepare(&mut reconciler.facts);
    reconciler.converge_if_due().await?;
    Ok(reconciler.requeue())
}

fn error_policy<J: Job>(cached: Arc<RawObject>, fault: &Fault, jobs: Arc<Jobs<J>>) -> Action {
    let _span = tracing::error_span!("provisioner", object = cached.key()).entered();
    let back_off = |tracked: Tracked<J>| Some(tracked.try_lock().ok()?.back_off(fault));
    (jobs.track(&cached).and_then(back_off)).unwrap_or(Action::requeue(timing::SETTLE))
}

impl<J: Job> Jobs<J> {
    /// To the Controller, an object that needs no work looks deleted.
    fn watch(self: Arc<Self>) -> impl Stream<Item = watcher::Result<Event<RawObject>>> + Send {
        let kube = &self.provisioner.context.kube;
        let events = watcher::watcher(kube.raw(&kube.all::<J::Kind>()), watch_config());
        events.try_filter_map(move |event| {
            std::future::ready(Ok(match event {
                Event::Apply(it) if self.job(&it).is_none() => Some(Event::Delete(it)),
                Event::InitApply(it) if self.job(&it).is_none() => None,
                event => Some(event),
            }))
        })
    }

    fn job(&self, object: &RawObject) -> Option<J> {
        let decoded = object.decode().map_err(|fault| tracing::warn!("{fault}"));
        J::new(&self.provisioner, decoded.ok()?)
    }

    fn track(&self, object: &RawObject) -> Option<Tracked<J>> {
        let (key, context) = (object.key(), &self.provisioner.context);
        let mut tracked = lock(&self.tracked);
        if !tracked.contains_key(&key) {
            let subscription = context.watches.subscribe(&key, &self.waker);
            let reconciler = Reconciler::new(self.job(object)?, context, subscription);
            tracked.insert(key.clone(), Arc::new(reconciler.into()));
        }
        tracked.get(&key).cloned()
    }
}

fn reference<J: Job>(key: &str) -> ObjectRef<RawObject> {
    let kind = ApiResource::erase::<J::Kind>(&());
    match key.split_once('/') {
        Some((namespace, name)) => ObjectRef::new_with(name, kind).within(namespace),
        None => ObjectRef::new_with(key, kind),
    }
}
