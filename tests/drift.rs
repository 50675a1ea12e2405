//! Changes behind the operator's back: repaired, reported, or only observed.

use crate::support::*;

const SPEC: &str = "
    tags: {team: data}
    fileSystem: {lifecycle: {infrequentAccessAfterDays: 30}}
    storageClasses: [{name: shared, default: true, labels: {tier: general}, mountOptions: [noatime]}]
    volumes: [{name: homes, owner: {uid: 1000, gid: 100}, claims: [{namespace: default, name: homes}]}]";

async fn built(world: &World) -> (EfsStorageStatus, State) {
    world.apply_spec("shared", SPEC).await;
    let status = world.ready("shared").await;
    (status, world.state(&mut Aliases::default()).await)
}

async fn wipe_status(world: &World) {
    let patch = kube::api::Patch::Merge(json!({"status": null}));
    world
        .efs_storages()
        .patch_status("shared", &Default::default(), &patch)
        .await
        .unwrap();
}

#[tokio::test]
async fn whatever_is_edited_or_removed_in_aws_is_repaired() {
    let world = World::standard().await;
    let (status, expected) = built(&world).await;
    let (id, group) = (
        &status.file_system_id,
        status.security_group_id.as_ref().unwrap(),
    );
    let access_point = &status.volumes[0].access_point_id;
    let account = world.snapshot().await;
    let (role, provider) = (&account.roles[0], &account.oidc_providers[0].arn);
    let wrong_tag = json!([{"Key": "team", "Value": "wrong"}]);
    let detach = json!({"RoleName": role.role_name, "PolicyArn": role.attached_policies[0]});
    let nfs = json!({"IpProtocol": "tcp", "FromPort": 2049, "ToPort": 2049, "UserIdGroupPairs": [{"GroupId": world.cluster().cluster_security_group_id}]});

    let edits = [
        ("efs:DeleteFileSystemPolicy", json!({"FileSystemId": id})),
        (
            "efs:PutBackupPolicy",
            json!({"FileSystemId": id, "BackupPolicy": {"Status": "DISABLED"}}),
        ),
        (
            "efs:PutLifecycleConfiguration",
            json!({"FileSystemId": id, "LifecyclePolicies": []}),
        ),
        (
            "efs:TagResource",
            json!({"ResourceId": id, "Tags": wrong_tag}),
        ),
        (
            "efs:UntagResource",
            json!({"ResourceId": access_point, "TagKeys": ["team"]}),
        ),
        (
            "efs:UpdateFileSystem",
            json!({"FileSystemId": id, "ThroughputMode": "bursting"}),
        ),
        (
            "ec2:CreateTags",
            json!({"Resources": [group], "Tags": wrong_tag}),
        ),
        (
            "ec2:RevokeSecurityGroupIngress",
            json!({"GroupId": group, "IpPermissions": [nfs]}),
        ),
        ("iam:DetachRolePolicy", detach.clone()),
        (
            "iam:RemoveClientIDFromOpenIDConnectProvider",
            json!({"OpenIDConnectProviderArn": provider, "ClientID": "sts.amazonaws.com"}),
        ),
    ];
    for (action, params) in edits {
        world.by_hand(action, params).await;
    }
    world.admit_by_hand(group, 22, "0.0.0.0/0").await;
    // AWS allows one change of throughput mode a day.
    world.aws().advance_clock(24.0 * 3600.0).await.unwrap();
    world.returns_to(&expected, "edits").await;
    assert_mentions(
        &world
            .event("shared", "RevokeIngress")
            .await
            .message
            .unwrap(),
        &["0.0.0.0/0", group],
    );

    let removals = [
        (
            "efs:DeleteMountTarget",
            json!({"MountTargetId": status.mount_targets[0].id}),
        ),
        (
            "efs:DeleteAccessPoint",
            json!({"AccessPointId": access_point}),
        ),
        (
            "iam:DeleteOpenIDConnectProvider",
            json!({"OpenIDConnectProviderArn": provider}),
        ),
    ];
    for (action, params) in removals {
        world.by_hand(action, params).await;
    }
    world.returns_to(&expected, "removals").await;
    world.assert_claim_works("default", "homes").await;

    // These take several calls, between which the operator must not repair anything.
    let pause = world
        .aws()
        .inject(Fault::throttle().writes())
        .await
        .unwrap();
    world.by_hand("iam:DetachRolePolicy", detach).await;
    world
        .by_hand("iam:DeleteRole", json!({"RoleName": role.role_name}))
        .await;
    let foreign = world.group_by_hand("foreign").await;
    for target in world.file_system("shared").await.mount_targets {
        let swap = json!({"MountTargetId": target.mount_target_id, "SecurityGroups": [foreign]});
        world
            .by_hand("efs:ModifyMountTargetSecurityGroups", swap)
            .await;
    }
    world
        .by_hand("ec2:DeleteSecurityGroup", json!({"GroupId": group}))
        .await;
    world.aws().clear_fault(&pause).await.unwrap();
    let has_both = async || {
        let targets = world.file_system("shared").await.mount_targets;
        targets
            .iter()
            .all(|it| it.security_groups.len() == 2 && it.security_groups.contains(&foreign))
    };
    world
        .until("our group to stand beside the foreign one", has_both)
        .await;
    let has_role = async || {
        world
            .snapshot()
            .await
            .roles
            .iter()
            .any(|it| !it.attached_policies.is_empty())
    };
    world.until("the role to return", has_role).await;
    world.resyncs(1).await;
    assert_eq!(&world.ready("shared").await.file_system_id, id);
    world.assert_class_works("shared").await;
    world.assert_quiet().await;
}

