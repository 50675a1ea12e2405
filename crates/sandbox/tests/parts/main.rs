//! The sandbox's own parts, without the operator.

mod lifetime;
mod proxy;
mod stand_ins;

use efs_operator_sandbox::driver::Driver;
use efs_operator_sandbox::nodes::Compute;
use efs_operator_sandbox::{Options, Sandbox, wait};

/// These tests take less time than a control plane takes to start, so they use one in turn.
static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

async fn cluster_with_driver() -> Sandbox {
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    sandbox.add_nodes(Compute::Ec2).await.unwrap();
    sandbox.install_driver(&Driver::default()).await.unwrap();
    sandbox
}

async fn until(what: &str, holds: impl AsyncFn() -> bool) {
    let probe = || async { Ok(holds().await.then_some(())) };
    wait::until(what, probe).await.unwrap();
}
