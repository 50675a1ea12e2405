//! An AWS account in memory, with the refusals and delays that order the planner's steps.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use efs_operator_crd::ThroughputMode;
use efs_operator_planner::model::facts::*;
use efs_operator_planner::model::{AwsRead, AwsStep, Fact, Fault, FaultKind, Resource, names};
use jiff::Timestamp;

pub const VPC: &str = "vpc-1";
pub const CLUSTER_GROUP: &str = "sg-cluster";
/// How many seconds a new file system, group, access point or role stays out of every read.
const UNLISTED_FOR: i64 = 2;

#[derive(Clone, Default)]
pub struct Efs {
    pub description: FileSystem,
    pub policy: Option<String>,
    pub lifecycle: LifecycleRules,
    pub backup: bool,
    pub replication: Option<Replication>,
    pub mount_targets: Vec<(MountTarget, BTreeSet<String>)>,
    pub access_points: Vec<AccessPoint>,
}

#[derive(Clone, Default)]
pub struct Aws {
    pub now: i64,
    pub vpc: Vpc,
    pub subnets: Vec<Subnet>,
    pub ipv6: bool,
    pub file_systems: BTreeMap<String, Efs>,
    /// By name.
    pub groups: BTreeMap<String, SecurityGroup>,
    /// The groups of each node's network interface.
    pub node_groups: BTreeMap<IpAddr, Vec<String>>,
    pub provider: Option<OidcProvider>,
    pub role: Option<(Role, Vec<String>)>,
    pub association: Option<Association>,
    born: BTreeMap<String, i64>,
}

fn outdated(code: &str) -> Fault {
    Fault::new(FaultKind::Outdated, "aws:Write", code, "")
}

fn refused(code: &str) -> Fault {
    Fault::new(FaultKind::Refused, "aws:Write", code, "")
}

fn ensure(holds: bool, fault: impl FnOnce() -> Fault) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(fault()) }
}

/// Moves a resource on by one state. False once it is gone.
fn advance(state: &mut State) -> bool {
    *state = match *state {
        State::Creating | State::Updating => State::Available,
        State::Deleting => State::Deleted,
        State::Deleted => return false,
        steady => steady,
    };
    true
}

pub fn everywhere() -> [ipnet::IpNet; 2] {
    ["0.0.0.0/0", "::/0"].map(|it| it.parse().unwrap())
}

impl Aws {
    pub fn time(&self) -> Timestamp {
        Timestamp::from_second(self.now).unwrap()
    }

    pub fn new_id(&mut self, prefix: &str) -> String {
        let id = format!("{prefix}-{:08}", self.born.len());
        self.born.insert(id.clone(), self.now);
        id
    }

    fn is_listed(&self, id: &str) -> bool {
        self.born
            .get(id)
            .is_none_or(|born| self.now >= born + UNLISTED_FOR)
    }

    pub fn pass_time(&mut self, seconds: i64) {
        self.now += seconds;
        self.file_systems
            .retain(|_, efs| advance(&mut efs.description.state));
        for efs in self.file_systems.values_mut() {
            efs.mount_targets
                .retain_mut(|(target, _)| advance(&mut target.state));
            efs.access_points
                .retain_mut(|found| advance(&mut found.state));
            efs.replication
                .take_if(|replication| replication.status == "DELETING");
        }
    }

    pub fn is_steady(&self) -> bool {
        let is_steady = |efs: &Efs| {
            let parts = efs
                .mount_targets
                .iter()
                .map(|(target, _)| target.state)
                .chain(efs.access_points.iter().map(|found| found.state));
            parts
                .chain([efs.description.state])
                .all(|state| state == State::Available)
                && efs
                    .replication
                    .as_ref()
                    .is_none_or(|found| found.status != "DELETING")
        };
        self.file_systems.values().all(is_steady)
            && self
                .born
                .values()
                .all(|born| self.now >= born + UNLISTED_FOR)
    }

    pub fn group(&self, id: &str) -> Option<&SecurityGroup> {
        self.groups.values().find(|group| group.id == id)
    }

