//! The only code that talks to AWS. It answers the planner's reads and carries out its steps, and
//! decides nothing.

mod bootstrap;
mod client;
mod diagnosis;
mod ec2;
mod efs;
mod eks;
mod iam;
mod read;
mod tags;
mod teardown;
mod write;

use std::collections::BTreeMap;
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
use client::service::Service;
pub use client::service::{Call, CallObserver};
use efs_operator_planner::model::facts::{FileSystem, SubnetLocation};
use tokio::sync::Mutex;

use crate::limiter::Limiter;
use crate::listing::SharedListing;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const IDLE_CONNECTIONS_PER_HOST: usize = 8;

/// What kind each zone is, by name. That never changes, so it is kept.
type Zones = Mutex<BTreeMap<String, SubnetLocation>>;

#[derive(Clone)]
pub struct Aws {
    region: Arc<str>,
    ec2: Arc<Service<aws_sdk_ec2::Client>>,
    efs: Arc<Service<aws_sdk_efs::Client>>,
    eks: Arc<Service<aws_sdk_eks::Client>>,
    iam: Arc<Service<aws_sdk_iam::Client>>,
    sts: Arc<Service<aws_sdk_sts::Client>>,
    zones: Arc<Zones>,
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
        // Calls a second, and a burst. The account's other programs share these quotas.
        let (config, limit) = (Arc::new(config), Limiter::new);
        Ok(Self {
            region: region.into(),
            ec2: Service::new(
                "ec2",
                aws_sdk_ec2::Client::new,
                limit(20.0, 100),
                &config,
                &on_call,
            ),
            efs: Service::new(
                "efs",
                aws_sdk_efs::Client::new,
                limit(9.5, 30),
                &config,
                &on_call,
            ),
            eks: Service::new(
                "eks",
                aws_sdk_eks::Client::new,
                limit(10.0, 30),
                &config,
                &on_call,
            ),
            iam: Service::new(
                "iam",
                aws_sdk_iam::Client::new,
                limit(10.0, 30),
                &config,
                &on_call,
            ),
            sts: Service::new(
                "sts",
                aws_sdk_sts::Client::new,
                limit(10.0, 30),
                &config,
                &on_call,
            ),
            zones: Arc::default(),
            file_systems: SharedListing::new(),
        })
    }

    /// Whether polls and resyncs should wait. Nearly all of their calls go to EFS.
    pub fn is_busy(&self) -> bool {
        self.efs.limiter.is_busy()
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
