//! The main job: an empty spec becomes storage, and edits converge.

use crate::support::*;

/// Whether a node can mount, with or without TLS, through an access point if there is one.
async fn mounts_with(world: &World, tls: bool) -> bool {
    let file_system = world.file_system("shared").await;
    let node = &world.nodes().await.unwrap()[0];
    let mut attempt = world
        .mount_attempt(&file_system.file_system_id, node)
        .await
        .unwrap();
    let access_point = file_system.access_points.first();
    attempt.access_point_id = access_point.map(|it| it.access_point_id.clone());
    attempt.tls = tls;
    world.aws().can_mount(&attempt).await.unwrap().is_ok()
}

#[tokio::test]
async fn an_empty_spec_becomes_storage_that_every_node_can_mount() {
    let world = World::standard().await;
    world.apply_spec("shared", "").await;
    let status = world.ready("shared").await;
    world.assert_class_works("shared").await;

    let file_system = world.file_system("shared").await;
    let id = file_system.file_system_id.as_str();
    assert!(file_system.encrypted);
    assert_eq!(file_system.throughput_mode, "elastic");
    assert_eq!(file_system.backup.as_deref(), Some("ENABLED"));
    world.assert_closed("shared").await;

    let group = world.security_group("shared").await;
    assert_eq!(
        group.admits(),
        [world.cluster().cluster_security_group_id.as_str()]
    );
    let rule = group.rules.iter().find(|it| !it.is_egress).unwrap();
    let ports = (rule.ip_protocol.as_str(), rule.from_port, rule.to_port);
    assert_eq!(ports, ("tcp", Some(2049), Some(2049)));
    assert_eq!(file_system.mount_targets.len(), 3);
    for target in &file_system.mount_targets {
        assert_eq!(target.security_groups, [group.group_id.as_str()]);
        assert!(
            status
                .mount_targets
                .iter()
                .any(|it| it.id == target.mount_target_id)
        );
    }

    let account = world.snapshot().await;
    let ([role], [provider]) = (&account.roles[..], &account.oidc_providers[..]) else {
        panic!("there should be one role and one provider: {account:#?}");
    };
    assert!(world.cluster().issuer.ends_with(&provider.url));
    assert_eq!(role.attached_policies, [DRIVER_POLICY]);
    assert_eq!(world.annotated_role().await.as_ref(), Some(&role.arn));

    let class = world.storage_class("shared").await.unwrap();
    let parameters = json!({
        "provisioningMode": "efs-ap", "fileSystemId": id, "basePath": "/dynamic_provisioning",
        "gidRangeStart": "50000", "gidRangeEnd": "60000", "directoryPerms": "700",
    });
    assert_eq!(json!(class.parameters), parameters);
    assert_eq!(class.owner_references()[0].name, "shared");
    assert!(!class.annotations().contains_key(DEFAULT_MARK));

    assert_eq!(status.file_system_id.as_deref(), Some(id));
    assert_eq!(
        status.dns_name,
        Some(format!("{id}.efs.eu-west-1.amazonaws.com"))
    );
    assert_eq!(status.security_group_id, Some(group.group_id));
    assert_eq!(status.driver_role_arn.as_ref(), Some(&role.arn));
    assert_eq!(status.storage_classes, ["shared"]);
    assert_eq!(status.warnings, []);
    assert!(
        status
            .conditions
            .iter()
            .all(|it| it.type_.ends_with("Ready") && it.status == "True")
    );
    assert_eq!(status.observed_generation, 1, "the spec was written to");

    let table = world.run_kubectl(&["get", "efs"]).await.success();
    let cells: Vec<_> = table.split_whitespace().collect();
    let header = ["NAME", "READY", "STATUS", "FILESYSTEM", "ZONES", "AGE"];
    assert_eq!(cells[..6], header);
    assert_eq!(cells[6..11], ["shared", "True", "Ready", id, "3/3"]);
    for made in [
        "FileSystem",
        "SecurityGroup",
        "MountTarget",
        "Role",
        "Class",
    ] {
        world.event("shared", &format!("Create{made}")).await;
    }
    world.event("shared", "Ready").await;
    world.assert_quiet().await;
}

#[tokio::test]
async fn only_the_mount_targets_are_polled_and_ready_follows_the_last_without_a_resync() {
    let world = World::setup()
        .flags(&["--resync-interval", "1h"])
        .start()
        .await;
    let slow = json!({"page_size": 0, "durations": {"create_mount_target": 600}});
    world.aws().settings(slow).await.unwrap();
    world.apply_spec("shared", "").await;
    world.condition("shared", "DriverReady", "Ready").await;
    world.condition("shared", "FileSystemReady", "Ready").await;
    let all_requested = |it: &EfsStorageStatus| it.mount_targets.len() == 3;
    world
        .until_status("shared", "three mount targets", all_requested)
        .await;
    world
        .condition("shared", "Reconciling", "CreatingMountTargets")
        .await;

    // A loaded machine stretches some gaps, so it is enough that one is short.
    let polls_quickly = async || {
        let mark = world.mark().await;
        let polled = async || {
            Some(world.since(&mark).await).filter(|it| it.calls("DescribeMountTargets").len() >= 2)
        };
        let calls = world.until_some("two polls", polled).await.aws;
        calls
            .iter()
            .all(|it| it.operation == "DescribeMountTargets")
            && calls[1].time - calls[0].time < 2.9
    };
    world
        .until(
            "two quick polls with no other call beside them",
            polls_quickly,
        )
        .await;
    assert_eq!(world.storage_class("shared").await, None);

    world.aws().advance_clock(600.0).await.unwrap();
    let mark = world.mark().await;
    world.ready("shared").await;
    let since = world.since(&mark).await;
    assert!(
        since.calls("DescribeMountTargets").len() <= 1,
        "{:#?}",
        since.aws
    );
    since.assert_no_call(|call| !call.operation.starts_with("DescribeMountTarget"));
    world.assert_class_works("shared").await;
}

