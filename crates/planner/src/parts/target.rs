//! The file system that an object means, as every part sees it.

use super::context::Context;
use super::part::Gate;
use crate::model::Observed;
use crate::model::facts::{AccessPoint, FileSystem, MountTarget, State};
use crate::mounts::Policy;
use std::sync::Arc;

pub struct PolicyPlan {
    /// The one that will be in force once the steps that are not held have been taken.
    pub policy: Policy,
    /// The file system has no mount target, and must get none under the policy that it has now.
    pub must_stay_closed: bool,
    pub is_held: bool,
}

/// The file system that an object means. One that is still to be made is described as it will be,
/// so that the other parts can plan their waiting steps.
pub struct Target {
    pub file_system: FileSystem,
    pub exists: bool,
    pub ours: bool,
    /// `None` if it could not be planned.
    pub policy: Option<PolicyPlan>,
}

impl Target {
    pub fn existing(cx: &Context<'_>, file_system: FileSystem) -> Self {
        Self {
            exists: true,
            ours: cx.owns(&file_system.tags),
            file_system,
            policy: None,
        }
    }

    pub fn id(&self) -> &str {
        &self.file_system.id
    }

    /// AWS refuses most changes to a file system in any other state than `available`.
    pub fn gate(&self) -> Gate<'static> {
        (self.file_system.state != State::Available).then_some("the file system")
    }

    /// What a mount target or an access point waits for: nothing may reach the file system before
    /// its policy is in place.
    pub fn opening_gate(&self) -> Gate<'static> {
        let must_stay_closed = (self.policy.as_ref()).is_none_or(|it| it.must_stay_closed);
        self.gate()
            .or((self.ours && must_stay_closed).then_some("the policy"))
    }

    /// Whether it was there before the object, which then found it and did not make it.
    pub fn predates(&self, cx: &Context<'_>) -> bool {
        let created = cx.storage.metadata.creation_timestamp.as_ref();
        self.exists && created.is_some_and(|time| self.file_system.created < time.0)
    }

    /// Reads something of the file system. One that is still to be made has none of anything.
    pub fn read<T: Default>(
        &self,
        read: impl FnOnce(&str) -> Observed<Arc<T>>,
    ) -> Observed<Arc<T>> {
        if self.exists {
            read(self.id())
        } else {
            Ok(Arc::default())
        }
    }

    pub fn mount_targets(&self, cx: &Context<'_>) -> Observed<Vec<MountTarget>> {
        let all = self.read(|id| cx.world.mount_targets(id))?;
        let mut present: Vec<_> = all
            .iter()
            .filter(|target| target.state != State::Deleted)
            .cloned()
            .collect();
        present.sort_by(|a, b| a.zone.cmp(&b.zone));
        Ok(present)
    }

    pub fn access_points(&self, cx: &Context<'_>) -> Observed<Arc<Vec<AccessPoint>>> {
        self.read(|id| cx.world.access_points(id))
    }
}
