//! The planner's questions, answered from memory that watches keep current.

mod answers;
mod echo;
mod follow;
mod indexes;
mod subscription;
mod table;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use answers::Answer;
use efs_operator_planner::model::facts::*;
use efs_operator_planner::model::{Settings, names};
use follow::{Follower, Listeners};
use indexes::{ClaimsBy, VolumesBy};
use kube::Api;
use kube::runtime::watcher::Config;
pub use subscription::{Subscription, Waker};
use table::{Index, Table, Unindexed};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::read::{name_selector, pod_selector};
use super::resources::{driver, failures, records, slim};
use super::{Kube, Object, StoredStorage, watch_config};

type Shared<T, I = Unindexed> = Arc<Mutex<Table<T, I>>>;

pub struct Watches {
    pub kube: Kube,
    listeners: Arc<Listeners>,
    storages: Shared<StorageSummary>,
    nodes: Shared<Node>,
    classes: Shared<Class>,
    volumes: Shared<Volume, VolumesBy>,
    /// Only those that are labelled for an object.
    claims: Shared<Claim, ClaimsBy>,
    records: Shared<Record>,
    namespaces: Shared<Namespace>,
    csi_driver: Shared<CsiDriver>,
    registered_nodes: Shared<String>,
    service_account: Shared<ServiceAccount>,
    driver_pods: Shared<DriverPod>,
    node_plugin_pods: Shared<DriverPod>,
    agent_nodes: Shared<String>,
    driver_refusals: Shared<Failure>,
}

struct Starter<'a> {
    kube: &'a Kube,
    tasks: &'a mut JoinSet<()>,
    listeners: Arc<Listeners>,
}

impl Starter<'_> {
    fn follow<K: Object, T: Clone + PartialEq + Send + Sync + 'static, I: Index<T>>(
        &mut self,
        api: Api<K>,
        config: Config,
        slim: fn(K) -> Option<T>,
    ) -> Shared<T, I> {
        // Pods are watched under several selectors, each with subscribers of its own.
        let topic = format!("{}#{}#", K::plural(&()), self.tasks.len());
        let table = Arc::new(Mutex::new(Table::new(&topic)));
        let follower = Follower {
            api: self.kube.raw(&api),
            config,
            table: table.clone(),
            slim,
            listeners: self.listeners.clone(),
        };
        self.tasks.spawn(follower.run());
        table
    }
}

impl Watches {
    /// The watches run in `tasks`.
    pub fn start(kube: &Kube, settings: &Settings, tasks: &mut JoinSet<()>) -> Self {
        let mut start = Starter {
            kube,
            tasks,
            listeners: Arc::default(),
        };
        let all = watch_config;
        let named = |name| all().fields(&name_selector(name));
        let (namespace, account) = (&settings.driver_namespace, &settings.driver_service_account);
        let (ours, of_driver) = (
            all().labels(names::STORAGE_TAG),
            all().fields(&pod_selector(account)),
        );
        Self {
            kube: kube.clone(),
            storages: start.follow(kube.all(), all(), |it: StoredStorage| Some(it.summary())),
            nodes: start.follow(kube.all(), all(), |it| Some(slim::node(it))),
            classes: start.follow(kube.all(), all(), |it| Some(slim::class(it))),
            volumes: start.follow(kube.all(), all(), |it| Some(slim::volume(it))),
            claims: start.follow(kube.all(), ours, |it| Some(slim::claim(it))),
            records: start.follow(kube.all(), all(), |it| Some(records::record(it))),
            namespaces: start.follow(kube.all(), all(), slim::namespace),
            csi_driver: start.follow(kube.all(), named(names::CSI_DRIVER), driver::csi_driver),
            registered_nodes: start.follow(kube.all(), all(), driver::registered_node),
            service_account: start.follow(kube.within(namespace), named(account), |it| {
                Some(slim::service_account(it))
            }),
            driver_pods: start.follow(kube.within(namespace), of_driver, driver::pod),
            node_plugin_pods: start.follow(
                kube.within(namespace),
                all().labels(driver::NODE_PLUGIN_PODS),
                driver::pod,
            ),
            agent_nodes: start.follow(
                kube.all(),
                all().labels(driver::AGENT_PODS),
                driver::agent_node,
            ),
            driver_refusals: start.follow(
                kube.all(),
                all().fields(failures::PROVISIONING_FAILED),
                failures::driver_refusal,
            ),
            listeners: start.listeners,
        }
    }

    /// It lasts until it is dropped.
    pub fn subscribe(&self, name: &str, waker: &Waker) -> Arc<Subscription> {
        self.listeners.subscribers.add(name, waker)
    }

    async fn until<T>(&self, limit: Duration, check: impl Fn() -> Option<T>) -> Option<T> {
        let mut changes = self.listeners.waiters.subscribe();
        let found = async {
            loop {
                if let Some(found) = check() {
                    return Some(found);
                }
                changes.changed().await.ok()?;
            }
        };
        timeout(limit, found).await.ok()?
    }
}
