//! Every period that the planner chooses, with its reason.

use jiff::{SignedDuration, Timestamp};

/// A rollout or a Helm upgrade leaves the driver short for less than this.
pub const DRIVER_GAP: SignedDuration = SignedDuration::from_mins(2);
/// EKS's webhook reads a cache, so an instant second round would come up bare like the first.
/// It doubles with each round.
pub const BETWEEN_RESTART_ROUNDS: SignedDuration = SignedDuration::from_secs(10);
/// Mount targets have been seen to take over ten minutes, but not this long.
pub const PATIENCE: SignedDuration = SignedDuration::from_mins(30);
/// What was created just before a deletion, by us or by the driver, takes a moment to be listed.
pub const BEFORE_DELETING: SignedDuration = SignedDuration::from_secs(5);
/// The same, after a request to create that has only just been sent and takes its whole time-out.
pub const BEFORE_DELETING_HALF_MADE: SignedDuration = SignedDuration::from_secs(20);

/// No watch tells when a GID comes free.
pub const BETWEEN_LOOKS_FOR_A_GID: SignedDuration = SignedDuration::from_secs(10);
/// The API server drops an Event after an hour, and a claim may be stuck for longer.
pub const BETWEEN_REMINDERS: SignedDuration = SignedDuration::from_mins(10);
/// The operator has just seen the access point of a volume that it made less long ago.
pub const FRESHLY_PROVISIONED: SignedDuration = SignedDuration::from_mins(1);

pub fn after(start: Timestamp, period: SignedDuration) -> Timestamp {
    start.checked_add(period).unwrap_or(Timestamp::MAX)
}
