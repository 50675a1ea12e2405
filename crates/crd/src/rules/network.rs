use schemars::Schema;

use super::{has_entries, is_set, require, text, value_or};

const ALLOW_LISTS: [&str; 3] = ["cidrs", "securityGroupIds", "prefixListIds"];

pub(crate) fn cidr(schema: &mut Schema) {
    text("ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255/128".len())(schema);
    require(
        schema,
        "isCIDR(self)",
        "write a range such as 10.0.0.0/16 or 2001:db8::/56; one IPv4 address ends in /32",
    );
}

pub(crate) fn one_source_of_groups(schema: &mut Schema) {
    let switches =
        ["allow.nodes", "allow.vpc", "allow.clusterSecurityGroup"].map(|path| is_set("self", path));
    let lists = ALLOW_LISTS.map(|list| has_entries(&format!("allow.{list}")));
    require(
        schema,
        &format!(
            "!{} || !({} || {})",
            has_entries("securityGroupIds"),
            switches.join(" || "),
            lists.join(" || "),
        ),
        "remove allow or securityGroupIds: allow sets the rules of the operator's own group, and \
         securityGroupIds replaces that group. To admit a group's members, write allow.securityGroupIds",
    );
}

pub(crate) fn admits_somebody(schema: &mut Schema) {
    require(
        schema,
        &format!(
            "{} || {} || {} || {}",
            value_or("self", "nodes", "!has(self.vpc)"),
            value_or("self", "vpc", "false"),
            value_or("self", "clusterSecurityGroup", "false"),
            ALLOW_LISTS.map(has_entries).join(" || "),
        ),
        "this admits nobody: write nodes: true, vpc: true, clusterSecurityGroup: true, cidrs, \
         securityGroupIds or prefixListIds",
    );
}
