//! The guides' jobs, each from its example.

use std::collections::BTreeSet;

use futures::future::join_all;

use super::*;

#[tokio::test]
async fn a_stateful_set_on_fargate_needs_no_controller_and_no_iam() {
    let mut world = World::setup().fargate().without_driver().start().await;
    let driver = Driver::default();
    world
        .install_driver_pieces(&driver, &[Piece::CsiDriver])
        .await
        .unwrap();
    world.apply_spec("fargate", "").await;
    let cure = ["provisioner: Operator"];
    world
        .until_status("fargate", "the cure", |it| {
            it.condition("DriverReady")
                .is_some_and(|it| it.message.contains(cure[0]))
        })
        .await;
    world.delete_and_wait("fargate").await;

    let mark = world.restart_apart(&[]).await;
    // EKS's webhook adds this label.
    let for_fargate = "      labels: {app: web, eks.amazonaws.com/fargate-profile: default}";
    let example = example("fargate-statefulset").replace("      labels: {app: web}", for_fargate);
    world.apply_yaml(&example).await;
    assert_eq!(world.ready("fargate").await.warnings, []);
    for claim in ["data-web-0", "data-web-1"] {
        world.assert_claim_works("default", claim).await;
        let tags = world.access_point_of("default", claim).await.tags;
        assert_eq!(tags["efs-operator.io/claim-name"], claim);
        assert_eq!(tags["efs-operator.io/claim-namespace"], "default");
    }
    world.event("data-web-1", "ProvisioningSucceeded").await;
    world
        .since(&mark)
        .await
        .assert_no_call(|call| call.service == "iam");
    world.cli(&["doctor"]).await.success();
    let plan = world.cli_command(&["plan", "-f", "-", "--detailed-exitcode"]);
    run(plan, &example).await.success();
    world.assert_quiet().await;
}

#[tokio::test]
async fn a_database_owns_its_directory_on_one_zone_storage() {
    let world = World::standard().await;
    let in_one_zone = "spec:\n  fileSystem: {availabilityZone: eu-west-1b}\n  storageClasses";
    world
        .apply_yaml(&example("database").replace("spec:\n  storageClasses", in_one_zone))
        .await;
    let found = world.access_point_of("default", "postgres").await;
    assert_eq!(found.posix_user, Some(json!({"Uid": 26, "Gid": 26})));
    assert_eq!(
        found.root_directory["CreationInfo"],
        json!({"OwnerUid": 26, "OwnerGid": 26, "Permissions": "700"})
    );
    world.assert_claim_works("default", "postgres").await;
    assert_eq!(world.nodes_that_mount("postgres").await, ["node-b"]);
}

#[tokio::test]
async fn each_team_has_a_class_that_only_it_can_use() {
    let world = World::standard().await;
    world.aws().settings(json!({"page_size": 0})).await.unwrap();
    world.apply_yaml(&example("teams")).await;
    world.ready("teams").await;
    let teams = Vec::from_iter(('a'..='j').map(|it| (it, format!("team-{it}"))));
    for (team, name) in &teams {
        world.label_namespace(name, json!({"team": team})).await;
    }
    let claims = Vec::from_iter(teams.iter().flat_map(|(_, it)| [(it, "one"), (it, "two")]));
    world
        .request("team-a", "stranger", "team-b", json!({}))
        .await;
    join_all(
        claims
            .iter()
            .map(|(team, name)| world.request(team, name, team, json!({}))),
    )
    .await;

    let mut gids = BTreeSet::new();
    for (team, name) in &claims {
        let found = world.access_point_of(team, name).await;
        assert!(text(&found.root_directory["Path"]).starts_with(&team.replace("team-", "/teams/")));
        gids.insert(gid(&found));
    }
    assert_eq!((gids.len(), world.access_points().await.len()), (20, 20));
    let event = world.event("stranger", "ProvisioningFailed").await;
    assert_mentions(
        &event.message.unwrap(),
        &[
            "team-b does not serve the namespace team-a",
            "namespaceSelector",
        ],
    );

    world.label_namespace("team-a", json!({"team": "b"})).await;
    world.assert_claim_works("team-a", "stranger").await;
    world.assert_claim_works("team-a", "one").await;
    assert_eq!(world.ready("teams").await.warnings, []);
}

