//! The two ways in which a role trusts a service account: IRSA and Pod Identity.

use serde_json::{Value, json};

use crate::model::facts::Account;
use crate::model::names::STS_AUDIENCE;
use crate::model::words::quoted;

pub const POD_IDENTITY_SERVICE: &str = "pods.eks.amazonaws.com";

pub fn provider_arn(account: &Account, issuer: &str) -> String {
    let Account { id, partition } = account;
    format!("arn:{partition}:iam::{id}:oidc-provider/{}", host(issuer))
}

pub fn irsa(account: &Account, issuer: &str, namespace: &str, service_account: &str) -> Value {
    let host = host(issuer);
    let subject = format!("system:serviceaccount:{namespace}:{service_account}");
    json!({
        "Effect": "Allow",
        "Principal": {"Federated": provider_arn(account, issuer)},
        "Action": "sts:AssumeRoleWithWebIdentity",
        "Condition": {"StringEquals": {format!("{host}:aud"): STS_AUDIENCE, format!("{host}:sub"): subject}},
    })
}

/// Without the conditions, an association in any of the account's clusters could hand the role out.
pub fn pod_identity(cluster: &str, namespace: &str, service_account: &str) -> Value {
    json!({
        "Effect": "Allow",
        "Principal": {"Service": POD_IDENTITY_SERVICE},
        "Action": ["sts:AssumeRole", "sts:TagSession"],
        "Condition": {"StringEquals": {
            "aws:RequestTag/eks-cluster-name": cluster,
            "aws:RequestTag/kubernetes-namespace": namespace,
            "aws:RequestTag/kubernetes-service-account": service_account,
        }},
    })
}

/// The cure for someone else's provider that STS would not accept tokens for.
pub fn missing_audience(provider_arn: &str) -> String {
    let command = add_audience(provider_arn);
    format!("The OIDC provider lacks the audience {STS_AUDIENCE}. Run {command}.")
}

pub fn add_audience(provider_arn: &str) -> String {
    format!(
        "`aws iam add-client-id-to-open-id-connect-provider --open-id-connect-provider-arn {} \
         --client-id {STS_AUDIENCE}`",
        quoted(provider_arn)
    )
}

fn host(issuer: &str) -> &str {
    issuer.strip_prefix("https://").unwrap_or(issuer)
}
