//! A file system's state, its policy, and the access points that volumes name.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::words::{list, quoted};
use crate::mounts::{Answer, Client, Policy};
use serde_json::json;

use super::controller::deletes_directories;
use super::exam::{Exam, User, is_absent, keeper, require_cluster, titles};
use super::report::{Checked, Findings, doubt};
use super::volumes::RECREATE;
use super::{Cause, Report, Topic, network};

pub fn check(exam: &Exam<'_>, report: &mut Report, id: &str, users: &[User]) {
    let subject = format!("File system {id}");
    report.check(&subject, Topic::State, |found| {
        check_state(exam, found, id, users)
    });
    if is_absent(exam, id) {
        return;
    }
    report.check(&subject, Topic::Policy, |found| {
        check_policy(exam, found, id, users)
    });
    if users.iter().any(|user| user.access_point_id.is_some()) {
        report.check(&subject, Topic::AccessPoints, |found| {
            check_access_points(exam, found, id, users)
        });
    }
    network::check(exam, report, &subject, id, users);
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
            require_cluster(exam)?;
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
        Some(it) if it.is_replica => {
            if let Some(writers) = titles(users.iter().filter(|user| user.mount.writes)) {
                found.fault(
                    Cause::FileSystemReadOnly,
                    format!("{id} is a replica, so nothing can be written through {writers}."),
                    "Use only volumes with the mount option ro. Or, to fail over, end its replication with `aws efs delete-replication-configuration`, after which it gets no further changes.",
                );
            }
        }
        Some(_) => {}
    }
    Ok(())
}

