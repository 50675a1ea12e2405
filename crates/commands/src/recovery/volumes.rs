//! The rows of `volumes`.

use std::collections::{BTreeMap, BTreeSet};

use efs_operator_crd::{DirectoryClaim, EfsDirectory, EfsStorage, Owner};
use jiff::Timestamp;
use serde::Serialize;

use super::{Inventory, Path, PathMap};
use crate::export::file_system_id;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub storage: String,
    pub file_system_id: String,
    pub path: Path,
    pub state: State,
    pub record: Option<String>,
    pub claim: Option<DirectoryClaim>,
    pub owner: Option<Owner>,
    pub released_at: Option<Timestamp>,
    pub size: Option<Size>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum State {
    Bound,
    Released,
    /// Of `spec.volumes`.
    Fixed,
    NoRecord,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Size {
    pub bytes: u64,
    pub files: u64,
}

impl Row {
    pub fn of(record: &EfsDirectory) -> Self {
        let (spec, released_at) = (&record.spec, record.released_at().map(|it| it.0));
        Self {
            storage: spec.storage.clone(),
            file_system_id: spec.file_system_id.clone(),
            path: Path::new(&spec.path),
            state: released_at.map_or(State::Bound, |_| State::Released),
            record: Some(record.name().to_owned()),
            claim: Some(spec.claim.clone()),
            owner: Some(spec.owner),
            released_at,
            size: None,
        }
    }

    fn unclaimed(inventory: &Inventory, path: Path, state: State, owner: Option<Owner>) -> Self {
        Self {
            storage: inventory.name.clone(),
            file_system_id: inventory.file_system.id.clone(),
            path,
            state,
            record: None,
            claim: None,
            owner,
            released_at: None,
            size: None,
        }
    }
}

/// Finds the directories that have no record, by listing those that lead to the ones that do.
pub struct Survey<'a> {
    inventory: &'a Inventory,
    known: PathMap<()>,
    pub to_list: BTreeSet<Path>,
}

impl<'a> Survey<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let here = inventory
            .records
            .iter()
            .filter(|it| it.spec.file_system_id == inventory.file_system.id);
        let recorded = Vec::from_iter(here.map(|it| Path::new(&it.spec.path)));
        let fixed = inventory
            .spec
            .volumes
            .iter()
            .map(|it| Path::new(&it.path()));
        let known = PathMap::from_iter(recorded.iter().cloned().chain(fixed).map(|it| (it, ())));
        let bases = Vec::from_iter(inventory.base_paths().into_iter().map(|(it, _)| it));
        let parents = known.paths().chain(&bases).flat_map(Path::ancestors);
        // What is inside a claim's directory is that claim's.
        let claims = PathMap::from_iter(recorded.into_iter().map(|it| (it, ())));
        let is_outside = |path: &Path| claims.above(&path.join("x")).next().is_none();
        let to_list = parents
            .chain(bases.clone())
            .chain([Path::root()])
            .filter(is_outside)
            .collect();
        Self {
            inventory,
            known,
            to_list,
        }
    }

    /// The fixed volumes, and those of the `listed` directories that nothing explains.
    pub fn other_rows(&self, listed: impl Iterator<Item = Path>) -> Vec<Row> {
        let inventory = self.inventory;
        let fixed = inventory.spec.volumes.iter().map(|it| {
            let owner = Owner {
                uid: it.owner.uid,
                gid: it.owner.gid,
            };
            Row::unclaimed(inventory, Path::new(&it.path()), State::Fixed, Some(owner))
        });
        let strange = listed
            .filter(|it| !self.to_list.contains(it) && self.known.within(it).next().is_none());
        fixed
            .chain(strange.map(|it| Row::unclaimed(inventory, it, State::NoRecord, None)))
            .collect()
    }
}

/// The records that no Job could reach.
#[derive(Default)]
pub struct Strays<'a> {
    /// Their object is gone.
    pub orphans: Vec<&'a Row>,
    /// Their object is on another file system.
    pub elsewhere: Vec<&'a Row>,
}

impl<'a> Strays<'a> {
    pub fn among(rows: &'a [Row], storages: &[EfsStorage]) -> Self {
        let mut strays = Self::default();
        for row in rows.iter().filter(|it| it.size.is_none()) {
            let is_its = |it: &&EfsStorage| it.metadata.name.as_ref() == Some(&row.storage);
            match storages.iter().find(is_its) {
                None => strays.orphans.push(row),
                Some(it) if file_system_id(it).is_ok_and(|id| id == row.file_system_id) => {}
                Some(_) => strays.elsewhere.push(row),
            }
        }
        strays
    }

    /// `rebind` leaves behind the record of a deleted claim whose directory was lost.
    pub fn leave_totals_whole(&self) -> bool {
        self.orphans.is_empty() && self.elsewhere.iter().all(|it| it.released_at.is_some())
    }
}

/// By namespace. A directory that several of its claims share, or that lies in another, counts once.
pub fn totals(rows: &[Row]) -> BTreeMap<&str, Size> {
    let measured = rows.iter().filter_map(|it| {
        Some((
            (&*it.claim.as_ref()?.namespace, &it.file_system_id, &it.path),
            it.size?,
        ))
    });
    let (mut totals, mut outer) = (BTreeMap::<_, Size>::new(), None);
    for (key @ (namespace, id, path), size) in BTreeMap::from_iter(measured) {
        if outer
            .is_some_and(|it: (_, _, &Path)| (it.0, it.1) == (namespace, id) && it.2.holds(path))
        {
            continue;
        }
        outer = Some(key);
        let total = totals.entry(namespace).or_default();
        total.bytes = total.bytes.saturating_add(size.bytes);
        total.files = total.files.saturating_add(size.files);
    }
    totals
}
