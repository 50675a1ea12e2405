//! The provisioner: a Controller for claims that may need a volume, and one for volumes that may
//! need deleting.

mod claim;
mod jobs;
mod report;
mod volume;

use std::sync::{Arc, Mutex};

use efs_operator_planner::model::timing::BEFORE_DELETING;
use efs_operator_planner::provisioning::Ledger;
use tokio::time::Instant;

use super::context::Context;

/// What both Controllers share.
struct Provisioner {
    context: Arc<Context>,
    ledger: Mutex<Ledger>,
    /// A list that was read since then shows the access points of an earlier leader.
    began: Instant,
}

pub async fn run(context: Arc<Context>) {
    tokio::time::sleep(BEFORE_DELETING.unsigned_abs()).await;
    let provisioner = Arc::new(Provisioner {
        context,
        ledger: Mutex::default(),
        began: Instant::now(),
    });
    tokio::select! {
        () = jobs::run::<claim::Claim>(provisioner.clone()) => {}
        () = jobs::run::<volume::Volume>(provisioner) => {}
    }
}
