//! What people and other programs do to the account and the cluster.

use std::net::Ipv4Addr;
use std::sync::Arc;

use efs_operator_crd::{DeletionPolicy, EfsStorage};
use efs_operator_planner::model::facts::*;
use efs_operator_planner::model::{DriverIdentity, Settings, names};
use fastrand::Rng;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::aws::{Aws, CLUSTER_GROUP, Efs, VPC, everywhere};
use crate::kube::Kube;
use crate::operator::{Entry, Simulation, Universe};
use crate::specs;
use crate::specs::{BORROWED, NAMESPACES, one_in, pick};

pub const FOREIGN_GROUP: &str = "sg-foreign";
/// The groups that a node may have: EKS's, eksctl's, Karpenter's, and one that any host may have.
const NODE_GROUPS: [&[&str]; 6] = [
    &[CLUSTER_GROUP],
    &[CLUSTER_GROUP],
    &["sg-nodes-1", "sg-nodes-all"],
    &["sg-nodes-2", "sg-nodes-all"],
    &["sg-karpenter"],
    &["sg-other"],
];
pub const FOREIGN_TAG: &str = "audit";

pub fn environment(rng: &mut Rng) -> Universe {
    let mut universe = Universe {
        aws: Aws::default(),
        kube: Kube::default(),
        settings: Settings::new("demo", "eu-west-1"),
    };
    let aws = &mut universe.aws;
    aws.ipv6 = one_in(rng, 6);
    aws.vpc.cidrs = ["10.0.0.0/16", "2001:db8::/56"][..1 + usize::from(aws.ipv6)]
        .iter()
        .map(|cidr| cidr.parse().unwrap())
        .collect();
    let (everyone, first_subnet) = (Some("0.0.0.0/0"), Some("10.0.0.0/24"));
    let for_nodes = Some("kubernetes.io/cluster/demo");
    for (id, admitted, tag) in [
        (CLUSTER_GROUP, None, for_nodes),
        ("sg-nodes-1", None, for_nodes),
        ("sg-nodes-2", None, for_nodes),
        ("sg-nodes-all", None, for_nodes),
        ("sg-karpenter", None, Some("karpenter.sh/discovery")),
        (FOREIGN_GROUP, everyone, None),
        ("sg-given", everyone, None),
        ("sg-other", first_subnet, None),
    ] {
        let group = SecurityGroup {
            id: id.to_owned(),
            vpc_id: VPC.to_owned(),
            ingress: admitted
                .into_iter()
                .map(|it| Rule::nfs(Peer::Cidr(it.parse().unwrap())))
                .collect(),
            tags: tag
                .into_iter()
                .map(|key| (key.to_owned(), "demo".to_owned()))
                .collect(),
            egress: everywhere().map(|it| Rule::nfs(Peer::Cidr(it))).into(),
        };
        aws.groups.insert(id.to_owned(), group);
    }
    if one_in(rng, 4) {
        aws.provider = Some(OidcProvider {
            audiences: vec![names::STS_AUDIENCE.to_owned()],
            tags: Tags::new(),
        });
    }
    let description = FileSystem {
        id: BORROWED.to_owned(),
        arn: BORROWED.to_owned(),
        ..FileSystem::default()
    };
    let target = |zone: &str| {
        (
            MountTarget {
                id: format!("fsmt-{zone}"),
                vpc_id: VPC.to_owned(),
                zone: zone.to_owned(),
                ..MountTarget::default()
            },
            ["sg-given".to_owned()].into(),
        )
    };
    aws.file_systems.insert(
        BORROWED.to_owned(),
        Efs {
            description,
            mount_targets: ["a", "b", "c"].map(target).into(),
            ..Efs::default()
        },
    );
    for zone in &["a", "b", "c"][..rng.usize(1..=3)] {
        add_zone(&mut universe, rng, zone);
    }
    let kube = &mut universe.kube;
    kube.namespaces.insert(NAMESPACES[0].to_owned());
    if rng.bool() {
        let annotations = [(
            pick(
                rng,
                &[
                    names::DEFAULT_CLASS_ANNOTATION,
                    names::BETA_DEFAULT_CLASS_ANNOTATION,
                ],
            )
            .to_owned(),
            "true".to_owned(),
        )]
        .into();
        let class = Class {
            name: "gp2".to_owned(),
            version: kube.version(),
            provisioner: "ebs".to_owned(),
            annotations,
            ..Class::default()
        };
        kube.classes.insert(class.name.clone(), class);
    }
    if one_in(rng, 10) {
        kube.account.annotations.insert(
            names::ROLE_ANNOTATION.to_owned(),
            "arn:aws:iam::111122223333:role/foreign".to_owned(),
        );
    }
    kube.deletes_directories = one_in(rng, 8);
    kube.pass_time(false);
    universe
}

