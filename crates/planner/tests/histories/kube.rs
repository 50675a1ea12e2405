//! A cluster in memory: versions, finalizers, the volume binder and the driver's Deployment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use efs_operator_crd::{EfsStorage, Provisioner, ReclaimPolicy};
use efs_operator_planner::model::facts::*;
use efs_operator_planner::model::{
    AnnotationChanges, Fact, Fault, FaultKind, FixedVolume, KubeRead, KubeStep, names,
};

use crate::tenants;

pub type ClaimKey = (String, String);

#[derive(Clone, Default)]
pub struct Kube {
    pub storages: BTreeMap<String, Arc<EfsStorage>>,
    pub nodes: Vec<Node>,
    pub classes: BTreeMap<String, Class>,
    pub volumes: BTreeMap<String, Volume>,
    pub claims: BTreeMap<ClaimKey, Claim>,
    /// Tenants' claims on classes, by name. All are in the first namespace.
    pub requests: BTreeMap<String, ClaimDetails>,
    /// The claims that a pod uses, each with that pod's node.
    pub mounted: BTreeMap<ClaimKey, String>,
    /// Pods that have `nfs` volumes of their own.
    pub inline_pods: Vec<StoragePod>,
    pub namespaces: BTreeSet<String>,
    /// Those that have the label `team: x`.
    pub labelled: BTreeSet<String>,
    pub account: ServiceAccount,
    pub driver_pods: Vec<DriverPod>,
    /// The driver's flag.
    pub deletes_directories: bool,
    revision: u64,
}

fn conflict() -> Fault {
    Fault::new(FaultKind::Outdated, "write objects", "Conflict", "")
}

fn annotate(annotations: &mut Tags, changes: AnnotationChanges) {
    for (key, value) in changes {
        match value {
            Some(value) => annotations.insert(key, value),
            None => annotations.remove(&key),
        };
    }
}

fn create<K: Ord, T>(objects: &mut BTreeMap<K, T>, key: K, object: T) -> Result<(), Fault> {
    if objects.contains_key(&key) {
        return Err(conflict());
    }
    objects.insert(key, object);
    Ok(())
}

trait Versioned {
    fn version(&mut self) -> &mut Version;
}

macro_rules! versioned {
    ($($Object:ty),*) => {$(
        impl Versioned for $Object {
            fn version(&mut self) -> &mut Version {
                &mut self.version
            }
        }
    )*};
}

versioned!(Class, Volume, Claim, ServiceAccount);

/// Checks the precondition, and moves the object to a new version.
fn edit<'a, T: Versioned>(
    object: Option<&'a mut T>,
    planned_on: &Version,
    new: Version,
) -> Result<&'a mut T, Fault> {
    let object = object.ok_or_else(conflict)?;
    if object.version() != planned_on {
        return Err(conflict());
    }
    object.version().resource_version = new.resource_version;
    Ok(object)
}

impl Kube {
    /// For a new object.
    pub fn version(&mut self) -> Version {
        self.revision += 1;
        Version {
            uid: format!("uid-{}", self.revision),
            resource_version: self.revision.to_string(),
        }
    }

    /// What the controllers would do by now. Tells whether they did anything.
    pub fn pass_time(&mut self, association: bool) -> bool {
        let before = (
            self.claims.clone(),
            self.volumes.clone(),
            self.driver_pods.len(),
        );
        let has_bound = tenants::bind(self);
        self.claims
            .retain(|key, claim| !claim.deleting || self.mounted.contains_key(key));
        for claim in self.claims.values_mut() {
            let held = claim
                .volume_name
                .as_ref()
                .and_then(|name| self.volumes.get_mut(name)?.claim.as_mut());
            let held = held
                .filter(|held| (&held.namespace, &held.name) == (&claim.namespace, &claim.name));
            claim.bound = held.is_some_and(|held| {
                *held.uid.get_or_insert_with(|| claim.version.uid.clone()) == claim.version.uid
            });
        }
        self.volumes.retain(|name, volume| {
            volume.bound = (self.claims.values())
                .any(|claim| claim.bound && claim.volume_name.as_ref() == Some(name))
                || (self.requests.values()).any(|it| it.volume.as_ref() == Some(name));
            !volume.deleting || volume.bound || volume.has_finalizer
        });
        while self.driver_pods.len() < 2 {
            let credentials = match self.account.annotations.get(names::ROLE_ANNOTATION) {
                _ if association => PodCredentials::PodIdentity,
                Some(role_arn) => PodCredentials::Irsa {
                    role_arn: role_arn.clone(),
                },
                None => PodCredentials::None,
            };
            let uid = self.version().uid;
            self.driver_pods.push(DriverPod {
                name: format!("driver-{uid}"),
                uid,
                ready: true,
                credentials,
                deletes_directories: self.deletes_directories,
                ..DriverPod::default()
            });
        }
        has_bound
            || (&before.0, &before.1, before.2)
                != (&self.claims, &self.volumes, self.driver_pods.len())
    }

