//! Fetching the object that a command names, and printing objects.

use anyhow::{Result, bail};
use efs_operator_crd::EfsStorage;
use efs_operator_planner::model::words::list;
use kube::ResourceExt;
use serde::Serialize;

use super::terminal;
use super::terminal::Output;
use crate::k8s::Kube;

/// Also takes `efs/NAME` and the like, as `kubectl get -o name` prints.
pub async fn named(kube: &Kube, name: &str) -> Result<EfsStorage> {
    let name = name.rsplit('/').next().unwrap_or(name).trim();
    let all = kube.storages().await?;
    let Some(found) = all.iter().find(|stored| stored.name_any() == name) else {
        let others = match all.is_empty() {
            true => "none at all: apply it first, or check --context".to_owned(),
            false => list(all.iter().map(ResourceExt::name_any)),
        };
        bail!("there is no EfsStorage {name:?}; the cluster has {others}");
    };
    if let Some(why) = &found.undecodable {
        bail!("the spec of {name} cannot be read ({why}): correct it first");
    }
    Ok(found.storage.clone())
}

/// As YAML, unless JSON is asked for.
pub fn print(output: Output, value: &impl Serialize) -> Result<()> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    let yaml = serde_saphyr::to_string_with_options(value, options)?;
    output.print(value, |_| yaml)
}

pub fn print_notes(notes: &[String]) {
    for note in notes {
        terminal::note(format_args!("note: {}", terminal::plain(note)));
    }
}
