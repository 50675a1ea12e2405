//! A claim's access point goes with its released `Delete` volume, and with nothing else.

use super::*;

#[tokio::test]
async fn volumes_outlive_their_class_and_hold_up_a_deletion() {
    let world = World::standard().await;
    let spec = "
        deletionPolicy: Delete
        storageClasses:
          - {name: shared, provisioner: Operator}
          - {name: kept, provisioner: Operator, reclaimPolicy: Retain}";
    world.apply_spec("shared", spec).await;
    world.ready("shared").await;
    let plain = world.bind_claim("plain", "shared").await.name_any();
    let backwards = world.bind_claim("backwards", "shared").await.name_any();
    let kept = world.bind_claim("kept", "kept").await.name_any();
    let kept_id = world
        .access_point_of("default", "kept")
        .await
        .access_point_id;
    let exported = world
        .cli(&["export", "shared", "--format=volumes"])
        .await
        .success();
    assert_mentions(&exported, &[&plain, &kept_id]);
    assert!(
        !exported.contains("finalizers") && !exported.contains("VolumeReclaimPolicy: Delete"),
        "{exported}"
    );

    // The volume is deleted before its claim, which would otherwise leave the access point.
    let volumes = world.all::<PersistentVolume>();
    volumes
        .delete(&backwards, &Default::default())
        .await
        .unwrap();
    world.delete_claim("default", "backwards").await;
    world.delete_claim("default", "kept").await;
    world.until_left(2, 2).await;
    volumes.delete(&kept, &Default::default()).await.unwrap();
    world
        .apply_spec(
            "shared",
            "{deletionPolicy: Delete, dynamicProvisioning: false}",
        )
        .await;
    world.ready("shared").await;
    world.resyncs(2).await;
    world.until_left(1, 2).await;
    world.assert_claim_works("default", "plain").await;

    world.delete("shared").await;
    world
        .assert_reports("shared", "Stalled", "InUse", &[&plain, &kept_id])
        .await;
    world.delete_claim("default", "plain").await;
    world.until_left(0, 1).await;
    world
        .by_hand("efs:DeleteAccessPoint", json!({"AccessPointId": kept_id}))
        .await;
    world.gone("shared").await;
    assert_eq!(
        world
            .snapshot()
            .await
            .file_systems
            .iter()
            .filter(|it| it.life_cycle_state == "available")
            .count(),
        0
    );
}

#[tokio::test]
async fn teardown_takes_the_access_points_of_claims_only_with_the_data() {
    let mut world = World::standard().await;
    let id = world.file_system_by_hand("borrowed").await;
    for subnet in &world.cluster().subnets {
        let group = &world.cluster().cluster_security_group_id;
        world
            .by_hand(
                "efs:CreateMountTarget",
                json!({"FileSystemId": id, "SubnetId": subnet.id, "SecurityGroups": [group]}),
            )
            .await;
    }
    world
        .apply_spec("shared", &format!("fileSystem: {{id: {id}}}\n{CLASS}"))
        .await;
    world.ready("shared").await;
    world.bind_claim("data", "shared").await;
    world.operator.kill();
    world.aws().delete_cluster("demo").await.unwrap();

    let kept = world.cli(&["teardown", "--yes"]).await;
    assert_mentions(
        &(kept.stdout + &kept.stderr),
        &["access points of claims", "--delete-data"],
    );
    let adopted =
        json!({"ResourceId": id, "Tags": [{"Key": "efs-operator.io/cluster", "Value": "new"}]});
    world.by_hand("efs:TagResource", adopted).await;
    let kept = world.cli(&["teardown", "--delete-data", "--yes"]).await;
    assert_mentions(&kept.success(), &["belongs to the cluster new"]);
    assert_eq!(world.access_points().await.len(), 1);
    let given_up = json!({"ResourceId": id, "TagKeys": ["efs-operator.io/cluster"]});
    world.by_hand("efs:UntagResource", given_up).await;
    let mut command = world.cli_command(&["teardown", "--delete-data", "--yes"]);
    command.env_remove("KUBECONFIG");
    run(command, "").await.success();
    assert_eq!(world.access_points().await.len(), 0);
}
