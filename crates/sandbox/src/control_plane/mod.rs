//! A real etcd, kube-apiserver and kube-controller-manager.

mod access;
mod etcd;
mod flags;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use kube::{Api, Client};
use tempfile::TempDir;

use self::access::Access;
pub use self::access::User;
pub(crate) use self::access::kubeconfig;
use self::etcd::{Etcd, Rewind, Snapshot};
use crate::install::kubernetes_program;
use crate::manifests::{apply_path, efs_storages};
use crate::process::{Process, free_port, isolated, scratch_folder};
use crate::wait::until;
use crate::{Lock, project_path};

/// What a control plane holds when it starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Installed {
    /// `config/crd/`, `config/rbac/` and `config/admission/`.
    #[default]
    CrdAndRbac,
    Nothing,
}

pub struct ControlPlane {
    controller_manager: Option<Process>,
    api_server: Mutex<Process>,
    interrupted: AtomicBool,
    etcd: Etcd,
    access: Access,
    pristine: Snapshot,
    folder: TempDir,
}

impl ControlPlane {
    pub async fn start(installed: Installed) -> Result<Self> {
        Self::start_with(installed, flags::EAGER_BINDER).await
    }

    /// For thousands of claims, which the binder cannot go through every second.
    pub async fn start_large(installed: Installed) -> Result<Self> {
        Self::start_with(installed, flags::USUAL_BINDER).await
    }

    async fn start_with(installed: Installed, binder: &str) -> Result<Self> {
        // Another process may take a port between our choosing it and the child binding it.
        match Self::try_start(installed, binder).await {
            Err(error) if format!("{error:#}").contains("address already in use") => {
                Self::try_start(installed, binder).await
            }
            outcome => outcome,
        }
    }

    async fn try_start(installed: Installed, binder: &str) -> Result<Self> {
        let etcd = tokio::task::spawn_blocking(|| kubernetes_program("etcd")).await??;
        let folder = scratch_folder("control-plane")?;
        let access = Access::create(folder.path(), free_port()?)?;
        let administrator = access.kubeconfig(User::Administrator).to_string();
        fs::write(folder.path().join("kubeconfig"), administrator)?;

        let etcd = Etcd::start(&etcd, folder.path()).await?;
        let mut plane = Self {
            controller_manager: None,
            api_server: Mutex::new(spawn_api_server(folder.path(), &etcd, &access)?),
            interrupted: AtomicBool::new(false),
            etcd,
            access,
            pristine: Snapshot::default(),
            folder,
        };
        plane.wait_for_api_server().await?;
        // The garbage collector looks for new kinds only every 30 s, so the CRD goes first.
        if installed == Installed::CrdAndRbac {
            plane.install_crd_and_rbac().await?;
        }
        plane.controller_manager = Some(plane.start_controller_manager(binder).await?);
        plane.pristine = plane.etcd.snapshot().await?;
        Ok(plane)
    }

    /// An administrator's client. It works for as long as the calling runtime does.
    pub async fn client(&self) -> Result<Client> {
        self.client_as(User::Administrator).await
    }

    pub async fn client_as(&self, user: User) -> Result<Client> {
        self.access.client(user).await
    }

