//! The only code that talks to Kubernetes: it reads facts and carries out steps.

mod admission;
mod apply;
mod client;
mod plain;
mod read;
pub mod resources;
mod watches;

use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use client::connect::Target;
pub use client::decode::RawObject;
pub use client::eks_context::EksContext;
use client::fault::fault;
pub use client::fault::is_not_found;
use efs_operator_planner::model::facts::{StoragePod, Volume};
use efs_operator_planner::model::{Fault, FaultKind, Observed};
use kube::api::{ApiResource, ListParams};
use kube::runtime::watcher;
use kube::{Api, Client, Resource};
use resources::events::RecentEvents;
pub use resources::stored::StoredStorage;
pub use resources::verdict::Verdict;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
pub use watches::{Answer, Subscription, Waker, Watches};

use crate::listing::SharedListing;

/// Whole objects are held one page at a time, so this bounds the memory that a list takes.
const PAGE_SIZE: u32 = 100;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// The API server ends each watch after this long, so even a quiet one is heard from.
const WATCH_SECONDS: u32 = 20;
/// A connection that is silent for longer is dead. A watch may try one more dead connection before
/// it gets a new one, so it is blind for at most twice this long.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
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
    events: Arc<Mutex<RecentEvents>>,
}

impl Kube {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            requests: Arc::new(Semaphore::new(MAX_REQUESTS_AT_ONCE)),
            volumes: SharedListing::new(),
            pods: SharedListing::new(),
            events: Arc::default(),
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

    /// The same objects, in a form that no reply fails to decode into.
    pub fn raw<K: Object>(&self, api: &Api<K>) -> Api<RawObject> {
        let resource = ApiResource::erase::<K>(&());
        match api.namespace() {
            Some(namespace) => Api::namespaced_with(self.client(), namespace, &resource),
            None => Api::all_with(self.client(), &resource),
        }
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
        match self
            .request(&action::<K>("get"), self.raw(api).get(name))
            .await
        {
            Err(fault) if is_not_found(&fault) => Ok(None),
            reply => reply?.decode().map(Some),
        }
    }

    /// Lists page by page, and keeps only what `keep` makes of each object.
    pub async fn list<K: Object, T>(
        &self,
        api: &Api<K>,
        params: ListParams,
        mut keep: impl FnMut(K) -> Option<T>,
    ) -> Observed<Vec<T>> {
        // No step rests on a tenant's claim or Event being absent from a list of all. One does on a pod.
        let may_skip = api.namespace().is_none()
            && matches!(&*K::kind(&()), "PersistentVolumeClaim" | "Event");
        let (api, mut params) = (self.raw(api), params.limit(PAGE_SIZE));
        let mut kept = Vec::new();
        loop {
            let page = self
                .request(&action::<K>("list"), api.list(&params))
                .await?;
            for object in page.items {
                match object.decode() {
                    Err(fault) if may_skip => tracing::warn!("{fault}"),
                    decoded => kept.extend(keep(decoded?)),
                }
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(kept);
            }
        }
    }
}

/// What every watch starts from.
pub fn watch_config() -> watcher::Config {
    let config = watcher::Config::default();
    config.page_size(PAGE_SIZE).timeout(WATCH_SECONDS)
}

fn action<K: Object>(verb: &str) -> String {
    format!("{verb} {}", K::plural(&()))
}
