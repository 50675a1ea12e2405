//! The `EfsStorage` that describes a set-up made by other means.

mod classes;
mod file_system;
mod losses;
mod request;

use std::collections::BTreeSet;

use efs_operator_crd::{EfsStorage, EfsStorageSpec, FileSystemSpec, NetworkSpec, SubnetSelector};
use efs_operator_planner::model::facts::{AccessPoint, FileSystem, State};
use efs_operator_planner::model::words::list_all;
use efs_operator_planner::model::{AwsStep, KubeStep, Observed, Settings, Step, World, names};
use jiff::Timestamp;

use crate::Refusal;
use crate::adopt::{handover_tags, living, once_tagged};
use crate::preview::Applied;
pub use request::Request;

const LONGEST_NAME: usize = 63;

pub struct Import {
    pub storage: EfsStorage,
    /// What the object does not express.
    pub notes: Vec<String>,
    file_system: FileSystem,
}

pub fn import(
    world: &World<'_>,
    settings: &Settings,
    request: &Request<'_>,
) -> Result<Import, Refusal> {
    let (storages, all_classes) = (world.storages(), world.classes()?);
    let id = classes::file_system_id(&all_classes, request.source)?;
    let (network, access_points) = (network(world, &id), world.access_points(&id));
    let found = living(world, settings, &id)?;
    let file_system = file_system::describe(world, &found)?;
    let (storages, network, access_points) = (storages?, network?, access_points?);

    let name = request
        .name
        .map_or_else(|| default_name(request.source, &found), str::to_owned);
    if (storages.iter()).any(|other| other.name == name && other.file_system_id != Some(id.clone()))
    {
        return Err(Refusal(format!(
            "the EfsStorage {name} exists, and does not use {id}: choose another name with --name"
        )));
    }
    losses::refuse(world, settings, &name, &found, &file_system)?;
    let mut notes = Vec::new();
    let is_anothers = |owner: &str| owner != name && storages.iter().any(|it| it.name == owner);
    let storage_classes = classes::describe(request, &all_classes, &found, is_anothers, &mut notes);
    let tags = file_system::tags(request, &found, &mut notes);
    notes.extend(left_unsaid(&file_system, &network, &access_points));
    let spec = EfsStorageSpec {
        file_system,
        network,
        dynamic_provisioning: storage_classes.is_empty().then_some(false),
        storage_classes,
        tags,
        // Every field is named, so that a new one does not build until it is imported.
        volumes: Vec::new(),
        deletion_policy: None,
        observe_only: None,
    };
    let storage = EfsStorage::new(&name, spec);
    let objections = (request.objections)(&storage).into_iter();
    notes.extend(objections.map(|why| format!("Correct this before applying: {why}.")));
    Ok(Import {
        storage,
        notes,
        file_system: found,
    })
}

fn left_unsaid(
    file_system: &FileSystemSpec,
    network: &NetworkSpec,
    access_points: &[AccessPoint],
) -> Vec<String> {
    let mut notes = Vec::new();
    if file_system.replication.is_some() {
        notes.push("AWS does not report a replica's zone or KMS key, so fileSystem.replication has only its region.".to_owned());
    }
    if !network.security_group_ids.is_empty() {
        notes.push(format!(
            "The rules of {} stay with whoever manages them now.",
            list_all(&network.security_group_ids)
        ));
    }
    let by_hand: Vec<_> = (access_points.iter())
        .filter(|found| found.details.is_some() && !found.state.is_going())
        .map(|found| &found.id)
        .collect();
    if !by_hand.is_empty() {
        notes.push(format!(
            "The access point {} is not in volumes, where it would be made a second time. It and its PersistentVolumes stay as they are.",
            list_all(by_hand)
        ));
    }
    notes
}

