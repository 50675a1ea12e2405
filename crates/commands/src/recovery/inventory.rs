//! All that is known of the directories on one object's file system.

use std::collections::{BTreeMap, BTreeSet};

use efs_operator_crd::{EfsDirectory, EfsStorage, EfsStorageSpec};
use efs_operator_planner::model::facts::{AccessPoint, Class, DriverVolume, FileSystem, Volume};
use efs_operator_planner::model::{World, names};
use efs_operator_planner::mounts::users::Users;
use efs_operator_planner::parts::classes::meaning::effective_parameters;
use efs_operator_planner::parts::classes::paths;

use super::{COPIES, Path, PathMap};
use crate::{Refusal, export};

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub name: String,
    pub spec: EfsStorageSpec,
    pub file_system: FileSystem,
    /// Those of the object, and any others on its file system.
    pub records: Vec<EfsDirectory>,
    /// By id. Those that are temporary or going are left out.
    pub access_points: BTreeMap<String, AccessPoint>,
    /// Those of the EFS driver on any file system, by name.
    pub volumes: BTreeMap<String, DriverVolume>,
    /// In words, what mounts it by plain NFS.
    pub nfs_users: Vec<String>,
    /// Those on its file system.
    pub classes: Vec<Class>,
}

/// The file system that an object has now, which must exist.
pub fn file_system(world: &World<'_>, storage: &EfsStorage) -> Result<FileSystem, Refusal> {
    let name = storage.metadata.name.as_deref().unwrap_or_default();
    let written = storage.spec.file_system.id.as_deref();
    let id = written.map_or_else(|| export::file_system_id(storage), Ok)?;
    match &*world.file_system(id)? {
        Some(found) if found.state.is_usable() => Ok(found.clone()),
        Some(found) => Err(Refusal(format!(
            "{id}, the file system of {name}, is in the state {}: `kubectl describe efs {name}` says what to do",
            found.state.as_str()
        ))),
        None => Err(Refusal(format!(
            "{id}, the file system of {name}, is not in this account and region: check AWS_REGION, and if it is lost, run `efs-operator restore --storage {name}`"
        ))),
    }
}

/// The ids of the file systems that a directory is on, or was on before.
pub fn file_systems_of(record: &EfsDirectory) -> impl Iterator<Item = &str> {
    let former = record.annotation(names::FORMER_ANNOTATION).into_iter();
    (former.flat_map(|it| it.split(','))).chain([&*record.spec.file_system_id])
}

impl Inventory {
    pub fn read(
        world: &World<'_>,
        storage: &EfsStorage,
        records: &[EfsDirectory],
    ) -> Result<Self, Refusal> {
        let (volumes, classes) = (world.driver_volumes(), world.classes());
        let file_system = file_system(world, storage)?;
        let (name, id) = (
            storage.metadata.name.clone().unwrap_or_default(),
            &file_system.id,
        );
        let access_points = world.access_points(id);
        let users = Users::read(world, id, &world.mount_targets(id)?)?;
        let (volumes, mut nfs_users) = (volumes?, users.inline_pods()?);
        let volumes = BTreeMap::from_iter(
            volumes
                .iter()
                .map(|it| (it.volume.name.clone(), it.clone())),
        );
        let by_nfs = users.volumes().filter(|it| !volumes.contains_key(&it.name));
        nfs_users.extend(by_nfs.map(|it| format!("the PersistentVolume {}", it.name)));
        let matters = |it: &&EfsDirectory| it.spec.storage == name || it.spec.file_system_id == *id;
        Ok(Self {
            spec: storage.spec.clone(),
            records: records.iter().filter(matters).cloned().collect(),
            access_points: (access_points?.iter())
                .filter(|it| !it.is_temporary() && !it.state.is_going())
                .map(|it| (it.id.clone(), it.clone()))
                .collect(),
            classes: (classes?.iter().filter(|it| it.file_system_id() == Some(id)))
                .cloned()
                .collect(),
            volumes,
            nfs_users,
            file_system,
            name,
        })
    }

    pub fn own_records(&self) -> impl Iterator<Item = &EfsDirectory> {
        self.records
            .iter()
            .filter(|it| it.spec.storage == self.name)
    }

    /// Its file system, and those that its directories were on before.
    pub fn file_system_ids(&self) -> BTreeSet<&str> {
        let recorded = self.own_records().flat_map(file_systems_of);
        recorded.chain([&*self.file_system.id]).collect()
    }

    pub fn volume(&self, name: &str) -> Option<&Volume> {
        Some(&self.volumes.get(name)?.volume)
    }

    pub fn is_here(&self, volume: &Volume) -> bool {
        volume.source.target() == Some(&self.file_system.id)
    }

