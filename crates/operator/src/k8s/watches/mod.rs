//! The planner's questions, answered from memory that watches keep current.

mod answers;
mod echo;
mod follow;
mod table;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use efs_operator_planner::observed::*;
use efs_operator_planner::{Settings, names};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::api::storage::v1::CSIDriver;
use kube::Api;
use kube::runtime::watcher::Config;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;

use self::answers::{claim_reads, only, volume_reads};
pub use self::follow::Change;
use self::follow::{Follower, Listener};
use self::table::Table;
use super::read::{name_selector, pod_selector};
use super::{Kube, Object, StoredStorage, slim};

type Shared<T> = Arc<Mutex<Table<T>>>;

pub struct Watches {
    kube: Kube,
    changed: watch::Sender<()>,
    storages: Shared<StorageSummary>,
    nodes: Shared<Node>,
    classes: Shared<Class>,
    volumes: Shared<Volume>,
    /// Only those that are labelled for an object.
    claims: Shared<Claim>,
    namespaces: Shared<()>,
    csi_driver: Shared<()>,
    service_account: Shared<ServiceAccount>,
    driver_pods: Shared<DriverPod>,
}

struct Starter<'a> {
    tasks: &'a mut JoinSet<()>,
    listener: Listener,
}

impl Starter<'_> {
    fn follow<K: Object, T: Clone + PartialEq + Send + Sync + 'static>(
        &mut self,
        (api, config): (Api<K>, Config),
        slim: impl Fn(K) -> Option<T> + Send + Sync + 'static,
        index: impl Fn(&str, &T) -> Vec<KubeRead> + Send + 'static,
    ) -> Shared<T> {
        let table = Arc::new(Mutex::new(Table::new(index)));
        let follower = Follower {
            api,
            config,
            table: table.clone(),
            slim: Box::new(slim),
            listener: self.listener.clone(),
        };
        self.tasks.spawn(follower.run());
        table
    }
}

impl Watches {
    /// The watches run in `tasks`. `on_storage` sees every version of every `EfsStorage`.
    pub fn start(
        kube: &Kube,
        settings: &Settings,
        tasks: &mut JoinSet<()>,
        on_storage: impl Fn(&StoredStorage) + Send + Sync + 'static,
        on_change: impl Fn(Change<'_>) + Send + Sync + 'static,
    ) -> Self {
        let changed = watch::Sender::new(());
        let signal = changed.clone();
        let listener: Listener = Arc::new(move |change| {
            signal.send_replace(());
            on_change(change);
        });
        let mut starter = Starter { tasks, listener };
        let all = Config::default;
        let named = |name| all().fields(&name_selector(name));
        let (namespace, account) = (&settings.driver_namespace, &settings.driver_service_account);
        Self {
            kube: kube.clone(),
            changed,
            storages: starter.follow(
                (kube.all(), all()),
                move |stored: StoredStorage| {
                    on_storage(&stored);
                    Some(stored.summary())
                },
                only(KubeRead::Storages {}),
            ),
            nodes: starter.follow(
                (kube.all(), all()),
                |node| Some(slim::node(node)),
                only(KubeRead::Nodes {}),
            ),
            classes: starter.follow(
                (kube.all(), all()),
                |class| Some(slim::class(class)),
                only(KubeRead::Classes {}),
            ),
            volumes: starter.follow(
                (kube.all(), all()),
                |volume| Some(slim::volume(volume)),
                volume_reads,
            ),
            claims: starter.follow(
                (kube.all(), all().labels(names::STORAGE_TAG)),
                |claim| Some(slim::claim(claim)),
                claim_reads,
            ),
            namespaces: starter.follow(
                (kube.all::<Namespace>(), all()),
                slim::presence,
                |name, ()| vec![KubeRead::Namespace { name: name.into() }],
            ),
            csi_driver: starter.follow(
                (kube.all::<CSIDriver>(), named(names::CSI_DRIVER)),
                slim::presence,
                only(KubeRead::CsiDriver {}),
            ),
            service_account: starter.follow(
                (kube.within(namespace), named(account)),
                |account| Some(slim::service_account(account)),
                only(KubeRead::ServiceAccount {
                    namespace: namespace.clone(),
                    name: account.clone(),
                }),
            ),
            driver_pods: starter.follow(
                (kube.within(namespace), all().fields(&pod_selector(account))),
                slim::driver_pod,
                only(KubeRead::DriverPods {
                    namespace: namespace.clone(),
                    service_account: account.clone(),
                }),
            ),
        }
    }

    async fn until<T>(&self, limit: Duration, check: impl Fn() -> Option<T>) -> Option<T> {
        let mut changes = self.changed.subscribe();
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
