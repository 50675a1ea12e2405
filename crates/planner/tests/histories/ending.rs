//! How every history must end: quiet, with deletions done, and as if the last specs had been the first.

use std::collections::BTreeSet;

use efs_operator_crd::{EfsStorage, Provisioner};
use efs_operator_planner::iam::document;
use efs_operator_planner::model::facts::{Peer, PodCredentials, Rule, Tags};
use efs_operator_planner::model::names;
use efs_operator_planner::parts::classes::meaning::effective_parameters;

use crate::aws::Efs;
use crate::events;
use crate::events::{FOREIGN_GROUP, FOREIGN_TAG};
use crate::mounting::reaches;
use crate::operator::{Simulation, Trouble, Universe};
use crate::rules::is_ours;
use crate::specs::BORROWED;
use crate::tenants;

pub fn check(simulation: &mut Simulation) {
    simulation.settle();
    tenants::all_are_served(&simulation.now);
    remove_obstacles(&mut simulation.now);
    simulation.settle();
    let stuck = simulation
        .now
        .kube
        .storages
        .values()
        .find(|storage| storage.metadata.deletion_timestamp.is_some());
    assert!(stuck.is_none(), "a deletion never ends");

    let writes = simulation.writes;
    simulation.pass_time(3600);
    simulation.round(Trouble::default());
    assert_eq!(simulation.writes, writes, "rule 4: a write at rest");

    let mut direct = Simulation::new(without_history(&simulation.now));
    direct.settle();
    for (name, storage) in &simulation.now.kube.storages {
        let (now, ready) = (&simulation.now, reason(storage));
        if ready == "Ready" {
            really_works(now, storage);
        }
        // What was lost or handed over stays so, and the direct run has neither.
        let id = storage
            .status
            .as_ref()
            .and_then(|status| status.file_system_id.as_ref());
        let efs = id.and_then(|id| now.aws.file_systems.get(id));
        if ready == "FileSystemLost"
            || efs.is_some_and(|efs| {
                name != "borrower" && !is_ours(&efs.description.tags, Some(name))
            })
        {
            assert!(
                (ready == "FileSystemLost") == efs.is_none(),
                "{name} is {ready}"
            );
        } else if reason(&direct.now.kube.storages[name]) == "Ready" {
            // Mount targets that the design keeps may sit where the spec admits no node.
            assert!(
                ["Ready", "NodesNotAdmitted"].contains(&ready),
                "{name} is {ready}, but would be Ready if new"
            );
            let forgets = simulation.forgetful.contains(name);
            assert_eq!(
                result(now, name, forgets),
                result(&direct.now, name, forgets),
                "{name} differs from a new one"
            );
        }
    }
}

fn reason(storage: &EfsStorage) -> &str {
    &storage
        .status
        .as_ref()
        .unwrap()
        .condition("Ready")
        .unwrap()
        .reason
}

/// Does what the conditions ask of a person.
fn remove_obstacles(now: &mut Universe) {
    let Universe { aws, kube, .. } = now;
    kube.mounted.clear();
    kube.requests.clear();
    for name in kube.storages.keys().cloned().collect::<Vec<_>>() {
        let annotations = kube
            .storage_mut(&name)
            .metadata
            .annotations
            .get_or_insert_default();
        annotations.insert(names::FORCE_CHANGE_ANNOTATION.to_owned(), "true".to_owned());
    }
    kube.volumes.retain(|name, _| !name.starts_with("pvc-"));
    kube.claims.retain(|_, claim| {
        claim
            .volume_name
            .as_ref()
            .is_some_and(|name| !name.starts_with("pvc-"))
    });
    aws.file_systems
        .values_mut()
        .for_each(|efs| efs.access_points.retain(|found| found.details.is_some()));
    let observers: Vec<String> = kube
        .storages
        .iter()
        .filter(|(_, storage)| storage.spec.observe_only())
        .map(|(name, _)| name.clone())
        .collect();
    for name in observers {
        events::edit(kube, &name).spec.observe_only = None;
    }
}

