//! The file system's settings, held against the spec.

use efs_operator_crd::{FileSystemSpec, ThroughputMode};

use super::Target;
use crate::context::Context;
use crate::observed::{LifecycleRules, ThroughputSetting};
use crate::part::Part;
use crate::{AwsStep, Observed, Problem, Resource, tags};

pub fn throughput(spec: &FileSystemSpec) -> ThroughputSetting {
    let mode = spec.throughput_mode();
    ThroughputSetting {
        mode,
        provisioned_mibps: spec
            .throughput
            .provisioned_mibps
            .filter(|_| mode == ThroughputMode::Provisioned),
    }
}

fn lifecycle(spec: &FileSystemSpec) -> LifecycleRules {
    LifecycleRules {
        infrequent_access_after_days: spec.lifecycle.infrequent_access_after_days,
        archive_after_days: spec.lifecycle.archive_after_days,
        primary_on_access: spec.lifecycle.primary_on_access(),
    }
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
