//! What the operator itself does: keeping records, and clearing up after a killed command.

use super::*;

#[tokio::test]
async fn records_cover_older_volumes_and_go_only_with_a_file_system_that_the_operator_deletes() {
    let mut site = Site::of(World::standard().await).await;
    for name in ["shared", "lost"] {
        site.apply_spec(name, "deletionPolicy: Delete").await;
        site.ready(name).await;
    }
    site.world.operator.kill();
    for (claim, class) in [
        ("a", "shared"),
        ("b", "shared"),
        ("c", "shared"),
        ("d", "lost"),
    ] {
        site.apply_claim(claim, class).await;
        site.assert_claim_works("team-a", claim).await;
    }
    site.world.operator.restart().await.unwrap();
    for claim in ["a", "b", "c", "d"] {
        site.record(claim, "Bound").await;
    }
    let table = site.run_kubectl(&["get", "efsdirectories"]).await.success();
    assert_eq!(
        Vec::from_iter(table.split_whitespace().take(6)),
        ["NAME", "NAMESPACE", "CLAIM", "PATH", "STATE", "AGE"]
    );
    site.assert_quiet().await;
    for claim in ["a", "b", "c", "d"] {
        site.release(claim).await;
    }

    let kept = site.record("d", "Released").await;
    let edit = [
        "patch",
        "efsdir",
        kept.name(),
        "--type=merge",
        "-p",
        r#"{"spec":{"path":"/"}}"#,
    ];
    assert_mentions(&site.run_kubectl(&edit).await.stderr, &["cannot change"]);
    let as_tenant = [
        "auth",
        "can-i",
        "list",
        "efsdirectories",
        "--as=system:serviceaccount:team-a:default",
    ];
    assert_eq!(site.run_kubectl(&as_tenant).await.stdout.trim(), "no");
    site.aws()
        .remove_file_system(&kept.spec.file_system_id)
        .await
        .unwrap();
    tokio::join!(site.delete_and_wait("shared"), site.delete_and_wait("lost"));
    site.assert_refuses("volumes --sizes --yes", &[kept.name(), "is not measured"])
        .await;
    assert_eq!(site.records().await, [kept]);
}

#[tokio::test]
async fn an_expired_access_point_goes_once_no_pod_uses_it() {
    let site = Site::of(World::standard().await).await;
    site.apply_spec("shared", "").await;
    site.ready("shared").await;
    site.behave(|it| it.leave_pods_pending = true);
    let mut command =
        tokio::process::Command::from(site.cli_command(&["volumes", "--sizes", "--yes"]));
    let mut command = command
        .stderr(std::process::Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let jobs = site.namespaced::<Job>("efs-operator");
    let job = site
        .until_some("a Job", async || {
            jobs.list(&Default::default()).await.unwrap().items.pop()
        })
        .await;
    command.kill().await.unwrap();
    jobs.delete(&job.name_any(), &kube::api::DeleteParams::background())
        .await
        .unwrap();
    site.behave(|it| it.leave_pods_pending = false);

    let claim =
        json!(job)["spec"]["template"]["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"]
            .take();
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "efs-operator", "name": "slow"}, "spec": json!(job)["spec"]["template"]["spec"]});
    site.apply(&pod).await.unwrap();
    let pods = site.namespaced::<Pod>("efs-operator");
    site.until("the pod to run", async || {
        json!(pods.get("slow").await.unwrap())["status"]["phase"] == "Running"
    })
    .await;
    let id = site
        .file_system("shared")
        .await
        .access_points
        .remove(0)
        .access_point_id;
    let expired = json!({"ResourceId": id, "Tags": [{"Key": "efs-operator.io/expires", "Value": "2020-01-01T00:00:00Z"}]});
    site.by_hand("efs:TagResource", expired).await;
    site.resyncs(2).await.assert_no_aws_write();
    site.assert_claim_works("efs-operator", text(&claim)).await;

    site.delete_pod("efs-operator", "slow").await;
    site.until("its access point to go", async || {
        site.file_system("shared").await.access_points.is_empty()
    })
    .await;
    let volumes = site.all::<PersistentVolume>();
    site.until("Kubernetes to remove its volume", async || {
        let all = volumes.list(&Default::default()).await.unwrap();
        all.items.is_empty()
    })
    .await;
    site.assert_tidy().await;
    site.ready("shared").await;
}
