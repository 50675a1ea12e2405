//! Removing the temporary access point of a command that was killed. It reaches every file, as root.

use jiff::Timestamp;

use super::removal::{remove_claim, remove_volume};
use crate::model::facts::{AccessPoint, ClaimUser, Volume};
use crate::model::{AwsStep, Observed, names};
use crate::parts::context::Context;
use crate::parts::part::Part;
use crate::parts::target::Target;

pub fn remove_expired(cx: &Context<'_>, part: &mut Part<'_>, target: &Target) -> Observed<()> {
    let all = target.access_points(cx)?;
    for found in all.iter().filter(|it| !it.state.is_busy()) {
        if expiry(cx, found).is_none_or(|time| cx.now < time) {
            continue;
        }
        let volumes = cx.world.volumes_on(target.id())?;
        let through = (volumes.iter()).filter(|it| it.source.access_point_id() == Some(&found.id));
        let through = Vec::from_iter(through);
        let uses = through.iter().map(|it| is_used(cx, it));
        if uses.collect::<Observed<Vec<_>>>()?.contains(&true) {
            continue;
        }
        let before = part.steps.len();
        for volume in through.into_iter().filter(|it| !it.deleting) {
            remove_with_claim(cx, part, volume)?;
        }
        // It goes last, as only it leads here.
        let gate = (part.steps.len() > before).then_some("its volume to go");
        let step = AwsStep::DeleteAccessPoint {
            file_system_id: target.id().to_owned(),
            access_point_id: found.id.clone(),
        };
        part.adjust(step, gate);
    }
    Ok(())
}

fn expiry(cx: &Context<'_>, found: &AccessPoint) -> Option<Timestamp> {
    let tags = &found.details.as_ref()?.tags;
    let is_ours =
        found.is_temporary() && names::belongs_to_cluster(tags, &cx.settings.cluster_name);
    tags.get(names::EXPIRES_TAG)
        .filter(|_| is_ours)?
        .parse()
        .ok()
}

fn is_used(cx: &Context<'_>, volume: &Volume) -> Observed<bool> {
    let Some(claim) = (volume.claim.as_ref()).filter(|_| names::is_temporary(&volume.name)) else {
        return Ok(true);
    };
    let uses = |pod: &ClaimUser| !pod.has_finished && pod.claims.contains(&claim.name);
    Ok(cx.world.claim_users(&claim.namespace)?.iter().any(uses))
}

fn remove_with_claim(cx: &Context<'_>, part: &mut Part<'_>, volume: &Volume) -> Observed<()> {
    if let Some(reference) = &volume.claim
        && let Some(claim) = &*cx.world.claim(&reference.namespace, &reference.name)?
        && claim.volume_name.as_ref() == Some(&volume.name)
        && !claim.deleting
    {
        remove_claim(part, claim, None);
    } else {
        remove_volume(part, volume, None);
    }
    Ok(())
}
