//! From problems to what an object's status says.

pub mod conditions;
pub mod problems;
pub mod progress;
mod reasons;
pub mod warnings;

pub use problems::{Problem, Urgency};
pub use reasons::{Reason, WarningReason};
