//! The situations of docs/recovery.md, each for the driver's claims and the operator's.

use std::time::Duration;

use super::*;

#[tokio::test]
async fn a_deleted_claim_comes_back_and_what_nobody_restores_is_measured_and_pruned() {
    let site = Site::with_files(SPEC).await;
    let before = site.all_files().await;
    for (claim, class) in CLAIMS {
        let record = site.release(claim).await;
        assert_mentions(
            &site.run("volumes -n team-a").await,
            &[claim, "Released ", "min ago", "none", record.name()],
        );
        site.run(&format!("restore team-a/{claim} --yes")).await;
        site.apply_claim(claim, class).await;
        assert_eq!(site.record(claim, "Bound").await.name(), record.name());
    }
    assert_eq!(site.all_files().await, before);
    site.assert_quiet().await;

    // Its provisioner deletes a restored volume like any other.
    let (data, db) = (site.release("data").await, site.release("db").await);
    let root = site.root().await;
    fs::create_dir(root.join("dynamic_provisioning/stray")).unwrap();
    let sizes = site.json("volumes shared --sizes --yes").await;
    assert_eq!(
        sizes["namespaces"],
        json!({"team-a": {"bytes": 2010, "files": 6}})
    );
    let states = sizes["directories"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| text(&it["state"]));
    assert_eq!(
        Vec::from_iter(states),
        ["Released", "Released", "Fixed", "NoRecord"]
    );

    assert_mentions(
        &site.run("prune shared --older-than 30d").await,
        &["nothing to prune"],
    );
    let long_ago = json!({"status": {"releasedAt": "2020-01-01T00:00:00Z"}});
    merge_patch(&site.all::<EfsDirectory>(), data.name(), long_ago).await;
    site.assert_refuses("prune shared --older-than 30d", &[&data.spec.path, "--yes"])
        .await;
    site.run("prune shared --older-than 30d --yes").await;
    assert_eq!(
        names_in(&root.join("dynamic_provisioning")),
        [db.name(), "stray"]
    );
    assert_eq!(
        Vec::from_iter(site.records().await.iter().map(EfsDirectory::name)),
        [db.name()]
    );
    assert_eq!(site.files("default", "homes").await, before[2]);
    assert_eq!(site.ready("shared").await.warnings, []);
}

#[tokio::test]
async fn deleted_files_come_back_in_a_second_claim() {
    let site = Site::with_files(SPEC).await;
    site.add_backup_role().await;
    site.run("backup shared --wait --yes").await;
    site.run_pod("team-a", "web", "data").await;
    for (namespace, claim) in [("team-a", "data"), ("team-a", "db"), ("default", "homes")] {
        let before = site.files(namespace, claim).await;
        fs::remove_file(site.folder(namespace, claim).await.join("run")).unwrap();
        let damaged = site.files(namespace, claim).await;
        site.run(&format!(
            "restore {namespace}/{claim} --at latest --to {claim}-old --yes"
        ))
        .await;
        assert_eq!(site.files(namespace, &format!("{claim}-old")).await, before);
        assert_eq!(site.files(namespace, claim).await, damaged);
    }
    assert_eq!(
        names_in(&site.root().await),
        ["dynamic_provisioning", "efs-operator-restored", "homes"]
    );
    assert_mentions(&site.run("volumes").await, &["min ago"]);

    // A copy that was changed and deleted is not handed out as the backup.
    fs::remove_file(site.folder("team-a", "db-old").await.join("run")).unwrap();
    site.record("db-old", "Bound").await;
    site.release("db-old").await;
    site.run("restore team-a/db --at latest --to db-old --yes")
        .await;
    assert!(
        site.files("team-a", "db-old")
            .await
            .contains_key(Path::new("run"))
    );
    site.activity()
        .await
        .assert_no_call(|call| call.service == "backup");
}

