//! Telling that an object never used the storage under its name, so that its deletion leaves it.

use crate::model::facts::State;
use crate::parts::context::Context;
use crate::parts::file_system::{check_frozen, other_with_our_tags};
use crate::parts::target::Target;
use crate::parts::volumes;
use crate::status::{Problem, Reason};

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
        (Some(target), _) if !is_recorded => {
            other_with_our_tags(cx, target.id())?.map_or(Ok(None), |id| never_used(&id))
        }
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::facts::FileSystem;
    use crate::model::{AwsRead, Fact, KubeRead};
    use crate::parts::tags;
    use crate::parts::testing::outline;

    #[test]
    fn an_older_file_system_is_kept_unless_the_status_shows_that_it_could_be_mounted() {
        let mount_target = json!({"id": "fsmt-1", "availabilityZone": "a", "subnetId": "subnet-1", "state": "available"});
        let used = json!({"fileSystemId": "fs-1", "mountTargets": [mount_target]});
        for (year, status, is_kept) in [
            (2025, json!({}), true),
            (2025, json!({"fileSystemId": "fs-1"}), true),
            (2025, used, false),
            (2027, json!({}), false),
        ] {
            let facts = vec![
                (
                    AwsRead::MountTargets {
                        file_system_id: "fs-1".into(),
                    }
                    .into(),
                    Fact::MountTargets(Default::default()),
                ),
                (
                    KubeRead::VolumesOf {
                        storage: "shared".into(),
                    }
                    .into(),
                    Fact::VolumesOf(Default::default()),
                ),
            ];
            outline(json!({}), status.clone(), facts, |cx, _| {
                let created = format!("{year}-01-01T00:00:00Z").parse().unwrap();
                let found = FileSystem {
                    id: "fs-1".into(),
                    created,
                    tags: tags::for_storage(cx),
                    ..Default::default()
                };
                let reason = reason_to_keep(cx, Some(&Target::existing(cx, found))).unwrap();
                assert_eq!(reason.is_some(), is_kept, "{year} {status}");
            });
        }
    }
}
