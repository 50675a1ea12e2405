//! The identity of the EFS CSI driver.

use std::time::Duration;

use efs_operator_sandbox::aws::Role;

use crate::support::*;

async fn the_role(world: &World) -> Role {
    let mut roles = world.snapshot().await.roles;
    assert_eq!(roles.len(), 1, "{roles:#?}");
    roles.remove(0)
}

async fn evictions(world: &World) -> usize {
    let requests = world.activity().await.kubernetes.into_iter();
    requests
        .filter(|it| it.path.contains("/eviction") && it.status.is_success())
        .count()
}

async fn assert_pods_carry(world: &World, role: &str) {
    let pods = world.pods(CONTROLLER_PODS).await.unwrap();
    assert_eq!(pods.len(), 2);
    for pod in pods {
        assert_mentions(&json!(pod.spec).to_string(), &[role]);
    }
}

#[tokio::test]
async fn the_driver_may_come_after_the_object_and_lose_its_annotation() {
    let world = World::setup().without_driver().start().await;
    let driver = Driver::default();
    let accounts = world.namespaced::<ServiceAccount>(&driver.namespace);
    let name = &driver.service_account;
    let install = async |piece| {
        world
            .install_driver_pieces(&driver, &[piece])
            .await
            .unwrap()
    };
    let assert_not_installed = async || {
        world.resyncs(1).await;
        let condition = world
            .condition("shared", "DriverReady", "DriverNotInstalled")
            .await;
        assert_eq!(condition.status, "False");
        world
            .condition("shared", "Ready", "DriverNotInstalled")
            .await;
    };
    let annotated = async || {
        world
            .until_some("the annotation", async || world.annotated_role().await)
            .await
    };

    world.apply_spec("shared", "").await;
    for part in ["FileSystemReady", "NetworkReady", "StorageClassesReady"] {
        world.condition("shared", part, "Ready").await;
    }
    assert_not_installed().await;
    assert_eq!(accounts.get_opt(name).await.unwrap(), None);

    install(Piece::ServiceAccounts).await;
    let role = annotated().await;
    assert_eq!(role, the_role(&world).await.arn);
    assert_not_installed().await;

    accounts.delete(name, &Default::default()).await.unwrap();
    install(Piece::CsiDriver).await;
    assert_not_installed().await;

    world.install_driver(&driver).await.unwrap();
    world.ready("shared").await;
    // One pod with the role is enough for Ready, so a bare one's replacement may still be to come.
    let has_both = async || world.pods(CONTROLLER_PODS).await.unwrap().len() == 2;
    world.until("both of the driver's pods", has_both).await;
    assert_pods_carry(&world, &role).await;
    world.assert_class_works("shared").await;

    accounts.delete(name, &Default::default()).await.unwrap();
    install(Piece::ServiceAccounts).await;
    assert_eq!(annotated().await, role);
    merge_patch(&accounts, name, json!({"metadata": {"annotations": null}})).await;
    assert_eq!(annotated().await, role);
    world.resyncs(1).await;
    assert_eq!(world.ready("shared").await.warnings, []);
    world.assert_quiet().await;
}

#[tokio::test]
async fn pods_without_the_role_are_evicted_once_it_exists_until_all_carry_it() {
    let world = World::standard().await;
    world.behave(|it| it.identity_lag = Duration::from_secs(1));
    let no_role = world
        .aws()
        .inject(Fault::deny().on("iam:CreateRole"))
        .await
        .unwrap();
    world.apply_spec("shared", "").await;
    world
        .condition("shared", "DriverReady", "AccessDenied")
        .await;
    world
        .condition("shared", "StorageClassesReady", "Ready")
        .await;
    assert_eq!(evictions(&world).await, 0);
    assert_eq!(world.annotated_role().await, None);

    world.aws().clear_fault(&no_role).await.unwrap();
    world.ready("shared").await;
    assert_pods_carry(&world, &the_role(&world).await.arn).await;
    assert_eq!(evictions(&world).await, 3);
    world.assert_class_works("shared").await;
    world.assert_quiet().await;
}

#[tokio::test]
async fn while_an_association_lags_the_last_original_pod_stays_even_across_a_restart() {
    let setup = World::setup().flags(&["--driver-identity=pod-identity"]);
    let mut world = setup.start().await;
    world.install_agent().await.unwrap();
    let names = async |world: &World| {
        let pods = world.pods(CONTROLLER_PODS).await.unwrap();
        Vec::from_iter(pods.iter().map(ResourceExt::name_any))
    };
    let originals = names(&world).await;
    world.behave(|it| it.identity_lag = Duration::MAX);
    world.apply_spec("shared", "").await;
    world
        .until("an eviction", async || evictions(&world).await == 1)
        .await;
    world.operator.restart().await.unwrap();
    world
        .until("a second round", async || evictions(&world).await == 2)
        .await;
    assert!(names(&world).await.iter().any(|it| originals.contains(it)));

    world.behave(|it| it.identity_lag = Duration::ZERO);
    world.ready("shared").await;
    world.assert_class_works("shared").await;
}