#[tokio::test]
async fn a_lost_file_system_comes_back_with_every_claim() {
    let site = Site::with_files(SPEC).await;
    let before = site.all_files().await;
    site.apply_claim("deleted", "ours").await;
    site.fill("team-a", "deleted").await;
    let of_deleted = site.files("team-a", "deleted").await;
    site.record("deleted", "Bound").await;
    site.release("deleted").await;
    site.add_backup_role().await;
    site.run("backup shared --wait --yes").await;
    site.apply_claim("newer", "ours").await;
    site.record("newer", "Bound").await;
    site.run_pod("team-a", "web", "data").await;
    let claims = site.namespaced::<PersistentVolumeClaim>("team-a");
    let uid = claims.get("data").await.unwrap().uid();

    // The first restore is thrown away, as if it were of the wrong backup.
    for _ in 0..2 {
        site.lose_file_system().await;
        let restored = site.json("restore --storage shared --yes").await;
        site.set_id(text(&restored["fileSystemId"])).await;
        site.condition("shared", "Stalled", "FileSystemRestoring")
            .await;
    }
    site.condition("shared", "NetworkReady", "Ready").await;
    site.assert_reports(
        "shared",
        "Stalled",
        "FileSystemRestoring",
        &["rebind shared"],
    )
    .await;
    let restoring = site.file_system("shared").await;
    assert!(
        restoring.policy.is_some()
            && restoring.access_points.is_empty()
            && restoring.backup.is_none()
    );
    assert_eq!(site.records().await.len(), 4);

    site.assert_refuses(
        "rebind shared --yes",
        &["the pod web uses it", "team-a/newer", "--allow-empty"],
    )
    .await;
    site.delete_pod("team-a", "web").await;
    site.until("the pod to go", async || {
        site.namespaced::<Pod>("team-a")
            .get_opt("web")
            .await
            .unwrap()
            .is_none()
    })
    .await;
    site.run("rebind shared --allow-empty --yes").await;
    site.run("restore team-a/deleted --yes").await;
    assert_eq!(site.all_files().await, before);
    assert_eq!(site.files("team-a", "deleted").await, of_deleted);
    assert_eq!(claims.get("data").await.unwrap().uid(), uid);
    assert_eq!(
        names_in(&site.root().await),
        ["dynamic_provisioning", "homes"]
    );
    site.run("restore team-a/db --at latest --to from-the-lost-one --yes")
        .await;
    assert_eq!(site.files("team-a", "from-the-lost-one").await, before[1]);
    site.warning_clears("shared", "VolumesUnmountable").await;
    site.ready("shared").await;
    site.assert_closed("shared").await;
    site.release("data").await;
}

#[tokio::test]
async fn a_second_cluster_carries_on_from_the_promoted_replica() {
    let mut first = Site::with_files(SPEC).await;
    let (before, source) = (
        first.all_files().await,
        first.status("shared").await.file_system_id.unwrap(),
    );
    // The sandbox's clusters are all in one region, so the replica is too.
    let replication =
        json!({"SourceFileSystemId": source, "Destinations": [{"Region": "eu-west-1"}]});
    let replication = first
        .by_hand("efs:CreateReplicationConfiguration", replication)
        .await;
    let replica = text(&replication["Destinations"][0]["FileSystemId"]);
    let exported = first.run("export shared --format=volumes").await;
    first.world.operator.kill();
    first.aws().remove_file_system(&source).await.unwrap();

    let mut second = Site::of(World::setup().beside(&first, "second", false).start().await).await;
    second
        .apply_spec(
            "shared",
            &format!("{SPEC}\n    fileSystem: {{id: {replica}}}"),
        )
        .await;
    second
        .condition("shared", "Stalled", "MountTargetMissing")
        .await;
    // The operator is slow to hear of the adoption, so `rebind` first finds the borrower's stall.
    second.world.operator.kill();
    second.run("adopt shared --yes").await;
    let mut kubectl = second.kubectl().unwrap();
    kubectl.args(["apply", "-f", "-"]);
    run(kubectl, exported).await.success();
    let mut rebind = tokio::spawn(run(second.cli_command(&["rebind", "shared", "--yes"]), ""));
    let early = tokio::time::timeout(Duration::from_secs(3), &mut rebind).await;
    assert!(early.is_err(), "it did not wait: {early:#?}");
    second.world.operator.restart().await.unwrap();
    rebind.await.unwrap().success();
    second.assert_tidy().await;
    assert_eq!(second.all_files().await, before);
    second.record("data", "Bound").await;
    second.warning_clears("shared", "VolumesUnmountable").await;
    assert_mentions(&second.run("rebind shared").await, &["no claim to bring"]);
}
