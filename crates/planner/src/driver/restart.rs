//! Replacing the driver's pods. A pod gets its role only when it is created.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::identity::annotate;
use crate::names::RESTARTS_ANNOTATION;
use crate::observed::{DriverPod, PodCredentials, ServiceAccount};
use crate::part::{Gate, Part};
use crate::words::list;
use crate::{AnnotationChanges, KubeStep, Problem, Reason, Settings, timing};

const ROUNDS_AT_MOST: u32 = 3;

/// The round of evictions under way. It is kept on the service account, so a crash loses no count.
#[derive(Serialize, Deserialize)]
struct Round {
    /// What the pods should carry. A change of identity starts the count again.
    identity: String,
    round: u32,
    started: Timestamp,
    /// How many pods there were, so that each replacement can be waited for.
    replicas: usize,
    /// The uids of the pods to evict.
    pods: Vec<String>,
}

fn last_pod_stays(pod: &DriverPod) -> Problem {
    let message = format!(
        "{} lacks its role, but stays, since the pod evicted before it was not replaced. See why in the events of the driver's ReplicaSet, or delete the pod.",
        pod.name
    );
    Problem::stalled(Reason::DriverPodsStale, message)
}

pub struct Restart<'a, 'b> {
    pub settings: &'a Settings,
    pub part: &'a mut Part<'b>,
    pub account: &'a ServiceAccount,
    pub pods: &'a [DriverPod],
    pub credentials: &'a PodCredentials,
    pub now: Timestamp,
}

impl Restart<'_, '_> {
    pub fn plan(&mut self, live: &[&DriverPod], gate: Gate<'_>) -> Option<Problem> {
        let stale: Vec<&DriverPod> = live
            .iter()
            .copied()
            .filter(|pod| pod.credentials != *self.credentials)
            .collect();
        let recorded = self.account.annotations.get(RESTARTS_ANNOTATION);
        let round = recorded
            .and_then(|text| serde_json::from_str::<Round>(text).ok())
            .filter(|round| round.identity == self.identity());
        let replacing = Problem::working(
            Reason::DriverPodsStale,
            "Replacing the driver's pods, which started without their role.".to_owned(),
        );
        if stale.is_empty() {
            if round.is_some_and(|round| self.awaits_replacement(&round, live)) || live.is_empty() {
                return Some(replacing);
            }
            if recorded.is_some() {
                self.record(None);
            }
            return None;
        }

        let next = round
            .as_ref()
            .and_then(|round| stale.iter().find(|pod| round.pods.contains(&pod.uid)));
        let is_settled = round
            .as_ref()
            .is_none_or(|round| !self.awaits_replacement(round, live));
        let mut due = None;
        match (gate, next, &round) {
            (Some(_), ..) => {}
            (None, ..) if !is_settled => {}
            (None, Some(next), Some(round)) => {
                if next.ready && round.replicas > 1 && live.len() == 1 {
                    return Some(last_pod_stays(next));
                }
                // Evicting a pod that serves nothing costs nothing; any other waits for those before it.
                let serves = |pod: &&DriverPod| pod.ready || round.pods.contains(&pod.uid);
                due = (!next.ready || live.iter().all(serves)).then_some(&next.uid);
            }
            (None, _, Some(round)) if round.round >= ROUNDS_AT_MOST => {
                return Some(self.give_up(&stale));
            }
            (None, _, last) => self.start_round(last.as_ref(), live, &stale),
        }
        for pod in &stale {
            self.evict(pod, gate.or((due != Some(&pod.uid)).then_some("its turn")));
        }
        Some(replacing)
    }

    fn evict(&mut self, pod: &DriverPod, gate: Gate<'_>) {
        let step = KubeStep::EvictPod {
            namespace: self.settings.driver_namespace.clone(),
            name: pod.name.clone(),
            uid: pod.uid.clone(),
        };
        self.part.adjust(step, gate);
    }

    /// Should the Deployment have been scaled down meanwhile, the wait ends by itself.
    fn awaits_replacement(&mut self, round: &Round, live: &[&DriverPod]) -> bool {
        let deadline = timing::after(round.started, timing::DRIVER_GAP);
        let awaits = self.now < deadline
            && (live.len() < round.replicas || self.pods.iter().any(|pod| pod.deleting));
        if awaits {
            self.part.expire_at(deadline);
        }
        awaits
    }

    fn start_round(&mut self, last: Option<&Round>, live: &[&DriverPod], stale: &[&DriverPod]) {
        if let Some(earliest) = last
            .map(|last| timing::after(last.started, timing::BETWEEN_RESTART_ROUNDS))
            .filter(|earliest| self.now < *earliest)
        {
            return self.part.expire_at(earliest);
        }
        self.record(Some(Round {
            identity: self.identity(),
            round: last.map_or(1, |last| last.round + 1),
            started: Timestamp::from_second(self.now.as_second()).unwrap_or(self.now),
            replicas: live.len(),
            pods: stale.iter().map(|pod| pod.uid.clone()).collect(),
        }));
    }

    fn give_up(&self, stale: &[&DriverPod]) -> Problem {
        let pods = list(stale.iter().map(|pod| &pod.name));
        Problem::stalled(
            Reason::DriverPodsStale,
            format!(
                "After {ROUNDS_AT_MOST} rounds of restarts, {pods} still came up without {}. Check that EKS's pod identity webhook runs and does not skip these pods, then delete them.",
                self.identity()
            ),
        )
    }

    fn record(&mut self, round: Option<Round>) {
        let value = round.and_then(|round| serde_json::to_string(&round).ok());
        let changes = AnnotationChanges::from([(RESTARTS_ANNOTATION.to_owned(), value)]);
        self.part
            .adjust(annotate(self.settings, self.account, changes), None);
    }

    fn identity(&self) -> String {
        match self.credentials {
            PodCredentials::Irsa { role_arn } => role_arn.clone(),
            PodCredentials::PodIdentity | PodCredentials::None => "Pod Identity".to_owned(),
        }
    }
}
