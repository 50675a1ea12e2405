//! The table of planted faults.

use super::planting::Act::*;
use super::planting::{Act, Case, fault, unknown, walk, warning};
use super::site;
use super::site::{Site, nfs_from};
use crate::support::*;

#[tokio::test]
async fn each_fault_of_a_class_a_volume_or_the_network_is_named() {
    let site = Site::build().await;
    walk(&site.world, of_storage(&site).await).await;
}

#[tokio::test]
async fn each_fault_of_the_driver_or_its_role_is_named() {
    let site = Site::build().await;
    walk(&site.world, of_driver_and_role(&site).await).await;
}

pub async fn of_storage(site: &Site) -> Vec<Case> {
    let mut cases = of_classes(site).await;
    cases.extend(of_volumes(site));
    cases.extend(of_file_systems(site).await);
    cases.extend(of_the_network(site).await);
    cases
}

pub async fn of_driver_and_role(site: &Site) -> Vec<Case> {
    let mut cases = of_the_driver(site);
    cases.extend(of_trust(site));
    cases.extend(of_permissions(site).await);
    site.world.install_agent().await.unwrap();
    cases.push(of_pod_identity(site));
    cases
}

async fn of_classes(site: &Site) -> Vec<Case> {
    let taken = site
        .world
        .aws()
        .create_access_points(&site.file_system, 1000..1010);
    taken.await.unwrap();
    let class = |changes| site::class("bad", &site.file_system, changes);
    let refused = |reason, mentions, changes| {
        fault(reason, mentions)
            .object(class(changes))
            .stops_claims("bad", reason)
    };
    let gids = |start, end| json!({"gidRangeStart": start, "gidRangeEnd": end});
    let arn = format!(
        "arn:aws:elasticfilesystem:eu-west-1:123456789012:file-system/{}",
        site.file_system
    );
    vec![
        refused(
            "ParameterInvalid",
            "provisioningMode is missing",
            json!({"provisioningMode": null}),
        ),
        refused(
            "ParameterInvalid",
            "directoryPerms is missing",
            json!({"directoryPerms": null}),
        ),
        refused(
            "ParameterInvalid",
            "gidRangeEnd is \"1000\"",
            gids("2000", "1000"),
        ),
        refused("ParameterInvalid", &arn, json!({"fileSystemId": arn})),
        refused(
            "PathRefused",
            "101 bytes",
            json!({"basePath": format!("/{}", "a".repeat(59))}),
        ),
        refused(
            "PathRefused",
            "${.PVC.uid}",
            json!({"subPathPattern": "${.PVC.uid}"}),
        ),
        refused("GidRangeFull", "10 of the 10", gids("1000", "1009")),
        refused(
            "FileSystemNotFound",
            "fs-00000000",
            json!({"fileSystemId": "fs-00000000"}),
        ),
        refused(
            "DriverTagsRefused",
            "enableTagging",
            json!({"enableTagging": "false"}),
        ),
        fault("MountOptionsInvalid", "notls").object(with_option(class(json!({})), "notls")),
        warning("GidRangeNearlyFull", "10 of the 11").object(class(gids("1000", "1010"))),
        warning("GidRangeTooWide", "7000000").object(class(gids("1000", "7000000"))),
        warning("ParameterIgnored", "basepath").object(class(json!({"basepath": "/data"}))),
        warning("ClaimsShareData", "reuseAccessPoint")
            .object(class(json!({"reuseAccessPoint": "true"}))),
        unknown("fileSystemIdConfigRef").object(class(
            json!({"fileSystemId": null, "fileSystemIdConfigRef": "a/b/c"}),
        )),
    ]
}

fn with_option(mut class: Value, option: &str) -> Value {
    class["mountOptions"] = json!([option]);
    class
}

fn volume(handle: &str, attributes: Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "static"},
        "spec": {
            "accessModes": ["ReadWriteMany"], "capacity": {"storage": "1Gi"},
            "csi": {"driver": "efs.csi.aws.com", "volumeHandle": handle, "volumeAttributes": attributes},
        },
    })
}

