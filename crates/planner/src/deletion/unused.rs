//! Telling that an object never used the storage under its name, so that its deletion leaves it.

use crate::context::Context;
use crate::file_system::{Target, check_frozen};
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
    // It records a file system before it does anything with one that it found.
    if cx.previous.file_system_id.is_some() {
        return Ok(None);
    }
    match (target, &cx.spec.file_system.id) {
        (None, Some(id)) => {
            return Ok(Some(format!(
                "Nothing is removed, since this object never found {id}."
            )));
        }
        (Some(target), _)
            if target.ours && (target.predates(cx) || check_frozen(cx, target).is_err()) =>
        {
            return never_used(target.id());
        }
        _ => {}
    }
    for volume in volumes::own_volumes(cx)? {
        if let Some(id) = volume
            .source
            .target()
            .filter(|id| Some(*id) != target.map(Target::id))
            && cx
                .world
                .file_system(id)?
                .iter()
                .any(|it| !it.state.is_going())
        {
            return never_used(id);
        }
    }
    Ok(None)
}