    pub fn read(&self, read: &KubeRead) -> Fact {
        use KubeRead as R;
        let volumes = |keep: &dyn Fn(&Volume) -> bool| -> Arc<Vec<Volume>> {
            Arc::new(
                self.volumes
                    .values()
                    .filter(|volume| keep(volume))
                    .cloned()
                    .collect(),
            )
        };
        match read {
            R::Storages {} => Fact::Storages(Arc::new(
                self.storages
                    .values()
                    .map(|storage| StorageSummary::of(storage, false))
                    .collect(),
            )),
            R::Nodes {} => Fact::Nodes(Arc::new(self.nodes.clone())),
            R::Classes {} => Fact::Classes(Arc::new(self.classes.values().cloned().collect())),
            R::VolumesOn { file_system_id } => Fact::VolumesOn(volumes(&|volume| {
                volume.source.target() == Some(file_system_id)
            })),
            R::VolumesOf { storage } => {
                Fact::VolumesOf(volumes(&|volume| volume.storage.as_ref() == Some(storage)))
            }
            R::VolumesInClass { class } => {
                Fact::VolumesInClass(volumes(&|volume| volume.class.as_ref() == Some(class)))
            }
            R::StoragePods {} => {
                let pods = self
                    .mounted
                    .iter()
                    .map(|((namespace, claim), node)| StoragePod {
                        namespace: namespace.clone(),
                        name: "app".to_owned(),
                        node: node.clone(),
                        claims: vec![claim.clone()],
                        inline: Vec::new(),
                    });
                Fact::StoragePods(Arc::new(pods.chain(self.inline_pods.clone()).collect()))
            }
            R::Volume { name } => Fact::Volume(Arc::new(self.volumes.get(name).cloned())),
            R::AnyEfsVolume {} => Fact::AnyEfsVolume(Arc::new(
                self.volumes
                    .values()
                    .any(|volume| matches!(volume.source, VolumeSource::Driver { .. })),
            )),
            R::ClaimsOf { storage } => Fact::ClaimsOf(Arc::new(
                self.claims
                    .values()
                    .filter(|claim| claim.storage.as_ref() == Some(storage))
                    .cloned()
                    .collect(),
            )),
            R::Claim { namespace, name } => Fact::Claim(Arc::new(
                self.claims.get(&(namespace.clone(), name.clone())).cloned(),
            )),
            R::ClaimUsers { namespace } => {
                let claims = self.mounted.keys().filter(|(it, _)| it == namespace);
                let users = claims.map(|(_, claim)| ClaimUser {
                    name: "app".to_owned(),
                    claims: vec![claim.clone()],
                    has_finished: false,
                });
                Fact::ClaimUsers(Arc::new(users.collect()))
            }
            R::ClaimSizes { .. } => Fact::ClaimSizes(Arc::default()),
            R::Namespace { name } => Fact::Namespace(
                self.namespaces
                    .get(name)
                    .map(|it| self.namespace(it))
                    .into(),
            ),
            R::Namespaces {} => Fact::Namespaces(
                Vec::from_iter(self.namespaces.iter().map(|it| self.namespace(it))).into(),
            ),
            R::AnyDriverVolume { file_system_id } => {
                let made = volumes(&|it| {
                    it.provisioner == Some(Provisioner::Driver)
                        && it.source.target() == Some(file_system_id)
                });
                Fact::AnyDriverVolume((!made.is_empty()).into())
            }
            R::VolumesThrough { access_point_id } => {
                let through = volumes(&|it| it.source.access_point_id() == Some(access_point_id));
                Fact::VolumesThrough(Arc::new(through.iter().map(|it| it.name.clone()).collect()))
            }
            R::ClaimDetails { name, .. } => {
                Fact::ClaimDetails(self.requests.get(name).cloned().into())
            }
            R::AnyRecord { .. } => Fact::AnyRecord(false.into()),
            R::CsiDriver {} => Fact::CsiDriver(Some(CsiDriver::default()).into()),
            R::RegisteredNodes {} => Fact::RegisteredNodes(Arc::new(
                self.nodes.iter().map(|it| it.name.clone()).collect(),
            )),
            R::AgentNodes {} => Fact::AgentNodes(vec!["node-0".to_owned()].into()),
            R::NodePluginPods { .. } => Fact::NodePluginPods(Arc::default()),
            R::DriverRefusals {} => Fact::DriverRefusals(Arc::default()),
            R::ServiceAccount { .. } => Fact::ServiceAccount(Arc::new(Some(self.account.clone()))),
            R::DriverPods { .. } => Fact::DriverPods(Arc::new(self.driver_pods.clone())),
            other => panic!("the controller has no business reading {other:?}"),
        }
    }

    pub fn namespace(&self, name: &str) -> Namespace {
        let label = (self.labelled.contains(name)).then(|| ("team".to_owned(), "x".to_owned()));
        Namespace {
            name: name.to_owned(),
            labels: label.into_iter().collect(),
        }
    }

    pub fn storage_mut(&mut self, name: &str) -> &mut EfsStorage {
        Arc::make_mut(self.storages.get_mut(name).unwrap())
    }

