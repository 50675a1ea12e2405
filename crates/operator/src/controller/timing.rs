//! The controller's times and rates, each with its reason.

use std::time::Duration;

use backon::ExponentialBuilder;
use efs_operator_planner::model::{AwsRead, FaultKind, Read};
use kube::runtime::watcher;

use crate::limiter::Limiter;

/// How often something that AWS is making is looked at.
pub const POLL: Duration = Duration::from_secs(1);
/// A mount target takes about 90 s. What has taken this long is not about to finish.
pub const LONG_WAIT: Duration = Duration::from_secs(300);
/// After this long without a resync, the next no longer gives way to other calls.
pub const OVERDUE: Duration = Duration::from_secs(900);
/// How long EC2 and IAM get to show a write before it is sent again.
pub const SETTLE: Duration = Duration::from_secs(5);
/// How long a refusal is put down to lag, such as that of IAM in seeing a new resource's tags.
pub const LAG: Duration = Duration::from_secs(30);
/// Objects that are applied together share what they read of the VPC, yet someone who adds a subnet
/// and then names it is not told that it is missing.
pub const RECENT: Duration = Duration::from_secs(1);

/// How long the recording of new volumes gives way to other calls, so that one list serves a burst.
pub const RECORDS_GIVE_WAY: Duration = Duration::from_secs(15);

/// In reads of AWS. The driver shares EFS's quota, so resyncs stay under 5 calls a second,
/// though some reads take several.
pub fn resync_limiter() -> Limiter {
    Limiter::new(4.2, 40)
}

/// In passes that take steps. So many in a row suggest that someone is undoing them.
pub fn repair_limiter() -> Limiter {
    Limiter::new(0.5, 20)
}

/// In further tries at claims and volumes that are stuck, which must leave EFS's quota to the others.
pub fn retry_limiter() -> Limiter {
    Limiter::new(1.0, 40)
}

/// In objects that watches wake.
pub fn wake_limiter() -> Limiter {
    Limiter::new(100.0, 20)
}

/// After a failed watch. kube's own goes up to 30 s.
pub fn watch_backoff() -> watcher::ExponentialBackoff {
    let backoff = ExponentialBuilder::new().with_max_delay(SETTLE);
    backoff.without_max_times().into()
}

/// The pause before the next look at something that has been awaited for `waited`. What a person
/// must do, or is overdue, is looked at less and less.
pub fn poll_after(waited: Duration, read: &Read) -> Duration {
    // What AWS finishes at once is not kept waiting for a whole period.
    match read {
        // A pod waits for this one, which takes seconds.
        Read::Aws(AwsRead::AccessPoint { .. }) if waited < LAG => waited.clamp(POLL / 4, POLL / 2),
        Read::Aws(_) if waited < LONG_WAIT => waited.clamp(POLL / 10, POLL),
        _ => (waited / 4).clamp(POLL, 60 * POLL),
    }
}

/// How old a list of `count` access points may be when a GID is chosen from it, if that matters.
/// Others may have taken some since, yet a claim must not cost more calls as the list grows.
pub fn oldest_list(count: usize) -> Option<Duration> {
    const LISTED_IN_ONE_CALL: usize = 1000;
    (count < LISTED_IN_ONE_CALL).then(|| Duration::from_millis(20) * count as u32)
}

/// The wait after `failures` failures in a row.
pub fn backoff(kind: FaultKind, failures: u32, cap: Duration) -> Duration {
    let first = match kind {
        FaultKind::Outdated => Duration::from_millis(200),
        _ => Duration::from_secs(1),
    };
    jitter(doubled(first, failures).min(cap))
}

/// `first` the first time, then twice as long each time.
pub fn doubled(first: Duration, time: u32) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(time.saturating_sub(1)))
}

/// Only ever shorter, so that an interval is never overstepped.
pub fn jitter(time: Duration) -> Duration {
    time.mul_f64(1.0 - 0.15 * fastrand::f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_up_to_its_cap() {
        let cap = Duration::from_secs(60);
        for (kind, failures, most) in [
            (FaultKind::Outdated, 1, 0.2),
            (FaultKind::Denied, 1, 1.0),
            (FaultKind::Denied, 4, 8.0),
            (FaultKind::Denied, u32::MAX, 60.0),
        ] {
            let wait = backoff(kind, failures, cap).as_secs_f64();
            assert!((0.8 * most..=most).contains(&wait), "{failures}: {wait}");
        }
    }
}