    fn group_mut(&mut self, id: &str) -> Result<&mut SecurityGroup, Fault> {
        self.groups
            .values_mut()
            .find(|group| group.id == id)
            .ok_or_else(|| outdated("InvalidGroup.NotFound"))
    }

    pub fn interfaces(&self, group_id: &str) -> Vec<NetworkInterface> {
        let targets = self
            .file_systems
            .iter()
            .flat_map(|(id, efs)| efs.mount_targets.iter().map(move |target| (id, target)));
        let using = targets.filter(|(_, (_, groups))| groups.contains(group_id));
        let nodes = self
            .node_groups
            .iter()
            .filter(|(_, groups)| groups.iter().any(|it| it == group_id));
        let nodes = nodes.map(|(address, _)| NetworkInterface {
            id: format!("eni-{address}"),
            description: String::new(),
        });
        using
            .map(|(id, (target, _))| NetworkInterface {
                id: format!("eni-{}", target.id),
                description: format!("EFS mount target for {id}"),
            })
            .chain(nodes)
            .collect()
    }

    pub fn read(&self, read: &AwsRead) -> Fact {
        use AwsRead as R;
        let efs = |id: &str| self.file_systems.get(id).filter(|_| self.is_listed(id));
        let listed_group = |group: Option<&SecurityGroup>| {
            Arc::new(group.filter(|group| self.is_listed(&group.id)).cloned())
        };
        match read {
            R::Account {} => Fact::Account(Arc::new(Account {
                id: "111122223333".into(),
                partition: "aws".into(),
            })),
            R::Cluster { .. } => Fact::Cluster(Arc::new(Some(EksCluster {
                vpc_id: VPC.into(),
                security_group_id: Some(CLUSTER_GROUP.into()),
                oidc_issuer: Some("https://issuer".into()),
                ipv6: self.ipv6,
            }))),
            R::Vpc { .. } => Fact::Vpc(Arc::new(Some(self.vpc.clone()))),
            R::VpcDns { .. } => Fact::VpcDns(Arc::new(VpcDns {
                support: true,
                hostnames: true,
            })),
            R::Subnets { .. } => Fact::Subnets(Arc::new(self.subnets.clone())),
            R::GroupsByAddress { addresses, .. } => {
                let mut asked = self.node_groups.clone();
                asked
                    .retain(|address, _| addresses.split(',').any(|it| it.parse() == Ok(*address)));
                Fact::GroupsByAddress(asked.into())
            }
            R::KarpenterGroups { .. } => {
                let tagged = self
                    .groups
                    .values()
                    .filter(|it| it.tags.contains_key("karpenter.sh/discovery"));
                Fact::KarpenterGroups(Arc::new(tagged.map(|it| it.id.clone()).collect()))
            }
            R::AccessPoint { id } => {
                let mut all = self
                    .file_systems
                    .values()
                    .flat_map(|efs| &efs.access_points);
                Fact::AccessPoint(all.find(|it| it.id == *id).cloned().into())
            }
            R::SecurityGroup { id } => Fact::SecurityGroup(listed_group(self.group(id))),
            R::SecurityGroupNamed { name, .. } => {
                Fact::SecurityGroupNamed(listed_group(self.groups.get(name)))
            }
            R::GroupInterfaces { group_id } => {
                Fact::GroupInterfaces(Arc::new(self.interfaces(group_id)))
            }
            R::FileSystem { id } => {
                Fact::FileSystem(Arc::new(efs(id).map(|efs| efs.description.clone())))
            }
            R::FileSystemSearch { cluster, storage } => {
                let token = names::creation_token(cluster, storage);
                let all = self
                    .file_systems
                    .keys()
                    .filter_map(|id| Some(&efs(id)?.description));
                Fact::FileSystemSearch(Arc::new(
                    all.filter(|found| {
                        found.creation_token == token
                            || names::belongs_to_storage(&found.tags, cluster, storage)
                    })
                    .cloned()
                    .collect(),
                ))
            }
            R::MountTargets { file_system_id } => Fact::MountTargets(Arc::new(
                efs(file_system_id)
                    .iter()
                    .flat_map(|efs| &efs.mount_targets)
                    .map(|(target, _)| target.clone())
                    .collect(),
            )),
            R::MountTargetGroups { mount_target_id } => {
                let mut targets = self
                    .file_systems
                    .values()
                    .flat_map(|efs| &efs.mount_targets);
                Fact::MountTargetGroups(Arc::new(
                    targets
                        .find(|(target, _)| target.id == *mount_target_id)
                        .map(|(_, groups)| groups.clone())
                        .unwrap_or_default(),
                ))
            }
            R::Policy { file_system_id } => Fact::Policy(Arc::new(
                efs(file_system_id).and_then(|efs| efs.policy.clone()),
            )),
            R::Lifecycle { file_system_id } => Fact::Lifecycle(Arc::new(
                efs(file_system_id)
                    .map(|efs| efs.lifecycle)
                    .unwrap_or_default(),
            )),
            R::Backup { file_system_id } => {
                Fact::Backup(Arc::new(efs(file_system_id).is_some_and(|efs| efs.backup)))
            }
            R::Replication { file_system_id } => Fact::Replication(Arc::new(
                efs(file_system_id).and_then(|efs| efs.replication.clone()),
            )),
            R::AccessPoints { file_system_id } => Fact::AccessPoints(Arc::new(
                efs(file_system_id)
                    .iter()
                    .flat_map(|efs| &efs.access_points)
                    .filter(|found| self.is_listed(&found.id))
                    .cloned()
                    .collect(),
            )),
            R::OidcProvider { .. } => Fact::OidcProvider(Arc::new(self.provider.clone())),
            R::Role { .. } => Fact::Role(Arc::new(
                self.role
                    .as_ref()
                    .filter(|_| self.is_listed("role"))
                    .map(|(role, _)| role.clone()),
            )),
            R::AttachedPolicies { .. } => Fact::AttachedPolicies(Arc::new(
                self.role
                    .as_ref()
                    .map(|(_, policies)| policies.clone())
                    .unwrap_or_default(),
            )),
            R::InlinePolicies { .. } => Fact::InlinePolicies(Arc::default()),
            R::Association { .. } => Fact::Association(Arc::new(self.association.clone())),
            R::PrefixList { .. } => Fact::PrefixList(Arc::new(everywhere().into())),
            R::NetworkAcls { .. } => {
                let allow = |egress| {
                    everywhere().map(|cidr| AclEntry {
                        number: 100,
                        egress,
                        allows: true,
                        cidr,
                        tcp_ports: Some((0, 65535)),
                    })
                };
                let acl = NetworkAcl {
                    entries: [allow(true), allow(false)].concat(),
                    ..NetworkAcl::default()
                };
                Fact::NetworkAcls(vec![acl].into())
            }
            R::Evaluations { actions, .. } => {
                let is_permitted = self.role.iter().any(|(_, policies)| !policies.is_empty());
                let evaluations = actions.split(',').map(|action| Evaluation {
                    action: action.to_owned(),
                    decision: if is_permitted {
                        Decision::Allowed
                    } else {
                        Decision::NotGranted
                    },
                    missing_keys: Vec::new(),
                });
                Fact::Evaluations(Arc::new(evaluations.collect()))
            }
        }
    }

