//! Tenants' claims on the classes, the operator as their provisioner, and the rules for both.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use efs_operator_crd::Provisioner as Who;
use efs_operator_planner::model::facts::*;
use efs_operator_planner::model::{
    Attempt, AwsRead, AwsStep, Fact, Fault, KubeStep, Plan, Step, names, timing,
};
use efs_operator_planner::provisioning::{
    ClaimInput, Ledger, Memory, Trouble as Stuck, is_reclaimable, may_need_work, plan_claim,
    plan_reclaim, token_of,
};
use efs_operator_planner::status::progress::is_settled;
use efs_operator_planner::{Environment, Facts, Refreshed, converge};
use fastrand::Rng;
use jiff::Timestamp;

use crate::kube::Kube;
use crate::operator::{Entry, Simulation, Trouble, Universe, View};
use crate::rules;
use crate::specs::{NAMESPACES, one_in, pick};

/// What the controller keeps in memory, and two counts.
#[derive(Default)]
pub struct Provisioner {
    ledger: Ledger,
    memories: BTreeMap<String, Memory>,
    began: Timestamp,
    pub provisioned: u64,
    pub abandoned: u64,
}

impl Provisioner {
    pub fn restart(&mut self, now: Timestamp) {
        self.began = timing::after(now, timing::BEFORE_DELETING);
        (self.ledger, self.memories) = Default::default();
    }
}

pub fn act(simulation: &mut Simulation, rng: &mut Rng) {
    let Universe { kube, aws, .. } = &mut simulation.now;
    for _ in 0..rng.u8(..5) {
        let (name, version) = (format!("tenant-{}", rng.u8(..5)), kube.version());
        let classes = Vec::from_iter(kube.classes.keys().cloned());
        let what = match (kube.requests.get_mut(&name), rng.u8(..8)) {
            (_, 0) => {
                let namespace = pick(rng, &NAMESPACES).to_owned();
                _ = kube.labelled.remove(&namespace) || kube.labelled.insert(namespace);
                "turn a namespace's label on or off, beside"
            }
            (None, _) if !classes.is_empty() => {
                let claim = ClaimDetails {
                    namespace: NAMESPACES[0].to_owned(),
                    name: name.clone(),
                    uid: version.uid,
                    class: Some(pick(rng, &classes)),
                    has_consumer: true,
                    owner: one_in(rng, 8).then(|| "26:26".to_owned()),
                    ..ClaimDetails::default()
                };
                kube.requests.insert(name.clone(), claim);
                "make the claim"
            }
            (Some(claim), 1..=3) => {
                claim.deleting = true;
                "delete the claim"
            }
            (Some(claim), 4) => {
                let volume = kube.volumes.get_mut(&names::provisioned_volume(&claim.uid));
                volume
                    .into_iter()
                    .for_each(|it| it.deleting |= !it.retained);
                "delete the volume of"
            }
            // As when the class has just changed hands.
            (Some(claim), 5) if claim.volume.is_none() => {
                let name = names::provisioned_volume(&claim.uid);
                let handle = format!("fs-elsewhere::{}", aws.new_id("fsap"));
                kube.volumes.entry(name.clone()).or_insert(Volume {
                    name,
                    source: VolumeSource::from_handle(&handle, &[]),
                    provisioner: Some(Who::Driver),
                    claim: Some(ClaimRef {
                        uid: Some(claim.uid.clone()),
                        ..ClaimRef::default()
                    }),
                    ..Volume::default()
                });
                "let the driver provision"
            }
            _ => continue,
        };
        simulation.log.push(Entry::Event(what, name));
    }
}

/// Kubernetes' binder. Says whether it changed a claim.
pub fn bind(kube: &mut Kube) -> bool {
    let before = kube.requests.clone();
    kube.requests
        .retain(|_, it| !it.deleting || !it.held_for.is_empty());
    for claim in kube.requests.values_mut().filter(|it| it.volume.is_none()) {
        let class = claim.class.as_ref().and_then(|it| kube.classes.get(it));
        claim.asks_operator = class.map_or(claim.asks_operator, |it| {
            it.provisioner == names::PROVISIONER
        });
        let name = names::provisioned_volume(&claim.uid);
        if kube.volumes.get(&name).is_some_and(|it| !it.deleting) {
            (claim.volume, claim.phase) = (Some(name), ClaimPhase::Bound);
        }
    }
    for volume in kube
        .volumes
        .values_mut()
        .filter(|it| it.provisioner.is_some())
    {
        let mut claims = kube.requests.values();
        let is_released = claims.all(|it| names::provisioned_volume(&it.uid) != volume.name);
        volume.awaits_deletion = is_released && !volume.retained;
    }
    before != kube.requests
}

enum Job {
    Claim(String),
    Volume(String),
}

