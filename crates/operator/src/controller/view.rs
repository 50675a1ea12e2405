//! The facts as one worker sees them: shared with the others, but only if new enough for it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Duration;

use efs_operator_planner::observed::Subnet;
use efs_operator_planner::{AwsRead, Fact, Fault, Observed, Read, Source};
use tokio::time::Instant;

use super::Context;
use super::fleet::Inbox;
use crate::lock;
use crate::observe::Reader;

/// The earliest time at which each AWS fact may have been read. These only move forward.
pub struct Horizon {
    own: Instant,
    shared: Instant,
    particular: BTreeMap<AwsRead, Instant>,
    ever: Instant,
}

impl Horizon {
    /// `ever` is before any fact was read.
    pub fn new(ever: Instant) -> Self {
        Self {
            own: ever,
            shared: ever,
            particular: BTreeMap::new(),
            ever,
        }
    }

    /// Reads everything again, but for what objects share and another has read within `reuse`.
    pub fn renew_all(&mut self, reuse: Duration) {
        self.own = Instant::now();
        self.shared = self.shared.max(self.ago(reuse));
    }

    pub fn renew(&mut self, read: &AwsRead, reuse: Duration) {
        let reuse = if is_shared(read) {
            reuse
        } else {
            Duration::ZERO
        };
        let since = self.of(read).max(self.ago(reuse));
        self.particular.insert(read.clone(), since);
    }

    pub fn keep_only(&mut self, reads: &BTreeSet<Read>) {
        self.particular
            .retain(|read, _| reads.contains(&read.clone().into()));
    }

    fn of(&self, read: &AwsRead) -> Instant {
        let general = match read {
            // It cannot change. If reading it failed, it is renewed like any failed read.
            AwsRead::Account {} => self.ever,
            _ if is_shared(read) => self.shared,
            _ => self.own,
        };
        self.particular
            .get(read)
            .map_or(general, |since| general.max(*since))
    }

    fn ago(&self, time: Duration) -> Instant {
        Instant::now().checked_sub(time).unwrap_or(self.ever)
    }
}

pub fn is_shared(read: &AwsRead) -> bool {
    use AwsRead::*;
    matches!(
        read,
        Account {}
            | Cluster { .. }
            | Vpc { .. }
            | VpcDns { .. }
            | Subnets { .. }
            | GroupsByAddress { .. }
            | KarpenterGroups { .. }
            | SecurityGroup { .. }
    )
}

/// Free addresses come and go with every pod, and matter only when there are none.
fn steady(subnet: &Subnet) -> Subnet {
    Subnet {
        free_addresses: subnet.free_addresses.min(1),
        ..subnet.clone()
    }
}

pub struct View<'a> {
    context: &'a Context,
    inbox: &'a Inbox,
    horizon: &'a Horizon,
    /// If set, Kubernetes is read from the API server as of this time, and not from the watches.
    live_since: Option<Instant>,
    failed: Mutex<BTreeMap<Read, Fault>>,
}

impl<'a> View<'a> {
    pub fn new(context: &'a Context, inbox: &'a Inbox, horizon: &'a Horizon, live: bool) -> Self {
        Self {
            context,
            inbox,
            horizon,
            live_since: live.then(Instant::now),
            failed: Mutex::default(),
        }
    }

    /// The reads that were answered with a fault.
    pub fn into_failed(self) -> BTreeMap<Read, Fault> {
        std::mem::take(&mut lock(&self.failed))
    }

    /// News of what objects share is passed on, since the others will not read it themselves.
    async fn read_shared(&self, read: &AwsRead) -> Observed<Fact> {
        let facts = &self.context.aws_facts;
        let before = facts.get(read, self.horizon.ever);
        let fact = facts.read(read, self.horizon.of(read)).await;
        let is_news = match (&before, &fact) {
            (None, _) | (_, Err(_)) => false,
            (Some(Ok(Fact::Subnets(old))), Ok(Fact::Subnets(new))) => {
                !old.iter().map(steady).eq(new.iter().map(steady))
            }
            (Some(before), _) => *before != fact,
        };
        if is_news {
            self.context.fleet.wake_readers(&[read.clone().into()]);
        }
        fact
    }

    fn noted(&self, read: &Read, fact: Observed<Fact>) -> Observed<Fact> {
        let mut failed = lock(&self.failed);
        match &fact {
            Ok(_) => failed.remove(read),
            Err(fault) => failed.insert(read.clone(), fault.clone()),
        };
        fact
    }
}

impl Source for View<'_> {
    fn get(&self, read: &Read) -> Option<Observed<Fact>> {
        // Before looking, so that a change just afterwards is not missed.
        lock(&self.inbox.reads).insert(read.clone());
        let fact = match read {
            Read::Aws(read) => self.context.aws_facts.get(read, self.horizon.of(read)),
            Read::Kube(_) if self.live_since.is_some() => None,
            Read::Kube(read) => self.context.watches.get(read),
        };
        Some(self.noted(read, fact?))
    }
}

impl Reader for View<'_> {
    async fn read(&self, read: &Read) -> Observed<Fact> {
        let context = self.context;
        let fact = match (read, self.live_since) {
            (Read::Aws(read), _) if is_shared(read) => self.read_shared(read).await,
            (Read::Aws(read), _) => context.aws_facts.read(read, self.horizon.of(read)).await,
            (Read::Kube(read), Some(since)) => context.operator.kube.read_since(read, since).await,
            (Read::Kube(read), None) => context.watches.read(read).await,
        };
        if let Err(fault) = &fact {
            context.operator.metrics.count_fault(fault);
        }
        self.noted(read, fact)
    }
}
