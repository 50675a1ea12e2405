//! AWS refuses, fails, lags or hangs.

use super::*;

const DENIALS: [&str; 3] = [
    "AccessDenied",
    "AccessDeniedException",
    "UnauthorizedOperation",
];

async fn inject(world: &World, fault: Fault) {
    world.aws().inject(fault).await.unwrap();
}

/// Waits for that many calls of an operation.
async fn tries(world: &World, mark: &Mark, operation: &str, count: usize) {
    let are_made = async || world.since(mark).await.calls(operation).len() >= count;
    world
        .until(&format!("{count} tries of {operation}"), are_made)
        .await;
}

/// A new object meets `fault` on creating its file system. Gives the condition's message.
async fn blocks_creation(fault: Fault, condition: &str, reason: &str) -> String {
    let world = World::setup().flags(NO_RESYNC).start().await;
    inject(&world, fault.on("efs:CreateFileSystem")).await;
    world.apply_spec("shared", "").await;
    let first = world.condition("shared", condition, reason).await;
    tries(&world, &world.mark().await, "CreateFileSystem", 2).await;
    assert_eq!(
        world.status("shared").await.condition(condition),
        Some(&first)
    );
    assert_heals(&world).await;
    first.message
}

#[tokio::test]
async fn a_throttled_write_is_retried() {
    blocks_creation(Fault::throttle(), "Reconciling", "Throttled").await;
}

#[tokio::test]
async fn a_server_error_is_retried() {
    blocks_creation(Fault::server_error(), "Reconciling", "AwsUnavailable").await;
}

#[tokio::test]
async fn a_denial_names_the_action() {
    let message = blocks_creation(Fault::deny(), "Stalled", "AccessDenied").await;
    assert!(
        message.contains("elasticfilesystem:CreateFileSystem"),
        "{message}"
    );
}

#[tokio::test]
async fn a_full_quota_stalls() {
    let full = Fault::error(
        403,
        "FileSystemLimitExceeded",
        "You have too many file systems.",
    );
    blocks_creation(full, "Stalled", "QuotaExceeded").await;
}

#[tokio::test]
async fn expired_credentials_stall_a_ready_object_and_crash_nothing() {
    let world = World::standard().await;
    world.apply_spec("shared", "").await;
    world.ready("shared").await;
    inject(&world, Fault::expired_credentials()).await;
    world
        .condition("shared", "Stalled", "CredentialsInvalid")
        .await;
    assert!(world.operator.get("/readyz").await.unwrap().0.is_success());
    assert_heals(&world).await;
}

#[tokio::test]
async fn lost_replies_double_nothing() {
    let world = World::setup().flags(NO_RESYNC).start().await;
    let mut faults = Vec::new();
    for action in [
        "efs:CreateFileSystem",
        "efs:CreateMountTarget",
        "ec2:CreateSecurityGroup",
        "ec2:AuthorizeSecurityGroupIngress",
        "iam:CreateOpenIDConnectProvider",
        "iam:CreateRole",
    ] {
        let lost = Fault::lose_reply().on(action).times(1);
        faults.push(world.aws().inject(lost).await.unwrap());
    }
    world.apply_spec("shared", "").await;
    world.ready("shared").await;
    for fault in &faults {
        assert_eq!(world.aws().hits(fault).await.unwrap(), 1);
    }
    assert_heals(&world).await;
}

#[tokio::test]
async fn resources_that_are_slow_to_show_are_waited_for() {
    let world = World::setup().flags(NO_RESYNC).start().await;
    world.aws().set_duration("new_visible", 4.0).await.unwrap();
    world.apply_spec("shared", "").await;
    assert_heals(&world).await;
    assert_no_alarm(&world).await;
}

