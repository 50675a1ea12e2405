//! Every decision that efs-operator makes, as pure functions: no I/O, no clock, no AWS SDK.
//!
//! The planner asks a [`Source`] for the facts that it needs. What the source lacks is listed in
//! [`Plan::unread`]; the caller reads that and plans again. A plan with nothing unread says which
//! steps to take, and the caller plans again after taking them, until none is due.

mod arn;
mod classes;
pub mod cluster;
pub mod commands;
mod conditions;
mod context;
mod deletion;
pub mod doctor;
mod driver;
mod fault;
mod file_system;
mod hold;
pub mod iam_document;
mod iam_request;
mod mounts;
pub mod names;
mod network;
pub mod observed;
mod part;
pub mod permissions;
mod plan;
mod problem;
pub mod progress;
mod reason;
mod settings;
mod step;
mod storage;
mod tags;
mod timing;
mod trust;
mod volumes;
mod warnings;
pub mod words;

pub use arn::Arn;
pub use classes::meaning::effective_parameters;
pub use driver::plan_driver;
pub use fault::{Fault, FaultKind, Observed};
pub use observed::{AwsRead, Fact, KubeRead, Read, Source, World};
pub use plan::*;
pub use problem::{Problem, Urgency};
pub use reason::{Reason, WarningReason};
pub use settings::{DriverIdentity, Settings};
pub use step::*;
pub use storage::{pending_status, plan};

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
