//! Turns the empty spec into working storage, in the sandbox, and shows the result.

mod show;

use std::collections::HashSet;
use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use efs_operator_sandbox::claims::Mount;
use efs_operator_sandbox::driver::Driver;
use efs_operator_sandbox::nodes::Compute;
use efs_operator_sandbox::operator::Operator;
use efs_operator_sandbox::{Options, Sandbox, build, install, manifests, wait};
use kube::ResourceExt;
use serde_json::json;

const SPEC: &str = "\
apiVersion: efs-operator.io/v1alpha1
kind: EfsStorage
metadata:
  name: shared
";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    show::heading("Building the operator");
    let binary = build::operator()?;

    show::heading("Starting a real Kubernetes control plane and a simulated AWS");
    let sandbox = Sandbox::start(Options::default()).await?;
    let durations = json!({"create_file_system": 1.5, "create_mount_target": 3});
    sandbox
        .aws()
        .settings(json!({"durations": durations}))
        .await?;
    sandbox.add_nodes(Compute::Ec2).await?;
    sandbox.install_driver(&Driver::default()).await?;
    println!("The cluster demo has a node in each of three zones, and the EFS CSI driver.");

    let flags = vec!["--resync-interval=10s".into(), "--log-format=text".into()];
    let mut operator = Operator::new(&sandbox, &binary, "operator", flags).await?;
    operator.start().await?;

    show::heading("Applying");
    println!("{SPEC}");
    manifests::apply_yaml(sandbox.client(), SPEC).await?;
    let ready = follow_progress(&sandbox, &operator).await;
    ready.with_context(|| format!("the operator's log:\n{}", operator.log()))?;

    show::kubectl(&sandbox, &["get", "efs"])?;
    show::kubectl(&sandbox, &["get", "storageclass", "shared", "-o", "yaml"])?;
    show::aws(&sandbox.aws().snapshot().await?);
    try_a_claim(&sandbox).await?;
    try_to_get_around_it(&sandbox).await?;

    if std::io::stdin().is_terminal() && std::io::stdout().is_terminal() {
        show::heading("The sandbox stays up until Ctrl-C. In another terminal:");
        println!(
            "export KUBECONFIG='{}'",
            sandbox.control_plane().kubeconfig().display()
        );
        println!(
            "alias kubectl='{}'",
            install::kubernetes_program("kubectl")?.display()
        );
        for (name, value) in sandbox.aws().environment("administrator") {
            println!("export {name}='{value}'");
        }
        println!("alias efs-operator='{}'", binary.display());
        println!("kubectl describe efs shared");
        println!(
            "efs-operator doctor --cluster-name {}",
            sandbox.cluster().name
        );
        println!("tail -f '{}'", operator.log_path().display());
        tokio::signal::ctrl_c().await?;
    }
    Ok(())
}

/// Prints each new state of each part until the object is Ready.
async fn follow_progress(sandbox: &Sandbox, operator: &Operator) -> Result<()> {
    let start = Instant::now();
    let shown = Mutex::new(HashSet::new());
    wait::until("the object to be Ready", || async {
        operator.check_alive()?;
        let object = sandbox.efs_storages().get("shared").await?;
        let mut shown = shown.lock().map_err(|error| anyhow!("{error}"))?;
        let mut ready = None;
        for condition in object.data["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten()
        {
            let [type_, status, message] =
                ["type", "status", "message"].map(|it| condition[it].as_str().unwrap_or(""));
            let line = format!("{type_:<20} {status:<7} {message}");
            // A step that waits a moment for AWS to catch up is no news.
            let is_news = type_ != "Reconciling" && condition["reason"] != "Updating";
            if type_ == "Ready" {
                ready = (status == "True").then_some(line);
            } else if is_news && shown.insert(line.clone()) {
                show::progress(start, &line);
            }
        }
        Ok(ready.map(|line| show::progress(start, &line)))
    })
    .await
}

async fn try_a_claim(sandbox: &Sandbox) -> Result<()> {
    show::heading("A claim on the class, judged by the simulation");
    sandbox
        .create_claim("default", "data", Some("shared"))
        .await?;
    let volume = sandbox
        .first_outcome("default", "data")
        .await?
        .map_err(|reason| anyhow!(reason))?;
    println!("default/data is bound to {}", volume.name_any());
    for node in sandbox.nodes().await?.iter().map(ResourceExt::name_any) {
        let mount = sandbox.mount("default", "data", &node).await?;
        ensure!(mount == Mount::Mounted, "on {node}: {mount:?}");
        println!("a pod on {node} can mount it");
    }
    Ok(())
}

async fn try_to_get_around_it(sandbox: &Sandbox) -> Result<()> {
    show::heading("Other ways in");
    let object = sandbox.efs_storages().get("shared").await?;
    let id = object.data["status"]["fileSystemId"]
        .as_str()
        .context("the object has no file system")?;
    let node = sandbox.nodes().await?.remove(0);
    let attempts = [
        (
            "another host in the VPC cannot connect".to_owned(),
            sandbox.mount_attempt_of_stranger(id).await?,
        ),
        (
            format!("{} cannot mount the root", node.name_any()),
            sandbox.mount_attempt(id, &node).await?,
        ),
    ];
    for (claim, attempt) in attempts {
        let refusal = sandbox.aws().can_mount(&attempt).await?.err();
        println!(
            "{claim}: {}",
            refusal.with_context(|| format!("it is not true that {claim}"))?
        );
    }
    Ok(())
}
