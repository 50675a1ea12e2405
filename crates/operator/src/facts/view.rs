//! The facts as one plan of the controller sees them.

use std::collections::BTreeMap;
use std::sync::Mutex;

use efs_operator_planner::Facts;
use efs_operator_planner::model::{Fact, Fault, KubeRead, Observed, Read, Source};
use tokio::time::Instant;

use super::cache::AwsFacts;
use super::fetch::Reader;
use crate::k8s::{Answer, Subscription, Watches};
use crate::lock;

pub struct View<'a> {
    aws: &'a AwsFacts,
    watches: &'a Watches,
    subscription: &'a Subscription,
    /// If set, Kubernetes is read from the API server as of this time, and not from the watches.
    fresh_since: Option<Instant>,
    failed: Mutex<BTreeMap<Read, Fault>>,
}

impl<'a> View<'a> {
    pub fn new(
        aws: &'a AwsFacts,
        watches: &'a Watches,
        subscription: &'a Subscription,
        facts: Facts,
    ) -> Self {
        subscription.clear();
        Self {
            aws,
            watches,
            subscription,
            fresh_since: (facts == Facts::Fresh).then(Instant::now),
            failed: Mutex::default(),
        }
    }

    /// The reads that were answered with a fault.
    pub fn into_failed(self) -> BTreeMap<Read, Fault> {
        std::mem::take(&mut lock(&self.failed))
    }

    fn fresh_since(&self, read: &KubeRead) -> Option<Instant> {
        (self.fresh_since).filter(|_| !matches!(read, KubeRead::VolumesThrough { .. }))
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
        let fact = match read {
            Read::Aws(read) => self.aws.get(read)?,
            Read::Kube(read) => match self.watches.get(read, Some(self.subscription)) {
                Answer::Known(fact) if self.fresh_since(read).is_none() => fact,
                _ => return None,
            },
        };
        Some(self.noted(read, fact))
    }
}

impl Reader for View<'_> {
    async fn read(&self, read: &Read) -> Observed<Fact> {
        let fact = match read {
            Read::Aws(read) => self.aws.read(read).await,
            Read::Kube(read) => match self.fresh_since(read) {
                Some(since) => self.watches.kube.read_since(read, since).await,
                None => self.watches.read(read).await,
            },
        };
        self.noted(read, fact)
    }
}
