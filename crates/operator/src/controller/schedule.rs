//! When the next pass is, and which facts it reads again.

use std::collections::BTreeMap;
use std::time::Duration;

use efs_operator_planner::model::{Fault, FaultKind, Plan, Read};
use jiff::Timestamp;
use tokio::time::Instant;

use super::timing::{self, POLL};
use crate::facts::Freshness;
use crate::limiter::Limiter;

pub struct Schedule {
    interval: Duration,
    /// Set until a pass has ended well.
    needs_pass: bool,
    /// After a failed pass, or too many repairs, even a change must wait.
    not_before: Instant,
    failed_passes: u32,
    pub took_steps: bool,
    repairs: Limiter,
    resync: Resync,
    resynced_at: Instant,
    /// Polls, and reads that failed.
    rechecks: BTreeMap<Read, Recheck>,
    expires: Option<Instant>,
}

#[derive(Clone, Copy)]
enum Resync {
    Due(Instant),
    /// It has a place in the queue of all resyncs, which is how the interval stretches.
    Booked(Instant),
}

struct Recheck {
    first_seen: Instant,
    last_seen: Instant,
    /// `None` once it has been made.
    at: Option<Instant>,
    failures: u32,
}

impl Schedule {
    /// With a pass at once.
    pub fn new(interval: Duration) -> Self {
        let now = Instant::now();
        Self {
            interval,
            needs_pass: true,
            not_before: now,
            failed_passes: 0,
            took_steps: false,
            repairs: timing::repair_limiter(),
            resync: Resync::Due(now + timing::jitter(interval)),
            resynced_at: now,
            rechecks: BTreeMap::new(),
            expires: None,
        }
    }

    /// Makes the first pass a resync, so that a restart does not read a whole fleet at once.
    pub fn start_with_resync(&mut self) {
        (self.needs_pass, self.resync) = (false, Resync::Due(Instant::now()));
    }

    pub fn ask_for_pass(&mut self) {
        self.needs_pass = true;
    }

    pub fn is_pass_due(&self) -> bool {
        self.needs_pass && self.not_before <= Instant::now()
    }

    /// The time until the earliest of its own timers and `other`.
    pub fn next(&self, other: Option<Instant>) -> Duration {
        let (Resync::Due(resync) | Resync::Booked(resync)) = self.resync;
        let rechecks = self.rechecks.values().map(|recheck| recheck.at);
        let timers = rechecks.chain([self.expires, other]).flatten();
        let next = match self.needs_pass {
            true => self.not_before,
            false => timers.fold(resync, Instant::min),
        };
        next.saturating_duration_since(Instant::now())
    }

    /// Marks what is due to be read again. While AWS is busy, that gives way to edits and repairs.
    pub fn start_rechecks(&mut self, freshness: &mut Freshness, is_aws_busy: bool) {
        let now = Instant::now();
        self.needs_pass |= self.expires.take_if(|at| *at <= now).is_some();
        for (read, recheck) in &mut self.rechecks {
            if recheck.at.take_if(|at| *at <= now).is_none() {
                continue;
            }
            match read {
                Read::Aws(_) if is_aws_busy => recheck.at = Some(now + timing::jitter(POLL)),
                Read::Aws(read) => freshness.renew(read, recheck.last_seen),
                Read::Kube(_) => {}
            }
            self.needs_pass |= recheck.at.is_none();
        }
    }

    pub fn is_resync_overdue(&self) -> bool {
        self.resynced_at.elapsed() > timing::OVERDUE
    }

    /// Puts off a resync that is due.
    pub fn postpone_resync(&mut self) {
        let now = Instant::now();
        if matches!(self.resync, Resync::Due(due) if due <= now) {
            self.resync = Resync::Due(now + timing::jitter(self.interval));
        }
    }

    /// Queues a resync that is due, at a price of `calls`. Says whether its turn has come.
    pub fn start_resync(
        &mut self,
        freshness: &mut Freshness,
        queue: &Limiter,
        calls: usize,
    ) -> bool {
        let now = Instant::now();
        if matches!(self.resync, Resync::Due(due) if due <= now) {
            self.resync = Resync::Booked(queue.reserve(calls));
        }
        let is_turn = matches!(self.resync, Resync::Booked(turn) if turn <= Instant::now());
        if is_turn {
            // What objects share is read about twice in a round, by whoever finds it old.
            freshness.renew_all(self.interval.max(now - self.resynced_at) / 2);
            self.resync = Resync::Due(now + timing::jitter(self.interval));
            (self.resynced_at, self.needs_pass) = (now, true);
        }
        is_turn
    }

    pub fn pass_failed(&mut self, kind: FaultKind) {
        self.failed_passes += 1;
        let pause = timing::backoff(kind, self.failed_passes, timing::SETTLE);
        (self.needs_pass, self.not_before) = (true, Instant::now() + pause);
    }

    /// Takes the timers from a pass's last plan. Gives the faults of `failed` that are new.
    pub fn pass_ended<'a, O>(
        &mut self,
        plan: &Plan<O>,
        failed: &'a BTreeMap<Read, Fault>,
    ) -> Vec<&'a Fault> {
        let now = Instant::now();
        (self.needs_pass, self.failed_passes) = (false, 0);
        if std::mem::take(&mut self.took_steps) {
            self.not_before = self.repairs.reserve(1);
        }
        // A moment late, or the plan could find that its time has not quite come.
        let left = |time| Timestamp::now().duration_until(time).try_into();
        self.expires = plan
            .expires
            .map(|time| now + POLL / 20 + left(time).unwrap_or(Duration::ZERO));

        // A read that has recovered starts afresh, if it is to be polled.
        self.rechecks.retain(|read, it| {
            failed.contains_key(read) || (it.failures == 0 && plan.polls.contains(read))
        });
        let mut news = Vec::new();
        for read in plan.polls.iter().chain(failed.keys()) {
            let first = Recheck {
                first_seen: now,
                last_seen: now,
                at: None,
                failures: 0,
            };
            let recheck = self.rechecks.entry(read.clone()).or_insert(first);
            if recheck.at.is_some() {
                continue;
            }
            let fault = failed.get(read);
            recheck.failures = fault.map_or(0, |_| recheck.failures + 1);
            let pause = match fault {
                Some(fault) => timing::backoff(fault.kind, recheck.failures, self.interval),
                None => timing::poll_after(now - recheck.first_seen, read),
            };
            (recheck.last_seen, recheck.at) = (now, Some(now + pause));
            news.extend(fault);
        }
        news
    }

    /// Whether all that it waits for is something that AWS should soon finish.
    pub fn is_only_polling_aws(&self) -> bool {
        let is_poll = |(read, recheck): (&Read, &Recheck)| {
            matches!(read, Read::Aws(_))
                && recheck.failures == 0
                && recheck.first_seen.elapsed() < timing::LONG_WAIT
        };
        !self.rechecks.is_empty() && self.rechecks.iter().all(is_poll)
    }
}

#[cfg(test)]
mod tests;
