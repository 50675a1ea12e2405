//! `efs-operator run`

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::flags::Flags;
use crate::aws::Aws;
use crate::controller;
use crate::runtime::{Metrics, Runtime, logging};

const EXAMPLES: &str = "\
Examples:
  efs-operator run --cluster-name demo
  efs-operator run --cluster-name demo --driver-identity pod-identity --tag team=data";

/// Run the operator
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

impl Args {
    pub async fn run(self, flags: &Flags) -> Result<ExitCode> {
        // Everything in AWS is found again by this name, so it is never guessed.
        if flags.cluster_name.is_none() {
            bail!("pass the EKS cluster's name in --cluster-name or EFS_OPERATOR_CLUSTER_NAME");
        }
        logging::init(flags.log_format);
        let metrics = Arc::new(Metrics::default());
        let counted = metrics.clone();
        let aws = Aws::connect(Arc::new(move |call| counted.count_call(call))).await?;
        let (settings, kube) = (flags.settings(aws.region())?, flags.kube().await?);
        let runtime = Runtime {
            kube,
            metrics,
            http_address: flags.http_address,
            lease_namespace: flags.leader_election.then(|| flags.namespace()),
        };
        let started = |address| {
            let (cluster, region) = (&settings.cluster_name, &settings.region);
            tracing::info!(version = env!("CARGO_PKG_VERSION"), cluster, region, %address, "started");
        };
        let lead = async |term| {
            controller::run(&aws, &runtime, &settings, flags.resync_interval, term).await
        };
        runtime.run(started, lead).await?;
        Ok(ExitCode::SUCCESS)
    }
}
