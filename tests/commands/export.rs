//! `export`, to another cluster and to ECS.

use efs_operator_sandbox::install;

use super::*;

const VOLUMES: &str = "volumes: [{name: homes, owner: {uid: 1000, gid: 100}, claims: [{namespace: default, name: homes}]}]";

/// `docs/between-clusters.md`
#[tokio::test]
async fn volumes_move_to_a_second_cluster_and_outlive_the_teardown_of_the_first() {
    let mut old = World::standard().await;
    // Only the word from `adopt` can make this operator read the new tags in time.
    let new = World::setup().flags(&["--resync-interval", "1h"]);
    let new = new.beside(&old, "green", true).start().await;
    old.apply_spec("shared", VOLUMES).await;
    let id = old.ready("shared").await.file_system_id.unwrap();
    let volume = old.bind_claim("data", "shared").await;

    let exported = old.cli(&["export", "shared", "--format=volumes"]).await;
    assert_mentions(
        &exported.stderr,
        &[
            "spec.volumes makes them again",
            &format!("both clusters use: {}", volume.name_any()),
        ],
    );
    let spec = format!("fileSystem: {{id: {id}}}\n{VOLUMES}");
    new.apply_spec("shared", &spec).await;
    old.admit_borrower("shared", (&new, "shared")).await;
    let refresh = ["annotate", "efs", "shared", "efs-operator.io/refresh=1"];
    new.run_kubectl(&refresh).await.success();
    new.ready("shared").await;
    kubectl_apply(&new, &exported.success()).await;
    new.assert_claim_works("default", "data").await;
    let moved = new.bound_volume("default", "data").await.unwrap().unwrap();
    let (moved, original) = (moved.spec.unwrap(), volume.spec.unwrap());
    assert_eq!(moved.csi, original.csi);
    assert_eq!(moved.persistent_volume_reclaim_policy.unwrap(), "Retain");

    let adopted = new.cli(&["adopt", "shared", "--yes"]).await.success();
    assert_mentions(
        &adopted,
        &["taken from the EfsStorage shared of the cluster demo"],
    );
    let has_own_group = async || {
        let targets = new.file_system("shared").await.mount_targets;
        targets.iter().all(|it| it.security_groups.len() == 2)
    };
    new.until("the new owner's group", has_own_group).await;
    old.warning("shared", "NotOwned").await;
    old.assert_quiet().await;
    old.assert_claim_works("default", "data").await;

    let old_group = old.security_group("shared").await.group_id;
    let before = new.file_system("shared").await;
    old.operator.kill();
    old.aws().delete_cluster("demo").await.unwrap();
    let args = ["teardown", "--cluster-name=demo", "--delete-data", "--yes"];
    let report = new.cli(&args).await.success();
    assert_mentions(&report, &[&format!("kept: {old_group}, as it is in use")]);
    let after = new.file_system("shared").await;
    assert_eq!(after.mount_targets, before.mount_targets);
    assert_eq!(after.access_points.len(), before.access_points.len() - 1);
    let new_group = new.security_group("shared").await.group_id;
    for target in after.mount_targets {
        let groups =
            json!({"MountTargetId": target.mount_target_id, "SecurityGroups": [new_group]});
        let action = "efs:ModifyMountTargetSecurityGroups";
        new.by_hand(action, groups).await;
    }
    let report = new.cli(&args).await.success();
    assert_mentions(
        &report,
        &[&format!("delete the security group {old_group}")],
    );
    new.assert_claim_works("default", "data").await;
    new.assert_claim_works("default", "homes").await;
    new.assert_class_works("shared").await;
}

const CHECK_WITH_BOTOCORE: &str = "
import json, sys, botocore.session, botocore.validate
model = botocore.session.get_session().get_service_model('ecs')
shape = model.operation_model('RegisterTaskDefinition').input_shape
botocore.validate.validate_parameters(json.load(sys.stdin), shape)";

#[tokio::test]
async fn ecs_definitions_satisfy_botocore_and_cfn_lint() {
    let tools = tokio::task::spawn_blocking(|| {
        [("botocore", "1.45.8"), ("cfn-lint", "1.64.0")]
            .map(|(package, version)| install::pip_tool(package, version).unwrap())
    });
    let [botocore, cfn_lint] = tools.await.unwrap();
    let mut world = World::setup().without_driver().stopped().start().await;
    let task_group = world.group_by_hand("grafana").await;
    let example = example("ecs").replace("sg-0123456789abcdef0", &task_group);
    world.apply_yaml(&example).await;
    let early = world.cli(&["export", "ecs", "--format=ecs"]).await;
    assert_refused(early, &["does not have a file system yet"]);
    world.operator.start().await.unwrap();
    world.ready("ecs").await;
    assert_eq!(world.security_group("ecs").await.admits(), [&task_group]);
    let file_system = world.file_system("ecs").await;
    let (id, access_point) = (&file_system.file_system_id, &file_system.access_points[0]);
    assert_eq!(access_point.posix_user.as_ref().unwrap()["Uid"], 472);

    let mut task = world.cli(&["export", "ecs", "--format=ecs"]).await.json();
    assert_eq!(
        task["volumes"][0]["efsVolumeConfiguration"],
        json!({
            "fileSystemId": id, "transitEncryption": "ENABLED",
            "authorizationConfig": {"accessPointId": access_point.access_point_id, "iam": "DISABLED"},
        })
    );
    task["family"] = json!("grafana");
    task["containerDefinitions"] = json!([{"name": "grafana", "image": "grafana/grafana"}]);
    let check_task = async |text: String| {
        let mut python = world.command(botocore.program("python"));
        python.args(["-c", CHECK_WITH_BOTOCORE]);
        run(python, text).await
    };
    check_task(task.to_string()).await.success();
    let misspelt = task.to_string().replace("fileSystemId", "filesystemId");
    assert_refused(check_task(misspelt).await, &["filesystemId"]);

    let args = ["export", "ecs", "--format=cloudformation", "--iam"];
    let volumes = world.cli(&args).await.success();
    let words = [id, "TransitEncryption: ENABLED", "IAM: ENABLED"];
    assert_mentions(&volumes, &words);
    let resource = |name: &str, volumes: &str| {
        let volumes = volumes.replace('\n', "\n      ");
        format!(
            "  {name}:\n    Type: AWS::ECS::TaskDefinition\n    Properties:\n      \
             ContainerDefinitions: [{{Name: grafana, Image: grafana/grafana}}]\n      {volumes}\n"
        )
    };
    // It is slow to start, so one run judges the export and a misspelling of it.
    let misspelt = resource("Misspelt", &volumes.replace("FilesystemId", "FileSystemId"));
    let template = format!("Resources:\n{}{misspelt}", resource("Exported", &volumes));
    let mut lint = world.command(cfn_lint.program("cfn-lint"));
    lint.arg("--format=json");
    let findings = run(lint, template).await.json();
    let faulted = findings.as_array().unwrap().iter();
    let mut faulted: Vec<_> = faulted.map(|it| &it["Location"]["Path"][1]).collect();
    faulted.dedup();
    assert_eq!(faulted, ["Misspelt"], "{findings:#}");
}
