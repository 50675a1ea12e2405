//! What is missing or in the way gets its cure, and nothing changes.

use super::*;

#[tokio::test]
async fn each_obstacle_is_named_before_anything_changes() {
    let site = Site::with_files(SPEC).await;
    let (root, id) = (
        site.root().await,
        site.status("shared").await.file_system_id.unwrap(),
    );
    let before = files_in(&root);
    let copy = "restore team-a/data --at latest --to old --yes";
    site.assert_refuses("restore data", &["NAMESPACE/CLAIM"])
        .await;
    site.assert_refuses(
        "restore team-a/data --to team-b/data",
        &["stays in its namespace"],
    )
    .await;
    site.assert_refuses("restore team-b/data --yes", &["volumes -n team-b"])
        .await;
    site.assert_refuses("restore team-a/data --yes", &["still has its directory"])
        .await;
    site.assert_refuses("restore --storage shared --yes", &["still exists"])
        .await;
    site.assert_refuses(copy, &["no finished backup", "backup shared --wait"])
        .await;
    site.aws()
        .control::<Value>("automatic-backup", json!({"file_system_id": id}))
        .await
        .unwrap();
    site.assert_refuses(
        "restore team-a/data --at 2020-01-01 --to old",
        &["its oldest is"],
    )
    .await;
    site.assert_refuses(copy, &["aws iam create-role", "ForRestores"])
        .await;
    site.assert_refuses("backup shared --yes", &["aws iam create-role", "ForBackup"])
        .await;
    site.add_backup_role().await;
    site.assert_refuses(
        "restore team-a/data --at latest --to db --yes",
        &["team-a/db exists", "--to"],
    )
    .await;
    site.assert_refuses(&format!("{copy} --namespace default"), &["pass --image"])
        .await;
    site.assert_refuses(&format!("{copy} --image typo"), &["typo cannot be pulled"])
        .await;
    site.assert_refuses(
        copy,
        &[
            "aws/efs/automatic-backup-vault",
            "take backup:StartRestoreJob out",
        ],
    )
    .await;
    site.aws()
        .control::<Value>("allow-automatic-restores", json!({}))
        .await
        .unwrap();

    let as_viewer = site.kubeconfig_with(|it| it["users"][0]["user"]["as"] = json!("viewer"));
    let role = "create clusterrole reader --verb=get,list --resource=*.*";
    site.run_kubectl(&Vec::from_iter(role.split(' ')))
        .await
        .success();
    site.run_kubectl(&[
        "create",
        "clusterrolebinding",
        "reader",
        "--clusterrole=reader",
        "--user=viewer",
    ])
    .await
    .success();
    let words = ["you may not", "create jobs.batch in efs-operator"];
    site.assert_refuses(
        &format!("{copy} --kubeconfig {}", as_viewer.path().display()),
        &words,
    )
    .await;
    for (action, right) in [
        ("backup:StartRestoreJob", "backup:StartRestoreJob"),
        (
            "efs:CreateAccessPoint",
            "elasticfilesystem:CreateAccessPoint",
        ),
    ] {
        site.aws().inject(Fault::deny().on(action)).await.unwrap();
        site.assert_refuses(copy, &["credentials", right]).await;
    }
    site.aws().inject(Fault::deny().on("backup")).await.unwrap();
    assert_mentions(&site.run("volumes").await, &["unknown"]);
    site.aws().clear_faults().await.unwrap();
    site.aws()
        .control::<Value>("fail-restore", json!({}))
        .await
        .unwrap();
    site.assert_refuses(copy, &["failed (An internal error"])
        .await;
    assert_eq!(files_in(&root), before);
    site.run(copy).await;
}

