//! The writes of `rebind`, and its waits.

use anyhow::{Context, Result, bail, ensure};
use efs_operator_commands::recovery::rebind::{self, Left, Move, NEVER_COPIED, Rebinding};
use efs_operator_commands::recovery::{Outcome, Path, Task};
use efs_operator_crd::{DirectorySpec, EfsDirectory, EfsStorage, EfsStorageStatus};
use efs_operator_planner::model::facts::{ClaimPhase, FileSystem, Volume};
use efs_operator_planner::model::{AwsStep, Resource, names};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::PersistentVolume;
use kube::ResourceExt;
use serde_json::json;

use crate::cli::recovery::backups::explain;
use crate::cli::recovery::scratch::Workspace;
use crate::cli::recovery::{AGAIN, PATIENCE, Site, binding, until};
use crate::cli::{object, terminal};
use crate::k8s::resources::slim;

/// The pods are listed again for each batch, as one may start at any time.
const BATCH: usize = 64;
/// Before a recovery directory's name in the tag: this command has seen it, so if it is gone, it was lifted.
const LIFTING: &str = "lifting:";
const CLAIMS_AT_ONCE: usize = 8;
/// The reasons that need no person, or only this command.
const PASSING: [&str; 6] = [
    "Pending",
    "Updating",
    "CreatingMountTargets",
    "Throttled",
    "AwsUnavailable",
    "FileSystemRestoring",
];

pub struct Job<'a> {
    pub site: &'a Site,
    pub storage: &'a EfsStorage,
    pub file_system: &'a FileSystem,
}

