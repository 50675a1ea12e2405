//! The VPC, its subnets and its network interfaces, all of which are only read.

use std::collections::BTreeMap;
use std::net::IpAddr;

use aws_sdk_ec2::types as sdk;
use efs_operator_planner::model::Observed;
use efs_operator_planner::model::facts::{NetworkInterface, Subnet, SubnetLocation, Vpc, VpcDns};
use ipnet::IpNet;

use crate::aws::{Aws, tags};

pub const PAGE: i32 = 1000;
/// What EC2 takes in all the filters of one call.
const FILTER_VALUES: usize = 200;

impl Aws {
    pub async fn vpc(&self, id: &str) -> Observed<Option<Vpc>> {
        let operation = "DescribeVpcs";
        let reply = self.ec2.find(operation, &["InvalidVpcID.NotFound"], |ec2| {
            ec2.describe_vpcs().vpc_ids(id).send()
        });
        let Some(reply) = reply.await? else {
            return Ok(None);
        };
        let vpc = reply
            .vpcs()
            .first()
            .ok_or_else(|| self.ec2.unreadable(operation))?;
        let is_associated = |state: Option<&sdk::VpcCidrBlockState>| {
            state.and_then(|state| state.state()) == Some(&sdk::VpcCidrBlockStateCode::Associated)
        };
        let ipv4 = (vpc.cidr_block_association_set().iter())
            .filter(|range| is_associated(range.cidr_block_state()))
            .map(|range| range.cidr_block());
        let ipv6 = (vpc.ipv6_cidr_block_association_set().iter())
            .filter(|range| is_associated(range.ipv6_cidr_block_state()))
            .map(|range| range.ipv6_cidr_block());
        Ok(Some(Vpc {
            cidrs: cidrs([vpc.cidr_block()].into_iter().chain(ipv4).chain(ipv6)),
        }))
    }

    pub async fn vpc_dns(&self, vpc_id: &str) -> Observed<VpcDns> {
        let (support, hostnames) = tokio::join!(
            self.vpc_attribute(vpc_id, sdk::VpcAttributeName::EnableDnsSupport),
            self.vpc_attribute(vpc_id, sdk::VpcAttributeName::EnableDnsHostnames),
        );
        Ok(VpcDns {
            support: support?,
            hostnames: hostnames?,
        })
    }

    async fn vpc_attribute(&self, vpc_id: &str, name: sdk::VpcAttributeName) -> Observed<bool> {
        let operation = "DescribeVpcAttribute";
        let reply = self.ec2.call(operation, |ec2| {
            ec2.describe_vpc_attribute()
                .vpc_id(vpc_id)
                .attribute(name.clone())
                .send()
        });
        let reply = reply.await?;
        let attribute = match name {
            sdk::VpcAttributeName::EnableDnsSupport => reply.enable_dns_support,
            _ => reply.enable_dns_hostnames,
        };
        attribute
            .and_then(|attribute| attribute.value)
            .ok_or_else(|| self.ec2.unreadable(operation))
    }

    pub async fn subnets(&self, vpc_id: &str) -> Observed<Vec<Subnet>> {
        let listed = self.ec2.list(
            "DescribeSubnets",
            &[],
            |ec2, token| {
                ec2.describe_subnets()
                    .filters(filter("vpc-id", vpc_id))
                    .max_results(PAGE)
                    .set_next_token(token)
                    .send()
            },
            |page| {
                (
                    page.subnets.into_iter().flatten().map(subnet).collect(),
                    page.next_token,
                )
            },
        );
        let mut subnets = listed.await?;
        subnets.sort_by(|a, b| a.id.cmp(&b.id));

        let mut zones = self.zones.lock().await;
        if subnets
            .iter()
            .any(|subnet| !zones.contains_key(&subnet.zone))
        {
            *zones = self.zone_kinds().await?;
        }
        for subnet in &mut subnets {
            if subnet.location != SubnetLocation::Outpost {
                subnet.location = zones.get(&subnet.zone).copied().unwrap_or_default();
            }
        }
        Ok(subnets)
    }

    async fn zone_kinds(&self) -> Observed<BTreeMap<String, SubnetLocation>> {
        let reply = self.ec2.call("DescribeAvailabilityZones", |ec2| {
            ec2.describe_availability_zones()
                .all_availability_zones(true)
                .send()
        });
        let zones = reply.await?.availability_zones.into_iter().flatten();
        let kinds = zones.filter_map(|zone| {
            let kind = match zone.zone_type() {
                None | Some("availability-zone") => SubnetLocation::AvailabilityZone,
                Some(_) => SubnetLocation::EdgeZone,
            };
            Some((zone.zone_name?, kind))
        });
        Ok(kinds.collect())
    }

