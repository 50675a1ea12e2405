//! Making our class the only default, without a fight, and undoing that afterwards.

use std::collections::BTreeSet;

use efs_operator_crd::StorageClassSpec;

use crate::model::facts::{Class, StorageSummary};
use crate::model::names::{
    BETA_DEFAULT_CLASS_ANNOTATION, DEFAULT_CLASS_ANNOTATION, DEMOTED_BY_ANNOTATION,
    DEMOTED_MARKS_ANNOTATION,
};
use crate::model::words::list;
use crate::model::{AnnotationChanges, KubeStep, Observed};
use crate::parts::context::Context;
use crate::parts::part::Part;
use crate::status::WarningReason;

/// Of several objects that want the default, the oldest has it.
pub fn is_our_turn(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    specs: &[StorageClassSpec],
) -> Observed<bool> {
    if !specs.iter().any(StorageClassSpec::is_default) {
        return Ok(false);
    }
    let (storages, we) = (cx.world.storages()?, StorageSummary::of(cx.storage, false));
    let rivals: Vec<_> = storages
        .iter()
        .filter(|other| {
            other.name != cx.name && other.wants_default && !other.deleting && !other.observe_only
        })
        .collect();
    let winner = rivals
        .iter()
        .copied()
        .chain([&we])
        .min_by_key(|storage| (storage.created, &storage.name))
        .map_or(cx.name, |storage| &storage.name);
    if !rivals.is_empty() {
        let rivals = list(rivals.iter().map(|other| &other.name));
        let message = format!(
            "The EfsStorage {rivals} also asks for the default class, and the oldest, {winner}, has it. Set default: true on one only."
        );
        part.warn(WarningReason::DefaultClassConflict, message);
    }
    Ok(winner == cx.name)
}

/// `default` is our class that should be the default, if any. Gives the classes that have had their
/// one demotion: the status keeps that list too, for a manager may wipe the note on its class.
pub fn plan(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    existing: &[Class],
    default: Option<&str>,
) -> Vec<String> {
    let bears_our_note = |class: &&Class| {
        class
            .annotations
            .get(DEMOTED_BY_ANNOTATION)
            .is_some_and(|by| by == cx.name)
    };
    let Some(default) = default else {
        for class in existing.iter().filter(bears_our_note) {
            part.adjust(
                KubeStep::RestoreClass {
                    name: class.name.clone(),
                    version: class.version.clone(),
                    annotations: restoration(class),
                },
                None,
            );
        }
        return Vec::new();
    };

    let noted = existing
        .iter()
        .filter(bears_our_note)
        .map(|class| &class.name);
    let demoted: BTreeSet<&String> = noted.chain(recorded_demotions(cx)).collect();
    let is_marked = |class: &&Class| !class.default_marks().is_empty();
    let ours_is_marked = existing
        .iter()
        .filter(is_marked)
        .any(|class| class.name == default && class.storage() == Some(cx.name));
    // The classes of objects look after their own marks.
    for class in existing
        .iter()
        .filter(is_marked)
        .filter(|class| class.name != default && class.storage().is_none())
    {
        let name = &class.name;
        if demoted.contains(name) {
            let message = format!(
                "The StorageClass {name} was marked as the default again, and Kubernetes uses whichever default is newer. Take the mark off where {name} is managed."
            );
            part.warn(WarningReason::DefaultClassConflict, message);
        } else {
            let step = KubeStep::DemoteClass {
                name: name.clone(),
                version: class.version.clone(),
                annotations: demotion(cx, class),
            };
            part.adjust(step, (!ours_is_marked).then_some("the new default class"));
        }
    }
    demoted.into_iter().cloned().collect()
}

/// A status that has missed two edits may have missed `default` going off and on again. A mark that
/// is back was then put back by us.
fn recorded_demotions<'a>(cx: &Context<'a>) -> &'a [String] {
    let generation = cx.storage.metadata.generation.unwrap_or_default();
    match generation.saturating_sub(cx.previous.observed_generation) {
        ..2 => &cx.previous.demoted_storage_classes,
        _ => &[],
    }
}

fn demotion(cx: &Context<'_>, class: &Class) -> AnnotationChanges {
    let marks = class.default_marks();
    let note = [
        (DEMOTED_BY_ANNOTATION, cx.name.to_owned()),
        (DEMOTED_MARKS_ANNOTATION, marks.join(",")),
    ];
    let changes = marks
        .iter()
        .map(|mark| (*mark, "false".to_owned()))
        .chain(note);
    changes
        .map(|(key, value)| (key.to_owned(), Some(value)))
        .collect()
}

fn restoration(class: &Class) -> AnnotationChanges {
    let noted = class
        .annotations
        .get(DEMOTED_MARKS_ANNOTATION)
        .map_or(DEFAULT_CLASS_ANNOTATION, String::as_str);
    let marks = noted
        .split(',')
        .filter(|mark| [DEFAULT_CLASS_ANNOTATION, BETA_DEFAULT_CLASS_ANNOTATION].contains(mark));
    let note = [DEMOTED_BY_ANNOTATION, DEMOTED_MARKS_ANNOTATION].map(|key| (key.to_owned(), None));
    marks
        .map(|mark| (mark.to_owned(), Some("true".to_owned())))
        .chain(note)
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::names::STORAGE_TAG;
    use crate::parts::testing::outline;

    #[test]
    fn a_mark_that_we_may_have_put_back_ourselves_is_taken_off_again() {
        let mut classes = ["gp2", "efs"].map(|name| Class {
            name: name.into(),
            annotations: [(DEFAULT_CLASS_ANNOTATION.into(), "true".into())].into(),
            ..Default::default()
        });
        classes[1]
            .labels
            .insert(STORAGE_TAG.into(), "shared".into());
        for (edits, expected) in [
            (0, "DefaultClassConflict"),
            (1, "DefaultClassConflict"),
            (2, "DemoteClass"),
        ] {
            let status = json!({"observedGeneration": 1, "demotedStorageClasses": ["gp2"]});
            let planned = outline(json!({}), status, Vec::new(), |cx, part| {
                let mut storage = cx.storage.clone();
                storage.metadata.generation = Some(1 + edits);
                let storage = &storage;
                plan(&Context { storage, ..*cx }, part, &classes, Some("efs"));
            });
            assert_eq!(planned, expected);
        }
    }
}
