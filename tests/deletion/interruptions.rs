//! A deletion while AWS is slow, unreachable or still creating.

use super::*;

#[tokio::test]
async fn a_slow_deletion_keeps_its_order_across_a_restart_and_names_a_foreign_interface() {
    let mut world = World::standard().await;
    let at_first = world.snapshot().await;
    world.apply_spec("shared", "deletionPolicy: Delete").await;
    let group = world.ready("shared").await.security_group_id.unwrap();
    let interface = json!({"SubnetId": world.cluster().subnets[0].id, "Groups": [group]});
    let interface = world.by_hand("ec2:CreateNetworkInterface", interface).await;
    let interface = interface["NetworkInterface"]["NetworkInterfaceId"]
        .as_str()
        .unwrap();
    let slow = json!({"durations": {"delete_mount_target": 600, "release_interface": 600}});
    world.aws().settings(slow).await.unwrap();

    let mark = world.mark().await;
    world.delete("shared").await;
    held(&world, "shared", "Deleting", "deleting the mount targets").await;
    world.operator.restart().await.unwrap();
    world.resyncs(1).await;
    assert_eq!(
        world.file_system("shared").await.life_cycle_state,
        "available"
    );

    world.aws().advance_clock(600.0).await.unwrap();
    held(&world, "shared", "SecurityGroupInUse", interface).await;
    world
        .by_hand(
            "ec2:DeleteNetworkInterface",
            json!({"NetworkInterfaceId": interface}),
        )
        .await;
    held(&world, "shared", "Deleting", &group).await;
    world.aws().advance_clock(600.0).await.unwrap();
    world.gone("shared").await;
    assert_nothing_is_left(&world, &at_first).await;

    let since = world.since(&mark).await;
    let writes = since
        .aws_writes()
        .into_iter()
        .filter(|it| it.service != "iam");
    let mut order: Vec<_> = writes.map(|it| &it.operation).collect();
    order.dedup();
    assert_eq!(
        order,
        [
            "DeleteMountTarget",
            "DeleteFileSystem",
            "DeleteSecurityGroup"
        ]
    );
}

#[tokio::test]
async fn a_deletion_waits_for_an_unreachable_aws_and_ends_if_all_was_removed_by_hand() {
    let world = World::standard().await;
    let at_first = world.snapshot().await;
    world.apply_spec("shared", "deletionPolicy: Delete").await;
    let status = world.ready("shared").await;
    world.aws().inject(Fault::lose_reply()).await.unwrap();
    let mark = world.mark().await;
    world.delete("shared").await;
    held(&world, "shared", "AwsUnavailable", "elasticfilesystem:").await;

    world
        .aws()
        .remove_file_system(&status.file_system_id.unwrap())
        .await
        .unwrap();
    world
        .by_hand(
            "ec2:DeleteSecurityGroup",
            json!({"GroupId": status.security_group_id}),
        )
        .await;
    let role = world.snapshot().await.roles.remove(0);
    let policy = json!({"RoleName": role.role_name, "PolicyArn": role.attached_policies[0]});
    world.by_hand("iam:DetachRolePolicy", policy).await;
    world
        .by_hand("iam:DeleteRole", json!({"RoleName": role.role_name}))
        .await;
    assert_eq!(
        world.object("shared").await.unwrap().finalizers(),
        ["efs-operator.io/cleanup"]
    );

    world.aws().clear_faults().await.unwrap();
    world.gone("shared").await;
    assert_nothing_is_left(&world, &at_first).await;
    world.since(&mark).await.assert_no_aws_write();
}

#[tokio::test]
async fn a_deletion_in_the_middle_of_creation_leaves_nothing() {
    let world = World::standard().await;
    let at_first = world.snapshot().await;
    for (slow, reason) in [
        ("create_mount_target", "CreatingMountTargets"),
        ("create_file_system", "CreatingFileSystem"),
    ] {
        world.aws().set_duration(slow, 600.0).await.unwrap();
        world.apply_spec("shared", &with_a_volume("Delete")).await;
        world.condition("shared", "Ready", reason).await;
        world.delete("shared").await;
        held(&world, "shared", "Deleting", "creating").await;
        world.aws().advance_clock(600.0).await.unwrap();
        world.gone("shared").await;
        assert_nothing_is_left(&world, &at_first).await;
    }
}
