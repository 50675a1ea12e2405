//! The file system's settings, both ways: from a spec to what AWS is to have, and back.

use efs_operator_crd::{
    FileSystemSpec, Lifecycle, Policy, Replication, Throughput, ThroughputMode,
};

use crate::model::facts::{FileSystem, LifecycleRules, ThroughputSetting};
use crate::model::{AwsStep, Observed, Resource, World};
use crate::parts::context::Context;
use crate::parts::part::Part;
use crate::parts::tags;
use crate::parts::target::Target;
use crate::status::Problem;

pub fn throughput(spec: &FileSystemSpec) -> ThroughputSetting {
    let Throughput {
        mode: _,
        provisioned_mibps,
    } = spec.throughput;
    let mode = spec.throughput_mode();
    let provisioned_mibps = provisioned_mibps.filter(|_| mode == ThroughputMode::Provisioned);
    ThroughputSetting {
        mode,
        provisioned_mibps,
    }
}

fn lifecycle(spec: &FileSystemSpec) -> LifecycleRules {
    let Lifecycle {
        infrequent_access_after_days,
        archive_after_days,
        primary_on_access: _,
    } = spec.lifecycle;
    LifecycleRules {
        infrequent_access_after_days,
        archive_after_days,
        primary_on_access: spec.lifecycle.primary_on_access(),
    }
}

/// The spec that asks for a file system as it is. Defaults are left out.
pub fn describe(world: &World<'_>, found: &FileSystem, policy: Policy) -> Observed<FileSystemSpec> {
    let id = &found.id;
    let (backup, replication, rules) = (
        world.backup(id),
        world.replication(id),
        world.lifecycle(id)?,
    );
    let mut spec = FileSystemSpec {
        id: Some(id.clone()),
        kms_key_id: found.kms_key_arn.clone(),
        performance_mode: Some(found.performance_mode).filter(|mode| *mode != Default::default()),
        availability_zone: found.zone.clone(),
        throughput: Throughput::default(),
        lifecycle: Lifecycle {
            infrequent_access_after_days: rules.infrequent_access_after_days,
            archive_after_days: rules.archive_after_days,
            primary_on_access: rules.primary_on_access.then_some(true),
        },
        backup: (!*backup?).then_some(false),
        policy,
        // AWS does not report a replica's zone or key.
        replication: replication?.as_ref().as_ref().map(|found| Replication {
            region: found.region.clone(),
            availability_zone: None,
            kms_key_id: None,
        }),
    };
    if spec.throughput_mode() != found.throughput.mode {
        spec.throughput = Throughput {
            mode: Some(found.throughput.mode),
            provisioned_mibps: found.throughput.provisioned_mibps,
        };
    }
    Ok(spec)
}

pub fn converge(cx: &Context<'_>, part: &mut Part<'_>, target: &Target) -> Result<(), Problem> {
    let (file_system_id, gate) = (target.id().to_owned(), target.gate());
    let (wanted, actual) = (
        throughput(&cx.spec.file_system),
        target.file_system.throughput,
    );
    let resource = Resource::FileSystem {
        id: file_system_id.clone(),
    };
    tags::converge(
        part,
        resource,
        &target.file_system.tags,
        tags::for_storage(cx),
        &cx.previous.managed_tag_keys,
        gate,
    );
    if let Some(Some(step)) = part.section(|_| Ok(backup_change(cx, target)?)) {
        part.adjust(step, gate);
    }

    // Archiving needs Elastic throughput, so it starts after a move to Elastic and ends before a move away.
    let archives = target
        .read(|id| cx.world.lifecycle(id))?
        .archive_after_days
        .is_some();
    if let Some(step) = lifecycle_change(cx, target)? {
        let needs_elastic = cx.spec.file_system.lifecycle.archive_after_days.is_some()
            && actual.mode != wanted.mode;
        part.adjust(step, gate.or(needs_elastic.then_some("Elastic throughput")));
    }
    if wanted != actual {
        // It goes last, as AWS refuses the other changes while it is updating.
        let is_early = part.has_due_steps() || (archives && wanted.mode != ThroughputMode::Elastic);
        part.adjust(
            AwsStep::SetThroughput {
                file_system_id,
                throughput: wanted,
            },
            gate.or(is_early.then_some("the other settings")),
        );
    }
    Ok(())
}

pub fn lifecycle_change(cx: &Context<'_>, target: &Target) -> Observed<Option<AwsStep>> {
    let rules = lifecycle(&cx.spec.file_system);
    let differs = *target.read(|id| cx.world.lifecycle(id))? != rules;
    Ok(differs.then(|| AwsStep::SetLifecycle {
        file_system_id: target.id().to_owned(),
        rules,
    }))
}

pub fn backup_change(cx: &Context<'_>, target: &Target) -> Observed<Option<AwsStep>> {
    let enabled = cx.spec.file_system.backup();
    let differs = target.exists && *cx.world.backup(target.id())? != enabled;
    Ok(differs.then(|| AwsStep::SetBackup {
        file_system_id: target.id().to_owned(),
        enabled,
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::facts::State;
    use crate::model::{AwsRead, Fact};
    use crate::parts::testing::outline;

    #[test]
    fn each_setting_takes_one_step_and_throughput_goes_last_unless_archiving_needs_it() {
        let archiving = json!({"infrequentAccessAfterDays": 7, "archiveAfterDays": 90});
        for (mode, spec, expected) in [
            (ThroughputMode::Elastic, json!({}), ""),
            (
                ThroughputMode::Elastic,
                json!({"backup": false}),
                "SetBackup",
            ),
            (
                ThroughputMode::Elastic,
                json!({"lifecycle": archiving}),
                "SetLifecycle",
            ),
            (ThroughputMode::Bursting, json!({}), "SetThroughput"),
            (
                ThroughputMode::Bursting,
                json!({"backup": false}),
                "SetBackup (SetThroughput)",
            ),
            (
                ThroughputMode::Bursting,
                json!({"lifecycle": archiving}),
                "(SetLifecycle) SetThroughput",
            ),
        ] {
            let id = || "fs-1".to_owned();
            let facts = vec![
                (
                    AwsRead::Backup {
                        file_system_id: id(),
                    }
                    .into(),
                    Fact::Backup(true.into()),
                ),
                (
                    AwsRead::Lifecycle {
                        file_system_id: id(),
                    }
                    .into(),
                    Fact::Lifecycle(Default::default()),
                ),
            ];
            let planned = outline(json!({"fileSystem": spec}), json!({}), facts, |cx, part| {
                let throughput = ThroughputSetting {
                    mode,
                    provisioned_mibps: None,
                };
                let found = FileSystem {
                    id: id(),
                    state: State::Available,
                    throughput,
                    tags: tags::for_storage(cx),
                    ..Default::default()
                };
                converge(cx, part, &Target::existing(cx, found)).unwrap();
            });
            assert_eq!(planned, expected, "{mode:?} to {spec}");
        }
    }
}
