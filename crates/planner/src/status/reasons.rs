//! The reasons of conditions and warnings. Their comments are also the page `docs/conditions.md`.

use strum::{EnumIter, EnumMessage, IntoStaticStr};

/// Why a condition has its status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, EnumIter, EnumMessage)]
pub enum Reason {
    /// Nothing is wrong.
    Ready,
    /// The spec does not use this part.
    NotNeeded,
    /// AWS is creating the file system. Wait.
    CreatingFileSystem,
    /// AWS is creating mount targets, which takes a minute or two. Wait.
    CreatingMountTargets,
    /// A change is under way. Wait.
    Updating,
    /// A new object is waiting for its first answers from AWS, or this part needs another that is not
    /// ready. See `Ready` for the cause.
    Pending,
    /// The object is being deleted. Wait.
    Deleting,
    /// Something that should finish by itself has not in 30 minutes. Look at the resource that the message names.
    TakingTooLong,
    /// `observeOnly` is set and the listed steps are due. Unset it, or edit the spec to match what exists.
    ObserveOnly,
    /// An admission webhook or policy changes a field of the operator's class, volume or claim, which the message names. Exempt that object, or make the spec agree.
    ChangedByAdmission,
    /// The stored spec cannot be used, or the driver would refuse a class of it. Correct the field that the message names, or delete the object.
    InvalidSpec,
    /// A step is held, as it would cut a mount that is in use or move a claim off its files. Follow the cure in the message, or annotate `efs-operator.io/force-change: "true"`.
    WouldCutMounts,

    /// AWS or the API server asked for fewer requests. The operator backs off and tries again.
    Throttled,
    /// AWS timed out or failed. If it lasts, check the operator's route to that service, or its VPC endpoint.
    AwsUnavailable,
    /// The API server timed out or failed. The operator tries again.
    KubernetesUnavailable,
    /// The operator may not take the action that the message names. Grant it: `efs-operator iam-policy` prints the whole policy, and `config/rbac` holds the Kubernetes rights.
    AccessDenied,
    /// The operator has no valid credentials. Run `efs-operator bootstrap`, install with the role that it prints, and restart the operator's pods.
    CredentialsInvalid,
    /// A quota is used up. Free some of it, or raise it: in Service Quotas, or in the namespace's ResourceQuota.
    QuotaExceeded,
    /// AWS or the API server rejected a request, in the words given. Correct the spec.
    Refused,
    /// EKS has no such cluster in this region. Correct `--cluster-name`, or give `--vpc-id` and `--oidc-issuer` for a cluster that is not EKS.
    ClusterNotFound,
    /// The VPC does not exist in this account and region. Correct `--vpc-id`.
    VpcNotFound,

    /// The file system is not in this account and region. Correct `fileSystem.id`, or the operator's region or role.
    FileSystemNotFound,
    /// The file system has vanished, and no empty one is made in its place. Run `efs-operator restore --storage NAME`.
    FileSystemLost,
    /// The file system was restored from a backup, and gets only its policy and network until its files are in place. Run `efs-operator rebind NAME`.
    FileSystemRestoring,
    /// It is unclear which file system the object means: two carry its tags, or its class or claim is in use on that of another object, as after a rename. Set `fileSystem.id` to the right one.
    FileSystemAmbiguous,
    /// The spec and the file system disagree on something that AWS cannot change. Write the value that the message gives.
    FrozenFieldDiffers,
    /// AWS reports the file system in state `error`. Run `efs-operator restore --storage NAME`.
    FileSystemFailed,
    /// The file system is the destination of a replication. Only read from it; or, to fail over, end that replication, after which it gets no further changes.
    FileSystemReadOnly,
    /// AWS allows one change of throughput mode, or one decrease, in 24 hours. Wait, or undo the edit.
    ThroughputCoolingDown,
    /// A policy statement names a principal that IAM does not know. A new role is accepted within minutes; otherwise correct its ARN.
    PolicyPrincipalUnknown,
    /// AWS refused the policy and the old one stays. Correct `fileSystem.policy.statements`.
    PolicyRefused,
    /// The policy refuses the mounts of a class or a volume. Write `fileSystem.policy.anonymousMounts: AccessPoints`, and narrow any Deny that refuses them. A class can instead have the mount option `iam`, which mounts as the node's role.
    PolicyBlocksMounts,
    /// Someone else replicates the file system to another region. End that replication, or name its region.
    ReplicationConflict,

