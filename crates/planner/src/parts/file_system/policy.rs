//! Keeping the file system's policy, without locking out a volume that is in use.

use serde_json::Value;

use super::driver_access;
use super::statements::{driver_role_in, wanted_statements};
use crate::iam::document;
use crate::model::facts::{FileSystem, MountTarget};
use crate::model::words::list;
use crate::model::{AwsStep, Observed};
use crate::mounts::changes::{PolicyChange, volumes_cut};
use crate::mounts::users::Users;
use crate::mounts::{Answer, Client, Mount, Policy};
use crate::parts::context::Context;
use crate::parts::hold::hold;
use crate::parts::part::{Gate, Part};
use crate::parts::target::{PolicyPlan, Target};
use crate::parts::volumes;
use crate::status::Reason;

pub fn plan(cx: &Context<'_>, part: &mut Part<'_>, target: &Target) -> Observed<PolicyPlan> {
    let (stored, mount_targets) = (
        target.read(|id| cx.world.policy(id)),
        target.mount_targets(cx),
    );
    let (stored, file_system) = (stored?, &target.file_system);
    let stored = stored.as_deref();
    let present = Policy::stored(file_system, stored);
    let unchanged = |policy, is_held| PolicyPlan {
        policy,
        must_stay_closed: false,
        is_held,
    };
    if !target.ours {
        return Ok(unchanged(present, false));
    }
    let driver_role = driver_access::role_to_allow(cx, part, target, stored)?;
    let wanted = wanted_statements(
        &cx.spec.file_system.policy,
        &file_system.arn,
        driver_role.as_deref(),
    );
    if is_in_place(file_system, stored, &wanted) {
        return Ok(unchanged(present, false));
    }

    let (planned, mount_targets) = (Policy::of(file_system, &wanted), mount_targets?);
    let is_reachable = !mount_targets.is_empty();
    let held = match target.exists {
        true => hold_if_cutting(cx, part, target, &mount_targets, [&present, &planned])?,
        false => None,
    };
    let file_system_id = target.id().to_owned();
    let step = match wanted.is_empty() {
        true => AwsStep::DeletePolicy { file_system_id },
        false => AwsStep::PutPolicy {
            file_system_id,
            document: document::document(wanted),
            is_reachable,
        },
    };
    part.adjust(step, held.or(target.gate())).note =
        (target.exists).then(|| PolicyChange::between(&present, &planned).in_words());
    Ok(match held {
        Some(_) => unchanged(present, true),
        None => PolicyPlan {
            policy: planned,
            must_stay_closed: !is_reachable,
            is_held: false,
        },
    })
}

fn is_in_place(file_system: &FileSystem, stored: Option<&str>, wanted: &[Value]) -> bool {
    stored.map_or(wanted.is_empty(), |text| {
        document::says(text, wanted, Some(&file_system.arn))
    })
}

/// What a spec would make of someone else's policy, leaving aside which driver it names.
pub fn change_by(
    spec: &efs_operator_crd::Policy,
    file_system: &FileSystem,
    stored: Option<&str>,
) -> Option<PolicyChange> {
    let wanted = wanted_statements(spec, &file_system.arn, driver_role_in(stored).as_deref());
    (!is_in_place(file_system, stored, &wanted)).then(|| {
        PolicyChange::between(
            &Policy::stored(file_system, stored),
            &Policy::of(file_system, &wanted),
        )
    })
}

fn hold_if_cutting(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: &Target,
    mount_targets: &[MountTarget],
    policies: [&Policy; 2],
) -> Observed<Gate<'static>> {
    let (users, access_points) = (
        Users::read(cx.world, target.id(), mount_targets),
        target.access_points(cx),
    );
    let users = users?;
    let cut = volumes_cut(policies, &users, &access_points?);
    if cut.is_empty() {
        return match mount_targets {
            [] => Ok(None),
            _ => hold_for_inline_pods(cx, part, &users, policies),
        };
    }
    let clients: Vec<_> = cut.iter().map(|volume| Mount::of(volume).client).collect();
    let setting = match () {
        () if clients.iter().any(|it| !it.tls) => "anonymousMounts: Any and requireTls: false",
        () if clients.iter().any(|it| it.access_point.is_none()) => "anonymousMounts: Any",
        () => "anonymousMounts: AccessPoints",
    };
    let or_role = match clients.iter().all(|it| it.iam) {
        true => {
            " They mount with iam, as a role that the operator cannot see: if the new policy admits that role, force the change."
        }
        false => "",
    };
    let message = format!(
        "The new policy of {} might stop the Bound volume {} from mounting, writing or acting as root, so the old one stays. A volume keeps the handle and mount options that it was made with. Under fileSystem.policy, write {setting}, with no Deny that refuses them.{or_role}",
        target.id(),
        list(cut.iter().map(|volume| volume.title())),
    );
    Ok(hold(cx, part, &message))
}

/// A pod's own `nfs` volume has neither TLS nor an access point.
fn hold_for_inline_pods(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    users: &Users<'_>,
    [before, after]: [&Policy; 2],
) -> Observed<Gate<'static>> {
    let pods = if before.losses(after, &Client::default()).contains(&true) {
        users.inline_pods()?
    } else {
        Vec::new()
    };
    if pods.is_empty() {
        return Ok(None);
    }
    let message = format!(
        "The new policy would refuse the nfs volume of {}, so the old one stays. Under fileSystem.policy, write anonymousMounts: Any and requireTls: false, or move that pod to a claim.",
        list(pods),
    );
    Ok(hold(cx, part, &message))
}

/// Stalls if the policy is sure to refuse a class's or a volume's mounts.
pub fn check_mounts(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: &Target,
    policy: &Policy,
) -> Observed<()> {
    let mut mounts: Vec<(String, Mount)> = (cx.spec.storage_classes(cx.name).iter())
        .map(|class| {
            (
                format!("the class {}", class.name),
                Mount::of_class(&class.mount_options),
            )
        })
        .collect();
    for volume in cx.spec.volumes.iter().filter(|it| it.has_claims()) {
        let mount = match volumes::access_point_id(cx, target, volume)? {
            Some(id) => Mount::through(Some(&id), &[]),
            None => Mount::of_class(&[]),
        };
        mounts.push((format!("the volume {}", volume.name), mount));
    }
    mounts.retain(|(_, mount)| policy.rights(&mount.client).mount == Answer::No);
    if mounts.is_empty() {
        return Ok(());
    }
    let cure = match target.ours {
        true => "Write fileSystem.policy.anonymousMounts: AccessPoints",
        false => {
            "Have its owner allow elasticfilesystem:ClientMount for the principal \"*\", on the conditions elasticfilesystem:AccessedViaMountTarget and elasticfilesystem:AccessPointArn"
        }
    };
    let message = format!(
        "The policy of {} does not let pods mount {}. {cure}, and narrow any Deny that refuses them. A class can instead have the mount option iam, which mounts as the node's role.",
        target.id(),
        list(mounts.iter().map(|(title, _)| title)),
    );
    part.stall(Reason::PolicyBlocksMounts, message);
    Ok(())
}
