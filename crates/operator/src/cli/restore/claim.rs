//! Choosing what to restore for a claim, and giving it a directory that is still there.

use anyhow::{Context, Result, ensure};
use efs_operator_commands::recovery::restore::{Request, refuse_if_pruned};
use efs_operator_commands::recovery::{Inventory, Path};
use efs_operator_crd::{DirectorySpec, EfsDirectory, EfsStorage, Provisioner};
use efs_operator_planner::checks::driver::locate;
use efs_operator_planner::model::names;
use efs_operator_planner::parts::driver::deletes_directories;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use kube::{Api, ResourceExt};
use serde_json::json;

use super::Args;
use crate::cli::recovery::{PATIENCE, Site, binding, until};
use crate::cli::{object, terminal};
use crate::k8s::resources::slim;

pub(super) struct Restore<'a> {
    pub site: &'a Site,
    pub args: &'a Args,
    pub request: &'a Request,
    pub storage: EfsStorage,
    pub inventory: Inventory,
    pub record: EfsDirectory,
    /// The claim that has the new one's name.
    pub existing: Option<PersistentVolumeClaim>,
}

pub async fn restore(site: &Site, args: &Args, request: &Request) -> Result<()> {
    let (kube, to) = (&site.kube, &request.to);
    let existing = kube.get(&claims(site, request), &to.name).await?;
    let records = site.records().await?;
    let is_earlier_run = |claim: &&PersistentVolumeClaim| {
        let created = claim
            .creation_timestamp()
            .map(|it| it.0)
            .unwrap_or_default();
        claim.annotations().get(names::RESTORED_FROM_ANNOTATION) == Some(&request.claim.to_string())
            && claim.metadata.deletion_timestamp.is_none()
            && request.is_met_by(&volume_of(claim), created, &records)
    };
    if let Some(claim) = existing.as_ref().filter(is_earlier_run) {
        return conclude(site, args, request, &volume_of(claim)).await;
    }

    let fixed = kube
        .get(&claims(site, request), &request.claim.name)
        .await?;
    let fixed = fixed.and_then(|it| slim::claim(it).storage);
    let name = (fixed.as_deref().filter(|_| request.may_mean_fixed_volume()))
        .or(request.storage(&records))
        .ok_or_else(|| request.no_record())?;
    let storage = object::named(kube, name).await?;
    let inventory = site.inventory(&storage, &records).await?;
    let record = request.choose(&inventory, &records)?;
    let restore = Restore {
        site,
        args,
        request,
        storage,
        inventory,
        record,
        existing,
    };
    let volume = match args.at {
        None => restore.undelete().await?,
        Some(at) => restore.copy(at).await?,
    };
    conclude(site, args, request, &volume).await
}

fn claims(site: &Site, request: &Request) -> Api<PersistentVolumeClaim> {
    site.kube.within(&request.to.namespace)
}

pub(super) fn volume_of(claim: &PersistentVolumeClaim) -> String {
    claim
        .spec
        .as_ref()
        .and_then(|it| it.volume_name.clone())
        .unwrap_or_default()
}

async fn conclude(
    site: &Site,
    args: &Args,
    Request { claim, to, .. }: &Request,
    volume: &str,
) -> Result<()> {
    let _spinner = terminal::spinner("Waiting for Kubernetes to bind the claim");
    binding::until_bound(site, &to.namespace, &to.name).await?;
    let result = json!({"claim": to, "volume": volume});
    args.output.print(&result, |_| {
        format!("The claim {to} is Bound, with the files of {claim}.")
    })
}

