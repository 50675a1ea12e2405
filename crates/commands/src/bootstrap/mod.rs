//! `bootstrap`: the operator's own role, and the driver's add-on.

pub mod addon;
pub mod identity;
pub mod role;
