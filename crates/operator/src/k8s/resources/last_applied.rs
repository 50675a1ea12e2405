//! What `kubectl apply` makes of an object that exists.

use efs_operator_crd::EfsStorage;
use efs_operator_planner::model::names::LAST_APPLIED_ANNOTATION;
use serde_json::{Value, json};

/// `written`, with the fields of the live spec that no apply has set. Without a record of the
/// last apply it stands as it is, since Helm and a server-side apply remove what it lacks.
pub fn merge(written: &Value, live: Option<&EfsStorage>) -> Value {
    let merged = || {
        let last = live?
            .metadata
            .annotations
            .as_ref()?
            .get(LAST_APPLIED_ANNOTATION)?;
        let last = serde_json::from_str(last).ok()?;
        Some(keep_edits(written, &last, &json!({"spec": live?.spec})))
    };
    merged().unwrap_or_else(|| written.clone())
}

/// Lists are replaced whole, as in any JSON merge patch.
fn keep_edits(written: &Value, last: &Value, live: &Value) -> Value {
    let (Some(mut merged), Some(live)) = (written.as_object().cloned(), live.as_object()) else {
        return written.clone();
    };
    for (key, value) in live {
        let kept = match (written.get(key), last.get(key)) {
            (Some(written), _) => keep_edits(written, &last[key], value),
            (None, None) => value.clone(),
            (None, Some(_)) => continue,
        };
        merged.insert(key.clone(), kept);
    }
    merged.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_an_apply_set_is_removed() {
        let last = json!({"tags": {"team": "a", "old": "1"}, "network": {"a": 1}, "list": [1]});
        let live = json!({"tags": {"team": "b", "old": "1", "edit": "2"}, "network": {"a": 1, "b": 2}, "list": [1, 2], "edit": true});
        assert_eq!(
            keep_edits(&json!({"tags": {"team": "a"}, "list": [1]}), &last, &live),
            json!({"tags": {"team": "a", "edit": "2"}, "list": [1], "edit": true})
        );
    }
}