    /// The file system has mount targets in another VPC, and AWS allows only one. Use a file system of this VPC.
    FileSystemInOtherVpc,
    /// `network.subnets.ids` names a subnet that is not in the cluster's VPC. Correct it.
    SubnetNotFound,
    /// A zone that needs a mount target has no subnet that can hold one. Free an address, add a subnet, or leave the zone out of `network.subnets`.
    NoUsableSubnet,
    /// A borrowed file system has no mount target where one is needed. Ask its owner for one, or take it over with `efs-operator adopt`.
    MountTargetMissing,
    /// AWS reports a mount target in state `error`. Delete it with the command given, and the operator makes another.
    MountTargetFailed,
    /// `network.securityGroupIds` names a group that is not in the cluster's VPC. Correct it.
    SecurityGroupNotFound,
    /// A group with the operator's name lacks its tags. Put the tags back, or delete the group.
    SecurityGroupConflict,
    /// A mount target would have more than five security groups. Take off one that no client needs.
    TooManySecurityGroups,
    /// No node may reach port 2049. Widen `network.allow`, or the rules of the groups in use.
    NodesNotAdmitted,
    /// The nodes' egress rules, a network ACL or a prefix list keep every node from port 2049. Follow the cure in the message.
    NetworkBlocksMounts,

    /// The driver's controller has no pod, no node has its plugin, or its CSIDriver object is missing or unfit. Install the EFS CSI driver, or correct `--driver-namespace` and `--driver-service-account`.
    DriverNotInstalled,
    /// No pod of the driver's controller is ready. Describe its pods. It cannot run on Fargate: there, give the class `provisioner: Operator`.
    DriverUnavailable,
    /// A pod of the driver lacks its role. The operator replaces it, with longer and longer pauses. If it lasts, check EKS's identity webhook.
    DriverPodsStale,
    /// The driver runs, but its role or its Pod Identity agent does not let it provision. Follow the cure in the message.
    DriverCannotProvision,
    /// The driver serves someone else's class on its node's role, and the operator's role would not do for that class. Pass `--driver-identity=none`, or `--driver-role-arn`.
    DriverCredentialsInUse,
    /// A role with the operator's name lacks its tag. Put the tag back, or pass the role as `--driver-role-arn`.
    RoleConflict,
    /// The cluster has no OIDC issuer, or its IAM provider lacks the STS audience. Give `--oidc-issuer`, or add the audience.
    OidcProviderUnusable,

    /// Another StorageClass has that name and means something else. Delete it (its volumes are unaffected), match it, or choose another name.
    StorageClassConflict,
    /// The driver deletes the directories of deleted claims, and the class would give a claim the file system's root. Write `reclaimPolicy: Retain`, or a `basePath` other than `/`.
    RootWouldBeDeleted,
    /// Every GID of a class's range is taken, so no new claim can bind. Widen `gidRange`.
    GidRangeFull,
    /// Another claim or PersistentVolume has that name. Choose another; or set that volume's reclaim policy to `Retain`, which keeps its files, and then delete it and its claim.
    ClaimConflict,
    /// A claim must be removed or replaced, and the listed pods use it. Delete them, even if they have finished.
    VolumeInUse,
    /// AWS reports an access point in state `error`. Delete it with the command given, and the operator makes another.
    AccessPointFailed,

    /// Deletion waits for the listed users. Remove them, set `deletionPolicy: Retain`, or annotate `efs-operator.io/force-delete: "true"`.
    InUse,
    /// Deletion waits for a network interface that has the operator's security group, or a rule that names it. Remove that.
    SecurityGroupInUse,
}

