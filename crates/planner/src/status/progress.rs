//! What a status says of how far an object has come, and the Events that tell of it.

use efs_operator_crd::{EfsStorage, EfsStorageStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::conditions::{READY, STALLED};
use crate::model::{Notice, Step};

pub fn is_ready(status: Option<&EfsStorageStatus>) -> bool {
    holds(status, READY)
}

pub fn is_stalled(status: Option<&EfsStorageStatus>) -> bool {
    holds(status, STALLED)
}

/// Whether it is Ready for the spec that it has now.
pub fn is_settled(storage: &EfsStorage) -> bool {
    let status = storage.status.as_ref();
    is_ready(status) && status.map(|s| s.observed_generation) == storage.metadata.generation
}

pub fn is_being_built(storage: &EfsStorage) -> bool {
    let status = storage.status.as_ref();
    storage.metadata.deletion_timestamp.is_none() && !is_ready(status) && !is_stalled(status)
}

pub fn step_done(step: &Step) -> Notice {
    Notice {
        reason: step.name().to_owned(),
        message: format!("Done: {step}."),
        is_warning: false,
    }
}

/// The Events that a change of status calls for.
pub fn news(old: Option<&EfsStorageStatus>, new: &EfsStorageStatus) -> Vec<Notice> {
    let is_stalled = is_stalled(Some(new));
    let was = old.and_then(|old| old.condition(READY));
    let differs = |ready: &&Condition| {
        was.is_none_or(|was| {
            (&was.status, &was.reason) != (&ready.status, &ready.reason)
                || (is_stalled && was.message != ready.message)
        })
    };
    let readiness = new.condition(READY).filter(differs).map(|ready| Notice {
        reason: ready.reason.clone(),
        message: ready.message.clone(),
        is_warning: is_stalled || (is_ready(old) && !is_ready(Some(new))),
    });
    let is_new = |warning: &&_| old.is_none_or(|old| !old.warnings.contains(warning));
    let warnings = new.warnings.iter().filter(is_new).map(|warning| Notice {
        reason: warning.reason.clone(),
        message: warning.message.clone(),
        is_warning: true,
    });
    readiness.into_iter().chain(warnings).collect()
}

fn holds(status: Option<&EfsStorageStatus>, type_: &str) -> bool {
    let condition = status.and_then(|status| status.condition(type_));
    condition.is_some_and(|condition| condition.status == "True")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn status(reason: &str, message: &str, warnings: &[&str]) -> EfsStorageStatus {
        let condition = |type_, holds| {
            json!({
                "type": type_, "status": if holds { "True" } else { "False" },
                "reason": reason, "message": message, "lastTransitionTime": "2026-01-01T00:00:00Z",
            })
        };
        let warning = |reason| json!({"reason": reason, "message": ""});
        serde_json::from_value(json!({
            "conditions": [condition(READY, reason == "Ready"), condition(STALLED, reason == "AccessDenied")],
            "warnings": Vec::from_iter(warnings.iter().map(warning)),
        }))
        .unwrap()
    }

    #[test]
    fn only_a_change_is_news_and_only_a_setback_a_warning() {
        let ready = status("Ready", "", &[]);
        let warned = status("Ready", "", &["ZoneUncovered"]);
        let working = |message| status("Updating", message, &[]);
        let denied = |message| status("AccessDenied", message, &[]);
        for (old, new, expected) in [
            (None, working("a"), Some(("Updating", false))),
            (Some(working("a")), working("b"), None),
            (Some(working("a")), ready.clone(), Some(("Ready", false))),
            (Some(ready.clone()), working("a"), Some(("Updating", true))),
            (Some(denied("a")), denied("a"), None),
            (Some(denied("a")), denied("b"), Some(("AccessDenied", true))),
            (Some(ready), warned.clone(), Some(("ZoneUncovered", true))),
            (Some(warned.clone()), warned, None),
        ] {
            let notices = news(old.as_ref(), &new);
            let told = notices.iter().map(|it| (&*it.reason, it.is_warning));
            assert_eq!(Vec::from_iter(told), Vec::from_iter(expected), "{old:?}");
        }
    }
}
