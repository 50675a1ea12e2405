use efs_operator_crd::{DirectoryClaim, EfsDirectory};
use efs_operator_planner::model::facts::*;
use efs_operator_planner::model::names;
use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::json;

use super::restore::Request;
use super::volumes::{Row, Size, Survey, totals};
use super::*;

const OLD: &str = "2026-01-01T00:00:00Z";
const CUTOFF: &str = "2026-06-01T00:00:00Z";
const NEW: &str = "2026-12-01T00:00:00Z";

fn record(name: &str, namespace: &str, path: &str, released: Option<&str>) -> EfsDirectory {
    let spec = json!({
        "storage": "shared", "fileSystemId": "fs-1", "path": path, "owner": {"uid": 1, "gid": 1}, "permissions": "700",
        "claim": {"namespace": namespace, "name": "data"}, "storageClass": "shared", "provisioner": "Driver",
        "reclaimPolicy": "Delete", "capacity": "1Gi", "accessModes": ["ReadWriteMany"],
    });
    let status = json!({"state": released.map_or("Bound", |_| "Released"), "releasedAt": released});
    serde_json::from_value(json!({"metadata": {"name": name}, "spec": spec, "status": status}))
        .unwrap()
}

/// The claim `a/data` was deleted long ago.
fn inventory() -> Inventory {
    Inventory {
        name: "shared".into(),
        file_system: FileSystem {
            id: "fs-1".into(),
            ..Default::default()
        },
        records: vec![record("one", "a", "/dynamic_provisioning/one", Some(OLD))],
        ..Default::default()
    }
}

impl Inventory {
    fn add_access_point(&mut self, path: &str) {
        let found = AccessPoint {
            id: "fsap-1".into(),
            path: path.into(),
            ..Default::default()
        };
        self.access_points.insert(found.id.clone(), found);
    }

    fn add_volume(&mut self, name: &str, handle: &str) {
        let volume = Volume {
            name: name.into(),
            class: Some("shared".into()),
            source: VolumeSource::from_handle(handle, &[]),
            claim: Some(ClaimRef {
                namespace: "a".into(),
                name: "data".into(),
                uid: Some("u".into()),
            }),
            bound: true,
            ..Default::default()
        };
        self.volumes.insert(
            name.into(),
            DriverVolume {
                volume,
                handle: handle.into(),
                ..Default::default()
            },
        );
    }

    fn annotate(&mut self, key: &str, value: &str) {
        self.records[0].metadata.annotations = Some([(key.into(), value.into())].into());
    }
}

type Change = fn(&mut Inventory);

#[test]
#[rustfmt::skip]
fn prune_takes_only_what_nothing_reaches_or_can_restore() {
    let cases: [(&str, Change, bool); 16] = [
        ("released long ago", |_| {}, true),
        ("a neighbour with a longer name", |it| it.add_access_point("/dynamic_provisioning/one2"), true),
        ("a volume elsewhere", |it| it.add_volume("x", "efs:fs-1:/other"), true),
        ("released again lately", |it| it.records.push(record("two", "a", "/dynamic_provisioning/one", Some(NEW))), false),
        ("holds a younger one", |it| it.records.push(record("two", "a", "/dynamic_provisioning/one/x", None)), false),
        ("its access point stays", |it| it.add_access_point("/dynamic_provisioning//one/"), false),
        ("an access point inside", |it| it.add_access_point("/dynamic_provisioning/one/x"), false),
        ("an access point above", |it| it.add_access_point("/"), false),
        ("a volume's subpath", |it| it.add_volume("x", "efs:fs-1:/dynamic_provisioning"), false),
        ("plain NFS", |it| it.nfs_users.push("a pod".into()), false),
        ("its volume is Bound, whatever the record says", |it| it.add_volume("one", "fs-1::fsap-1"), false),
        ("the base path", |it| it.records[0].spec.path = "/dynamic_provisioning".into(), false),
        ("the root", |it| it.records[0].spec.path = "/".into(), false),
        ("a way out", |it| it.records[0].spec.path = "/a/../b".into(), false),
        ("another object's", |it| it.records[0].spec.storage = "other".into(), false),
        ("still on the old file system", |it| it.file_system.id = "fs-2".into(), false),
    ];
    for (name, change, is_due) in cases {
        let mut inventory = inventory();
        change(&mut inventory);
        assert_eq!(!prune::choose(&inventory, CUTOFF.parse().unwrap()).due.is_empty(), is_due, "{name}");
    }
}

#[test]
fn an_interrupted_prune_is_undone_unless_it_is_still_due() {
    for (mark, cutoff, is_spared) in [
        ("true", Timestamp::UNIX_EPOCH, true),
        ("true", Timestamp::MAX, false),
        (names::DELETING, Timestamp::UNIX_EPOCH, true),
    ] {
        let mut inventory = inventory();
        inventory.annotate(names::PRUNING_ANNOTATION, mark);
        let spared = prune::choose(&inventory, cutoff).spared();
        assert_eq!(spared.len(), usize::from(is_spared), "{mark} {cutoff}");
    }
}

