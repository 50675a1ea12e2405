//! What every part of one object's plan starts from.

use efs_operator_crd::{EfsStorage, EfsStorageSpec, EfsStorageStatus, Provisioner, VolumeSpec};
use jiff::Timestamp;

use super::{DriverReport, Input, cluster};
use crate::model::facts::{Tags, Version, has_finalizer};
use crate::model::{Observed, Settings, World, names};
use crate::status::Problem;

pub struct Context<'a> {
    pub world: &'a World<'a>,
    pub settings: &'a Settings,
    pub storage: &'a EfsStorage,
    pub name: &'a str,
    pub spec: &'a EfsStorageSpec,
    /// The status as it stands before this plan.
    pub previous: &'a EfsStorageStatus,
    pub driver: &'a DriverReport,
    pub now: Timestamp,
}

impl<'a> Context<'a> {
    /// `blank` stands for the status of an object that has none.
    pub fn new(world: &'a World<'a>, input: &Input<'a>, blank: &'a EfsStorageStatus) -> Self {
        let storage = input.storage;
        Self {
            world,
            settings: input.settings,
            storage,
            name: storage.metadata.name.as_deref().unwrap_or_default(),
            spec: &storage.spec,
            previous: storage.status.as_ref().unwrap_or(blank),
            driver: input.driver,
            now: input.now,
        }
    }

    pub fn owns(&self, tags: &Tags) -> bool {
        names::belongs_to_storage(tags, &self.settings.cluster_name, self.name)
    }

    /// Whether an annotation such as `efs-operator.io/force-delete` is `"true"`.
    pub fn is_annotated(&self, key: &str) -> bool {
        let annotations = self.storage.metadata.annotations.as_ref();
        annotations.is_some_and(|all| all.get(key).is_some_and(|value| value == "true"))
    }

    pub fn is_deletion_forced(&self) -> bool {
        self.is_annotated(names::FORCE_DELETE_ANNOTATION)
    }

    /// Whether another object is deleted, or being deleted, so that this one may take its place.
    pub fn may_succeed(&self, other: &str) -> Observed<bool> {
        let storages = self.world.storages()?;
        Ok(other != self.name && storages.iter().all(|it| it.name != other || it.deleting))
    }

    pub fn version(&self) -> Version {
        let metadata = &self.storage.metadata;
        Version {
            uid: metadata.uid.clone().unwrap_or_default(),
            resource_version: metadata.resource_version.clone().unwrap_or_default(),
        }
    }

    pub fn has_finalizer(&self) -> bool {
        has_finalizer(self.storage)
    }

    pub fn has_classes(&self) -> bool {
        !self.spec.storage_classes(self.name).is_empty()
    }

    pub fn has_driver_classes(&self) -> bool {
        let classes = self.spec.storage_classes(self.name);
        (classes.iter()).any(|it| it.provisioner() == Provisioner::Driver)
    }

    pub fn has_claims(&self) -> bool {
        self.spec.volumes.iter().any(VolumeSpec::has_claims)
    }

    /// False for storage that only ECS or Lambda mounts, where the nodes do not matter.
    pub fn serves_pods(&self) -> bool {
        self.has_classes() || self.has_claims()
    }

    pub fn vpc_id(&self) -> Result<String, Problem> {
        Ok(cluster::vpc_id(self.world, self.settings)?)
    }
}
