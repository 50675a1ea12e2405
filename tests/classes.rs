//! StorageClasses: their parameters, other people's classes, and the default mark.

use crate::support::*;

const BETA_MARK: &str = "storageclass.beta.kubernetes.io/is-default-class";

async fn class(world: &World, name: &str) -> StorageClass {
    world.storage_class(name).await.unwrap()
}

async fn is_marked(world: &World, name: &str, mark: &str) -> bool {
    class(world, name)
        .await
        .annotations()
        .get(mark)
        .is_some_and(|it| it == "true")
}

/// Binds a claim, and gives the root directory and the user of its access point.
async fn provision(world: &World, claim: &str, class: &str) -> (Value, Value) {
    let volume = json!(world.bind_claim(claim, class).await);
    world.assert_claim_works("default", claim).await;
    let handle = volume["spec"]["csi"]["volumeHandle"].as_str().unwrap();
    let mut all = world.file_system("shared").await.access_points.into_iter();
    let found = all
        .find(|it| handle.ends_with(&it.access_point_id))
        .unwrap();
    (found.root_directory, found.posix_user.unwrap())
}

#[tokio::test]
async fn ordinary_spellings_provision_what_they_say() {
    let world = World::standard().await;
    let spec = "
        storageClasses:
          - {name: ranged, basePath: data/, gidRange: {start: 1000, end: 2000}}
          - {name: root, basePath: /, directoryPerms: '0755', owner: {uid: 0, gid: 0}}";
    world.apply_spec("shared", spec).await;
    world.ready("shared").await;

    let (directory, user) = provision(&world, "first", "ranged").await;
    assert!(
        directory["Path"]
            .as_str()
            .unwrap()
            .starts_with("/data/pvc-"),
        "{directory}"
    );
    assert!(
        (1000..=2000).contains(&user["Gid"].as_u64().unwrap()),
        "{user}"
    );

    let (directory, user) = provision(&world, "second", "root").await;
    assert!(
        directory["Path"].as_str().unwrap().starts_with("/pvc-"),
        "{directory}"
    );
    let permissions = directory["CreationInfo"]["Permissions"].as_str().unwrap();
    assert_eq!(u32::from_str_radix(permissions, 8), Ok(0o755));
    assert_eq!([&user["Uid"], &user["Gid"]], [0, 0]);
    world.assert_quiet().await;
}

#[tokio::test]
async fn a_class_returns_when_the_operator_dies_between_deleting_and_creating_it() {
    let mut world = World::standard().await;
    world.apply_spec("shared", "").await;
    world.ready("shared").await;
    let volume = world.bind_claim("old", "shared").await;
    world.assert_quiet().await;

    world.operator.api.crash_at_write(1);
    world
        .apply_spec("shared", "storageClasses: [{name: shared, basePath: /new}]")
        .await;
    world
        .until("the crash", async || world.operator.api.has_crashed())
        .await;
    assert_eq!(world.storage_class("shared").await, None);
    world.operator.restart().await.unwrap();

    world.ready("shared").await;
    let (directory, _) = provision(&world, "new", "shared").await;
    assert!(
        directory["Path"].as_str().unwrap().starts_with("/new/"),
        "{directory}"
    );
    let after = world.bound_volume("default", "old").await.unwrap().unwrap();
    assert_eq!((after.uid(), after.spec), (volume.uid(), volume.spec));
    world.assert_claim_works("default", "old").await;
}

#[tokio::test]
async fn a_hand_made_class_is_taken_over_only_if_it_means_the_same() {
    let world = World::standard().await;
    world.apply_spec("shared", "").await;
    let id = world.ready("shared").await.file_system_id.unwrap();
    let elsewhere = "fs-0123456789abcdef0";
    let mut before = Vec::new();
    for (name, file_system, policy) in [
        ("elsewhere", elsewhere, "Delete"),
        ("retains", &id, "Retain"),
        ("same", &id, "Delete"),
    ] {
        let by_hand = json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name},
            "provisioner": "efs.csi.aws.com", "reclaimPolicy": policy,
            "parameters": {
                "provisioningMode": "efs-ap", "fileSystemId": file_system,
                "basePath": "dynamic_provisioning/", "directoryPerms": "0700",
            },
        });
        world.apply(&by_hand).await.unwrap();
        before.push(class(&world, name).await);
    }

    for (name, differences) in [
        ("elsewhere", ["fileSystemId", elsewhere]),
        ("retains", ["reclaimPolicy", "Retain"]),
    ] {
        world
            .apply_spec("shared", &format!("storageClasses: [{{name: {name}}}]"))
            .await;
        let stalled = world
            .condition("shared", "Stalled", "StorageClassConflict")
            .await;
        assert_mentions(&stalled.message, &differences);
        assert!(!stalled.message.contains("basePath"), "{}", stalled.message);
    }

    world
        .apply_spec("shared", "storageClasses: [{name: same}]")
        .await;
    world.ready("shared").await;
    let taken = class(&world, "same").await;
    assert_eq!(
        (taken.uid(), &taken.parameters),
        (before[2].uid(), &before[2].parameters)
    );
    assert_eq!(taken.labels()["efs-operator.io/storage"], "shared");
    world.assert_class_works("same").await;
    world.assert_quiet().await;

    world.delete_and_wait("shared").await;
    assert_eq!(class(&world, "elsewhere").await, before[0]);
    assert_eq!(class(&world, "retains").await, before[1]);
}

