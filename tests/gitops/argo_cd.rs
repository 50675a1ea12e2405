//! The real Argo CD syncs the example.

use std::fs;

use efs_operator_sandbox::argo_cd::ArgoCd;
use efs_operator_sandbox::process::scratch_folder;
use k8s_openapi::api::core::v1::Node;
use tempfile::TempDir;

use super::examples::{HEALTH_KEY, assert_spared, read};
use super::health::check_file;
use crate::support::*;

const OPERATOR_PODS: &str = "app.kubernetes.io/name=efs-operator";

/// A Git repository with the files as they are now, committed or not.
async fn repository(world: &World) -> TempDir {
    let folder = scratch_folder("repository").unwrap();
    let script = r#"cp -RP "$0/charts" "$0/config" "$0/examples" . && git init --initial-branch=main &&
        git add . && git -c user.name=test -c user.email=test@example.com commit --message=all"#;
    let mut shell = world.command("sh");
    shell
        .args(["-c", script])
        .arg(project_path(""))
        .current_dir(&folder);
    run(shell, "").await.success();
    folder
}

#[tokio::test]
async fn the_real_argo_cd_makes_the_chart_and_the_example_healthy_and_synced() {
    let mut world = World::setup().uninstalled().start().await;
    for (node, architecture) in [
        ("node-a", "arm64"),
        ("node-b", "amd64"),
        ("node-c", "arm64"),
    ] {
        let label = json!({"metadata": {"labels": {"kubernetes.io/arch": architecture}}});
        merge_patch(&world.all::<Node>(), node, label).await;
    }
    let script = fs::read_to_string(check_file("health.lua")).unwrap();
    let argo_cd = ArgoCd::start(&world, json!({HEALTH_KEY: script}))
        .await
        .unwrap();

    let repository = repository(&world).await;
    let mut application = read(&project_path("examples/argocd/application.yaml")).remove(0);
    let sources = application["spec"]["sources"].as_array_mut().unwrap();
    // The driver's chart is on the internet, and the sandbox has the driver already.
    sources.retain(|source| source["chart"] != "aws-efs-csi-driver");
    for source in sources {
        source["repoURL"] = format!("file://{}", repository.path().display()).into();
    }
    world.apply(&application).await.unwrap();

    // No container runs here, so the operator is started once its pods have a node.
    let placed = async || {
        let pods = world.pods(OPERATOR_PODS).await.unwrap().into_iter();
        let nodes = Vec::from_iter(pods.filter_map(|pod| pod.spec?.node_name));
        (nodes.len() == 2).then_some(nodes)
    };
    let nodes = world.until_some("the operator's pods", placed).await;
    assert_eq!(nodes, ["node-b", "node-b"], "only that one suits the image");
    world.operator.start().await.unwrap();

    let status = argo_cd.until_healthy_and_synced("efs").await.unwrap();
    let resources = status["resources"].as_array().unwrap();
    let storage = resources.iter().find(|it| it["kind"] == "EfsStorage");
    assert_eq!(storage.unwrap()["health"]["status"], "Healthy");
    world.assert_claim_works("default", "uploads").await;

    let holders = [
        "crd/efsstorages.efs-operator.io",
        "efs/shared",
        "pvc/uploads",
    ];
    let synced = world
        .run_kubectl(&[&["get", "--output=json"][..], &holders].concat())
        .await
        .json();
    assert_spared(
        synced["items"].as_array().unwrap(),
        "argocd.argoproj.io/sync-options",
        "Prune=false,Delete=false",
    );
}
