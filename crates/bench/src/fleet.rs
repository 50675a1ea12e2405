//! Many objects applied at once to a large cluster while AWS throttles; then a restart, a
//! repair, rest, and a few changes.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use efs_operator_sandbox::wait;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::storage::v1::StorageClass;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{Barrier, Mutex};

use crate::create::reported_durations;
use crate::rest::{self, Rest};
use crate::stage::{self, Calls, Stage, USUAL_RESYNC};
use crate::{population, usage};

pub const EFS_CALLS_PER_SECOND: u32 = 10;
const THROTTLED: [&str; 3] = ["Throttling", "ThrottlingException", "RequestLimitExceeded"];
const APPLIES_AT_ONCE: usize = 8;
const PROBES: usize = 5;
const REST: Duration = Duration::from_mins(10);

#[derive(Serialize, Deserialize)]
pub struct Figures {
    pub objects: usize,
    pub nodes: usize,
    pub volumes: usize,
    pub rush: Rush,
    /// For a class that is deleted just after a restart to be back.
    pub repair_seconds: f64,
    /// From each apply to the AWS write that it calls for.
    pub new_object_seconds: Vec<f64>,
    pub edit_seconds: Vec<f64>,
    pub rest: Rest,
    /// Of both processes, before and after the restart.
    pub peak_mib: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Rush {
    /// When one object after another became Ready.
    pub ready_seconds: Vec<f64>,
    /// Throttled ones included.
    pub calls: Calls,
    pub throttled: usize,
    pub cpu_seconds: f64,
}

pub async fn run(binary: &Path, sizes: &[u32]) -> Result<Vec<Figures>> {
    let turns = Turns {
        all: Barrier::new(sizes.len()),
        one: Mutex::default(),
    };
    let fleets = sizes.iter().map(|size| *size as usize);
    try_join_all(fleets.map(|objects| measure(binary, objects, &turns))).await
}

/// The fleets mostly wait, so they run side by side. But a reaction is too short to be timed beside
/// another fleet's rush.
struct Turns {
    all: Barrier,
    one: Mutex<()>,
}

impl Turns {
    async fn alone<T>(&self, work: impl Future<Output = T>) -> T {
        self.all.wait().await;
        let _turn = self.one.lock().await;
        work.await
    }
}

async fn measure(binary: &Path, objects: usize, turns: &Turns) -> Result<Figures> {
    let (nodes, volumes) = (objects * 2_000 / 300, objects * 10_000 / 300);
    let tell = |news: &str| eprintln!("  {objects} objects: {news}");
    let sandbox = stage::cluster().await?;
    population::add_nodes(&sandbox, nodes).await?;
    let mut settings = reported_durations(1);
    settings["rate_limits"] = json!({"efs": EFS_CALLS_PER_SECOND});
    sandbox.aws().settings(settings).await?;
    let mut stage = Stage::new(sandbox, binary).await?;

    tell("applying");
    let names: Vec<_> = (0..objects)
        .map(|number| format!("fleet-{number}"))
        .collect();
    let rush = rush(&stage, &names).await?;
    tell("all are Ready; adding volumes");
    population::add_volumes(&stage.sandbox, volumes).await?;
    stage.until_recorded(volumes).await?;
    stage.until_released().await?;
    let first_peak = usage::peak_mib(stage.process()?)?;

    tell("restarting the operator");
    stage.restart(USUAL_RESYNC).await?;
    let repair_seconds = repair(&stage, &names[objects / 2]).await?;
    tell("at rest");
    let rest = rest::observe(&stage, objects, REST).await?;
    tell("adding, editing and deleting a few, once every fleet is so far");
    let (new_object_seconds, edit_seconds) = turns.alone(probe(&stage, &names)).await?;
    Ok(Figures {
        objects,
        nodes,
        volumes,
        rush,
        repair_seconds,
        new_object_seconds,
        edit_seconds,
        rest,
        peak_mib: usage::peak_mib(stage.process()?)?.max(first_peak),
    })
}

async fn rush(stage: &Stage, names: &[String]) -> Result<Rush> {
    let (mark, start) = (stage.mark().await?, Instant::now());
    let cpu_before = usage::cpu_seconds(stage.process()?)?;
    let apply = async |name: &String| stage.apply(name, &json!({})).await;
    let applies = stream::iter(names)
        .map(Ok)
        .try_for_each_concurrent(APPLIES_AT_ONCE, apply);
    let ((), ready_seconds) = tokio::try_join!(applies, stage.ready(names, start))?;
    let calls = stage.calls_since(&mark).await?;
    Ok(Rush {
        ready_seconds,
        calls: Calls::new(&calls),
        throttled: calls
            .iter()
            .filter(|call| THROTTLED.contains(&call.outcome.as_str()))
            .count(),
        cpu_seconds: usage::cpu_seconds(stage.process()?)? - cpu_before,
    })
}

async fn repair(stage: &Stage, class: &str) -> Result<f64> {
    let (classes, start) = (stage.sandbox.all::<StorageClass>(), Instant::now());
    classes.delete(class, &Default::default()).await?;
    wait::within(stage::PATIENCE, "the class to be back", || async {
        Ok(classes.get_opt(class).await?)
    })
    .await?;
    Ok(start.elapsed().as_secs_f64())
}

/// The new objects are deleted again, for which the operator lists every volume afresh.
async fn probe(stage: &Stage, fleet: &[String]) -> Result<(Vec<f64>, Vec<f64>)> {
    let brief = json!({"durations": {"create_file_system": 1, "create_mount_target": 1}});
    stage.sandbox.aws().settings(brief).await?;
    let names: Vec<_> = (0..PROBES).map(|number| format!("new-{number}")).collect();
    let (mut new, mut edits) = (Vec::new(), Vec::new());
    for name in &names {
        let spec = json!({"deletionPolicy": "Delete"});
        new.push(reaction(stage, name, &spec, "CreateFileSystem").await?);
        stage
            .ready(std::slice::from_ref(name), Instant::now())
            .await?;
        let edited = &fleet[edits.len() % fleet.len()];
        let spec = json!({"tags": {"edited-after": name}});
        edits.push(reaction(stage, edited, &spec, "TagResource").await?);
    }
    try_join_all(names.iter().map(|name| stage.delete(name))).await?;
    Ok((new, edits))
}

async fn reaction(stage: &Stage, name: &str, spec: &Value, operation: &str) -> Result<f64> {
    let mark = stage.mark().await?;
    let applied = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs_f64();
    stage.apply(name, spec).await?;
    let call = stage
        .until_call(&mark, |call| call.operation == operation)
        .await?;
    Ok(call.time - applied)
}
