//! Which volumes and claims are ours. Labels get copied along with YAML, so a label is not enough.

use crate::context::Context;
use crate::observed::{Claim, ClaimRef, Volume};
use crate::{Observed, names};

pub fn is_own_volume(cx: &Context<'_>, volume: &Volume) -> bool {
    volume.maker() == Some(cx.name)
}

pub fn is_own_claim(cx: &Context<'_>, claim: &Claim) -> bool {
    claim.volume_name
        == Some(names::persistent_volume(
            cx.name,
            &claim.namespace,
            &claim.name,
        ))
}

pub fn own_volumes(cx: &Context<'_>) -> Observed<Vec<Volume>> {
    Ok(cx
        .world
        .volumes_of(cx.name)?
        .iter()
        .filter(|volume| is_own_volume(cx, volume))
        .cloned()
        .collect())
}

/// Those with our label, and those that hold one of our volumes and have lost the label.
pub fn own_claims(cx: &Context<'_>) -> Observed<Vec<Claim>> {
    let mut claims = cx.world.claims_of(cx.name)?.to_vec();
    for ClaimRef {
        namespace, name, ..
    } in own_volumes(cx)?
        .into_iter()
        .filter_map(|volume| volume.claim)
    {
        if claims
            .iter()
            .all(|claim| (&claim.namespace, &claim.name) != (&namespace, &name))
        {
            claims.extend(cx.world.claim(&namespace, &name)?.as_ref().clone());
        }
    }
    claims.retain(|claim| is_own_claim(cx, claim));
    Ok(claims)
}
