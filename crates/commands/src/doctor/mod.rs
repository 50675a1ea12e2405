//! Follows stuck pods and claims through scheduling, binding and mounting. What the facts do not
//! settle, an Event's text and the planner's checks decide together.

mod binding;
mod evidence;
mod explanation;
mod mounting;
mod status;
mod symptoms;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use efs_operator_planner::checks::{
    self, Checked, Exam, Examiner, Finding, Findings, Topic, doubt,
};
pub use efs_operator_planner::checks::{Cause, Check, Report, Verdict};
use efs_operator_planner::model::facts::{ClaimDetails, Class, DriverVolume, PodDetails};
use efs_operator_planner::model::words::list;
use efs_operator_planner::model::{Settings, World};
use evidence::Evidence;
pub use explanation::{Explanation, explain};
use jiff::Timestamp;
pub use symptoms::{is_about_volumes, refusal_of_driver};

/// What a person asks about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patient<'a> {
    Everything,
    /// An `EfsStorage`, a class, a volume or a file system.
    Named(&'a str),
    Claim {
        namespace: &'a str,
        name: &'a str,
    },
    Pod {
        namespace: &'a str,
        name: &'a str,
    },
}

/// The report is empty if there is nothing to examine.
pub fn examine(
    world: &World<'_>,
    settings: &Settings,
    patient: Patient<'_>,
    now: Timestamp,
) -> Report {
    let settings = &checks::driver::locate(world, settings);
    let exam = &Exam::new(world, settings, Examiner::Person, now);
    let mut report = Report::default();
    let failures = report.listed("Events", world.failures());
    let volumes = report.listed("PersistentVolumes", world.driver_volumes());
    let evidence = &Evidence::new(exam, &failures, &volumes);
    match patient {
        Patient::Everything => examine_storage(evidence, &mut report, None),
        Patient::Named(name) => examine_storage(evidence, &mut report, Some(name)),
        Patient::Claim { namespace, name } => {
            let claim = report.listed("Claims", found(world.claim_details(namespace, name)));
            examine_claims(evidence, &mut report, &claim, None);
        }
        Patient::Pod { namespace, name } => {
            for pod in report
                .listed("Pods", found(world.pod_details(namespace, name)))
                .iter()
            {
                examine_pod(evidence, &mut report, pod);
            }
        }
    }
    report
}

fn found<T: Clone, E>(one: Result<Arc<Option<T>>, E>) -> Result<Arc<Vec<T>>, E> {
    Ok(Arc::new(one?.iter().cloned().collect()))
}

fn examine_storage(evidence: &Evidence<'_>, report: &mut Report, name: Option<&str>) {
    let (exam, world) = (evidence.exam, evidence.exam.world);
    let is_chosen = |names: &[Option<&str>]| name.is_none() || names.contains(&name);
    let storages = report.listed("EfsStorage objects", world.storages());
    for storage in storages.iter().filter(|it| is_chosen(&[Some(&it.name)])) {
        report.check(
            &format!("EfsStorage {}", storage.name),
            Topic::Status,
            |found| status::check(world, found, &storage.name),
        );
    }

    let all_classes = report.listed("StorageClasses", world.classes());
    let classes: Vec<&Class> = (all_classes.iter())
        .filter(|class| class.efs_provisioner().is_some())
        .filter(|it| is_chosen(&[Some(&it.name), it.storage(), it.file_system_id()]))
        .collect();
    let volumes: Vec<&DriverVolume> = (evidence.volumes.iter())
        .filter(|DriverVolume { volume, .. }| {
            is_chosen(&[
                Some(&volume.name),
                volume.storage.as_deref(),
                volume.source.target(),
            ]) || classes
                .iter()
                .any(|it| Some(&it.name) == volume.class.as_ref())
        })
        .collect();
    if classes.is_empty() && volumes.is_empty() {
        return;
    }
    checks::examine(exam, report, &classes, &volumes);
    report.check("Claims and pods", Topic::Waiting, |found| {
        check_waiting(evidence, found, &classes, &volumes)
    });
}

