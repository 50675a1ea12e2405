//! One released volume as a subject of passes.

use std::sync::Arc;

use efs_operator_planner::Refreshed;
use efs_operator_planner::model::{Attempt, Fault, KubeStep, Plan, Source, Step, facts};
use efs_operator_planner::provisioning::{Trouble, is_reclaimable, plan_reclaim, token_of};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ObjectReference, PersistentVolume};

use super::Provisioner;
use super::jobs::Job;
use super::report::Report;
use crate::controller::pass::{Intent, Subject};
use crate::k8s::resources::slim;
use crate::lock;

pub(super) struct Volume {
    provisioner: Arc<Provisioner>,
    volume: facts::Volume,
    report: Report,
}

impl Job for Volume {
    type Kind = PersistentVolume;

    fn new(provisioner: &Arc<Provisioner>, volume: PersistentVolume) -> Option<Self> {
        Some(Self {
            provisioner: provisioner.clone(),
            volume: Some(slim::volume(volume)).filter(is_reclaimable)?,
            report: Report::new("volume", "VolumeFailedDelete"),
        })
    }

    fn resource_version(&self) -> &str {
        &self.volume.version.resource_version
    }

    fn is_stuck(&self) -> bool {
        self.report.is_stuck()
    }
}

impl Subject for Volume {
    type Outcome = Option<Trouble>;

    async fn refresh(&mut self) -> Result<(Refreshed, Intent), Fault> {
        let kube = &self.provisioner.context.kube;
        let Some(live) = kube
            .get(&kube.all(), &self.volume.name)
            .await?
            .map(slim::volume)
        else {
            return Ok((Refreshed::Gone, Intent::Same));
        };
        let is_another = live.version.uid != self.volume.version.uid;
        let refreshed = if live == self.volume {
            Refreshed::Same
        } else {
            Refreshed::Changed
        };
        self.volume = live;
        Ok((refreshed, Intent::new_if(is_another)))
    }

    fn plan(&self, attempts: &[Attempt], source: &dyn Source) -> Plan<Option<Trouble>> {
        let settings = &self.provisioner.context.settings;
        plan_reclaim(&self.volume, settings, attempts, Timestamp::now(), source)
    }

    async fn record(&mut self, trouble: &Option<Trouble>) -> Result<(), Fault> {
        let about = ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("PersistentVolume".into()),
            name: Some(self.volume.name.clone()),
            uid: Some(self.volume.version.uid.clone()),
            ..Default::default()
        };
        (self
            .report
            .update(&self.provisioner.context, &about, trouble.as_ref()))
        .await;
        Ok(())
    }

    async fn announce(&self, step: &Step, _: &Option<Trouble>) {
        let is_last = match step {
            Step::Kube(KubeStep::ReleaseVolume { .. }) => self.volume.deleting,
            step => matches!(step, Step::Kube(KubeStep::DeleteVolume { .. })),
        };
        if is_last && self.volume.awaits_deletion {
            self.provisioner.context.metrics.count_reclaimed();
            lock(&self.provisioner.ledger).free(&token_of(&self.volume).unwrap_or_default());
        }
    }
}
