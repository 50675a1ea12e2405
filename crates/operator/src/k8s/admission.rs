//! Noticing that an admission webhook or policy changes what the operator writes. Left unnoticed,
//! the change would be taken for drift, and repaired without end.

use efs_operator_planner::model::{Fault, FaultKind, FixedVolume, names};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde_json::Value;

use super::resources::quantity;

/// `sent` is an object or a merge patch, and `admitted` what the API server made of it.
pub fn check(action: &str, sent: &Value, admitted: &Value) -> Result<(), Fault> {
    match change("", sent, admitted) {
        None => Ok(()),
        Some(change) => Err(Fault::new(
            FaultKind::Refused,
            action,
            names::CHANGED_BY_ADMISSION,
            &change,
        )),
    }
}

/// Whether admission would take a class, and leave it as it is. While its name is taken, only a
/// dry run under another name shows what would be changed.
pub async fn check_successor<F>(name: &str, dry_run: impl Fn(String) -> F) -> Result<(), Fault>
where
    F: Future<Output = Result<(), Fault>>,
{
    let is_taken = |fault: &Fault| fault.code == "AlreadyExists";
    match dry_run(name.to_owned()).await {
        Err(fault) if is_taken(&fault) => {}
        other => return other,
    }
    let other_name = format!("{name}-successor");
    match dry_run(other_name.clone()).await {
        Err(mut fault) if fault.code == names::CHANGED_BY_ADMISSION => {
            fault.message += &format!(", in a dry run under the name {other_name}");
            Err(fault)
        }
        // That is about the name only if the real name still passes: a policy may have just changed.
        Err(fault) if matches!(fault.kind, FaultKind::Refused | FaultKind::Outdated) => {
            match dry_run(name.to_owned()).await {
                Err(fault) if is_taken(&fault) => Ok(()),
                other => other,
            }
        }
        other => other,
    }
}

