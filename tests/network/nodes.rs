//! `network.allow.nodes`: every kind of node is admitted, and nothing else.

use crate::support::*;

#[tokio::test]
async fn the_empty_spec_admits_only_nodes_and_only_through_access_points() {
    let world = World::standard().await;
    let cluster_group = world.cluster().cluster_security_group_id.as_str();
    for spec in ["", "network: {allow: {clusterSecurityGroup: true}}"] {
        world.apply_spec("shared", spec).await;
        assert_eq!(world.ready("shared").await.warnings, []);
        assert_eq!(
            world.security_group("shared").await.admits(),
            [cluster_group]
        );
        world.assert_class_works("shared").await;
        world.assert_closed("shared").await;
    }

    let node = world.nodes().await.unwrap().remove(0);
    let id = world.file_system("shared").await.file_system_id;
    let mut as_administrator = world.mount_attempt(&id, &node).await.unwrap();
    world.role_by_hand("admin", &trust_in_pods()).await;
    let rights =
        json!({"RoleName": "admin", "PolicyName": "all", "PolicyDocument": allow_everything()});
    world.by_hand("iam:PutRolePolicy", rights).await;
    as_administrator.role = Some("admin".to_owned());
    assert_eq!(
        world.aws().can_mount(&as_administrator).await.unwrap(),
        Ok(())
    );

    let open = "{network: {allow: {vpc: true}}, fileSystem: {policy: {anonymousMounts: Any}}}";
    world.apply_spec("shared", open).await;
    world.ready("shared").await;
    world.until_admits("shared", &["10.0.0.0/16"]).await;
    let stranger = world.mount_attempt_of_stranger(&id).await.unwrap();
    assert_eq!(world.aws().can_mount(&stranger).await.unwrap(), Ok(()));
}

#[tokio::test]
async fn a_node_is_admitted_as_it_joins_however_it_was_made() {
    // No resync comes within the test.
    let world = World::setup()
        .flags(&["--resync-interval", "1h"])
        .start()
        .await;
    let (cluster, subnets) = (
        world.cluster().cluster_security_group_id.as_str(),
        &world.cluster().subnets,
    );
    let karpenter = &world.group_by_hand("karpenter").await;
    world
        .tag_by_hand(karpenter, "karpenter.sh/discovery", "demo")
        .await;
    // Fargate mounts no volume that this driver provisions.
    let spec = "volumes: [{name: data, owner: {uid: 1, gid: 1}, claims: [{namespace: default, name: data}]}]";
    world.apply_spec("shared", spec).await;
    world.ready("shared").await;
    world.until_admits("shared", &[cluster, karpenter]).await;

    let module = &world.node_group_by_hand("module").await;
    let auto_mode = &world.node_group_by_hand("node-class").await;
    let fargate = &world.node_group_by_hand("pods").await;
    let anyone = &world.group_by_hand("ssh").await;
    for (name, compute, groups) in [
        ("karpenter", Compute::Ec2, vec![karpenter.as_str()]),
        ("module", Compute::Ec2, vec![module, anyone]),
        ("auto", Compute::AutoMode, vec![auto_mode]),
        ("fargate", Compute::Fargate, vec![fargate]),
    ] {
        world
            .add_node_in(name, &subnets[0], compute, &groups)
            .await
            .unwrap();
        let mounts = async || world.mount("default", "data", name).await.unwrap() == Mount::Mounted;
        world.until(&format!("{name} to mount"), mounts).await;
    }
    world
        .until_admits("shared", &[cluster, karpenter, module, auto_mode, fargate])
        .await;
    world.assert_closed("shared").await;

    // A rule that nobody wants any more by the time EC2 shows it goes only at a resync.
    world.aws().set_duration("new_visible", 0.0).await.unwrap();
    world
        .add_node_in("untagged", &subnets[1], Compute::Ec2, &[anyone])
        .await
        .unwrap();
    let words = ["untagged", "10.0.1.0/24", "kubernetes.io/cluster/demo"];
    world.assert_warns("shared", "SubnetAdmitted", &words).await;
    let mounts =
        async || world.mount("default", "data", "untagged").await.unwrap() == Mount::Mounted;
    world.until("the untagged node to mount", mounts).await;
    world.remove_node("untagged").await.unwrap();
    world.warning_clears("shared", "SubnetAdmitted").await;
    world
        .until_admits("shared", &[cluster, karpenter, module, auto_mode, fargate])
        .await;
}

