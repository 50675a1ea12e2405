//! Mount targets and their security groups.

use std::collections::BTreeSet;

use aws_sdk_efs::types as sdk;
use efs_operator_crd::IpAddressType;
use efs_operator_planner::model::facts::MountTarget;
use efs_operator_planner::model::{Fault, Observed};

use super::file_systems::{NO_FILE_SYSTEM, state};
use super::status_messages::StatusMessages;
use crate::aws::Aws;
use crate::aws::write::{Proven, proven};

const NO_MOUNT_TARGET: &[&str] = &["MountTargetNotFound"];
const PAGE: i32 = 100;

impl Aws {
    pub async fn mount_targets(&self, file_system_id: &str) -> Observed<Vec<MountTarget>> {
        let messages = StatusMessages::default();
        let listed = self.efs.list(
            "DescribeMountTargets",
            &[NO_FILE_SYSTEM],
            |efs, marker| {
                efs.describe_mount_targets()
                    .file_system_id(file_system_id)
                    .max_items(PAGE)
                    .set_marker(marker)
                    .customize()
                    .interceptor(messages.clone())
                    .send()
            },
            |page| (page.mount_targets.unwrap_or_default(), page.next_marker),
        );
        let mut targets: Vec<_> = listed
            .await?
            .into_iter()
            .map(|it| mount_target(it, &messages))
            .collect();
        targets.sort_by(|a, b| (&a.zone, &a.id).cmp(&(&b.zone, &b.id)));
        targets.dedup_by(|a, b| a.id == b.id);
        Ok(targets)
    }

    pub async fn mount_target_groups(&self, id: &str) -> Observed<BTreeSet<String>> {
        let reply = self.efs.find(
            "DescribeMountTargetSecurityGroups",
            NO_MOUNT_TARGET,
            |efs| {
                efs.describe_mount_target_security_groups()
                    .mount_target_id(id)
                    .send()
            },
        );
        Ok(reply
            .await?
            .into_iter()
            .flat_map(|reply| reply.security_groups)
            .collect())
    }

    pub async fn create_mount_target(
        &self,
        file_system_id: &str,
        subnet_id: &str,
        address_type: &IpAddressType,
        group_ids: &BTreeSet<String>,
    ) -> Result<Proven, Fault> {
        let reply = self.efs.call("CreateMountTarget", |efs| {
            efs.create_mount_target()
                .file_system_id(file_system_id)
                .subnet_id(subnet_id)
                .ip_address_type(match address_type {
                    IpAddressType::IPv4 => sdk::IpAddressType::Ipv4Only,
                    IpAddressType::DualStack => sdk::IpAddressType::DualStack,
                    IpAddressType::IPv6 => sdk::IpAddressType::Ipv6Only,
                })
                .set_security_groups(Some(group_ids.iter().cloned().collect()))
                .send()
        });
        let id = reply.await?.mount_target_id;
        Ok(vec![proven!(
            MountTargetGroups {
                mount_target_id: id
            } = group_ids.clone()
        )])
    }

    pub async fn set_mount_target_groups(
        &self,
        id: &str,
        group_ids: &BTreeSet<String>,
    ) -> Result<Proven, Fault> {
        let reply = self.efs.call("ModifyMountTargetSecurityGroups", |efs| {
            efs.modify_mount_target_security_groups()
                .mount_target_id(id)
                .set_security_groups(Some(group_ids.iter().cloned().collect()))
                .send()
        });
        reply.await?;
        Ok(vec![proven!(
            MountTargetGroups {
                mount_target_id: id
            } = group_ids.clone()
        )])
    }

    pub async fn delete_mount_target(&self, id: &str) -> Result<(), Fault> {
        let reply = self
            .efs
            .remove("DeleteMountTarget", NO_MOUNT_TARGET, |efs| {
                efs.delete_mount_target().mount_target_id(id).send()
            });
        reply.await
    }
}

fn mount_target(described: sdk::MountTargetDescription, messages: &StatusMessages) -> MountTarget {
    MountTarget {
        status_message: messages.of(&described.mount_target_id),
        id: described.mount_target_id,
        vpc_id: described.vpc_id.unwrap_or_default(),
        zone: described.availability_zone_name.unwrap_or_default(),
        subnet_id: described.subnet_id,
        ipv4: described
            .ip_address
            .and_then(|address| address.parse().ok()),
        ipv6: described
            .ipv6_address
            .and_then(|address| address.parse().ok()),
        state: state(&described.life_cycle_state),
    }
}