fn request(to: &str, is_from_backup: bool) -> Request {
    let claim = |name: &str| DirectoryClaim {
        namespace: "a".into(),
        name: name.into(),
    };
    Request {
        claim: claim("data"),
        to: claim(to),
        from: None,
        is_from_backup,
    }
}

#[test]
#[rustfmt::skip]
fn restore_gives_a_namespace_only_its_own_files() {
    let cases: [(Change, &str); 11] = [
        (|_| {}, "one"),
        (|it| { it.records.push(record("two", "a", "/x", None)); it.add_volume("two", "fs-1::fsap-1") }, "one"),
        (|it| it.records.push(record("two", "a", "/x", Some(NEW))), "choose with --from among one (released"),
        (|it| it.add_volume("one", "fs-1::fsap-1"), "still has its directory"),
        (|it| it.records[0].spec.claim.namespace = "b".into(), "has no record"),
        (|it| it.records.push(record("two", "b", "/dynamic_provisioning/one/x", None)), "which the namespace b has"),
        (|it| it.records[0].spec.path = "/dynamic_provisioning".into(), "which the class or volume shared has"),
        (|it| { it.records[0].spec.path = "/data/private".into(); it.add_volume("by-hand", "fs-1:/data") }, "the class or volume by-hand has"),
        (|it| it.add_volume("of-administrator", "fs-1:/dynamic_provisioning"), "one"),
        (|it| it.annotate(names::PRUNING_ANNOTATION, "true"), "puts back what is whole"),
        (|it| it.file_system.id = "fs-2".into(), "rebind shared"),
    ];
    for (change, expected) in cases {
        let mut inventory = inventory();
        change(&mut inventory);
        let chosen = request("old", false).choose(&inventory, &inventory.records);
        let said = chosen.map_or_else(|it| it.0, |it| it.name().to_owned());
        assert!(said.contains(expected), "{expected}: {said}");
    }
}

#[test]
fn an_earlier_restore_does_not_answer_for_a_later_deletion() {
    for (released, is_met) in [(None, true), (Some(OLD), true), (Some(NEW), false)] {
        let records = [record("two", "a", "/x", released)];
        let answer = request("old", false).is_met_by("one", CUTOFF.parse().unwrap(), &records);
        assert_eq!(answer, is_met, "{released:?}");
    }
}

#[test]
fn a_fixed_claim_is_restored_rather_than_an_earlier_claim_of_its_name() {
    for (path, expected) in [("/homes", "/homes"), ("/", "below the root")] {
        let (mut inventory, name) = (inventory(), names::persistent_volume("shared", "a", "data"));
        inventory.add_volume(&name, "fs-1::fsap-1");
        inventory.volumes.get_mut(&name).unwrap().volume.storage = Some("shared".into());
        let found = AccessPoint {
            path: path.into(),
            uid: Some(1),
            gid: Some(1),
            permissions: Some("700".into()),
            ..Default::default()
        };
        inventory.access_points.insert("fsap-1".into(), found);
        let chosen = request("old", true).choose(&inventory, &inventory.records);
        let said = chosen.map_or_else(|it| it.0, |it| it.spec.path);
        assert!(said.contains(expected), "{said}");
    }
}

#[test]
fn latest_means_the_interrupted_backup_only_for_the_same_claim_and_a_few_days() {
    let begun = restore::Begun {
        job: "job".into(),
        backup: "arn".into(),
        to: "old".into(),
        volume: String::new(),
    };
    for (to, at, hours, stands) in [
        ("old", Timestamp::MAX, 30, true),
        ("old", Timestamp::MAX, 100, false),
        ("other", Timestamp::MAX, 1, false),
        ("old", CUTOFF.parse().unwrap(), 1, false),
    ] {
        let age = jiff::SignedDuration::from_hours(hours);
        assert_eq!(
            begun.stands_for(&request(to, true), at, age),
            stands,
            "{to} {at} {hours}"
        );
    }
}

#[test]
fn only_a_copy_that_no_volume_has_had_is_discarded() {
    let mut inventory = inventory();
    inventory.add_volume("pvc-restored-1", "fs-1::fsap-1");
    inventory
        .records
        .push(record("pvc-restored-2", "a", "/x", Some(OLD)));
    for (volume, is_discarded) in [
        ("pvc-restored-1", false),
        ("pvc-restored-2", false),
        ("pvc-restored-3", true),
        ("pvc-restored-3/..", false),
        ("", false),
    ] {
        let (job, backup, to) = Default::default();
        let begun = restore::Begun {
            job,
            backup,
            to,
            volume: volume.into(),
        };
        assert_eq!(
            begun.unclaimed_copy(&inventory).is_some(),
            is_discarded,
            "{volume}"
        );
    }
}

#[test]
fn a_copy_keeps_its_name_until_it_is_released() {
    let (mut inventory, request) = (inventory(), request("data", true));
    let source = inventory.records[0].clone();
    let (name, spec) = request.copy(&inventory, &source, "backup");
    inventory.records.push(record(&name, "a", &spec.path, None));
    inventory.add_volume(&name, "fs-1::fsap-1");
    assert_eq!(
        request.choose(&inventory, &inventory.records).as_ref(),
        Ok(&source)
    );
    assert_eq!(request.copy(&inventory, &source, "backup").0, name);
    inventory.volumes.clear();
    assert_ne!(request.copy(&inventory, &source, "backup").0, name);
}

