//! The sandbox has no kubelet, so these run the operator as one would for an installed pod.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use efs_operator_sandbox::claims::Mount;
use efs_operator_sandbox::driver::Driver;
use efs_operator_sandbox::nodes::Compute;
use efs_operator_sandbox::process::{Process, free_port, isolated, scratch_folder};
use efs_operator_sandbox::{Installed, Options, Sandbox, http_client, manifests, wait};
use k8s_openapi::api::core::v1::{ConfigMap, Container, Pod};
use kube::ResourceExt;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::tools::{OPERATOR, output};

pub const OPERATOR_PODS: &str = "app.kubernetes.io/name=efs-operator";

/// A cluster with nodes and the driver, and nothing of the operator.
pub async fn cluster(driver: &Driver) -> Result<Sandbox> {
    let sandbox = Sandbox::start(Options {
        installed: Installed::Nothing,
        exclusive: true,
        ..Options::default()
    })
    .await?;
    sandbox.add_nodes(Compute::Ec2).await?;
    sandbox.install_driver(driver).await?;
    Ok(sandbox)
}

/// All that a kubelet would give the operator's container.
pub struct Launch {
    pub container: Container,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Holds `token`, `ca.crt` and `namespace`.
    pub account: TempDir,
    pub server: String,
    address: String,
}

impl Launch {
    /// Waits until admission has let both replicas in, and takes the first.
    pub async fn of_installed_pod(sandbox: &Sandbox) -> Result<Self> {
        let pod: Pod = wait::until("two pods of the operator", || async {
            Ok(sandbox.pods(OPERATOR_PODS).await?.into_iter().nth(1))
        })
        .await?;
        let (name, namespace) = (pod.name_any(), pod.namespace().unwrap_or_default());
        let mut spec = pod.spec.context("a pod without a spec")?;
        let container = spec.containers.remove(0);

        let mut env = BTreeMap::from([("HOSTNAME".to_owned(), name)]);
        let credentials = sandbox.aws().environment("operator");
        // The region must come from the installation.
        let credentials = credentials.iter().filter(|(key, _)| *key != "AWS_REGION");
        env.extend(credentials.map(|(key, value)| (key.to_string(), value.to_string())));
        for source in container.env_from.iter().flatten() {
            let map = &source.config_map_ref.as_ref().context("no ConfigMap")?.name;
            let map = sandbox.namespaced::<ConfigMap>(&namespace).get(map).await?;
            env.extend(map.data.unwrap_or_default());
        }
        for variable in container.env.iter().flatten() {
            let value = variable.value.clone().unwrap_or_default();
            env.insert(variable.name.clone(), value);
        }

        // Without a network of its own, it must listen on a free loopback port.
        let address = format!("127.0.0.1:{}", free_port()?);
        let mut args = container.args.clone().unwrap_or_default();
        args.retain(|arg| !arg.starts_with("--http-address="));
        args.push(format!("--http-address={address}"));

        let account = scratch_folder("account")?;
        let account_name = spec.service_account_name.unwrap_or_default();
        let create_token = ["create", "token", &account_name, "--namespace", &namespace];
        let token = output(sandbox.kubectl()?.args(create_token))?;
        if env.contains_key("AWS_ROLE_ARN") {
            let subject = format!("system:serviceaccount:{namespace}:{account_name}");
            let claims = json!({"iss": sandbox.cluster().issuer, "sub": subject});
            let file = env
                .get_mut("AWS_WEB_IDENTITY_TOKEN_FILE")
                .context("a role without a token")?;
            let token = projected_token(&container, &json!(spec.volumes), file, claims)?;
            *file = account.path().join("aws-token").display().to_string();
            fs::write(file, token)?;
            env.retain(|name, _| !name.contains("ACCESS_KEY"));
        }
        let config =
            manifests::documents(&fs::read_to_string(sandbox.control_plane().kubeconfig())?)?;
        let text = |key: &str| {
            config[0]["clusters"][0]["cluster"][key]
                .as_str()
                .context("a strange kubeconfig")
        };
        fs::write(account.path().join("token"), token.trim())?;
        fs::write(account.path().join("namespace"), &namespace)?;
        fs::copy(
            text("certificate-authority")?,
            account.path().join("ca.crt"),
        )?;
        let server = text("server")?.to_owned();
        Ok(Self {
            container,
            args,
            env,
            account,
            server,
            address,
        })
    }

