//! A claim that cannot be served gets one Event with the cure, and holds up nothing else.

use super::*;

#[tokio::test]
async fn bad_claims_get_one_event_each_and_delay_no_other() {
    let mut world = World::setup().fargate().without_driver().start().await;
    world
        .install_driver_pieces(&Driver::default(), &[Piece::CsiDriver])
        .await
        .unwrap();
    let spec = "
        storageClasses:
          - {name: shared, provisioner: Operator, subPathPattern: '${.PV.name}/${.PVC.name}', basePath: /}
          - {name: fixed, provisioner: Operator, owner: {uid: 1, gid: 1}}
          - {name: late, provisioner: Operator, volumeBindingMode: WaitForFirstConsumer}";
    world.apply_spec("shared", spec).await;
    world.ready("shared").await;
    let by_hand = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "by-hand"},
        "provisioner": "efs-operator.io/access-point", "parameters": world.storage_class("shared").await.unwrap().parameters,
    });
    world.apply(&by_hand).await.unwrap();

    let spec = |spec: Value| json!({"spec": spec});
    let cases = [
        (
            "block",
            "shared",
            spec(json!({"volumeMode": "Block"})),
            "volumeMode: Block. Leave that out",
        ),
        (
            "selector",
            "shared",
            spec(json!({"selector": {"matchLabels": {"a": "b"}}})),
            "a selector. Leave that out",
        ),
        (
            "clone",
            "shared",
            spec(json!({"dataSource": {"kind": "PersistentVolumeClaim", "name": "good"}})),
            "a data source. Leave that out",
        ),
        ("root", "shared", owned_by("0:0"), r#"such as "26:26""#),
        (
            "named",
            "shared",
            owned_by(&"postgres".repeat(9000)),
            r#"such as "26:26""#,
        ),
        (
            "overruled",
            "fixed",
            owned_by("26:26"),
            "Remove the claim's annotation",
        ),
        (
            "a-name-that-is-far-too-long",
            "shared",
            json!({}),
            "Shorten the claim's name",
        ),
        (
            "waiting",
            "late",
            json!({}),
            "volumeBindingMode to Immediate",
        ),
        (
            "unkept",
            "by-hand",
            json!({}),
            "No EfsStorage keeps the class",
        ),
    ];
    for (name, class, change, _) in &cases {
        world.request("default", name, class, change.clone()).await;
    }
    world.bind_claim("good", "shared").await;
    for (name, _, _, cure) in &cases {
        world.event(name, cure).await;
    }
    let (_, metrics) = world.operator.get("/metrics").await.unwrap();
    assert_mentions(
        &metrics,
        &[
            r#"provisioning_stuck{kind="claim",reason="OwnerInvalid"} 3"#,
            "volumes_provisioned_total 1",
        ],
    );
    let report = world
        .cli(&["doctor", "-n", "default", "pvc/overruled"])
        .await;
    assert_mentions(&report.stdout, &["gives every volume the owner 1:1"]);

    world.operator.restart().await.unwrap();
    world
        .request("default", "root", "shared", owned_by("5:6"))
        .await;
    assert_eq!(gid(&world.access_point_of("default", "root").await), 6);
    world.resyncs(1).await;
    world.assert_quiet().await;
    for (name, ..) in &cases {
        let mut events = world.events(name).await;
        events.retain(|it| it.type_.as_deref() == Some("Warning"));
        assert_eq!(events.len(), 1, "{events:#?}");
    }
    assert_eq!(world.access_points().await.len(), 2);
    world.ready("shared").await;
}

#[tokio::test]
async fn a_full_range_or_quota_holds_a_claim_only_until_there_is_room() {
    let world = World::standard().await;
    let spec = "
        storageClasses:
          - {name: shared, provisioner: Operator, gidRange: {start: 1000, end: 1001}}
          - {name: drivers, gidRange: {start: 1000, end: 1001}}";
    world.apply_spec("shared", spec).await;
    world.ready("shared").await;
    world.bind_claim("first", "shared").await;
    world.bind_claim("second", "drivers").await;
    world.request("default", "third", "shared", json!({})).await;
    world.event("third", "Widen its gidRange").await;
    world
        .request("default", "owned", "shared", owned_by("26:26"))
        .await;
    world.assert_claim_works("default", "owned").await;
    world.delete_claim("default", "first").await;
    assert_eq!(gid(&world.access_point_of("default", "third").await), 1001);

    world
        .aws()
        .settings(json!({"quotas": {"access_points": 3}}))
        .await
        .unwrap();
    world
        .request("default", "over", "shared", owned_by("27:27"))
        .await;
    world.event("over", "raise that quota").await;
    world.delete_claim("default", "third").await;
    world.assert_claim_works("default", "over").await;
    world.ready("shared").await;
}
