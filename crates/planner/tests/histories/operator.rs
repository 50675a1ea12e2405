//! The controller's loop in miniature, with old facts, failed reads and crashes.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use efs_operator_crd::EfsStorageStatus;
use efs_operator_planner::observed::{Fact, Read};
use efs_operator_planner::{
    Attempt, DriverInput, DriverReport, Fault, FaultKind, Input, Observed, Plan, Settings, Source,
    Step, StorageOutcome, plan, plan_driver,
};
use fastrand::Rng;
use jiff::Timestamp;

use crate::aws::Aws;
use crate::kube::Kube;
use crate::{mounting, rules};

#[derive(Clone)]
pub struct Universe {
    pub aws: Aws,
    pub kube: Kube,
    pub settings: Settings,
}

/// What goes wrong in one pass.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trouble {
    /// AWS's facts, or Kubernetes's, come from an earlier moment.
    pub stale_aws: bool,
    pub stale_kube: bool,
    /// Picks a fifth of the reads, and how they fail.
    pub failing: Option<(u64, FaultKind)>,
    /// The operator dies just after this many writes.
    pub crash_after: Option<usize>,
}

struct View<'a> {
    aws: &'a Aws,
    kube: &'a Kube,
    failing: Option<(u64, FaultKind)>,
}

impl Source for View<'_> {
    fn get(&self, read: &Read) -> Option<Observed<Fact>> {
        if let Some((salt, kind)) = self.failing {
            let mut hasher = DefaultHasher::new();
            (salt, read).hash(&mut hasher);
            if hasher.finish().is_multiple_of(5) {
                return Some(Err(Fault::new(kind, "aws:Read", "", "")));
            }
        }
        Some(Ok(match read {
            Read::Aws(read) => self.aws.read(read),
            Read::Kube(read) => self.kube.read(read),
        }))
    }
}

pub enum Entry {
    Event(&'static str, String),
    Pass(Trouble),
    Write(String, Box<Step>, Option<Fault>),
}

pub struct Simulation {
    pub now: Universe,
    /// The moment that stale facts come from.
    pub earlier: Option<Universe>,
    pub driver: DriverReport,
    /// Objects whose status was lost, or misled by old facts, or that were deleted and applied again.
    pub forgetful: BTreeSet<String>,
    pub log: Vec<Entry>,
    /// Those that took effect, the status included.
    pub writes: u64,
    expires: Option<Timestamp>,
}

/// One plan, of an object or of the driver.
enum Outcome {
    Storage(Box<StorageOutcome>),
    Driver(DriverReport),
}

fn wrap<T>(plan: Plan<T>, wrap: impl FnOnce(T) -> Outcome) -> Plan<Outcome> {
    let Plan {
        unread,
        reads,
        steps,
        polls,
        expires,
        outcome,
    } = plan;
    Plan {
        unread,
        reads,
        steps,
        polls,
        expires,
        outcome: wrap(outcome),
    }
}

/// Whether a tag or a group goes off the record of what must be removed again.
fn forgets(before: &EfsStorageStatus, after: &EfsStorageStatus) -> bool {
    let shrinks = |before: &[String], after: &[String]| before.iter().any(|it| !after.contains(it));
    shrinks(&before.managed_tag_keys, &after.managed_tag_keys)
        || shrinks(
            &before.managed_security_group_ids,
            &after.managed_security_group_ids,
        )
}

impl Simulation {
    pub fn new(now: Universe) -> Self {
        Self {
            now,
            earlier: None,
            driver: DriverReport::default(),
            forgetful: BTreeSet::new(),
            log: Vec::new(),
            writes: 0,
            expires: None,
        }
    }

    /// One troubled round, and a little time.
    pub fn stumble(&mut self, rng: &mut Rng) {
        let kinds = [
            FaultKind::Throttled,
            FaultKind::Unavailable,
            FaultKind::Denied,
        ];
        let trouble = Trouble {
            stale_aws: rng.u8(..4) == 0,
            stale_kube: rng.u8(..6) == 0,
            failing: (rng.u8(..3) == 0).then(|| (rng.u64(..), kinds[rng.usize(..kinds.len())])),
            crash_after: (rng.u8(..3) == 0).then(|| rng.usize(1..5)),
        };
        self.log.push(Entry::Pass(trouble));
        self.round(trouble);
        if rng.u8(..3) == 0 {
            self.earlier = Some(self.now.clone());
        }
        self.pass_time(rng.i64(1..4));
    }

    /// Runs undisturbed until a whole round writes nothing.
    pub fn settle(&mut self) {
        self.log.push(Entry::Pass(Trouble::default()));
        for _ in 0..60 {
            let (writes, driver) = (self.writes, self.driver.clone());
            self.round(Trouble::default());
            let was_steady = self.now.aws.is_steady();
            let moved = self.pass_time(3);
            if writes == self.writes && driver == self.driver && was_steady && !moved {
                let Some(expires) = self.expires else { return };
                self.now.aws.now = self.now.aws.now.max(expires.as_second());
            }
        }
        panic!("rule 4: it never goes quiet");
    }

    pub fn pass_time(&mut self, seconds: i64) -> bool {
        self.now.aws.pass_time(seconds);
        self.now.kube.pass_time(self.now.aws.association.is_some())
    }

