//! What has been read from AWS, shared between all objects. A cache with a time to live would not
//! do: each reader says how new a fact must be, and a write outdates reads that are under way.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use efs_operator_planner::{AwsRead, AwsStep, Fact, Fault, Observed};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::aws::Aws;
use crate::lock;

/// Bounds memory and connections when hundreds of objects are busy. It is several times what one
/// object may have under way, so that one whose calls hang does not stop the rest.
const MAX_CALLS_AT_ONCE: usize = 64;

pub struct AwsFacts {
    aws: Aws,
    calls: Semaphore,
    entries: Mutex<HashMap<AwsRead, Arc<Entry>>>,
}

impl AwsFacts {
    pub fn new(aws: Aws) -> Self {
        Self {
            aws,
            calls: Semaphore::new(MAX_CALLS_AT_ONCE),
            entries: Mutex::default(),
        }
    }

    /// The fact, if it was read at `since` or later.
    pub fn get(&self, read: &AwsRead, since: Instant) -> Option<Observed<Fact>> {
        lock(&self.entries).get(read)?.get(since)
    }

    pub async fn read(&self, read: &AwsRead, since: Instant) -> Observed<Fact> {
        let fetch = async {
            let _permit = self.calls.acquire().await;
            (Instant::now(), Box::pin(self.aws.read(read)).await)
        };
        self.entry(read).get_or_fetch(since, fetch).await
    }

    /// Takes a step, and forgets `outdated` however that ends, even if it is cut short.
    pub async fn apply(
        &self,
        step: &AwsStep,
        outdated: &[AwsRead],
    ) -> Result<Vec<(AwsRead, Fact)>, Fault> {
        let _permit = self.calls.acquire().await;
        let _forget = ForgetOnDrop(self, outdated);
        Box::pin(self.aws.apply(step)).await
    }

    /// Whether a new call would have to wait for others to end.
    pub fn is_crowded(&self) -> bool {
        self.calls.available_permits() == 0
    }

    /// Stores what the reply to a write proved.
    pub fn learn(&self, read: &AwsRead, fact: Fact) {
        let entry = self.entry(read);
        entry.outdate();
        entry.store(Instant::now(), Ok(fact));
    }

    pub fn keep_only(&self, wanted: &HashSet<AwsRead>) {
        let is_being_read = |entry: &Arc<Entry>| Arc::strong_count(entry) > 1;
        lock(&self.entries).retain(|read, entry| wanted.contains(read) || is_being_read(entry));
    }

    fn entry(&self, read: &AwsRead) -> Arc<Entry> {
        lock(&self.entries).entry(read.clone()).or_default().clone()
    }
}

struct ForgetOnDrop<'a>(&'a AwsFacts, &'a [AwsRead]);

impl Drop for ForgetOnDrop<'_> {
    fn drop(&mut self) {
        for read in self.1 {
            self.0.entry(read).outdate();
        }
    }
}

#[derive(Default)]
struct Entry {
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
    fn get(&self, since: Instant) -> Option<Observed<Fact>> {
        let state = lock(&self.state);
        let (as_of, fact) = state.fact.as_ref()?;
        (*as_of >= since).then(|| fact.clone())
    }

    /// `fetch` gives the time at which its read began, and the answer.
    async fn get_or_fetch(
        &self,
        since: Instant,
        fetch: impl Future<Output = (Instant, Observed<Fact>)>,
    ) -> Observed<Fact> {
        let _reading = self.reading.lock().await;
        if let Some(fact) = self.get(since) {
            return fact;
        }
        let (began, fact) = fetch.await;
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

    async fn slowly(enabled: bool) -> (Instant, Observed<Fact>) {
        let began = Instant::now();
        tokio::time::sleep(MOMENT).await;
        (began, backup(enabled))
    }

    #[tokio::test]
    async fn those_who_ask_together_share_one_read() {
        let (entry, now) = (Entry::default(), Instant::now());
        let answers = tokio::join!(
            biased;
            entry.get_or_fetch(now, slowly(true)),
            entry.get_or_fetch(now, slowly(false)),
        );
        assert_eq!(answers, (backup(true), backup(true)));
        assert_eq!(entry.get(Instant::now()), None);
    }

    #[tokio::test]
    async fn a_read_that_began_before_a_write_ended_is_not_kept() {
        let (entry, now) = (Entry::default(), Instant::now());
        let overtaken = async {
            let answer = slowly(false).await;
            entry.outdate();
            answer
        };
        assert_eq!(entry.get_or_fetch(now, overtaken).await, backup(false));
        assert_eq!(entry.get_or_fetch(now, slowly(true)).await, backup(true));
    }
}
