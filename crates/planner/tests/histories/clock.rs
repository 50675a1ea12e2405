//! What depends on minutes passing, which is too slow to test on the real binary.

use efs_operator_crd::EfsStorage;
use efs_operator_planner::model::FaultKind;
use efs_operator_planner::model::facts::{PodCredentials, State};
use fastrand::Rng;

use crate::events;
use crate::operator::{Entry, Simulation, Trouble};

pub fn ready_object() -> Simulation {
    let mut universe = events::environment(&mut Rng::with_seed(1));
    universe.kube.account.annotations.clear();
    universe.kube.deletes_directories = false;
    universe.kube.driver_pods.clear();
    events::apply_new(&mut universe, EfsStorage::new("shared", Default::default()));
    let mut simulation = Simulation::new(universe);
    simulation.settle();
    assert_eq!(standing(&simulation), ("Ready", "Ready"));
    simulation.log.clear();
    simulation
}

/// Which of `Ready`, `Reconciling` and `Stalled` holds, and why.
pub fn standing(simulation: &Simulation) -> (&str, &str) {
    standing_of(simulation, "shared")
}

pub fn standing_of<'a>(simulation: &'a Simulation, name: &str) -> (&'a str, &'a str) {
    let conditions = &simulation.now.kube.storages[name]
        .status
        .as_ref()
        .unwrap()
        .conditions;
    let holding = conditions
        .iter()
        .find(|condition| condition.status == "True")
        .unwrap();
    (&holding.type_, &holding.reason)
}

/// Time passes, and nothing in the world moves on.
pub fn wait(simulation: &mut Simulation, seconds: i64) {
    simulation.now.aws.now += seconds;
    simulation.round(Trouble::default());
}

#[test]
fn a_gap_in_the_driver_flips_a_ready_object_after_two_minutes() {
    for (pods, reason) in [(0, "DriverNotInstalled"), (2, "DriverUnavailable")] {
        let mut simulation = ready_object();
        simulation.now.kube.driver_pods.truncate(pods);
        simulation
            .now
            .kube
            .driver_pods
            .iter_mut()
            .for_each(|pod| pod.ready = false);
        for seconds in [0, 119] {
            wait(&mut simulation, seconds);
            assert_eq!(standing(&simulation), ("Ready", "Ready"));
        }
        wait(&mut simulation, 1);
        assert_eq!(standing(&simulation), ("Stalled", reason));
    }
}

#[test]
fn pods_that_keep_coming_up_bare_are_evicted_one_at_a_time_and_ever_less_often() {
    let mut simulation = ready_object();
    for _ in 0..60 {
        simulation.pass_time(5);
        simulation
            .now
            .kube
            .driver_pods
            .iter_mut()
            .for_each(|pod| pod.credentials = PodCredentials::None);
        simulation.round(Trouble::default());
        assert!(!simulation.now.kube.driver_pods.is_empty());
    }
    let evictions = simulation.log.iter().filter(|entry| {
        matches!(
            entry,
            Entry::Write(_, step, _) if step.name() == "EvictPod"
        )
    });
    assert_eq!(evictions.count(), 5);
    assert_eq!(standing(&simulation), ("Stalled", "DriverPodsStale"));

    simulation.now.kube.driver_pods.clear();
    simulation.settle();
    assert_eq!(standing(&simulation), ("Ready", "Ready"));
    assert!(
        !simulation
            .now
            .kube
            .account
            .annotations
            .contains_key("efs-operator.io/restarts")
    );
}

#[test]
fn a_mount_target_that_never_comes_stalls_after_half_an_hour_and_stays_so() {
    let mut simulation = ready_object();
    let targets = simulation
        .now
        .aws
        .file_systems
        .values_mut()
        .flat_map(|efs| &mut efs.mount_targets);
    targets.for_each(|(target, _)| target.state = State::Creating);
    for seconds in [0, 1799] {
        wait(&mut simulation, seconds);
        assert_eq!(
            standing(&simulation),
            ("Reconciling", "CreatingMountTargets")
        );
    }
    for seconds in [1, 60] {
        wait(&mut simulation, seconds);
        assert_eq!(standing(&simulation), ("Stalled", "TakingTooLong"));
    }
    simulation.settle();
    assert_eq!(standing(&simulation), ("Ready", "Ready"));
}

#[test]
fn hours_of_throttling_leave_the_status_as_it_was() {
    let mut simulation = ready_object();
    let before = simulation.writes;
    for salt in 0..200 {
        simulation.pass_time(60);
        simulation.round(Trouble {
            failing: Some((salt, FaultKind::Throttled)),
            ..Trouble::default()
        });
    }
    assert_eq!(simulation.writes, before, "{}", simulation.story());
}
