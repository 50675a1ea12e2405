//! A pre-bound PersistentVolume and its claim. Neither is ever taken from a running pod.

use efs_operator_crd::ClaimSpec;

use super::ownership::{Existing, is_own_volume};
use super::removal::{pods_of, remove_claim_when_unused, remove_volume};
use super::size;
use crate::model::facts::{Claim, ClaimRef, Volume, VolumeSource};
use crate::model::words::list;
use crate::model::{FixedVolume, KubeStep, Observed, names};
use crate::parts::context::Context;
use crate::parts::part::{Gate, NEW_ACCESS_POINT, Part};
use crate::parts::target::Target;
use crate::status::{Problem, Reason, WarningReason};

/// `access_point_id` is `None` until the volume's access point is available.
pub fn converge(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: &Target,
    existing: &Existing,
    access_point_id: Option<&str>,
    gate: Gate<'_>,
) -> Result<(), Problem> {
    let (spec, claim, volume) = (
        &existing.spec,
        existing.claim.as_ref(),
        existing.volume.as_ref(),
    );
    let ClaimSpec {
        namespace, name, ..
    } = spec;
    let volume_name = volume.map_or_else(
        || names::persistent_volume(cx.name, namespace, name),
        |it| it.name.clone(),
    );
    if let Some(claim) = claim.filter(|it| it.volume_name.as_ref() != Some(&volume_name)) {
        if existing.is_selected {
            let message = format!(
                "The EfsStorage {} would make the claim {namespace}/{name}, but this one has that name. Rename it. To replace it instead, first set its volume's reclaim policy to Retain, which keeps its files.",
                cx.name
            );
            return Err(Problem::stalled(Reason::ClaimConflict, message));
        }
        part.problems.push(conflict(
            cx,
            &format!("The claim {namespace}/{name}"),
            claim.volume_name.as_deref(),
        )?);
        return Ok(());
    }
    // Only its name is ours, once a successor has taken it over.
    if let Some(other) = volume.and_then(Volume::keeper).filter(|it| *it != cx.name)
        && !cx.may_succeed(other)?
    {
        part.problems.push(conflict(
            cx,
            &format!("The claim {namespace}/{name}"),
            Some(&volume_name),
        )?);
        return Ok(());
    }

    let gate = gate.or(access_point_id.is_none().then_some("the access point"));
    let mut wanted = wanted_volume(cx, target, spec, volume_name, access_point_id);
    wanted.named_after = volume
        .and_then(Volume::maker)
        .filter(|it| *it != cx.name)
        .map(str::to_owned);
    wanted.is_selected = existing.is_selected;
    wanted.claim.uid = claim.map(|claim| claim.version.uid.clone());
    let bytes = match claim {
        Some(claim) => claim.bytes,
        // No watch has the limits, so they are read only once the claim can be made.
        None if gate.is_some() => 0,
        None => size::within(&cx.world.claim_sizes(namespace)?),
    };
    wanted.bytes = bytes.max(volume.map_or(0, |it| it.bytes));
    let create_claim = KubeStep::CreateClaim {
        namespace: namespace.clone(),
        name: name.clone(),
        storage: cx.name.to_owned(),
        volume_name: wanted.name.clone(),
        bytes,
    };
    let volume_gate = match volume {
        None => {
            part.require(KubeStep::CreateVolume { volume: wanted }, gate);
            Some("its PersistentVolume")
        }
        Some(_) if access_point_id.is_none() => gate,
        Some(volume) if volume.maker().is_some() && !is_own_volume(cx, volume) => {
            take_over(part, wanted, volume)
        }
        Some(volume) => converge_volume(cx, part, wanted, volume, claim, gate)?,
    };
    match claim {
        None => drop(part.require(create_claim, gate.or(volume_gate))),
        Some(claim) => keep_claim(cx, part, claim)?,
    }
    Ok(())
}

fn conflict(cx: &Context<'_>, what: &str, volume: Option<&str>) -> Observed<Problem> {
    let volume = volume
        .map(|name| cx.world.volume(name))
        .transpose()?
        .unwrap_or_default();
    let message = match volume.as_ref().as_ref().and_then(Volume::keeper) {
        Some(other) => format!(
            "{what} belongs to the EfsStorage {other}. Choose another claim name in volumes. If this object replaces {other}, it takes the claim over once it has the same fileSystem.id and {other} is deleted."
        ),
        None => format!(
            "{what} was made by someone else. Choose another claim name in volumes. To replace it instead, first set its volume's reclaim policy to Retain, which keeps its files."
        ),
    };
    Ok(Problem::stalled(Reason::ClaimConflict, message))
}

