//! Which directories `prune` may delete.

use std::collections::{BTreeMap, BTreeSet};

use efs_operator_crd::EfsDirectory;
use efs_operator_planner::model::names;
use jiff::Timestamp;
use serde::Serialize;

use super::{Inventory, Outcome, Path, PathMap, Task};
use crate::Refusal;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Pruning {
    pub due: Vec<Directory>,
    /// Those that are old enough, and stay.
    pub kept: Vec<Kept>,
    /// What an interrupted run has marked, and perhaps set aside.
    #[serde(skip)]
    pub interrupted: Vec<Directory>,
    /// All that something may mount.
    #[serde(skip)]
    reachable: Vec<Path>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Directory {
    pub path: Path,
    /// The claim that was released last, and when.
    pub claim: String,
    pub released_at: Timestamp,
    pub records: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Kept {
    pub record: String,
    pub claim: String,
    pub reason: String,
}

/// What was released before `cutoff`, and overlaps nothing that can still be reached or restored.
pub fn choose(inventory: &Inventory, cutoff: Timestamp) -> Pruning {
    let release = |record: &EfsDirectory| {
        let is_ours = record.spec.storage == inventory.name
            && record.spec.file_system_id == inventory.file_system.id;
        // The record's state may lag, or have been edited.
        let is_left = inventory.volume(record.name()).is_none_or(|it| it.released);
        let is_moving = record.annotation(names::REBINDING_ANNOTATION).is_some();
        let time = record.released_at().map(|it| it.0);
        time.filter(|it| *it <= cutoff && is_ours && is_left && !is_moving)
    };
    let entrances = inventory.entrances();
    let mut pruning = Pruning {
        reachable: PathMap::from_iter(entrances.clone())
            .paths()
            .cloned()
            .collect(),
        interrupted: interrupted(inventory),
        ..Pruning::default()
    };
    let staying = inventory.records.iter().filter(|it| release(it).is_none());
    let staying = staying.map(|it| {
        (
            Path::new(&it.spec.path),
            format!("the record {} of {}", it.name(), it.spec.claim),
        )
    });
    let obstacles = PathMap::from_iter(entrances.into_iter().chain(staying));
    let bases = PathMap::from_iter(inventory.base_paths());
    let obstacle = |record: &EfsDirectory| {
        let Some(path) = Path::of_record(&record.spec.path) else {
            return Some(format!(
                "its path {:?} is not that of a claim's directory",
                record.spec.path
            ));
        };
        let reached = obstacles
            .overlapping(&path)
            .next()
            .map(|(other, what)| format!("{what} reaches its files, at {other}"));
        reached.or(bases
            .within(&path)
            .next()
            .map(|(_, class)| format!("it holds the base path of the class {class}")))
    };

    let mut old = Vec::from_iter(
        inventory
            .records
            .iter()
            .filter_map(|it| Some((release(it)?, it))),
    );
    old.sort_by_key(|(time, _)| *time);
    let mut due = BTreeMap::<Path, Directory>::new();
    for (released_at, record) in old {
        let (name, claim) = (record.name().to_owned(), record.spec.claim.to_string());
        let path = Path::new(&record.spec.path);
        if let Some(reason) = obstacle(record) {
            pruning.kept.push(Kept {
                record: name,
                claim,
                reason,
            });
            continue;
        }
        let mut records = due.remove(&path).map_or(Vec::new(), |it| it.records);
        records.push(name);
        due.insert(
            path.clone(),
            Directory {
                path,
                claim,
                released_at,
                records,
            },
        );
    }
    pruning.due = due.into_values().collect();
    pruning
}

fn interrupted(inventory: &Inventory) -> Vec<Directory> {
    let mut marked = BTreeMap::<Path, Vec<&EfsDirectory>>::new();
    for record in inventory.own_records() {
        if let Some(path) = Path::of_record(&record.spec.path)
            && record.annotation(names::PRUNING_ANNOTATION).is_some()
            && record.spec.file_system_id == inventory.file_system.id
        {
            marked.entry(path).or_default().push(record);
        }
    }
    let describe = |(path, records): (Path, Vec<&EfsDirectory>)| {
        let last = records.iter().max_by_key(|it| it.released_at())?;
        Some(Directory {
            path,
            claim: last.spec.claim.to_string(),
            released_at: last.released_at().map(|it| it.0).unwrap_or_default(),
            records: records.iter().map(|it| it.name().to_owned()).collect(),
        })
    };
    marked.into_iter().filter_map(describe).collect()
}

pub fn is_being_deleted(record: &EfsDirectory) -> bool {
    (record.annotation(names::PRUNING_ANNOTATION)).is_some_and(|it| it == names::DELETING)
}

/// A directory leaves its path before it is deleted, so that a new claim with that path gets a new
/// directory, however long the deleting takes.
impl Directory {
    pub fn aside(&self) -> Path {
        let digest = names::digest(&[&self.path.to_string()]);
        self.path.join(&format!("../.efs-operator-pruned-{digest}"))
    }

    /// Where it is while its files are deleted, so that whatever is still aside is whole.
    pub fn bin(&self) -> Path {
        Path::new(&format!("{}-deleting", self.aside()))
    }

    pub fn set_aside(&self) -> [Task; 1] {
        let (path, to) = (self.path.clone(), self.aside());
        [Task::SetAside { path, to }]
    }

    pub fn put_back(&self) -> [Task; 1] {
        let (path, to) = (self.aside(), self.path.clone());
        [Task::Move { path, to }]
    }

    pub fn remove(&self) -> [Task; 2] {
        let (path, to) = (self.aside(), self.bin());
        [Task::SetAside { path, to }, Task::Remove(self.bin())]
    }

    pub fn kept(&self, reason: &str) -> Kept {
        Kept {
            record: self.records.join(", "),
            claim: self.claim.clone(),
            reason: reason.to_owned(),
        }
    }
}

impl Pruning {
    /// Those that were interrupted and are not due now, so that they go back.
    pub fn spared(&self) -> Vec<Directory> {
        let due = BTreeSet::from_iter(self.due.iter().map(|it| &it.path));
        let spared = self.interrupted.iter().filter(|it| !due.contains(&it.path));
        spared.cloned().collect()
    }

    /// A mount's path may lead through a symbolic link to anywhere, which only the files can show.
    pub fn checks(&self) -> Vec<Task> {
        self.reachable.iter().cloned().map(Task::Check).collect()
    }

    pub fn accept_checks(&self, outcomes: &[Outcome]) -> Result<(), Refusal> {
        let mut answers = self.reachable.iter().zip(outcomes);
        match answers.find(|(_, it)| !matches!(it, Outcome::Done | Outcome::Missing)) {
            None => Ok(()),
            Some((path, outcome)) => Err(Refusal(format!(
                "nothing was deleted, as it cannot be told which files a mount of {path} reaches ({}): make that a plain directory, or remove its access point and volume",
                outcome.trouble()
            ))),
        }
    }
}
