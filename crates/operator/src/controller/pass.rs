//! One pass over an object, the driver, a claim or a volume: the I/O around the planner's [`converge`].

use std::collections::BTreeMap;
use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use efs_operator_planner::model::{
    Attempt, AwsRead, Fact, Fault, FaultKind, Plan, Read, Source, Step,
};
use efs_operator_planner::{Environment, Facts, Refreshed, converge};
use futures::{FutureExt, StreamExt};
use kube::runtime::controller::Action;
use tokio::time::Instant;

use super::attempts::Attempts;
use super::context::Context;
use super::schedule::Schedule;
use super::timing;
use crate::facts::{AwsFacts, Freshness, View, fetch};
use crate::k8s::Subscription;
use crate::limiter::out_of_turn;

const MAX_STEPS_AT_ONCE: usize = 8;
/// What a resync is taken to cost before the first plan has shown it.
const USUAL_READS: usize = 10;

/// What a subject asks for, compared with when it was last read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intent {
    Same,
    New,
    /// Someone has just changed AWS, so not even the latest shared facts will do.
    Refresh,
}

impl Intent {
    pub fn new_if(differs: bool) -> Self {
        if differs { Self::New } else { Self::Same }
    }
}

/// What differs between an object, the driver, a claim and a volume.
pub trait Subject: Send + Sync {
    type Outcome: Send + Sync;

    /// Reads the object again.
    fn refresh(&mut self) -> impl Future<Output = Result<(Refreshed, Intent), Fault>> + Send;
    fn plan(&self, attempts: &[Attempt], source: &dyn Source) -> Plan<Self::Outcome>;
    fn record(&mut self, outcome: &Self::Outcome)
    -> impl Future<Output = Result<(), Fault>> + Send;
    /// Tells of a step that was taken.
    fn announce(&self, step: &Step, outcome: &Self::Outcome) -> impl Future<Output = ()> + Send;
    /// Hears of a step that was tried, with the facts that its reply proved.
    fn note(&mut self, _: &Step, _: &[(AwsRead, Fact)]) {}
    /// Whether its polls give way while AWS is busy.
    fn is_patient(&self) -> bool {
        true
    }
    /// Whether all was well, so that a step taken now repairs drift.
    fn is_settled(&self) -> bool {
        false
    }
    /// Whether nothing is in use yet, so that a resync could find no drift that matters.
    fn is_being_built(&self, _is_only_polling_aws: bool) -> bool {
        true
    }
}

/// A subject, with what is remembered from one of its passes to the next. All of it may be lost.
pub struct Reconciler<S> {
    pub subject: S,
    pub schedule: Schedule,
    context: Arc<Context>,
    subscription: Arc<Subscription>,
    pub facts: AwsFacts,
    attempts: Attempts,
    failed_reads: BTreeMap<Read, Fault>,
    pub has_planned: bool,
}

/// A step that was tried, the facts that it outdated, and those that its reply proved.
type Tried = (Step, Vec<AwsRead>, Result<Vec<(AwsRead, Fact)>, Fault>);

impl<S: Subject> Reconciler<S> {
    pub fn new(subject: S, context: &Arc<Context>, subscription: Arc<Subscription>) -> Self {
        let freshness = Freshness::new(timing::RECENT);
        Self {
            subject,
            schedule: Schedule::new(context.resync_interval),
            context: context.clone(),
            subscription,
            facts: AwsFacts::new(&context.aws, &context.cache, freshness),
            attempts: Attempts::default(),
            failed_reads: BTreeMap::new(),
            has_planned: false,
        }
    }

    /// Whether a watch has reported a change in something that the last plan read.
    pub fn take_news(&self) -> bool {
        self.subscription.take_news()
    }