/// One usable subnet with a node, and perhaps a full, a public or an Outposts one beside it.
fn add_zone(universe: &mut Universe, rng: &mut Rng, zone: &str) {
    let Universe { aws, kube, .. } = universe;
    for extra in (0..rng.u8(1..=3)).map(|index| index > 0) {
        let number = aws.subnets.len() as u8;
        let cidrs = [
            format!("10.0.{number}.0/24"),
            format!("2001:db8:0:{number}::/64"),
        ];
        aws.subnets.push(Subnet {
            id: format!("subnet-{number}"),
            zone: zone.to_owned(),
            location: if extra && one_in(rng, 4) {
                SubnetLocation::Outpost
            } else {
                SubnetLocation::AvailabilityZone
            },
            cidrs: cidrs[..1 + usize::from(aws.ipv6)]
                .iter()
                .map(|cidr| cidr.parse().unwrap())
                .collect(),
            free_addresses: if extra && one_in(rng, 3) {
                0
            } else {
                rng.u32(1..250)
            },
            gives_public_addresses: extra && rng.bool(),
            tags: if extra {
                Tags::new()
            } else {
                [("tier".to_owned(), "private".to_owned())].into()
            },
        });
        if !extra && !one_in(rng, 5) {
            let (address, groups) = (
                Ipv4Addr::new(10, 0, number, 9).into(),
                pick(rng, &NODE_GROUPS),
            );
            aws.node_groups
                .insert(address, groups.iter().map(|it| (*it).to_owned()).collect());
            kube.nodes.push(Node {
                name: format!("node-{number}"),
                zone: Some(zone.to_owned()),
                addresses: vec![address],
                ..Node::default()
            });
        }
    }
}

pub fn apply_new(universe: &mut Universe, mut storage: EfsStorage) {
    let Version { uid, .. } = universe.kube.version();
    let metadata = &mut storage.metadata;
    (
        metadata.uid,
        metadata.generation,
        metadata.finalizers,
        storage.status,
    ) = (Some(uid), Some(1), None, None);
    metadata
        .creation_timestamp
        .get_or_insert(Time(universe.aws.time()));
    universe
        .kube
        .storages
        .insert(metadata.name.clone().unwrap(), Arc::new(storage));
}

pub fn edit<'a>(kube: &'a mut Kube, name: &str) -> &'a mut EfsStorage {
    let storage = kube.storage_mut(name);
    *storage.metadata.generation.as_mut().unwrap() += 1;
    storage
}

pub fn happen(simulation: &mut Simulation, rng: &mut Rng) {
    let existing: Vec<String> = simulation.now.kube.storages.keys().cloned().collect();
    let name = match existing.is_empty() || one_in(rng, 7) {
        true => pick(rng, &["shared", "shared", "other", "zonal", "borrower"]).to_owned(),
        false => pick(rng, &existing),
    };
    let now = &mut simulation.now;
    let what = match rng.u8(..24) {
        _ if !existing.contains(&name) => {
            let spec = specs::first(rng, &name, &now.aws);
            apply_new(now, EfsStorage::new(&name, spec));
            "apply"
        }
        0..=6 => {
            specs::edit(rng, &mut edit(&mut now.kube, &name).spec, &name, &now.aws);
            "edit"
        }
        7 | 8 => {
            simulation.forgetful.insert(name.clone());
            delete(now, rng, &name)
        }
        9 => {
            simulation.forgetful.insert(name.clone());
            now.kube.storage_mut(&name).status = None;
            "lose the status of"
        }
        10 => {
            simulation.restart();
            simulation.earlier = None;
            restart(&mut simulation.now, rng)
        }
        11 | 12 | 20..=22 => grow(now, rng, &name),
        23 => {
            let annotations = now
                .kube
                .storage_mut(&name)
                .metadata
                .annotations
                .get_or_insert_default();
            annotations.insert(
                names::FORCE_CHANGE_ANNOTATION.to_owned(),
                one_in(rng, 3).to_string(),
            );
            "set force-change either way on"
        }
        13..=16 => drift_in_aws(now, rng, &name),
        _ => drift_in_kube(now, rng, &name),
    };
    simulation.log.push(Entry::Event(what, name));
}