    pub fn round(&mut self, trouble: Trouble) {
        self.expires = None;
        let names: Vec<String> = self.now.kube.storages.keys().cloned().collect();
        self.pass(None, trouble);
        for name in &names {
            self.pass(Some(name), trouble);
        }
    }

    fn plan(&self, name: Option<&str>, attempts: &[Attempt], trouble: Trouble) -> Plan<Outcome> {
        let from = |stale: bool| self.earlier.as_ref().filter(|_| stale).unwrap_or(&self.now);
        let view = View {
            aws: &from(trouble.stale_aws).aws,
            kube: &from(trouble.stale_kube).kube,
            failing: trouble.failing,
        };
        let (settings, now) = (&self.now.settings, self.now.aws.time());
        match name {
            None => wrap(
                plan_driver(
                    &DriverInput {
                        settings,
                        previous: &self.driver,
                        attempts,
                        now,
                    },
                    &view,
                ),
                Outcome::Driver,
            ),
            Some(name) => {
                let input = Input {
                    storage: &self.now.kube.storages[name],
                    undecodable: None,
                    settings,
                    driver: &self.driver,
                    attempts,
                    now,
                };
                wrap(plan(&input, &view), |outcome| {
                    Outcome::Storage(Box::new(outcome))
                })
            }
        }
    }

    fn pass(&mut self, name: Option<&str>, trouble: Trouble) {
        let is_stale = self.earlier.is_some() && (trouble.stale_aws || trouble.stale_kube);
        let mut attempts: Vec<Attempt> = Vec::new();
        for _ in 0..40 {
            let plan = self.plan(name, &attempts, trouble);
            let due: Vec<Step> = plan
                .due()
                .filter(|step| !(is_stale && step.needs_fresh_facts()))
                .cloned()
                .collect();
            if trouble.failing.is_some() {
                let informed = self.plan(
                    name,
                    &attempts,
                    Trouble {
                        failing: None,
                        ..trouble
                    },
                );
                rules::ignorance_decided_nothing(&due, &informed.steps);
                if let (Some(name), Outcome::Storage(own), Outcome::Storage(informed)) =
                    (name, &plan.outcome, &informed.outcome)
                {
                    let before = self.now.kube.storages[name].status.as_ref();
                    rules::ignorance_made_nothing_ready(before, &own.status, &informed.status);
                }
            }
            if due.is_empty()
                || matches!(&plan.outcome, Outcome::Storage(outcome) if outcome.write_status_first)
            {
                self.expires = self.expires.into_iter().chain(plan.expires).min();
                self.record(name, plan.outcome, is_stale && trouble.stale_aws);
            }
            if due.is_empty() {
                return;
            }
            for step in due {
                rules::before_write(self, name, &step, is_stale);
                // A step that rests on old facts cannot know of a mount that has begun since.
                let before = (!is_stale && mounting::matters(&step)).then(|| self.now.clone());
                let fault = match step.clone() {
                    Step::Aws(step) => self.now.aws.apply(step).err(),
                    Step::Kube(step) => self.now.kube.apply(step).err(),
                };
                self.writes += u64::from(fault.is_none());
                self.log.push(Entry::Write(
                    name.unwrap_or("driver").to_owned(),
                    Box::new(step.clone()),
                    fault.clone(),
                ));
                if let Some((name, before)) = name.zip(before) {
                    mounting::cuts_no_mount(&before, &self.now, name, &step);
                }
                attempts.push(Attempt { step, fault });
                rules::nothing_is_doubled(&self.now);
                if trouble.crash_after == Some(attempts.len()) {
                    self.driver = DriverReport::default();
                    return;
                }
            }
            if name.is_some_and(|name| !self.now.kube.storages.contains_key(name)) {
                return;
            }
        }
        panic!("rule 4: a pass never ends");
    }

    fn record(&mut self, name: Option<&str>, outcome: Outcome, is_stale: bool) {
        match (name, outcome) {
            (Some(name), Outcome::Storage(outcome)) => {
                rules::status_follows_kstatus(&outcome.status);
                let before = self.now.kube.storages[name].status.as_ref();
                if is_stale && before.is_some_and(|before| forgets(before, &outcome.status)) {
                    self.forgetful.insert(name.to_owned());
                }
                if self.now.kube.storages[name].status.as_ref() != Some(&outcome.status) {
                    self.now.kube.storage_mut(name).status = Some(outcome.status);
                    self.writes += 1;
                }
            }
            (_, Outcome::Driver(report)) => self.driver = report,
            (None, Outcome::Storage(_)) => unreachable!(),
        }
    }

    pub fn story(&self) -> String {
        let entries = self.log.iter().map(|entry| match entry {
            Entry::Event(what, detail) => format!("{what} {detail}"),
            Entry::Pass(trouble) => format!("  {trouble:?}"),
            Entry::Write(who, step, fault) => format!(
                "    {who}: {step} {}",
                fault.as_ref().map_or("", |fault| &fault.code)
            ),
        });
        let storages = self.now.kube.storages.iter().map(|(name, storage)| {
            let ready = storage
                .status
                .as_ref()
                .and_then(|status| status.condition("Ready"));
            format!(
                "{name}: {}\n  {:?}",
                serde_json::to_string(&storage.spec).unwrap(),
                ready.map(|ready| (&ready.reason, &ready.message))
            )
        });
        entries.chain(storages).collect::<Vec<_>>().join("\n")
    }
}
