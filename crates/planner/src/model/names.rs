//! Names, tags and labels. Stored resources are found by them, so none may ever change.

use efs_operator_crd::Provisioner;
use sha2::{Digest, Sha256};

use super::facts::Tags;

/// Begins every tag, label and annotation of the operator.
pub const PREFIX: &str = "efs-operator.io/";
pub const CLUSTER_TAG: &str = "efs-operator.io/cluster";
/// Both an AWS tag and a Kubernetes label.
pub const STORAGE_TAG: &str = "efs-operator.io/storage";
/// On an access point: the volume that it serves.
pub const VOLUME_TAG: &str = "efs-operator.io/volume";
/// On an access point that the operator provisioned: its claim.
pub const CLAIM_NAMESPACE_TAG: &str = "efs-operator.io/claim-namespace";
pub const CLAIM_NAME_TAG: &str = "efs-operator.io/claim-name";
/// On a file system: which replication was asked for and, once it is seen, the replica's id.
pub const REPLICATION_TAG: &str = "efs-operator.io/replication";
/// On a file system that was restored from a backup, until `rebind` has put its files in place.
pub const RESTORING_TAG: &str = "efs-operator.io/restoring";
/// On a command's temporary access point: when the operator may remove it.
pub const EXPIRES_TAG: &str = "efs-operator.io/expires";

pub const FINALIZER: &str = "efs-operator.io/cleanup";
pub const FIELD_MANAGER: &str = "efs-operator";
pub const FORCE_DELETE_ANNOTATION: &str = "efs-operator.io/force-delete";
/// Lets a step go ahead that would cut a mount.
pub const FORCE_CHANGE_ANNOTATION: &str = "efs-operator.io/force-change";
/// On a PersistentVolume that passed to a renamed object: the object that it is named after.
pub const NAMED_AFTER_ANNOTATION: &str = "efs-operator.io/named-after";
/// On the PersistentVolume of a selected claim, which stays a tenant's once its entry has left the spec.
pub const SELECTED_ANNOTATION: &str = "efs-operator.io/selected";
/// A new value on an object has AWS read for it at once.
pub const REFRESH_ANNOTATION: &str = "efs-operator.io/refresh";

/// Of a class with `provisioner: Operator`.
pub const PROVISIONER: &str = "efs-operator.io/access-point";
/// On a claim: `uid:gid`.
pub const OWNER_ANNOTATION: &str = "efs-operator.io/owner";
/// On a volume: who made it, and so who deletes it.
pub const PROVISIONED_BY_ANNOTATION: &str = "pv.kubernetes.io/provisioned-by";
/// With a file system's id, on a claim that may have an access point there and is not Bound yet.
pub const CLAIM_FINALIZER_PREFIX: &str = "efs-operator.io/provisioning-";
/// On a volume whose access point goes with it, in whichever order it and its claim are deleted.
pub const VOLUME_FINALIZER: &str = "efs-operator.io/access-point";

/// On a claim that `restore` made: the claim whose files it has.
pub const RESTORED_FROM_ANNOTATION: &str = "efs-operator.io/restored-from";
/// On a record that `prune` is at work on: `true`, and [`DELETING`] once its files may be partly gone.
pub const PRUNING_ANNOTATION: &str = "efs-operator.io/pruning";
pub const DELETING: &str = "deleting";
/// On a record whose volume `rebind` is replacing: the UID of the volume's claim, or nothing.
pub const REBINDING_ANNOTATION: &str = "efs-operator.io/rebinding";
/// On a record that `rebind` has moved: the file systems that it was on, with commas between them.
pub const FORMER_ANNOTATION: &str = "efs-operator.io/former-file-systems";
/// On a command's Jobs and their pods: the name of its temporary things.
pub const TEMPORARY_LABEL: &str = "efs-operator.io/temporary";