/// The same VPC and the same specs, with nothing of the operator's.
fn without_history(now: &Universe) -> Universe {
    let mut fresh = now.clone();
    let Universe { aws, kube, .. } = &mut fresh;
    aws.file_systems.retain(|id, _| id == BORROWED);
    aws.file_systems
        .values_mut()
        .for_each(|efs| efs.access_points.clear());
    aws.groups.retain(|_, group| !is_ours(&group.tags, None));
    kube.classes.retain(|_, class| class.storage().is_none());
    (kube.volumes, kube.claims) = Default::default();
    for storage in now.kube.storages.values() {
        events::apply_new(&mut fresh, (**storage).clone());
    }
    fresh
}

fn file_system<'a>(now: &'a Universe, name: &str) -> &'a Efs {
    &now.aws.file_systems[now.kube.storages[name]
        .status
        .as_ref()
        .unwrap()
        .file_system_id
        .as_ref()
        .unwrap()]
}

fn really_works(now: &Universe, storage: &EfsStorage) {
    let Universe { aws, kube, .. } = now;
    let name = storage.metadata.name.as_deref().unwrap();
    let efs = file_system(now, name);
    assert!(!efs.mount_targets.is_empty());
    let network = &storage.spec.network;
    if is_ours(&efs.description.tags, Some(name))
        && network.security_group_ids.is_empty()
        && network.allow.nodes()
    {
        for node in &kube.nodes {
            let has_target = efs
                .mount_targets
                .iter()
                .any(|(it, _)| Some(&it.zone) == node.zone.as_ref());
            assert_eq!(
                reaches(now, efs, node),
                has_target,
                "Ready, but {} is not admitted",
                node.name
            );
        }
    }
    for class in storage.spec.storage_classes(name) {
        assert_eq!(
            kube.classes[&class.name].file_system_id(),
            Some(efs.description.id.as_str())
        );
        let has_working_role = |credentials: &PodCredentials| match credentials {
            PodCredentials::Irsa { role_arn } if role_arn.ends_with("foreign") => true,
            PodCredentials::Irsa { .. } => {
                aws.provider.is_some()
                    && aws.role.as_ref().is_some_and(|(role, policies)| {
                        role.trust_policy.contains("issuer") && !policies.is_empty()
                    })
            }
            PodCredentials::PodIdentity => {
                aws.association.is_some()
                    && aws.role.as_ref().is_some_and(|(role, policies)| {
                        role.trust_policy.contains("pods.eks") && !policies.is_empty()
                    })
            }
            PodCredentials::None => false,
        };
        assert!(
            class.provisioner() == Provisioner::Operator
                || kube
                    .driver_pods
                    .iter()
                    .all(|pod| has_working_role(&pod.credentials)),
            "Ready, but the driver has no role"
        );
    }
    for volume in &storage.spec.volumes {
        let listed = volume
            .claims
            .iter()
            .filter(|it| kube.namespaces.contains(&it.namespace));
        let selected = (kube.namespaces.iter())
            .filter_map(|it| volume.selected_claim(it, &kube.namespace(it).labels));
        for wanted in listed.cloned().chain(selected) {
            let claim = &kube.claims[&(wanted.namespace.clone(), wanted.name.clone())];
            let bound_to = &kube.volumes[claim.volume_name.as_ref().unwrap()];
            let access_point = efs
                .access_points
                .iter()
                .find(|found| Some(found.id.as_str()) == bound_to.source.access_point_id())
                .unwrap();
            let directory = access_point
                .details
                .as_ref()
                .unwrap()
                .directory
                .as_ref()
                .unwrap();
            assert!(claim.bound && bound_to.retained && bound_to.read_only == wanted.read_only());
            assert_eq!(
                (&directory.path, directory.uid),
                (&volume.path(), volume.owner.uid)
            );
        }
    }
}