    fn efs(&mut self, id: &str) -> Result<&mut Efs, Fault> {
        self.file_systems
            .get_mut(id)
            .ok_or_else(|| outdated("FileSystemNotFound"))
    }

    fn available(&mut self, id: &str) -> Result<&mut Efs, Fault> {
        let efs = self.efs(id)?;
        ensure(efs.description.state == State::Available, || {
            outdated("IncorrectFileSystemLifeCycleState")
        })?;
        Ok(efs)
    }

    fn role(&mut self) -> Result<&mut (Role, Vec<String>), Fault> {
        self.role.as_mut().ok_or_else(|| outdated("NoSuchEntity"))
    }

    pub fn tags(&mut self, resource: &Resource) -> Option<&mut Tags> {
        match resource {
            Resource::FileSystem { id } => {
                Some(&mut self.file_systems.get_mut(id)?.description.tags)
            }
            Resource::AccessPoint { file_system_id, id } => {
                let found = self
                    .file_systems
                    .get_mut(file_system_id)?
                    .access_points
                    .iter_mut()
                    .find(|found| found.id == *id)?;
                Some(&mut found.details.as_mut()?.tags)
            }
            Resource::SecurityGroup { id } => Some(&mut self.group_mut(id).ok()?.tags),
            Resource::Role { .. } => Some(&mut self.role.as_mut()?.0.tags),
            Resource::OidcProvider { .. } => Some(&mut self.provider.as_mut()?.tags),
            Resource::Association { .. } => Some(&mut self.association.as_mut()?.tags),
        }
    }

