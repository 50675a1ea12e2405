//! How a volume is mounted, as its handle, attributes and mount options decide.

use std::net::IpAddr;

use super::options::{has_option, option_value};
use crate::model::facts::{Volume, VolumeSource};

/// Stands for an access point that is still to be made, which no policy can name.
const FUTURE_ACCESS_POINT: &str = "fsap-00000000000000000";

#[derive(Clone, Debug, PartialEq)]
pub struct Mount {
    pub client: Client,
    pub route: Route,
    pub writes: bool,
}

/// A mount as the file system's policy sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Client {
    pub access_point: Option<String>,
    pub tls: bool,
    /// It signs as the node plugin's role. Otherwise it is anonymous.
    pub iam: bool,
}

/// Which mount target a mount goes to.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    /// By the file system's name, which leads to the node's own zone.
    #[default]
    OwnZone,
    Zone(String),
    Address(String),
}

impl Mount {
    pub fn of(volume: &Volume) -> Self {
        let mut mount = Self::through(volume.source.access_point_id(), &volume.mount_options);
        mount.writes &= !volume.read_only;
        mount.client.tls = mount.client.access_point.is_some() || !volume.declines_tls;
        // The option beats the attribute.
        if let Some(address) = &volume.mount_target_ip
            && !matches!(mount.route, Route::Address(_))
        {
            mount.route = Route::Address(address.clone());
        }
        match &volume.source {
            VolumeSource::Nfs { .. } => Self {
                client: Client::default(),
                route: Route::of_nfs(&volume.source),
                ..mount
            },
            _ => mount,
        }
    }

    /// Of a volume that a class is yet to provision.
    pub fn of_class(options: &[String]) -> Self {
        Self::through(Some(FUTURE_ACCESS_POINT), options)
    }

    pub fn through(access_point: Option<&str>, options: &[String]) -> Self {
        let address = option_value(options, "mounttargetip").map(Route::Address);
        let zone = option_value(options, "az").map(Route::Zone);
        Self {
            client: Client {
                access_point: access_point.map(str::to_owned),
                tls: true,
                iam: has_option(options, "iam"),
            },
            route: address.or(zone).unwrap_or_default(),
            writes: !has_option(options, "ro"),
        }
    }
}

impl Route {
    /// From a server such as `10.0.0.5`, `fs-1.efs.…` or `eu-west-1a.fs-1.efs.…`.
    pub fn of_nfs(source: &VolumeSource) -> Self {
        let (VolumeSource::Nfs { server }, Some(target)) = (source, source.target()) else {
            return Self::OwnZone;
        };
        match server.split_once(".fs-") {
            Some((zone, _)) => Self::Zone(zone.to_owned()),
            None if target.starts_with("fs-") => Self::OwnZone,
            None => Self::Address(target.to_owned()),
        }
    }

    pub fn needs_dns(&self) -> bool {
        !matches!(self, Self::Address(_))
    }

    /// Whether it takes a node of `node_zone` to the mount target with this zone and these addresses.
    pub fn leads_to(&self, node_zone: Option<&str>, zone: &str, addresses: &[IpAddr]) -> bool {
        match self {
            Self::OwnZone => node_zone == Some(zone),
            Self::Zone(named) => named == zone,
            Self::Address(named) => named.parse().is_ok_and(|it| addresses.contains(&it)),
        }
    }
}
