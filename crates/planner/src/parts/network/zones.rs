//! The VPC zone by zone, and the choice of a subnet in each.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::IpAddr;

use efs_operator_crd::{IpAddressType, SubnetSelector};

use super::vpc::ClusterVpc;
use crate::model::Observed;
use crate::model::facts::{MountTarget, Node, Subnet, SubnetLocation, Tags};
use crate::model::words::list;
use crate::parts::cluster;
use crate::parts::context::Context;
use crate::parts::part::Part;
use crate::status::Reason;

#[derive(Default)]
pub struct Zone<'a> {
    pub name: String,
    pub nodes: Vec<&'a Node>,
    /// The subnets that the spec allows here.
    pub subnets: Vec<&'a Subnet>,
    pub mount_target: Option<&'a MountTarget>,
}

pub struct Choice<'a> {
    pub subnet: &'a Subnet,
    pub ip_address_type: IpAddressType,
    pub why: String,
}

pub fn survey<'a>(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    vpc: &ClusterVpc<'a>,
    subnets: &'a [Subnet],
    mount_targets: &'a [MountTarget],
) -> Observed<Vec<Zone<'a>>> {
    let selector = &cx.spec.network.subnets;
    let unknown: Vec<&String> = selector
        .ids
        .iter()
        .filter(|id| subnets.iter().all(|subnet| subnet.id != **id))
        .collect();
    if !unknown.is_empty() {
        part.stall(
            Reason::SubnetNotFound,
            format!(
                "The cluster's VPC {} has no subnet {}. Correct network.subnets.ids.",
                vpc.id,
                list(unknown)
            ),
        );
    }

    let mut zones: BTreeMap<String, Zone<'_>> = BTreeMap::new();
    for subnet in subnets.iter().filter(|subnet| allows(selector, subnet)) {
        zones
            .entry(subnet.zone.clone())
            .or_default()
            .subnets
            .push(subnet);
    }
    for node in vpc.nodes.iter() {
        if let Some(zone) = vpc.nodes.zone_of(node)? {
            zones.entry(zone).or_default().nodes.push(node);
        }
    }
    for mount_target in mount_targets {
        zones
            .entry(mount_target.zone.clone())
            .or_default()
            .mount_target = Some(mount_target);
    }
    Ok(zones
        .into_iter()
        .map(|(name, zone)| Zone { name, ..zone })
        .collect())
}

fn allows(selector: &SubnetSelector, subnet: &Subnet) -> bool {
    (selector.ids.is_empty() || selector.ids.contains(&subnet.id))
        && selector
            .match_tags
            .iter()
            .all(|(key, value)| subnet.tags.get(key) == Some(value))
}

/// If no subnet has all of these tags: those that none has, or else all, as they read in a message.
pub fn unmatched_tags(wanted: &Tags, subnets: &[&Subnet]) -> Option<String> {
    let has =
        |subnet: &Subnet, (key, value): (&String, &String)| subnet.tags.get(key) == Some(value);
    let has_all = |subnet: &&Subnet| wanted.iter().all(|tag| has(subnet, tag));
    if wanted.is_empty() || subnets.iter().any(has_all) {
        return None;
    }
    let quote = |(key, value)| format!("\"{key}={value}\"");
    let on_none = wanted
        .iter()
        .filter(|tag| !subnets.iter().any(|it| has(it, *tag)));
    Some(match Vec::from_iter(on_none.map(quote)) {
        tags if tags.is_empty() => list(wanted.iter().map(quote)) + " together",
        tags => list(tags),
    })
}

/// The nodes tell where EKS may not be asked.
pub fn cluster_is_ipv6(cx: &Context<'_>, zones: &[Zone<'_>]) -> bool {
    let by_nodes = zones
        .iter()
        .flat_map(|zone| &zone.nodes)
        .any(|node| node.addresses.first().is_some_and(IpAddr::is_ipv6));
    by_nodes
        || (cx.settings.vpc_id.is_none()
            && cluster::eks(cx.world, cx.settings).is_ok_and(|cluster| cluster.ipv6))
}

