//! The workers as a whole: whom a change wakes, and how they share the budgets for AWS calls.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use efs_operator_crd::EfsStorageStatus;
use efs_operator_planner::{AwsRead, Read, progress};
use kube::ResourceExt;
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;

use super::timing;
use crate::k8s::{Change, StoredStorage};
use crate::lock;

/// How the rest of the controller reaches one worker.
#[derive(Default)]
pub struct Inbox {
    pub object_changed: Notify,
    pub facts_changed: Notify,
    /// The object's resource version in the watch, until the worker takes it.
    pub version: Mutex<Option<String>>,
    /// What its plan rests on.
    pub reads: Mutex<BTreeSet<Read>>,
    /// The polls of AWS that it wants each second.
    pub poll_rate: Mutex<f64>,
    /// Whether its object is not Ready yet, and only waits for AWS to finish something.
    pub awaits_aws: Mutex<bool>,
}

/// An object that needs a worker.
pub struct Arrival {
    pub name: String,
    pub status: Option<EfsStorageStatus>,
    pub inbox: Arc<Inbox>,
    /// How long its first pass can wait.
    pub delay: Duration,
}

pub struct Fleet {
    resync_interval: Duration,
    driver: Arc<Inbox>,
    objects: Mutex<HashMap<String, Member>>,
    arrivals: mpsc::UnboundedSender<Arrival>,
    /// When the resyncs that have been granted will have used up their share of calls.
    resyncs_paid_at: Mutex<Instant>,
}

struct Member {
    uid: Option<String>,
    inbox: Arc<Inbox>,
}

impl Fleet {
    pub fn new(resync_interval: Duration) -> (Arc<Self>, mpsc::UnboundedReceiver<Arrival>) {
        let (arrivals, receiver) = mpsc::unbounded_channel();
        let fleet = Self {
            resync_interval,
            driver: Arc::default(),
            objects: Mutex::default(),
            arrivals,
            resyncs_paid_at: Mutex::new(Instant::now()),
        };
        (Arc::new(fleet), receiver)
    }

    pub fn driver(&self) -> Arc<Inbox> {
        self.driver.clone()
    }

    pub fn size(&self) -> usize {
        lock(&self.objects).len()
    }

    pub fn uid(&self, name: &str) -> Option<String> {
        lock(&self.objects).get(name)?.uid.clone()
    }

    /// Tells an object's worker of a new version, or asks for a worker.
    pub fn notice(&self, stored: &StoredStorage) {
        let mut objects = lock(&self.objects);
        let name = stored.name_any();
        if let Some(member) = objects.get_mut(&name) {
            member.uid = stored.uid();
            *lock(&member.inbox.version) = stored.resource_version();
            member.inbox.object_changed.notify_one();
            return;
        }
        let ahead = match progress::is_settled(&stored.storage) {
            true => objects.len().saturating_sub(timing::HANDFUL),
            false => 0,
        };
        let (uid, inbox) = (stored.uid(), Arc::<Inbox>::default());
        // This fails only once the term has ended.
        let _ = self.arrivals.send(Arrival {
            name: name.clone(),
            status: stored.storage.status.clone(),
            inbox: inbox.clone(),
            delay: timing::STARTUP_SPACING.mul_f64(ahead as f64),
        });
        objects.insert(name, Member { uid, inbox });
    }

    /// Lets the worker of a deleted object go, unless the watch has shown that name since.
    pub fn retire(&self, inbox: &Arc<Inbox>) -> bool {
        let mut objects = lock(&self.objects);
        let is_idle = lock(&inbox.version).is_none();
        if is_idle {
            objects.retain(|_, member| !Arc::ptr_eq(&member.inbox, inbox));
        }
        is_idle
    }

    pub fn wake(&self, change: Change<'_>) {
        match change {
            Change::Answers(reads) => {
                self.wake_readers(&Vec::from_iter(reads.iter().cloned().map(Read::Kube)));
            }
            Change::Everything => self.for_each(|inbox| inbox.facts_changed.notify_one()),
        }
    }

    pub fn wake_readers(&self, touched: &[Read]) {
        self.for_each(|inbox| {
            let reads = lock(&inbox.reads);
            if touched.iter().any(|read| reads.contains(read)) {
                inbox.facts_changed.notify_one();
            }
        });
    }

    /// The AWS facts that some plan rests on.
    pub fn aws_reads(&self) -> HashSet<AwsRead> {
        let mut all = HashSet::new();
        self.for_each(|inbox| all.extend(aws_reads(&lock(&inbox.reads)).cloned()));
        all
    }

    /// By how much polls must be spaced out to fit their budget.
    pub fn poll_stretch(&self) -> f64 {
        let mut wanted = 0.0;
        self.for_each(|inbox| wanted += *lock(&inbox.poll_rate));
        f64::max(1.0, wanted / timing::POLLS_PER_SECOND)
    }

    pub fn all_await_aws(&self) -> bool {
        let objects = lock(&self.objects);
        !objects.is_empty() && objects.values().all(|it| *lock(&it.inbox.awaits_aws))
    }

    /// Charges calls to the budget of resyncs, and says when they may be made. Resyncs queue here,
    /// which is how the interval stretches.
    pub fn book_resync(&self, calls: usize) -> Instant {
        let now = Instant::now();
        if self.resync_interval < timing::SHORT_INTERVAL && self.size() <= timing::HANDFUL {
            return now;
        }
        let mut paid_at = lock(&self.resyncs_paid_at);
        let turn = now.max(*paid_at);
        *paid_at = turn + Duration::from_secs_f64(calls as f64 / timing::RESYNC_CALLS_PER_SECOND);
        turn
    }

    fn for_each(&self, mut visit: impl FnMut(&Inbox)) {
        visit(&self.driver);
        for member in lock(&self.objects).values() {
            visit(&member.inbox);
        }
    }
}

pub fn aws_reads(reads: &BTreeSet<Read>) -> impl Iterator<Item = &AwsRead> {
    reads.iter().filter_map(|read| match read {
        Read::Aws(read) => Some(read),
        Read::Kube(_) => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait_of_resync(number: usize, interval: Duration) -> Duration {
        let (fleet, _arrivals) = Fleet::new(interval);
        let turns: Vec<_> = (0..number).map(|_| fleet.book_resync(10)).collect();
        turns[number - 1].saturating_duration_since(Instant::now())
    }

    #[test]
    fn resyncs_stay_under_five_calls_a_second() {
        assert!(wait_of_resync(301, Duration::from_secs(60)) > Duration::from_secs(300 * 10 / 5));
    }

    #[test]
    fn a_short_interval_is_honoured_for_a_handful_of_objects() {
        assert_eq!(wait_of_resync(5, Duration::from_secs(1)), Duration::ZERO);
    }
}
