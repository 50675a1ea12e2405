//! A file system's state, its policy, and the access points that volumes name.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::report::{Checked, doubt};
use super::{Cause, Exam, Findings, Report, User, network};
use crate::iam_request::Request;
use crate::words::{list, quoted};
use crate::{iam_document, names};

const USE_TLS: &str = "Create the volume again without the attribute encryptInTransit.";

pub fn check(exam: &Exam<'_>, report: &mut Report, id: &str, users: &[User]) {
    let subject = format!("File system {id}");
    report.check(&subject, "state", |found| {
        check_state(exam, found, id, users)
    });
    if is_absent(exam, id) {
        return;
    }
    report.check(&subject, "policy", |found| {
        check_policy(exam, found, id, users)
    });
    if users.iter().any(|user| user.access_point_id.is_some()) {
        report.check(&subject, "access points", |found| {
            check_access_points(exam, found, id, users)
        });
    }
    network::check(exam, report, &subject, id, users);
}

pub fn is_absent(exam: &Exam<'_>, id: &str) -> bool {
    (exam.world.file_system(id)).is_ok_and(|found| found.is_none())
}

/// The `EfsStorage` that keeps a file system, and would undo a change made by hand.
pub fn keeper(exam: &Exam<'_>, id: &str) -> Option<String> {
    let found = exam.world.file_system(id).ok()?;
    let tags = &found.as_ref().as_ref()?.tags;
    let name = tags.get(names::STORAGE_TAG)?;
    let exists = exam
        .world
        .storages()
        .ok()?
        .iter()
        .any(|it| it.name == *name);
    (exists && names::belongs_to_cluster(tags, &exam.settings.cluster_name)).then(|| name.clone())
}

pub fn titles<'a>(users: impl IntoIterator<Item = &'a User>) -> Option<String> {
    Some(list(users.into_iter().map(|user| &user.title))).filter(|titles| !titles.is_empty())
}

fn check_state(exam: &Exam<'_>, found: &mut Findings, id: &str, users: &[User]) -> Checked {
    let region = &exam.settings.region;
    let named_by = titles(users).unwrap_or_default();
    match &*exam.world.file_system(id)? {
        None if users.iter().any(|user| user.is_cross_account) => {
            return Err(doubt(
                format!("It is not in this account, and {named_by} may mean one in another."),
                "Check it with the credentials of the account that holds it.",
            ));
        }
        None => {
            network::require_cluster(exam)?;
            let message =
                format!("{id}, named by {named_by}, does not exist in this account in {region}.");
            let cure = format!(
                "Name one that `aws efs describe-file-systems --region {}` lists, or restore it from a backup.",
                quoted(region)
            );
            found.fault(Cause::FileSystemNotFound, message, cure);
        }
        Some(it) if !it.state.is_usable() => found.fault(
            Cause::FileSystemUnavailable,
            format!("{id} is in the state {}.", it.state.as_str()),
            "Wait for one that is being created; restore any other from a backup.",
        ),
        Some(_) => {}
    }
    Ok(())
}

