//! A class's parameters, which the driver checks only when a claim arrives.

use crate::model::facts::{Class, Tags};
use crate::model::names::{is_id, provisioned_volume};
use crate::model::words::quoted;
use crate::mounts::{Mount, options};
use crate::parts::classes::advice::{
    LONGEST_PATH, UUID_LENGTH, WIDEST_GID_SPAN, gid_usage, is_nearly_full,
};
use crate::parts::classes::meaning::{effective_parameters, is_cross_account, is_for_s3};
use crate::parts::classes::paths;
use efs_operator_crd::{GidRange, ReclaimPolicy};

use super::controller::{controller_pods, deletes_directories};
use super::exam::{Exam, User, is_absent};
use super::report::{Checked, Findings, doubt};
use super::{Cause, Report, Topic};

const ID_KEYS: [&str; 3] = [
    "fileSystemId",
    "fileSystemIdConfigRef",
    "fileSystemIdSecretRef",
];
const OTHER_KEYS: [&str; 13] = [
    "provisioningMode",
    "directoryPerms",
    "gidRangeStart",
    "gidRangeEnd",
    "uid",
    "gid",
    "basePath",
    "subPathPattern",
    "ensureUniqueDirectory",
    "reuseAccessPoint",
    "az",
    "enforceZoneAffinity",
    "enableTagging",
];
const SIDECAR_PREFIX: &str = "csi.storage.k8s.io/";
const SWITCHES: [&str; 3] = ["reuseAccessPoint", "enforceZoneAffinity", "enableTagging"];
const DEEPEST_PATH: usize = 4;
const NOT_IN_PATHS: &str = "$#<>;`|&?{}^*\n";

/// A class with no parameters only groups volumes that are made by hand.
pub fn provisions(class: &Class) -> bool {
    !class.parameters.is_empty()
}

/// `None` unless it names an EFS file system properly.
pub fn file_system_id(class: &Class) -> Option<&str> {
    (class.file_system_id()).filter(|id| !is_for_s3(class) && is_id("fs-", id))
}

pub fn sends_tags(class: &Class) -> bool {
    !is(
        &effective_parameters(&class.parameters),
        "enableTagging",
        "false",
    )
}

/// Gives the class's file system, if it names one properly.
pub(super) fn check<'a>(
    exam: &Exam<'_>,
    report: &mut Report,
    class: &'a Class,
) -> Option<(&'a str, User)> {
    let subject = format!("StorageClass {}", class.name);
    let effective = effective_parameters(&class.parameters);
    report.check(&subject, Topic::Parameters, |found| {
        check_parameters(exam, found, class, &effective)
    });
    let id = file_system_id(class)?;
    if let Ok(range) = gid_range(&class.parameters)
        && effective.contains_key("gidRangeStart")
        && !is_cross_account(class)
        && !is_absent(exam, id)
    {
        report.check(&subject, Topic::FreeGids, |found| {
            check_gids(exam, found, class, id, range)
        });
    }
    Some((id, user(class)))
}

pub(crate) fn user(class: &Class) -> User {
    let effective = effective_parameters(&class.parameters);
    User {
        title: format!("the class {}", class.name),
        mount: Mount::of_class(&class.mount_options),
        is_confined: class.has_allowed_topologies || is(&effective, "enforceZoneAffinity", "true"),
        access_point_id: None,
        is_deleted_with_claim: class.is_drivers() && class.reclaim_policy == ReclaimPolicy::Delete,
        is_cross_account: is_cross_account(class),
    }
}

fn is(parameters: &Tags, key: &str, value: &str) -> bool {
    parameters.get(key).is_some_and(|it| it == value)
}

pub fn edit(class: &Class, change: &str) -> String {
    let name = &class.name;
    match class.storage() {
        Some(storage) => format!(
            "{change}, under storageClasses: `kubectl edit efs {}`",
            quoted(storage)
        ),
        None => format!(
            "{change}. Parameters cannot be edited in place, so run `kubectl get storageclass {name} -o yaml > class.yaml`, edit that, and run `kubectl replace --force -f class.yaml`. Bound volumes are unaffected."
        ),
    }
}

