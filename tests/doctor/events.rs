//! The operator's Events on claims and pods.

use k8s_openapi::api::core::v1::Event;

use super::{Diagnosis, fields, site};
use crate::support::*;

const SPEC: &str = "
network: {allow: {vpc: false, cidrs: [10.0.0.0/23]}}
storageClasses: [{name: shared, gidRange: {start: 1000, end: 1001}}]
volumes: [{name: homes, owner: {uid: 7, gid: 7}, claims: [{namespace: default, name: homes}]}]";

/// The reasons of the operator's Events about a claim or a pod.
async fn explanations(world: &World, name: &str) -> Vec<String> {
    let is_ours = |it: &Event| it.reporting_component.as_deref() == Some("efs-operator");
    let events = world.events(name).await.into_iter().filter(is_ours);
    events.filter_map(|it| it.reason).collect()
}

async fn assert_explained(world: &World, name: &str, reason: &str, words: &[&str]) {
    let event = world.event(name, "efs-operator doctor -n default").await;
    assert_eq!(event.type_.as_deref(), Some("Warning"));
    assert_mentions(&event.message.unwrap(), words);
    assert_eq!(explanations(world, name).await, [reason]);
}

/// The sandbox mounts nothing, so this says what a kubelet would of a pod that uses the claim.
async fn fail_pod(world: &World, name: &str, claim: &str, reason: &str, message: &str) -> Value {
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name},
        "spec": {
            "nodeName": if ["foreign", "blocked"].contains(&name) { "node-c" } else { "node-a" },
            "containers": [{"name": "app", "image": "app"}],
            "volumes": [{"name": "files", "persistentVolumeClaim": {"claimName": claim}}],
        },
    });
    let uid = world.apply(&pod).await.unwrap().uid();
    let event = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": format!("{name}.1")},
        "involvedObject": {"kind": "Pod", "namespace": "default", "name": name, "uid": uid},
        "type": "Warning", "reason": reason, "message": message, "count": 1,
    });
    world.apply(&event).await.unwrap();
    event
}

async fn fail_mount(world: &World, name: &str, claim: &str, error: &str) -> Value {
    let bound = async || world.bound_volume("default", claim).await.unwrap();
    let volume = world
        .until_some("the claim to bind", bound)
        .await
        .name_any();
    let message = format!(
        "MountVolume.SetUp failed for volume {volume:?} : rpc error: Could not mount: {error}"
    );
    fail_pod(world, name, claim, "FailedMount", &message).await
}

