//! `import`, then `adopt`.

use efs_operator_sandbox::aws::Snapshot;

use super::*;

/// Moves the class's set-up in, with the bound claim `data`, and asserts that only tags change.
pub async fn move_in(world: &World, class: &str) -> Outcome {
    let volume = world.bind_claim("data", class).await;
    world.run_pod("default", "app", "data").await;
    let before = without_tags(world.snapshot().await);
    let class_before = world.storage_class(class).await.unwrap();
    let pod_ids = async || Vec::from_iter(world.pods("").await.unwrap().iter().map(Pod::uid));
    let pods = pod_ids().await;

    let imported = world.cli(&["import", class]).await;
    assert_eq!(imported.code, Some(0), "{imported:#?}");
    assert!(!imported.stderr.contains("would"), "{}", imported.stderr);
    kubectl_apply(world, &imported.stdout).await;
    assert_eq!(world.ready(class).await.warnings, []);
    world.activity().await.assert_no_aws_write();

    let unasked = world.cli(&["adopt", class]).await;
    assert_mentions(&unasked.stdout, &["This will tag fs-", "must let go"]);
    assert_refused(unasked, &["--yes"]);
    assert!(writes_by_commands(world).await.is_empty());
    world.cli(&["adopt", class, "--yes"]).await.success();
    world.file_system(class).await;
    let is_owner = |status: &EfsStorageStatus| !status.managed_security_group_ids.is_empty();
    world.until_status(class, "seen the tags", is_owner).await;
    world.assert_quiet().await;
    plan(world, &imported.stdout, &[]).await.success();

    assert_eq!(without_tags(world.snapshot().await), before);
    let class_after = world.storage_class(class).await.unwrap();
    assert_eq!(class_after.uid(), class_before.uid());
    assert_eq!(class_after.parameters, class_before.parameters);
    let volume_after = world.bound_volume("default", "data").await.unwrap();
    assert_eq!(volume_after.unwrap().spec, volume.spec);
    assert_eq!(pod_ids().await, pods);
    world.assert_claim_works("default", "data").await;
    world.assert_class_works(class).await;
    imported
}

fn without_tags(mut snapshot: Snapshot) -> Snapshot {
    for file_system in &mut snapshot.file_systems {
        let is_ours = |key: &String| key.starts_with("efs-operator.io/");
        file_system.tags.retain(|key, _| !is_ours(key));
    }
    snapshot
}

/// Unlike the operator's own in every setting that can differ.
async fn unusual_file_system(world: &World) -> String {
    let tags = json!([{"Key": "Name", "Value": "Team Data"}, {"Key": "cost", "Value": "0755"}]);
    let file_system = json!({"CreationToken": "by-hand", "ThroughputMode": "provisioned", "ProvisionedThroughputInMibps": 64, "Tags": tags});
    let created = world.by_hand("efs:CreateFileSystem", file_system).await;
    let id = created["FileSystemId"].as_str().unwrap();
    let rules =
        json!({"FileSystemId": id, "LifecyclePolicies": [{"TransitionToIA": "AFTER_14_DAYS"}]});
    world.by_hand("efs:PutLifecycleConfiguration", rules).await;
    let allow = json!({"Effect": "Allow", "Principal": {"AWS": "*"}, "Action": "elasticfilesystem:Client*"});
    let policy = json!({"FileSystemId": id, "Policy": policy(json!([allow]))});
    world.by_hand("efs:PutFileSystemPolicy", policy).await;
    let group = world.group_by_hand("nfs").await;
    world.admit_by_hand(&group, 2049, "10.0.0.0/16").await;
    for subnet in &world.cluster().subnets {
        world.mount_target_by_hand(id, subnet, &group).await;
    }
    id.to_owned()
}

/// Gives the driver a role by Pod Identity, and installs it.
async fn driver_with_pod_identity(world: &World) {
    let role = world.driver_role_by_hand("efs", &trust_in_pods()).await;
    let driver = Driver::default();
    let association = json!({"clusterName": "demo", "namespace": driver.namespace, "serviceAccount": driver.service_account, "roleArn": role});
    let action = "eks:CreatePodIdentityAssociation";
    world.by_hand(action, association).await;
    world.install_agent().await.unwrap();
    world.install_driver(&driver).await.unwrap();
}