impl Restore<'_> {
    /// Fails unless the claim can be made, and a person agrees.
    pub(super) async fn agree(
        &self,
        volume: &str,
        spec: &DirectorySpec,
        preview: &str,
    ) -> Result<()> {
        let (site, to) = (self.site, &self.request.to);
        ensure!(
            self.existing.is_none(),
            "nothing was changed, as the claim {to} exists: pass --to with a new name, or delete that claim if its files are not needed"
        );
        site.require(&[
            ("create", "persistentvolumeclaims", Some(&to.namespace)),
            ("create patch", "persistentvolumes", None),
        ])
        .await?;
        let tried = site
            .kube
            .try_out(
                &claims(site, self.request),
                &binding::claim(volume, spec, ""),
            )
            .await;
        tried.with_context(|| format!("nothing was changed, as the claim {to} cannot be made: create its namespace, or free its quota"))?;
        self.args.output.preview(terminal::plain(preview))?;
        self.args.consent.ask("Restore it?")
    }

    async fn undelete(&self) -> Result<String> {
        let (site, kube, name) = (self.site, &self.site.kube, self.record.name());
        let spec = DirectorySpec {
            claim: self.request.to.clone(),
            ..self.record.spec.clone()
        };
        let kept = self
            .inventory
            .volumes
            .get(name)
            .filter(|it| !it.volume.awaits_deletion && !it.volume.deleting);
        if let Some(whole) = kept {
            ensure!(
                self.inventory.path_of(whole) == Some(Path::new(&spec.path)),
                "nothing was changed, as the PersistentVolume {name} no longer leads to {}: delete it, which leaves the files, and run this again",
                spec.path
            );
        } else if spec.provisioner == Provisioner::Driver {
            let deletes = site
                .ask(|world| deletes_directories(world, &locate(world, &site.settings)))
                .await?;
            ensure!(
                deletes != Some(true),
                "the driver runs with --delete-access-point-root-dir, so it deleted the files with the claim: restore them from a backup, with --at latest"
            );
        }
        let preview = format!(
            "This makes the claim {}, in the class {}, on the directory {}.",
            spec.claim, spec.storage_class, spec.path
        );
        self.agree(name, &spec, &preview).await?;

        let volumes = kube.all::<PersistentVolume>();
        match kept.map(|it| &it.volume) {
            Some(volume) => {
                let claim = json!({"namespace": spec.claim.namespace, "name": spec.claim.name, "uid": null, "resourceVersion": null});
                let patch = json!({"metadata": {"resourceVersion": volume.version.resource_version}, "spec": {"claimRef": claim}});
                kube.merge(&volumes, name, &patch).await?;
            }
            None => {
                let is_gone = async || Ok(kube.get(&volumes, name).await?.is_none().then_some(()));
                until(
                    &format!("the old PersistentVolume {name} to be deleted"),
                    PATIENCE,
                    is_gone,
                )
                .await?;
                let volume = binding::prepare_volume(
                    site,
                    (&self.storage, &self.inventory.file_system),
                    name,
                    &spec,
                    None,
                )
                .await?;
                // `prune` marks a record and then looks for access points, so one of us sees the other.
                let mut records = site.records().await?;
                records.retain(|it| it.spec.file_system_id == spec.file_system_id);
                ensure!(
                    records.iter().any(|it| it.name() == name),
                    "the record {name} has just been pruned: its files are gone"
                );
                refuse_if_pruned(&records, &Path::new(&spec.path))?;
                kube.ensure(&volumes, &volume).await?;
            }
        }
        self.add_claim(name, &spec, &self.request.claim.to_string())
            .await
    }

    pub(super) async fn add_claim(
        &self,
        volume: &str,
        spec: &DirectorySpec,
        restored_from: &str,
    ) -> Result<String> {
        let (kube, claims) = (&self.site.kube, claims(self.site, self.request));
        kube.ensure(&claims, &binding::claim(volume, spec, restored_from))
            .await?;
        // A GitOps tool may have been quicker. Its claim then binds the waiting volume, or an empty one.
        let bound = kube
            .get(&claims, &spec.claim.name)
            .await?
            .map(|it| volume_of(&it));
        ensure!(
            bound.as_deref() == Some(volume),
            "someone has made the claim {} meanwhile: unless it binds the PersistentVolume {volume}, which has the files, delete it and run this again",
            spec.claim
        );
        Ok(volume.to_owned())
    }
}
