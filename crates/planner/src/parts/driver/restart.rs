//! Replacing the driver's pods. A pod gets its role only when it is created.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::identity::annotate;
use crate::model::facts::{DriverPod, PodCredentials, ServiceAccount};
use crate::model::names::RESTARTS_ANNOTATION;
use crate::model::{AnnotationChanges, KubeStep, Settings, timing};
use crate::parts::part::{Gate, Part};
use crate::status::{Problem, Reason};

/// Later rounds begin over a minute after the first, which no lag in EKS explains.
const ROUNDS_OF_LAG: u32 = 3;
const LONGEST_SPACING: SignedDuration = SignedDuration::from_mins(10);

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
    /// The uids of those that were there before the first round, and may work by other credentials.
    #[serde(default)]
    originals: Vec<String>,
}

impl Round {
    /// A replacement counts only with the role. While one lacks it, the original pods stay.
    fn next<'a>(&self, stale: &[&'a DriverPod]) -> Option<&'a DriverPod> {
        let is_replacement = |pod: &DriverPod| !self.originals.contains(&pod.uid);
        let any_failed = stale.iter().any(|pod| is_replacement(pod));
        (stale.iter().copied())
            .find(|pod| self.pods.contains(&pod.uid) && (is_replacement(pod) || !any_failed))
    }
}

fn last_pod_stays(pod: &DriverPod) -> Problem {
    let message = format!(
        "{} lacks its role, but stays, since the pod evicted before it was not replaced. See why in the events of the driver's ReplicaSet, or delete the pod.",
        pod.name
    );
    Problem::stalled(Reason::DriverPodsStale, message)
}

fn spacing_after(round: u32) -> SignedDuration {
    let factor = 2_i32.saturating_pow(round.saturating_sub(1));
    LONGEST_SPACING.min(timing::BETWEEN_RESTART_ROUNDS.saturating_mul(factor))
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
        let replacing = self.problem(round.as_ref());
        if stale.is_empty() {
            if round.is_some_and(|round| self.awaits_replacement(&round, live)) || live.is_empty() {
                return Some(replacing);
            }
            if recorded.is_some() {
                self.record(None);
            }
            return None;
        }

        let next = round.as_ref().and_then(|round| round.next(&stale));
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
        let pods: Vec<_> = stale.iter().map(|pod| pod.uid.clone()).collect();
        self.record(Some(Round {
            identity: self.identity(),
            round: last.map_or(1, |last| last.round.saturating_add(1)),
            started: Timestamp::from_second(self.now.as_second()).unwrap_or(self.now),
            replicas: live.len(),
            originals: last.map_or(&pods, |last| &last.originals).clone(),
            pods,
        }));
    }

    fn problem(&self, round: Option<&Round>) -> Problem {
        if round.is_none_or(|it| it.round <= ROUNDS_OF_LAG) {
            let message = "Replacing the driver's pods, which started without their role.";
            return Problem::working(Reason::DriverPodsStale, message.to_owned());
        }
        let message = format!(
            "The driver's new pods keep coming up without {}. Check that EKS's pod identity webhook runs and does not skip them. The operator goes on replacing them, with longer and longer pauses; to try at once, delete the newest.",
            self.identity()
        );
        Problem::stalled(Reason::DriverPodsStale, message)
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

    /// The steps for two ready pods, of which those in capitals have the role. `a` and `b` are the
    /// originals. `last` is a round, the seconds since it began, and the pods that it named.
    fn steps(pods: [&str; 2], last: Option<(u32, i64, [&str; 2])>) -> String {
        let pods = pods.map(|uid| DriverPod {
            uid: uid.into(),
            ready: true,
            credentials: match uid.starts_with(char::is_uppercase) {
                true => PodCredentials::PodIdentity,
                false => PodCredentials::None,
            },
            ..Default::default()
        });
        let round = last.map(|(round, age, pods)| {
            let started = Timestamp::from_second(-age).unwrap();
            json!({"identity": "Pod Identity", "round": round, "started": started, "replicas": 2, "pods": pods, "originals": ["a", "b"]})
        });
        let annotations = round.map(|it| (RESTARTS_ANNOTATION.to_owned(), it.to_string()));
        let account = ServiceAccount {
            annotations: annotations.into_iter().collect(),
            ..Default::default()
        };
        outline(json!({}), json!({}), Vec::new(), |cx, part| {
            let mut restart = Restart {
                settings: cx.settings,
                part,
                account: &account,
                pods: &pods,
                credentials: &PodCredentials::PodIdentity,
                now: cx.now,
            };
            restart.plan(&pods.each_ref(), None);
        })
    }

    const WAIT: &str = "(EvictPod) (EvictPod)";
    const NEW_ROUND: &str = "AnnotateServiceAccount (EvictPod) (EvictPod)";

    #[test]
    fn an_original_pod_goes_only_when_every_replacement_has_the_role() {
        for (pods, last, expected) in [
            (["a", "b"], None, NEW_ROUND),
            (["a", "b"], Some((1, 0, ["a", "b"])), "EvictPod (EvictPod)"),
            (["b", "x"], Some((1, 1, ["a", "b"])), WAIT),
            (["b", "x"], Some((2, 0, ["b", "x"])), "(EvictPod) EvictPod"),
            (["b", "Y"], Some((2, 1, ["b", "x"])), "EvictPod"),
        ] {
            assert_eq!(steps(pods, last), expected, "{pods:?} {last:?}");
        }
    }

    #[test]
    fn each_round_waits_twice_as_long_up_to_a_cap_and_none_is_the_last() {
        for (round, spacing) in [(1, 10), (2, 20), (4, 80), (7, 600), (u32::MAX, 600)] {
            let after = |age| steps(["b", "y"], Some((round, age, ["b", "x"])));
            assert_eq!([after(spacing - 1), after(spacing)], [WAIT, NEW_ROUND]);
        }
    }
}