fn check_policy(exam: &Exam<'_>, found: &mut Findings, id: &str, users: &[User]) -> Checked {
    let (file_system, text) = (exam.world.file_system(id), exam.world.policy(id)?);
    let policy = Policy::stored(
        &file_system?.as_ref().clone().unwrap_or_default(),
        text.as_deref(),
    );
    let mut alike: BTreeMap<_, Vec<&User>> = BTreeMap::new();
    for user in users {
        if let Some(objection) = objection(exam, id, &policy, user) {
            alike.entry(objection).or_default().push(user);
        }
    }
    for ((objection, cure), users) in alike {
        let users = titles(users).unwrap_or_default();
        match objection {
            Objection::NeedsTls => found.fault(Cause::PolicyRequiresTls, format!("The policy refuses mounts without TLS, such as those of {users}."), cure),
            Objection::NoMount => found.fault(Cause::PolicyBlocksMounts, format!("The policy does not let pods mount {users}."), cure),
            Objection::NoWrite => found.warn(Cause::PolicyBlocksWrites, format!("The policy lets pods only read {users}."), cure),
            Objection::UnknownRole => found.doubt(format!("Whether pods can mount {users} depends on the node plugin's role."), cure),
            Objection::UnknownCondition => found.doubt(
                format!("Whether pods can use {users} depends on parts of the policy that cannot be judged from here."),
                cure,
            ),
        }
    }
    Ok(())
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Objection {
    NeedsTls,
    NoMount,
    NoWrite,
    UnknownRole,
    UnknownCondition,
}

/// With its cure.
fn objection(
    exam: &Exam<'_>,
    id: &str,
    policy: &Policy,
    user: &User,
) -> Option<(Objection, String)> {
    let (client, show) = (&user.mount.client, show_policy(id));
    let secure = Client {
        tls: true,
        ..client.clone()
    };
    let (rights, with_tls) = (policy.rights(client), policy.rights(&secure));
    let use_tls = || format!("Remove the attribute encryptInTransit. {RECREATE}");
    let cure = |actions: &[&str]| policy_cure(exam, id, policy, &secure, actions);
    let write = if user.mount.writes {
        rights.write
    } else {
        Answer::Yes
    };
    Some(match (rights.mount, write) {
        (Answer::Yes, Answer::Yes) => return None,
        (Answer::No, _) if with_tls.mount != Answer::No => (Objection::NeedsTls, use_tls()),
        (Answer::No, _) => (Objection::NoMount, cure(&["ClientMount", "ClientWrite"])),
        (Answer::Yes, Answer::No) if with_tls.write != Answer::No => {
            (Objection::NoWrite, use_tls())
        }
        (Answer::Yes, Answer::No) => (Objection::NoWrite, cure(&["ClientWrite"])),
        _ if client.iam => (
            Objection::UnknownRole,
            format!("Check that this role, or {show}, allows it elasticfilesystem:ClientMount."),
        ),
        _ => (Objection::UnknownCondition, format!("Read it: {show}")),
    })
}

fn show_policy(id: &str) -> String {
    format!("`aws efs describe-file-system-policy --file-system-id {id}`")
}

/// The least that lets such a client take these actions.
fn policy_cure(
    exam: &Exam<'_>,
    id: &str,
    policy: &Policy,
    client: &Client,
    actions: &[&str],
) -> String {
    let those = |effect, has| {
        let actions = actions
            .iter()
            .filter(|it| policy.has_statement(effect, client, it) == has);
        Vec::from_iter(actions.map(|action| format!("elasticfilesystem:{action}")))
    };
    let (lacking, denied, keeper) = (those("Allow", false), those("Deny", true), keeper(exam, id));
    let mut changes = Vec::new();
    if !lacking.is_empty() {
        let mut allow = json!({
            "Effect": "Allow", "Principal": {"AWS": "*"}, "Action": lacking,
            "Condition": {"Bool": {"elasticfilesystem:AccessedViaMountTarget": "true"}},
        });
        if client.access_point.is_some() {
            allow["Condition"]["StringLike"] =
                json!({"elasticfilesystem:AccessPointArn": "arn:*:access-point/*"});
        }
        changes.push(match (&keeper, &client.access_point) {
            (None, _) => format!("add the statement {allow}"),
            (Some(_), Some(_)) => "write anonymousMounts: AccessPoints".to_owned(),
            (Some(_), None) => "write anonymousMounts: Any".to_owned(),
        });
    }
    if !denied.is_empty() {
        changes.push(format!(
            "narrow the Deny that refuses {} even with TLS",
            list(denied)
        ));
    }
    let place = match keeper {
        Some(name) => format!("under fileSystem.policy: `kubectl edit efs {name}`"),
        None => format!(
            "in what {} prints, then run `aws efs put-file-system-policy --file-system-id {id} --policy file://policy.json`",
            show_policy(id)
        ),
    };
    let whom = match client.access_point {
        Some(_) => "whoever can reach a mount target and names an access point",
        None => "whoever can reach a mount target, to every directory",
    };
    format!(
        "To admit {whom}, {} {place}. Or use the mount option iam, which mounts as the node's role, and allow that role.",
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
                format!("Its files are still there. Run `aws efs create-access-point --file-system-id {id}` with the same --root-directory and --posix-user, and put the new id in the volume's handle. {RECREATE}"),
            );
        }
    }
    let at_root: BTreeSet<&String> = all
        .iter()
        .filter(|it| it.is_at_root())
        .map(|it| &it.id)
        .collect();
    let is_at_root = |user: &&User| {
        user.access_point_id
            .as_ref()
            .is_some_and(|id| at_root.contains(id))
    };
    if let Some(users) = titles(
        users
            .iter()
            .filter(|it| it.is_deleted_with_claim)
            .filter(is_at_root),
    ) && deletes_directories(exam)?
    {
        found.warn(
            Cause::RootWouldBeDeleted,
            format!("The access point of {users} is at /, and the driver runs with --delete-access-point-root-dir, so deleting its claim deletes every file of {id}."),
            r#"`kubectl patch pv NAME -p '{"spec": {"persistentVolumeReclaimPolicy": "Retain"}}'`"#,
        );
    }
    Ok(())
}
