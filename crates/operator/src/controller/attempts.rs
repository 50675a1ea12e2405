//! The steps that were tried lately, and when each may be tried again.

use std::collections::BTreeMap;
use std::time::Duration;

use efs_operator_planner::model::{
    Attempt, AwsRead, Fault, FaultKind, PlannedStep, ResourceKind, Step,
};
use tokio::time::Instant;

use super::timing;

#[derive(Default)]
pub struct Attempts {
    records: Vec<Record>,
    /// When each kind was last created.
    created_at: BTreeMap<ResourceKind, Instant>,
}

struct Record {
    attempt: Attempt,
    tries: u32,
    first_tried_at: Instant,
    tried_at: Instant,
    outdated: Vec<AwsRead>,
    /// `None` once it may be tried again.
    hold: Option<Hold>,
    /// Its reply was taken for a fact, which a lagging read may yet contradict.
    is_applied: bool,
    is_planned: bool,
}

struct Hold {
    until: Instant,
    /// When to read again what the step changes, to see whether it is still needed.
    look_at: Instant,
}

impl Attempts {
    /// What the planner is to hold back.
    pub fn held(&self) -> Vec<Attempt> {
        let held = self.records.iter().filter(|record| record.hold.is_some());
        held.map(|record| record.attempt.clone()).collect()
    }

    pub fn any_failed(&self) -> bool {
        self.records
            .iter()
            .any(|record| record.attempt.fault.is_some())
    }

    pub fn next_look(&self) -> Option<Instant> {
        let planned = self.records.iter().filter(|record| record.is_planned);
        let holds = planned.filter_map(|record| record.hold.as_ref());
        holds.map(|hold| hold.look_at).min()
    }

    pub fn record(
        &mut self,
        step: Step,
        fault: Option<Fault>,
        outdated: Vec<AwsRead>,
        cap: Duration,
    ) {
        let now = Instant::now();
        let earlier = self
            .records
            .iter()
            .position(|record| record.attempt.step.is_same_try(&step))
            .map(|index| self.records.remove(index));
        let (tries, first_tried_at) =
            earlier.map_or((1, now), |it| (it.tries + 1, it.first_tried_at));
        let kind = fault.as_ref().map(|fault| fault.kind);
        self.note_creation(&step, kind, now);
        let lag_ends = self
            .lag_ends(&step, kind, first_tried_at)
            .filter(|end| now < *end);
        let (hold, look) = match kind {
            Some(kind) => {
                let wait = match lag_ends {
                    Some(end) => timing::backoff(FaultKind::Outdated, tries, cap).min(end - now),
                    None => timing::backoff(kind, tries, cap),
                };
                (wait, wait)
            }
            None => (
                timing::doubled(timing::SETTLE, tries).min(cap.max(timing::SETTLE)),
                timing::backoff(FaultKind::Outdated, tries, timing::SETTLE),
            ),
        };
        self.records.push(Record {
            attempt: Attempt {
                step,
                fault,
                is_lag: lag_ends.is_some(),
            },
            tries,
            first_tried_at,
            tried_at: now,
            outdated,
            hold: Some(Hold {
                until: now + hold,
                look_at: now + look,
            }),
            is_applied: false,
            is_planned: true,
        });
    }

    /// A create whose reply was lost, or whose repeat found it done, counts too.
    fn note_creation(&mut self, step: &Step, fault: Option<FaultKind>, now: Instant) {
        if let Step::Aws(step) = step
            && let Some((kind, _)) = step.creates()
            && matches!(
                fault,
                None | Some(FaultKind::Unavailable | FaultKind::Outdated)
            )
        {
            self.created_at.insert(kind, now);
        }
    }

    /// Until when this fault may be mere lag.
    fn lag_ends(
        &self,
        step: &Step,
        fault: Option<FaultKind>,
        first_tried_at: Instant,
    ) -> Option<Instant> {
        let began = match (fault?, step) {
            (FaultKind::Outdated, _) => first_tried_at,
            // The operator's policy goes by tags, which IAM sees a little after the create.
            (FaultKind::Denied, Step::Aws(step)) => *self.created_at.get(&step.authorized_on()?)?,
            _ => return None,
        };
        Some(began + timing::LAG)
    }

    /// Keeps a step held although it leaves the plan, so that it is not sent again if it returns.
    pub fn mark_applied(&mut self, step: &Step) {
        for record in &mut self.records {
            record.is_applied |= record.attempt.step == *step;
        }
    }

    /// Ends the holds whose time has come, and gives the facts to read again.
    pub fn advance(&mut self, now: Instant) -> Vec<AwsRead> {
        let is_held = |record: &Record| record.hold.as_ref().is_some_and(|hold| now < hold.until);
        self.records
            .retain(|record| record.is_planned || is_held(record));
        let mut reads = Vec::new();
        for record in self.records.iter_mut().filter(|record| record.is_planned) {
            if let Some(Hold { until, .. }) = record.hold.take_if(|hold| hold.look_at <= now) {
                reads.extend(record.outdated.iter().cloned());
                let look_at = until.min(now + (now - record.tried_at));
                record.hold = (now < until).then_some(Hold { until, look_at });
            }
        }
        reads
    }

