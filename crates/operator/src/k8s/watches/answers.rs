//! Which table answers each question.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use efs_operator_planner::model::facts::{Record, Volume};
use efs_operator_planner::model::{Fact, Fault, FaultKind, KubeRead, Observed};

use super::Watches;
use super::follow::key;
use super::indexes::{ClaimsBy, VolumesBy};
use super::subscription::{Subscription, Topic};
use super::table::{Index, Table};
use crate::k8s::read::{has_efs_driver, names_through};
use crate::lock;

/// Long enough for the first list of a large cluster.
const SYNC_TIMEOUT: Duration = Duration::from_secs(60);

pub enum Answer {
    Known(Observed<Fact>),
    /// Its watch has not finished the first list.
    Syncing,
    /// Only the API server can tell.
    Unwatched,
}

impl Watches {
    /// Subscribes `asker` to whatever the answer rests on.
    #[rustfmt::skip]
    pub fn get(&self, read: &KubeRead, asker: Option<&Subscription>) -> Answer {
        use KubeRead as R;
        let ask = Asker(asker);
        match read {
            R::Storages {} => ask.all(&self.storages, Fact::Storages),
            R::Nodes {} => ask.all(&self.nodes, Fact::Nodes),
            R::Classes {} => ask.all(&self.classes, Fact::Classes),
            R::VolumesOn { file_system_id } => ask.list(&self.volumes, VolumesBy::FileSystem, file_system_id, Fact::VolumesOn),
            R::VolumesOf { storage } => ask.list(&self.volumes, VolumesBy::Storage, storage, Fact::VolumesOf),
            R::VolumesInClass { class } => ask.list(&self.volumes, VolumesBy::Class, class, Fact::VolumesInClass),
            R::Volume { name } => ask.row(&self.volumes, name, |it| Fact::Volume(it.into())),
            R::AnyEfsVolume {} => ask.of(&self.volumes, None, Table::topic_of_all, |it| Fact::AnyEfsVolume(it.rows().any(has_efs_driver).into())),
            R::AnyDriverVolume { file_system_id: id } => ask.of(&self.volumes, None, |it| it.topic_of_list(VolumesBy::DriverMadeOn, id), |it| Fact::AnyDriverVolume(it.has_any(VolumesBy::DriverMadeOn, id).into())),
            R::VolumesThrough { access_point_id } => ask.of(&self.volumes, None, Table::topic_of_all, |it| Fact::VolumesThrough(names_through(it.rows(), access_point_id).into())),
            R::ClaimsOf { storage } => ask.list(&self.claims, ClaimsBy::Storage, storage, Fact::ClaimsOf),
            R::Claim { namespace, name } => match ask.row(&self.claims, &key(namespace, name), |it| Fact::Claim(it.into())) {
                Answer::Known(Ok(Fact::Claim(ours))) if ours.is_some() => Answer::Known(Ok(Fact::Claim(ours))),
                // The watch has only claims with our label.
                _ => Answer::Unwatched,
            },
            R::Namespace { name } => ask.row(&self.namespaces, name, |it| Fact::Namespace(it.into())),
            R::Namespaces {} => ask.all(&self.namespaces, Fact::Namespaces),
            R::CsiDriver {} => ask.all(&self.csi_driver, |it| Fact::CsiDriver(it.first().copied().into())),
            R::RegisteredNodes {} => ask.all(&self.registered_nodes, Fact::RegisteredNodes),
            R::ServiceAccount { namespace, name } => ask.row(&self.service_account, &key(namespace, name), |it| Fact::ServiceAccount(it.into())),
            R::DriverPods { .. } => ask.all(&self.driver_pods, Fact::DriverPods),
            R::NodePluginPods { .. } => ask.all(&self.node_plugin_pods, Fact::NodePluginPods),
            R::AgentNodes {} => ask.all(&self.agent_nodes, Fact::AgentNodes),
            R::DriverRefusals {} => ask.all(&self.driver_refusals, Fact::DriverRefusals),
            R::ClaimUsers { .. } | R::ClaimSizes { .. } | R::StoragePods {} | R::StorageStatus { .. } | R::ControllerAccounts {}
            | R::DriverVolumes {} | R::DriverVolume { .. } | R::Failures {} | R::HasEvent { .. } | R::AnyRecord { .. }
            | R::ClaimDetails { .. } | R::UnboundClaims {} | R::PodDetails { .. } | R::PendingPods {} => Answer::Unwatched,
        }
    }

