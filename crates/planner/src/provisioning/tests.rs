use std::collections::{BTreeMap, BTreeSet};

use efs_operator_crd::{EfsStorage, GidRange, Owner};
use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::order::parse_owner;
use super::*;
use crate::model::facts::*;
use crate::model::{
    AwsRead, AwsStep, Fact, KubeRead, Observed, Plan, Read, Settings, Source, Step, names,
};
use crate::parts::classes::parameters;

const ID: &str = "fs-0123abcd";
const UID: &str = "6f1c2a34-0000-4000-8000-0123456789ab";

/// One object with one class, and a claim on it that Kubernetes has asked the operator to serve.
#[derive(Clone)]
struct Scene {
    class: Value,
    observe_only: bool,
    claim: ClaimDetails,
    volume: Option<Volume>,
    other_volumes: Vec<String>,
    access_points: Vec<AccessPoint>,
    nodes: Vec<Node>,
    /// Since the operator first saw the claim.
    seconds: i64,
}

fn scene() -> Scene {
    Scene {
        class: json!({"name": "shared", "provisioner": "Operator"}),
        observe_only: false,
        claim: ClaimDetails {
            namespace: "team".into(),
            name: "data".into(),
            uid: UID.into(),
            class: Some("shared".into()),
            asks_operator: true,
            held_for: vec![ID.into()],
            ..ClaimDetails::default()
        },
        volume: None,
        other_volumes: Vec::new(),
        access_points: Vec::new(),
        nodes: Vec::new(),
        seconds: 0,
    }
}

fn own_access_point(state: State) -> AccessPoint {
    let provisioned = Provisioned {
        client_token: names::claim_token(UID, ID),
        cluster: "demo".into(),
        storage: "shared".into(),
    };
    AccessPoint {
        id: "fsap-0123abcd".into(),
        state,
        provisioned: Some(provisioned.into()),
        ..AccessPoint::default()
    }
}

fn with_gid(gid: u32) -> AccessPoint {
    AccessPoint {
        gid: Some(gid),
        ..AccessPoint::default()
    }
}

fn own_volume() -> Volume {
    Volume {
        name: names::provisioned_volume(UID),
        class: Some("shared".into()),
        source: VolumeSource::from_handle("fs-0123abcd::fsap-0123abcd", &[]),
        provisioner: Some(efs_operator_crd::Provisioner::Operator),
        has_finalizer: true,
        claim: Some(ClaimRef {
            namespace: "team".into(),
            name: "data".into(),
            uid: Some(UID.into()),
        }),
        ..Volume::default()
    }
}

impl Source for Scene {
    fn get(&self, read: &Read) -> Option<Observed<Fact>> {
        let spec = json!({"fileSystem": {"id": ID}, "storageClasses": [self.class], "observeOnly": self.observe_only});
        let storage = EfsStorage::new("shared", serde_json::from_value(spec).unwrap());
        let file_system = FileSystem {
            id: ID.into(),
            ..FileSystem::default()
        };
        let spec = &storage.spec.storage_classes[0];
        let class = Class {
            name: "shared".into(),
            labels: [(names::STORAGE_TAG.into(), "shared".into())].into(),
            annotations: [(names::CLASS_NAME_ANNOTATION.into(), "shared".into())].into(),
            provisioner: names::provisioner(spec.provisioner()).into(),
            parameters: parameters(spec, &file_system),
            volume_binding_mode: spec.volume_binding_mode.unwrap_or_default(),
            ..Class::default()
        };
        Some(Ok(match read {
            Read::Kube(KubeRead::Storages {}) => {
                Fact::Storages(vec![StorageSummary::of(&storage, false)].into())
            }
            Read::Kube(KubeRead::Classes {}) => Fact::Classes(vec![class].into()),
            Read::Kube(KubeRead::Nodes {}) => Fact::Nodes(self.nodes.clone().into()),
            Read::Kube(KubeRead::Namespace { name }) => {
                let labels = BTreeMap::from([("team".into(), "a".into())]);
                Fact::Namespace(
                    Some(Namespace {
                        name: name.clone(),
                        labels,
                    })
                    .into(),
                )
            }
            Read::Kube(KubeRead::Volume { .. }) => Fact::Volume(self.volume.clone().into()),
            Read::Kube(KubeRead::VolumesThrough { .. }) => {
                Fact::VolumesThrough(self.other_volumes.clone().into())
            }
            Read::Kube(KubeRead::ClaimDetails { .. }) => {
                Fact::ClaimDetails(Some(self.claim.clone()).into())
            }
            Read::Aws(AwsRead::AccessPoints { .. }) => {
                Fact::AccessPoints(self.access_points.clone().into())
            }
            Read::Aws(AwsRead::AccessPoint { id }) => Fact::AccessPoint(
                self.access_points
                    .iter()
                    .find(|it| it.id == *id)
                    .cloned()
                    .into(),
            ),
            other => panic!("it read {other:?}"),
        }))
    }
}