    pub fn keep_only(&mut self, planned: &[PlannedStep]) {
        let is_planned = |step: &Step| planned.iter().any(|planned| planned.step.is_same_try(step));
        self.records.retain_mut(|record| {
            record.is_planned = is_planned(&record.attempt.step);
            record.is_planned || record.is_applied
        });
    }
}

#[cfg(test)]
mod tests {
    use efs_operator_planner::model::AwsStep;

    use super::*;

    const CAP: Duration = Duration::from_secs(60);

    fn try_once(attempts: &mut Attempts, kind: Option<FaultKind>) -> Instant {
        let step = AwsStep::DeleteRole { name: "r".into() }.into();
        let fault = kind.map(|kind| Fault::new(kind, "iam:DeleteRole", "", ""));
        attempts.record(step, fault, vec![AwsRead::Role { name: "r".into() }], CAP);
        attempts.records[0].tried_at
    }

    #[tokio::test(start_paused = true)]
    async fn a_failed_step_waits_longer_each_time() {
        let (mut attempts, mut last_wait) = (Attempts::default(), Duration::ZERO);
        for _ in 0..5 {
            let tried = try_once(&mut attempts, Some(FaultKind::Denied));
            assert_eq!(attempts.advance(tried + last_wait), []);
            assert_eq!(attempts.held().len(), 1);
            let retry = attempts.next_look().unwrap();
            assert_eq!(attempts.advance(retry).len(), 1);
            assert_eq!(attempts.held(), []);
            last_wait = retry - tried;
        }
        assert!(last_wait > Duration::from_secs(10));
    }

    fn create_role(attempts: &mut Attempts, kind: Option<FaultKind>) {
        let step = AwsStep::CreateRole {
            name: "r".into(),
            path: "/".into(),
            trust_policy: String::new(),
            permissions_boundary: None,
            tags: Default::default(),
        };
        let fault = kind.map(|kind| Fault::new(kind, "iam:CreateRole", "", ""));
        attempts.record(step.into(), fault, Vec::new(), CAP);
        attempts.keep_only(&[]);
    }

    /// Fails the step whenever it is due, until that no longer counts as lag.
    async fn time_as_lag(attempts: &mut Attempts, kind: FaultKind) -> u64 {
        let began = Instant::now();
        loop {
            try_once(attempts, Some(kind));
            if !attempts.held()[0].is_lag {
                return began.elapsed().as_secs();
            }
            tokio::time::sleep_until(attempts.next_look().unwrap()).await;
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_denial_is_lag_for_30_s_after_our_own_create_and_never_otherwise() {
        use FaultKind::{Denied, Quota, Unavailable};
        for (create_fault, seconds) in [(None, 30), (Some(Unavailable), 30), (Some(Quota), 0)] {
            let mut attempts = Attempts::default();
            create_role(&mut attempts, create_fault);
            assert_eq!(time_as_lag(&mut attempts, Denied).await, seconds);
        }
        assert_eq!(time_as_lag(&mut Attempts::default(), Denied).await, 0);

        let mut attempts = Attempts::default();
        create_role(&mut attempts, None);
        let of_another_kind = AwsStep::DeletePolicy {
            file_system_id: "fs-1".into(),
        };
        let denial = Fault::new(Denied, "elasticfilesystem:DeleteFileSystemPolicy", "", "");
        attempts.record(of_another_kind.into(), Some(denial), Vec::new(), CAP);
        assert!(!attempts.held()[0].is_lag);
    }

    #[tokio::test(start_paused = true)]
    async fn a_conflict_that_lasts_is_lag_no_longer() {
        assert_eq!(
            time_as_lag(&mut Attempts::default(), FaultKind::Outdated).await,
            30
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_step_whose_effect_is_not_seen_is_looked_for_before_it_is_repeated() {
        let mut attempts = Attempts::default();
        let tried = try_once(&mut attempts, None);
        let mut looks = Vec::new();
        while let Some(look) = attempts.next_look() {
            assert_eq!(attempts.advance(look).len(), 1);
            looks.push(look - tried);
        }
        assert_eq!((looks.len(), looks.last()), (6, Some(&timing::SETTLE)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_step_that_leaves_the_plan_is_forgotten() {
        let mut attempts = Attempts::default();
        try_once(&mut attempts, Some(FaultKind::Denied));
        attempts.keep_only(&[]);
        assert_eq!((attempts.held(), attempts.next_look()), (Vec::new(), None));
    }

    #[tokio::test(start_paused = true)]
    async fn an_applied_step_stays_held_for_a_while_and_costs_no_read() {
        let mut attempts = Attempts::default();
        let tried = try_once(&mut attempts, None);
        attempts.mark_applied(&attempts.held()[0].step);
        attempts.keep_only(&[]);
        assert_eq!(attempts.advance(tried + timing::SETTLE / 2), []);
        assert_eq!((attempts.held().len(), attempts.next_look()), (1, None));
        assert_eq!(attempts.advance(tried + timing::SETTLE), []);
        assert_eq!(attempts.held(), []);
    }
}