#[tokio::test]
async fn whatever_is_edited_or_removed_in_kubernetes_is_repaired_without_a_resync() {
    let world = World::setup()
        .flags(&["--resync-interval", "1h"])
        .start()
        .await;
    let (_, expected) = built(&world).await;
    let (classes, volumes) = (world.all::<StorageClass>(), world.all::<PersistentVolume>());
    let claims = world.namespaced::<PersistentVolumeClaim>("default");
    let volume = world
        .bound_volume("default", "homes")
        .await
        .unwrap()
        .unwrap()
        .name_any();
    let unlabel = json!({"metadata": {"labels": null}});
    let mark = world.mark().await;

    let edit = json!({"metadata": {"labels": {"tier": "wrong"}, "annotations": {DEFAULT_MARK: "false"}}, "mountOptions": null});
    merge_patch(&classes, "shared", edit).await;
    world.returns_to(&expected, "an edit of the class").await;
    classes.delete("shared", &Default::default()).await.unwrap();
    world
        .returns_to(&expected, "the deletion of the class")
        .await;

    merge_patch(
        &volumes,
        &volume,
        json!({"spec": {"persistentVolumeReclaimPolicy": "Delete"}}),
    )
    .await;
    merge_patch(&volumes, &volume, unlabel.clone()).await;
    merge_patch(&claims, "homes", unlabel).await;
    world
        .returns_to(&expected, "edits of the volume and the claim")
        .await;
    world.delete_claim("default", "homes").await;
    world
        .returns_to(&expected, "the deletion of the claim")
        .await;
    volumes.delete(&volume, &Default::default()).await.unwrap();
    world
        .returns_to(&expected, "the deletion of the volume")
        .await;

    let accounts = world.namespaced::<ServiceAccount>("kube-system");
    merge_patch(
        &accounts,
        "efs-csi-controller-sa",
        json!({"metadata": {"annotations": {ROLE_ANNOTATION: null}}}),
    )
    .await;
    merge_patch(
        &world.efs_storages(),
        "shared",
        json!({"metadata": {"finalizers": null}}),
    )
    .await;
    world
        .returns_to(&expected, "the removal of the annotation and the finalizer")
        .await;
    wipe_status(&world).await;
    world.returns_to(&expected, "the loss of the status").await;

    world.assert_claim_works("default", "homes").await;
    world.since(&mark).await.assert_no_aws_write();
}