impl Scene {
    fn plan(&self, ledger: &Ledger) -> Plan<Option<Trouble>> {
        let input = ClaimInput {
            claim: &self.claim,
            settings: &Settings::new("demo", "eu-west-1"),
            ledger,
            memory: &Memory::new(Timestamp::UNIX_EPOCH),
            attempts: &[],
            now: Timestamp::UNIX_EPOCH + SignedDuration::from_secs(self.seconds),
        };
        plan_claim(&input, self)
    }

    fn bind(&mut self, volume: &str) {
        (self.claim.volume, self.claim.phase) = (Some(volume.into()), ClaimPhase::Bound);
    }
}

/// The steps that are due, then the cause of any trouble.
fn outline(plan: &Plan<Option<Trouble>>) -> String {
    let causes = plan.outcome.iter().map(|it| it.cause);
    Vec::from_iter(plan.due().map(Step::name).chain(causes)).join(" ")
}

fn directory(plan: &Plan<Option<Trouble>>) -> Option<&Directory> {
    plan.due().find_map(|step| match step {
        Step::Aws(AwsStep::ProvisionAccessPoint { directory, .. }) => Some(directory),
        _ => None,
    })
}

type Change = fn(&mut Scene);

#[test]
#[rustfmt::skip]
fn a_claim_gets_its_next_step_or_its_reason() {
    let cases: [(&str, Change, &str); 27] = [
        ("new", |it| it.claim.held_for.clear(), "HoldClaim"),
        ("held", |_| {}, "ProvisionAccessPoint"),
        ("not asked yet", |it| it.claim.asks_operator = false, ""),
        ("the driver's, whatever it says", |it| it.class["provisioner"] = json!("Driver"), ""),
        ("observed", |it| it.observe_only = true, "ObserveOnly"),
        ("its access point is coming", |it| it.access_points.push(own_access_point(State::Creating)), ""),
        ("it has come", |it| it.access_points.push(own_access_point(State::Available)), "ProvisionVolume"),
        ("it has failed", |it| it.access_points.push(own_access_point(State::Error)), "DeleteAccessPoint"),
        ("it has a volume", |it| it.volume = Some(own_volume()), ""),
        ("that name is taken", |it| it.volume = Some(Volume::default()), "VolumeTaken"),
        ("bound", |it| { it.volume = Some(own_volume()); it.bind(&own_volume().name) }, "ReleaseClaim"),
        ("bound, and its volume removed", |it| { it.access_points.push(own_access_point(State::Available)); it.bind(&own_volume().name) }, "ReleaseClaim"),
        ("bound elsewhere", |it| { it.access_points.push(own_access_point(State::Available)); it.bind("other") }, "DeleteAccessPoint"),
        ("deleted midway", |it| { it.access_points.push(own_access_point(State::Available)); it.claim.deleting = true }, "DeleteAccessPoint"),
        ("deleted, yet a volume uses it", |it| { it.access_points.push(own_access_point(State::Available)); it.other_volumes.push("x".into()); it.claim.deleting = true }, "ReleaseClaim"),
        ("deleted while a request may be under way", |it| (it.claim.deleting, it.seconds) = (true, 19), ""),
        ("deleted, and none came", |it| (it.claim.deleting, it.seconds) = (true, 20), "ReleaseClaim"),
        ("selected", |it| it.class["namespaceSelector"] = json!({"matchLabels": {"team": "a"}}), "ProvisionAccessPoint"),
        ("not selected", |it| it.class["namespaceSelector"] = json!({"matchLabels": {"team": "b"}}), "NamespaceNotSelected"),
        ("block mode", |it| it.claim.terms.is_block = true, "ClaimRefused"),
        ("a data source", |it| it.claim.has_data_source = true, "ClaimRefused"),
        ("root", |it| it.claim.owner = Some("0:0".into()), "OwnerInvalid"),
        ("an owner that the class fixes", |it| { it.class["owner"] = json!({"uid": 1, "gid": 1}); it.claim.owner = Some("26:26".into()) }, "OwnerInvalid"),
        ("a long path", |it| { it.class["subPathPattern"] = json!("${.PVC.name}"); it.claim.name = "x".repeat(42) }, "PathRefused"),
        ("a full range", |it| { it.class["gidRange"] = json!({"start": 1, "end": 2}); it.access_points = vec![with_gid(1), with_gid(2)] }, "GidRangeFull"),
        ("no consumer yet", |it| { it.class["volumeBindingMode"] = json!("WaitForFirstConsumer"); it.nodes.push(Node::default()) }, ""),
        ("no consumer ever", |it| { it.class["volumeBindingMode"] = json!("WaitForFirstConsumer"); it.nodes.push(Node { compute: Compute::Fargate, ..Node::default() }) }, "NoConsumer"),
    ];
    for (name, change, expected) in cases {
        let mut scene = scene();
        change(&mut scene);
        assert_eq!(outline(&scene.plan(&Ledger::default())), expected, "{name}");
    }
}

