//! Deleting an object: what each policy keeps, and what it waits for.

mod interruptions;
mod policies;
mod users;

use efs_operator_sandbox::aws::Snapshot;

use crate::support::*;

fn with_a_volume(policy: &str) -> String {
    format!(
        "deletionPolicy: {policy}
volumes: [{{name: homes, owner: {{uid: 1000, gid: 100}}, claims: [{{namespace: default, name: homes}}]}}]"
    )
}

/// Waits until the deletion is held up for that reason, with a message that names `cause`.
async fn held(world: &World, name: &str, reason: &str, cause: &str) -> String {
    let says = |status: &EfsStorageStatus| {
        let ready = status.condition("Ready");
        ready.is_some_and(|it| {
            it.status == "False" && it.reason == reason && it.message.contains(cause)
        })
    };
    let status = world
        .until_status(name, &format!("{reason} with {cause:?}"), says)
        .await;
    status.condition("Ready").unwrap().message.clone()
}

/// The OIDC provider is never deleted.
async fn assert_nothing_is_left(world: &World, at_first: &Snapshot) {
    let now = Snapshot {
        oidc_providers: Vec::new(),
        ..world.snapshot().await
    };
    assert_eq!(&now, at_first);
    assert_eq!(world.annotated_role().await, None);
    world.assert_none::<StorageClass>().await;
}
