//! The `helm install` command that gives the operator the same settings as a command was given.

use efs_operator_planner::model::words::quoted;
use efs_operator_planner::model::{DriverIdentity, Settings};
use serde_json::json;

pub fn helm_install(settings: &Settings, namespace: &str, role_arn: Option<&str>) -> String {
    let usual = values(&Settings::new("", ""));
    let mut lines = vec![
        format!(
            "helm install efs-operator charts/efs-operator --namespace {namespace} --create-namespace"
        ),
        "--set-string image.repository=\"$IMAGE\"".to_owned(),
    ];
    let changed = values(settings)
        .into_iter()
        .filter(|value| !usual.contains(value));
    for (name, value) in changed.chain([("roleArn", role_arn.map(str::to_owned))]) {
        // To Helm, a comma begins the next value.
        let setting = value.map(|value| format!("{name}={}", value.replace(',', r"\,")));
        lines.extend(setting.map(|setting| format!("--set-string {}", quoted(&setting))));
    }
    if !settings.tags.is_empty() {
        lines.push(format!(
            "--set-json {}",
            quoted(&format!("tags={}", json!(settings.tags)))
        ));
    }
    lines.join(" \\\n  ")
}

fn values(settings: &Settings) -> [(&'static str, Option<String>); 10] {
    let settings = settings.clone();
    let identity = match settings.driver_identity {
        DriverIdentity::Irsa => "irsa",
        DriverIdentity::PodIdentity => "pod-identity",
        DriverIdentity::None => "none",
    };
    [
        ("clusterName", Some(settings.cluster_name)),
        ("region", Some(settings.region)),
        ("vpcId", settings.vpc_id),
        ("oidcIssuer", settings.oidc_issuer),
        ("driverNamespace", Some(settings.driver_namespace)),
        (
            "driverServiceAccount",
            Some(settings.driver_service_account),
        ),
        ("driverIdentity", Some(identity.to_owned())),
        ("driverRoleArn", settings.driver_role_arn),
        ("rolePath", Some(settings.role_path)),
        ("permissionsBoundary", settings.permissions_boundary),
    ]
}
