//! Getting data back, on real files.

mod interruptions;
mod jobs;
mod records;
mod refusals;
mod verify;

use std::collections::BTreeMap;
use std::fs;
use std::ops::Deref;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use efs_operator_crd::EfsDirectory;
use efs_operator_sandbox::JobRunner;
use k8s_openapi::api::batch::v1::Job;
use walkdir::WalkDir;

use crate::support::*;

const IMAGE: &str = "registry.example/efs-operator:1";
const SPEC: &str = "
    storageClasses: [{name: drivers}, {name: ours, provisioner: Operator}]
    volumes: [{name: homes, owner: {uid: 7, gid: 7}, claims: [{namespace: default, name: homes}]}]";
/// Each provisioned claim of `team-a`, with its class.
const CLAIMS: [(&str, &str); 2] = [("data", "drivers"), ("db", "ours")];

/// Each entry's owner, mode, and contents or target.
type Files = BTreeMap<PathBuf, (u32, u32, u32, Vec<u8>)>;

/// A world in which Jobs run.
struct Site {
    runner: JobRunner,
    world: World,
}

impl Deref for Site {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Site {
    async fn of(world: World) -> Self {
        world.aws().settings(json!({"page_size": 0})).await.unwrap();
        world.create_namespace("team-a").await.unwrap();
        world.create_namespace("efs-operator").await.unwrap();
        let restricted =
            json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
        merge_patch(
            &world.all::<k8s_openapi::api::core::v1::Namespace>(),
            "efs-operator",
            restricted,
        )
        .await;
        let labels = json!({"app.kubernetes.io/name": "efs-operator"});
        let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "operator", "image": IMAGE}]}});
        let deployment = json!({
            "apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"namespace": "efs-operator", "name": "efs-operator", "labels": labels},
            "spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": pod},
        });
        world.apply(&deployment).await.unwrap();
        Self {
            runner: world.run_jobs(IMAGE, BINARY).await.unwrap(),
            world,
        }
    }

    /// The object `shared`, and files in each of its claims.
    async fn with_files(spec: &str) -> Self {
        let site = Self::of(World::standard().await).await;
        site.apply_spec("shared", spec).await;
        site.ready("shared").await;
        for (claim, class) in CLAIMS {
            site.apply_claim(claim, class).await;
        }
        for (claim, _) in CLAIMS {
            site.fill("team-a", claim).await;
            site.record(claim, "Bound").await;
        }
        site.fill("default", "homes").await;
        site
    }

    /// As the app's own manifest would, with no force.
    async fn apply_claim(&self, name: &str, class: &str) {
        let claim = json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"namespace": "team-a", "name": name},
            "spec": {"accessModes": ["ReadWriteMany"], "storageClassName": class, "resources": {"requests": {"storage": "5Gi"}}},
        });
        let mut kubectl = self.kubectl().unwrap();
        kubectl.args(["apply", "--server-side", "-f", "-"]);
        run(kubectl, claim.to_string()).await.success();
    }

    async fn folder(&self, namespace: &str, claim: &str) -> PathBuf {
        self.assert_claim_works(namespace, claim).await;
        self.folder_of(namespace, claim).await.unwrap()
    }

    async fn fill(&self, namespace: &str, claim: &str) {
        let folder = self.folder(namespace, claim).await;
        fs::create_dir(folder.join("$(HOME) é")).unwrap();
        fs::write(folder.join("$(HOME) é/notes"), claim).unwrap();
        fs::write(folder.join("run"), [0; 1000]).unwrap();
        fs::set_permissions(folder.join("run"), fs::Permissions::from_mode(0o751)).unwrap();
        symlink("..", folder.join("up")).unwrap();
    }

    async fn files(&self, namespace: &str, claim: &str) -> Files {
        files_in(&self.folder(namespace, claim).await)
    }

    /// Those of the provisioned claims and of the fixed one.
    async fn all_files(&self) -> [Files; 3] {
        [
            self.files("team-a", "data").await,
            self.files("team-a", "db").await,
            self.files("default", "homes").await,
        ]
    }

    async fn root(&self) -> PathBuf {
        let id = self.status("shared").await.file_system_id.unwrap();
        self.aws().folder(&id, None).await.unwrap()
    }

    async fn records(&self) -> Vec<EfsDirectory> {
        self.all().list(&Default::default()).await.unwrap().items
    }

    /// Waits for it.
    async fn record(&self, claim: &str, state: &str) -> EfsDirectory {
        let fits =
            |it: &EfsDirectory| it.spec.claim.name == claim && json!(it.status.state) == state;
        self.until_some(&format!("{claim} to be {state}"), async || {
            self.records().await.into_iter().find(fits)
        })
        .await
    }

    /// Waits until its volume has gone too.
    async fn release(&self, claim: &str) -> EfsDirectory {
        let name = self
            .bound_volume("team-a", claim)
            .await
            .unwrap()
            .unwrap()
            .name_any();
        self.delete_claim("team-a", claim).await;
        let volumes = self.all::<PersistentVolume>();
        self.until("the volume to go", async || {
            volumes.get_opt(&name).await.unwrap().is_none()
        })
        .await;
        let is_released = async || {
            let is_it = |it: &EfsDirectory| it.name() == name && it.released_at().is_some();
            let record = self.records().await.into_iter().find(is_it)?;
            let all = self
                .snapshot()
                .await
                .file_systems
                .into_iter()
                .flat_map(|it| it.access_points);
            all.map(|it| it.root_directory)
                .all(|it| it["Path"] != *record.spec.path)
                .then_some(record)
        };
        self.until_some("its release", is_released).await
    }

    async fn add_backup_role(&self) {
        let trust = policy(
            json!([{"Effect": "Allow", "Principal": {"Service": "backup.amazonaws.com"}, "Action": "sts:AssumeRole"}]),
        );
        self.role_by_hand("AWSBackupDefaultServiceRole", &trust)
            .await;
        for job in ["Backup", "Restores"] {
            let arn =
                format!("arn:aws:iam::aws:policy/service-role/AWSBackupServiceRolePolicyFor{job}");
            self.by_hand(
                "iam:AttachRolePolicy",
                json!({"RoleName": "AWSBackupDefaultServiceRole", "PolicyArn": arn}),
            )
            .await;
        }
    }

    async fn until_job(&self, task: &str) {
        let is_there = async || {
            let jobs = self.all::<Job>().list(&Default::default()).await.unwrap();
            json!(jobs.items).to_string().contains(task)
        };
        self.until(&format!("a Job that does {task}"), is_there)
            .await;
    }

    async fn try_to(&self, line: &str) -> Outcome {
        self.cli(&Vec::from_iter(line.split(' '))).await
    }

    /// Runs a command that must succeed and leave nothing behind, and gives what it printed.
    async fn run(&self, line: &str) -> String {
        let outcome = self.try_to(line).await;
        if outcome.code != Some(0) {
            self.fail(format!("{line}: {outcome:#?}")).await;
        }
        self.assert_tidy().await;
        outcome.stdout
    }

    async fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} -o json")).await).unwrap()
    }

    async fn assert_refuses(&self, line: &str, words: &[&str]) {
        let outcome = self.try_to(line).await;
        assert_eq!(outcome.code, Some(1), "{line}: {outcome:#?}");
        assert_mentions(&(outcome.stdout + &outcome.stderr), words);
        self.assert_tidy().await;
    }

    async fn assert_tidy(&self) {
        self.assert_none::<Job>().await;
        let all = Default::default();
        let volumes = self.all::<PersistentVolume>().list(&all).await.unwrap();
        let claims = self
            .all::<PersistentVolumeClaim>()
            .list(&all)
            .await
            .unwrap();
        let mut access_points = Vec::from_iter(
            self.snapshot()
                .await
                .file_systems
                .into_iter()
                .flat_map(|it| it.access_points),
        );
        access_points.retain(|it| !it.life_cycle_state.starts_with("delet"));
        let left = json!([volumes.items, claims.items, access_points]).to_string();
        assert!(
            !left.contains("efs-temporary") && !left.contains(r#""name":"verify-"#),
            "{left}"
        );
    }

    async fn lose_file_system(&self) {
        let id = self.status("shared").await.file_system_id.unwrap();
        self.aws().remove_file_system(&id).await.unwrap();
        self.assert_reports(
            "shared",
            "Stalled",
            "FileSystemLost",
            &["restore --storage shared"],
        )
        .await;
    }

    async fn set_id(&self, id: &str) {
        merge_patch(
            &self.efs_storages(),
            "shared",
            json!({"spec": {"fileSystem": {"id": id}}}),
        )
        .await;
    }
}

fn files_in(folder: &Path) -> Files {
    let describe = |entry: walkdir::DirEntry| {
        let (path, about) = (entry.path(), entry.metadata().unwrap());
        let target = fs::read_link(path).map(|it| it.into_os_string().into_encoded_bytes());
        let contents = target.or_else(|_| fs::read(path)).unwrap_or_default();
        (
            path.strip_prefix(folder).unwrap().to_owned(),
            (about.uid(), about.gid(), about.mode(), contents),
        )
    };
    WalkDir::new(folder)
        .into_iter()
        .map(|it| describe(it.unwrap()))
        .collect()
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = WalkDir::new(folder)
        .min_depth(1)
        .max_depth(1)
        .sort_by_file_name();
    entries
        .into_iter()
        .map(|it| it.unwrap().file_name().to_string_lossy().into_owned())
        .collect()
}