impl Import {
    /// Where the object is not exact: all that the operator would do after `adopt`, but for tags
    /// and taking classes over.
    pub fn differences(
        &self,
        world: &World<'_>,
        settings: &Settings,
        now: Timestamp,
    ) -> Result<Vec<String>, Refusal> {
        let name = self.storage.metadata.name.as_deref().unwrap_or_default();
        let applied = Applied::new(name, self.storage.spec.clone(), None);
        let tags = handover_tags(world, settings, name, &self.storage.spec, &self.file_system)?;
        let then = once_tagged(world, settings, applied, &self.file_system, tags, now)?;
        let is_change = |step: &&Step| {
            !matches!(
                step,
                Step::Aws(AwsStep::Tag { .. }) | Step::Kube(KubeStep::UpdateClass { .. })
            )
        };
        let steps = then.steps().map(|planned| &planned.step).filter(is_change);
        let stalls = then.stalls();
        Ok(steps
            .map(|step| format!("With this object applied and adopted, the operator would {step}."))
            .chain(stalls.map(|stall| format!("It would not be ready: {}", stall.message)))
            .collect())
    }
}

/// The name that it had in another cluster, or its class's, or its own.
fn default_name(source: &str, FileSystem { id, tags, .. }: &FileSystem) -> String {
    let class = Some(source).filter(|source| source != id);
    let tagged = |key: &str| tags.get(key).map(String::as_str);
    let wanted = tagged(names::STORAGE_TAG).or(class).or(tagged("Name"));
    let lower = wanted.unwrap_or_default().to_ascii_lowercase();
    let words = lower.split(|c: char| !c.is_ascii_alphanumeric());
    let mut name = (words.filter(|word| !word.is_empty()).collect::<Vec<_>>()).join("-");
    name.truncate(LONGEST_NAME);
    match name.trim_end_matches('-') {
        "" => id.clone(),
        name => name.to_owned(),
    }
}

fn network(world: &World<'_>, file_system_id: &str) -> Observed<NetworkSpec> {
    let mut targets = world.mount_targets(file_system_id)?.to_vec();
    targets.retain(|target| !target.state.is_going());
    targets.sort_by(|a, b| a.zone.cmp(&b.zone));
    let asked: Vec<_> = (targets.iter())
        .filter(|target| target.state == State::Available)
        .map(|target| world.mount_target_groups(&target.id))
        .collect();
    let groups = asked.into_iter().collect::<Observed<Vec<_>>>()?;
    let any: BTreeSet<&String> = groups.iter().flat_map(|groups| groups.iter()).collect();
    // The operator adds what is named and leaves the rest, so the shared groups change nothing.
    let (shared, others): (Vec<String>, Vec<String>) =
        (any.into_iter().cloned()).partition(|id| groups.iter().all(|groups| groups.contains(id)));

    let ip_address_type = (targets.first().map(|first| first.ip_address_type()))
        .filter(|first| targets.iter().all(|it| it.ip_address_type() == *first))
        .filter(|shared| *shared != Default::default());
    Ok(NetworkSpec {
        subnets: SubnetSelector {
            ids: targets.iter().map(|it| it.subnet_id.clone()).collect(),
            match_tags: Default::default(),
        },
        ip_address_type,
        // The groups' rules stay with whoever manages them.
        allow: Default::default(),
        security_group_ids: if shared.is_empty() { others } else { shared },
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn named(name: &str) -> String {
        let file_system = FileSystem {
            id: "fs-1".to_owned(),
            tags: [("Name".to_owned(), name.to_owned())].into(),
            ..FileSystem::default()
        };
        default_name("fs-1", &file_system)
    }

    #[test]
    fn a_name_tag_becomes_an_objects_name() {
        assert_eq!(named("Team Data / EFS_1"), "team-data-efs-1");
        assert_eq!(named("データ"), "fs-1");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_name_tag_gives_a_valid_name(tag in "[a-zA-Z0-9 _.é-]{0,120}") {
            let name = named(&tag);
            prop_assert!((1..=LONGEST_NAME).contains(&name.len()));
            prop_assert!(name.split('-').all(|word| !word.is_empty()));
        }
    }
}
