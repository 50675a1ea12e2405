//! Which directory `restore` gives to a claim.

use efs_operator_crd::{DirectoryClaim, DirectorySpec, EfsDirectory, ReclaimPolicy};
use efs_operator_planner::model::facts::DriverVolume;
use efs_operator_planner::model::names;
use efs_operator_planner::model::words::list_all;
use efs_operator_planner::records;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{COPIES, Inventory, Path};
use crate::Refusal;

/// A weekend. After that, the same command is taken to be about another mistake.
const RESUMED_WITHIN: SignedDuration = SignedDuration::from_hours(72);

/// What a person asked for. `to` is in the namespace of `claim`.
#[derive(Clone, Debug)]
pub struct Request {
    pub claim: DirectoryClaim,
    pub to: DirectoryClaim,
    pub from: Option<String>,
    pub is_from_backup: bool,
}

impl Request {
    /// The object that has, or had, the claim's directory.
    pub fn storage<'a>(&self, records: &'a [EfsDirectory]) -> Option<&'a str> {
        let is_meant = |it: &&EfsDirectory| self.from.as_ref().is_none_or(|name| name == it.name());
        let of_claim = records
            .iter()
            .filter(|it| it.spec.claim == self.claim)
            .filter(is_meant);
        of_claim
            .max_by_key(|it| it.released_at())
            .map(|it| &*it.spec.storage)
    }

    /// Whether a claim that an earlier run restored on `volume` is what is asked for now. It is not
    /// if another claim of the old name has been deleted since.
    pub fn is_met_by(&self, volume: &str, created: Timestamp, records: &[EfsDirectory]) -> bool {
        let is_newer = |it: &EfsDirectory| {
            it.spec.claim == self.claim
                && it.name() != volume
                && it.released_at().is_some_and(|time| time.0 >= created)
        };
        let is_named = self.from.as_ref().map(|record| record == volume);
        !self.is_from_backup && is_named.unwrap_or_else(|| !records.iter().any(is_newer))
    }

    pub fn may_mean_fixed_volume(&self) -> bool {
        self.is_from_backup && self.from.is_none()
    }

    fn is_held_by_target(&self, inventory: &Inventory, volume: &str) -> bool {
        (inventory.volume(volume))
            .is_some_and(|it| !it.released && it.is_for(&self.to.namespace, &self.to.name))
    }

    /// The one record that fits. `all` is every object's, as a claim may have changed class.
    pub fn choose(
        &self,
        inventory: &Inventory,
        all: &[EfsDirectory],
    ) -> Result<EfsDirectory, Refusal> {
        let claim = &self.claim;
        if let Some(whole) = self.fixed_volume(inventory) {
            return as_record(inventory, whole).ok_or_else(|| {
                Refusal(format!(
                    "the volume of {claim} has no access point on a directory below the root: restore its files with AWS Backup itself"
                ))
            });
        }
        let fits = |record: &&EfsDirectory| {
            let is_target = self.is_held_by_target(inventory, record.name());
            match self.is_from_backup {
                // That is the copy, from an earlier run.
                true => !is_target,
                false => (inventory.volume(record.name()))
                    .is_none_or(|it| it.released || (is_target && !it.bound)),
            }
        };
        let of_claim = all.iter().filter(|it| it.spec.claim == *claim);
        let named = of_claim.filter(|it| self.from.as_ref().is_none_or(|name| name == it.name()));
        let named = Vec::from_iter(named);
        let record = match Vec::from_iter(named.iter().copied().filter(fits))[..] {
            [one] => one,
            [] if named.is_empty() => return Err(self.no_record()),
            [] => {
                return Err(Refusal(format!(
                    "{claim} still has its directory: for older files, pass --at latest and --to with a new claim's name"
                )));
            }
            ref several => {
                let describe = |it: &&EfsDirectory| match it.released_at() {
                    Some(time) => format!("{} (released {})", it.name(), time.0),
                    None => format!("{} (in use)", it.name()),
                };
                let several = list_all(several.iter().map(describe));
                return Err(Refusal(format!(
                    "{claim} has had several directories: choose with --from among {several}"
                )));
            }
        };
        self.vet(inventory, record)?;
        Ok(record.clone())
    }

    pub fn no_record(&self) -> Refusal {
        let which = self
            .from
            .as_ref()
            .map_or(String::new(), |it| format!(" called {it}"));
        Refusal(format!(
            "the claim {} has no record{which}: `efs-operator volumes -n {}` lists those that there are",
            self.claim, self.claim.namespace
        ))
    }

    fn vet(&self, inventory: &Inventory, record: &EfsDirectory) -> Result<(), Refusal> {
        let (name, storage) = (record.name(), &inventory.name);
        if record.spec.storage != *storage {
            return Err(Refusal(format!(
                "{} has had directories of several objects: pass --from {name}",
                self.claim
            )));
        }
        let is_elsewhere =
            record.spec.file_system_id != inventory.file_system.id && !self.is_from_backup;
        if is_elsewhere || inventory.file_system.is_restoring() {
            return Err(Refusal(format!(
                "the record {name} is of {}, and {storage} has moved to {}: run `efs-operator rebind {storage}` first. If that does not find its directory, try an older backup, with --at",
                record.spec.file_system_id, inventory.file_system.id
            )));
        }
        let path = (inventory.tenants().vet(record)).map_err(|why| {
            Refusal(format!(
                "the record {name} cannot be trusted, as {why}: if it was made by hand, delete it"
            ))
        })?;
        match self.is_from_backup {
            true => Ok(()),
            false => refuse_if_pruned(&inventory.records, &path),
        }
    }

    /// It comes before any record of an earlier claim of that name.
    fn fixed_volume<'a>(&self, inventory: &'a Inventory) -> Option<&'a DriverVolume> {
        let mut volumes = (inventory.volumes.values()).filter(|_| self.may_mean_fixed_volume());
        volumes.find(|it| {
            it.volume.keeper().is_some()
                && !it.volume.released
                && it.volume.is_for(&self.claim.namespace, &self.claim.name)
        })
    }

    /// The volume for a copy out of a backup. Its name is the same in every run until it is released.
    pub fn copy(
        &self,
        inventory: &Inventory,
        record: &EfsDirectory,
        backup: &str,
    ) -> (String, DirectorySpec) {
        let name_at = |number: u32| {
            let parts = [
                record.name(),
                backup,
                &self.to.to_string(),
                &number.to_string(),
            ];
            copy_name(&names::digest(&parts))
        };
        let is_free = |name: &String| match inventory.volume(name) {
            Some(_) => self.is_held_by_target(inventory, name),
            None => inventory.records.iter().all(|it| it.name() != name),
        };
        let name = (0..u32::MAX).map(name_at).find(is_free).unwrap_or_default();
        let spec = DirectorySpec {
            path: copy_path(&name),
            claim: self.to.clone(),
            file_system_id: inventory.file_system.id.clone(),
            ..record.spec.clone()
        };
        (name, spec)
    }
}

