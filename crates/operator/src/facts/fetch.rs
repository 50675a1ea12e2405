//! The loop that feeds the planner: plan, read what it lacked, and plan again.

use std::collections::BTreeMap;

use efs_operator_planner::model::{Fact, Observed, Plan, Read, Source, World};
use futures::{FutureExt, StreamExt};

const MAX_READS_AT_ONCE: usize = 12;

/// A [`Source`] that can fetch what it lacks.
pub trait Reader: Source + Sync {
    fn read(&self, read: &Read) -> impl Future<Output = Observed<Fact>> + Send;
}

/// Plans until nothing is unread.
pub async fn complete<Outcome>(
    reader: &impl Reader,
    plan: impl Fn(&dyn Source) -> Plan<Outcome>,
) -> Plan<Outcome> {
    until_read(reader, |source| {
        let plan = plan(source);
        (plan.unread.clone(), plan)
    })
    .await
}

/// Asks `question` again until everything that it looks at has been read.
pub async fn ask<T>(reader: &impl Reader, question: impl Fn(&World<'_>) -> T) -> T {
    until_read(reader, |source| {
        let world = World::new(source);
        let answer = question(&world);
        (world.unread(), answer)
    })
    .await
}

async fn until_read<T>(reader: &impl Reader, ask: impl Fn(&dyn Source) -> (Vec<Read>, T)) -> T {
    let mut source = Fetched {
        reader,
        facts: BTreeMap::new(),
    };
    loop {
        let (mut unread, answer) = ask(&source);
        unread.retain(|read| !source.facts.contains_key(read));
        if unread.is_empty() {
            return answer;
        }
        let fetch = |read: Read| async move { (read.clone(), reader.read(&read).await) }.boxed();
        let fetches: Vec<_> = unread.into_iter().map(fetch).collect();
        let fetched = futures::stream::iter(fetches).buffer_unordered(MAX_READS_AT_ONCE);
        source.facts.extend(fetched.collect::<Vec<_>>().await);
    }
}

/// Keeps what the loop fetched, so that it ends whatever the reader forgets meanwhile.
struct Fetched<'a, R> {
    reader: &'a R,
    facts: BTreeMap<Read, Observed<Fact>>,
}

impl<R: Source> Source for Fetched<'_, R> {
    fn get(&self, read: &Read) -> Option<Observed<Fact>> {
        Source::get(&self.facts, read).or_else(|| self.reader.get(read))
    }
}
