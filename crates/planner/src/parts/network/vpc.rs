//! The cluster's VPC, with its nodes.

use crate::model::facts::Vpc;
use crate::mounts::Nodes;

/// The cluster's VPC, and the nodes in it.
pub struct ClusterVpc<'a> {
    pub id: &'a str,
    pub vpc: &'a Vpc,
    pub nodes: &'a Nodes<'a>,
}
