//! What the checks' findings mean for an object: a fault that stops everything ends Ready, and any
//! other is a warning.

use crate::checks::network::{acls, groups, routes, targets};
use crate::checks::{Checked, Exam, Examiner, Finding, Findings, User, Verdict};
use crate::checks::{classes, identity, node_plugin, permissions, volumes};
use crate::model::facts::{Class, Peer};
use crate::model::{Fault, FaultKind};
use crate::mounts::{Mount, MountTargetAccess};
use crate::parts::Target;
use crate::parts::context::Context;
use crate::parts::part::Part;
use crate::status::{Problem, Reason, WarningReason};

/// Only checks need these, so a policy that lacks them costs a warning and not the storage.
const RIGHTS_OF_CHECKS: [&str; 3] = [
    "ec2:DescribeNetworkAcls",
    "ec2:GetManagedPrefixListEntries",
    "iam:SimulatePrincipalPolicy",
];

pub fn in_words(finding: &Finding) -> String {
    format!("{} {}", finding.message, finding.cure)
}

/// Makes a check, and accounts for the reads that failed. Gives only what it is sure of.
pub fn make(
    exam: &Exam<'_>,
    part: &mut Part<'_>,
    check: impl FnOnce(&mut Findings) -> Checked,
) -> Findings {
    let mut found = Findings::of(check);
    for fault in &found.failed_reads {
        note_failed(part, fault);
    }
    exam.expires().into_iter().for_each(|it| part.expire_at(it));
    found.all.retain(|it| it.verdict != Verdict::Unknown);
    found
}

fn note_failed(part: &mut Part<'_>, fault: &Fault) {
    let action = &fault.action;
    if fault.kind != FaultKind::Denied || !RIGHTS_OF_CHECKS.contains(&action.as_str()) {
        part.section(|_| Err::<(), _>(fault.clone().into()));
        return;
    }
    let message = format!(
        "Without {action}, a fault could go unseen. Run `efs-operator bootstrap` again, or allow that to the operator's role."
    );
    if part.warnings.iter().all(|it| it.message != message) {
        part.warn(WarningReason::NotChecked, message);
    }
}

pub fn warn(part: &mut Part<'_>, reason: WarningReason, found: &Findings) {
    for finding in &found.all {
        part.warn(reason, in_words(finding));
    }
}

/// The object's classes, as they are in the cluster.
fn own_classes(cx: &Context<'_>, names: &[String]) -> Vec<Class> {
    let all = cx.world.classes().unwrap_or_default();
    all.iter()
        .filter(|it| names.contains(&it.name))
        .cloned()
        .collect()
}

/// `names` are those of the classes that are in place.
pub fn check_classes(cx: &Context<'_>, part: &mut Part<'_>, target: &Target, names: &[String]) {
    let exam = &Exam::new(cx.world, cx.settings, Examiner::Operator, cx.now);
    let role = (cx.driver.controller.as_ref()).and_then(|it| it.role_arn.as_ref());
    for class in &own_classes(cx, names) {
        let refused = make(exam, part, |found| {
            classes::check_refusals(found, class);
            targets::check_named(exam, found, target.id(), &classes::user(class))?;
            match role.filter(|_| class.is_drivers() && !classes::sends_tags(class)) {
                Some(role) => permissions::check_untagged(exam, found, role, class, target.id()),
                None => Ok(()),
            }
        });
        let stall = |it| Problem::stalled(Reason::InvalidSpec, in_words(it));
        part.problems.extend(refused.all.iter().map(stall));
        let found = make(exam, part, |found| {
            classes::check_claim_names(exam, found, class)
        });
        warn(part, WarningReason::ClaimsShareData, &found);

        let all = cx.world.volumes_in_class(&class.name).unwrap_or_default();
        let bound = || all.iter().filter(|it| it.bound);
        let found = make(exam, part, |found| {
            volumes::check_options(found, bound().map(|it| (it, it.source.access_point_id())));
            Ok(())
        });
        warn(part, WarningReason::VolumesUnmountable, &found);
        let found = make(exam, part, |found| {
            volumes::check_fargate(exam, found, bound())
        });
        warn(part, WarningReason::FargateCannotMount, &found);
        if classes::user(class).mount.client.iam {
            let check =
                |found: &mut _| identity::check_agent(exam, found, &node_plugin::pods(exam)?);
            let found = make(exam, part, check);
            warn(part, WarningReason::NodesCannotMount, &found);
        }
    }
}

/// What lies between the nodes and the mount targets, and is not the operator's to repair.
pub fn check_network(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: &Target,
    mount_targets: &[MountTargetAccess],
) {
    let exam = &Exam::new(cx.world, cx.settings, Examiner::Operator, cx.now);
    let id = target.id();
    let of_classes = cx
        .spec
        .storage_classes(cx.name)
        .into_iter()
        .map(|it| it.mount_options);
    let options = of_classes.chain(cx.has_claims().then(Vec::new));
    let users = Vec::from_iter(options.map(|options| User {
        title: String::new(),
        mount: Mount::of_class(&options),
        is_confined: target.file_system.zone.is_some(),
        access_point_id: None,
        is_deleted_with_claim: false,
        is_cross_account: false,
    }));
    // The part itself has judged all other rules.
    let mut rules = mount_targets.iter().flat_map(|it| &it.rules);
    let has_lists = rules.any(|it| matches!(it.peer, Peer::PrefixList(_))) && part.steps.is_empty();
    let found = make(exam, part, |found| {
        let routes = routes::routes(exam, id, &users)?;
        groups::check_egress(exam, found, id, &routes)?;
        if has_lists {
            groups::check_ingress(exam, found, id, &routes)?;
        }
        acls::check(exam, found, id, &routes)?;
        found.is_partial = routes
            .iter()
            .any(|it| !found.stopped_nodes.contains(&it.node.name));
        Ok(())
    });
    let fault = found.all.iter().find(|it| it.verdict == Verdict::Fault);
    if let Some(fault) = fault.filter(|_| !found.is_partial && found.failed_reads.is_empty()) {
        part.stall(Reason::NetworkBlocksMounts, in_words(fault));
    }
    warn(part, WarningReason::NodesCannotMount, &found);
}
