//! A new file system from the backup of one that is lost.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use efs_operator_commands::export::file_system_id;
use efs_operator_commands::recovery::backups::{choose, of_file_system};
use efs_operator_commands::recovery::file_systems_of;
use efs_operator_planner::model::facts::{FileSystem, State, Tags};
use efs_operator_planner::model::{AwsStep, Resource, names};
use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;

use super::{Args, POLICY};
use crate::cli::recovery::backups::{self, Restores, explain};
use crate::cli::recovery::{AGAIN, Site};
use crate::cli::{object, terminal};

pub async fn restore(site: &Site, args: &Args, name: &str) -> Result<()> {
    let (aws, cluster) = (&site.aws, &site.settings.cluster_name);
    let storage = object::named(&site.kube, name).await?;
    let (name, lost) = (&storage.name_any(), file_system_id(&storage)?);
    let (present, tagged) =
        tokio::try_join!(aws.file_system(lost), aws.file_system_search(cluster, name))?;
    let present = present.filter(|it| !it.state.is_going());
    if let Some(earlier) = tagged
        .iter()
        .find(|it| it.is_restoring() && !it.state.is_going())
    {
        terminal::note(format_args!(
            "note: {} was restored already. To use another backup, delete it first.",
            earlier.id
        ));
        return conclude(args, name, &earlier.id, present.as_ref());
    }
    // Someone has set the id of a restore whose command was killed.
    let is_untagged = |it: &&FileSystem| {
        it.creation_token.starts_with(names::RESTORED_PREFIX)
            && !it.tags.contains_key(names::STORAGE_TAG)
    };
    if present.as_ref().filter(is_untagged).is_some() {
        terminal::note(format_args!(
            "{lost} comes from a restore, and is not tagged for {name}. `aws backup list-restore-jobs` must show that restore as completed."
        ));
        args.consent
            .ask("Tag it, so that `rebind` can put its files in place?")?;
        tag(site, name, lost).await?;
        return conclude(args, name, lost, None);
    }
    if present.as_ref().is_some_and(|it| it.state != State::Error) {
        bail!(
            "{lost}, the file system of {name}, still exists: for a claim's older files, run `efs-operator restore NAMESPACE/CLAIM --at latest --to NEW-CLAIM`"
        );
    }

    let at = args.at.unwrap_or(Timestamp::MAX);
    let mut all = backups::of(site, [lost]).await?;
    // What was lost may itself be a restore, which has no backup yet.
    if all.iter().all(|it| it.created > at) {
        let former = former_file_systems(site, name, lost).await?;
        all.extend(backups::of(site, former.iter().map(String::as_str)).await?);
    }
    let backup = choose(all, at, name)?;
    let role_arn = args.role.find(site, POLICY).await?;
    args.output.preview(format_args!(
        "This restores the backup of {} from {:.0} to a new file system, for {name}.",
        backup.file_system_id, backup.created
    ))?;
    args.consent.ask("Restore it?")?;

    let metadata = |attempt| {
        let token = names::restored_file_system(cluster, name, &backup.arn, attempt);
        of_file_system(&backup.file_system_id, &token, &storage.spec.file_system)
    };
    let mut restores = Restores::new(site, &backup, &role_arn, name);
    let id = loop {
        let restored = restores.next(metadata, async |_| Ok(())).await?;
        let made = restored
            .job
            .made
            .context("AWS Backup does not say which file system it made")?;
        let id = made.rsplit('/').next().unwrap_or_default().to_owned();
        match aws
            .file_system(&id)
            .await?
            .filter(|it| !it.state.is_going())
        {
            Some(found) if restored.is_earlier && found.tags.contains_key(names::STORAGE_TAG) => {
                terminal::note(format_args!(
                    "note: {id} was restored from this backup before, and has been in use."
                ));
                return conclude(args, name, &id, present.as_ref());
            }
            None if restored.is_earlier => {}
            _ => break id,
        }
    };
    tag(site, name, &id).await?;
    conclude(args, name, &id, present.as_ref())
}

/// Those that the object's claims were on before. One that still works has gone its own way since.
async fn former_file_systems(site: &Site, storage: &str, lost: &str) -> Result<Vec<String>> {
    let (records, volumes) = (site.records().await?, site.kube.driver_volumes().await?);
    let recorded = records.iter().filter(|it| it.spec.storage == storage);
    let fixed = (volumes.iter().map(|it| &it.volume)).filter(|it| it.keeper() == Some(storage));
    let ids = (recorded.flat_map(file_systems_of)).chain(fixed.filter_map(|it| it.source.target()));
    let mut former = Vec::new();
    for id in BTreeSet::from_iter(ids.filter(|id| *id != lost)) {
        let found = site.aws.file_system(id).await?;
        if found.is_none_or(|it| !it.state.is_usable()) {
            former.push(id.to_owned());
        }
    }
    Ok(former)
}

async fn tag(site: &Site, storage: &str, id: &str) -> Result<()> {
    let tags = [
        (names::CLUSTER_TAG, &*site.settings.cluster_name),
        (names::STORAGE_TAG, storage),
        (names::RESTORING_TAG, "true"),
    ];
    let step = AwsStep::Tag {
        resource: Resource::FileSystem { id: id.to_owned() },
        tags: Tags::from(tags.map(|(key, value)| (key.to_owned(), value.to_owned()))),
    };
    let tagged = site.aws.apply(&step).await.map_err(explain);
    tagged
        .map(drop)
        .with_context(|| format!("cannot tag {id}. {AGAIN}"))
}

fn conclude(args: &Args, name: &str, id: &str, present: Option<&FileSystem>) -> Result<()> {
    let untag = |it: &FileSystem| {
        format!(
            "aws efs untag-resource --resource-id {} --tag-keys {}",
            it.id,
            names::STORAGE_TAG
        )
    };
    let patch = json!({"spec": {"fileSystem": {"id": id}}});
    let next = (present.filter(|it| it.id != id).map(untag).into_iter()).chain([
        format!("kubectl patch efs {name} --type=merge -p '{patch}'"),
        format!("efs-operator rebind {name}"),
    ]);
    let next = Vec::from_iter(next);
    args.output.print(&json!({"fileSystemId": id, "next": next}), |_| {
        let commands = next.join("\n  ");
        format!("The files are on {id}. Set spec.fileSystem.id to that, in your manifest too, and bring the claims there:\n\n  {commands}")
    })
}
