//! A deleted cluster's access points, mount targets, file systems and security groups.

use std::collections::BTreeSet;

use super::plan::{Request, Teardown};
use efs_operator_planner::model::facts::{
    AccessPoint, FileSystem, NetworkInterface, SecurityGroup, State,
};
use efs_operator_planner::model::names::{CLUSTER_TAG, STORAGE_TAG};
use efs_operator_planner::model::words::{list, list_all, size};
use efs_operator_planner::model::{AwsStep, Observed, World};

pub fn remove(
    world: &World<'_>,
    cluster: &str,
    request: &Request<'_>,
    plan: &mut Teardown,
) -> Observed<()> {
    let matters = |found: &&FileSystem| {
        let is_agreed = |agreed: &Teardown| agreed.touched.contains(&found.id);
        found.state != State::Deleted && request.agreed.is_none_or(is_agreed)
    };
    // The cluster may have made access points on any file system that it borrowed.
    let asked: Vec<_> = (request.file_systems.iter().filter(matters))
        .map(|found| (found, world.access_points(&found.id)))
        .collect();
    let mut staying: BTreeSet<&str> = request.file_systems.iter().map(|it| &*it.id).collect();
    for (found, access_points) in asked {
        let (access_points, before) = (access_points?, plan.steps.len());
        remove_access_points(cluster, request, &found.id, &access_points, plan);
        if request.picks(&found.tags, cluster) {
            let mut others: Vec<_> = access_points.iter().filter_map(cluster_of).collect();
            others.retain(|other| *other != cluster);
            if let Some(other) = unpicked_borrower(cluster, request, &access_points) {
                plan.kept.push(format!("{} and its mount targets, as the EfsStorage {other} has access points on it. Pick that one too.", title(found)));
            } else if others.is_empty() {
                staying.remove(&*found.id);
                remove_file_system(world, found, request.delete_data, before, plan)?;
                if plan.steps.len() > before {
                    plan.cut_off
                        .insert(found.id.clone(), world.mount_targets(&found.id)?.to_vec());
                    plan.cautions.extend(other_users(&found.id, &access_points));
                }
            } else {
                plan.kept.push(format!(
                    "{} and its mount targets, as the cluster {} has access points on it. Adopt it there, or tear that cluster down first.",
                    title(found),
                    list(others)
                ));
            }
        }
        if plan.steps.len() > before {
            plan.touched.insert(found.id.clone());
        }
    }
    for group in request.groups {
        if request.picks(&group.tags, cluster) {
            remove_group(world, group, &staying, plan)?;
        }
    }
    Ok(())
}

fn unpicked_borrower<'a>(
    cluster: &str,
    request: &Request<'_>,
    all: &'a [AccessPoint],
) -> Option<&'a String> {
    let own = all.iter().filter(|it| cluster_of(it) == Some(cluster));
    let mut tags = own.filter_map(|it| Some(&it.details.as_ref()?.tags));
    tags.find(|tags| !request.picks(tags, cluster))?
        .get(STORAGE_TAG)
}

/// "of the EfsStorage shared, 1.5 GiB"
fn description(file_system: &FileSystem) -> String {
    let name = file_system.tags.get(STORAGE_TAG).map_or("", String::as_str);
    format!("of the EfsStorage {name}, {}", size(file_system.size_bytes))
}

fn title(file_system: &FileSystem) -> String {
    format!("{} ({})", file_system.id, description(file_system))
}

fn cluster_of(access_point: &AccessPoint) -> Option<&str> {
    let tag = access_point.details.as_ref()?.tags.get(CLUSTER_TAG)?;
    (access_point.state != State::Deleted).then_some(tag)
}

/// The driver's access points do not say which cluster they serve, so only a person can tell.
fn other_users(id: &str, all: &[AccessPoint]) -> Option<String> {
    let others = (all.iter()).filter(|it| !it.state.is_going() && cluster_of(it).is_none());
    let others: Vec<&String> = others.map(|it| &it.id).collect();
    (!others.is_empty()).then(|| format!(
        "{id} has access points that were made for claims or by hand: {}. Another cluster that uses them loses its storage: if it is in the same VPC, run `efs-operator adopt` there first. `aws efs describe-access-points --file-system-id {id}` shows their directories.",
        list(others)
    ))
}

fn remove_access_points(
    cluster: &str,
    request: &Request<'_>,
    id: &str,
    all: &[AccessPoint],
    plan: &mut Teardown,
) {
    for found in all.iter().filter(|it| it.state != State::Deleted) {
        let Some(details) = found
            .details
            .as_ref()
            .filter(|it| request.picks(&it.tags, cluster))
        else {
            continue;
        };
        plan.borrowers
            .extend(details.tags.get(STORAGE_TAG).cloned());
        let step = AwsStep::DeleteAccessPoint {
            file_system_id: id.to_owned(),
            access_point_id: found.id.clone(),
        };
        plan.add(step, !found.state.is_busy());
    }
}

/// The steps from `first_step` on are this file system's.
fn remove_file_system(
    world: &World<'_>,
    file_system @ FileSystem { id, state, .. }: &FileSystem,
    delete_data: bool,
    first_step: usize,
    plan: &mut Teardown,
) -> Observed<()> {
    let mut targets = world.mount_targets(id)?.to_vec();
    targets.sort_by(|a, b| a.zone.cmp(&b.zone));
    for target in targets.into_iter().filter(|it| it.state != State::Deleted) {
        let step = AwsStep::DeleteMountTarget {
            file_system_id: id.clone(),
            mount_target_id: target.id,
        };
        plan.add(step, !target.state.is_busy()).note = Some(title(file_system));
    }
    if !delete_data {
        plan.kept.push(format!(
            "{} and its data. --delete-data would delete it.",
            title(file_system)
        ));
        return Ok(());
    }
    if let Some(replication) = &*world.replication(id)? {
        let step = AwsStep::DeleteReplication {
            file_system_id: id.clone(),
            replica_id: replication.replica_id.clone(),
            replica_region: replication.region.clone(),
        };
        plan.add(step, replication.status != "DELETING");
    }
    let file_system_id = id.clone();
    let is_due = plan.steps.len() == first_step && !state.is_busy();
    plan.add(AwsStep::DeleteFileSystem { file_system_id }, is_due)
        .note = Some(description(file_system));
    Ok(())
}

/// `staying` are the file systems whose mount targets are not being removed.
fn remove_group(
    world: &World<'_>,
    SecurityGroup { id, .. }: &SecurityGroup,
    staying: &BTreeSet<&str>,
    plan: &mut Teardown,
) -> Observed<()> {
    let interfaces = world.group_interfaces(id)?;
    let stays = |interface: &&NetworkInterface| {
        let served = interface.file_system_id();
        served.is_none_or(|file_system_id| staying.contains(file_system_id))
    };
    let users: Vec<String> = (interfaces.iter().filter(stays))
        .map(|interface| format!("{} ({})", interface.id, interface.description))
        .collect();
    if users.is_empty() {
        let group_id = id.clone();
        plan.add(
            AwsStep::DeleteSecurityGroup { group_id },
            interfaces.is_empty(),
        );
    } else {
        plan.kept.push(format!(
            "{id}, as it is in use by {}. If they need it no more, take it off them and run this again.",
            list_all(users)
        ));
    }
    Ok(())
}
