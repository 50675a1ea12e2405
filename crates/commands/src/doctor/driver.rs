//! The driver's pieces: the CSIDriver object, the node plugin and the controller.

use std::collections::{BTreeMap, BTreeSet};

use efs_operator_planner::model::facts::{Class, Compute, Host, PluginPod, PodCredentials};
use efs_operator_planner::model::words::{list, quoted};
use efs_operator_planner::model::{Observed, Settings, World, names};
use serde_json::json;

use super::controller::{SUBJECT, account};
use super::exam::{Exam, User, titles};
use super::report::{Checked, Findings, doubt};
use super::{Cause, Report, classes, identity, trust};

/// The settings with the controller where it runs, unless the flags say where that is.
pub fn locate(world: &World<'_>, settings: &Settings) -> Settings {
    let place = |it: &Settings| {
        (
            it.driver_namespace.clone(),
            it.driver_service_account.clone(),
        )
    };
    let pods = world.plugin_pods().unwrap_or_default();
    let places: BTreeSet<_> = (pods.iter().filter(|it| it.is_controller))
        .map(|it| (it.namespace.clone(), it.service_account.clone()))
        .collect();
    let given = place(settings);
    let is_open = given == place(&Settings::new("", "")) && !places.contains(&given);
    let (driver_namespace, driver_service_account) =
        (places.into_iter().next().filter(|_| is_open)).unwrap_or(given);
    Settings {
        driver_namespace,
        driver_service_account,
        ..settings.clone()
    }
}

pub fn check(
    exam: &Exam<'_>,
    report: &mut Report,
    classes: &[&Class],
    users: &BTreeMap<&str, Vec<User>>,
) {
    report.check(SUBJECT, "CSIDriver object", |found| {
        check_object(exam, found)
    });
    report.check(SUBJECT, "node plugin", |found| check_nodes(exam, found));
    report.check(SUBJECT, "node plugin's role", |found| {
        check_node_role(exam, found, users)
    });
    if classes.iter().any(|class| classes::provisions(class)) {
        report.check(SUBJECT, "controller", |found| check_controller(exam, found));
        identity::check(exam, report, classes);
    }
}

fn check_object(exam: &Exam<'_>, found: &mut Findings) -> Checked {
    if !*exam.world.csi_driver()? {
        let name = names::CSI_DRIVER;
        let object = json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver",
            "metadata": {"name": name}, "spec": {"attachRequired": false},
        });
        found.fault(
            Cause::CsiDriverMissing,
            format!("The CSIDriver {name} is missing, so mounts time out."),
            format!(
                "`echo {} | kubectl create -f -`",
                quoted(&object.to_string())
            ),
        );
    }
    Ok(())
}

fn install(exam: &Exam<'_>) -> String {
    format!(
        "Install the driver: `aws eks create-addon --cluster-name {} --addon-name aws-efs-csi-driver`.",
        exam.settings.cluster_name
    )
}

fn node_pods(exam: &Exam<'_>) -> Observed<Vec<PluginPod>> {
    let pods = exam.world.plugin_pods()?;
    Ok(pods
        .iter()
        .filter(|it| !it.is_controller)
        .cloned()
        .collect())
}

fn check_nodes(exam: &Exam<'_>, found: &mut Findings) -> Checked {
    let (pods, hosts) = (node_pods(exam)?, exam.world.hosts()?);
    let ready = pods.iter().filter(|it| it.pod.ready);
    let served: BTreeSet<&String> = ready.flat_map(|it| &it.node).collect();
    let (bare, excused): (Vec<&Host>, Vec<&Host>) = (hosts.iter())
        .filter(|it| it.compute == Compute::Ec2 && !served.contains(&it.name))
        .partition(|it| it.is_up && !it.is_windows);
    if !excused.is_empty() {
        let names = list(excused.iter().map(|it| &it.name));
        let note = format!(
            "It is not expected on nodes that run Windows, are joining or are not Ready: {names}."
        );
        if served.is_empty() && bare.is_empty() {
            return Err(doubt(note, "Run this again once a Linux node is Ready."));
        }
        found.note = Some(note);
    }
    if !bare.is_empty() {
        let cure = match pods.first() {
            None => install(exam),
            Some(PluginPod { namespace, .. }) => format!(
                "See why with `kubectl -n {namespace} describe pod -l app=efs-csi-node`. If a node has no such pod, let the DaemonSet tolerate its taints."
            ),
        };
        let message = format!(
            "No node plugin is ready on {}, so pods there cannot mount.",
            list(bare.iter().map(|it| &it.name))
        );
        found.fault(Cause::NodePluginMissing, message, cure);
    }
    Ok(())
}

fn check_node_role(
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
    let pods = node_pods(exam)?;
    identity::check_agent(exam, found, &pods)?;
    for it in pods {
        let account = (it.namespace.as_str(), it.service_account.as_str());
        match &it.pod.credentials {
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

fn check_controller(exam: &Exam<'_>, found: &mut Findings) -> Checked {
    let (namespace, name) = account(exam);
    let pods = exam.world.driver_pods(namespace, name)?;
    if pods.iter().any(|pod| pod.ready) {
        found.note = Some(format!("It runs as {namespace}/{name}."));
    } else if pods.is_empty() {
        // It may run elsewhere, unless the search for it was made.
        exam.world.plugin_pods()?;
        let message = format!("No controller runs as {namespace}/{name}, so claims stay Pending.");
        found.fault(Cause::DriverNotInstalled, message, install(exam));
    } else {
        let nodes = exam.world.nodes().unwrap_or_default();
        let cure = match !nodes.is_empty() && nodes.iter().all(|it| it.compute == Compute::Fargate) {
            true => "It cannot run on Fargate. Add an EC2 node, or use fixed volumes instead of a class.".to_owned(),
            false => format!("See why with `kubectl -n {namespace} describe pod -l app=efs-csi-controller`."),
        };
        let message = "No pod of the controller is ready, so claims stay Pending.";
        found.fault(Cause::DriverUnavailable, message, cure);
    }
    Ok(())
}
