//! Publishes Events. A repeat is counted on the first, as a series.
//!
//! kube's `Recorder` would fold Events of one reason into the first, whatever they say.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use efs_operator_planner::model::words::without_access_point_ids;
use efs_operator_planner::model::{Fault, FaultKind, Notice, names};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{Patch, PatchParams, PostParams};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::k8s::{Kube, RawObject, is_not_found};
use crate::lock;

const MAX_NOTE_BYTES: usize = 1024;
/// As in client-go, a series ends after this long without a repeat.
const SERIES_ENDS_AFTER: Duration = Duration::from_secs(360);

fn note(message: &str) -> String {
    let message = without_access_point_ids(message);
    message[..message.floor_char_boundary(MAX_NOTE_BYTES)].to_owned()
}

/// The Events of the last minutes, by a hash of their object and their words.
#[derive(Default)]
pub struct RecentEvents(HashMap<u64, Series>);

#[derive(Clone, Copy)]
struct Series {
    began: Timestamp,
    count: u32,
    last: Instant,
}

impl RecentEvents {
    fn count(&mut self, about: &ObjectReference, notice: &Notice) -> Series {
        self.0.retain(|_, it| it.last.elapsed() < SERIES_ENDS_AFTER);
        let key = (&about.uid, &notice.reason, &notice.message);
        let key = BuildHasherDefault::<DefaultHasher>::new().hash_one(key);
        let (began, last) = (Timestamp::now(), Instant::now());
        let series = self.0.entry(key).or_insert(Series {
            began,
            count: 0,
            last,
        });
        (series.count, series.last) = (series.count.saturating_add(1), last);
        *series
    }
}

/// A claim, for an Event to be about. `kubectl describe` shows the Event only if it has the UID.
pub fn about_claim(namespace: &str, name: &str, uid: Option<&str>) -> ObjectReference {
    ObjectReference {
        api_version: Some("v1".into()),
        kind: Some("PersistentVolumeClaim".into()),
        namespace: Some(namespace.to_owned()),
        name: Some(name.to_owned()),
        uid: uid.map(str::to_owned),
        ..Default::default()
    }
}

fn namespace_of(about: &ObjectReference) -> &str {
    about.namespace.as_deref().unwrap_or("default")
}

fn event(name: &str, about: &ObjectReference, notice: &Notice, time: Timestamp) -> Value {
    json!({
        "metadata": {"name": name},
        "regarding": about,
        "type": if notice.is_warning { "Warning" } else { "Normal" },
        "reason": notice.reason,
        "note": note(&notice.message),
        "action": "Reconcile",
        "eventTime": MicroTime(time),
        "reportingController": names::FIELD_MANAGER,
        "reportingInstance": std::env::var("HOSTNAME").unwrap_or(names::FIELD_MANAGER.into()),
    })
}

impl Kube {
    /// One that is there already is no fault.
    pub async fn create_event(
        &self,
        name: &str,
        about: &ObjectReference,
        notice: &Notice,
    ) -> Result<(), Fault> {
        let events = self.raw(&self.within::<Event>(namespace_of(about)));
        let (event, params) = (
            event(name, about, notice, Timestamp::now()),
            PostParams::default(),
        );
        let create = async { events.create(&params, &RawObject::new(&event)?).await };
        match self.request("create events", create).await {
            Err(fault) if fault.kind != FaultKind::Outdated => Err(fault),
            _ => Ok(()),
        }
    }

    /// Writes nothing if the same words are there already, even from before a restart.
    pub async fn publish_once(&self, about: &ObjectReference, notice: &Notice) {
        let [name, uid] = [&about.name, &about.uid].map(|it| it.as_deref().unwrap_or_default());
        let name = format!(
            "{}.{}",
            names::FIELD_MANAGER,
            names::digest(&[name, uid, &notice.message])
        );
        if self.has_event(namespace_of(about), &name).await != Ok(true)
            && let Err(fault) = self.create_event(&name, about, notice).await
        {
            tracing::warn!("cannot publish an Event: {fault}");
        }
    }

    /// An Event that cannot be published is logged, and fails nothing.
    pub async fn publish(&self, about: &ObjectReference, notice: &Notice) {
        let Series { began, count, .. } = lock(&self.events).count(about, notice);
        let name = about.name.as_deref().unwrap_or_default();
        let name = format!("{name}.{:x}", began.as_nanosecond());
        let series = json!({"count": count, "lastObservedTime": MicroTime(Timestamp::now())});
        let mut event = event(&name, about, notice, began);
        event["series"] = json!((count > 1).then_some(&series));
        let events = self.raw(&self.within::<Event>(namespace_of(about)));
        let published = async {
            if count > 1 {
                let (params, patch) = (PatchParams::default(), json!({"series": series}));
                let patch = Patch::Merge(patch);
                let repeat = events.patch(&name, &params, &patch);
                match self.request("patch events", repeat).await {
                    Err(fault) if is_not_found(&fault) => {}
                    repeated => return repeated,
                }
            }
            let params = PostParams::default();
            let create = async { events.create(&params, &RawObject::new(&event)?).await };
            self.request("create events", create).await
        };
        if let Err(fault) = published.await {
            tracing::warn!("cannot publish an Event: {fault}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_the_same_words_on_the_same_object_soon_after_are_a_repeat() {
        let mut recent = RecentEvents::default();
        let mut count = |uid: &str, message: &str| {
            let about = ObjectReference {
                uid: Some(uid.into()),
                ..Default::default()
            };
            let notice = Notice {
                reason: "CreateClass".into(),
                message: message.into(),
                is_warning: false,
            };
            recent.count(&about, &notice).count
        };
        let events = [("a", "x"), ("a", "y"), ("b", "x"), ("a", "x")];
        assert_eq!(events.map(|(uid, words)| count(uid, words)), [1, 1, 1, 2]);
        tokio::time::sleep(SERIES_ENDS_AFTER).await;
        assert_eq!(count("a", "x"), 1);
    }
}