    /// An administrator's kubeconfig file.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join("kubeconfig")
    }

    /// The API server's.
    pub fn certificate(&self) -> &Path {
        &self.access.certificate
    }

    /// `program`, set up to reach this control plane as an administrator and no other.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = isolated(program, self.folder.path());
        command.env("KUBECONFIG", self.kubeconfig());
        command
    }

    /// Kills the API server, and waits for a new one on the same port.
    pub async fn restart_api_server(&self) -> Result<()> {
        self.interrupted.store(true, Ordering::Relaxed);
        self.api_server.locked().kill();
        *self.api_server.locked() = spawn_api_server(self.folder.path(), &self.etcd, &self.access)?;
        self.wait_for_api_server().await
    }

    /// Puts every object back as it was at the start. Fails if the control plane cannot be reused.
    pub async fn reset(&mut self) -> Result<()> {
        self.api_server.locked().check_running()?;
        // The controllers back off after an outage, and would act late on what they saw before it.
        ensure!(!*self.interrupted.get_mut(), "the API server was restarted");
        // A controller may still act on what it saw before, so look again after a pause.
        for _ in 0..100 {
            match self.etcd.rewind(&mut self.pristine).await? {
                Rewind::NothingToDo => return Ok(()),
                Rewind::Done => tokio::time::sleep(Duration::from_millis(50)).await,
                Rewind::DefinitionsChanged => bail!("a CustomResourceDefinition was changed"),
            }
        }
        bail!("something keeps writing to the control plane")
    }

    async fn wait_for_api_server(&self) -> Result<()> {
        let client = self.client().await?;
        until("kube-apiserver to start", || async {
            self.api_server.locked().check_running()?;
            let request = http::Request::get("/readyz").body(Vec::new())?;
            Ok(client.request_text(request).await.ok().map(drop))
        })
        .await
    }

    async fn install_crd_and_rbac(&self) -> Result<()> {
        let client = self.client().await?;
        apply_path(&client, &project_path("config/crd")).await?;
        apply_path(&client, &project_path("config/rbac")).await?;
        apply_path(&client, &project_path("config/admission")).await?;
        until("the CRD to be served", || async {
            let discovered = client
                .list_api_group_resources("efs-operator.io/v1alpha1")
                .await;
            let listed = efs_storages(&client).list(&Default::default()).await;
            Ok((discovered.is_ok() && listed.is_ok()).then_some(()))
        })
        .await
    }

    async fn start_controller_manager(&self, binder: &str) -> Result<Process> {
        let name = "kube-controller-manager";
        let process = spawn(
            name,
            self.folder.path(),
            &[flags::CONTROLLER_MANAGER, &[binder]].concat(),
        )?;
        let client = self.client().await?;
        let namespaces = Api::<Namespace>::all(client.clone());
        let accounts = Api::<ServiceAccount>::all(client);
        let default = kube::api::ListParams::default().fields("metadata.name=default");
        process
            .until("each namespace to get its default account", || async {
                let wanted = namespaces.list(&Default::default()).await?.items.len();
                Ok((accounts.list(&default).await?.items.len() == wanted).then_some(()))
            })
            .await?;
        Ok(process)
    }
}

fn spawn_api_server(folder: &Path, etcd: &Etcd, access: &Access) -> Result<Process> {
    let etcd = format!("--etcd-servers={}", etcd.url);
    let port = format!("--secure-port={}", access.port);
    let mut flags = [flags::API_SERVER, &[&etcd, &port]].concat();
    if minor_version()? >= 34 {
        flags.push(flags::API_SERVER_FROM_1_34);
    }
    spawn("kube-apiserver", folder, &flags)
}

/// The API server's: 34 for `Kubernetes v1.34.3`.
fn minor_version() -> Result<u32> {
    static MINOR: OnceLock<u32> = OnceLock::new();
    if let Some(minor) = MINOR.get() {
        return Ok(*minor);
    }
    let output = Command::new(kubernetes_program("kube-apiserver")?)
        .arg("--version")
        .output()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let minor = printed.split('.').nth(1).and_then(|it| it.parse().ok());
    let minor = minor.with_context(|| format!("kube-apiserver's version is {printed:?}"))?;
    Ok(*MINOR.get_or_init(|| minor))
}

fn spawn(name: &str, folder: &Path, flags: &[&str]) -> Result<Process> {
    let mut command = isolated(kubernetes_program(name)?, folder);
    // Collecting garbage less often trades memory for CPU.
    command.current_dir(folder).args(flags).env("GOGC", "300");
    Process::spawn(&mut command, folder.join(format!("{name}.log")))
}