fn delete(now: &mut Universe, rng: &mut Rng, name: &str) -> &'static str {
    let storage = edit(&mut now.kube, name);
    if storage.metadata.finalizers.is_none() {
        now.kube.storages.remove(name);
        return "delete at once";
    }
    if rng.bool() {
        storage.spec.deletion_policy = Some(DeletionPolicy::Delete);
    }
    if one_in(rng, 6) {
        let annotations = storage.metadata.annotations.get_or_insert_default();
        annotations.insert(names::FORCE_DELETE_ANNOTATION.to_owned(), "true".to_owned());
    }
    storage
        .metadata
        .deletion_timestamp
        .get_or_insert(Time(now.aws.time()));
    if rng.bool() {
        return "delete in the background";
    }
    now.kube
        .classes
        .retain(|_, class| class.storage() != Some(name));
    "delete in the foreground"
}

fn restart(now: &mut Universe, rng: &mut Rng) -> &'static str {
    now.settings.driver_identity = pick(rng, &[DriverIdentity::Irsa, DriverIdentity::PodIdentity]);
    now.settings.tags = rng
        .bool()
        .then(|| ("org".to_owned(), "x".to_owned()))
        .into_iter()
        .collect();
    "restart with other flags, beside"
}

fn file_system_of<'a>(now: &'a mut Universe, name: &str) -> Option<&'a mut Efs> {
    let id = now.kube.storages[name]
        .status
        .as_ref()?
        .file_system_id
        .as_ref()?;
    now.aws
        .file_systems
        .get_mut(id)
        .filter(|efs| efs.description.state == State::Available)
}

fn grow(now: &mut Universe, rng: &mut Rng, name: &str) -> &'static str {
    match rng.u8(..8) {
        6 if !now.kube.nodes.is_empty() => {
            let node = now.kube.nodes.remove(rng.usize(..now.kube.nodes.len()));
            now.kube.mounted.retain(|_, on| *on != node.name);
            now.aws.node_groups.remove(&node.addresses[0]);
            "remove a node, beside"
        }
        0 => {
            let zone = pick(rng, &["b", "c", "d"]);
            add_zone(now, rng, zone);
            "add subnets, beside"
        }
        1 => {
            now.kube.namespaces.insert(NAMESPACES[1].to_owned());
            now.aws.vpc.cidrs.push(
                format!("100.{}.0.0/16", now.aws.vpc.cidrs.len())
                    .parse()
                    .unwrap(),
            );
            "add a namespace and a range, beside"
        }
        2 | 3 | 7 if !now.kube.nodes.is_empty() => {
            let Kube {
                claims,
                nodes,
                mounted,
                ..
            } = &mut now.kube;
            let bound = claims.iter().filter(|(_, claim)| claim.bound);
            let started = bound.filter_map(|(key, _)| {
                let node = (!one_in(rng, 4)).then(|| pick(rng, nodes).name)?;
                Some((key.clone(), node))
            });
            *mounted = started.collect();
            "start and stop pods, beside"
        }
        _ => provision(now, rng, name),
    }
}

/// As the driver does; someone may also copy our label onto the volume and its claim.
fn provision(now: &mut Universe, rng: &mut Rng, name: &str) -> &'static str {
    let (id, version) = (now.aws.new_id("fsap"), now.kube.version());
    let Some(efs) = file_system_of(now, name) else {
        return "nothing for";
    };
    efs.access_points.push(AccessPoint {
        permissions: Some("700".into()),
        id: id.clone(),
        state: State::Available,
        uid: Some(50_000),
        gid: Some(50_000),
        path: "/data".into(),
        details: None,
        provisioned: None,
    });
    // Or a person makes a volume that mounts the root, which leaves the access point to a stranger.
    let access_point = if one_in(rng, 5) { "" } else { &id };
    let source =
        VolumeSource::from_handle(&format!("efs:{}::{access_point}", efs.description.id), &[]);
    let (volume_name, storage) = (
        format!("pvc-{id}"),
        (one_in(rng, 4)).then(|| name.to_owned()),
    );
    let claim_name = if one_in(rng, 4) {
        format!("{name}-logs")
    } else {
        id
    };
    let key = (NAMESPACES[0].to_owned(), claim_name.clone());
    let claim = ClaimRef {
        namespace: key.0.clone(),
        name: claim_name.clone(),
        uid: None,
    };
    now.kube.volumes.insert(
        volume_name.clone(),
        Volume {
            name: volume_name.clone(),
            storage: storage.clone(),
            source,
            class: Some(name.to_owned()),
            claim: Some(claim),
            ..Volume::default()
        },
    );
    now.kube.claims.entry(key.clone()).or_insert(Claim {
        namespace: key.0,
        name: claim_name,
        version,
        storage,
        volume_name: Some(volume_name),
        ..Claim::default()
    });
    "provision a volume on"
}

