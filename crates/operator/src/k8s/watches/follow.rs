//! Keeps one table in step with the API server.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use efs_operator_planner::model::{Fault, FaultKind, Observed};
use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::subscription::{Subscribers, Topic};
use super::table::{Index, Table};
use crate::k8s::client::fault::{fault, is_not_found, refusal};
use crate::k8s::{Object, RawObject, action};
use crate::lock;

const FIRST_RETRY: Duration = Duration::from_millis(200);
const LAST_RETRY: Duration = Duration::from_secs(4);
/// An API server that has just started refuses everyone until it has loaded the RBAC rules.
const DENIAL_GRACE: Duration = Duration::from_secs(5);
/// A watch that is accepted says nothing, so this long without a refusal stands for it.
const WATCH_ACCEPTED_AFTER: Duration = Duration::from_secs(1);

/// Who is to hear of changes.
#[derive(Default)]
pub(super) struct Listeners {
    pub subscribers: Subscribers,
    /// Those who wait for a first list, or for a write to show.
    pub waiters: watch::Sender<()>,
}

pub(super) struct Follower<K, T, I> {
    pub api: Api<RawObject>,
    pub config: watcher::Config,
    pub table: Arc<Mutex<Table<T, I>>>,
    pub slim: fn(K) -> Option<T>,
    pub listeners: Arc<Listeners>,
}

impl<K: Object, T: Clone + PartialEq + Send, I: Index<T>> Follower<K, T, I> {
    pub async fn run(self) {
        let open = || {
            let config = self.config.clone();
            watcher::watcher(self.api.clone(), config)
                .boxed()
                .peekable()
        };
        let mut events = open();
        let mut delay = FIRST_RETRY;
        let (mut failing_since, mut failed_at) = (Instant::now(), None::<Instant>);
        let mut was_refused = false;
        while let Some(event) = events.next().await {
            let mut fault = match event {
                Ok(Event::InitDone) => {
                    let touched = lock(&self.table).end_list();
                    self.announce(&touched);
                    let next = timeout(WATCH_ACCEPTED_AFTER, Pin::new(&mut events).peek());
                    if !(was_refused && matches!(next.await, Ok(Some(Err(_))))) {
                        was_refused = false;
                        self.set_health(Ok(()));
                    }
                    continue;
                }
                Ok(event) => {
                    self.note(event);
                    continue;
                }
                Err(error) => watch_fault::<K>(&error),
            };
            if failed_at.is_none_or(|last| last.elapsed() > 3 * LAST_RETRY) {
                (failing_since, delay) = (Instant::now(), FIRST_RETRY);
            }
            failed_at = Some(Instant::now());
            tracing::debug!("a watch failed: {fault}");

            let health = lock(&self.table).health.clone();
            let is_denial = matches!(fault.kind, FaultKind::Denied | FaultKind::Credentials);
            if is_denial || is_not_found(&fault) {
                // Only a new list can show that the rows are right again.
                (events, was_refused) = (open(), true);
                if is_denial && health.is_some() && failing_since.elapsed() < DENIAL_GRACE {
                    fault.kind = health
                        .and_then(Result::err)
                        .map_or(FaultKind::Unavailable, |f| f.kind);
                }
                self.set_health(Err(fault));
            } else if health != Some(Ok(())) {
                events = open();
                self.set_health(Err(fault));
            }
            sleep(delay).await;
            delay = LAST_RETRY.min(2 * delay);
        }
    }

    fn note(&self, event: Event<RawObject>) {
        let mut table = lock(&self.table);
        let touched = match event {
            Event::Apply(object) | Event::InitApply(object) => match object.decode() {
                Ok(decoded) => table.put(&object.key(), (self.slim)(decoded)),
                Err(fault) => {
                    tracing::warn!("{fault}");
                    // Any tenant can put an object into a watch of all namespaces.
                    let is_tenants =
                        object.meta().namespace.is_some() && self.api.namespace().is_none();
                    table.put_unknown(&object.key(), fault, !is_tenants)
                }
            },
            Event::Delete(object) => table.put(&object.key(), None),
            Event::Init => return table.begin_list(),
            Event::InitDone => return,
        };
        let is_known = table.health == Some(Ok(()));
        drop(table);
        if is_known && !touched.is_empty() {
            self.announce(&touched);
        }
    }

    fn set_health(&self, health: Observed<()>) {
        let before = lock(&self.table).health.replace(health.clone());
        if before.as_ref() == Some(&health) {
            return;
        }
        let kind = K::plural(&());
        match (health, before) {
            (Err(fault), _) => tracing::warn!("cannot watch {kind}: {fault}"),
            (Ok(()), Some(_)) => tracing::info!("watching {kind} again"),
            (Ok(()), None) => {}
        }
        let kind = lock(&self.table).topic_of_all();
        self.listeners.waiters.send_replace(());
        (self.listeners.subscribers).wake(|topics| topics.iter().any(|it| it.starts_with(&kind)));
    }

    fn announce(&self, changed: &[Topic]) {
        self.listeners.waiters.send_replace(());
        (self.listeners.subscribers).wake(|topics| changed.iter().any(|it| topics.contains(it)));
    }
}

pub(super) fn key(namespace: &str, name: &str) -> String {
    format!("{namespace}/{name}")
}

fn watch_fault<K: Object>(error: &watcher::Error) -> Fault {
    use watcher::Error::*;
    let watch = action::<K>("watch");
    match error {
        InitialListFailed(error) => fault(&action::<K>("list"), error),
        WatchStartFailed(error) | WatchFailed(error) => fault(&watch, error),
        WatchError(status) => refusal(&watch, status),
        NoResourceVersion => Fault::new(FaultKind::Unavailable, &watch, "", &error.to_string()),
    }
}