fn check_policy(exam: &Exam<'_>, found: &mut Findings, id: &str, users: &[User]) -> Checked {
    let Some(text) = &*exam.world.policy(id)? else {
        return Ok(());
    };
    let show = show_policy(id);
    let statements = iam_document::statements(text)
        .ok_or_else(|| doubt("The policy cannot be parsed.", format!("Read it: {show}")))?;
    let cure = |actions| policy_cure(exam, id, &statements, actions);
    let allows = |action, tls| Request::anonymous(action, tls).is_allowed_by(&statements);
    for tls in [true, false] {
        let is_such = |user: &&User| !user.mounts_with_iam && user.mounts_with_tls == tls;
        let Some(anonymous) = titles(users.iter().filter(is_such)) else {
            continue;
        };
        match (allows("ClientMount", tls), allows("ClientWrite", tls)) {
            (Some(true), Some(true)) => {}
            (Some(false), _) if allows("ClientMount", true) != Some(false) => found.fault(
                Cause::PolicyRequiresTls,
                format!("The policy refuses mounts without TLS, such as those of {anonymous}."),
                USE_TLS,
            ),
            (Some(false), _) => found.fault(
                Cause::PolicyBlocksMounts,
                format!("The policy lets no anonymous client mount, so pods cannot mount {anonymous}."),
                cure(&["ClientMount", "ClientWrite"][..]),
            ),
            (Some(true), Some(false)) => found.warn(
                Cause::PolicyBlocksWrites,
                format!("The policy lets pods only read {anonymous}."),
                match allows("ClientWrite", true) {
                    Some(false) => cure(&["ClientWrite"][..]),
                    _ => USE_TLS.to_owned(),
                },
            ),
            _ => found.doubt(
                format!("Whether pods can use {anonymous} depends on conditions in the policy that cannot be judged from here."),
                format!("Read it: {show}"),
            ),
        }
    }
    if let Some(signed) = titles(users.iter().filter(|user| user.mounts_with_iam))
        && allows("ClientMount", true) != Some(true)
    {
        found.doubt(
            format!("Whether pods can mount {signed} depends on the node plugin's role."),
            format!("Check that this role, or {show}, allows it elasticfilesystem:ClientMount."),
        );
    }
    Ok(())
}

fn show_policy(id: &str) -> String {
    format!("`aws efs describe-file-system-policy --file-system-id {id}`")
}

/// The least that lets anonymous mounts with TLS take these actions.
fn policy_cure(exam: &Exam<'_>, id: &str, statements: &[Value], actions: &[&str]) -> String {
    let meets = |effect, action: &str| {
        Request::anonymous(action, true).meets_any(effect, statements) == Some(true)
    };
    let named = |action: &&str| format!("elasticfilesystem:{action}");
    let lacking: Vec<_> = (actions.iter().filter(|it| !meets("Allow", it)))
        .map(named)
        .collect();
    let denied: Vec<_> = (actions.iter().filter(|it| meets("Deny", it)))
        .map(named)
        .collect();
    let mut changes = Vec::new();
    if !lacking.is_empty() {
        let allow = json!({
            "Effect": "Allow", "Principal": {"AWS": "*"}, "Action": lacking,
            "Condition": {"Bool": {"elasticfilesystem:AccessedViaMountTarget": "true"}},
        });
        changes.push(format!("add the statement {allow}"));
    }
    if !denied.is_empty() {
        changes.push(format!(
            "narrow the Deny that refuses {} even with TLS",
            list(denied)
        ));
    }
    let place = match keeper(exam, id) {
        Some(name) => format!("under fileSystem.policy.statements: `kubectl edit efs {name}`"),
        None => format!(
            "in what {} prints, then run `aws efs put-file-system-policy --file-system-id {id} --policy file://policy.json`",
            show_policy(id)
        ),
    };
    format!(
        "To admit whoever can reach a mount target, {} {place}. Or use the mount option iam, which mounts as the node's role, and allow that role.",
        changes.join(" and ")
    )
}

fn check_access_points(exam: &Exam<'_>, found: &mut Findings, id: &str, users: &[User]) -> Checked {
    let all = exam.world.access_points(id)?;
    let usable = all.iter().filter(|it| it.state.is_usable());
    let usable: BTreeSet<&String> = usable.map(|it| &it.id).collect();
    for user in users {
        if let Some(gone) = (user.access_point_id.as_ref()).filter(|it| !usable.contains(it)) {
            found.fault(
                Cause::AccessPointMissing,
                format!("{id} has no available access point {gone}, which {} names.", user.title),
                format!("Its files are still there. Run `aws efs create-access-point --file-system-id {id}` with the same --root-directory and --posix-user, and create the volume again with the new id."),
            );
        }
    }
    Ok(())
}