    /// `None` if its access point is gone, so that it reaches nothing.
    pub fn path_of(&self, whole: &DriverVolume) -> Option<Path> {
        let volume = Some(&whole.volume).filter(|it| self.is_here(it))?;
        let root = match volume.source.access_point_id() {
            Some(id) => Path::new(&self.access_points.get(id)?.path),
            None if names::is_temporary(&volume.name) => return None,
            None => Path::root(),
        };
        let untyped = whole.handle.trim().trim_start_matches("efs:");
        Some(root.join(untyped.split(':').nth(1).unwrap_or_default()))
    }

    /// Every way into the file system, in words.
    pub fn entrances(&self) -> Vec<(Path, String)> {
        let access_points = self.access_points.values();
        let access_points =
            access_points.map(|it| (Path::new(&it.path), format!("the access point {}", it.id)));
        let volumes = (self.volumes.values()).filter_map(|it| {
            Some((
                self.path_of(it)?,
                format!("the PersistentVolume {}", it.volume.title()),
            ))
        });
        let fixed = self.spec.volumes.iter();
        let fixed = fixed.map(|it| (Path::new(&it.path()), format!("the volume {}", it.name)));
        let by_nfs = self.nfs_users.iter().map(|it| (Path::root(), it.clone()));
        volumes
            .chain(fixed)
            .chain(by_nfs)
            .chain(access_points)
            .collect()
    }

    /// Where the classes put their claims' directories, with each class's name.
    pub fn base_paths(&self) -> Vec<(Path, String)> {
        let base = |it: &Class| Path::new(it.parameters.get("basePath").map_or("", String::as_str));
        let present = self.classes.iter().map(|it| (base(it), it.name.clone()));
        let written = self.spec.storage_classes(&self.name).into_iter();
        present
            .chain(written.map(|it| (Path::new(&it.base_path()), it.name)))
            .collect()
    }

    pub fn tenants(&self) -> Tenants<'_> {
        let recorded = self.records.iter();
        let recorded = recorded.map(|it| (Path::new(&it.spec.path), &*it.spec.claim.namespace));
        let provisioned = self
            .volumes
            .values()
            .filter(|it| it.volume.provisioner.is_some());
        let mounted = provisioned
            .filter_map(|it| Some((self.path_of(it)?, &*it.volume.claim.as_ref()?.namespace)));
        let fixed = self
            .spec
            .volumes
            .iter()
            .map(|it| (Path::new(&it.path()), it.name.clone()));
        let by_hand = self
            .volumes
            .values()
            .filter(|it| it.volume.provisioner.is_none());
        let by_hand = by_hand.filter_map(|it| Some((self.path_of(it)?, it.volume.name.clone())));
        Tenants {
            namespaces: recorded.chain(mounted).collect(),
            bases: self.base_paths().into_iter().collect(),
            volumes: fixed.chain(by_hand).collect(),
            classes: &self.classes,
        }
    }
}

/// Whose each directory is.
pub struct Tenants<'a> {
    namespaces: PathMap<&'a str>,
    /// With each class's name.
    bases: PathMap<String>,
    /// Those that are fixed, or were made by hand.
    volumes: PathMap<String>,
    classes: &'a [Class],
}

impl Tenants<'_> {
    /// A record's path, unless giving it to the record's namespace would give that others' files.
    pub fn vet(&self, record: &EfsDirectory) -> Result<Path, String> {
        let spec = &record.spec;
        let path = Path::of_record(&spec.path).ok_or_else(|| {
            format!(
                "its path {:?} is not that of a claim's directory",
                spec.path
            )
        })?;
        let shares = |it: &Class| {
            it.name == spec.storage_class
                && paths::sharing(&effective_parameters(&it.parameters)).is_some()
        };
        let is_meant = |other: &Path| *other == path && self.classes.iter().any(shares);
        let mut others = self.namespaces.overlapping(&path);
        if let Some((other, namespace)) =
            others.find(|(other, it)| **it != spec.claim.namespace && !is_meant(other))
        {
            return Err(format!(
                "its path {path} overlaps {other}, which the namespace {namespace} has"
            ));
        }
        // An administrator's volume may well hold a class's claims.
        let is_in_class = self
            .bases
            .above(&path)
            .any(|(_, class)| *class == spec.storage_class);
        let is_expected = is_in_class || Path::new(COPIES).holds(&path);
        let above = self
            .volumes
            .above(&path)
            .filter(|(other, _)| !is_expected && **other != Path::root());
        let mut common = (self.bases.within(&path).chain(self.volumes.within(&path))).chain(above);
        if let Some((other, name)) = common.find(|(other, _)| !is_meant(other)) {
            return Err(format!(
                "its path {path} overlaps {other}, which the class or volume {name} has"
            ));
        }
        Ok(path.clone())
    }
}