/// In place, so that its pods run on. Whatever else differs is seen to once it is ours.
fn take_over(part: &mut Part<'_>, wanted: FixedVolume, actual: &Volume) -> Gate<'static> {
    let volume = FixedVolume {
        mount_options: actual.mount_options.clone(),
        ..wanted
    };
    let step = KubeStep::UpdateVolume {
        volume,
        version: actual.version.clone(),
    };
    part.require(step, None).note =
        Some("it is taken over from the object's earlier name, with its files".to_owned());
    Some("its PersistentVolume")
}

fn wanted_volume(
    cx: &Context<'_>,
    target: &Target,
    spec: &ClaimSpec,
    name: String,
    access_point_id: Option<&str>,
) -> FixedVolume {
    let access_point_id = access_point_id.unwrap_or(NEW_ACCESS_POINT);
    FixedVolume {
        name,
        storage: cx.name.to_owned(),
        named_after: None,
        is_selected: false,
        handle: format!("{}::{access_point_id}", target.id()),
        bytes: 0,
        read_only: spec.read_only(),
        mount_options: Vec::from_iter(spec.read_only().then(|| "ro".to_owned())),
        zone: target.file_system.zone.clone(),
        claim: ClaimRef {
            namespace: spec.namespace.clone(),
            name: spec.name.clone(),
            uid: None,
        },
    }
}

/// Gives what a new claim must wait for. A claim that comes too early stays Pending for a while.
fn converge_volume(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    wanted: FixedVolume,
    actual: &Volume,
    claim: Option<&Claim>,
    gate: Gate<'_>,
) -> Result<Gate<'static>, Problem> {
    let name = &actual.name;
    let is_outdated = actual.source != VolumeSource::from_handle(&wanted.handle, &[])
        || actual.read_only != wanted.read_only;
    if is_outdated && actual.storage.as_deref() != Some(cx.name) {
        return Err(conflict(cx, &format!("The PersistentVolume {name}"), None)?);
    }
    if !is_outdated
        && actual.deleting
        && !pods_of(cx, &wanted.claim.namespace, &wanted.claim.name)?.is_empty()
    {
        part.warn(
            WarningReason::VolumeTerminating,
            format!(
                "Someone deleted the PersistentVolume {name}. It is replaced once no pod uses it."
            ),
        );
        return Ok(None);
    }
    if is_outdated || actual.deleting {
        if let Some(claim) = claim {
            remove_claim_when_unused(cx, part, claim, gate)?;
        }
        remove_volume(part, actual, gate.or(claim.map(|_| "its claim to go")));
        part.require(
            KubeStep::CreateVolume { volume: wanted },
            Some("the old PersistentVolume to go"),
        );
        return Ok(Some("its PersistentVolume"));
    }
    if is_in_order(actual, &wanted) {
        return Ok(None);
    }
    part.adjust(
        KubeStep::UpdateVolume {
            volume: wanted,
            version: actual.version.clone(),
        },
        None,
    );
    Ok(Some("its PersistentVolume"))
}

/// As to all that can be edited.
fn is_in_order(actual: &Volume, wanted: &FixedVolume) -> bool {
    // Without a uid it is merely reserved, and the binder fills that in.
    let is_reserved = |held: &ClaimRef| {
        (&held.namespace, &held.name) == (&wanted.claim.namespace, &wanted.claim.name)
            && (held.uid.is_none() || held.uid == wanted.claim.uid)
    };
    let options = actual.mount_options.iter();
    actual.claim.as_ref().is_some_and(is_reserved)
        && actual.retained
        && actual.is_selected == wanted.is_selected
        && actual.bytes >= wanted.bytes
        && options
            .filter(|it| !FixedVolume::tolerates(it))
            .eq(&wanted.mount_options)
        && actual.storage.as_ref() == Some(&wanted.storage)
}

fn keep_claim(cx: &Context<'_>, part: &mut Part<'_>, claim: &Claim) -> Observed<()> {
    let Claim {
        namespace,
        name,
        version,
        ..
    } = claim;
    if claim.deleting {
        let held = match list(pods_of(cx, namespace, name)?) {
            pods if pods.is_empty() => pods,
            pods => format!(" Delete {pods}."),
        };
        let message = format!(
            "The claim {namespace}/{name} is being deleted. It comes back, with the same files, once no pod uses it.{held}"
        );
        part.problems
            .push(Problem::retrying(Reason::VolumeInUse, message));
        return Ok(());
    }
    if claim.storage.as_deref() != Some(cx.name) {
        part.adjust(
            KubeStep::LabelClaim {
                namespace: namespace.clone(),
                name: name.clone(),
                version: version.clone(),
                storage: cx.name.to_owned(),
            },
            None,
        );
    }
    if !claim.bound {
        part.problems.push(Problem::working(
            Reason::Updating,
            format!("Kubernetes is binding the claim {namespace}/{name}."),
        ));
    }
    Ok(())
}
