//! What a claim asks for, or why it cannot have it. `doctor` asks the same question.

use efs_operator_crd::{Owner, Provisioner, StorageClassSpec, VolumeBindingMode};

use crate::checks::classes::{file_system_id, path, path_refusal};
use crate::checks::{Cause, Finding, Verdict};
use crate::model::facts::{ClaimDetails, Class, Compute, StorageSummary};
use crate::model::words::list_all;
use crate::model::{Observed, World, names};
use crate::parts::classes::meaning::effective_parameters;

pub const RECREATE: &str = "A claim's spec cannot be edited, so delete this one, which holds no files yet, and create it again.";
/// Kubernetes puts no limit on an annotation, and a message must stay readable.
const QUOTED_AT_MOST: usize = 32;

pub enum Answer {
    /// It is not ours to serve, or not yet.
    NotDue,
    Refused(Finding),
    Accepted(Box<Order>),
}

pub struct Order {
    pub storage: StorageSummary,
    pub class: Class,
    pub spec: StorageClassSpec,
    pub file_system_id: String,
    pub path: String,
    /// `None` if it is to get a number from the class's range.
    pub owner: Option<Owner>,
}

/// The claim's class, if the operator provisions for that.
pub fn class_of(world: &World<'_>, claim: &ClaimDetails) -> Observed<Option<Class>> {
    let classes = world.classes()?;
    let class = (classes.iter()).find(|it| Some(&it.name) == claim.class.as_ref());
    Ok(class
        .filter(|it| it.efs_provisioner() == Some(Provisioner::Operator))
        .cloned())
}

pub fn judge(world: &World<'_>, claim: &ClaimDetails) -> Observed<Answer> {
    let Some(class) = class_of(world, claim)? else {
        return Ok(Answer::NotDue);
    };
    if class.volume_binding_mode == VolumeBindingMode::WaitForFirstConsumer && !claim.has_consumer {
        return judge_wait(world, &class);
    }
    let (storages, namespace) = (world.storages()?, world.namespace(&claim.namespace)?);
    let Some(namespace) = namespace.as_ref().as_ref().filter(|_| claim.asks_operator) else {
        return Ok(Answer::NotDue);
    };
    let is_original = class.annotations.get(names::CLASS_NAME_ANNOTATION) == Some(&class.name);
    let storage = (storages.iter()).find(|it| is_original && class.storage() == Some(&it.name));
    let Some(storage) = storage else {
        return Ok(Answer::Refused(fault(
            Cause::ClassMissing,
            format!(
                "No EfsStorage keeps the class {}, so the operator does not serve it.",
                class.name
            ),
            "Delete that class, and list it under an EfsStorage's storageClasses with provisioner: Operator.",
        )));
    };
    let spec = (storage.operator_classes.iter()).find(|it| it.name == class.name);
    let id = file_system_id(&class).filter(|id| storage.file_system_id.as_deref() == Some(id));
    // The object is about to replace or remove the class.
    let (Some(spec), Some(id), false) = (spec, id, storage.deleting) else {
        return Ok(Answer::NotDue);
    };
    if (spec.namespace_selector.iter()).any(|it| !it.selects(&namespace.labels)) {
        return Ok(Answer::Refused(fault(
            Cause::NamespaceNotSelected,
            format!(
                "The class {} does not serve the namespace {}.",
                class.name, namespace.name
            ),
            &format!(
                "Use a class that does, or have the namespace labelled to match the class's namespaceSelector in the EfsStorage {}.",
                storage.name
            ),
        )));
    }
    let effective = effective_parameters(&class.parameters);
    let owner = match refusal(claim, &class).map_or_else(|| owner(claim, spec), Err) {
        Ok(owner) => owner,
        Err(finding) => return Ok(Answer::Refused(finding)),
    };
    Ok(Answer::Accepted(Box::new(Order {
        storage: storage.clone(),
        spec: spec.clone(),
        file_system_id: id.to_owned(),
        path: path(&effective, &claim.namespace, &claim.name, &claim.uid),
        owner,
        class,
    })))
}

/// Fargate's scheduler waits for the claim, and the claim for the scheduler.
fn judge_wait(world: &World<'_>, class: &Class) -> Observed<Answer> {
    let nodes = world.nodes()?;
    if nodes.is_empty() || nodes.iter().any(|it| it.compute != Compute::Fargate) {
        return Ok(Answer::NotDue);
    }
    Ok(Answer::Refused(fault(
        Cause::NoConsumer,
        format!(
            "The class {} has volumeBindingMode: WaitForFirstConsumer, and Fargate places a pod only once its claims are Bound.",
            class.name
        ),
        "Set the class's volumeBindingMode to Immediate, under the EfsStorage's storageClasses.",
    )))
}

/// What neither the driver nor the operator can provision.
pub fn refusal(claim: &ClaimDetails, class: &Class) -> Option<Finding> {
    let terms = &claim.terms;
    let has_mode = |mode: &str| terms.access_modes.iter().any(|it| it == mode);
    let refusals = [
        (terms.is_block, "volumeMode: Block"),
        (
            has_mode("ReadOnlyMany") && !has_mode("ReadWriteMany"),
            "ReadOnlyMany without ReadWriteMany",
        ),
        (
            terms.attributes_class.is_some(),
            "a volumeAttributesClassName",
        ),
        (claim.selector.is_some(), "a selector"),
        (claim.has_data_source, "a data source"),
    ];
    let refused = list_all(refusals.iter().filter(|it| it.0).map(|it| it.1));
    if !refused.is_empty() {
        return Some(fault(
            Cause::ClaimRefused,
            format!("An EFS class provisions no claim that has {refused}."),
            &format!("Leave that out. {RECREATE}"),
        ));
    }
    let effective = effective_parameters(&class.parameters);
    let flaw = path_refusal(&effective, &claim.namespace, &claim.name)?;
    Some(fault(
        Cause::PathRefused,
        format!("The claim's path {flaw}."),
        "Shorten the claim's name, or correct the class's basePath or subPathPattern.",
    ))
}

fn owner(claim: &ClaimDetails, spec: &StorageClassSpec) -> Result<Option<Owner>, Finding> {
    let Some(text) = &claim.owner else {
        return Ok(spec.owner);
    };
    let key = names::OWNER_ANNOTATION;
    match (parse_owner(text), spec.owner) {
        (asked, Some(fixed @ Owner { uid, gid })) if asked != Some(fixed) => Err(fault(
            Cause::OwnerInvalid,
            format!(
                "The class {} gives every volume the owner {uid}:{gid}.",
                spec.name
            ),
            &format!("Remove the claim's annotation {key}, or use a class without an owner."),
        )),
        (None, _) => Err(fault(
            Cause::OwnerInvalid,
            format!(
                "The claim's annotation {key} is {:?}.",
                String::from_iter(text.chars().take(QUOTED_AT_MOST))
            ),
            "Write a user id and a group id in quotes, such as \"26:26\", each from 1 to 4294967294.",
        )),
        (asked, _) => Ok(asked),
    }
}

/// 0 is root, and the greatest number stands for no id at all.
pub(super) fn parse_owner(text: &str) -> Option<Owner> {
    let id = |text: &str| {
        text.trim()
            .parse()
            .ok()
            .filter(|id| (1..u32::MAX).contains(id))
    };
    let (uid, gid) = text.split_once(':')?;
    Some(Owner {
        uid: id(uid)?,
        gid: id(gid)?,
    })
}

pub(super) fn fault(reason: Cause, message: String, cure: &str) -> Finding {
    Finding {
        verdict: Verdict::Fault,
        reason,
        message,
        cure: cure.to_owned(),
    }
}
