//! Which role the controller should have, and whether its pods have it.

use std::collections::BTreeSet;

use super::controller::{SUBJECT, account, controller_pods};
use super::exam::{Exam, Examiner, require_cluster};
use super::report::{Checked, Findings, doubt};
use super::{Cause, Report, Topic, permissions, trust};
use crate::model::facts::{Class, DriverPod, PodCredentials};
use crate::model::words::list;
use crate::model::{DriverIdentity, names};
use crate::parts::driver::identity::{Bindings, install_agent};

struct Binding {
    role_arn: String,
    by_association: bool,
}

pub fn check(exam: &Exam<'_>, report: &mut Report, classes: &[&Class]) {
    let (namespace, name) = account(exam);
    if (exam.world.driver_pods(namespace, name)).is_ok_and(|pods| pods.is_empty()) {
        return;
    }
    let Some(binding) = binding(exam).transpose() else {
        return report.check(SUBJECT, Topic::Role, |found| lacks_role(exam, found));
    };
    let binding = || binding.as_ref().map_err(Clone::clone);
    report.check(SUBJECT, Topic::Credentials, |found| {
        check_pods(exam, found, binding()?)
    });
    if binding().is_ok_and(|it| it.by_association) {
        report.check(SUBJECT, Topic::Agent, |found| {
            check_controllers_agent(exam, found)
        });
    } else {
        report.check(SUBJECT, Topic::Provider, |found| {
            trust::check_provider(exam, found, &binding()?.role_arn)
        });
    }
    report.check(SUBJECT, Topic::Trust, |found| {
        let it = binding()?;
        trust::check(exam, found, &it.role_arn, it.by_association, account(exam))
    });
    let served = permissions::served(classes);
    let is_absent = |it: &Binding| matches!(trust::role(exam, &it.role_arn), Ok(None));
    if !served.is_empty() && !binding().is_ok_and(is_absent) {
        report.check(SUBJECT, Topic::Permissions, |found| {
            permissions::check(exam, found, &binding()?.role_arn, &served)
        });
    }
}

fn binding(exam: &Exam<'_>) -> Checked<Option<Binding>> {
    if exam.examiner == Examiner::Operator && exam.settings.driver_identity == DriverIdentity::None
    {
        return Ok(None);
    }
    let bindings = Bindings::read(exam.world, exam.settings)?;
    // With both, the webhook gives a pod only the association.
    let associated = bindings.association.as_ref().map(|it| &it.role_arn);
    Ok(associated.or(bindings.annotated_role()).map(|arn| Binding {
        role_arn: arn.clone(),
        by_association: associated.is_some(),
    }))
}

fn restart((namespace, name): (&str, &str)) -> String {
    format!("`kubectl -n {namespace} delete pod --field-selector spec.serviceAccountName={name}`")
}

fn lacks_role(exam: &Exam<'_>, found: &mut Findings) -> Checked {
    let (namespace, name) = account(exam);
    let message =
        format!("{namespace}/{name} has neither a role annotation nor a Pod Identity association.");
    if exam.settings.driver_identity == DriverIdentity::None {
        let cure = "Check by hand that its other credentials have AmazonEFSCSIDriverPolicy.";
        return Err(doubt(message, cure));
    }
    require_cluster(exam)?;
    let cure = format!(
        "Apply an EfsStorage, which makes the role; or make one with AmazonEFSCSIDriverPolicy and run `kubectl -n {namespace} annotate serviceaccount {name} {}=ROLE_ARN`, then {}. If it is meant to use the nodes' role, pass --driver-identity=none.",
        names::ROLE_ANNOTATION,
        restart(account(exam))
    );
    found.fault(Cause::DriverHasNoRole, message, cure);
    Ok(())
}

fn check_pods(exam: &Exam<'_>, found: &mut Findings, binding: &Binding) -> Checked {
    let (namespace, name) = account(exam);
    let role_arn = binding.role_arn.clone();
    let expected = match binding.by_association {
        true => PodCredentials::PodIdentity,
        false => PodCredentials::Irsa { role_arn },
    };
    let pods = exam.world.driver_pods(namespace, name)?;
    let stale = (pods.iter()).filter(|pod| !pod.deleting && pod.credentials != expected);
    let (stale, role_arn) = (list(stale.map(|pod| &pod.name)), &binding.role_arn);
    if stale.is_empty() {
        found.note = Some(format!("They carry {role_arn}."));
    } else {
        let message = format!(
            "{stale} started without {role_arn}, and a pod gets its role only when it is created."
        );
        found.fault(Cause::DriverPodsStale, message, restart(account(exam)));
    }
    Ok(())
}

pub fn check_controllers_agent(exam: &Exam<'_>, found: &mut Findings) -> Checked {
    check_agent(exam, found, &controller_pods(exam)?)
}

/// A pod gets the credentials of Pod Identity from the agent on its own node.
pub fn check_agent(exam: &Exam<'_>, found: &mut Findings, pods: &[DriverPod]) -> Checked {
    let users = (pods.iter()).filter(|it| it.credentials == PodCredentials::PodIdentity);
    let needy: BTreeSet<&String> = users.flat_map(|it| &it.node).collect();
    if needy.is_empty() {
        return Ok(());
    }
    let (nodes, served) = (exam.world.nodes(), exam.world.agent_nodes()?);
    let (nodes, served) = (nodes?, BTreeSet::from_iter(served.iter()));
    let bare = (nodes.iter())
        .filter(|it| needy.contains(&it.name) && !served.contains(&it.name) && !it.is_auto_mode)
        .filter(|it| served.is_empty() || exam.is_up(it));
    let bare: Vec<&String> = bare.map(|it| &it.name).collect();
    if !bare.is_empty() {
        let bare = list(bare);
        let cure = match served.is_empty() {
            true => install_agent(exam.settings),
            false => {
                "See why with `kubectl -n kube-system describe daemonset eks-pod-identity-agent`."
                    .to_owned()
            }
        };
        let message = format!(
            "No Pod Identity agent is ready on {bare}, so the driver's pods there get no credentials."
        );
        found.fault(Cause::PodIdentityAgentMissing, message, cure);
    }
    Ok(())
}