/// All that an object has, less ids, what others added, and what the design keeps: mount targets
/// where they are, an ended replication, and tags and groups that only a lost status knew of.
fn result(now: &Universe, name: &str, forgets: bool) -> Vec<String> {
    let Universe {
        aws,
        kube,
        settings,
    } = now;
    let (storage, efs) = (&kube.storages[name], file_system(now, name));
    let is_wanted = |key: &str| {
        key == "Name"
            || key.starts_with(names::PREFIX)
            || storage.spec.tags.contains_key(key)
            || settings.tags.contains_key(key)
    };
    let tags = |tags: &Tags| {
        let mut tags = tags.clone();
        tags.retain(|key, _| {
            key != FOREIGN_TAG && key != names::REPLICATION_TAG && (!forgets || is_wanted(key))
        });
        tags
    };
    let policy: BTreeSet<_> = efs
        .policy
        .iter()
        .flat_map(|text| document::statements(&text.replace(&efs.description.id, "")).unwrap())
        .map(|statement| document::meaning(&statement, None))
        .collect();
    let mut lines = vec![format!(
        "{:?}",
        (
            efs.description.throughput,
            efs.lifecycle,
            efs.backup,
            policy,
            tags(&efs.description.tags)
        )
    )];

    let has_ended = storage
        .status
        .iter()
        .flat_map(|status| &status.warnings)
        .any(|warning| warning.reason == "ReplicationEnded");
    let region = efs
        .replication
        .as_ref()
        .map(|found| &found.region)
        .or(storage
            .spec
            .file_system
            .replication
            .as_ref()
            .filter(|_| has_ended)
            .map(|wanted| &wanted.region));
    let own_group = aws
        .groups
        .values()
        .find(|group| is_ours(&group.tags, Some(name)));
    // Which of a node's own groups is admitted depends on which node came first.
    let is_listed =
        |rule: &&Rule| !matches!(&rule.peer, Peer::Group(id) if id.starts_with("sg-nodes"));
    let rules = own_group.map(|group| Vec::from_iter(group.ingress.iter().filter(is_listed)));
    lines.push(format!(
        "{:?}",
        (region, rules, own_group.map(|group| tags(&group.tags)))
    ));

    let is_expected = |id: &&String| {
        *id != FOREIGN_GROUP
            && (!forgets
                || !["sg-given", "sg-other"].contains(&id.as_str())
                || storage.spec.network.security_group_ids.contains(id))
    };
    let shown = |id: &String| {
        if own_group.is_some_and(|own| own.id == *id) {
            "own".to_owned()
        } else {
            id.clone()
        }
    };
    let groups: BTreeSet<BTreeSet<String>> = efs
        .mount_targets
        .iter()
        .map(|(_, groups)| groups.iter().filter(is_expected).map(shown).collect())
        .collect();
    lines.push(format!("{groups:?}"));

    for class in kube
        .classes
        .values()
        .filter(|class| class.storage() == Some(name))
    {
        let mut parameters = effective_parameters(&class.parameters);
        parameters.remove("fileSystemId");
        let is_owned =
            class.owner.as_ref().map(|owner| &owner.uid) == storage.metadata.uid.as_ref();
        lines.push(format!(
            "{:?}",
            (
                &class.name,
                parameters,
                &class.labels,
                &class.annotations,
                class.reclaim_policy,
                class.volume_binding_mode,
                &class.mount_options,
                is_owned
            )
        ));
    }
    let access_points = efs
        .access_points
        .iter()
        .filter_map(|found| found.details.as_ref())
        .filter(|details| is_ours(&details.tags, Some(name)));
    lines.extend(
        access_points
            .map(|details| format!("{:?}", (&details.directory, tags(&details.tags))))
            .collect::<BTreeSet<_>>(),
    );
    lines.extend(
        kube.volumes
            .values()
            .filter(|volume| volume.storage.as_deref() == Some(name))
            .map(|volume| volume.name.clone()),
    );
    lines.extend(
        kube.claims
            .values()
            .filter(|claim| claim.storage.as_deref() == Some(name))
            .map(|claim| claim.name.clone()),
    );
    lines
}
