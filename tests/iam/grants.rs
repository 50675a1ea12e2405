//! The operator uses every right that it is granted, and lacks none.

use std::collections::BTreeSet;

use efs_operator_planner::model::names;
use efs_operator_sandbox::aws::Grant;

use super::BOUNDARY;
use crate::support::*;

/// What the operator's policies have granted and what it has used, over its restarts.
#[derive(Default)]
struct Ledger {
    granted: BTreeSet<Grant>,
    used: BTreeSet<Grant>,
}

impl Ledger {
    async fn note(&mut self, world: &World) {
        let permissions = world.aws().permissions(&world.operator.name).await.unwrap();
        assert_eq!(permissions.denied, [], "the policy lacks these");
        self.granted.extend(permissions.unused);
        self.used.extend(permissions.used);
    }

    /// Those grants aside that do not concern the driver, which have a test of their own.
    async fn assert_driver_grants_used(mut self, world: &World) {
        self.note(world).await;
        let for_storage = world
            .cli(&["iam-policy", "--driver-identity=none"])
            .await
            .json();
        let statements = for_storage["Statement"].as_array().unwrap();
        let is_for_storage = |grant: &&Grant| {
            let grants = |it: &&Value| {
                it["Action"]
                    .as_array()
                    .unwrap()
                    .contains(&json!(grant.action))
            };
            statements
                .iter()
                .filter(grants)
                .any(|it| it["Sid"] == json!(grant.sid))
        };
        let unused = self.granted.difference(&self.used);
        let needless: Vec<_> = unused.filter(|grant| !is_for_storage(grant)).collect();
        assert!(needless.is_empty(), "{needless:#?}");
    }
}

async fn until_called(world: &World, mark: &Mark, operations: &[&str]) {
    let what = format!("the calls {operations:?}");
    let all_made = async || {
        let activity = world.since(mark).await;
        let made = |name: &&str| activity.calls(name).iter().any(|call| call.outcome == "ok");
        operations.iter().all(made)
    };
    world.until(&what, all_made).await;
}

#[tokio::test]
async fn storage_uses_every_right_that_it_is_granted() {
    let world = World::setup()
        .flags(&["--driver-identity=none"])
        .start()
        .await;
    world.aws().create_kms_key("alias/storage").await.unwrap();
    // A node in another subnet than its mount target meets the network ACLs.
    let subnet = world
        .subnet_by_hand(NewSubnet::new("a", "10.0.9.0/28"))
        .await;
    world
        .add_node("distant", &subnet, Compute::Ec2)
        .await
        .unwrap();
    let list = world.prefix_list_by_hand("10.0.0.0/16").await;
    let start = world.mark().await;
    let first = "
deletionPolicy: Delete
tags: {old: tag}
volumes: [{name: homes, owner: {uid: 1000, gid: 1000}}]
fileSystem:
  kmsKeyId: alias/storage
  lifecycle: {infrequentAccessAfterDays: 30}
  replication: {region: eu-central-1}";
    let by_list = format!("{first}\nnetwork: {{allow: {{nodes: false, prefixListIds: [{list}]}}}}");
    world.apply_spec("shared", &by_list).await;
    world.ready("shared").await;
    let calls = [
        "CreateReplicationConfiguration",
        "PutLifecycleConfiguration",
    ];
    until_called(&world, &start, &calls).await;

    let target = &world.file_system("shared").await.mount_targets[0];
    let groups = [&world.cluster().cluster_security_group_id];
    let drift = json!({"MountTargetId": target.mount_target_id, "SecurityGroups": groups});
    world
        .by_hand("efs:ModifyMountTargetSecurityGroups", drift)
        .await;
    let second = "
deletionPolicy: Delete
tags: {new: tag}
volumes: [{name: homes, owner: {uid: 1000, gid: 1000}}]
network: {allow: {vpc: true}}
fileSystem:
  kmsKeyId: alias/storage
  backup: false
  throughput: {mode: Bursting}
  policy: {requireTls: false}";
    world.apply_spec("shared", second).await;
    let calls = [
        "CreateTags",
        "DeleteFileSystemPolicy",
        "DeleteReplicationConfiguration",
        "DeleteTags",
        "ModifyMountTargetSecurityGroups",
        "PutBackupPolicy",
        "RevokeSecurityGroupIngress",
        "UntagResource",
        "UpdateFileSystem",
    ];
    until_called(&world, &start, &calls).await;
    world.ready("shared").await;
    world.resyncs(1).await;
    world.delete_and_wait("shared").await;

    let permissions = world.aws().permissions(&world.operator.name).await.unwrap();
    assert_eq!(permissions.denied, [], "the policy lacks these");
    assert_eq!(permissions.unused, [], "these are needless");
}

