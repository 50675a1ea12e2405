//! Waiting for the watches to show a write.

use std::time::Duration;

use efs_operator_planner::model::facts::Class;
use efs_operator_planner::model::{Fault, FaultKind, FixedVolume, KubeStep};

use super::Watches;
use super::follow::key;
use crate::lock;

/// A watch shows a write within milliseconds, unless it is broken.
const ECHO_TIMEOUT: Duration = Duration::from_secs(2);

impl Watches {
    /// Takes a step, then waits for the watches to show it or whatever it collided with, so that
    /// the next plan does not rest on what came before.
    pub async fn apply(&self, step: &KubeStep) -> Result<(), Fault> {
        let outcome = self.kube.apply(step).await;
        if outcome
            .as_ref()
            .err()
            .is_none_or(|fault| fault.kind == FaultKind::Outdated)
        {
            let moved_on = || self.has_moved_on(step).then_some(());
            self.until(ECHO_TIMEOUT, moved_on).await;
        }
        outcome
    }

    /// Whether the step's object is no longer as it was when the step was planned.
    #[rustfmt::skip]
    fn has_moved_on(&self, step: &KubeStep) -> bool {
        use KubeStep::*;
        match step {
            AddFinalizer { storage, .. } => {
                lock(&self.storages).row(storage).is_none_or(|row| row.has_finalizer)
            }
            RemoveFinalizer { storage, .. } => {
                lock(&self.storages).row(storage).is_none_or(|row| !row.has_finalizer)
            }
            CreateClass { class } => lock(&self.classes).row(&class.name).is_some(),
            UpdateClass { class: Class { name, version, .. } }
            | DeleteClass { name, version, .. }
            | DemoteClass { name, version, .. }
            | RestoreClass { name, version, .. } => {
                lock(&self.classes).row(name).is_none_or(|row| row.version != *version)
            }
            CreateVolume { volume } => lock(&self.volumes).row(&volume.name).is_some(),
            UpdateVolume { volume: FixedVolume { name, .. }, version }
            | HoldVolume { name, version }
            | ReleaseVolume { name, version }
            | DeleteVolume { name, version } => {
                lock(&self.volumes).row(name).is_none_or(|row| row.version != *version)
            }
            CreateClaim { namespace, name, .. } => {
                lock(&self.claims).row(&key(namespace, name)).is_some()
            }
            LabelClaim { namespace, name, version, .. } => {
                let claims = lock(&self.claims);
                claims.row(&key(namespace, name)).is_some_and(|row| row.version != *version)
            }
            DeleteClaim { namespace, name, version } => {
                let claims = lock(&self.claims);
                claims.row(&key(namespace, name)).is_none_or(|row| row.version != *version)
            }
            ProvisionVolume { volume } => lock(&self.volumes).row(&volume.name).is_some(),
            // The next plan asks the API server of these.
            HoldClaim { .. } | ReleaseClaim { .. } | DeleteRecords { .. } => true,
            AnnotateServiceAccount { version, .. } => {
                lock(&self.service_account).rows().all(|row| row.version != *version)
            }
            EvictPod { uid, .. } => {
                lock(&self.driver_pods).rows().all(|row| row.uid != *uid || row.deleting)
            }
        }
    }
}