#[tokio::test]
async fn a_node_groups_rule_lapses_with_its_last_interface_so_that_it_can_be_deleted() {
    let mut world = World::setup().stopped().start().await;
    let (cluster, subnet) = (
        world.cluster().cluster_security_group_id.clone(),
        world.cluster().subnets[0].clone(),
    );
    let shared = &world.node_group_by_hand("shared-nodes").await;
    let late = &world.node_group_by_hand("late").await;
    for name in ["eksctl-1", "eksctl-2"] {
        let own = world.node_group_by_hand(name).await;
        world
            .add_node_in(name, &subnet, Compute::Ec2, &[&own, shared])
            .await
            .unwrap();
    }
    world
        .add_node_in("late", &subnet, Compute::Ec2, &[late])
        .await
        .unwrap();
    let booting = json!({"SubnetId": subnet.id, "Groups": [shared]});
    let booting = world.by_hand("ec2:CreateNetworkInterface", booting).await;
    world.operator.start().await.unwrap();
    world.apply_spec("shared", "").await;
    world.ready("shared").await;
    world
        .until_admits("shared", &[&cluster, shared, late])
        .await;

    world.remove_node("eksctl-1").await.unwrap();
    world.remove_node("eksctl-2").await.unwrap();
    world.resyncs(2).await.assert_no_aws_write();
    let interface =
        json!({"NetworkInterfaceId": booting["NetworkInterface"]["NetworkInterfaceId"]});
    world.by_hand("ec2:DeleteNetworkInterface", interface).await;
    world.until_admits("shared", &[&cluster, late]).await;
    world
        .by_hand("ec2:DeleteSecurityGroup", json!({"GroupId": shared}))
        .await;

    // As in `terraform destroy`, the operator goes with the nodes, and before their group.
    world.operator.kill();
    world.remove_node("late").await.unwrap();
    let shown = world.cli(&["teardown", "--yes"]).await.success();
    assert_mentions(
        &shown,
        &[
            "which still exists",
            &format!("no node has {late} any more"),
        ],
    );
    world
        .by_hand("ec2:DeleteSecurityGroup", json!({"GroupId": late}))
        .await;
    assert_eq!(world.security_group("shared").await.admits(), [&cluster]);
    assert_eq!(world.file_system("shared").await.mount_targets.len(), 3);
}

#[tokio::test]
async fn a_failed_look_at_the_nodes_neither_closes_a_rule_nor_makes_it_ready() {
    let world = World::standard().await;
    let other = world.group_by_hand("other").await;
    world
        .apply_spec(
            "shared",
            &format!("network: {{allow: {{vpc: false, securityGroupIds: [{other}]}}}}"),
        )
        .await;
    world
        .condition("shared", "Stalled", "NodesNotAdmitted")
        .await;
    world
        .condition("shared", "StorageClassesReady", "Ready")
        .await;
    world.assert_quiet().await;
    let throttling = Fault::throttle()
        .on("ec2:DescribeNetworkInterfaces")
        .by("operator");
    let throttling = world.aws().inject(throttling).await.unwrap();
    let mark = world.mark().await;
    world
        .until("several reads to fail", async || {
            world.aws().hits(&throttling).await.unwrap() > 6
        })
        .await;
    assert!(
        world
            .since(&mark)
            .await
            .kubernetes_writes()
            .iter()
            .all(|it| it.kind == RequestKind::EventWrite)
    );
    world
        .condition("shared", "Stalled", "NodesNotAdmitted")
        .await;

    world.apply_spec("shared", "{}").await;
    world.condition("shared", "Ready", "Throttled").await;
    assert_eq!(world.security_group("shared").await.admits(), [&other]);
    world.aws().clear_faults().await.unwrap();
    world.ready("shared").await;
    world
        .until_admits("shared", &[&world.cluster().cluster_security_group_id])
        .await;
}

#[tokio::test]
async fn a_borrower_is_told_the_line_to_add_to_the_owners_spec() {
    let owner = World::standard().await;
    let guest = World::setup().beside(&owner, "guest", true).start().await;
    owner.apply_spec("shared", "").await;
    let id = owner.ready("shared").await.file_system_id.unwrap();
    guest
        .apply_spec("borrowed", &format!("fileSystem: {{id: {id}}}"))
        .await;
    let cure = guest
        .condition("borrowed", "Stalled", "NodesNotAdmitted")
        .await
        .message;
    assert_mentions(&cure, &["In the EfsStorage shared of the cluster demo"]);

    let line = cure.split('`').nth(1).unwrap();
    owner
        .apply_spec("shared", &format!("network: {{allow: {{{line}}}}}"))
        .await;
    guest.ready("borrowed").await;
    guest.assert_class_works("borrowed").await;
    owner.assert_class_works("shared").await;
    owner.assert_closed("shared").await;
}
