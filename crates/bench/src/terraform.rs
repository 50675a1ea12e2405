//! Terraform at the job of the parts `instant` and `create`.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use efs_operator_sandbox::Sandbox;
use efs_operator_sandbox::process::{Process, scratch_folder};
use efs_operator_sandbox::terraform::Terraform;
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::create::{self, Run, SEEDS, reported_durations};
use crate::stage::{self, Calls, Cost, PATIENCE};
use crate::usage;

const INSTANT_RUNS: usize = 3;
const APPLY: [&str; 2] = ["apply", "-auto-approve"];
const SAMPLE_INTERVAL: Duration = Duration::from_millis(250);
/// An apply is busy at first and then waits, so those that overlap start this far apart.
const STAGGER: Duration = Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
pub struct Figures {
    pub instant: Vec<Cost>,
    /// Of a `plan` that finds nothing to do.
    pub calls_per_check: f64,
    pub runs: Vec<Run>,
}

pub async fn run() -> Result<Figures> {
    let (mut instant, mut calls_per_check) = (Vec::new(), 0.0);
    for _ in 0..INSTANT_RUNS {
        let (sandbox, terraform) = prepare(json!({"all_durations": 0})).await?;
        instant.push(measure(&sandbox, &terraform, &APPLY).await?);
        let plan = ["plan", "-detailed-exitcode"];
        calls_per_check = measure(&sandbox, &terraform, &plan).await?.calls.count();
    }

    let prepared = try_join_all(SEEDS.map(|seed| prepare(reported_durations(seed)))).await?;
    let turns = (0..).zip(SEEDS).zip(&prepared);
    let runs = try_join_all(turns.map(async |((turn, seed), (sandbox, terraform))| {
        tokio::time::sleep(STAGGER * turn).await;
        let cost = measure(sandbox, terraform, &APPLY).await?;
        let floor = create::floor(sandbox).await?;
        anyhow::Ok(Run { seed, floor, cost })
    }))
    .await?;
    Ok(Figures {
        instant,
        calls_per_check,
        runs,
    })
}

async fn prepare(settings: Value) -> Result<(Sandbox, Terraform)> {
    let sandbox = stage::cluster().await?;
    sandbox.aws().settings(settings).await?;
    let terraform = Terraform::init(&sandbox, &["shared"]).await?;
    Ok((sandbox, terraform))
}

async fn measure(sandbox: &Sandbox, terraform: &Terraform, args: &[&str]) -> Result<Cost> {
    let folder = scratch_folder("terraform-log")?;
    let (mark, start) = (sandbox.aws().calls_since(0).await?.next, Instant::now());
    let process = Process::spawn(&mut terraform.command(args), folder.path().join("log"))?;
    let mut peak_mib: f64 = 0.0;
    let status = loop {
        if let Some(status) = process.exit_status()? {
            break status;
        }
        ensure!(
            start.elapsed() < PATIENCE,
            "terraform {args:?} hangs:\n{}",
            process.log_tail(30)
        );
        peak_mib = peak_mib.max(usage::family_resident_mib(process.id())?);
        tokio::time::sleep(SAMPLE_INTERVAL).await;
    };
    let seconds = start.elapsed().as_secs_f64();
    ensure!(
        status.success(),
        "terraform {args:?} ended with {status}:\n{}",
        process.log_tail(30)
    );
    let calls = Calls::new(&sandbox.aws().calls_since(mark).await?.calls);
    Ok(Cost {
        seconds,
        calls,
        peak_mib,
    })
}
