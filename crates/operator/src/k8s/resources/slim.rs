//! Kubernetes objects, cut down to the planner's types.

use std::collections::BTreeMap;

use efs_operator_crd::{EfsStorage, ReclaimPolicy, VolumeBindingMode};
use efs_operator_planner::model::facts::*;
use efs_operator_planner::model::names;
use k8s_openapi::Resource;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::storage::v1::StorageClass;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::ResourceExt;

use super::quantity;

pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
const OLD_ZONE_LABEL: &str = "failure-domain.beta.kubernetes.io/zone";
const COMPUTE_LABEL: &str = "eks.amazonaws.com/compute-type";

pub fn node(node: core::Node) -> Node {
    let label = |key| node.labels().get(key);
    let addresses = node.status.iter().flat_map(|status| &status.addresses);
    let mut conditions = node.status.iter().flat_map(|it| &it.conditions).flatten();
    let ready = conditions.find(|it| it.type_ == "Ready" && it.status == "True");
    let mut taints = node.spec.iter().flat_map(|it| &it.taints).flatten();
    Node {
        name: node.name_any(),
        zone: label(ZONE_LABEL).or(label(OLD_ZONE_LABEL)).cloned(),
        addresses: addresses
            .flatten()
            .filter(|address| address.type_ == "InternalIP")
            .filter_map(|address| address.address.parse().ok())
            .collect(),
        compute: match label(COMPUTE_LABEL).map(String::as_str) {
            Some("fargate") => Compute::Fargate,
            Some("hybrid") => Compute::Hybrid,
            _ => Compute::Ec2,
        },
        is_windows: label("kubernetes.io/os").is_some_and(|it| it == "windows"),
        is_auto_mode: label(COMPUTE_LABEL).is_some_and(|it| it == "auto"),
        ready_since: ready.map(|it| {
            (it.last_transition_time.as_ref()).map_or_else(Default::default, |time| time.0)
        }),
        has_driver_taint: taints.any(|it| it.key == names::DRIVER_TAINT),
    }
}

pub fn class(class: StorageClass) -> Class {
    let mut owners = class.owner_references().iter();
    let owner = owners.find(|owner| is_storage(owner));
    Class {
        name: class.name_any(),
        version: version(&class.metadata),
        deleting: class.metadata.deletion_timestamp.is_some(),
        owner: owner.map(|owner| ClassOwner {
            name: owner.name.clone(),
            uid: owner.uid.clone(),
        }),
        labels: class.metadata.labels.unwrap_or_default(),
        annotations: class.metadata.annotations.unwrap_or_default(),
        provisioner: class.provisioner,
        parameters: class.parameters.unwrap_or_default(),
        reclaim_policy: match class.reclaim_policy.as_deref() {
            Some("Retain") => ReclaimPolicy::Retain,
            _ => ReclaimPolicy::Delete,
        },
        volume_binding_mode: match class.volume_binding_mode.as_deref() {
            Some("WaitForFirstConsumer") => VolumeBindingMode::WaitForFirstConsumer,
            _ => VolumeBindingMode::Immediate,
        },
        mount_options: class.mount_options.unwrap_or_default(),
        has_allowed_topologies: class.allowed_topologies.is_some_and(|all| !all.is_empty()),
    }
}

