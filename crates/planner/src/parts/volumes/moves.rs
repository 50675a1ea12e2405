//! Noticing that a claim would move to another directory, where its pods would find no files.

use efs_operator_crd::VolumeSpec;

use super::access_points::is_tagged_for;
use super::ownership::Existing;
use crate::model::Observed;
use crate::model::facts::State;
use crate::parts::context::Context;
use crate::parts::target::Target;

/// The cause and the cure, if one of the volume's claims would.
pub fn find(
    cx: &Context<'_>,
    target: &Target,
    spec: &VolumeSpec,
    claims: &[Existing],
) -> Observed<Option<String>> {
    for existing in claims {
        let Some(volume) = existing.volume.as_ref().filter(|it| it.maker().is_some()) else {
            continue;
        };
        let claim = format!(
            "The claim {}/{}",
            existing.spec.namespace, existing.spec.name
        );
        if let Some(other) = volume.source.target().filter(|id| *id != target.id()) {
            // From one that is lost or has failed, moving is the recovery.
            let found = cx.world.file_system(other)?;
            if found
                .iter()
                .any(|it| !it.state.is_going() && it.state != State::Error)
            {
                return Ok(Some(format!(
                    "{claim} has its files on {other}, and would move to {}. To keep them, apply this object afresh with fileSystem.id: {other}.",
                    target.id()
                )));
            }
            continue;
        }
        let access_points = target.access_points(cx)?;
        let present = access_points
            .iter()
            .find(|it| Some(it.id.as_str()) == existing.access_point_id());
        let serves = |volume: &VolumeSpec| {
            let mut details = present.iter().flat_map(|it| &it.details);
            details.any(|it| is_tagged_for(cx, it, volume))
        };
        // A namespace with new labels must lose the other volume's files.
        let mut others = cx.spec.volumes.iter().filter(|it| it.name != spec.name);
        if existing.is_selected && others.any(serves) {
            continue;
        }
        let (name, path) = (&spec.name, spec.path());
        if let Some(old) = present
            .and_then(|it| it.directory())
            .map(|it| &it.path)
            .filter(|it| **it != path)
        {
            let cure = match spec.path {
                None => format!("write `path: {old}` in the volume {name}"),
                Some(_) => format!("list it under a volume with `path: {old}`"),
            };
            return Ok(Some(format!(
                "{claim} has its files in {old}, and would move to {path}. To keep them, {cure}."
            )));
        }
    }
    Ok(None)
}
