//! Who can reach the mount targets.

use crate::support::*;

#[tokio::test]
async fn the_rules_follow_the_vpc_and_the_spec() {
    let world = World::standard().await;
    world
        .apply_spec("shared", "network: {allow: {vpc: true}}")
        .await;
    world.ready("shared").await;
    world.bind_claim("data", "shared").await;

    let secondary = json!({"VpcId": world.cluster().vpc_id, "CidrBlock": "100.64.0.0/16"});
    world.by_hand("ec2:AssociateVpcCidrBlock", secondary).await;
    let subnet = world
        .subnet_by_hand(NewSubnet::new("a", "100.64.0.0/24"))
        .await;
    world
        .add_node("node-x", &subnet, Compute::Ec2)
        .await
        .unwrap();
    let everywhere = async || world.nodes_that_mount("data").await.len() == 4;
    world.until("the new node to mount", everywhere).await;
    assert_eq!(
        world.security_group("shared").await.admits(),
        ["10.0.0.0/16", "100.64.0.0/16"]
    );
    let activity = world.activity().await;
    activity.assert_no_call(|call| call.operation == "RevokeSecurityGroupIngress");

    let mark = world.mark().await;
    world
        .apply_spec(
            "shared",
            "network: {allow: {vpc: false, cidrs: [10.0.0.7/24]}}",
        )
        .await;
    world.ready("shared").await;
    assert_eq!(
        world.security_group("shared").await.admits(),
        ["10.0.0.0/24"]
    );
    assert_eq!(world.nodes_that_mount("data").await, ["node-a"]);
    let warning = world.warning("shared", "NodesNotAdmitted").await.message;
    assert_mentions(&warning, &["node-b", "node-c", "node-x"]);
    assert!(!warning.contains("node-a"), "{warning}");
    let since = world.since(&mark).await;
    assert_eq!(
        since.written_operations(),
        [
            "AuthorizeSecurityGroupIngress",
            "RevokeSecurityGroupIngress"
        ]
    );

    world
        .apply_spec(
            "shared",
            "network: {allow: {vpc: false, cidrs: [192.168.0.0/24]}}",
        )
        .await;
    let network = world
        .condition("shared", "NetworkReady", "NodesNotAdmitted")
        .await;
    assert_eq!(network.status, "False");
    assert_mentions(&network.message, &["network.allow"]);

    world.apply_spec("shared", "{}").await;
    assert_eq!(world.ready("shared").await.warnings, []);
    world.assert_claim_works("default", "data").await;
    world.assert_quiet().await;
}

#[tokio::test]
async fn a_vpc_without_dns_hostnames_is_reported_and_never_edited() {
    let world = World::standard().await;
    let set_hostnames = async |on: bool| {
        let request = json!({"VpcId": world.cluster().vpc_id, "EnableDnsHostnames": {"Value": on}});
        world.by_hand("ec2:ModifyVpcAttribute", request).await;
    };
    set_hostnames(false).await;
    world.apply_spec("shared", "").await;
    world.ready("shared").await;
    let warning = world.warning("shared", "VpcDnsDisabled").await;
    assert_mentions(
        &warning.message,
        &["enableDnsHostnames", &world.cluster().vpc_id],
    );
    world.event("shared", "VpcDnsDisabled").await;

    set_hostnames(true).await;
    world.warning_clears("shared", "VpcDnsDisabled").await;
    world.assert_class_works("shared").await;
    let activity = world.activity().await;
    activity.assert_no_call(|call| call.operation == "ModifyVpcAttribute");
}

#[tokio::test]
async fn subnets_are_chosen_by_tag_and_groups_are_swapped_both_ways() {
    let world = World::standard().await;
    let mut tagged = Vec::new();
    for (zone, cidr) in [
        ("a", "10.0.10.0/24"),
        ("b", "10.0.11.0/24"),
        ("c", "10.0.12.0/24"),
    ] {
        let tags = [("tier".to_owned(), "storage".to_owned())].into();
        tagged.push(
            world
                .subnet_by_hand(NewSubnet {
                    tags,
                    ..NewSubnet::new(zone, cidr)
                })
                .await
                .id,
        );
    }
    let list = &world.prefix_list_by_hand("10.0.0.0/22").await;
    let given = world.group_by_hand("given").await;
    world.admit_by_hand(&given, 2049, "10.0.0.0/16").await;
    let apply = async |network: &str| {
        world
            .apply_spec(
                "shared",
                &format!("network: {{subnets: {{matchTags: {{tier: storage}}}}, {network}}}"),
            )
            .await
    };
    let attached = async || {
        world
            .file_system("shared")
            .await
            .mount_targets
            .into_iter()
            .map(|target| target.security_groups)
            .collect::<Vec<_>>()
    };

    world
        .apply_spec("shared", "network: {subnets: {matchTags: {tier: typo}}}")
        .await;
    world.condition("shared", "Stalled", "NoUsableSubnet").await;
    apply(&format!("allow: {{vpc: false, prefixListIds: [{list}]}}")).await;
    assert_eq!(
        world
            .ready("shared")
            .await
            .mount_targets
            .into_iter()
            .map(|target| target.subnet_id)
            .collect::<Vec<_>>(),
        tagged
    );
    assert_eq!(world.security_group("shared").await.admits(), [list]);
    world.assert_class_works("shared").await;

    apply("allow: {vpc: false, prefixListIds: [pl-0000000000000dead]}").await;
    world
        .assert_reports(
            "shared",
            "Stalled",
            "Refused",
            &["pl-0000000000000dead", "network.allow"],
        )
        .await;
    assert_eq!(world.security_group("shared").await.admits(), [list]);
    apply(&format!(
        "allow: {{vpc: false, securityGroupIds: [{given}]}}"
    ))
    .await;
    world
        .condition("shared", "Stalled", "NodesNotAdmitted")
        .await;

    apply(&format!("securityGroupIds: [{given}]")).await;
    assert_eq!(world.ready("shared").await.security_group_id, None);
    assert_eq!(attached().await, [[given.as_str()]; 3]);
    apply("").await;
    let own = world.ready("shared").await.security_group_id.unwrap();
    assert_eq!(attached().await, [[own.as_str()]; 3]);
    assert_eq!(world.security_group("shared").await.group_id, own);
    world.assert_class_works("shared").await;
}
