//! What has been read from AWS, shared between all objects. A cache with a time to live would not
//! do: each reader says how new a fact must be, and a write outdates reads that are under way.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, Weak};

use efs_operator_planner::model::{AwsRead, AwsStep, Fact, Fault, Observed, Read};
use tokio::time::Instant;

use super::freshness::{Freshness, is_shared};
use crate::aws::Aws;
use crate::lock;

/// A fact stays for as long as some [`AwsFacts`] holds it.
#[derive(Default)]
pub struct Cache(Mutex<HashMap<AwsRead, Weak<Entry>>>);

/// One object's use of the cache.
pub struct AwsFacts {
    aws: Aws,
    cache: Arc<Cache>,
    held: Mutex<Vec<Arc<Entry>>>,
    pub freshness: Freshness,
}

impl AwsFacts {
    pub fn new(aws: &Aws, cache: &Arc<Cache>, freshness: Freshness) -> Self {
        Self {
            aws: aws.clone(),
            cache: cache.clone(),
            held: Mutex::default(),
            freshness,
        }
    }

    pub fn get(&self, read: &AwsRead) -> Option<Observed<Fact>> {
        self.entry(read).get(self.freshness.of(read))
    }

    pub async fn read(&self, read: &AwsRead) -> Observed<Fact> {
        let (entry, since) = (self.entry(read), self.freshness.of(read));
        entry
            .get_or_fetch(since, Box::pin(self.aws.read(read)))
            .await
    }

    /// Takes a step, and forgets `outdated` however that ends.
    pub async fn apply(
        &self,
        step: &AwsStep,
        outdated: &[AwsRead],
    ) -> Result<Vec<(AwsRead, Fact)>, Fault> {
        let reply = Box::pin(self.aws.apply(step)).await;
        outdated.iter().for_each(|read| self.entry(read).outdate());
        reply
    }

    /// Stores what the reply to a write proved.
    pub fn learn(&self, read: &AwsRead, fact: Fact) {
        let entry = self.entry(read);
        entry.outdate();
        entry.store(Instant::now(), Ok(fact));
    }

    /// How many facts a resync is sure to read again; `None` if none has been read yet.
    pub fn count_own(&self) -> Option<usize> {
        let held = lock(&self.held);
        (!held.is_empty()).then(|| held.iter().filter(|it| !is_shared(&it.read)).count())
    }

    /// How many of the facts that objects share have grown too old.
    pub fn count_stale_shared(&self) -> usize {
        let is_stale =
            |it: &&Arc<Entry>| is_shared(&it.read) && it.get(self.freshness.of(&it.read)).is_none();
        lock(&self.held).iter().filter(is_stale).count()
    }

    pub fn keep_only(&self, reads: &BTreeSet<Read>) {
        let mut held = lock(&self.held);
        let before = held.len();
        held.retain(|entry| reads.contains(&entry.read.clone().into()));
        if held.len() < before {
            lock(&self.cache.0).retain(|_, entry| entry.strong_count() > 0);
        }
    }

    fn entry(&self, read: &AwsRead) -> Arc<Entry> {
        let mut held = lock(&self.held);
        if let Some(entry) = held.iter().find(|entry| entry.read == *read) {
            return entry.clone();
        }
        let mut entries = lock(&self.cache.0);
        let entry = entries.get(read).and_then(Weak::upgrade);
        let entry = entry.unwrap_or_else(|| Arc::new(Entry::new(read.clone())));
        entries.insert(read.clone(), Arc::downgrade(&entry));
        held.push_mut(entry).clone()
    }
}

struct Entry {
    read: AwsRead,
    state: Mutex<State>,
    /// Held while reading, so that those who ask meanwhile share the answer.
    reading: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    fact: Option<(Instant, Observed<Fact>)>,
    outdated_at: Option<Instant>,
}

impl Entry {
    fn new(read: AwsRead) -> Self {
        Self {
            read,
            state: Mutex::default(),
            reading: tokio::sync::Mutex::default(),
        }
    }

    fn get(&self, since: Instant) -> Option<Observed<Fact>> {
        let state = lock(&self.state);
        let (as_of, fact) = state.fact.as_ref()?;
        (*as_of >= since).then(|| fact.clone())
    }

    async fn get_or_fetch(
        &self,
        since: Instant,
        fetch: impl Future<Output = Observed<Fact>>,
    ) -> Observed<Fact> {
        let _reading = self.reading.lock().await;
        if let Some(fact) = self.get(since) {
            return fact;
        }
        let (began, fact) = (Instant::now(), fetch.await);
        self.store(began, fact.clone());
        fact
    }

    fn store(&self, began: Instant, fact: Observed<Fact>) {
        let mut state = lock(&self.state);
        if state.outdated_at.is_none_or(|outdated| began >= outdated) {
            // A failure says nothing of the past, so all who waited for it can share it.
            let as_of = if fact.is_ok() { began } else { Instant::now() };
            state.fact = Some((as_of, fact));
        }
    }

    fn outdate(&self) {
        *lock(&self.state) = State {
            fact: None,
            outdated_at: Some(Instant::now()),
        };
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const MOMENT: Duration = Duration::from_millis(2);

    fn backup(enabled: bool) -> Observed<Fact> {
        Ok(Fact::Backup(enabled.into()))
    }

    async fn slowly(enabled: bool) -> Observed<Fact> {
        tokio::time::sleep(MOMENT).await;
        backup(enabled)
    }

    #[tokio::test(start_paused = true)]
    async fn those_who_ask_together_share_one_read() {
        let (entry, now) = (Entry::new(AwsRead::Account {}), Instant::now());
        let answers = tokio::join!(
            biased;
            entry.get_or_fetch(now, slowly(true)),
            entry.get_or_fetch(now, slowly(false)),
        );
        assert_eq!(answers, (backup(true), backup(true)));
        assert_eq!(entry.get(Instant::now()), None);
    }

    #[tokio::test(start_paused = true)]
    async fn a_read_that_began_before_a_write_ended_is_not_kept() {
        let (entry, now) = (Entry::new(AwsRead::Account {}), Instant::now());
        let overtaken = async {
            let answer = slowly(false).await;
            entry.outdate();
            answer
        };
        assert_eq!(entry.get_or_fetch(now, overtaken).await, backup(false));
        assert_eq!(entry.get_or_fetch(now, slowly(true)).await, backup(true));
    }
}
