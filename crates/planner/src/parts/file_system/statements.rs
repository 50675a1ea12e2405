//! The statements of the policy that a spec asks for.

use efs_operator_crd::{AnonymousMounts, Policy};
use serde_json::{Value, json};

use crate::iam::arn::access_point_arn;
use crate::iam::document;

const DRIVER_SID: &str = "EfsOperatorAllowDriver";
const VIA_MOUNT_TARGET: &str = "elasticfilesystem:AccessedViaMountTarget";

/// Empty for no policy at all. `driver_role` is a role that may mount the root.
pub fn wanted_statements(policy: &Policy, arn: &str, driver_role: Option<&str>) -> Vec<Value> {
    let anonymous = policy.anonymous_mounts();
    let is_bare = policy.statements.is_empty();
    let allow = match anonymous {
        AnonymousMounts::AccessPoints => Some(allow_access_points(arn)),
        AnonymousMounts::Any if is_bare && !policy.require_tls() => None,
        AnonymousMounts::Any => Some(allow_clients("EfsOperatorAllowMountTargets", "*")),
        AnonymousMounts::None => None,
    };
    // Without a statement there is no policy, which admits everyone. This one changes nothing else,
    // as a client that signs with IAM always uses TLS.
    let needs_deny = policy.require_tls() || (anonymous == AnonymousMounts::None && is_bare);
    let own = [
        allow,
        driver_role.map(allow_driver),
        needs_deny.then(deny_plain_text),
    ];

    // One of ours may have been copied into the spec, and AWS refuses a repeated Sid.
    let written = document::meanings(&policy.statements, Some(arn));
    let mut own: Vec<Value> = own.into_iter().flatten().collect();
    own.retain(|it| !written.contains(&document::meaning(it, Some(arn))));
    for statement in own.iter_mut().filter_map(Value::as_object_mut) {
        statement.retain(|key, sid| {
            key != "Sid" || policy.statements.iter().all(|it| it["Sid"] != *sid)
        });
    }

    let mut statements = [own, policy.statements.clone()].concat();
    for statement in statements.iter_mut().filter_map(Value::as_object_mut) {
        if !statement.contains_key("NotResource") {
            statement.entry("Resource").or_insert_with(|| arn.into());
        }
    }
    statements
}

/// The role that a stored policy lets mount the root as the driver.
pub fn driver_role_in(text: Option<&str>) -> Option<String> {
    let statements = document::statements(text?)?;
    let statement = statements.iter().find(|it| it["Sid"] == DRIVER_SID)?;
    let meaning = document::meaning(statement, None);
    let mut roles = document::values(&meaning, &["principal", "aws"]);
    roles.next().map(str::to_owned)
}

pub fn allow_driver(role_arn: &str) -> Value {
    allow_clients(DRIVER_SID, role_arn)
}

/// Root access matters only to an access point with the id 0. Always granting it means that a new
/// volume never has to wait for a new policy.
fn allow_clients(sid: &str, principal: &str) -> Value {
    json!({
        "Sid": sid,
        "Effect": "Allow",
        "Principal": {"AWS": principal},
        "Action": ["elasticfilesystem:ClientMount", "elasticfilesystem:ClientRootAccess", "elasticfilesystem:ClientWrite"],
        "Condition": {"Bool": {VIA_MOUNT_TARGET: "true"}},
    })
}

/// There is no Deny for other mounts, as that would shut out administrators too.
fn allow_access_points(arn: &str) -> Value {
    let mut statement = allow_clients("EfsOperatorAllowAccessPoints", "*");
    statement["Condition"]["StringLike"] =
        json!({"elasticfilesystem:AccessPointArn": access_point_arn(arn, "*")});
    statement
}

fn deny_plain_text() -> Value {
    json!({
        "Sid": "EfsOperatorRequireTls",
        "Effect": "Deny",
        "Principal": {"AWS": "*"},
        "Action": "*",
        "Condition": {"Bool": {"aws:SecureTransport": "false", VIA_MOUNT_TARGET: "true"}},
    })
}
