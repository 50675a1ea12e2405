//! AWS resources, cut down to what decisions need.

use std::collections::BTreeSet;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use efs_operator_crd::{IpAddressType, PerformanceMode, ThroughputMode};
use ipnet::IpNet;
use jiff::Timestamp;
use serde::Serialize;

use super::Tags;
use crate::model::names::{self, NFS_PORT, STS_AUDIENCE};

#[derive(Clone, Debug, PartialEq)]
pub struct Account {
    pub id: String,
    pub partition: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EksCluster {
    pub vpc_id: String,
    pub security_group_id: Option<String>,
    /// With its `https://`.
    pub oidc_issuer: Option<String>,
    pub ipv6: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Vpc {
    /// Every associated range: primary, secondary and IPv6.
    pub cidrs: Vec<IpNet>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VpcDns {
    pub support: bool,
    pub hostnames: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subnet {
    pub id: String,
    pub zone: String,
    pub location: SubnetLocation,
    /// IPv4 and IPv6.
    pub cidrs: Vec<IpNet>,
    pub free_addresses: u32,
    pub gives_public_addresses: bool,
    pub tags: Tags,
}

impl Subnet {
    pub fn holds(&self, addresses: &[IpAddr]) -> bool {
        let mut addresses = addresses.iter();
        addresses.any(|address| self.cidrs.iter().any(|cidr| cidr.contains(address)))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SubnetLocation {
    #[default]
    AvailabilityZone,
    /// A Local Zone or a Wavelength Zone.
    EdgeZone,
    Outpost,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SecurityGroup {
    pub id: String,
    pub vpc_id: String,
    pub ingress: BTreeSet<Rule>,
    pub egress: BTreeSet<Rule>,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Rule {
    /// As EC2 spells it: `tcp`, `udp`, a number, or `-1` for all.
    pub protocol: String,
    pub ports: Option<(i32, i32)>,
    pub peer: Peer,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Peer {
    Cidr(IpNet),
    Group(String),
    PrefixList(String),
}

impl Rule {
    pub fn nfs(peer: Peer) -> Self {
        Self {
            protocol: "tcp".to_owned(),
            ports: Some((NFS_PORT, NFS_PORT)),
            peer,
        }
    }

    pub fn is_for_everyone(&self) -> bool {
        matches!(self.peer, Peer::Cidr(cidr) if cidr.prefix_len() == 0)
    }

    pub fn covers_nfs(&self) -> bool {
        match self.protocol.as_str() {
            "-1" => true,
            "tcp" | "6" => self
                .ports
                .is_some_and(|(from, to)| (from..=to).contains(&NFS_PORT)),
            _ => false,
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.protocol.as_str(), self.ports) {
            ("-1", _) => write!(f, "all traffic"),
            (protocol, None) => write!(f, "protocol {protocol}"),
            (protocol, Some((from, to))) if from == to => write!(f, "{protocol} {from}"),
            (protocol, Some((from, to))) => write!(f, "{protocol} {from}-{to}"),
        }?;
        write!(f, " from {}", self.peer)
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cidr(cidr) => cidr.fmt(f),
            Self::Group(id) | Self::PrefixList(id) => f.write_str(id),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NetworkInterface {
    pub id: String,
    pub description: String,
}

impl NetworkInterface {
    /// The file system whose mount target it is. AWS documents the second of these descriptions,
    /// and is reported to write the first.
    pub fn file_system_id(&self) -> Option<&str> {
        match self.description.split(' ').collect::<Vec<_>>()[..] {
            ["EFS", "mount", "target", "for", id, ..]
            | ["Mount", "target", _, "for", "file", "system", id] => Some(id),
            _ => None,
        }
    }
}

/// The states that file systems, mount targets and access points share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    Creating,
    #[default]
    Available,
    Updating,
    Deleting,
    Deleted,
    Error,
}

impl State {
    pub fn is_usable(self) -> bool {
        matches!(self, Self::Available | Self::Updating)
    }

    pub fn is_going(self) -> bool {
        matches!(self, Self::Deleting | Self::Deleted)
    }

    /// AWS refuses to delete what it is creating, changing or deleting.
    pub fn is_busy(self) -> bool {
        !matches!(self, Self::Available | Self::Error)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Creating => "creating",
            Self::Available => "available",
            Self::Updating => "updating",
            Self::Deleting => "deleting",
            Self::Deleted => "deleted",
            Self::Error => "error",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileSystem {
    pub id: String,
    pub arn: String,
    pub creation_token: String,
    pub created: Timestamp,
    pub state: State,
    pub kms_key_arn: Option<String>,
    pub performance_mode: PerformanceMode,
    /// Set on One Zone storage.
    pub zone: Option<String>,
    pub throughput: ThroughputSetting,
    /// A replication writes to it, and so nothing else can.
    pub is_replica: bool,
    pub size_bytes: u64,
    pub tags: Tags,
}

impl FileSystem {
    pub fn is_restoring(&self) -> bool {
        self.tags.contains_key(names::RESTORING_TAG)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ThroughputSetting {
    pub mode: ThroughputMode,
    /// Only in provisioned mode.
    pub provisioned_mibps: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LifecycleRules {
    pub infrequent_access_after_days: Option<u32>,
    pub archive_after_days: Option<u32>,
    pub primary_on_access: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Replication {
    pub replica_id: String,
    pub region: String,
    /// As AWS spells it: `ENABLING`, `ENABLED`, `PAUSING`, `PAUSED`, `DELETING` or `ERROR`.
    pub status: String,
    /// Why it is paused or has failed, in AWS's words.
    pub status_message: Option<String>,
    /// The replica has all that was written before this. It moves all the time, so no status may hold it.
    pub last_replicated: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MountTarget {
    pub id: String,
    pub vpc_id: String,
    pub zone: String,
    pub subnet_id: String,
    pub ipv4: Option<Ipv4Addr>,
    pub ipv6: Option<Ipv6Addr>,
    pub state: State,
    /// Why it has failed, in AWS's words.
    pub status_message: Option<String>,
}

impl MountTarget {
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.ipv4
            .map(IpAddr::V4)
            .into_iter()
            .chain(self.ipv6.map(IpAddr::V6))
    }

    /// AWS does not return it, but the addresses tell.
    pub fn ip_address_type(&self) -> IpAddressType {
        match (self.ipv4, self.ipv6) {
            (_, None) => IpAddressType::IPv4,
            (Some(_), Some(_)) => IpAddressType::DualStack,
            (None, Some(_)) => IpAddressType::IPv6,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AccessPoint {
    pub id: String,
    pub state: State,
    /// Both are `None` if it forces no user on its clients.
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    /// Its directory, as it was written.
    pub path: Box<str>,
    /// The mode with which it creates that. With `None`, it is there only if someone made it.
    pub permissions: Option<Box<str>>,
    /// Left out for those that were made for claims, as there may be thousands.
    pub details: Option<Box<AccessPointDetails>>,
    /// Set if an operator, of whichever cluster, made it for a claim.
    pub provisioned: Option<Box<Provisioned>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Provisioned {
    pub client_token: String,
    /// Its tags of these names, or empty.
    pub cluster: String,
    pub storage: String,
}

impl AccessPoint {
    /// Whether its clients can be root, and so need `ClientRootAccess`.
    pub fn admits_root(&self) -> bool {
        [self.uid, self.gid].iter().any(|id| id.unwrap_or(0) == 0)
    }

    pub fn is_at_root(&self) -> bool {
        self.path.starts_with('/') && self.path.trim_matches('/').is_empty()
    }

    /// Whether a command, of whichever cluster, made it for a Job.
    pub fn is_temporary(&self) -> bool {
        (self.details.iter()).any(|it| names::is_temporary(&it.client_token))
    }

    pub fn was_provisioned_with(&self, token: &str) -> bool {
        (self.provisioned.iter()).any(|it| it.client_token == token)
    }

    pub fn directory(&self) -> Option<&Directory> {
        self.details.as_ref()?.directory.as_ref()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AccessPointDetails {
    pub arn: String,
    pub client_token: String,
    /// `None` if it forces no user, or creates no directory, or one with another owner.
    pub directory: Option<Directory>,
    pub tags: Tags,
}

/// An access point's root, with the user who both owns it and does all I/O in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Directory {
    pub path: String,
    pub uid: u32,
    pub gid: u32,
    pub secondary_gids: BTreeSet<u32>,
    pub permissions: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct OidcProvider {
    pub audiences: Vec<String>,
    pub tags: Tags,
}

impl OidcProvider {
    pub fn has_sts_audience(&self) -> bool {
        self.audiences.iter().any(|it| it == STS_AUDIENCE)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Role {
    pub arn: String,
    /// As IAM returns it, percent-encoded or not.
    pub trust_policy: String,
    pub permissions_boundary: Option<String>,
    pub tags: Tags,
}

/// An EKS Pod Identity association.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Association {
    pub id: String,
    pub arn: String,
    pub role_arn: String,
    pub tags: Tags,
}
