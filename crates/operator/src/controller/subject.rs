//! What a worker looks after: one object, or the driver.

use efs_operator_planner::{Attempt, Fault, Plan, Source, Step};

pub trait Subject: Send + Sync + 'static {
    type Outcome: Send + Sync;

    /// Reads its object from the API server.
    fn refresh(&self) -> impl Future<Output = Result<Refreshed, Fault>> + Send;
    /// The resource version that was last read or written.
    fn version(&self) -> Option<String>;
    fn plan(&self, attempts: &[Attempt], source: &dyn Source) -> Plan<Self::Outcome>;

    fn is_recorded(&self, outcome: &Self::Outcome) -> bool;
    fn must_record_first(outcome: &Self::Outcome) -> bool;
    fn record(&self, outcome: &Self::Outcome) -> impl Future<Output = Result<(), Fault>> + Send;
    /// Called when a pass is taking long.
    fn record_delay(&self) -> impl Future<Output = ()> + Send;
    /// Tells of a step that was taken, and of the plan that it came from.
    fn announce(&self, step: &Step, outcome: &Self::Outcome) -> impl Future<Output = ()> + Send;

    /// Whether all was well, so that a step taken now repairs drift.
    fn is_settled(&self) -> bool;
    /// Whether it is being built, with nothing stalled.
    fn is_being_built(&self) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refreshed {
    Same,
    /// Its metadata or status changed.
    Touched,
    /// A new object, a new generation or a deletion.
    Renewed,
    Gone,
}
