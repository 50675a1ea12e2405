//! Each command is killed just after each of its writes, whose reply is lost, and run again.

use std::collections::{HashMap, HashSet};
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use efs_operator_sandbox::operator::ApiProxy;
use efs_operator_sandbox::wait;
use rustix::process::{Pid, Signal, kill_process};

use super::*;

/// A write is known by its request, the Jobs that its run has made, and the like writes since the last.
#[derive(Default)]
struct Writes {
    fatal: HashSet<(String, usize, usize)>,
    jobs: usize,
    since_job: HashMap<String, usize>,
}

impl Writes {
    fn is_new(&mut self, method: &http::Method, path: &str) -> bool {
        // What follows these is different in each run.
        let ends =
            ["fsap-", "pvc-", "efs-temporary-"].map(|it| path.find(it).unwrap_or(path.len()));
        let request = format!("{method} {}", &path[..ends.into_iter().min().unwrap()]);
        if request.ends_with("/jobs") {
            (self.jobs, self.since_job) = (self.jobs + 1, HashMap::new());
        }
        let count = self.since_job.entry(request.clone()).or_default();
        *count += 1;
        // IAM and STS are only read, by a POST to their root.
        path != "/" && self.fatal.insert((request, self.jobs, *count))
    }
}

impl Site {
    /// Kills each run at the first write that no earlier one was killed at, until one gets to its end.
    async fn run_interrupted(&self, line: &str, writes_at_least: usize) -> String {
        let links = ApiProxy::for_administrator(self).await.unwrap();
        let kubeconfig = self
            .kubeconfig_with(|it| it["clusters"][0]["cluster"] = json!({"server": links[0].url()}));
        let writes = Arc::new(Mutex::new(Writes::default()));
        for crashes in 0..80 {
            let fatal = std::mem::take(&mut writes.lock().unwrap().fatal);
            *writes.lock().unwrap() = Writes {
                fatal,
                ..Default::default()
            };
            for link in &links {
                let writes = writes.clone();
                link.restore();
                link.crash_when(move |method, path| writes.lock().unwrap().is_new(method, path));
            }
            let mut command = self.cli_command(&Vec::from_iter(line.split(' ')));
            command
                .env("KUBECONFIG", kubeconfig.path())
                .env("AWS_ENDPOINT_URL", links[1].url());
            let has_crashed = || links.iter().any(ApiProxy::has_crashed);
            let crash = wait::until("a crash", || {
                std::future::ready(Ok(has_crashed().then_some(())))
            });
            let outcome = tokio::select! {
                outcome = run(command, "") => outcome,
                Ok(()) = crash => continue,
            };
            // Its other requests may have found the link cut before it was killed.
            if outcome.code != Some(0)
                && wait::within(std::time::Duration::from_secs(5), "a crash", || {
                    std::future::ready(Ok(has_crashed().then_some(())))
                })
                .await
                .is_ok()
            {
                continue;
            }
            assert!(
                crashes >= writes_at_least,
                "{line} was killed only {crashes} times: {outcome:#?}"
            );
            let printed = outcome.success();
            self.assert_tidy().await;
            return printed;
        }
        self.fail(format!("{line} never ends")).await
    }

    /// Sends the command SIGTERM once `moment` has come. It must end, and leave nothing temporary.
    async fn terminate(&self, line: &str, moment: impl Future<Output = ()>) {
        let command = self.cli_command(&Vec::from_iter(line.split(' ')));
        let mut command = tokio::process::Command::from(command);
        command.stdout(Stdio::null()).stderr(Stdio::piped());
        let child = command.kill_on_drop(true).spawn().unwrap();
        moment.await;
        let id = Pid::from_raw(child.id().unwrap().try_into().unwrap()).unwrap();
        kill_process(id, Signal::TERM).unwrap();
        let said = child.wait_with_output().await.unwrap().stderr;
        assert_mentions(&String::from_utf8_lossy(&said), &["error: interrupted"]);
        self.assert_tidy().await;
    }
}

#[tokio::test]
async fn restoring_a_deleted_claim_and_pruning_another() {
    let site = Site::with_files(SPEC).await;
    let before = site.all_files().await;
    for (claim, _) in CLAIMS {
        site.release(claim).await;
        site.run_interrupted(&format!("restore team-a/{claim} --yes"), 3)
            .await;
        site.record(claim, "Bound").await;
    }
    assert_eq!(site.all_files().await, before);
    assert_eq!(site.file_system("shared").await.access_points.len(), 3);

    site.release("data").await;
    site.run_interrupted("prune shared --older-than 0s --yes", 10)
        .await;
    let left = site.records().await.remove(0);
    assert_eq!(
        names_in(&site.root().await.join("dynamic_provisioning")),
        [left.name()]
    );
    assert_eq!(
        (site.files("team-a", "db").await, site.records().await.len()),
        (before[1].clone(), 1)
    );
}

#[tokio::test]
async fn backing_up_and_restoring_a_copy() {
    let site = Site::with_files(SPEC).await;
    site.add_backup_role().await;
    site.aws().set_duration("backup_job", 5.0).await.unwrap();
    site.run_interrupted("backup shared --wait --yes", 2).await;
    site.run_interrupted("restore team-a/db --at latest --to old --yes", 15)
        .await;
    assert_eq!(
        site.files("team-a", "old").await,
        site.files("team-a", "db").await
    );
    assert_eq!(
        names_in(&site.root().await),
        ["dynamic_provisioning", "efs-operator-restored", "homes"]
    );
    assert_eq!(site.file_system("shared").await.access_points.len(), 4);
}

