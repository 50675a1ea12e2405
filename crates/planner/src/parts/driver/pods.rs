//! Whether the pods of the driver's controller carry their role.

use jiff::Timestamp;

use super::identity::Identity;
use super::restart::Restart;
use crate::model::facts::{DriverPod, PodCredentials};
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
) -> Observed<Option<Problem>> {
    let (namespace, name) = (&settings.driver_namespace, &settings.driver_service_account);
    let (pods, account) = (
        world.driver_pods(namespace, name),
        world.service_account(namespace, name),
    );
    let (pods, account) = (pods?, account?);
    let Some(account) = &*account else {
        let message = format!(
            "The service account {namespace}/{name} is missing. Install the EFS CSI driver, or correct --driver-namespace and --driver-service-account. Where its controller cannot run, as on Fargate, give the class provisioner: Operator."
        );
        return Ok(Some(Problem::stalled(Reason::DriverNotInstalled, message)));
    };
    let is_restarting = is_brief && account.annotations.contains_key(RESTARTS_ANNOTATION);
    let expected =
        identity.and_then(|identity| Some((identity.credentials.as_ref()?, identity.gate)));
    let Some((credentials, gate)) = expected.filter(|_| !pods.is_empty() || is_restarting) else {
        return Ok(None);
    };
    let mut live: Vec<&DriverPod> = pods.iter().filter(|pod| !pod.deleting).collect();
    // Those that are least likely to work go first.
    live.sort_by_key(|pod| {
        (
            pod.ready,
            pod.credentials != PodCredentials::None,
            &pod.name,
        )
    });
    let mut restart = Restart {
        settings,
        part,
        account,
        pods: &pods,
        credentials,
        now,
    };
    Ok(restart.plan(&live, gate))
}

/// Whether the controller removes a volume's files along with it. `None` while it has no pod.
pub fn deletes_directories(world: &World<'_>, settings: &Settings) -> Observed<Option<bool>> {
    let pods = world.driver_pods(&settings.driver_namespace, &settings.driver_service_account)?;
    Ok(pods.iter().map(|pod| pod.deletes_directories).max())
}
