//! Each job of docs/guides.md, from its example.

use crate::support::*;

const EXAMPLE_GROUP: &str = "sg-0123456789abcdef0";

#[tokio::test]
async fn fargate_needs_no_controller_and_no_iam() {
    let world = World::setup().fargate().without_driver().start().await;
    world.apply_yaml(&example("fargate")).await;
    let missing = world
        .condition("fargate", "DriverReady", "DriverNotInstalled")
        .await;
    assert_mentions(&missing.message, &["CSIDriver"]);
    world
        .install_driver_pieces(&Driver::default(), &[Piece::CsiDriver])
        .await
        .unwrap();
    world.ready("fargate").await;
    world.assert_claim_works("default", "uploads").await;
    assert_eq!(
        world.security_group("fargate").await.admits(),
        [&world.cluster().cluster_security_group_id]
    );
    assert!(world.storage_class("fargate").await.is_none());
    world.assert_quiet().await;
    let activity = world.activity().await;
    activity.assert_no_call(|call| call.service == "iam" || call.service == "sts");

    world.install_driver(&Driver::default()).await.unwrap();
    world.apply_spec("dynamic", "").await;
    let pending = world
        .condition("dynamic", "Reconciling", "DriverUnavailable")
        .await;
    assert_mentions(&pending.message, &["Fargate", "provisioner: Operator"]);
}

#[tokio::test]
async fn jupyterhub_homes_belong_to_the_notebook_user() {
    let world = World::standard().await;
    world.apply_yaml(&example("jupyterhub")).await;
    world.ready("jupyterhub").await;
    world
        .assert_warns("jupyterhub", "NamespaceMissing", &["hub"])
        .await;
    world.create_namespace("hub").await.unwrap();
    world.assert_claim_works("hub", "homes").await;
    world.warning_clears("jupyterhub", "NamespaceMissing").await;

    // The kubelet makes each subPath through the access point, whose user must own the directory.
    let [access_point] = &world.file_system("jupyterhub").await.access_points[..] else {
        panic!("one access point")
    };
    let (user, root) = (
        access_point.posix_user.as_ref().unwrap(),
        &access_point.root_directory,
    );
    assert_eq!((&user["Uid"], &user["Gid"]), (&json!(1000), &json!(100)));
    assert_eq!(
        *root,
        json!({"Path": "/hub/homes", "CreationInfo": {"OwnerUid": 1000, "OwnerGid": 100, "Permissions": "750"}})
    );
}

#[tokio::test]
async fn kubeflow_volumes_have_one_owner_and_readable_directories() {
    let world = World::standard().await;
    world.apply_yaml(&example("kubeflow")).await;
    assert_eq!(world.ready("kubeflow").await.warnings, []);
    let class = world.storage_class("notebooks").await.unwrap();
    assert_eq!(
        class.volume_binding_mode.as_deref(),
        Some("WaitForFirstConsumer")
    );
    world.bind_claim("workspace", "notebooks").await;
    world.assert_claim_works("default", "workspace").await;
    let access_point = &world.file_system("kubeflow").await.access_points[0];
    let creation = json!({"OwnerUid": 1000, "OwnerGid": 100, "Permissions": "750"});
    assert_eq!(
        access_point.root_directory,
        json!({"Path": "/notebooks/default/workspace", "CreationInfo": creation})
    );
}

#[tokio::test]
async fn an_ecs_task_is_admitted_and_the_nodes_are_not() {
    let world = World::standard().await;
    let task_group = world.group_by_hand("grafana").await;
    world
        .apply_yaml(&example("ecs").replace(EXAMPLE_GROUP, &task_group))
        .await;
    let status = world.ready("ecs").await;
    assert_eq!(status.warnings, []);

    let node = &world.nodes().await.unwrap()[0];
    let mut attempt = world
        .mount_attempt(&status.file_system_id.unwrap(), node)
        .await
        .unwrap();
    attempt.access_point_id = Some(status.volumes[0].access_point_id.clone());
    assert!(world.aws().can_mount(&attempt).await.unwrap().is_err());
    attempt.security_group_ids = vec![task_group];
    assert_eq!(world.aws().can_mount(&attempt).await.unwrap(), Ok(()));
    assert_eq!(
        world.file_system("ecs").await.access_points[0]
            .posix_user
            .as_ref()
            .unwrap()["Uid"],
        472
    );
}