    /// Shows `visit` the volume and the record of each name, with no copy of the thousands that there
    /// may be. `None` until both watches have synced.
    pub fn visit_records(
        &self,
        asker: &Subscription,
        mut visit: impl FnMut(&str, Option<&Volume>, Option<&Record>),
    ) -> Option<Observed<()>> {
        let (volumes, records) = (lock(&self.volumes), lock(&self.records));
        asker.add(volumes.topic_of_all());
        asker.add(records.topic_of_all());
        let health = volumes.health.clone()?.and(records.health.clone()?);
        let unrecorded = volumes.keys().filter(|name| records.row(name).is_none());
        let is_known = |name: &&str| {
            volumes
                .doubt(Some(name))
                .or(records.doubt(Some(name)))
                .is_none()
        };
        Some(health.map(|()| {
            for name in records.keys().chain(unrecorded).filter(is_known) {
                visit(name, volumes.row(name), records.row(name));
            }
        }))
    }

    /// Waits for a watch to sync, or asks the API server what no watch covers.
    pub async fn read(&self, read: &KubeRead) -> Observed<Fact> {
        let synced = || Some(self.get(read, None)).filter(|it| !matches!(it, Answer::Syncing));
        match self.until(SYNC_TIMEOUT, synced).await {
            Some(Answer::Known(fact)) => fact,
            Some(Answer::Unwatched) => self.kube.read(read).await,
            Some(Answer::Syncing) | None => {
                let message = "the Kubernetes API server has not finished the first list";
                Err(Fault::new(FaultKind::Unavailable, "", "", message))
            }
        }
    }
}

struct Asker<'a>(Option<&'a Subscription>);

impl Asker<'_> {
    fn all<T: Clone + PartialEq, I: Index<T>>(
        &self,
        table: &Mutex<Table<T, I>>,
        fact: fn(Arc<Vec<T>>) -> Fact,
    ) -> Answer {
        self.of(table, None, Table::topic_of_all, |it| fact(it.all()))
    }

    fn list<T: Clone + PartialEq, I: Index<T>>(
        &self,
        table: &Mutex<Table<T, I>>,
        index: I,
        value: &str,
        fact: fn(Arc<Vec<T>>) -> Fact,
    ) -> Answer {
        self.of(
            table,
            None,
            |it| it.topic_of_list(index, value),
            |it| fact(it.list(index, value)),
        )
    }

    fn row<T: Clone + PartialEq, I: Index<T>>(
        &self,
        table: &Mutex<Table<T, I>>,
        key: &str,
        fact: fn(Option<T>) -> Fact,
    ) -> Answer {
        self.of(
            table,
            Some(key),
            |it| it.topic_of_row(key),
            |it| fact(it.row(key).cloned()),
        )
    }

    /// The table stays locked, so no change can slip between subscribing and looking.
    fn of<T: Clone + PartialEq, I: Index<T>>(
        &self,
        table: &Mutex<Table<T, I>>,
        row: Option<&str>,
        topic: impl FnOnce(&Table<T, I>) -> Topic,
        fact: impl FnOnce(&mut Table<T, I>) -> Fact,
    ) -> Answer {
        let mut table = lock(table);
        if let Some(subscription) = self.0 {
            subscription.add(topic(&table));
        }
        if let Some(fault) = table.doubt(row) {
            return Answer::Known(Err(fault.clone()));
        }
        match table.health.clone() {
            Some(health) => Answer::Known(health.map(|()| fact(&mut table))),
            None => Answer::Syncing,
        }
    }
}
