//! File systems that are not ours: used, checked, and never changed.

use crate::support::*;

const VOLUME: &str =
    "volumes: [{name: data, owner: {uid: 1, gid: 1}, claims: [{namespace: default, name: data}]}]";

fn borrowing(id: &str, more: &str) -> String {
    format!("fileSystem: {{id: {id}}}\n{more}")
}

#[tokio::test]
async fn each_reason_that_a_borrowed_file_system_cannot_serve_is_named_and_nothing_is_changed() {
    let world = World::standard().await;
    world.apply_yaml(&example("borrowed")).await;
    let absent = world
        .condition("borrowed", "Stalled", "FileSystemNotFound")
        .await;
    assert_mentions(&absent.message, &["fs-0123456789abcdef0", "fileSystem.id"]);

    let id = &world.file_system_by_hand("theirs").await;
    let elsewhere = NewCluster {
        name: "elsewhere".to_owned(),
        ..NewCluster::default()
    };
    let elsewhere = world.aws().create_cluster(&elsewhere).await.unwrap();
    let stray = world
        .mount_target_by_hand(
            id,
            &elsewhere.subnets[0],
            &elsewhere.cluster_security_group_id,
        )
        .await;
    world.apply_spec("borrowed", &borrowing(id, VOLUME)).await;
    world
        .assert_reports(
            "borrowed",
            "Stalled",
            "FileSystemInOtherVpc",
            &[&elsewhere.vpc_id],
        )
        .await;

    world
        .by_hand("efs:DeleteMountTarget", json!({"MountTargetId": stray}))
        .await;
    let group = world.group_by_hand("theirs").await;
    world.admit_by_hand(&group, 2049, "10.0.0.0/16").await;
    let subnets = &world.cluster().subnets;
    for subnet in &subnets[..2] {
        world.mount_target_by_hand(id, subnet, &group).await;
    }
    world
        .until_status("borrowed", "zone c named", |status| {
            status.condition("Stalled").is_some_and(|it| {
                it.reason == "MountTargetMissing" && it.message.contains("eu-west-1c")
            })
        })
        .await;
    assert!(world.storage_class("borrowed").await.is_none());
    world.activity().await.assert_wrote_only_to(&["iam"]);

    let deny = json!({"Statement": [{"Effect": "Deny", "Principal": "*", "Action": "*", "Condition": {"Bool": {"aws:SecureTransport": "false"}}}]});
    world
        .by_hand(
            "efs:PutFileSystemPolicy",
            json!({"FileSystemId": id, "Policy": deny.to_string()}),
        )
        .await;
    world.mount_target_by_hand(id, &subnets[2], &group).await;
    world
        .condition("borrowed", "Stalled", "PolicyBlocksMounts")
        .await;
    world
        .by_hand("efs:DeleteFileSystemPolicy", json!({"FileSystemId": id}))
        .await;
    assert_eq!(world.ready("borrowed").await.warnings, []);
    world.assert_class_works("borrowed").await;
    world.assert_claim_works("default", "data").await;

    let greedy =
        format!("fileSystem: {{id: {id}, backup: true}}\ndeletionPolicy: Delete\n{VOLUME}");
    world.apply_spec("borrowed", &greedy).await;
    world
        .assert_warns(
            "borrowed",
            "NotOwned",
            &["fileSystem.backup", "deletionPolicy", "adopt"],
        )
        .await;
    world.assert_quiet().await;
    world.delete_and_wait("borrowed").await;

    let left = world.snapshot().await.file_systems.remove(0);
    assert_eq!(
        (
            left.mount_targets.len(),
            left.access_points.len(),
            left.tags.len()
        ),
        (3, 0, 0)
    );
    let activity = world.activity().await;
    activity.assert_no_call(|call| {
        call.write && call.service != "iam" && !call.operation.ends_with("AccessPoint")
    });
}

#[tokio::test]
async fn two_objects_and_two_clusters_share_a_file_system_that_its_owner_cannot_delete_meanwhile() {
    let world = World::standard().await;
    world.apply_spec("owner", "deletionPolicy: Delete").await;
    let id = world.ready("owner").await.file_system_id.unwrap();
    world.apply_spec("guest", &borrowing(&id, "")).await;
    let other = World::setup().beside(&world, "demo2", true).start().await;
    // The same name, so that only the cluster tag tells them apart.
    other
        .apply_spec(
            "owner",
            &borrowing(&id, &format!("deletionPolicy: Delete\n{VOLUME}")),
        )
        .await;
    let columns = |it: EfsStorageStatus| json!([it.deletion_policy, it.borrowed, it.warning_count]);
    assert_eq!(
        columns(world.ready("guest").await),
        json!(["Retain", true, 0])
    );
    assert_eq!(
        columns(world.ready("owner").await),
        json!(["Delete", false, 0])
    );
    world.admit_borrower("owner", (&other, "owner")).await;
    let access_point = other.ready("owner").await.volumes.remove(0).access_point_id;
    world.assert_class_works("guest").await;
    other.assert_class_works("owner").await;
    other.assert_claim_works("default", "data").await;

    world.delete("owner").await;
    world
        .assert_reports(
            "owner",
            "Stalled",
            "InUse",
            &["EfsStorage guest", &access_point],
        )
        .await;
    other.delete_and_wait("owner").await;
    assert_eq!(world.file_system("owner").await.mount_targets.len(), 3);
    world.delete_and_wait("guest").await;
    world.gone("owner").await;
    assert!(world.snapshot().await.file_systems.is_empty());
}
