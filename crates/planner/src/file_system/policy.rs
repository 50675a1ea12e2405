//! The file system policy.

use efs_operator_crd::Policy;
use serde_json::{Value, json};

use super::Target;
use crate::classes::meaning::has_option;
use crate::context::Context;
use crate::iam_document;
use crate::iam_request::Request;
use crate::part::Part;
use crate::words::list;
use crate::{AwsStep, Observed, Problem, Reason};

/// Empty for no policy at all. Any policy ends the default of allowing everyone, so one that would
/// only deny gets an Allow.
pub fn wanted_statements(policy: &Policy, arn: &str) -> Vec<Value> {
    let mut defaults = Vec::new();
    let allows = policy
        .statements
        .iter()
        .any(|statement| statement["Effect"] == "Allow");
    if !allows && (policy.require_tls() || !policy.statements.is_empty()) {
        defaults.push(json!({
            "Sid": "EfsOperatorAllowMountTargets",
            "Effect": "Allow",
            "Principal": {"AWS": "*"},
            "Action": ["elasticfilesystem:ClientMount", "elasticfilesystem:ClientRootAccess", "elasticfilesystem:ClientWrite"],
            "Condition": {"Bool": {"elasticfilesystem:AccessedViaMountTarget": "true"}},
        }));
    }
    if policy.require_tls() {
        defaults.push(json!({
            "Sid": "EfsOperatorRequireTls",
            "Effect": "Deny",
            "Principal": {"AWS": "*"},
            "Action": "*",
            "Condition": {"Bool": {"aws:SecureTransport": "false"}},
        }));
    }
    // A default that was copied into the spec would come twice, and AWS refuses a repeated Sid.
    let is_written = |default: &Value| {
        policy.statements.iter().any(|written| {
            iam_document::meaning(written, Some(arn)) == iam_document::meaning(default, Some(arn))
        })
    };
    defaults.retain(|default| !is_written(default));

    let mut statements = [defaults, policy.statements.clone()].concat();
    for statement in statements.iter_mut().filter_map(Value::as_object_mut) {
        if !statement.contains_key("NotResource") {
            statement.entry("Resource").or_insert_with(|| arn.into());
        }
    }
    statements
}

pub fn change(cx: &Context<'_>, target: &Target) -> Observed<Option<AwsStep>> {
    let (file_system_id, arn) = (target.id().to_owned(), &target.file_system.arn);
    let wanted = wanted_statements(&cx.spec.file_system.policy, arn);
    Ok(
        match (
            target.read(|id| cx.world.policy(id))?.as_deref(),
            wanted.is_empty(),
        ) {
            (None, true) => None,
            (Some(_), true) => Some(AwsStep::DeletePolicy { file_system_id }),
            (Some(actual), false) if iam_document::says(actual, &wanted, Some(arn)) => None,
            (_, false) => Some(AwsStep::PutPolicy {
                file_system_id,
                document: iam_document::document(wanted),
            }),
        },
    )
}

/// Pods mount anonymously unless their class has the option `iam`.
pub fn check_mounts(cx: &Context<'_>, part: &mut Part<'_>, target: &Target) -> Result<(), Problem> {
    let classes = cx.spec.storage_classes(cx.name);
    let anonymous_classes =
        (classes.iter()).filter(|class| !has_option(&class.mount_options, "iam"));
    let claimed_volumes = cx
        .spec
        .volumes
        .iter()
        .filter(|volume| !volume.claims.is_empty());
    let users: Vec<String> = anonymous_classes
        .map(|class| format!("the class {}", class.name))
        .chain(claimed_volumes.map(|volume| format!("the volume {}", volume.name)))
        .collect();
    if users.is_empty() {
        return Ok(());
    }
    let policy = &cx.spec.file_system.policy;
    let statements = match (target.ours, policy.statements.is_empty()) {
        (true, true) => None,
        (true, false) => Some(wanted_statements(policy, &target.file_system.arn)),
        (false, _) => cx
            .world
            .policy(target.id())?
            .as_deref()
            .and_then(iam_document::statements),
    };
    let mount = Request::anonymous("ClientMount", true);
    if statements.is_some_and(|statements| mount.is_allowed_by(&statements) == Some(false)) {
        let (id, users) = (target.id(), list(users));
        part.stall(
            Reason::PolicyBlocksMounts,
            format!("The policy of {id} lets no anonymous client mount, so pods cannot mount {users}. Allow elasticfilesystem:ClientMount for the principal \"*\", on the condition elasticfilesystem:AccessedViaMountTarget. A class can instead have the mount option iam, which mounts as the node's role."),
        );
    }
    Ok(())
}
