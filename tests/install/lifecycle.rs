//! Install, upgrade and uninstall, as docs/install.md tells them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use efs_operator_sandbox::driver::Driver;
use efs_operator_sandbox::process::scratch_folder;
use efs_operator_sandbox::{Sandbox, install, project_path, wait};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, ServiceAccount};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::pod::{Launch, OPERATOR_PODS, cluster, storage};
use crate::tools::{OPERATOR, chart, output, release};

const ROLE: &str = "arn:aws:iam::123456789012:role/efs-operator";

fn kubectl(sandbox: &Sandbox, line: &str) -> Result<String> {
    output(sandbox.kubectl()?.args(line.split(' ')))
}

/// Gives the operator's role. EKS's webhook will miss the next two pods, as it may when their account is new.
fn bootstrap(sandbox: &Sandbox, flags: &[&str]) -> Result<String> {
    let mut command = sandbox.command(OPERATOR);
    command.args(["bootstrap", "--cluster-name=demo", "--yes", "--output=json"]);
    let report: Value = serde_json::from_str(&output(command.args(flags))?)?;
    sandbox.behave(|it| it.bare_pods = 2);
    Ok(report["roleArn"].as_str().context("no role")?.to_owned())
}

fn assert_has_its_role_unaided(launch: &Launch, role: &str) {
    assert_eq!(launch.env["AWS_ROLE_ARN"], role);
    assert!(
        !launch.env.contains_key("AWS_STS_REGIONAL_ENDPOINTS"),
        "the webhook did act"
    );
}

async fn assert_only_the_operator_is_gone(sandbox: &Sandbox) -> Result<()> {
    wait::until("the operator's pods to go", || async {
        Ok(sandbox.pods(OPERATOR_PODS).await?.is_empty().then_some(()))
    })
    .await?;
    let kinds = "clusterroles,clusterrolebindings,roles,rolebindings,deployments,\
                 validatingadmissionpolicies,validatingadmissionpolicybindings";
    let left = kubectl(
        sandbox,
        &format!("get {kinds} --all-namespaces --output=name"),
    )?;
    assert!(!left.contains("efs-operator"), "{left}");

    let storage = sandbox.efs_storages().get("shared").await?;
    assert_eq!(storage.metadata.deletion_timestamp, None);
    kubectl(sandbox, "get storageclass shared")?;
    let claims = sandbox.namespaced::<PersistentVolumeClaim>("default");
    assert_eq!(claims.list(&Default::default()).await?.items.len(), 2);
    Ok(())
}

#[tokio::test]
async fn helm_installs_a_working_operator_anywhere_and_uninstall_keeps_the_storage() -> Result<()> {
    let sandbox = cluster(&Driver::new("csi", "controller")).await?;
    sandbox.create_namespace("storage").await?;
    kubectl(
        &sandbox,
        "label namespace storage pod-security.kubernetes.io/enforce=restricted",
    )?;
    let careless = kubectl(&sandbox, "run careless --image=x --namespace=storage").unwrap_err();
    assert!(
        careless.to_string().contains("violates PodSecurity"),
        "{careless}"
    );

    println!(
        "{}",
        sandbox.client().apiserver_version().await?.git_version
    );
    let role = bootstrap(
        &sandbox,
        &[
            "--namespace=storage",
            "--driver-namespace=csi",
            "--driver-service-account=controller",
            "--tag=team=data lake",
        ],
    )?;
    let values = json!({"roleArn": role, "driverNamespace": "csi", "driverServiceAccount": "controller", "tags": {"team": "data lake"}});
    release(&sandbox, "install", &chart(), "storage", &values)?;
    let launch = Launch::of_installed_pod(&sandbox).await?;
    assert_has_its_role_unaided(&launch, &role);
    let operator = launch.start()?;
    launch.prove_working(&sandbox, &operator).await?;
    assert_eq!(
        sandbox.aws().snapshot().await?.file_systems[0].tags["team"],
        "data lake"
    );
    sandbox
        .namespaced::<Lease>("storage")
        .get("efs-operator")
        .await?;

    let as_operator = "--as=system:serviceaccount:storage:efs-operator";
    let elsewhere = kubectl(
        &sandbox,
        "get roles,rolebindings --namespace=kube-system --output=name",
    )?;
    assert!(!elsewhere.contains("efs-operator"), "{elsewhere}");
    let foreign_class = json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "gp3"}, "provisioner": "ebs.csi.aws.com"});
    sandbox.apply(&foreign_class).await?;
    let refusal = kubectl(&sandbox, &format!("delete storageclass gp3 {as_operator}")).unwrap_err();
    assert!(
        refusal.to_string().contains("only the default mark"),
        "{refusal}"
    );

    drop(operator);
    output(sandbox.command(install::helm()?).args([
        "uninstall",
        "efs-operator",
        "--namespace=storage",
    ]))?;
    assert_only_the_operator_is_gone(&sandbox).await?;
    // The CRD that was kept does not stand in the way.
    release(&sandbox, "install", &chart(), "storage", &values).map(drop)
}

