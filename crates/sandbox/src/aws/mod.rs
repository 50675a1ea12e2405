//! Runs the simulated AWS, and speaks its control API. `aws/README.md` describes each command.

mod calls;
mod faults;
mod oracles;
mod snapshot;
mod world;

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};
use http::Method;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tempfile::TempDir;

pub use self::calls::{Call, CallLog, Grant, Permissions};
pub use self::faults::{Fault, FaultId};
pub use self::oracles::{MountAttempt, Provisioned, Verdict};
pub use self::snapshot::*;
pub use self::world::{AwsError, Cluster, KmsKey, NewCluster, NewSubnet, Subnet};
use crate::pool::{Loan, Pool};
use crate::process::{Process, isolated, scratch_folder};
use crate::{http_client, install, project_path};

pub const REGION: &str = "eu-west-1";

static SIMULATORS: Pool<Simulator> = Pool::new();

/// A Python that can import the simulation.
fn python(home: &Path) -> Result<Command> {
    let venv = install::pip("simulated-aws", include_str!("../../aws/requirements.txt"))?;
    let mut command = isolated(venv.program("python"), home);
    command.env("PYTHONPATH", project_path("crates/sandbox/aws"));
    command.current_dir(home).env("TMPDIR", home);
    Ok(command)
}

struct Simulator {
    url: String,
    process: Process,
    _folder: TempDir,
}

impl Simulator {
    async fn start() -> Result<Self> {
        let folder = scratch_folder("aws")?;
        let home = folder.path().to_owned();
        let mut command = tokio::task::spawn_blocking(move || python(&home)).await??;
        command.args(["-u", "-m", "simulated_aws"]);
        let process = Process::spawn(&mut command, folder.path().join("simulated-aws.log"))?;
        let address = || {
            let log = process.log();
            let mut lines = log
                .split_inclusive('\n')
                .filter_map(|line| line.strip_suffix('\n'));
            let url = lines.find(|line| line.starts_with("http://127.0.0.1:"));
            std::future::ready(Ok(url.map(str::to_owned)))
        };
        let url = process.until("the simulated AWS to start", address).await?;
        Ok(Self {
            url,
            process,
            _folder: folder,
        })
    }
}

/// One simulated account. Clones share it.
#[derive(Clone)]
pub struct Aws(Arc<Loan<Simulator>>);

impl Aws {
    /// An empty account.
    pub async fn start() -> Result<Self> {
        let lend = |simulator| Self(Arc::new(Loan::new(simulator, Some(&SIMULATORS))));
        while let Some(simulator) = SIMULATORS.take() {
            let url = format!("{}/_sandbox/reset", simulator.url);
            if http_client::json::<IgnoredAny>(Method::POST, &url, None)
                .await
                .is_ok()
            {
                return Ok(lend(simulator));
            }
        }
        Simulator::start().await.map(lend)
    }

    pub fn url(&self) -> &str {
        &self.0.url
    }

    /// The variables that point an AWS SDK at this account.
    pub fn environment<'a>(&'a self, access_key: &'a str) -> [(&'static str, &'a str); 6] {
        [
            ("AWS_ENDPOINT_URL", self.url()),
            ("AWS_ENDPOINT_URL_STS", self.url()),
            ("AWS_REGION", REGION),
            ("AWS_ACCESS_KEY_ID", access_key),
            ("AWS_SECRET_ACCESS_KEY", "simulated"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]
    }

    /// Any command of the control API.
    pub async fn control<T: DeserializeOwned>(&self, command: &str, input: Value) -> Result<T> {
        let url = format!("{}/_sandbox/{command}", self.url());
        let reply = http_client::json(Method::POST, &url, Some(&input)).await;
        reply.with_context(|| {
            format!(
                "the simulated AWS's log ends:\n{}",
                self.0.process.log_tail(15)
            )
        })
    }

    async fn order(&self, command: &str, input: Value) -> Result<()> {
        self.control::<IgnoredAny>(command, input).await.map(drop)
    }

    /// Changes some settings, such as `json!({"page_size": 0})`.
    pub async fn settings(&self, settings: Value) -> Result<()> {
        self.order("settings", settings).await
    }

    /// Sets how long one state change takes, such as `create_mount_target`.
    pub async fn set_duration(&self, name: &str, seconds: f64) -> Result<()> {
        self.settings(json!({"durations": {name: seconds}})).await
    }

    /// Also finishes the state changes that fall due.
    pub async fn advance_clock(&self, seconds: f64) -> Result<()> {
        self.order("clock", json!({"advance_seconds": seconds}))
            .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_simulation_passes_its_own_tests() -> Result<()> {
        let home = scratch_folder("aws")?;
        let output = python(home.path())?
            .args(["-m", "unittest"])
            .current_dir(project_path("crates/sandbox/aws"))
            .output()?;
        let report = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{report}");
        assert!(!report.contains("Ran 0 tests"), "{report}");
        Ok(())
    }
}
