//! The `helm install` command that gives the operator the same settings as a command was given.

use std::time::Duration;

use efs_operator_planner::model::words::quoted;
use efs_operator_planner::model::{DriverIdentity, Settings};
use jiff::SignedDuration;
use serde_json::json;

use super::flags::Flags;
use crate::runtime::logging::LogFormat;

const USUAL_RESYNC_INTERVAL: Duration = Duration::from_mins(1);

pub fn helm_install(flags: &Flags, settings: &Settings, role_arn: Option<&str>) -> String {
    // No `..`: whoever adds a flag must say how it reaches the chart.
    let Flags {
        resync_interval,
        http_address,
        leader_election,
        log_format,
        log_libraries,
        kubeconfig,
        context,
        // These come through `settings`, or a method that knows their default.
        cluster_name: _,
        vpc_id: _,
        oidc_issuer: _,
        driver_namespace: _,
        driver_service_account: _,
        driver_identity: _,
        driver_role_arn: _,
        role_path: _,
        permissions_boundary: _,
        tag: _,
        namespace: _,
        target: _,
    } = flags;
    let mut lines = vec![format!(
        "helm install efs-operator charts/efs-operator --namespace {} --create-namespace",
        flags.namespace()
    )];
    let option = |name: &str, value: &str| format!("--{name} {}", quoted(value));
    lines.extend(
        kubeconfig
            .iter()
            .map(|file| option("kubeconfig", &file.to_string_lossy())),
    );
    lines.extend(context.iter().map(|name| option("kube-context", name)));
    lines.push("--set-string image.repository=\"$IMAGE\"".to_owned());
    lines.push("--set-string image.architecture=\"$IMAGE_ARCH\"".to_owned());

    let usual = values(&Settings::new("", ""));
    let changed = values(settings)
        .into_iter()
        .filter(|value| !usual.contains(value));
    let interval = Some(*resync_interval)
        .filter(|it| *it != USUAL_RESYNC_INTERVAL)
        .and_then(|it| SignedDuration::try_from(it).ok());
    let log_format = log_format.map(|format| match format {
        LogFormat::Text => "text",
        LogFormat::Json => "json",
    });
    let others = [
        ("resyncInterval", interval.map(|it| format!("{it:#}"))),
        ("httpAddress", http_address.map(|it| it.to_string())),
        ("logFormat", log_format.map(str::to_owned)),
        ("roleArn", role_arn.map(str::to_owned)),
    ];
    for (name, value) in changed.chain(others) {
        // To Helm, a comma begins the next value.
        let setting = value.map(|value| format!("{name}={}", value.replace(',', r"\,")));
        lines.extend(setting.map(|setting| option("set-string", &setting)));
    }
    if !settings.tags.is_empty() {
        lines.push(option(
            "set-json",
            &format!("tags={}", json!(settings.tags)),
        ));
    }
    if !leader_election {
        lines.push("--set leaderElection=false,replicas=1".to_owned());
    }
    if *log_libraries {
        lines.push("--set logLibraries=true".to_owned());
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