#[test]
#[rustfmt::skip]
fn rebind_moves_what_it_can_and_says_why_not() {
    let pod = StoragePod { namespace: "a".into(), name: "web".into(), claims: vec!["data".into()], ..Default::default() };
    let cases: [(Change, bool, &str); 7] = [
        (|_| {}, false, "Some"),
        (|_| {}, true, "the pod web uses it"),
        (|it| it.volumes.clear(), true, "None"),
        (|it| { it.volumes.clear(); it.annotate(names::REBINDING_ANNOTATION, "u") }, true, "Some(\"u\")"),
        (|it| it.records.clear(), false, "has no record"),
        (|it| it.records[0].spec.claim.namespace = "b".into(), false, "not that of its volume"),
        (|it| it.records.push(record("two", "b", "/dynamic_provisioning/one", None)), false, "cannot be trusted"),
    ];
    for (change, has_pod, expected) in cases {
        let mut inventory = inventory();
        inventory.file_system.id = "fs-2".into();
        inventory.add_volume("one", "fs-1::fsap-1");
        change(&mut inventory);
        let plan = rebind::choose(&inventory, &Vec::from_iter(has_pod.then(|| pod.clone())));
        let said = plan.left.first().map_or_else(|| format!("{:?}", plan.moves[0].volume), |it| it.reason.clone());
        assert!(said.contains(expected), "{expected}: {said}");
    }
}

#[test]
fn a_directory_that_the_copy_lacks_gets_no_claim() {
    for (has_volume, allow_empty, expected) in [
        (true, false, [0, 1, 0]),
        (true, true, [1, 0, 0]),
        (false, true, [0, 0, 1]),
    ] {
        let mut inventory = inventory();
        inventory.file_system.id = "fs-2".into();
        inventory.add_volume(
            if has_volume { "one" } else { "other" },
            if has_volume {
                "fs-1::fsap-1"
            } else {
                "fs-2::fsap-1"
            },
        );
        let mut plan = rebind::choose(&inventory, &[]);
        plan.keep_present(&[Outcome::Missing], allow_empty);
        assert_eq!(
            [plan.moves.len(), plan.left.len(), plan.absent.len()],
            expected
        );
    }
    let names = ["1", "2"].map(|it| format!("{RECOVERY_PREFIX}{it}"));
    let is_found = |tag| rebind::recovery_directory(&names, tag).is_ok();
    assert_eq!(
        ["true", "aws-backup-restore_2", "aws-backup-restore_typo"].map(is_found),
        [false, true, false]
    );
}

#[test]
fn sizes_count_each_file_once_and_find_what_has_no_record() {
    let mut inventory = inventory();
    let more = [
        ("a", "/dynamic_provisioning/one/x/y"),
        ("a", "/teams/a"),
        ("b", "/teams/a"),
    ];
    inventory
        .records
        .extend(more.map(|(namespace, path)| record("r", namespace, path, None)));
    let measured = |it| Row {
        size: Some(Size { bytes: 5, files: 1 }),
        ..Row::of(it)
    };
    let rows = Vec::from_iter(inventory.records.iter().map(measured));
    assert_eq!(
        Vec::from_iter(totals(&rows).values().map(|it| it.bytes)),
        [10, 5]
    );

    let survey = Survey::new(&inventory);
    assert_eq!(
        json!(survey.to_list),
        json!(["/", "/dynamic_provisioning", "/teams"])
    );
    let others = survey.other_rows(
        ["/teams", "/teams/a", "/teams/b"]
            .map(Path::new)
            .into_iter(),
    );
    assert_eq!(
        Vec::from_iter(others.iter().map(|it| it.path.to_string())),
        ["/teams/b"]
    );
}

#[test]
fn the_backup_is_the_newest_that_is_old_enough() {
    let backup = |time: &str| backups::Backup {
        arn: time.into(),
        vault: String::new(),
        file_system_id: String::new(),
        created: time.parse().unwrap(),
    };
    let choose = |at: Timestamp| {
        backups::choose(vec![backup(NEW), backup(OLD)], at, "shared").map(|it| it.arn)
    };
    assert_eq!(choose(Timestamp::MAX).unwrap(), NEW);
    assert_eq!(choose(CUTOFF.parse().unwrap()).unwrap(), OLD);
    assert!(choose(Timestamp::UNIX_EPOCH).unwrap_err().0.contains(OLD));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_path_stays_text_and_inside_the_root(text in "[a$()./ \"\\\\\n é]{0,16}") {
        let path = Path::new(&text);
        prop_assert!(path.names().iter().all(|it| !["", ".", ".."].contains(it)));
        prop_assert!(path.ancestors().all(|it| it.holds(&path) && !path.holds(&it)));
        let argument = Task::Remove(path.clone()).to_argument();
        prop_assert!(!argument.contains(['$', '\n']));
        prop_assert_eq!(serde_json::from_str::<Task>(&argument).unwrap(), Task::Remove(path));
    }
}
