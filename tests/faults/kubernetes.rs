//! The API server restarts, refuses a watch, goes silent, or holds an object that cannot be read.

use std::collections::BTreeSet;
use std::io::Write;

use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

use super::*;

#[tokio::test]
async fn the_operator_works_on_after_the_api_server_restarts() {
    let mut world = World::setup().flags(NO_RESYNC).start().await;
    // A new API server refuses everyone until it has loaded the rules.
    world.expect_rbac_refusals();
    world.apply_spec("shared", "").await;
    let before = world.ready("shared").await;
    world.control_plane().restart_api_server().await.unwrap();

    let classes = world.all::<StorageClass>();
    classes.delete("shared", &Default::default()).await.unwrap();
    let is_back = async || world.storage_class("shared").await.is_some();
    world.until("the class to come back", is_back).await;
    world.apply_spec("second", "").await;
    world.ready("second").await;
    assert_eq!(
        world.ready("shared").await.file_system_id,
        before.file_system_id
    );
}

#[tokio::test]
async fn an_object_that_cannot_be_decoded_stops_no_other_and_can_be_fixed_or_deleted() {
    let mut world = World::setup().stopped().start().await;
    let strict = efs_operator_crd::crd();
    let mut loose = json!(strict);
    loose["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let definitions = world.all::<CustomResourceDefinition>();
    let install = async |crd: Value| {
        let patch = json!({"spec": crd["spec"]});
        merge_patch(&definitions, &strict.name_any(), patch).await;
    };
    install(loose).await;
    for name in ["fixed", "deleted"] {
        let is_stored = async || {
            world
                .try_apply_spec(name, "deletionPolicy: Shred")
                .await
                .is_ok()
        };
        world
            .until("the looser CRD to take effect", is_stored)
            .await;
    }
    install(json!(strict)).await;
    world.operator.start().await.unwrap();

    world.apply_spec("shared", "").await;
    world.ready("shared").await;
    for name in ["fixed", "deleted"] {
        let stalled = world.condition(name, "Stalled", "InvalidSpec").await;
        assert!(
            stalled.message.contains("spec.deletionPolicy"),
            "{stalled:?}"
        );
    }
    world.apply_spec("fixed", "deletionPolicy: Retain").await;
    world.ready("fixed").await;
    world.delete_and_wait("deleted").await;
    assert_eq!(world.snapshot().await.file_systems.len(), 2);
}

#[tokio::test]
async fn a_denied_watch_is_unknown_rather_than_empty() {
    let mut world = World::setup().flags(NO_RESYNC).stopped().start().await;
    world.expect_rbac_refusals();
    let roles = world.all::<ClusterRole>();
    let whole = roles.get("efs-operator").await.unwrap().rules.unwrap();
    let grant = async |rules: &[PolicyRule]| {
        merge_patch(&roles, "efs-operator", json!({"rules": rules})).await;
    };
    let mut without_nodes = whole.clone();
    for resources in without_nodes
        .iter_mut()
        .flat_map(|rule| &mut rule.resources)
    {
        resources.retain(|resource| resource != "nodes");
    }
    without_nodes.retain(|rule| rule.resources != Some(Vec::new()));
    grant(&without_nodes).await;
    world.operator.start().await.unwrap();
    world.apply_spec("shared", "").await;

    let stalled = world.condition("shared", "Stalled", "AccessDenied").await;
    assert!(stalled.message.contains("list nodes"), "{stalled:?}");
    assert_eq!(world.activity().await.calls("CreateMountTarget").len(), 0);
    grant(&whole).await;
    assert_heals(&world).await;
}

/// By kubectl, since the tests' own client cannot decode the reply.
fn patch_by_kubectl(world: &World, object: &str, patch: Value) {
    let mut kubectl = world.kubectl().unwrap();
    kubectl.arg("patch").args(object.split(' '));
    let output = kubectl
        .args(["--type=merge", "-p", &patch.to_string()])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[tokio::test]
async fn odd_objects_and_silent_connections_stop_nothing() {
    const END_OF_TIME: &str = "9999-12-31T23:59:59Z";
    let spec = |claim: &str| {
        format!(
            "volumes: [{{name: data, owner: {{uid: 1, gid: 1}}, claims: [{{namespace: default, name: {claim}}}]}}]"
        )
    };
    let mut world = World::setup().flags(NO_RESYNC).start().await;
    world.apply_spec("shared", &spec("data")).await;
    world.ready("shared").await;
    world.run_pod("default", "app", "data").await;
    world
        .create_claim("default", "tenant", Some("other"))
        .await
        .unwrap();
    assert!(world.operator.terminate().await.unwrap().success());

    let fields = json!({"f:metadata": {"f:generateName": {}}});
    let entry = json!({"manager": "odd", "operation": "Update", "apiVersion": "v1", "time": END_OF_TIME, "fieldsType": "FieldsV1", "fieldsV1": fields});
    let odd = json!({"metadata": {"labels": {"efs-operator.io/storage": "shared"}, "managedFields": [entry]}});
    for object in ["pvc tenant", "pvc data", "pod app"] {
        patch_by_kubectl(&world, object, odd.clone());
    }
    let taint = json!({"key": "odd", "effect": "PreferNoSchedule", "timeAdded": END_OF_TIME});
    patch_by_kubectl(&world, "node node-a", json!({"spec": {"taints": [taint]}}));
    let lease = json!({"spec": {"renewTime": "9999-12-31T23:59:59.000000Z"}});
    patch_by_kubectl(&world, "-n efs-operator lease efs-operator", lease);
    assert!(
        world
            .all::<PersistentVolumeClaim>()
            .list(&Default::default())
            .await
            .is_err()
    );
    let condition = (0..130).fold(json!("x"), |inner, _| Value::from_iter([("a", inner)]));
    let statement =
        json!({"Effect": "Deny", "Principal": "*", "Action": "*", "Condition": condition});
    let deep = json!({
        "apiVersion": "efs-operator.io/v1alpha1", "kind": "EfsStorage", "metadata": {"name": "deep"},
        "spec": {"fileSystem": {"policy": {"statements": [statement]}}},
    });
    let mut file = tempfile::NamedTempFile::new().unwrap();
    write!(file, "{deep}").unwrap();
    let mut kubectl = world.kubectl().unwrap();
    let created = kubectl
        .args(["create", "-f"])
        .arg(file.path())
        .output()
        .unwrap();
    assert!(created.status.success(), "{created:?}");

    let mark = world.mark().await;
    world.operator.start().await.unwrap();
    world.apply_spec("shared", &spec("other")).await;
    world
        .assert_reports("shared", "Reconciling", "VolumeInUse", &["app"])
        .await;
    world.event("deep", "nested too deeply").await;

    // Without an election, whose loss would start every watch anew.
    let watches = async |world: &World, mark: &Mark| {
        let requests = world.since(mark).await.kubernetes;
        let watches = requests.iter().filter(|it| it.path.contains("watch=true"));
        let without_version = watches.filter_map(|it| it.path.split("resourceVersion").next());
        without_version.map(str::to_owned).collect::<BTreeSet<_>>()
    };
    let all = watches(&world, &mark).await;
    assert!(
        all.iter().all(|it| it.contains("timeoutSeconds=20")),
        "{all:#?}"
    );
    let mark = world
        .restart_with(&["--resync-interval=1h", "--leader-election=false"])
        .await;
    world
        .until("the watches", async || {
            watches(&world, &mark).await.is_superset(&all)
        })
        .await;
    let classes = world.all::<StorageClass>();
    let replace_class = async || {
        classes.delete("shared", &Default::default()).await.unwrap();
        let is_back = async || world.storage_class("shared").await.is_some();
        world.until("the class to come back", is_back).await;
    };
    let creations = async || {
        let mut events = world.events("shared").await;
        events.retain(|it| it.reason.as_deref() == Some("CreateClass"));
        events
    };
    let earlier = Vec::from_iter(creations().await.iter().map(ResourceExt::name_any));
    replace_class().await;
    // Otherwise the silence could swallow the reply to that create, and with it the Event.
    let is_told = async || (creations().await.iter()).any(|it| !earlier.contains(&it.name_any()));
    world.until("an Event for the new class", is_told).await;

    world.operator.api.silence_connections();
    let mark = world.mark().await;
    world
        .apply_spec("second", "dynamicProvisioning: false")
        .await;
    replace_class().await;
    world.ready("second").await;
    world
        .until("new watches", async || {
            watches(&world, &mark).await.is_superset(&all)
        })
        .await;

    let is_folded = async || creations().await.iter().any(|it| it.series.is_some());
    world
        .until("the repeated Event to be a series", is_folded)
        .await;
}