fn check_parameters(
    exam: &Exam<'_>,
    found: &mut Findings,
    class: &Class,
    effective: &Tags,
) -> Checked {
    let written = &class.parameters;
    if !provisions(class) {
        found.note = Some("It has none, so it serves only volumes that are made by hand.".into());
        return Ok(());
    }
    if is_for_s3(class) {
        return Err(doubt("It is for S3 Files, not EFS.", "Check it by hand."));
    }
    check_refusals(found, class);
    let known = || ID_KEYS.iter().chain(&OTHER_KEYS);
    for key in written.keys() {
        if key.starts_with(SIDECAR_PREFIX) || known().any(|it| it == key) {
            continue;
        }
        let change = match known().find(|it| it.eq_ignore_ascii_case(key)) {
            Some(right) => format!("Spell it {right}"),
            None => "Correct or remove it".to_owned(),
        };
        let message = format!("The driver does not know the parameter {key:?}, and ignores it.");
        found.warn(Cause::ParameterIgnored, message, edit(class, &change));
    }
    if let Some((cause, cure)) = paths::sharing(effective) {
        found.warn(
            Cause::ClaimsShareData,
            format!("{cause}."),
            edit(class, cure),
        );
    }
    if class.is_drivers()
        && class.reclaim_policy == ReclaimPolicy::Delete
        && paths::can_be_root(effective)
        && deletes_directories(exam)?
    {
        found.warn(
            Cause::RootWouldBeDeleted,
            "Each claim gets the file system's root, and the driver runs with --delete-access-point-root-dir, so deleting one claim deletes every file.",
            edit(class, "Set reclaimPolicy to Retain, or basePath to a directory"),
        );
    }
    check_claim_names(exam, found, class)?;
    match ID_KEYS[1..].iter().find(|key| written.contains_key(**key)) {
        Some(key) => Err(doubt(
            format!("Its file system is named through {key}, which is not followed."),
            "Bind a claim on it: the volume's file system is then checked.",
        )),
        None => Ok(()),
    }
}

/// What the driver would refuse, of each claim or of each mount.
pub(crate) fn check_refusals(found: &mut Findings, class: &Class) {
    let effective = effective_parameters(&class.parameters);
    for (message, change) in refusals(&class.parameters, &effective) {
        found.fault(Cause::ParameterInvalid, message, edit(class, change));
    }
    if let Some(flaw) = path_refusal(&effective, "x", "x") {
        let cure = edit(class, "Correct basePath or subPathPattern");
        found.fault(
            Cause::PathRefused,
            format!("Every volume's path {flaw}."),
            cure,
        );
    }
    let setting = options::Setting {
        access_point: Some("of the claim"),
        declines_tls: false,
    };
    for (option, why) in options::refused(&class.mount_options, setting) {
        found.fault(
            Cause::MountOptionsInvalid,
            format!(
                "The class {} has the mount option {option}, which fails, as {why}.",
                class.name
            ),
            edit(class, "Remove it from mountOptions"),
        );
    }
}

pub(crate) fn check_claim_names(exam: &Exam<'_>, found: &mut Findings, class: &Class) -> Checked {
    if class.is_drivers()
        && (class.parameters.get("subPathPattern")).is_some_and(|pattern| pattern.contains("${"))
        && controller_pods(exam)?
            .iter()
            .any(|it| it.withholds_claim_names)
    {
        found.fault(
            Cause::ClaimsShareData,
            "The variables of subPathPattern come out empty, as csi-provisioner runs without --extra-create-metadata.",
            "Set the driver chart's value controller.extraCreateMetadata to true.",
        );
    }
    Ok(())
}

/// Whether the sidecar knows a parameter that has its prefix. It fails each claim on any other.
fn is_sidecars(name: &str) -> bool {
    let call = name
        .strip_suffix("-secret-name")
        .or(name.strip_suffix("-secret-namespace"));
    let calls = [
        "provisioner",
        "controller-publish",
        "controller-expand",
        "controller-modify",
        "node-stage",
        "node-publish",
        "node-expand",
    ];
    ["fstype", "secret-name", "secret-namespace"].contains(&name)
        || call.is_some_and(|it| calls.contains(&it))
}

/// Each as what is wrong, and the change that rights it.
fn refusals(written: &Tags, effective: &Tags) -> Vec<(String, &'static str)> {
    let said = |key: &str| match written.get(key) {
        Some(value) => format!("{key} is {value:?}"),
        None => format!("{key} is missing"),
    };
    let mut refusals = Vec::new();
    let mut require = |holds: bool, key: &str, change| {
        if !holds {
            refusals.push((format!("{}, so no claim can bind.", said(key)), change));
        }
    };
    require(
        is(written, "provisioningMode", "efs-ap"),
        "provisioningMode",
        "Set provisioningMode to efs-ap",
    );
    let ids = ID_KEYS.iter().filter(|key| written.contains_key(**key));
    require(
        ids.count() == 1 && (effective.get("fileSystemId")).is_none_or(|id| is_id("fs-", id)),
        "fileSystemId",
        "Name the file system once, by a bare id such as fs-0123456789abcdef0",
    );
    let is_mode = |mode: &String| {
        (3..=4).contains(&mode.len()) && mode.bytes().all(|digit| matches!(digit, b'0'..=b'7'))
    };
    require(
        written.get("directoryPerms").is_some_and(is_mode),
        "directoryPerms",
        "Set directoryPerms to three or four octal digits, such as \"700\"",
    );
    for key in ["uid", "gid"] {
        let is_number = written.get(key).is_none_or(|it| it.parse::<u32>().is_ok());
        require(is_number, key, "Set it to a whole number from 0");
    }
    for key in SWITCHES {
        let is_switch = is(effective, key, "true") || is(effective, key, "false");
        require(is_switch, key, "Set it to \"true\" or \"false\"");
    }
    for key in written.keys() {
        let is_known = key.strip_prefix(SIDECAR_PREFIX).is_none_or(is_sidecars);
        require(is_known, key, "Correct its name, or remove it");
    }
    let file_system_type = "csi.storage.k8s.io/fstype";
    require(
        (written.get(file_system_type)).is_none_or(|it| it.is_empty() || it == "efs"),
        file_system_type,
        "Remove it",
    );
    if gid_range(written).is_err() {
        let (start, end) = (said("gidRangeStart"), said("gidRangeEnd"));
        refusals.push((
            format!("{start} and {end}, so no claim can bind."),
            "Give both or neither, with a start above 0 and an end above the start",
        ));
    }
    refusals
}