fn copy_name(digest: &str) -> String {
    names::provisioned_volume(&format!("restored-{digest}"))
}

fn copy_path(volume: &str) -> String {
    format!("{COPIES}/{volume}")
}

/// A claim of `spec.volumes` has no record, as its volume is always there.
fn as_record(inventory: &Inventory, whole: &DriverVolume) -> Option<EfsDirectory> {
    let found = (inventory.access_points).get(whole.volume.source.access_point_id()?)?;
    let mut record = EfsDirectory {
        metadata: Default::default(),
        spec: records::describe(&inventory.name, whole, found)?,
        status: Default::default(),
    };
    record.metadata.name = Some(whole.volume.name.clone());
    record.spec.reclaim_policy = ReclaimPolicy::Retain;
    Some(record).filter(|it| Path::of_record(&it.spec.path).is_some())
}

/// A restore that AWS Backup has begun, as noted on the object until its claim exists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Begun {
    pub job: String,
    /// Its ARN.
    pub backup: String,
    /// The names of the claim and the volume that it is for.
    pub to: String,
    pub volume: String,
}

impl Begun {
    /// Whether `latest` still means its backup. A newer one may have been taken after the mistake.
    pub fn stands_for(&self, request: &Request, at: Timestamp, age: SignedDuration) -> bool {
        at == Timestamp::MAX && self.to == request.to.name && age < RESUMED_WITHIN
    }

    /// Where its copy goes. `None` if a volume has had that, or if the note was tampered with.
    pub fn unclaimed_copy(&self, inventory: &Inventory) -> Option<Path> {
        let name = &self.volume;
        let digest = name.strip_prefix(&copy_name(""))?;
        let is_unclaimed = digest.chars().all(|it| it.is_ascii_hexdigit())
            && inventory.volume(name).is_none()
            && inventory.records.iter().all(|it| it.name() != name);
        is_unclaimed.then(|| Path::new(&copy_path(name)))
    }
}

pub fn refuse_if_pruned(records: &[EfsDirectory], path: &Path) -> Result<(), Refusal> {
    let overlaps = |it: &&EfsDirectory| {
        let other = Path::new(&it.spec.path);
        other.holds(path) || path.holds(&other)
    };
    let mut marked = records.iter().filter(overlaps);
    match marked.find(|it| it.annotation(names::PRUNING_ANNOTATION).is_some()) {
        Some(EfsDirectory { spec, .. }) => Err(Refusal(format!(
            "`prune` is deleting {}, or was interrupted. Once it has stopped, `efs-operator prune {} --older-than 1000w` puts back what is whole, and deletes nothing. Otherwise restore the files from a backup, with --at",
            spec.path, spec.storage
        ))),
        None => Ok(()),
    }
}
