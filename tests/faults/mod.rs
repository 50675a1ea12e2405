//! Each kind of fault gives a steady condition, backs off, and heals without doubling anything.

mod admission;
mod aws;
mod kubernetes;

use crate::support::*;

/// So long that only a retry or a watch can heal anything.
const NO_RESYNC: &[&str] = &["--resync-interval", "1h"];

async fn assert_heals(world: &World) {
    world.aws().clear_faults().await.unwrap();
    world.ready("shared").await;
    assert_eq!(world.file_system("shared").await.mount_targets.len(), 3);
    world.security_group("shared").await;
    world.assert_class_works("shared").await;
}
