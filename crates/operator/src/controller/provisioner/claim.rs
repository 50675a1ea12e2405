//! One claim as a subject of passes.

use std::sync::Arc;
use std::time::Duration;

use efs_operator_planner::Refreshed;
use efs_operator_planner::model::facts::ClaimDetails;
use efs_operator_planner::model::{
    Attempt, AwsRead, Fact, Fault, KubeRead, KubeStep, Notice, Plan, Source, Step,
};
use efs_operator_planner::provisioning::{
    ClaimInput, Ledger, Memory, Trouble, may_need_work, plan_claim,
};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ObjectReference, PersistentVolumeClaim};
use tokio::time::Instant;

use super::Provisioner;
use super::jobs::Job;
use super::report::Report;
use crate::controller::pass::{Intent, Subject};
use crate::controller::timing;
use crate::facts::AwsFacts;
use crate::k8s::Answer;
use crate::k8s::resources::diagnosis;
use crate::k8s::resources::events::about_claim;
use crate::lock;

pub(super) struct Claim {
    provisioner: Arc<Provisioner>,
    claim: ClaimDetails,
    memory: Memory,
    report: Report,
}

impl Claim {
    fn about(&self) -> ObjectReference {
        about_claim(
            &self.claim.namespace,
            &self.claim.name,
            Some(&self.claim.uid),
        )
    }

    /// The read that lists the access points of its class's file system.
    fn list(&self) -> Option<AwsRead> {
        let watches = &self.provisioner.context.watches;
        let Answer::Known(Ok(Fact::Classes(all))) = watches.get(&KubeRead::Classes {}, None) else {
            return None;
        };
        let class = all
            .iter()
            .find(|it| Some(&it.name) == self.claim.class.as_ref())?;
        let file_system_id = class.file_system_id()?.to_owned();
        Some(AwsRead::AccessPoints { file_system_id })
    }
}

impl Job for Claim {
    type Kind = PersistentVolumeClaim;

    fn new(provisioner: &Arc<Provisioner>, claim: PersistentVolumeClaim) -> Option<Self> {
        Some(Self {
            provisioner: provisioner.clone(),
            claim: diagnosis::claim(claim).filter(may_need_work)?,
            memory: Memory::new(Timestamp::now()),
            report: new_report(),
        })
    }

    fn resource_version(&self) -> &str {
        &self.claim.resource_version
    }

    fn is_stuck(&self) -> bool {
        self.report.is_stuck()
    }

    /// All claims share one list of access points.
    fn prepare(&self, facts: &mut AwsFacts) {
        let began = self.provisioner.began;
        let ago = |age| Instant::now().checked_sub(age).unwrap_or(began);
        (facts.freshness).accept_since(ago(Ledger::OLDEST_LIST.unsigned_abs()).max(began));
        if let Some(id) = self.memory.last_access_point() {
            let read = AwsRead::AccessPoint { id: id.to_owned() };
            facts
                .freshness
                .renew(&read, facts.freshness.of(&read).max(ago(timing::SETTLE)));
        } else if let Some(read) = self.list()
            && let Some(Ok(Fact::AccessPoints(all))) = facts.get(&read)
            && let Some(age) = timing::oldest_list(all.len())
        {
            // Claims that are stuck must leave EFS's quota to the others.
            let pause = if self.report.is_stuck() {
                timing::SETTLE
            } else {
                Duration::ZERO
            };
            facts
                .freshness
                .renew(&read, facts.freshness.of(&read).max(ago(age.max(pause))));
        }
    }
}

impl Subject for Claim {
    type Outcome = Option<Trouble>;

    async fn refresh(&mut self) -> Result<(Refreshed, Intent), Fault> {
        let kube = &self.provisioner.context.kube;
        let claims = kube.within(&self.claim.namespace);
        let live = kube.get(&claims, &self.claim.name).await?;
        let Some(live) = live.and_then(diagnosis::claim) else {
            return Ok((Refreshed::Gone, Intent::Same));
        };
        let is_another = live.uid != self.claim.uid;
        if is_another {
            (self.memory, self.report) = (Memory::new(Timestamp::now()), new_report());
        }
        let refreshed = if live == self.claim {
            Refreshed::Same
        } else {
            Refreshed::Changed
        };
        self.claim = live;
        Ok((refreshed, Intent::new_if(is_another)))
    }

    fn plan(&self, attempts: &[Attempt], source: &dyn Source) -> Plan<Option<Trouble>> {
        let (mut ledger, now) = (lock(&self.provisioner.ledger), Timestamp::now());
        let input = ClaimInput {
            claim: &self.claim,
            settings: &self.provisioner.context.settings,
            ledger: &ledger,
            memory: &self.memory,
            attempts,
            now,
        };
        let plan = plan_claim(&input, source);
        ledger.note(&plan, now);
        plan
    }

    async fn record(&mut self, trouble: &Option<Trouble>) -> Result<(), Fault> {
        let (context, about) = (&self.provisioner.context, self.about());
        self.report.update(context, &about, trouble.as_ref()).await;
        Ok(())
    }

    async fn announce(&self, step: &Step, _: &Option<Trouble>) {
        if let Step::Kube(KubeStep::ProvisionVolume { volume }) = step {
            let notice = Notice {
                reason: "ProvisioningSucceeded".to_owned(),
                message: format!("Provisioned the volume {}.", volume.name),
                is_warning: false,
            };
            let context = &self.provisioner.context;
            context.metrics.count_provisioned();
            context.kube.publish(&self.about(), &notice).await;
        }
    }

    fn note(&mut self, step: &Step, proven: &[(AwsRead, Fact)]) {
        self.memory.note(step, proven, Timestamp::now());
    }

    /// In a burst, one look at an access point that has had time to come up is enough.
    fn is_patient(&self) -> bool {
        Timestamp::now()
            .duration_since(self.memory.quiet_since)
            .unsigned_abs()
            < timing::SETTLE
    }
}

fn new_report() -> Report {
    Report::new("claim", "ProvisioningFailed")
}