#[tokio::test]
async fn a_failing_claim_or_pod_on_our_storage_gets_one_event() {
    let mut world = World::setup().without_driver().start().await;
    world.apply_spec("shared", SPEC).await;
    world
        .condition("shared", "StorageClassesReady", "Ready")
        .await;
    world
        .condition("shared", "DriverReady", "DriverNotInstalled")
        .await;
    world
        .create_claim("default", "early", Some("shared"))
        .await
        .unwrap();
    assert_explained(
        &world,
        "early",
        "DriverNotInstalled",
        &["reports DriverNotInstalled"],
    )
    .await;
    world
        .run_kubectl(&["delete", "pvc", "early"])
        .await
        .success();

    world.install_driver(&Driver::default()).await.unwrap();
    let id = world.ready("shared").await.file_system_id.unwrap();
    world.bind_claim("first", "shared").await;
    world.bind_claim("second", "shared").await;
    for (name, changes) in [
        ("theirs", json!({})),
        ("refused", json!({"directoryPerms": null})),
    ] {
        world.apply(&site::class(name, &id, changes)).await.unwrap();
        world
            .create_claim("default", name, Some(name))
            .await
            .unwrap();
        let outcome = world.first_outcome("default", name).await.unwrap();
        assert_eq!(outcome.is_ok(), name == "theirs");
    }
    world
        .create_claim("default", "third", Some("shared"))
        .await
        .unwrap();
    assert_explained(
        &world,
        "third",
        "GidRangeFull",
        &["Widen", "kubectl edit efs shared"],
    )
    .await;

    let reset = "mount.nfs4: Connection reset by peer";
    world.behave(|it| it.leave_pods_pending = true);
    fail_mount(&world, "foreign", "theirs", reset).await;
    let missing = "MountVolume.SetUp failed for volume \"config\" : configmap \"app\" not found";
    fail_pod(&world, "unrelated", "first", "FailedMount", missing).await;
    let mut repeat = fail_mount(&world, "blocked", "first", reset).await;
    assert_explained(
        &world,
        "blocked",
        "NodesNotAdmitted",
        &["node-c", "network.allow.nodes: true"],
    )
    .await;
    let sub_path =
        "Error: failed to create subPath directory for volumeMount \"files\" of container \"app\"";
    fail_mount(
        &world,
        "fixed",
        "homes",
        "access denied by server while mounting 127.0.0.1:/",
    )
    .await;
    fail_pod(&world, "notebook", "homes", "Failed", sub_path).await;
    assert_explained(&world, "fixed", "MountRefused", &["anonymousMounts: Any"]).await;
    assert_explained(
        &world,
        "notebook",
        "SubPathNotWritable",
        &["access point's user"],
    )
    .await;

    let diagnosis = Diagnosis::of(&world).await;
    let told = diagnosis.findings(|check| check == "recent events");
    let reasons = [
        "GidRangeFull",
        "MountRefused",
        "NodesNotAdmitted",
        "ParameterInvalid",
        "StillWaiting",
        "SubPathNotWritable",
    ];
    assert_eq!(fields(&told, "reason"), reasons.into());
    assert_mentions(
        &json!(told).to_string(),
        &["default/foreign", "default/refused"],
    );

    for (patient, stage, reason) in [
        ("pod/blocked", "mounting", "NodesNotAdmitted"),
        ("pvc/third", "binding", "GidRangeFull"),
    ] {
        let one = Diagnosis::by(world.cli_command(&["doctor", "-n", "default", patient])).await;
        assert_eq!(
            fields(&one.findings(|it| it == stage), "reason"),
            [reason].into()
        );
    }
    let elsewhere = Diagnosis::by(world.cli_command(&["doctor", "pod/notebook"])).await;
    assert!(
        elsewhere.findings(|it| it != "mounting").is_empty(),
        "node-c is not on its path"
    );
    let misplaced = world
        .cli(&["doctor", "-n", "kube-system", "pod/blocked"])
        .await;
    assert_mentions(&misplaced.stderr, &["has no pod", "-n"]);

    // Failures are taken in order, so the Event on the last pod shows that the others were seen.
    let mark = world.mark().await;
    world.operator.restart().await.unwrap();
    repeat["count"] = 2.into();
    world.apply(&repeat).await.unwrap();
    fail_mount(&world, "zulu", "first", "something new").await;
    assert_explained(&world, "zulu", "StorageFailed", &["efs-plugin"]).await;
    world.assert_quiet().await;
    let activity = world.since(&mark).await;
    let mut writes = activity.kubernetes_writes();
    writes.retain(|it| {
        !it.body.contains(r#""kind":"EfsStorage""#) && it.kind == RequestKind::EventWrite
    });
    assert_eq!(writes.len(), 1, "{writes:#?}");
    for name in ["first", "theirs", "refused", "foreign", "unrelated"] {
        assert_eq!(explanations(&world, name).await, [""; 0], "{name}");
    }

    let requests = world.activity().await.kubernetes;
    let paths = || requests.iter().map(|it| it.path.as_str());
    assert_eq!(
        paths().find(|it| it.starts_with("/api/v1/pods") && !it.contains("labelSelector")),
        None
    );
    assert!(paths().all(|it| !it.starts_with("/api/v1/events") || it.contains("fieldSelector")));
}