#[tokio::test]
async fn a_vanished_file_system_is_reported_and_never_replaced_until_a_restored_one_is_named() {
    let mut world = World::standard().await;
    let (status, _) = built(&world).await;
    let lost = status.file_system_id.unwrap();
    let group = status.security_group_id.unwrap();
    let mark = world.mark().await;
    world.aws().remove_file_system(&lost).await.unwrap();
    world
        .assert_reports("shared", "Stalled", "FileSystemLost", &[&lost])
        .await;

    let naming = |id: &str| SPEC.replace("fileSystem: {", &format!("fileSystem: {{id: {id}, "));
    world
        .apply_spec("shared", &naming("fs-0123456789abcdef0"))
        .await;
    let mistyped = world.condition("shared", "Stalled", "FileSystemLost").await;
    assert_mentions(&mistyped.message, &[&lost, "fs-0123456789abcdef0"]);
    world.apply_spec("shared", SPEC).await;

    world.operator.kill();
    wipe_status(&world).await;
    world.operator.restart().await.unwrap();
    let stalled = world.condition("shared", "Stalled", "FileSystemLost").await;
    assert_mentions(&stalled.message, &[&lost, "fileSystem.id"]);
    world.condition("shared", "DriverReady", "Ready").await;
    world.assert_quiet().await;
    // A pass that the removal interrupts may try a repair, which AWS refuses.
    let activity = world.since(&mark).await;
    activity.assert_no_call(|call| call.write && call.outcome == "ok");

    let restored = world
        .by_hand(
            "efs:CreateFileSystem",
            json!({"CreationToken": "restored", "Encrypted": true}),
        )
        .await;
    let restored = restored["FileSystemId"].as_str().unwrap();
    for subnet in &world.cluster().subnets {
        world.mount_target_by_hand(restored, subnet, &group).await;
    }
    world.apply_spec("shared", &naming(restored)).await;
    assert_eq!(
        world.ready("shared").await.file_system_id.as_deref(),
        Some(restored)
    );
    world.assert_class_works("shared").await;
    world.assert_claim_works("default", "homes").await;
    assert_eq!(world.snapshot().await.file_systems.len(), 1);
}

#[tokio::test]
async fn observe_only_reports_what_is_due_changes_nothing_and_holds_a_deletion() {
    let world = World::standard().await;
    let spec = |observe_only: bool| {
        format!("{SPEC}\n    deletionPolicy: Delete\n    observeOnly: {observe_only}")
    };
    let assert_untouched_since = async |mark: &Mark| {
        world.resyncs(1).await;
        let since = world.since(mark).await;
        since.assert_no_aws_write();
        let mut writes = since
            .kubernetes
            .iter()
            .filter(|it| it.kind == RequestKind::Write);
        assert!(
            writes.all(|it| it.path.contains("/efsstorages/")),
            "{:#?}",
            since.kubernetes_writes()
        );
    };
    world.apply_spec("shared", &spec(true)).await;
    let stalled = world.condition("shared", "Stalled", "ObserveOnly").await;
    assert_mentions(&stalled.message, &["create", "file system"]);
    assert_untouched_since(&Mark::default()).await;

    world.apply_spec("shared", &spec(false)).await;
    let id = world.ready("shared").await.file_system_id.unwrap();
    world.apply_spec("shared", &spec(true)).await;
    world.ready("shared").await;
    let mark = world.mark().await;
    world
        .by_hand("efs:DeleteFileSystemPolicy", json!({"FileSystemId": id}))
        .await;
    world
        .all::<StorageClass>()
        .delete("shared", &Default::default())
        .await
        .unwrap();
    let accounts = world.namespaced::<ServiceAccount>("kube-system");
    merge_patch(
        &accounts,
        "efs-csi-controller-sa",
        json!({"metadata": {"annotations": null}}),
    )
    .await;
    for (part, step) in [
        ("FileSystemReady", "policy"),
        ("StorageClassesReady", "StorageClass"),
        ("DriverReady", ROLE_ANNOTATION),
    ] {
        world
            .assert_reports("shared", part, "ObserveOnly", &[step])
            .await;
    }
    assert_untouched_since(&mark).await;

    world.delete("shared").await;
    world
        .assert_reports("shared", "Stalled", "ObserveOnly", &["deletion"])
        .await;
    world.since(&mark).await.assert_no_aws_write();
    world.apply_spec("shared", &spec(false)).await;
    world.gone("shared").await;
    assert_eq!(world.snapshot().await.file_systems, []);
}