#[test]
#[rustfmt::skip]
fn each_field_means_what_it_does_for_the_driver() {
    for (fields, owner, expected) in [
        (json!({"gidRange": {"start": 7, "end": 8}}), None, format!("/dynamic_provisioning/pvc-{UID} 8:8 700")),
        (json!({"basePath": "a//b/", "directoryPerms": "0750"}), Some(" 26 : 999\n"), format!("/a/b/pvc-{UID} 26:999 750")),
        (json!({"subPathPattern": "${.PVC.namespace}/${.PVC.name}", "gidRange": {"start": u32::MAX - 1, "end": u32::MAX}}), None, format!("/dynamic_provisioning/team/data-{UID} 4294967294:4294967294 700")),
        (json!({"basePath": "/", "subPathPattern": "${.PVC.name}", "ensureUniqueDirectory": false, "owner": {"uid": 7, "gid": 8}}), Some("7:8"), "/data 7:8 700".into()),
    ] {
        let mut scene = scene();
        scene.class.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        scene.claim.owner = owner.map(str::to_owned);
        let plan = scene.plan(&Ledger::default());
        let Directory { path, uid, gid, permissions, .. } = directory(&plan).unwrap();
        assert_eq!(format!("{path} {uid}:{gid} {permissions}"), expected);
    }
}

