//! The file system's settings: set, changed, repaired and unset.

use efs_operator_sandbox::aws::FileSystem;

use crate::support::*;

/// Applies `fileSystem: {FIELDS}` and gives the file system once that is Ready.
async fn set(world: &World, fields: &str) -> FileSystem {
    world
        .apply_spec("shared", &format!("fileSystem: {{{fields}}}"))
        .await;
    world.ready("shared").await;
    world.file_system("shared").await
}

async fn assert_stalls(world: &World, fields: &str, reason: &str, words: &[&str]) {
    world
        .apply_spec("shared", &format!("fileSystem: {{{fields}}}"))
        .await;
    world.assert_reports("shared", "Ready", reason, words).await;
}

#[tokio::test]
async fn lifecycle_backup_and_throughput_converge_both_ways() {
    let world = World::standard().await;
    let archiving = "lifecycle: {infrequentAccessAfterDays: 1, archiveAfterDays: 90, primaryOnAccess: true}, backup: false";
    let file_system = set(&world, archiving).await;
    let id = &file_system.file_system_id;
    let mut transitions = file_system.lifecycle_policies.clone();
    for transition in [
        json!({"TransitionToIA": "AFTER_1_DAY"}),
        json!({"TransitionToArchive": "AFTER_90_DAYS"}),
        json!({"TransitionToPrimaryStorageClass": "AFTER_1_ACCESS"}),
    ] {
        assert!(
            transitions.len() == 3 && transitions.contains(&transition),
            "{transitions:?}"
        );
    }
    transitions.rotate_left(1);
    world
        .by_hand(
            "efs:PutLifecycleConfiguration",
            json!({"FileSystemId": id, "LifecyclePolicies": transitions}),
        )
        .await;
    world.assert_quiet().await;

    world
        .by_hand(
            "efs:PutLifecycleConfiguration",
            json!({"FileSystemId": id, "LifecyclePolicies": []}),
        )
        .await;
    world
        .by_hand(
            "efs:PutBackupPolicy",
            json!({"FileSystemId": id, "BackupPolicy": {"Status": "ENABLED"}}),
        )
        .await;
    world
        .until("the drift to be repaired", async || {
            let now = world.file_system("shared").await;
            now.lifecycle_policies.len() == 3 && now.backup.as_deref() == Some("DISABLED")
        })
        .await;

    // AWS refuses to leave Elastic until the Archive rule is gone.
    let provisioned = set(
        &world,
        "throughput: {mode: Provisioned, provisionedMiBps: 10}",
    )
    .await;
    assert_eq!(
        (
            provisioned.lifecycle_policies.len(),
            provisioned.throughput_mode.as_str()
        ),
        (0, "provisioned")
    );
    assert!(provisioned.backup.unwrap().starts_with("ENABL"));
    let raised = set(
        &world,
        "throughput: {mode: Provisioned, provisionedMiBps: 20}",
    )
    .await;
    assert_eq!(
        raised.other["ProvisionedThroughputInMibps"].as_f64(),
        Some(20.0)
    );

    assert_stalls(&world, archiving, "ThroughputCoolingDown", &["24 hours"]).await;
    world.assert_class_works("shared").await;
    world.aws().advance_clock(25.0 * 3600.0).await.unwrap();
    let elastic = set(&world, archiving).await;
    assert_eq!(
        (
            elastic.lifecycle_policies.len(),
            elastic.throughput_mode.as_str()
        ),
        (3, "elastic")
    );
    let activity = world.activity().await;
    activity.assert_no_call(|call| call.outcome == "BadRequest");
}

