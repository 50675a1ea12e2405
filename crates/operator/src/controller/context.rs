//! What the controllers share.

use std::sync::Arc;
use std::time::Duration;

use efs_operator_planner::model::Settings;

use crate::aws::Aws;
use crate::facts::Cache;
use crate::k8s::{Kube, Watches};
use crate::limiter::Limiter;
use crate::runtime::{Metrics, Term};

pub struct Context {
    pub aws: Aws,
    pub kube: Kube,
    pub metrics: Arc<Metrics>,
    pub settings: Settings,
    pub resync_interval: Duration,
    pub term: Arc<Term>,
    pub watches: Watches,
    pub cache: Arc<Cache>,
    pub resyncs: Limiter,
}
