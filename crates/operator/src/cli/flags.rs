//! The flags that every command takes.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::builder::BoolishValueParser;
use clap::{ArgAction, Command};
use efs_operator_planner::model::facts::Tags;
use efs_operator_planner::model::{DriverIdentity, Settings};

use super::values;
use crate::k8s::Target;
use crate::runtime::logging::LogFormat;

const POD_NAMESPACE_FILE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";
/// AWS allows 50 on a resource; the rest are left for the operator's own.
const MAX_TAGS: usize = 40;

#[rustfmt::skip]
#[derive(clap::Args)]
#[command(next_help_heading = "Flags of every command", about = None, long_about = None)]
pub struct Flags {
    /// The EKS cluster's name. Commands other than `run` also find it in an EKS kubeconfig
    #[arg(long, global = true, env = "EFS_OPERATOR_CLUSTER_NAME", value_name = "NAME")]
    #[arg(value_parser = values::cluster_name)]
    pub cluster_name: Option<String>,

    /// The cluster's VPC [default: from EKS]
    #[arg(long, global = true, env = "EFS_OPERATOR_VPC_ID", value_name = "ID")]
    #[arg(value_parser = values::vpc_id)]
    pub vpc_id: Option<String>,

    /// The issuer of the cluster's service account tokens [default: from EKS]
    #[arg(long, global = true, env = "EFS_OPERATOR_OIDC_ISSUER", value_name = "URL")]
    #[arg(value_parser = values::issuer)]
    pub oidc_issuer: Option<String>,

    /// The namespace of the EFS CSI driver
    #[arg(long, global = true, env = "EFS_OPERATOR_DRIVER_NAMESPACE", value_name = "NAME")]
    #[arg(default_value = "kube-system", value_parser = values::namespace)]
    pub driver_namespace: String,

    /// The service account of the driver's controller
    #[arg(long, global = true, env = "EFS_OPERATOR_DRIVER_SERVICE_ACCOUNT", value_name = "NAME")]
    #[arg(default_value = "efs-csi-controller-sa", value_parser = values::service_account)]
    pub driver_service_account: String,

    /// How the driver gets its AWS credentials: irsa, pod-identity, or none to leave them alone
    #[arg(long, global = true, env = "EFS_OPERATOR_DRIVER_IDENTITY", value_name = "KIND")]
    #[arg(default_value = "irsa", value_parser = values::identity)]
    pub driver_identity: DriverIdentity,

    /// Give the driver this role instead of making one
    #[arg(long, global = true, env = "EFS_OPERATOR_DRIVER_ROLE_ARN", value_name = "ARN")]
    #[arg(value_parser = values::role_arn)]
    pub driver_role_arn: Option<String>,

    /// The IAM path of new roles
    #[arg(long, global = true, env = "EFS_OPERATOR_ROLE_PATH", value_name = "PATH")]
    #[arg(default_value = "/", value_parser = values::role_path)]
    pub role_path: String,

    /// The permissions boundary of new roles
    #[arg(long, global = true, env = "EFS_OPERATOR_PERMISSIONS_BOUNDARY", value_name = "ARN")]
    #[arg(value_parser = values::policy_arn)]
    pub permissions_boundary: Option<String>,

    /// A tag for everything made in AWS. Repeat the flag, or separate tags with commas
    #[arg(long, global = true, env = "EFS_OPERATOR_TAG", value_name = "KEY=VALUE")]
    #[arg(value_parser = values::tags)]
    pub tag: Vec<Tags>,

    /// How often AWS is read again for each object
    #[arg(long, global = true, env = "EFS_OPERATOR_RESYNC_INTERVAL", value_name = "DURATION")]
    #[arg(default_value = "1m", value_parser = values::interval)]
    pub resync_interval: Duration,

    /// Where to serve /healthz, /readyz and /metrics [default: 0.0.0.0:8080]
    #[arg(long, global = true, env = "EFS_OPERATOR_HTTP_ADDRESS", value_name = "ADDRESS")]
    #[arg(value_parser = values::address)]
    pub http_address: Option<SocketAddr>,

    /// Act only while holding the Lease
    #[arg(long, global = true, env = "EFS_OPERATOR_LEADER_ELECTION", value_name = "BOOL")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(default_value = "true", num_args = 0..=1, default_missing_value = "true")]
    pub leader_election: bool,

    /// The operator's namespace, where the Lease is [default: the pod's, else efs-operator]
    #[arg(long, global = true, env = "EFS_OPERATOR_NAMESPACE", value_name = "NAME")]
    #[arg(value_parser = values::namespace)]
    pub namespace: Option<String>,

    /// The form of the log [default: text on a terminal, else json]
    #[arg(long, global = true, env = "EFS_OPERATOR_LOG_FORMAT", value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,

    /// Also log what the AWS SDK and the Kubernetes client do, without credentials or bodies
    #[arg(long, global = true, env = "EFS_OPERATOR_LOG_LIBRARIES", value_name = "BOOL")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(default_value = "false", num_args = 0..=1, default_missing_value = "true", require_equals = true)]
    pub log_libraries: bool,

    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's account]
    #[arg(long, global = true, env = "EFS_OPERATOR_KUBECONFIG", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context [default: its current one]
    #[arg(long, global = true, env = "EFS_OPERATOR_CONTEXT", value_name = "NAME")]
    pub context: Option<String>,

    #[arg(skip)]
    pub target: OnceLock<Target>,
}

impl Flags {
    pub fn namespace(&self) -> String {
        let of_pod = || values::namespace(&std::fs::read_to_string(POD_NAMESPACE_FILE).ok()?).ok();
        let namespace = self.namespace.clone().or_else(of_pod);
        namespace.unwrap_or_else(|| "efs-operator".to_owned())
    }

    pub fn settings(&self, region: &str) -> Result<Settings> {
        let tags: Tags = self.tag.iter().flat_map(Tags::clone).collect();
        if tags.len() > MAX_TAGS {
            bail!("--tag gives {} tags: give at most {MAX_TAGS}", tags.len());
        }
        if self.driver_identity == DriverIdentity::None && self.driver_role_arn.is_some() {
            bail!(
                "--driver-identity=none leaves the driver's credentials alone, so \
                 --driver-role-arn would do nothing: drop one of them"
            );
        }
        self.check_region(region)?;
        Ok(Settings {
            cluster_name: self.cluster_name()?,
            region: region.to_owned(),
            vpc_id: self.vpc_id.clone(),
            oidc_issuer: self.oidc_issuer.clone(),
            driver_namespace: self.driver_namespace.clone(),
            driver_service_account: self.driver_service_account.clone(),
            driver_identity: self.driver_identity,
            driver_role_arn: self.driver_role_arn.clone(),
            role_path: self.role_path.clone(),
            permissions_boundary: self.permissions_boundary.clone(),
            tags,
        })
    }
}

/// Templates often set a variable to nothing, and mean that it is not set.
pub(super) fn ignore_empty_variables(command: Command) -> Command {
    command.mut_args(|arg| match arg.get_env().and_then(std::env::var_os) {
        Some(value) if value.to_string_lossy().trim().is_empty() => arg.env(None),
        _ => arg,
    })
}
