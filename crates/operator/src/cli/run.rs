//! `efs-operator run`

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::flags::Flags;
use crate::aws::{Aws, Caller};
use crate::controller;
use crate::runtime::{Metrics, Runtime};

const HTTP_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::UNSPECIFIED), 8080);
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
        let metrics = Arc::new(Metrics::default());
        let counted = metrics.clone();
        let aws = Aws::connect(
            Caller::Operator,
            Arc::new(move |call| counted.count_call(call)),
        )
        .await?;
        let (settings, kube) = (flags.settings(aws.region())?, flags.kube().await?);
        let runtime = Runtime {
            kube,
            metrics,
            http_address: flags.http_address.unwrap_or(HTTP_ADDRESS),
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
