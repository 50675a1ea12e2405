//! The tags on what the operator makes. Tags that it never set are left alone.

use std::collections::BTreeSet;

use super::context::Context;
use super::part::{Gate, Part};
use crate::model::facts::Tags;
use crate::model::{AwsStep, Resource, names};

pub fn for_storage(cx: &Context<'_>) -> Tags {
    named(cx, format!("{}-{}", cx.settings.cluster_name, cx.name))
}

pub fn for_volume(cx: &Context<'_>, volume: &str) -> Tags {
    let mut tags = named(
        cx,
        format!("{}-{}-{volume}", cx.settings.cluster_name, cx.name),
    );
    tags.insert(names::VOLUME_TAG.to_owned(), volume.to_owned());
    tags
}

fn named(cx: &Context<'_>, name: String) -> Tags {
    let mut tags = Tags::from([("Name".to_owned(), name)]);
    tags.extend(cx.settings.tags.clone());
    tags.extend(cx.spec.tags.clone());
    tags.insert(
        names::CLUSTER_TAG.to_owned(),
        cx.settings.cluster_name.clone(),
    );
    tags.insert(names::STORAGE_TAG.to_owned(), cx.name.to_owned());
    tags
}

/// The keys that the user asks for now.
pub fn requested_keys(cx: &Context<'_>) -> BTreeSet<String> {
    cx.settings
        .tags
        .keys()
        .chain(cx.spec.tags.keys())
        .cloned()
        .collect()
}

/// Sets `wanted`, and removes those of the keys `once_set` that are no longer in it.
pub fn converge(
    part: &mut Part<'_>,
    resource: Resource,
    actual: &Tags,
    mut wanted: Tags,
    once_set: &[String],
    gate: Gate<'_>,
) {
    let is_stale = |key: &&String| {
        actual.contains_key(*key) && !wanted.contains_key(*key) && !key.starts_with(names::PREFIX)
    };
    let keys: Vec<String> = once_set.iter().filter(is_stale).cloned().collect();
    if !keys.is_empty() {
        part.adjust(
            AwsStep::Untag {
                resource: resource.clone(),
                keys,
            },
            gate,
        );
    }
    wanted.retain(|key, value| actual.get(key) != Some(value));
    if !wanted.is_empty() {
        part.adjust(
            AwsStep::Tag {
                resource,
                tags: wanted,
            },
            gate,
        );
    }
}
