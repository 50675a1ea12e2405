//! The only code that talks to AWS. It answers the planner's reads and carries out its steps, and
//! decides nothing.

mod backup;
mod bootstrap;
mod client;
mod diagnosis;
mod ec2;
mod efs;
mod eks;
mod iam;
mod read;
mod tags;
mod teardown;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Context;
pub use backup::{BackupJob, JobState};
pub use client::config::Caller;
use client::service::Service;
pub use client::service::{Call, CallObserver};
use efs_operator_planner::model::facts::{FileSystem, SubnetLocation};
use tokio::sync::Mutex;

use crate::limiter::Limiter;
use crate::listing::SharedListing;

/// What kind each zone is, by name. That never changes, so it is kept.
type Zones = Mutex<BTreeMap<String, SubnetLocation>>;

#[derive(Clone)]
pub struct Aws {
    region: Arc<str>,
    backup: Arc<Service<aws_sdk_backup::Client>>,
    ec2: Arc<Service<aws_sdk_ec2::Client>>,
    efs: Arc<Service<aws_sdk_efs::Client>>,
    eks: Arc<Service<aws_sdk_eks::Client>>,
    iam: Arc<Service<aws_sdk_iam::Client>>,
    sts: Arc<Service<aws_sdk_sts::Client>>,
    zones: Arc<Zones>,
    /// EFS cannot filter by tag.
    file_systems: SharedListing<FileSystem>,
}

impl Aws {
    /// Reads the SDK's usual environment. Credentials are not looked for until the first call.
    pub async fn connect(caller: Caller, on_call: CallObserver) -> anyhow::Result<Self> {
        let config = client::config::loader(caller).load().await;
        let region = config
            .region()
            .map(ToString::to_string)
            .filter(|region| !region.is_empty())
            .context(
                "no AWS region is set: set AWS_REGION to the cluster's region, such as eu-west-1",
            )?;
        // Calls a second, and a burst. The account's other programs share these quotas.
        let (config, limit) = (Arc::new(config), Limiter::new);
        Ok(Self {
            region: region.into(),
            backup: Service::new(
                "backup",
                aws_sdk_backup::Client::new,
                limit(5.0, 10),
                &config,
                &on_call,
            ),
            ec2: Service::new(
                "ec2",
                aws_sdk_ec2::Client::new,
                limit(20.0, 100),
                &config,
                &on_call,
            ),
            efs: Service::new(
                "efs",
                aws_sdk_efs::Client::new,
                limit(9.5, 30),
                &config,
                &on_call,
            ),
            eks: Service::new(
                "eks",
                aws_sdk_eks::Client::new,
                limit(10.0, 30),
                &config,
                &on_call,
            ),
            iam: Service::new(
                "iam",
                aws_sdk_iam::Client::new,
                limit(10.0, 30),
                &config,
                &on_call,
            ),
            sts: Service::new(
                "sts",
                aws_sdk_sts::Client::new,
                limit(10.0, 30),
                &config,
                &on_call,
            ),
            zones: Arc::default(),
            file_systems: SharedListing::new(),
        })
    }

    /// Whether polls and resyncs should wait. Nearly all of their calls go to EFS.
    pub fn is_busy(&self) -> bool {
        self.efs.limiter.is_busy()
    }

    pub fn region(&self) -> &str {
        &self.region
    }
}