    pub fn apply(&mut self, step: AwsStep) -> Result<(), Fault> {
        use AwsStep as S;
        match step {
            S::CreateFileSystem {
                token,
                performance_mode,
                zone,
                throughput,
                backup,
                tags,
                ..
            } => {
                ensure(
                    self.file_systems
                        .values()
                        .all(|efs| efs.description.creation_token != token),
                    || outdated("FileSystemAlreadyExists"),
                )?;
                let id = self.new_id("fs");
                let arn =
                    format!("arn:aws:elasticfilesystem:eu-west-1:111122223333:file-system/{id}");
                let description = FileSystem {
                    id: id.clone(),
                    arn,
                    creation_token: token,
                    created: self.time(),
                    state: State::Creating,
                    performance_mode,
                    zone,
                    throughput,
                    tags,
                    ..FileSystem::default()
                };
                self.file_systems.insert(
                    id,
                    Efs {
                        description,
                        backup,
                        ..Efs::default()
                    },
                );
            }
            S::DeleteFileSystem { file_system_id } => {
                let efs = self.efs(&file_system_id)?;
                ensure(
                    efs.mount_targets.is_empty() && efs.replication.is_none(),
                    || outdated("FileSystemInUse"),
                )?;
                efs.description.state = State::Deleting;
            }
            S::SetThroughput {
                file_system_id,
                throughput,
            } => {
                let efs = self.available(&file_system_id)?;
                ensure(
                    throughput.mode == ThroughputMode::Elastic
                        || efs.lifecycle.archive_after_days.is_none(),
                    || refused("BadRequest"),
                )?;
                (efs.description.throughput, efs.description.state) = (throughput, State::Updating);
            }
            S::SetLifecycle {
                file_system_id,
                rules,
            } => {
                let efs = self.available(&file_system_id)?;
                ensure(
                    efs.description.throughput.mode == ThroughputMode::Elastic
                        || rules.archive_after_days.is_none(),
                    || refused("BadRequest"),
                )?;
                efs.lifecycle = rules;
            }
            S::SetBackup {
                file_system_id,
                enabled,
            } => self.available(&file_system_id)?.backup = enabled,
            S::PutPolicy {
                file_system_id,
                document,
                ..
            } => {
                // AWS does not always return what it was sent.
                let stored = if self.now % 4 == 0 {
                    document.replace(r#"{"AWS":"*"}"#, r#""*""#)
                } else {
                    document
                };
                self.available(&file_system_id)?.policy = Some(stored)
            }
            S::DeletePolicy { file_system_id } => self.available(&file_system_id)?.policy = None,
            S::CreateReplication {
                file_system_id,
                destination,
            } => {
                ensure(
                    self.available(&file_system_id)?.replication.is_none(),
                    || refused("BadRequest"),
                )?;
                let replica_id = self.new_id("fs-replica");
                self.efs(&file_system_id)?.replication = Some(Replication {
                    replica_id,
                    region: destination.region,
                    status: "ENABLED".into(),
                    ..Replication::default()
                });
            }
            S::DeleteReplication { file_system_id, .. } => self
                .efs(&file_system_id)?
                .replication
                .iter_mut()
                .for_each(|found| found.status = "DELETING".into()),
            S::CreateSecurityGroup {
                vpc_id, name, tags, ..
            } => {
                ensure(!self.groups.contains_key(&name), || {
                    outdated("InvalidGroup.Duplicate")
                })?;
                let id = self.new_id("sg");
                self.groups.insert(
                    name,
                    SecurityGroup {
                        id,
                        vpc_id,
                        tags,
                        ..SecurityGroup::default()
                    },
                );
            }
            S::DeleteSecurityGroup { group_id } => {
                ensure(self.interfaces(&group_id).is_empty(), || {
                    outdated("DependencyViolation")
                })?;
                self.groups.retain(|_, group| group.id != group_id);
            }
            S::AuthorizeIngress { group_id, rules } => {
                ensure(
                    rules.iter().all(
                        |rule| !matches!(&rule.peer, Peer::Group(id) if self.group(id).is_none()),
                    ),
                    || refused("InvalidGroup.NotFound"),
                )?;
                let ingress = &mut self.group_mut(&group_id)?.ingress;
                ensure(rules.iter().all(|rule| !ingress.contains(rule)), || {
                    outdated("InvalidPermission.Duplicate")
                })?;
                ingress.extend(rules);
            }
            S::RevokeIngress { group_id, rules } => self
                .group_mut(&group_id)?
                .ingress
                .retain(|rule| !rules.contains(rule)),
            S::CreateMountTarget {
                file_system_id,
                zone,
                subnet_id,
                ip_address_type,
                group_ids,
            } => {
                ensure(group_ids.iter().all(|id| self.group(id).is_some()), || {
                    outdated("SecurityGroupNotFound")
                })?;
                let subnet = self
                    .subnets
                    .iter()
                    .find(|subnet| subnet.id == subnet_id && subnet.zone == zone);
                assert_eq!(
                    subnet.map(|subnet| subnet.location),
                    Some(SubnetLocation::AvailabilityZone)
                );
                ensure(
                    self.available(&file_system_id)?
                        .mount_targets
                        .iter()
                        .all(|(target, _)| target.zone != zone),
                    || outdated("MountTargetConflict"),
                )?;
                let ipv6 = (ip_address_type != Default::default())
                    .then(|| Ipv4Addr::LOCALHOST.to_ipv6_mapped());
                let (id, ipv4) = (
                    self.new_id("fsmt"),
                    Some(Ipv4Addr::from(0x0a00_ff00 + self.born.len() as u32)),
                );
                let target = MountTarget {
                    id,
                    vpc_id: VPC.into(),
                    zone,
                    subnet_id,
                    ipv4,
                    ipv6,
                    state: State::Creating,
                    status_message: None,
                };
                self.efs(&file_system_id)?
                    .mount_targets
                    .push((target, group_ids));
            }
            S::DeleteMountTarget {
                mount_target_id, ..
            } => self.mount_target(&mount_target_id)?.0.state = State::Deleting,
            S::SetMountTargetGroups {
                mount_target_id,
                group_ids,
            } => {
                ensure(group_ids.iter().all(|id| self.group(id).is_some()), || {
                    outdated("SecurityGroupNotFound")
                })?;
                self.mount_target(&mount_target_id)?.1 = group_ids;
            }
            S::CreateAccessPoint {
                file_system_id,
                token,
                directory,
                tags,
            } => {
                let mut existing = self
                    .available(&file_system_id)?
                    .access_points
                    .iter()
                    .filter_map(|found| found.details.as_ref());
                ensure(
                    existing.all(|details| details.client_token != token),
                    || outdated("AccessPointAlreadyExists"),
                )?;
                let (id, uid, gid) = (
                    self.new_id("fsap"),
                    Some(directory.uid),
                    Some(directory.gid),
                );
                let details = Some(Box::new(AccessPointDetails {
                    arn: format!("arn:{id}"),
                    client_token: token,
                    directory: Some(directory),
                    tags,
                }));
                self.efs(&file_system_id)?.access_points.push(AccessPoint {
                    permissions: Some("700".into()),
                    id,
                    state: State::Creating,
                    uid,
                    gid,
                    path: "/data".into(),
                    details,
                    provisioned: None,
                });
            }
            S::ProvisionAccessPoint {
                file_system_id,
                token,
                directory,
                tags,
            } => {
                let existing = &self.available(&file_system_id)?.access_points;
                if existing.iter().all(|it| !it.was_provisioned_with(&token)) {
                    let id = self.new_id("fsap");
                    let provisioned = Provisioned {
                        client_token: token,
                        cluster: tags[names::CLUSTER_TAG].clone(),
                        storage: tags[names::STORAGE_TAG].clone(),
                    };
                    self.efs(&file_system_id)?.access_points.push(AccessPoint {
                        id,
                        state: State::Creating,
                        uid: Some(directory.uid),
                        gid: Some(directory.gid),
                        provisioned: Some(provisioned.into()),
                        ..AccessPoint::default()
                    });
                }
            }
            S::DeleteAccessPoint {
                file_system_id,
                access_point_id,
            } => {
                self.efs(&file_system_id)?
                    .access_points
                    .iter_mut()
                    .filter(|found| found.id == access_point_id)
                    .for_each(|found| found.state = State::Deleting);
            }
            S::CreateOidcProvider { tags, .. } => {
                ensure(self.provider.is_none(), || outdated("EntityAlreadyExists"))?;
                self.provider = Some(OidcProvider {
                    audiences: vec![names::STS_AUDIENCE.into()],
                    tags,
                });
            }
            S::AddOidcAudience { .. } => self
                .provider
                .iter_mut()
                .for_each(|provider| provider.audiences.push(names::STS_AUDIENCE.into())),
            S::CreateRole {
                name,
                path,
                trust_policy,
                permissions_boundary,
                tags,
            } => {
                ensure(self.role.is_none(), || outdated("EntityAlreadyExists"))?;
                self.born.insert("role".into(), self.now);
                self.role = Some((
                    Role {
                        arn: format!("arn:aws:iam::111122223333:role{path}{name}"),
                        trust_policy,
                        permissions_boundary,
                        tags,
                    },
                    Vec::new(),
                ));
            }
            S::DeleteRole { .. } => {
                ensure(
                    self.role
                        .as_ref()
                        .is_none_or(|(_, policies)| policies.is_empty()),
                    || outdated("DeleteConflict"),
                )?;
                self.role = None;
            }
            S::SetTrustPolicy { trust_policy, .. } => {
                self.role()?.0.trust_policy = trust_policy.replace('"', "%22")
            }
            S::SetPermissionsBoundary { boundary_arn, .. } => {
                self.role()?.0.permissions_boundary = Some(boundary_arn)
            }
            S::AttachPolicy { policy_arn, .. } => self.role()?.1 = vec![policy_arn],
            S::DetachPolicy { .. } => self.role()?.1.clear(),
            S::CreateAssociation { role_arn, tags, .. } => {
                ensure(self.association.is_none(), || {
                    outdated("ResourceInUseException")
                })?;
                self.association = Some(Association {
                    id: self.new_id("a"),
                    arn: "arn:association".into(),
                    role_arn,
                    tags,
                });
            }
            S::DeleteAssociation { association_id, .. } => {
                drop(self.association.take_if(|found| found.id == association_id))
            }
            S::Tag { resource, tags } => self
                .tags(&resource)
                .ok_or_else(|| outdated("NotFound"))?
                .extend(tags),
            S::Untag { resource, keys } => self
                .tags(&resource)
                .ok_or_else(|| outdated("NotFound"))?
                .retain(|key, _| !keys.contains(key)),
        }
        Ok(())
    }

    fn mount_target(&mut self, id: &str) -> Result<&mut (MountTarget, BTreeSet<String>), Fault> {
        let mut targets = self
            .file_systems
            .values_mut()
            .flat_map(|efs| &mut efs.mount_targets);
        targets
            .find(|(target, _)| target.id == id)
            .ok_or_else(|| outdated("MountTargetNotFound"))
    }
}
