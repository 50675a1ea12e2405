//! What the operator itself may do in AWS, and how it comes by those rights.

mod addon;
pub mod bootstrap;
mod policy;

pub use policy::{Policy, operator_policy};
