//! The parts of a plan. Each has a folder, names its condition, and gathers its steps and problems
//! in a [`Part`](part::Part).

pub mod classes;
pub mod cluster;
pub(crate) mod context;
pub(crate) mod deletion;
pub mod driver;
pub mod file_system;
pub(crate) mod hold;
mod input;
pub(crate) mod network;
pub(crate) mod part;
pub(crate) mod tags;
mod target;
#[cfg(test)]
mod testing;
pub(crate) mod volumes;

pub use input::{DriverInput, DriverReport, Input, PieceReport};
pub(crate) use target::Target;