#[tokio::test]
async fn a_dataset_follows_the_label() {
    let world = World::standard().await;
    let label = || json!({"datasets": "true"});
    let readers = Vec::from_iter((0..66).map(|number| format!("reader-{number}")));
    for name in readers
        .iter()
        .map(String::as_str)
        .chain(["ingest", "taken"])
    {
        world.label_namespace(name, label()).await;
    }
    world.request("taken", "dataset", "", json!({})).await;
    world.apply_yaml(&example("dataset")).await;
    world
        .assert_warns("datasets", "SelectedClaimsBlocked", &["taken/dataset"])
        .await;
    let event = world.event("dataset", "ClaimConflict").await;
    let taken = world
        .namespaced::<PersistentVolumeClaim>("taken")
        .get("dataset")
        .await
        .unwrap();
    assert_eq!(event.involved_object.uid, taken.uid());
    world.ready("datasets").await;

    world.label_namespace("late", label()).await;
    world.until_left(68, 1).await;
    for (namespace, read_only) in [("ingest", false), ("late", true), ("reader-65", true)] {
        world.assert_claim_works(namespace, "dataset").await;
        let volume = world
            .bound_volume(namespace, "dataset")
            .await
            .unwrap()
            .unwrap();
        assert_eq!(
            volume.spec.unwrap().csi.unwrap().read_only == Some(true),
            read_only
        );
    }

    world
        .until("the namespace's account", async || {
            world
                .namespaced::<ServiceAccount>("late")
                .get_opt("default")
                .await
                .unwrap()
                .is_some()
        })
        .await;
    world.run_pod("late", "reader", "dataset").await;
    world.label_namespace("late", json!({})).await;
    world.label_namespace("reader-0", json!({})).await;
    world.delete_claim("taken", "dataset").await;
    world.assert_claim_works("taken", "dataset").await;
    world
        .event("dataset", "Delete the pods that use it: reader")
        .await;
    world
        .until("the claim to go", async || {
            !world.has_claim("reader-0", "dataset").await
        })
        .await;
    world.assert_claim_works("late", "dataset").await;
    world.delete_pod("late", "reader").await;
    world.until_left(67, 1).await;
    world
        .warning_clears("datasets", "SelectedClaimsBlocked")
        .await;
    let events = world.events("datasets").await;
    assert!(
        events
            .iter()
            .all(|it| it.reason.as_deref() != Some("VolumeInUse")),
        "{events:#?}"
    );
    world.assert_quiet().await;
}

#[tokio::test]
async fn a_selected_claim_moves_with_a_label_but_not_with_a_rename() {
    let world = World::standard().await;
    let spec = |volumes: &[(&str, &str)]| {
        let volumes = volumes.iter().map(|(name, team)| {
            let claim =
                json!({"name": "data", "namespaceSelector": {"matchLabels": {"team": team}}});
            json!({"name": name, "owner": {"uid": 1, "gid": 1}, "selectedClaims": [claim]})
        });
        json!({"volumes": Vec::from_iter(volumes)}).to_string()
    };
    world
        .apply_spec("shared", &spec(&[("a", "a"), ("b", "b")]))
        .await;
    for team in ["a", "b"] {
        world
            .label_namespace("default", json!({"team": team}))
            .await;
        let is_there = async || {
            let all = world.access_points().await;
            let volume = json!(world.bound_volume("default", "data").await.unwrap()).to_string();
            (all.iter()).any(|it| {
                it.root_directory["Path"] == format!("/{team}")
                    && volume.contains(&it.access_point_id)
            })
        };
        world.until("the team's directory", is_there).await;
    }

    world
        .apply_spec("shared", &spec(&[("a", "a"), ("c", "b")]))
        .await;
    world
        .assert_reports("shared", "Stalled", "WouldCutMounts", &["path: /b"])
        .await;
    assert_eq!(world.access_points().await.len(), 2);

    world.run_pod("default", "reader", "data").await;
    world.apply_spec("shared", &spec(&[("a", "a")])).await;
    world
        .event("data", "Delete the pods that use it: reader")
        .await;
    world.ready("shared").await;
}

#[tokio::test]
async fn each_volume_is_deleted_by_whoever_made_it() {
    let world = World::standard().await;
    for (example_name, claim) in [
        ("minimal", "first"),
        ("switch-provisioner", "second"),
        ("minimal", "third"),
    ] {
        world.apply_yaml(&example(example_name)).await;
        assert_eq!(world.ready("shared").await.warnings, []);
        world.bind_claim(claim, "shared").await;
        for claim in ["first", claim] {
            world.assert_claim_works("default", claim).await;
        }
    }
    let ours = world
        .access_point_of("default", "second")
        .await
        .access_point_id;
    world.delete_claim("default", "second").await;
    world.until_left(2, 2).await;

    // The driver's role stays in repair for as long as it has volumes to delete.
    world.apply_yaml(&example("switch-provisioner")).await;
    let role = world.ready("shared").await.driver_role_arn.unwrap();
    let name = role.rsplit('/').next().unwrap();
    let attached = world.snapshot().await.roles.remove(0).attached_policies;
    world
        .by_hand(
            "iam:DetachRolePolicy",
            json!({"RoleName": name, "PolicyArn": attached[0]}),
        )
        .await;
    world
        .until("the repair", async || {
            world.snapshot().await.roles[0].attached_policies == attached
        })
        .await;
    for claim in ["first", "third"] {
        world.delete_claim("default", claim).await;
    }
    world.until_left(0, 0).await;
    let activity = world.activity().await;
    let deleted = BTreeSet::from_iter(
        activity
            .calls("DeleteAccessPoint")
            .iter()
            .map(|it| text(&it.params["AccessPointId"])),
    );
    assert_eq!(deleted, [ours.as_str()].into());
}
