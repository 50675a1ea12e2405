//! `teardown`

use efs_operator_sandbox::aws::{Snapshot, Tags};

use super::*;

/// As from a machine whose kubeconfig has gone with the cluster.
async fn teardown(world: &World, flags: &[&str]) -> Outcome {
    let mut command = world.cli_command(&[&["teardown"], flags].concat());
    command.env_remove("KUBECONFIG");
    run(command, "").await
}

fn tagged_for(cluster: &str, mut all: Snapshot) -> Snapshot {
    let is_its = |tags: &Tags| {
        tags.get("efs-operator.io/cluster")
            .is_some_and(|it| it == cluster)
    };
    all.file_systems.retain(|it| is_its(&it.tags));
    all.security_groups.retain(|it| is_its(&it.tags));
    all.roles.retain(|it| is_its(&it.tags));
    all.oidc_providers.retain(|it| is_its(&it.tags));
    all.network_interfaces.clear();
    all
}

#[tokio::test]
async fn it_removes_only_what_a_deleted_cluster_left_and_data_only_when_told() {
    let mut world = World::standard().await;
    let other = World::setup().beside(&world, "demo-2", true).start().await;
    let volume = "volumes: [{name: a, owner: {uid: 1, gid: 1}}]";
    world.apply_spec("shared", volume).await;
    other
        .apply_spec(
            "shared",
            &format!("{volume}\nnetwork: {{allow: {{vpc: true}}}}"),
        )
        .await;
    world.cli(&["bootstrap", "--yes"]).await.success();
    let id = world.ready("shared").await.file_system_id.unwrap();
    let others_id = other.ready("shared").await.file_system_id.unwrap();
    let untouched = other.file_system("shared").await;
    let borrowing = format!("fileSystem: {{id: {others_id}}}\n{volume}");
    world.apply_spec("borrowed", &borrowing).await;
    world.ready("borrowed").await;
    let dynamic = world.bind_claim("data", "shared").await;
    let handle = dynamic.spec.unwrap().csi.unwrap().volume_handle;
    world.operator.kill();
    let writes_before = writes_by_commands(&world).await.len();

    assert_refused(teardown(&world, &["--yes"]).await, &["demo still exists"]);
    world.aws().delete_cluster("demo").await.unwrap();
    // Its control plane still answers, as that of a cluster that was never EKS's would.
    let words = [&*format!("still uses {id}"), "the EfsStorage shared"];
    assert_refused(world.cli(&["teardown", "--yes"]).await, &words);
    let expired =
        world.kubeconfig_with(|config| config["users"][0]["user"] = json!({"token": "expired"}));
    let named = ["--yes", "--kubeconfig", expired.path().to_str().unwrap()];
    assert_refused(teardown(&world, &named).await, &["cannot be asked"]);
    let unasked = teardown(&world, &[]).await;
    let of_claim = format!("or by hand: {}.", handle.rsplit(':').next().unwrap());
    assert_mentions(
        &unasked.stdout,
        &[
            "- delete the mount target",
            "kept: fs-",
            &of_claim,
            "No cluster was checked",
        ],
    );
    assert_refused(unasked, &["nothing was changed", "--yes"]);
    assert_eq!(writes_by_commands(&world).await.len(), writes_before);

    let mut others = tagged_for("demo-2", world.snapshot().await);
    others.file_systems = vec![untouched];
    let denial = Fault::deny().on("iam:DeleteRole").times(1);
    world.aws().inject(denial).await.unwrap();
    let words = ["iam:DeleteRole", "Running this again"];
    assert_refused(teardown(&world, &["--yes"]).await, &words);
    teardown(&world, &["--yes"]).await.success();
    let left = tagged_for("demo", world.snapshot().await);
    assert_eq!((left.security_groups, left.roles), (vec![], vec![]));
    assert_eq!(left.oidc_providers.len(), 1);
    let kept = world.file_system("shared").await;
    assert_eq!(kept.mount_targets, []);
    assert_eq!(kept.access_points.len(), 1, "the claim's is the data's key");

    let report = teardown(&world, &["--delete-data", "--yes", "-ojson"]).await;
    let deletion = json!([{"action": "DeleteFileSystem", "fileSystemId": id, "note": "of the EfsStorage shared, 6.0 KiB"}]);
    assert_eq!(report.json()["steps"], deletion);
    assert_eq!(tagged_for("demo", world.snapshot().await).file_systems, []);
    let again = teardown(&world, &["--delete-data"]).await.success();
    assert_mentions(&again, &["nothing to remove"]);
    assert_eq!(tagged_for("demo-2", world.snapshot().await), others);
    other.assert_class_works("shared").await;
}

#[tokio::test]
async fn it_picks_what_a_deleted_object_kept_and_spares_what_a_volume_or_a_class_names() {
    let world = World::standard().await;
    for name in ["scratch", "shared"] {
        world.apply_spec(name, "").await;
    }
    let status = world.ready("scratch").await;
    let id = status.file_system_id.unwrap();
    world.ready("shared").await;
    let untouched = world.file_system("shared").await;
    let flags = ["--storage", "scratch", "--delete-data", "--yes"];
    let kubeconfig = world.kubeconfig_with(|_| ());
    let named = [
        "teardown",
        "--kubeconfig",
        kubeconfig.path().to_str().unwrap(),
    ];
    let with_cluster = async |flags: &[&str]| world.cli(&[&named, flags].concat()).await;

    assert_refused(
        with_cluster(&["--delete-data", "--yes"]).await,
        &["demo still exists", "--storage"],
    );
    assert_refused(
        with_cluster(&["--storage", "scrach"]).await,
        &["it has scratch and shared"],
    );
    assert_refused(
        with_cluster(&flags).await,
        &["the EfsStorage scratch still exists"],
    );
    world.delete_and_wait("scratch").await;
    let unnamed = world.cli(&[&["teardown"], &flags[..]].concat()).await;
    assert_refused(unnamed, &["demo must be asked", "pass --context"]);
    let by_address = json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "user"},
        "spec": {"accessModes": ["ReadWriteMany"], "capacity": {"storage": "1Gi"}, "nfs": {"server": status.mount_targets[0].ip_address, "path": "/"}},
    });
    let only_a_class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "user"},
        "provisioner": "efs.csi.aws.com", "parameters": {"fileSystemId": id},
    });
    let inline = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "user", "namespace": "default"},
        "spec": {"nodeName": "node-a", "containers": [{"name": "app", "image": "app"}], "volumes": [{"name": "data", "nfs": by_address["spec"]["nfs"]}]},
    });
    for (user, words) in [
        (by_address, "the PersistentVolume user"),
        (only_a_class, "the StorageClass user"),
        (inline, "the pod default/user"),
    ] {
        let kind = text(&user["kind"]);
        world.apply(&user).await.unwrap();
        assert_refused(with_cluster(&flags).await, &[words]);
        world.run_kubectl(&["delete", kind, "user"]).await.success();
    }
    assert!(writes_by_commands(&world).await.is_empty());

    let shown = with_cluster(&flags).await.success();
    assert_mentions(
        &shown,
        &[&format!(
            "{id} and its data: of the EfsStorage scratch, 6.0 KiB"
        )],
    );
    let left = tagged_for("demo", world.snapshot().await);
    assert_eq!(
        (
            left.file_systems,
            left.security_groups.len(),
            left.roles.len()
        ),
        (vec![untouched], 1, 1)
    );
}
