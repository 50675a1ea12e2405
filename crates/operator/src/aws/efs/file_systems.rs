//! File systems themselves.

use std::collections::BTreeMap;

use aws_sdk_efs::types as sdk;
use efs_operator_crd::{PerformanceMode, ThroughputMode};
use efs_operator_planner::model::facts::{
    FileSystem, LifecycleRules, State, Tags, ThroughputSetting,
};
use efs_operator_planner::model::names::{CLUSTER_TAG, STORAGE_TAG};
use efs_operator_planner::model::{Fault, Observed, names};
use jiff::Timestamp;
use tokio::time::Instant;

use crate::aws::write::{Proven, proven};
use crate::aws::{Aws, tags};

pub const NO_FILE_SYSTEM: &str = "FileSystemNotFound";
const PAGE: i32 = 100;

/// The SDK has a type for each reply that describes a file system, all with the same fields.
macro_rules! file_system {
    ($described:expr) => {{
        let described = $described;
        let mode = match described.throughput_mode {
            Some(sdk::ThroughputMode::Elastic) => ThroughputMode::Elastic,
            Some(sdk::ThroughputMode::Provisioned) => ThroughputMode::Provisioned,
            _ => ThroughputMode::Bursting,
        };
        FileSystem {
            id: described.file_system_id,
            arn: described.file_system_arn.unwrap_or_default(),
            creation_token: described.creation_token,
            created: Timestamp::from_second(described.creation_time.secs()).unwrap_or_default(),
            state: state(&described.life_cycle_state),
            kms_key_arn: described.kms_key_id,
            performance_mode: match described.performance_mode {
                sdk::PerformanceMode::MaxIo => PerformanceMode::MaxIO,
                _ => PerformanceMode::GeneralPurpose,
            },
            zone: described.availability_zone_name,
            throughput: ThroughputSetting {
                mode,
                provisioned_mibps: (described.provisioned_throughput_in_mibps)
                    .filter(|_| mode == ThroughputMode::Provisioned)
                    .map(|amount| amount.round() as u32),
            },
            is_replica: (described.file_system_protection)
                .and_then(|protection| protection.replication_overwrite_protection)
                == Some(sdk::ReplicationOverwriteProtection::Replicating),
            size_bytes: (described.size_in_bytes)
                .map_or(0, |size| size.value.try_into().unwrap_or(0)),
            tags: tags::from_efs(described.tags),
        }
    }};
}

impl Aws {
    pub async fn file_system(&self, id: &str) -> Observed<Option<FileSystem>> {
        let operation = "DescribeFileSystems";
        let reply = self.efs.find(operation, &[NO_FILE_SYSTEM], |efs| {
            efs.describe_file_systems().file_system_id(id).send()
        });
        let Some(reply) = reply.await? else {
            return Ok(None);
        };
        let described = reply.file_systems.into_iter().flatten().next();
        let described = described.ok_or_else(|| self.efs.unreadable(operation))?;
        Ok(Some(file_system!(described)))
    }

    pub async fn file_system_search(
        &self,
        cluster: &str,
        storage: &str,
    ) -> Observed<Vec<FileSystem>> {
        let token = names::creation_token(cluster, storage);
        let matches = |found: &&FileSystem| {
            found.creation_token == token
                || names::belongs_to_storage(&found.tags, cluster, storage)
        };
        let select = |all: &[FileSystem]| all.iter().filter(matches).cloned().collect();
        (self.file_systems)
            .ask(Instant::now(), self.all_file_systems(), select)
            .await
    }

    /// Every file system of the region, in order of id.
    pub async fn all_file_systems(&self) -> Observed<Vec<FileSystem>> {
        let listed = self.efs.list(
            "DescribeFileSystems",
            &[],
            |efs, marker| {
                efs.describe_file_systems()
                    .max_items(PAGE)
                    .set_marker(marker)
                    .send()
            },
            |page| {
                let described = page.file_systems.into_iter().flatten();
                (
                    described.map(|one| file_system!(one)).collect(),
                    page.next_marker,
                )
            },
        );
        // The order is not fixed, so one that is created meanwhile can push another onto two pages.
        let by_id: BTreeMap<_, _> = listed
            .await?
            .into_iter()
            .map(|one| (one.id.clone(), one))
            .collect();
        Ok(by_id.into_values().collect())
    }

