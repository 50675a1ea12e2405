//! The crash sweep for claims: the operator is killed just after each of its writes.

use std::collections::BTreeSet;

use super::*;

/// A Ready class, and an operator that is stopped.
async fn stopped_world() -> World {
    let flags = ["--resync-interval=1h", "--leader-election=false"];
    let mut world = World::setup().flags(&flags).start().await;
    // A new access point stays unseen for longer than a restart takes.
    let durations = json!({"new_visible": 0.8, "new_listed": 2});
    world.apply_spec("shared", CLASS).await;
    world.ready("shared").await;
    world
        .aws()
        .settings(json!({"durations": durations}))
        .await
        .unwrap();
    world.operator.kill();
    world
}

/// Starts the operator, and kills it after its first write, whose reply is lost. Says whether `is_done` came first.
async fn run_to_first_write(world: &mut World, is_done: impl AsyncFn(&World) -> bool) -> bool {
    world.aws().clear_faults().await.unwrap();
    let fault = world.aws().inject(Fault::crash_at_write(1)).await.unwrap();
    world.operator.api.restore();
    world.operator.api.crash_at_write(1);
    world.operator.start().await.unwrap();
    let outcome = async || {
        let has_crashed =
            world.operator.api.has_crashed() || world.aws().hits(&fault).await.unwrap() > 0;
        (has_crashed || is_done(world).await).then_some(!has_crashed)
    };
    let came_first = world.until_some("the end or a crash", outcome).await;
    world.operator.kill();
    came_first
}

/// Gives the number of crashes.
async fn crash_until(world: &mut World, is_done: impl AsyncFn(&World) -> bool + Copy) -> usize {
    for crashes in 0..20 {
        if run_to_first_write(world, is_done).await {
            return crashes;
        }
    }
    world.fail("it never ends").await
}

async fn are_served(world: &World) -> bool {
    let claims = world
        .all::<PersistentVolumeClaim>()
        .list(&Default::default())
        .await
        .unwrap();
    claims.iter().all(|it| {
        json!(it)["status"]["phase"] == "Bound"
            && it.finalizers() == ["kubernetes.io/pvc-protection"]
    })
}

#[tokio::test]
async fn a_crash_after_every_write_leaves_one_access_point_and_then_none() {
    let mut world = stopped_world().await;
    world.request("default", "data", "shared", json!({})).await;
    assert!(crash_until(&mut world, are_served).await >= 4);
    world.until_left(1, 1).await;
    world.assert_claim_works("default", "data").await;

    world.delete_claim("default", "data").await;
    let is_gone = async |world: &World| world.volume_count().await == 0;
    assert!(crash_until(&mut world, is_gone).await >= 3);
    world.until_left(0, 0).await;
}

#[tokio::test]
async fn a_claim_that_is_deleted_and_made_again_midway_leaves_no_orphan() {
    let mut world = stopped_world().await;
    world.request("default", "data", "shared", json!({})).await;
    crash_until(&mut world, async |world| {
        !world.access_points().await.is_empty()
    })
    .await;
    let abandoned = world.access_points().await.remove(0);
    world.delete_claim("default", "data").await;
    world.request("default", "other", "shared", json!({})).await;

    world.aws().clear_faults().await.unwrap();
    world.operator.api.restore();
    world.operator.start().await.unwrap();
    world
        .until("the claim to go", async || {
            !world.has_claim("default", "data").await
        })
        .await;
    world.request("default", "data", "shared", json!({})).await;
    let mut paths = BTreeSet::from([abandoned.root_directory["Path"].to_string()]);
    for claim in ["data", "other"] {
        let found = world.access_point_of("default", claim).await;
        assert!(paths.insert(found.root_directory["Path"].to_string()));
    }
    world.until_left(2, 2).await;
}

#[tokio::test]
async fn a_lost_reply_makes_no_second_access_point() {
    let world = World::standard().await;
    world.apply_spec("shared", CLASS).await;
    world.ready("shared").await;
    world
        .aws()
        .inject(Fault::lose_reply().on("efs:CreateAccessPoint").times(1))
        .await
        .unwrap();
    world.bind_claim("data", "shared").await;
    assert_eq!(world.activity().await.calls("CreateAccessPoint").len(), 2);
    world.until_left(1, 1).await;
}