fn of_volumes(site: &Site) -> Vec<Case> {
    let (id, gone) = (&site.file_system, "fsap-0123456789abcdef0");
    vec![
        fault("VolumeInvalid", "volumeHandle").object(volume(&format!("{id}:{gone}"), json!({}))),
        fault("VolumeInvalid", "\"path\"").object(volume(id, json!({"path": "/data"}))),
        fault("VolumeInvalid", "10.0.0.1").object(volume(id, json!({"mounttargetip": "10.0.0.1"}))),
        fault("AccessPointMissing", gone).object(volume(&format!("{id}::{gone}"), json!({}))),
    ]
}

async fn of_file_systems(site: &Site) -> Vec<Case> {
    let (world, id) = (&site.world, &site.file_system);
    let other = NewCluster {
        name: "other".into(),
        ..Default::default()
    };
    let other = world.aws().create_cluster(&other).await.unwrap();
    let elsewhere = world.file_system_by_hand("elsewhere").await;
    let target = json!({"FileSystemId": elsewhere, "SubnetId": other.subnets[0].id});
    world.by_hand("efs:CreateMountTarget", target).await;

    world
        .aws()
        .set_duration("create_file_system", 3600.0)
        .await
        .unwrap();
    let slow = json!({"service": "efs", "operation": "CreateFileSystem", "params": {"CreationToken": "slow"}, "instant": false});
    let slow: Value = world.aws().control("call", slow).await.unwrap();

    let statement = |effect, action, condition| json!({"Effect": effect, "Principal": {"AWS": "*"}, "Action": format!("elasticfilesystem:{action}"), "Condition": condition});
    let only_tls = statement(
        "Deny",
        "Client*",
        json!({"Bool": {"aws:SecureTransport": "false"}}),
    );
    let by_access_point =
        json!({"StringLike": {"elasticfilesystem:AccessPointArn": "*/fsap-none"}});
    let by_address = json!({"IpAddress": {"aws:SourceIp": "10.0.0.0/8"}});
    let under = |case: Case, statements| {
        let put = json!({"FileSystemId": id, "Policy": policy(statements)});
        case.plant([Aws("efs:PutFileSystemPolicy", put)]).undo([Aws(
            "efs:DeleteFileSystemPolicy",
            json!({"FileSystemId": id}),
        )])
    };
    vec![
        fault("FileSystemInOtherVpc", &other.vpc_id).object(volume(&elsewhere, json!({}))),
        fault("FileSystemUnavailable", "creating")
            .and("ZoneUncovered")
            .object(volume(text(&slow["result"]["FileSystemId"]), json!({}))),
        under(
            fault("PolicyBlocksMounts", "the class efs-sc").stops_mounts(),
            json!([only_tls]),
        ),
        under(
            warning("PolicyBlocksWrites", "only read").stops_mounts(),
            json!([statement("Allow", "ClientMount", json!({}))]),
        ),
        under(
            fault("PolicyRequiresTls", "the volume static")
                .object(volume(id, json!({"encryptInTransit": "false"}))),
            json!([statement("Allow", "Client*", json!({})), only_tls]),
        ),
        under(
            fault("PolicyBlocksMounts", "the volume pvc-").stops_mounts(),
            json!([statement("Allow", "Client*", by_access_point)]),
        ),
        under(
            unknown("cannot be judged"),
            json!([statement("Allow", "Client*", by_address)]),
        ),
    ]
}