/// Something that may hurt, though the storage works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, EnumIter, EnumMessage)]
pub enum WarningReason {
    /// Pods in a zone cannot mount, or none can run in the zone of One Zone storage. Widen `network.subnets`, or keep the pods in covered zones.
    ZoneUncovered,
    /// AWS refused a mount target in a zone that has no nodes. Leave the zone out of `network.subnets` to stop the retries.
    ZoneSkipped,
    /// The listed nodes may not reach port 2049. Widen `network.allow`, or keep the pods off them.
    NodesNotAdmitted,
    /// The listed nodes lack the driver's plugin, keep its taint, or are kept from port 2049 by an egress rule, a network ACL or a prefix list. Follow the cure in the message.
    NodesCannotMount,
    /// The cluster has Fargate nodes, and the listed volumes have a handle that Fargate refuses. Keep their pods on EC2 nodes, and give the class `provisioner: Operator` for new claims.
    FargateCannotMount,
    /// The driver has just stopped working, as it may in a rollout. After two minutes the object is no longer Ready.
    DriverDisrupted,
    /// A claim is Pending because the driver has no credentials, is denied, or cannot reach AWS. Run the `doctor` command in the message.
    DriverCannotProvision,
    /// The driver's controller is missing, or its role may not delete access points, so the volumes that it made outlast their claims. Follow the cure in the message.
    DriverCannotDelete,
    /// A pod of the driver was killed for lack of memory within the last hour. Raise its limit.
    DriverOutOfMemory,
    /// The operator lacks a right that only its checks need. Run `efs-operator bootstrap` again.
    NotChecked,
    /// The listed nodes have no security group that is tagged for the cluster, so their whole subnet is admitted. Tag a group that only nodes have `kubernetes.io/cluster/NAME`, or list it in `network.allow.securityGroupIds`.
    SubnetAdmitted,
    /// `network.allow.cidrs` holds `0.0.0.0/0` or `::/0`, so whatever has a route to the VPC can connect. List the clients' ranges or groups instead.
    OpenToEveryone,
    /// The listed Bound volumes of the object's classes cannot be mounted, for the reason given. Follow the cure in the message.
    VolumesUnmountable,
    /// `efs-operator.io/force-change` is set, so no step is held for cutting a mount. Remove the annotation once the change is made.
    ForceChangeSet,
    /// The driver mounts the root to delete a claim's files, and its role is unknown, so the policy refuses it. Add the statement in the message, and `anonymousMounts: AccessPoints`.
    DriverRoleUnknown,
    /// Claims in different namespaces can get the same directory. Unless that is meant, give `subPathPattern` a level `${.PVC.namespace}`.
    ClaimsShareData,
    /// The file system's name does not resolve in the VPC. Turn on the attribute that the message names.
    VpcDnsDisabled,
    /// A mount target is not as the spec now says. Moving it would hang its pods, so it stays. Stop them, delete it, and the operator makes any that is due.
    MountTargetDiffers,
    /// The operator's security group is no longer needed, but an interface has it or a rule names it. Remove that.
    SecurityGroupInUse,
    /// The throughput is not as the spec says, and AWS allows no further change for up to 24 hours. Wait.
    ThroughputCoolingDown,
    /// The listed fields ask for changes to a borrowed file system, and are ignored. Remove them, or run `efs-operator adopt`.
    NotOwned,
    /// Someone ended the replication, as in a failover, so it is not restarted. Remove `fileSystem.replication`; add it again for a new replica.
    ReplicationEnded,
    /// AWS reports the replication paused or failed. The message has AWS's reason, and the cure.
    ReplicationUnhealthy,
    /// Another class or object also claims the default. Take the mark off one of them, where it is managed.
    DefaultClassConflict,
    /// At least 90 % of a class's GIDs are taken. Widen `gidRange`.
    GidRangeNearlyFull,
    /// The driver uses only the first 10,000 GIDs of a range. Narrow `gidRange`.
    GidRangeTooWide,
    /// Claims with long names will not bind, since a path has at most 100 characters. Shorten `basePath` or `subPathPattern`.
    SubPathLengthLimited,
    /// One directory holds another with a different owner, so whichever is mounted first decides who owns it. Separate the paths.
    PathOwnerConflict,
    /// A claim's namespace does not exist. The claim appears as soon as it does.
    NamespaceMissing,
    /// A claim of `selectedClaims` cannot be made, replaced or removed in the listed namespaces. An Event in each has the cure.
    SelectedClaimsBlocked,
    /// Someone deleted a PersistentVolume that pods still use. It is replaced when they stop.
    VolumeTerminating,
    /// The access point of a removed volume is kept, as another PersistentVolume names it. It goes when that one does.
    AccessPointInUse,
    /// AWS cannot be read, so the conditions show what was last seen. Check the operator's route to that service.
    AwsUnavailable,
}
