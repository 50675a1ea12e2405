//! What the client's errors mean to the planner.

use std::error::Error;

use efs_operator_planner::model::{Fault, FaultKind};
use kube::client::AuthError;
use kube::core::Status;

const NOT_FOUND: &str = "NotFound";

/// The client's own words may quote what a credential plugin printed.
pub const NO_CREDENTIALS: &str =
    "no credentials for Kubernetes could be had: check that `kubectl get nodes` works";

pub fn fault(action: &str, error: &kube::Error) -> Fault {
    if let kube::Error::Api(status) = error {
        return refusal(action, status);
    }
    if is_about_credentials(error) {
        return Fault::new(FaultKind::Credentials, action, "", NO_CREDENTIALS);
    }
    let cause = causes(error).last().unwrap_or(error);
    let message = format!("no answer from the Kubernetes API server: {cause}");
    Fault::new(FaultKind::Unavailable, action, "", &message)
}

pub fn is_not_found(fault: &Fault) -> bool {
    fault.code == NOT_FOUND
}

pub fn is_about_credentials(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Auth(_)) || causes(error).any(|cause| cause.is::<AuthError>())
}

fn causes(error: &kube::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(error.source(), |&cause| cause.source())
}

pub fn refusal(action: &str, status: &Status) -> Fault {
    let cause = |reason: &str| {
        let mut causes = status.details.iter().flat_map(|details| &details.causes);
        causes.find(|cause| cause.reason == reason)
    };
    // This shares its status code with throttling, but may last until a person acts.
    if let Some(budget) = cause("DisruptionBudget") {
        let message = format!("{} {}", status.message, budget.message);
        return Fault::new(FaultKind::Refused, action, &budget.reason, &message);
    }
    let says = |words| status.message.contains(words);
    let kind = match status.code {
        401 => FaultKind::Credentials,
        403 if cause("NamespaceTerminating").is_some() => FaultKind::Outdated,
        // No right that could be granted overcomes an admission rule.
        403 if says("denied the request") || says("ValidatingAdmissionPolicy") => {
            FaultKind::Refused
        }
        403 if says(" quota") => FaultKind::Quota,
        // Nor one of the API server's own, such as a LimitRange. Only a missing right names the user.
        403 if says("is forbidden: ") && !says("is forbidden: User") => FaultKind::Refused,
        403 => FaultKind::Denied,
        404 | 409 | 410 => FaultKind::Outdated,
        429 => FaultKind::Throttled,
        408 | 500.. => FaultKind::Unavailable,
        _ => FaultKind::Refused,
    };
    // A kind that is not installed gets a plain-text 404, with no reason.
    let code = match status.code {
        404 => NOT_FOUND,
        _ => &status.reason,
    };
    Fault::new(kind, action, code, &status.message)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refused(status: serde_json::Value) -> Fault {
        refusal("create pods", &serde_json::from_value(status).unwrap())
    }

    #[test]
    fn status_codes_have_their_kinds() {
        for (code, kind) in [
            (401, FaultKind::Credentials),
            (403, FaultKind::Denied),
            (409, FaultKind::Outdated),
            (422, FaultKind::Refused),
            (429, FaultKind::Throttled),
            (503, FaultKind::Unavailable),
        ] {
            assert_eq!(refused(json!({"code": code})).kind, kind, "{code}");
        }
    }

    #[test]
    fn an_admission_rule_is_not_a_missing_right() {
        for message in [
            r#"admission webhook "rules.example" denied the request: no"#,
            "ValidatingAdmissionPolicy 'rules' with binding 'rules' denied request: no",
            r#"persistentvolumeclaims "a" is forbidden: minimum storage usage per PersistentVolumeClaim is 2Gi"#,
        ] {
            assert_eq!(
                refused(json!({"code": 403, "message": message})).kind,
                FaultKind::Refused
            );
        }
    }

    #[test]
    fn a_quota_is_told_from_a_missing_right() {
        for (why, kind) in [
            ("exceeded quota: storage, requested: 1", FaultKind::Quota),
            ("status unknown for quota: storage", FaultKind::Quota),
            (r#"User "quota" cannot create resource"#, FaultKind::Denied),
        ] {
            let message = format!("persistentvolumeclaims is forbidden: {why}");
            assert_eq!(refused(json!({"code": 403, "message": message})).kind, kind);
        }
    }

    #[test]
    fn a_disruption_budget_is_named_and_is_not_throttling() {
        let fault = refused(json!({
            "code": 429,
            "message": "Cannot evict pod.",
            "details": {"causes": [{"reason": "DisruptionBudget", "message": "efs needs 2 pods"}]},
        }));
        assert_eq!(fault.kind, FaultKind::Refused);
        assert_eq!(fault.message, "Cannot evict pod. efs needs 2 pods");
    }
}
