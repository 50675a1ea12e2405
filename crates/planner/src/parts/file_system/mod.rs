//! The file system: finding it, creating it, and keeping its settings.

mod borrowed;
mod driver_access;
mod frozen;
mod locate;
mod policy;
mod rename;
mod replication;
mod settings;
mod statements;

pub use super::target::PolicyPlan;
use efs_operator_crd::EfsStorageStatus;
use efs_operator_crd::VolumeSpec;
pub use frozen::check_frozen;
pub use locate::{find_for_deletion, other_with_our_tags};
pub use policy::change_by as policy_change_by;
pub use replication::{end as end_replication, record_to_carry_on};
pub use settings::describe;
pub use statements::wanted_statements;

use super::context::Context;
use super::part::{NEW_FILE_SYSTEM, Part};
use super::tags;
use super::target::Target;
use crate::iam::arn::dns_name;
use crate::model::facts::{FileSystem, State};
use crate::model::{AwsRead, AwsStep, names};
use crate::status::conditions::PartCondition;
use crate::status::{Problem, Reason};

pub fn condition(status: &EfsStorageStatus) -> PartCondition {
    PartCondition {
        type_: "FileSystemReady",
        when_ready: Some(format!(
            "{} is available.",
            status.file_system_id.as_deref().unwrap_or_default()
        )),
    }
}

pub fn plan(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    status: &mut EfsStorageStatus,
) -> Result<Target, Problem> {
    // Under a mistyped cluster name, what is made would get tags that nothing finds again.
    let cluster_exists = match cx.vpc_id() {
        Err(problem) if problem.reason == Reason::ClusterNotFound => return Err(problem),
        other => other,
    };
    let mut target = match locate::find(cx, part)? {
        Some(file_system) => Target::existing(cx, file_system),
        None => cluster_exists.map(|_| create(cx, part))?,
    };
    if target.exists {
        check_writable(cx, part, &target);
        check_frozen(cx, &target)?;
        observe_state(cx, part, &target, status);
    }
    target.policy = part.section(|part| Ok(policy::plan(cx, part, &target)?));
    if target.file_system.is_restoring() {
        let message = format!(
            "{} was restored from a backup, and its files are not at their paths yet. Run `efs-operator rebind {}`.",
            target.id(),
            cx.name
        );
        part.stall(Reason::FileSystemRestoring, message);
        part.cut_short = true;
        return Ok(target);
    }
    part.section(|part| {
        if target.ours {
            settings::converge(cx, part, &target)
        } else {
            borrowed::warn(cx, part, &target)
        }
    });
    if target.ours {
        part.section(|part| replication::plan(cx, part, &target, status));
    }
    if let Some(PolicyPlan { policy, .. }) = &target.policy {
        part.section(|part| Ok(policy::check_mounts(cx, part, &target, policy)?));
    }
    Ok(target)
}

fn create(cx: &Context<'_>, part: &mut Part<'_>) -> Target {
    let spec = &cx.spec.file_system;
    let file_system = FileSystem {
        id: NEW_FILE_SYSTEM.to_owned(),
        state: State::Creating,
        performance_mode: spec.performance_mode(),
        zone: spec.availability_zone.clone(),
        throughput: settings::throughput(spec),
        tags: tags::for_storage(cx),
        ..FileSystem::default()
    };
    let step = AwsStep::CreateFileSystem {
        token: names::creation_token(&cx.settings.cluster_name, cx.name),
        kms_key_id: spec.kms_key_id.clone(),
        performance_mode: file_system.performance_mode,
        zone: file_system.zone.clone(),
        throughput: file_system.throughput,
        backup: spec.backup(),
        tags: file_system.tags.clone(),
    };
    part.require(step, None);
    Target {
        file_system,
        exists: false,
        ours: true,
        policy: None,
    }
}

fn check_writable(cx: &Context<'_>, part: &mut Part<'_>, target: &Target) {
    let writes = |volume: &VolumeSpec| {
        volume.claims.iter().any(|it| !it.read_only())
            || (volume.selected_claims.iter()).any(|it| it.read_only != Some(true))
    };
    if target.file_system.is_replica && (cx.has_classes() || cx.spec.volumes.iter().any(writes)) {
        let message = format!(
            "{} is a replica, so nothing can write to it. Use only readOnly claims and dynamicProvisioning: false. Or, to fail over, end its replication with `aws efs delete-replication-configuration`, after which it gets no further changes.",
            target.id()
        );
        part.stall(Reason::FileSystemReadOnly, message);
    }
}

fn observe_state(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: &Target,
    status: &mut EfsStorageStatus,
) {
    let FileSystem { id, arn, state, .. } = &target.file_system;
    if target.ours && target.predates(cx) && cx.previous.file_system_id.is_none() {
        part.notice(
            "FileSystemFound",
            format!("Found {id}, which was kept under this name, with its data."),
        );
    }
    status.file_system_id = Some(id.clone());
    status.file_system_arn = Some(arn.clone());
    status.dns_name = dns_name(arn);

    let problem = match state {
        State::Creating => {
            Problem::working(Reason::CreatingFileSystem, format!("AWS is creating {id}."))
        }
        State::Updating => Problem::working(Reason::Updating, format!("AWS is updating {id}."))
            .affecting_ready(false),
        State::Error => {
            return part.stall(Reason::FileSystemFailed, format!("AWS reports {id} in state error. Restore a backup with `efs-operator restore --storage {}`, take the {} tag off {id}, and set fileSystem.id to the new one.", cx.name, names::STORAGE_TAG));
        }
        State::Available | State::Deleting | State::Deleted => return,
    };
    part.wait(problem, AwsRead::FileSystem { id: id.clone() });
}
