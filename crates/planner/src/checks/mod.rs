//! The checks of the path from a claim to its files. `doctor` makes them all, of any EFS class or
//! volume. The conditions make them of an object's own, but for what its parts repair themselves.

mod causes;
pub mod classes;
mod controller;
pub mod driver;
mod exam;
mod file_system;
pub(crate) mod identity;
pub(crate) mod network;
pub mod node_plugin;
pub(crate) mod permissions;
mod report;
#[cfg(test)]
mod tests;
pub(crate) mod trust;
pub mod volumes;

use std::collections::BTreeMap;

pub use causes::{Cause, Topic};
pub(crate) use exam::User;
pub use exam::{Exam, Examiner};
pub use report::{Check, Checked, Doubt, Finding, Findings, Report, Verdict, doubt};

use crate::model::facts::{Class, DriverVolume};

/// Checks classes and volumes of the EFS driver, and all that they rest on.
pub fn examine(
    exam: &Exam<'_>,
    report: &mut Report,
    classes: &[&Class],
    volumes: &[&DriverVolume],
) {
    let mut users: BTreeMap<&str, Vec<User>> = BTreeMap::new();
    let of_classes = (classes.iter()).filter_map(|class| classes::check(exam, report, class));
    let of_classes: Vec<_> = of_classes.collect();
    for (id, user) in of_classes
        .into_iter()
        .chain(volumes::check(exam, report, volumes))
    {
        users.entry(id).or_default().push(user);
    }
    for (id, users) in &users {
        file_system::check(exam, report, id, users);
    }
    driver::check(exam, report, classes, &users);
}
