//! Removing what a deleted cluster, or a deleted object, left in AWS. Only what carries its tag is touched.

mod plan;
mod roles;
mod rules;
mod storage;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use efs_operator_planner::model::words::list;
use efs_operator_planner::model::{Settings, World, names};

use crate::Refusal;
pub use plan::{Removal, Request, Teardown};

pub fn teardown(
    world: &World<'_>,
    settings: &Settings,
    request: &Request<'_>,
) -> Result<Teardown, Refusal> {
    let cluster = &settings.cluster_name;
    let mut plan = Teardown {
        is_cluster_alive: world.cluster(cluster)?.is_some(),
        storages: request.storages.to_vec(),
        ..Teardown::default()
    };
    let is_whole = request.storages.is_empty();
    if !(is_whole && plan.is_cluster_alive) {
        storage::remove(world, cluster, request, &mut plan)?;
    }
    if is_whole {
        rules::revoke_lapsed(world, cluster, request.groups, &mut plan)?;
    }
    if is_whole && !plan.is_cluster_alive && settings.manages_role() {
        roles::remove(world, settings, &mut plan)?;
    }
    if request.agreed.is_none() {
        check_request(settings, request, &plan)?;
    }
    Ok(plan)
}

fn check_request(
    settings: &Settings,
    request: &Request<'_>,
    plan: &Teardown,
) -> Result<(), Refusal> {
    let (cluster, region) = (&settings.cluster_name, &settings.region);
    if request.storages.is_empty()
        && plan.is_cluster_alive
        && (request.delete_data || plan.steps.is_empty())
    {
        return Err(Refusal(format!(
            "the cluster {cluster} still exists in {region}: delete it first, or name with --storage what a deleted EfsStorage kept"
        )));
    }
    let file_systems = request.file_systems.iter().map(|it| &it.tags);
    let tagged = file_systems.chain(request.groups.iter().map(|it| &it.tags));
    let known: BTreeSet<&str> = tagged
        .filter_map(|tags| names::storage_of(tags, cluster))
        .collect();
    // An object that only borrowed has no more than its access points.
    let is_unknown =
        |name: &&String| !known.contains(name.as_str()) && !plan.borrowers.contains(*name);
    match request.storages.iter().find(is_unknown) {
        Some(name) => Err(Refusal(format!(
            "nothing in {region} is tagged for an EfsStorage {name:?} of the cluster {cluster}; {}",
            match known.is_empty() {
                true => "it has none left".to_owned(),
                false => format!("it has {}", list(known)),
            }
        ))),
        None => Ok(()),
    }
}
