//! Fields that AWS cannot change. Values in effect are compared, so the spelling may change.

use schemars::Schema;

use super::{directories, is_set, require, value_or};
use crate::DEFAULT_DIRECTORY_PERMS;

fn unchanged(value: impl Fn(&str) -> String) -> String {
    format!("{} == {}", value("self"), value("oldSelf"))
}

/// These rules belong on the root: there they see the status, and hold when either side has no
/// `spec`. An error there has no field path, so each message names its field.
pub(crate) fn file_system(schema: &mut Schema) {
    let not_seen = format!("!({})", is_set("oldSelf", "status.fileSystemId"));
    for (field, default) in [
        ("kmsKeyId", "''"),
        ("performanceMode", "'GeneralPurpose'"),
        ("availabilityZone", "''"),
    ] {
        let path = format!("spec.fileSystem.{field}");
        require(
            schema,
            &format!(
                "{not_seen} || {}",
                unchanged(|root| value_or(root, &path, default))
            ),
            &format!(
                "{path} cannot change once the file system exists: restore it, or create another \
                 EfsStorage and copy the data"
            ),
        );
    }
    let id = |root: &str| value_or(root, "spec.fileSystem.id", "''");
    require(
        schema,
        &format!(
            "{not_seen} || {} || {} == oldSelf.status.fileSystemId || has(oldSelf.status.conditions) \
             && oldSelf.status.conditions.exists(condition, \
             condition.reason in ['FileSystemLost', 'FileSystemFailed'])",
            unchanged(id),
            id("self"),
        ),
        "spec.fileSystem.id cannot change while the file system exists: restore it, write the id in \
         status.fileSystemId, or create another EfsStorage for another file system",
    );
}

pub(crate) fn volume(schema: &mut Schema) {
    // After a rename, writing the old path keeps the claims on their files. The operator holds any
    // path that would move them.
    let path = format!(
        "{} || !has(oldSelf.path) && (has(oldSelf.claims) && size(oldSelf.claims) > 0 \
         || has(oldSelf.selectedClaims) && size(oldSelf.selectedClaims) > 0)",
        unchanged(|root| directories::names(&value_or(root, "path", "self.name")))
    );
    let default_mode = format!("'{DEFAULT_DIRECTORY_PERMS}'");
    let mode = unchanged(|root| format!("int{}", value_or(root, "directoryPerms", &default_mode)));
    let owner = format!(
        "self.owner.uid == oldSelf.owner.uid && self.owner.gid == oldSelf.owner.gid && {}",
        unchanged(|root| value_or(&format!("{root}.owner"), "secondaryGids", "[]")),
    );
    for (field, rule) in [("path", path), ("owner", owner), ("directoryPerms", mode)] {
        let message = format!(
            "a volume's {field} cannot change: restore it, or add a volume with another name"
        );
        require(schema, &rule, &message);
    }
}

/// An edit must not point a claim's record at someone else's files.
pub(crate) fn directory(schema: &mut Schema) {
    let rule = ["path", "owner.uid", "owner.gid"].map(|it| format!("self.{it} == oldSelf.{it}"));
    require(
        schema,
        &rule.join(" && "),
        "a record's path and owner cannot change",
    );
}
