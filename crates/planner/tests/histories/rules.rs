//! The first five rules, judged against what really exists and not against what the planner saw.

use std::collections::BTreeSet;

use efs_operator_crd::{DeletionPolicy, EfsStorage, EfsStorageStatus};
use efs_operator_planner::model::facts::Tags;
use efs_operator_planner::model::{AwsStep, KubeStep, PlannedStep, Resource, Step, names};
use efs_operator_planner::status::progress::is_ready;

use crate::aws::{Efs, VPC};
use crate::operator::{Simulation, Universe};

/// `name` is the object on whose behalf the step is taken, or `None` for the driver.
pub fn before_write(simulation: &Simulation, name: Option<&str>, step: &Step, is_stale: bool) {
    let now = &simulation.now;
    let storage = name.map(|name| &*now.kube.storages[name]);
    if let (Some(name), Some(storage)) = (name, storage) {
        let is_finalizer = matches!(step, Step::Kube(KubeStep::AddFinalizer { .. }));
        assert!(
            is_finalizer || !storage.spec.observe_only(),
            "observeOnly, yet: {step}"
        );
        assert!(
            is_finalizer || storage.metadata.finalizers.is_some(),
            "rule 3: before the finalizer: {step}"
        );
        data_outlives_mistakes(now, name, storage, step, is_stale);
        if matches!(step, Step::Kube(KubeStep::RemoveFinalizer { .. })) {
            nothing_is_left(now, name, storage);
        }
    }
    // A cache cannot know that a resource has changed hands since.
    let was_ours = is_stale
        && simulation
            .earlier
            .as_ref()
            .is_some_and(|earlier| changes_only_ours(earlier, name, step));
    assert!(
        was_ours || changes_only_ours(now, name, step),
        "rule 2: not ours: {step}"
    );
}

pub fn is_ours(tags: &Tags, name: Option<&str>) -> bool {
    let has = |key: &str, value: &str| tags.get(key).is_some_and(|actual| actual == value);
    has("efs-operator.io/cluster", "demo")
        && name.is_none_or(|name| has("efs-operator.io/storage", name))
}

pub fn is_annotated(storage: &EfsStorage, key: &str) -> bool {
    let mut annotations = storage.metadata.annotations.iter();
    annotations.any(|all| all.get(key).is_some_and(|it| it == "true"))
}

fn is_forced(storage: &EfsStorage) -> bool {
    is_annotated(storage, names::FORCE_DELETE_ANNOTATION)
}

fn data_outlives_mistakes(
    now: &Universe,
    name: &str,
    storage: &EfsStorage,
    step: &Step,
    is_stale: bool,
) {
    let policy = storage
        .metadata
        .deletion_timestamp
        .as_ref()
        .map(|_| storage.spec.deletion_policy());
    let is_unused = |id: &str| {
        let foreign_access_point = |efs: &Efs| {
            efs.access_points
                .iter()
                .any(|found| found.details.is_none() && !found.state.is_going())
        };
        is_forced(storage)
            || !(now
                .kube
                .volumes
                .values()
                .any(|volume| volume.source.target() == Some(id))
                || now
                    .aws
                    .file_systems
                    .get(id)
                    .is_some_and(foreign_access_point))
    };
    let allowed = match step {
        Step::Aws(AwsStep::DeleteFileSystem { file_system_id }) => {
            policy == Some(DeletionPolicy::Delete) && is_unused(file_system_id)
        }
        Step::Aws(AwsStep::DeleteMountTarget { file_system_id, .. }) => {
            policy.is_some_and(|policy| policy != DeletionPolicy::Retain)
                && is_unused(file_system_id)
        }
        Step::Aws(AwsStep::DeleteAccessPoint {
            access_point_id, ..
        }) => {
            policy != Some(DeletionPolicy::Retain)
                && (is_forced(storage)
                    || now
                        .kube
                        .volumes
                        .values()
                        .all(|volume| volume.source.access_point_id() != Some(access_point_id)))
        }
        Step::Kube(KubeStep::DeleteClaim {
            namespace, name, ..
        }) => {
            policy != Some(DeletionPolicy::Retain)
                && (is_forced(storage)
                    || !now
                        .kube
                        .mounted
                        .contains_key(&(namespace.clone(), name.clone())))
        }
        Step::Aws(AwsStep::CreateFileSystem { .. }) => {
            let in_status = storage
                .status
                .as_ref()
                .is_some_and(|status| status.file_system_id.is_some());
            let in_class = now
                .kube
                .classes
                .values()
                .any(|class| class.storage() == Some(name));
            !in_status && storage.spec.file_system.id.is_none() && (is_stale || !in_class)
        }
        _ => true,
    };
    assert!(allowed, "rule 1: {step}");
}

