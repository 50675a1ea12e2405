//! What a file system has calls of its own for: policy, lifecycle, backups and replication.

use aws_sdk_efs::config::{Config, Region};
use aws_sdk_efs::types as sdk;
use efs_operator_planner::model::facts::{LifecycleRules, Replication};
use efs_operator_planner::model::{Fault, FaultKind, Observed};
use jiff::Timestamp;

use super::file_systems::NO_FILE_SYSTEM;
use crate::aws::Aws;
use crate::aws::client::message::clause;
use crate::aws::write::{Proven, proven};

const NO_POLICY: &[&str] = &["PolicyNotFound", NO_FILE_SYSTEM];
/// A `ValidationException` says that the region has no AWS Backup.
const NO_BACKUP: &[&str] = &["PolicyNotFound", NO_FILE_SYSTEM, "ValidationException"];
const NO_REPLICATION: &[&str] = &["ReplicationNotFound", NO_FILE_SYSTEM];

impl Aws {
    pub async fn policy(&self, id: &str) -> Observed<Option<String>> {
        let reply = self.efs.find("DescribeFileSystemPolicy", NO_POLICY, |efs| {
            efs.describe_file_system_policy().file_system_id(id).send()
        });
        Ok(reply.await?.and_then(|reply| reply.policy))
    }

    pub async fn put_policy(&self, id: &str, document: &str) -> Result<Proven, Fault> {
        let reply = self.efs.call("PutFileSystemPolicy", |efs| {
            efs.put_file_system_policy()
                .file_system_id(id)
                .policy(document)
                .send()
        });
        let stored = reply.await?.policy.unwrap_or_else(|| document.to_owned());
        Ok(vec![proven!(Policy { file_system_id: id } = Some(stored))])
    }

    pub async fn delete_policy(&self, id: &str) -> Result<Proven, Fault> {
        let reply = self.efs.remove("DeleteFileSystemPolicy", NO_POLICY, |efs| {
            efs.delete_file_system_policy().file_system_id(id).send()
        });
        reply.await?;
        Ok(vec![proven!(Policy { file_system_id: id } = None)])
    }

    pub async fn lifecycle(&self, id: &str) -> Observed<LifecycleRules> {
        let reply = self
            .efs
            .find("DescribeLifecycleConfiguration", &[NO_FILE_SYSTEM], |efs| {
                efs.describe_lifecycle_configuration()
                    .file_system_id(id)
                    .send()
            });
        let policies = reply.await?.and_then(|reply| reply.lifecycle_policies);
        Ok(lifecycle_rules(&policies.unwrap_or_default()))
    }

    pub async fn set_lifecycle(&self, id: &str, rules: &LifecycleRules) -> Result<Proven, Fault> {
        let reply = self.efs.call("PutLifecycleConfiguration", |efs| {
            efs.put_lifecycle_configuration()
                .file_system_id(id)
                .set_lifecycle_policies(Some(lifecycle_policies(rules)))
                .send()
        });
        reply.await?;
        Ok(vec![proven!(Lifecycle { file_system_id: id } = *rules)])
    }

    pub async fn backup(&self, id: &str) -> Observed<bool> {
        let reply = self.efs.find("DescribeBackupPolicy", NO_BACKUP, |efs| {
            efs.describe_backup_policy().file_system_id(id).send()
        });
        let policy = reply.await?.and_then(|reply| reply.backup_policy);
        Ok(policy.is_some_and(|policy| {
            matches!(policy.status, sdk::Status::Enabled | sdk::Status::Enabling)
        }))
    }

    pub async fn set_backup(&self, id: &str, enabled: &bool) -> Result<Proven, Fault> {
        let status = match enabled {
            true => sdk::Status::Enabled,
            false => sdk::Status::Disabled,
        };
        let policy = sdk::BackupPolicy::builder().status(status).build().ok();
        let reply = self.efs.call("PutBackupPolicy", |efs| {
            efs.put_backup_policy()
                .file_system_id(id)
                .set_backup_policy(policy.clone())
                .send()
        });
        reply.await?;
        Ok(vec![proven!(Backup { file_system_id: id } = *enabled)])
    }

    pub async fn replication(&self, id: &str) -> Observed<Option<Replication>> {
        let listed = self.efs.list(
            "DescribeReplicationConfigurations",
            NO_REPLICATION,
            |efs, token| {
                efs.describe_replication_configurations()
                    .file_system_id(id)
                    .set_next_token(token)
                    .send()
            },
            |page| (page.replications.unwrap_or_default(), page.next_token),
        );
        let as_source = listed
            .await?
            .into_iter()
            .find(|found| found.source_file_system_id == id);
        Ok(as_source.and_then(|found| replication(found.destinations)))
    }

    pub async fn create_replication(
        &self,
        id: &str,
        destination: &efs_operator_crd::Replication,
    ) -> Result<Proven, Fault> {
        let destination = sdk::DestinationToCreate::builder()
            .region(&destination.region)
            .set_availability_zone_name(destination.availability_zone.clone())
            .set_kms_key_id(destination.kms_key_id.clone())
            .build();
        let reply = self.efs.call("CreateReplicationConfiguration", |efs| {
            efs.create_replication_configuration()
                .source_file_system_id(id)
                .destinations(destination.clone())
                .send()
        });
        let begun = replication(reply.await?.destinations);
        Ok(Vec::from_iter(begun.map(|begun| {
            proven!(Replication { file_system_id: id } = Some(begun))
        })))
    }

