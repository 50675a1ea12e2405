//! Who in the cluster uses a file system. Deleting an object, `teardown` and the holds all ask here.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Mount, Route};
use crate::model::facts::{MountTarget, Volume, VolumeSource};
use crate::model::{Observed, World};

pub struct Users<'a> {
    world: &'a World<'a>,
    /// The file system's id, then its mount targets' addresses: a volume may name any.
    names: Vec<String>,
    volumes: Vec<Arc<Vec<Volume>>>,
}

/// One mount of a running pod.
pub struct PodMount {
    pub pod: String,
    pub node: String,
    pub route: Route,
}

impl<'a> Users<'a> {
    pub fn read(world: &'a World<'a>, id: &str, mount_targets: &[MountTarget]) -> Observed<Self> {
        let addresses = mount_targets.iter().flat_map(MountTarget::addresses);
        let names: Vec<String> = [id.to_owned()]
            .into_iter()
            .chain(addresses.map(|it| it.to_string()))
            .collect();
        let asked: Vec<_> = names.iter().map(|name| world.volumes_on(name)).collect();
        Ok(Self {
            world,
            names,
            volumes: asked.into_iter().collect::<Observed<_>>()?,
        })
    }

    pub fn volumes(&self) -> impl Iterator<Item = &Volume> {
        self.volumes.iter().flat_map(|volumes| volumes.iter())
    }

    pub fn bound_volumes(&self) -> impl Iterator<Item = &Volume> {
        self.volumes().filter(|volume| volume.bound)
    }

    /// In words, all that would fail without the file system, but for what belongs to `owner`.
    pub fn titles(&self, owner: Option<&str>) -> Observed<Vec<String>> {
        let (storages, classes) = (self.world.storages(), self.world.classes());
        let (storages, classes, id) = (storages?, classes?, self.names.first().map(String::as_str));
        let is_others = |name: Option<&str>| name.is_none() || name != owner;
        // Two objects that are deleted together must not wait for each other.
        let storages = (storages.iter())
            .filter(|it| it.file_system_id.as_deref() == id && !(it.deleting && owner.is_some()))
            .filter(|it| is_others(Some(&it.name)))
            .map(|it| format!("the EfsStorage {}", it.name));
        let classes = (classes.iter())
            .filter(|it| it.file_system_id() == id && !it.deleting)
            .map(|it| format!("the StorageClass {}", it.name));
        let volumes = (self.volumes().filter(|it| is_others(it.keeper())))
            .map(|it| format!("the PersistentVolume {}", it.title()));
        Ok(storages.chain(classes).chain(volumes).collect())
    }

    /// In words, the running pods that mount it with an `nfs` volume of their own, with no claim.
    pub fn inline_pods(&self) -> Observed<Vec<String>> {
        let pods = self.world.storage_pods()?;
        let users = pods
            .iter()
            .filter(|pod| pod.inline.iter().any(|it| self.is_named_by(it)));
        Ok(users
            .map(|pod| format!("the pod {}/{}", pod.namespace, pod.name))
            .collect())
    }

    fn is_named_by(&self, source: &VolumeSource) -> bool {
        self.names.iter().any(|name| source.target() == Some(name))
    }

    /// This lists every pod, so it is asked only once some node is about to lose access.
    pub fn pod_mounts(&self) -> Observed<Vec<PodMount>> {
        let by_claim: BTreeMap<(&str, &str), &Volume> = (self.bound_volumes())
            .filter_map(|volume| {
                let claim = volume.claim.as_ref()?;
                Some(((claim.namespace.as_str(), claim.name.as_str()), volume))
            })
            .collect();
        let mut mounts = Vec::new();
        for pod in self.world.storage_pods()?.iter() {
            let claimed = (pod.claims.iter())
                .filter_map(|claim| by_claim.get(&(pod.namespace.as_str(), claim.as_str())))
                .map(|volume| Mount::of(volume).route);
            let inline = (pod.inline.iter())
                .filter(|source| self.is_named_by(source))
                .map(Route::of_nfs);
            mounts.extend(claimed.chain(inline).map(|route| PodMount {
                pod: format!("{}/{}", pod.namespace, pod.name),
                node: pod.node.clone(),
                route,
            }));
        }
        Ok(mounts)
    }
}
