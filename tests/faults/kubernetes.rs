//! The API server restarts, refuses a watch, or holds an object that cannot be read.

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
