//! Webhooks, LimitRanges and quotas have their say in what the operator writes.

use k8s_openapi::api::core::v1::ResourceQuota;
use kube::api::Patch;

use super::*;

const VOLUMES: &str =
    "volumes: [{name: data, owner: {uid: 1, gid: 1}, claims: [{namespace: default, name: data}]}]";

fn mutate(world: &World, resource: &str, path: &str, value: Value) {
    let patch = json!([{"op": "add", "path": path, "value": value}]);
    world.behave(|it| drop(it.mutations.insert(resource.to_owned(), patch)));
}

async fn assert_names(world: &World, part: &str, field: &str) {
    let names_it = |status: &EfsStorageStatus| {
        (status.condition(part)).is_some_and(|it| it.message.contains(field))
    };
    let status = world.until_status("shared", field, names_it).await;
    assert_eq!(status.condition(part).unwrap().reason, "ChangedByAdmission");
    assert_eq!(status.condition("Ready").unwrap().status, "False");
}

#[tokio::test]
async fn a_webhooks_change_is_accepted_or_named_and_never_fought() {
    let mut world = World::standard().await;
    world.install_mutating_webhook().await.unwrap();
    mutate(&world, "storageclasses", "/reclaimPolicy", json!("Retain"));
    mutate(
        &world,
        "persistentvolumes",
        "/spec/mountOptions",
        json!(["iam"]),
    );
    mutate(
        &world,
        "serviceaccounts",
        "/metadata/annotations",
        json!({}),
    );
    world.apply_spec("shared", VOLUMES).await;
    assert_names(&world, "StorageClassesReady", "reclaimPolicy").await;
    assert_names(&world, "VolumesReady", "spec.mountOptions").await;
    assert_names(&world, "DriverReady", "role-arn").await;
    world.operator.restart().await.unwrap();
    world.assert_quiet().await;
    world.assert_none::<StorageClass>().await;

    world.behave(|it| drop(it.mutations.remove("serviceaccounts")));
    mutate(
        &world,
        "persistentvolumeclaims",
        "/spec/storageClassName",
        json!("gp2"),
    );
    mutate(
        &world,
        "persistentvolumes",
        "/spec/mountOptions",
        json!(["noatime"]),
    );
    let agreeing = format!("{VOLUMES}\nstorageClasses: [{{name: shared, reclaimPolicy: Retain}}]");
    world.apply_spec("shared", &agreeing).await;
    assert_names(&world, "VolumesReady", "spec.storageClassName").await;
    mutate(
        &world,
        "persistentvolumeclaims",
        "/spec/resources/requests/storage",
        json!("3Gi"),
    );
    world.ready("shared").await;
    world.assert_claim_works("default", "data").await;

    let class = world.storage_class("shared").await.unwrap();
    world.apply_spec("shared", VOLUMES).await;
    assert_names(&world, "StorageClassesReady", "reclaimPolicy").await;
    world.assert_quiet().await;
    assert_eq!(world.storage_class("shared").await.as_ref(), Some(&class));

    // The API server refuses this successor.
    mutate(&world, "storageclasses", "/reclaimPolicy", json!("Shred"));
    world
        .apply_spec("shared", &format!("{VOLUMES}\ntags: {{try: again}}"))
        .await;
    world
        .assert_reports("shared", "Stalled", "Refused", &["Shred"])
        .await;
    assert_eq!(world.storage_class("shared").await, Some(class));
}

#[tokio::test]
async fn claims_fit_their_namespaces_and_wait_for_finished_pods() {
    let world = World::standard().await;
    for (namespace, limit, size) in [("large", "min", "5Gi"), ("small", "max", "100Mi")] {
        world.create_namespace(namespace).await.unwrap();
        let limits = json!([{"type": "PersistentVolumeClaim", limit: {"storage": size}}]);
        let metadata = json!({"namespace": namespace, "name": "sizes"});
        let range = json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": {"limits": limits}});
        world.apply(&range).await.unwrap();
    }
    // No controller keeps a quota's status here.
    let none = json!({"persistentvolumeclaims": "0"});
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"namespace": "small", "name": "full"}, "spec": {"hard": none}});
    world.apply(&quota).await.unwrap();
    let (quotas, params) = (
        world.namespaced::<ResourceQuota>("small"),
        Default::default(),
    );
    let full = Patch::Merge(json!({"status": {"hard": none, "used": none}}));
    quotas.patch_status("full", &params, &full).await.unwrap();

    let spec = |read_only: bool| {
        let claim = |namespace: &str, name: &str| json!({"namespace": namespace, "name": name, "readOnly": read_only});
        let mut claims = vec![claim("large", "a"), claim("small", "a")];
        claims.extend((0..20).map(|n| claim(&format!("absent-{n}"), "a")));
        let volume = json!({"name": "data", "owner": {"uid": 1, "gid": 1}, "claims": claims});
        format!("dynamicProvisioning: false\ndeletionPolicy: Delete\nvolumes: [{volume}]")
    };
    world.apply_spec("shared", &spec(false)).await;
    let words = ["small/a", "exceeded quota: full"];
    world
        .assert_reports("shared", "Stalled", "QuotaExceeded", &words)
        .await;
    quotas.delete("full", &Default::default()).await.unwrap();
    world.ready("shared").await;
    for (namespace, size) in [("large", "5Gi"), ("small", "100Mi")] {
        let volume = world.bound_volume(namespace, "a").await.unwrap().unwrap();
        assert_eq!(json!(volume.spec)["capacity"]["storage"], size);
    }
    let missing = world.warning("shared", "NamespaceMissing").await.message;
    assert_mentions(&missing, &["absent-0", "12 more"]);
    assert_eq!(missing.matches('.').count(), 1, "{missing}");

    world.run_pod("large", "job", "a").await;
    let finished = Patch::Merge(json!({"status": {"phase": "Succeeded"}}));
    let pods = world.namespaced::<Pod>("large");
    pods.patch_status("job", &params, &finished).await.unwrap();
    world.apply_spec("shared", &spec(true)).await;
    let names_the_pod = |status: &EfsStorageStatus| {
        let volumes = status.condition("VolumesReady").unwrap();
        volumes.reason == "VolumeInUse" && volumes.message.contains("job (finished)")
    };
    world
        .until_status("shared", "the pod's name", names_the_pod)
        .await;

    world.delete("shared").await;
    world
        .assert_reports("shared", "Stalled", "InUse", &["large/job"])
        .await;
    let claims = world.namespaced::<PersistentVolumeClaim>("large");
    assert_eq!(
        claims.get("a").await.unwrap().metadata.deletion_timestamp,
        None
    );
    world.delete_pod("large", "job").await;
    world.gone("shared").await;
}
