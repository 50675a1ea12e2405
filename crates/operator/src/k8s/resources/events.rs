//! Publishes Events.

use efs_operator_planner::model::words::without_access_point_ids;
use efs_operator_planner::model::{Notice, names};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::{Event, EventType, Recorder};

use crate::k8s::Kube;

const MAX_NOTE_BYTES: usize = 1024;

pub fn note(message: &str) -> String {
    let message = without_access_point_ids(message);
    message[..message.floor_char_boundary(MAX_NOTE_BYTES)].to_owned()
}

impl Kube {
    /// An Event that cannot be published is logged, and fails nothing.
    pub async fn publish(&self, about: &ObjectReference, notice: &Notice) {
        let event = Event {
            type_: match notice.is_warning {
                true => EventType::Warning,
                false => EventType::Normal,
            },
            reason: notice.reason.clone(),
            note: Some(note(&notice.message)),
            action: "Reconcile".to_owned(),
            secondary: None,
        };
        // A recorder that is kept folds Events of one reason into the first, whatever they say.
        let recorder = Recorder::new(self.client(), names::FIELD_MANAGER.into());
        let published = self.request("create events", recorder.publish(&event, about));
        if let Err(fault) = published.await {
            tracing::warn!("cannot publish an Event: {fault}");
        }
    }
}
