//! The table of everything that the planner may ask.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use efs_operator_crd::EfsStorageStatus;
use ipnet::IpNet;

use super::facts::*;
use super::{Fault, FaultKind, Observed};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Read {
    Aws(AwsRead),
    Kube(KubeRead),
}

/// Facts that have been read already.
pub trait Source {
    /// `None` if this has yet to be read.
    fn get(&self, read: &Read) -> Option<Observed<Fact>>;
}

impl Source for BTreeMap<Read, Observed<Fact>> {
    fn get(&self, read: &Read) -> Option<Observed<Fact>> {
        BTreeMap::get(self, read).cloned()
    }
}

/// Typed access to a [`Source`]. Asking twice gives the same answer, and every question is noted.
pub struct World<'a> {
    source: &'a dyn Source,
    asked: RefCell<BTreeMap<Read, Observed<Fact>>>,
}

impl<'a> World<'a> {
    pub fn new(source: &'a dyn Source) -> Self {
        Self {
            source,
            asked: RefCell::default(),
        }
    }

    /// Everything that was asked for.
    pub fn reads(&self) -> BTreeSet<Read> {
        self.asked.borrow().keys().cloned().collect()
    }

    /// What was asked for and has yet to be read.
    pub fn unread(&self) -> Vec<Read> {
        let asked = self.asked.borrow();
        let is_unread = |answer: &Observed<Fact>| matches!(answer, Err(fault) if fault.kind == FaultKind::Unread);
        asked
            .iter()
            .filter(|(_, answer)| is_unread(answer))
            .map(|(read, _)| read.clone())
            .collect()
    }

    pub fn ask(&self, read: Read) -> Observed<Fact> {
        let mut asked = self.asked.borrow_mut();
        let answer = asked.entry(read).or_insert_with_key(|read| {
            self.source
                .get(read)
                .unwrap_or_else(|| Err(Fault::unread()))
        });
        answer.clone()
    }
}