    #[expect(clippy::too_many_arguments, reason = "they are the step's fields")]
    pub async fn create_file_system(
        &self,
        token: &str,
        kms_key_id: &Option<String>,
        performance_mode: &PerformanceMode,
        zone: &Option<String>,
        throughput: &ThroughputSetting,
        backup: &bool,
        tags: &Tags,
    ) -> Result<Proven, Fault> {
        let reply = self.efs.call("CreateFileSystem", |efs| {
            efs.create_file_system()
                .creation_token(token)
                .encrypted(true)
                .set_kms_key_id(kms_key_id.clone())
                .performance_mode(match performance_mode {
                    PerformanceMode::GeneralPurpose => sdk::PerformanceMode::GeneralPurpose,
                    PerformanceMode::MaxIO => sdk::PerformanceMode::MaxIo,
                })
                .set_availability_zone_name(zone.clone())
                .throughput_mode(throughput_mode(throughput))
                .set_provisioned_throughput_in_mibps(throughput.provisioned_mibps.map(f64::from))
                .backup(*backup)
                .set_tags(tags::for_efs(tags))
                .send()
        });
        let created = file_system!(reply.await?);
        let id = &created.id;
        let mut facts = vec![
            proven!(FileSystem { id: id } = Some(created.clone())),
            proven!(MountTargets { file_system_id: id } = Vec::new()),
            proven!(AccessPoints { file_system_id: id } = Vec::new()),
            proven!(Policy { file_system_id: id } = None),
            proven!(Lifecycle { file_system_id: id } = LifecycleRules::default()),
            proven!(Backup { file_system_id: id } = *backup),
            proven!(Replication { file_system_id: id } = None),
        ];
        if let (Some(cluster), Some(storage)) = (tags.get(CLUSTER_TAG), tags.get(STORAGE_TAG)) {
            facts.push(proven!(
                FileSystemSearch {
                    cluster: cluster,
                    storage: storage
                } = vec![created]
            ));
        }
        Ok(facts)
    }

    pub async fn set_throughput(
        &self,
        id: &str,
        throughput: &ThroughputSetting,
    ) -> Result<(), Fault> {
        let reply = self.efs.call("UpdateFileSystem", |efs| {
            efs.update_file_system()
                .file_system_id(id)
                .throughput_mode(throughput_mode(throughput))
                .set_provisioned_throughput_in_mibps(throughput.provisioned_mibps.map(f64::from))
                .send()
        });
        reply.await.map(drop)
    }

    pub async fn delete_file_system(&self, id: &str) -> Result<(), Fault> {
        let reply = self
            .efs
            .remove("DeleteFileSystem", &[NO_FILE_SYSTEM], |efs| {
                efs.delete_file_system().file_system_id(id).send()
            });
        reply.await
    }
}

fn throughput_mode(throughput: &ThroughputSetting) -> sdk::ThroughputMode {
    match throughput.mode {
        ThroughputMode::Elastic => sdk::ThroughputMode::Elastic,
        ThroughputMode::Bursting => sdk::ThroughputMode::Bursting,
        ThroughputMode::Provisioned => sdk::ThroughputMode::Provisioned,
    }
}

pub fn state(state: &sdk::LifeCycleState) -> State {
    match state {
        sdk::LifeCycleState::Available => State::Available,
        sdk::LifeCycleState::Updating => State::Updating,
        sdk::LifeCycleState::Deleting => State::Deleting,
        sdk::LifeCycleState::Deleted => State::Deleted,
        sdk::LifeCycleState::Error => State::Error,
        // A state that AWS adds later is waited out too: that neither uses nor removes anything.
        _ => State::Creating,
    }
}
