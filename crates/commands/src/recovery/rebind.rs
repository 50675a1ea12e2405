//! Which claims `rebind` brings to an object's new file system.

use efs_operator_crd::{DirectoryClaim, DirectorySpec, EfsDirectory};
use efs_operator_planner::model::facts::{StoragePod, Volume};
use efs_operator_planner::model::names;
use efs_operator_planner::model::words::list;
use efs_operator_planner::records::{claim_of, reclaim_policy_of};
use serde::Serialize;

use super::{Inventory, Outcome, Path, RECOVERY_PREFIX};
use crate::Refusal;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Rebinding {
    pub moves: Vec<Move>,
    /// The claims of `spec.volumes`, which the operator moves itself.
    pub fixed: Vec<String>,
    pub left: Vec<Left>,
    /// The deleted claims whose directories are not on the new file system. Their records stay as they are.
    pub absent: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    pub record: String,
    /// The record as it is to be, still with the old file system.
    #[serde(flatten)]
    pub spec: DirectorySpec,
    /// `None` if it has no volume, so that only the record moves.
    #[serde(skip)]
    pub volume: Option<Reservation>,
    /// A pod may have the old volume.
    #[serde(skip)]
    pub is_bound: bool,
    /// The file systems that it will have been on.
    #[serde(skip)]
    pub former: String,
}

/// For whom the new volume is.
#[derive(Clone, Debug, PartialEq)]
pub struct Reservation {
    pub claim_uid: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Left {
    pub claim: String,
    pub reason: String,
}

pub fn choose(inventory: &Inventory, pods: &[StoragePod]) -> Rebinding {
    let (mut plan, tenants) = (Rebinding::default(), inventory.tenants());
    for record in inventory
        .own_records()
        .filter(|it| it.spec.file_system_id != inventory.file_system.id)
    {
        let volume = inventory.volume(record.name());
        let mut next = next_for(record, volume);
        next.is_bound = volume.is_some_and(|it| it.bound && !inventory.is_here(it));
        let claim = &next.spec.claim;
        let is_strange = volume.is_some_and(|it| {
            !inventory.is_here(it) && it.source.target() != Some(&record.spec.file_system_id)
        });
        let objection = match tenants.vet(record) {
            _ if next.volume.is_none() => None,
            Err(why) => Some(format!(
                "the record {} cannot be trusted, as {why}",
                record.name()
            )),
            Ok(_) if is_strange || claim.namespace != record.spec.claim.namespace => Some(format!(
                "the record {} is not that of its volume",
                record.name()
            )),
            Ok(_) => next.user_among(pods),
        };
        match objection {
            Some(reason) => plan.left.push(Left {
                claim: claim.to_string(),
                reason,
            }),
            None => plan.moves.push(next),
        }
    }

    let recorded =
        std::collections::BTreeSet::from_iter(inventory.records.iter().map(EfsDirectory::name));
    let classes = inventory.spec.storage_classes(&inventory.name);
    for volume in
        (inventory.volumes.values().map(|it| &it.volume)).filter(|it| !inventory.is_here(it))
    {
        let Some(claim) = claim_of(volume) else {
            continue;
        };
        let is_of_class = classes
            .iter()
            .any(|it| Some(&it.name) == volume.class.as_ref());
        let reason = match volume.keeper() == Some(&inventory.name) {
            true => user_of(&claim, pods),
            false if is_of_class && volume.bound && !recorded.contains(&*volume.name) => {
                Some(format!(
                    "its volume {} has no record, so its path is unknown",
                    volume.name
                ))
            }
            false => continue,
        };
        match reason {
            Some(reason) => plan.left.push(Left {
                claim: claim.to_string(),
                reason,
            }),
            None => plan.fixed.push(claim.to_string()),
        }
    }
    plan
}

impl Move {
    /// In words, a pod that stands in its way.
    pub fn user_among(&self, pods: &[StoragePod]) -> Option<String> {
        user_of(&self.spec.claim, pods).filter(|_| self.is_bound)
    }
}

fn user_of(claim: &DirectoryClaim, pods: &[StoragePod]) -> Option<String> {
    let users = pods
        .iter()
        .filter(|it| it.namespace == claim.namespace && it.claims.contains(&claim.name));
    let users = list(users.map(|it| &it.name));
    (!users.is_empty()).then(|| format!("the pod {users} uses it: stop that first"))
}

/// The volume knows best, until an earlier run has copied it to the record and begun to replace it.
fn next_for(record: &EfsDirectory, volume: Option<&Volume>) -> Move {
    let mut spec = record.spec.clone();
    let reservation = match (record.annotation(names::REBINDING_ANNOTATION), volume) {
        (Some(uid), _) => Some(Some(uid.clone()).filter(|it| !it.is_empty())),
        (None, Some(volume)) if !volume.awaits_deletion => {
            spec.claim = claim_of(volume).unwrap_or(spec.claim);
            spec.reclaim_policy = reclaim_policy_of(volume);
            spec.mount_options.clone_from(&volume.mount_options);
            // These name a mount target of the old file system.
            spec.mount_options
                .retain(|it| !it.starts_with("mounttargetip=") && !it.starts_with("az="));
            Some(volume.claim.as_ref().and_then(|it| it.uid.clone()))
        }
        (None, _) => None,
    };
    let earlier = record.annotation(names::FORMER_ANNOTATION).into_iter();
    Move {
        former: Vec::from_iter(earlier.chain([&spec.file_system_id]).map(String::as_str)).join(","),
        is_bound: false,
        record: record.name().to_owned(),
        volume: reservation.map(|claim_uid| Reservation { claim_uid }),
        spec,
    }
}

impl Rebinding {
    pub fn paths(&self) -> Vec<Path> {
        self.moves
            .iter()
            .map(|it| Path::new(&it.spec.path))
            .collect()
    }

    /// Leaves out each claim whose directory is not there, given the checks of [`Self::paths`].
    pub fn keep_present(&mut self, outcomes: &[Outcome], allow_empty: bool) {
        let mut outcomes = outcomes.iter();
        self.moves.retain(|it| {
            let claim = it.spec.claim.to_string();
            let why = match outcomes.next().unwrap_or(&Outcome::Missing) {
                Outcome::Done => return true,
                // Or `restore` would hand out an empty directory as its files.
                _ if it.volume.is_none() => {
                    self.absent.push(claim);
                    return false;
                }
                Outcome::Missing if allow_empty => return true,
                Outcome::Missing => NEVER_COPIED,
                other => other.trouble(),
            };
            let reason = format!("its directory {} is not there: {why}", it.spec.path);
            self.left.push(Left { claim, reason });
            false
        });
    }
}

pub const NEVER_COPIED: &str =
    "it is newer than the copy, or was never mounted. --allow-empty gives it an empty one";

/// Where a restore has put the files, given the directories of a new file system's root and its tag.
pub fn recovery_directory<'a>(names: &'a [String], tag: &str) -> Result<&'a str, Refusal> {
    let is_chosen =
        |name: &&String| name.starts_with(RECOVERY_PREFIX) && (tag == "true" || *name == tag);
    match Vec::from_iter(names.iter().filter(is_chosen))[..] {
        [one] => Ok(one),
        _ => Err(Refusal(format!(
            "it is unclear which directory of the file system's root has the restored files, among: {}. Set its tag {} to that one's name, or if the files are at their paths already, remove that tag",
            list(names),
            names::RESTORING_TAG
        ))),
    }
}
