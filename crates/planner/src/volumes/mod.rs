//! Fixed volumes: an access point each, and a bound claim wherever the spec asks for one.

mod access_points;
mod claims;
mod nesting;
mod ownership;
mod removal;

use std::collections::BTreeSet;

pub use access_points::own_access_points;
use efs_operator_crd::{EfsStorageStatus, VolumeStatus};
pub use ownership::{is_own_volume, own_claims, own_volumes};
pub use removal::{remove_claim, remove_volume};

use crate::context::Context;
use crate::file_system::Target;
use crate::observed::Claim;
use crate::part::{Gate, Part};
use crate::{Problem, Reason};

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
    let creation_gate = target.gate().or(gate.filter(|_| !target.ours));

    status.volumes.clear();
    let mut in_use = BTreeSet::new();
    let mut claimed = BTreeSet::new();
    for volume in &cx.spec.volumes {
        let access_point =
            access_points::converge(cx, part, target, volume, &access_points, creation_gate);
        in_use.extend(access_point.map(|(found, _)| found.id.as_str()));
        let usable = access_point.filter(|(found, _)| found.state.is_usable());
        status
            .volumes
            .extend(usable.map(|(found, details)| VolumeStatus {
                name: volume.name.clone(),
                access_point_id: found.id.clone(),
                access_point_arn: details.arn.clone(),
            }));
        let usable_id = usable.map(|(found, _)| found.id.as_str());
        for claim in &volume.claims {
            let (namespace, name) = (claim.namespace.as_str(), claim.name.as_str());
            if claimed.insert((namespace, name)) {
                part.section(|part| claims::converge(cx, part, target, claim, usable_id, gate));
            } else {
                part.stall(
                    Reason::ClaimConflict,
                    format!(
                        "Two volumes ask for the claim {namespace}/{name}. Rename one of them."
                    ),
                );
            }
        }
    }
    removal::remove_others(cx, part, &claimed)?;
    for unwanted in own_access_points(cx, &access_points)
        .filter(|found| !found.state.is_going() && !in_use.contains(found.id.as_str()))
    {
        access_points::remove(cx, part, target, unwanted)?;
    }
    Ok(())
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
                .is_ok_and(|exists| *exists)
    })?;
    Some(format!("The claim {}/{}", claim.namespace, claim.name))
}
