//! ARNs, policy documents and their evaluation, and the operator's own permissions.

pub mod arn;
pub mod document;
pub mod evaluation;
pub mod permissions;
pub mod trust;

pub use arn::Arn;
