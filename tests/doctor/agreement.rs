//! The conditions and `doctor` agree: while `doctor` finds a fault in an object, it is not both
//! Ready and free of warnings.

use efs_operator_planner::status::progress::is_ready;

use super::planting::{Act, Case, perform};
use super::site::{Site, until_driver_runs};
use super::{Diagnosis, faults};
use crate::support::*;

const NAME: &str = "efs-sc";

#[tokio::test]
async fn no_fault_of_the_storage_goes_unreported() {
    let site = Site::with_operator().await;
    let reported = walk(&site.world, faults::of_storage(&site).await).await;
    assert_eq!(reported, 10, "the faults of the policy and the network");
}

#[tokio::test]
async fn no_fault_of_the_driver_goes_unreported() {
    let site = Site::with_operator().await;
    let reported = walk(&site.world, faults::of_driver_and_role(&site).await).await;
    assert!(
        reported >= 11,
        "only {reported}, though the operator cannot repair more than the rest"
    );
}

fn looks_well(status: &EfsStorageStatus) -> bool {
    is_ready(Some(status)) && status.warnings.is_empty()
}

/// The first fault that `doctor` finds, leaving aside what the object says of itself.
async fn fault_in(world: &World) -> Option<Value> {
    let diagnosis = Diagnosis::by(world.cli_command(&["doctor", NAME])).await;
    let findings = diagnosis.findings(|check| check != "status");
    findings
        .into_iter()
        .find(|it| it["verdict"] == "fault")
        .cloned()
}

/// Whether the status has the finding's very words, or the reason of the part that judges it.
fn tells_of(status: &EfsStorageStatus, fault: &Value) -> bool {
    let reason = match text(&fault["reason"]) {
        "ZoneUncovered" => "MountTargetMissing",
        "MountTargetUnavailable" => "MountTargetFailed",
        "RoleNotFound" => "DriverCannotProvision",
        own @ ("PolicyBlocksMounts" | "VpcDnsDisabled") => own,
        _ => "",
    };
    let failing = status.conditions.iter().filter(|it| it.status == "False");
    let mut told = (failing.map(|it| (&it.reason, &it.message)))
        .chain(status.warnings.iter().map(|it| (&it.reason, &it.message)));
    told.any(|(own, message)| own == reason || message.contains(text(&fault["message"])))
}

/// Until both of the controller's pods run with the role that the service account now names.
async fn until_driver_is_restarted(world: &World) {
    let role = world.annotated_role().await.unwrap();
    let has_role = |pod: &Pod| json!(pod.spec).to_string().contains(&role);
    let all_have_it = async || {
        let pods = world.pods(CONTROLLER_PODS).await.unwrap();
        pods.len() == 2 && pods.iter().all(has_role)
    };
    world.until("the driver's restart", all_have_it).await;
    until_driver_runs(world).await;
}

/// Gives the number of faults that lasted, and so were reported. The operator repairs the others.
async fn walk(world: &World, cases: Vec<Case>) -> usize {
    let mut reported = 0;
    for case in &cases {
        println!("planting {:?}", case.reasons);
        for act in &case.plant {
            perform(world, act, "").await;
        }
        // The operator may not read someone else's role, so only a claim can show it such a fault.
        let needs_claim = case.reasons.contains(&"RoleNotFound");
        if needs_claim {
            until_driver_is_restarted(world).await;
            world.warning_clears(NAME, "DriverDisrupted").await;
            world
                .create_claim("default", "witness", Some(NAME))
                .await
                .unwrap();
        }
        let mut fault = fault_in(world).await;
        for resyncs in 0.. {
            let status = world.status(NAME).await;
            let Some(untold) = fault.as_ref().filter(|it| !tells_of(&status, it)) else {
                break;
            };
            assert!(resyncs < 6, "{untold:#} is not in {status:#?}");
            world.resyncs(1).await;
            fault = fault_in(world).await;
        }
        reported += usize::from(fault.is_some());

        if needs_claim {
            world.delete_claim("default", "witness").await;
        }
        for act in &case.undo {
            match (act, &fault) {
                (Act::Cure, None) => {}
                (Act::Cure, Some(fault)) => perform(world, act, text(&fault["cure"])).await,
                _ => perform(world, act, "").await,
            }
        }
        world
            .until_status(NAME, "Ready and no warning", looks_well)
            .await;
    }
    reported
}
