//! When a worker's next pass is, and which facts it reads again.

use std::collections::BTreeMap;
use std::time::Duration;

use efs_operator_planner::{AwsRead, Fault, FaultKind, Plan, Read};
use jiff::Timestamp;
use tokio::time::Instant;

use super::fleet::{Fleet, aws_reads};
use super::timing;
use super::view::{Horizon, is_shared};

/// Keeps a plan that expires or polls "now" from spinning.
const SOONEST: Duration = Duration::from_millis(50);

pub struct Schedule {
    interval: Duration,
    /// The interval plus the last wait for the fleet's budget.
    stretched: Duration,
    resync: Resync,
    pass_ended: Instant,
    /// The calls that a resync is expected to take.
    cost: usize,
    polls: BTreeMap<Read, Poll>,
    expires: Option<Instant>,
    failed_reads: Option<Retry>,
    failed_pass: Option<Retry>,
}

#[derive(Clone, Copy)]
enum Resync {
    Due(Instant),
    Booked(Instant),
}

struct Poll {
    waiting_since: Instant,
    read_at: Instant,
    period: Duration,
}

struct Retry {
    failures: u32,
    wait: Duration,
    /// `None` once it has been made.
    at: Option<Instant>,
    reads: Vec<AwsRead>,
}

impl Schedule {
    pub fn new(interval: Duration) -> Self {
        Self {
            interval,
            stretched: interval,
            resync: Resync::Due(Instant::now() + timing::jitter(interval)),
            pass_ended: Instant::now(),
            cost: 0,
            polls: BTreeMap::new(),
            expires: None,
            failed_reads: None,
            failed_pass: None,
        }
    }

    /// The longest that anything backs off.
    pub fn cap(&self) -> Duration {
        self.stretched
    }

    pub fn is_backing_off(&self) -> bool {
        self.failed_pass.is_some()
    }

    /// The earliest of its own timers and `other`.
    pub fn next(&self, other: Option<Instant>) -> Instant {
        if let Some(at) = self.failed_pass.as_ref().and_then(|retry| retry.at) {
            return at;
        }
        let (Resync::Due(resync) | Resync::Booked(resync)) = self.resync;
        let retry = self.failed_reads.as_ref().and_then(|retry| retry.at);
        let polls = self.polls.values().map(|poll| poll.read_at + poll.period);
        let others = [self.expires, retry, other].into_iter().flatten();
        polls.chain(others).fold(resync, Instant::min)
    }

    /// Joins the fleet's queue, if a resync has fallen due.
    pub fn book(&mut self, fleet: &Fleet) {
        let now = Instant::now();
        if matches!(self.resync, Resync::Due(due) if due <= now) {
            let turn = fleet.book_resync(self.cost);
            self.stretched = self.interval + (turn - now);
            self.resync = Resync::Booked(turn);
        }
    }

    /// Marks what is due to be read again. For a resync, gives the calls that were booked for it.
    pub fn begin_pass(&mut self, horizon: &mut Horizon) -> Option<usize> {
        let now = Instant::now();
        for (read, poll) in &mut self.polls {
            // Polls that are nearly due go together.
            if poll.read_at + poll.period <= now + SOONEST {
                poll.read_at = now;
                if let Read::Aws(read) = read {
                    horizon.renew(read, poll.period / 2);
                }
            }
        }
        if let Some(retry) = &mut self.failed_reads
            && retry.at.take_if(|at| *at <= now).is_some()
        {
            for read in &retry.reads {
                horizon.renew(read, retry.wait / 2);
            }
        }
        let is_resync = matches!(self.resync, Resync::Booked(turn) if turn <= now);
        is_resync.then(|| {
            // Whoever reads what objects share does so for all, so once in a round is enough.
            horizon.renew_all(now - self.pass_ended);
            self.postpone_resync();
            self.cost
        })
    }

    pub fn end_pass(&mut self) {
        self.pass_ended = Instant::now();
    }

    pub fn postpone_resync(&mut self) {
        self.resync = Resync::Due(Instant::now() + timing::jitter(self.interval));
    }

    pub fn pass_failed(&mut self, kind: FaultKind) {
        let failures = self.failed_pass.as_ref().map_or(0, |retry| retry.failures) + 1;
        // Nothing else wakes the worker meanwhile, so this stays short.
        let cap = self.interval.min(timing::SETTLE);
        self.failed_pass = Some(Retry::after(kind, failures, cap));
    }

    /// Takes the timers from a pass's last plan. Says whether its failed reads are news.
    pub fn follow<O>(&mut self, plan: &Plan<O>, failed: &BTreeMap<Read, Fault>) -> bool {
        let now = Instant::now();
        self.failed_pass = None;
        self.cost = aws_reads(&plan.reads)
            .filter(|read| !is_shared(read))
            .count();
        self.expires = plan.expires.map(|time| {
            let left = Timestamp::now().duration_until(time).try_into();
            now + SOONEST + left.unwrap_or(Duration::ZERO)
        });

        // A failing read is left to its backoff.
        let wanted = plan
            .polls
            .iter()
            .filter(|(read, _)| !failed.contains_key(read));
        let mut earlier = std::mem::take(&mut self.polls);
        for (read, period) in wanted {
            let (waiting_since, read_at) = match earlier.remove(read) {
                Some(poll) => (poll.waiting_since, poll.read_at),
                // The reply to a create always says "creating", so the first look comes early.
                None => {
                    let head_start = period.saturating_sub(timing::FIRST_POLL);
                    (now, now.checked_sub(head_start).unwrap_or(now))
                }
            };
            let poll = Poll {
                waiting_since,
                read_at,
                period: slowed(SOONEST.max(*period), now - waiting_since),
            };
            self.polls.insert(read.clone(), poll);
        }

        let earlier = self.failed_reads.take();
        let Some(fault) = failed.values().next() else {
            return false;
        };
        let is_news = earlier.as_ref().is_none_or(|retry| retry.at.is_none());
        let mut retry = match earlier {
            Some(retry) if !is_news => retry,
            _ => Retry::after(
                fault.kind,
                earlier.map_or(0, |r| r.failures) + 1,
                self.cap(),
            ),
        };
        retry.reads = aws_reads(&failed.keys().cloned().collect())
            .cloned()
            .collect();
        self.failed_reads = Some(retry);
        is_news
    }

    /// How often it would poll AWS, in polls a second.
    pub fn poll_rate(&self) -> f64 {
        let polls = self
            .polls
            .iter()
            .filter(|(read, _)| matches!(read, Read::Aws(_)));
        polls
            .map(|(_, poll)| poll.period.as_secs_f64().recip())
            .sum()
    }

    pub fn stretch_polls(&mut self, factor: f64) {
        for poll in self.polls.values_mut() {
            poll.period = poll.period.mul_f64(factor);
        }
    }

    /// Whether all that it waits for is something that AWS should soon finish.
    pub fn is_only_polling_aws(&self) -> bool {
        let is_young = |poll: &Poll| poll.waiting_since.elapsed() < timing::LONG_WAIT;
        self.poll_rate() > 0.0 && self.failed_reads.is_none() && self.polls.values().all(is_young)
    }
}

impl Retry {
    fn after(kind: FaultKind, failures: u32, cap: Duration) -> Self {
        let wait = timing::backoff(kind, failures, cap);
        Self {
            failures,
            wait,
            at: Some(Instant::now() + wait),
            reads: Vec::new(),
        }
    }
}

fn slowed(period: Duration, waited: Duration) -> Duration {
    let overdue = waited.saturating_sub(timing::LONG_WAIT);
    period.max(timing::SLOWEST_POLL.min(overdue / 10))
}