async fn of_the_network(site: &Site) -> Vec<Case> {
    let (world, id, cluster) = (&site.world, &site.file_system, site.world.cluster());
    let targets = world
        .by_hand("efs:DescribeMountTargets", json!({"FileSystemId": id}))
        .await;
    let target_in = |zone: usize| {
        let mut all = targets["MountTargets"].as_array().unwrap().iter();
        text(
            &all.find(|it| it["SubnetId"] == cluster.subnets[zone].id)
                .unwrap()["MountTargetId"],
        )
    };
    let delete_target = |zone| {
        Aws(
            "efs:DeleteMountTarget",
            json!({"MountTargetId": target_in(zone)}),
        )
    };
    let new_target = json!({"FileSystemId": id, "SubnetId": cluster.subnets[1].id, "SecurityGroups": [site.group]});

    let list = world.prefix_list_by_hand("10.0.0.0/22").await;
    let nodes = &cluster.cluster_security_group_id;
    let ingress = |peer| json!({"GroupId": site.group, "IpPermissions": [nfs_from(peer)]});
    let from_nodes = ingress(json!({"UserIdGroupPairs": [{"GroupId": nodes}]}));
    let from_list = ingress(json!({"PrefixListIds": [{"PrefixListId": list}]}));
    let everywhere = json!({"IpProtocol": "-1", "IpRanges": [{"CidrIp": "0.0.0.0/0"}]});

    let in_vpc = json!({"Filters": [{"Name": "vpc-id", "Values": [cluster.vpc_id]}]});
    let acls = world.by_hand("ec2:DescribeNetworkAcls", in_vpc).await;
    let deny = |number: u16, egress: bool, from: u16, to: u16| {
        let entry = json!({
            "NetworkAclId": acls["NetworkAcls"][0]["NetworkAclId"], "RuleNumber": number, "Egress": egress,
            "RuleAction": "deny", "Protocol": "6", "PortRange": {"From": from, "To": to}, "CidrBlock": "10.0.9.0/24",
        });
        Aws("ec2:CreateNetworkAclEntry", entry)
    };
    let dns = |attribute: &str| {
        Aws(
            "ec2:ModifyVpcAttribute",
            json!({"VpcId": cluster.vpc_id, attribute: {"Value": false}}),
        )
    };
    let cured = |reason, mentions, act: Act| {
        fault(reason, mentions)
            .plant([act])
            .stops_mounts()
            .undo([Cure])
    };
    vec![
        cured(
            "ZoneUncovered",
            "eu-west-1c has no mount target, so pods on node-c",
            delete_target(2),
        ),
        fault("MountTargetUnavailable", target_in(1))
            .plant([Control(
                "fail-mount-target",
                json!({"mount_target_id": target_in(1)}),
            )])
            .stops_mounts()
            .undo([delete_target(1), Aws("efs:CreateMountTarget", new_target)]),
        cured(
            "NodesNotAdmitted",
            "from node-x,",
            Aws("ec2:RevokeSecurityGroupIngress", from_nodes),
        )
        .plant([Aws("ec2:AuthorizeSecurityGroupIngress", from_list)]),
        cured(
            "NodeEgressBlocked",
            nodes,
            Aws(
                "ec2:RevokeSecurityGroupEgress",
                json!({"GroupId": nodes, "IpPermissions": [everywhere]}),
            ),
        ),
        cured(
            "NetworkAclBlocks",
            "denies TCP 2049 between node-x",
            deny(50, false, 2049, 2049),
        ),
        cured(
            "NetworkAclBlocks",
            "denies the replies",
            deny(50, true, 1024, 65535),
        ),
        cured(
            "VpcDnsDisabled",
            "enableDnsHostnames",
            dns("EnableDnsHostnames"),
        ),
        cured(
            "VpcDnsDisabled",
            "enableDnsSupport",
            dns("EnableDnsSupport"),
        ),
    ]
}

fn kubectl(arguments: &str) -> Act {
    Shell(format!("kubectl -n kube-system {arguments}"))
}

fn age(node: &str) -> Act {
    kubectl(&format!(
        "patch node node-{node} --subresource status -p '{}'",
        site::aged()
    ))
}

fn replace_controllers() -> Act {
    kubectl(&format!("delete pod -l {CONTROLLER_PODS}"))
}

fn annotate(role: &str) -> Act {
    kubectl(&format!(
        "annotate --overwrite sa efs-csi-controller-sa '{ROLE_ANNOTATION}={role}'"
    ))
}

