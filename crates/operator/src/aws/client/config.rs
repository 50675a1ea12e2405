//! The SDK's configuration: its connections, and how long it waits.

use std::time::Duration;

use aws_config::identity::IdentityCache;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, ConfigLoader};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use aws_smithy_http_client::{Builder, Connector};
use aws_smithy_runtime_api::client::http::SharedHttpClient;
use aws_smithy_types::retry::RetryConfig;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// A `credential_process` may wait for a browser or a hardware key.
const SIGN_IN_TIMEOUT: Duration = Duration::from_mins(5);
const IDLE_CONNECTIONS_PER_HOST: usize = 8;

/// Whose credentials are used.
#[derive(Clone, Copy, Debug)]
pub enum Caller {
    Operator,
    /// Someone who runs a command, and may have to sign in first.
    Person,
}

pub fn loader(caller: Caller) -> ConfigLoader {
    let loader = aws_config::defaults(BehaviorVersion::latest())
        .http_client(http_client())
        // `Service` retries, so that every attempt is paced and counted.
        .retry_config(RetryConfig::disabled());
    let timeouts = TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT);
    match caller {
        Caller::Operator => {
            loader.timeout_config(timeouts.operation_timeout(REQUEST_TIMEOUT).build())
        }
        // An operation's time-out would count the wait for credentials too.
        Caller::Person => loader
            .timeout_config(timeouts.read_timeout(REQUEST_TIMEOUT).build())
            .identity_cache(IdentityCache::lazy().load_timeout(SIGN_IN_TIMEOUT).build()),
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

#[cfg(test)]
mod tests {
    use aws_config::Region;
    use aws_credential_types::credential_fn::provide_credentials_fn;
    use aws_credential_types::provider::error::CredentialsError;

    use super::*;
    use crate::aws::client::fault;

    /// The message of a call whose provider takes this long to refuse, so that nothing is sent.
    async fn with_slow_provider(caller: Caller, seconds: u64) -> String {
        let provider = provide_credentials_fn(move || async move {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            Err(CredentialsError::provider_error("it was heard out"))
        });
        let config = loader(caller)
            .region(Region::new("eu-west-1"))
            .credentials_provider(provider);
        let sts = aws_sdk_sts::Client::new(&config.load().await);
        let error = sts.get_caller_identity().send().await.unwrap_err();
        fault::from_sdk("sts", "GetCallerIdentity", &error).message
    }

    #[tokio::test(start_paused = true)]
    async fn a_command_waits_for_slow_credentials_and_a_time_out_names_them() {
        let late = "AWS credentials could not be fetched: no answer in time";
        for (caller, seconds, expected) in [
            (Caller::Person, 20, "it was heard out"),
            (Caller::Person, 240, "it was heard out"),
            (Caller::Person, 600, late),
            (Caller::Operator, 20, late),
        ] {
            let message = with_slow_provider(caller, seconds).await;
            assert!(
                message.ends_with(expected),
                "{caller:?} {seconds}: {message}"
            );
        }
    }
}
