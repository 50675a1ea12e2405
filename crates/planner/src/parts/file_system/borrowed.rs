//! What a spec asks in vain of a file system that is not ours.

use efs_operator_crd::{DeletionPolicy, EfsStorageSpec, FileSystemSpec, NetworkSpec};

use super::{frozen, policy, settings};
use crate::model::Observed;
use crate::model::words::list_all;
use crate::parts::context::Context;
use crate::parts::part::Part;
use crate::parts::target::Target;
use crate::status::{Problem, WarningReason};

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
    // Every field is named, so that a new one does not build until it is judged here.
    let EfsStorageSpec {
        file_system: spec,
        network,
        tags,
        deletion_policy,
        dynamic_provisioning: _,
        storage_classes: _,
        volumes: _,
        observe_only: _,
    } = cx.spec;
    let FileSystemSpec {
        throughput,
        lifecycle,
        backup,
        policy,
        replication,
        id: _,
        kms_key_id: _,
        performance_mode: _,
        availability_zone: _,
    } = spec;
    let NetworkSpec {
        allow,
        subnets: _,
        ip_address_type: _,
        security_group_ids: _,
    } = network;

    let actual = &target.file_system;
    let throughput =
        *throughput != Default::default() && settings::throughput(spec) != actual.throughput;
    let lifecycle =
        *lifecycle != Default::default() && settings::lifecycle_change(cx, target)?.is_some();
    let backup = backup.is_some() && settings::backup_change(cx, target)?.is_some();
    let policy = *policy != Default::default()
        && policy::change_by(policy, actual, cx.world.policy(target.id())?.as_deref()).is_some();
    let replication = match replication {
        Some(wanted) => {
            let found = cx.world.replication(target.id())?;
            found.iter().all(|found| found.region != wanted.region)
        }
        None => false,
    };
    let tags = (tags.iter()).any(|(key, value)| actual.tags.get(key) != Some(value));
    let deletes = *deletion_policy == Some(DeletionPolicy::Delete);
    let fields = [
        ("fileSystem.throughput", throughput),
        ("fileSystem.lifecycle", lifecycle),
        ("fileSystem.backup", backup),
        ("fileSystem.policy", policy),
        ("fileSystem.replication", replication),
        ("network.allow", *allow != Default::default()),
        ("tags", tags),
        ("deletionPolicy", deletes),
    ];
    let changing = fields.into_iter().filter(|(_, changes)| *changes);
    Ok(changing.map(|(field, _)| field).collect())
}
