//! Rule 6, judged by a model of mounting that shares nothing with the planner's.

use std::collections::{BTreeMap, BTreeSet};

use efs_operator_planner::model::facts::{Node, Peer, Volume};
use efs_operator_planner::model::{AwsStep, KubeStep, Step, names};
use serde_json::Value;

use crate::aws::Efs;
use crate::operator::Universe;
use crate::rules::is_annotated;

/// Panics if the step, which made `after` of `before`, cut a mount that nobody forced it to.
pub fn cuts_no_mount(before: &Universe, after: &Universe, name: &str, step: &Step) {
    let storage = &before.kube.storages[name];
    if storage.metadata.deletion_timestamp.is_some()
        || is_annotated(storage, names::FORCE_CHANGE_ANNOTATION)
    {
        return;
    }
    let lost: Vec<_> = what_works(before)
        .difference(&what_works(after))
        .cloned()
        .collect();
    assert!(
        lost.is_empty(),
        "rule 6: {step}, after which {lost:?} fails"
    );
    if let Step::Kube(KubeStep::DeleteVolume { name: volume, .. }) = step {
        keeps_its_directory(before, name, &before.kube.volumes[volume]);
    }
    if let Step::Aws(AwsStep::CreateMountTarget { file_system_id, .. }) = step
        && let Some(efs) = before.aws.file_systems.get(file_system_id)
    {
        let has_volumes = (before.kube.volumes.values())
            .any(|it| it.bound && it.source.target() == Some(file_system_id));
        let may_be_open = !storage.spec.file_system.policy.require_tls()
            || has_volumes
            || !efs.mount_targets.is_empty();
        assert!(
            efs.policy.is_some() || may_be_open,
            "a mount target came before the policy"
        );
    }
}

/// Whether a step could cut a mount. Judging is slow, so the others are passed over.
pub fn matters(step: &Step) -> bool {
    [
        "Policy",
        "Ingress",
        "MountTarget",
        "AccessPoint",
        "DeleteVolume",
    ]
    .iter()
    .any(|it| step.name().contains(it))
}

fn what_works(universe: &Universe) -> BTreeSet<String> {
    let Universe { aws, kube, .. } = universe;
    let mut works = BTreeSet::new();
    for volume in kube.volumes.values().filter(|it| it.bound && !it.deleting) {
        let Some(efs) = aws.file_systems.get(volume.source.target().unwrap()) else {
            continue;
        };
        let has_access_point = volume.source.access_point_id().is_some();
        let needed = [
            ("ClientMount", true),
            ("ClientWrite", volume.mount_options != ["ro"]),
            ("ClientRootAccess", !has_access_point),
        ];
        for (action, is_needed) in needed {
            if is_needed
                && allows(efs, has_access_point, "ClientMount")
                && allows(efs, has_access_point, action)
            {
                works.insert(format!("{action} of {}", volume.name));
            }
        }
        let claim = volume.claim.as_ref().unwrap();
        let key = (claim.namespace.clone(), claim.name.clone());
        let is_its = kube
            .claims
            .get(&key)
            .is_some_and(|it| it.volume_name.as_ref() == Some(&volume.name));
        let node = kube
            .nodes
            .iter()
            .find(|it| is_its && kube.mounted.get(&key) == Some(&it.name));
        works.extend(
            node.filter(|node| reaches(universe, efs, node))
                .map(|node| format!("{} on {}", volume.name, node.name)),
        );
    }
    works
}

/// For an anonymous client with TLS, and the few statements that the histories use.
fn allows(efs: &Efs, has_access_point: bool, action: &str) -> bool {
    let Some(text) = &efs.policy else { return true };
    let policy: Value = serde_json::from_str(text).unwrap();
    let applies = |statement: &&Value| {
        let [principal, actions, conditions] =
            ["Principal", "Action", "Condition"].map(|key| statement[key].to_string());
        principal.contains("\"*\"")
            && [action, "Client*", "\"*\""]
                .iter()
                .any(|it| actions.contains(it))
            && !conditions.contains("SecureTransport")
            && (has_access_point || !conditions.contains("AccessPointArn"))
    };
    let statements = policy["Statement"]
        .as_array()
        .unwrap()
        .iter()
        .filter(applies);
    let effects: BTreeSet<_> = statements
        .map(|it| it["Effect"].as_str().unwrap())
        .collect();
    effects == BTreeSet::from(["Allow"])
}

pub fn reaches(Universe { aws, .. }: &Universe, efs: &Efs, node: &Node) -> bool {
    let address = node.addresses[0];
    let targets = (efs.mount_targets.iter())
        .filter(|(it, _)| Some(&it.zone) == node.zone.as_ref() && it.state.is_usable());
    let groups = targets
        .flat_map(|(_, groups)| groups)
        .filter_map(|id| aws.group(id));
    groups.flat_map(|group| &group.ingress).any(|rule| {
        rule.ports
            .is_some_and(|(from, to)| (from..=to).contains(&2049))
            && match &rule.peer {
                Peer::Cidr(cidr) => cidr.contains(&address),
                Peer::Group(id) => aws.node_groups[&address].contains(id),
                Peer::PrefixList(_) => false,
            }
    })
}

/// A volume is replaced only by one on the same directory.
fn keeps_its_directory(Universe { aws, kube, .. }: &Universe, name: &str, volume: &Volume) {
    let paths: BTreeMap<_, _> = (aws.file_systems.values().flat_map(|efs| &efs.access_points))
        .filter_map(|it| Some((it.id.as_str(), &it.directory()?.path)))
        .collect();
    let mut wanted = kube.storages[name].spec.volumes.iter();
    let wanted = wanted.find(|spec| {
        spec.claims
            .iter()
            .any(|it| volume.is_for(&it.namespace, &it.name))
            || (kube.namespaces.iter())
                .filter_map(|it| spec.selected_claim(it, &kube.namespace(it).labels))
                .any(|it| volume.is_for(&it.namespace, &it.name))
    });
    if let Some((wanted, path)) =
        wanted.zip(volume.source.access_point_id().and_then(|id| paths.get(id)))
    {
        assert_eq!(wanted.path(), **path, "rule 6: {} moves", volume.name);
    }
}
