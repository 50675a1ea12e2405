//! What IAM refuses to the operator's key.

use efs_operator_planner::model::names;
use efs_operator_planner::model::names::CLUSTER_TAG;
use efs_operator_sandbox::aws::REGION;

use super::BOUNDARY;
use crate::support::*;

const ADMINISTRATOR: &str = "arn:aws:iam::aws:policy/AdministratorAccess";

/// Makes each call with the operator's rights, and expects IAM to refuse it.
async fn assert_denied(world: &World, calls: &[(&str, Value)]) {
    for (action, params) in calls {
        let (service, operation) = action.split_once(':').unwrap();
        let key = Some(world.operator.name.as_str());
        let outcome = world
            .aws()
            .call_as(key, service, operation, params.clone())
            .await;
        let is_denied = outcome
            .as_ref()
            .is_err_and(|error| error.to_string().contains("not authorized"));
        assert!(is_denied, "{action} {params}: {outcome:?}");
    }
}

fn cluster_tag(name: &str) -> Value {
    json!([{"Key": CLUSTER_TAG, "Value": name}])
}

#[tokio::test]
async fn it_cannot_change_or_claim_storage_that_is_not_its_own() {
    let world = World::setup().without_driver().start().await;
    let cluster = world.cluster();
    for (name, tags) in [
        ("untagged", json!([{"Key": "Name", "Value": "x"}])),
        ("other", cluster_tag("other")),
    ] {
        let created = world
            .by_hand(
                "efs:CreateFileSystem",
                json!({"CreationToken": name, "Tags": tags}),
            )
            .await;
        let id = &created["FileSystemId"];
        let in_zone =
            |zone: usize| json!({"FileSystemId": id, "SubnetId": cluster.subnets[zone].id});
        let target = &world.by_hand("efs:CreateMountTarget", in_zone(0)).await["MountTargetId"];
        let point = &world
            .by_hand(
                "efs:CreateAccessPoint",
                json!({"FileSystemId": id, "Tags": tags}),
            )
            .await["AccessPointId"];
        let group = json!({
            "GroupName": name, "Description": name, "VpcId": cluster.vpc_id,
            "TagSpecifications": [{"ResourceType": "security-group", "Tags": tags}],
        });
        let group = &world.by_hand("ec2:CreateSecurityGroup", group).await["GroupId"];
        let rules = json!([{"IpProtocol": "-1", "IpRanges": [{"CidrIp": "10.0.0.0/8"}]}]);
        let calls = [
            (
                "efs:TagResource",
                json!({"ResourceId": id, "Tags": cluster_tag("demo")}),
            ),
            (
                "efs:TagResource",
                json!({"ResourceId": point, "Tags": cluster_tag("demo")}),
            ),
            (
                "efs:UntagResource",
                json!({"ResourceId": id, "TagKeys": ["Name"]}),
            ),
            ("efs:DeleteFileSystem", json!({"FileSystemId": id})),
            ("efs:DeleteFileSystemPolicy", json!({"FileSystemId": id})),
            (
                "efs:PutFileSystemPolicy",
                json!({"FileSystemId": id, "Policy": "{}"}),
            ),
            (
                "efs:UpdateFileSystem",
                json!({"FileSystemId": id, "ThroughputMode": "elastic"}),
            ),
            ("efs:CreateMountTarget", in_zone(1)),
            ("efs:DeleteMountTarget", json!({"MountTargetId": target})),
            (
                "efs:ModifyMountTargetSecurityGroups",
                json!({"MountTargetId": target, "SecurityGroups": [group]}),
            ),
            ("efs:DeleteAccessPoint", json!({"AccessPointId": point})),
            (
                "efs:CreateReplicationConfiguration",
                json!({"SourceFileSystemId": id, "Destinations": [{"Region": "eu-central-1"}]}),
            ),
            (
                "ec2:CreateTags",
                json!({"Resources": [group], "Tags": cluster_tag("demo")}),
            ),
            (
                "ec2:AuthorizeSecurityGroupIngress",
                json!({"GroupId": group, "IpPermissions": rules}),
            ),
            ("ec2:DeleteSecurityGroup", json!({"GroupId": group})),
        ];
        assert_denied(&world, &calls).await;
    }
}