fn changes_only_ours(universe: &Universe, name: Option<&str>, step: &Step) -> bool {
    use AwsStep as A;
    let Universe { aws, kube, .. } = universe;
    let file_system = |id: &str| {
        aws.file_systems
            .get(id)
            .is_none_or(|efs| is_ours(&efs.description.tags, name))
    };
    let access_point = |id: &str| {
        let found = aws
            .file_systems
            .values()
            .flat_map(|efs| &efs.access_points)
            .find(|found| found.id == id);
        found.is_none_or(|found| {
            found
                .details
                .as_ref()
                .is_some_and(|details| is_ours(&details.tags, name))
        })
    };
    let group = |id: &str| aws.group(id).is_none_or(|group| is_ours(&group.tags, name));
    let role = || {
        aws.role
            .as_ref()
            .is_none_or(|(role, _)| is_ours(&role.tags, None))
    };
    let provider = || {
        aws.provider
            .as_ref()
            .is_none_or(|provider| is_ours(&provider.tags, None))
    };
    let association = || {
        aws.association
            .as_ref()
            .is_none_or(|association| is_ours(&association.tags, None))
    };
    match step {
        Step::Aws(step) => match step {
            A::DeleteFileSystem { file_system_id }
            | A::SetThroughput { file_system_id, .. }
            | A::SetLifecycle { file_system_id, .. }
            | A::SetBackup { file_system_id, .. }
            | A::PutPolicy { file_system_id, .. }
            | A::DeletePolicy { file_system_id }
            | A::CreateReplication { file_system_id, .. }
            | A::DeleteReplication { file_system_id, .. }
            | A::CreateMountTarget { file_system_id, .. }
            | A::DeleteMountTarget { file_system_id, .. } => file_system(file_system_id),
            A::SetMountTargetGroups {
                mount_target_id, ..
            } => aws.file_systems.iter().all(|(id, efs)| {
                file_system(id)
                    || efs
                        .mount_targets
                        .iter()
                        .all(|(target, _)| target.id != *mount_target_id)
            }),
            A::DeleteSecurityGroup { group_id }
            | A::AuthorizeIngress { group_id, .. }
            | A::RevokeIngress { group_id, .. } => group(group_id),
            A::DeleteAccessPoint {
                access_point_id, ..
            } => access_point(access_point_id),
            A::DeleteRole { .. }
            | A::SetTrustPolicy { .. }
            | A::SetPermissionsBoundary { .. }
            | A::AttachPolicy { .. }
            | A::DetachPolicy { .. } => role(),
            A::AddOidcAudience { .. } => provider(),
            A::DeleteAssociation { .. } => association(),
            A::Tag { resource, .. } | A::Untag { resource, .. } => match resource {
                Resource::FileSystem { id } => file_system(id),
                Resource::AccessPoint { id, .. } => access_point(id),
                Resource::SecurityGroup { id } => group(id),
                Resource::Role { .. } => role(),
                Resource::OidcProvider { .. } => provider(),
                Resource::Association { .. } => association(),
            },
            A::CreateFileSystem { tags, .. }
            | A::CreateSecurityGroup { tags, .. }
            | A::CreateAccessPoint { tags, .. }
            | A::ProvisionAccessPoint { tags, .. } => is_ours(tags, name),
            A::CreateOidcProvider { tags, .. }
            | A::CreateRole { tags, .. }
            | A::CreateAssociation { tags, .. } => is_ours(tags, None),
        },
        Step::Kube(KubeStep::DeleteClass { name: class, .. }) => kube
            .classes
            .get(class)
            .is_none_or(|class| class.storage() == name),
        Step::Kube(KubeStep::DeleteVolume { name: volume, .. }) => !volume.starts_with("pvc-"),
        Step::Kube(
            KubeStep::DeleteClaim {
                namespace,
                name: claim,
                ..
            }
            | KubeStep::LabelClaim {
                namespace,
                name: claim,
                ..
            },
        ) => kube
            .claims
            .get(&(namespace.clone(), claim.clone()))
            .is_none_or(|claim| {
                claim
                    .volume_name
                    .as_ref()
                    .is_some_and(|volume| volume.starts_with("efs-"))
            }),
        Step::Kube(KubeStep::AnnotateServiceAccount { annotations, .. }) => {
            !annotations.contains_key(names::ROLE_ANNOTATION)
                || kube
                    .account
                    .annotations
                    .get(names::ROLE_ANNOTATION)
                    .is_none_or(|arn| !arn.ends_with("foreign"))
        }
        Step::Kube(_) => true,
    }
}

pub fn nothing_is_doubled(now: &Universe) {
    let owner = |tags: &Tags| {
        tags.get(names::STORAGE_TAG)
            .filter(|_| is_ours(tags, None))
            .cloned()
    };
    let mut seen = BTreeSet::new();
    for efs in now
        .aws
        .file_systems
        .values()
        .filter(|efs| !efs.description.state.is_going())
    {
        assert!(
            owner(&efs.description.tags).is_none_or(|name| seen.insert(name)),
            "rule 3: a second file system"
        );
        let details: Vec<_> = efs
            .access_points
            .iter()
            .filter(|found| !found.state.is_going())
            .filter_map(|found| found.details.as_ref())
            .collect();
        for (index, one) in details.iter().enumerate() {
            assert!(
                details[..index]
                    .iter()
                    .all(|other| (&one.directory, &one.tags) != (&other.directory, &other.tags)),
                "rule 3: a second access point"
            );
        }
    }
}