#[tokio::test]
async fn a_locked_down_account_is_served_without_iam_or_eks() {
    let mut world = World::setup().stopped().start().await;
    let provider = world.oidc_provider_by_hand().await;
    let trust = policy(
        json!([{"Effect": "Allow", "Action": "sts:AssumeRoleWithWebIdentity", "Principal": {"Federated": provider}}]),
    );
    let role = world.driver_role_by_hand("given", &trust).await;
    let group = world.group_by_hand("given").await;
    let subnets: Vec<_> = world
        .cluster()
        .subnets
        .iter()
        .map(|subnet| &subnet.id)
        .collect();
    world
        .by_hand(
            "ec2:CreateTags",
            json!({"Resources": subnets, "Tags": [{"Key": "tier", "Value": "storage"}]}),
        )
        .await;
    for service in ["iam", "eks"] {
        world.aws().inject(Fault::hang().on(service)).await.unwrap();
    }
    let vpc_id = world.cluster().vpc_id.clone();
    world
        .restart_with(&["--driver-role-arn", &role, "--vpc-id", &vpc_id])
        .await;

    world.apply_yaml(&example("locked-down")).await;
    world
        .assert_reports(
            "locked-down",
            "Stalled",
            "SecurityGroupNotFound",
            &[EXAMPLE_GROUP],
        )
        .await;
    world
        .apply_yaml(&example("locked-down").replace(EXAMPLE_GROUP, &group))
        .await;
    world
        .assert_reports(
            "locked-down",
            "Stalled",
            "NodesNotAdmitted",
            &[&group, "2049"],
        )
        .await;
    world.admit_by_hand(&group, 2049, "10.0.0.0/16").await;
    let status = world.ready("locked-down").await;
    assert_eq!(
        (status.driver_role_arn, status.security_group_id),
        (Some(role), None)
    );
    world.assert_class_works("locked-down").await;
    world.assert_quiet().await;

    world
        .apply_spec(
            "locked-down",
            &format!("{{deletionPolicy: Delete, network: {{securityGroupIds: [{group}]}}}}"),
        )
        .await;
    world.delete_and_wait("locked-down").await;
    assert_eq!(world.annotated_role().await, None);
    let activity = world.activity().await;
    activity.assert_no_call(|call| call.operation == "CreateSecurityGroup");
    activity.assert_no_call(|call| call.service == "iam" || call.service == "eks");
}

#[tokio::test]
async fn a_cluster_that_is_not_eks_gets_a_role_as_the_organisation_requires() {
    let mut world = World::setup().stopped().start().await;
    let boundary = &world.boundary_by_hand(&allow_everything()).await;
    let cluster = world.cluster().clone();
    world.aws().delete_cluster(&cluster.name).await.unwrap();
    world.operator.start().await.unwrap();
    world.apply_spec("shared", "").await;
    world
        .assert_reports(
            "shared",
            "Stalled",
            "ClusterNotFound",
            &["--vpc-id", "--oidc-issuer"],
        )
        .await;
    world.activity().await.assert_no_aws_write();

    let flags = [
        "--vpc-id",
        &cluster.vpc_id,
        "--oidc-issuer",
        &cluster.issuer,
        "--role-path",
        "platform",
        "--permissions-boundary",
        boundary,
        "--tag",
        "org=acme",
    ];
    let mark = world.restart_apart(&flags).await;
    world.ready("shared").await;
    world.assert_class_works("shared").await;
    let since = world.since(&mark).await;
    since.assert_no_call(|call| call.service == "eks");

    let snapshot = world.snapshot().await;
    let role = &snapshot.roles[0];
    assert_mentions(&role.arn, &[":role/platform/"]);
    assert_eq!(
        role.other["PermissionsBoundary"]["PermissionsBoundaryArn"],
        *boundary
    );
    for tags in [
        &role.tags,
        &snapshot.oidc_providers[0].tags,
        &snapshot.file_systems[0].tags,
        &world.security_group("shared").await.tags,
    ] {
        assert_eq!(tags["org"], "acme");
    }
}

#[tokio::test]
async fn the_driver_switches_to_pod_identity_and_back() {
    let mut world = World::standard().await;
    world.install_agent().await.unwrap();
    world.apply_spec("shared", "").await;
    world.ready("shared").await;

    for (identity, variable, associations) in [
        ("pod-identity", "AWS_CONTAINER_CREDENTIALS_FULL_URI", 1),
        ("irsa", "AWS_ROLE_ARN", 0),
    ] {
        world.restart_with(&["--driver-identity", identity]).await;
        world
            .until(&format!("both pods to carry {variable}"), async || {
                let pods = world.pods(CONTROLLER_PODS).await.unwrap();
                let serves = |pod: &Pod| {
                    json!(pod.spec).to_string().contains(variable)
                        && json!(pod.status)["phase"] == "Running"
                };
                pods.len() == 2 && pods.iter().all(serves)
            })
            .await;
        world.assert_class_works("shared").await;
        let snapshot = world.snapshot().await;
        assert_eq!(
            (snapshot.associations.len(), snapshot.roles.len()),
            (associations, 1)
        );
        assert_eq!(world.annotated_role().await.is_some(), identity == "irsa");
    }
    world.resyncs(1).await;
    world.assert_quiet().await;
}
