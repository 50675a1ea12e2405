//! Claims on a class with `provisioner: Operator`: alone, a thousand at once, and alone again among
//! ten thousand.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::pin::pin;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;
use kube::runtime::{WatchStreamExt, watcher};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::stage::{self, PATIENCE, Stage};
use crate::{population, usage};

pub const AT_ONCE: usize = 1_000;
pub const IN_ALL: usize = 10_000;
pub const EFS_CALLS_PER_SECOND: f64 = 10.0;
const ALONE: usize = 10;
const CLASS: &str = "shared";
/// AWS publishes no figure.
const ACCESS_POINT_SECONDS: u32 = 2;

#[derive(Serialize, Deserialize)]
pub struct Figures {
    /// On an empty file system, and among [`IN_ALL`].
    pub alone: [Vec<Alone>; 2],
    pub rush_seconds: f64,
    pub rush_calls: usize,
    pub rush_gids: usize,
    pub peak_mib: [f64; 2],
}

#[derive(Serialize, Deserialize)]
pub struct Alone {
    /// From the access point's being available to the claim's being Bound.
    pub after_available: f64,
    /// From making the claim to its being Bound, less what AWS took.
    pub overhead: f64,
    pub calls: usize,
}

pub async fn run(binary: &Path) -> Result<Figures> {
    let mut stage = Stage::new(stage::cluster().await?, binary).await?;
    let class = json!({"name": CLASS, "provisioner": "Operator", "gidRange": {"start": 50_000, "end": 70_000}});
    stage
        .create("shared", &json!({"storageClasses": [class]}))
        .await?;
    let settings = json!({
        "durations": {"create_access_point": ACCESS_POINT_SECONDS}, "latency": 0.03, "variation": 0.2,
        "rate_limits": {"efs": EFS_CALLS_PER_SECOND}, "quotas": {"access_points": 2 * IN_ALL},
    });
    stage.sandbox.aws().settings(settings).await?;
    let (among_none, first_peak) = one_by_one(&mut stage, "first").await?;

    eprintln!("  {AT_ONCE} claims at once");
    stage.restart(stage::USUAL_RESYNC).await?;
    bind(&stage, "warm-up", 1).await?;
    let (mark, start) = (stage.mark().await?, Instant::now());
    bind(&stage, "rush", AT_ONCE).await?;
    let rush_seconds = start.elapsed().as_secs_f64();
    let rush_calls = stage
        .calls_since(&mark)
        .await?
        .iter()
        .filter(|it| it.service == "efs")
        .count();
    let made = stage
        .sandbox
        .aws()
        .snapshot()
        .await?
        .file_systems
        .remove(0)
        .access_points;
    let of_rush = made
        .iter()
        .filter(|it| it.tags["efs-operator.io/claim-name"].starts_with("rush"));
    let gids =
        BTreeSet::from_iter(of_rush.filter_map(|it| it.posix_user.as_ref()?["Gid"].as_u64()));
    let rush_peak = usage::peak_mib(stage.process()?)?;

    eprintln!("  adding claims until there are {IN_ALL}");
    let more = IN_ALL - made.len();
    let added = population::add_provisioned_claims(&stage.sandbox, CLASS, more);
    tokio::try_join!(added, until_bound(&stage, population::PROVISIONED, more))?;
    stage.until_recorded(IN_ALL).await?;
    let growth_peak = usage::peak_mib(stage.process()?)?;
    let (among_all, last_peak) = one_by_one(&mut stage, "last").await?;
    Ok(Figures {
        alone: [among_none, among_all],
        rush_seconds,
        rush_calls,
        rush_gids: gids.len(),
        peak_mib: [first_peak, last_peak.max(rush_peak).max(growth_peak)],
    })
}

/// With a new process, whose peak memory it also gives. No resync adds to the calls.
async fn one_by_one(stage: &mut Stage, batch: &str) -> Result<(Vec<Alone>, f64)> {
    stage.restart("1h").await?;
    // The first claim of a process waits for its start, and lists the access points.
    bind(stage, &format!("{batch}-warm-up"), 1).await?;
    let mut all = Vec::new();
    tokio::time::sleep(Duration::from_secs(2)).await;
    for number in 0..ALONE {
        let (mark, made) = (stage.mark().await?, now()?);
        let name = format!("{batch}-{number}");
        stage
            .sandbox
            .create_claim("default", &name, Some(CLASS))
            .await?;
        let named = watcher::Config::default().fields(&format!("metadata.name={name}"));
        watch_until_bound(stage, named, &name, 1).await?;
        let bound = now()?;
        // Its record may cost a call too.
        tokio::time::sleep(Duration::from_secs(2)).await;
        let calls = stage.calls_since(&mark).await?;
        let asked = calls.iter().find(|it| it.operation == "CreateAccessPoint");
        let drawn: Value = stage.sandbox.aws().control("drawn", json!({})).await?;
        let took = drawn["create_access_point"]
            .as_array()
            .and_then(|all| all.last()?.as_f64());
        let (asked, took) = asked.zip(took).context("no access point was made")?;
        all.push(Alone {
            after_available: bound - asked.time - took,
            overhead: bound - made - took,
            calls: calls.len(),
        });
    }
    Ok((all, usage::peak_mib(stage.process()?)?))
}

/// Makes claims, and waits until all are Bound.
async fn bind(stage: &Stage, prefix: &str, count: usize) -> Result<()> {
    let create = async |number| {
        let name = format!("{prefix}-{number}");
        stage
            .sandbox
            .create_claim("default", &name, Some(CLASS))
            .await
    };
    let created = stream::iter(0..count)
        .map(Ok)
        .try_for_each_concurrent(8, create);
    tokio::try_join!(created, until_bound(stage, prefix, count)).map(drop)
}

async fn until_bound(stage: &Stage, prefix: &str, count: usize) -> Result<()> {
    watch_until_bound(stage, watcher::Config::default(), prefix, count).await
}

async fn watch_until_bound(
    stage: &Stage,
    config: watcher::Config,
    prefix: &str,
    count: usize,
) -> Result<()> {
    let events = watcher(stage.sandbox.all::<PersistentVolumeClaim>(), config).default_backoff();
    let (mut claims, mut bound) = (pin!(events.applied_objects()), HashSet::new());
    let all_bound = async {
        while bound.len() < count {
            // The watcher starts again by itself after an error.
            if let Some(Ok(claim)) = claims.next().await
                && claim.name_any().starts_with(prefix)
                && claim
                    .status
                    .iter()
                    .any(|it| it.phase.as_deref() == Some("Bound"))
            {
                bound.insert(claim.name_any());
            }
        }
    };
    let outcome = tokio::time::timeout(PATIENCE, all_bound).await;
    outcome.with_context(|| format!("the claims {prefix}* did not all bind"))
}

fn now() -> Result<f64> {
    Ok(SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs_f64())
}
