//! The StorageClasses.

pub mod advice;
mod default_mark;
pub mod meaning;
pub mod paths;
pub mod unmountable;
mod wanted;

use efs_operator_crd::{EfsStorageStatus, ReclaimPolicy, StorageClassSpec};
pub use wanted::parameters;
use wanted::{merged, wanted_class};

use super::context::Context;
use super::driver;
use super::part::{Gate, Part};
use super::target::Target;
use crate::model::facts::Class;
use crate::model::words::list;
use crate::model::{KubeStep, Observed, names};
use crate::status::conditions::PartCondition;
use crate::status::{Problem, Reason};

pub fn condition(cx: &Context<'_>, status: &EfsStorageStatus) -> PartCondition {
    PartCondition {
        type_: "StorageClassesReady",
        when_ready: cx
            .has_classes()
            .then(|| format!("Claims can use {}.", list(&status.storage_classes))),
    }
}

pub fn plan(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: &Target,
    gate: Gate<'_>,
    status: &mut EfsStorageStatus,
) -> Result<(), Problem> {
    let specs = cx.spec.storage_classes(cx.name);
    let existing = cx.world.classes()?;
    let may_be_default = default_mark::is_our_turn(cx, part, &specs)?;

    let mut in_place = Vec::new();
    for spec in &specs {
        let wanted = wanted_class(cx, spec, target, may_be_default);
        let actual = existing.iter().find(|class| class.name == spec.name);
        if would_delete_root(cx, &wanted)? {
            refuse(cx, part, &wanted.name, actual);
            continue;
        }
        match actual {
            None => create(part, wanted, gate),
            Some(actual) => in_place
                .extend(converge(cx, part, wanted, actual, gate)?.then(|| spec.name.clone())),
        }
    }
    // A renamed class comes before the old one goes, so that there is always one to use.
    let replacements = (in_place.len() < specs.len()).then_some("the new classes");
    remove_others(cx, part, &existing, &specs, replacements);

    let default = specs
        .iter()
        .find(|spec| spec.is_default() && may_be_default)
        .map(|spec| spec.name.as_str());
    status.demoted_storage_classes = default_mark::plan(cx, part, &existing, default);
    // A class that is being recreated stays listed, so that it need not wait for every zone.
    let is_listed = |name: &&String| {
        in_place.contains(name)
            || (gate.is_none()
                && cx.previous.storage_classes.contains(name)
                && existing
                    .iter()
                    .all(|class| class.name != **name || class.storage() == Some(cx.name)))
    };
    status.storage_classes = specs
        .iter()
        .map(|spec| &spec.name)
        .filter(is_listed)
        .cloned()
        .collect();
    advice::give(cx, part, target, &specs)
}

/// A class that was made and is not there, whoever removed it, serves no claim.
fn create(part: &mut Part<'_>, class: Class, gate: Gate<'_>) {
    part.require(KubeStep::CreateClass { class }, gate);
    if let Some(problem) = part.problems.last_mut() {
        problem.affects_ready = true;
    }
}

fn would_delete_root(cx: &Context<'_>, class: &Class) -> Observed<bool> {
    Ok(class.is_drivers()
        && class.reclaim_policy == ReclaimPolicy::Delete
        && paths::can_be_root(&meaning::effective_parameters(&class.parameters))
        && driver::deletes_directories(cx.world, cx.settings)? != Some(false))
}

/// One that exists goes, so that it provisions no further such volume.
fn refuse(cx: &Context<'_>, part: &mut Part<'_>, name: &str, actual: Option<&Class>) {
    if driver::deletes_directories(cx.world, cx.settings) == Ok(None) {
        let problem = Problem::blocked("the driver, whose flags decide whether this class is safe");
        return part
            .problems
            .push(problem.affecting_ready(actual.is_none()));
    }
    let message = format!(
        "The class {name} would give each claim the file system's root, and the driver runs with --delete-access-point-root-dir, so deleting one claim would delete every file. Write reclaimPolicy: Retain, or a basePath other than /."
    );
    part.stall(Reason::RootWouldBeDeleted, message);
    let is_dangerous =
        |it: &&Class| is_ours(cx, it) && !it.deleting && would_delete_root(cx, it) == Ok(true);
    if let Some(Class { name, version, .. }) = actual.filter(is_dangerous).cloned() {
        part.require(
            KubeStep::DeleteClass {
                name,
                version,
                successor: None,
            },
            None,
        );
    }
}

