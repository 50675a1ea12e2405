//! The access point of each volume.

use efs_operator_crd::VolumeSpec;

use super::ownership::{Existing, is_own_volume};
use crate::model::facts::{AccessPoint, AccessPointDetails, Directory, State, Volume};
use crate::model::words::list;
use crate::model::{AwsRead, AwsStep, Observed, Resource, names};
use crate::parts::classes::meaning::canonical_permissions;
use crate::parts::context::Context;
use crate::parts::part::{Gate, Part};
use crate::parts::tags;
use crate::parts::target::Target;
use crate::status::{Problem, Reason, WarningReason};

pub fn own_access_points<'a>(
    cx: &'a Context<'_>,
    all: &'a [AccessPoint],
) -> impl Iterator<Item = &'a AccessPoint> {
    all.iter().filter(|found| {
        found.state != State::Deleted
            && found
                .details
                .as_ref()
                .is_some_and(|details| cx.owns(&details.tags))
    })
}

/// The access point that serves a volume.
pub fn find<'a>(
    cx: &Context<'_>,
    target: &Target,
    volume: &VolumeSpec,
    claims: &[Existing],
    all: &'a [AccessPoint],
) -> Observed<Option<(&'a AccessPoint, &'a AccessPointDetails)>> {
    let directory = directory(volume);
    let token = token(cx, target.id(), &volume.name, &directory);
    let is_same = |actual: &Directory| {
        let permissions = canonical_permissions(&actual.permissions).to_owned();
        Directory {
            permissions,
            ..actual.clone()
        } == directory
    };
    let is_mounted = |found: &AccessPoint| {
        claims
            .iter()
            .any(|it| it.access_point_id() == Some(&found.id))
    };
    let mut serving = Vec::new();
    for found in all.iter().filter(|found| found.state != State::Deleted) {
        let Some(details) = found.details.as_deref() else {
            continue;
        };
        // One that lost its tags is no longer ours to change, but it holds the token, so it serves.
        let serves = details.client_token == token
            || (details.directory.as_ref().is_some_and(is_same)
                && (is_tagged_for(cx, details, volume)
                    || (is_mounted(found) && is_left_behind(cx, details)?)));
        serving.extend(serves.then_some((found, details)));
    }
    Ok(serving
        .into_iter()
        .min_by_key(|(found, _)| (found.state.is_going(), !is_mounted(found), &found.id)))
}

pub fn is_tagged_for(cx: &Context<'_>, details: &AccessPointDetails, volume: &VolumeSpec) -> bool {
    cx.owns(&details.tags) && details.tags.get(names::VOLUME_TAG) == Some(&volume.name)
}

/// Whether it was made for a volume, or an object, that has since been renamed.
fn is_left_behind(cx: &Context<'_>, details: &AccessPointDetails) -> Observed<bool> {
    match names::storage_of(&details.tags, &cx.settings.cluster_name) {
        Some(owner) if owner == cx.name => Ok(!cx
            .spec
            .volumes
            .iter()
            .any(|it| is_tagged_for(cx, details, it))),
        Some(other) => cx.may_succeed(other),
        None => Ok(false),
    }
}

pub fn converge(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: &Target,
    volume: &VolumeSpec,
    serving: Option<(&AccessPoint, &AccessPointDetails)>,
    gate: Gate<'_>,
) -> Observed<()> {
    let file_system_id = target.id().to_owned();
    let Some((found, details)) = serving else {
        let directory = directory(volume);
        let token = token(cx, &file_system_id, &volume.name, &directory);
        part.require(
            AwsStep::CreateAccessPoint {
                file_system_id,
                token,
                directory,
                tags: tags::for_volume(cx, &volume.name),
            },
            gate,
        );
        return Ok(());
    };

    let id = &found.id;
    match found.state {
        State::Available | State::Updating if is_tagged_for(cx, details, volume) || is_left_behind(cx, details)? => {
            let resource = Resource::AccessPoint { file_system_id, id: id.clone() };
            tags::converge(part, resource, &details.tags, tags::for_volume(cx, &volume.name), &cx.previous.managed_tag_keys, None);
        }
        State::Available | State::Updating => {}
        State::Error => part.stall(
            Reason::AccessPointFailed,
            format!("AWS reports the access point {id} in state error. Run `aws efs delete-access-point --access-point-id {id}` so that it can be made again."),
        ),
        State::Creating | State::Deleting | State::Deleted => {
            let problem = Problem::working(Reason::Updating, format!("AWS is {} the access point {id}.", found.state.as_str()));
            part.wait(problem, AwsRead::AccessPoints { file_system_id });
        }
    }
    Ok(())
}

fn token(cx: &Context<'_>, file_system_id: &str, volume: &str, directory: &Directory) -> String {
    let Directory {
        path,
        uid,
        gid,
        secondary_gids,
        permissions,
    } = directory;
    let secondary_gids = Vec::from_iter(secondary_gids.iter().map(u32::to_string)).join(",");
    let definition = format!("{file_system_id} {path} {uid} {gid} {secondary_gids} {permissions}");
    names::access_point_token(&cx.settings.cluster_name, cx.name, volume, &definition)
}

fn directory(volume: &VolumeSpec) -> Directory {
    Directory {
        path: volume.path(),
        uid: volume.owner.uid,
        gid: volume.owner.gid,
        secondary_gids: volume.owner.secondary_gids.iter().copied().collect(),
        permissions: canonical_permissions(volume.directory_perms()).to_owned(),
    }
}

pub fn remove(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: &Target,
    unwanted: &AccessPoint,
) -> Observed<()> {
    let volumes = cx.world.volumes_on(target.id())?;
    let users = volumes
        .iter()
        .filter(|volume| volume.source.access_point_id() == Some(&unwanted.id));
    let (own, foreign): (Vec<&Volume>, Vec<&Volume>) =
        users.partition(|volume| is_own_volume(cx, volume));
    if foreign.is_empty() {
        let step = AwsStep::DeleteAccessPoint {
            file_system_id: target.id().to_owned(),
            access_point_id: unwanted.id.clone(),
        };
        let gate = (!own.is_empty()).then_some("its claims to go");
        match gate.is_some() && own.iter().all(|it| it.is_selected) {
            true => part.keep(step.into(), gate),
            false => part.adjust(step, gate),
        };
    } else {
        let message = format!(
            "The access point {} has left the spec, but is kept for the PersistentVolume {}.",
            unwanted.id,
            list(foreign.iter().map(|volume| &volume.name))
        );
        part.warn(WarningReason::AccessPointInUse, message);
    }
    Ok(())
}
