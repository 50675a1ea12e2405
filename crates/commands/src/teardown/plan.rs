//! What `teardown` is asked for, and the removals that it plans.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use efs_operator_planner::model::facts::{FileSystem, MountTarget, SecurityGroup, Tags};
use efs_operator_planner::model::words::list_all;
use efs_operator_planner::model::{AwsStep, Step, World, names};
use efs_operator_planner::mounts::users::Users;
use serde::Serialize;

use crate::Refusal;

pub struct Request<'a> {
    /// Every file system of the region.
    pub file_systems: &'a [FileSystem],
    pub groups: &'a [SecurityGroup],
    pub delete_data: bool,
    /// Only what is tagged for these objects. Empty for all, and the roles too.
    pub storages: &'a [String],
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
    /// EKS still has the cluster.
    #[serde(skip)]
    pub is_cluster_alive: bool,
    /// The objects that were picked.
    #[serde(skip)]
    pub storages: Vec<String>,
    /// The objects whose access points go.
    #[serde(skip)]
    pub borrowers: BTreeSet<String>,
    /// The file systems that a step concerns.
    #[serde(skip)]
    pub touched: BTreeSet<String>,
    /// Those of them that nobody could mount afterwards, with their mount targets.
    #[serde(skip)]
    pub cut_off: BTreeMap<String, Vec<MountTarget>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PlannedRemoval {
    #[serde(flatten)]
    pub removal: Removal,
    /// Whose it is, and how much it holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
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

impl Request<'_> {
    /// Whether a resource is the cluster's, and among those picked.
    pub fn picks(&self, tags: &Tags, cluster: &str) -> bool {
        let storage = names::storage_of(tags, cluster);
        names::belongs_to_cluster(tags, cluster)
            && (self.storages.is_empty()
                || self.storages.iter().any(|it| Some(it.as_str()) == storage))
    }
}

impl Teardown {
    /// Whether it takes away storage, and not only rules that admit nobody.
    pub fn removes_storage(&self) -> bool {
        !self.touched.is_empty() || !self.storages.is_empty()
    }

    pub fn holds(&self, removal: &Removal) -> bool {
        self.steps.iter().any(|step| step.removal == *removal)
    }

    /// Refuses if a cluster that still answers would lose storage. EKS knows neither of a cluster
    /// that is not its own, nor of a successor that only borrows the file system.
    pub fn spares_cluster(&self, world: &World<'_>) -> Result<(), Refusal> {
        if self.is_cluster_alive
            && let Some(present) = world
                .storages()?
                .iter()
                .find(|it| self.storages.contains(&it.name))
        {
            return Err(Refusal(format!(
                "the EfsStorage {} still exists: delete it first, with the deletionPolicy that you want",
                present.name
            )));
        }
        for (id, mount_targets) in &self.cut_off {
            let users = Users::read(world, id, mount_targets)?;
            let users = [users.titles(None)?, users.inline_pods()?].concat();
            if !users.is_empty() {
                return Err(Refusal(format!(
                    "the kubeconfig's cluster still uses {id}, through {}: to keep it for them, run `efs-operator adopt` there; remove them only if they need it no more",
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

    pub fn add(&mut self, removal: impl Into<Removal>, is_due: bool) -> &mut PlannedRemoval {
        let (removal, note) = (removal.into(), None);
        self.steps.push_mut(PlannedRemoval {
            removal,
            note,
            is_due,
        })
    }
}
