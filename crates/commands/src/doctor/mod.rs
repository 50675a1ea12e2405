//! Walks the path from a claim to its files, for every EFS class and volume, ours or not.

mod classes;
mod controller;
mod driver;
mod exam;
mod failures;
mod file_system;
mod identity;
mod network;
mod permissions;
mod report;
mod symptoms;
#[cfg(test)]
mod tests;
mod trust;
mod volumes;

use std::collections::BTreeMap;

use efs_operator_planner::model::facts::{Class, DriverVolume};
use efs_operator_planner::model::{Settings, World, names};
use exam::{Exam, User};
pub use failures::{Explanation, explain};
pub use report::{Cause, Check, Finding, Report, Verdict};

/// With a `name`, only what goes by it: an `EfsStorage`, a class, a volume or a file system.
/// The report is empty if there is nothing to examine.
pub fn examine(world: &World<'_>, settings: &Settings, name: Option<&str>) -> Report {
    let settings = &driver::locate(world, settings);
    let exam = &Exam { world, settings };
    let is_chosen = |names: &[Option<&str>]| name.is_none() || names.contains(&name);
    let mut report = Report::default();

    let storages = report.listed("EfsStorage objects", world.storages());
    for storage in storages.iter().filter(|it| is_chosen(&[Some(&it.name)])) {
        let subject = format!("EfsStorage {}", storage.name);
        report.check(&subject, "status", |found| {
            failures::check_status(exam, found, &storage.name)
        });
    }

    let all_classes = report.listed("StorageClasses", world.classes());
    let classes: Vec<&Class> = (all_classes.iter())
        .filter(|class| class.provisioner == names::CSI_DRIVER)
        .filter(|it| is_chosen(&[Some(&it.name), it.storage(), it.file_system_id()]))
        .collect();
    let all_volumes = report.listed("PersistentVolumes", world.driver_volumes());
    let volumes: Vec<&DriverVolume> = (all_volumes.iter())
        .filter(|DriverVolume { volume, .. }| {
            let (storage, id) = (volume.storage.as_deref(), volume.source.target());
            is_chosen(&[Some(&volume.name), storage, id])
                || classes
                    .iter()
                    .any(|it| Some(&it.name) == volume.class.as_ref())
        })
        .collect();
    if classes.is_empty() && volumes.is_empty() {
        return report;
    }

    let mut users: BTreeMap<&str, Vec<User>> = BTreeMap::new();
    let of_classes = (classes.iter()).filter_map(|class| classes::check(exam, &mut report, class));
    let of_classes: Vec<_> = of_classes.collect();
    for (id, user) in of_classes
        .into_iter()
        .chain(volumes::check(&mut report, &volumes))
    {
        users.entry(id).or_default().push(user);
    }
    for (id, users) in &users {
        file_system::check(exam, &mut report, id, users);
    }
    driver::check(exam, &mut report, &classes, &users);
    report.check("Claims and pods", "recent events", |found| {
        failures::check_events(exam, found, &classes, &volumes)
    });
    report
}