pub fn volume(mut volume: core::PersistentVolume) -> Volume {
    let spec = volume.spec.take().unwrap_or_default();
    let mount_options = spec.mount_options.unwrap_or_default();
    let attribute = |name: &str| {
        let mut all = spec
            .csi
            .iter()
            .flat_map(|csi| &csi.volume_attributes)
            .flatten();
        all.find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
    };
    let server = attribute("server").or(spec.nfs.as_ref().map(|nfs| &nfs.server));
    let source = match (&spec.csi, server) {
        (Some(csi), _) if csi.driver == names::CSI_DRIVER => {
            VolumeSource::from_handle(&csi.volume_handle, &mount_options)
        }
        (_, Some(server)) => nfs_source(server),
        (_, None) => VolumeSource::Other,
    };
    let phase = volume.status.take().and_then(|status| status.phase);
    let reclaim_policy = spec.persistent_volume_reclaim_policy.as_deref();
    Volume {
        provisioner: (volume.annotations().get(names::PROVISIONED_BY_ANNOTATION))
            .and_then(|name| names::provisioner_named(name)),
        awaits_deletion: phase.as_deref() == Some("Released") && reclaim_policy == Some("Delete"),
        has_finalizer: (volume.finalizers().iter()).any(|it| it == names::VOLUME_FINALIZER),
        name: volume.name_any(),
        version: version(&volume.metadata),
        deleting: volume.metadata.deletion_timestamp.is_some(),
        storage: volume.labels().get(names::STORAGE_TAG).cloned(),
        is_selected: (volume.annotations()).contains_key(names::SELECTED_ANNOTATION),
        named_after: volume
            .annotations()
            .get(names::NAMED_AFTER_ANNOTATION)
            .cloned(),
        created: volume
            .creation_timestamp()
            .map(|time| time.0)
            .unwrap_or_default(),
        class: spec.storage_class_name.filter(|name| !name.is_empty()),
        source,
        bytes: storage(spec.capacity.as_ref()).unwrap_or(0),
        // The spellings that Go's ParseBool takes.
        declines_tls: attribute("encryptInTransit")
            .is_some_and(|it| matches!(&*it.to_lowercase(), "false" | "f" | "0")),
        has_typed_handle: (spec.csi.iter()).any(|csi| csi.volume_handle.starts_with("efs:")),
        mount_target_ip: attribute("mounttargetip").cloned(),
        has_node_affinity: spec.node_affinity.is_some(),
        bound: phase.as_deref() == Some("Bound"),
        released: matches!(phase.as_deref(), Some("Released" | "Failed")),
        read_only: spec.csi.is_some_and(|csi| csi.read_only == Some(true)),
        retained: reclaim_policy == Some("Retain"),
        mount_options,
        claim: spec.claim_ref.map(|claim| ClaimRef {
            namespace: claim.namespace.unwrap_or_default(),
            name: claim.name.unwrap_or_default(),
            uid: claim.uid.filter(|uid| !uid.is_empty()),
        }),
    }
}

fn nfs_source(server: &str) -> VolumeSource {
    let server = server.trim().to_ascii_lowercase();
    VolumeSource::Nfs { server }
}

pub fn claim(claim: core::PersistentVolumeClaim) -> Claim {
    let resources = claim.spec.as_ref().and_then(|it| it.resources.as_ref());
    Claim {
        namespace: claim.namespace().unwrap_or_default(),
        name: claim.name_any(),
        version: version(&claim.metadata),
        deleting: claim.metadata.deletion_timestamp.is_some(),
        storage: claim.labels().get(names::STORAGE_TAG).cloned(),
        bytes: storage(resources.and_then(|it| it.requests.as_ref())).unwrap_or(0),
        volume_name: claim.spec.and_then(|spec| spec.volume_name),
        bound: claim.status.and_then(|status| status.phase).as_deref() == Some("Bound"),
    }
}

pub fn claim_sizes(range: core::LimitRange) -> Option<Vec<SizeLimit>> {
    let limits = range.spec?.limits.into_iter();
    let limits = limits.filter(|it| it.type_ == core::PersistentVolumeClaim::KIND);
    let sizes = limits.map(|it| SizeLimit {
        min: storage(it.min.as_ref()),
        max: storage(it.max.as_ref()),
    });
    Some(sizes.collect())
}

fn storage(resources: Option<&BTreeMap<String, Quantity>>) -> Option<u64> {
    resources?.get("storage").map(quantity::bytes)
}

