//! Telling that an object never used the storage under its name, so that its deletion leaves it.

use crate::context::Context;
use crate::file_system::{Target, check_frozen};
use crate::observed::State;
use crate::{Problem, Reason, volumes};

/// Why nothing is removed, if so. `target` is the file system that the object would have used.
pub fn reason_to_keep(
    cx: &Context<'_>,
    target: Option<&Target>,
) -> Result<Option<String>, Problem> {
    let never_used = |id: &str| {
        Ok(Some(format!(
            "{id} is kept, with its volumes, since this object never used it."
        )))
    };
    if let Some(target) = target.filter(|it| it.ours) {
        let mount_targets = target.mount_targets(cx)?;
        if let Some(mount_target) = mount_targets.first() {
            match cx.vpc_id() {
                Ok(vpc_id) if vpc_id == mount_target.vpc_id => {}
                Err(problem) if problem.reason != Reason::ClusterNotFound => return Err(problem),
                _ => return never_used(target.id()),
            }
        }
    }
    for volume in volumes::own_volumes(cx)? {
        let other = volume
            .source
            .target()
            .filter(|id| Some(*id) != target.map(Target::id));
        if let Some(id) = other
            && let Some(found) = &*cx.world.file_system(id)?
            && !found.state.is_going()
            && found.state != State::Error
        {
            return never_used(id);
        }
    }
    // It records a file system before it does anything with one that it found.
    let is_recorded = cx.previous.file_system_id.is_some();
    match (target, &cx.spec.file_system.id) {
        (None, Some(id)) if !is_recorded => Ok(Some(format!(
            "Nothing is removed, since this object never found {id}."
        ))),
        (Some(target), _) if target.ours => {
            let could_mount = is_recorded && !cx.previous.mount_targets.is_empty();
            let never_matched = !is_recorded && check_frozen(cx, target).is_err();
            match never_matched || (target.predates(cx) && !could_mount) {
                true => never_used(target.id()),
                false => Ok(None),
            }
        }
        _ => Ok(None),
    }
}
