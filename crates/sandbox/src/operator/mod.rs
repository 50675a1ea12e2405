//! Runs the operator's binary as its service account, with `config/rbac/`, the IAM policy that it
//! prints for its flags, and no more.

mod connections;
mod policy;
mod proxy;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result};
use http::{Method, StatusCode};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::rbac::v1::RoleBinding;
use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

pub use self::proxy::{ApiProxy, ApiRequest, RequestKind};
use crate::control_plane::{User, kubeconfig};
use crate::driver::Driver;
use crate::process::{Process, free_port, isolated, scratch_folder};
use crate::{Sandbox, background, http_client, manifests, project_path, wait};

/// Unless a flag gives another. At one second, resyncs alone take half of two cores in the tests.
pub const RESYNC_SECONDS: u8 = 2;

/// As the Dockerfile sets it, so that the benchmark measures the memory that the image needs.
const IMAGE_ENVIRONMENT: [(&str, &str); 2] = [
    ("MALLOC_ARENA_MAX", "1"),
    ("MALLOC_MMAP_THRESHOLD_", "131072"),
];

/// One replica. It is not running until [`Operator::start`], and is killed when dropped.
pub struct Operator {
    process: Option<Process>,
    /// Its link to the API server.
    pub api: ApiProxy,
    /// Its AWS access key, and its host name.
    pub name: String,
    /// Given after `run`. `--cluster-name` and `--resync-interval` are added unless they are here.
    pub flags: Vec<String>,
    /// Trusted in place of the system's roots.
    pub certificate: Option<PathBuf>,
    binary: PathBuf,
    address: String,
    folder: TempDir,
    sandbox: Sandbox,
}

impl Operator {
    pub async fn new(
        sandbox: &Sandbox,
        binary: impl AsRef<Path>,
        name: &str,
        flags: Vec<String>,
    ) -> Result<Self> {
        let owner = sandbox.clone();
        let api = background::run(async move {
            ApiProxy::start(owner.control_plane().client_as(User::Operator).await?).await
        })
        .await?;
        let folder = scratch_folder(name)?;
        let config = kubeconfig(json!({"server": api.url()}), json!({}));
        fs::write(folder.path().join("kubeconfig"), config.to_string())?;
        Ok(Self {
            process: None,
            api,
            name: name.to_owned(),
            flags,
            certificate: None,
            binary: binary.as_ref().to_owned(),
            address: format!("127.0.0.1:{}", free_port()?),
            folder,
            sandbox: sandbox.clone(),
        })
    }

    /// The command that [`Self::start`] runs.
    pub fn command(&self) -> Command {
        let mut command = isolated(&self.binary, self.folder.path());
        command.arg("run").args(&self.flags);
        let defaults = [
            ("--cluster-name", self.sandbox.cluster().name.as_str()),
            ("--http-address", &self.address),
            ("--resync-interval", &format!("{RESYNC_SECONDS}s")),
        ];
        for (flag, value) in defaults
            .into_iter()
            .filter(|(flag, _)| self.flag(flag).is_none())
        {
            command.args([flag, value]);
        }
        command
            .env("KUBECONFIG", self.folder.path().join("kubeconfig"))
            .env("HOSTNAME", &self.name)
            .envs(IMAGE_ENVIRONMENT)
            .envs(self.certificate.iter().map(|file| ("SSL_CERT_FILE", file)))
            .envs(std::env::var_os("RUST_LOG").map(|filter| ("RUST_LOG", filter)));
        command.envs(self.sandbox.aws().environment(&self.name));
        command
    }

    /// Starts it, after killing it if it runs. The log carries on.
    pub async fn start(&mut self) -> Result<()> {
        self.start_with(self.command()).await
    }

    /// [`Self::start`], with a variation of [`Self::command`].
    pub async fn start_with(&mut self, mut command: Command) -> Result<()> {
        self.kill();
        self.move_driver_role().await?;
        self.enforce_policy(&command).await?;
        self.process = Some(Process::spawn(&mut command, self.log_path())?);
        Ok(())
    }

    /// Kills it, mends its link and starts it again, without the wait for its Lease to run out.
    pub async fn restart(&mut self) -> Result<()> {
        self.kill();
        self.api.restore();
        let leases = self
            .sandbox
            .namespaced::<Lease>(self.flag("--namespace").unwrap_or("efs-operator"));
        leases
            .delete_collection(&Default::default(), &Default::default())
            .await?;
        self.start().await
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Sends SIGTERM, and waits for the end.
    pub async fn terminate(&mut self) -> Result<ExitStatus> {
        let process = self.running()?;
        process.signal(Signal::TERM)?;
        let status = wait::until("the operator to end", || {
            std::future::ready(process.exit_status())
        })
        .await?;
        self.process = None;
        Ok(status)
    }

    /// The process, for its id and for signals.
    pub fn running(&self) -> Result<&Process> {
        self.process.as_ref().context("the operator is not running")
    }

    /// Fails if it has ended without being told to.
    pub fn check_alive(&self) -> Result<()> {
        self.process.as_ref().map_or(Ok(()), Process::check_running)
    }

    /// Fetches `/healthz`, `/readyz` or `/metrics`, as soon as it listens.
    pub async fn get(&self, path: &str) -> Result<(StatusCode, String)> {
        let url = format!("http://{}{path}", self.address);
        wait::until("the operator to listen", || async {
            self.check_alive()?;
            Ok(http_client::send(Method::GET, &url, None).await.ok())
        })
        .await
    }

    pub fn log_path(&self) -> PathBuf {
        self.folder.path().join("operator.log")
    }

    pub fn log(&self) -> String {
        crate::process::read_log(&self.log_path())
    }

    fn flag(&self, name: &str) -> Option<&str> {
        self.flags
            .iter()
            .enumerate()
            .find_map(|(index, flag)| match flag.strip_prefix(name)? {
                "" => self.flags.get(index + 1).map(String::as_str),
                rest => rest.strip_prefix('='),
            })
    }

    /// Does what an administrator must do when the flags name another driver.
    async fn move_driver_role(&self) -> Result<()> {
        let usual = Driver::default();
        let namespace = self.flag("--driver-namespace").unwrap_or(&usual.namespace);
        let account = self
            .flag("--driver-service-account")
            .unwrap_or(&usual.service_account);
        if Driver::new(namespace, account) == usual {
            return Ok(());
        }
        let bindings = self.sandbox.namespaced::<RoleBinding>(&usual.namespace);
        let ours = kube::api::ListParams::default().fields("metadata.name=efs-operator-driver");
        bindings
            .delete_collection(&Default::default(), &ours)
            .await?;
        self.sandbox.create_namespace(namespace).await?;
        for file in [
            "config/admission/policy.yaml",
            "config/rbac/driver-role.yaml",
        ] {
            let moved = fs::read_to_string(project_path(file))?
                .replace(&usual.service_account, account)
                .replace(&usual.namespace, namespace);
            manifests::apply_yaml(self.sandbox.client(), &moved).await?;
        }
        Ok(())
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "The log of {} ends:\n{}",
                self.name,
                crate::process::tail(&self.log(), 80)
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_environment_is_the_images() {
        let dockerfile = fs::read_to_string(project_path("Dockerfile")).unwrap();
        let lines = dockerfile.lines().filter_map(|it| it.strip_prefix("ENV "));
        let pairs = (lines.flat_map(str::split_whitespace)).filter_map(|it| it.split_once('='));
        assert_eq!(Vec::from_iter(pairs), IMAGE_ENVIRONMENT);
    }
}
