//! Which file system an object means. Only when it never had one may one be created.

use std::sync::Arc;

use super::rename;
use crate::iam::Arn;
use crate::model::facts::{FileSystem, State};
use crate::model::words::list;
use crate::model::{AwsRead, Observed, names};
use crate::parts::context::Context;
use crate::parts::part::Part;
use crate::parts::volumes;
use crate::status::{Problem, Reason};

/// `None` means that it is certain that the object has no file system and has lost none.
pub fn find(cx: &Context<'_>, part: &mut Part<'_>) -> Result<Option<FileSystem>, Problem> {
    let seen = cx.previous.file_system_id.as_deref();
    let Some(id) = cx.spec.file_system.id.as_deref().or(seen) else {
        return find_by_name(cx, part);
    };
    let Some(file_system) = by_id(cx, id)?.filter(is_alive) else {
        check_whereabouts(cx)?;
        return Err(missing(cx, id)?);
    };
    if seen != Some(id)
        && let Some(other) = other_with_our_tags(cx, id)?
    {
        return Err(Problem::stalled(
            Reason::FileSystemAmbiguous,
            format!(
                "fileSystem.id is {id}, but {other} carries this object's tags. Set the id to {other}, take the {} tag off {other}, or give the object another name.",
                names::STORAGE_TAG
            ),
        ));
    }
    Ok(Some(file_system))
}

/// The id of a file system other than `id` that is tagged for this object, and is not on its way out.
pub fn other_with_our_tags(cx: &Context<'_>, id: &str) -> Observed<Option<String>> {
    let is_it = |it: &&FileSystem| it.id != id && is_alive(it) && cx.owns(&it.tags);
    Ok(search(cx)?.iter().find(is_it).map(|it| it.id.clone()))
}

/// Also gives one that is already on its way out, and never complains of a missing one.
pub fn find_for_deletion(cx: &Context<'_>) -> Result<Option<FileSystem>, Problem> {
    let exists = |file_system: &FileSystem| file_system.state != State::Deleted;
    let id = match cx
        .spec
        .file_system
        .id
        .clone()
        .or_else(|| cx.previous.file_system_id.clone())
    {
        Some(id) => id,
        None => match choose(cx, search(cx)?.iter().filter(|found| exists(found)))? {
            Some(found) => found.id.clone(),
            None => return Ok(None),
        },
    };
    let found = by_id(cx, &id)?;
    if found.is_none() && cx.spec.file_system.id.is_none() {
        check_whereabouts(cx)?;
        // A lagging read can have put a deleted predecessor in the status. A restored copy may
        // have our tags, but only the one that we made has our token.
        let token = names::creation_token(&cx.settings.cluster_name, cx.name);
        let is_successor = |other: &&FileSystem| {
            other.creation_token == token && other.id != id && cx.owns(&other.tags)
        };
        if let Some(successor) = search(cx)?.iter().find(is_successor) {
            return Ok(by_id(cx, &successor.id)?.filter(exists));
        }
    }
    Ok(found.filter(exists))
}

/// A file system that is looked for in the wrong place is not lost.
fn check_whereabouts(cx: &Context<'_>) -> Result<(), Problem> {
    let arn = cx.previous.file_system_arn.as_deref().unwrap_or_default();
    let Some(Arn {
        region, account, ..
    }) = Arn::parse(arn)
    else {
        return Ok(());
    };
    let (our_region, our_account) = (&cx.settings.region, &cx.world.account()?.id);
    if region == our_region && account == our_account {
        return Ok(());
    }
    Err(Problem::stalled(
        Reason::FileSystemNotFound,
        format!(
            "The file system is {arn}, but the operator runs in {our_region} as the account {our_account}. Correct its region or its role."
        ),
    ))
}