    /// AWS's documents disagree on which side takes this call, so the replica's is tried second.
    pub async fn delete_replication(&self, id: &str, replica_region: &str) -> Result<(), Fault> {
        let delete_in = |region: String| {
            self.efs.find(
                "DeleteReplicationConfiguration",
                NO_REPLICATION,
                move |efs| {
                    efs.delete_replication_configuration()
                        .source_file_system_id(id)
                        .customize()
                        .config_override(Config::builder().region(Region::new(region.clone())))
                        .send()
                },
            )
        };
        let here = delete_in(self.region().to_owned()).await;
        let is_wrong_side = match &here {
            Ok(reply) => reply.is_none(),
            Err(fault) => fault.kind == FaultKind::Refused,
        };
        if is_wrong_side && replica_region != self.region() {
            return of_both_sides(here, delete_in(replica_region.to_owned()).await);
        }
        here.map(drop)
    }
}

/// If the replica's side knows of no such replication, a refusal by the source's side was meant.
fn of_both_sides<T>(here: Observed<Option<T>>, there: Observed<Option<T>>) -> Result<(), Fault> {
    match there {
        Ok(Some(_)) => Ok(()),
        Ok(None) => here.map(drop),
        // A replica has none of our tags, so no policy of ours could allow this.
        Err(fault) if fault.kind == FaultKind::Denied => Err(Fault {
            kind: FaultKind::Refused,
            ..fault
        }),
        Err(fault) => Err(fault),
    }
}

fn replication(destinations: Vec<sdk::Destination>) -> Option<Replication> {
    destinations
        .into_iter()
        .next()
        .map(|destination| Replication {
            replica_id: destination.file_system_id,
            region: destination.region,
            status: destination.status.as_str().to_owned(),
            status_message: destination.status_message.as_deref().and_then(clause),
            last_replicated: (destination.last_replicated_timestamp)
                .and_then(|time| Timestamp::from_second(time.secs()).ok()),
        })
}

fn lifecycle_rules(policies: &[sdk::LifecyclePolicy]) -> LifecycleRules {
    let days = |rule: &str| rule.split('_').nth(1)?.parse().ok();
    LifecycleRules {
        infrequent_access_after_days: policies
            .iter()
            .find_map(|policy| days(policy.transition_to_ia()?.as_str())),
        archive_after_days: policies
            .iter()
            .find_map(|policy| days(policy.transition_to_archive()?.as_str())),
        primary_on_access: policies
            .iter()
            .any(|policy| policy.transition_to_primary_storage_class.is_some()),
    }
}

/// AWS takes one transition in each entry.
fn lifecycle_policies(rules: &LifecycleRules) -> Vec<sdk::LifecyclePolicy> {
    let after = |days| match days {
        1 => "AFTER_1_DAY".to_owned(),
        _ => format!("AFTER_{days}_DAYS"),
    };
    let entry = sdk::LifecyclePolicy::builder;
    let on_access = sdk::TransitionToPrimaryStorageClassRules::After1Access;
    let entries = [
        (rules.infrequent_access_after_days)
            .map(|days| entry().transition_to_ia(after(days).as_str().into())),
        (rules.archive_after_days)
            .map(|days| entry().transition_to_archive(after(days).as_str().into())),
        (rules.primary_on_access).then(|| entry().transition_to_primary_storage_class(on_access)),
    ];
    entries
        .into_iter()
        .flatten()
        .map(|entry| entry.build())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_to_end_a_replication_stands_unless_the_other_side_ends_it() {
        let refusal = Fault::new(FaultKind::Refused, "", "BadRequest", "no");
        let refused = || Err::<Option<()>, _>(refusal.clone());
        assert_eq!(of_both_sides(refused(), Ok(None)), Err(refusal.clone()));
        assert_eq!(of_both_sides(refused(), Ok(Some(()))), Ok(()));
        assert_eq!(of_both_sides(Ok(None::<()>), Ok(None)), Ok(()));
    }

    #[test]
    fn a_replication_keeps_its_status_message_and_the_time_of_its_last_sync() {
        let destination = sdk::Destination::builder()
            .file_system_id("fs-2")
            .region("eu-north-1")
            .status(sdk::ReplicationStatus::Paused)
            .status_message("The key is disabled.")
            .last_replicated_timestamp(aws_smithy_types::DateTime::from_secs(60));
        let found = replication(vec![destination.build().unwrap()]).unwrap();
        assert_eq!(found.status_message.as_deref(), Some("The key is disabled"));
        assert_eq!(found.last_replicated, Timestamp::from_second(60).ok());
    }

    #[test]
    fn lifecycle_rules_go_one_to_an_entry_and_read_back_in_any_order() {
        let rules = LifecycleRules {
            infrequent_access_after_days: Some(1),
            archive_after_days: Some(90),
            primary_on_access: true,
        };
        let mut policies = lifecycle_policies(&rules);
        assert_eq!(policies.len(), 3);
        assert_eq!(
            policies[0].transition_to_ia,
            Some(sdk::TransitionToIaRules::After1Day)
        );
        assert_eq!(
            policies[1].transition_to_archive,
            Some(sdk::TransitionToArchiveRules::After90Days)
        );
        policies.reverse();
        assert_eq!(lifecycle_rules(&policies), rules);
    }
}