    pub fn apply(&mut self, step: KubeStep) -> Result<(), Fault> {
        use KubeStep as S;
        let new = self.version();
        match step {
            S::AddFinalizer { storage, .. } => {
                self.storage_mut(&storage).metadata.finalizers = Some(vec![names::FINALIZER.into()])
            }
            S::RemoveFinalizer { storage, .. } => drop(self.storages.remove(&storage)),
            S::CreateClass { class } => create(
                &mut self.classes,
                class.name.clone(),
                Class {
                    version: new,
                    ..class
                },
            )?,
            S::UpdateClass { mut class } => {
                let actual = edit(self.classes.get_mut(&class.name), &class.version, new)?;
                assert_eq!(
                    (&class.parameters, class.reclaim_policy),
                    (&actual.parameters, actual.reclaim_policy),
                    "these are immutable"
                );
                class.version = actual.version.clone();
                *actual = class;
            }
            S::DeleteClass { name, version, .. } => {
                edit(self.classes.get_mut(&name), &version, new)?;
                self.classes.remove(&name);
            }
            S::DemoteClass {
                name,
                version,
                annotations,
            }
            | S::RestoreClass {
                name,
                version,
                annotations,
            } => {
                let class = edit(self.classes.get_mut(&name), &version, new)?;
                annotate(&mut class.annotations, annotations);
            }
            S::CreateVolume { volume } => {
                create(&mut self.volumes, volume.name.clone(), stored(volume, new))?
            }
            S::UpdateVolume { volume, version } => {
                let actual = edit(self.volumes.get_mut(&volume.name), &version, new)?;
                *actual = Volume {
                    source: actual.source.clone(),
                    read_only: actual.read_only,
                    deleting: actual.deleting,
                    bound: actual.bound,
                    ..stored(volume, actual.version.clone())
                };
            }
            S::DeleteVolume { name, version } => {
                edit(self.volumes.get_mut(&name), &version, new)?.deleting = true;
            }
            S::CreateClaim {
                namespace,
                name,
                storage,
                volume_name,
                bytes,
            } => {
                let key = (namespace.clone(), name.clone());
                create(
                    &mut self.claims,
                    key,
                    Claim {
                        namespace,
                        name,
                        version: new,
                        storage: Some(storage),
                        volume_name: Some(volume_name),
                        bytes,
                        ..Claim::default()
                    },
                )?;
            }
            S::LabelClaim {
                namespace,
                name,
                version,
                storage,
            } => {
                let key = (namespace, name);
                edit(self.claims.get_mut(&key), &version, new)?.storage = Some(storage);
            }
            S::DeleteClaim {
                namespace,
                name,
                version,
            } => {
                let key = (namespace, name);
                edit(self.claims.get_mut(&key), &version, new)?.deleting = true;
            }
            S::HoldClaim {
                claim,
                file_system_id,
                ..
            } => {
                self.requests
                    .get_mut(&claim.name)
                    .unwrap()
                    .held_for
                    .push(file_system_id);
            }
            S::ReleaseClaim {
                claim,
                file_system_id,
                ..
            } => {
                let held_for = &mut self.requests.get_mut(&claim.name).unwrap().held_for;
                held_for.retain(|it| *it != file_system_id);
            }
            S::ProvisionVolume { volume } => {
                let retained = volume.reclaim_policy == ReclaimPolicy::Retain;
                let made = Volume {
                    name: volume.name.clone(),
                    version: new,
                    class: Some(volume.class),
                    source: VolumeSource::from_handle(&volume.handle, &[]),
                    retained,
                    has_finalizer: !retained,
                    provisioner: Some(Provisioner::Operator),
                    claim: Some(volume.claim),
                    ..Volume::default()
                };
                create(&mut self.volumes, volume.name, made)?;
            }
            S::DeleteRecords { .. } => panic!("no history has records"),
            S::HoldVolume { name, version } => {
                edit(self.volumes.get_mut(&name), &version, new)?.has_finalizer = true;
            }
            S::ReleaseVolume { name, version } => {
                edit(self.volumes.get_mut(&name), &version, new)?.has_finalizer = false;
            }
            S::AnnotateServiceAccount {
                version,
                annotations,
                ..
            } => {
                let account = edit(Some(&mut self.account), &version, new)?;
                annotate(&mut account.annotations, annotations);
            }
            S::EvictPod { uid, .. } => self.driver_pods.retain(|pod| pod.uid != uid),
        }
        Ok(())
    }
}

fn stored(volume: FixedVolume, version: Version) -> Volume {
    let FixedVolume {
        name,
        storage,
        named_after,
        is_selected,
        handle,
        bytes,
        read_only,
        mount_options,
        claim,
        ..
    } = volume;
    Volume {
        name,
        version,
        storage: Some(storage),
        named_after,
        is_selected,
        source: VolumeSource::from_handle(&handle, &[]),
        read_only,
        bytes,
        retained: true,
        mount_options,
        claim: Some(claim),
        ..Volume::default()
    }
}
