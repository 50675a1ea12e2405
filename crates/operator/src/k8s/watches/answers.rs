//! Which table answers each question, and which questions each row bears on.

use std::time::Duration;

use efs_operator_planner::observed::{Claim, Volume};
use efs_operator_planner::{Fact, Fault, FaultKind, KubeRead, Observed};

use super::follow::key;
use super::table::Table;
use super::{Shared, Watches};
use crate::k8s::read::has_efs_driver;
use crate::lock;

/// Long enough for the first list of a large cluster.
const SYNC_TIMEOUT: Duration = Duration::from_secs(60);

impl Watches {
    /// `None` if its watch has not synced yet, or no watch covers it.
    #[rustfmt::skip]
    pub fn get(&self, read: &KubeRead) -> Option<Observed<Fact>> {
        use KubeRead as R;
        match read {
            R::Storages {} => answer(&self.storages, |t| Fact::Storages(t.list(read))),
            R::Nodes {} => answer(&self.nodes, |t| Fact::Nodes(t.list(read))),
            R::Classes {} => answer(&self.classes, |t| Fact::Classes(t.list(read))),
            R::VolumesOn { .. } => answer(&self.volumes, |t| Fact::VolumesOn(t.list(read))),
            R::VolumesOf { .. } => answer(&self.volumes, |t| Fact::VolumesOf(t.list(read))),
            R::VolumesInClass { .. } => answer(&self.volumes, |t| Fact::VolumesInClass(t.list(read))),
            R::Volume { name } => {
                answer(&self.volumes, |t| Fact::Volume(t.row(name).cloned().into()))
            }
            R::AnyEfsVolume {} => {
                answer(&self.volumes, |t| Fact::AnyEfsVolume(t.rows().any(has_efs_driver).into()))
            }
            R::ClaimsOf { .. } => answer(&self.claims, |t| Fact::ClaimsOf(t.list(read))),
            R::Claim { namespace, name } => {
                let ours = answer(&self.claims, |t| t.row(&key(namespace, name)).cloned())?;
                Some(Ok(Fact::Claim(Some(ours.ok()??).into())))
            }
            R::ClaimUsers { .. } | R::StorageStatus { .. } | R::PluginPods {} | R::DriverVolumes {}
            | R::Hosts {} | R::AgentNodes {} | R::StoragePods {}
            | R::Failures {} | R::ClaimOrigin { .. } | R::PendingPod { .. } | R::HasEvent { .. } => None,
            R::Namespace { name } => {
                answer(&self.namespaces, |t| Fact::Namespace(t.row(name).is_some().into()))
            }
            R::CsiDriver {} => {
                answer(&self.csi_driver, |t| Fact::CsiDriver(t.rows().next().is_some().into()))
            }
            R::ServiceAccount { namespace, name } => answer(&self.service_account, |t| {
                Fact::ServiceAccount(t.row(&key(namespace, name)).cloned().into())
            }),
            R::DriverPods { .. } => answer(&self.driver_pods, |t| Fact::DriverPods(t.list(read))),
        }
    }

    /// Waits for a watch to sync, or asks the API server what no watch covers.
    pub async fn read(&self, read: &KubeRead) -> Observed<Fact> {
        if matches!(
            read,
            KubeRead::Claim { .. } | KubeRead::ClaimUsers { .. } | KubeRead::StoragePods {}
        ) {
            return self.kube.read(read).await;
        }
        let fact = self.until(SYNC_TIMEOUT, || self.get(read)).await;
        fact.unwrap_or_else(|| {
            let message = "the Kubernetes API server has not finished the first list";
            Err(Fault::new(FaultKind::Unavailable, "", "", message))
        })
    }
}

fn answer<T, A>(table: &Shared<T>, ask: impl FnOnce(&mut Table<T>) -> A) -> Option<Observed<A>> {
    let mut table = lock(table);
    Some(table.health.clone()?.map(|()| ask(&mut table)))
}

pub(super) fn only<T>(read: KubeRead) -> impl Fn(&str, &T) -> Vec<KubeRead> {
    move |_, _| vec![read.clone()]
}

pub(super) fn volume_reads(name: &str, volume: &Volume) -> Vec<KubeRead> {
    let target = volume.source.target().map(str::to_owned);
    let reads = [
        Some(KubeRead::Volume { name: name.into() }),
        target.map(|file_system_id| KubeRead::VolumesOn { file_system_id }),
        (volume.storage.clone()).map(|storage| KubeRead::VolumesOf { storage }),
        (volume.class.clone().filter(|_| has_efs_driver(volume)))
            .map(|class| KubeRead::VolumesInClass { class }),
        has_efs_driver(volume).then_some(KubeRead::AnyEfsVolume {}),
    ];
    reads.into_iter().flatten().collect()
}

pub(super) fn claim_reads(_: &str, claim: &Claim) -> Vec<KubeRead> {
    let itself = KubeRead::Claim {
        namespace: claim.namespace.clone(),
        name: claim.name.clone(),
    };
    let labelled = (claim.storage.clone()).map(|storage| KubeRead::ClaimsOf { storage });
    labelled.into_iter().chain([itself]).collect()
}
