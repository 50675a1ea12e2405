//! Nodes, each with a network interface in the simulated VPC.

use anyhow::{Context, Result};
use ipnet::Ipv6Net;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Sandbox;
use crate::aws::{REGION, Subnet};

pub(crate) const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
pub(crate) const COMPUTE_TYPE_LABEL: &str = "eks.amazonaws.com/compute-type";
/// The annotation with the id of the node's network interface.
const INTERFACE_ANNOTATION: &str = "sandbox/network-interface";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compute {
    Ec2,
    Fargate,
    /// EKS manages its interface, which listings then hide.
    AutoMode,
}

pub(crate) fn is_fargate(node: &Node) -> bool {
    node.labels()
        .get(COMPUTE_TYPE_LABEL)
        .is_some_and(|it| it == "fargate")
}

impl Sandbox {
    /// A node in each of the cluster's subnets: `node-a`, `node-b` and `node-c`.
    pub async fn add_nodes(&self, compute: Compute) -> Result<()> {
        for subnet in &self.cluster().subnets {
            let name = format!("node-{}", subnet.zone.trim_start_matches(REGION));
            self.add_node(&name, subnet, compute).await?;
        }
        Ok(())
    }

    /// A ready node whose interface carries the cluster's security group.
    pub async fn add_node(&self, name: &str, subnet: &Subnet, compute: Compute) -> Result<Node> {
        let groups = [self.cluster().cluster_security_group_id.as_str()];
        self.add_node_in(name, subnet, compute, &groups).await
    }

    /// A ready node whose interface carries just these security groups.
    pub async fn add_node_in(
        &self,
        name: &str,
        subnet: &Subnet,
        compute: Compute,
        groups: &[&str],
    ) -> Result<Node> {
        let mut request = json!({"SubnetId": subnet.id, "Groups": groups});
        let mut ipv6_address = None;
        if self.is_ipv6() {
            let range: Ipv6Net = subnet
                .ipv6_cidr
                .as_ref()
                .context("the subnet lacks IPv6")?
                .parse()?;
            let host = u128::from(fastrand::u64(1 << 32..));
            ipv6_address =
                Some(std::net::Ipv6Addr::from(range.network().to_bits() | host).to_string());
            request["Ipv6Addresses"] = json!([{"Ipv6Address": ipv6_address}]);
        }
        let reply = self
            .aws()
            .call("ec2", "CreateNetworkInterface", request)
            .await?;
        let interface = &reply["NetworkInterface"];
        let address =
            ipv6_address.map_or_else(|| String::deserialize(&interface["PrivateIpAddress"]), Ok)?;

        let mut labels = json!({
            "kubernetes.io/hostname": name,
            "kubernetes.io/os": "linux",
            "topology.kubernetes.io/region": REGION,
            ZONE_LABEL: subnet.zone,
        });
        let unique = format!("0{:016x}", fastrand::u64(..));
        let instance = match compute {
            Compute::Ec2 => format!("i-{unique}"),
            Compute::AutoMode => {
                labels[COMPUTE_TYPE_LABEL] = "auto".into();
                let hidden = json!({"network_interface_id": interface["NetworkInterfaceId"]});
                self.aws()
                    .control::<Value>("hide-interface", hidden)
                    .await?;
                format!("i-{unique}")
            }
            Compute::Fargate => {
                labels[COMPUTE_TYPE_LABEL] = "fargate".into();
                format!("{unique}/fargate-ip-{}", address.replace(['.', ':'], "-"))
            }
        };
        let node = serde_json::from_value(json!({
            "metadata": {
                "name": name,
                "labels": labels,
                "annotations": {INTERFACE_ANNOTATION: interface["NetworkInterfaceId"]},
            },
            "spec": {"providerID": format!("aws:///{}/{instance}", subnet.zone)},
            "status": {
                "addresses": [{"type": "InternalIP", "address": address}, {"type": "Hostname", "address": name}],
                "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady", "lastTransitionTime": crate::now()}],
            },
        }))?;
        Ok(self
            .all::<Node>()
            .create(&Default::default(), &node)
            .await?)
    }

    /// Removes a node with its pods and its interface.
    pub async fn remove_node(&self, name: &str) -> Result<()> {
        let interface = interface_of(&self.all::<Node>().get(name).await?)?;
        self.all::<Node>().delete(name, &Default::default()).await?;
        let on_node = ListParams::default().fields(&format!("spec.nodeName={name}"));
        for pod in self.all::<Pod>().list(&on_node).await? {
            let pods: Api<Pod> = self.namespaced(&pod.namespace().unwrap_or_default());
            pods.delete_collection(&Default::default(), &on_node)
                .await?;
        }
        let request = json!({"NetworkInterfaceId": interface});
        self.aws()
            .call("ec2", "DeleteNetworkInterface", request)
            .await
            .map(drop)
    }

    pub async fn nodes(&self) -> Result<Vec<Node>> {
        Ok(self.all::<Node>().list(&Default::default()).await?.items)
    }

    pub(crate) async fn security_groups_of(&self, node: &Node) -> Result<Vec<String>> {
        let request = json!({"NetworkInterfaceIds": [interface_of(node)?]});
        let reply = self
            .aws()
            .call("ec2", "DescribeNetworkInterfaces", request)
            .await?;
        let groups = reply["NetworkInterfaces"][0]["Groups"]
            .as_array()
            .into_iter()
            .flatten();
        groups
            .map(|group| Ok(String::deserialize(&group["GroupId"])?))
            .collect()
    }
}

fn interface_of(node: &Node) -> Result<String> {
    let id = node.annotations().get(INTERFACE_ANNOTATION).cloned();
    id.with_context(|| format!("the node {} was not made by add_node", node.name_any()))
}
