//! Objects that come and go under ever new names, while the operator's memory is sampled.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::results::mean;
use crate::stage::{self, Stage};
use crate::usage;

const OBJECTS_AT_ONCE: usize = 8;
const SAMPLE_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub struct Figures {
    pub minutes: u32,
    /// How many were made Ready and then deleted.
    pub objects: usize,
    /// Minutes from the start, and MiB.
    pub allocated: Vec<(f64, f64)>,
}

impl Figures {
    /// The mean MiB in each fifth of the time.
    pub fn fifths(&self) -> [f64; 5] {
        let count = self.allocated.len();
        std::array::from_fn(|fifth| {
            let samples = &self.allocated[fifth * count / 5..(fifth + 1) * count / 5];
            mean(samples.iter().map(|(_, mib)| *mib))
        })
    }
}

pub async fn run(binary: &Path, minutes: u32) -> Result<Figures> {
    let stage = Stage::new(stage::cluster().await?, binary).await?;
    // One stays, or the driver's role would go with whichever object was last.
    stage.create("lasting", &json!({})).await?;
    let start = Instant::now();
    let end = start + Duration::from_mins(minutes.into());
    let sample = async {
        let mut allocated = Vec::new();
        while Instant::now() < end {
            let mib = usage::allocated_mib(stage.process()?)?;
            allocated.push((start.elapsed().as_secs_f64() / 60.0, mib));
            tokio::time::sleep(SAMPLE_INTERVAL).await;
        }
        Ok(allocated)
    };
    let lanes = try_join_all((0..OBJECTS_AT_ONCE).map(|lane| come_and_go(&stage, lane, end)));
    let (allocated, counts) = tokio::try_join!(sample, lanes)?;
    Ok(Figures {
        minutes,
        objects: counts.iter().sum(),
        allocated,
    })
}

async fn come_and_go(stage: &Stage, lane: usize, end: Instant) -> Result<usize> {
    let mut count = 0;
    while Instant::now() < end {
        let name = format!("churn-{lane}-{count}");
        let volume = json!({
            "name": "data", "owner": {"uid": 1000, "gid": 1000},
            "claims": [{"namespace": "default", "name": name}],
        });
        stage
            .apply(
                &name,
                &json!({"deletionPolicy": "Delete", "volumes": [volume]}),
            )
            .await?;
        stage.ready(std::slice::from_ref(&name), end).await?;
        stage.delete(&name).await?;
        count += 1;
    }
    Ok(count)
}