fn drift_in_aws(now: &mut Universe, rng: &mut Rng, name: &str) -> &'static str {
    let group_name = names::security_group("demo", name);
    match (rng.u8(..14), now.aws.groups.get_mut(&group_name)) {
        (0 | 1, Some(group)) => {
            group.ingress.pop_first();
            group.ingress.insert(Rule {
                protocol: "tcp".to_owned(),
                ports: Some((22, pick(rng, &[22, 9999]))),
                peer: Peer::Cidr("0.0.0.0/0".parse().unwrap()),
            });
            group.tags.remove("Name");
            return "edit the group of";
        }
        (2, _) => {
            now.aws.role.iter_mut().for_each(|(role, policies)| {
                if rng.bool() {
                    policies.clear()
                } else {
                    role.trust_policy = "{}".to_owned()
                }
            });
            return "edit the role of";
        }
        (3, _) => {
            (now.aws.role, now.aws.provider, now.aws.association) = (None, None, None);
            return "delete the role of";
        }
        _ => {}
    }
    let Some(efs) = file_system_of(now, name).filter(|efs| efs.description.id != BORROWED) else {
        return "nothing for";
    };
    match rng.u8(..14) {
        0..=3 => {
            (efs.policy, efs.backup, efs.lifecycle.primary_on_access) = (
                efs.policy
                    .as_ref()
                    .map(|text| text.replace("Deny", "Allow")),
                rng.bool(),
                true,
            );
            efs.description.tags.remove("team");
            efs.description
                .tags
                .insert(FOREIGN_TAG.to_owned(), "x".to_owned());
            "edit the settings of"
        }
        4..=6 => {
            efs.mount_targets
                .iter_mut()
                .filter(|_| rng.bool())
                .for_each(|(target, _)| target.state = State::Deleting);
            "delete mount targets of"
        }
        7 | 8 => {
            efs.mount_targets
                .iter_mut()
                .take(1)
                .for_each(|(_, groups)| *groups = [FOREIGN_GROUP.to_owned()].into());
            "replace a mount target's groups of"
        }
        9 | 10 => {
            efs.access_points
                .retain(|found| found.details.is_none() || rng.bool());
            "delete access points of"
        }
        11 => {
            efs.replication = None;
            "fail over"
        }
        12 => {
            efs.description
                .tags
                .insert(names::CLUSTER_TAG.to_owned(), "another".to_owned());
            "hand over"
        }
        _ => {
            let id = efs.description.id.clone();
            now.aws.file_systems.remove(&id);
            "destroy the file system of"
        }
    }
}

fn drift_in_kube(now: &mut Universe, rng: &mut Rng, name: &str) -> &'static str {
    let kube = &mut now.kube;
    let Version {
        resource_version, ..
    } = kube.version();
    let is_ours = |volume: &&mut Volume| {
        volume.storage.as_deref() == Some(name) && volume.name.starts_with("efs-")
    };
    match rng.u8(..7) {
        0 => {
            kube.classes
                .retain(|_, class| class.storage() != Some(name));
            "delete the classes of"
        }
        1 => {
            for class in kube
                .classes
                .values_mut()
                .filter(|class| class.storage() == Some(name))
            {
                (class.owner, class.version.resource_version) = (None, resource_version.clone());
                class.mount_options.push("soft".to_owned());
                class.labels.remove("team");
            }
            "edit the classes of"
        }
        2 | 3 => {
            kube.claims
                .values_mut()
                .filter(|claim| claim.storage.as_deref() == Some(name))
                .for_each(|claim| claim.deleting |= rng.bool());
            "delete claims of"
        }
        4 => {
            kube.volumes
                .values_mut()
                .filter(is_ours)
                .for_each(|volume| volume.deleting |= rng.bool());
            "delete volumes of"
        }
        5 => {
            kube.volumes
                .values_mut()
                .filter(is_ours)
                .for_each(|volume| {
                    (volume.retained, volume.version.resource_version) =
                        (false, resource_version.clone())
                });
            kube.claims.values_mut().take(1).for_each(|claim| {
                (claim.storage, claim.version.resource_version) = (None, resource_version.clone())
            });
            "edit the volumes of"
        }
        _ => {
            kube.account = ServiceAccount {
                version: kube.version(),
                annotations: Tags::new(),
            };
            kube.driver_pods.truncate(rng.usize(..=2));
            "reinstall the driver, beside"
        }
    }
}
