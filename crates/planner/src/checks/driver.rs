//! The driver as a whole: where it runs, its CSIDriver object and its controller.

use std::collections::BTreeMap;

use serde_json::json;

use super::controller::{SUBJECT, account, check_memory, controller_pods};
use super::exam::{Exam, Examiner, User};
use super::node_plugin::{self, install};
use super::report::{Checked, Findings, doubt};
use super::{Cause, Report, Topic, classes, identity};
use crate::model::facts::{Class, Compute};
use crate::model::words::{list_all, quoted};
use crate::model::{Settings, World, names};

const WITHOUT_CONTROLLER: &str = "A class with `provisioner: Operator`, under an EfsStorage's storageClasses, needs no controller.";

/// The settings with the controller where it runs, unless the flags say where that is.
pub fn locate(world: &World<'_>, settings: &Settings) -> Settings {
    let place = |it: &Settings| {
        (
            it.driver_namespace.clone(),
            it.driver_service_account.clone(),
        )
    };
    let given = place(settings);
    let is_open = given == place(&Settings::new("", ""))
        && (world.driver_pods(&given.0, &given.1)).is_ok_and(|pods| pods.is_empty());
    let seen = is_open.then(|| world.controller_accounts().ok()?.first().cloned());
    let (driver_namespace, driver_service_account) = seen.flatten().unwrap_or(given);
    Settings {
        driver_namespace,
        driver_service_account,
        ..settings.clone()
    }
}

pub(super) fn check(
    exam: &Exam<'_>,
    report: &mut Report,
    classes: &[&Class],
    users: &BTreeMap<&str, Vec<User>>,
) {
    report.check(SUBJECT, Topic::CsiDriver, |found| check_object(exam, found));
    report.check(SUBJECT, Topic::NodePlugin, |found| {
        node_plugin::check(exam, found)
    });
    report.check(SUBJECT, Topic::NodePluginRole, |found| {
        node_plugin::check_role(exam, found, users)
    });
    // A class that the operator has taken on leaves the driver its old volumes to delete.
    let has_volumes = |class: &Class| {
        let id = class
            .file_system_id()
            .filter(|_| exam.examiner == Examiner::Person);
        id.is_some_and(|id| exam.world.any_driver_volume(id).is_ok_and(|any| *any))
    };
    let drivers = Vec::from_iter(classes.iter().copied().filter(|it| it.is_drivers()));
    if (drivers.iter()).any(|it| classes::provisions(it))
        || (classes.iter()).any(|it| !it.is_drivers() && has_volumes(it))
    {
        report.check(SUBJECT, Topic::Controller, |found| {
            check_controller(exam, found)
        });
        identity::check(exam, report, &drivers);
    }
}

pub(crate) fn check_object(exam: &Exam<'_>, found: &mut Findings) -> Checked {
    let name = names::CSI_DRIVER;
    let object = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver",
        "metadata": {"name": name}, "spec": {"attachRequired": false},
    });
    let echo = format!("echo {}", quoted(&object.to_string()));
    let Some(driver) = *exam.world.csi_driver()? else {
        found.fault(
            Cause::CsiDriverMissing,
            format!("The CSIDriver {name} is missing, so mounts time out."),
            format!("Install the EFS CSI driver. On Fargate, that object alone is enough: `{echo} | kubectl create -f -`"),
        );
        return Ok(());
    };
    let flaws = [
        (driver.needs_attachment, "lacks attachRequired: false"),
        (
            driver.refuses_claims,
            "lacks the volumeLifecycleMode Persistent",
        ),
        (
            driver.adds_attributes,
            "has podInfoOnMount or tokenRequests",
        ),
    ];
    let flaws = list_all(flaws.iter().filter(|it| it.0).map(|it| it.1));
    if !flaws.is_empty() {
        found.fault(
            Cause::CsiDriverUnfit,
            format!("The CSIDriver {name} {flaws}, so every mount fails."),
            format!("Replace it, which running pods do not notice: `{echo} | kubectl replace --force -f -`"),
        );
    }
    Ok(())
}

pub(crate) fn check_controller(exam: &Exam<'_>, found: &mut Findings) -> Checked {
    let (namespace, name) = account(exam);
    let (pods, all) = (
        controller_pods(exam)?,
        exam.world.driver_pods(namespace, name)?,
    );
    check_memory(exam, found, &pods, "controller.resources");
    let Some(any) = all.first() else {
        return lacks_controller(exam, found);
    };
    if pods.iter().any(|pod| pod.ready) {
        found.note = Some(format!("It runs as {namespace}/{name}."));
        return Ok(());
    }
    let nodes = exam.world.nodes()?;
    let cure = match !nodes.is_empty() && nodes.iter().all(|it| it.compute == Compute::Fargate) {
        true => format!("It cannot run on Fargate. {WITHOUT_CONTROLLER} Or add an EC2 node."),
        false => format!(
            "See why with `kubectl -n {namespace} describe pod {}`. {WITHOUT_CONTROLLER}",
            any.name
        ),
    };
    let message =
        format!("No pod of the controller is ready as {namespace}/{name}, so claims stay Pending.");
    found.fault(Cause::DriverUnavailable, message, cure);
    Ok(())
}

fn lacks_controller(exam: &Exam<'_>, found: &mut Findings) -> Checked {
    let (namespace, name) = account(exam);
    let flags = "pass --driver-namespace and --driver-service-account";
    // The operator goes by its flags, whereas a person's command searches.
    if exam.examiner == Examiner::Person {
        exam.world.controller_accounts()?;
        if exam.world.service_account(namespace, name)?.is_none()
            && !exam.world.registered_nodes()?.is_empty()
        {
            let message = "The driver runs on the nodes, but its controller was not found.";
            return Err(doubt(message, format!("If it is installed, {flags}.")));
        }
    }
    found.fault(
        Cause::DriverNotInstalled,
        format!("No controller runs as {namespace}/{name}, so claims stay Pending."),
        format!(
            "If it runs as another, {flags}. {} {WITHOUT_CONTROLLER}",
            install(exam)
        ),
    );
    Ok(())
}