/// On our classes: the keys that came from the spec, so that they can be unset.
pub const MANAGED_LABELS_ANNOTATION: &str = "efs-operator.io/managed-labels";
pub const MANAGED_ANNOTATIONS_ANNOTATION: &str = "efs-operator.io/managed-annotations";
/// On our classes: their own name. A copy under another name has our label too, but is not ours.
pub const CLASS_NAME_ANNOTATION: &str = "efs-operator.io/class";
/// On a former default class: the object that demoted it, and the marks to give back.
pub const DEMOTED_BY_ANNOTATION: &str = "efs-operator.io/demoted-by";
pub const DEMOTED_MARKS_ANNOTATION: &str = "efs-operator.io/demoted-marks";
pub const DEFAULT_CLASS_ANNOTATION: &str = "storageclass.kubernetes.io/is-default-class";
pub const BETA_DEFAULT_CLASS_ANNOTATION: &str = "storageclass.beta.kubernetes.io/is-default-class";

pub const LAST_APPLIED_ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub const ROLE_ANNOTATION: &str = "eks.amazonaws.com/role-arn";
/// On the driver's service account: the role that the operator wrote there.
pub const WRITTEN_ROLE_ANNOTATION: &str = "efs-operator.io/role-arn";
/// On the driver's service account while its pods are being replaced.
pub const RESTARTS_ANNOTATION: &str = "efs-operator.io/restarts";

/// The code of the fault that a write gets if admission would change it.
pub const CHANGED_BY_ADMISSION: &str = "ChangedByAdmission";

pub const CSI_DRIVER: &str = "efs.csi.aws.com";
/// The driver puts it on each access point that it makes.
pub const DRIVER_TAG: &str = "efs.csi.aws.com/cluster";
/// Keeps pods off a new node until the driver's node plugin, which takes it off, has started.
pub const DRIVER_TAINT: &str = "efs.csi.aws.com/agent-not-ready";
/// Karpenter puts new nodes in the groups that have this tag, with the cluster's name as its value.
pub const KARPENTER_TAG: &str = "karpenter.sh/discovery";
/// The same in every partition, China included.
pub const STS_AUDIENCE: &str = "sts.amazonaws.com";
pub const NFS_PORT: i32 = 2049;

pub fn creation_token(cluster: &str, storage: &str) -> String {
    unique_name("efs-operator", &[cluster, storage], 64)
}

pub fn security_group(cluster: &str, storage: &str) -> String {
    unique_name("efs-operator", &[cluster, storage], 255)
}

pub fn driver_role(cluster: &str, region: &str) -> String {
    unique_name("efs-csi-driver", &[cluster, region], 64)
}

/// The role that `bootstrap` makes for the operator itself.
pub fn operator_role(cluster: &str, region: &str) -> String {
    unique_name("efs-operator", &[cluster, region], 64)
}

/// `definition` stands for all that is immutable on the access point, its file system included.
pub fn access_point_token(cluster: &str, storage: &str, volume: &str, definition: &str) -> String {
    unique_name(
        "efs-operator",
        &[storage, volume, &digest(&[cluster, definition])],
        64,
    )
}

const CLAIM_TOKEN_PREFIX: &str = "efs-claim";

/// With the file system, as AWS does not say whether a token counts across them.
pub fn claim_token(claim_uid: &str, file_system_id: &str) -> String {
    unique_name(CLAIM_TOKEN_PREFIX, &[claim_uid, file_system_id], 64)
}

/// Unlike a tag, a token cannot be taken off.
pub fn is_claim_token(token: &str) -> bool {
    token.starts_with(CLAIM_TOKEN_PREFIX)
}

pub fn claim_finalizer(file_system_id: &str) -> String {
    format!("{CLAIM_FINALIZER_PREFIX}{file_system_id}")
}

/// The driver uses the same name, so two provisioners can never both serve one claim.
pub fn provisioned_volume(claim_uid: &str) -> String {
    format!("pvc-{claim_uid}")
}

pub const RESTORED_PREFIX: &str = "efs-restored";

/// For the access point that a command gives back to a volume of the driver's.
pub fn restored_token(volume: &str, file_system_id: &str) -> String {
    unique_name(RESTORED_PREFIX, &[volume, file_system_id], 64)
}

