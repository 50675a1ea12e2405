//! Replacing the driver's pods. A pod gets its role only when it is created.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::identity::annotate;
use crate::model::facts::{DriverPod, PodCredentials, ServiceAccount};
use crate::model::names::RESTARTS_ANNOTATION;
use crate::model::words::list;
use crate::model::{AnnotationChanges, KubeStep, Settings, timing};
use crate::parts::part::{Gate, Part};
use crate::status::{Problem, Reason};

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

fn spacing_after(round: u32) -> SignedDuration {
    timing::BETWEEN_RESTART_ROUNDS.saturating_mul(2_i32.saturating_pow(round.saturating_sub(1)))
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
            .map(|last| timing::after(last.started, spacing_after(last.round)))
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::parts::testing::outline;

    #[test]
    fn pods_go_one_at_a_time_and_each_round_waits_twice_as_long() {
        // The last round, the seconds since it began, and whether it named the pods that are there.
        for (last, expected) in [
            (None, "AnnotateServiceAccount (EvictPod) (EvictPod)"),
            (Some((1, 0, true)), "EvictPod (EvictPod)"),
            (Some((1, 9, false)), "(EvictPod) (EvictPod)"),
            (
                Some((1, 10, false)),
                "AnnotateServiceAccount (EvictPod) (EvictPod)",
            ),
            (Some((2, 19, false)), "(EvictPod) (EvictPod)"),
            (
                Some((2, 20, false)),
                "AnnotateServiceAccount (EvictPod) (EvictPod)",
            ),
            (Some((ROUNDS_AT_MOST, 3600, false)), ""),
        ] {
            let pods = ["a", "b"].map(|uid| DriverPod {
                uid: uid.into(),
                ready: true,
                ..Default::default()
            });
            let round = last.map(|(round, age, has_these): (u32, i64, bool)| {
            let (started, pods) = (Timestamp::from_second(-age).unwrap(), if has_these { ["a", "b"] } else { ["x", "y"] });
            json!({"identity": "Pod Identity", "round": round, "started": started, "replicas": 2, "pods": pods})
        });
            let annotations = round
                .iter()
                .map(|it| (RESTARTS_ANNOTATION.to_owned(), it.to_string()));
            let account = ServiceAccount {
                annotations: annotations.collect(),
                ..Default::default()
            };
            let planned = outline(json!({}), json!({}), Vec::new(), |cx, part| {
                let mut restart = Restart {
                    settings: cx.settings,
                    part,
                    account: &account,
                    pods: &pods,
                    credentials: &PodCredentials::PodIdentity,
                    now: cx.now,
                };
                restart.plan(&pods.each_ref(), None);
            });
            assert_eq!(planned, expected, "{last:?}");
        }
    }
}
