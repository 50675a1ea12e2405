//! Random specs that the API server would accept. Some name things that do not exist.

use efs_operator_crd::*;
use efs_operator_planner::model::facts::Tags;
use fastrand::Rng;
use serde_json::json;

use crate::aws::Aws;

pub const BORROWED: &str = "fs-b0220ed0";
pub const NAMESPACES: [&str; 2] = ["app", "late"];

pub fn one_in(rng: &mut Rng, n: u8) -> bool {
    rng.u8(..n) == 0
}

pub fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

fn maybe<T: Clone>(rng: &mut Rng, items: &[T]) -> Option<T> {
    one_in(rng, 3).then(|| pick(rng, items))
}

fn some_of(rng: &mut Rng, items: &[&str]) -> Vec<String> {
    items
        .iter()
        .filter(|_| one_in(rng, 3))
        .map(|item| (*item).to_owned())
        .collect()
}

fn pairs(rng: &mut Rng, keys: &[&str]) -> Tags {
    some_of(rng, keys)
        .into_iter()
        .map(|key| (key, pick(rng, &["x", "y"]).to_owned()))
        .collect()
}

/// The frozen fields go with the name, so that applying it again means the same file system.
pub fn first(rng: &mut Rng, name: &str, aws: &Aws) -> EfsStorageSpec {
    let mut spec = EfsStorageSpec::default();
    match name {
        "borrower" => spec.file_system.id = Some(BORROWED.to_owned()),
        "zonal" => spec.file_system.availability_zone = Some("a".to_owned()),
        _ => {}
    }
    if rng.bool() {
        spec.storage_classes = vec![class(rng, name, 0)];
    }
    for _ in 0..rng.u8(..6) {
        edit(rng, &mut spec, name, aws);
    }
    spec
}

/// Sets, changes or unsets one group of fields.
pub fn edit(rng: &mut Rng, spec: &mut EfsStorageSpec, name: &str, aws: &Aws) {
    let file_system = &mut spec.file_system;
    match rng.u8(..14) {
        0 => {
            let mode = maybe(
                rng,
                &[ThroughputMode::Bursting, ThroughputMode::Provisioned],
            );
            file_system.throughput = Throughput {
                mode,
                provisioned_mibps: (mode == Some(ThroughputMode::Provisioned))
                    .then(|| rng.u32(1..4)),
            };
            let archive_after_days = (mode.is_none() && rng.bool()).then_some(90);
            file_system.lifecycle = Lifecycle {
                infrequent_access_after_days: maybe(rng, &[7, 30]),
                archive_after_days,
                primary_on_access: maybe(rng, &[true]),
            };
        }
        1 => {
            let statements = [
                json!({"Effect": "Deny", "Principal": "*", "Action": "elasticfilesystem:ClientRootAccess"}),
                json!({"Effect": "Allow", "Principal": {"AWS": ["*"]}, "Action": ["elasticfilesystem:Client*"]}),
                json!({"Effect": "Allow", "Principal": {"AWS": "arn:aws:iam::111122223333:role/admin"}, "Action": "elasticfilesystem:Client*"}),
            ];
            file_system.policy = Policy {
                anonymous_mounts: maybe(
                    rng,
                    &[
                        AnonymousMounts::AccessPoints,
                        AnonymousMounts::Any,
                        AnonymousMounts::None,
                    ],
                ),
                require_tls: maybe(rng, &[false]),
                statements: maybe(rng, &statements).into_iter().collect(),
            };
            file_system.backup = maybe(rng, &[false]);
        }
        2 => {
            file_system.replication = rng.bool().then(|| Replication {
                region: pick(rng, &["eu-north-1", "us-east-1"]).to_owned(),
                availability_zone: None,
                kms_key_id: maybe(rng, &["alias/a".to_owned()]),
            })
        }
        3 => {
            let ids: Vec<&str> = aws
                .subnets
                .iter()
                .map(|subnet| subnet.id.as_str())
                .collect();
            spec.network.subnets = match rng.u8(..8) {
                0 => SubnetSelector {
                    ids: vec!["subnet-typo".to_owned(), ids[0].to_owned()],
                    ..Default::default()
                },
                1 | 2 => SubnetSelector {
                    ids: some_of(rng, &ids),
                    ..Default::default()
                },
                3 => SubnetSelector {
                    match_tags: [("tier".to_owned(), "private".to_owned())].into(),
                    ..Default::default()
                },
                _ => SubnetSelector::default(),
            };
            spec.network.ip_address_type =
                maybe(rng, &[IpAddressType::IPv4, IpAddressType::DualStack]).filter(|_| aws.ipv6);
        }
        4 | 5 => {
            spec.network.security_group_ids = if rng.bool() {
                some_of(rng, &["sg-given", "sg-other"])
            } else {
                Vec::new()
            };
            spec.network.allow = Allow::default();
            if spec.network.security_group_ids.is_empty() {
                let cidrs = some_of(rng, &["10.0.0.9/24", "10.0.0.0/16", "10.1.0.0/16"]);
                let security_group_ids = some_of(rng, &["sg-other"])
                    .into_iter()
                    .chain(one_in(rng, 8).then(|| "sg-typo".to_owned()))
                    .collect();
                let vpc = pick(rng, &[None, Some(true), Some(false)]).filter(|_| !cidrs.is_empty());
                spec.network.allow = Allow {
                    nodes: maybe(rng, &[true, false]).filter(|_| !cidrs.is_empty()),
                    vpc,
                    cluster_security_group: maybe(rng, &[true]),
                    cidrs,
                    security_group_ids,
                    prefix_list_ids: some_of(rng, &["pl-1"]),
                };
            }
        }
        6 | 7 => {
            spec.dynamic_provisioning = one_in(rng, 6).then_some(false);
            let count = if spec.dynamic_provisioning.is_some() {
                0
            } else {
                rng.usize(..3)
            };
            spec.storage_classes = (0..count).map(|index| class(rng, name, index)).collect();
        }
        8..=10 => {
            spec.volumes = some_of(rng, &["data", "homes", "logs"])
                .into_iter()
                .map(|volume_name| volume(rng, name, volume_name))
                .collect()
        }
        11 => spec.tags = pairs(rng, &["Name", "team", "cost"]),
        12 => {
            spec.deletion_policy = pick(
                rng,
                &[
                    None,
                    Some(DeletionPolicy::Delete),
                    Some(DeletionPolicy::RetainFileSystem),
                ],
            )
        }
        _ => spec.observe_only = maybe(rng, &[true]),
    }
}

