//! Particular mistakes and accidents, too rare for the random histories to meet.

use efs_operator_crd::{DeletionPolicy, EfsStorage, PerformanceMode};
use efs_operator_planner::model::facts::PodCredentials;
use efs_operator_planner::model::{DriverIdentity, FaultKind, names};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::clock::{ready_object, standing, wait};
use crate::events;
use crate::operator::{Entry, Simulation, Trouble};
use crate::specs::BORROWED;

pub fn delete(simulation: &mut Simulation) {
    let now = Time(simulation.now.aws.time());
    let storage = events::edit(&mut simulation.now.kube, "shared");
    storage.spec.deletion_policy = Some(DeletionPolicy::Delete);
    storage.metadata.deletion_timestamp = Some(now);
}

pub fn has_written(simulation: &Simulation) -> bool {
    simulation
        .log
        .iter()
        .any(|entry| matches!(entry, Entry::Write(..)))
}

#[test]
fn deleting_an_object_that_never_matched_a_kept_file_system_keeps_it() {
    let mut simulation = ready_object();
    let mut other = EfsStorage::new("shared", Default::default());
    other.spec.file_system.performance_mode = Some(PerformanceMode::MaxIO);
    events::apply_new(&mut simulation.now, other);
    simulation.settle();
    assert_eq!(standing(&simulation), ("Stalled", "FrozenFieldDiffers"));

    delete(&mut simulation);
    simulation.settle();
    assert!(simulation.now.kube.storages.is_empty());
    let kept = simulation.now.aws.file_systems.values();
    assert_eq!(kept.filter(|efs| !efs.mount_targets.is_empty()).count(), 2);
}

#[test]
fn a_deletion_outwaits_a_create_that_may_be_in_flight() {
    let mut simulation = ready_object();
    simulation.now.kube.storage_mut("shared").status = None;
    delete(&mut simulation);
    wait(&mut simulation, 19);
    assert!(!simulation.story().contains("delete the mount target"));
    wait(&mut simulation, 1);
    assert!(simulation.story().contains("delete the mount target"));
}

#[test]
fn a_status_that_names_a_deleted_predecessor_leaks_nothing() {
    let mut simulation = ready_object();
    let status = simulation.now.kube.storage_mut("shared").status.as_mut();
    status.unwrap().file_system_id = Some("fs-predecessor".to_owned());
    delete(&mut simulation);
    simulation.settle();
    assert!(simulation.now.aws.file_systems.keys().eq([BORROWED]));
}

#[test]
fn our_role_goes_even_if_the_driver_has_since_been_given_another() {
    const FOREIGN: &str = "arn:aws:iam::111122223333:role/foreign";
    let mut simulation = ready_object();
    let annotations = [(names::ROLE_ANNOTATION.to_owned(), FOREIGN.to_owned())];
    simulation.now.kube.account.annotations = annotations.into();
    simulation.settle();
    assert!(simulation.now.aws.role.is_some());

    delete(&mut simulation);
    simulation.settle();
    assert!(simulation.now.aws.role.is_none());
    let annotations = &simulation.now.kube.account.annotations;
    assert_eq!(annotations[names::ROLE_ANNOTATION], FOREIGN);
}

#[test]
fn a_class_that_cannot_be_made_again_is_not_ready() {
    let mut outages = 0;
    for salt in 0..50 {
        let mut simulation = ready_object();
        simulation.now.kube.classes.remove("shared");
        simulation.round(Trouble {
            failing: Some((salt, FaultKind::Throttled)),
            ..Trouble::default()
        });
        if simulation
            .story()
            .contains("The StorageClass shared is missing")
        {
            assert_eq!(standing(&simulation), ("Reconciling", "Throttled"));
            outages += 1;
        }
    }
    assert!(outages > 0);
}

#[test]
fn in_the_wrong_region_a_file_system_is_neither_lost_nor_let_go() {
    let mut simulation = ready_object();
    simulation.now.settings.region = "us-east-1".to_owned();
    simulation.now.settings.driver_identity = DriverIdentity::None;
    simulation.now.aws.file_systems.clear();
    simulation.settle();
    assert_eq!(standing(&simulation), ("Stalled", "FileSystemNotFound"));
    delete(&mut simulation);
    simulation.settle();
    assert_eq!(standing(&simulation), ("Stalled", "FileSystemNotFound"));
}

#[test]
fn a_copy_of_our_class_is_left_alone() {
    let mut simulation = ready_object();
    let mut copy = simulation.now.kube.classes["shared"].clone();
    copy.name = "copy".to_owned();
    simulation.now.kube.classes.insert(copy.name.clone(), copy);
    simulation.settle();
    assert!(!has_written(&simulation), "{}", simulation.story());
}

#[test]
fn a_replica_is_not_ready_for_claims_that_write() {
    let mut simulation = ready_object();
    let replica = simulation
        .now
        .aws
        .file_systems
        .iter_mut()
        .find(|(id, _)| *id != BORROWED);
    replica.unwrap().1.description.is_replica = true;
    simulation.settle();
    assert_eq!(standing(&simulation), ("Stalled", "FileSystemReadOnly"));
}

#[test]
fn the_last_ready_pod_of_the_driver_is_never_evicted() {
    let mut simulation = ready_object();
    let pods = &mut simulation.now.kube.driver_pods;
    pods.iter_mut()
        .for_each(|pod| pod.credentials = PodCredentials::None);
    for _ in 0..10 {
        wait(&mut simulation, 60);
    }
    assert_eq!(simulation.now.kube.driver_pods.len(), 1);
    assert_eq!(standing(&simulation), ("Stalled", "DriverPodsStale"));
}

#[test]
fn the_role_trusts_the_old_identity_until_no_pod_has_it() {
    let mut simulation = ready_object();
    let trusts = |simulation: &Simulation| {
        let (role, _) = simulation.now.aws.role.as_ref().unwrap();
        ["WebIdentity", "pods.eks"].map(|kind| role.trust_policy.contains(kind))
    };
    for (identity, at_last) in [
        (DriverIdentity::PodIdentity, [false, true]),
        (DriverIdentity::Irsa, [true, false]),
    ] {
        simulation.now.settings.driver_identity = identity;
        wait(&mut simulation, 1);
        assert_eq!(trusts(&simulation), [true, true]);
        simulation.settle();
        assert_eq!(trusts(&simulation), at_last);
    }
}
