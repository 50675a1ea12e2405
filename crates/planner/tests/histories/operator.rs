//! Runs the controller's own loop in memory, with old facts, failed reads and crashes.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use efs_operator_crd::EfsStorageStatus;
use efs_operator_planner::model::{
    Attempt, Fact, Fault, FaultKind, Observed, Plan, Read, Settings, Source, Step,
};
use efs_operator_planner::parts::{DriverInput, DriverReport, Input};
use efs_operator_planner::{Environment, Facts, Refreshed, converge, plan, plan_driver};
use fastrand::Rng;
use jiff::Timestamp;

use crate::aws::Aws;
use crate::kube::Kube;
use crate::tenants::{self, Provisioner};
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

pub struct View<'a> {
    pub aws: &'a Aws,
    pub kube: &'a Kube,
    pub failing: Option<(u64, FaultKind)>,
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
    pub provisioner: Provisioner,
    /// Objects whose status was lost, or misled by old facts, or that were deleted and applied again.
    pub forgetful: BTreeSet<String>,
    pub log: Vec<Entry>,
    /// Those that took effect, the status included.
    pub writes: u64,
    pub expires: Option<Timestamp>,
}

/// One pass over an object, or with no name over the driver.
struct Pass<'a> {
    simulation: &'a mut Simulation,
    name: Option<&'a str>,
    trouble: Trouble,
    attempts: Vec<Attempt>,
    /// Whether the last plan rested on old facts.
    is_stale: bool,
    has_crashed: bool,
}

enum Verdict {
    Status(Box<EfsStorageStatus>),
    Driver(Box<DriverReport>),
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
            provisioner: Provisioner::default(),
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
        tenants::round(self, trouble);
    }

    /// All that the operator keeps in memory is lost.
    pub fn restart(&mut self) {
        self.driver = DriverReport::default();
        self.provisioner.restart(self.now.aws.time());
    }

    fn pass(&mut self, name: Option<&str>, trouble: Trouble) {
        let mut pass = Pass {
            simulation: self,
            name,
            trouble,
            attempts: Vec::new(),
            is_stale: false,
            has_crashed: false,
        };
        let Poll::Ready(ending) =
            pin!(converge(&mut pass)).poll(&mut Context::from_waker(Waker::noop()))
        else {
            panic!("nothing here waits");
        };
        let expires = ending
            .expect("rule 4: a pass ends")
            .and_then(|plan| plan.expires);
        self.expires = self.expires.into_iter().chain(expires).min();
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

impl Pass<'_> {
    fn plan_with(&self, trouble: Trouble) -> Plan<Verdict> {
        let Simulation {
            now,
            earlier,
            driver,
            ..
        } = &*self.simulation;
        let from = |stale: bool| earlier.as_ref().filter(|_| stale).unwrap_or(now);
        let view = View {
            aws: &from(trouble.stale_aws).aws,
            kube: &from(trouble.stale_kube).kube,
            failing: trouble.failing,
        };
        let (settings, attempts, time) = (&now.settings, self.attempts.as_slice(), now.aws.time());
        match self.name {
            None => {
                let input = DriverInput {
                    settings,
                    previous: driver,
                    attempts,
                    now: time,
                };
                with_verdict(plan_driver(&input, &view), |it| {
                    Verdict::Driver(Box::new(it))
                })
            }
            Some(name) => {
                let input = Input {
                    storage: &now.kube.storages[name],
                    undecodable: None,
                    settings,
                    driver,
                    attempts,
                    now: time,
                };
                with_verdict(plan(&input, &view), |it| {
                    Verdict::Status(Box::new(it.status))
                })
            }
        }
    }

    fn status(&self) -> Option<&EfsStorageStatus> {
        self.simulation.now.kube.storages[self.name?]
            .status
            .as_ref()
    }

    fn take(&mut self, step: Step) {
        let (simulation, name) = (&mut *self.simulation, self.name);
        rules::before_write(simulation, name, &step, self.is_stale);
        // A step that rests on old facts cannot know of a mount that has begun since.
        let before = (!self.is_stale && mounting::matters(&step)).then(|| simulation.now.clone());
        let fault = match step.clone() {
            Step::Aws(step) => simulation.now.aws.apply(step).err(),
            Step::Kube(step) => simulation.now.kube.apply(step).err(),
        };
        simulation.writes += u64::from(fault.is_none());
        let who = name.unwrap_or("driver").to_owned();
        simulation
            .log
            .push(Entry::Write(who, Box::new(step.clone()), fault.clone()));
        if let Some((name, before)) = name.zip(before) {
            mounting::cuts_no_mount(&before, &simulation.now, name, &step);
        }
        rules::nothing_is_doubled(&simulation.now);
        self.attempts.push(Attempt {
            step,
            fault,
            is_lag: false,
        });
    }
}