pub fn round(simulation: &mut Simulation, trouble: Trouble) {
    let kube = &simulation.now.kube;
    let claims = kube.requests.values().filter(|it| may_need_work(it));
    let volumes = kube.volumes.values().filter(|it| is_reclaimable(it));
    let jobs: Vec<_> = (claims.map(|it| Job::Claim(it.name.clone())))
        .chain(volumes.map(|it| Job::Volume(it.name.clone())))
        .collect();
    for job in jobs {
        let mut expires = Some(simulation.provisioner.began);
        if simulation.provisioner.began <= simulation.now.aws.time() {
            let mut pass = Pass {
                simulation,
                job,
                trouble,
                attempts: Vec::new(),
                has_crashed: false,
            };
            let Poll::Ready(ending) =
                pin!(converge(&mut pass)).poll(&mut Context::from_waker(Waker::noop()))
            else {
                panic!("nothing here waits");
            };
            // What is stuck is looked at again for ever.
            let plan = ending
                .expect("rule 4: a pass ends")
                .filter(|it| it.outcome.is_none());
            let soon = timing::after(simulation.now.aws.time(), timing::BEFORE_DELETING);
            expires = plan.and_then(|it| it.expires.or((!it.polls.is_empty()).then_some(soon)));
        }
        simulation.expires = simulation.expires.into_iter().chain(expires).min();
    }
}

struct Pass<'a> {
    simulation: &'a mut Simulation,
    job: Job,
    trouble: Trouble,
    attempts: Vec<Attempt>,
    has_crashed: bool,
}

impl Pass<'_> {
    fn plan_with(&mut self, trouble: Trouble) -> Plan<Option<Stuck>> {
        let Simulation {
            now,
            earlier,
            provisioner,
            ..
        } = &mut *self.simulation;
        let (now, time) = (&*now, now.aws.time());
        // The controller takes no older list, and reads all else for a volume anew.
        let may_count = |it: &&Universe| {
            it.aws.time() >= provisioner.began
                && time < timing::after(it.aws.time(), Ledger::OLDEST_LIST)
        };
        let earlier = earlier.as_ref().filter(may_count);
        let from = |stale: bool| earlier.filter(|_| stale).unwrap_or(now);
        let view = View {
            aws: &from(trouble.stale_aws && matches!(self.job, Job::Claim(_))).aws,
            kube: &from(trouble.stale_kube).kube,
            failing: trouble.failing,
        };
        let (settings, attempts) = (&now.settings, self.attempts.as_slice());
        match &self.job {
            Job::Volume(name) => {
                plan_reclaim(&now.kube.volumes[name], settings, attempts, time, &view)
            }
            Job::Claim(name) => {
                let (claim, ledger) = (&now.kube.requests[name], &provisioner.ledger);
                let memory = provisioner
                    .memories
                    .entry(claim.uid.clone())
                    .or_insert(Memory::new(time));
                plan_claim(
                    &ClaimInput {
                        claim,
                        settings,
                        ledger,
                        memory,
                        attempts,
                        now: time,
                    },
                    &view,
                )
            }
        }
    }

    fn take(&mut self, step: Step) {
        let Simulation {
            now,
            provisioner,
            log,
            writes,
            ..
        } = &mut *self.simulation;
        takes_nothing_in_use(now, &step);
        let fault = match step.clone() {
            Step::Aws(step) => now.aws.apply(step).err(),
            Step::Kube(step) => now.kube.apply(step).err(),
        };
        match (&step, &self.job, &fault) {
            (Step::Aws(AwsStep::ProvisionAccessPoint { token, .. }), Job::Claim(name), _) => {
                let made =
                    access_points(now).find(|it| fault.is_none() && it.was_provisioned_with(token));
                let proven = made.map(|it| {
                    (
                        AwsRead::AccessPoint { id: it.id.clone() },
                        Fact::AccessPoint(None.into()),
                    )
                });
                let memory = provisioner
                    .memories
                    .get_mut(&now.kube.requests[name].uid)
                    .unwrap();
                memory.note(&step, proven.as_slice(), now.aws.time());
            }
            (Step::Aws(AwsStep::DeleteAccessPoint { .. }), Job::Claim(_), None) => {
                provisioner.abandoned += 1
            }
            (Step::Kube(KubeStep::ProvisionVolume { .. }), _, None) => provisioner.provisioned += 1,
            (Step::Kube(_), Job::Volume(name), None) if now.kube.volumes[name].awaits_deletion => {
                provisioner
                    .ledger
                    .free(&token_of(&now.kube.volumes[name]).unwrap());
            }
            _ => {}
        }
        *writes += u64::from(fault.is_none());
        let (Job::Claim(who) | Job::Volume(who)) = &self.job;
        log.push(Entry::Write(
            who.clone(),
            Box::new(step.clone()),
            fault.clone(),
        ));
        nothing_is_shared(now);
        self.attempts.push(Attempt {
            step,
            fault,
            is_lag: false,
        });
    }
}