    pub async fn groups_by_address(
        &self,
        vpc_id: &str,
        addresses: &str,
    ) -> Observed<BTreeMap<IpAddr, Vec<String>>> {
        let addresses = addresses
            .split(',')
            .filter(|it| !it.is_empty())
            .map(str::to_owned);
        let (ipv6, ipv4): (Vec<_>, Vec<_>) = addresses.partition(|it| it.contains(':'));
        let mut found = BTreeMap::new();
        for (name, addresses) in [
            ("addresses.private-ip-address", ipv4),
            ("ipv6-addresses.ipv6-address", ipv6),
        ] {
            // The VPC's id takes one of the values.
            for some in addresses.chunks(FILTER_VALUES - 1) {
                let by_address = sdk::Filter::builder()
                    .name(name)
                    .set_values(Some(some.to_vec()));
                let filters = vec![filter("vpc-id", vpc_id), by_address.build()];
                let listed = self.interfaces(filters, groups_of_each_address).await?;
                found.extend(
                    listed
                        .into_iter()
                        .filter(|(address, _)| some.contains(&address.to_string())),
                );
            }
        }
        Ok(found)
    }

    pub async fn group_interfaces(&self, group_id: &str) -> Observed<Vec<NetworkInterface>> {
        let listed = self.interfaces(vec![filter("group-id", group_id)], |interface| {
            vec![NetworkInterface {
                id: interface.network_interface_id.unwrap_or_default(),
                description: interface.description.unwrap_or_default(),
            }]
        });
        let mut interfaces = listed.await?;
        interfaces.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(interfaces)
    }

    /// A VPC may have thousands, so each page is cut down by `keep` before the next is read.
    async fn interfaces<T>(
        &self,
        filters: Vec<sdk::Filter>,
        keep: fn(sdk::NetworkInterface) -> Vec<T>,
    ) -> Observed<Vec<T>> {
        let listed = self.ec2.list(
            "DescribeNetworkInterfaces",
            &[],
            |ec2, token| {
                ec2.describe_network_interfaces()
                    .set_filters(Some(filters.clone()))
                    // Or those of Auto Mode's nodes may be hidden.
                    .include_managed_resources(true)
                    .max_results(PAGE)
                    .set_next_token(token)
                    .send()
            },
            |page| {
                let interfaces = page.network_interfaces.into_iter().flatten();
                (interfaces.flat_map(keep).collect(), page.next_token)
            },
        );
        listed.await
    }
}

fn groups_of_each_address(interface: sdk::NetworkInterface) -> Vec<(IpAddr, Vec<String>)> {
    let mut groups = Vec::from_iter(
        interface
            .groups()
            .iter()
            .filter_map(|it| it.group_id.clone()),
    );
    groups.sort();
    let ipv4 = interface
        .private_ip_addresses()
        .iter()
        .map(|it| it.private_ip_address());
    let ipv6 = interface
        .ipv6_addresses()
        .iter()
        .map(|it| it.ipv6_address());
    (ipv4.chain(ipv6))
        .filter_map(|address| Some((address?.parse().ok()?, groups.clone())))
        .collect()
}

pub fn filter(name: &str, value: &str) -> sdk::Filter {
    let literal = value
        .replace('\\', r"\\")
        .replace('*', r"\*")
        .replace('?', r"\?");
    sdk::Filter::builder().name(name).values(literal).build()
}

fn cidrs<'a>(texts: impl Iterator<Item = Option<&'a str>>) -> Vec<IpNet> {
    let mut cidrs: Vec<IpNet> = texts.filter_map(|text| text?.parse().ok()).collect();
    cidrs.sort();
    cidrs.dedup();
    cidrs
}

fn subnet(described: sdk::Subnet) -> Subnet {
    let ipv6 = (described.ipv6_cidr_block_association_set().iter())
        .filter(|range| {
            let state = range
                .ipv6_cidr_block_state()
                .and_then(|state| state.state());
            state == Some(&sdk::SubnetCidrBlockStateCode::Associated)
        })
        .map(|range| range.ipv6_cidr_block());
    Subnet {
        cidrs: cidrs(ipv6.chain([described.cidr_block()])),
        location: match described.outpost_arn() {
            None | Some("") => SubnetLocation::AvailabilityZone,
            Some(_) => SubnetLocation::Outpost,
        },
        id: described.subnet_id.unwrap_or_default(),
        zone: described.availability_zone.unwrap_or_default(),
        free_addresses: (described.available_ip_address_count)
            .map_or(0, |count| count.try_into().unwrap_or(0)),
        gives_public_addresses: described.map_public_ip_on_launch.unwrap_or(false),
        tags: tags::from_ec2(described.tags),
    }
}
