//! Which subnets get a mount target.

use std::collections::BTreeMap;

use crate::support::*;

/// The subnet of each mount target, in the order of the zones.
async fn subnets_in_use(world: &World, name: &str) -> Vec<String> {
    let targets = world.file_system(name).await.mount_targets.into_iter();
    let by_zone: BTreeMap<_, _> = targets
        .map(|it| (it.availability_zone_name, it.subnet_id))
        .collect();
    by_zone.into_values().collect()
}

fn private_subnets(world: &World) -> [&str; 3] {
    [0, 1, 2].map(|index| world.cluster().subnets[index].id.as_str())
}

#[tokio::test]
async fn each_zone_gets_one_target_in_its_private_subnet_and_so_does_a_new_zone() {
    let world = World::standard().await;
    let [a, b, c] = private_subnets(&world);
    let mut public = Vec::new();
    for (zone, cidr) in [
        ("a", "10.0.16.0/20"),
        ("b", "10.0.32.0/20"),
        ("c", "10.0.48.0/20"),
        ("d", "10.0.64.0/20"),
    ] {
        public.push(NewSubnet {
            public: true,
            ..NewSubnet::new(zone, cidr)
        });
    }
    let public_d = public.pop().unwrap();
    let public_a = world.subnet_by_hand(public.remove(0)).await.id;
    for subnet in public {
        world.subnet_by_hand(subnet).await;
    }
    world.apply_spec("shared", "").await;
    let named = format!("network: {{subnets: {{ids: [{public_a}, {a}, {b}, {c}]}}}}");
    world.apply_spec("named", &named).await;
    for name in ["shared", "named"] {
        world.ready(name).await;
        assert_eq!(subnets_in_use(&world, name).await, [a, b, c]);
        world.bind_claim(name, name).await;
    }

    let mark = world.mark().await;
    let d = world
        .subnet_by_hand(NewSubnet::new("d", "10.0.3.0/24"))
        .await;
    world.subnet_by_hand(public_d).await;
    world.add_node("node-d", &d, Compute::Ec2).await.unwrap();
    let everywhere = async || world.nodes_that_mount("shared").await.len() == 4;
    world.until("the new node to mount", everywhere).await;
    assert_eq!(subnets_in_use(&world, "shared").await, [a, b, c, &d.id]);
    world
        .until_status("shared", "four zones", |it| {
            it.zones.as_deref() == Some("4/4")
        })
        .await;
    let warning = world.warning("named", "ZoneUncovered").await;
    assert_mentions(&warning.message, &["eu-west-1d", "network.subnets"]);
    world.ready("named").await;

    // Narrowing the spec must not take a mount target from the pods that use it.
    world
        .apply_spec(
            "named",
            &format!("network: {{subnets: {{ids: [{public_a}, {b}]}}}}"),
        )
        .await;
    let warning = world.warning("named", "MountTargetDiffers").await;
    assert_mentions(&warning.message, &[a, c]);
    assert_eq!(subnets_in_use(&world, "named").await, [a, b, c]);
    world.assert_quiet().await;

    let since = world.since(&mark).await;
    assert_eq!(since.written_operations(), ["CreateMountTarget"]);
    let activity = world.activity().await;
    activity.assert_no_call(|call| call.outcome == "MountTargetConflict");
}

#[tokio::test]
async fn a_full_subnet_holds_up_only_its_own_zone_and_only_until_it_has_room() {
    let world = World::standard().await;
    let [a, b, c] = private_subnets(&world);
    let second = world
        .subnet_by_hand(NewSubnet::new("a", "10.0.4.0/24"))
        .await
        .id;
    for full in [a, b] {
        world.aws().set_free_addresses(full, 0).await.unwrap();
    }
    world.apply_spec("shared", "").await;
    world
        .until_status("shared", "two zones", |it| {
            it.zones.as_deref() == Some("2/3")
        })
        .await;
    let network = world
        .condition("shared", "NetworkReady", "NoUsableSubnet")
        .await;
    assert_eq!(network.status, "False");
    assert_mentions(&network.message, &[b, "eu-west-1b"]);
    assert_eq!(subnets_in_use(&world, "shared").await, [&second, c]);

    world.aws().set_free_addresses(b, 10).await.unwrap();
    world.ready("shared").await;
    assert_eq!(subnets_in_use(&world, "shared").await, [&second, b, c]);
    world.assert_class_works("shared").await;
}

#[tokio::test]
async fn local_zone_and_outposts_subnets_are_skipped_unless_named() {
    let world = World::standard().await;
    let [a, b, c] = private_subnets(&world);
    let local = world
        .subnet_by_hand(NewSubnet::new("-lcl-1a", "10.0.16.0/20"))
        .await
        .id;
    let on_outpost = |zone, cidr| NewSubnet {
        outpost: true,
        ..NewSubnet::new(zone, cidr)
    };
    world.subnet_by_hand(on_outpost("a", "10.0.32.0/20")).await;
    let outpost = world
        .subnet_by_hand(on_outpost("d", "10.0.48.0/20"))
        .await
        .id;
    let unmatched = "network: {subnets: {matchTags: {tier: Private}}}";
    world.apply_spec("shared", unmatched).await;
    let words = ["\"tier=Private\"", "matchTags"];
    world
        .assert_reports("shared", "Stalled", "NoUsableSubnet", &words)
        .await;

    world.apply_spec("shared", "").await;
    assert_eq!(world.ready("shared").await.warnings, []);
    assert_eq!(subnets_in_use(&world, "shared").await, [a, b, c]);
    world.assert_quiet().await;

    for (subnet, why) in [(&local, "Local Zone"), (&outpost, "Outpost")] {
        let spec = format!("network: {{subnets: {{ids: [{a}, {b}, {c}, {subnet}]}}}}");
        world.apply_spec("shared", &spec).await;
        let stalled = world.condition("shared", "Stalled", "NoUsableSubnet").await;
        assert_mentions(&stalled.message, &[subnet, why]);
    }
    world.apply_spec("shared", "{}").await;
    world.ready("shared").await;
    world.activity().await.assert_no_call(|call| {
        call.operation == "CreateMountTarget"
            && [a, b, c].iter().all(|id| call.params["SubnetId"] != *id)
    });
}

#[tokio::test]
async fn an_ipv6_cluster_gets_ipv6_mount_targets() {
    let world = World::setup().ipv6().start().await;
    let only_ipv6 = world
        .subnet_by_hand(NewSubnet {
            cidr: None,
            ipv6: true,
            ..NewSubnet::new("d", "")
        })
        .await;
    world
        .add_node("node-d", &only_ipv6, Compute::Ec2)
        .await
        .unwrap();
    world.apply_spec("shared", "").await;
    world.ready("shared").await;
    world.assert_class_works("shared").await;
    world
        .apply_spec("shared", "network: {allow: {vpc: true}}")
        .await;
    world.ready("shared").await;
    let targets = world.file_system("shared").await.mount_targets;
    assert!(targets.len() == 4 && targets.iter().all(|target| target.ipv6_address.is_some()));
    assert!(
        targets
            .iter()
            .all(|target| target.ip_address.is_some() != (target.subnet_id == only_ipv6.id))
    );
    assert!(
        world
            .security_group("shared")
            .await
            .admits()
            .iter()
            .any(|cidr| cidr.contains(':'))
    );
    world.assert_class_works("shared").await;

    world
        .apply_spec(
            "shared",
            "network: {ipAddressType: IPv4, allow: {vpc: true}}",
        )
        .await;
    world.warning("shared", "MountTargetDiffers").await;
    world.assert_quiet().await;
}
