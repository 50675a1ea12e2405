//! The objects of the EFS CSI driver, cut down to the planner's types.

use efs_operator_planner::model::facts::{CsiDriver, DriverPod, OutOfMemory, PodCredentials};
use efs_operator_planner::model::names;
use k8s_openapi::api::core::v1::{Container, Pod};
use k8s_openapi::api::storage::v1::{CSIDriver, CSINode};
use kube::ResourceExt;

use super::slim::{has_condition, has_finished};

/// Helm can rename the driver's workloads, but not this.
pub const DRIVER_CONTAINER: &str = "efs-plugin";
/// The label in the driver's chart and add-on, and OpenShift's.
pub const NODE_PLUGIN_PODS: &str = "app in (efs-csi-node,aws-efs-csi-driver-node)";
pub const AGENT_PODS: &str = "app.kubernetes.io/name=eks-pod-identity-agent";

/// `None` for one that is being deleted.
pub fn csi_driver(object: CSIDriver) -> Option<CsiDriver> {
    let modes = object.spec.volume_lifecycle_modes.as_deref();
    let found = CsiDriver {
        needs_attachment: object.spec.attach_required != Some(false),
        refuses_claims: modes.is_some_and(|all| !all.iter().any(|it| it == "Persistent")),
        adds_attributes: object.spec.pod_info_on_mount == Some(true)
            || (object.spec.token_requests.iter()).any(|all| !all.is_empty()),
    };
    (object.metadata.deletion_timestamp.is_none()).then_some(found)
}

pub fn registered_node(node: CSINode) -> Option<String> {
    let mut drivers = node.spec.drivers.iter();
    (drivers.any(|it| it.name == names::CSI_DRIVER)).then(|| node.name_any())
}

/// Any tenant can give a pod the label, but not the host's network.
pub fn agent_node(pod: Pod) -> Option<String> {
    let (is_ready, spec) = (has_condition(&pod, "Ready"), pod.spec?);
    (is_ready && spec.host_network == Some(true)).then_some(spec.node_name?)
}

/// `None` for a pod that has finished.
pub fn pod(pod: Pod) -> Option<DriverPod> {
    let spec = pod.spec.as_ref().filter(|_| !has_finished(&pod))?;
    let named = |name: &str| spec.containers.iter().find(|it| it.name == name);
    let plugin = named(DRIVER_CONTAINER).or(spec.containers.first())?;
    Some(DriverPod {
        name: pod.name_any(),
        uid: pod.uid().unwrap_or_default(),
        changed: (pod.metadata.deletion_timestamp.clone())
            .or(pod.creation_timestamp())
            .map(|time| time.0)
            .unwrap_or_default(),
        service_account: spec.service_account_name.clone().unwrap_or_default(),
        node: spec.node_name.clone(),
        ready: has_condition(&pod, "Ready"),
        deleting: pod.metadata.deletion_timestamp.is_some(),
        credentials: credentials(plugin).unwrap_or_default(),
        out_of_memory: out_of_memory(&pod, &spec.containers).map(Box::new),
        deletes_directories: is_on(plugin, "delete-access-point-root-dir"),
        tags: value_of(plugin, "tags").unwrap_or_default().to_owned(),
        withholds_claim_names: named("csi-provisioner")
            .is_some_and(|it| it.args.is_some() && !is_on(it, "extra-create-metadata")),
    })
}

/// What follows each use of a flag, with the next word. Go takes one dash or two.
fn uses<'a>(container: &'a Container, flag: &str) -> Vec<(&'a str, Option<&'a str>)> {
    let words = container.command.iter().chain(&container.args).flatten();
    let next = words.clone().skip(1).map(|it| Some(it.as_str()));
    let rest = |word: &'a String| {
        word.strip_prefix('-')?
            .trim_start_matches('-')
            .strip_prefix(flag)
    };
    (words.zip(next.chain([None])))
        .filter_map(|(word, next)| Some((rest(word)?, next)))
        .filter(|(rest, _)| rest.is_empty() || rest.starts_with('='))
        .collect()
}

/// The last use wins.
fn is_on(container: &Container, switch: &str) -> bool {
    let last = uses(container, switch).pop();
    last.is_some_and(|(rest, _)| matches!(&*rest.to_lowercase(), "" | "=true" | "=t" | "=1"))
}

fn value_of<'a>(container: &'a Container, flag: &str) -> Option<&'a str> {
    let (rest, next) = uses(container, flag).pop()?;
    rest.strip_prefix('=').or(next)
}

fn credentials(plugin: &Container) -> Option<PodCredentials> {
    let variables = plugin.env.as_ref()?;
    let variable = |name| variables.iter().find(|variable| variable.name == name);
    // With both, the driver's SDK takes the web identity.
    match variable("AWS_ROLE_ARN").and_then(|role| role.value.clone()) {
        Some(role_arn) => Some(PodCredentials::Irsa { role_arn }),
        None => variable("AWS_CONTAINER_CREDENTIALS_FULL_URI").map(|_| PodCredentials::PodIdentity),
    }
}

fn out_of_memory(pod: &Pod, containers: &[Container]) -> Option<OutOfMemory> {
    let mut statuses = pod.status.as_ref()?.container_statuses.iter().flatten();
    statuses.find_map(|status| {
        let end = status.last_state.as_ref()?.terminated.as_ref()?;
        let container = containers.iter().find(|it| it.name == status.name)?;
        let limits = container.resources.iter().flat_map(|it| &it.limits);
        (end.reason.as_deref() == Some("OOMKilled")).then(|| OutOfMemory {
            container: status.name.clone(),
            at: end.finished_at.as_ref().map(|time| time.0),
            restarts: status.restart_count,
            limit: limits
                .flat_map(|it| it.get("memory"))
                .map(|it| it.0.clone())
                .next(),
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn running_with(args: Value) -> DriverPod {
        let containers = json!([{"name": DRIVER_CONTAINER, "args": args}]);
        pod(from_value(json!({"spec": {"containers": containers}})).unwrap()).unwrap()
    }

    #[test]
    fn flags_are_read_as_go_reads_them() {
        let flag = "delete-access-point-root-dir";
        for (args, is_on) in [
            (json!([]), false),
            (json!([format!("--{flag}")]), true),
            (json!([format!("-{flag}=True")]), true),
            (json!([format!("--{flag}=false")]), false),
            (
                json!([format!("--{flag}=true"), format!("--{flag}=0")]),
                false,
            ),
        ] {
            assert_eq!(
                running_with(args.clone()).deletes_directories,
                is_on,
                "{args}"
            );
        }
        for (args, tags) in [
            (json!(["--v=2", "--tags=a:1 b:2"]), "a:1 b:2"),
            (json!(["-tags", "a:1"]), "a:1"),
            (json!(["--tags=", "--endpoint=unix:///csi"]), ""),
            (json!(["--tags-file=a", "tags", "b"]), ""),
        ] {
            assert_eq!(running_with(args).tags, tags);
        }
    }

    #[test]
    fn an_object_that_does_not_decline_attachment_needs_it() {
        for (spec, expected) in [
            (json!({}), (true, false)),
            (
                json!({"attachRequired": false, "volumeLifecycleModes": ["Persistent"]}),
                (false, false),
            ),
            (
                json!({"attachRequired": false, "volumeLifecycleModes": ["Ephemeral"]}),
                (false, true),
            ),
        ] {
            let found = csi_driver(from_value(json!({"spec": spec})).unwrap()).unwrap();
            assert_eq!((found.needs_attachment, found.refuses_claims), expected);
        }
    }
}