#[tokio::test]
async fn a_wrong_key_is_corrected_and_an_alias_is_no_drift() {
    let world = World::standard().await;
    let key = world.aws().create_kms_key("alias/storage").await.unwrap();
    assert_stalls(&world, "kmsKeyId: alias/typo", "Refused", &["kmsKeyId"]).await;
    let file_system = set(&world, "kmsKeyId: alias/storage, performanceMode: MaxIO").await;
    assert_eq!(file_system.other["KmsKeyId"], key.arn);
    assert_eq!(
        (
            file_system.performance_mode.as_str(),
            file_system.throughput_mode.as_str()
        ),
        ("maxIO", "bursting")
    );
    world.assert_quiet().await;

    world.delete_and_wait("shared").await;
    assert_stalls(&world, "", "FrozenFieldDiffers", &["performanceMode MaxIO"]).await;
    let again = set(
        &world,
        &format!("kmsKeyId: {}, performanceMode: MaxIO", key.key_id),
    )
    .await;
    assert_eq!(again.file_system_id, file_system.file_system_id);
}

#[tokio::test]
async fn policy_statements_are_retried_or_refused_and_never_lock_anyone_out() {
    let world = World::standard().await;
    let standard = set(&world, "").await.policy;

    let role = format!("arn:aws:iam::{}:role/reader", world.cluster().account_id);
    let naming_a_role = format!(
        "policy: {{statements: [{{Effect: Deny, Principal: {{AWS: '{role}'}}, Action: 'elasticfilesystem:ClientWrite'}}]}}"
    );
    assert_stalls(&world, &naming_a_role, "PolicyPrincipalUnknown", &[]).await;
    world.role_by_hand("reader", &trust_in_pods()).await;
    let with_role = set(&world, &naming_a_role).await.policy;
    assert_mentions(&json!(with_role).to_string(), &[&role, "SecureTransport"]);
    world.assert_class_works("shared").await;
    world.assert_quiet().await;

    let lockout = "policy: {statements: [{Effect: Deny, Principal: '*', Action: 'elasticfilesystem:PutFileSystemPolicy'}]}";
    assert_stalls(&world, lockout, "PolicyRefused", &[]).await;
    assert_eq!(world.file_system("shared").await.policy, with_role);
    let activity = world.activity().await;
    activity.assert_no_call(|call| call.params["BypassPolicyLockoutSafetyCheck"] == true);

    let only_the_role = naming_a_role.replace("Deny", "Allow");
    assert_stalls(
        &world,
        &only_the_role,
        "PolicyBlocksMounts",
        &["class shared", "iam"],
    )
    .await;
    assert_eq!(
        set(&world, "policy: {requireTls: false}").await.policy,
        None
    );
    assert_eq!(
        set(&world, "").await.policy.unwrap()["Statement"],
        standard.unwrap()["Statement"]
    );
}

#[tokio::test]
async fn a_replica_is_made_once_never_deleted_and_not_restarted_after_a_failover() {
    let world = World::standard().await;
    world
        .aws()
        .set_duration("delete_replication", 0.0)
        .await
        .unwrap();
    let replicas = async |region: &str| {
        let snapshot: Value = world
            .aws()
            .control("snapshot", json!({"region": region}))
            .await
            .unwrap();
        snapshot["file_systems"].as_array().unwrap().len()
    };
    let to_frankfurt = "replication: {region: eu-central-1}";
    let source = set(&world, to_frankfurt).await;
    let replica = world.status("shared").await.replica_file_system_id.unwrap();
    assert_eq!(
        source.replication.unwrap()["Destinations"][0]["FileSystemId"],
        replica
    );
    world.assert_quiet().await;

    world
        .by_hand(
            "efs:DeleteReplicationConfiguration",
            json!({"SourceFileSystemId": source.file_system_id}),
        )
        .await;
    world
        .assert_warns("shared", "ReplicationEnded", &[&replica])
        .await;
    world.assert_quiet().await;

    assert!(
        set(&world, "replication: {region: eu-north-1}")
            .await
            .replication
            .is_some()
    );
    assert!(set(&world, "").await.replication.is_none());
    assert_eq!(world.status("shared").await.replica_file_system_id, None);
    world
        .apply_spec(
            "shared",
            &format!("{{deletionPolicy: Delete, fileSystem: {{{to_frankfurt}}}}}"),
        )
        .await;
    world.ready("shared").await;
    world.delete_and_wait("shared").await;
    assert_eq!(
        (
            replicas("eu-west-1").await,
            replicas("eu-central-1").await,
            replicas("eu-north-1").await
        ),
        (0, 2, 1)
    );
}

