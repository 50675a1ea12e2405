//! The policy that `iam-policy` prints grants all that the operator uses, and nothing else.

mod command;
mod grants;
mod limits;

const BOUNDARY: &str = "arn:aws:iam::aws:policy/PowerUserAccess";