impl Environment for Pass<'_> {
    type Outcome = Option<Stuck>;

    async fn refresh(&mut self) -> Result<Refreshed, Fault> {
        Ok(if self.has_crashed {
            Refreshed::Gone
        } else {
            Refreshed::Same
        })
    }

    async fn plan(&mut self, facts: Facts) -> Plan<Option<Stuck>> {
        self.trouble.stale_aws &= facts == Facts::Cached;
        let stale_kube = self.trouble.stale_kube && facts == Facts::Cached;
        let trouble = Trouble {
            stale_kube,
            ..self.trouble
        };
        let plan = self.plan_with(trouble);
        if trouble.failing.is_some() {
            let informed = self.plan_with(Trouble {
                failing: None,
                ..trouble
            });
            rules::ignorance_decided_nothing(&Vec::from_iter(plan.due().cloned()), &informed.steps);
        }
        let now = self.simulation.now.aws.time();
        self.simulation.provisioner.ledger.note(&plan, now);
        plan
    }

    async fn record(&mut self, _: &Plan<Option<Stuck>>) -> Result<(), Fault> {
        Ok(())
    }

    async fn apply(&mut self, plan: &Plan<Option<Stuck>>) {
        plan.due().for_each(|step| self.take(step.clone()));
        if self.trouble.crash_after == Some(self.attempts.len()) {
            self.simulation.restart();
            self.has_crashed = true;
        }
    }
}

fn access_points(now: &Universe) -> impl Iterator<Item = &AccessPoint> {
    now.aws
        .file_systems
        .values()
        .flat_map(|it| &it.access_points)
}

/// The claim whose UID is in the access point's token, if that still exists.
fn claim_of<'a>(now: &'a Universe, found: &AccessPoint) -> Option<&'a ClaimDetails> {
    let token = &found.provisioned.as_ref()?.client_token;
    (now.kube.requests.values()).find(|it| token.contains(&format!("-{}-", it.uid)))
}

fn volumes_of<'a>(now: &'a Universe, found: &'a AccessPoint) -> impl Iterator<Item = &'a Volume> {
    (now.kube.volumes.values()).filter(|it| it.source.access_point_id() == Some(&found.id))
}

fn takes_nothing_in_use(now: &Universe, step: &Step) {
    let allowed = match step {
        Step::Aws(AwsStep::DeleteAccessPoint {
            access_point_id, ..
        }) => access_points(now)
            .filter(|it| it.id == *access_point_id)
            .all(|found| {
                found.provisioned.is_some()
                    && volumes_of(now, found).all(|it| it.awaits_deletion)
                    && claim_of(now, found).is_none_or(|it| it.deleting || it.volume.is_some())
            }),
        Step::Kube(KubeStep::DeleteVolume { name, .. }) => {
            let volume = &now.kube.volumes[name];
            volume.awaits_deletion && volume.provisioner == Some(Who::Operator)
        }
        _ => true,
    };
    assert!(allowed, "rule 1: {step}");
}

fn nothing_is_shared(now: &Universe) {
    for efs in now.aws.file_systems.values() {
        let mut gids = BTreeSet::new();
        let of_claims = (efs.access_points.iter())
            .filter(|it| it.provisioned.is_some() && !it.state.is_going());
        for found in of_claims {
            // Every owner that is written has a lower one.
            assert!(
                found.gid < Some(1000) || gids.insert(found.gid),
                "a GID is given out twice"
            );
            let token = &found.provisioned.as_ref().unwrap().client_token;
            let is_its = |it: &Volume| {
                token.contains(&format!(
                    "-{}-",
                    it.claim.as_ref().unwrap().uid.as_ref().unwrap()
                ))
            };
            assert!(
                volumes_of(now, found).all(is_its),
                "a claim is on another's files"
            );
        }
    }
}

/// Once all is quiet.
pub fn all_are_served(now: &Universe) {
    let Universe { kube, .. } = now;
    if kube.storages.values().any(|it| it.spec.observe_only()) {
        return;
    }
    for found in access_points(now).filter(|it| it.provisioned.is_some()) {
        let is_awaited = claim_of(now, found).is_some_and(|it| it.volume.is_none());
        assert!(
            is_awaited || volumes_of(now, found).count() == 1,
            "rule 3: {} is an orphan",
            found.id
        );
    }
    assert!(
        !kube.volumes.values().any(is_reclaimable),
        "a released volume stays"
    );
    for claim in kube.requests.values() {
        assert!(!claim.deleting, "{} is never let go", claim.name);
        assert!(
            claim.volume.is_none() || claim.held_for.is_empty(),
            "a finalizer stays"
        );
        let ready = kube
            .storages
            .values()
            .filter(|it| is_settled(it) && it.metadata.deletion_timestamp.is_none());
        let mut classes = ready.flat_map(|it| &it.spec.storage_classes);
        let is_due = classes.any(|class| {
            Some(&class.name) == claim.class.as_ref()
                && class.provisioner() == Who::Operator
                && (class.namespace_selector.is_none() || kube.labelled.contains(&claim.namespace))
                && (class.owner.is_none() || claim.owner.is_none())
        });
        assert!(
            !is_due || claim.volume.is_some(),
            "Ready, but {} does not bind",
            claim.name
        );
    }
}