#[tokio::test]
async fn edits_converge_on_the_same_file_system() {
    let world = World::standard().await;
    world
        .apply_spec("shared", "tags: {team: data, stage: test}")
        .await;
    let id = world.ready("shared").await.file_system_id.unwrap();
    let group = world.security_group("shared").await.group_id;
    let foreign = json!([{"Key": "audit", "Value": "theirs"}]);
    world
        .by_hand(
            "efs:TagResource",
            json!({"ResourceId": id, "Tags": foreign}),
        )
        .await;
    world
        .by_hand(
            "ec2:CreateTags",
            json!({"Resources": [group], "Tags": foreign}),
        )
        .await;
    let assert_tags = async |team: Option<&str>, stage: Option<&str>| {
        let file_system = world.file_system("shared").await.tags;
        for tags in [file_system, world.security_group("shared").await.tags] {
            let found = ["team", "stage", "audit"].map(|key| tags.get(key).map(String::as_str));
            assert_eq!(found, [team, stage, Some("theirs")]);
        }
    };
    assert_tags(Some("data"), Some("test")).await;

    let edited = "
        tags: {team: a/b = c+d}
        fileSystem: {backup: false, policy: {requireTls: false}}
        storageClasses: [{name: renamed}]";
    world.apply_spec("shared", edited).await;
    world.ready("shared").await;
    assert_tags(Some("a/b = c+d"), None).await;
    let file_system = world.file_system("shared").await;
    assert_eq!(file_system.policy, None);
    assert!(file_system.backup.is_none_or(|it| it.starts_with("DISABL")));
    assert!(mounts_with(&world, false).await);
    assert_eq!(world.storage_class("shared").await, None);
    world.assert_class_works("renamed").await;

    world.apply_spec("shared", "{}").await;
    assert_eq!(
        world.ready("shared").await.file_system_id.as_ref(),
        Some(&id)
    );
    assert_tags(None, None).await;
    assert!(!mounts_with(&world, false).await);
    assert!(
        world
            .file_system("shared")
            .await
            .backup
            .unwrap()
            .starts_with("ENABL")
    );
    assert_eq!(world.storage_class("renamed").await, None);
    world.assert_class_works("shared").await;
    world.assert_quiet().await;
}

#[tokio::test]
async fn a_policy_is_rewritten_only_when_its_meaning_changes() {
    let world = World::standard().await;
    world.apply_spec("shared", "").await;
    let id = world.ready("shared").await.file_system_id.unwrap();
    world.bind_claim("data", "shared").await;
    let put = async |policy: &Value| {
        let request = json!({"FileSystemId": id, "Policy": policy.to_string()});
        world.by_hand("efs:PutFileSystemPolicy", request).await;
    };

    let mut policy = world.file_system("shared").await.policy.unwrap();
    policy["Id"] = json!("respelled");
    let statements = policy["Statement"].as_array_mut().unwrap();
    statements.reverse();
    for (index, statement) in statements.iter_mut().enumerate() {
        statement["Sid"] = json!(format!("Statement{index}"));
        statement["Resource"] = json!([statement["Resource"]]);
        if let Some(actions) = statement["Action"].as_array_mut() {
            actions.rotate_left(1);
        }
    }
    let mark = world.mark().await;
    put(&policy).await;
    world.assert_quiet().await;

    let mut statements = policy["Statement"].as_array_mut().unwrap().iter_mut();
    statements.find(|it| it["Effect"] == "Deny").unwrap()["Effect"] = json!("Allow");
    put(&policy).await;
    let denies = async || {
        world
            .file_system("shared")
            .await
            .policy
            .unwrap()
            .to_string()
            .contains(r#""Deny""#)
    };
    world.until("TLS to be required again", denies).await;
    world.resyncs(2).await;
    let since = world.since(&mark).await;
    assert_eq!(since.written_operations(), ["PutFileSystemPolicy"]);
    assert!(mounts_with(&world, true).await);
}

#[tokio::test]
async fn the_getting_started_page_ends_with_a_claim_that_every_node_can_mount() {
    let world = World::standard().await;
    let page = std::fs::read_to_string(project_path("docs/getting-started.md")).unwrap();
    for block in page.split("```yaml\n").skip(1) {
        let mut kubectl =
            world.command(efs_operator_sandbox::install::kubernetes_program("kubectl").unwrap());
        kubectl.args(["apply", "-f", "-"]);
        run(kubectl, block.split("```").next().unwrap())
            .await
            .success();
        world.ready("shared").await;
    }
    let pods = [
        "wait",
        "--for=condition=Ready",
        "pod/writer",
        "pod/reader",
        "--timeout=5m",
    ];
    world.run_kubectl(&pods).await.success();
    world.assert_claim_works("default", "notes").await;
}
