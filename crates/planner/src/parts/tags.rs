//! The tags on what the operator makes. Tags that it never set are left alone.

use std::collections::BTreeSet;

use super::context::Context;
use super::part::{Gate, Part};
use crate::model::facts::{StorageSummary, Tags};
use crate::model::{AwsStep, Resource, Settings, names};
use crate::status::Problem;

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

pub fn for_claim(
    settings: &Settings,
    storage: &StorageSummary,
    namespace: &str,
    claim: &str,
) -> Tags {
    const LONGEST_VALUE: usize = 256;
    let name = format!("{namespace}/{claim}");
    let name = name.chars().take(LONGEST_VALUE).collect();
    let mut tags = of(settings, &storage.name, &storage.tags, name);
    tags.insert(names::CLAIM_NAMESPACE_TAG.to_owned(), namespace.to_owned());
    tags.insert(names::CLAIM_NAME_TAG.to_owned(), claim.to_owned());
    tags
}

fn named(cx: &Context<'_>, name: String) -> Tags {
    of(cx.settings, cx.name, &cx.spec.tags, name)
}

fn of(settings: &Settings, storage: &str, written: &Tags, name: String) -> Tags {
    let mut tags = Tags::from([("Name".to_owned(), name)]);
    tags.extend(settings.tags.clone());
    tags.extend(written.clone());
    tags.insert(names::CLUSTER_TAG.to_owned(), settings.cluster_name.clone());
    tags.insert(names::STORAGE_TAG.to_owned(), storage.to_owned());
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
    let all: BTreeSet<_> = actual.keys().chain(wanted.keys()).collect();
    let at_once = all.iter().filter(|key| !key.starts_with("aws:")).count();
    let in_the_end = at_once.saturating_sub(keys.len());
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
    if wanted.is_empty() {
        return;
    }
    if in_the_end > Problem::MAX_TAGS {
        let what = format!("tag {}", resource.id());
        return part
            .problems
            .push(Problem::too_many_tags(&what, in_the_end));
    }
    part.adjust(
        AwsStep::Tag {
            resource,
            tags: wanted,
        },
        gate.or((at_once > Problem::MAX_TAGS).then_some("the old tags to go")),
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(prefix: &str, count: usize) -> Tags {
        let tag = |number| (format!("{prefix}{number}"), String::new());
        (0..count).map(tag).collect()
    }

    fn due(part: &Part<'_>) -> Vec<&'static str> {
        let due = part.steps.iter().filter(|it| it.waits_for.is_none());
        due.map(|it| it.step.name()).collect()
    }

    #[test]
    fn a_create_with_too_many_tags_is_not_sent_and_names_the_limit() {
        let create = |count| {
            let (issuer, tags) = ("x".to_owned(), numbered("a", count));
            let mut part = Part::new(&[]);
            part.require(AwsStep::CreateOidcProvider { issuer, tags }, None);
            part
        };
        assert_eq!(due(&create(50)), ["CreateOidcProvider"]);
        assert_eq!(due(&create(83)), [""; 0]);
        let message = &create(83).problems[0].message;
        assert!(
            message.contains("83 tags in all, and AWS allows 50. Take 33"),
            "{message}"
        );
    }

    #[test]
    fn the_limit_counts_the_tags_of_others_but_not_those_of_aws_or_those_that_go() {
        // The prefix of the 40 tags that are there, and whether the operator set them.
        for (present, is_ours, wanted, expected, is_over) in [
            ("other", false, 10, &["Tag"][..], false),
            ("other", false, 11, &[], true),
            ("aws:", false, 40, &["Tag"], false),
            ("old", true, 10, &["Untag", "Tag"], false),
            ("old", true, 40, &["Untag"], false),
        ] {
            let (actual, mut part) = (numbered(present, 40), Part::new(&[]));
            let once_set = Vec::from_iter(actual.keys().filter(|_| is_ours).cloned());
            let (resource, tags) = (
                Resource::FileSystem { id: "fs-1".into() },
                numbered("new", wanted),
            );
            converge(&mut part, resource, &actual, tags, &once_set, None);
            let names_limit = part
                .problems
                .iter()
                .any(|it| it.message.contains("allows 50"));
            assert_eq!(
                (&due(&part)[..], names_limit),
                (expected, is_over),
                "{present} {wanted}"
            );
        }
    }
}
