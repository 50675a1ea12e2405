//! What the operator does while nothing changes.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use efs_operator_sandbox::aws::Call;
use efs_operator_sandbox::operator::RequestKind;
use serde::{Deserialize, Serialize};

use crate::stage::{Mark, Stage};
use crate::usage;

/// Calls that are further apart than this belong to different checks.
const PAUSE_SECONDS: f64 = 0.7;
/// The pass that made an object Ready goes on to publish its Events.
const LAST_EVENTS: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub struct Rest {
    pub calls_per_second: f64,
    /// For one check of one object's own resources.
    pub own_calls: f64,
    /// For the cluster, its VPC and the driver's role, in a round that checks each object once.
    pub shared_calls: f64,
    pub round_seconds: f64,
    /// To AWS and to Kubernetes, the Lease aside.
    pub writes: usize,
    pub millicores: f64,
}

/// Watches until each of the `objects` has been checked, and for no less than `shortest`.
pub async fn observe(stage: &Stage, objects: usize, shortest: Duration) -> Result<Rest> {
    tokio::time::sleep(LAST_EVENTS).await;
    let (mark, start) = (stage.mark().await?, Instant::now());
    let cpu_before = usage::cpu_seconds(stage.process()?)?;
    until_all_checked(stage, &mark, objects).await?;
    tokio::time::sleep(shortest.saturating_sub(start.elapsed())).await;
    let seconds = start.elapsed().as_secs_f64();
    let cpu = usage::cpu_seconds(stage.process()?)? - cpu_before;

    let calls = stage.calls_since(&mark).await?;
    let mut requests = stage.requests_since(&mark);
    requests.retain(|it| matches!(it.kind, RequestKind::Write | RequestKind::EventWrite));
    if let Some(first) = requests.first() {
        eprintln!("  a write at rest: {} {}", first.method, first.path);
    }
    let whole = whole_bursts(&calls)?;
    let shared = whole.iter().filter(|call| is_shared(call)).count();
    ensure!(checks(&whole) > 0.0, "the operator checked nothing at rest");
    Ok(Rest {
        calls_per_second: calls.len() as f64 / seconds,
        own_calls: (whole.len() - shared) as f64 / checks(&whole),
        shared_calls: (shared * objects) as f64 / checks(&whole),
        round_seconds: seconds * objects as f64 / checks(&calls),
        writes: calls.iter().filter(|call| call.write).count() + requests.len(),
        millicores: 1000.0 * cpu / seconds,
    })
}

pub async fn until_all_checked(stage: &Stage, mark: &Mark, objects: usize) -> Result<()> {
    let mut checked = HashSet::new();
    let last = stage.until_call(mark, |call| {
        checked.extend(checked_file_system(call).map(str::to_owned));
        checked.len() == objects
    });
    last.await.map(drop)
}

/// The file system that a call is part of a check of. Each check makes one such call.
fn checked_file_system(call: &Call) -> Option<&str> {
    let id = call.params["FileSystemId"].as_str();
    id.filter(|_| call.operation == "DescribeAccessPoints")
}

fn checks(calls: &[Call]) -> f64 {
    calls.iter().filter_map(checked_file_system).count() as f64
}

fn is_shared(call: &Call) -> bool {
    call.service != "efs" && call.operation != "DescribeSecurityGroups"
}

/// Leaves out the first and the last burst of calls, which the window may have cut.
fn whole_bursts(calls: &[Call]) -> Result<Vec<Call>> {
    let bursts: Vec<_> = calls
        .chunk_by(|a, b| b.time - a.time < PAUSE_SECONDS)
        .collect();
    let whole = bursts.get(1..bursts.len().saturating_sub(1));
    Ok(whole
        .context("the operator did not pause at rest")?
        .concat())
}
