//! Which volumes and claims are ours. Labels get copied along with YAML, so a label is not enough.

use std::sync::Arc;

use efs_operator_crd::{ClaimSpec, VolumeSpec};

use crate::model::facts::{Claim, ClaimRef, Volume};
use crate::model::{Observed, names};
use crate::parts::context::Context;
use crate::parts::target::Target;

/// What exists under the name of one claim of the spec.
pub struct Existing<'a> {
    pub spec: &'a ClaimSpec,
    pub claim: Option<Claim>,
    /// Ours, or one that a renamed object left on our file system, or whichever has our name.
    pub volume: Option<Volume>,
}

impl<'a> Existing<'a> {
    /// For each claim of a volume whose namespace exists.
    pub fn read_all(
        cx: &Context<'_>,
        target: &Target,
        volume: &'a VolumeSpec,
    ) -> Observed<Vec<Self>> {
        let asked: Vec<_> = volume
            .claims
            .iter()
            .map(|spec| Self::read(cx, target, spec))
            .collect();
        asked.into_iter().filter_map(Result::transpose).collect()
    }

    fn read(cx: &Context<'_>, target: &Target, spec: &'a ClaimSpec) -> Observed<Option<Self>> {
        let ClaimSpec {
            namespace, name, ..
        } = spec;
        if !*cx.world.namespace(namespace)? {
            return Ok(None);
        }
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
        Ok(Some(Self {
            spec,
            claim,
            volume,
        }))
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
    let (mut claims, volumes) = (cx.world.claims_of(cx.name)?.to_vec(), own_volumes(cx)?);
    for ClaimRef {
        namespace, name, ..
    } in volumes.iter().filter_map(|it| it.claim.as_ref())
    {
        if claims
            .iter()
            .all(|claim| (&claim.namespace, &claim.name) != (namespace, name))
        {
            claims.extend(cx.world.claim(namespace, name)?.as_ref().clone());
        }
    }
    let mut own = Vec::new();
    for claim in claims {
        let Some(bound_to) = &claim.volume_name else {
            continue;
        };
        // A successor may have taken the volume over, and not yet labelled its claim.
        let has_our_name =
            *bound_to == names::persistent_volume(cx.name, &claim.namespace, &claim.name);
        if volumes.iter().any(|it| it.name == *bound_to)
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