fn find_by_name(cx: &Context<'_>, part: &mut Part<'_>) -> Result<Option<FileSystem>, Problem> {
    let found = search(cx)?;
    if let Some(chosen) = choose(cx, found.iter().filter(|found| is_alive(found)))? {
        // The search is not repeated, so its copy would go stale. The id gives the present state.
        if let Some(file_system) = by_id(cx, &chosen.id)?.filter(is_alive) {
            return Ok(Some(file_system));
        }
    }
    if let Some(id) = named_in_cluster(cx)? {
        return Err(match by_id(cx, &id)?.filter(is_alive) {
            None => lost(cx, &id, ""),
            Some(_) => Problem::stalled(
                Reason::FileSystemAmbiguous,
                format!(
                    "A StorageClass or PersistentVolume labelled for this object uses {id}, which is not tagged for it. Set fileSystem.id to {id} to carry on with its data, or give this object another name to start afresh."
                ),
            ),
        });
    }
    let Some(passing) = found.iter().find(|found| found.state != State::Deleted) else {
        return rename::refuse(cx).map(|()| None);
    };
    let problem = Problem::working(
        Reason::CreatingFileSystem,
        format!(
            "Waiting for AWS to finish with {}, which holds this object's name.",
            passing.id
        ),
    );
    let search = AwsRead::FileSystemSearch {
        cluster: cx.settings.cluster_name.clone(),
        storage: cx.name.to_owned(),
    };
    part.wait(problem.clone(), search);
    part.wait(
        problem.clone(),
        AwsRead::FileSystem {
            id: passing.id.clone(),
        },
    );
    Err(problem)
}

/// Ours by its tags; failing that, the one that we created and someone has since retagged.
fn choose<'a>(
    cx: &Context<'_>,
    found: impl Iterator<Item = &'a FileSystem>,
) -> Result<Option<&'a FileSystem>, Problem> {
    let (ours, others): (Vec<_>, Vec<_>) = found.partition(|found| cx.owns(&found.tags));
    if ours.len() > 1 {
        let ids = list(ours.iter().map(|found| &found.id));
        return Err(Problem::stalled(
            Reason::FileSystemAmbiguous,
            format!(
                "{ids} all carry this object's tags. Take the {} tag off all but the right one.",
                names::STORAGE_TAG
            ),
        ));
    }
    Ok(ours.into_iter().chain(others).next())
}

fn missing(cx: &Context<'_>, id: &str) -> Observed<Problem> {
    let region = &cx.settings.region;
    let remembered = match &cx.previous.file_system_id {
        Some(seen) => Some(seen.clone()),
        None => named_in_cluster(cx)?.filter(|named| named == id),
    };
    Ok(match remembered {
        Some(old) if old == id => lost(cx, id, ""),
        // The reason must stay, since it is what lets the mistyped id be corrected.
        Some(old) => lost(
            cx,
            &old,
            &format!(" {id}, which fileSystem.id names, does not exist in {region} either."),
        ),
        None => Problem::stalled(
            Reason::FileSystemNotFound,
            format!("{id} does not exist in this account in {region}. Correct fileSystem.id."),
        ),
    })
}

fn lost(cx: &Context<'_>, id: &str, also: &str) -> Problem {
    let name = cx.name;
    Problem::stalled(
        Reason::FileSystemLost,
        format!(
            "The file system {id} is gone, and an empty replacement would hide the loss.{also} Restore a backup with `efs-operator restore --storage {name}` and set fileSystem.id to it, or delete this object and its volumes to start afresh."
        ),
    )
}

/// The classes and volumes outlive a lost status, and remember the file system in its place.
fn named_in_cluster(cx: &Context<'_>) -> Observed<Option<String>> {
    let (classes, volumes) = (cx.world.classes(), volumes::own_volumes(cx));
    let (classes, volumes) = (classes?, volumes?);
    let in_classes = classes
        .iter()
        .filter(|class| class.storage() == Some(cx.name))
        .filter_map(|class| class.file_system_id());
    let in_volumes = volumes.iter().filter_map(|volume| volume.source.target());
    Ok(in_classes.chain(in_volumes).min().map(str::to_owned))
}

fn by_id(cx: &Context<'_>, id: &str) -> Observed<Option<FileSystem>> {
    cx.world.file_system(id).map(Arc::unwrap_or_clone)
}

fn search(cx: &Context<'_>) -> Observed<Arc<Vec<FileSystem>>> {
    cx.world
        .file_system_search(&cx.settings.cluster_name, cx.name)
}

fn is_alive(file_system: &FileSystem) -> bool {
    !file_system.state.is_going()
}
