//! For the parts' table tests: one object, and only the facts that a test gives.

use std::collections::BTreeMap;

use efs_operator_crd::{EfsStorage, EfsStorageStatus};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::context::Context;
use super::part::Part;
use super::{DriverReport, Input};
use crate::model::{Fact, Read, Settings, World};

/// Plans a part of the object `shared`, which has this `spec` and `status`.
pub fn outline(
    spec: Value,
    status: Value,
    facts: Vec<(Read, Fact)>,
    plan: impl FnOnce(&Context<'_>, &mut Part<'_>),
) -> String {
    let object = json!({"metadata": {"name": "shared", "creationTimestamp": "2026-01-01T00:00:00Z"}, "spec": spec, "status": status});
    let storage: EfsStorage = serde_json::from_value(object).unwrap();
    let facts: BTreeMap<_, _> = facts
        .into_iter()
        .map(|(read, fact)| (read, Ok(fact)))
        .collect();
    let (world, blank) = (World::new(&facts), EfsStorageStatus::default());
    let input = Input {
        storage: &storage,
        undecodable: None,
        settings: &Settings::new("demo", "eu-west-1"),
        driver: &DriverReport::default(),
        attempts: &[],
        now: Timestamp::UNIX_EPOCH,
    };
    let mut part = Part::new(&[]);
    plan(&Context::new(&world, &input, &blank), &mut part);
    assert_eq!(world.unread(), []);

    // A step that waits is in brackets.
    let steps = part.steps.iter().map(|it| match it.waits_for {
        None => it.step.name().to_owned(),
        Some(_) => format!("({})", it.step.name()),
    });
    let warnings = part.warnings.iter().map(|it| it.reason.clone());
    Vec::from_iter(steps.chain(warnings)).join(" ")
}
