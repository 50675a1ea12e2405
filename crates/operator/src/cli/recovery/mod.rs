//! What `volumes`, `backup`, `restore`, `rebind`, `prune` and `verify` share.
//!
//! Each names what it makes after what it is for, so a second run finds what a first one left.

pub mod backups;
pub mod binding;
pub mod interruption;
pub mod job;
pub mod scratch;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use efs_operator_commands::recovery::{self, Inventory};
use efs_operator_crd::{EfsDirectory, EfsStorage};
use efs_operator_planner::model::facts::FileSystem;
use efs_operator_planner::model::words::list_all;
use efs_operator_planner::model::{Settings, World};
use futures::future::try_join_all;
use tokio::time::{Instant, sleep};

use super::flags::Flags;
use super::terminal;
use crate::aws::Aws;
use crate::facts::Live;
use crate::k8s::Kube;

/// For what Kubernetes, the driver or EFS does in seconds.
pub const PATIENCE: Duration = Duration::from_mins(5);
pub const AGAIN: &str = "Running this again carries on from here";

/// The cluster and the account, as the person who runs the command.
pub struct Site {
    pub aws: Aws,
    pub kube: Kube,
    pub settings: Settings,
    /// The operator's.
    pub namespace: String,
}

/// Verbs, a resource, and its namespace.
pub type Rights<'a> = (&'a str, &'a str, Option<&'a str>);

impl Site {
    pub async fn connect(flags: &Flags) -> Result<Self> {
        let (kube, aws) = (flags.kube().await?, flags.aws_of_cluster().await?);
        Ok(Self {
            settings: flags.settings(aws.region())?,
            namespace: flags.namespace(),
            aws,
            kube,
        })
    }

    /// From facts that are read now.
    pub async fn ask<T>(&self, question: impl Fn(&World<'_>) -> T) -> T {
        Live::new(&self.aws, &self.kube).ask(question).await
    }

    pub async fn file_system(&self, storage: &EfsStorage) -> Result<FileSystem> {
        Ok(self
            .ask(|world| recovery::file_system(world, storage))
            .await?)
    }

    pub async fn records(&self) -> Result<Vec<EfsDirectory>> {
        self.kube
            .records()
            .await
            .context("cannot list the records of directories")
    }

    pub async fn inventory(
        &self,
        storage: &EfsStorage,
        records: &[EfsDirectory],
    ) -> Result<Inventory> {
        let _spinner = terminal::spinner("Reading the cluster and AWS");
        Ok(self
            .ask(|world| Inventory::read(world, storage, records))
            .await?)
    }

    pub async fn require(&self, rights: &[Rights<'_>]) -> Result<()> {
        let each = (rights.iter()).flat_map(|(verbs, what, place)| {
            verbs.split(' ').map(move |verb| (verb, *what, *place))
        });
        let lacking = each.map(async |(verb, resource, namespace)| {
            let place = namespace.map_or(String::new(), |it| format!(" in {it}"));
            let may = self.kube.may(verb, resource, namespace).await?;
            anyhow::Ok((!may).then(|| format!("{verb} {resource}{place}")))
        });
        let lacking = list_all(try_join_all(lacking).await?.into_iter().flatten());
        ensure!(
            lacking.is_empty(),
            "nothing was changed, as you may not {lacking}: have a cluster administrator grant that, or pass another --context"
        );
        Ok(())
    }
}

/// Asks again, less and less often, until there is an answer.
pub async fn until<T>(
    what: &str,
    patience: Duration,
    mut probe: impl AsyncFnMut() -> Result<Option<T>>,
) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(answer) = probe().await? {
            return Ok(answer);
        }
        ensure!(
            start.elapsed() < patience,
            "waited {} s in vain for {what}. {AGAIN}",
            patience.as_secs()
        );
        sleep((start.elapsed() / 10).clamp(Duration::from_millis(100), Duration::from_secs(10)))
            .await;
    }
}
