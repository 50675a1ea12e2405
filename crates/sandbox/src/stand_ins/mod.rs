//! What an EKS cluster has beside its control plane: kubelets, the identity webhook and the driver.

mod credentials;
mod jobs;
mod kubelet;
mod provisioner;
mod tls;
mod webhook;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::{reflector, watcher};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;

pub use self::jobs::JobRunner;
use crate::Lock;
use crate::aws::{Aws, Cluster};
use crate::background::{self, Task};

/// How the stand-ins behave. See [`crate::Sandbox::behave`].
#[derive(Debug, Default)]
pub struct Behaviour {
    /// New pods stay Pending.
    pub leave_pods_pending: bool,
    /// This many of the next pods that are due credentials come up without them.
    pub bare_pods: u32,
    /// For this long after the first pod that is due other credentials, pods still get the old
    /// ones. EKS's webhook reads annotations and associations from caches.
    pub identity_lag: Duration,
    /// A JSON patch for each resource, such as `storageclasses`, that is applied to every write once
    /// [`crate::Sandbox::install_mutating_webhook`] has been called.
    pub mutations: BTreeMap<String, serde_json::Value>,
    /// The `--tags` of the driver's controller.
    pub driver_tags: BTreeMap<String, String>,
}

pub(crate) struct StandIns {
    pub client: Client,
    pub aws: Aws,
    pub cluster: Cluster,
    pub behaviour: Mutex<Behaviour>,
    /// The last error of each stand-in. Most are lost races, which the next pass mends.
    pub errors: Mutex<BTreeMap<String, String>>,
}

impl StandIns {
    /// Must run in the background runtime.
    pub async fn start(self: Arc<Self>) -> Result<Vec<Task>> {
        let retries = Arc::new(provisioner::Retries::default());
        Ok(vec![
            webhook::start(self.clone()).await?,
            self.tend(|it, pod| async move { it.run_pod(&pod).await }),
            self.tend(|it, volume| async move { it.reclaim(&volume).await }),
            self.tend(move |it, claim| {
                let retries = retries.clone();
                async move { it.provision(&claim, &retries).await }
            }),
        ])
    }

    /// Calls `act` on an object whenever it changes, and on all of its kind a few times a second.
    fn tend<K, F>(self: &Arc<Self>, act: impl Fn(Arc<Self>, Arc<K>) -> F + Send + 'static) -> Task
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
        F: Future<Output = Result<()>> + Send,
    {
        const PAUSE: Duration = Duration::from_millis(250);
        let this = self.clone();
        background::spawn(async move {
            let (store, writer) = reflector::store();
            let api = Api::<K>::all(this.client.clone());
            let mut events = reflector(writer, watcher(api, Default::default())).boxed();
            loop {
                let due = match tokio::time::timeout(PAUSE, events.next()).await {
                    Ok(Some(Ok(watcher::Event::Apply(object)))) => vec![Arc::new(object)],
                    Ok(Some(Ok(watcher::Event::InitDone))) | Err(_) => store.state(),
                    Ok(Some(Ok(_))) => continue,
                    Ok(Some(Err(_)) | None) => {
                        tokio::time::sleep(PAUSE).await;
                        continue;
                    }
                };
                for object in due {
                    if let Err(error) = act(this.clone(), object).await {
                        this.note(&K::kind(&()), &error);
                    }
                }
            }
        })
    }

    pub(crate) fn note(&self, who: &str, error: &anyhow::Error) {
        self.errors
            .locked()
            .insert(who.to_owned(), format!("{error:#}"));
    }
}

pub(crate) fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|it| &it.conditions).flatten();
    pod.metadata.deletion_timestamp.is_none()
        && conditions.any(|it| it.type_ == "Ready" && it.status == "True")
}