#[tokio::test]
async fn a_role_that_the_service_account_already_names_is_used_and_left_alone() {
    let world = World::setup().without_driver().start().await;
    let (driver, theirs) = (Driver::default(), "arn:aws:iam::123456789012:role/theirs");
    world.driver_by_hand(theirs).await;
    let accounts = world.namespaced::<ServiceAccount>(&driver.namespace);
    let before = accounts.get(&driver.service_account).await.unwrap();

    world.apply_spec("shared", "deletionPolicy: Delete").await;
    assert_eq!(
        world.ready("shared").await.driver_role_arn.as_deref(),
        Some(theirs)
    );
    world.delete_and_wait("shared").await;
    assert_eq!(accounts.get(&driver.service_account).await.unwrap(), before);
    world.activity().await.assert_wrote_only_to(&["ec2", "efs"]);
    assert_eq!(evictions(&world).await, 0);
}

#[tokio::test]
async fn the_role_trusts_exactly_the_drivers_account_and_an_edit_is_repaired() {
    let world = World::setup().driver_at("storage", "efs-ctl").start().await;
    world.apply_spec("shared", "").await;
    world.ready("shared").await;
    world.assert_class_works("shared").await;
    let role = the_role(&world).await;
    let trusts = async |account: &str, audience: &str| {
        let subject = format!("system:serviceaccount:{account}");
        let token = json!({"role": role.arn, "issuer": world.cluster().issuer, "subject": subject, "audience": audience});
        world
            .aws()
            .control::<Value>("can-assume", token)
            .await
            .unwrap()["ok"]
            == true
    };
    let provider = &world.snapshot().await.oidc_providers[0].arn;
    let audience = json!({"OpenIDConnectProviderArn": provider, "ClientID": "another"});
    world
        .by_hand("iam:AddClientIDToOpenIDConnectProvider", audience)
        .await;
    assert!(trusts("storage:efs-ctl", "sts.amazonaws.com").await);
    assert!(!trusts("storage:efs-ctl", "another").await);
    assert!(!trusts("kube-system:efs-csi-controller-sa", "sts.amazonaws.com").await);

    let edited = role
        .assume_role_policy_document
        .to_string()
        .replace("efs-ctl", "default");
    let request = json!({"RoleName": role.role_name, "PolicyDocument": edited});
    world.by_hand("iam:UpdateAssumeRolePolicy", request).await;
    assert_mentions(
        &world
            .event("shared", "SetTrustPolicy")
            .await
            .message
            .unwrap(),
        &[&role.role_name],
    );
    assert!(!trusts("storage:default", "sts.amazonaws.com").await);
    world.ready("shared").await;
    world.assert_class_works("shared").await;
}

#[tokio::test]
async fn a_rebuilt_cluster_finds_its_file_system_and_role_and_only_the_new_issuer_is_trusted() {
    let old = World::standard().await;
    old.apply_spec("shared", "").await;
    let before = old.ready("shared").await;
    let rebuilt = World::setup().beside(&old, "demo", true);
    let old_issuer = old.cluster().issuer.clone();
    let aws = old.aws().clone();
    drop(old);
    aws.delete_cluster("demo").await.unwrap();

    let world = rebuilt.start().await;
    assert_ne!(world.cluster().issuer, old_issuer);
    world.apply_spec("shared", "").await;
    let after = world.ready("shared").await;
    assert_eq!(after.file_system_id, before.file_system_id);
    assert_eq!(after.driver_role_arn, before.driver_role_arn);
    world.assert_class_works("shared").await;
    let role = the_role(&world).await.arn;
    let by_old_token =
        aws.can_assume_by_token(&role, &old_issuer, "kube-system", "efs-csi-controller-sa");
    assert!(by_old_token.await.unwrap().is_err());
    assert_eq!(world.snapshot().await.file_systems.len(), 1);
}

#[tokio::test]
async fn an_account_that_demands_a_boundary_is_told_of_the_flag() {
    let mut world = World::standard().await;
    let everything = json!({"Effect": "Allow", "Action": "*", "Resource": "*"});
    let boundary = world.boundary_by_hand(&allow_everything()).await;
    let demand = json!({
        "Effect": "Deny", "Action": "iam:CreateRole", "Resource": "*",
        "Condition": {"StringNotEquals": {"iam:PermissionsBoundary": boundary}},
    });
    let policy = json!({"Version": "2012-10-17", "Statement": [everything, demand]});
    world
        .aws()
        .restrict(&world.operator.name, &[policy])
        .await
        .unwrap();

    world.apply_spec("shared", "").await;
    let stalled = world.condition("shared", "Stalled", "AccessDenied").await;
    assert_mentions(
        &stalled.message,
        &["iam:CreateRole", "--permissions-boundary"],
    );
    world.condition("shared", "FileSystemReady", "Ready").await;
    let id = world.file_system("shared").await.file_system_id;

    world
        .operator
        .flags
        .push(format!("--permissions-boundary={boundary}"));
    world.operator.restart().await.unwrap();
    assert_eq!(world.ready("shared").await.file_system_id, Some(id));
    world.assert_class_works("shared").await;
}