#[tokio::test]
async fn a_set_up_made_by_hand_moves_in_with_no_change_but_tags() {
    let world = World::setup().without_driver().start().await;
    driver_with_pod_identity(&world).await;
    let id = unusual_file_system(&world).await;
    let class = |name: &str| {
        json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass",
            "metadata": {"name": name, "labels": {"tier": "on", "app.kubernetes.io/managed-by": "Helm"}},
            "provisioner": "efs.csi.aws.com", "reclaimPolicy": "Retain", "mountOptions": ["tls", "noatime"],
            "parameters": {"provisioningMode": "efs-ap", "fileSystemId": id, "directoryPerms": "0750", "gidRangeStart": "1000", "gidRangeEnd": "2000"},
        })
    };
    world.apply(&class("efs-sc")).await.unwrap();
    let mut zonal = class("zonal");
    let in_zone = json!({"key": "topology.kubernetes.io/zone", "values": ["eu-west-1a"]});
    zonal["allowedTopologies"] = json!([{"matchLabelExpressions": [in_zone]}]);
    world.apply(&zonal).await.unwrap();

    for (source, words) in [
        ("efs", "the cluster's EFS classes are efs-sc and zonal"),
        ("fs-0123456789abcdef0", "does not exist"),
    ] {
        assert_refused(world.cli(&["import", source]).await, &[words]);
    }
    let words = ["there is no EfsStorage \"efs-sc\""];
    assert_refused(world.cli(&["adopt", "efs-sc", "--yes"]).await, &words);
    let elsewhere = world.kubeconfig_with(|config| {
        let arn = json!("arn:aws:eks:eu-west-1:210987654321:cluster/demo");
        config["clusters"][0]["name"] = arn.clone();
        config["contexts"][0]["context"]["cluster"] = arn;
    });
    let minimal = project_path("examples/minimal.yaml");
    let minimal = format!("-f={}", minimal.display());
    for args in [
        ["import", "efs-sc"],
        ["adopt", "efs-sc"],
        ["doctor", "efs-sc"],
        ["plan", &minimal],
    ] {
        let mut command = world.cli_command(&args);
        command.arg("--kubeconfig").arg(elsewhere.path());
        assert_refused(run(command, "").await, &["in the account 210987654321"]);
    }
    let by_id = world.cli(&["import", &id, "-ojson"]).await.json();
    assert_eq!(by_id["metadata"]["name"], "team-data");
    assert_eq!(
        by_id["spec"]["storageClasses"],
        json!([{
            "name": "efs-sc", "basePath": "/", "directoryPerms": "750", "gidRange": {"start": 1000, "end": 2000},
            "reclaimPolicy": "Retain", "mountOptions": ["tls", "noatime"], "labels": {"tier": "on"},
        }])
    );

    let imported = move_in(&world, "efs-sc").await;
    assert_mentions(
        &imported.stderr,
        &["zonal is left out", "allowedTopologies"],
    );
    let again = world.cli(&["adopt", "efs/efs-sc"]).await.success();
    assert_mentions(&again, &["belongs to efs-sc already"]);
    assert_eq!(writes_by_commands(&world).await.len(), 1);

    // The group and the role can follow, as `docs/from-terraform.md` says.
    let own_group = json!({"spec": {"network": {"securityGroupIds": null}}});
    merge_patch(&world.efs_storages(), "efs-sc", own_group).await;
    let id = world.snapshot().await.associations[0]["associationId"].take();
    let association = json!({"clusterName": "demo", "associationId": id});
    let action = "eks:DeletePodIdentityAssociation";
    world.by_hand(action, association).await;
    let is_annotated = async || world.annotated_role().await.is_some();
    world.until("the operator's role", is_annotated).await;
    let stored = world.run_kubectl(&["get", "efs", "-oyaml"]).await.success();
    until_plan_is_empty(&world, &stored).await;
    let group = world.security_group("efs-sc").await.group_id;
    for target in world.file_system("efs-sc").await.mount_targets {
        assert_eq!(target.security_groups, [&*group]);
    }
    world.ready("efs-sc").await;
    world.assert_class_works("efs-sc").await;
}

#[tokio::test]
async fn a_policy_that_only_denies_is_never_widened() {
    let world = World::standard().await;
    let id = world.file_system_by_hand("by-hand").await;
    let group = world.group_by_hand("nfs").await;
    world.admit_by_hand(&group, 2049, "10.0.0.0/16").await;
    for subnet in &world.cluster().subnets {
        world.mount_target_by_hand(&id, subnet, &group).await;
    }
    let deny = json!({"Effect": "Deny", "Principal": "*", "Action": "*", "Condition": {"Bool": {"aws:SecureTransport": "false"}}});
    world
        .by_hand(
            "efs:PutFileSystemPolicy",
            json!({"FileSystemId": id, "Policy": policy(json!([deny]))}),
        )
        .await;
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "signed"},
        "provisioner": "efs.csi.aws.com", "mountOptions": ["iam"],
        "parameters": {"provisioningMode": "efs-ap", "fileSystemId": id, "directoryPerms": "700"},
    });
    world.apply(&class).await.unwrap();
    let before = world.snapshot().await.file_systems.remove(0).policy;

    world
        .apply_spec(
            "careless",
            &format!("{{fileSystem: {{id: {id}}}, dynamicProvisioning: false}}"),
        )
        .await;
    let words = [
        "would widen its policy",
        "clients with an access point gain",
        "efs-operator import",
    ];
    assert_refused(world.cli(&["adopt", "careless", "--yes"]).await, &words);
    world.delete_and_wait("careless").await;

    let imported = world.cli(&["import", "signed"]).await.success();
    assert_mentions(&imported, &["anonymousMounts: None"]);
    kubectl_apply(&world, &imported).await;
    world.ready("signed").await;
    world.cli(&["adopt", "signed", "--yes"]).await.success();
    until_plan_is_empty(&world, &imported).await;
    assert_eq!(world.file_system("signed").await.policy, before);
}