    /// Starts the binary outside a container, with the account's token in a kubeconfig.
    pub fn start(&self) -> Result<Process> {
        let folder = self.account.path();
        let config = json!({
            "current-context": "pod",
            "contexts": [{"name": "pod", "context": {"cluster": "pod", "user": "pod"}}],
            "clusters": [{"name": "pod", "cluster": {"server": self.server, "certificate-authority": folder.join("ca.crt")}}],
            "users": [{"name": "pod", "user": {"tokenFile": folder.join("token")}}],
        });
        fs::write(folder.join("kubeconfig"), config.to_string())?;
        let mut command = isolated(OPERATOR, folder);
        command.args(&self.args).envs(&self.env);
        self.spawn(command.env("KUBECONFIG", folder.join("kubeconfig")))
    }

    pub fn spawn(&self, command: &mut Command) -> Result<Process> {
        Process::spawn(command, self.account.path().join("operator.log"))
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// The probes pass, and an object gives a dynamic and a fixed claim that a node can mount.
    pub async fn prove_working(&self, sandbox: &Sandbox, operator: &Process) -> Result<()> {
        for probe in [
            &self.container.liveness_probe,
            &self.container.readiness_probe,
        ] {
            let url = self.url(
                json!(probe)["httpGet"]["path"]
                    .as_str()
                    .context("no probe")?,
            );
            let passes = || async { Ok(http_client::answers_ok(&url).await.then_some(())) };
            operator.until(&url, passes).await?;
        }

        sandbox.apply(&storage()).await?;
        let ready = || async {
            let storage = sandbox.efs_storages().get("shared").await?;
            let mut conditions = storage.data["status"]["conditions"]
                .as_array()
                .into_iter()
                .flatten();
            Ok(conditions
                .any(|it| it["type"] == "Ready" && it["status"] == "True")
                .then_some(()))
        };
        operator
            .until("shared to be Ready", ready)
            .await
            .with_context(|| operator.log_tail(30))?;

        sandbox
            .create_claim("default", "dynamic", Some("shared"))
            .await?;
        for claim in ["dynamic", "homes"] {
            let outcome = sandbox.first_outcome("default", claim).await?;
            outcome.map_err(anyhow::Error::msg)?;
            let mount = sandbox.mount("default", claim, "node-a").await?;
            ensure!(mount == Mount::Mounted, "{claim}: {mount:?}");
        }
        Ok(())
    }
}

/// The token that a kubelet would put at `file`. The simulated STS checks no signature.
fn projected_token(
    container: &Container,
    volumes: &Value,
    file: &str,
    mut claims: Value,
) -> Result<String> {
    let (folder, name) = file.rsplit_once('/').context("not a path")?;
    let mut mounts = container.volume_mounts.iter().flatten();
    let mount = mounts
        .find(|it| it.mount_path == folder)
        .context("nothing is mounted there")?;
    let volume = volumes
        .as_array()
        .into_iter()
        .flatten()
        .find(|it| it["name"] == mount.name);
    let source =
        &volume.context("no such volume")?["projected"]["sources"][0]["serviceAccountToken"];
    ensure!(source["path"] == name, "{file} is not in {source}");
    claims["aud"] = source["audience"].clone();
    let encoded = aws_smithy_types::base64::encode(claims.to_string());
    Ok(format!(
        "e30.{}.unsigned",
        encoded.replace('+', "-").replace('/', "_")
    ))
}

pub fn storage() -> Value {
    let claims = json!([{"namespace": "default", "name": "homes"}]);
    json!({
        "apiVersion": "efs-operator.io/v1alpha1", "kind": "EfsStorage",
        "metadata": {"name": "shared"},
        "spec": {"volumes": [{"name": "homes", "owner": {"uid": 1000, "gid": 100}, "claims": claims}]},
    })
}
