//! One replica acts at a time, and another is ready to.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};

use crate::support::*;

const LEASE: &str = "efs-operator";

async fn lease(world: &World) -> LeaseSpec {
    let lease = world.namespaced::<Lease>(LEASE).get_opt(LEASE).await;
    let spec = lease.unwrap().and_then(|lease| lease.spec);
    spec.unwrap_or_default()
}

async fn leads(replica: &Operator) -> bool {
    let (_, metrics) = replica.get("/metrics").await.unwrap();
    metrics.contains("efs_operator_leader 1")
}

async fn leader_and_standby() -> (World, Operator) {
    let world = World::standard().await;
    world.apply_spec("shared", "").await;
    world.ready("shared").await;
    let standby = world.replica("standby").await;
    let is_ready = async || standby.get("/readyz").await.unwrap().0.is_success();
    world.until("the standby to be ready", is_ready).await;
    (world, standby)
}

/// The Lease once the standby holds it, which it then shows by working.
async fn taken_over(world: &World, standby: &Operator) -> LeaseSpec {
    world
        .until("a takeover", async || leads(standby).await)
        .await;
    let lease = lease(world).await;
    assert!(
        lease
            .holder_identity
            .as_ref()
            .unwrap()
            .starts_with("standby")
    );
    world.apply_spec("shared", "tags: {after: takeover}").await;
    world.ready("shared").await;
    assert_eq!(world.file_system("shared").await.tags["after"], "takeover");
    lease
}

#[tokio::test]
async fn a_standby_is_ready_and_touches_nothing() {
    let (world, standby) = leader_and_standby().await;
    world.apply_spec("second", "").await;
    world.ready("second").await;

    assert!(leads(&world.operator).await && !leads(&standby).await);
    let calls = world.aws().calls_since(0).await.unwrap().calls;
    assert!(calls.iter().all(|call| call.access_key != standby.name));
    let requests = standby.api.requests();
    assert!(requests.iter().all(|it| it.kind == RequestKind::Read));
}

#[tokio::test]
async fn after_a_kill_the_standby_waits_out_the_lease_and_takes_over() {
    let (mut world, standby) = leader_and_standby().await;
    let last = lease(&world).await;
    world.operator.kill();
    let next = taken_over(&world, &standby).await;

    assert_eq!(last.lease_duration_seconds, Some(15));
    let waited = next
        .acquire_time
        .unwrap()
        .0
        .duration_since(last.renew_time.unwrap().0);
    assert!(
        waited.unsigned_abs() >= Duration::from_secs(15),
        "{waited:?}"
    );
}

#[tokio::test]
async fn sigterm_gives_the_lease_up() {
    let (mut world, standby) = leader_and_standby().await;
    assert!(world.operator.terminate().await.unwrap().success());

    let holder = lease(&world).await.holder_identity.unwrap_or_default();
    assert!(!holder.starts_with(&world.operator.name), "{holder}");
    taken_over(&world, &standby).await;
}

#[tokio::test]
async fn a_leader_that_cannot_renew_stops_before_its_successor_starts() {
    let (world, standby) = leader_and_standby().await;
    world.operator.api.go_silent();
    world
        .until("a takeover", async || leads(&standby).await)
        .await;
    assert!(!leads(&world.operator).await);

    let mark = world.mark().await;
    world.operator.api.restore();
    taken_over(&world, &standby).await;
    assert_eq!(world.since(&mark).await.aws.len(), 0);
    assert!(!leads(&world.operator).await);
}

#[tokio::test]
async fn a_leader_that_finds_its_lease_taken_stops_and_later_leads_again() {
    let world = World::standard().await;
    let is_leader = async || leads(&world.operator).await;
    world.until("a leader", is_leader).await;
    let taken = json!({"spec": {"holderIdentity": "other"}});
    merge_patch(&world.namespaced::<Lease>(LEASE), LEASE, taken).await;

    world.until("it to stop", async || !is_leader().await).await;
    world.apply_spec("shared", "").await;
    world.ready("shared").await;
    assert!(is_leader().await);
    assert_eq!(lease(&world).await.lease_transitions, Some(1));
}

#[tokio::test]
async fn without_an_election_no_lease_is_used() {
    let world = World::setup()
        .flags(&["--leader-election=false"])
        .start()
        .await;
    world.apply_spec("shared", "").await;
    world.ready("shared").await;
    assert_eq!(lease(&world).await, LeaseSpec::default());
}