/// The first change that matters. Most fields that are only added, such as labels, do not.
fn change(path: &str, sent: &Value, admitted: &Value) -> Option<String> {
    let (ours, theirs) = (items(sent), items(admitted));
    let keeps_ours = || ours.iter().all(|it| theirs.contains(it));
    let adds_only = |is_harmless: fn(&str) -> bool| {
        let mut added = theirs.iter().filter(|it| !ours.contains(it));
        keeps_ours() && added.all(|it| it.as_str().is_some_and(is_harmless))
    };
    let is_harmless = match path {
        // A volume grows to fit its claim.
        "metadata.resourceVersion" | "spec.resources" => true,
        "spec.capacity.storage" => bytes(admitted) >= bytes(sent),
        "metadata.ownerReferences" | "metadata.finalizers" => keeps_ours(),
        // A class's options are the spec's to choose. The driver uses TLS unasked.
        "mountOptions" => adds_only(|option| option == "tls"),
        "spec.mountOptions" => adds_only(FixedVolume::tolerates),
        _ => match sent.as_object() {
            Some(fields) => {
                // Each parameter of a class changes what the driver does.
                let added = admitted.as_object().filter(|_| path == "parameters");
                let mut keys = fields
                    .keys()
                    .chain(added.into_iter().flat_map(|it| it.keys()));
                return keys.find_map(|key| {
                    let path = format!("{path}.{key}");
                    change(path.trim_start_matches('.'), &sent[key], &admitted[key])
                });
            }
            None => sent == admitted || (is_unset(sent) && is_unset(admitted)),
        },
    };
    (!is_harmless).then(|| format!("{path} would be {}, not {}", shown(admitted), shown(sent)))
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn bytes(value: &Value) -> u64 {
    quantity::bytes(&Quantity(value.as_str().unwrap_or_default().to_owned()))
}

/// The API server leaves such values out.
fn is_unset(value: &Value) -> bool {
    value.is_null() || value == false || value == "" || value.as_array().is_some_and(Vec::is_empty)
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null => "unset".to_owned(),
        value => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_refusal_is_put_down_to_the_name_only_if_the_real_name_still_passes() {
        const CHANGED: &str = names::CHANGED_BY_ADMISSION;
        const TAKEN: &str = "AlreadyExists";
        // Each dry run's answer in turn, and the verdict. "" is success.
        let cases: [(&[&str], &str); 8] = [
            (&[""], ""),
            (&["Invalid"], "Invalid"),
            (&[TAKEN, ""], ""),
            (&[TAKEN, CHANGED], CHANGED),
            (&[TAKEN, "Timeout"], "Timeout"),
            (&[TAKEN, "Forbidden", TAKEN], ""),
            (&[TAKEN, TAKEN, TAKEN], ""),
            (&[TAKEN, "Invalid", "Invalid"], "Invalid"),
        ];
        for (answers, expected) in cases {
            let names = ["efs", "efs-successor", "efs"];
            let script = std::cell::RefCell::new(answers.iter().zip(names));
            let dry_run = |name: String| {
                let (code, expected_name) = script.borrow_mut().next().unwrap();
                assert_eq!(name, expected_name);
                let fault = |kind| Err(Fault::new(kind, "create", code, ""));
                std::future::ready(match *code {
                    "" => Ok(()),
                    TAKEN => fault(FaultKind::Outdated),
                    "Timeout" => fault(FaultKind::Unavailable),
                    _ => fault(FaultKind::Refused),
                })
            };
            let fault = check_successor("efs", dry_run).await.err();
            let code = fault.map(|it| it.code).unwrap_or_default();
            assert_eq!(code, expected, "{answers:?}");
        }
    }

    #[test]
    fn what_is_harmless_is_accepted_and_anything_else_is_named() {
        let sent = json!({
            "metadata": {"labels": {"ours": "a"}, "annotations": {"gone": null}},
            "reclaimPolicy": "Delete", "parameters": {"uid": "1"}, "mountOptions": [],
            "spec": {
                "mountOptions": ["ro"], "capacity": {"storage": "1Gi"}, "storageClassName": "",
                "csi": {"readOnly": false}, "resources": {"requests": {"storage": "1Gi"}},
            },
        });
        #[rustfmt::skip]
        let cases = [
            (json!({"metadata": {"labels": {"team": "b"}}, "allowVolumeExpansion": true}), None),
            (json!({"mountOptions": ["tls"], "spec": {"mountOptions": ["ro", "noatime"]}}), None),
            (json!({"mountOptions": null, "spec": {"csi": null, "storageClassName": null}}), None),
            (json!({"spec": {"capacity": {"storage": "2Gi"}, "resources": null}}), None),
            (json!({"reclaimPolicy": "Retain"}), Some("reclaimPolicy")),
            (json!({"parameters": {"gid": "0"}}), Some("parameters.gid")),
            (json!({"mountOptions": ["noatime"]}), Some("mountOptions")),
            (json!({"metadata": {"labels": null}}), Some("metadata.labels.ours")),
            (json!({"metadata": {"annotations": {"gone": "x"}}}), Some("metadata.annotations.gone")),
            (json!({"spec": {"mountOptions": ["ro", "iam"]}}), Some("spec.mountOptions")),
            (json!({"spec": {"mountOptions": ["noatime"]}}), Some("spec.mountOptions")),
            (json!({"spec": {"csi": {"readOnly": true}}}), Some("spec.csi.readOnly")),
            (json!({"spec": {"storageClassName": "gp2"}}), Some("spec.storageClassName")),
            (json!({"spec": {"capacity": {"storage": "1Mi"}}}), Some("spec.capacity.storage")),
        ];
        for (mutation, field) in cases {
            let mut admitted = sent.clone();
            json_patch::merge(&mut admitted, &mutation);
            let found = change("", &sent, &admitted);
            let named = found.as_deref().and_then(|it| it.split(' ').next());
            assert_eq!(named, field, "{mutation}");
        }
    }
}
