//! What a spec asks in vain of a file system that is not ours.

use efs_operator_crd::DeletionPolicy;

use super::{Target, frozen, policy, settings};
use crate::context::Context;
use crate::part::Part;
use crate::words::list_all;
use crate::{Observed, Problem, WarningReason};

/// Defaults ask nothing of a borrowed file system. What is written, and is not so, is reported.
pub fn warn(cx: &Context<'_>, part: &mut Part<'_>, target: &Target) -> Result<(), Problem> {
    let frozen = frozen::differences(&cx.spec.file_system, target).into_iter();
    let written = frozen.filter(|it| it.is_written).map(|it| it.field);
    let fields: Vec<&str> = written.chain(changes(cx, target)?).collect();
    if !fields.is_empty() {
        let message = format!(
            "{} is borrowed, so {} cannot change it. Remove that from the spec, or take it over with `efs-operator adopt {}`.",
            target.id(),
            list_all(fields),
            cx.name
        );
        part.warn(WarningReason::NotOwned, message);
    }
    Ok(())
}

/// The fields that would change it, were it ours.
fn changes(cx: &Context<'_>, target: &Target) -> Observed<Vec<&'static str>> {
    let (spec, actual) = (&cx.spec.file_system, &target.file_system);
    let throughput =
        spec.throughput != Default::default() && settings::throughput(spec) != actual.throughput;
    let lifecycle =
        spec.lifecycle != Default::default() && settings::lifecycle_change(cx, target)?.is_some();
    let backup = spec.backup.is_some() && settings::backup_change(cx, target)?.is_some();
    let policy = spec.policy != Default::default()
        && policy::change_by(
            &spec.policy,
            actual,
            cx.world.policy(target.id())?.as_deref(),
        )
        .is_some();
    let replication = match &spec.replication {
        Some(wanted) => {
            let found = cx.world.replication(target.id())?;
            found.iter().all(|found| found.region != wanted.region)
        }
        None => false,
    };
    let tags = (cx.spec.tags.iter()).any(|(key, value)| actual.tags.get(key) != Some(value));
    let deletes = cx.spec.deletion_policy() == DeletionPolicy::Delete;
    let fields = [
        ("fileSystem.throughput", throughput),
        ("fileSystem.lifecycle", lifecycle),
        ("fileSystem.backup", backup),
        ("fileSystem.policy", policy),
        ("fileSystem.replication", replication),
        ("network.allow", cx.spec.network.allow != Default::default()),
        ("tags", tags),
        ("deletionPolicy", deletes),
    ];
    let changing = fields.into_iter().filter(|(_, changes)| *changes);
    Ok(changing.map(|(field, _)| field).collect())
}
