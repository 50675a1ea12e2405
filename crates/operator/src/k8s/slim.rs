//! Kubernetes objects, cut down to the planner's types.

use efs_operator_crd::{EfsStorage, ReclaimPolicy, VolumeBindingMode};
use efs_operator_planner::names;
use efs_operator_planner::observed::*;
use k8s_openapi::Resource;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::storage::v1::StorageClass;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::ResourceExt;

pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
const OLD_ZONE_LABEL: &str = "failure-domain.beta.kubernetes.io/zone";
pub const COMPUTE_LABEL: &str = "eks.amazonaws.com/compute-type";
/// Helm can rename the driver's workloads and their labels, but not this.
pub const DRIVER_CONTAINER: &str = "efs-plugin";

pub fn node(node: core::Node) -> Node {
    let label = |key| node.labels().get(key);
    let addresses = node.status.iter().flat_map(|status| &status.addresses);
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
    let server = match &spec.csi {
        Some(csi) => csi
            .volume_attributes
            .as_ref()
            .and_then(|all| all.get("server")),
        None => spec.nfs.as_ref().map(|nfs| &nfs.server),
    };
    let source = match (&spec.csi, server) {
        (Some(csi), _) if csi.driver == names::CSI_DRIVER => {
            VolumeSource::from_handle(&csi.volume_handle, &mount_options)
        }
        (_, Some(server)) => VolumeSource::Nfs {
            server: server.trim().to_ascii_lowercase(),
        },
        (_, None) => VolumeSource::Other,
    };
    Volume {
        name: volume.name_any(),
        version: version(&volume.metadata),
        deleting: volume.metadata.deletion_timestamp.is_some(),
        storage: volume.labels().get(names::STORAGE_TAG).cloned(),
        source,
        read_only: spec.csi.is_some_and(|csi| csi.read_only == Some(true)),
        retained: spec.persistent_volume_reclaim_policy.as_deref() == Some("Retain"),
        mount_options,
        claim: spec.claim_ref.map(|claim| ClaimRef {
            namespace: claim.namespace.unwrap_or_default(),
            name: claim.name.unwrap_or_default(),
            uid: claim.uid.filter(|uid| !uid.is_empty()),
        }),
    }
}

pub fn claim(claim: core::PersistentVolumeClaim) -> Claim {
    Claim {
        namespace: claim.namespace().unwrap_or_default(),
        name: claim.name_any(),
        version: version(&claim.metadata),
        deleting: claim.metadata.deletion_timestamp.is_some(),
        storage: claim.labels().get(names::STORAGE_TAG).cloned(),
        volume_name: claim.spec.and_then(|spec| spec.volume_name),
        bound: claim.status.and_then(|status| status.phase).as_deref() == Some("Bound"),
    }
}

pub fn service_account(account: core::ServiceAccount) -> ServiceAccount {
    ServiceAccount {
        version: version(&account.metadata),
        annotations: account.metadata.annotations.unwrap_or_default(),
    }
}

/// `None` for an object that is being deleted.
pub fn presence(object: impl kube::Resource) -> Option<()> {
    object.meta().deletion_timestamp.is_none().then_some(())
}

/// `None` for a pod that has finished.
pub fn driver_pod(pod: core::Pod) -> Option<DriverPod> {
    (!has_finished(&pod)).then(|| DriverPod {
        name: pod.name_any(),
        uid: pod.uid().unwrap_or_default(),
        ready: has_condition(&pod, "Ready"),
        deleting: pod.metadata.deletion_timestamp.is_some(),
        credentials: credentials(&pod).unwrap_or_default(),
    })
}

pub fn has_condition(pod: &core::Pod, type_: &str) -> bool {
    let conditions = pod.status.iter().flat_map(|status| &status.conditions);
    (conditions.flatten()).any(|it| it.type_ == type_ && it.status == "True")
}

fn credentials(pod: &core::Pod) -> Option<PodCredentials> {
    let containers = &pod.spec.as_ref()?.containers;
    let plugin = containers.iter().find(|c| c.name == DRIVER_CONTAINER);
    let variables = plugin.or(containers.first())?.env.as_ref()?;
    let variable = |name| variables.iter().find(|variable| variable.name == name);
    // With both, the driver's SDK takes the web identity.
    match variable("AWS_ROLE_ARN").and_then(|role| role.value.clone()) {
        Some(role_arn) => Some(PodCredentials::Irsa { role_arn }),
        None => variable("AWS_CONTAINER_CREDENTIALS_FULL_URI").map(|_| PodCredentials::PodIdentity),
    }
}

pub fn uses_claim(pod: &core::Pod, claim: &str) -> bool {
    let mut scheduled = pod.spec.iter().filter(|spec| spec.node_name.is_some());
    let mounts_it = |volume: &core::Volume| {
        let source = volume.persistent_volume_claim.as_ref();
        source.is_some_and(|source| source.claim_name == claim)
    };
    !has_finished(pod) && scheduled.any(|spec| spec.volumes.iter().flatten().any(mounts_it))
}

fn has_finished(pod: &core::Pod) -> bool {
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
