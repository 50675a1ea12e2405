//! What the operator made for an object of the same name, and would remove for an imported spec.

use efs_operator_crd::FileSystemSpec;
use efs_operator_planner::model::facts::{FileSystem, Tags};
use efs_operator_planner::model::words::list;
use efs_operator_planner::model::{Settings, World, names};
use efs_operator_planner::parts::file_system::record_to_carry_on;

use crate::Refusal;

pub fn refuse(
    world: &World<'_>,
    settings: &Settings,
    name: &str,
    found: &FileSystem,
    imported: &FileSystemSpec,
) -> Result<(), Refusal> {
    let is_its = |tags: &Tags| names::belongs_to_storage(tags, &settings.cluster_name, name);
    let (access_points, volumes) = (world.access_points(&found.id)?, world.volumes_of(name)?);
    let access_points = (access_points.iter())
        .filter(|it| !it.state.is_going() && it.details.iter().any(|it| is_its(&it.tags)))
        .map(|it| format!("the access point {}", it.id));
    let volumes = (volumes.iter().filter(|it| it.keeper() == Some(name)))
        .map(|it| format!("the volume {} with its claim", it.name));
    let classes = world.classes()?;
    let classes = (classes
        .iter()
        .filter(|it| it.storage() == Some(name) && !it.is_drivers()))
    .map(|it| format!("the StorageClass {}", it.name));
    let mut lost: Vec<String> = access_points.chain(volumes).chain(classes).collect();
    if is_its(&found.tags)
        && record_to_carry_on(world, found, imported.replication.as_ref())?.is_some()
    {
        lost.push("the replication".to_owned());
    }
    match lost.is_empty() {
        true => Ok(()),
        false => Err(Refusal(format!(
            "an imported EfsStorage {name} would remove what the operator made for that name ({}): use the manifest that it was made from, or choose another name with --name",
            list(lost)
        ))),
    }
}
