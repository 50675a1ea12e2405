//! What goes, and what stays.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::DeleteParams;

use super::*;

async fn delete_in_foreground(world: &World, name: &str) {
    world
        .efs_storages()
        .delete(name, &DeleteParams::foreground())
        .await
        .unwrap();
}

#[tokio::test]
async fn each_policy_keeps_what_it_promises_and_the_same_name_finds_it_again() {
    let world = World::standard().await;
    let at_first = world.snapshot().await;
    world.apply_spec("shared", &with_a_volume("Retain")).await;
    let id = world.ready("shared").await.file_system_id.unwrap();
    let dynamic = world.bind_claim("data", "shared").await.name_any();
    let built = world.snapshot().await;

    delete_in_foreground(&world, "shared").await;
    world.gone("shared").await;
    assert_eq!(world.storage_class("shared").await, None);
    for claim in ["homes", "data"] {
        world.assert_claim_works("default", claim).await;
    }
    assert!(world.annotated_role().await.is_some());

    world
        .apply_spec("shared", &with_a_volume("RetainFileSystem"))
        .await;
    world.ready("shared").await;
    assert_mentions(
        &world
            .event("shared", "FileSystemFound")
            .await
            .message
            .unwrap(),
        &[&id],
    );
    assert_eq!(world.snapshot().await, built);

    delete_in_foreground(&world, "shared").await;
    held(&world, "shared", "InUse", &dynamic).await;
    world.delete_claim("default", "data").await;
    world.gone("shared").await;
    let kept = world.file_system("shared").await;
    assert_eq!((kept.mount_targets, kept.access_points), (vec![], vec![]));
    assert_eq!(
        world.snapshot().await.security_groups,
        at_first.security_groups
    );
    world.assert_none::<PersistentVolume>().await;
    world.assert_none::<PersistentVolumeClaim>().await;

    world.apply_spec("shared", &with_a_volume("Delete")).await;
    assert_eq!(world.ready("shared").await.file_system_id, Some(id));
    world.assert_claim_works("default", "homes").await;
    world.assert_class_works("shared").await;
    world.delete_and_wait("shared").await;
    assert_nothing_is_left(&world, &at_first).await;
    assert_eq!(world.snapshot().await.oidc_providers.len(), 1);
}

#[tokio::test]
async fn the_role_goes_with_its_last_user_and_another_cluster_is_never_touched() {
    let world = World::standard().await;
    let other = World::setup().beside(&world, "demo2", true).start().await;
    other.apply_spec("shared", "deletionPolicy: Delete").await;
    let theirs = other.ready("shared").await;
    other.assert_class_works("shared").await;
    let (mut before, mark) = (other.snapshot().await, other.mark().await);

    for name in ["shared", "second", "third"] {
        world.apply_spec(name, "deletionPolicy: Delete").await;
    }
    let ours = world.ready("shared").await;
    assert_ne!(ours.file_system_id, theirs.file_system_id);
    assert_ne!(ours.security_group_id, theirs.security_group_id);
    assert_ne!(ours.driver_role_arn, theirs.driver_role_arn);

    world.delete_and_wait("shared").await;
    world.ready("second").await;
    world.assert_class_works("second").await;
    tokio::join!(
        world.delete_and_wait("second"),
        world.delete_and_wait("third")
    );
    assert!(
        world
            .snapshot()
            .await
            .oidc_providers
            .contains(&before.oidc_providers.remove(0))
    );
    assert_nothing_is_left(&world, &before).await;
    other.since(&mark).await.assert_no_aws_write();
    other.assert_class_works("shared").await;
}

#[tokio::test]
async fn removing_the_crd_takes_no_storage_from_a_bound_volume() {
    let world = World::standard().await;
    world.apply_spec("kept", "").await;
    world.apply_spec("doomed", "deletionPolicy: Delete").await;
    let mut volume = String::new();
    for name in ["kept", "doomed"] {
        world.ready(name).await;
        volume = world.bind_claim(name, name).await.name_any();
    }
    let definitions = world.all::<CustomResourceDefinition>();
    let crd = "efsstorages.efs-operator.io";
    definitions.delete(crd, &Default::default()).await.unwrap();
    world.gone("kept").await;
    held(&world, "doomed", "InUse", &volume).await;
    for claim in ["kept", "doomed"] {
        world.assert_claim_works("default", claim).await;
    }

    world.delete_claim("default", "doomed").await;
    world
        .until("the CRD to go", async || {
            definitions.get_opt(crd).await.unwrap().is_none()
        })
        .await;
    let account = world.snapshot().await;
    assert_eq!(account.file_systems, [world.file_system("kept").await]);
    assert_eq!(
        account.roles.len(),
        1,
        "a volume remains, so the driver needs its role"
    );
    world.assert_claim_works("default", "kept").await;
}
