//! The loop from plans to writes. The controller and the random histories both run this very code.

use crate::model::{Fault, FaultKind, Plan, Step};

/// Building an object takes under ten. More means that something undoes each step.
const MAX_ROUNDS: usize = 32;

/// All the I/O of one pass over an object, or over the driver.
pub trait Environment {
    type Outcome;

    /// Reads the object again.
    fn refresh(&mut self) -> impl Future<Output = Result<Refreshed, Fault>>;
    /// Plans, reading whatever the planner asks for.
    fn plan(&mut self, facts: Facts) -> impl Future<Output = Plan<Self::Outcome>>;
    /// Stores the outcome, if it has changed.
    fn record(&mut self, plan: &Plan<Self::Outcome>) -> impl Future<Output = Result<(), Fault>>;
    /// Takes the steps that are due, and remembers each as an attempt for the next plan.
    fn apply(&mut self, plan: &Plan<Self::Outcome>) -> impl Future<Output = ()>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refreshed {
    Same,
    Changed,
    Gone,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Facts {
    /// Those in caches and watches will do.
    Cached,
    /// Each is read from its origin.
    Fresh,
}

/// Plans and takes steps until none is due. Gives the last plan, or `None` if the object is gone.
pub async fn converge<E: Environment>(
    environment: &mut E,
) -> Result<Option<Plan<E::Outcome>>, Fault> {
    for round in 0..MAX_ROUNDS {
        let mut plan = environment.plan(Facts::Cached).await;
        let needs_fresh_facts = plan.due().any(Step::needs_fresh_facts);
        if needs_fresh_facts {
            plan = environment.plan(Facts::Fresh).await;
        }
        // Someone may have changed their mind while we read, or before a cached object was planned.
        if needs_fresh_facts || (round == 0 && plan.due().next().is_some()) {
            match environment.refresh().await? {
                Refreshed::Same => {}
                Refreshed::Changed => continue,
                Refreshed::Gone => return Ok(None),
            }
        }
        let is_done = plan.due().next().is_none();
        if is_done || plan.must_record_first {
            environment.record(&plan).await?;
        }
        if is_done {
            return Ok(Some(plan));
        }
        environment.apply(&plan).await;
        if environment.refresh().await? == Refreshed::Gone {
            return Ok(None);
        }
    }
    let message = "the plan keeps changing: is another program undoing the operator's work?";
    Err(Fault::new(FaultKind::Refused, "", "", message))
}
