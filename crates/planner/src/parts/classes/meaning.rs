//! What a StorageClass means to the driver, whatever its spelling.

use std::collections::BTreeSet;

use efs_operator_crd::clean_path;

use crate::model::facts::{Class, Tags};

const DRIVER_DEFAULTS: [(&str, &str); 7] = [
    ("basePath", "/"),
    ("gidRangeStart", "50000"),
    ("gidRangeEnd", "60000"),
    ("ensureUniqueDirectory", "true"),
    ("reuseAccessPoint", "false"),
    ("enforceZoneAffinity", "false"),
    ("enableTagging", "true"),
];

/// The parameters with the driver's defaults filled in, and those that it would ignore left out.
pub fn effective_parameters(written: &Tags) -> Tags {
    let mut parameters: Tags = DRIVER_DEFAULTS
        .into_iter()
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect();
    parameters.extend(
        written
            .iter()
            .map(|(key, value)| (key.clone(), canonical(key, value))),
    );
    if parameters.contains_key("uid") && parameters.contains_key("gid") {
        parameters.retain(|key, _| !key.starts_with("gidRange"));
    }
    if !parameters.contains_key("subPathPattern") {
        parameters.remove("ensureUniqueDirectory");
    }
    parameters
}

/// Its Secret names a role in another account, which the driver assumes.
pub fn is_cross_account(class: &Class) -> bool {
    (class.parameters).contains_key("csi.storage.k8s.io/provisioner-secret-name")
}

pub fn is_for_s3(class: &Class) -> bool {
    (class.parameters.get("provisioningMode")).is_some_and(|it| it == "s3files-ap")
}

/// `0750` and `750` are the same mode.
pub fn canonical_permissions(permissions: &str) -> &str {
    permissions
        .strip_prefix('0')
        .filter(|rest| rest.len() == 3)
        .unwrap_or(permissions)
}

fn canonical(key: &str, value: &str) -> String {
    match key {
        "fileSystemId" => value.trim().to_owned(),
        "basePath" => clean_path(value),
        "directoryPerms" => canonical_permissions(value).to_owned(),
        "uid" | "gid" | "gidRangeStart" | "gidRangeEnd" => value
            .parse::<u64>()
            .map_or_else(|_| value.to_owned(), |number| number.to_string()),
        // The spellings that Go's ParseBool takes.
        "ensureUniqueDirectory" | "reuseAccessPoint" | "enforceZoneAffinity" | "enableTagging" => {
            match value {
                "1" | "t" | "T" | "TRUE" | "True" => "true".to_owned(),
                "0" | "f" | "F" | "FALSE" | "False" => "false".to_owned(),
                other => other.to_owned(),
            }
        }
        _ => value.to_owned(),
    }
}

/// Each as "basePath is /a, not /b".
pub fn immutable_differences(actual: &Class, wanted: &Class) -> Vec<String> {
    if actual.provisioner != wanted.provisioner {
        return vec![format!(
            "provisioner is {}, not {}",
            actual.provisioner, wanted.provisioner
        )];
    }
    let settings = |class: &Class| {
        let mut settings = effective_parameters(&class.parameters);
        settings.insert(
            "its reclaimPolicy".to_owned(),
            format!("{:?}", class.reclaim_policy),
        );
        settings.insert(
            "its volumeBindingMode".to_owned(),
            format!("{:?}", class.volume_binding_mode),
        );
        settings
    };
    let (actual, wanted) = (settings(actual), settings(wanted));
    let keys: BTreeSet<&String> = actual.keys().chain(wanted.keys()).collect();
    let shown =
        |settings: &Tags, key: &str| settings.get(key).map_or("unset", String::as_str).to_owned();
    let differing = keys
        .into_iter()
        .filter(|key| actual.get(*key) != wanted.get(*key));
    differing
        .map(|key| {
            format!(
                "{key} is {}, not {}",
                shown(&actual, key),
                shown(&wanted, key)
            )
        })
        .collect()
}

/// What could be edited in place, but would change what someone else's class does.
pub fn mutable_differences(actual: &Class, wanted: &Class) -> Vec<String> {
    let mut differences = Vec::new();
    if !same_mount_options(actual, wanted) {
        differences.push(format!(
            "its mountOptions are [{}], not [{}]",
            actual.mount_options.join(", "),
            wanted.mount_options.join(", ")
        ));
    }
    if actual.has_allowed_topologies {
        differences.push("it has allowedTopologies".to_owned());
    }
    if !actual.default_marks().is_empty() && wanted.default_marks().is_empty() {
        differences.push("it is the default class".to_owned());
    }
    differences
}

/// The driver lower-cases options, and uses TLS unasked.
pub(super) fn same_mount_options(a: &Class, b: &Class) -> bool {
    let options = |class: &Class| {
        class
            .mount_options
            .iter()
            .map(|option| option.to_lowercase())
            .filter(|option| option != "tls")
            .collect::<BTreeSet<_>>()
    };
    options(a) == options(b)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_that_is_spelt_otherwise_is_no_difference() {
        let class = |written: &str| {
            let pairs = written
                .split_whitespace()
                .filter_map(|it| it.split_once('='));
            Class {
                parameters: pairs
                    .map(|(key, value)| (key.to_owned(), value.to_owned()))
                    .collect(),
                ..Default::default()
            }
        };
        for (actual, wanted, differences) in [
            ("directoryPerms=0700", "directoryPerms=700", 0),
            ("basePath=/a/", "basePath=/a", 0),
            ("ensureUniqueDirectory=true", "", 0),
            ("directoryPerms=755", "directoryPerms=700", 1),
            (
                "fileSystemId=fs-1 basePath=/a",
                "fileSystemId=fs-2 basePath=/b",
                2,
            ),
        ] {
            let found = immutable_differences(&class(actual), &class(wanted));
            assert_eq!(found.len(), differences, "{actual}: {found:?}");
        }
    }
}