/// A class that was in place and is seen to be gone.
pub fn missing(cx: &Context<'_>) -> Option<String> {
    let existing = cx.world.classes().ok()?;
    let mut listed = cx.previous.storage_classes.iter();
    let name = listed.find(|name| existing.iter().all(|class| class.name != **name))?;
    Some(format!("The StorageClass {name}"))
}

/// For deletion: removes our classes and gives the default mark back.
pub fn remove(cx: &Context<'_>, part: &mut Part<'_>) -> Observed<()> {
    let existing = cx.world.classes()?;
    remove_others(cx, part, &existing, &[], None);
    default_mark::plan(cx, part, &existing, None);
    Ok(())
}

fn remove_others(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    existing: &[Class],
    kept: &[StorageClassSpec],
    gate: Gate<'_>,
) {
    let is_unwanted = |class: &&Class| {
        is_ours(cx, class) && !class.deleting && kept.iter().all(|spec| spec.name != class.name)
    };
    for class in existing.iter().filter(is_unwanted) {
        part.adjust(
            KubeStep::DeleteClass {
                name: class.name.clone(),
                version: class.version.clone(),
                successor: None,
            },
            gate,
        );
    }
}

fn is_ours(cx: &Context<'_>, class: &Class) -> bool {
    let made_as = class.annotations.get(names::CLASS_NAME_ANNOTATION);
    class.efs_provisioner().is_some()
        && class.storage() == Some(cx.name)
        && made_as.is_none_or(|name| *name == class.name)
}

/// Tells whether the class is ours and provisions as the spec says.
fn converge(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    wanted: Class,
    actual: &Class,
    gate: Gate<'_>,
) -> Observed<bool> {
    let name = &actual.name;
    let ours = is_ours(cx, actual);
    if actual.deleting {
        part.problems.push(Problem::working(
            Reason::Updating,
            format!("The StorageClass {name} is being deleted, and a finalizer holds it."),
        ));
        return Ok(false);
    }
    if !ours && let Some(objection) = objection_to_taking_over(cx, &wanted, actual)? {
        part.stall(Reason::StorageClassConflict, objection);
        return Ok(false);
    }
    let differences = meaning::immutable_differences(actual, &wanted);
    let creation = KubeStep::CreateClass {
        class: wanted.clone(),
    }
    .into();
    let is_mutated =
        (part.fault_of(&creation)).is_some_and(|it| it.code == names::CHANGED_BY_ADMISSION);
    if !differences.is_empty() && is_mutated {
        // A webhook that spares dry runs has changed the class, and would change its successor.
        part.require(creation, None);
        return Ok(false);
    }
    if !differences.is_empty() {
        let note = format!(
            "it cannot be edited ({}); bound volumes are unaffected",
            differences.join("; ")
        );
        part.require(
            KubeStep::DeleteClass {
                name: name.clone(),
                version: actual.version.clone(),
                successor: Some(Box::new(wanted.clone())),
            },
            gate,
        )
        .note = Some(note);
        part.require(
            KubeStep::CreateClass { class: wanted },
            Some("the old class to go"),
        );
        return Ok(false);
    }
    let class = merged(actual, wanted);
    if class != *actual {
        let planned = if ours {
            part.adjust(KubeStep::UpdateClass { class }, None)
        } else {
            part.require(KubeStep::UpdateClass { class }, gate)
        };
        planned.note =
            (!ours).then(|| "it already means the same, so it is taken over in place".to_owned());
    }
    Ok(ours)
}

fn objection_to_taking_over(
    cx: &Context<'_>,
    wanted: &Class,
    actual: &Class,
) -> Observed<Option<String>> {
    let name = &actual.name;
    if let Some(other) = actual.storage().filter(|other| *other != cx.name)
        && cx
            .world
            .storages()?
            .iter()
            .any(|storage| storage.name == other)
    {
        return Ok(Some(format!(
            "The StorageClass {name} belongs to the EfsStorage {other}. Choose another name in storageClasses."
        )));
    }
    let differences = [
        meaning::immutable_differences(actual, wanted),
        meaning::mutable_differences(actual, wanted),
    ]
    .concat();
    Ok((!differences.is_empty()).then(|| {
        format!(
            "The StorageClass {name} was made by someone else, and differs: {}. Delete it (its volumes are unaffected), match it in the spec, or choose another name.",
            differences.join("; ")
        )
    }))
}
