use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::DeletionPolicy;
use crate::rules::keyed_by;
use crate::unset::{is_unset, or_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct EfsStorageStatus {
    /// The generation that this status describes. It is -1 until the operator has seen the object,
    /// so that a new object never looks healthy.
    pub observed_generation: i64,
    /// The file system's id, once it has been seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_system_id: Option<String>,
    /// The file system's ARN.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_system_arn: Option<String>,
    /// The name by which clients in the VPC mount the file system.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dns_name: Option<String>,
    /// Whether the file system is someone else's, which the operator uses and never changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub borrowed: Option<bool>,
    /// The deletion policy in effect, written or not.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub deletion_policy: Option<DeletionPolicy>,
    /// The security group that the operator made for the mount targets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub security_group_id: Option<String>,
    /// The IAM role of the CSI driver's controller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver_role_arn: Option<String>,
    /// The replica's file system id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replica_file_system_id: Option<String>,
    /// The tag keys that the operator set, and so removes when they are no longer wanted.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    pub managed_tag_keys: Vec<String>,
    /// The groups from `network.securityGroupIds` that the operator put on the mount targets, and
    /// so takes off when they are no longer wanted.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    pub managed_security_group_ids: Vec<String>,
    /// The nodes' own groups that the operator admitted. Each stays admitted while a network
    /// interface has it.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    pub node_security_group_ids: Vec<String>,
    /// The zones that have an available mount target, out of those that should, such as `3/3`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zones: Option<String>,
    /// The file system's mount targets.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    pub mount_targets: Vec<MountTargetStatus>,
    /// The names of this object's StorageClasses.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    pub storage_classes: Vec<String>,
    /// The former default classes. Each is demoted once only, so as not to fight its manager.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    pub demoted_storage_classes: Vec<String>,
    /// The access point of each volume.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    pub volumes: Vec<VolumeStatus>,
    /// What may hurt, although it does not stop the object from being ready.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    pub warnings: Vec<Warning>,
    /// The number of warnings, for `kubectl get -o wide`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning_count: Option<u32>,
    /// `Ready` sums up `FileSystemReady`, `NetworkReady`, `DriverReady`, `StorageClassesReady` and
    /// `VolumesReady`. `Reconciling` is present while waiting will help, and `Stalled` when a
    /// person must act.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    #[schemars(transform = keyed_by("type"))]
    pub conditions: Vec<Condition>,
}

impl Default for EfsStorageStatus {
    fn default() -> Self {
        Self {
            observed_generation: -1,
            file_system_id: None,
            file_system_arn: None,
            dns_name: None,
            borrowed: None,
            deletion_policy: None,
            warning_count: None,
            security_group_id: None,
            driver_role_arn: None,
            replica_file_system_id: None,
            managed_tag_keys: Vec::new(),
            managed_security_group_ids: Vec::new(),
            node_security_group_ids: Vec::new(),
            zones: None,
            mount_targets: Vec::new(),
            storage_classes: Vec::new(),
            demoted_storage_classes: Vec::new(),
            volumes: Vec::new(),
            warnings: Vec::new(),
            conditions: Vec::new(),
        }
    }
}

impl EfsStorageStatus {
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| condition.type_ == type_)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MountTargetStatus {
    /// The mount target's id.
    pub id: String,
    /// The zone that it serves.
    pub availability_zone: String,
    /// Its subnet.
    pub subnet_id: String,
    /// Its address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ip_address: Option<String>,
    /// Its state in AWS, such as `creating` or `available`.
    pub state: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VolumeStatus {
    /// The volume's name in the spec.
    pub name: String,
    /// The access point's id, which ECS asks for.
    pub access_point_id: String,
    /// The access point's ARN, which Lambda asks for.
    pub access_point_arn: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Warning {
    /// The kind of warning, such as `ZoneUncovered`.
    pub reason: String,
    /// The cause and the cure.
    pub message: String,
}
