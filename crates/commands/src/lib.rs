//! The decisions behind the commands that a person runs. Each asks a [`World`](efs_operator_planner::model::World), and
//! its answer counts once nothing that it asked for is unread.

pub mod adopt;
pub mod bootstrap;
pub mod doctor;
pub mod export;
pub mod import;
pub mod preview;
pub mod recovery;
pub mod teardown;
#[cfg(test)]
mod tests;
pub mod verify;

use efs_operator_planner::model::Fault;

/// Why a command does nothing, with the cure.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal(pub String);

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self(format!("cannot read all that this needs ({fault})"))
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
