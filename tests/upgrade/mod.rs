//! Upgrading from what an earlier release stored.

mod fixture;

use crate::support::*;

/// Every claim of the fixture, all in `default`.
const CLAIMS: [&str; 4] = ["homes", "provisioned", "narrow", "legacy-root"];

async fn assert_all_mount(world: &World) {
    for claim in CLAIMS {
        let mounts = world.mounts("default", claim).await;
        assert!(
            mounts.values().all(|it| *it == Mount::Mounted),
            "{claim}: {mounts:#?}"
        );
    }
}

async fn reasons(world: &World) -> Vec<String> {
    let mut reasons = Vec::new();
    for name in ["shared", "narrow", "task", "legacy"] {
        reasons.push(
            world
                .status(name)
                .await
                .condition("Ready")
                .unwrap()
                .reason
                .clone(),
        );
    }
    reasons
}

#[tokio::test]
async fn format_1_is_found_and_closed_and_every_volume_mounts_after_every_write() {
    let mut world = World::setup().stopped().start().await;
    let (cluster_group, subnet) = (
        world.cluster().cluster_security_group_id.clone(),
        world.cluster().subnets[1].clone(),
    );
    let node_group = world.node_group_by_hand("self-managed").await;
    world
        .add_node_in("self-managed", &subnet, Compute::Ec2, &[&node_group])
        .await
        .unwrap();
    fixture::restore(&world, include_str!("format-1.json")).await;
    world.install_driver(&Driver::default()).await.unwrap();
    for claim in CLAIMS {
        world.assert_claim_works("default", claim).await;
    }
    let id = world.file_system("shared").await.file_system_id;
    let stranger = world.mount_attempt_of_stranger(&id).await.unwrap();
    assert_eq!(
        world.aws().can_mount(&stranger).await.unwrap(),
        Ok(()),
        "it starts open"
    );

    let live = world
        .run_kubectl(&["get", "efs", "shared", "-oyaml"])
        .await
        .success();
    let shown = run(world.cli_command(&["plan", "-f", "-"]), live)
        .await
        .success();
    assert_mentions(
        &shown,
        &[
            "clients without an access point lose",
            "every host of the VPC",
            "no node loses access",
        ],
    );

    // The operator is stopped at each write to AWS, and judged there.
    let is_done = async |world: &World| {
        let is_narrowed = async |name| {
            world
                .file_system(name)
                .await
                .policy
                .unwrap()
                .to_string()
                .contains("AccessPointArn")
        };
        reasons(world).await == ["Ready", "Ready", "WouldCutMounts", "WouldCutMounts"]
            && world
                .security_group("shared")
                .await
                .admits()
                .iter()
                .all(|it| it.starts_with("sg-"))
            && world.security_group("task").await.admits().len() == 3
            && world.security_group("legacy").await.admits().len() == 3
            && is_narrowed("shared").await
            && is_narrowed("narrow").await
            && is_narrowed("task").await
    };
    while !is_done(&world).await {
        let crash = world
            .aws()
            .inject(Fault::crash_at_write(1).by("operator"))
            .await
            .unwrap();
        world.operator.restart().await.unwrap();
        let stopped = async || world.aws().hits(&crash).await.unwrap() > 0 || is_done(&world).await;
        world.until("a write", stopped).await;
        world.operator.kill();
        world.aws().clear_faults().await.unwrap();
        assert_all_mount(&world).await;
    }

    world.operator.restart().await.unwrap();
    world.assert_closed("shared").await;
    world
        .until_admits("shared", &[&cluster_group, &node_group])
        .await;
    assert_eq!(
        world.security_group("narrow").await.admits(),
        ["10.0.0.0/22"]
    );
    world
        .assert_reports(
            "task",
            "Stalled",
            "WouldCutMounts",
            &["network.allow.vpc: true"],
        )
        .await;
    world
        .assert_reports(
            "legacy",
            "Stalled",
            "WouldCutMounts",
            &["legacy-root", "anonymousMounts: Any"],
        )
        .await;
    for (name, cure) in [
        ("task", json!({"network": {"allow": {"vpc": true}}})),
        (
            "legacy",
            json!({"fileSystem": {"policy": {"anonymousMounts": "Any"}}}),
        ),
    ] {
        merge_patch(&world.efs_storages(), name, json!({"spec": cure})).await;
        world.ready(name).await;
    }
    assert_all_mount(&world).await;
    world.assert_quiet().await;

    let activity = world.activity().await;
    activity.assert_no_call(|call| {
        call.write
            && !call.operation.ends_with("Ingress")
            && call.operation != "PutFileSystemPolicy"
    });
    let to_storage = activity
        .kubernetes_writes()
        .into_iter()
        .map(ToString::to_string);
    let to_storage: Vec<_> = to_storage
        .filter(|it| it.contains("persistentvolume") || it.contains("storageclasses"))
        .collect();
    assert_eq!(to_storage, [""; 0]);
}
