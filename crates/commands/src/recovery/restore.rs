//! Which directory `restore` gives to a claim.

use efs_operator_crd::{DirectoryClaim, DirectorySpec, EfsDirectory, ReclaimPolicy};
use efs_operator_planner::model::names;
use efs_operator_planner::model::words::list_all;
use efs_operator_planner::records;

use super::{COPIES, Inventory, Path};
use crate::Refusal;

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
            [] if named.is_empty() => {
                return self
                    .of_fixed_volume(inventory)
                    .ok_or_else(|| self.no_record());
            }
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

    /// A claim of `spec.volumes` needs no record, as its volume is always there.
    fn of_fixed_volume(&self, inventory: &Inventory) -> Option<EfsDirectory> {
        let mut volumes = inventory
            .volumes
            .values()
            .filter(|_| self.is_from_backup && self.from.is_none());
        let whole = volumes.find(|it| {
            it.volume.keeper().is_some()
                && it.volume.is_for(&self.claim.namespace, &self.claim.name)
        })?;
        let found = inventory
            .access_points
            .get(whole.volume.source.access_point_id()?)?;
        let mut record = EfsDirectory {
            metadata: Default::default(),
            spec: records::describe(&inventory.name, whole, found)?,
            status: Default::default(),
        };
        record.metadata.name = Some(whole.volume.name.clone());
        record.spec.reclaim_policy = ReclaimPolicy::Retain;
        Some(record).filter(|it| Path::of_record(&it.spec.path).is_some())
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
            names::provisioned_volume(&format!("restored-{}", names::digest(&parts)))
        };
        let is_free = |name: &String| match inventory.volume(name) {
            Some(_) => self.is_held_by_target(inventory, name),
            None => inventory.records.iter().all(|it| it.name() != name),
        };
        let name = (0..u32::MAX).map(name_at).find(is_free).unwrap_or_default();
        let spec = DirectorySpec {
            path: format!("{COPIES}/{name}"),
            claim: self.to.clone(),
            file_system_id: inventory.file_system.id.clone(),
            ..record.spec.clone()
        };
        (name, spec)
    }
}

pub fn refuse_if_pruned(records: &[EfsDirectory], path: &Path) -> Result<(), Refusal> {
    let marked = records
        .iter()
        .filter(|it| it.annotation(names::PRUNING_ANNOTATION).is_some());
    match marked
        .map(|it| Path::new(&it.spec.path))
        .find(|it| it.holds(path) || path.holds(it))
    {
        Some(other) => Err(Refusal(format!(
            "`prune` has begun to delete {other}: restore the files from a backup, with --at"
        ))),
        None => Ok(()),
    }
}
