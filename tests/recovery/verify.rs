//! `verify` passes on working storage, and explains storage that is broken or open.

use super::*;

fn verdicts(report: &Value) -> Vec<&str> {
    report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| text(&it["verdict"]))
        .collect()
}

#[tokio::test]
async fn it_passes_in_each_zone_and_tells_what_is_broken() {
    let mut site = Site::of(World::standard().await).await;
    let spec = "
        storageClasses:
          - {name: drivers, reclaimPolicy: Retain}
          - {name: ours, provisioner: Operator, volumeBindingMode: WaitForFirstConsumer}
          - {name: team, provisioner: Operator, namespaceSelector: {matchLabels: {team: a}}}";
    site.apply_spec("shared", spec).await;
    site.ready("shared").await;
    let report = site.json("verify shared --yes").await;
    assert_eq!(
        verdicts(&report),
        [&["passed"; 6][..], &["skipped", "passed"]].concat()
    );
    site.until("no access point", async || {
        site.file_system("shared").await.access_points.is_empty()
    })
    .await;

    site.apply_spec("shared", "").await;
    site.ready("shared").await;
    site.world.operator.kill();
    let file_system = site.file_system("shared").await;
    let in_c = file_system
        .mount_targets
        .iter()
        .find(|it| it.availability_zone_name == "eu-west-1c")
        .unwrap();
    site.by_hand(
        "efs:DeleteMountTarget",
        json!({"MountTargetId": in_c.mount_target_id}),
    )
    .await;
    site.by_hand(
        "efs:DeleteFileSystemPolicy",
        json!({"FileSystemId": file_system.file_system_id}),
    )
    .await;
    let outcome = site.try_to("verify shared --yes --start-timeout 45s").await;
    let words = [
        "FAILED  A pod in eu-west-1c",
        "Cure:",
        "FAILED  A mount without",
        "It was admitted",
        "2 ok, 2 failed",
    ];
    assert_mentions(&outcome.stdout, &words);
    assert!(
        outcome.code == Some(1)
            && !outcome.stdout.contains("123456789012")
            && !outcome.stdout.contains("fsap-0")
    );
    site.assert_tidy().await;
}

#[tokio::test]
async fn storage_without_a_class_is_tried_through_a_temporary_access_point() {
    let site = Site::of(World::standard().await).await;
    site.apply_spec("shared", "{dynamicProvisioning: false, fileSystem: {availabilityZone: eu-west-1a, policy: {anonymousMounts: Any}}}").await;
    site.ready("shared").await;
    assert_eq!(
        verdicts(&site.json("verify shared --yes").await),
        ["passed", "skipped"]
    );
    assert_eq!(names_in(&site.root().await), [""; 0]);

    let denial = Fault::deny().on("efs:DeleteAccessPoint");
    site.aws().inject(denial).await.unwrap();
    let outcome = site.try_to("verify shared --yes").await;
    let words = [
        "1 ok, 1 failed",
        "FAILED  What the trial made",
        "DeleteAccessPoint",
    ];
    assert_mentions(&outcome.stdout, &words);
}
