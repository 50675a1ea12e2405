//! A sandbox with the operator in it, and the few things that every part does there.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use efs_operator_sandbox::aws::{Call, NewCluster};
use efs_operator_sandbox::driver::{Driver, Piece, csi_node};
use efs_operator_sandbox::nodes::Compute;
use efs_operator_sandbox::operator::{ApiRequest, Operator};
use efs_operator_sandbox::{Options, Sandbox, manifests, wait};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{DynamicObject, ListParams, Patch, PatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::usage;

/// Twice the slowest target, so that a miss is still measured.
pub const PATIENCE: Duration = Duration::from_mins(30);
/// The sandbox would otherwise shorten the operator's own default.
pub const USUAL_RESYNC: &str = "1m";

/// What it took to make one object's storage.
#[derive(Serialize, Deserialize)]
pub struct Cost {
    pub seconds: f64,
    pub calls: Calls,
    pub peak_mib: f64,
}

/// The seconds from the first AWS call at which each was made, by operation, for whoever tunes them.
#[derive(Serialize, Deserialize)]
pub struct Calls(BTreeMap<String, Vec<f32>>);

impl Calls {
    pub fn new(log: &[Call]) -> Self {
        let mut times = BTreeMap::<_, Vec<_>>::new();
        for call in log {
            let seconds = (call.time - log[0].time) as f32;
            times
                .entry(call.operation.clone())
                .or_default()
                .push(seconds);
        }
        Self(times)
    }

    pub fn count(&self) -> f64 {
        self.0.values().flatten().count() as f64
    }
}

/// A new cluster with three nodes and the driver's controller, whose pods lack a role so far.
pub async fn cluster() -> Result<Sandbox> {
    let options = Options {
        cluster: NewCluster {
            subnet_prefix: 20,
            ..NewCluster::default()
        },
        large: true,
        ..Options::default()
    };
    let sandbox = Sandbox::start(options).await?;
    sandbox.aws().settings(json!({"page_size": 0})).await?;
    sandbox.add_nodes(Compute::Ec2).await?;
    // The node plugin is only registered, as running its pods would slow a large cluster.
    for node in sandbox.nodes().await? {
        sandbox.apply(&csi_node(&node.name_any(), true)).await?;
    }
    let pieces = [Piece::CsiDriver, Piece::ServiceAccounts, Piece::Controller];
    sandbox
        .install_driver_pieces(&Driver::default(), &pieces)
        .await?;
    wait::until("the driver's controller", || async {
        let running = ListParams::default().fields("status.phase=Running");
        let pods = sandbox.all::<Pod>().list(&running).await?;
        Ok((pods.items.len() == 2).then_some(()))
    })
    .await?;
    Ok(sandbox)
}

/// The same, with the node plugin's pods, so that Jobs can mount.
pub async fn cluster_with_node_plugin() -> Result<Sandbox> {
    let sandbox = cluster().await?;
    sandbox.install_driver(&Driver::default()).await?;
    Ok(sandbox)
}

pub struct Stage {
    pub sandbox: Sandbox,
    operator: Operator,
}

/// A moment in the operator's activity.
pub struct Mark {
    aws: u64,
    kubernetes: usize,
}

impl Stage {
    pub async fn new(sandbox: Sandbox, binary: &Path) -> Result<Self> {
        let operator = Operator::new(&sandbox, binary, "operator", Vec::new()).await?;
        let mut stage = Self { sandbox, operator };
        stage.restart(USUAL_RESYNC).await?;
        Ok(stage)
    }

    /// Starts a new process, and waits until it has listed the largest kinds and watches them.
    pub async fn restart(&mut self, resync_interval: &str) -> Result<()> {
        self.operator.kill();
        let mark = self.mark().await?;
        self.operator.flags = vec![format!("--resync-interval={resync_interval}")];
        self.operator.restart().await?;
        wait::within(PATIENCE, "the operator's watches", || async {
            self.operator.check_alive()?;
            let requests = self.requests_since(&mark);
            let is_watched = |kind: &&str| {
                let mut paths = requests.iter().map(|request| &request.path);
                paths.any(|path| path.contains(kind) && path.contains("watch=true"))
            };
            let kinds = ["/efsstorages?", "/nodes?", "/persistentvolumes?"];
            Ok(kinds.iter().all(is_watched).then_some(()))
        })
        .await
    }

    pub async fn apply(&self, name: &str, spec: &Value) -> Result<()> {
        let object = json!({
            "apiVersion": "efs-operator.io/v1alpha1", "kind": "EfsStorage",
            "metadata": {"name": name}, "spec": spec,
        });
        let (params, patch) = (PatchParams::apply("benchmark"), Patch::Apply(object));
        self.sandbox
            .efs_storages()
            .patch(name, &params, &patch)
            .await?;
        Ok(())
    }

    /// Applies one object, and waits until it is Ready.
    pub async fn create(&self, name: &str, spec: &Value) -> Result<Cost> {
        let (mark, start) = (self.mark().await?, Instant::now());
        self.apply(name, spec).await?;
        self.ready(&[name.to_owned()], start).await?;
        Ok(Cost {
            seconds: start.elapsed().as_secs_f64(),
            calls: Calls::new(&self.calls_since(&mark).await?),
            peak_mib: usage::peak_mib(self.process()?)?,
        })
    }

    /// The seconds from `start` at which one after another became Ready.
    pub async fn ready(&self, names: &[String], start: Instant) -> Result<Vec<f64>> {
        let mut config = watcher::Config::default();
        if let [name] = names {
            config = config.fields(&format!("metadata.name={name}"));
        }
        let mut waiting: HashSet<&String> = names.iter().collect();
        let mut times = Vec::new();
        let all_ready = async {
            let events = watcher(self.sandbox.efs_storages(), config).default_backoff();
            let mut objects = pin!(events.applied_objects());
            while !waiting.is_empty() {
                // The watcher starts again by itself after an error.
                let Ok(object) = objects.next().await.context("the watch ended")? else {
                    continue;
                };
                if is_ready(&object) && waiting.remove(&object.name_any()) {
                    times.push(start.elapsed().as_secs_f64());
                }
            }
            anyhow::Ok(())
        };
        let outcome = tokio::time::timeout(PATIENCE, all_ready).await;
        self.operator.check_alive()?;
        outcome.map_err(|_| anyhow!("{waiting:?} did not become Ready"))??;
        Ok(times)
    }

    /// Deletes an object, and waits until it is gone.
    pub async fn delete(&self, name: &str) -> Result<()> {
        let objects = self.sandbox.efs_storages();
        objects.delete(name, &Default::default()).await?;
        wait::within(PATIENCE, &format!("{name} to go"), || async {
            self.operator.check_alive()?;
            Ok(objects
                .get_metadata_opt(name)
                .await?
                .is_none()
                .then_some(()))
        })
        .await
    }

    /// Waits until there are that many `EfsDirectory` records.
    pub async fn until_recorded(&self, count: usize) -> Result<()> {
        let (api, first) = (
            manifests::efs_directories(self.sandbox.client()),
            ListParams::default().limit(1),
        );
        wait::within(PATIENCE, "the records", || async {
            self.operator.check_alive()?;
            tokio::time::sleep(Duration::from_millis(500)).await;
            let page = api.list_metadata(&first).await?;
            let rest = usize::try_from(page.metadata.remaining_item_count.unwrap_or(0))?;
            Ok((page.items.len() + rest >= count).then_some(()))
        })
        .await
    }

    /// Kubernetes takes its time to release volumes that have no claim, and each record follows.
    pub async fn until_released(&self) -> Result<()> {
        let api = manifests::efs_directories(self.sandbox.client());
        wait::within(PATIENCE, "the records to be Released", || async {
            let records = api.list(&Default::default()).await?;
            let is_released = |it: &&DynamicObject| it.data["status"]["state"] == "Released";
            let left = records.items.len() - records.iter().filter(is_released).count();
            if left > 0 {
                eprintln!("  {left} records are not yet Released");
                tokio::time::sleep(Duration::from_secs(10)).await;
            }
            Ok((left == 0).then_some(()))
        })
        .await
    }

    pub fn process(&self) -> Result<u32> {
        self.operator.check_alive()?;
        Ok(self.operator.running()?.id())
    }

    pub async fn mark(&self) -> Result<Mark> {
        Ok(Mark {
            aws: self.sandbox.aws().calls_since(u32::MAX.into()).await?.next,
            kubernetes: self.operator.api.requests().len(),
        })
    }

    pub async fn calls_since(&self, mark: &Mark) -> Result<Vec<Call>> {
        Ok(self.sandbox.aws().calls_since(mark.aws).await?.calls)
    }

    /// The first call from `mark` on that is `wanted`, whenever it comes.
    pub async fn until_call(
        &self,
        mark: &Mark,
        mut wanted: impl FnMut(&Call) -> bool,
    ) -> Result<Call> {
        let (start, mut next) = (Instant::now(), mark.aws);
        while start.elapsed() < PATIENCE {
            self.operator.check_alive()?;
            let log = self.sandbox.aws().calls_since(next).await?;
            next = log.next;
            if let Some(call) = log
                .calls
                .into_iter()
                .find(|call| call.outcome == "ok" && wanted(call))
            {
                return Ok(call);
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        Err(anyhow!("the operator did not make the call that was due"))
    }

    pub fn requests_since(&self, mark: &Mark) -> Vec<ApiRequest> {
        self.operator.api.requests().split_off(mark.kubernetes)
    }
}

fn is_ready(object: &DynamicObject) -> bool {
    let conditions = object.data["status"]["conditions"].as_array();
    let is_true = |it: &Value| it["type"] == "Ready" && it["status"] == "True";
    conditions.is_some_and(|all| all.iter().any(is_true))
}
