//! The settings that AWS cannot change.

use efs_operator_crd::FileSystemSpec;

use crate::model::words::list_all;
use crate::parts::context::Context;
use crate::parts::target::Target;
use crate::status::{Problem, Reason};

/// Stops before the id is recorded, for until then the API server lets these fields be corrected.
pub fn check_frozen(cx: &Context<'_>, target: &Target) -> Result<(), Problem> {
    let differences = differences(&cx.spec.file_system, target);
    if !target.ours || differences.is_empty() {
        return Ok(());
    }
    let actual = list_all(
        differences
            .iter()
            .map(|difference| format!("{} {}", difference.field, difference.actual)),
    );
    let cure = match cx.previous.file_system_id {
        None => "Write that in the spec, or give the object another name to get a new file system.",
        Some(_) => {
            "Delete the object with deletionPolicy: Retain, and apply it again with that in the spec."
        }
    };
    Err(Problem::stalled(
        Reason::FrozenFieldDiffers,
        format!(
            "{} has {actual}, which AWS cannot change. {cure}",
            target.id()
        ),
    ))
}

pub struct Difference {
    pub field: &'static str,
    actual: String,
    pub is_written: bool,
}

pub fn differences(spec: &FileSystemSpec, target: &Target) -> Vec<Difference> {
    let actual = &target.file_system;
    let or_unset = |value: &Option<String>| value.clone().unwrap_or_else(|| "unset".to_owned());
    let mut differences = Vec::new();
    if spec.performance_mode() != actual.performance_mode {
        differences.push(Difference {
            field: "fileSystem.performanceMode",
            actual: format!("{:?}", actual.performance_mode),
            is_written: spec.performance_mode.is_some(),
        });
    }
    if spec.availability_zone != actual.zone {
        differences.push(Difference {
            field: "fileSystem.availabilityZone",
            actual: or_unset(&actual.zone),
            is_written: spec.availability_zone.is_some(),
        });
    }
    if spec
        .kms_key_id
        .as_ref()
        .is_some_and(|key| !may_be_same_key(key, actual.kms_key_arn.as_deref()))
    {
        differences.push(Difference {
            field: "fileSystem.kmsKeyId",
            actual: or_unset(&actual.kms_key_arn),
            is_written: true,
        });
    }
    differences
}

/// AWS reports a key's ARN. Only KMS knows where an alias points, and aliases move.
fn may_be_same_key(written: &str, actual: Option<&str>) -> bool {
    let is_alias = |key: &str| key.starts_with("alias/") || key.contains(":alias/");
    actual.is_some_and(|actual| {
        is_alias(written)
            || is_alias(actual)
            || written.rsplit('/').next() == actual.rsplit('/').next()
    })
}
