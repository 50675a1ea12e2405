//! A security group's rules. EC2 bundles them by protocol and ports; the planner has one for each peer.

use std::collections::BTreeSet;

use aws_sdk_ec2::types as sdk;
use efs_operator_planner::model::facts::{Peer, Rule};
use efs_operator_planner::model::{Fault, FaultKind};
use ipnet::IpNet;

use crate::aws::Aws;

impl Aws {
    pub async fn authorize_ingress(&self, id: &str, rules: &[Rule]) -> Result<(), Fault> {
        let reply = self.ec2.call("AuthorizeSecurityGroupIngress", |ec2| {
            ec2.authorize_security_group_ingress()
                .group_id(id)
                .set_ip_permissions(Some(rules.iter().map(permission).collect()))
                .send()
        });
        reply.await.map(drop).map_err(|mut fault| {
            // The same code refuses a rule's unknown group, and this group while it is too new to see.
            if fault.code == NO_GROUP && fault.message.contains(id) {
                fault.kind = FaultKind::Outdated;
            }
            fault
        })
    }

    /// EC2 revokes only an exact match, and a [`Rule`] holds neither the account of a peer's group
    /// nor a range's spelling. So the rules are read, and sent back as EC2 gave them.
    pub async fn revoke_ingress(&self, id: &str, rules: &[Rule]) -> Result<(), Fault> {
        let group = self.describe_group(id).await?;
        let permissions: Vec<_> = (group.iter())
            .flat_map(|group| group.ip_permissions())
            .flat_map(split)
            .filter_map(|(rule, exact)| rules.contains(&rule).then_some(exact))
            .collect();
        if permissions.is_empty() {
            let action = "ec2:RevokeSecurityGroupIngress";
            return Err(Fault::new(
                FaultKind::Outdated,
                action,
                "",
                "the rules are gone already",
            ));
        }
        let reply = self.ec2.call("RevokeSecurityGroupIngress", |ec2| {
            ec2.revoke_security_group_ingress()
                .group_id(id)
                .set_ip_permissions(Some(permissions.clone()))
                .send()
        });
        reply.await.map(drop)
    }
}

pub fn rules(permissions: &[sdk::IpPermission]) -> BTreeSet<Rule> {
    let split = permissions.iter().flat_map(split);
    split.map(|(rule, _)| rule).collect()
}

/// One rule for each peer, beside the permission that names it alone.
fn split(permission: &sdk::IpPermission) -> Vec<(Rule, sdk::IpPermission)> {
    let protocol = permission.ip_protocol().unwrap_or("-1");
    let ports = permission.from_port.zip(permission.to_port);
    let ports = ports.filter(|_| protocol != "-1");
    let bare = || without_peer(protocol, ports);
    let cidr = |text: Option<&str>| Some(Peer::Cidr(text?.parse::<IpNet>().ok()?.trunc()));
    let ipv4 = (permission.ip_ranges().iter())
        .map(|range| (cidr(range.cidr_ip()), bare().ip_ranges(range.clone())));
    let ipv6 = (permission.ipv6_ranges().iter())
        .map(|range| (cidr(range.cidr_ipv6()), bare().ipv6_ranges(range.clone())));
    let lists = permission.prefix_list_ids().iter().map(|list| {
        let peer = list.prefix_list_id.clone().map(Peer::PrefixList);
        (peer, bare().prefix_list_ids(list.clone()))
    });
    let groups = permission.user_id_group_pairs().iter().map(|pair| {
        let exact = sdk::UserIdGroupPair::builder()
            .set_group_id(pair.group_id.clone())
            .set_user_id(pair.user_id.clone());
        let peer = pair.group_id.clone().map(Peer::Group);
        (peer, bare().user_id_group_pairs(exact.build()))
    });
    let rule = |peer| Rule {
        protocol: protocol.to_owned(),
        ports,
        peer,
    };
    (ipv4.chain(ipv6).chain(lists).chain(groups))
        .filter_map(|(peer, exact)| Some((rule(peer?), exact.build())))
        .collect()
}

fn permission(rule: &Rule) -> sdk::IpPermission {
    let bare = without_peer(&rule.protocol, rule.ports);
    let whole = match &rule.peer {
        Peer::Cidr(IpNet::V4(cidr)) => {
            bare.ip_ranges(sdk::IpRange::builder().cidr_ip(cidr.to_string()).build())
        }
        Peer::Cidr(IpNet::V6(cidr)) => bare.ipv6_ranges(
            sdk::Ipv6Range::builder()
                .cidr_ipv6(cidr.to_string())
                .build(),
        ),
        Peer::Group(id) => {
            bare.user_id_group_pairs(sdk::UserIdGroupPair::builder().group_id(id).build())
        }
        Peer::PrefixList(id) => {
            bare.prefix_list_ids(sdk::PrefixListId::builder().prefix_list_id(id).build())
        }
    };
    whole.build()
}

fn without_peer(protocol: &str, ports: Option<(i32, i32)>) -> sdk::builders::IpPermissionBuilder {
    let (from, to) = ports.unzip();
    sdk::IpPermission::builder()
        .ip_protocol(protocol)
        .set_from_port(from)
        .set_to_port(to)
}

pub const NO_GROUP: &str = "InvalidGroup.NotFound";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_rule_reads_back_as_written() {
        let rule = |protocol: &str, ports, peer| Rule {
            protocol: protocol.to_owned(),
            ports,
            peer,
        };
        let rules = [
            Rule::nfs(Peer::Cidr("10.0.0.0/16".parse().unwrap())),
            rule("-1", None, Peer::Cidr("::/0".parse().unwrap())),
            rule("icmp", Some((8, -1)), Peer::PrefixList("pl-1".to_owned())),
            rule("50", None, Peer::Group("sg-1".to_owned())),
        ];
        let written: Vec<_> = rules.iter().map(permission).collect();
        let (read, exact): (Vec<_>, Vec<_>) = written.iter().flat_map(split).unzip();
        assert_eq!(read, rules);
        assert_eq!(exact, written);
    }

    #[test]
    fn a_foreign_rule_is_revoked_alone_and_as_ec2_spells_it() {
        let pair = sdk::UserIdGroupPair::builder()
            .group_id("sg-1")
            .user_id("210987654321")
            .build();
        let range = sdk::IpRange::builder().cidr_ip("10.0.0.5/16").build();
        let nfs = || without_peer("tcp", Some((2049, 2049)));
        let both = nfs()
            .ip_ranges(range.clone())
            .user_id_group_pairs(pair.clone());
        let expected = [
            (
                Rule::nfs(Peer::Cidr("10.0.0.0/16".parse().unwrap())),
                nfs().ip_ranges(range).build(),
            ),
            (
                Rule::nfs(Peer::Group("sg-1".to_owned())),
                nfs().user_id_group_pairs(pair).build(),
            ),
        ];
        assert_eq!(split(&both.build()), expected);
    }
}
