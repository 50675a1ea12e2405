//! Which volumes and claims are ours. Labels get copied along with YAML, so a label is not enough.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use efs_operator_crd::{ClaimSpec, VolumeSpec};

use super::selection::selected_claims;
use crate::model::facts::{Claim, ClaimRef, Volume};
use crate::model::{Observed, names};
use crate::parts::context::Context;
use crate::parts::target::Target;

/// What exists under the name of one claim of the spec.
pub struct Existing {
    pub spec: ClaimSpec,
    /// It is of `selectedClaims`.
    pub is_selected: bool,
    pub claim: Option<Claim>,
    /// Ours, or one that a renamed object left on our file system, or whichever has our name.
    pub volume: Option<Volume>,
}

impl Existing {
    /// For each claim of a volume whose namespace exists. A selected one that cannot be read is
    /// left out, and so left alone.
    pub fn read_all(cx: &Context<'_>, target: &Target, volume: &VolumeSpec) -> Observed<Vec<Self>> {
        let read_listed = |spec: &ClaimSpec| match *cx.world.namespace(&spec.namespace)? {
            Some(_) => Self::read(cx, target, spec.clone(), false).map(Some),
            None => Ok(None),
        };
        let listed = Vec::from_iter(volume.claims.iter().map(read_listed));
        let selected = Self::read_selected(cx, target, volume);
        let listed = listed.into_iter().filter_map(Result::transpose);
        let mut all = listed.collect::<Observed<Vec<_>>>()?;
        all.extend(selected?);
        Ok(all)
    }

    /// There may be thousands, so two lists stand for all that are in place.
    fn read_selected(
        cx: &Context<'_>,
        target: &Target,
        volume: &VolumeSpec,
    ) -> Observed<Vec<Self>> {
        let specs = selected_claims(cx, volume)?;
        if specs.is_empty() {
            return Ok(Vec::new());
        }
        let (claims, volumes) = (cx.world.claims_of(cx.name), cx.world.volumes_of(cx.name));
        let (claims, volumes) = (claims?, volumes?);
        let claims = BTreeMap::from_iter(claims.iter().map(|it| ((&it.namespace, &it.name), it)));
        let volumes = BTreeMap::from_iter(volumes.iter().map(|it| (&it.name, it)));
        let read = |spec: ClaimSpec| {
            let usual = names::persistent_volume(cx.name, &spec.namespace, &spec.name);
            let claim = claims.get(&(&spec.namespace, &spec.name)).copied().cloned();
            match (claim, volumes.get(&usual).copied().cloned()) {
                (claim @ Some(_), volume @ Some(_)) => Some(Self {
                    spec,
                    is_selected: true,
                    claim,
                    volume,
                }),
                _ => Self::read(cx, target, spec, true).ok(),
            }
        };
        Ok(specs.into_iter().filter_map(read).collect())
    }

    fn read(
        cx: &Context<'_>,
        target: &Target,
        spec: ClaimSpec,
        is_selected: bool,
    ) -> Observed<Self> {
        let ClaimSpec {
            namespace, name, ..
        } = &spec;
        let usual = cx
            .world
            .volume(&names::persistent_volume(cx.name, namespace, name));
        let claim = Arc::unwrap_or_clone(cx.world.claim(namespace, name)?);
        let mut volume = Arc::unwrap_or_clone(usual?);
        if volume.is_none() {
            let labelled = cx.world.volumes_of(cx.name)?;
            volume = (labelled
                .iter()
                .find(|it| it.is_for(namespace, name) && is_own_volume(cx, it)))
            .cloned();
        }
        if volume.is_none()
            && let Some(bound_to) = claim.as_ref().and_then(|it| it.volume_name.as_ref())
            && let Some(other) = &*cx.world.volume(bound_to)?
            && other.source.target() == Some(target.id())
            && is_left_behind(cx, other)?
        {
            volume = Some(other.clone());
        }
        Ok(Self {
            spec,
            is_selected,
            claim,
            volume,
        })
    }

    pub fn reference(&self) -> ClaimRef {
        ClaimRef {
            namespace: self.spec.namespace.clone(),
            name: self.spec.name.clone(),
            uid: self.claim.as_ref().map(|it| it.version.uid.clone()),
        }
    }

    pub fn access_point_id(&self) -> Option<&str> {
        self.volume.as_ref()?.source.access_point_id()
    }
}

/// Whether the operator made it for an object that this one may succeed.
fn is_left_behind(cx: &Context<'_>, volume: &Volume) -> Observed<bool> {
    match volume.keeper().or(volume.maker()) {
        Some(other) => cx.may_succeed(other),
        None => Ok(false),
    }
}

pub fn is_own_volume(cx: &Context<'_>, volume: &Volume) -> bool {
    volume.keeper() == Some(cx.name)
}

pub fn own_volumes(cx: &Context<'_>) -> Observed<Vec<Volume>> {
    let labelled = cx.world.volumes_of(cx.name)?;
    Ok(labelled
        .iter()
        .filter(|volume| is_own_volume(cx, volume))
        .cloned()
        .collect())
}

/// Those with our label, and those that hold one of our volumes and have lost the label.
pub fn own_claims(cx: &Context<'_>) -> Observed<Vec<Claim>> {
    let (labelled, volumes) = (cx.world.claims_of(cx.name)?, own_volumes(cx)?);
    let known = BTreeSet::from_iter(labelled.iter().map(|it| (&it.namespace, &it.name)));
    let unlabelled: Vec<_> = (volumes.iter().filter_map(|it| it.claim.as_ref()))
        .filter(|it| !known.contains(&(&it.namespace, &it.name)))
        .map(|it| cx.world.claim(&it.namespace, &it.name))
        .collect();
    let mut claims = labelled.to_vec();
    for claim in unlabelled {
        claims.extend(claim?.as_ref().clone());
    }
    let volumes = BTreeSet::from_iter(volumes.iter().map(|it| &it.name));
    let mut own = Vec::new();
    for claim in claims {
        let Some(bound_to) = &claim.volume_name else {
            continue;
        };
        // A successor may have taken the volume over, and not yet labelled its claim.
        let has_our_name =
            *bound_to == names::persistent_volume(cx.name, &claim.namespace, &claim.name);
        if volumes.contains(bound_to)
            || (has_our_name
                && cx
                    .world
                    .volume(bound_to)?
                    .iter()
                    .all(|it| it.keeper().is_none()))
        {
            own.push(claim);
        }
    }
    Ok(own)
}
