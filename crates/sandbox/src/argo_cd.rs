//! The real Argo CD: its application controller, its repository server and their cache.

use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpStream;

use crate::process::{Process, free_port, scratch_folder};
use crate::{Sandbox, install, wait};

const NAMESPACE: &str = "argocd";
const GROUP: &str = "argoproj.io";

/// It ends when dropped.
pub struct ArgoCd {
    controller: Process,
    repo_server: Process,
    _cache: Process,
    applications: Api<DynamicObject>,
    _folder: TempDir,
}

impl ArgoCd {
    /// `settings` are the data of `argocd-cm`. A repository can be a `file://` URL, with `git` on the `PATH`.
    pub async fn start(sandbox: &Sandbox, settings: Value) -> Result<Self> {
        let programs = || anyhow::Ok((install::argo_cd()?, install::valkey()?, install::helm()?));
        let (argocd, valkey, helm) = tokio::task::spawn_blocking(programs).await??;
        configure(sandbox, settings).await?;

        let folder = scratch_folder("argo-cd")?;
        let spawn = |name: &str, command: &mut Command| {
            let log = folder.path().join(format!("{name}.log"));
            Process::spawn(command.current_dir(&folder), log)
        };
        let (cache_port, repo_port) = (free_port()?, free_port()?);
        let mut cache = sandbox.command(valkey);
        cache.args([
            "--bind",
            "127.0.0.1",
            "--save",
            "",
            "--port",
            &cache_port.to_string(),
        ]);
        let cache = spawn("valkey", &mut cache)?;
        until_listening(&cache, cache_port).await?;

        let server = |name: &str| {
            let mut command = sandbox.command(&argocd);
            command.env("ARGOCD_BINARY_NAME", name);
            command.args([
                &format!("--redis=127.0.0.1:{cache_port}"),
                "--metrics-port=0",
            ]);
            run_outside_a_pod(&mut command, folder.path(), &helm).map(|()| command)
        };
        let mut repo_server = server("argocd-repo-server")?;
        repo_server
            .args([
                "--address=127.0.0.1",
                "--metrics-address=127.0.0.1",
                "--disable-tls",
            ])
            .arg(format!("--port={repo_port}"));
        let repo_server = spawn("repo-server", &mut repo_server)?;
        until_listening(&repo_server, repo_port).await?;

        let mut controller = server("argocd-application-controller")?;
        controller
            .args([
                "--namespace",
                NAMESPACE,
                "--repo-server-plaintext",
                "--persist-resource-health",
            ])
            .arg(format!("--repo-server=127.0.0.1:{repo_port}"));
        let kind = ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v1alpha1", "Application"));
        Ok(Self {
            controller: spawn("application-controller", &mut controller)?,
            repo_server,
            _cache: cache,
            applications: Api::namespaced_with(sandbox.client().clone(), NAMESPACE, &kind),
            _folder: folder,
        })
    }

    /// Waits until an Application's sync has succeeded, and it is Synced and Healthy. Gives its status.
    pub async fn until_healthy_and_synced(&self, name: &str) -> Result<Value> {
        let status = async || anyhow::Ok(self.applications.get(name).await?.data["status"].take());
        let is_done = || async {
            self.repo_server.check_running()?;
            let status = status().await?;
            let is_done = status["operationState"]["phase"] == "Succeeded"
                && status["sync"]["status"] == "Synced"
                && status["health"]["status"] == "Healthy";
            Ok(is_done.then_some(status))
        };
        let outcome = self.controller.until("Synced and Healthy", is_done).await;
        let last = status().await?;
        outcome.with_context(|| format!("{last:#}\n{}", self.controller.log_tail(20)))
    }
}

/// The little of Argo CD's own manifests that these two servers need.
async fn configure(sandbox: &Sandbox, settings: Value) -> Result<()> {
    sandbox.create_namespace(NAMESPACE).await?;
    for (kind, plural) in [
        ("Application", "applications"),
        ("AppProject", "appprojects"),
    ] {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{GROUP}")},
            "spec": {
                "group": GROUP, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
            },
        });
        sandbox.apply(&definition).await?;
    }
    let metadata = |name| json!({"name": name, "namespace": NAMESPACE, "labels": {"app.kubernetes.io/part-of": "argocd"}});
    for object in [
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata("argocd-cm"), "data": settings}),
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata("argocd-secret"), "stringData": {"server.secretkey": "unused"}}),
    ] {
        sandbox.apply(&object).await?;
    }
    let project = json!({
        "apiVersion": format!("{GROUP}/v1alpha1"), "kind": "AppProject", "metadata": metadata("default"),
        "spec": {
            "sourceRepos": ["*"],
            "destinations": [{"server": "*", "namespace": "*"}],
            "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
        },
    });
    wait::until("Argo CD's kinds to be served", || async {
        Ok(sandbox.apply(&project).await.ok().map(drop))
    })
    .await
}

/// Points all that Argo CD expects of its image and its pod at `folder`, and at the kubeconfig.
fn run_outside_a_pod(command: &mut Command, folder: &Path, helm: &Path) -> Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    let path = helm
        .parent()
        .map(Path::to_owned)
        .into_iter()
        .chain(env::split_paths(&path));
    command
        .env("PATH", env::join_paths(path)?)
        .env("ARGOCD_FAKE_IN_CLUSTER", "true")
        .env("ARGOCD_GPG_ENABLED", "false")
        .env("ARGOCD_ASK_PASS_SOCK", folder.join("ask-pass"));
    for name in [
        "TMPDIR",
        "ARGOCD_PLUGINSOCKFILEPATH",
        "ARGOCD_SSH_DATA_PATH",
        "ARGOCD_TLS_DATA_PATH",
    ] {
        command.env(name, folder);
    }
    Ok(())
}

async fn until_listening(process: &Process, port: u16) -> Result<()> {
    let connects = || async { Ok(TcpStream::connect(("127.0.0.1", port)).await.ok().map(drop)) };
    process.until("a part of Argo CD to listen", connects).await
}