/// On an object while `restore` copies this directory out of a backup.
pub fn copying_annotation(path: &str) -> String {
    format!("{PREFIX}copying-{}", digest(&[path]))
}

const TEMPORARY_PREFIX: &str = "efs-temporary";

/// Of a command's access point (as its token), volume, claim and Job. A second run finds them by it.
pub fn temporary(purpose: &[&str]) -> String {
    unique_name(TEMPORARY_PREFIX, purpose, 52)
}

pub fn is_temporary(name: &str) -> bool {
    name.starts_with(TEMPORARY_PREFIX)
}

pub fn backup_vault(cluster: &str) -> String {
    unique_name("efs-operator", &[cluster], 50)
}

/// The creation token of the file system that is restored from one backup.
pub fn restored_file_system(cluster: &str, storage: &str, backup: &str, attempt: u32) -> String {
    let parts = [cluster, storage, &digest(&[backup]), &attempt.to_string()];
    unique_name(RESTORED_PREFIX, &parts, 64)
}

pub fn provisioner(provisioner: Provisioner) -> &'static str {
    match provisioner {
        Provisioner::Driver => CSI_DRIVER,
        Provisioner::Operator => PROVISIONER,
    }
}

/// `None` for one that has nothing to do with EFS.
pub fn provisioner_named(name: &str) -> Option<Provisioner> {
    let mut both = [Provisioner::Driver, Provisioner::Operator].into_iter();
    both.find(|it| provisioner(*it) == name)
}

pub fn persistent_volume(storage: &str, namespace: &str, claim: &str) -> String {
    unique_name("efs", &[storage, namespace, claim], 63)
}

/// The key by which EKS, eksctl and Terraform's module mark the groups of a cluster's nodes.
pub fn kubernetes_cluster_tag(cluster: &str) -> String {
    format!("kubernetes.io/cluster/{cluster}")
}

/// Whether a security group's tags say that it is for this cluster's nodes.
pub fn is_for_nodes(tags: &Tags, cluster: &str) -> bool {
    tags.contains_key(&kubernetes_cluster_tag(cluster))
        || tags.get(KARPENTER_TAG).is_some_and(|it| it == cluster)
}

/// The object of this cluster that a resource is tagged for.
pub fn storage_of<'a>(tags: &'a Tags, cluster: &str) -> Option<&'a str> {
    let storage = tags.get(STORAGE_TAG)?;
    belongs_to_cluster(tags, cluster).then_some(storage)
}

pub fn belongs_to_cluster(tags: &Tags, cluster: &str) -> bool {
    tags.get(CLUSTER_TAG).is_some_and(|value| value == cluster)
}

pub fn belongs_to_storage(tags: &Tags, cluster: &str, storage: &str) -> bool {
    storage_of(tags, cluster) == Some(storage)
}

/// As much of the parts as fits, then a digest that keeps `a-b`+`c` apart from `a`+`b-c`.
fn unique_name(prefix: &str, parts: &[&str], limit: usize) -> String {
    let digest = digest(parts);
    let readable: String = format!("{prefix}-{}", parts.join("-"))
        .chars()
        .map(|c| {
            if c.is_ascii_alphanumeric() {
                c.to_ascii_lowercase()
            } else {
                '-'
            }
        })
        .take(limit - digest.len() - 1)
        .collect();
    format!("{readable}-{digest}")
}

/// Whether `text` is an EFS id such as `fs-0123abcd`.
pub fn is_id(prefix: &str, text: &str) -> bool {
    text.strip_prefix(prefix).is_some_and(|digits| {
        (8..=40).contains(&digits.len())
            && (digits.bytes()).all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
    })
}

/// Whether text from outside can stand for a Kubernetes object's name in a URL or a selector.
pub fn is_object_name(text: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 253
        && text.starts_with(is_alphanumeric)
        && text.chars().all(|c| is_alphanumeric(c) || "-.".contains(c))
}

pub fn digest(parts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(format!("{}:{part}", part.len()));
    }
    hasher
        .finalize()
        .iter()
        .take(6)
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
