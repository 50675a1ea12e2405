//! What holds a deletion up, and forcing it.

use super::*;

async fn force(world: &World, name: &str) {
    let force = json!({"metadata": {"annotations": {"efs-operator.io/force-delete": "true"}}});
    merge_patch(&world.efs_storages(), name, force).await;
    world.gone(name).await;
}

async fn volume_by_hand(world: &World, name: &str, source: (&str, Value)) {
    let volume = json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
        "spec": {"accessModes": ["ReadWriteMany"], "capacity": {"storage": "1Gi"}, source.0: source.1},
    });
    world.apply(&volume).await.unwrap();
}

#[tokio::test]
async fn every_kind_of_user_holds_up_a_deletion_until_it_is_called_off_or_forced() {
    let world = World::standard().await;
    world.apply_spec("shared", &with_a_volume("Delete")).await;
    let status = world.ready("shared").await;
    let (id, dns_name) = (status.file_system_id.unwrap(), status.dns_name.unwrap());
    let csi = |handle: String| {
        (
            "csi",
            json!({"driver": "efs.csi.aws.com", "volumeHandle": handle}),
        )
    };
    let nfs = |server: &str| ("nfs", json!({"server": server, "path": "/"}));
    let address = status.mount_targets[0].ip_address.as_ref().unwrap();
    let volumes = [
        ("old-handle", csi(format!("{id}:/data"))),
        ("new-handle", csi(format!("efs:{id}"))),
        ("by-name", nfs(&dns_name)),
        ("by-address", nfs(address)),
    ];
    for (name, source) in volumes.clone() {
        volume_by_hand(&world, name, source).await;
    }
    world.run_pod("default", "app", "homes").await;
    world
        .apply_spec("borrower", &format!("fileSystem: {{id: {id}}}"))
        .await;
    world.ready("borrower").await;
    let access_point = world
        .aws()
        .create_access_points(&id, 1..2)
        .await
        .unwrap()
        .remove(0);

    let mark = world.mark().await;
    world.delete("shared").await;
    for (name, _) in volumes {
        held(&world, "shared", "InUse", name).await;
        world
            .all::<PersistentVolume>()
            .delete(name, &Default::default())
            .await
            .unwrap();
    }
    held(&world, "shared", "InUse", "default/app").await;
    world.delete_pod("default", "app").await;
    held(&world, "shared", "InUse", "borrower").await;
    world.delete_and_wait("borrower").await;
    let message = held(
        &world,
        "shared",
        "InUse",
        &format!("in use by the access point {access_point}."),
    )
    .await;
    assert_mentions(&message, &["Retain", "efs-operator.io/force-delete"]);
    assert_eq!(world.storage_class("shared").await, None);
    world.assert_claim_works("default", "homes").await;

    world.apply_spec("shared", &with_a_volume("Retain")).await;
    world.gone("shared").await;
    world.assert_claim_works("default", "homes").await;
    world.since(&mark).await.assert_no_aws_write();

    world.apply_spec("shared", &with_a_volume("Delete")).await;
    world.ready("shared").await;
    world.run_pod("default", "stubborn", "homes").await;
    world.delete("shared").await;
    held(&world, "shared", "InUse", "default/stubborn").await;
    force(&world, "shared").await;
    assert_eq!(world.snapshot().await.file_systems, []);
}

#[tokio::test]
async fn a_rule_that_names_our_group_is_a_warning_and_holds_up_only_an_unforced_deletion() {
    let world = World::standard().await;
    world.apply_spec("shared", "").await;
    let ours = world.ready("shared").await.security_group_id.unwrap();
    let given = world.group_by_hand("given").await;
    world.admit_by_hand(&given, 2049, "10.0.0.0/16").await;
    let rule = json!({"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": ours}]});
    let request = json!({"GroupId": given, "IpPermissions": [rule]});
    world
        .by_hand("ec2:AuthorizeSecurityGroupEgress", request)
        .await;

    let spec = format!("{{deletionPolicy: Delete, network: {{securityGroupIds: [{given}]}}}}");
    world.apply_spec("shared", &spec).await;
    world.ready("shared").await;
    world
        .assert_warns("shared", "SecurityGroupInUse", &[&ours, "rule"])
        .await;
    world.delete("shared").await;
    held(
        &world,
        "shared",
        "SecurityGroupInUse",
        "a rule of another group",
    )
    .await;
    force(&world, "shared").await;
    assert_eq!(world.security_group("shared").await.group_id, ours);
}
