//! What the operator would do, were some objects applied or a file system adopted.

use std::cell::RefCell;
use std::sync::Arc;

use efs_operator_crd::{EfsStorage, EfsStorageSpec, Warning};
use efs_operator_planner::model::facts::{FileSystem, StorageSummary, Tags, has_finalizer};
use efs_operator_planner::model::{
    Fact, Fault, Observed, PlannedStep, Read, Settings, Source, World, names,
};
use efs_operator_planner::parts::{DriverInput, DriverReport, Input};
use efs_operator_planner::{plan, plan_driver};
use jiff::Timestamp;
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub storages: Vec<StoragePreview>,
    /// For the driver's identity, which all objects share.
    pub driver_steps: Vec<PlannedStep>,
    /// The reads that failed. With any, steps may be missing.
    pub unknown: Vec<Fault>,
}

#[derive(Clone, Debug, Serialize)]
pub struct StoragePreview {
    pub name: String,
    pub object: ObjectChange,
    pub steps: Vec<PlannedStep>,
    pub warnings: Vec<Warning>,
    /// What would keep it from being ready after those steps.
    pub stalls: Vec<Warning>,
}

/// What applying does to the `EfsStorage` itself.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ObjectChange {
    Created,
    Changed,
    Unchanged,
}

impl Preview {
    pub fn steps(&self) -> impl Iterator<Item = &PlannedStep> {
        let own = self.storages.iter().flat_map(|storage| &storage.steps);
        own.chain(&self.driver_steps)
    }

    pub fn stalls(&self) -> impl Iterator<Item = &Warning> {
        self.storages.iter().flat_map(|storage| &storage.stalls)
    }

    pub fn has_changes(&self) -> bool {
        let is_written = |storage: &StoragePreview| storage.object != ObjectChange::Unchanged;
        self.steps().next().is_some() || self.storages.iter().any(is_written)
    }
}

/// An object as it would stand once it is applied and the operator has taken it on.
pub struct Applied {
    storage: EfsStorage,
    change: ObjectChange,
}

impl Applied {
    pub fn new(name: &str, spec: EfsStorageSpec, live: Option<&EfsStorage>) -> Self {
        let change = match live {
            None => ObjectChange::Created,
            Some(live) if live.spec == spec => ObjectChange::Unchanged,
            Some(_) => ObjectChange::Changed,
        };
        let mut storage = match live {
            None => EfsStorage::new(name, spec),
            Some(live) => EfsStorage {
                spec,
                ..live.clone()
            },
        };
        if !has_finalizer(&storage) {
            let finalizers = storage.metadata.finalizers.get_or_insert_default();
            finalizers.push(names::FINALIZER.to_owned());
        }
        Self { storage, change }
    }

    /// With the annotations that its file has, as one of them can force a change.
    pub fn annotated(mut self, annotations: Tags) -> Self {
        self.storage
            .metadata
            .annotations
            .get_or_insert_default()
            .extend(annotations);
        self
    }
}

/// `retagged` stands in for the file system with its id.
pub fn preview(
    world: &World<'_>,
    settings: &Settings,
    objects: &[Applied],
    retagged: Option<&FileSystem>,
    now: Timestamp,
) -> Preview {
    let source = Supposed {
        world,
        objects,
        retagged,
        faults: RefCell::default(),
    };
    let input = DriverInput {
        settings,
        previous: &DriverReport::default(),
        attempts: &[],
        now,
    };
    let driver = plan_driver(&input, &source);
    let preview_one = |Applied { storage, change }: &Applied| {
        let input = Input {
            storage,
            undecodable: None,
            settings,
            driver: &driver.outcome,
            attempts: &[],
            now,
        };
        let plan = plan(&input, &source);
        let stalls = plan.outcome.obstacles.into_iter().map(|problem| Warning {
            reason: <&str>::from(problem.reason).to_owned(),
            message: problem.message,
        });
        StoragePreview {
            name: storage.metadata.name.clone().unwrap_or_default(),
            object: *change,
            steps: plan.steps,
            warnings: plan.outcome.status.warnings,
            stalls: stalls.collect(),
        }
    };
    Preview {
        storages: objects.iter().map(preview_one).collect(),
        driver_steps: driver.steps,
        unknown: source.faults.into_inner(),
    }
}

/// The world with the supposed changes laid over it.
struct Supposed<'a> {
    world: &'a World<'a>,
    objects: &'a [Applied],
    retagged: Option<&'a FileSystem>,
    faults: RefCell<Vec<Fault>>,
}

impl Supposed<'_> {
    fn lay_over(&self, fact: Fact) -> Fact {
        match (fact, self.retagged) {
            (Fact::Storages(live), _) => {
                let mut all = Arc::unwrap_or_clone(live);
                for Applied { storage, .. } in self.objects {
                    let summary = StorageSummary::of(storage, false);
                    all.retain(|other| other.name != summary.name);
                    all.push(summary);
                }
                Fact::Storages(all.into())
            }
            (Fact::FileSystem(found), Some(retagged))
                if found.iter().any(|found| found.id == retagged.id) =>
            {
                Fact::FileSystem(Some(retagged.clone()).into())
            }
            (fact, _) => fact,
        }
    }
}

impl Source for Supposed<'_> {
    fn get(&self, read: &Read) -> Option<Observed<Fact>> {
        let answer = self.world.ask(read.clone());
        let mut faults = self.faults.borrow_mut();
        if let Err(fault) = &answer
            && !faults.contains(fault)
        {
            faults.push(fault.clone());
        }
        Some(answer.map(|fact| self.lay_over(fact)))
    }
}