#[test]
#[rustfmt::skip]
fn only_a_released_volume_takes_only_its_own_access_point() {
    fn volume(scene: &mut Scene) -> &mut Volume {
        scene.volume.as_mut().unwrap()
    }
    let cases: [(&str, Change, &str); 14] = [
        ("released", |_| {}, "DeleteAccessPoint"),
        ("its access point is going", |it| it.access_points[0].state = State::Deleting, "ReleaseVolume"),
        ("last", |it| { it.access_points.clear(); volume(it).has_finalizer = false }, "DeleteVolume"),
        ("in use", |it| volume(it).awaits_deletion = false, ""),
        ("changed to Retain", |it| (volume(it).awaits_deletion, volume(it).retained) = (false, true), "ReleaseVolume"),
        ("changed to Delete", |it| (volume(it).awaits_deletion, volume(it).has_finalizer) = (false, false), "HoldVolume"),
        ("observed, and its class gone", |it| (it.observe_only, volume(it).class) = (true, None), "ObserveOnly"),
        ("retained and deleted", |it| (volume(it).awaits_deletion, volume(it).deleting) = (false, true), "ReleaseVolume"),
        ("the driver's", |it| volume(it).provisioner = Some(efs_operator_crd::Provisioner::Driver), ""),
        ("a copy", |it| volume(it).name = "pvc-copy".into(), "ReleaseVolume"),
        ("another cluster's", |it| it.access_points[0].provisioned.as_mut().unwrap().cluster = "old".into(), "ReleaseVolume"),
        ("shared by hand", |it| it.other_volumes.push("by-hand".into()), "VolumeInUse"),
        ("its claim was restored", |it| it.claim.volume = Some(own_volume().name), "VolumeInUse"),
        ("observed", |it| it.observe_only = true, "ObserveOnly"),
    ];
    for (name, change, expected) in cases {
        let mut scene = scene();
        scene.volume = Some(Volume { awaits_deletion: true, ..own_volume() });
        scene.access_points.push(own_access_point(State::Available));
        change(&mut scene);
        let settings = &Settings::new("demo", "eu-west-1");
        let plan = plan_reclaim(scene.volume.as_ref().unwrap(), settings, &[], Timestamp::UNIX_EPOCH, &scene);
        assert_eq!(outline(&plan), expected, "{name}");
    }
}

#[test]
fn clusters_start_apart_and_a_reservation_lapses() {
    let (mut ledger, start) = (Ledger::default(), Timestamp::UNIX_EPOCH);
    ledger.note(&scene().plan(&ledger), start);
    let choose = |ledger: &Ledger, cluster, hours| {
        let (range, now) = (
            GidRange::default(),
            start + SignedDuration::from_hours(hours),
        );
        ledger
            .choose((cluster, ID, "other"), range, &[], now)
            .unwrap()
    };
    let first = choose(&Ledger::default(), "demo", 0);
    assert_eq!(
        [0, 1].map(|hours| choose(&ledger, "demo", hours)),
        [first - 1, first]
    );
    assert!(first.abs_diff(choose(&ledger, "blue", 0)) > 100);
}

#[test]
fn an_owner_is_two_ids_and_never_root() {
    for text in [
        "",
        "26",
        "26:",
        ":26",
        "0:26",
        "26:00",
        "-1:1",
        "1:4294967295",
        "1:2:3",
        "postgres:postgres",
        "2 6:1",
    ] {
        assert_eq!(parse_owner(text), None, "{text:?}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_owner_reads_back_or_is_refused(uid: u32, gid: u32, noise in "\\PC{0,12}") {
        let is_valid = [uid, gid].iter().all(|id| *id != 0 && *id != u32::MAX);
        prop_assert_eq!(parse_owner(&format!("{uid}:{gid}")), is_valid.then_some(Owner { uid, gid }));
        prop_assert!(parse_owner(&noise).is_none_or(|it| it.uid != 0 && it.gid != 0));
    }

    #[test]
    fn claims_that_see_one_old_list_get_every_free_gid_once(
        listed in prop::collection::btree_set(1..30_u32, 0..20),
        claims in prop::collection::vec(0..25_u32, 0..50),
    ) {
        let (mut ledger, mut scene, range) = (Ledger::default(), scene(), GidRange { start: 5, end: 24 });
        scene.class["gidRange"] = json!(range);
        scene.access_points = listed.iter().copied().map(with_gid).collect();
        let mut free = BTreeSet::from_iter((range.start..=range.end).filter(|it| !listed.contains(it)));
        let mut given = BTreeMap::new();
        for claim in claims {
            scene.claim.uid = claim.to_string();
            let plan = scene.plan(&ledger);
            ledger.note(&plan, Timestamp::UNIX_EPOCH);
            let gid = directory(&plan).map(|it| it.gid);
            match given.insert(claim, gid) {
                Some(earlier) => prop_assert_eq!(gid, earlier),
                None => prop_assert!(gid.map_or(free.is_empty(), |it| free.remove(&it))),
            }
        }
    }
}
