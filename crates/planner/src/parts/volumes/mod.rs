//! Fixed volumes: an access point each, and a bound claim wherever the spec asks for one.

mod access_points;
mod claims;
mod moves;
mod nesting;
mod ownership;
mod removal;
mod selection;
mod size;
mod temporary;

use std::collections::BTreeSet;

pub use access_points::own_access_points;
use efs_operator_crd::{EfsStorageStatus, VolumeSpec, VolumeStatus};
use ownership::Existing;
pub use ownership::{is_own_volume, own_claims, own_volumes};
pub use removal::{pods_of, remove_claim, remove_volume};
pub use selection::selected_claims;
pub use temporary::remove_expired;

use super::context::Context;
use super::hold::{hold, is_forced};
use super::part::{Gate, Part};
use super::target::Target;
use crate::model::Observed;
use crate::model::facts::Claim;
use crate::model::words::list;
use crate::status::conditions::PartCondition;
use crate::status::{Problem, Reason, WarningReason};

pub fn condition(cx: &Context<'_>) -> PartCondition {
    PartCondition {
        type_: "VolumesReady",
        when_ready: (!cx.spec.volumes.is_empty()).then(|| "Every volume is in place.".to_owned()),
    }
}

pub fn plan(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: &Target,
    gate: Gate<'_>,
    status: &mut EfsStorageStatus,
) -> Result<(), Problem> {
    nesting::warn(cx, part);
    let access_points = target.access_points(cx)?;
    // Nothing is put on a borrowed file system until it is known to be of use.
    let creation_gate = target.opening_gate().or(gate.filter(|_| !target.ours));
    let asked: Vec<_> = cx
        .spec
        .volumes
        .iter()
        .map(|it| Existing::read_all(cx, target, it))
        .collect();
    let existing = asked.into_iter().collect::<Observed<Vec<_>>>()?;
    let selected = cx.spec.volumes.iter().map(|it| selected_claims(cx, it));
    let selected = selected.collect::<Observed<Vec<_>>>()?;

    let (mut described, mut in_use, mut claimed) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    let mut absent = BTreeSet::new();
    for (volume, claims) in cx.spec.volumes.iter().zip(&existing) {
        let held = moves::find(cx, target, volume, claims)?.and_then(|why| hold(cx, part, &why));
        let serving = access_points::find(cx, target, volume, claims, &access_points)?;
        access_points::converge(cx, part, target, volume, serving, held.or(creation_gate))?;
        in_use.extend(serving.map(|(found, _)| found.id.as_str()));
        let usable = serving.filter(|(found, _)| found.state.is_usable());
        described.extend(usable.map(|(found, details)| VolumeStatus {
            name: volume.name.clone(),
            access_point_id: found.id.clone(),
            access_point_arn: details.arn.clone(),
        }));
        let usable_id = usable.map(|(found, _)| found.id.as_str());
        for claim in &volume.claims {
            let (namespace, name) = (claim.namespace.as_str(), claim.name.as_str());
            match claims.iter().find(|it| it.spec == *claim) {
                _ if !claimed.insert((namespace, name)) => part.stall(
                    Reason::ClaimConflict,
                    format!(
                        "Two volumes ask for the claim {namespace}/{name}. Rename one of them."
                    ),
                ),
                Some(existing) => {
                    _ = part.section(|part| {
                        claims::converge(cx, part, target, existing, usable_id, held.or(gate))
                    })
                }
                None => _ = absent.insert(namespace),
            }
        }
        for existing in claims.iter().filter(|it| it.is_selected) {
            part.aside(existing.reference(), |part| {
                claims::converge(cx, part, target, existing, usable_id, held.or(gate))
            });
        }
    }
    claimed.extend((selected.iter().flatten()).map(|it| (&*it.namespace, &*it.name)));
    warn_of_namespaces(part, &absent);
    status.volumes = described;
    removal::remove_others(cx, part, &claimed)?;
    selection::warn(part);
    for unwanted in own_access_points(cx, &access_points)
        .filter(|found| !found.state.is_going() && !in_use.contains(found.id.as_str()))
    {
        access_points::remove(cx, part, target, unwanted)?;
    }
    Ok(())
}

fn warn_of_namespaces(part: &mut Part<'_>, absent: &BTreeSet<&str>) {
    let names = list(absent);
    let message = match absent.len() {
        0 => return,
        1 => format!("The namespace {names} does not exist; its claims appear when it does."),
        _ => format!("The namespaces {names} do not exist; their claims appear when they do."),
    };
    part.warn(WarningReason::NamespaceMissing, message);
}

/// Whether a claim is held back from moving, or that cannot be told.
pub fn is_held(cx: &Context<'_>, target: &Target) -> bool {
    let moves = |volume| {
        let claims = Existing::read_all(cx, target, volume)?;
        moves::find(cx, target, volume, &claims)
    };
    !is_forced(cx)
        && cx
            .spec
            .volumes
            .iter()
            .any(|volume| moves(volume) != Ok(None))
}

pub fn access_point_id(
    cx: &Context<'_>,
    target: &Target,
    volume: &VolumeSpec,
) -> Observed<Option<String>> {
    let (all, claims) = (
        target.access_points(cx)?,
        Existing::read_all(cx, target, volume)?,
    );
    Ok(access_points::find(cx, target, volume, &claims, &all)?.map(|(found, _)| found.id.clone()))
}

/// A claim that should exist and is seen not to.
pub fn missing(cx: &Context<'_>) -> Option<String> {
    let existing = own_claims(cx).ok()?;
    let mut wanted = cx.spec.volumes.iter().flat_map(|volume| &volume.claims);
    let claim = wanted.find(|wanted| {
        let is_it =
            |claim: &Claim| claim.namespace == wanted.namespace && claim.name == wanted.name;
        !existing.iter().any(is_it)
            && cx
                .world
                .namespace(&wanted.namespace)
                .is_ok_and(|it| it.is_some())
    })?;
    Some(format!("The claim {}/{}", claim.namespace, claim.name))
}
