//! Giving a recorded directory an access point, a volume and a claim.

use anyhow::{Context, Result, bail, ensure};
use efs_operator_commands::recovery::Path;
use efs_operator_crd::{DirectorySpec, EfsStorage};
use efs_operator_planner::model::facts::{ClaimRef, FileSystem, State, StorageSummary};
use efs_operator_planner::model::{AwsRead, AwsStep, FaultKind, ProvisionedVolume, names};
use efs_operator_planner::records;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use serde_json::{Value, json};

use super::{PATIENCE, Site, until};
use crate::k8s::resources::records::bytes;
use crate::k8s::resources::{manifests, slim};

/// Takes a `ProvisionAccessPoint`, and gives the id once it is available.
pub async fn make_access_point(site: &Site, step: &AwsStep) -> Result<String> {
    let AwsStep::ProvisionAccessPoint {
        directory,
        file_system_id,
        ..
    } = step
    else {
        bail!("that step makes no access point");
    };
    let (aws, mut id) = (&site.aws, None);
    let available = async || {
        if id.is_none() {
            let proven = match aws.apply(step).await {
                Err(fault) if fault.kind == FaultKind::Throttled => return Ok(None),
                Err(fault) if fault.kind == FaultKind::Denied => bail!(
                    "cannot make an access point on {file_system_id} ({fault}): use credentials with elasticfilesystem:CreateAccessPoint, TagResource and DeleteAccessPoint"
                ),
                reply => reply
                    .with_context(|| format!("cannot make an access point on {file_system_id}"))?,
            };
            id = proven.into_iter().find_map(|(read, _)| match read {
                AwsRead::AccessPoint { id } => Some(id),
                _ => None,
            });
        }
        // One that is going still holds the token.
        let found = aws.access_point(id.as_deref().unwrap_or_default()).await?;
        let Some(found) = found.filter(|it| !it.state.is_going()) else {
            id = None;
            return Ok(None);
        };
        ensure!(
            found.state != State::Error && Path::new(&found.path) == Path::new(&directory.path),
            "the access point {0} has failed, or is not for {1}: run `aws efs delete-access-point --access-point-id {0}` if nothing uses it, and then this again",
            found.id,
            directory.path
        );
        Ok(found.state.is_usable().then_some(found.id))
    };
    until("AWS to make an access point", PATIENCE, available).await
}

/// Makes the access point, and gives the manifest of its volume, as its provisioner would have made it.
pub async fn prepare_volume(
    site: &Site,
    (storage, file_system): (&EfsStorage, &FileSystem),
    name: &str,
    spec: &DirectorySpec,
    claim_uid: Option<String>,
) -> Result<Value> {
    let step = records::access_point(
        &site.settings,
        &StorageSummary::of(storage, false),
        name,
        spec,
    );
    let volume = ProvisionedVolume {
        name: name.to_owned(),
        class: spec.storage_class.clone(),
        handle: format!(
            "{}::{}",
            file_system.id,
            make_access_point(site, &step).await?
        ),
        bytes: bytes(spec),
        access_modes: spec.access_modes.clone(),
        reclaim_policy: spec.reclaim_policy,
        mount_options: spec.mount_options.clone(),
        zone: file_system.zone.clone(),
        claim: ClaimRef {
            namespace: spec.claim.namespace.clone(),
            name: spec.claim.name.clone(),
            uid: claim_uid,
        },
    };
    Ok(manifests::provisioned_volume(&volume, spec.provisioner))
}

/// With the class, modes and size of the old one, so that the app's own manifest applies to it.
pub fn claim(volume: &str, spec: &DirectorySpec, restored_from: &str) -> Value {
    json!({
        "metadata": {"name": spec.claim.name, "annotations": {names::RESTORED_FROM_ANNOTATION: restored_from}},
        "spec": {
            "accessModes": spec.access_modes,
            "resources": {"requests": {"storage": spec.capacity}},
            "storageClassName": spec.storage_class,
            "volumeName": volume,
        },
    })
}

pub async fn until_bound(site: &Site, namespace: &str, name: &str) -> Result<()> {
    let claims = site.kube.within::<PersistentVolumeClaim>(namespace);
    let is_bound = async || {
        let claim = site.kube.get(&claims, name).await?;
        let claim =
            claim.with_context(|| format!("someone has deleted the claim {namespace}/{name}"))?;
        Ok(slim::claim(claim).bound.then_some(()))
    };
    until(
        &format!("Kubernetes to bind the claim {namespace}/{name}"),
        PATIENCE,
        is_bound,
    )
    .await
}
