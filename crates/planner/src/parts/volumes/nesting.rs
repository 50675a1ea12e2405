//! Directories that hold one another. EFS never changes the owner of a directory that exists.

use crate::parts::context::Context;
use crate::parts::part::Part;
use crate::status::WarningReason;

pub fn warn(cx: &Context<'_>, part: &mut Part<'_>) {
    let volumes = cx.spec.volumes.iter().map(|volume| {
        (
            format!("the volume {}", volume.name),
            volume.path(),
            Some((volume.owner.uid, volume.owner.gid)),
        )
    });
    let classes = cx.spec.storage_classes(cx.name);
    let classes = classes.iter().map(|class| {
        (
            format!("the class {}", class.name),
            class.base_path(),
            class.owner.map(|owner| (owner.uid, owner.gid)),
        )
    });
    let directories: Vec<_> = volumes.chain(classes).collect();

    // The root exists from the start, so nothing can race for it.
    for (outer, outer_path, outer_owner) in directories
        .iter()
        .take(cx.spec.volumes.len())
        .filter(|(_, path, _)| path != "/")
    {
        let is_inside = |path: &str| {
            path.strip_prefix(outer_path.as_str())
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        if let Some((inner, inner_path, _)) = directories
            .iter()
            .find(|(_, path, owner)| owner != outer_owner && is_inside(path))
        {
            let message = format!(
                "{outer_path} of {outer} holds {inner_path} of {inner}, which has another owner, so whichever is mounted first decides who owns {outer_path}. Separate the paths."
            );
            part.warn(WarningReason::PathOwnerConflict, message);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::parts::testing::outline;

    #[test]
    fn only_a_directory_inside_that_of_another_owner_is_a_conflict() {
        for (outer, inner, uid, expected) in [
            ("/a", "/a/b", 2, "PathOwnerConflict"),
            ("/a", "/a/b", 1, ""),
            ("/a", "/ab", 2, ""),
            ("/", "/a", 2, ""),
            ("/dynamic_provisioning", "/b", 1, "PathOwnerConflict"),
        ] {
            let volume = |name, path, uid| json!({"name": name, "path": path, "owner": {"uid": uid, "gid": 1}});
            let spec = json!({"volumes": [volume("outer", outer, 1), volume("inner", inner, uid)]});
            assert_eq!(
                outline(spec, json!({}), Vec::new(), warn),
                expected,
                "{outer} and {inner}"
            );
        }
    }
}
