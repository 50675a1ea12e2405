use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::{self, each};
use crate::unset::{is_unset, or_default, set_fields};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(transform = rules::file_system::combinations)]
pub struct FileSystemSpec {
    /// An existing file system to use, such as `fs-0123456789abcdef0`. Unless it carries this
    /// object's tags it is borrowed: it gets classes and access points, and nothing else of it is
    /// changed or deleted. Once `status.fileSystemId` is set it can change only to that id, or
    /// while the file system is lost. Default: create one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::aws::id("fs"))]
    pub id: Option<String>,
    /// The symmetric KMS key that encrypts a new file system: a key id, an alias or an ARN. Frozen
    /// once `status.fileSystemId` is set. Default: AWS's own key for EFS.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::aws::kms_key)]
    pub kms_key_id: Option<String>,
    /// `GeneralPurpose`, or the slower `MaxIO` of the previous generation, which excludes Elastic
    /// throughput, Archive and One Zone. Frozen once `status.fileSystemId` is set. Default:
    /// `GeneralPurpose`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub performance_mode: Option<PerformanceMode>,
    /// Keep the data in this one zone, such as `eu-west-1a` (One Zone storage). Classes and
    /// volumes then confine their pods to it. Frozen once `status.fileSystemId` is set. Default:
    /// Regional storage.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::aws::zone)]
    pub availability_zone: Option<String>,
    /// How throughput is allotted and billed. Default: Elastic, or Bursting with `MaxIO`.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    pub throughput: Throughput,
    /// When files move to cheaper storage. Default: never.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    pub lifecycle: Lifecycle,
    /// Whether AWS Backup takes its automatic daily backups. Default: `true`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<bool>,
    /// The file system policy. Default: a client that the security group admits may mount only
    /// through an access point, and only over TLS.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    pub policy: Policy,
    /// Keep a read-only replica. The operator never deletes a replica, and does not restart a
    /// replication that someone ended. Default: none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replication: Option<Replication>,
}

impl FileSystemSpec {
    pub fn performance_mode(&self) -> PerformanceMode {
        self.performance_mode.unwrap_or_default()
    }

    pub fn throughput_mode(&self) -> ThroughputMode {
        self.throughput
            .mode
            .unwrap_or(match self.performance_mode() {
                PerformanceMode::GeneralPurpose => ThroughputMode::Elastic,
                PerformanceMode::MaxIO => ThroughputMode::Bursting,
            })
    }

    pub fn backup(&self) -> bool {
        self.backup.unwrap_or(true)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PerformanceMode {
    #[default]
    GeneralPurpose,
    MaxIO,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ThroughputMode {
    #[default]
    Elastic,
    Bursting,
    Provisioned,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(transform = rules::file_system::throughput)]
pub struct Throughput {
    /// `Elastic`, `Bursting` or `Provisioned`. AWS can refuse a further change for 24 hours.
    /// Default: `Elastic`, or `Bursting` with `MaxIO`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<ThroughputMode>,
    /// The throughput in MiB/s, from 1 to 3414 (less in some regions). Required with `mode:
    /// Provisioned`, and refused without it.
    #[serde(rename = "provisionedMiBps", skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 3414))]
    pub provisioned_mibps: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(transform = rules::file_system::lifecycle)]
pub struct Lifecycle {
    /// Move a file to Infrequent Access after this many days without use: 1, 7, 14, 30, 60, 90,
    /// 180, 270 or 365. Default: never.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::file_system::days)]
    pub infrequent_access_after_days: Option<u32>,
    /// Move a file to Archive after this many days without use: 1, 7, 14, 30, 60, 90, 180, 270 or
    /// 365, and more than `infrequentAccessAfterDays`. Needs Elastic throughput and Regional
    /// storage. Default: never.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::file_system::days)]
    pub archive_after_days: Option<u32>,
    /// Whether a file moves back to Standard storage when it is next used. Default: `false`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub primary_on_access: Option<bool>,
}

impl Lifecycle {
    pub fn primary_on_access(&self) -> bool {
        self.primary_on_access.unwrap_or(false)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Policy {
    /// What a client may mount without signing with IAM, as pods do: `AccessPoints`, `Any`
    /// directory, the root included, or `None` but what `statements` allow. Default: `None` beside
    /// an `Allow` among the statements, else `Any` with `requireTls: false`, else `AccessPoints`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub anonymous_mounts: Option<AnonymousMounts>,
    /// Whether mounts without TLS are refused. With `false`, `anonymousMounts: Any` and no
    /// statements, the file system has no policy at all. Default: `true`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub require_tls: Option<bool>,
    /// Policy statements in IAM's own spelling, each with `Effect`, `Principal` or `NotPrincipal`,
    /// and `Action` or `NotAction`. An `Allow` among them replaces the operator's, unless
    /// `anonymousMounts` is written. AWS takes 20,000 characters in all. Default: none.
    #[serde(deserialize_with = "set_fields", skip_serializing_if = "is_unset")]
    #[schemars(length(max = 32), transform = each(rules::file_system::statement))]
    pub statements: Vec<serde_json::Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AnonymousMounts {
    AccessPoints,
    Any,
    None,
}

impl Policy {
    pub fn anonymous_mounts(&self) -> AnonymousMounts {
        let has_allow = self.statements.iter().any(|it| it["Effect"] == "Allow");
        self.anonymous_mounts
            .unwrap_or(match (has_allow, self.require_tls()) {
                (true, _) => AnonymousMounts::None,
                (false, false) => AnonymousMounts::Any,
                (false, true) => AnonymousMounts::AccessPoints,
            })
    }

    pub fn require_tls(&self) -> bool {
        self.require_tls.unwrap_or(true)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::file_system::replication)]
pub struct Replication {
    /// The replica's region, such as `eu-central-1`. Required.
    #[schemars(transform = rules::aws::region)]
    pub region: String,
    /// Keep the replica in this one zone of that region. Default: Regional storage.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::aws::zone)]
    pub availability_zone: Option<String>,
    /// The KMS key in that region that encrypts the replica: a key id, an alias or an ARN.
    /// Default: AWS's own key for EFS.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::aws::kms_key)]
    pub kms_key_id: Option<String>,
}
