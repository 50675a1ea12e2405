//! AWS Backup's recovery points, and what a restore asks of it.

use efs_operator_crd::{FileSystemSpec, PerformanceMode};
use efs_operator_planner::model::facts::Tags;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use crate::Refusal;

/// One that is complete.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Backup {
    pub arn: String,
    pub vault: String,
    #[serde(skip)]
    pub file_system_id: String,
    pub created: Timestamp,
}

/// The newest that is no newer than `at`.
pub fn choose(all: Vec<Backup>, at: Timestamp, storage: &str) -> Result<Backup, Refusal> {
    let oldest = all.iter().map(|it| it.created).min();
    let in_time = all.into_iter().filter(|it| it.created <= at);
    in_time.max_by_key(|it| it.created).ok_or_else(|| {
        Refusal(match oldest {
            Some(oldest) => format!("{storage} has no backup as old as {at}: its oldest is of {oldest}"),
            None => format!(
                "{storage} has no finished backup in this account and region: automatic ones run once a day, and `efs-operator backup {storage} --wait` makes one now"
            ),
        })
    })
}

/// The metadata that restores one directory to the file system that it was on.
pub fn of_directory(file_system_id: &str, path: &str) -> Tags {
    metadata([
        ("file-system-id", file_system_id),
        ("newFileSystem", "false"),
        ("ItemsToRestore", &json!([path]).to_string()),
    ])
}

/// The metadata that restores everything to a new file system, with what the spec cannot change later.
pub fn of_file_system(lost_id: &str, token: &str, spec: &FileSystemSpec) -> Tags {
    let performance = match spec.performance_mode() {
        PerformanceMode::GeneralPurpose => "generalPurpose",
        PerformanceMode::MaxIO => "maxIO",
    };
    let mut all = metadata([
        ("file-system-id", lost_id),
        ("newFileSystem", "true"),
        ("CreationToken", token),
        ("Encrypted", "true"),
        // Unlike EFS, AWS Backup has no default.
        (
            "KmsKeyId",
            spec.kms_key_id
                .as_deref()
                .unwrap_or("alias/aws/elasticfilesystem"),
        ),
        ("PerformanceMode", performance),
    ]);
    if let Some(zone) = &spec.availability_zone {
        all.extend(metadata([
            ("singleAzFilesystem", "true"),
            ("availabilityZoneName", zone),
        ]));
    }
    all
}

fn metadata<const N: usize>(pairs: [(&str, &str); N]) -> Tags {
    pairs
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .into()
}