#[tokio::test]
async fn it_cannot_pass_storage_off_as_another_clusters() {
    let world = World::standard().await;
    world.apply_spec("shared", "").await;
    let status = world.ready("shared").await;
    let (id, group) = (status.file_system_id, status.security_group_id);
    let calls = [
        (
            "efs:CreateFileSystem",
            json!({"CreationToken": "a", "Encrypted": true, "Tags": cluster_tag("other")}),
        ),
        (
            "efs:CreateAccessPoint",
            json!({"FileSystemId": id, "Tags": cluster_tag("other")}),
        ),
        (
            "efs:TagResource",
            json!({"ResourceId": id, "Tags": cluster_tag("other")}),
        ),
        (
            "efs:UntagResource",
            json!({"ResourceId": id, "TagKeys": [CLUSTER_TAG]}),
        ),
        (
            "ec2:CreateTags",
            json!({"Resources": [group], "Tags": cluster_tag("other")}),
        ),
        ("ec2:DeleteTags", json!({"Resources": [group]})),
    ];
    assert_denied(&world, &calls).await;
}

#[tokio::test]
async fn it_cannot_raise_its_own_rights_or_the_drivers() {
    for identity in ["--driver-identity=irsa", "--driver-identity=pod-identity"] {
        let flags = [identity, "--permissions-boundary", BOUNDARY];
        let world = World::setup().flags(&flags).start().await;
        world.install_agent().await.unwrap();
        world
            .cli(&[&["bootstrap", "--yes"], &flags[..]].concat())
            .await
            .success();
        world.apply_spec("shared", "").await;
        world.ready("shared").await;
        let (own, drivers) = (
            names::operator_role("demo", REGION),
            names::driver_role("demo", REGION),
        );
        let foreign = world.role_by_hand("foreign", &trust_in_pods()).await;
        let everything = allow_everything();
        let trust = world.snapshot().await.roles[0]
            .assume_role_policy_document
            .to_string();
        let mut calls = vec![
            (
                "iam:CreateRole",
                json!({"RoleName": "new", "AssumeRolePolicyDocument": trust, "PermissionsBoundary": BOUNDARY, "Tags": cluster_tag("demo")}),
            ),
            (
                "iam:CreateRole",
                json!({"RoleName": drivers, "AssumeRolePolicyDocument": trust, "Tags": cluster_tag("demo")}),
            ),
            (
                "iam:CreateOpenIDConnectProvider",
                json!({"Url": "https://issuer.example", "Tags": cluster_tag("demo")}),
            ),
            (
                "eks:CreatePodIdentityAssociation",
                json!({"clusterName": "demo", "namespace": "a", "serviceAccount": "b", "roleArn": foreign, "tags": {CLUSTER_TAG: "demo"}}),
            ),
        ];
        for role in [&own, &drivers, "foreign"] {
            calls.extend([
                (
                    "iam:AttachRolePolicy",
                    json!({"RoleName": role, "PolicyArn": ADMINISTRATOR}),
                ),
                (
                    "iam:PutRolePolicy",
                    json!({"RoleName": role, "PolicyName": "more", "PolicyDocument": everything}),
                ),
                (
                    "iam:PutRolePermissionsBoundary",
                    json!({"RoleName": role, "PermissionsBoundary": ADMINISTRATOR}),
                ),
                (
                    "iam:DeleteRolePermissionsBoundary",
                    json!({"RoleName": role}),
                ),
            ]);
        }
        for role in [&own, "foreign"] {
            calls.extend([
                (
                    "iam:AttachRolePolicy",
                    json!({"RoleName": role, "PolicyArn": DRIVER_POLICY}),
                ),
                (
                    "iam:UpdateAssumeRolePolicy",
                    json!({"RoleName": role, "PolicyDocument": trust}),
                ),
                (
                    "iam:TagRole",
                    json!({"RoleName": role, "Tags": cluster_tag("demo")}),
                ),
            ]);
        }
        assert_denied(&world, &calls).await;
    }
}

#[tokio::test]
async fn it_cannot_touch_a_network_interface_of_another_vpc() {
    let world = World::setup().without_driver().start().await;
    let elsewhere = NewCluster {
        name: "other".into(),
        ..NewCluster::default()
    };
    let elsewhere = world.aws().create_cluster(&elsewhere).await.unwrap();
    let created = world
        .by_hand(
            "ec2:CreateNetworkInterface",
            json!({"SubnetId": elsewhere.subnets[0].id}),
        )
        .await;
    let id = &created["NetworkInterface"]["NetworkInterfaceId"];
    let calls = [
        (
            "ec2:DeleteNetworkInterface",
            json!({"NetworkInterfaceId": id}),
        ),
        (
            "ec2:ModifyNetworkInterfaceAttribute",
            json!({"NetworkInterfaceId": id, "Groups": [elsewhere.cluster_security_group_id]}),
        ),
    ];
    assert_denied(&world, &calls).await;

    let confinement = format!("vpc/{}", world.cluster().vpc_id);
    for command in [&["iam-policy"][..], &["bootstrap", "--print"]] {
        assert_eq!(
            world
                .cli(command)
                .await
                .success()
                .matches(&confinement)
                .count(),
            2,
            "{command:?}"
        );
    }
}