#[tokio::test]
async fn a_former_file_systems_backup_serves_only_once_that_is_lost_too() {
    let site = Site::of(World::standard().await).await;
    site.apply_spec("shared", "").await;
    site.ready("shared").await;
    site.apply_claim("data", "shared").await;
    let former = json!({"CreationToken": "former", "Encrypted": true, "Backup": true});
    let former = site.by_hand("efs:CreateFileSystem", former).await;
    let former = text(&former["FileSystemId"]);
    let mut left = json!(site.record("data", "Bound").await);
    left["metadata"] = json!({"name": "left-behind"});
    left["spec"]["fileSystemId"] = json!(former);
    site.apply(&left).await.unwrap();
    site.aws()
        .control::<Value>("automatic-backup", json!({"file_system_id": former}))
        .await
        .unwrap();
    site.add_backup_role().await;
    site.lose_file_system().await;

    let restore = "restore --storage shared";
    site.assert_refuses(restore, &["no finished backup"]).await;
    site.aws().remove_file_system(former).await.unwrap();
    // It shows what it would restore, and then lacks consent.
    site.assert_refuses(restore, &[&format!("the backup of {former}"), "--yes"])
        .await;
}

#[tokio::test]
async fn a_retained_volume_is_kept_and_a_forged_record_opens_nothing() {
    let spec = SPEC.replace("{name: drivers}", "{name: drivers, reclaimPolicy: Retain}");
    let site = Site::with_files(&spec).await;
    let before = site.all_files().await;
    site.delete_claim("team-a", "data").await;
    site.record("data", "Released").await;

    let mut forged = json!(site.record("db", "Bound").await);
    forged["metadata"] = json!({"name": "forged"});
    forged["spec"]["claim"] = json!({"namespace": "default", "name": "stolen"});
    forged["status"] = json!({"state": "Released", "releasedAt": "2020-01-01T00:00:00Z"});
    site.apply(&forged).await.unwrap();
    site.assert_refuses(
        "restore default/stolen --yes",
        &["cannot be trusted", "team-a"],
    )
    .await;
    let plan = site.json("prune shared --older-than 0s --yes").await;
    assert_eq!(
        (&plan["deleted"], plan["kept"].as_array().unwrap().len()),
        (&json!([]), 2)
    );
    site.all::<EfsDirectory>()
        .delete("forged", &Default::default())
        .await
        .unwrap();

    // A GitOps tool has made the claim again, empty.
    site.apply_claim("data", "drivers").await;
    site.record("data", "Bound").await;
    site.assert_refuses("restore team-a/data --yes", &["exists: pass --to"])
        .await;
    site.run("restore team-a/data --to old --yes").await;
    assert_eq!(site.files("team-a", "old").await, before[0]);

    let deny = json!([{"Effect": "Deny", "Principal": "*", "Action": "elasticfilesystem:ClientRootAccess"}]);
    let policy = json!({"anonymousMounts": "AccessPoints", "statements": deny});
    merge_patch(
        &site.efs_storages(),
        "shared",
        json!({"spec": {"fileSystem": {"policy": policy}}}),
    )
    .await;
    site.until("the policy", async || {
        json!(site.file_system("shared").await.policy)
            .to_string()
            .contains(r#""Action":"elasticfilesystem:ClientRootAccess""#)
    })
    .await;
    site.assert_refuses(
        "volumes --sizes --yes",
        &["nothing was changed", "act as root"],
    )
    .await;
}

#[tokio::test]
async fn a_claim_that_takes_a_path_while_prune_starts_keeps_its_files() {
    let site = Site::of(World::standard().await).await;
    let class = "{name: named, subPathPattern: '${.PVC.namespace}/${.PVC.name}', ensureUniqueDirectory: false, owner: {uid: 7, gid: 7}}";
    site.apply_spec("shared", &format!("storageClasses: [{class}]"))
        .await;
    site.ready("shared").await;
    site.apply_claim("data", "named").await;
    site.fill("team-a", "data").await;
    site.record("data", "Bound").await;
    site.release("data").await;

    site.runner.hold(Some("setAside"));
    let claim_meanwhile = async {
        site.until_job("setAside").await;
        site.apply_claim("data", "named").await;
        fs::write(site.folder("team-a", "data").await.join("new"), "work").unwrap();
        let files = site.files("team-a", "data").await;
        site.runner.hold(None);
        files
    };
    let prune = site.assert_refuses("prune shared --older-than 0s --yes", &["come into use"]);
    let ((), files) = tokio::join!(prune, claim_meanwhile);
    assert_eq!(site.files("team-a", "data").await, files);
    assert!(!json!(site.records().await).to_string().contains("pruning"));
}
