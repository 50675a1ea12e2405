//! Who still uses what a deletion would remove.

use std::collections::BTreeSet;

use crate::model::facts::StorageSummary;
use crate::model::words::list;
use crate::model::{AwsRead, KubeRead, Observed, Read, names};
use crate::mounts::users::Users;
use crate::parts::context::Context;
use crate::parts::part::Part;
use crate::parts::target::Target;
use crate::parts::volumes;
use crate::status::{Problem, Reason};

/// A user in words, and the read to repeat if no watch would tell when it goes.
type User = (String, Option<Read>);

pub fn wait_for(cx: &Context<'_>, part: &mut Part<'_>, target: Option<&Target>) -> Observed<()> {
    let mut users = pods_of_own_claims(cx)?;
    if let Some(target) = target.filter(|target| !target.file_system.state.is_going()) {
        users.extend(users_of_file_system(cx, target)?);
    }
    if users.is_empty() {
        return Ok(());
    }
    let message = format!(
        "{} is in use by {}. Set deletionPolicy: Retain to keep the storage. If none of them needs it any more, remove them, or annotate this object with {}=true.",
        target.map_or("The storage", Target::id),
        list(users.iter().map(|(words, _)| words)),
        names::FORCE_DELETE_ANNOTATION,
    );
    let problem = Problem::stalled(Reason::InUse, message);
    for read in users
        .into_iter()
        .filter_map(|(_, read)| read)
        .collect::<BTreeSet<_>>()
    {
        part.wait(problem.clone(), read);
    }
    part.problems.push(problem);
    Ok(())
}

fn pods_of_own_claims(cx: &Context<'_>) -> Observed<Vec<User>> {
    let claims = volumes::own_claims(cx)?;
    let asked: Vec<_> = claims
        .into_iter()
        .map(|claim| (volumes::pods_of(cx, &claim.namespace, &claim.name), claim))
        .collect();
    let mut users = Vec::new();
    for (pods, claim) in asked {
        let read = KubeRead::ClaimUsers {
            namespace: claim.namespace.clone(),
        };
        users.extend(pods?.iter().map(|pod| {
            (
                format!("the pod {}/{pod}", claim.namespace),
                Some(read.clone().into()),
            )
        }));
    }
    Ok(users)
}

/// Of a borrowed file system only our access points go, so only their users count.
fn users_of_file_system(cx: &Context<'_>, target: &Target) -> Observed<Vec<User>> {
    let (access_points, mount_targets) = (target.access_points(cx), target.mount_targets(cx));
    let access_points = access_points?;
    let own: BTreeSet<&str> = volumes::own_access_points(cx, &access_points)
        .map(|found| found.id.as_str())
        .collect();

    let in_cluster = Users::read(cx.world, target.id(), &mount_targets?)?;
    let mut titles = successors(cx, target, &in_cluster)?;
    if !target.ours {
        let on_ours = (in_cluster
            .volumes()
            .filter(|it| !volumes::is_own_volume(cx, it)))
        .filter(|it| {
            it.source
                .access_point_id()
                .is_some_and(|id| own.contains(id))
        });
        titles.extend(on_ours.map(|it| format!("the PersistentVolume {}", it.title())));
        return Ok(titles.into_iter().map(|title| (title, None)).collect());
    }
    titles.extend(in_cluster.titles(Some(cx.name))?);
    let mut users: Vec<User> = titles.into_iter().map(|title| (title, None)).collect();
    let pods = in_cluster.inline_pods()?.into_iter();
    users.extend(pods.map(|title| (title, Some(KubeRead::StoragePods {}.into()))));

    let named = in_cluster
        .volumes()
        .filter_map(|it| it.source.access_point_id());
    let explained: BTreeSet<&str> = named.chain(own).collect();
    let read = AwsRead::AccessPoints {
        file_system_id: target.id().to_owned(),
    };
    let unexplained = access_points
        .iter()
        .filter(|found| !found.state.is_going() && !explained.contains(found.id.as_str()));
    users.extend(unexplained.map(|found| {
        (
            format!("the access point {}", found.id),
            Some(read.clone().into()),
        )
    }));
    Ok(users)
}

/// The objects that ask for our claims or classes, as this one would under a new name.
fn successors(cx: &Context<'_>, target: &Target, users: &Users<'_>) -> Observed<Vec<String>> {
    let asks_for_ours = |other: &StorageSummary| {
        users
            .bound_volumes()
            .any(|volume| match volumes::is_own_volume(cx, volume) {
                true => {
                    (other.claims.iter()).any(|(namespace, name)| volume.is_for(namespace, name))
                        || (volume.claim.iter()).any(|it| other.selected_claims.contains(&it.name))
                }
                false => {
                    target.ours
                        && volume
                            .class
                            .as_ref()
                            .is_some_and(|it| other.classes.contains(it))
                }
            })
    };
    let storages = cx.world.storages()?;
    let successors = (storages
        .iter()
        .filter(|it| it.name != cx.name && !it.deleting))
    .filter(|it| {
        it.file_system_id
            .as_deref()
            .is_none_or(|id| id == target.id())
            && asks_for_ours(it)
    });
    Ok(successors
        .map(|it| format!("the EfsStorage {}", it.name))
        .collect())
}
