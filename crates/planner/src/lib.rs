//! Every decision that efs-operator makes, as pure functions: no I/O, no clock, no AWS SDK.
//!
//! The planner asks a [`Source`] for the facts that it needs. What the source lacks is listed in
//! [`Plan::unread`]; the caller reads that and plans again. A plan with nothing unread says which
//! steps to take, and the caller plans again after taking them, until none is due.
//! [`converge`] is that loop.
//!
//! Each folder uses only those before it: `model`, `iam`, `mounts`, `status`, `parts`,
//! `checks`, `provisioning`, `records`.

pub mod checks;
mod converge;
mod driver;
mod findings;
pub mod iam;
pub mod model;
pub mod mounts;
pub mod parts;
pub mod provisioning;
pub mod records;
pub mod status;
mod storage;

pub use crate::converge::{Environment, Facts, Refreshed, converge};
pub use crate::driver::plan_driver;
pub use crate::storage::{StorageOutcome, looks_intact, pending_status, plan};

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
