//! Failing claims and pods: hearing of them by their Events, and answering with one.

use efs_operator_commands::doctor::{Explanation, is_about_volumes, refusal_of_driver};
use efs_operator_planner::model::facts::Failure;
use efs_operator_planner::model::{Fault, Notice, Observed, names};
use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1 as core;
use kube::api::ListParams;
use kube::runtime::{WatchStreamExt, watcher};

use crate::k8s::{Kube, watch_config};

const CLAIM: &str = "PersistentVolumeClaim";
const POD: &str = "Pod";
/// A selector cannot say "or", and each one makes the API server go through all Events. So there are
/// few, and `failure` narrows them.
const FAILING: [&str; 2] = [
    "involvedObject.kind=PersistentVolumeClaim",
    "involvedObject.kind=Pod,type=Warning",
];

pub const PROVISIONING_FAILED: &str = "reason=ProvisioningFailed";

impl Kube {
    /// Each failure that the API server holds, then each new one or repeat. None is kept.
    pub fn watch_failures(&self) -> impl Stream<Item = Failure> + use<> {
        let watches = FAILING.map(|selector| {
            let events = self.raw(&self.all::<core::Event>());
            let events = watcher(events, watch_config().fields(selector));
            events.default_backoff().applied_objects().boxed()
        });
        futures::stream::select_all(watches).filter_map(async |event| {
            let log = |error| tracing::debug!("a watch of Events failed: {error}");
            let event = event.map_err(log).ok()?.decode();
            failure(event.map_err(|fault| tracing::warn!("{fault}")).ok()?)
        })
    }

    pub async fn explain(&self, failure: &Failure, explanation: &Explanation) -> Result<(), Fault> {
        let about = core::ObjectReference {
            api_version: Some("v1".into()),
            kind: Some(if failure.is_about_pod { POD } else { CLAIM }.into()),
            namespace: Some(failure.namespace.clone()),
            name: Some(failure.name.clone()),
            uid: Some(failure.uid.clone()),
            ..Default::default()
        };
        let notice = Notice {
            reason: <&str>::from(explanation.cause).into(),
            message: explanation.message.clone(),
            is_warning: true,
        };
        self.create_event(&explanation.event_name, &about, &notice)
            .await
    }

    pub async fn failures(&self) -> Observed<Vec<Failure>> {
        let mut failures = Vec::new();
        for selector in FAILING {
            let params = ListParams::default().fields(selector);
            failures.extend(self.list(&self.all(), params, failure).await?);
        }
        Ok(failures)
    }
}

/// A failure that tells of the driver's credentials. A watch keeps these, so only the telling words stay.
pub fn driver_refusal(event: core::Event) -> Option<Failure> {
    let source = (event.source.as_ref().and_then(|it| it.component.as_ref()))
        .or(event.reporting_component.as_ref());
    source.filter(|it| it.starts_with(names::CSI_DRIVER))?;
    let failure = failure(event)?;
    Some(Failure {
        message: refusal_of_driver(&failure.message)?.to_owned(),
        ..failure
    })
}

/// `None` for one that names no object, or does not tell of storage that has failed to come.
fn failure(event: core::Event) -> Option<Failure> {
    let (about, message) = (event.involved_object, event.message?);
    let is_failure = match event.reason?.as_str() {
        "ProvisioningFailed" | "VolumeMismatch" | "FailedBinding" | "ClaimLost"
        | "ClaimMisbound" => true,
        "ExternalProvisioning" => message.contains(names::CSI_DRIVER),
        "FailedMount" | "FailedAttachVolume" => true,
        "Failed" => message.contains("for volume"),
        "FailedScheduling" => is_about_volumes(&message),
        _ => false,
    };
    let repeated = event.series.and_then(|series| series.last_observed_time);
    let last_seen = (repeated.map(|time| time.0))
        .or(event.last_timestamp.map(|time| time.0))
        .or(event.metadata.creation_timestamp.map(|time| time.0));
    is_failure.then_some(Failure {
        is_from_operator: event.reporting_component.as_deref() == Some(names::FIELD_MANAGER),
        is_about_pod: about.kind? == POD,
        namespace: event.metadata.namespace?,
        name: about.name.filter(|name| names::is_object_name(name))?,
        uid: about.uid.filter(|uid| names::is_object_name(uid))?,
        message,
        last_seen: last_seen.unwrap_or_default(),
    })
}
