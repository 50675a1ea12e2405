//! Tells a claim that cannot be provisioned, or a pod that cannot mount, why.

use std::pin::pin;
use std::sync::Arc;

use backon::{ExponentialBuilder, Retryable};
use efs_operator_commands::doctor;
use efs_operator_planner::model::facts::Failure;
use efs_operator_planner::model::{Fact, Fault, FaultKind, Observed, Read, Source};
use futures::StreamExt;

use super::context::Context;
use crate::facts::fetch;
use crate::facts::fetch::Reader;
use crate::k8s::Answer;

pub async fn explain_each(context: Arc<Context>) {
    let mut failures = pin!(context.kube.watch_failures());
    while let Some(failure) = failures.next().await {
        let explained = (|| explain(&context, &failure))
            .retry(ExponentialBuilder::new())
            .when(|fault| matches!(fault.kind, FaultKind::Throttled | FaultKind::Unavailable));
        // A failure that lasts is repeated, which makes another try.
        if let Err(fault) = explained.await {
            let Failure {
                namespace, name, ..
            } = &failure;
            tracing::warn!("cannot explain the failure of {namespace}/{name}: {fault}");
        }
    }
}

async fn explain(context: &Context, failure: &Failure) -> Result<(), Fault> {
    let (cluster, settings) = (Cluster(context), &context.settings);
    let explanation =
        fetch::ask(&cluster, |world| doctor::explain(world, settings, failure)).await?;
    if let Some(explanation) = explanation {
        let write = context.kube.explain(failure, &explanation);
        context.term.guard(write).await?;
    }
    Ok(())
}

/// Answers from the watches where it can, and keeps nothing.
struct Cluster<'a>(&'a Context);

impl Source for Cluster<'_> {
    fn get(&self, read: &Read) -> Option<Observed<Fact>> {
        match read {
            Read::Kube(read) => match self.0.watches.get(read, None) {
                Answer::Known(fact) => Some(fact),
                Answer::Syncing | Answer::Unwatched => None,
            },
            Read::Aws(_) => None,
        }
    }
}

impl Reader for Cluster<'_> {
    async fn read(&self, read: &Read) -> Observed<Fact> {
        match read {
            Read::Kube(read) => self.0.kube.read(read).await,
            Read::Aws(read) => self.0.aws.read(read).await,
        }
    }
}