#[tokio::test]
async fn a_denial_while_the_tags_of_new_resources_lag_is_waited_out() {
    let world = World::setup().flags(NO_RESYNC).start().await;
    world
        .aws()
        .set_duration("tag_propagation", 3600.0)
        .await
        .unwrap();
    world.apply_spec("shared", "").await;
    // A repeat shows that the plan after the denial has been recorded.
    let were_denied = async || {
        let activity = world.activity().await;
        [
            "PutFileSystemPolicy",
            "AuthorizeSecurityGroupIngress",
            "AttachRolePolicy",
        ]
        .map(|operation| activity.calls(operation))
        .iter()
        .all(|calls| {
            calls
                .iter()
                .filter(|it| DENIALS.contains(&&*it.outcome))
                .count()
                >= 2
        })
    };
    world.until("each service to deny twice", were_denied).await;
    let status = world.status("shared").await;
    assert_eq!(status.condition("Reconciling").unwrap().status, "True");
    assert!(!format!("{status:?}").contains("authorized"), "{status:#?}");

    world
        .aws()
        .set_duration("tag_propagation", 0.0)
        .await
        .unwrap();
    world.aws().advance_clock(3600.0).await.unwrap();
    assert_heals(&world).await;
    assert_no_alarm(&world).await;
}

async fn assert_no_alarm(world: &World) {
    let events = world.events("shared").await;
    let alarms: Vec<_> = events
        .iter()
        .filter(|it| it.type_.as_deref() == Some("Warning"))
        .collect();
    assert!(alarms.is_empty(), "{alarms:#?}");
}

#[tokio::test]
async fn a_mount_target_in_error_is_named_and_replaced_once_deleted() {
    let world = World::standard().await;
    world.aws().fail_mount_target(None).await.unwrap();
    world.apply_spec("shared", "").await;
    let failed = world
        .condition("shared", "NetworkReady", "MountTargetFailed")
        .await;
    let targets = world.file_system("shared").await.mount_targets;
    let broken = targets
        .iter()
        .find(|it| it.life_cycle_state == "error")
        .unwrap();
    let in_the_words_of_aws = "(The mount target has failed. Delete it and create another)";
    assert_mentions(
        &failed.message,
        &[&broken.mount_target_id, in_the_words_of_aws],
    );

    let id = json!({"MountTargetId": broken.mount_target_id});
    world.by_hand("efs:DeleteMountTarget", id).await;
    assert_heals(&world).await;
}

#[tokio::test]
async fn throttled_reads_are_retried_and_leave_a_ready_object_as_it_is() {
    let world = World::setup().flags(NO_RESYNC).start().await;
    world.apply_spec("shared", "").await;
    let before = world.ready("shared").await;
    inject(&world, Fault::throttle().on("efs:*").reads()).await;
    let mark = world.mark().await;
    let refresh = json!({"metadata": {"annotations": {"efs-operator.io/refresh": "now"}}});
    merge_patch(&world.efs_storages(), "shared", refresh).await;

    // Each try is three requests in quick succession.
    tries(&world, &mark, "DescribeFileSystems", 7).await;
    let during = world.status("shared").await;
    assert_eq!(during.condition("Ready"), before.condition("Ready"));
    assert_eq!(during.file_system_id, before.file_system_id);
    assert_eq!(during.mount_targets, before.mount_targets);

    world.aws().clear_faults().await.unwrap();
    let has_read_on = async || {
        let activity = world.since(&mark).await;
        activity
            .calls("DescribeMountTargets")
            .iter()
            .any(|call| call.outcome == "ok")
    };
    world.until("the reads to pass", has_read_on).await;
    assert_heals(&world).await;
    world.since(&mark).await.assert_no_aws_write();
}

#[tokio::test]
async fn a_hanging_call_delays_only_its_object_and_times_out() {
    let world = World::setup().flags(NO_RESYNC).start().await;
    inject(&world, Fault::hang().on("efs:CreateFileSystem").times(1)).await;
    world.apply_spec("slow", "").await;
    tries(&world, &Mark::default(), "CreateFileSystem", 1).await;
    world.condition("slow", "Reconciling", "Pending").await;

    world.apply_spec("shared", "").await;
    world.ready("shared").await;
    world.ready("slow").await;
    world.file_system("slow").await;
    let activity = world.activity().await;
    let second = &activity.calls("CreateFileSystem")[1].params["CreationToken"];
    assert!(second.as_str().unwrap().contains("shared"), "{second}");
}

#[tokio::test]
async fn what_was_just_created_is_not_asked_for_again_while_reads_lag() {
    let world = World::standard().await;
    world.aws().set_duration("new_visible", 1.5).await.unwrap();
    world.apply_spec("shared", "").await;
    world.ready("shared").await;
    let activity = world.activity().await;
    for create in ["CreateFileSystem", "CreateSecurityGroup", "CreateRole"] {
        assert_eq!(activity.calls(create).len(), 1, "{create}");
    }
}
