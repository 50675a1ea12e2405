//! A command's temporary way to the files: an access point at the root, its volume and its claim.

use std::cell::Cell;

use anyhow::{Context, Result, bail, ensure};
use efs_operator_commands::recovery::{Outcome, Task};
use efs_operator_crd::EfsStorage;
use efs_operator_planner::model::facts::{Directory, FileSystem, Tags};
use efs_operator_planner::model::{AwsStep, Resource, names};
use efs_operator_planner::mounts::options::has_option;
use efs_operator_planner::mounts::{Answer, Mount, Policy};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use kube::ResourceExt;
use serde_json::json;

use super::job::{self, JobArgs, Jobs, Order};
use super::{AGAIN, PATIENCE, Site, binding, until};
use crate::cli::terminal;
use crate::k8s::resources::manifests::only_in;

/// From the start of its last Job, after which the operator removes it unless a pod uses it.
const LIFETIME: SignedDuration = SignedDuration::from_hours(1);
/// Their paths are the Job's arguments, and etcd limits an object's size.
const TASKS_IN_A_JOB: usize = 4000;

pub struct Scratch<'a> {
    site: &'a Site,
    file_system: &'a FileSystem,
    /// Of each of its parts.
    pub name: String,
    /// Its access point's id, as AWS may not list a new one.
    access_point: Cell<Option<String>>,
}

/// A [`Scratch`] whose Jobs are known to be allowed.
pub struct Workspace<'a> {
    pub scratch: &'a Scratch<'a>,
    pub jobs: Jobs<'a>,
    mount_options: Vec<String>,
    tagged_at: Cell<Option<Timestamp>>,
}

impl<'a> Scratch<'a> {
    /// Commands with different purposes can run side by side.
    pub fn new(site: &'a Site, file_system: &'a FileSystem, purpose: &str) -> Self {
        Self {
            name: names::temporary(&[purpose, &file_system.id, &site.settings.cluster_name]),
            access_point: Cell::default(),
            site,
            file_system,
        }
    }

    /// Changes nothing.
    pub async fn prepare(&'a self, storage: &EfsStorage, args: &JobArgs) -> Result<Workspace<'a>> {
        let classes = storage.spec.storage_classes(&storage.name_any());
        let uses_iam = classes
            .iter()
            .any(|it| has_option(&it.mount_options, "iam"));
        Ok(Workspace {
            scratch: self,
            jobs: Jobs::prepare(self.site, &self.name, args).await?,
            mount_options: Vec::from_iter(uses_iam.then(|| "iam".to_owned())),
            tagged_at: Cell::default(),
        })
    }

    /// A volume and its claim. `handle` may lack an access point.
    pub async fn add_claim(
        &self,
        name: &str,
        handle: &str,
        mount_options: &[String],
    ) -> Result<()> {
        let (kube, namespace) = (&self.site.kube, &self.site.namespace);
        let size = json!({"storage": "1Gi"});
        let volume = json!({"metadata": {"name": name}, "spec": {
            "accessModes": ["ReadWriteMany"], "capacity": size, "storageClassName": "",
            "persistentVolumeReclaimPolicy": "Retain",
            "mountOptions": mount_options,
            "csi": {"driver": names::CSI_DRIVER, "volumeHandle": handle},
            "nodeAffinity": self.file_system.zone.as_deref().map(only_in),
            "claimRef": {"namespace": namespace, "name": name},
        }});
        let claim = json!({"metadata": {"name": name}, "spec": {
            "accessModes": ["ReadWriteMany"], "resources": {"requests": size}, "storageClassName": "", "volumeName": name,
        }});
        kube.ensure(&kube.all::<PersistentVolume>(), &volume)
            .await?;
        kube.ensure(&kube.within::<PersistentVolumeClaim>(namespace), &claim)
            .await?;
        // Fargate places no pod before that.
        binding::until_bound(self.site, namespace, name).await
    }

    pub async fn remove_claim(&self, name: &str) -> Result<()> {
        let kube = &self.site.kube;
        let (claims, volumes) = (
            kube.within::<PersistentVolumeClaim>(&self.site.namespace),
            kube.all::<PersistentVolume>(),
        );
        let is_gone = async || {
            match (
                kube.get(&claims, name).await?,
                kube.get(&volumes, name).await?,
            ) {
                (None, None) => return Ok(Some(())),
                (Some(claim), _) if claim.metadata.deletion_timestamp.is_none() => {
                    kube.remove(&claims, name).await?
                }
                (None, Some(volume)) if volume.metadata.deletion_timestamp.is_none() => {
                    kube.remove(&volumes, name).await?
                }
                _ => {}
            }
            Ok(None)
        };
        until(
            &format!("the claim and the volume {name} to go"),
            PATIENCE,
            is_gone,
        )
        .await
    }

    async fn listed(&self) -> Result<Option<String>> {
        let mut all = self
            .site
            .aws
            .access_points(&self.file_system.id)
            .await?
            .into_iter();
        let found = all.find(|it| {
            !it.state.is_going() && it.details.iter().any(|it| it.client_token == self.name)
        });
        Ok(found.map(|it| it.id))
    }

    /// The access point goes last, so it shows whether anything is left.
    pub async fn remove(&self) -> Result<()> {
        job::remove_all(self.site, &self.name).await?;
        self.remove_claim(&self.name).await?;
        let known = self.access_point.take();
        if let Some(id) = if known.is_some() {
            known
        } else {
            self.listed().await?
        } {
            let aws = &self.site.aws;
            aws.delete_access_point(&id).await?;
            // Until then, its token would give it to the next Job.
            let is_going = async || {
                Ok(aws
                    .access_point(&id)
                    .await?
                    .is_none_or(|it| it.state.is_going())
                    .then_some(()))
            };
            until("AWS to delete an access point", PATIENCE, is_going).await?;
        }
        Ok(())
    }

    /// For a run that has nothing else to do. Another may be at work.
    pub async fn remove_leftovers(&self) -> Result<()> {
        match self.listed().await? {
            Some(_) if !job::is_any_active(self.site, &self.name).await? => self.remove().await,
            _ => Ok(()),
        }
    }
}

impl Workspace<'_> {
    /// Fails if a Job could not mount the root, as root.
    pub async fn check_mount(&self) -> Result<()> {
        let (aws, file_system) = (&self.scratch.site.aws, self.scratch.file_system);
        let id = &file_system.id;
        let (policy, mount_targets) = tokio::try_join!(aws.policy(id), aws.mount_targets(id))?;
        ensure!(
            mount_targets.iter().any(|it| it.state.is_usable()),
            "nothing was changed, as {id} has no mount target for a Job to use: `kubectl describe efs` says why"
        );
        let client = Mount::of_class(&self.mount_options).client;
        let rights = Policy::stored(file_system, policy.as_deref()).rights(&client);
        ensure!(
            rights.root.min(rights.write) != Answer::No,
            "nothing was changed, as the policy of {id} would not let a Job mount a new access point, write and act as root: for as long as this takes, have its owner write fileSystem.policy.anonymousMounts: AccessPoints, with no Deny of those three"
        );
        Ok(())
    }

