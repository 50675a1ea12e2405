//! One pass: plan, take the steps that are due, and plan again until none is.

use std::collections::BTreeMap;
use std::time::Duration;

use efs_operator_planner::{AwsRead, Fact, Fault, FaultKind, Plan, Read, Step};
use futures::{FutureExt, StreamExt};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::attempts::Attempts;
use super::fleet::aws_reads;
use super::schedule::Schedule;
use super::subject::{Refreshed, Subject};
use super::timing;
use super::view::View;
use super::worker::{Worker, warn_of};
use crate::lock;
use crate::observe::complete;

/// Building an object takes under ten. More means that something undoes each step.
const MAX_ROUNDS: usize = 32;
const MAX_STEPS_AT_ONCE: usize = 8;

/// How a pass ended.
pub struct Pass<Outcome> {
    pub plan: Plan<Outcome>,
    pub failed_reads: BTreeMap<Read, Fault>,
    pub took_steps: bool,
}

/// A step that was tried, the facts that it outdated, and those that its reply proved.
type Tried = (Step, Vec<AwsRead>, Result<Vec<(AwsRead, Fact)>, Fault>);

impl<S: Subject> Worker<S> {
    /// `None` if the object is gone.
    pub async fn pass(&mut self) -> Result<Option<Pass<S::Outcome>>, Fault> {
        let subject = self.subject.clone();
        let (running, ended) = oneshot::channel::<()>();
        let tell_of_delay = async {
            if timeout(timing::BLANK_LIMIT, ended).await.is_err() {
                subject.record_delay().await;
            }
        };
        let rounds = self.rounds().inspect(|_| drop(running));
        tokio::join!(rounds, tell_of_delay).0
    }

    async fn rounds(&mut self) -> Result<Option<Pass<S::Outcome>>, Fault> {
        let mut took_steps = false;
        for _ in 0..MAX_ROUNDS {
            if self.refresh().await? == Refreshed::Gone {
                return Ok(None);
            }
            let (mut plan, mut failed_reads) = self.plan(false).await;
            if plan.due().any(Step::needs_fresh_facts) {
                self.horizon.renew_all(Duration::ZERO);
                (plan, failed_reads) = self.plan(true).await;
                // Reading took time, in which someone may have changed their mind.
                if self.refresh().await? != Refreshed::Same {
                    continue;
                }
            }
            self.attempts.keep_only(&plan.steps);
            let is_done = plan.due().next().is_none();
            if is_done || S::must_record_first(&plan.outcome) {
                self.subject.record(&plan.outcome).await?;
            }
            if is_done {
                return Ok(Some(Pass {
                    plan,
                    failed_reads,
                    took_steps,
                }));
            }
            self.take_due_steps(&plan).await;
            took_steps = true;
        }
        let message = "the plan keeps changing: is another program undoing the operator's work?";
        Err(Fault::new(FaultKind::Refused, "", "", message))
    }

    async fn refresh(&mut self) -> Result<Refreshed, Fault> {
        let refreshed = self.subject.refresh().await?;
        if refreshed == Refreshed::Renewed {
            self.attempts = Attempts::default();
            let interval = self.context.operator.resync_interval;
            self.schedule = Schedule::new(interval);
            // One that is settled is new only to this process, and is read as in a resync.
            self.horizon.renew_all(match self.subject.is_settled() {
                true => interval / 2,
                false => timing::RECENT,
            });
            self.horizon.renew(&AwsRead::Account {}, timing::RECENT);
        }
        Ok(refreshed)
    }

    async fn plan(&self, live: bool) -> (Plan<S::Outcome>, BTreeMap<Read, Fault>) {
        let view = View::new(&self.context, &self.inbox, &self.horizon, live);
        let held = self.attempts.held();
        let plan = complete(&view, |source| self.subject.plan(&held, source)).await;
        let mut failed = view.into_failed();
        failed.retain(|read, _| plan.reads.contains(read));
        (plan, failed)
    }

    async fn take_due_steps(&mut self, plan: &Plan<S::Outcome>) {
        let is_repair = self.subject.is_settled();
        let takes: Vec<_> = plan
            .due()
            .map(|step| self.take(step, plan, is_repair))
            .collect();
        let takes = futures::stream::iter(takes).buffer_unordered(MAX_STEPS_AT_ONCE);
        let tried: Vec<Tried> = takes.collect().await;
        for (step, outdated, outcome) in tried {
            let fault = outcome.as_ref().err().cloned();
            self.attempts
                .record(step.clone(), fault, outdated, self.schedule.cap());
            for (read, fact) in outcome.unwrap_or_default() {
                // A reply knows nothing of the steps that were taken beside it.
                let spoils =
                    |other: &Step| matches!(other, Step::Aws(other) if other.outdates(&read));
                if !plan.due().any(|other| *other != step && spoils(other)) {
                    // Or a sweep could drop it before the next plan has asked for it.
                    lock(&self.inbox.reads).insert(read.clone().into());
                    self.context.aws_facts.learn(&read, fact);
                    self.attempts.believe(&step);
                }
            }
        }
    }

    async fn take(&self, step: &Step, plan: &Plan<S::Outcome>, is_repair: bool) -> Tried {
        let context = &self.context;
        let mut outdated = Vec::new();
        context.term.check().await;
        let outcome = match step {
            Step::Aws(step) => {
                outdated.extend(
                    aws_reads(&plan.reads)
                        .filter(|read| step.outdates(read))
                        .cloned(),
                );
                context.aws_facts.apply(step, &outdated).await
            }
            Step::Kube(step) => Box::pin(context.watches.apply(step))
                .await
                .map(|()| Vec::new()),
        };
        match &outcome {
            Ok(_) => {
                tracing::info!(step = step.name(), "done: {step}");
                if is_repair {
                    context.operator.metrics.count_repair(step);
                }
                Box::pin(self.subject.announce(step, &plan.outcome)).await;
            }
            Err(fault) => {
                warn_of(fault, step);
                context.operator.metrics.count_fault(fault);
            }
        }
        (step.clone(), outdated, outcome)
    }
}