/// Each row gives a question (a variant of `AwsRead` or `KubeRead`), its answer (the variant of
/// `Fact` with the same name) and the method of `World` that asks it.
macro_rules! reads {
    ($($side:ident($Question:ident) {
        $($(#[$doc:meta])* $Name:ident: $method:ident($($key:ident),*) -> $Answer:ty;)*
    })*) => {
        $(
            #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
            pub enum $Question {
                $($(#[$doc])* $Name { $($key: String),* },)*
            }

            impl From<$Question> for Read {
                fn from(read: $Question) -> Self {
                    Read::$side(read)
                }
            }
        )*

        /// The answer to the [`Read`] of the same name.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Fact {
            $($($Name(Arc<$Answer>),)*)*
        }

        impl World<'_> {
            $($(
                $(#[$doc])*
                pub fn $method(&self, $($key: &str),*) -> Observed<Arc<$Answer>> {
                    match self.ask($Question::$Name { $($key: $key.to_owned()),* }.into())? {
                        Fact::$Name(answer) => Ok(answer),
                        _ => Err(Fault::new(FaultKind::Refused, stringify!($method), "", "answered with another fact")),
                    }
                }
            )*)*
        }
    };
}

reads! {
    Aws(AwsRead) {
        Account: account() -> Account;
        Cluster: cluster(name) -> Option<EksCluster>;
        Vpc: vpc(id) -> Option<Vpc>;
        VpcDns: vpc_dns(vpc_id) -> VpcDns;
        Subnets: subnets(vpc_id) -> Vec<Subnet>;
        /// The security groups of the network interface that has each of `addresses`, which have
        /// commas between them. An address that no interface has is left out.
        GroupsByAddress: groups_by_address(vpc_id, addresses) -> BTreeMap<IpAddr, Vec<String>>;
        /// The ids of the groups in which Karpenter would start this cluster's nodes.
        KarpenterGroups: karpenter_groups(vpc_id, cluster) -> BTreeSet<String>;
        SecurityGroup: security_group(id) -> Option<SecurityGroup>;
        SecurityGroupNamed: security_group_named(vpc_id, name) -> Option<SecurityGroup>;
        GroupInterfaces: group_interfaces(group_id) -> Vec<NetworkInterface>;

        FileSystem: file_system(id) -> Option<FileSystem>;
        /// Those of the region that carry both names' tags, or their creation token.
        FileSystemSearch: file_system_search(cluster, storage) -> Vec<FileSystem>;
        /// For a file system that does not exist, this and the reads below give none.
        MountTargets: mount_targets(file_system_id) -> Vec<MountTarget>;
        MountTargetGroups: mount_target_groups(mount_target_id) -> BTreeSet<String>;
        /// The text as AWS returns it.
        Policy: policy(file_system_id) -> Option<String>;
        Lifecycle: lifecycle(file_system_id) -> LifecycleRules;
        /// Whether backups are on, or turning on.
        Backup: backup(file_system_id) -> bool;
        /// The replication that has this file system as its source.
        Replication: replication(file_system_id) -> Option<Replication>;
        AccessPoints: access_points(file_system_id) -> Vec<AccessPoint>;
        /// For one that may be newer than the last list.
        AccessPoint: access_point(id) -> Option<AccessPoint>;

        OidcProvider: oidc_provider(arn) -> Option<OidcProvider>;
        Role: role(name) -> Option<Role>;
        /// The ARNs of a role's managed policies; none if it does not exist.
        AttachedPolicies: attached_policies(role) -> Vec<String>;
        /// The names of a role's inline policies; none if it does not exist.
        InlinePolicies: inline_policies(role) -> Vec<String>;
        Association: association(cluster, namespace, service_account) -> Option<Association>;

        NetworkAcls: network_acls(vpc_id) -> Vec<NetworkAcl>;
        PrefixList: prefix_list(id) -> Vec<IpNet>;
        /// IAM's simulator on `actions`, which have commas between them. `context` is a JSON object
        /// of condition keys, each with a string or a list of them.
        Evaluations: evaluations(role_arn, actions, resource, context) -> Vec<Evaluation>;
    }
    Kube(KubeRead) {
        /// Every `EfsStorage`, the one being planned included.
        Storages: storages() -> Vec<StorageSummary>;
        Nodes: nodes() -> Vec<Node>;
        /// Every StorageClass, whatever its provisioner.
        Classes: classes() -> Vec<Class>;
        /// The PersistentVolumes that name a file system.
        VolumesOn: volumes_on(file_system_id) -> Vec<Volume>;
        /// The PersistentVolumes that are labelled for an object.
        VolumesOf: volumes_of(storage) -> Vec<Volume>;
        /// The PersistentVolumes of the EFS driver that name a StorageClass.
        VolumesInClass: volumes_in_class(class) -> Vec<Volume>;
        Volume: volume(name) -> Option<Volume>;
        /// Whether any PersistentVolume has the EFS driver.
        AnyEfsVolume: any_efs_volume() -> bool;
        /// Whether the driver provisioned any PersistentVolume of a file system.
        AnyDriverVolume: any_driver_volume(file_system_id) -> bool;
        /// The names of the PersistentVolumes that name an access point. A watch answers this even
        /// in a fresh plan, or each deleted claim would cost a list of every volume.
        VolumesThrough: volumes_through(access_point_id) -> Vec<String>;
        /// The claims that are labelled for an object.
        ClaimsOf: claims_of(storage) -> Vec<Claim>;
        /// Any claim, ours or not.
        Claim: claim(namespace, name) -> Option<Claim>;
        /// The pods of a namespace that are on a node and have a claim, finished or not.
        ClaimUsers: claim_users(namespace) -> Vec<ClaimUser>;
        /// What the LimitRanges of a namespace say of its claims.
        ClaimSizes: claim_sizes(namespace) -> Vec<SizeLimit>;
        /// Every pod that is on a node, has not finished, and has a claim or an `nfs` volume.
        StoragePods: storage_pods() -> Vec<StoragePod>;
        Namespace: namespace(name) -> Option<Namespace>;
        Namespaces: namespaces() -> Vec<Namespace>;
        CsiDriver: csi_driver() -> Option<CsiDriver>;
        /// The names of the nodes whose CSINode lists the EFS driver.
        RegisteredNodes: registered_nodes() -> Vec<String>;
        ServiceAccount: service_account(namespace, name) -> Option<ServiceAccount>;
        /// The pods of a service account that have not finished.
        DriverPods: driver_pods(namespace, service_account) -> Vec<DriverPod>;
        /// The node plugin's pods that have not finished.
        NodePluginPods: node_plugin_pods(namespace) -> Vec<DriverPod>;
        /// The names of the nodes on which the Pod Identity agent is ready.
        AgentNodes: agent_nodes() -> Vec<String>;
        /// The failures in which AWS, or the way to it, refused the driver's controller.
        DriverRefusals: driver_refusals() -> Vec<Failure>;
        /// Whether any `EfsDirectory` names a file system.
        AnyRecord: any_record(file_system_id) -> bool;

        // These explain failures, and no watch keeps them.
        StorageStatus: storage_status(name) -> Option<EfsStorageStatus>;
        /// The namespaces and service accounts under which the driver's controller is seen to run.
        ControllerAccounts: controller_accounts() -> BTreeSet<(String, String)>;
        DriverVolumes: driver_volumes() -> Vec<DriverVolume>;
        DriverVolume: driver_volume(name) -> Option<DriverVolume>;
        /// Those that the API server still holds: by default, of the last hour.
        Failures: failures() -> Vec<Failure>;
        ClaimDetails: claim_details(namespace, name) -> Option<ClaimDetails>;
        UnboundClaims: unbound_claims() -> Vec<ClaimDetails>;
        PodDetails: pod_details(namespace, name) -> Option<PodDetails>;
        /// Those that have a claim, or a volume of the EFS driver.
        PendingPods: pending_pods() -> Vec<PodDetails>;
        HasEvent: has_event(namespace, name) -> bool;
    }
}
