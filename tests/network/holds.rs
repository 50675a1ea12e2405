//! No edit cuts a mount that is in use, and nothing is open before its policy is in place.

use crate::support::*;

const FORCE: &str = "efs-operator.io/force-change";

async fn plan(world: &World, spec: &str) -> String {
    let manifest = format!(
        "apiVersion: efs-operator.io/v1alpha1\nkind: EfsStorage\nmetadata: {{name: shared}}\nspec: {spec}"
    );
    run(world.cli_command(&["plan", "-f", "-"]), manifest)
        .await
        .success()
}

#[tokio::test]
async fn rules_that_shut_out_a_running_pod_are_held_until_forced() {
    let world = World::standard().await;
    world.apply_spec("shared", "").await;
    world.ready("shared").await;
    world.bind_claim("data", "shared").await;
    world.run_pod("default", "web", "data").await;

    let typo = "{network: {allow: {vpc: false, cidrs: [10.1.0.0/16]}}}";
    let words = [
        "every host in 10.1.0.0/16 can then connect",
        "(waits for WouldCutMounts to be settled)",
        "these nodes lose access: node-a, node-b and node-c",
        "not ready WouldCutMounts",
    ];
    assert_mentions(&plan(&world, typo).await, &words);
    world.apply_spec("shared", typo).await;
    let words = ["node-a", "default/web", "network.allow.nodes: true", FORCE];
    world
        .assert_reports("shared", "Stalled", "WouldCutMounts", &words)
        .await;
    world.assert_quiet().await;
    world.assert_claim_works("default", "data").await;

    let empty = world.group_by_hand("empty").await;
    world
        .apply_spec(
            "shared",
            &format!("network: {{securityGroupIds: [{empty}]}}"),
        )
        .await;
    world
        .assert_reports("shared", "Stalled", "WouldCutMounts", &["node-a", &empty])
        .await;
    world.assert_claim_works("default", "data").await;

    world
        .run_kubectl(&["annotate", "efs", "shared", &format!("{FORCE}=true")])
        .await
        .success();
    world
        .condition("shared", "Stalled", "NodesNotAdmitted")
        .await;
    world.warning("shared", "ForceChangeSet").await;
    assert_eq!(world.nodes_that_mount("data").await, [""; 0]);
}

#[tokio::test]
async fn a_policy_that_locks_out_a_bound_volume_is_held_until_it_has_gone() {
    let world = World::standard().await;
    world.apply_spec("shared", "").await;
    world.ready("shared").await;
    let volume = world.bind_claim("data", "shared").await.name_any();
    let role = world.role_by_hand("nodes", &trust_in_pods()).await;
    let spec = json!({
        "fileSystem": {"policy": {"statements": [{"Effect": "Allow", "Principal": {"AWS": role}, "Action": "elasticfilesystem:Client*"}]}},
        "storageClasses": [{"name": "shared", "mountOptions": ["iam"]}],
    });

    let words = [
        "not ready WouldCutMounts",
        &volume,
        "clients with an access point lose the right to mount",
        &format!("{role} gains"),
    ];
    assert_mentions(&plan(&world, &spec.to_string()).await, &words);
    let before = world.file_system("shared").await.policy;
    world.apply_spec("shared", &spec.to_string()).await;
    let words = [&volume, "default/data", "anonymousMounts: AccessPoints"];
    world
        .assert_reports("shared", "Stalled", "WouldCutMounts", &words)
        .await;
    world.assert_claim_works("default", "data").await;
    assert_eq!(world.file_system("shared").await.policy, before);

    world.delete_claim("default", "data").await;
    world.ready("shared").await;
    assert_ne!(world.file_system("shared").await.policy, before);
}

#[tokio::test]
async fn a_new_file_system_is_out_of_reach_while_aws_refuses_its_policy() {
    let world = World::standard().await;
    let spec = "
        fileSystem:
          policy:
            anonymousMounts: AccessPoints
            statements: [{Effect: Allow, Principal: {AWS: 'arn:aws:iam::123456789012:role/late'}, Action: 'elasticfilesystem:ClientMount'}]
        volumes: [{name: data, owner: {uid: 1, gid: 1}, claims: [{namespace: default, name: data}]}]";
    world.apply_spec("shared", spec).await;
    world
        .condition("shared", "Ready", "PolicyPrincipalUnknown")
        .await;
    world.resyncs(1).await;
    let file_system = world.file_system("shared").await;
    assert_eq!(
        (file_system.mount_targets, file_system.access_points),
        (vec![], vec![])
    );
    world.assert_none::<StorageClass>().await;
    world.assert_none::<PersistentVolume>().await;

    world.role_by_hand("late", &trust_in_pods()).await;
    world.ready("shared").await;
    world.assert_claim_works("default", "data").await;
}

#[tokio::test]
async fn an_access_points_id_is_in_no_event_and_no_metric() {
    let world = World::standard().await;
    let task = "volumes: [{name: task, owner: {uid: 1, gid: 1}}]";
    world
        .apply_spec(
            "shared",
            &format!("{task}\nnetwork: {{allow: {{vpc: true}}}}"),
        )
        .await;
    let id = world
        .ready("shared")
        .await
        .volumes
        .remove(0)
        .access_point_id;
    world
        .apply_spec("shared", &format!("{task}\ntags: {{team: a}}"))
        .await;
    world
        .assert_reports("shared", "Stalled", "WouldCutMounts", &[&id])
        .await;
    world.event("shared", "WouldCutMounts").await;
    world.event("shared", "tag fsap-… with").await;
    assert!(
        !json!(world.events("shared").await)
            .to_string()
            .contains(&id)
    );
    assert!(
        !world
            .operator
            .get("/metrics")
            .await
            .unwrap()
            .1
            .contains(&id)
    );
}

#[tokio::test]
async fn a_driver_that_deletes_directories_may_mount_the_root() {
    let world = World::standard().await;
    let args = r#"[{"op": "add", "path": "/spec/template/spec/containers/0/args", "value": ["--delete-access-point-root-dir=true"]}]"#;
    let patch = [
        "-n",
        "kube-system",
        "patch",
        "deployment",
        "efs-csi-controller",
        "--type=json",
        "-p",
        args,
    ];
    world.run_kubectl(&patch).await.success();
    world.apply_spec("shared", "").await;
    let status = world.ready("shared").await;
    let node = world.nodes().await.unwrap().remove(0);
    let mut as_driver = world
        .mount_attempt(&status.file_system_id.unwrap(), &node)
        .await
        .unwrap();
    as_driver.role = status.driver_role_arn;
    let mounts = async || world.aws().can_mount(&as_driver).await.unwrap().is_ok();
    world
        .until("the driver to be allowed the root", mounts)
        .await;
    world.assert_closed("shared").await;
}
