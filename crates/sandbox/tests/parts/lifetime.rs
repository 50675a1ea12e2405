use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};

use efs_operator_sandbox::aws::NewCluster;
use efs_operator_sandbox::manifests::apply_yaml;
use efs_operator_sandbox::{ControlPlane, Installed, Options, Sandbox, install};
use serde_json::Value;

use crate::{TURN, until};

const LITTER: &str = "
apiVersion: v1
kind: Namespace
metadata: {name: team}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: team, name: data, finalizers: [example.com/never]}
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}
---
apiVersion: efs-operator.io/v1alpha1
kind: EfsStorage
metadata: {name: shared, finalizers: [efs-operator.io/cleanup]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: efs-operator}
rules: []
";

fn kubectl(plane: &ControlPlane, args: &str) -> String {
    let mut command = plane.command(install::kubernetes_program("kubectl").unwrap());
    let output = command.args(args.split(' ')).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn contents(plane: &ControlPlane) -> Value {
    let kinds = "ns,sa,pvc,efs,events,clusterroles,rolebindings";
    let mut list: Value =
        serde_json::from_str(&kubectl(plane, &format!("get {kinds} -A -o json"))).unwrap();
    for item in list["items"].as_array_mut().unwrap() {
        item["metadata"]["resourceVersion"].take();
    }
    list["items"].take()
}

#[tokio::test]
async fn a_reset_undoes_all_but_a_changed_crd_and_a_restart_nothing() {
    let mut plane = ControlPlane::start(Installed::CrdAndRbac).await.unwrap();
    let pristine = contents(&plane);
    for _ in 0..2 {
        apply_yaml(&plane.client().await.unwrap(), LITTER)
            .await
            .unwrap();
        kubectl(
            &plane,
            "delete efs/shared ns/team rolebinding/efs-operator-driver -n kube-system --wait=false",
        );
        assert_ne!(contents(&plane), pristine);
        plane.reset().await.unwrap();
        assert_eq!(contents(&plane), pristine);
    }
    kubectl(&plane, "label crd efsstorages.efs-operator.io changed=yes");
    assert!(plane.reset().await.is_err());

    let before = contents(&plane);
    plane.restart_api_server().await.unwrap();
    assert_eq!(contents(&plane), before);
}

#[tokio::test]
async fn two_clusters_share_an_account_and_nothing_else() {
    let _turn = TURN.lock().await;
    let first = Sandbox::start(Options::default()).await.unwrap();
    let options = Options {
        cluster: NewCluster {
            name: "demo2".into(),
            ..Default::default()
        },
        account: Some(first.aws().clone()),
        ..Default::default()
    };
    let second = Sandbox::start(options).await.unwrap();
    apply_yaml(first.client(), LITTER).await.unwrap();
    assert!(
        second
            .efs_storages()
            .get_opt("shared")
            .await
            .unwrap()
            .is_none()
    );
    assert_eq!(second.aws().snapshot().await.unwrap().clusters.len(), 2);
}

#[tokio::test]
async fn sigkill_leaves_no_server_and_no_folder() {
    let mut parent = Command::new(env!("CARGO_BIN_EXE_sandbox"))
        .args(["control-plane", "--bare"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(parent.stdout.take().unwrap()).lines();
    let export = lines.next().unwrap().unwrap();
    let kubeconfig = Path::new(export.split('\'').nth(1).unwrap());
    let config: Value = serde_json::from_slice(&std::fs::read(kubeconfig).unwrap()).unwrap();
    let server = config["clusters"][0]["cluster"]["server"].as_str().unwrap();
    let listens = || TcpStream::connect(server.trim_start_matches("https://")).is_ok();
    assert!(listens());

    parent.kill().unwrap();
    parent.wait().unwrap();
    until("the end of it all", async || {
        !listens() && !kubeconfig.exists()
    })
    .await;
}