/// The finalizer outlives the clean-up.
fn nothing_is_left(now: &Universe, name: &str, storage: &EfsStorage) {
    let Universe { aws, kube, .. } = now;
    assert!(
        kube.classes
            .values()
            .all(|class| class.storage() != Some(name)),
        "rule 3: a class is left"
    );
    assert!(
        kube.classes.values().all(|class| class
            .annotations
            .get(names::DEMOTED_BY_ANNOTATION)
            .is_none_or(|by| by != name)),
        "rule 3: a class stays demoted"
    );
    let policy = storage.spec.deletion_policy();
    // An object that borrows leaves alone whatever an earlier one of its name had kept.
    let ours = |tags: &Tags| is_ours(tags, Some(name));
    // So does one whose status does not show that it ever used what was there before it.
    let is_unrecorded = storage
        .status
        .as_ref()
        .is_none_or(|it| it.file_system_id.is_none());
    let is_stranger = |efs: &Efs| {
        let is_older =
            efs.description.created < storage.metadata.creation_timestamp.as_ref().unwrap().0;
        let has_our_volumes = (kube.volumes.values())
            .any(|it| it.keeper() == Some(name) && it.source.target() == Some(&efs.description.id));
        let differs =
            efs.description.performance_mode != storage.spec.file_system.performance_mode();
        let is_elsewhere = efs.mount_targets.iter().any(|(it, _)| it.vpc_id != VPC);
        let could_mount = storage.status.iter().any(|it| !it.mount_targets.is_empty());
        is_elsewhere
            || (ours(&efs.description.tags) && is_older && !could_mount)
            || is_unrecorded
                && if ours(&efs.description.tags) {
                    is_older || differs
                } else {
                    has_our_volumes
                }
    };
    if policy == DeletionPolicy::Retain
        || storage.spec.file_system.id.is_some()
        || aws.file_systems.values().any(is_stranger)
    {
        return;
    }
    for efs in aws
        .file_systems
        .values()
        .filter(|efs| ours(&efs.description.tags) && !efs.description.state.is_going())
    {
        assert!(
            policy == DeletionPolicy::RetainFileSystem,
            "rule 3: the file system is left"
        );
        assert!(
            efs.mount_targets
                .iter()
                .all(|(target, _)| target.state.is_going()),
            "rule 3: a mount target is left"
        );
        assert!(
            efs.access_points.iter().all(|found| found.state.is_going()
                || found
                    .details
                    .as_ref()
                    .is_none_or(|details| !ours(&details.tags))),
            "rule 3: an access point is left"
        );
    }
    assert!(
        aws.groups
            .values()
            .all(|group| !ours(&group.tags) || !aws.interfaces(&group.id).is_empty()),
        "rule 3: the group is left"
    );
    assert!(
        kube.volumes.values().all(|volume| volume.deleting
            || volume.storage.as_deref() != Some(name)
            || volume.name.starts_with("pvc-")),
        "rule 3: a volume is left"
    );
}

/// Whatever is created or deleted while reads fail would be so had they all succeeded.
pub fn ignorance_decided_nothing(due: &[Step], informed: &[PlannedStep]) {
    for step in due.iter().filter(|step| {
        [
            "Create",
            "Provision",
            "Release",
            "Delete",
            "Remove",
            "Revoke",
            "Detach",
            "Evict",
        ]
        .iter()
        .any(|verb| step.name().starts_with(verb))
    }) {
        assert!(
            informed.iter().any(|planned| planned.step == *step),
            "rule 5: only a failed read led to: {step}"
        );
    }
}

/// An object that turns Ready while reads fail would have done so had they all succeeded.
pub fn ignorance_made_nothing_ready(
    before: Option<&EfsStorageStatus>,
    after: &EfsStorageStatus,
    informed: &EfsStorageStatus,
) {
    assert!(
        is_ready(before) || !is_ready(Some(after)) || is_ready(Some(informed)),
        "rule 5: only a failed read made it Ready: {:?}",
        informed.condition("Ready")
    );
}

pub fn status_follows_kstatus(status: &EfsStorageStatus) {
    let holds = |type_| {
        status
            .condition(type_)
            .is_some_and(|condition| condition.status == "True")
    };
    assert_eq!(
        ["Ready", "Reconciling", "Stalled"]
            .into_iter()
            .filter(|type_| holds(type_))
            .count(),
        1,
        "{:?}",
        status.conditions
    );
    assert!(
        !holds("Ready")
            || status
                .conditions
                .iter()
                .all(|condition| condition.status == "True"),
        "{:?}",
        status.conditions
    );
    assert!(
        status
            .file_system_id
            .as_ref()
            .is_none_or(|id| id.starts_with("fs-"))
    );
}