/// The test above, in a process whose sandbox is given other servers.
#[test]
fn helm_does_all_that_on_the_oldest_kubernetes_too() -> Result<()> {
    let test =
        "lifecycle::helm_installs_a_working_operator_anywhere_and_uninstall_keeps_the_storage";
    let mut again = Command::new(std::env::current_exe()?);
    again.args([test, "--exact", "--nocapture"]);
    let printed = output(again.env("KUBEBUILDER_ASSETS", install::oldest_kubernetes()?))?;
    for words in [install::OLDEST_KUBERNETES, "1 passed"] {
        assert!(printed.contains(words), "{printed}");
    }
    Ok(())
}

#[tokio::test]
async fn helm_upgrade_updates_the_crd_and_gives_pods_a_new_role() -> Result<()> {
    let sandbox = cluster(&Driver::default()).await?;
    let folder = scratch_folder("older-chart")?;
    let older = folder.path().join("efs-operator");
    output(Command::new("cp").arg("-RL").arg(chart()).arg(&older))?;
    let crd = older.join("config/crd/efsstorages.yaml");
    fs::write(
        &crd,
        fs::read_to_string(&crd)?.replace("observeOnly", "olderField"),
    )?;
    release(&sandbox, "install", &older, "efs-operator", &json!({}))?;
    kubectl(
        &sandbox,
        "wait --for=condition=Established crd/efsstorages.efs-operator.io --timeout=2m",
    )?;

    let mut object = storage();
    let uid = wait::until("the CRD to be served", || async {
        Ok(sandbox.apply(&object).await.ok())
    })
    .await?
    .uid();
    object["spec"]["observeOnly"] = true.into();
    let refusal = sandbox.apply(&object).await.unwrap_err();
    assert!(
        format!("{refusal:#}").contains("observeOnly"),
        "{refusal:#}"
    );

    release(
        &sandbox,
        "upgrade",
        &chart(),
        "efs-operator",
        &json!({"roleArn": ROLE}),
    )?;
    let upgraded = wait::until("the new field", || async {
        Ok(sandbox.apply(&object).await.ok())
    })
    .await?;
    assert_eq!(upgraded.uid(), uid);

    let account = sandbox
        .namespaced::<ServiceAccount>("efs-operator")
        .get("efs-operator")
        .await?;
    assert_eq!(account.annotations()["eks.amazonaws.com/role-arn"], ROLE);
    wait::until("two pods, both with the role", || async {
        let pods = sandbox.pods(OPERATOR_PODS).await?;
        let with_role = pods
            .iter()
            .map(|pod| json!(pod.spec).to_string().contains(ROLE));
        Ok(with_role.eq([true, true]).then_some(()))
    })
    .await
}

/// Writes the overlay that docs/install.md shows into `folder/overlay`.
fn write_documented_overlay(folder: &Path, role: &str) -> Result<()> {
    let page = fs::read_to_string(project_path("docs/install.md"))?;
    let mut blocks = page
        .split("```")
        .filter_map(|block| block.strip_prefix("yaml\n"));
    let overlay = blocks
        .find(|block| block.contains("config/default"))
        .context("no overlay in the docs")?;
    symlink(project_path("config"), folder.join("config"))?;
    fs::create_dir(folder.join("overlay"))?;
    Ok(fs::write(
        folder.join("overlay/kustomization.yaml"),
        overlay.replace("arn:aws:iam::123456789012:role/from-bootstrap", role),
    )?)
}

#[tokio::test]
async fn kustomize_installs_a_working_operator_and_removal_keeps_the_storage() -> Result<()> {
    let sandbox = cluster(&Driver::default()).await?;
    let folder = scratch_folder("kustomize")?;
    let role = bootstrap(&sandbox, &[])?;
    write_documented_overlay(folder.path(), &role)?;
    let in_folder = |line: &str| {
        output(
            sandbox
                .kubectl()?
                .current_dir(folder.path())
                .args(line.split(' ')),
        )
    };
    in_folder("apply --server-side -k overlay")?;

    let launch = Launch::of_installed_pod(&sandbox).await?;
    assert_has_its_role_unaided(&launch, &role);
    let operator = launch.start()?;
    launch.prove_working(&sandbox, &operator).await?;

    drop(operator);
    in_folder("delete -k config/rbac")?;
    in_folder("delete -k config/admission")?;
    assert_only_the_operator_is_gone(&sandbox).await
}