/// Switches from one identity to the other, changes the flags, and removes and remakes the role.
async fn live_with(identity: &str, former: &str, created: &str, retagged: &str) -> (World, Ledger) {
    let mut world = World::setup().flags(&[former]).start().await;
    world.install_agent().await.unwrap();
    world.apply_spec("shared", "deletionPolicy: Delete").await;
    world.ready("shared").await;
    // This start made the role. What else it was granted is for the other identity's test.
    let mut ledger = Ledger::default();
    ledger.note(&world).await;
    ledger.granted.clear();

    let mark = world.restart_with(&[identity]).await;
    until_called(&world, &mark, &["UpdateAssumeRolePolicy", created]).await;
    let has_switched =
        async || world.snapshot().await.associations.is_empty() == identity.ends_with("irsa");
    world.until("the switch", has_switched).await;
    ledger.note(&world).await;

    let conventions = [
        "--tag=team=data",
        "--role-path=/platform/",
        "--permissions-boundary",
        BOUNDARY,
    ];
    let mark = world
        .restart_with(&[&[identity], &conventions[..]].concat())
        .await;
    until_called(
        &world,
        &mark,
        &["PutRolePermissionsBoundary", "TagRole", retagged],
    )
    .await;
    world.delete_and_wait("shared").await;
    world.apply_spec("shared", "").await;
    let status = world.ready("shared").await;
    assert!(status.driver_role_arn.unwrap().contains(":role/platform/"));
    (world, ledger)
}

#[tokio::test]
async fn irsa_uses_every_right_that_it_is_granted() {
    let (world, ledger) = live_with(
        "--driver-identity=irsa",
        "--driver-identity=pod-identity",
        "CreateOpenIDConnectProvider",
        "TagOpenIDConnectProvider",
    )
    .await;
    let (mark, arn) = (
        world.mark().await,
        &world.snapshot().await.oidc_providers[0].arn,
    );
    let drift = json!({"OpenIDConnectProviderArn": arn, "ClientID": names::STS_AUDIENCE});
    world
        .by_hand("iam:RemoveClientIDFromOpenIDConnectProvider", drift)
        .await;
    until_called(&world, &mark, &["AddClientIDToOpenIDConnectProvider"]).await;
    ledger.assert_driver_grants_used(&world).await;
}

#[tokio::test]
async fn pod_identity_uses_every_right_that_it_is_granted() {
    let (world, ledger) = live_with(
        "--driver-identity=pod-identity",
        "--driver-identity=irsa",
        "CreatePodIdentityAssociation",
        "TagResource",
    )
    .await;
    ledger.assert_driver_grants_used(&world).await;
}

#[tokio::test]
async fn a_given_role_uses_every_right_that_it_is_granted() {
    let mut world = World::setup().stopped().start().await;
    world.install_agent().await.unwrap();
    let role = world.role_by_hand("given", &trust_in_pods()).await;
    let flags = [
        "--driver-identity=pod-identity",
        "--driver-role-arn",
        &role,
        "--tag=team=data",
    ];
    world.restart_with(&flags[..3]).await;
    world.apply_spec("shared", "deletionPolicy: Delete").await;
    world.ready("shared").await;
    let mut ledger = Ledger::default();
    ledger.note(&world).await;

    world.restart_with(&flags).await;
    let is_retagged = async || world.snapshot().await.associations[0]["tags"]["team"] == "data";
    world.until("the association's new tag", is_retagged).await;
    world.delete_and_wait("shared").await;
    ledger.assert_driver_grants_used(&world).await;
}