impl Job<'_> {
    /// Waits for a condition of the object, on its new file system.
    pub async fn until_true(&self, type_: &str) -> Result<()> {
        let name = self.storage.name_any();
        let _bar = terminal::progress(format!("Waiting for {name} to be {type_}"));
        let cluster = &self.site.settings.cluster_name;
        let is_owner = names::belongs_to_storage(&self.file_system.tags, cluster, &name);
        let is_true = async || {
            let storage = object::named(&self.site.kube, &name).await?;
            let is_current =
                |it: &EfsStorageStatus| Some(it.observed_generation) == storage.metadata.generation;
            let status = storage
                .status
                .clone()
                .filter(is_current)
                .unwrap_or_default();
            let is_here = status.file_system_id.as_ref() == Some(&self.file_system.id);
            if is_here
                && status
                    .condition(type_)
                    .is_some_and(|it| it.status == "True")
            {
                return Ok(Some(()));
            }
            // `adopt` changes only tags, so a borrower's stall still looks current just after it.
            let predates_adoption = is_owner && status.borrowed == Some(true);
            let stalls = ["FileSystemReady"]
                .into_iter()
                .chain((!predates_adoption).then_some(type_))
                .filter_map(|it| status.condition(it));
            let is_stalled = |reason: &str| {
                status
                    .condition("Stalled")
                    .is_some_and(|it| it.status == "True")
                    && !PASSING.contains(&reason)
            };
            match stalls
                .filter(|it| it.status == "False")
                .find(|it| is_stalled(&it.reason))
            {
                Some(stall) => bail!("{name} is not {type_}: {} {AGAIN}", stall.message),
                None => Ok(None),
            }
        };
        until(
            &format!("the operator to make {name} {type_}"),
            2 * PATIENCE,
            is_true,
        )
        .await
    }

    async fn tag(&self, step: impl FnOnce(Resource) -> AwsStep) -> Result<()> {
        let step = step(Resource::FileSystem {
            id: self.file_system.id.clone(),
        });
        self.site
            .aws
            .apply(&step)
            .await
            .map(drop)
            .map_err(explain)
            .context(AGAIN)
    }

    pub async fn lift(&self, workspace: &Workspace<'_>) -> Result<()> {
        let Some(tag) = self.file_system.tags.get(names::RESTORING_TAG) else {
            return Ok(());
        };
        // The tag remembers which one it is, as the backup may hold recovery directories of its own.
        let directory = match tag.strip_prefix(LIFTING) {
            Some(directory) => directory.to_owned(),
            None => {
                let directory = match workspace
                    .run_one("Looking for the restored files", Task::List(Path::root()))
                    .await?
                {
                    Outcome::Listed(names) => rebind::recovery_directory(&names, tag)?.to_owned(),
                    other => bail!("cannot list the file system's root, as {}", other.trouble()),
                };
                let tags = [(
                    names::RESTORING_TAG.to_owned(),
                    format!("{LIFTING}{directory}"),
                )]
                .into();
                self.tag(|resource| AwsStep::Tag { resource, tags }).await?;
                directory
            }
        };
        match workspace
            .run_one(
                "Moving the files to their paths",
                Task::Lift(Path::new(&directory)),
            )
            .await?
        {
            Outcome::Done | Outcome::Missing => Ok(()),
            other => bail!(
                "cannot move all that is in /{directory} to the root, as {}. {AGAIN}",
                other.trouble()
            ),
        }
    }

    /// Looks for each directory, and then lets the operator at those of `spec.volumes`.
    pub async fn check(
        &self,
        workspace: &Workspace<'_>,
        plan: &mut Rebinding,
        allow_empty: bool,
    ) -> Result<()> {
        let is_restoring = self.file_system.is_restoring();
        let fixed = Vec::from_iter(self.storage.spec.volumes.iter().filter(|_| is_restoring));
        let paths = fixed
            .iter()
            .map(|it| Path::new(&it.path()))
            .chain(plan.paths());
        let outcomes = workspace
            .run(
                "Looking for each claim's directory",
                &Vec::from_iter(paths.map(Task::Check)),
            )
            .await?;
        let (of_fixed, of_claims) = outcomes.split_at(fixed.len());
        for (volume, outcome) in fixed.iter().zip(of_fixed) {
            let (name, path) = (&volume.name, volume.path());
            ensure!(
                allow_empty || *outcome != Outcome::Missing,
                "no claim was moved, as the volume {name} has no directory {path}: {NEVER_COPIED}"
            );
        }
        plan.keep_present(of_claims, allow_empty);
        if is_restoring {
            let keys = vec![names::RESTORING_TAG.to_owned()];
            self.tag(|resource| AwsStep::Untag { resource, keys })
                .await?;
        }
        Ok(())
    }

    /// Leaves in `plan.moves` those that were made.
    pub async fn move_all(&self, plan: &mut Rebinding) -> Result<()> {
        let (bar, all) = (
            terminal::progress("Replacing volumes".to_owned()),
            std::mem::take(&mut plan.moves),
        );
        for batch in all.chunks(BATCH) {
            bar.set_prefix(format!("{}/{}", plan.moves.len(), all.len()));
            let (pods, done) = (
                self.site.ask(|world| world.storage_pods()).await?,
                plan.moves.len(),
            );
            for one in batch {
                match one.user_among(&pods) {
                    Some(reason) => plan.left.push(Left {
                        claim: one.spec.claim.to_string(),
                        reason,
                    }),
                    None => plan.moves.push(one.clone()),
                }
            }
            let one = async |one| {
                self.move_one(one)
                    .await
                    .with_context(|| format!("cannot move {}. {AGAIN}", one.spec.claim))
            };
            stream::iter(&plan.moves[done..])
                .map(Ok)
                .try_for_each_concurrent(CLAIMS_AT_ONCE, one)
                .await?;
        }
        Ok(())
    }

    /// While the claim has no volume, its record holds all that it takes to make one.
    async fn move_one(
        &self,
        Move {
            record: name,
            spec,
            volume,
            former,
            ..
        }: &Move,
    ) -> Result<()> {
        let (site, kube, id) = (self.site, &self.site.kube, &self.file_system.id);
        let (records, volumes) = (kube.all::<EfsDirectory>(), kube.all::<PersistentVolume>());
        let mark = |uid: &str| json!({"annotations": {names::REBINDING_ANNOTATION: uid}});
        if let Some(reservation) = volume {
            let (uid, moved) = (
                reservation.claim_uid.clone(),
                DirectorySpec {
                    file_system_id: id.clone(),
                    ..spec.clone()
                },
            );
            let saved = json!({"claim": spec.claim, "reclaimPolicy": spec.reclaim_policy, "mountOptions": spec.mount_options});
            kube.merge(
                &records,
                name,
                &json!({"metadata": mark(uid.as_deref().unwrap_or_default()), "spec": saved}),
            )
            .await?;
            let is_old = |it: &Volume| it.source.target() != Some(id);
            let present = kube.get(&volumes, name).await?.map(slim::volume);
            if present.as_ref().is_none_or(is_old) {
                let successor = binding::prepare_volume(
                    site,
                    (self.storage, self.file_system),
                    name,
                    &moved,
                    uid,
                )
                .await?;
                kube.try_out(&volumes, &successor).await?;
                let is_gone = async || {
                    match kube.get(&volumes, name).await?.map(slim::volume) {
                        None => return Ok(Some(())),
                        Some(old) if !old.retained => {
                            kube.merge(
                                &volumes,
                                name,
                                &json!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}}),
                            )
                            .await?
                        }
                        Some(old) if !old.deleting => kube.remove(&volumes, name).await?,
                        // Kubernetes would otherwise keep it for as long as its claim.
                        Some(_) => {
                            _ = kube
                                .merge(&volumes, name, &json!({"metadata": {"finalizers": null}}))
                                .await
                        }
                    }
                    Ok(None)
                };
                until("the old volume to go", PATIENCE, is_gone).await?;
                kube.ensure(&volumes, &successor).await?;
            }
        }
        Ok(kube
            .merge(
                &records,
                name,
                &json!({"metadata": {"annotations": {names::REBINDING_ANNOTATION: null, names::FORMER_ANNOTATION: former}}, "spec": {"fileSystemId": id}}),
            )
            .await?)
    }

    /// Waits for what Kubernetes and the operator do by themselves.
    pub async fn finish(&self, plan: &Rebinding) -> Result<()> {
        let (site, name, id) = (self.site, self.storage.name_any(), &self.file_system.id);
        let status = object::named(&site.kube, &name)
            .await?
            .status
            .unwrap_or_default();
        // No watch tells the operator that the tag has gone.
        if status
            .condition("FileSystemReady")
            .is_some_and(|it| it.reason == "FileSystemRestoring")
        {
            _ = site.kube.ask_for_refresh(&name).await;
        }
        let _spinner = terminal::spinner("Waiting for the claims to be Bound");
        let is_done = async || {
            let (volumes, claims) =
                tokio::try_join!(site.kube.driver_volumes(), site.kube.unbound_claims())?;
            let here = volumes
                .iter()
                .map(|it| &it.volume)
                .filter(|it| it.source.target() == Some(id));
            let (fixed, provisioned): (Vec<_>, Vec<_>) =
                here.partition(|it| it.keeper() == Some(&name));
            let has_come = |claim: &String| {
                let (namespace, name) = claim.split_once('/').unwrap_or_default();
                fixed
                    .iter()
                    .any(|it| it.bound && it.is_for(namespace, name))
            };
            let waits = |volume: &String| {
                provisioned
                    .iter()
                    .any(|it| it.name == *volume && !it.released)
            };
            let is_lost = claims
                .iter()
                .any(|it| it.phase == ClaimPhase::Lost && it.volume.as_ref().is_some_and(waits));
            Ok((!is_lost && plan.fixed.iter().all(has_come)).then_some(()))
        };
        until(
            &format!("the claims to be Bound on {id} (`kubectl describe efs {name}` may say why)"),
            PATIENCE,
            is_done,
        )
        .await
    }
}
