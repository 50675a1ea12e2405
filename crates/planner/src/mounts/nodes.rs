//! The nodes that mount from within the VPC, with their zones and security groups.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use crate::model::facts::{Compute, Node, Subnet};
use crate::model::{Observed, World};

/// About how many addresses one read asks for. EC2 takes 199 in a call.
const BATCH: usize = 128;

type GroupsByAddress = Arc<BTreeMap<IpAddr, Vec<String>>>;

pub struct Nodes<'a> {
    world: &'a World<'a>,
    vpc_id: String,
    all: Arc<Vec<Node>>,
    /// Read when first needed, which is never where ranges admit every node.
    batches: OnceCell<Vec<Observed<GroupsByAddress>>>,
}

impl<'a> Nodes<'a> {
    pub fn read(world: &'a World<'a>, vpc_id: &str) -> Observed<Self> {
        Ok(Self {
            world,
            vpc_id: vpc_id.to_owned(),
            all: world.nodes()?,
            batches: OnceCell::new(),
        })
    }

    /// Hybrid nodes are left out, as the driver does not run on them.
    pub fn iter(&self) -> impl Iterator<Item = &Node> + Clone {
        self.all.iter().filter(|it| it.compute != Compute::Hybrid)
    }

    pub fn zone_of(&self, node: &Node) -> Observed<Option<String>> {
        match &node.zone {
            Some(zone) => Ok(Some(zone.clone())),
            None => Ok(self.subnet_of(node)?.map(|subnet| subnet.zone)),
        }
    }

    pub fn subnet_of(&self, node: &Node) -> Observed<Option<Subnet>> {
        let subnets = self.world.subnets(&self.vpc_id)?;
        Ok(subnets.iter().find(|it| it.holds(&node.addresses)).cloned())
    }

    /// `None` if no interface has the node's address, as just after its instance has ended.
    pub fn groups_of(&self, node: &Node) -> Observed<Option<&[String]>> {
        let Some(address) = node.addresses.first() else {
            return Ok(None);
        };
        let batches = self.batches.get_or_init(|| self.read_batches());
        let batch = batches[batch_of(address, batches.len())].as_ref();
        Ok(batch.map_err(Clone::clone)?.get(address).map(Vec::as_slice))
    }

    /// The addresses are part of the question, so a node that joins is looked up at once. They are
    /// batched by their value, so that it changes only its own batch.
    fn read_batches(&self) -> Vec<Observed<GroupsByAddress>> {
        let mut addresses: Vec<_> = self.iter().filter_map(|it| it.addresses.first()).collect();
        addresses.sort();
        let count = addresses.len().div_ceil(BATCH).next_power_of_two();
        let mut batches = vec![Vec::new(); count];
        for address in addresses {
            batches[batch_of(address, count)].push(address.to_string());
        }
        let read =
            |batch: Vec<String>| self.world.groups_by_address(&self.vpc_id, &batch.join(","));
        batches.into_iter().map(read).collect()
    }
}

fn batch_of(address: &IpAddr, count: usize) -> usize {
    let last_byte = match address {
        IpAddr::V4(address) => address.octets()[3],
        IpAddr::V6(address) => address.octets()[15],
    };
    usize::from(last_byte) % count
}
