//! The facts as a command sees them.

use std::collections::BTreeMap;
use std::sync::Mutex;

use efs_operator_planner::model::{Fact, Fault, FaultKind, Observed, Read, Source, World};
use tokio::time::Instant;

use super::fetch::{Reader, ask};
use crate::aws::Aws;
use crate::k8s::Kube;
use crate::lock;

/// Reads each fact once, from its origin. To see later changes, make another.
pub struct Live {
    pub aws: Aws,
    pub kube: Option<Kube>,
    pub since: Instant,
    pub facts: Mutex<BTreeMap<Read, Observed<Fact>>>,
}

impl Live {
    pub fn new(aws: &Aws, kube: &Kube) -> Self {
        Self {
            kube: Some(kube.clone()),
            ..Self::of_aws(aws)
        }
    }

    /// For when there is no cluster: whatever is asked of Kubernetes is unknown.
    pub fn of_aws(aws: &Aws) -> Self {
        Self {
            aws: aws.clone(),
            kube: None,
            since: Instant::now(),
            facts: Mutex::default(),
        }
    }

    pub async fn ask<T>(&self, question: impl Fn(&World<'_>) -> T) -> T {
        ask(self, question).await
    }
}

impl Source for Live {
    fn get(&self, read: &Read) -> Option<Observed<Fact>> {
        Source::get(&*lock(&self.facts), read)
    }
}

impl Reader for Live {
    async fn read(&self, read: &Read) -> Observed<Fact> {
        let fact = match (read, &self.kube) {
            (Read::Aws(read), _) => self.aws.read(read).await,
            (Read::Kube(read), Some(kube)) => kube.read_since(read, self.since).await,
            (Read::Kube(_), None) => Err(Fault::new(FaultKind::Unavailable, "", "", "no cluster")),
        };
        lock(&self.facts).insert(read.clone(), fact.clone());
        fact
    }
}
