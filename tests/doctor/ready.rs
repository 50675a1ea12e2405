//! Ready is true only while the driver can do its work.

use efs_operator_sandbox::driver::{CONTROLLER_PODS, csi_node};
use k8s_openapi::api::core::v1::{Node, PersistentVolume};
use kube::api::Patch;

use super::site;
use crate::support::*;

const VOLUMES: &str = "
dynamicProvisioning: false
volumes: [{name: homes, owner: {uid: 7, gid: 7}, claims: [{namespace: default, name: homes}]}]";

#[tokio::test]
async fn a_missing_node_plugin_ends_ready_or_warns_and_each_warning_is_a_metric() {
    let world = World::setup().without_driver().start().await;
    world
        .install_driver_pieces(&Driver::default(), &[Piece::CsiDriver])
        .await
        .unwrap();
    world.apply_spec("shared", VOLUMES).await;
    world
        .condition("shared", "Reconciling", "DriverNotInstalled")
        .await;
    let (nodes, aged) = (world.all::<Node>(), Patch::Merge(site::aged()));
    for node in ["node-a", "node-b", "node-c"] {
        nodes
            .patch_status(node, &Default::default(), &aged)
            .await
            .unwrap();
    }
    world
        .assert_reports(
            "shared",
            "Stalled",
            "DriverNotInstalled",
            &["ready on node-a"],
        )
        .await;

    for node in ["node-a", "node-b"] {
        world.apply(&csi_node(node, true)).await.unwrap();
    }
    world.ready("shared").await;
    let names_only_the_last =
        |it: &Warning| it.reason == "NodesCannotMount" && it.message.contains("ready on node-c");
    world
        .until_status("shared", "a warning of node-c", |status| {
            status.warnings.iter().any(names_only_the_last)
        })
        .await;
    let series = r#"efs_operator_storage_warning{storage="shared",reason="NodesCannotMount"} 1"#;
    let is_exported = async || {
        world
            .operator
            .get("/metrics")
            .await
            .unwrap()
            .1
            .contains(series)
    };
    world.until("the warning's metric", is_exported).await;

    world.apply(&csi_node("node-c", true)).await.unwrap();
    world
        .until("the metric to go", async || !is_exported().await)
        .await;
    world.assert_quiet().await;
}

#[tokio::test]
async fn a_driver_keeps_credentials_that_another_class_needs() {
    let mut world = World::standard().await;
    let theirs = site::class(
        "s3",
        "fs-00000000",
        json!({"provisioningMode": "s3files-ap"}),
    );
    world.apply(&theirs).await.unwrap();
    world.apply_spec("shared", "").await;
    let words = ["class s3", "--driver-identity=none", "--driver-role-arn"];
    world
        .assert_reports("shared", "Stalled", "DriverCredentialsInUse", &words)
        .await;
    let scale = async |replicas| {
        let line =
            format!("scale -n kube-system deployment efs-csi-controller --replicas={replicas}");
        world
            .run_kubectl(&Vec::from_iter(line.split(' ')))
            .await
            .success();
    };
    scale(0).await;
    world
        .until("no controller pod", async || {
            world.pods(CONTROLLER_PODS).await.unwrap().is_empty()
        })
        .await;
    world.resyncs(2).await;
    assert_eq!(world.annotated_role().await, None);
    assert!(world.snapshot().await.roles.is_empty());
    scale(2).await;
    world
        .assert_reports("shared", "Stalled", "DriverCredentialsInUse", &words)
        .await;

    // These nodes have no role, which only a claim can show.
    world.restart_with(&["--driver-identity=none"]).await;
    world.ready("shared").await;
    world
        .create_claim("default", "data", Some("shared"))
        .await
        .unwrap();
    world
        .assert_warns(
            "shared",
            "DriverCannotProvision",
            &["no credentials", "pvc/data"],
        )
        .await;
    assert!(
        world
            .activity()
            .await
            .calls("SimulatePrincipalPolicy")
            .is_empty()
    );

    world.run_kubectl(&["delete", "sc", "s3"]).await.success();
    world.restart_with(&[]).await;
    world.assert_claim_works("default", "data").await;
    world
        .warning_clears("shared", "DriverCannotProvision")
        .await;
}

#[tokio::test]
async fn what_only_some_volumes_suffer_is_a_warning_and_a_right_of_checks_is_optional() {
    let world = World::standard().await;
    world
        .aws()
        .inject(Fault::deny().on("iam:SimulatePrincipalPolicy"))
        .await
        .unwrap();
    world.apply_spec("shared", "").await;
    world.ready("shared").await;
    world
        .assert_warns(
            "shared",
            "NotChecked",
            &["iam:SimulatePrincipalPolicy", "bootstrap"],
        )
        .await;

    let volume = world.bind_claim("data", "shared").await.name_any();
    let subnet = &world.cluster().subnets[0];
    world
        .add_node("fargate", subnet, Compute::Fargate)
        .await
        .unwrap();
    assert_eq!(
        world.nodes_that_mount("data").await,
        ["node-a", "node-b", "node-c"]
    );
    world
        .assert_warns("shared", "FargateCannotMount", &[&volume])
        .await;

    let patch = json!({"spec": {"mountOptions": ["notls"]}});
    merge_patch(&world.all::<PersistentVolume>(), &volume, patch).await;
    assert!(world.nodes_that_mount("data").await.is_empty());
    world
        .assert_warns("shared", "VolumesUnmountable", &[&volume, "notls"])
        .await;
    world.ready("shared").await;
}

#[tokio::test]
async fn pinned_mounts_need_no_other_zone_nor_dns_and_a_network_that_stops_all_ends_ready() {
    let world = World::standard().await;
    let cluster = world.cluster();
    let subnet = &cluster.subnets[0].id;
    let pin = async |option: &str| {
        let spec = format!(
            "{{network: {{subnets: {{ids: [{subnet}]}}}}, storageClasses: [{{name: shared, mountOptions: [{option}]}}]}}"
        );
        world.apply_spec("shared", &spec).await;
        world.ready("shared").await
    };
    let status = pin("az=eu-west-1a").await;
    assert_eq!(status.warnings, []);
    let no_dns = json!({"VpcId": cluster.vpc_id, "EnableDnsHostnames": {"Value": false}});
    world.by_hand("ec2:ModifyVpcAttribute", no_dns).await;
    world.warning("shared", "VpcDnsDisabled").await;
    let address = status.mount_targets[0].ip_address.as_ref().unwrap();
    assert_eq!(pin(&format!("mounttargetip={address}")).await.warnings, []);

    let nodes = &cluster.cluster_security_group_id;
    let everywhere = json!({"IpProtocol": "-1", "IpRanges": [{"CidrIp": "0.0.0.0/0"}]});
    let egress = json!({"GroupId": nodes, "IpPermissions": [everywhere]});
    world.by_hand("ec2:RevokeSecurityGroupEgress", egress).await;
    world
        .assert_reports("shared", "Stalled", "NetworkBlocksMounts", &[nodes])
        .await;
}