#[tokio::test]
async fn another_default_class_is_demoted_once_and_restored_at_the_end() {
    let world = World::standard().await;
    world.default_class_by_hand(BETA_MARK).await;
    let original = class(&world, "gp2").await.metadata.annotations;
    let as_default = "storageClasses: [{name: efs, default: true}]";
    let assert_demoted = async || {
        world.apply_spec("shared", as_default).await;
        world.ready("shared").await;
        assert!(is_marked(&world, "efs", DEFAULT_MARK).await);
        assert!(!is_marked(&world, "gp2", BETA_MARK).await);
    };
    assert_demoted().await;
    world.create_claim("default", "plain", None).await.unwrap();
    world.assert_claim_works("default", "plain").await;

    world.default_class_by_hand(BETA_MARK).await;
    world
        .assert_warns("shared", "DefaultClassConflict", &["gp2"])
        .await;
    world.assert_quiet().await;
    assert!(is_marked(&world, "gp2", BETA_MARK).await);

    world
        .apply_spec("shared", "storageClasses: [{name: efs}]")
        .await;
    assert_eq!(world.ready("shared").await.warnings, []);
    assert!(!is_marked(&world, "efs", DEFAULT_MARK).await);
    assert_eq!(class(&world, "gp2").await.metadata.annotations, original);

    assert_demoted().await;
    world
        .apply_spec("younger", "storageClasses: [{name: rival, default: true}]")
        .await;
    world.ready("younger").await;
    world
        .assert_warns("younger", "DefaultClassConflict", &["shared"])
        .await;
    assert!(!is_marked(&world, "rival", DEFAULT_MARK).await);
    world.delete_and_wait("younger").await;
    assert!(!is_marked(&world, "gp2", BETA_MARK).await);
    world.delete_and_wait("shared").await;
    assert_eq!(class(&world, "gp2").await.metadata.annotations, original);
}

/// The class `efs`, once it is Ready with these fields.
async fn class_with(world: &World, fields: &str) -> StorageClass {
    let spec = format!("storageClasses: [{{name: efs, {fields}}}]");
    world.apply_spec("shared", &spec).await;
    world.ready("shared").await;
    class(world, "efs").await
}

#[tokio::test]
async fn every_field_converges_and_the_drivers_limits_are_told_in_advance() {
    let world = World::standard().await;
    let class = async |fields| class_with(&world, fields).await;
    let plain = class("").await;
    let edited =
        class("mountOptions: [noatime], labels: {team: data}, annotations: {note: hi}").await;
    assert_eq!(
        (edited.uid(), &edited.mount_options),
        (plain.uid(), &Some(vec!["noatime".to_owned()]))
    );
    assert_eq!(
        (
            edited.labels()["team"].as_str(),
            edited.annotations()["note"].as_str()
        ),
        ("data", "hi")
    );
    let unset = class("").await;
    assert_eq!(
        (unset.labels(), unset.annotations(), &unset.mount_options),
        (plain.labels(), plain.annotations(), &None)
    );

    let recreated = class("reclaimPolicy: Retain, subPathPattern: '${.PVC.namespace}/${.PVC.name}', extraParameters: {az: eu-west-1a}").await;
    assert_eq!(
        (
            recreated.reclaim_policy.unwrap(),
            &recreated.parameters.unwrap()["az"]
        ),
        ("Retain".to_owned(), &"eu-west-1a".to_owned())
    );
    world
        .assert_warns("shared", "SubPathLengthLimited", &["40 characters"])
        .await;
    world
        .bind_claim(&"n".repeat(40 - "default".len()), "efs")
        .await;

    a_gid_range_warns_before_it_is_full(&world).await;
}

async fn a_gid_range_warns_before_it_is_full(world: &World) {
    let narrow = class_with(world, "gidRange: {start: 1000, end: 1149}").await;
    let id = &narrow.parameters.unwrap()["fileSystemId"];
    let aws = world.aws();
    aws.settings(json!({"page_size": 40})).await.unwrap();
    aws.create_access_points(id, 1000..1134).await.unwrap();
    world.resyncs(2).await;
    assert_eq!(world.status("shared").await.warnings, []);
    aws.create_access_points(id, 1134..1135).await.unwrap();
    world.warning("shared", "GidRangeNearlyFull").await;
    aws.create_access_points(id, 1135..1150).await.unwrap();
    world.condition("shared", "Stalled", "GidRangeFull").await;

    class_with(world, "gidRange: {start: 1000, end: 7000000}").await;
    let [too_wide] = &world.status("shared").await.warnings[..] else {
        panic!("one warning")
    };
    assert_eq!(too_wide.reason, "GidRangeTooWide");
    assert_mentions(&too_wide.message, &["10,000"]);
    world.assert_class_works("efs").await;
}
