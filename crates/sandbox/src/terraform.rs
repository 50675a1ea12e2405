//! The real Terraform, doing the operator's main job in a sandbox with `terraform/main.tf`.
//! Its AWS provider takes 1.3 GB, so nothing in CI uses this.

use std::collections::BTreeMap;
use std::fs;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Sandbox;
use crate::install::{self, Tool};
use crate::process::{isolated, scratch_folder, tether};

pub const VERSION: &str = "1.15.5";
pub const AWS_PROVIDER_VERSION: &str = "6.46.0";
pub const KUBERNETES_PROVIDER_VERSION: &str = "3.1.0";
/// Marks Terraform's calls in the simulated AWS's log.
pub const ACCESS_KEY: &str = "terraform";
pub const MODULE: &str = include_str!("../terraform/main.tf");

/// A working folder with its own state.
pub struct Terraform {
    sandbox: Sandbox,
    tool: Tool,
    folder: TempDir,
}

impl Terraform {
    /// Installs Terraform on first use, and runs `init`. Each of `storages` is to be a file system
    /// with a StorageClass of that name. The sandbox must have the driver.
    pub async fn init(sandbox: &Sandbox, storages: &[&str]) -> Result<Self> {
        let terraform = Self {
            sandbox: sandbox.clone(),
            tool: tokio::task::spawn_blocking(install).await??,
            folder: scratch_folder("terraform")?,
        };
        // The provider reads a new OIDC provider back without retrying.
        sandbox.aws().set_duration("new_visible", 0.0).await?;
        let variables = json!({"cluster_name": sandbox.cluster().name, "storages": storages});
        for (name, text) in [
            ("main.tf", MODULE.to_owned()),
            ("providers.tf.json", terraform.providers().to_string()),
            ("terraform.tfvars.json", variables.to_string()),
            ("mirror.tfrc", terraform.mirror()),
        ] {
            fs::write(terraform.folder.path().join(name), text)?;
        }
        terraform.run(&["init"]).await?;
        Ok(terraform)
    }

    /// Gives the file systems' ids, by name.
    pub async fn apply(&self) -> Result<BTreeMap<String, String>> {
        self.run(&["apply", "-auto-approve"]).await?;
        let state = fs::read(self.folder.path().join("terraform.tfstate"))?;
        let mut state: Value = serde_json::from_slice(&state)?;
        let ids = state["outputs"]["file_system_ids"]["value"].take();
        Ok(serde_json::from_value(ids)?)
    }

    /// Runs `terraform ARGS`, which must succeed, and gives its standard output.
    pub async fn run(&self, args: &[&str]) -> Result<String> {
        let mut command = self.command(args);
        tether(&mut command)?.stdin(Stdio::null());
        let mut command = tokio::process::Command::from(command);
        let output = command.kill_on_drop(true).output().await;
        let output = output.context("cannot start terraform")?;
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        ensure!(
            output.status.success(),
            "terraform {} ended with {}:\n{stdout}{}",
            args.join(" "),
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(stdout)
    }

    /// `terraform ARGS` in the working folder, which is also its home.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = isolated(self.tool.program("terraform"), self.folder.path());
        command
            .args(args)
            .current_dir(self.folder.path())
            .envs(self.sandbox.aws().environment(ACCESS_KEY))
            // Or it would ask HashiCorp for news of a later version.
            .env("CHECKPOINT_DISABLE", "1")
            .env("TF_CLI_CONFIG_FILE", self.folder.path().join("mirror.tfrc"))
            .env("TF_CLI_ARGS", "-no-color")
            .env("TF_INPUT", "0");
        command
    }

    fn providers(&self) -> Value {
        let services = ["ec2", "efs", "eks", "iam", "sts"];
        let endpoints = BTreeMap::from(services.map(|name| (name, self.sandbox.aws().url())));
        json!({"provider": {
            "aws": {"endpoints": endpoints},
            "kubernetes": {"config_path": self.sandbox.control_plane().kubeconfig()},
        }})
    }

    /// With no `direct` block beside the mirror, no registry is ever asked.
    fn mirror(&self) -> String {
        let path = json!(self.tool.prefix.join("plugins"));
        format!("provider_installation {{\n  filesystem_mirror {{\n    path = {path}\n  }}\n}}\n")
    }
}

fn install() -> Result<Tool> {
    let specs = [
        format!("terraform=={VERSION}"),
        format!("terraform-provider-aws=={AWS_PROVIDER_VERSION}"),
        format!("terraform-provider-kubernetes=={KUBERNETES_PROVIDER_VERSION}"),
    ];
    install::conda("terraform", &specs)
}
