//! The StorageClass that a spec asks for.

use efs_operator_crd::StorageClassSpec;

use super::meaning;
use crate::model::facts::{Class, ClassOwner, FileSystem, Tags};
use crate::model::names;
use crate::parts::context::Context;
use crate::parts::target::Target;

pub fn wanted_class(
    cx: &Context<'_>,
    spec: &StorageClassSpec,
    target: &Target,
    may_be_default: bool,
) -> Class {
    let (mut labels, mut annotations) = (spec.labels.clone(), spec.annotations.clone());
    for (record, written) in [
        (names::MANAGED_LABELS_ANNOTATION, &spec.labels),
        (names::MANAGED_ANNOTATIONS_ANNOTATION, &spec.annotations),
    ] {
        if !written.is_empty() {
            annotations.insert(
                record.to_owned(),
                written
                    .keys()
                    .map(String::as_str)
                    .collect::<Vec<_>>()
                    .join(","),
            );
        }
    }
    if spec.is_default() && may_be_default {
        annotations.insert(
            names::DEFAULT_CLASS_ANNOTATION.to_owned(),
            "true".to_owned(),
        );
    }
    annotations.insert(names::CLASS_NAME_ANNOTATION.to_owned(), spec.name.clone());
    labels.insert(names::STORAGE_TAG.to_owned(), cx.name.to_owned());
    Class {
        name: spec.name.clone(),
        labels,
        annotations,
        owner: Some(ClassOwner {
            name: cx.name.to_owned(),
            uid: cx.version().uid,
        }),
        provisioner: names::provisioner(spec.provisioner()).to_owned(),
        parameters: parameters(spec, &target.file_system),
        reclaim_policy: spec.reclaim_policy.unwrap_or_default(),
        volume_binding_mode: spec.volume_binding_mode.unwrap_or_default(),
        mount_options: spec.mount_options.clone(),
        ..Class::default()
    }
}

pub fn parameters(spec: &StorageClassSpec, file_system: &FileSystem) -> Tags {
    let mut parameters = spec.extra_parameters.clone();
    let mut set =
        |key: &str, value: &dyn ToString| parameters.insert(key.to_owned(), value.to_string());
    set("provisioningMode", &"efs-ap");
    set("fileSystemId", &file_system.id);
    set("basePath", &spec.base_path());
    set("directoryPerms", &spec.directory_perms());
    if let Some(owner) = spec.owner {
        set("uid", &owner.uid);
        set("gid", &owner.gid);
    } else {
        set("gidRangeStart", &spec.gid_range().start);
        set("gidRangeEnd", &spec.gid_range().end);
    }
    if let Some(pattern) = &spec.sub_path_pattern {
        set("subPathPattern", pattern);
        set("ensureUniqueDirectory", &spec.ensure_unique_directory());
    }
    if file_system.zone.is_some() {
        set("enforceZoneAffinity", &true);
    }
    parameters
}

/// The class with our metadata brought up to date, and everyone else's left as it is.
pub fn merged(actual: &Class, wanted: Class) -> Class {
    let mut class = actual.clone();
    let once_set = |record: &str| {
        actual
            .annotations
            .get(record)
            .into_iter()
            .flat_map(|keys| keys.split(','))
    };
    for key in once_set(names::MANAGED_LABELS_ANNOTATION) {
        class.labels.remove(key);
    }
    let records = [
        names::MANAGED_LABELS_ANNOTATION,
        names::MANAGED_ANNOTATIONS_ANNOTATION,
    ];
    for key in once_set(names::MANAGED_ANNOTATIONS_ANNOTATION)
        .chain(records)
        .chain(actual.default_marks())
    {
        class.annotations.remove(key);
    }
    if !meaning::same_mount_options(actual, &wanted) {
        class.mount_options = wanted.mount_options;
    }
    class.labels.extend(wanted.labels);
    class.annotations.extend(wanted.annotations);
    Class {
        owner: wanted.owner,
        has_allowed_topologies: false,
        ..class
    }
}
