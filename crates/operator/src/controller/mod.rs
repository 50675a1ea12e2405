//! The kube Controllers: one for each `EfsStorage`, one for the CSI driver's identity, and the
//! provisioner's, for claims and released volumes.
//!
//! Data flows one way: from watches and AWS, to the driver's report, to each object's status.

mod attempts;
mod context;
mod driver;
mod failures;
mod object;
mod pass;
mod provisioner;
mod recorder;
mod schedule;
mod storage;
mod timing;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use context::Context;
use efs_operator_planner::model::Settings;
use kube::runtime::reflector;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::aws::Aws;
use crate::k8s::Watches;
use crate::runtime::{Runtime, Term};

/// Runs for one term of leadership: dropping it stops everything. It ends only if a task does.
pub async fn run(
    aws: &Aws,
    runtime: &Runtime,
    settings: &Settings,
    resync_interval: Duration,
    term: Arc<Term>,
) -> Result<()> {
    let mut tasks = JoinSet::new();
    let context = Arc::new(Context {
        aws: aws.clone(),
        kube: runtime.kube.clone(),
        metrics: runtime.metrics.clone(),
        settings: settings.clone(),
        resync_interval,
        term,
        watches: Watches::start(&runtime.kube, settings, &mut tasks),
        cache: Arc::default(),
        resyncs: timing::resync_limiter(),
    });
    let (storages, storage_writer) = reflector::store();
    let (report_sender, reports) = watch::channel(Default::default());

    tasks.spawn(driver::run(context.clone(), storages, report_sender));
    tasks.spawn(storage::run(context.clone(), storage_writer, reports));
    tasks.spawn(provisioner::run(context.clone()));
    tasks.spawn(recorder::run(context.clone()));
    tasks.spawn(failures::explain_each(context));
    tasks
        .join_next()
        .await
        .transpose()
        .context("a task failed")?;
    bail!("a watch or a controller has ended")
}