/// Gives one of the controller's containers these arguments, and waits for its new pods.
fn run_with(container: &str, arguments: &[&str]) -> [Act; 3] {
    let patch = json!({"spec": {"template": {"spec": {"containers": [{"name": container, "args": arguments}]}}}});
    let patch = efs_operator_planner::model::words::quoted(&patch.to_string()).into_owned();
    [
        kubectl(&format!("patch deployment efs-csi-controller -p {patch}")),
        kubectl("rollout status deployment efs-csi-controller"),
        AwaitDriver,
    ]
}

fn of_the_driver(site: &Site) -> Vec<Case> {
    let by_claim = json!({"subPathPattern": "${.PVC.name}"});
    vec![
        fault("CsiDriverMissing", "efs.csi.aws.com")
            .plant([kubectl("delete csidriver efs.csi.aws.com")])
            .stops_mounts()
            .undo([Cure]),
        fault("CsiDriverUnfit", "attachRequired")
            .plant([
                kubectl("delete csidriver efs.csi.aws.com"),
                Apply(json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver", "metadata": {"name": "efs.csi.aws.com"}, "spec": {}})),
            ])
            .stops_mounts()
            .undo([Cure]),
        fault("NodeTainted", "node-b")
            .plant([
                age("b"),
                kubectl("taint node node-b efs.csi.aws.com/agent-not-ready=:NoSchedule"),
            ])
            .undo([Cure]),
        fault("NodePluginMissing", "node-a, node-b, node-c and node-x")
            .plant(["a", "c", "x"].map(age))
            .plant([kubectl(
                "delete daemonset efs-csi-node --cascade=foreground",
            )])
            .stops_mounts()
            .undo([InstallDriver]),
        fault("DriverNotInstalled", "kube-system/efs-csi-controller-sa")
            .plant([kubectl(
                "delete deployment efs-csi-controller --cascade=foreground",
            )])
            .undo([InstallDriver]),
        fault("DriverUnavailable", "No pod of the controller is ready")
            .plant([
                Behave(|it| it.leave_pods_pending = true),
                replace_controllers(),
            ])
            .undo([Behave(|it| it.leave_pods_pending = false), AwaitDriver]),
        fault("DriverPodsStale", &site.role_arn)
            .plant([
                Behave(|it| it.bare_pods = 2),
                replace_controllers(),
                AwaitDriver,
            ])
            .stops_claims("efs-sc", "DriverPodsStale")
            .undo([Cure, AwaitDriver]),
        fault("DriverHasNoRole", "neither a role annotation")
            .plant([annotate("")])
            .undo([annotate(&site.role_arn)]),
        fault("DriverPodsStale", "role/typo")
            .and("RoleNotFound")
            .plant([annotate("arn:aws:iam::123456789012:role/typo")])
            .undo([annotate(&site.role_arn)]),
        fault("ClaimsShareData", "--extra-create-metadata")
            .object(site::class("bad", &site.file_system, by_claim))
            .plant(run_with("csi-provisioner", &["--v=2"]))
            .undo(run_with("csi-provisioner", &["--extra-create-metadata"])),
    ]
}

fn trust(site: &Site, document: String) -> Act {
    Aws(
        "iam:UpdateAssumeRolePolicy",
        json!({"RoleName": site.role(), "PolicyDocument": document}),
    )
}

fn of_trust(site: &Site) -> Vec<Case> {
    let provider = &site.provider;
    let untrusting = |document| {
        fault("RoleNotTrusting", "kube-system/efs-csi-controller-sa")
            .plant([trust(site, document)])
            .stops_claims("efs-sc", "RoleNotTrusting")
            .undo([Cure])
    };
    let audience = json!({"OpenIDConnectProviderArn": provider, "ClientID": "sts.amazonaws.com"});
    vec![
        untrusting(site::trust(provider, "StringEquals")),
        untrusting(site::trust(&format!("{provider}OLD"), "StringLike")),
        fault("OidcAudienceMissing", "sts.amazonaws.com")
            .plant([Aws("iam:RemoveClientIDFromOpenIDConnectProvider", audience)])
            .undo([Cure]),
        fault("OidcProviderMissing", "no OIDC provider")
            .plant([Aws(
                "iam:DeleteOpenIDConnectProvider",
                json!({"OpenIDConnectProviderArn": provider}),
            )])
            .stops_claims("efs-sc", "OidcProviderMissing")
            .undo([Cure]),
    ]
}

async fn of_permissions(site: &Site) -> Vec<Case> {
    let only = |effect, actions: &[&str]| {
        let actions = actions.iter().map(|it| format!("elasticfilesystem:{it}"));
        policy(json!([{"Effect": effect, "Action": Vec::from_iter(actions), "Resource": "*"}]))
    };
    let inline = |document| {
        Aws(
            "iam:PutRolePolicy",
            json!({"RoleName": site.role(), "PolicyName": "own", "PolicyDocument": document}),
        )
    };
    let on_its_tag = |action, key| {
        json!({
            "Effect": "Allow", "Action": format!("elasticfilesystem:{action}"), "Resource": "*",
            "Condition": {"StringLike": {format!("{key}/efs.csi.aws.com/cluster"): "true"}},
        })
    };
    let remove_inline = Aws(
        "iam:DeleteRolePolicy",
        json!({"RoleName": site.role(), "PolicyName": "own"}),
    );
    let detach = Aws(
        "iam:DetachRolePolicy",
        json!({"RoleName": site.role(), "PolicyArn": DRIVER_POLICY}),
    );
    let boundary = only("Allow", &["Describe*", "TagResource"]);
    let boundary = site.world.boundary_by_hand(&boundary).await;
    let bound = json!({"RoleName": site.role(), "PermissionsBoundary": boundary});
    let lacks = |mentions| {
        fault("RoleLacksPermission", mentions).stops_claims("efs-sc", "RoleLacksPermission")
    };
    vec![
        lacks("DescribeAccessPoints")
            .plant([detach.clone()])
            .undo([Cure]),
        // A copy of the driver's policy from before tagging on creation needed a right of its own.
        lacks("may not elasticfilesystem:TagResource,")
            .plant([
                detach,
                inline(policy(json!([
                    {"Effect": "Allow", "Action": "elasticfilesystem:Describe*", "Resource": "*"},
                    on_its_tag("CreateAccessPoint", "aws:RequestTag"),
                    on_its_tag("DeleteAccessPoint", "aws:ResourceTag"),
                ]))),
            ])
            .undo([Cure, remove_inline.clone()]),
        lacks("may not elasticfilesystem:CreateAccessPoint,")
            .plant([inline(only("Deny", &["CreateAccessPoint"]))])
            .undo([remove_inline]),
        lacks("CreateAccessPoint and elasticfilesystem:DeleteAccessPoint")
            .plant([Aws("iam:PutRolePermissionsBoundary", bound)])
            .undo([Aws(
                "iam:DeleteRolePermissionsBoundary",
                json!({"RoleName": site.role()}),
            )]),
        // The tags stay, so the walk's last claim proves the cure. One of them would end a careless quote.
        fault("DriverTagsRefused", "cost centre and it's;exit")
            .plant(run_with(
                "efs-plugin",
                &[r"--tags=cost\ centre:7 it's;exit:1"],
            ))
            .plant([Behave(|it| {
                it.driver_tags = [("cost centre".into(), "7".into())].into()
            })])
            .stops_claims("efs-sc", "DriverTagsRefused")
            .undo([Cure]),
    ]
}

/// An association beats the annotation, and needs both actions in the trust policy.
fn of_pod_identity(site: &Site) -> Case {
    let association = json!({
        "clusterName": "demo", "namespace": "kube-system",
        "serviceAccount": "efs-csi-controller-sa", "roleArn": site.role_arn,
    });
    let half_trusting = policy(
        json!([{"Effect": "Allow", "Principal": {"Service": "pods.eks.amazonaws.com"}, "Action": "sts:AssumeRole"}]),
    );
    fault("RoleNotTrusting", "efs-csi-controller-sa")
        .plant([
            trust(site, trust_in_pods()),
            Aws("eks:CreatePodIdentityAssociation", association),
            trust(site, half_trusting),
            replace_controllers(),
            AwaitDriver,
        ])
        .stops_claims("efs-sc", "RoleNotTrusting")
        .undo([Cure])
}
