//! The cluster's facts. A flag takes the place of EKS, which is then not asked.

use std::sync::Arc;

use crate::model::facts::EksCluster;
use crate::model::{Fault, Settings, World};
use crate::status::{Problem, Reason};

/// Why EKS cannot tell.
#[derive(Debug)]
pub enum Unknown {
    ReadFailed(Fault),
    /// What was looked for where, in words. The cure depends on who asks.
    NotFound(String),
}

pub fn eks(world: &World<'_>, settings: &Settings) -> Result<EksCluster, Unknown> {
    let (name, region) = (&settings.cluster_name, &settings.region);
    Arc::unwrap_or_clone(world.cluster(name).map_err(Unknown::ReadFailed)?)
        .ok_or_else(|| Unknown::NotFound(format!("EKS has no cluster {name} in {region}")))
}

pub fn vpc_id(world: &World<'_>, settings: &Settings) -> Result<String, Unknown> {
    match &settings.vpc_id {
        Some(id) => Ok(id.clone()),
        None => Ok(eks(world, settings)?.vpc_id),
    }
}

pub fn issuer(world: &World<'_>, settings: &Settings) -> Result<Option<String>, Unknown> {
    match &settings.oidc_issuer {
        Some(issuer) => Ok(Some(issuer.clone())),
        None => Ok(eks(world, settings)?.oidc_issuer),
    }
}

impl From<Unknown> for Problem {
    fn from(unknown: Unknown) -> Self {
        match unknown {
            Unknown::ReadFailed(fault) => fault.into(),
            Unknown::NotFound(cause) => Self::stalled(
                Reason::ClusterNotFound,
                format!(
                    "{cause}. Correct --cluster-name or the region; for a cluster that is not EKS, give --vpc-id and --oidc-issuer."
                ),
            ),
        }
    }
}
