//! Finding the cluster, as kubectl does.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};

use super::eks_context::EksContext;
use super::fault::{NO_CREDENTIALS, is_about_credentials};
use crate::k8s::{Kube, SILENCE_TIMEOUT};

/// Which cluster to talk to. The kubeconfig is read once, as it may be a pipe.
pub struct Target {
    file: Result<Kubeconfig, String>,
    context: Option<String>,
    /// If nothing was named, the pod's own account will do.
    is_named: bool,
}

impl Target {
    pub fn new(kubeconfig: Option<&Path>, context: Option<&str>) -> Self {
        let file = kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        Self {
            file: file.map_err(explain),
            context: context.map(str::to_owned),
            is_named: kubeconfig.is_some() || context.is_some(),
        }
    }

    pub fn is_named(&self) -> bool {
        self.is_named
    }

    pub fn eks(&self) -> Option<EksContext<'_>> {
        EksContext::of(self.file.as_ref().ok()?, self.context.as_deref())
    }

    pub async fn connect(&self) -> Result<Kube> {
        let mut config = match self.config_from_file().await {
            Err(error) if !self.is_named => Config::incluster().map_err(|_| error),
            config => config,
        }
        .map_err(anyhow::Error::msg)
        .context("cannot find a cluster: set KUBECONFIG, or pass --kubeconfig and --context")?;
        // The client's own retries can take minutes, and would hide a refused eviction.
        config.default_retry = false;
        // This also closes the idle connections, which may have died along with a watch's.
        (config.read_timeout, config.reset_reader_on_write) = (Some(SILENCE_TIMEOUT), true);
        match Client::try_from(config) {
            Ok(client) => Ok(Kube::new(client)),
            Err(error) if is_about_credentials(&error) => Err(anyhow!(NO_CREDENTIALS)),
            Err(error) => Err(anyhow!("cannot use the kubeconfig: {error}")),
        }
    }

    async fn config_from_file(&self) -> Result<Config, String> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..Default::default()
        };
        let config = Config::from_custom_kubeconfig(self.file.clone()?, &options).await;
        config.map_err(explain)
    }
}

fn explain(error: KubeconfigError) -> String {
    match error {
        // The parser quotes the lines around a mistake, and they may hold a credential.
        KubeconfigError::Parse(_) => {
            "the kubeconfig is malformed; `kubectl config view` says where".to_owned()
        }
        KubeconfigError::LoadContext(name) => format!(
            "the kubeconfig has no context {name:?}; `kubectl config get-contexts` lists them"
        ),
        error => error.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    use super::*;

    #[tokio::test]
    async fn a_kubeconfig_from_a_pipe_answers_every_question() {
        let text = "
contexts: [{name: one, context: {cluster: one.eu-west-1.eksctl.io}}]
clusters: [{name: one.eu-west-1.eksctl.io, cluster: {server: 'http://127.0.0.1:1'}}]
";
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(text.as_bytes()).unwrap();
        drop(writer);
        let path = format!("/dev/fd/{}", reader.as_raw_fd());
        let target = Target::new(Some(path.as_ref()), Some("one"));
        assert_eq!(target.eks().unwrap().region, Some("eu-west-1"));
        let config = target.config_from_file().await.unwrap();
        assert_eq!(config.cluster_url.port_u16(), Some(1));
    }
}
