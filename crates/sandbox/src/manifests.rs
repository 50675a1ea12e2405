//! Server-side apply, as `kubectl apply --server-side --force-conflicts` does it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use kube::Client;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::core::TypeMeta;
use kube::discovery::{Scope, pinned_kind};
use serde::Deserialize;
use serde_json::Value;

/// The field manager of what the sandbox applies.
const MANAGER: &str = "sandbox";

pub fn efs_storages(client: &Client) -> Api<DynamicObject> {
    custom(client, "EfsStorage", "efsstorages")
}

pub fn efs_directories(client: &Client) -> Api<DynamicObject> {
    custom(client, "EfsDirectory", "efsdirectories")
}

fn custom(client: &Client, kind: &str, plural: &str) -> Api<DynamicObject> {
    let kind = GroupVersionKind::gvk("efs-operator.io", "v1alpha1", kind);
    Api::all_with(
        client.clone(),
        &ApiResource::from_gvk_with_plural(&kind, plural),
    )
}

/// Applies each document in turn, and stops at the first that is refused.
pub async fn apply_yaml(client: &Client, yaml: &str) -> Result<Vec<DynamicObject>> {
    let mut applied = Vec::new();
    for document in documents(yaml)? {
        applied.push(apply(client, &document).await?);
    }
    Ok(applied)
}

/// Applies a file, or the files that a folder's `kustomization.yaml` lists.
pub async fn apply_path(client: &Client, path: &Path) -> Result<()> {
    #[derive(Deserialize)]
    struct Kustomization {
        resources: Vec<String>,
    }
    let read = |file: &Path| {
        fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))
    };
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        let list: Kustomization = serde_saphyr::from_str(&read(&path.join("kustomization.yaml"))?)?;
        files = list.resources.iter().map(|name| path.join(name)).collect();
    }
    for file in files {
        let applied = apply_yaml(client, &read(&file)?).await;
        applied.with_context(|| format!("cannot apply {}", file.display()))?;
    }
    Ok(())
}

pub async fn apply(client: &Client, object: &Value) -> Result<DynamicObject> {
    let types = TypeMeta::deserialize(object).context("a document lacks apiVersion or kind")?;
    let name = object["metadata"]["name"].as_str();
    let name = name.context("a document lacks metadata.name")?;
    let (resource, capabilities) = pinned_kind(client, &types.try_into()?).await?;
    let api = match capabilities.scope {
        Scope::Cluster => Api::all_with(client.clone(), &resource),
        Scope::Namespaced => {
            let namespace = object["metadata"]["namespace"].as_str();
            Api::namespaced_with(client.clone(), namespace.unwrap_or("default"), &resource)
        }
    };
    let params = PatchParams::apply(MANAGER).force().validation_strict();
    Ok(api.patch(name, &params, &Patch::Apply(object)).await?)
}

/// The API server's own words, if `error` is its refusal.
pub fn refusal(error: &anyhow::Error) -> Option<&str> {
    match error.downcast_ref()? {
        kube::Error::Api(status) => Some(&status.message),
        _ => None,
    }
}

pub fn documents(yaml: &str) -> Result<Vec<Value>> {
    let mut documents: Vec<Value> = serde_saphyr::from_multiple(yaml)?;
    documents.retain(|document| !document.is_null());
    Ok(documents)
}