    /// Gives the name of its claim.
    pub async fn open(&self) -> Result<&str> {
        let Scratch {
            site,
            file_system,
            name,
            access_point,
        } = self.scratch;
        let now = Timestamp::now();
        let mut tags = Tags::from([(
            names::EXPIRES_TAG.to_owned(),
            format!("{:.0}", now + LIFETIME),
        )]);
        let id = access_point.take();
        access_point.set(id.clone());
        match id.zip(self.tagged_at.get()) {
            Some((_, time)) if now < time + LIFETIME / 10 => return Ok(name),
            Some((id, _)) => {
                let resource = Resource::AccessPoint {
                    file_system_id: file_system.id.clone(),
                    id,
                };
                site.aws.apply(&AwsStep::Tag { resource, tags }).await?;
            }
            None => {
                self.scratch.remove().await?;
                tags.extend(site.settings.tags.clone());
                tags.insert(
                    names::CLUSTER_TAG.to_owned(),
                    site.settings.cluster_name.clone(),
                );
                let step = AwsStep::ProvisionAccessPoint {
                    file_system_id: file_system.id.clone(),
                    token: name.clone(),
                    directory: Directory {
                        path: "/".to_owned(),
                        permissions: "755".to_owned(),
                        ..Default::default()
                    },
                    tags,
                };
                let id = binding::make_access_point(site, &step).await?;
                access_point.set(Some(id.clone()));
                let handle = format!("{}::{id}", file_system.id);
                self.scratch
                    .add_claim(name, &handle, &self.mount_options)
                    .await?;
            }
        }
        self.tagged_at.set(Some(now));
        Ok(name)
    }

    /// One outcome for each task. With none, it still proves the image and the mount.
    pub async fn run(&self, what: &str, tasks: &[Task]) -> Result<Vec<Outcome>> {
        let (bar, mut outcomes) = (terminal::progress(what.to_owned()), Vec::new());
        for batch in tasks
            .chunks(TASKS_IN_A_JOB)
            .chain(tasks.is_empty().then_some(tasks))
        {
            bar.set_prefix(format!("{}/{}", outcomes.len(), tasks.len()));
            let claim = self.open().await?;
            // Never that of another run, whose answers these would be taken for.
            let name = &format!("{claim}-{:08x}", fastrand::u32(..));
            let order = Order {
                name,
                claim,
                zone: None,
                tasks: batch,
                expects_refusal: false,
            };
            match self.jobs.run(&order).await? {
                Ok(more) => outcomes.extend(more),
                Err(stuck) => {
                    let findings = stuck
                        .findings
                        .iter()
                        .map(|it| format!("\n{} {}", it.message, it.cure));
                    bail!(
                        "a Job's pod did not start ({}). {AGAIN}{}",
                        stuck.said,
                        String::from_iter(findings)
                    );
                }
            }
        }
        Ok(outcomes)
    }

    pub async fn run_one(&self, what: &str, task: Task) -> Result<Outcome> {
        self.run(what, &[task])
            .await?
            .pop()
            .context("the Job gave no answer")
    }
}
