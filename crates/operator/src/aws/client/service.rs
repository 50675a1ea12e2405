//! How every request is sent: paced, retried briefly, counted, and paged to the end.

use std::error::Error;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use aws_config::SdkConfig;
use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};
use backon::{BackoffBuilder, ExponentialBuilder};
use efs_operator_planner::model::{Fault, FaultKind};
use tokio::time::{Instant, sleep};

use super::fault;
use crate::limiter::Limiter;

/// How long one call may spend retrying. Longer waits are the controller's job.
const PATIENCE: Duration = Duration::from_secs(10);
const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_times(2)
    .with_jitter();

/// One request: each page and each retry is its own.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub service: &'static str,
    pub operation: &'static str,
    /// `None` also when the answer was that the thing asked about does not exist.
    pub fault: Option<FaultKind>,
}

pub type CallObserver = Arc<dyn Fn(&Call) + Send + Sync>;

/// A request on its way: what an SDK builder's `send` returns.
pub trait Request: Future<Output = Result<Self::Reply, SdkError<Self::Error>>> {
    type Reply;
    type Error: ProvideErrorMetadata + Error + 'static;
}

impl<F, T, E> Request for F
where
    F: Future<Output = Result<T, SdkError<E>>>,
    E: ProvideErrorMetadata + Error + 'static,
{
    type Reply = T;
    type Error = E;
}

pub struct Service<C> {
    name: &'static str,
    client: OnceLock<C>,
    new_client: fn(&SdkConfig) -> C,
    config: Arc<SdkConfig>,
    on_call: CallObserver,
    pub limiter: Limiter,
}

impl<C> Service<C> {
    pub fn new(
        name: &'static str,
        new_client: fn(&SdkConfig) -> C,
        limiter: Limiter,
        config: &Arc<SdkConfig>,
        on_call: &CallObserver,
    ) -> Arc<Self> {
        Arc::new(Self {
            name,
            client: OnceLock::new(),
            new_client,
            config: Arc::clone(config),
            on_call: Arc::clone(on_call),
            limiter,
        })
    }

    pub async fn call<R: Request>(
        &self,
        operation: &'static str,
        send: impl Fn(&C) -> R,
    ) -> Result<R::Reply, Fault> {
        self.send(operation, &[], send).await
    }

    /// `None` if AWS answers with one of the `absent` codes.
    pub async fn find<R: Request>(
        &self,
        operation: &'static str,
        absent: &[&str],
        send: impl Fn(&C) -> R,
    ) -> Result<Option<R::Reply>, Fault> {
        match self.send(operation, absent, send).await {
            Ok(reply) => Ok(Some(reply)),
            Err(fault) if absent.contains(&fault.code.as_str()) => Ok(None),
            Err(fault) => Err(fault),
        }
    }

    /// A delete, for which the `absent` codes mean that there is nothing left to do.
    pub async fn remove<R: Request>(
        &self,
        operation: &'static str,
        absent: &[&str],
        send: impl Fn(&C) -> R,
    ) -> Result<(), Fault> {
        self.find(operation, absent, send).await.map(drop)
    }

    /// Every page or none. `open` cuts a page down to its items and the token of the next one.
    pub async fn list<R: Request, Item>(
        &self,
        operation: &'static str,
        absent: &[&str],
        send: impl Fn(&C, Option<String>) -> R,
        open: impl Fn(R::Reply) -> (Vec<Item>, Option<String>),
    ) -> Result<Vec<Item>, Fault> {
        let mut items = Vec::new();
        let mut token = None;
        loop {
            let page = self.find(operation, absent, |client| send(client, token.clone()));
            let Some((page, next)) = page.await?.map(&open) else {
                return Ok(Vec::new());
            };
            items.extend(page);
            match next.filter(|next| !next.is_empty()) {
                None => break,
                next if next == token => return Err(self.unreadable(operation)),
                next => token = next,
            }
        }
        items.shrink_to_fit();
        Ok(items)
    }

    /// For a reply that claims success but lacks what it should hold.
    pub fn unreadable(&self, operation: &str) -> Fault {
        let action = fault::action(self.name, operation);
        Fault::new(FaultKind::Unavailable, &action, "", fault::UNREADABLE)
    }

    async fn send<R: Request>(
        &self,
        operation: &'static str,
        absent: &[&str],
        send: impl Fn(&C) -> R,
    ) -> Result<R::Reply, Fault> {
        let client = self.client.get_or_init(|| (self.new_client)(&self.config));
        self.limiter.wait().await;
        let deadline = Instant::now() + PATIENCE;
        let mut delays = RETRIES.build();
        loop {
            // Boxed, as the SDK's futures take tens of kilobytes each.
            let fault = match Box::pin(send(client)).await {
                Ok(reply) => {
                    self.note(operation, None);
                    return Ok(reply);
                }
                Err(error) => fault::from_sdk(self.name, operation, &error),
            };
            let is_absent = absent.contains(&fault.code.as_str());
            self.note(operation, (!is_absent).then_some(fault.kind));
            let may_pass = matches!(fault.kind, FaultKind::Throttled | FaultKind::Unavailable);
            match delays.next() {
                Some(delay) if may_pass && Instant::now() < deadline => sleep(delay).await,
                _ => return Err(fault),
            }
            self.limiter.wait().await;
        }
    }

    fn note(&self, operation: &'static str, fault: Option<FaultKind>) {
        (self.on_call)(&Call {
            service: self.name,
            operation,
            fault,
        });
    }
}
