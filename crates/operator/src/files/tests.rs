//! The commands' decisions and the Job's work together, on real files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::PathBuf;

use efs_operator_commands::recovery::{Inventory, prune, rebind};
use efs_operator_crd::EfsDirectory;
use efs_operator_planner::model::facts::{
    AccessPoint, ClaimRef, DriverVolume, FileSystem, Volume, VolumeSource,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::*;

const NAMES: [&str; 5] = ["a", "ab", "$(x) y", "é\n", "-rf"];

/// The file system is `efs`, so that a link can lead out of it.
struct Tree(TempDir);

impl Tree {
    fn new() -> Self {
        let tree = Self(TempDir::new().unwrap());
        tree.write("/../outside/file");
        tree
    }

    fn at(&self, path: &str) -> PathBuf {
        let root = self.0.path().join("efs");
        fs::create_dir_all(&root).unwrap();
        root.join(path.trim_start_matches('/'))
    }

    fn write(&self, path: &str) {
        fs::create_dir_all(self.at(path).parent().unwrap()).unwrap();
        fs::write(self.at(path), "data").unwrap();
    }

    /// Each directory gets a file. The links come last, where there is room.
    fn grow(&self, top: &str, directories: &[String], links: &[(String, String)]) {
        fs::create_dir_all(self.at(top)).unwrap();
        directories
            .iter()
            .for_each(|it| self.write(&format!("{top}{it}/file")));
        for (link, target) in links {
            _ = symlink(self.at(target), self.at(&format!("{top}{link}")));
        }
    }

    fn perform(&self, task: Task) -> Outcome {
        perform(File::open(self.at("/")).unwrap().as_fd(), &task)
    }

    /// The inode of each entry, as a mount of `path` finds them: by way of any link in the path.
    fn under(&self, path: &str) -> BTreeMap<PathBuf, u64> {
        let entries = WalkDir::new(self.at(path))
            .min_depth(1)
            .into_iter()
            .flatten();
        let inside =
            |it: &walkdir::DirEntry| it.path().strip_prefix(self.at(path)).unwrap().to_owned();
        entries
            .map(|it| (inside(&it), it.metadata().unwrap().ino()))
            .collect()
    }
}

fn path() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(&NAMES[..]), 1..4)
        .prop_map(|it| format!("/{}", it.join("/")))
}

fn links() -> impl Strategy<Value = Vec<(String, String)>> {
    prop::collection::vec(
        (path(), prop_oneof![path(), Just("/../outside".to_owned())]),
        0..4,
    )
}

/// Some have been tampered with.
fn recorded_path() -> impl Strategy<Value = String> {
    prop_oneof![8 => path(), 1 => path().prop_map(|it| it + "/.."), 1 => prop::sample::select(&["/", "/../outside", ""][..]).prop_map(String::from)]
}

fn inventory(id: &str, records: &[(String, u8)]) -> Inventory {
    let record = |(number, (path, kind)): (usize, &(String, u8))| {
        let released = [None, Some("2026-12-01T00:00:00Z")]
            .get(usize::from(*kind))
            .copied();
        let released = released.unwrap_or(Some("2026-01-01T00:00:00Z"));
        let spec = json!({
            "storage": "shared", "fileSystemId": "fs-1", "path": path, "owner": {"uid": 1, "gid": 1}, "permissions": "700",
            "claim": {"namespace": format!("team-{}", kind % 2), "name": format!("claim-{number}")}, "storageClass": "shared",
            "provisioner": "Driver", "reclaimPolicy": "Delete", "capacity": "1Gi", "accessModes": [],
        });
        let status =
            json!({"state": released.map_or("Bound", |_| "Released"), "releasedAt": released});
        serde_json::from_value::<EfsDirectory>(
            json!({"metadata": {"name": format!("pvc-{number}")}, "spec": spec, "status": status}),
        )
        .unwrap()
    };
    Inventory {
        name: "shared".into(),
        file_system: FileSystem {
            id: id.into(),
            ..Default::default()
        },
        records: records.iter().enumerate().map(record).collect(),
        ..Default::default()
    }
}

fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn prune_touches_nothing_that_can_be_reached_or_has_no_record(
        directories in prop::collection::vec(path(), 5..30),
        links in links(),
        records in prop::collection::vec((recorded_path(), 0..6_u8), 1..6),
        // Those of another cluster, which this one has no volume for.
        access_points in prop::collection::vec(path(), 0..3),
    ) {
        let (tree, mut inventory) = (Tree::new(), inventory("fs-1", &records));
        tree.grow("", &directories, &links);
        for path in &access_points {
            inventory.access_points.insert(path.clone(), AccessPoint { path: (**path).into(), ..Default::default() });
        }
        let young = records.iter().filter(|(path, kind)| *kind < 2 && fs::canonicalize(tree.at(path)).is_ok_and(|it| it == tree.at(path)));
        let protected = Vec::from_iter(access_points.iter().chain(young.map(|it| &it.0)).filter(|it| !it.contains("..")));
        let reachable = || Vec::from_iter(protected.iter().map(|it| tree.under(it)));
        let (before, all) = (reachable(), tree.under("/.."));

        let plan = prune::choose(&inventory, "2026-06-01T00:00:00Z".parse().unwrap());
        let checks = Vec::from_iter(plan.checks().into_iter().map(|it| tree.perform(it)));
        if plan.accept_checks(&checks).is_ok() {
            let outcomes = Vec::from_iter(plan.due.iter().flat_map(|it| it.set_aside()).map(|it| tree.perform(it)));
            plan.due.iter().flat_map(|it| it.remove()).for_each(|it| drop(tree.perform(it)));
            for (due, _) in plan.due.iter().zip(outcomes).filter(|it| it.1 == Outcome::Done) {
                prop_assert!(!tree.at(&due.path.to_string()).exists());
            }
        }
        prop_assert_eq!(reachable(), before);
        let left = tree.under("/..");
        prop_assert!(left.keys().all(|it| all.contains_key(it)));
        for gone in all.keys().filter(|it| !left.contains_key(*it)) {
            let explains = |(path, kind): &(String, u8)| *kind >= 2 && path.len() > 1 && gone.starts_with(format!("efs{path}"));
            prop_assert!(records.iter().any(explains), "{gone:?}");
        }
    }

    #[test]
    fn rebind_loses_no_file_and_gives_no_namespace_anothers(
        directories in prop::collection::vec(path(), 5..30),
        links in links(),
        present in prop::collection::vec(path(), 0..2),
        records in prop::collection::vec((recorded_path(), 0..2_u8), 1..6),
    ) {
        let (tree, mut inventory) = (Tree::new(), inventory("fs-2", &records));
        let recovery = format!("/{RECOVERY_PREFIX}1");
        tree.grow(&recovery, &directories, &links);
        tree.grow("", &present, &[]);
        for record in &inventory.records {
            let claim = ClaimRef { namespace: record.spec.claim.namespace.clone(), name: record.spec.claim.name.clone(), uid: None };
            let volume = Volume { source: VolumeSource::from_handle("fs-1::fsap-1", &[]), claim: Some(claim), ..Default::default() };
            inventory.volumes.insert(record.name().into(), DriverVolume { volume, ..Default::default() });
        }
        let inodes = |path: &str| BTreeSet::from_iter(tree.under(path).into_values());
        let (restored, mut before) = (tree.under(&recovery), inodes("/.."));

        if tree.perform(Task::Lift(Path::new(&recovery))) != Outcome::Done {
            prop_assert!(!present.is_empty() && inodes("/..") == before);
            return Ok(());
        }
        let now = tree.under("/");
        prop_assert!(restored.iter().all(|(path, inode)| now.get(path) == Some(inode)));
        let after = inodes("/..");
        before.retain(|it| !after.contains(it));
        prop_assert_eq!(before.len(), 1, "only the recovery directory goes");

        let mut plan = rebind::choose(&inventory, &[]);
        let checks = Vec::from_iter(plan.paths().into_iter().map(|it| tree.perform(Task::Check(it))));
        plan.keep_present(&checks, false);
        prop_assert_eq!(plan.moves.len() + plan.left.len(), records.len());
        for one in &plan.moves {
            prop_assert!(tree.at(&one.spec.path).is_dir() && inodes(&one.spec.path).is_disjoint(&inodes("/../outside")));
            for other in plan.moves.iter().filter(|it| it.spec.claim.namespace != one.spec.claim.namespace) {
                prop_assert!(inodes(&one.spec.path).is_disjoint(&inodes(&other.spec.path)));
            }
        }
    }
}

#[test]
fn a_measure_counts_links_and_not_their_targets_and_a_tree_may_be_too_deep() {
    let tree = Tree::new();
    tree.write("/a/b/file");
    symlink("../..", tree.at("/a/up")).unwrap();
    let measure = |path| tree.perform(Task::Measure(Path::new(path)));
    assert_eq!(measure("/a"), Outcome::Measured { bytes: 9, files: 2 });
    assert_eq!(
        [measure("/a/up"), measure("/none")],
        [Outcome::NotADirectory, Outcome::Missing]
    );
    tree.write(&("/a".repeat(walk::MAX_DEPTH + 1) + "/file"));
    assert!(measure("/a").trouble().contains("deep"));
}

#[test]
fn a_fetch_takes_the_one_new_copy_and_overwrites_nothing() {
    let tree = Tree::new();
    let fetch = |since| {
        tree.perform(Task::Fetch {
            path: Path::new("/a/b"),
            since,
            to: Path::new("/copies/b"),
        })
    };
    tree.write(&format!("/{RECOVERY_PREFIX}1/a/b/file"));
    tree.write(&format!("/{RECOVERY_PREFIX}2/a/other/file"));
    assert_eq!(fetch(Timestamp::MAX), Outcome::Missing);
    assert_eq!(fetch(Timestamp::UNIX_EPOCH), Outcome::Done);
    assert!(
        tree.at("/copies/b/file").exists() && !tree.at(&format!("{RECOVERY_PREFIX}1")).exists()
    );
    for (number, words) in [(3, "exists already"), (4, "both")] {
        tree.write(&format!("/{RECOVERY_PREFIX}{number}/a/b/newer"));
        assert!(fetch(Timestamp::UNIX_EPOCH).trouble().contains(words));
    }
    assert!(!tree.at("/copies/b/newer").exists());
}
