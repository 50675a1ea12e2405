//! Who may call the API server, and how they reach it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use rcgen::KeyPair;
use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub enum User {
    Administrator,
    /// The service account `efs-operator` in the namespace `efs-operator`.
    Operator,
}

#[derive(Clone)]
pub struct Access {
    pub port: u16,
    pub certificate: PathBuf,
    administrator_token: String,
    operator_token: String,
}

impl Access {
    /// Writes the keys and tokens that the API server's flags name.
    pub fn create(folder: &Path, port: u16) -> Result<Self> {
        let serving = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        let signing = KeyPair::generate()?;
        // A fresh public key is the handiest source of bytes that nobody can guess.
        let token = || KeyPair::generate().map(|key| crate::hex(key.public_key_raw()));
        let access = Self {
            port,
            certificate: folder.join("serving.crt"),
            administrator_token: token()?,
            operator_token: token()?,
        };
        let tokens = format!(
            "{},admin,admin,system:masters\n\
             {},system:serviceaccount:efs-operator:efs-operator,efs-operator,\
             \"system:serviceaccounts,system:serviceaccounts:efs-operator\"\n",
            access.administrator_token, access.operator_token
        );
        fs::write(&access.certificate, serving.cert.pem())?;
        fs::write(
            folder.join("serving.key"),
            serving.signing_key.serialize_pem(),
        )?;
        fs::write(folder.join("signing.key"), signing.serialize_pem())?;
        fs::write(folder.join("signing.pub"), signing.public_key_pem())?;
        fs::write(folder.join("tokens.csv"), tokens)?;
        Ok(access)
    }

    pub fn kubeconfig(&self, user: User) -> Value {
        let token = match user {
            User::Administrator => &self.administrator_token,
            User::Operator => &self.operator_token,
        };
        let server = format!("https://127.0.0.1:{}", self.port);
        kubeconfig(
            json!({"server": server, "certificate-authority": self.certificate}),
            json!({"token": token}),
        )
    }

    pub async fn client(&self, user: User) -> Result<Client> {
        let file: Kubeconfig = serde_json::from_value(self.kubeconfig(user))?;
        let mut config =
            Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
        config.proxy_url = None;
        config.default_retry = false;
        Ok(config.try_into()?)
    }
}

pub fn kubeconfig(cluster: Value, user: Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "sandbox",
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
        "clusters": [{"name": "sandbox", "cluster": cluster}],
        "users": [{"name": "sandbox", "user": user}],
    })
}
