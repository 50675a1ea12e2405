//! The Flux example, rendered as Flux would and applied in its order, and Argo CD's settings.

use std::fs;
use std::path::Path;

use efs_operator_sandbox::manifests::documents;

use super::health::{Kstatus, check_file, kstatus};
use crate::support::*;

pub const HEALTH_KEY: &str = "resource.customizations.health.efs-operator.io_EfsStorage";

pub fn read(file: &Path) -> Vec<Value> {
    documents(&fs::read_to_string(file).unwrap()).unwrap()
}

async fn render_folder(world: &World, folder: &Path) -> Vec<Value> {
    if folder.join("kustomization.yaml").exists() {
        let built = world
            .run_kubectl(&["kustomize", folder.to_str().unwrap()])
            .await;
        return documents(&built.success()).unwrap();
    }
    let files = fs::read_dir(folder).unwrap();
    files.flat_map(|file| read(&file.unwrap().path())).collect()
}

/// Applies objects as one step of a sync, and waits for the storage among them as Flux does.
async fn sync(world: &World, objects: &[Value]) {
    for object in objects {
        world.apply(object).await.unwrap();
    }
    for storage in objects.iter().filter(|it| it["kind"] == "EfsStorage") {
        let name = storage["metadata"]["name"].as_str().unwrap();
        let current = async || kstatus(&json!(world.object(name).await)) == Kstatus::Current;
        world.until("the storage to be healthy", current).await;
    }
}

/// Whatever holds data, or takes data with it, must carry the annotation that spares it.
pub fn assert_spared(objects: &[Value], annotation: &str, value: &str) {
    for kind in [
        "CustomResourceDefinition",
        "EfsStorage",
        "PersistentVolumeClaim",
    ] {
        let object = objects.iter().find(|it| it["kind"] == kind).unwrap();
        assert_eq!(
            object["metadata"]["annotations"][annotation], value,
            "{kind}"
        );
    }
}

/// The sandbox runs the operator itself, so its manifests are only judged by the API server.
async fn assert_operator_installs(world: &World, objects: &[Value]) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
    let mut kubectl = world.kubectl().unwrap();
    kubectl.args([
        "apply",
        "--server-side",
        "--force-conflicts",
        "--dry-run=server",
        "--filename=-",
    ]);
    run(kubectl, &list).await.success();
    let deployment = objects
        .iter()
        .find(|it| it["kind"] == "Deployment")
        .unwrap();
    let sources = &deployment["spec"]["template"]["spec"]["containers"][0]["envFrom"];
    for source in sources.as_array().into_iter().flatten() {
        let is_it = |it: &Value| {
            it["kind"] == "ConfigMap" && it["metadata"]["name"] == source["configMapRef"]["name"]
        };
        assert!(objects.iter().any(is_it), "nothing makes {source}");
    }
    for setting in [
        "amazonaws.com/efs-operator:",
        "\"demo\"",
        "role/efs-operator",
    ] {
        assert!(list.contains(setting), "{setting} has no effect");
    }
}

#[tokio::test]
async fn the_flux_example_gives_the_app_working_storage() {
    let world = World::standard().await;
    let mut steps = read(&project_path("examples/flux/sync.yaml"));
    steps.retain(|it| it["kind"] == "Kustomization");
    for pair in steps.windows(2) {
        assert_eq!(pair[0]["spec"]["wait"], true);
        assert_eq!(
            pair[1]["spec"]["dependsOn"],
            json!([{"name": pair[0]["metadata"]["name"]}])
        );
    }
    let mut rendered = Vec::new();
    for step in &steps {
        rendered.push(
            render_folder(
                &world,
                &project_path(step["spec"]["path"].as_str().unwrap()),
            )
            .await,
        );
    }
    let [driver, operator, storage, app] = &rendered[..] else {
        panic!("the steps changed");
    };
    assert!(driver.iter().any(|it| it["kind"] == "HelmRelease"));
    assert_operator_installs(&world, operator).await;
    sync(&world, storage).await;
    sync(&world, app).await;
    world.assert_claim_works("default", "uploads").await;
    assert_spared(
        &rendered.concat(),
        "kustomize.toolkit.fluxcd.io/prune",
        "disabled",
    );
}

#[tokio::test]
async fn both_ways_of_installing_the_health_check_keep_the_rest_of_argocd_cm() {
    let world = World::setup().empty().start().await;
    let script = check_file("health.lua");
    let wanted =
        json!({"admin.enabled": "false", HEALTH_KEY: fs::read_to_string(&script).unwrap()});
    let settings = json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": "argocd-cm"},
        "data": {"admin.enabled": "false"},
    });

    let overlay = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(project_path("config/argocd"), overlay.path().join("health"))
        .unwrap();
    fs::write(overlay.path().join("settings.yaml"), settings.to_string()).unwrap();
    fs::write(
        overlay.path().join("kustomization.yaml"),
        "{resources: [settings.yaml], components: [health]}",
    )
    .unwrap();
    let built = &render_folder(&world, overlay.path()).await[0];
    assert_eq!(
        (&built["metadata"]["name"], &built["data"]),
        (&json!("argocd-cm"), &wanted)
    );

    world.apply(&settings).await.unwrap();
    let from_file = format!("--from-file={HEALTH_KEY}={}", script.display());
    let patch = [
        "create",
        "configmap",
        "argocd-cm",
        &from_file,
        "--dry-run=client",
        "--output=yaml",
    ];
    let patch = world.run_kubectl(&patch).await.success();
    let mut kubectl = world.kubectl().unwrap();
    kubectl.args([
        "apply",
        "--server-side",
        "--field-manager=efs-operator-health",
        "--filename=-",
        "--output=json",
    ]);
    assert_eq!(run(kubectl, patch).await.json()["data"], wanted);
}
