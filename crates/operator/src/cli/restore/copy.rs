//! A claim on a copy out of a backup.

use anyhow::{Result, bail};
use efs_operator_commands::recovery::backups::{Backup, choose, of_directory};
use efs_operator_commands::recovery::restore::Begun;
use efs_operator_commands::recovery::{Outcome, Path, Task};
use efs_operator_crd::EfsStorage;
use efs_operator_planner::model::names;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::PersistentVolume;
use kube::ResourceExt;
use serde_json::json;

use super::POLICY;
use super::claim::{Restore, volume_of};
use crate::aws::{BackupJob, JobState};
use crate::cli::recovery::backups::{self, Restores, explain, follow};
use crate::cli::recovery::binding;
use crate::cli::recovery::interruption::tidily;
use crate::cli::recovery::scratch::{Scratch, Workspace};
use crate::cli::terminal;

impl Restore<'_> {
    pub(super) async fn copy(&self, at: Timestamp) -> Result<String> {
        let (site, file_system, source) =
            (self.site, &self.inventory.file_system, &self.record.spec);
        let earlier = self.earlier_run().await?;
        let backup = self.backup(at, earlier.as_ref()).await?;
        let (name, spec) = (self.request).copy(&self.inventory, &self.record, &backup.arn);
        let begun = earlier.map(|(begun, _)| begun);
        let is_resumed =
            (begun.as_ref()).is_some_and(|it| it.backup == backup.arn && it.to == spec.claim.name);
        let abandoned = begun.filter(|_| !is_resumed);
        if self.existing.iter().any(|it| volume_of(it) == name) {
            if is_resumed {
                self.note(None).await?;
            }
            return Ok(name);
        }
        let role_arn = self.args.role.find(site, POLICY).await?;
        let purpose = format!("copy-{}", names::digest(&[&source.path]));
        let scratch = Scratch::new(site, file_system, &purpose);
        let workspace = scratch.prepare(&self.storage, &self.args.job).await?;
        site.require(&[("patch", "efsstorages.efs-operator.io", None)])
            .await?;
        workspace.check_mount().await?;
        let first = match abandoned {
            None => "",
            Some(_) => " It first deletes the copy that an interrupted restore has left.",
        };
        let preview = format!(
            "This copies {} out of the backup of {:.0} into {}, and makes the claim {} on the copy.{first}",
            source.path, backup.created, spec.path, spec.claim
        );
        self.agree(&name, &spec, &preview).await?;

        let to = Path::new(&spec.path);
        let work = async {
            if let Some(begun) = &abandoned {
                self.discard(&workspace, begun).await?;
            }
            let check = workspace.run_one("Trying a Job", Task::Check(to.clone()));
            if check.await? == Outcome::Done {
                return Ok(());
            }
            // A restore can take hours, and the access point reaches everything.
            scratch.remove().await?;
            let restores = Restores::new(site, &backup, &role_arn, &name);
            self.fetch(&workspace, restores, &backup, &to).await
        };
        tidily(work, scratch.remove()).await?;
        let volume =
            binding::prepare_volume(site, (&self.storage, file_system), &name, &spec, None).await?;
        (site
            .kube
            .ensure(&site.kube.all::<PersistentVolume>(), &volume))
        .await?;
        let restored_from = format!("{} at {:.0}", self.request.claim, backup.created);
        self.add_claim(&name, &spec, &restored_from).await?;
        self.note(None).await?;
        Ok(name)
    }

    /// The restore of this directory that an interrupted run has left, unless it failed.
    async fn earlier_run(&self) -> Result<Option<(Begun, BackupJob)>> {
        let noted = self.storage.annotations().get(&self.annotation());
        let Some(begun) = noted.and_then(|it| serde_json::from_str::<Begun>(it).ok()) else {
            return Ok(None);
        };
        match self.site.aws.restore_job(&begun.job).await {
            Ok(job) => Ok((job.state != JobState::Failed).then_some((begun, job))),
            // AWS forgets a job after a month.
            Err(fault) if fault.code == "ResourceNotFoundException" => Ok(None),
            Err(fault) => Err(explain(fault)),
        }
    }

    async fn backup(&self, at: Timestamp, earlier: Option<&(Begun, BackupJob)>) -> Result<Backup> {
        let all = backups::of(self.site, self.inventory.file_system_ids()).await?;
        let resumed = earlier.filter(|(begun, job)| {
            begun.stands_for(
                self.request,
                at,
                Timestamp::now().duration_since(job.created),
            )
        });
        match resumed.and_then(|(begun, _)| all.iter().find(|it| it.arn == begun.backup)) {
            Some(backup) => {
                terminal::note(format_args!(
                    "note: this carries on with an interrupted restore. For a newer backup, give --at a time."
                ));
                Ok(backup.clone())
            }
            None => Ok(choose(all, at, &self.inventory.name)?),
        }
    }

    async fn fetch(
        &self,
        workspace: &Workspace<'_>,
        mut restores: Restores<'_>,
        backup: &Backup,
        to: &Path,
    ) -> Result<()> {
        let (id, path) = (&self.inventory.file_system.id, &self.record.spec.path);
        let note = async |job: &str| {
            let begun = Begun {
                job: job.to_owned(),
                backup: backup.arn.clone(),
                to: self.request.to.name.clone(),
                volume: to.names().pop().unwrap_or_default().to_owned(),
            };
            self.note(Some(json!(begun).to_string())).await
        };
        loop {
            let restored = restores.next(|_| of_directory(id, path), &note).await?;
            let task = self.fetching(&restored.job, to);
            match workspace
                .run_one("Moving the copy into place", task)
                .await?
            {
                Outcome::Done => return Ok(()),
                Outcome::Missing if restored.is_earlier => {}
                Outcome::Missing => {
                    self.note(None).await?;
                    bail!(
                        "the backup of {:.0} does not hold {path}: choose another with --at",
                        backup.created
                    )
                }
                other => bail!("cannot move the copy of {path}, as {}", other.trouble()),
            }
        }
    }

    /// Or its files could be taken for those of the wanted backup. AWS cannot stop a restore.
    async fn discard(&self, workspace: &Workspace<'_>, begun: &Begun) -> Result<()> {
        let what = "Waiting for an interrupted restore, whose copy is not wanted".to_owned();
        let job = follow(what, async || self.site.aws.restore_job(&begun.job).await).await?;
        let Some(copy) = begun.unclaimed_copy(&self.inventory) else {
            return self.note(None).await;
        };
        let mut entrances = self.inventory.access_points.values();
        if let Some(found) = entrances.find(|it| Path::new(&it.path) == copy) {
            self.site.aws.delete_access_point(&found.id).await?;
        }
        let (what, remove) = ("Deleting that copy", Task::Remove(copy.clone()));
        let mut outcomes = vec![workspace.run_one(what, remove.clone()).await?];
        if outcomes == [Outcome::Missing] {
            outcomes = (workspace.run(what, &[self.fetching(&job, &copy), remove])).await?;
        }
        match outcomes.iter().find(|it| !it.is_done_or_needless()) {
            Some(it) => bail!(
                "cannot delete an interrupted restore's copy, as {}",
                it.trouble()
            ),
            None => self.note(None).await,
        }
    }

    fn fetching(&self, job: &BackupJob, to: &Path) -> Task {
        Task::Fetch {
            path: Path::new(&self.record.spec.path),
            since: job.created,
            to: to.clone(),
        }
    }

    fn annotation(&self) -> String {
        names::copying_annotation(&self.record.spec.path)
    }

    async fn note(&self, begun: Option<String>) -> Result<()> {
        let (kube, name) = (&self.site.kube, &self.inventory.name);
        let patch = json!({"metadata": {"annotations": {self.annotation(): begun}}});
        Ok(kube.merge(&kube.all::<EfsStorage>(), name, &patch).await?)
    }
}