impl<'a> Zone<'a> {
    /// The best subnet for a mount target, or why each cannot serve.
    pub fn choose(&self, written: Option<IpAddressType>, ipv6: bool) -> Result<Choice<'a>, String> {
        let holds_node =
            |subnet: &Subnet| self.nodes.iter().any(|node| subnet.holds(&node.addresses));
        let suited = self
            .subnets
            .iter()
            .map(|subnet| (*subnet, address_type(subnet, written, ipv6)));
        let usable = suited
            .clone()
            .filter_map(|(subnet, suits)| Some((subnet, suits.ok()?)));
        let best = usable.max_by_key(|(subnet, type_)| {
            let serves_cluster = !ipv6 || *type_ != IpAddressType::IPv4;
            (
                serves_cluster,
                !subnet.gives_public_addresses,
                holds_node(subnet),
                subnet.free_addresses,
                Reverse(&subnet.id),
            )
        });
        let Some((subnet, ip_address_type)) = best else {
            return Err(list(suited.filter_map(|(subnet, suits)| {
                Some(format!("{} {}", subnet.id, suits.err()?))
            })));
        };
        let why = match (holds_node(subnet), subnet.gives_public_addresses) {
            (true, false) => "holds a node",
            (true, true) => "holds a node, and the zone has no usable private subnet",
            (false, false) => "is the private subnet with the most free addresses",
            (false, true) => {
                "has the most free addresses, and the zone has no usable private subnet"
            }
        };
        Ok(Choice {
            subnet,
            ip_address_type,
            why: format!("{} {why}", subnet.id),
        })
    }
}

fn address_type(
    subnet: &Subnet,
    written: Option<IpAddressType>,
    ipv6: bool,
) -> Result<IpAddressType, &'static str> {
    let has_v4 = subnet.cidrs.iter().any(|cidr| cidr.addr().is_ipv4());
    let has_v6 = subnet.cidrs.iter().any(|cidr| cidr.addr().is_ipv6());
    let type_ = written.unwrap_or(match (ipv6 && has_v6, has_v4) {
        (false, _) => IpAddressType::IPv4,
        (true, true) => IpAddressType::DualStack,
        (true, false) => IpAddressType::IPv6,
    });
    let (needs_v4, needs_v6) = (type_ != IpAddressType::IPv6, type_ != IpAddressType::IPv4);
    match subnet.location {
        SubnetLocation::EdgeZone => {
            Err("is in a Local Zone or Wavelength Zone, where EFS has no mount targets")
        }
        SubnetLocation::Outpost => Err("is on an Outpost, where EFS has no mount targets"),
        _ if needs_v4 && !has_v4 => Err("has no IPv4 range"),
        _ if needs_v6 && !has_v6 => Err("has no IPv6 range"),
        _ if needs_v4 && subnet.free_addresses == 0 => Err("has no free address"),
        SubnetLocation::AvailabilityZone => Ok(type_),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tags_that_match_nothing_are_quoted() {
        let tags = |pairs: &[(&str, &str)]| {
            Tags::from_iter(
                pairs
                    .iter()
                    .map(|(key, value)| (key.to_string(), value.to_string())),
            )
        };
        let subnets = [("tier", "private"), ("team", "data")].map(|tag| Subnet {
            tags: tags(&[tag]),
            ..Default::default()
        });
        for (wanted, expected) in [
            (&[][..], None),
            (&[("tier", "private")], None),
            (
                &[("tier", "Private"), ("team", "data")],
                Some(r#""tier=Private""#),
            ),
            (
                &[("tier", "private"), ("team", "data")],
                Some(r#""team=data" and "tier=private" together"#),
            ),
        ] {
            let quoted = unmatched_tags(&tags(wanted), &subnets.each_ref());
            assert_eq!(quoted.as_deref(), expected);
        }
    }

    #[test]
    fn a_private_subnet_comes_first_then_one_with_a_node_then_the_roomiest() {
        let node = Node {
            addresses: vec!["10.0.0.7".parse().unwrap()],
            ..Default::default()
        };
        // Whether each is public, and its free addresses. The first holds the node.
        for (subnets, expected) in [
            ([(false, 5), (false, 9)], Ok("subnet-0")),
            ([(true, 9), (false, 5)], Ok("subnet-1")),
            ([(true, 5), (true, 9)], Ok("subnet-0")),
            ([(false, 0), (true, 9)], Ok("subnet-1")),
            (
                [(false, 0), (true, 0)],
                Err("subnet-0 has no free address and subnet-1 has no free address"),
            ),
        ] {
            let subnet = |(index, (gives_public_addresses, free_addresses))| Subnet {
                id: format!("subnet-{index}"),
                cidrs: vec![format!("10.0.{index}.0/24").parse().unwrap()],
                gives_public_addresses,
                free_addresses,
                ..Default::default()
            };
            let all: Vec<Subnet> = subnets.into_iter().enumerate().map(subnet).collect();
            let zone = Zone {
                subnets: all.iter().collect(),
                nodes: vec![&node],
                ..Default::default()
            };
            let chosen = zone.choose(None, false).map(|it| it.subnet.id.as_str());
            assert_eq!(chosen, expected.map_err(str::to_owned), "{subnets:?}");
        }
    }
}
