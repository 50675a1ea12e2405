//! Removing claims and their PersistentVolumes.

use std::collections::BTreeSet;

use super::ownership::{own_claims, own_volumes};
use crate::model::facts::{Claim, Volume};
use crate::model::words::list;
use crate::model::{KubeRead, KubeStep, Observed};
use crate::parts::context::Context;
use crate::parts::part::{Gate, Part};
use crate::status::{Problem, Reason};

/// Removes our claims and volumes, but for those of the `kept` namespaces and names.
pub fn remove_others(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    kept: &BTreeSet<(&str, &str)>,
) -> Observed<()> {
    let mut claims = own_claims(cx)?;
    claims.retain(|claim| !kept.contains(&(&claim.namespace, &claim.name)));
    for claim in &claims {
        remove_claim_when_unused(cx, part, claim, None)?;
    }
    for volume in own_volumes(cx)? {
        if volume
            .claim
            .as_ref()
            .is_some_and(|held| !kept.contains(&(&held.namespace, &held.name)))
        {
            let is_held = claims
                .iter()
                .any(|claim| claim.volume_name.as_ref() == Some(&volume.name));
            remove_volume(part, &volume, is_held.then_some("its claim to go"));
        }
    }
    Ok(())
}

pub fn remove_claim_when_unused(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    claim: &Claim,
    gate: Gate<'_>,
) -> Observed<()> {
    let Claim {
        namespace, name, ..
    } = claim;
    let pods = cx.world.claim_users(namespace, name)?;
    if !pods.is_empty() {
        let message = format!(
            "The claim {namespace}/{name} must be removed or replaced, which leaves its files. Stop the pods that use it: {}.",
            list(pods.iter())
        );
        let read = KubeRead::ClaimUsers {
            namespace: namespace.clone(),
            name: name.clone(),
        };
        part.wait(Problem::retrying(Reason::VolumeInUse, message), read);
    }
    remove_claim(
        part,
        claim,
        gate.or((!pods.is_empty()).then_some("its pods to stop")),
    );
    Ok(())
}

pub fn remove_claim(part: &mut Part<'_>, claim: &Claim, gate: Gate<'_>) {
    let Claim {
        namespace,
        name,
        version,
        ..
    } = claim.clone();
    if claim.deleting {
        part.problems.push(Problem::working(
            Reason::Updating,
            format!("Kubernetes is removing the claim {namespace}/{name}."),
        ));
    } else {
        part.adjust(
            KubeStep::DeleteClaim {
                namespace,
                name,
                version,
            },
            gate,
        );
    }
}

pub fn remove_volume(part: &mut Part<'_>, volume: &Volume, gate: Gate<'_>) {
    if volume.deleting {
        part.problems.push(Problem::working(
            Reason::Updating,
            format!(
                "Kubernetes is removing the PersistentVolume {}.",
                volume.name
            ),
        ));
    } else {
        part.adjust(
            KubeStep::DeleteVolume {
                name: volume.name.clone(),
                version: volume.version.clone(),
            },
            gate,
        );
    }
}
