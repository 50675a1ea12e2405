//! The only code that talks to AWS. It answers the planner's reads and carries out its steps, and
//! decides nothing.

mod access_points;
mod bootstrap;
mod codes;
mod diagnosis;
mod eks;
mod fault;
mod file_system_settings;
mod file_systems;
mod iam;
mod ingress;
mod message;
mod mount_targets;
mod pace;
mod read;
mod security_groups;
mod service;
mod tags;
mod teardown;
mod vpc;
mod write;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use aws_config::BehaviorVersion;
use aws_config::timeout::TimeoutConfig;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use aws_smithy_http_client::{Builder, Connector};
use aws_smithy_runtime_api::client::http::SharedHttpClient;
use aws_smithy_types::retry::RetryConfig;
use efs_operator_planner::FaultKind;
use efs_operator_planner::observed::FileSystem;
use service::Service;

use crate::listing::SharedListing;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const IDLE_CONNECTIONS_PER_HOST: usize = 8;

/// One request: each page and each retry is its own.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub service: &'static str,
    pub operation: &'static str,
    /// `None` also when the answer was that the thing asked about does not exist.
    pub fault: Option<FaultKind>,
}

pub type CallObserver = Arc<dyn Fn(&Call) + Send + Sync>;

#[derive(Clone)]
pub struct Aws {
    region: Arc<str>,
    ec2: Arc<Service<aws_sdk_ec2::Client>>,
    efs: Arc<Service<aws_sdk_efs::Client>>,
    eks: Arc<Service<aws_sdk_eks::Client>>,
    iam: Arc<Service<aws_sdk_iam::Client>>,
    sts: Arc<Service<aws_sdk_sts::Client>>,
    zones: Arc<vpc::Zones>,
    /// EFS cannot filter by tag.
    file_systems: SharedListing<FileSystem>,
}

impl Aws {
    /// Reads the SDK's usual environment. Credentials are not looked for until the first call.
    pub async fn connect(on_call: CallObserver) -> anyhow::Result<Self> {
        let timeouts = TimeoutConfig::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .operation_timeout(REQUEST_TIMEOUT)
            .build();
        let config = aws_config::defaults(BehaviorVersion::latest())
            .http_client(http_client())
            .timeout_config(timeouts)
            // `Service` retries, so that every attempt is paced and counted.
            .retry_config(RetryConfig::disabled())
            .load()
            .await;
        let region = config
            .region()
            .map(ToString::to_string)
            .filter(|region| !region.is_empty())
            .context(
                "no AWS region is set: set AWS_REGION to the cluster's region, such as eu-west-1",
            )?;
        let config = Arc::new(config);
        Ok(Self {
            region: region.into(),
            ec2: Service::new("ec2", aws_sdk_ec2::Client::new, &config, &on_call),
            efs: Service::new("efs", aws_sdk_efs::Client::new, &config, &on_call),
            eks: Service::new("eks", aws_sdk_eks::Client::new, &config, &on_call),
            iam: Service::new("iam", aws_sdk_iam::Client::new, &config, &on_call),
            sts: Service::new("sts", aws_sdk_sts::Client::new, &config, &on_call),
            zones: Arc::default(),
            file_systems: SharedListing::new(),
        })
    }

    pub fn region(&self) -> &str {
        &self.region
    }
}

/// Left to itself, the SDK gives each service its own connection pool and copy of the trusted roots.
fn http_client() -> SharedHttpClient {
    Builder::new().build_with_connector_fn(|settings, components| {
        let mut connector = Connector::builder()
            .tls_provider(Provider::Rustls(CryptoMode::AwsLc))
            .proxy_config(ProxyConfig::from_env())
            .pool_max_idle_per_host(IDLE_CONNECTIONS_PER_HOST);
        connector.set_connector_settings(settings.cloned());
        connector.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
        connector.build()
    })
}
