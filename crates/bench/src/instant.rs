//! One object when AWS takes no time, which leaves only the operator's own delay; then its rest.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::rest::{self, Rest};
use crate::stage::{self, Cost, Stage, USUAL_RESYNC};

const RUNS: usize = 5;
const NAME: &str = "shared";

#[derive(Serialize, Deserialize)]
pub struct Figures {
    /// The driver's pods lack their role, and are replaced.
    pub with_eviction: Cost,
    pub runs: Vec<Cost>,
    pub rest: Rest,
}

pub async fn run(binary: &Path) -> Result<Figures> {
    let mut stage = Stage::new(stage::cluster().await?, binary).await?;
    let aws = stage.sandbox.aws().clone();
    aws.settings(json!({"all_durations": 0})).await?;
    let spec = json!({"deletionPolicy": "Delete"});
    let with_eviction = stage.create(NAME, &spec).await?;

    let mut runs = Vec::new();
    for _ in 0..RUNS {
        // This leaves an empty account, and pods that already name the role that is to be made.
        stage.delete(NAME).await?;
        for provider in aws.snapshot().await?.oidc_providers {
            let key = json!({"OpenIDConnectProviderArn": provider.arn});
            aws.call("iam", "DeleteOpenIDConnectProvider", key).await?;
        }
        ensure!(aws.snapshot().await?.roles.is_empty(), "the role was kept");
        stage.restart(USUAL_RESYNC).await?;
        let mark = stage.mark().await?;
        runs.push(stage.create(NAME, &spec).await?);
        let requests = stage.requests_since(&mark);
        ensure!(
            !requests.iter().any(|it| it.path.contains("/eviction")),
            "a pod was evicted"
        );
    }

    stage.restart("2s").await?;
    let rest = rest::observe(&stage, 1, Duration::from_secs(30)).await?;
    Ok(Figures {
        with_eviction,
        runs,
        rest,
    })
}
