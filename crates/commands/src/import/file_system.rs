//! A file system's settings and tags, as a spec would write them. Defaults are left out.

use efs_operator_crd::{AnonymousMounts, EfsStorageSpec, FileSystemSpec, Policy};
use efs_operator_planner::iam::document;
use efs_operator_planner::model::facts::{FileSystem, Tags};
use efs_operator_planner::model::{Observed, World, names};
use efs_operator_planner::parts::file_system::wanted_statements;

use super::request::Request;

pub fn describe(world: &World<'_>, found: &FileSystem) -> Observed<FileSystemSpec> {
    let policy = policy(world.policy(&found.id)?.as_deref(), &found.arn);
    efs_operator_planner::parts::file_system::describe(world, found, policy)
}

/// The shortest spelling that means the same, or else every statement as it stands.
fn policy(document: Option<&str>, arn: &str) -> Policy {
    let mut statements = (document.and_then(document::statements)).unwrap_or_default();
    for statement in statements.iter_mut().filter_map(|it| it.as_object_mut()) {
        statement.retain(|key, value| key != "Resource" || *value != arn);
    }
    let means_the_same = |policy: &Policy| {
        let wanted = wanted_statements(policy, arn, None);
        document.map_or(wanted.is_empty(), |text| {
            document::says(text, &wanted, Some(arn))
        })
    };
    let shortened = |mut policy: Policy| {
        for index in (0..policy.statements.len()).rev() {
            let mut shorter = policy.clone();
            shorter.statements.remove(index);
            if means_the_same(&shorter) {
                policy = shorter;
            }
        }
        policy
    };
    use AnonymousMounts::{AccessPoints, Any};
    let switches = [
        None,
        Some(AccessPoints),
        Some(Any),
        Some(AnonymousMounts::None),
    ]
    .into_iter()
    .flat_map(|anonymous_mounts| {
        [None, Some(false)].map(|require_tls| (anonymous_mounts, require_tls))
    });
    let spellings = switches.map(|(anonymous_mounts, require_tls)| Policy {
        anonymous_mounts,
        require_tls,
        statements: statements.clone(),
    });
    let exact = spellings.filter(means_the_same).map(shortened);
    exact
        .min_by_key(|policy| policy.statements.len())
        .unwrap_or(Policy {
            anonymous_mounts: Some(AnonymousMounts::None),
            require_tls: Some(false),
            statements,
        })
}

pub fn tags(request: &Request<'_>, found: &FileSystem, notes: &mut Vec<String>) -> Tags {
    let objection = |tags: Tags| {
        request.objection(EfsStorageSpec {
            tags,
            ..EfsStorageSpec::default()
        })
    };
    let mut tags = found.tags.clone();
    tags.retain(|key, _| !key.starts_with("aws:") && !key.starts_with(names::PREFIX));
    if objection(tags.clone()).is_none() {
        return tags;
    }
    let mut kept = Tags::new();
    // Name comes first, as it is the one tag that the operator would otherwise overwrite.
    for (key, value) in tags.remove_entry("Name").into_iter().chain(tags) {
        kept.insert(key.clone(), value);
        if let Some(why) = objection(kept.clone()) {
            kept.remove(&key);
            notes.push(format!(
                "The tag {key:?} is left out, and stays on the file system ({why})."
            ));
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const ARN: &str = "arn:aws:elasticfilesystem:eu-west-1:1:file-system/fs-1";

    #[test]
    fn a_policy_comes_back_in_its_shortest_spelling() {
        let statement = |effect| json!({"Effect": effect, "Principal": {"AWS": "1"}, "Action": "elasticfilesystem:ClientMount"});
        use AnonymousMounts::{AccessPoints, Any};
        let nobody = Some(AnonymousMounts::None);
        for (anonymous_mounts, require_tls, effect) in [
            (None, None, None),
            (None, None, Some("Allow")),
            (None, None, Some("Deny")),
            (None, Some(false), None),
            (None, Some(false), Some("Allow")),
            (None, Some(false), Some("Deny")),
            (Some(Any), None, None),
            (Some(AccessPoints), Some(false), None),
            (Some(AccessPoints), None, Some("Allow")),
            (nobody, None, None),
            (nobody, Some(false), Some("Deny")),
        ] {
            let statements = Vec::from_iter(effect.map(statement));
            let written = Policy {
                anonymous_mounts,
                require_tls,
                statements,
            };
            let stored = Some(wanted_statements(&written, ARN, None))
                .filter(|statements| !statements.is_empty())
                .map(document::document);
            assert_eq!(policy(stored.as_deref(), ARN), written);
        }
    }

    #[test]
    fn a_policy_that_only_denies_gains_no_allow() {
        let deny = json!({"Effect": "Deny", "Principal": "*", "Action": "*", "Condition": {"Bool": {"aws:SecureTransport": "false"}}});
        let stored = document::document(vec![deny]);
        let wanted = wanted_statements(&policy(Some(&stored), ARN), ARN, None);
        assert!(document::says(&stored, &wanted, Some(ARN)), "{wanted:?}");
    }
}
