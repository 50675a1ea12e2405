//! Every period that the planner chooses, with its reason.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

/// File systems and access points take seconds, and everything else waits for them.
pub const QUICK_POLL: Duration = Duration::from_secs(1);
/// Mount targets take over a minute, and only the last to finish holds anything up.
pub const MOUNT_TARGET_POLL: Duration = Duration::from_millis(1500);
/// So until the first of several has finished, looking less often seldom costs any time. Should
/// they all finish together, Ready must still follow within three seconds.
pub const EARLY_MOUNT_TARGET_POLL: Duration = Duration::from_millis(2700);
/// For what no watch reports and nothing hurries: pods that must stop, a replication that ends.
pub const SLOW_POLL: Duration = Duration::from_secs(5);

/// A rollout or a Helm upgrade leaves the driver short for less than this.
pub const DRIVER_GAP: SignedDuration = SignedDuration::from_mins(2);
/// EKS's webhook reads a cache, so an instant second round would come up bare like the first.
pub const BETWEEN_RESTART_ROUNDS: SignedDuration = SignedDuration::from_secs(3);
/// Mount targets have been seen to take over ten minutes, but not this long.
pub const PATIENCE: SignedDuration = SignedDuration::from_mins(30);
/// What was created just before a deletion, by us or by the driver, takes a moment to be listed.
pub const BEFORE_DELETING: SignedDuration = SignedDuration::from_secs(5);
/// The same, after a request to create that has only just been sent and takes its whole time-out.
pub const BEFORE_DELETING_HALF_MADE: SignedDuration = SignedDuration::from_secs(20);

pub fn after(start: Timestamp, period: SignedDuration) -> Timestamp {
    start.checked_add(period).unwrap_or(Timestamp::MAX)
}
