//! Whether the driver's controller has pods that work.

use jiff::Timestamp;

use super::identity::Identity;
use super::restart::Restart;
use crate::model::facts::{Compute, DriverPod};
use crate::model::names::RESTARTS_ANNOTATION;
use crate::model::{Observed, Settings, World};
use crate::parts::part::Part;
use crate::status::{Problem, Reason};

/// Gives what is amiss with the pods, if anything. `is_brief`: that has not been so for long.
pub fn plan(
    world: &World<'_>,
    settings: &Settings,
    part: &mut Part<'_>,
    identity: Option<&Identity>,
    is_brief: bool,
    now: Timestamp,
) -> Result<Option<Problem>, Problem> {
    let Settings {
        driver_namespace: namespace,
        driver_service_account: name,
        ..
    } = settings;
    let (pods, account) = (
        world.driver_pods(namespace, name),
        world.service_account(namespace, name),
    );
    let (pods, account) = (pods?, account?);
    let mut live: Vec<&DriverPod> = pods.iter().filter(|pod| !pod.deleting).collect();
    live.sort_by_key(|pod| (pod.ready, &pod.name));
    let is_restarting = account
        .as_ref()
        .as_ref()
        .is_some_and(|account| account.annotations.contains_key(RESTARTS_ANNOTATION));
    let Some(account) = account
        .as_ref()
        .as_ref()
        .filter(|_| !pods.is_empty() || (is_restarting && is_brief))
    else {
        let message = format!(
            "The service account {namespace}/{name} is missing or has no pod. Install the EFS CSI driver, or correct --driver-namespace and --driver-service-account."
        );
        return Ok(Some(Problem::stalled(Reason::DriverNotInstalled, message)));
    };

    let expected =
        identity.and_then(|identity| Some((identity.credentials.as_ref()?, identity.gate)));
    let stale = expected.and_then(|(credentials, gate)| {
        let mut restart = Restart {
            settings,
            part,
            account,
            pods: &pods,
            credentials,
            now,
        };
        restart.plan(&live, gate)
    });
    if live.iter().any(|pod| pod.ready) {
        return Ok(stale);
    }
    Ok(Some(unavailable(world, settings, is_brief)?))
}

/// Whether the controller removes a volume's files along with it. `None` while it has no pod.
pub fn deletes_directories(world: &World<'_>, settings: &Settings) -> Observed<Option<bool>> {
    let pods = world.driver_pods(&settings.driver_namespace, &settings.driver_service_account)?;
    Ok(pods.iter().map(|pod| pod.deletes_directories).max())
}

fn unavailable(world: &World<'_>, settings: &Settings, is_brief: bool) -> Observed<Problem> {
    let Settings {
        driver_namespace: namespace,
        driver_service_account: name,
        ..
    } = settings;
    let nodes = world.nodes()?;
    let none_is_ready = format!("No pod of the driver's controller ({namespace}/{name}) is ready");
    Ok(
        if !nodes.is_empty() && nodes.iter().all(|node| node.compute == Compute::Fargate) {
            Problem::stalled(
                Reason::DriverUnavailable,
                format!(
                    "{none_is_ready}, and it cannot run on Fargate. Set dynamicProvisioning: false and list the storage under volumes."
                ),
            )
        } else if is_brief {
            Problem::working(Reason::DriverUnavailable, format!("{none_is_ready} yet."))
        } else {
            Problem::stalled(
                Reason::DriverUnavailable,
                format!(
                    "{none_is_ready}. See why with `kubectl -n {namespace} describe pod -l app=efs-csi-controller`."
                ),
            )
        },
    )
}