pub fn service_account(account: core::ServiceAccount) -> ServiceAccount {
    ServiceAccount {
        version: version(&account.metadata),
        annotations: account.metadata.annotations.unwrap_or_default(),
    }
}

/// `None` for one that is being deleted.
pub fn namespace(namespace: core::Namespace) -> Option<Namespace> {
    let metadata = namespace.metadata;
    metadata.deletion_timestamp.is_none().then(|| Namespace {
        name: metadata.name.unwrap_or_default(),
        labels: metadata.labels.unwrap_or_default(),
    })
}

pub fn has_condition(pod: &core::Pod, type_: &str) -> bool {
    let conditions = pod.status.iter().flat_map(|status| &status.conditions);
    (conditions.flatten()).any(|it| it.type_ == type_ && it.status == "True")
}

/// `None` unless it is on a node, has not finished, and has a claim or an `nfs` volume.
pub fn storage_pod(pod: core::Pod) -> Option<StoragePod> {
    let (name, spec) = (
        pod.name_any(),
        pod.spec.as_ref().filter(|_| !has_finished(&pod))?,
    );
    let volumes = spec.volumes.iter().flatten();
    let found = StoragePod {
        namespace: pod.namespace()?,
        node: spec.node_name.clone()?,
        claims: volumes
            .clone()
            .filter_map(|it| claim_of(&name, it))
            .collect(),
        inline: volumes
            .filter_map(|it| Some(nfs_source(&it.nfs.as_ref()?.server)))
            .collect(),
        name,
    };
    (!found.claims.is_empty() || !found.inline.is_empty()).then_some(found)
}

/// `None` unless it is on a node and has a claim.
pub fn claim_user(pod: core::Pod) -> Option<ClaimUser> {
    let (name, spec) = (pod.name_any(), pod.spec.as_ref()?);
    let volumes = spec.volumes.iter().flatten();
    let claims: Vec<_> = volumes.filter_map(|it| claim_of(&name, it)).collect();
    (spec.node_name.is_some() && !claims.is_empty()).then(|| ClaimUser {
        name,
        claims,
        has_finished: has_finished(&pod),
    })
}

/// The name of the claim behind one of a pod's volumes.
pub fn claim_of(pod: &str, volume: &core::Volume) -> Option<String> {
    match &volume.ephemeral {
        Some(_) => Some(format!("{pod}-{}", volume.name)),
        None => Some(volume.persistent_volume_claim.as_ref()?.claim_name.clone()),
    }
}

pub fn has_finished(pod: &core::Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|s| s.phase.as_deref());
    matches!(phase, Some("Succeeded" | "Failed"))
}

pub fn is_storage(owner: &OwnerReference) -> bool {
    let group = owner.api_version.split('/').next();
    owner.kind == EfsStorage::KIND && group == Some(EfsStorage::GROUP)
}

fn version(metadata: &ObjectMeta) -> Version {
    Version {
        uid: metadata.uid.clone().unwrap_or_default(),
        resource_version: metadata.resource_version.clone().unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_running_pod_uses_its_claims_its_ephemeral_volumes_and_its_nfs_servers() {
        let read = |phase| {
            let volumes = json!([
                {"name": "a", "persistentVolumeClaim": {"claimName": "data"}},
                {"name": "scratch", "ephemeral": {}},
                {"name": "c", "nfs": {"server": "10.0.0.5", "path": "/"}},
            ]);
            let spec = json!({"nodeName": "node", "containers": [], "volumes": volumes});
            let pod = json!({"metadata": {"namespace": "app", "name": "web"}, "spec": spec, "status": {"phase": phase}});
            storage_pod(from_value(pod).unwrap())
        };
        let running = read("Running").unwrap();
        assert_eq!(running.claims, ["data", "web-scratch"]);
        assert_eq!(running.inline[0].target(), Some("10.0.0.5"));
        assert_eq!(read("Succeeded"), None);
    }
}
