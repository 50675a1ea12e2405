//! What the operator asked of AWS and of Kubernetes.

use std::collections::HashMap;

use efs_operator_sandbox::aws::Call;
use efs_operator_sandbox::operator::{ApiRequest, RESYNC_SECONDS, RequestKind};

use super::World;

/// A moment in the operator's activity. The default is the start.
#[derive(Clone, Debug, Default)]
pub struct Mark {
    aws: u64,
    kubernetes: usize,
}

#[derive(Debug)]
pub struct Activity {
    pub aws: Vec<Call>,
    pub kubernetes: Vec<ApiRequest>,
}

impl Activity {
    /// The calls of one operation, such as `CreateFileSystem`, whatever their outcome.
    pub fn calls(&self, operation: &str) -> Vec<&Call> {
        self.aws
            .iter()
            .filter(|call| call.operation == operation)
            .collect()
    }

    pub fn aws_writes(&self) -> Vec<&Call> {
        self.aws.iter().filter(|call| call.write).collect()
    }

    /// In order, whatever their outcome.
    pub fn written_operations(&self) -> Vec<&str> {
        let writes = self.aws_writes().into_iter();
        writes.map(|call| call.operation.as_str()).collect()
    }

    #[track_caller]
    pub fn assert_wrote_only_to(&self, services: &[&str]) {
        self.assert_no_call(|call| call.write && !services.contains(&call.service.as_str()));
    }

    #[track_caller]
    pub fn assert_no_call(&self, is_wrong: impl Fn(&Call) -> bool) {
        let wrong: Vec<_> = self.aws.iter().filter(|call| is_wrong(call)).collect();
        assert!(wrong.is_empty(), "these calls were made: {wrong:#?}");
    }

    #[track_caller]
    pub fn assert_no_aws_write(&self) {
        self.assert_no_call(|call| call.write);
    }

    /// With Events, without the Lease.
    pub fn kubernetes_writes(&self) -> Vec<&ApiRequest> {
        let writes =
            |it: &&ApiRequest| matches!(it.kind, RequestKind::Write | RequestKind::EventWrite);
        self.kubernetes.iter().filter(writes).collect()
    }

    /// How many resyncs began and ended. One lies between two like reads, if they are not so close
    /// as to belong to the same pass or to two objects' passes.
    fn resyncs(&self) -> usize {
        const SHORTEST_GAP: f64 = 0.7 * RESYNC_SECONDS as f64;
        let mut times = HashMap::<_, Vec<f64>>::new();
        for call in self.aws.iter().filter(|call| !call.write) {
            let seen = times
                .entry((&call.operation, call.params.to_string()))
                .or_default();
            if seen
                .last()
                .is_none_or(|last| call.time - last >= SHORTEST_GAP)
            {
                seen.push(call.time);
            }
        }
        // An object and the driver both ask these, so they count only if nothing else is read.
        let is_asked_by_both =
            |operation: &str| ["GetCallerIdentity", "DescribeCluster"].contains(&operation);
        if !times
            .keys()
            .all(|(operation, _)| is_asked_by_both(operation))
        {
            times.retain(|(operation, _), _| !is_asked_by_both(operation));
        }
        times.values().map(|seen| seen.len() - 1).max().unwrap_or(0)
    }
}

impl World {
    pub async fn mark(&self) -> Mark {
        Mark {
            aws: self.aws().calls_since(u32::MAX.into()).await.unwrap().next,
            kubernetes: self.operator.api.request_count().await,
        }
    }

    pub async fn since(&self, mark: &Mark) -> Activity {
        let mut aws = self.aws().calls_since(mark.aws).await.unwrap().calls;
        aws.retain(|call| call.access_key == self.operator.name);
        let kubernetes = self.operator.api.requests().split_off(mark.kubernetes);
        Activity { aws, kubernetes }
    }

    /// Everything since the start.
    pub async fn activity(&self) -> Activity {
        self.since(&Mark::default()).await
    }

    /// Waits until the operator is seen to have read AWS again, whole, `count` times.
    pub async fn resyncs(&self, count: usize) -> Activity {
        let mark = self.mark().await;
        self.until_some(&format!("{count} resyncs"), async || {
            Some(self.since(&mark).await).filter(|activity| activity.resyncs() >= count)
        })
        .await
    }

    /// Asserts that two resyncs in a row write nothing, to AWS or to Kubernetes. The pass that set a
    /// status may still be publishing Events, and records follow their volumes, so a first try that saw
    /// only those does not count.
    pub async fn assert_quiet(&self) {
        self.until_no_part_is_under_way().await;
        let mut activity = self.resyncs(2).await;
        let writes = activity.kubernetes_writes();
        let only_events = writes
            .iter()
            .all(|it| it.kind == RequestKind::EventWrite || it.path.contains("/efsdirectories"));
        if !writes.is_empty() && only_events && activity.aws_writes().is_empty() {
            activity = self.resyncs(2).await;
        }
        let aws = activity.aws_writes().into_iter().map(ToString::to_string);
        let kubernetes = activity
            .kubernetes_writes()
            .into_iter()
            .map(ToString::to_string);
        let writes: Vec<_> = aws.chain(kubernetes).collect();
        if !writes.is_empty() {
            self.fail(format!(
                "the operator wrote at rest:\n{}",
                writes.join("\n")
            ))
            .await;
        }
    }
}
