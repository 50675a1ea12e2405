//! The task that looks after one object, or the driver: it waits for a reason, then makes a pass.
//!
//! kube's `Controller` has no backoff for each object, and cannot wake only those whose plan read a fact.

use std::cell::Cell;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use efs_operator_planner::{Fault, FaultKind};
use futures::FutureExt;
use tokio::time::{Instant, sleep_until, timeout};

use super::attempts::Attempts;
use super::fleet::Inbox;
use super::metrics::AWS_CALLS;
use super::pass::Pass;
use super::schedule::Schedule;
use super::subject::Subject;
use super::view::{Horizon, View};
use super::{Context, timing};
use crate::lock;

pub struct Worker<S> {
    pub context: Arc<Context>,
    pub subject: Arc<S>,
    pub inbox: Arc<Inbox>,
    pub attempts: Attempts,
    pub horizon: Horizon,
    pub schedule: Schedule,
    planned_at: Instant,
    /// Passes in a row that took steps, and when the last ended.
    repairs: (u32, Instant),
}

impl<S: Subject> Worker<S> {
    pub fn new(context: &Arc<Context>, subject: S, inbox: Arc<Inbox>) -> Self {
        Self {
            context: context.clone(),
            subject: Arc::new(subject),
            inbox,
            attempts: Attempts::default(),
            horizon: Horizon::new(context.term.began),
            schedule: Schedule::new(context.operator.resync_interval),
            planned_at: Instant::now(),
            repairs: (0, Instant::now()),
        }
    }

    pub async fn run(mut self, delay: Duration) {
        if !delay.is_zero() {
            let _ = timeout(delay, self.inbox.object_changed.notified()).await;
        }
        loop {
            lock(&self.inbox.version).take();
            // Boxed, so that a worker at rest is small.
            if Box::pin(self.guarded_pass()).await {
                self.wait_for_work().await;
            } else if self.context.fleet.retire(&self.inbox) {
                return;
            }
        }
    }

    /// Says whether the object still exists.
    async fn guarded_pass(&mut self) -> bool {
        let began = Instant::now();
        for read in self.attempts.advance(began) {
            self.horizon.renew(&read, Duration::ZERO);
        }
        let booked = self.schedule.begin_pass(&mut self.horizon);
        let pass = timeout(
            timing::PASS_DEADLINE,
            AssertUnwindSafe(self.pass()).catch_unwind(),
        );
        let counted = async { (pass.await, AWS_CALLS.with(Cell::get)) };
        let (ending, calls) = AWS_CALLS.scope(Cell::new(0), counted).await;

        let context = self.context.clone();
        let metrics = &context.operator.metrics;
        metrics.time_pass(began.elapsed());
        if let Some(booked) = booked {
            context.fleet.book_resync(calls.saturating_sub(booked));
        }
        self.planned_at = Instant::now();
        self.schedule.end_pass();
        let mut broken = |kind, what| {
            tracing::error!("the pass {what}, and will be made again");
            metrics.count_error(kind);
            self.schedule.pass_failed(FaultKind::Unavailable);
        };
        match ending {
            Err(_) => broken("timeout", "ran out of time"),
            Ok(Err(_)) => broken("panic", "panicked"),
            Ok(Ok(Err(fault))) => {
                warn_of(&fault, "finish the pass");
                metrics.count_fault(&fault);
                self.schedule.pass_failed(fault.kind);
            }
            Ok(Ok(Ok(Some(pass)))) => self.follow(pass),
            Ok(Ok(Ok(None))) => return false,
        }
        true
    }

    fn follow(&mut self, pass: Pass<S::Outcome>) {
        if self.schedule.follow(&pass.plan, &pass.failed_reads) {
            pass.failed_reads
                .values()
                .for_each(|fault| warn_of(fault, "read"));
        }
        *lock(&self.inbox.poll_rate) = self.schedule.poll_rate();
        self.schedule
            .stretch_polls(self.context.fleet.poll_stretch());
        let is_waiting = self.schedule.is_only_polling_aws() && !self.attempts.any_failed();
        let awaits_aws = is_waiting && self.subject.is_being_built();
        *lock(&self.inbox.awaits_aws) = awaits_aws;
        if awaits_aws {
            self.schedule.postpone_resync();
        }
        if pass.took_steps {
            let (count, last) = self.repairs;
            let in_a_row = last.elapsed() < 2 * timing::REPAIR_SPACING;
            self.repairs = (if in_a_row { count + 1 } else { 1 }, Instant::now());
        }
        self.horizon.keep_only(&pass.plan.reads);
        *lock(&self.inbox.reads) = pass.plan.reads;
    }

    async fn wait_for_work(&mut self) {
        let mut replan_at = None;
        loop {
            let may_replan = replan_at.is_none() && !self.schedule.is_backing_off();
            let timer = self.schedule.next(self.attempts.next_look());
            tokio::select! {
                () = self.inbox.object_changed.notified() => {
                    let version = lock(&self.inbox.version).take();
                    if version.is_some() && version != self.subject.version() {
                        return;
                    }
                }
                () = self.inbox.facts_changed.notified(), if may_replan => {
                    replan_at = Some(self.next_replan());
                }
                () = sleep_until(replan_at.unwrap_or(timer)), if replan_at.is_some() => {
                    replan_at = None;
                    let check = AssertUnwindSafe(|| self.has_work());
                    if std::panic::catch_unwind(check).unwrap_or(true) {
                        return;
                    }
                }
                () = sleep_until(timer) => {
                    self.consider_resync();
                    if self.schedule.next(self.attempts.next_look()) <= Instant::now() {
                        return;
                    }
                }
            }
        }
    }

    /// A resync gives way to calls that are queueing, and waits while nothing is in use yet.
    fn consider_resync(&mut self) {
        let context = &self.context;
        if context.aws_facts.is_crowded() || context.fleet.all_await_aws() {
            self.schedule.postpone_resync();
        } else {
            self.schedule.book(&context.fleet);
        }
    }

    fn next_replan(&self) -> Instant {
        let spacing = timing::REPLAN_SPACING.mul_f64(self.context.fleet.size() as f64);
        let (repairs, last_repair) = self.repairs;
        let mut earliest = self.planned_at + spacing;
        if repairs > timing::REPAIRS_IN_A_ROW {
            earliest = earliest.max(last_repair + timing::REPAIR_SPACING);
        }
        // Spread out, so that an edit is not queued behind the replans of a whole fleet.
        earliest.max(Instant::now()) + spacing.mul_f64(rand::random_range(0.0..0.3))
    }

    /// Plans from memory. Most changes leave most objects as they are, and then cost no request.
    fn has_work(&mut self) -> bool {
        self.planned_at = Instant::now();
        let view = View::new(&self.context, &self.inbox, &self.horizon, false);
        let plan = self.subject.plan(&self.attempts.held(), &view);
        let failed_reads = view.into_failed();
        let is_idle = plan.unread.is_empty() && plan.due().next().is_none();
        if !is_idle || !self.subject.is_recorded(&plan.outcome) {
            return true;
        }
        self.attempts.keep_only(&plan.steps);
        self.follow(Pass {
            plan,
            failed_reads,
            took_steps: false,
        });
        false
    }
}

/// Losing a race with AWS or another writer is routine, and not worth a warning.
pub fn warn_of(fault: &Fault, task: impl std::fmt::Display) {
    match fault.kind {
        FaultKind::Outdated => tracing::debug!("cannot {task} yet: {fault}"),
        _ => tracing::warn!("cannot {task}: {fault}"),
    }
}
