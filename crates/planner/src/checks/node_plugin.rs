//! The driver's node plugin, which every node that mounts needs, except on Fargate.

use std::collections::{BTreeMap, BTreeSet};

use super::controller::check_memory;
use super::exam::{Exam, User, titles};
use super::report::{Checked, Findings, doubt};
use super::{Cause, identity, trust};
use crate::model::facts::{Compute, DriverPod, Node, PodCredentials};
use crate::model::words::list;
use crate::model::{Observed, names, timing};

pub(super) fn install(exam: &Exam<'_>) -> String {
    format!(
        "Install the driver: `aws eks create-addon --cluster-name {} --addon-name aws-efs-csi-driver`.",
        exam.settings.cluster_name
    )
}

pub(crate) fn pods(exam: &Exam<'_>) -> Observed<Vec<DriverPod>> {
    let all = exam
        .world
        .node_plugin_pods(&exam.settings.driver_namespace)?;
    let is_covered = |pod: &&DriverPod| exam.node.is_none() || exam.node == pod.node.as_deref();
    Ok(all.iter().filter(is_covered).cloned().collect())
}

/// Whether the driver can run on it, or is built in.
fn is_supported(node: &Node) -> bool {
    node.compute != Compute::Hybrid && !node.is_windows
}

pub(crate) fn check(exam: &Exam<'_>, found: &mut Findings) -> Checked {
    let (pods, registered) = (pods(exam), exam.world.registered_nodes());
    let needy = exam.nodes(|it| is_supported(it) && it.compute == Compute::Ec2)?;
    let (pods, registered) = (pods?, registered?);
    check_memory(exam, found, &pods, "node.resources");
    check_pods_node(exam, found)?;

    let registered: BTreeSet<&String> = registered.iter().collect();
    let pod_on: BTreeMap<_, _> =
        (pods.iter().filter_map(|it| Some((it.node.as_ref()?, it)))).collect();
    // A plugin that dies stays registered, and one that is ready may not have registered.
    let is_served = |it: &&Node| {
        registered.contains(&it.name) && pod_on.get(&it.name).is_none_or(|pod| pod.ready)
    };
    let is_starting = |node: &&Node| {
        let is_new = |pod: &&DriverPod| exam.is_within(timing::DRIVER_GAP, pod.changed);
        !exam.is_up(node) || pod_on.get(&node.name).is_some_and(is_new)
    };
    let (served, unserved): (Vec<&Node>, Vec<&Node>) = needy.iter().partition(is_served);
    let (starting, bare): (Vec<&Node>, Vec<&Node>) = unserved.into_iter().partition(is_starting);
    let is_tainted = |it: &&Node| it.has_driver_taint && exam.is_up(it);
    let (tainted, working): (Vec<&Node>, Vec<&Node>) = served.into_iter().partition(is_tainted);
    found.is_partial =
        !working.is_empty() || !exam.nodes(|it| it.compute == Compute::Fargate)?.is_empty();

    if !starting.is_empty() {
        let names = list(starting.iter().map(|it| &it.name));
        let note =
            format!("No node plugin is ready yet on {names}, which is starting or not Ready.");
        match found.is_partial || !bare.is_empty() {
            true => found.note = Some(note),
            false => found.warn(Cause::StillWaiting, note, "Wait two minutes."),
        }
    }
    if let Some(first) = bare.first() {
        let namespace = &exam.settings.driver_namespace;
        let cure = match pod_on.get(&first.name) {
            Some(pod) => format!(
                "See why with `kubectl -n {namespace} describe pod {}`.",
                pod.name
            ),
            None if registered.is_empty() && pods.is_empty() => install(exam),
            None => format!(
                "Let its DaemonSet select that node and tolerate its taints: `kubectl -n {namespace} describe daemonset efs-csi-node`."
            ),
        };
        let names = list(bare.iter().map(|it| &it.name));
        let message = format!("No node plugin is ready on {names}, so pods there cannot mount.");
        found.fault(Cause::NodePluginMissing, message, cure);
    }
    check_taint(found, tainted.iter().map(|it| &it.name).collect());
    Ok(())
}

fn check_taint(found: &mut Findings, tainted: Vec<&String>) {
    if let Some(first) = tainted.first() {
        let taint = names::DRIVER_TAINT;
        found.fault(
            Cause::NodeTainted,
            format!("{} still has the taint {taint}, which keeps pods off it, though its node plugin is ready.", list(&tainted)),
            format!("The plugin takes it off only as it starts, and only if it may patch nodes. Take it off: `kubectl taint node {first} {taint}-`"),
        );
    }
}

/// Nodes that the driver does not support are no fault, until a pod is put on one.
fn check_pods_node(exam: &Exam<'_>, found: &mut Findings) -> Checked {
    if exam.node.is_some()
        && let Some(node) = exam.nodes(|it| !is_supported(it))?.first()
    {
        found.fault(
            Cause::NodePluginMissing,
            format!(
                "{} is a Windows or hybrid node, on which the driver does not run.",
                node.name
            ),
            "Keep the pod on Linux nodes in the VPC, with a nodeSelector.",
        );
    }
    Ok(())
}

pub(super) fn check_role(
    exam: &Exam<'_>,
    found: &mut Findings,
    users: &BTreeMap<&str, Vec<User>>,
) -> Checked {
    let Some(signed) = titles(users.values().flatten().filter(|it| it.mount.client.iam)) else {
        let note = "The node's service account (efs-csi-node-sa) needs no role, as nothing mounts with the option iam.";
        found.note = Some(note.to_owned());
        return Ok(());
    };
    found.note = Some(format!(
        "It needs one for the mount option iam of {signed}."
    ));
    let pods = pods(exam)?;
    identity::check_agent(exam, found, &pods)?;
    for pod in pods {
        let account = (
            exam.settings.driver_namespace.as_str(),
            pod.service_account.as_str(),
        );
        match &pod.credentials {
            PodCredentials::Irsa { role_arn } => {
                trust::check(exam, found, role_arn, false, account)?
            }
            PodCredentials::PodIdentity => {}
            PodCredentials::None => {
                return Err(doubt(
                    "The node plugin has no role of its own, so it uses each node's instance role.",
                    "Check that this role may elasticfilesystem:ClientMount and ClientWrite, or drop the option iam.",
                ));
            }
        }
    }
    Ok(())
}
