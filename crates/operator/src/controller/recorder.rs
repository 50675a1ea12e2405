//! Keeps an `EfsDirectory` for each provisioned volume. It works in batches, as one list of access
//! points serves a thousand volumes.

use std::collections::{BTreeMap, HashSet};
use std::pin::pin;
use std::sync::Arc;

use efs_operator_crd::{DirectoryState, EfsDirectory};
use efs_operator_planner::model::facts::AccessPoint;
use efs_operator_planner::model::{Fact, Fault, KubeRead, Observed};
use efs_operator_planner::records::{self, Change};
use futures::{StreamExt, stream};
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};

use super::context::Context;
use super::timing;
use crate::k8s::resources::records::{new, released_now};
use crate::k8s::{Answer, Subscription, Waker};

const BATCH: usize = 1000;
const WRITES_AT_ONCE: usize = 4;
/// Up to this many access points are read by id. More are worth a list.
const READ_SINGLY: usize = 2;
/// Those that a list does not show, yet or any more.
const LOOKED_UP_AT_MOST: usize = 8;

struct Recorder {
    context: Arc<Context>,
    subscription: Arc<Subscription>,
    /// The ids of access points that are gone or have no owner, so that they are seldom asked for.
    unrecordable: HashSet<String>,
}

/// Each change, with the name of its volume and its record.
type Changes = Vec<(String, Change)>;

pub async fn run(context: Arc<Context>) {
    let (waker, woken) = Waker::new(timing::wake_limiter());
    let mut woken = pin!(woken);
    let mut recorder = Recorder {
        subscription: context.watches.subscribe("records", &waker),
        context: context.clone(),
        unrecordable: HashSet::new(),
    };
    let (mut failures, mut next_look) = (0, Instant::now());
    loop {
        let began = Instant::now();
        if began >= next_look {
            recorder.unrecordable.clear();
            next_look = began + timing::LONG_WAIT;
        }
        while context.aws.is_busy() && began.elapsed() < timing::RECORDS_GIVE_WAY {
            sleep(timing::POLL).await;
        }
        match recorder.pass().await {
            Ok(has_more) => {
                failures = 0;
                sleep(timing::POLL / 2).await;
                if !has_more {
                    let has_doubts = !recorder.unrecordable.is_empty();
                    tokio::select! {
                        _ = woken.next() => {}
                        () = sleep_until(next_look), if has_doubts => {}
                    }
                }
            }
            Err(fault) => {
                failures += 1;
                context.metrics.count_fault(&fault);
                tracing::warn!("cannot keep the EfsDirectory records: {fault}");
                sleep(timing::backoff(
                    fault.kind,
                    failures,
                    context.resync_interval,
                ))
                .await;
            }
        }
    }
}

impl Recorder {
    /// Says whether there may be more to do.
    async fn pass(&mut self) -> Observed<bool> {
        let changes = self.review()?;
        let (found, mut fault) = self.read_access_points(&changes).await;
        let (context, found) = (&*self.context, &found);
        let writes = changes
            .iter()
            .map(|(name, change)| write(context, name, change, found));
        let writes = stream::iter(Vec::from_iter(writes)).buffer_unordered(WRITES_AT_ONCE);
        // One that is refused must not hold up the others.
        for written in writes.collect::<Vec<_>>().await {
            fault = fault.or(written.err());
        }
        fault.map_or(Ok(!changes.is_empty()), Err)
    }

    fn review(&self) -> Observed<Changes> {
        let (watches, mut changes) = (&self.context.watches, Vec::new());
        let storages = match watches.get(&KubeRead::Storages {}, Some(&self.subscription)) {
            Answer::Known(Ok(Fact::Storages(storages))) => storages,
            _ => return Ok(changes),
        };
        let visited = watches.visit_records(&self.subscription, |name, volume, record| {
            let is_possible = |change: &Change| {
                !matches!(change, Change::Create { access_point_id: id, .. } if self.unrecordable.contains(id))
            };
            let change = records::review(volume, record, &storages).filter(is_possible);
            changes.extend(change.map(|it| (name.to_owned(), it)));
        });
        visited.transpose()?;
        changes.sort_by(|(_, a), (_, b)| file_system_of(a).cmp(&file_system_of(b)));
        changes.truncate(BATCH);
        changes.shrink_to_fit();
        Ok(changes)
    }

    /// By id, with the last fault.
    async fn read_access_points(
        &mut self,
        changes: &Changes,
    ) -> (BTreeMap<String, AccessPoint>, Option<Fault>) {
        let mut wanted: BTreeMap<&str, HashSet<&str>> = BTreeMap::new();
        for (_, change) in changes {
            if let Change::Create {
                file_system_id,
                access_point_id,
                ..
            } = change
            {
                wanted
                    .entry(file_system_id)
                    .or_default()
                    .insert(access_point_id);
            }
        }
        let (mut found, mut fault) = (BTreeMap::new(), None);
        for (file_system_id, ids) in wanted {
            fault = self
                .read_on(file_system_id, ids, &mut found)
                .await
                .err()
                .or(fault);
        }
        (found, fault)
    }

    async fn read_on(
        &mut self,
        file_system_id: &str,
        mut ids: HashSet<&str>,
        found: &mut BTreeMap<String, AccessPoint>,
    ) -> Observed<()> {
        let (aws, mut read) = (&self.context.aws, Vec::new());
        if ids.len() > READ_SINGLY {
            read = aws.access_points(file_system_id).await?;
            read.retain(|it| ids.remove(&*it.id));
        }
        for id in ids.into_iter().take(LOOKED_UP_AT_MOST) {
            match aws.access_point(id).await? {
                Some(one) => read.push(one),
                None => _ = self.unrecordable.insert(id.to_owned()),
            }
        }
        for one in read {
            match one.uid.is_some() && one.gid.is_some() && one.permissions.is_some() {
                true => _ = found.insert(one.id.clone(), one),
                false => _ = self.unrecordable.insert(one.id),
            }
        }
        Ok(())
    }
}

fn file_system_of(change: &Change) -> Option<&String> {
    match change {
        Change::Create { file_system_id, .. } => Some(file_system_id),
        Change::Bind(_) | Change::Release | Change::HandOver(_) => None,
    }
}

async fn write(
    Context { kube, term, .. }: &Context,
    name: &str,
    change: &Change,
    found: &BTreeMap<String, AccessPoint>,
) -> Result<(), Fault> {
    let api = kube.all::<EfsDirectory>();
    let patch = match change {
        Change::Create {
            storage,
            access_point_id,
            ..
        } => {
            // The watch keeps too little of a volume to make it again.
            if let Some(found) = found.get(access_point_id)
                && let Some(whole) = kube.driver_volume(name).await?
                && let Some(spec) = records::describe(storage, &whole, found)
            {
                let record = json!(new(name, spec, whole.volume.released));
                term.guard(kube.ensure(&api, &record)).await?;
            }
            return Ok(());
        }
        Change::Bind(claim) => {
            json!({"spec": {"claim": claim}, "status": {"state": DirectoryState::Bound, "releasedAt": null}})
        }
        Change::Release => json!({"status": released_now()}),
        Change::HandOver(storage) => json!({"spec": {"storage": storage}}),
    };
    term.guard(kube.merge(&api, name, &patch)).await
}