#[tokio::test]
async fn one_zone_storage_confines_pods_to_its_zone() {
    let world = World::standard().await;
    assert_stalls(
        &world,
        "availabilityZone: eu-west-1f",
        "Refused",
        &["availabilityZone"],
    )
    .await;
    let spec = "fileSystem: {availabilityZone: eu-west-1a}\nvolumes: [{name: data, owner: {uid: 1, gid: 1}, claims: [{namespace: default, name: fixed}]}]";
    world.apply_spec("shared", spec).await;
    let status = world.ready("shared").await;
    assert_eq!(
        (status.zones.as_deref(), status.warnings),
        (Some("1/1"), Vec::new())
    );
    world.bind_claim("dynamic", "shared").await;
    for claim in ["fixed", "dynamic"] {
        world.assert_claim_works("default", claim).await;
        assert_eq!(world.nodes_that_mount(claim).await, ["node-a"]);
    }
}

#[tokio::test]
async fn a_paused_replication_says_why_and_one_that_only_its_replica_can_end_gives_the_command() {
    let world = World::standard().await;
    let aws = world.aws();
    aws.settings(json!({"replication_ends_at_replica": true}))
        .await
        .unwrap();
    let id = set(&world, "replication: {region: eu-north-1}")
        .await
        .file_system_id;
    let pause = json!({"file_system_id": id, "message": "The KMS key is disabled."});
    aws.control::<Value>("halt-replication", pause)
        .await
        .unwrap();
    world
        .assert_warns(
            "shared",
            "ReplicationUnhealthy",
            &["PAUSED (The KMS key is disabled)"],
        )
        .await;

    let cure = format!(
        "`aws efs delete-replication-configuration --source-file-system-id {id} --region eu-north-1`"
    );
    assert_stalls(&world, "", "Refused", &[&cure]).await;
    let as_the_cure_says = json!({
        "service": "efs", "operation": "DeleteReplicationConfiguration",
        "params": {"SourceFileSystemId": id}, "region": "eu-north-1",
    });
    aws.control::<Value>("call", as_the_cure_says)
        .await
        .unwrap();
    assert_eq!(world.ready("shared").await.replica_file_system_id, None);
}

#[tokio::test]
async fn a_region_without_aws_backup_and_too_many_tags_each_name_their_cure() {
    let forty = |prefix| Vec::from_iter((0..40).map(|it| format!("{prefix}{it}=x"))).join(",");
    let world = World::setup()
        .flags(&["--tag", &forty("flag")])
        .start()
        .await;
    world
        .aws()
        .settings(json!({"has_backup": false}))
        .await
        .unwrap();
    let tags = format!("tags: {{{}}}", forty("spec").replace('=', ": "));
    world.apply_spec("shared", &tags).await;
    let over = ["83 tags", "AWS allows 50", "--tag"];
    world
        .assert_reports("shared", "Stalled", "InvalidSpec", &over)
        .await;

    assert_stalls(&world, "", "Refused", &["set fileSystem.backup to false"]).await;
    set(&world, "backup: false").await;
    let mark = world.mark().await;
    let read_twice = async || {
        Some(world.since(&mark).await).filter(|it| it.calls("DescribeBackupPolicy").len() >= 2)
    };
    let activity = world.until_some("a whole resync", read_twice).await;
    assert_eq!(
        activity.calls("DescribeBackupPolicy")[0].outcome,
        "ValidationException"
    );
    assert_eq!(
        world
            .status("shared")
            .await
            .condition("Ready")
            .unwrap()
            .status,
        "True"
    );
    activity.assert_no_aws_write();
}