/// Every claim and pod that waits for one of these classes or volumes.
fn check_waiting(
    evidence: &Evidence<'_>,
    found: &mut Findings,
    classes: &[&Class],
    volumes: &[&DriverVolume],
) -> Checked {
    let world = evidence.exam.world;
    let (claims, pods) = (world.unbound_claims(), world.pending_pods());
    let is_ours = |claim: &ClaimDetails| {
        classes
            .iter()
            .any(|it| Some(&it.name) == claim.class.as_ref())
            || volumes.iter().any(|it| binding::is_meant_for(it, claim))
    };
    let mut alike: BTreeMap<Finding, Vec<String>> = BTreeMap::new();
    let mut add = |title: String, of_one: Findings| {
        for finding in of_one.all {
            alike.entry(finding).or_default().push(title.clone());
        }
    };
    let claims = claims?;
    let unbound: Vec<_> = claims
        .iter()
        .filter(|it| is_ours(it) && !it.deleting)
        .collect();
    for claim in &unbound {
        let title = format!("the claim {}/{}", claim.namespace, claim.name);
        add(
            title,
            Findings::of(|found| binding::follow(evidence, found, claim)),
        );
    }
    for pod in pods?.iter() {
        let uses = |name: &String| {
            volumes
                .iter()
                .any(|it| it.volume.is_for(&pod.namespace, name))
                || unbound
                    .iter()
                    .any(|it| it.namespace == pod.namespace && it.name == *name)
        };
        if pod.has_inline_volume || pod.claims.values().any(uses) {
            let title = format!("the pod {}/{}", pod.namespace, pod.name);
            add(
                title,
                Findings::of(|found| mounting::follow(evidence, found, pod)),
            );
        }
    }
    for (it, titles) in alike {
        let message = format!("{} That holds up {}.", it.message, list(titles));
        found.add(it.verdict, it.reason, message, it.cure);
    }
    Ok(())
}

fn examine_pod(evidence: &Evidence<'_>, report: &mut Report, pod: &PodDetails) {
    let subject = format!("Pod {}/{}", pod.namespace, pod.name);
    let topic = if pod.node.is_some() {
        Topic::Mounting
    } else {
        Topic::Scheduling
    };
    let mut claims = Vec::new();
    report.check(&subject, topic, |found| {
        claims = mounting::claims_of(evidence.exam.world, pod)?;
        mounting::follow(evidence, found, pod)?;
        if !found.all.is_empty() {
            return Ok(());
        }
        if claims.is_empty() {
            return Err(doubt("It has no claim.", "Name a pod that uses EFS."));
        }
        found.note = pod
            .unschedulable
            .as_ref()
            .map(|it| format!("The scheduler says: {it}"));
        Ok(())
    });
    examine_claims(evidence, report, &claims, pod.node.as_deref());
}

/// With a `node`, only the way from that one is checked.
fn examine_claims(
    evidence: &Evidence<'_>,
    report: &mut Report,
    claims: &[ClaimDetails],
    node: Option<&str>,
) {
    if claims.is_empty() {
        return;
    }
    let all_classes = report.listed("StorageClasses", evidence.exam.world.classes());
    let (mut classes, mut volumes) = (Vec::new(), Vec::new());
    for claim in claims {
        let volume = evidence
            .volumes
            .iter()
            .find(|it| Some(&it.volume.name) == claim.volume.as_ref());
        let class =
            binding::class_of(&all_classes, claim).filter(|it| it.efs_provisioner().is_some());
        report.check(
            &format!("Claim {}/{}", claim.namespace, claim.name),
            Topic::Binding,
            |found| {
                binding::follow(evidence, found, claim)?;
                if found.all.is_empty() && volume.is_none() && class.is_none() {
                    found.note =
                        Some("It is not on EFS, so it is not followed further.".to_owned());
                }
                Ok(())
            },
        );
        volumes.extend(volume);
        classes.extend(class.filter(|it| claim.volume.is_none() && !classes.contains(it)));
    }
    if !classes.is_empty() || !volumes.is_empty() {
        report
            .checks
            .extend(evidence.checks(&classes, &volumes, node).checks.clone());
    }
}
