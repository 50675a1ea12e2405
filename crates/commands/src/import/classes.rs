//! The StorageClasses of a file system, as a spec would write them.

use efs_operator_crd::{EfsStorageSpec, GidRange, Owner, StorageClassSpec};
use efs_operator_planner::model::facts::{Class, FileSystem, Tags};
use efs_operator_planner::model::names;
use efs_operator_planner::model::words::list;
use efs_operator_planner::parts::classes::{meaning, parameters};

use super::request::Request;
use crate::Refusal;

/// The labels and annotations by which a tool marks what it manages, and the default marks.
const BOOKKEEPING: [&str; 10] = [
    names::PREFIX,
    names::DEFAULT_CLASS_ANNOTATION,
    names::BETA_DEFAULT_CLASS_ANNOTATION,
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "argocd.argoproj.io/",
    "helm.sh/",
    "kubectl.kubernetes.io/",
    ".toolkit.fluxcd.io/",
    "k8s.io/owning-inventory",
];

pub fn file_system_id(classes: &[Class], source: &str) -> Result<String, Refusal> {
    let is_id = |text: &str| names::is_id("fs-", text);
    let Some(class) = classes.iter().find(|class| class.name == source) else {
        if is_id(source) {
            return Ok(source.to_owned());
        }
        let known: Vec<_> = (classes.iter())
            .filter(|class| class.efs_provisioner().is_some())
            .map(|class| &class.name)
            .collect();
        let hint = match known.is_empty() {
            true => "the cluster has no EFS class".to_owned(),
            false => format!("the cluster's EFS classes are {}", list(known)),
        };
        return Err(Refusal(format!(
            "{source:?} is neither a StorageClass nor an id like fs-0123456789abcdef0; {hint}"
        )));
    };
    (class.file_system_id().filter(|id| is_id(id)).map(str::to_owned)).ok_or_else(|| {
        Refusal(format!(
            "the StorageClass {source} is not of {} with an id in fileSystemId: give the file system's id instead",
            names::CSI_DRIVER
        ))
    })
}

/// Those that the operator could take over as they are. The others get a note.
pub fn describe(
    request: &Request<'_>,
    classes: &[Class],
    file_system: &FileSystem,
    is_anothers: impl Fn(&str) -> bool,
    notes: &mut Vec<String>,
) -> Vec<StorageClassSpec> {
    let mut described = Vec::new();
    let uses_it = |class: &&Class| class.file_system_id() == Some(&file_system.id);
    for class in classes.iter().filter(uses_it) {
        let spec = spec_of(class);
        let of_another = (class.storage().filter(|owner| is_anothers(owner)))
            .map(|owner| format!("it belongs to the EfsStorage {owner}"));
        let refused = || {
            request.objection(EfsStorageSpec {
                storage_classes: [described.as_slice(), std::slice::from_ref(&spec)].concat(),
                ..EfsStorageSpec::default()
            })
        };
        match of_another
            .or_else(|| difference(class, &spec, file_system))
            .or_else(refused)
        {
            None => described.push(spec),
            Some(why) => notes.push(format!(
                "The StorageClass {} is left out, and keeps working as it is: {why}.",
                class.name
            )),
        }
    }
    described
}

fn difference(class: &Class, spec: &StorageClassSpec, file_system: &FileSystem) -> Option<String> {
    // Guessing could open it to every namespace.
    if !class.is_drivers() {
        return Some("only the manifest that made it says which namespaces it serves".to_owned());
    }
    let ours = Class {
        parameters: parameters(spec, file_system),
        ..class.clone()
    };
    let differences = [
        meaning::immutable_differences(class, &ours),
        meaning::mutable_differences(class, &ours),
    ];
    Some(differences.concat().join("; ")).filter(|all| !all.is_empty())
}

fn spec_of(class: &Class) -> StorageClassSpec {
    let mut left = meaning::effective_parameters(&class.parameters);
    let mut take = |key: &str| left.remove(key);
    let mut pair = |first, second| {
        let [first, second] = [first, second].map(|key| take(key)?.parse::<u32>().ok());
        first.zip(second)
    };
    let owner = pair("uid", "gid").map(|(uid, gid)| Owner { uid, gid });
    let gid_range =
        pair("gidRangeStart", "gidRangeEnd").map(|(start, end)| GidRange { start, end });
    let defaults = StorageClassSpec::default();
    let mut spec = StorageClassSpec {
        name: class.name.clone(),
        default: (!class.default_marks().is_empty()).then_some(true),
        provisioner: None,
        namespace_selector: None,
        base_path: take("basePath").filter(|path| *path != defaults.base_path()),
        gid_range: gid_range.filter(|range| *range != defaults.gid_range()),
        directory_perms: take("directoryPerms").filter(|mode| mode != defaults.directory_perms()),
        owner,
        sub_path_pattern: take("subPathPattern"),
        ensure_unique_directory: take("ensureUniqueDirectory")
            .and_then(|unique| (unique == "false").then_some(false)),
        reclaim_policy: Some(class.reclaim_policy).filter(|it| *it != Default::default()),
        volume_binding_mode: Some(class.volume_binding_mode).filter(|it| *it != Default::default()),
        mount_options: class.mount_options.clone(),
        labels: own_metadata(&class.labels),
        annotations: own_metadata(&class.annotations),
        extra_parameters: Tags::new(),
    };
    for implied in ["provisioningMode", "fileSystemId", "enforceZoneAffinity"] {
        take(implied);
    }
    let unasked = meaning::effective_parameters(&Tags::new());
    left.retain(|key, value| unasked.get(key) != Some(value));
    spec.extra_parameters = left;
    spec
}

fn own_metadata(all: &Tags) -> Tags {
    let mut own = all.clone();
    own.retain(|key, _| !BOOKKEEPING.iter().any(|mark| key.contains(mark)));
    own
}
