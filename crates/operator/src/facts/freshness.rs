//! How old a fact from AWS may be and still count.

use std::collections::HashMap;
use std::time::Duration;

use efs_operator_planner::model::AwsRead;
use tokio::time::Instant;

/// For one object, the earliest time at which each fact may have been read.
pub struct Freshness {
    own: Instant,
    shared: Instant,
    renewed: HashMap<AwsRead, Instant>,
}

impl Freshness {
    /// Its own facts are to be read anew. Those that objects share will do if read within `reuse`.
    pub fn new(reuse: Duration) -> Self {
        let now = Instant::now();
        Self {
            own: now,
            shared: now.checked_sub(reuse).unwrap_or(now),
            renewed: HashMap::new(),
        }
    }

    /// Any fact will do that was read within `age`.
    pub fn within(age: Duration) -> Self {
        let new = Self::new(age);
        Self {
            own: new.shared,
            ..new
        }
    }

    /// As [`Self::new`], but nothing that was too old counts again.
    pub fn renew_all(&mut self, reuse: Duration) {
        let Self { own, shared, .. } = Self::new(reuse);
        (self.own, self.shared) = (own, self.shared.max(shared));
        self.renewed
            .retain(|read, since| is_shared(read) && *since > shared);
    }

    /// Any fact will do that was read since then, unless it has been renewed.
    pub fn accept_since(&mut self, since: Instant) {
        (self.own, self.shared) = (since, since);
    }

    pub fn renew(&mut self, read: &AwsRead, since: Instant) {
        self.renewed.insert(read.clone(), since);
    }

    pub fn of(&self, read: &AwsRead) -> Instant {
        let general = if is_shared(read) {
            self.shared
        } else {
            self.own
        };
        self.renewed
            .get(read)
            .map_or(general, |since| general.max(*since))
    }
}

/// Whether it is about the cluster, and so the same for every object.
pub fn is_shared(read: &AwsRead) -> bool {
    use AwsRead::*;
    matches!(
        read,
        Account {}
            | Cluster { .. }
            | Vpc { .. }
            | VpcDns { .. }
            | Subnets { .. }
            | GroupsByAddress { .. }
            | KarpenterGroups { .. }
            | SecurityGroup { .. }
            | NetworkAcls { .. }
            | PrefixList { .. }
    )
}
