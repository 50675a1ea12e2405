//! Deleting a released volume that the operator provisioned, with its access point. The files stay.

use jiff::Timestamp;

use super::{Trouble, respect_observers, trouble_of};
use crate::model::facts::{AccessPoint, ClaimRef, Volume};
use crate::model::words::list;
use crate::model::{
    Attempt, AwsRead, AwsStep, KubeStep, Observed, Plan, Settings, Source, World, names, timing,
};
use crate::parts::part::{Part, assemble};
use crate::status::{Problem, Reason};

/// If not, its plan is sure to be empty.
pub fn is_reclaimable(volume: &Volume) -> bool {
    let is_leaving = volume.deleting && volume.has_finalizer && !volume.bound;
    // Someone has changed its reclaim policy, and the finalizer must follow.
    let is_out_of_step = match volume.has_finalizer {
        true => volume.retained,
        false => !volume.retained && !volume.deleting,
    };
    volume.is_operators() && (volume.awaits_deletion || is_leaving || is_out_of_step)
}

/// The token with which its access point was made, if the operator made both.
pub fn token_of(volume: &Volume) -> Option<String> {
    let uid = volume.name.strip_prefix(&names::provisioned_volume(""))?;
    Some(names::claim_token(uid, volume.source.target()?))
}

pub fn plan_reclaim(
    volume: &Volume,
    settings: &Settings,
    attempts: &[Attempt],
    now: Timestamp,
    source: &dyn Source,
) -> Plan<Option<Trouble>> {
    let (world, mut part) = (&World::new(source), Part::new(attempts));
    if is_reclaimable(volume) {
        part.section(|part| reclaim(world, settings, part, volume));
    }
    let trouble = trouble_of(&part);
    if trouble.is_some() {
        part.expire_at(timing::after(now, timing::BETWEEN_REMINDERS));
    }
    assemble(world, [part], trouble)
}

fn reclaim(
    world: &World<'_>,
    settings: &Settings,
    part: &mut Part<'_>,
    volume: &Volume,
) -> Result<(), Problem> {
    respect_observers(world, volume.source.target().unwrap_or_default())?;
    if volume.awaits_deletion {
        refuse_if_wanted(world, volume)?;
        if let Some(found) = own_access_point(world, settings, volume)? {
            return delete(world, part, volume, found);
        }
    }
    let (name, version) = (volume.name.clone(), volume.version.clone());
    if volume.has_finalizer {
        part.require(KubeStep::ReleaseVolume { name, version }, None);
    } else if !volume.awaits_deletion {
        part.require(KubeStep::HoldVolume { name, version }, None);
    } else if !volume.deleting {
        part.require(KubeStep::DeleteVolume { name, version }, None);
    }
    Ok(())
}

/// A claim that is restored from a backup has a new UID, so Kubernetes releases its volume.
fn refuse_if_wanted(world: &World<'_>, volume: &Volume) -> Result<(), Problem> {
    let Some(ClaimRef {
        namespace, name, ..
    }) = &volume.claim
    else {
        return Ok(());
    };
    let claim = world.claim_details(namespace, name)?;
    if claim
        .iter()
        .all(|it| it.volume.as_ref() != Some(&volume.name))
    {
        return Ok(());
    }
    let message = format!(
        "It is kept, as a new claim {namespace}/{name} names it. `efs-operator doctor -n {namespace} pvc/{name}` says how to bind them."
    );
    Err(Problem::stalled(Reason::VolumeInUse, message))
}

/// Anyone who may write a volume can name any access point in it, and a volume can come from
/// another cluster that still uses it. Only the token and the tag show that it is ours to delete.
fn own_access_point(
    world: &World<'_>,
    settings: &Settings,
    volume: &Volume,
) -> Observed<Option<AccessPoint>> {
    let id = (volume.source.access_point_id()).filter(|id| names::is_id("fsap-", id));
    let Some((id, token)) = id.zip(token_of(volume)) else {
        return Ok(None);
    };
    let is_own = |it: &AccessPoint| {
        it.was_provisioned_with(&token)
            && (it.provisioned.iter()).any(|it| it.cluster == settings.cluster_name)
    };
    let found = world.access_point(id)?.as_ref().clone();
    Ok(found.filter(|it| !it.state.is_going() && is_own(it)))
}

fn delete(
    world: &World<'_>,
    part: &mut Part<'_>,
    volume: &Volume,
    AccessPoint { id, state, .. }: AccessPoint,
) -> Result<(), Problem> {
    let users = world.volumes_through(&id)?;
    let others = list(users.iter().filter(|it| **it != volume.name));
    if !others.is_empty() {
        let message = format!(
            "It is kept, as the PersistentVolume {others} uses its access point. Delete that one, or set this one's reclaim policy to Retain."
        );
        return Err(Problem::stalled(Reason::VolumeInUse, message));
    }
    if state.is_busy() {
        part.wait(
            Problem::blocked("the access point"),
            AwsRead::AccessPoint { id },
        );
    } else {
        let step = AwsStep::DeleteAccessPoint {
            file_system_id: volume.source.target().unwrap_or_default().to_owned(),
            access_point_id: id,
        };
        part.require(step, None);
    }
    Ok(())
}
