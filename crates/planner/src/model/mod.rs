//! The planner's vocabulary: what can be read, what is then known, and what can be done.

pub mod facts;
mod faults;
pub mod names;
mod plan;
mod reads;
mod settings;
mod steps;
pub mod timing;
pub mod words;

pub use faults::{Fault, FaultKind, Observed};
pub use plan::{Attempt, Notice, Plan, PlannedStep};
pub use reads::{AwsRead, Fact, KubeRead, Read, Source, World};
pub use settings::{DriverIdentity, Settings};
pub use steps::*;
