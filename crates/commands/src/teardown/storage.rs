//! A deleted cluster's access points, mount targets, file systems and security groups.

use std::collections::BTreeSet;

use super::plan::{Request, Teardown};
use efs_operator_planner::model::facts::{
    AccessPoint, FileSystem, NetworkInterface, SecurityGroup, State, Tags,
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
        remove_access_points(cluster, request, found, &access_points, plan);
        if request.picks(&found.tags, cluster) {
            let others = other_clusters(world, cluster, &access_points)?;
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

/// A claim's access point keeps the tag of the cluster that made it, which may have handed it on.
fn other_clusters<'a>(
    world: &World<'_>,
    cluster: &str,
    all: &'a [AccessPoint],
) -> Observed<BTreeSet<&'a str>> {
    let mut others = BTreeSet::new();
    for found in all {
        if let Some(other) = cluster_of(found).filter(|it| *it != cluster)
            && (found.provisioned.is_none() || world.cluster(other)?.is_some())
        {
            others.insert(other);
        }
    }
    Ok(others)
}

fn unpicked_borrower(cluster: &str, request: &Request<'_>, all: &[AccessPoint]) -> Option<String> {
    let own = all.iter().filter(|it| cluster_of(it) == Some(cluster));
    let mut tags = own.filter_map(owner_tags);
    tags.find(|tags| !request.picks(tags, cluster))?
        .remove(STORAGE_TAG)
}

/// At least the tags that say whose it is.
fn owner_tags(access_point: &AccessPoint) -> Option<Tags> {
    let of_claim = access_point.provisioned.as_deref().map(|it| {
        [(CLUSTER_TAG, &it.cluster), (STORAGE_TAG, &it.storage)]
            .map(|(key, value)| (key.to_owned(), value.clone()))
            .into()
    });
    of_claim.or_else(|| Some(access_point.details.as_ref()?.tags.clone()))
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
    let tag = match &access_point.provisioned {
        Some(provisioned) => &provisioned.cluster,
        None => access_point.details.as_ref()?.tags.get(CLUSTER_TAG)?,
    };
    (access_point.state != State::Deleted && !tag.is_empty()).then_some(tag)
}

/// A claim's access point may have been exported to another cluster, which only a person can tell.
fn other_users(id: &str, all: &[AccessPoint]) -> Option<String> {
    let may_be_others = |it: &AccessPoint| it.provisioned.is_some() || cluster_of(it).is_none();
    let others = (all.iter()).filter(|it| !it.state.is_going() && may_be_others(it));
    let others: Vec<&String> = others.map(|it| &it.id).collect();
    (!others.is_empty()).then(|| format!(
        "{id} has access points that were made for claims or by hand: {}. Another cluster that uses them loses its storage: if it is in the same VPC, run `efs-operator adopt` there first. `aws efs describe-access-points --file-system-id {id}` shows their directories.",
        list(others)
    ))
}

fn remove_access_points(
    cluster: &str,
    request: &Request<'_>,
    FileSystem { id, tags, .. }: &FileSystem,
    all: &[AccessPoint],
    plan: &mut Teardown,
) {
    let heir = tags.get(CLUSTER_TAG).filter(|it| *it != cluster);
    let mut of_claims = 0;
    for found in all.iter().filter(|it| it.state != State::Deleted) {
        let Some(mut tags) = owner_tags(found).filter(|it| request.picks(it, cluster)) else {
            continue;
        };
        of_claims += usize::from(found.provisioned.is_some() && !found.state.is_going());
        // Another cluster may be about to use a claim's access point, so that goes only with the data.
        if found.provisioned.is_some() && (!request.delete_data || heir.is_some()) {
            continue;
        }
        plan.borrowers.extend(tags.remove(STORAGE_TAG));
        let step = AwsStep::DeleteAccessPoint {
            file_system_id: id.to_owned(),
            access_point_id: found.id.clone(),
        };
        plan.add(step, !found.state.is_busy());
    }
    match (of_claims, heir, request.delete_data) {
        (0, ..) => {}
        (count, Some(heir), _) => plan.kept.push(format!(
            "The access points of claims on {id} ({count}), as that belongs to the cluster {heir}, which may have taken the claims over."
        )),
        (count, None, false) => plan.kept.push(format!(
            "The access points of claims on {id} ({count}), as another cluster may be about to use them. --delete-data would delete them."
        )),
        (count, None, true) => plan.cautions.push(format!(
            "The access points of claims on {id} ({count}) go too. A cluster to which those claims were exported can no longer mount them."
        )),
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
