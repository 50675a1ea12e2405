//! Handing a borrowed file system over to an object.

use efs_operator_crd::{DeletionPolicy, EfsStorage, EfsStorageSpec, Warning};
use efs_operator_planner::model::facts::{FileSystem, Tags};
use efs_operator_planner::model::names::{CLUSTER_TAG, REPLICATION_TAG, STORAGE_TAG};
use efs_operator_planner::model::{AwsStep, Observed, Resource, Settings, World, names};
use efs_operator_planner::parts::file_system::{policy_change_by, record_to_carry_on};
use efs_operator_planner::status::Reason;
use jiff::Timestamp;
use serde::Serialize;

use crate::Refusal;
use crate::preview::{Applied, Preview, preview};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Adoption {
    pub file_system_id: String,
    /// The one write of the command itself. `None` if the file system is the object's already.
    pub step: Option<AwsStep>,
    pub cautions: Vec<String>,
    /// What the operator does afterwards.
    pub then: Preview,
}

pub fn adoption(
    world: &World<'_>,
    settings: &Settings,
    storage: &EfsStorage,
    now: Timestamp,
) -> Result<Adoption, Refusal> {
    let name = storage.metadata.name.as_deref().unwrap_or_default();
    if storage.metadata.deletion_timestamp.is_some() {
        return Err(Refusal(format!(
            "{name} is being deleted: wait until it has gone, and apply it again"
        )));
    }
    let seen = || storage.status.as_ref()?.file_system_id.clone();
    let id = (storage.spec.file_system.id.clone().or_else(seen)).ok_or_else(|| {
        Refusal(format!(
            "{name} names no file system: set fileSystem.id, or start from `efs-operator import`"
        ))
    })?;
    let file_system = living(world, settings, &id)?;
    let cluster = &settings.cluster_name;
    let found = world.file_system_search(cluster, name)?;
    let is_own = |found: &FileSystem| names::belongs_to_storage(&found.tags, cluster, name);
    if let Some(other) =
        (found.iter()).find(|other| other.id != id && !other.state.is_going() && is_own(other))
    {
        return Err(Refusal(format!(
            "{} is tagged for {name} already: take the {STORAGE_TAG} tag off it, or give the object another name",
            other.id
        )));
    }

    let applied = Applied::new(name, storage.spec.clone(), Some(storage));
    let tags = handover_tags(world, settings, name, &storage.spec, &file_system)?;
    if !tags.is_empty() {
        refuse_wider_policy(world, &storage.spec, &file_system)?;
    }
    let then = once_tagged(world, settings, applied, &file_system, tags.clone(), now)?;
    let fatal = [Reason::FrozenFieldDiffers, Reason::ClusterNotFound];
    let is_fatal = |stall: &&Warning| fatal.iter().any(|it| stall.reason == <&str>::from(*it));
    if let Some(stall) = then.stalls().find(is_fatal) {
        return Err(Refusal(format!("cannot adopt {id}: {}", stall.message)));
    }
    let cautions = match tags.is_empty() {
        true => Vec::new(),
        false => cautions(storage, &file_system, &tags),
    };
    let resource = Resource::FileSystem { id: id.clone() };
    let step = (!tags.is_empty()).then_some(AwsStep::Tag { resource, tags });
    Ok(Adoption {
        cautions,
        file_system_id: id,
        step,
        then,
    })
}

/// A spec's defaults mean nothing while it borrows, so nobody has chosen them over the present policy.
fn refuse_wider_policy(
    world: &World<'_>,
    spec: &EfsStorageSpec,
    file_system: &FileSystem,
) -> Result<(), Refusal> {
    let (id, stored) = (&file_system.id, world.policy(&file_system.id)?);
    match policy_change_by(&spec.file_system.policy, file_system, stored.as_deref()) {
        Some(change) if !change.gains.is_empty() => Err(Refusal(format!(
            "cannot adopt {id}, as the spec would widen its policy ({}): write under fileSystem.policy what `efs-operator import {id}` prints, and change that after adopting",
            change.gains.join("; ")
        ))),
        _ => Ok(()),
    }
}

pub(super) fn living(
    world: &World<'_>,
    settings: &Settings,
    id: &str,
) -> Result<FileSystem, Refusal> {
    let found = world.file_system(id)?.as_ref().clone();
    (found.filter(|found| !found.state.is_going())).ok_or_else(|| {
        Refusal(format!(
            "{id} does not exist in this account in {}: check the id and AWS_REGION",
            settings.region
        ))
    })
}

/// The whole plan of an object, were the file system given these tags.
pub(super) fn once_tagged(
    world: &World<'_>,
    settings: &Settings,
    applied: Applied,
    file_system: &FileSystem,
    tags: Tags,
    now: Timestamp,
) -> Result<Preview, Refusal> {
    let mut retagged = file_system.clone();
    retagged.tags.extend(tags);
    let preview = preview(world, settings, &[applied], Some(&retagged), now);
    match preview.unknown.first() {
        Some(fault) => Err(fault.clone().into()),
        None => Ok(preview),
    }
}

/// None if the file system is the object's already.
pub(super) fn handover_tags(
    world: &World<'_>,
    settings: &Settings,
    name: &str,
    spec: &EfsStorageSpec,
    file_system: &FileSystem,
) -> Observed<Tags> {
    if names::belongs_to_storage(&file_system.tags, &settings.cluster_name, name) {
        return Ok(Tags::new());
    }
    let mut tags = Tags::from([
        (CLUSTER_TAG.to_owned(), settings.cluster_name.clone()),
        (STORAGE_TAG.to_owned(), name.to_owned()),
    ]);
    let record = record_to_carry_on(world, file_system, spec.file_system.replication.as_ref())?;
    tags.extend(record.map(|record| (REPLICATION_TAG.to_owned(), record)));
    Ok(tags)
}

fn cautions(
    storage: &EfsStorage,
    FileSystem { id, tags, .. }: &FileSystem,
    written: &Tags,
) -> Vec<String> {
    let mut cautions = vec![match tags.get(CLUSTER_TAG).zip(tags.get(STORAGE_TAG)) {
        Some((cluster, owner)) => format!(
            "{id} is taken from the EfsStorage {owner} of the cluster {cluster}, which only borrows it from then on."
        ),
        None => format!(
            "Whatever manages {id} and its mount targets now, such as Terraform, must let go of them, or it will undo the tags."
        ),
    }];
    if written.contains_key(REPLICATION_TAG) {
        cautions.push("The replication carries on with the zone and KMS key that it was made with, which are not those of fileSystem.replication.".to_owned());
    }
    if storage.spec.deletion_policy() == DeletionPolicy::Delete {
        cautions.push(format!(
            "deletionPolicy is Delete, so deleting the object will then delete {id} and its data."
        ));
    }
    cautions
}