impl Environment for Pass<'_> {
    type Outcome = Verdict;

    async fn refresh(&mut self) -> Result<Refreshed, Fault> {
        let storages = &self.simulation.now.kube.storages;
        // A crash ends the pass just as the object's going does.
        Ok(
            match self.has_crashed || self.name.is_some_and(|name| !storages.contains_key(name)) {
                true => Refreshed::Gone,
                false => Refreshed::Same,
            },
        )
    }

    async fn plan(&mut self, facts: Facts) -> Plan<Verdict> {
        // What is read afresh goes into the cache of AWS's facts, but a watch may go on lagging.
        self.trouble.stale_aws &= facts == Facts::Cached;
        let trouble = Trouble {
            stale_kube: self.trouble.stale_kube && facts == Facts::Cached,
            ..self.trouble
        };
        self.is_stale =
            self.simulation.earlier.is_some() && (trouble.stale_aws || trouble.stale_kube);
        let plan = self.plan_with(trouble);
        let is_provisional = facts == Facts::Cached && plan.due().any(Step::needs_fresh_facts);
        if trouble.failing.is_some() && !is_provisional {
            let informed = self.plan_with(Trouble {
                failing: None,
                ..trouble
            });
            rules::ignorance_decided_nothing(&Vec::from_iter(plan.due().cloned()), &informed.steps);
            if let (Verdict::Status(own), Verdict::Status(informed)) =
                (&plan.outcome, &informed.outcome)
            {
                rules::ignorance_made_nothing_ready(self.status(), own, informed);
            }
        }
        plan
    }

    async fn record(&mut self, plan: &Plan<Verdict>) -> Result<(), Fault> {
        match (&plan.outcome, self.name) {
            (Verdict::Status(status), Some(name)) if self.status() != Some(status) => {
                rules::status_follows_kstatus(status);
                let is_misled = self.is_stale && self.trouble.stale_aws;
                if is_misled && self.status().is_some_and(|before| forgets(before, status)) {
                    self.simulation.forgetful.insert(name.to_owned());
                }
                self.simulation.now.kube.storage_mut(name).status = Some(*status.clone());
                self.simulation.writes += 1;
            }
            (Verdict::Status(_), _) => {}
            (Verdict::Driver(report), _) => self.simulation.driver = *report.clone(),
        }
        Ok(())
    }

    async fn apply(&mut self, plan: &Plan<Verdict>) {
        for step in plan.due() {
            self.take(step.clone());
            if self.trouble.crash_after == Some(self.attempts.len()) {
                self.simulation.restart();
                self.has_crashed = true;
                return;
            }
        }
    }
}

fn with_verdict<T>(plan: Plan<T>, verdict: impl FnOnce(T) -> Verdict) -> Plan<Verdict> {
    let Plan {
        unread,
        reads,
        steps,
        polls,
        expires,
        must_record_first,
        outcome,
    } = plan;
    Plan {
        unread,
        reads,
        steps,
        polls,
        expires,
        must_record_first,
        outcome: verdict(outcome),
    }
}