#[tokio::test]
async fn restoring_a_file_system_and_rebinding() {
    let site = Site::with_files(SPEC).await;
    let before = site.all_files().await;
    fs::create_dir_all(site.root().await.join("aws-backup-restore_earlier/homes")).unwrap();
    site.add_backup_role().await;
    site.run("backup shared --wait --yes").await;
    site.lose_file_system().await;
    let printed = site
        .run_interrupted("restore --storage shared --yes", 2)
        .await;
    let [restored] = &site.snapshot().await.file_systems[..] else {
        panic!("there should be one file system")
    };
    assert_mentions(&printed, &[&restored.file_system_id, "rebind shared"]);
    site.set_id(&restored.file_system_id).await;
    site.run_interrupted("rebind shared --yes", 20).await;
    site.ready("shared").await;
    assert_eq!(site.all_files().await, before);
    assert_eq!(
        names_in(&site.root().await),
        [
            "aws-backup-restore_earlier",
            "dynamic_provisioning",
            "homes"
        ]
    );
    assert_eq!(site.file_system("shared").await.access_points.len(), 3);
    for (claim, _) in CLAIMS {
        let volume = json!(site.bound_volume("team-a", claim).await.unwrap());
        assert_eq!(volume["spec"]["persistentVolumeReclaimPolicy"], "Delete");
        assert_eq!(
            site.record(claim, "Bound").await.spec.file_system_id,
            restored.file_system_id
        );
    }
}

#[tokio::test]
async fn measuring_and_verifying() {
    let site = Site::of(World::standard().await).await;
    site.apply_spec("shared", "{fileSystem: {availabilityZone: eu-west-1a}, storageClasses: [{name: kept, reclaimPolicy: Retain}]}").await;
    site.ready("shared").await;
    site.run_interrupted("volumes --sizes --yes", 8).await;
    assert_mentions(
        &site.run_interrupted("verify shared --yes", 8).await,
        &["2 ok, 0 failed"],
    );
    site.until("no access point", async || {
        site.file_system("shared").await.access_points.is_empty()
    })
    .await;
}

#[tokio::test]
async fn a_restore_keeps_to_its_backup_and_an_abandoned_one_leaves_nothing() {
    let site = Site::with_files(SPEC).await;
    let before = site.all_files().await;
    site.add_backup_role().await;
    site.run("backup shared --wait --yes").await;
    site.runner.hold(Some("fetch"));
    for (claim, _) in CLAIMS {
        let line = format!("restore team-a/{claim} --at latest --to {claim}-old --yes");
        site.terminate(&line, site.until_job("fetch")).await;
        fs::remove_file(site.folder("team-a", claim).await.join("run")).unwrap();
    }
    site.runner.hold(None);
    site.run("backup shared --wait --yes").await;

    site.run("restore team-a/data --at latest --to data-old --yes")
        .await;
    assert_eq!(site.files("team-a", "data-old").await, before[0]);
    site.run("restore team-a/db --at 2999-01-01 --to db-old --yes")
        .await;
    assert_eq!(
        site.files("team-a", "db-old").await,
        site.files("team-a", "db").await
    );
    let root = site.root().await;
    assert_eq!(
        names_in(&root),
        ["dynamic_provisioning", "efs-operator-restored", "homes"]
    );
    assert_eq!(names_in(&root.join("efs-operator-restored")).len(), 2);
    let storage = site.efs_storages().get("shared").await.unwrap();
    assert!(!json!(storage.annotations()).to_string().contains("copying"));

    // A signal also ends the waits that follow the Jobs.
    site.runner.hold(Some("fetch"));
    let last_wait = async {
        site.until_job("fetch").await;
        site.aws()
            .set_duration("create_access_point", 3600.0)
            .await
            .unwrap();
        site.runner.hold(None);
        let is_creating = async || {
            let all = site.file_system("shared").await.access_points;
            all.iter().any(|it| it.life_cycle_state == "creating")
        };
        site.until("the copy's access point", is_creating).await;
    };
    site.terminate("restore team-a/db --at latest --to third --yes", last_wait)
        .await;
    site.aws()
        .set_duration("create_access_point", 0.0)
        .await
        .unwrap();
    site.run("restore team-a/db --at latest --to fourth --yes")
        .await;
    assert_eq!(names_in(&root.join("efs-operator-restored")).len(), 3);
}

#[tokio::test]
async fn a_prune_that_is_stopped_in_time_can_be_taken_back() {
    let site = Site::with_files(SPEC).await;
    let before = site.all_files().await;
    let record = site.release("db").await;
    let cure = "prune shared --older-than 1000w";
    let stop_at = async |task| {
        site.runner.hold(Some(task));
        site.terminate("prune shared --older-than 0s --yes", site.until_job(task))
            .await;
        site.runner.hold(None);
        site.assert_refuses("restore team-a/db --yes", &[cure])
            .await;
    };
    let put_back = format!("{cure} --yes");
    stop_at("setAside").await;
    assert_mentions(&site.run(&put_back).await, &["put back:"]);

    stop_at("-deleting").await;
    let in_the_way = site.root().await.join(&record.spec.path[1..]);
    fs::create_dir(&in_the_way).unwrap();
    site.assert_refuses(&put_back, &["its old files stay at"])
        .await;
    site.assert_refuses("restore team-a/db --yes", &[cure])
        .await;
    fs::remove_dir(in_the_way).unwrap();
    site.run(&put_back).await;
    site.run("restore team-a/db --yes").await;
    assert_eq!(site.all_files().await, before);
}
