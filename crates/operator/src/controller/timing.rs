//! The controller's times and rates, each with its reason.

use std::time::Duration;

use efs_operator_planner::FaultKind;

/// A safety net: each request has its own time-out, and what was read is kept for the next pass.
pub const PASS_DEADLINE: Duration = Duration::from_secs(300);
/// How long a new object may have no conditions before they say what it is waiting for.
pub const BLANK_LIMIT: Duration = Duration::from_secs(2);
/// Objects that are applied together share what they read of the VPC, yet someone who adds a subnet
/// and then names it is not told that it is missing.
pub const RECENT: Duration = Duration::from_secs(1);
/// How long EC2 and IAM get to show a write before it is sent again.
pub const SETTLE: Duration = Duration::from_secs(5);
/// How often AWS facts that no plan rests on are dropped.
pub const SWEEP_INTERVAL: Duration = Duration::from_secs(30);

/// EFS's request quota is shared with the driver, so resyncs stay under 5 calls a second.
pub const RESYNC_CALLS_PER_SECOND: f64 = 4.5;
/// Someone who sets an interval under this, for no more objects than this, means it.
pub const SHORT_INTERVAL: Duration = Duration::from_secs(10);
pub const HANDFUL: usize = 8;
/// When hundreds of objects are being made, polls must leave room for the calls that make them.
pub const POLLS_PER_SECOND: f64 = 8.0;
/// What AWS finishes at once is not kept waiting for a whole period.
pub const FIRST_POLL: Duration = Duration::from_millis(100);
/// AWS makes a mount target in about 90 s. What has taken this long is not about to finish.
pub const LONG_WAIT: Duration = Duration::from_secs(300);
pub const SLOWEST_POLL: Duration = Duration::from_secs(60);
/// After a start, objects that were Ready are checked this far apart, so that those with work to do
/// are not queued behind them, and the driver keeps some of EFS's quota. Each takes ten calls.
pub const STARTUP_SPACING: Duration = Duration::from_secs(1);
/// A change to the nodes touches every object. This much for each, between one object's replans,
/// bounds the processor time that a busy cluster can cause.
pub const REPLAN_SPACING: Duration = Duration::from_millis(10);
/// Repairs are made at once, until so many in a row suggest that someone is undoing them.
pub const REPAIRS_IN_A_ROW: u32 = 20;
pub const REPAIR_SPACING: Duration = Duration::from_secs(2);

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

/// Only ever shorter, so that "within one interval" stays true.
pub fn jitter(time: Duration) -> Duration {
    time.mul_f64(rand::random_range(0.85..=1.0))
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