fn gid_range(written: &Tags) -> Result<GidRange, ()> {
    let number = |key| written.get(key).map(|text| text.parse::<u32>());
    match (number("gidRangeStart"), number("gidRangeEnd")) {
        (None, None) => Ok(GidRange::default()),
        (Some(Ok(start)), Some(Ok(end))) if 0 < start && start < end => Ok(GidRange { start, end }),
        _ => Err(()),
    }
}

/// The directory of a claim's volume. Its UID stands where the driver puts a random one.
pub fn path(effective: &Tags, namespace: &str, claim: &str, uid: &str) -> String {
    let volume = provisioned_volume(uid);
    let leaf = match effective.get("subPathPattern").filter(|it| !it.is_empty()) {
        None => volume,
        Some(pattern) => {
            let leaf = (pattern.replace("${.PV.name}", &volume))
                .replace("${.PVC.name}", claim)
                .replace("${.PVC.namespace}", namespace);
            match is(effective, "ensureUniqueDirectory", "false") {
                true => leaf,
                false => format!("{leaf}-{uid}"),
            }
        }
    };
    let base = effective.get("basePath").map_or("", String::as_str);
    format!("/{}", paths::levels(base, &leaf).join("/"))
}

/// What is wrong with the path that this claim would get.
pub fn path_refusal(effective: &Tags, namespace: &str, claim: &str) -> Option<String> {
    let path = path(effective, namespace, claim, &"x".repeat(UUID_LENGTH));
    let levels = paths::levels(&path, "");
    let length: usize = levels.iter().map(|level| level.len() + 1).sum();
    let is_illegal =
        |level: &&&str| level.starts_with('.') || level.contains(|c| NOT_IN_PATHS.contains(c));
    Some(if let Some(level) = levels.iter().find(is_illegal) {
        format!(
            "holds {level:?}, which has an unknown variable, a leading dot or a character that EFS refuses"
        )
    } else if length > LONGEST_PATH {
        format!("has {length} bytes, and EFS allows {LONGEST_PATH}")
    } else if levels.len() > DEEPEST_PATH {
        format!("has {} levels, and EFS allows {DEEPEST_PATH}", levels.len())
    } else {
        return None;
    })
}

fn check_gids(
    exam: &Exam<'_>,
    found: &mut Findings,
    class: &Class,
    id: &str,
    range: GidRange,
) -> Checked {
    let GidRange { start, end } = range;
    let provisioner = class.efs_provisioner().unwrap_or_default();
    let (taken, usable) = gid_usage(range, provisioner, &exam.world.access_points(id)?);
    let usage = format!("{taken} of the {usable} GIDs from {start} are taken");
    let widen = edit(class, "Widen the GID range, or move it to unused numbers");
    if taken >= usable {
        let message = format!("{usage}, so no new claim can bind.");
        found.fault(Cause::GidRangeFull, message, widen);
    } else if is_nearly_full(taken, usable) {
        found.warn(Cause::GidRangeNearlyFull, format!("{usage}."), widen);
    } else {
        found.note = Some(format!("{usage}."));
    }
    if class.is_drivers() && end - start > WIDEST_GID_SPAN {
        let change = format!("End the range at {}", start + WIDEST_GID_SPAN);
        let message = format!("The driver uses only the first 10,000 GIDs of {start}-{end}.");
        found.warn(Cause::GidRangeTooWide, message, edit(class, &change));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn refusal(parameters: &[(&str, &str)]) -> Option<String> {
        let owned = |(key, value): &(&str, &str)| (key.to_string(), value.to_string());
        path_refusal(
            &effective_parameters(&parameters.iter().map(owned).collect()),
            "x",
            "x",
        )
    }

    #[test]
    fn a_base_path_may_have_59_bytes_and_three_levels() {
        let of_length = |length: usize| format!("/{}", "a".repeat(length - 1));
        for path in [&of_length(59), "/a/b/c", "a/b/c/d/..", ""] {
            assert_eq!(refusal(&[("basePath", path)]), None, "{path}");
        }
        for path in [&of_length(60), "/a/b/c/d", "/.hidden", "/a;b"] {
            assert!(refusal(&[("basePath", path)]).is_some(), "{path}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_pattern_is_refused_just_for_an_unknown_variable(text in "[a-zé]{0,9}", variable in "PVC.name|PV.name|PVC.uid|pvc.name") {
            let pattern = format!("{text}${{.{variable}}}");
            let is_known = ["PVC.name", "PV.name"].contains(&variable.as_str());
            prop_assert_eq!(refusal(&[("subPathPattern", &pattern)]).is_none(), is_known);
        }
    }
}
