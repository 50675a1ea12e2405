//! What Argo CD and Flux make of an object, and the examples for them. Only Argo CD runs here.

mod argo_cd;
mod examples;
mod health;

use futures::{StreamExt, TryStreamExt};
use kube::api::WatchEvent;

use self::health::{Kstatus, argo_health, kstatus};
use crate::support::*;

/// Asserts kstatus's verdict and that the Argo CD check agrees. Gives the check's message.
async fn assert_judged(object: &Value, expected: Kstatus) -> String {
    assert_eq!(kstatus(object), expected, "{object:#}");
    let health = argo_health(object).await;
    assert_eq!(health.status, expected.in_argo_cd(), "{object:#}");
    health.message
}

async fn shared(world: &World) -> Value {
    json!(world.object("shared").await.unwrap())
}

#[tokio::test]
async fn an_object_that_the_operator_has_not_seen_is_never_healthy() {
    let mut world = World::setup().stopped().start().await;
    world.apply_spec("shared", "").await;
    assert_judged(&shared(&world).await, Kstatus::InProgress).await;

    world.operator.start().await.unwrap();
    world.ready("shared").await;
    assert_judged(&shared(&world).await, Kstatus::Current).await;

    world.operator.kill();
    world.apply_spec("shared", "tags: {team: data}").await;
    let stale = world.status("shared").await;
    assert_eq!(stale.condition("Ready").unwrap().status, "True");
    assert_judged(&shared(&world).await, Kstatus::InProgress).await;

    world.operator.restart().await.unwrap();
    world.ready("shared").await;
    assert_judged(&shared(&world).await, Kstatus::Current).await;
}

#[tokio::test]
async fn both_tools_follow_an_object_through_its_life() {
    let world = World::standard().await;
    let objects = world.efs_storages();
    let start = objects
        .list(&Default::default())
        .await
        .unwrap()
        .metadata
        .resource_version;
    let changes = objects
        .watch(&Default::default(), &start.unwrap())
        .await
        .unwrap();

    world.apply_spec("shared", "deletionPolicy: Delete").await;
    world.ready("shared").await;
    world.bind_claim("uploads", "shared").await;

    let denial = Fault::deny().on("efs:TagResource");
    let denial = world.aws().inject(denial).await.unwrap();
    world
        .apply_spec("shared", "{deletionPolicy: Delete, tags: {team: data}}")
        .await;
    world
        .until_status("shared", "Stalled", |it| it.condition("Stalled").is_some())
        .await;
    let message = assert_judged(&shared(&world).await, Kstatus::Failed).await;
    assert!(
        message.contains("elasticfilesystem:TagResource"),
        "{message}"
    );
    world.aws().clear_fault(&denial).await.unwrap();
    world.ready("shared").await;

    world.delete("shared").await;
    world.condition("shared", "Ready", "InUse").await;
    world
        .apply_spec("shared", "{deletionPolicy: Retain, tags: {team: data}}")
        .await;
    world.gone("shared").await;

    let mut changes = changes.boxed();
    let mut stages = Vec::new();
    while let Some(WatchEvent::Added(object) | WatchEvent::Modified(object)) =
        changes.try_next().await.unwrap()
    {
        let object = json!(object);
        assert_judged(&object, kstatus(&object)).await;
        stages.push(kstatus(&object));
    }
    stages.dedup();
    // Recovery from the denial may pass through InProgress.
    use Kstatus::{Current, Failed, InProgress, Terminating};
    assert!(
        matches!(
            stages[..],
            [
                InProgress,
                Current,
                InProgress,
                Failed,
                Current,
                Terminating
            ] | [
                InProgress,
                Current,
                InProgress,
                Failed,
                InProgress,
                Current,
                Terminating
            ]
        ),
        "{stages:?}"
    );
}

#[tokio::test]
async fn applying_again_after_every_reconcile_changes_nothing() {
    // Spellings that the operator reads as something else, and the marks by which the tools track objects.
    let manifest = "
apiVersion: efs-operator.io/v1alpha1
kind: EfsStorage
metadata:
  name: shared
  labels: {app.kubernetes.io/instance: tracked, kustomize.toolkit.fluxcd.io/name: tracked}
  annotations: {argocd.argoproj.io/tracking-id: 'tracked:efs-operator.io/EfsStorage:/shared'}
spec:
  fileSystem:
  tags: {}
  network: {allow: {cidrs: [192.168.1.1/16]}}
  storageClasses: [{name: efs, basePath: data/}]
  volumes: [{name: data, owner: {uid: 1000, gid: 1000}, claims: [{namespace: default, name: data}]}]
";
    let world = World::standard().await;
    // Without --force-conflicts, so that a conflict fails.
    let sync = async || {
        let mut kubectl = world.kubectl().unwrap();
        kubectl.args([
            "apply",
            "--server-side",
            "--field-manager=gitops",
            "--filename=-",
        ]);
        run(kubectl, manifest).await.success();
    };
    let ready = async || {
        sync().await;
        kstatus(&shared(&world).await) == Kstatus::Current
    };
    world.until("shared to be ready", ready).await;
    world.assert_claim_works("default", "data").await;
    world.assert_quiet().await;

    let before = shared(&world).await;
    sync().await;
    world.assert_quiet().await;
    let after = shared(&world).await;
    assert_eq!(after["metadata"]["generation"], 1);
    assert_eq!(
        (&before["spec"], &before["status"]),
        (&after["spec"], &after["status"])
    );
    for owner in after["metadata"]["managedFields"].as_array().unwrap() {
        assert!(
            owner["manager"] == "gitops" || owner["fieldsV1"]["f:spec"].is_null(),
            "{owner:#}"
        );
    }

    // A child that carried a tracking mark would be pruned.
    let children = [
        "get",
        "storageclass,pv,pvc",
        "--selector=efs-operator.io/storage=shared",
        "--output=json",
    ];
    let children = world.run_kubectl(&children).await.json();
    assert_eq!(children["items"].as_array().unwrap().len(), 3);
    assert!(!children.to_string().contains("tracked"), "{children:#}");
}
