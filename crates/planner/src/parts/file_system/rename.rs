//! Noticing that a new object is an old one under another name, so that it makes no empty file
//! system behind the old one's claims.

use std::collections::BTreeMap;

use crate::model::facts::Volume;
use crate::model::{Observed, names};
use crate::parts::context::Context;
use crate::parts::volumes;
use crate::status::{Problem, Reason};

pub fn refuse(cx: &Context<'_>) -> Result<(), Problem> {
    for (id, (what, volume)) in in_use(cx)? {
        let found = cx.world.file_system(&id)?;
        let Some(found) = found.as_ref().as_ref().filter(|it| !it.state.is_going()) else {
            continue;
        };
        let storages = cx.world.storages()?;
        let borrower = storages
            .iter()
            .find(|it| it.file_system_id.as_ref() == Some(&id));
        let other = (volume.keeper())
            .or(names::storage_of(&found.tags, &cx.settings.cluster_name))
            .or(borrower.map(|it| it.name.as_str()));
        if let Some(other) = other.filter(|other| *other != cx.name) {
            let message = format!(
                "{what} is in use on {id}, the file system of the EfsStorage {other}, so no empty one is made. If this object replaces {other}, set fileSystem.id to {id} and run `efs-operator adopt {}`: its data and claims then carry on. Otherwise choose other names for this object's classes and claims.",
                cx.name
            );
            return Err(Problem::stalled(Reason::FileSystemAmbiguous, message));
        }
    }
    Ok(())
}

/// By file system, a volume that is bound under one of the spec's class or claim names.
fn in_use(cx: &Context<'_>) -> Observed<BTreeMap<String, (String, Volume)>> {
    let mut found = BTreeMap::new();
    let mut note = |what: &str, volume: &Volume| {
        if let Some(id) = volume
            .source
            .target()
            .filter(|id| volume.bound && id.starts_with("fs-"))
        {
            (found.entry(id.to_owned())).or_insert_with(|| (what.to_owned(), volume.clone()));
        }
    };
    let claims = cx.spec.volumes.iter().flat_map(|volume| &volume.claims);
    let claims: Vec<_> = claims
        .map(|it| cx.world.claim(&it.namespace, &it.name))
        .collect();
    for claim in claims {
        if let Some(claim) = &*claim?
            && let Some(name) = &claim.volume_name
            && let Some(volume) = &*cx.world.volume(name)?
        {
            note(
                &format!("The claim {}/{}", claim.namespace, claim.name),
                volume,
            );
        }
    }
    for spec in &cx.spec.volumes {
        let selected = volumes::selected_claims(cx, spec)?;
        let claims = Vec::from_iter(
            selected
                .iter()
                .map(|it| cx.world.claim(&it.namespace, &it.name)),
        );
        for claim in claims {
            // A tenant's own claim of that name says nothing of this object.
            if let Some(claim) = &*claim?
                && let Some(name) = claim
                    .volume_name
                    .as_ref()
                    .filter(|it| names::is_object_name(it))
                && let Some(volume) = &*cx.world.volume(name)?
                && volume.keeper().is_some()
            {
                note(
                    &format!("The claim {}/{}", claim.namespace, claim.name),
                    volume,
                );
            }
        }
    }
    for class in cx.spec.storage_classes(cx.name).iter() {
        let what = format!("The class {}", class.name);
        (cx.world.volumes_in_class(&class.name)?.iter()).for_each(|volume| note(&what, volume));
    }
    Ok(found)
}
