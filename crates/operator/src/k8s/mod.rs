//! The only code that talks to Kubernetes: it reads facts and carries out steps.

mod apply;
mod client;
mod read;
pub mod resources;
mod watches;

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

pub use client::connect::Target;
pub use client::eks_context::EksContext;
use client::fault::fault;
pub use client::fault::is_not_found;
use efs_operator_planner::model::facts::{StoragePod, Volume};
use efs_operator_planner::model::{Fault, FaultKind, Observed};
use kube::api::ListParams;
use kube::{Api, Client, Resource};
pub use resources::stored::StoredStorage;
pub use resources::verdict::Verdict;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
pub use watches::{Answer, Subscription, Waker, Watches};

use crate::listing::SharedListing;

/// Whole objects are held one page at a time, so this bounds the memory that a list takes.
const PAGE_SIZE: u32 = 100;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// Each takes a TLS connection of its own.
const MAX_REQUESTS_AT_ONCE: usize = 24;

/// A kind of object that can be listed and watched.
pub trait Object:
    Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

impl<K> Object for K where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

#[derive(Clone)]
pub struct Kube {
    client: Client,
    requests: Arc<Semaphore>,
    /// The API server cannot select volumes by file system.
    volumes: SharedListing<Volume>,
    /// Nor pods by volume.
    pods: SharedListing<StoragePod>,
}

impl Kube {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            requests: Arc::new(Semaphore::new(MAX_REQUESTS_AT_ONCE)),
            volumes: SharedListing::new(),
            pods: SharedListing::new(),
        }
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Every object of a kind, in whatever namespace.
    pub fn all<K: Object>(&self) -> Api<K> {
        Api::all(self.client())
    }

    pub fn within<K>(&self, namespace: &str) -> Api<K>
    where
        K: Object<Scope = k8s_openapi::NamespaceResourceScope>,
    {
        Api::namespaced(self.client(), namespace)
    }

    /// Makes one request, with a time-out. `action` is the right that it needs: `get pods`.
    pub async fn request<T>(
        &self,
        action: &str,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, Fault> {
        let _permit = self.requests.acquire().await;
        match tokio::time::timeout(REQUEST_TIMEOUT, Box::pin(request)).await {
            Ok(reply) => reply.map_err(|error| fault(action, &error)),
            Err(_) => {
                let message = "the Kubernetes API server did not answer in time";
                Err(Fault::new(FaultKind::Unavailable, action, "", message))
            }
        }
    }

    pub async fn get<K: Object>(&self, api: &Api<K>, name: &str) -> Observed<Option<K>> {
        match self.request(&action::<K>("get"), api.get(name)).await {
            Err(fault) if is_not_found(&fault) => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// Lists page by page, and keeps only what `keep` makes of each object.
    pub async fn list<K: Object, T>(
        &self,
        api: &Api<K>,
        params: ListParams,
        mut keep: impl FnMut(K) -> Option<T>,
    ) -> Observed<Vec<T>> {
        let mut params = params.limit(PAGE_SIZE);
        let mut kept = Vec::new();
        loop {
            let page = self
                .request(&action::<K>("list"), api.list(&params))
                .await?;
            kept.extend(page.items.into_iter().filter_map(&mut keep));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(kept);
            }
        }
    }
}

fn action<K: Object>(verb: &str) -> String {
    format!("{verb} {}", K::plural(&()))
}
