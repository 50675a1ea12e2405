//! Running the other subcommands, and kubectl, as an administrator.

use std::fs;
use std::io::{Seek, Write};
use std::process::Command;

use efs_operator_sandbox::process::tether;
use tempfile::NamedTempFile;

use super::{BINARY, Value, World};

#[derive(Debug)]
pub struct Outcome {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Asserts exit code 0, and gives the standard output.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// Runs a command to its end, with `input` as its standard input.
pub async fn run(mut command: Command, input: impl AsRef<[u8]>) -> Outcome {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_ref()).unwrap();
    stdin.rewind().unwrap();
    tether(&mut command).unwrap().stdin(stdin);
    let mut command = tokio::process::Command::from(command);
    let ended = command.kill_on_drop(true).output();
    let ended = tokio::time::timeout(efs_operator_sandbox::wait::patience(), ended).await;
    let output = ended
        .unwrap_or_else(|_| panic!("{command:?} did not end"))
        .unwrap();
    Outcome {
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

impl World {
    /// `efs-operator ARGS`, with the cluster's name in its environment, to vary and give to [`run`].
    pub fn cli_command(&self, args: &[&str]) -> Command {
        let mut command = self.command(BINARY);
        command
            .args(args)
            .env("SSL_CERT_FILE", self.control_plane().certificate())
            .env("EFS_OPERATOR_CLUSTER_NAME", &self.cluster().name);
        command
    }

    pub async fn cli(&self, args: &[&str]) -> Outcome {
        run(self.cli_command(args), "").await
    }

    pub async fn run_kubectl(&self, args: &[&str]) -> Outcome {
        let mut command = self.kubectl().unwrap();
        command.args(args);
        run(command, "").await
    }

    /// A copy of the administrator's kubeconfig, with a change.
    pub fn kubeconfig_with(&self, change: impl FnOnce(&mut Value)) -> NamedTempFile {
        let original = fs::read(self.control_plane().kubeconfig()).unwrap();
        let mut config = serde_json::from_slice(&original).unwrap();
        change(&mut config);
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, config.to_string()).unwrap();
        file
    }
}
