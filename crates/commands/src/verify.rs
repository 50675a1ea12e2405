//! What `verify` tries, and what it leaves untried.

use std::collections::BTreeSet;

use efs_operator_crd::{AnonymousMounts, EfsStorage};
use efs_operator_planner::model::facts::{Compute, FileSystem};
use efs_operator_planner::model::{Settings, World, names};
use efs_operator_planner::parts::classes::meaning::effective_parameters;
use efs_operator_planner::parts::classes::{parameters, paths};

use crate::{Refusal, recovery};

#[derive(Clone, Debug, Default)]
pub struct Trials {
    pub file_system: FileSystem,
    pub classes: Vec<ClassTrial>,
    /// `None` leaves the place to the scheduler, as Fargate takes no zone.
    pub zones: Vec<Option<String>>,
    /// Why a mount without an access point is not tried.
    pub open_because: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub struct ClassTrial {
    pub name: String,
    /// Short, as it may become part of a path.
    pub claim: String,
    pub skipped_because: Option<String>,
}

/// `namespace` is where the claims and pods are to be.
pub fn trials(
    world: &World<'_>,
    settings: &Settings,
    storage: &EfsStorage,
    namespace: &str,
) -> Result<Trials, Refusal> {
    let name = storage.metadata.name.as_deref().unwrap_or_default();
    let (nodes, labels) = (world.nodes(), world.namespace(namespace));
    let file_system = recovery::file_system(world, storage)?;
    if file_system.is_restoring() {
        return Err(Refusal(format!(
            "{name} is being restored: run `efs-operator rebind {name}` first"
        )));
    }
    let (nodes, labels) = (
        nodes?,
        labels?.iter().flat_map(|it| it.labels.clone()).collect(),
    );
    let usable = (nodes.iter())
        .filter(|it| it.compute == Compute::Ec2 && !it.is_windows && it.ready_since.is_some());
    let zones = usable
        .filter_map(|it| it.zone.clone())
        .filter(|it| file_system.zone.iter().all(|only| only == it));
    let mut zones = Vec::from_iter(BTreeSet::from_iter(zones).into_iter().map(Some));
    zones.extend(zones.is_empty().then_some(None));

    let classes = storage.spec.storage_classes(name).into_iter().map(|class| {
        let is_shared =
            paths::sharing(&effective_parameters(&parameters(&class, &file_system))).is_some();
        let skipped_because = match () {
            () if class
                .namespace_selector
                .iter()
                .any(|it| !it.selects(&labels)) =>
            {
                Some(format!(
                    "Its namespaceSelector leaves out {namespace}. Label that namespace to try it."
                ))
            }
            () if is_shared => Some(
                "Its claims can share a directory, so a trial could touch real files.".to_owned(),
            ),
            () => None,
        };
        ClassTrial {
            claim: format!("verify-{}", &names::digest(&[name, &class.name])[..8]),
            name: class.name,
            skipped_because,
        }
    });
    let open_because =
        match storage.spec.file_system.policy.anonymous_mounts() {
            _ if !names::belongs_to_storage(&file_system.tags, &settings.cluster_name, name) => {
                Some("The file system is borrowed, so its owner's policy decides.")
            }
            AnonymousMounts::Any => Some("The spec allows it."),
            _ if storage.spec.file_system.policy.statements.iter().any(|it| {
                it["Effect"] == "Allow" && it["Principal"].to_string().contains("\"*\"")
            }) =>
            {
                Some("A statement of the spec may allow it.")
            }
            AnonymousMounts::AccessPoints | AnonymousMounts::None => None,
        };
    Ok(Trials {
        classes: classes.collect(),
        zones,
        open_because,
        file_system,
    })
}
