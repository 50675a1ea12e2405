//! Removing what a deleted cluster left in AWS. Only what carries its tag is touched.

mod roles;
mod storage;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use super::Refusal;
use crate::observed::{FileSystem, SecurityGroup};
use crate::words::list_all;
use crate::{AwsStep, Settings, Step, World, names};

pub struct Request<'a> {
    /// Every file system of the region.
    pub file_systems: &'a [FileSystem],
    pub groups: &'a [SecurityGroup],
    pub delete_data: bool,
    /// The plan that a person agreed to. File systems that it leaves alone are not read again.
    pub agreed: Option<&'a Teardown>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Teardown {
    /// In order. One that AWS is carrying out stays listed, as waiting.
    pub steps: Vec<PlannedRemoval>,
    /// What carries the cluster's tag and stays, with the reason.
    pub kept: Vec<String>,
    /// Signs that someone else may lose storage.
    pub cautions: Vec<String>,
    /// The file systems that a step concerns.
    #[serde(skip)]
    touched: BTreeSet<String>,
    /// Those of them that nobody could mount afterwards.
    #[serde(skip)]
    cut_off: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PlannedRemoval {
    #[serde(flatten)]
    pub removal: Removal,
    #[serde(skip)]
    pub is_due: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "action")]
pub enum Removal {
    DeleteInlinePolicy {
        role: String,
        name: String,
    },
    #[serde(untagged)]
    Aws(AwsStep),
}

impl fmt::Display for Removal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DeleteInlinePolicy { role, name } => {
                write!(f, "delete the policy {name} in the role {role}")
            }
            Self::Aws(step) => Step::Aws(step.clone()).fmt(f),
        }
    }
}

impl From<AwsStep> for Removal {
    fn from(step: AwsStep) -> Self {
        Self::Aws(step)
    }
}

pub fn teardown(
    world: &World<'_>,
    settings: &Settings,
    request: &Request<'_>,
) -> Result<Teardown, Refusal> {
    let cluster = &settings.cluster_name;
    if world.cluster(cluster)?.is_some() {
        return Err(Refusal(format!(
            "the cluster {cluster} still exists in {}: delete it first, or delete its EfsStorage objects with the deletionPolicy that you want",
            settings.region
        )));
    }
    let mut plan = Teardown::default();
    storage::remove(world, cluster, request, &mut plan)?;
    if settings.manages_role() {
        roles::remove(world, settings, &mut plan)?;
    }
    Ok(plan)
}

impl Teardown {
    pub fn holds(&self, removal: &Removal) -> bool {
        self.steps.iter().any(|step| step.removal == *removal)
    }

    /// Refuses if a cluster that still answers would lose storage. EKS knows neither of a cluster
    /// that is not its own, nor of a successor that only borrows the file system.
    pub fn spares_cluster(&self, world: &World<'_>) -> Result<(), Refusal> {
        for id in &self.cut_off {
            let (storages, volumes) = (world.storages(), world.volumes_on(id));
            let (storages, volumes) = (storages?, volumes?);
            let storages = (storages.iter())
                .filter(|storage| storage.file_system_id.as_ref() == Some(id))
                .map(|storage| format!("the EfsStorage {}", storage.name));
            let volumes = volumes.iter().map(|it| format!("the volume {}", it.name));
            let users: Vec<String> = storages.chain(volumes).collect();
            if !users.is_empty() {
                return Err(Refusal(format!(
                    "the kubeconfig's cluster still uses {id}, through {}: if it is in the same VPC, run `efs-operator adopt` there first; otherwise remove them",
                    list_all(users)
                )));
            }
        }
        for step in &self.steps {
            if let Removal::Aws(AwsStep::DeleteAccessPoint {
                file_system_id,
                access_point_id,
            }) = &step.removal
            {
                let volumes = world.volumes_on(file_system_id)?;
                let users = (volumes.iter())
                    .filter(|it| it.source.access_point_id() == Some(access_point_id));
                let users = list_all(users.map(|it| &it.name));
                if !users.is_empty() {
                    return Err(Refusal(format!(
                        "the kubeconfig's cluster still uses the access point {access_point_id}, through the volume {users}: move them to claims of spec.volumes, or take the tag {} off it to keep it",
                        names::CLUSTER_TAG
                    )));
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, removal: impl Into<Removal>, is_due: bool) {
        let removal = removal.into();
        self.steps.push(PlannedRemoval { removal, is_due });
    }
}
