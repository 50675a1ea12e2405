//! The role that a driver pod really gets, from what was injected when it was created.

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::StandIns;

use crate::aws::Verdict;

pub const IRSA_VARIABLE: &str = "AWS_ROLE_ARN";
pub const POD_IDENTITY_VARIABLE: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";

impl StandIns {
    pub async fn role_of(&self, pod: &Pod) -> Result<Verdict<String>> {
        let Self { aws, cluster, .. } = self;
        let spec = pod.spec.clone().unwrap_or_default();
        let plugin = spec.containers.iter().filter(|it| it.name == "efs-plugin");
        let variables: Vec<_> = plugin.flat_map(|it| &it.env).flatten().collect();
        let variable = |name| variables.iter().find(|it| it.name == name)?.value.clone();
        let namespace = pod.namespace().unwrap_or_default();
        let account = spec.service_account_name.as_deref().unwrap_or("default");

        let role = if let Some(role) = variable(IRSA_VARIABLE) {
            let verdict = aws
                .can_assume_by_token(&role, &cluster.issuer, &namespace, account)
                .await?;
            verdict.map(|()| role)
        } else if variable(POD_IDENTITY_VARIABLE).is_none() {
            Err("no EC2 IMDS role found".to_owned())
        } else if let Some(role) = aws
            .associated_role(&cluster.name, &namespace, account)
            .await?
        {
            let verdict = aws
                .can_assume_by_association(&role, &cluster.name, &namespace, account)
                .await?;
            verdict.map(|()| role)
        } else {
            Err("the service account has no Pod Identity association".to_owned())
        };
        Ok(role.map_err(|reason| format!("failed to refresh cached credentials, {reason}")))
    }
}
