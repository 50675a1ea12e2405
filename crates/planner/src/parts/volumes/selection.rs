//! The claims that `selectedClaims` gives to namespaces. Tenants can get in their way, so no trouble
//! with one makes the object less than Ready.

use std::collections::BTreeSet;

use efs_operator_crd::{ClaimSpec, VolumeSpec};

use crate::model::Observed;
use crate::model::words::list;
use crate::parts::context::Context;
use crate::parts::part::Part;
use crate::status::WarningReason;

/// Where volumes ask for the same claim, one that lists it wins, and then the first.
pub fn selected_claims(cx: &Context<'_>, volume: &VolumeSpec) -> Observed<Vec<ClaimSpec>> {
    if volume.selected_claims.is_empty() {
        return Ok(Vec::new());
    }
    let volumes = &cx.spec.volumes;
    let listed: BTreeSet<_> = (volumes.iter().flat_map(|it| &it.claims))
        .map(|it| (&it.namespace, &it.name))
        .collect();
    let namespaces = cx.world.namespaces()?;
    let selected = namespaces.iter().filter_map(|namespace| {
        let claim_of = |it: &VolumeSpec| it.selected_claim(&namespace.name, &namespace.labels);
        let claim = claim_of(volume)?;
        let earlier = volumes.iter().take_while(|it| it.name != volume.name);
        let is_taken = listed.contains(&(&claim.namespace, &claim.name))
            || earlier.filter_map(claim_of).any(|it| it.name == claim.name);
        (!is_taken).then_some(claim)
    });
    Ok(selected.collect())
}

pub fn warn(part: &mut Part<'_>) {
    let claims = part.claim_notices.iter();
    let claims = list(claims.map(|(it, _)| format!("{}/{}", it.namespace, it.name)));
    if let Some((_, first)) = part.claim_notices.first() {
        let message = format!(
            "The selected claim {claims} is not as the spec says. An Event in each namespace says why, such as: {}",
            first.message
        );
        part.warn(WarningReason::SelectedClaimsBlocked, message);
    }
}