fn of_team() -> NamespaceSelector {
    NamespaceSelector {
        match_labels: [("team".to_owned(), "x".to_owned())].into(),
        ..Default::default()
    }
}

fn class(rng: &mut Rng, storage: &str, index: usize) -> StorageClassSpec {
    let owner = maybe(
        rng,
        &[
            Owner { uid: 0, gid: 0 },
            Owner {
                uid: 1000,
                gid: 100,
            },
        ],
    );
    let is_operators = rng.bool();
    StorageClassSpec {
        provisioner: is_operators.then_some(Provisioner::Operator),
        namespace_selector: maybe(rng, &[of_team()]).filter(|_| is_operators),
        name: format!("{storage}-{index}"),
        default: (index == 0 && rng.bool()).then_some(true),
        base_path: maybe(rng, &["/".to_owned(), "claims/".to_owned()]),
        gid_range: maybe(
            rng,
            &[GidRange {
                start: 1000,
                end: 1002,
            }],
        )
        .filter(|_| owner.is_none()),
        directory_perms: maybe(rng, &["0700".to_owned(), "750".to_owned()]),
        owner,
        sub_path_pattern: maybe(rng, &["${.PVC.name}".to_owned()]),
        ensure_unique_directory: maybe(rng, &[false]).filter(|_| owner.is_some()),
        reclaim_policy: maybe(rng, &[ReclaimPolicy::Retain]),
        volume_binding_mode: maybe(rng, &[VolumeBindingMode::WaitForFirstConsumer]),
        mount_options: some_of(rng, &["noatime"]),
        labels: pairs(rng, &["team"]),
        annotations: pairs(rng, &["note"]),
        extra_parameters: pairs(rng, &["az"][..usize::from(!is_operators)]),
    }
}

fn volume(rng: &mut Rng, storage: &str, name: String) -> VolumeSpec {
    let claim_name = name.clone();
    // A renamed volume keeps its claims, and only sometimes its path.
    let (name, path) = match one_in(rng, 6) {
        true => (format!("{name}-2"), rng.bool().then_some(name)),
        false => (name, None),
    };
    let claim = |rng: &mut Rng, namespace: &str| ClaimSpec {
        namespace: namespace.to_owned(),
        name: format!("{storage}-{claim_name}"),
        read_only: maybe(rng, &[true]),
    };
    let claims = some_of(rng, &NAMESPACES)
        .iter()
        .map(|namespace| claim(rng, namespace))
        .collect();
    // Another owner under the same name is what a removal and an addition look like when the state between is missed.
    VolumeSpec {
        owner: VolumeOwner {
            uid: maybe(rng, &[472]).unwrap_or(1000),
            gid: 100,
            secondary_gids: Vec::new(),
        },
        path,
        directory_perms: None,
        claims,
        selected_claims: Vec::from_iter(one_in(rng, 3).then(|| SelectedClaimSpec {
            name: format!("{storage}-{claim_name}"),
            namespace_selector: of_team(),
            read_only: maybe(rng, &[true]),
        })),
        name,
    }
}
