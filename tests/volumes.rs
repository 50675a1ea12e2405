//! Fixed volumes: access points, and the claims bound to them.

use crate::support::*;

fn volume(claims: &str) -> String {
    format!(
        "dynamicProvisioning: false\nvolumes: [{{name: data, owner: {{uid: 1000, gid: 100, secondaryGids: [7]}}, claims: [{claims}]}}]"
    )
}

const CLAIM: &str = "{namespace: default, name: data}";

async fn bound(world: &World) -> Option<PersistentVolume> {
    world.bound_volume("default", "data").await.unwrap()
}

fn csi(volume: &PersistentVolume) -> Value {
    json!(volume.spec)["csi"].take()
}

#[tokio::test]
async fn whatever_is_deleted_or_edited_comes_back_bound_to_the_same_files() {
    let world = World::standard().await;
    world.apply_spec("shared", &volume(CLAIM)).await;
    let status = world.ready("shared").await;
    let (id, access_point) = (
        status.file_system_id.unwrap(),
        &status.volumes[0].access_point_id,
    );
    let first = bound(&world).await.unwrap();
    assert_eq!(csi(&first)["volumeHandle"], format!("{id}::{access_point}"));
    assert!(first.owner_references().is_empty());
    let directory = world
        .file_system("shared")
        .await
        .access_points
        .remove(0)
        .root_directory;

    let claim_uid = |volume: &PersistentVolume| json!(volume.spec)["claimRef"]["uid"].take();
    world.delete_claim("default", "data").await;
    let rebound = world
        .until_some("a new claim", async || {
            bound(&world)
                .await
                .filter(|now| claim_uid(now) != claim_uid(&first))
        })
        .await;
    assert_eq!(rebound.uid(), first.uid());

    let volumes = world.all::<PersistentVolume>();
    merge_patch(
        &volumes,
        &first.name_any(),
        json!({"spec": {"persistentVolumeReclaimPolicy": "Delete"}}),
    )
    .await;
    world
        .until("Retain again", async || {
            bound(&world)
                .await
                .is_some_and(|now| json!(now.spec)["persistentVolumeReclaimPolicy"] == "Retain")
        })
        .await;

    world.run_pod("default", "app", "data").await;
    volumes
        .delete(&first.name_any(), &Default::default())
        .await
        .unwrap();
    world.warning("shared", "VolumeTerminating").await;
    world.delete_pod("default", "app").await;
    world
        .until("a new volume", async || {
            bound(&world)
                .await
                .is_some_and(|now| now.uid() != first.uid())
        })
        .await;

    world
        .by_hand(
            "efs:DeleteAccessPoint",
            json!({"AccessPointId": access_point}),
        )
        .await;
    world
        .until("a new handle", async || {
            bound(&world)
                .await
                .is_some_and(|now| csi(&now) != csi(&first))
        })
        .await;
    world.ready("shared").await;
    world.assert_claim_works("default", "data").await;
    assert_eq!(
        world.file_system("shared").await.access_points[0].root_directory,
        directory
    );
    world.assert_quiet().await;
}

#[tokio::test]
async fn edits_wait_for_pods_and_leave_foreign_claims_alone() {
    let world = World::standard().await;
    world
        .create_claim("default", "data", Some("other"))
        .await
        .unwrap();
    world.apply_spec("shared", &volume(CLAIM)).await;
    world
        .assert_reports("shared", "Stalled", "ClaimConflict", &["default/data"])
        .await;
    world.assert_none::<PersistentVolume>().await;
    world.delete_claim("default", "data").await;
    world.ready("shared").await;

    world
        .apply_spec(
            "shared",
            &volume("{namespace: default, name: data, readOnly: true}"),
        )
        .await;
    world.ready("shared").await;
    assert_eq!(csi(&bound(&world).await.unwrap())["readOnly"], true);

    for tags in [json!({"team": "data"}), json!({})] {
        world
            .apply_spec("shared", &format!("tags: {tags}\n{}", volume(CLAIM)))
            .await;
        world.ready("shared").await;
        let access_point = world.file_system("shared").await.access_points.remove(0);
        assert_eq!(json!(access_point.tags.get("team")), tags["team"]);
    }

    world.run_pod("default", "app", "data").await;
    world
        .apply_spec("shared", "dynamicProvisioning: false")
        .await;
    world
        .assert_reports("shared", "Reconciling", "VolumeInUse", &["app"])
        .await;
    world.assert_claim_works("default", "data").await;
    world.delete_pod("default", "app").await;
    assert_eq!(world.ready("shared").await.volumes, []);
    world.assert_none::<PersistentVolume>().await;
    world
        .until("the access point to go", async || {
            world.file_system("shared").await.access_points.is_empty()
        })
        .await;
}

#[tokio::test]
async fn a_directory_that_holds_one_of_another_owner_is_warned_of() {
    let world = World::standard().await;
    let outer = "{name: outer, path: /team, owner: {uid: 1, gid: 1}}";
    let cases = [
        (
            format!(
                "volumes: [{outer}, {{name: inner, path: /team/inner, owner: {{uid: 2, gid: 1}}}}]"
            ),
            Some("volume inner"),
        ),
        (
            format!("volumes: [{outer}]\nstorageClasses: [{{name: efs, basePath: team/claims}}]"),
            Some("class efs"),
        ),
        (
            format!(
                "volumes: [{outer}, {{name: teams, owner: {{uid: 2, gid: 1}}}}, {{name: own, path: /team/own, owner: {{uid: 1, gid: 1}}}}]"
            ),
            None,
        ),
    ];
    for (spec, inner) in cases {
        world.apply_spec("shared", &spec).await;
        match inner {
            Some(inner) => assert_mentions(
                &world.warning("shared", "PathOwnerConflict").await.message,
                &["volume outer", inner],
            ),
            None => assert_eq!(world.ready("shared").await.warnings, []),
        }
    }
}
