//! One object when AWS takes as long as it is reported to, against the time that AWS alone takes.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use efs_operator_sandbox::Sandbox;
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::results::most;
use crate::stage::{self, Cost, Stage};
use crate::{rest, usage};

pub const SEEDS: [u32; 8] = [1, 2, 3, 4, 5, 6, 7, 8];
/// So that the runs, which mostly wait, do not all want the processor at once.
const STAGGER: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub struct Run {
    pub seed: u32,
    /// The file system's duration, plus that of the slowest mount target.
    pub floor: f64,
    pub cost: Cost,
}

impl Run {
    pub fn ratio(&self) -> f64 {
        self.cost.seconds / self.floor
    }
}

/// The simulation's settings for what users report of AWS, each duration varied by up to a fifth.
pub fn reported_durations(seed: u32) -> Value {
    json!({
        "durations": {"create_file_system": 12, "create_mount_target": 84},
        "latency": 0.03, "variation": 0.2, "seed": seed,
    })
}

pub async fn run(binary: &Path) -> Result<Vec<Run>> {
    // Every cluster is up before any clock starts.
    let stages = try_join_all(SEEDS.map(async |seed| {
        let sandbox = stage::cluster().await?;
        sandbox.aws().settings(reported_durations(seed)).await?;
        anyhow::Ok((seed, Stage::new(sandbox, binary).await?))
    }))
    .await?;
    try_join_all(stages.iter().map(async |(seed, stage)| {
        tokio::time::sleep(STAGGER * *seed).await;
        let mut cost = stage.create("shared", &json!({})).await?;
        // The first check at rest runs code that creating does not.
        rest::until_all_checked(stage, &stage.mark().await?, 1).await?;
        tokio::time::sleep(STAGGER).await;
        cost.peak_mib = usage::peak_mib(stage.process()?)?;
        let floor = floor(&stage.sandbox).await?;
        Ok(Run {
            seed: *seed,
            floor,
            cost,
        })
    }))
    .await
}

pub async fn floor(sandbox: &Sandbox) -> Result<f64> {
    #[derive(Deserialize)]
    struct Drawn {
        create_file_system: [f64; 1],
        create_mount_target: Vec<f64>,
    }
    let drawn: Drawn = sandbox.aws().control("drawn", json!({})).await?;
    ensure!(
        drawn.create_mount_target.len() == sandbox.cluster().subnets.len(),
        "not every zone got one mount target"
    );
    Ok(drawn.create_file_system[0] + most(drawn.create_mount_target))
}
