//! The driver's limits, which it would otherwise reveal only when a claim fails.

use std::collections::BTreeSet;

use efs_operator_crd::{GidRange, Provisioner, StorageClassSpec, clean_path};

use super::meaning::effective_parameters;
use super::{parameters, paths};
use crate::model::facts::AccessPoint;
use crate::parts::context::Context;
use crate::parts::part::Part;
use crate::parts::target::Target;
use crate::status::{Problem, Reason, WarningReason};

/// The driver cuts a range off this far above its start.
pub const WIDEST_GID_SPAN: u32 = 10_000;
pub const LONGEST_PATH: usize = 100;
pub const PV_NAME_LENGTH: usize = "pvc-".len() + UUID_LENGTH;
pub const UUID_LENGTH: usize = 36;
/// With room for one name of the usual greatest length, a pattern seldom fails.
const AMPLE_ROOM: usize = 63;

/// How many GIDs of a range are taken, and how many its provisioner would use in all.
pub fn gid_usage(
    range: GidRange,
    provisioner: Provisioner,
    access_points: &[AccessPoint],
) -> (usize, usize) {
    let usable = match provisioner {
        Provisioner::Driver => {
            range.start..=range.end.min(range.start.saturating_add(WIDEST_GID_SPAN))
        }
        Provisioner::Operator => range.start..=range.end,
    };
    let taken: BTreeSet<u32> = access_points
        .iter()
        .filter_map(|found| found.gid)
        .filter(|gid| usable.contains(gid))
        .collect();
    (taken.len(), usable.count())
}

pub fn is_nearly_full(taken: usize, usable: usize) -> bool {
    taken * 10 >= usable * 9
}

pub fn give(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: &Target,
    specs: &[StorageClassSpec],
) -> Result<(), Problem> {
    for spec in specs {
        warn_of_long_paths(part, spec);
        if let Some((cause, cure)) = paths::sharing(&effective_parameters(&parameters(
            spec,
            &target.file_system,
        ))) {
            part.warn(
                WarningReason::ClaimsShareData,
                format!("{cause} in the class {}. {cure}.", spec.name),
            );
        }
    }
    for spec in specs.iter().filter(|spec| spec.owner.is_none()) {
        let (name, range @ GidRange { start, end }) = (&spec.name, spec.gid_range());
        if spec.provisioner() == Provisioner::Driver && end.saturating_sub(start) > WIDEST_GID_SPAN
        {
            let message = format!(
                "The driver uses only the first 10,000 GIDs of {start}-{end} in the class {name}. End gidRange at {}.",
                start + WIDEST_GID_SPAN
            );
            part.warn(WarningReason::GidRangeTooWide, message);
        }
        let (taken, usable) = gid_usage(range, spec.provisioner(), &target.access_points(cx)?);
        if is_nearly_full(taken, usable) {
            part.warn(WarningReason::GidRangeNearlyFull, format!("At least 90% of the GIDs {start}-{end} of the class {name} are taken. Widen gidRange."));
        }
        if taken >= usable {
            part.stall(Reason::GidRangeFull, format!("All the GIDs {start}-{end} of the class {name} are taken, so no new claim can bind. Widen gidRange."));
        }
    }
    Ok(())
}

fn warn_of_long_paths(part: &mut Part<'_>, spec: &StorageClassSpec) {
    let Some(pattern) = &spec.sub_path_pattern else {
        return;
    };
    let variables = [("${.PVC.namespace}", "namespace"), ("${.PVC.name}", "name")];
    let used: Vec<&str> = variables
        .iter()
        .filter(|(variable, _)| pattern.contains(variable))
        .map(|(_, word)| *word)
        .collect();
    let path = clean_path(&format!("{}/{pattern}", spec.base_path()))
        .replace("${.PV.name}", &"x".repeat(PV_NAME_LENGTH));
    let fixed = variables
        .iter()
        .fold(path, |path, (variable, _)| path.replace(variable, ""));
    let suffix = if spec.ensure_unique_directory() {
        "-".len() + UUID_LENGTH
    } else {
        0
    };
    let room = LONGEST_PATH.saturating_sub(fixed.len() + suffix);
    if !used.is_empty() && room < AMPLE_ROOM {
        let message = format!(
            "In the class {}, a claim's {} may have {room} characters in all, or it will not bind. Shorten basePath for more.",
            spec.name,
            used.join(" and ")
        );
        part.warn(WarningReason::SubPathLengthLimited, message);
    }
}
