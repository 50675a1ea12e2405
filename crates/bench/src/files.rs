//! `volumes --sizes` and `prune` on a deleted claim's files, a hundred thousand and then a million.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use efs_operator_sandbox::{JobRunner, manifests};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::stage::{self, Stage};
use crate::usage;

pub const COUNTS: [usize; 2] = [100_000, 1_000_000];
const IMAGE: &str = "efs-operator";

#[derive(Serialize, Deserialize)]
pub struct Figures {
    pub sizes: Cost,
    pub prune: Cost,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Cost {
    pub seconds: f64,
    pub command_mib: f64,
    pub job_mib: f64,
}

pub async fn run(binary: &Path) -> Result<Vec<Figures>> {
    let stage = Stage::new(stage::cluster_with_node_plugin().await?, binary).await?;
    let runner = stage.sandbox.run_jobs(IMAGE, binary).await?;
    stage.create("shared", &json!({})).await?;
    let mut all = Vec::new();
    for count in COUNTS {
        let folder = release_files(&stage, count).await?;
        let (sizes, printed) = measure(&stage, &runner, binary, &["volumes", "--sizes"]).await?;
        ensure!(
            printed["namespaces"]["default"]["files"] == count,
            "it counted wrongly: {printed}"
        );
        let (prune, _) = measure(
            &stage,
            &runner,
            binary,
            &["prune", "shared", "--older-than=0s"],
        )
        .await?;
        ensure!(!folder.exists(), "prune left the files");
        all.push(Figures { sizes, prune });
    }
    Ok(all)
}

/// Half are in one directory, which is the hardest on memory, and half in directories of a hundred.
async fn release_files(stage: &Stage, count: usize) -> Result<std::path::PathBuf> {
    let (sandbox, claim) = (&stage.sandbox, &format!("files-{count}"));
    sandbox
        .create_claim("default", claim, Some("shared"))
        .await?;
    sandbox
        .first_outcome("default", claim)
        .await?
        .map_err(anyhow::Error::msg)?;
    stage.until_recorded(1).await?;
    let folder = sandbox.folder_of("default", claim).await?;
    for number in 0..count / 2 {
        let directory = folder.join(format!("directory-{}", number / 100));
        if number % 100 == 0 {
            fs::create_dir(&directory)?;
        }
        for place in [&folder, &directory] {
            fs::File::create(place.join(format!("file-{number}")))?;
        }
    }
    let claims = sandbox.namespaced::<k8s_openapi::api::core::v1::PersistentVolumeClaim>("default");
    claims.delete(claim, &Default::default()).await?;
    efs_operator_sandbox::wait::until("its release", || async {
        let records = manifests::efs_directories(sandbox.client())
            .list(&Default::default())
            .await?;
        let is_closed = sandbox.aws().snapshot().await?.file_systems[0]
            .access_points
            .is_empty();
        Ok((is_closed
            && records
                .iter()
                .all(|it| it.data["status"]["state"] == "Released"))
        .then_some(()))
    })
    .await?;
    Ok(folder)
}

async fn measure(
    stage: &Stage,
    runner: &JobRunner,
    binary: &Path,
    args: &[&str],
) -> Result<(Cost, Value)> {
    let mut command = stage.sandbox.command(binary);
    command.args(args).args([
        "--cluster-name",
        &stage.sandbox.cluster().name,
        "--image",
        IMAGE,
        "--yes",
        "-o",
        "json",
    ]);
    let (mut cost, start) = (Cost::default(), Instant::now());
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    // A process that has just ended has no memory to read.
    let peak = |process| usage::peak_mib(process).unwrap_or(0.0);
    while child.try_wait()?.is_none() {
        cost.command_mib = cost.command_mib.max(peak(child.id()));
        cost.job_mib = runner
            .processes()
            .into_iter()
            .map(peak)
            .fold(cost.job_mib, f64::max);
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    cost.seconds = start.elapsed().as_secs_f64();
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "{args:?} failed");
    Ok((cost, serde_json::from_slice(&output.stdout)?))
}
