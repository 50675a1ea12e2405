//! Amazon EC2.

mod ingress;
mod security_groups;
pub mod vpc;
