//! Tells a claim that cannot be provisioned, or a pod that cannot mount, why.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use efs_operator_commands::doctor;
use efs_operator_planner::model::facts::Failure;
use efs_operator_planner::model::{Fact, Fault, FaultKind, Observed, Read, Source};
use futures::StreamExt;
use jiff::Timestamp;

use super::context::Context;
use crate::facts::fetch::Reader;
use crate::facts::{AwsFacts, Freshness, fetch};
use crate::k8s::Answer;
use crate::limiter::Limiter;

/// Facts that are newer than a failure will do, so pods that fail together share them.
const OLDEST_FACTS: Duration = Duration::from_secs(30);

pub async fn explain_each(context: Arc<Context>) {
    // Any tenant can make pods fail, which must not use up EFS's quota.
    let pace = Limiter::new(2.0, 40);
    let mut failures = pin!(context.kube.watch_failures());
    while let Some(failure) = failures.next().await {
        let explained = (|| explain(&context, &pace, &failure))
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

async fn explain(context: &Context, pace: &Limiter, failure: &Failure) -> Result<(), Fault> {
    let (settings, now) = (&context.settings, Timestamp::now());
    // An Event's time is rounded down to the second.
    let age = Duration::try_from(now.duration_since(failure.last_seen)).unwrap_or_default();
    let age = age.saturating_sub(Duration::from_secs(1)).min(OLDEST_FACTS);
    let cluster = Cluster {
        context,
        pace,
        aws: AwsFacts::new(&context.aws, &context.cache, Freshness::within(age)),
    };
    let explanation = fetch::ask(&cluster, |world| {
        doctor::explain(world, settings, failure, now)
    })
    .await?;
    if let Some(explanation) = explanation {
        let write = context.kube.explain(failure, &explanation);
        context.term.guard(write).await?;
    }
    Ok(())
}

/// Answers from the watches and the cache where it can.
struct Cluster<'a> {
    context: &'a Context,
    pace: &'a Limiter,
    aws: AwsFacts,
}

impl Source for Cluster<'_> {
    fn get(&self, read: &Read) -> Option<Observed<Fact>> {
        match read {
            Read::Kube(read) => match self.context.watches.get(read, None) {
                Answer::Known(fact) => Some(fact),
                Answer::Syncing | Answer::Unwatched => None,
            },
            Read::Aws(read) => self.aws.get(read),
        }
    }
}

impl Reader for Cluster<'_> {
    async fn read(&self, read: &Read) -> Observed<Fact> {
        match read {
            Read::Kube(read) => self.context.kube.read(read).await,
            Read::Aws(read) => {
                self.pace.wait().await;
                self.aws.read(read).await
            }
        }
    }
}