    pub fn view(&self, facts: Facts) -> View<'_> {
        View::new(
            &self.facts,
            &self.context.watches,
            &self.subscription,
            facts,
        )
    }

    /// Asks for a pass if a poll, a retry or the resync is due, and has its facts read again.
    pub fn start_timers(&mut self) {
        let (now, is_aws_busy) = (Instant::now(), self.context.aws.is_busy());
        if self.attempts.next_look().is_some_and(|at| at <= now) {
            self.schedule.ask_for_pass();
        }
        for read in self.attempts.advance(now) {
            self.facts.freshness.renew(&read, now);
        }
        let polls_give_way = is_aws_busy && self.subject.is_patient();
        (self.schedule).start_rechecks(&mut self.facts.freshness, polls_give_way);

        let is_waiting = self.schedule.is_only_polling_aws() && !self.attempts.any_failed();
        let gives_way = is_aws_busy && !self.schedule.is_resync_overdue();
        if self.has_planned && (gives_way || self.subject.is_being_built(is_waiting)) {
            self.schedule.postpone_resync();
        }
        let calls = self.facts.count_own().unwrap_or(USUAL_READS);
        let (queue, freshness) = (&self.context.resyncs, &mut self.facts.freshness);
        if self.schedule.start_resync(freshness, queue, calls) {
            queue.reserve(self.facts.count_stale_shared());
        }
    }

    pub async fn converge_if_due(&mut self) -> Result<(), Fault> {
        if !self.schedule.is_pass_due() {
            return Ok(());
        }
        let began = Instant::now();
        // One object's panic must not stop the others.
        let ending = AssertUnwindSafe(Box::pin(converge(self))).catch_unwind();
        let Ok(ending) = ending.await else {
            self.context.metrics.count_error("panic");
            return Err(Fault::new(FaultKind::Unavailable, "", "", "it panicked"));
        };
        self.context.metrics.time_pass(began.elapsed());
        let Some(plan) = ending? else {
            // The object is gone, and its deletion is about to reach the Controller.
            self.schedule.pass_failed(FaultKind::Unavailable);
            return Ok(());
        };
        for fault in self.schedule.pass_ended(&plan, &self.failed_reads) {
            report(&self.context, fault, "read");
        }
        self.facts.keep_only(&plan.reads);
        Ok(())
    }

    pub fn requeue(&self) -> Action {
        Action::requeue(self.schedule.next(self.attempts.next_look()))
    }

    pub fn back_off(&mut self, fault: &Fault) -> Action {
        report(&self.context, fault, "finish the pass");
        self.schedule.pass_failed(fault.kind);
        self.requeue()
    }

    async fn take(&self, step: &Step, plan: &Plan<S::Outcome>) -> Tried {
        let context = &self.context;
        let mut outdated = Vec::new();
        // Fresh facts would go stale in a queue.
        let is_urgent = step.needs_fresh_facts();
        let reply = match step {
            Step::Aws(step) => {
                outdated.extend(plan.reads.iter().filter_map(|read| match read {
                    Read::Aws(read) if step.outdates(read) => Some(read.clone()),
                    _ => None,
                }));
                let write = out_of_turn(is_urgent, self.facts.apply(step, &outdated));
                context.term.guard(write).await
            }
            Step::Kube(step) => {
                let write = Box::pin(context.watches.apply(step));
                context.term.guard(write).await.map(|()| Vec::new())
            }
        };
        match &reply {
            Ok(_) => {
                tracing::info!(step = step.name(), "done: {step}");
                if self.subject.is_settled() {
                    context.metrics.count_repair(step);
                }
                Box::pin(self.subject.announce(step, &plan.outcome)).await;
            }
            Err(fault) => report(context, fault, step),
        }
        (step.clone(), outdated, reply)
    }
}

impl<S: Subject> Environment for Reconciler<S> {
    type Outcome = S::Outcome;

    async fn refresh(&mut self) -> Result<Refreshed, Fault> {
        let (refreshed, intent) = self.subject.refresh().await?;
        let reuse = match intent {
            Intent::Same => return Ok(refreshed),
            Intent::New => timing::RECENT,
            Intent::Refresh => Duration::ZERO,
        };
        self.attempts = Attempts::default();
        self.schedule = Schedule::new(self.context.resync_interval);
        self.facts.freshness.renew_all(reuse);
        Ok(refreshed)
    }

    async fn plan(&mut self, facts: Facts) -> Plan<S::Outcome> {
        if facts == Facts::Fresh {
            self.facts.freshness.renew_all(Duration::ZERO);
        }
        let (view, held) = (self.view(facts), self.attempts.held());
        let plan = fetch::complete(&view, |source| self.subject.plan(&held, source)).await;
        self.failed_reads = view.into_failed();
        self.failed_reads
            .retain(|read, _| plan.reads.contains(read));
        self.attempts.keep_only(&plan.steps);
        self.has_planned = true;
        plan
    }

    async fn record(&mut self, plan: &Plan<S::Outcome>) -> Result<(), Fault> {
        self.subject.record(&plan.outcome).await
    }

    async fn apply(&mut self, plan: &Plan<S::Outcome>) {
        let takes: Vec<_> = plan.due().map(|step| self.take(step, plan)).collect();
        let takes = futures::stream::iter(takes).buffer_unordered(MAX_STEPS_AT_ONCE);
        for (step, outdated, reply) in takes.collect::<Vec<Tried>>().await {
            let (fault, cap) = (reply.as_ref().err().cloned(), self.context.resync_interval);
            self.attempts.record(step.clone(), fault, outdated, cap);
            let proven = reply.unwrap_or_default();
            self.subject.note(&step, &proven);
            for (read, fact) in proven {
                // A reply knows nothing of the steps that were taken beside it.
                let spoils =
                    |other: &Step| matches!(other, Step::Aws(other) if other.outdates(&read));
                if !plan.due().any(|other| *other != step && spoils(other)) {
                    self.facts.learn(&read, fact);
                    self.attempts.mark_applied(&step);
                }
            }
        }
        self.schedule.took_steps = true;
    }
}

/// Losing a race with AWS or another writer is routine, and not worth a warning.
fn report(context: &Context, fault: &Fault, task: impl Display) {
    context.metrics.count_fault(fault);
    match fault.kind {
        FaultKind::Outdated => tracing::debug!("cannot {task} yet: {fault}"),
        _ => tracing::warn!("cannot {task}: {fault}"),
    }
}
