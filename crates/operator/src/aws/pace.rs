//! Spaces out a service's requests while it is throttling them.
//!
//! The SDK's adaptive mode falls to one request in two seconds, charges five for a retry and climbs
//! back only as fast as it is already sending, so a throttled minute would be felt long after.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::lock;

/// Rates are in requests a second.
const FIRST_RATE: f64 = 30.0;
const LOWEST_RATE: f64 = 5.0;
const CUT: f64 = 0.7;
const GROWTH: f64 = 1.02;
/// Requests that were sent together are refused together, and that is one signal.
const BETWEEN_CUTS: Duration = Duration::from_millis(250);
const FORGET_AFTER: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Pace {
    limit: Mutex<Option<Limit>>,
    /// The lock is fair, so it is also the queue.
    last_sent: tokio::sync::Mutex<Option<Instant>>,
}

#[derive(Clone, Copy)]
struct Limit {
    rate: f64,
    cut_at: Instant,
}

impl Pace {
    /// Waits until a request may go.
    pub async fn turn(&self) {
        let mut last_sent = self.last_sent.lock().await;
        let limit = *lock(&self.limit);
        if let (Some(limit), Some(last_sent)) = (limit, *last_sent) {
            sleep_until(last_sent + Duration::from_secs_f64(limit.rate.recip())).await;
        }
        *last_sent = Some(Instant::now());
    }

    pub fn slow_down(&self) {
        let mut limit = lock(&self.limit);
        *limit = Some(Limit::after_throttling(*limit, Instant::now()));
    }

    pub fn speed_up(&self) {
        let mut limit = lock(&self.limit);
        *limit = limit.and_then(|limit| limit.after_answer(Instant::now()));
    }
}

impl Limit {
    fn after_throttling(limit: Option<Self>, now: Instant) -> Self {
        let rate = match limit {
            Some(limit) if now < limit.cut_at + BETWEEN_CUTS => return limit,
            Some(limit) => (limit.rate * CUT).clamp(LOWEST_RATE, FIRST_RATE),
            None => FIRST_RATE,
        };
        Self { rate, cut_at: now }
    }

    fn after_answer(self, now: Instant) -> Option<Self> {
        (now < self.cut_at + FORGET_AFTER).then_some(Self {
            rate: self.rate * GROWTH,
            ..self
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends as fast as the limit allows to a service that takes `quota(second)` requests a second,
    /// and counts those answered and those throttled from second `from` to second `until`.
    fn flood(quota: impl Fn(f64) -> f64, from: f64, until: f64) -> (u32, u32) {
        let start = Instant::now();
        let (mut limit, mut second, mut tokens) = (None::<Limit>, 0.0, 0.0_f64);
        let (mut answered, mut throttled) = (0, 0);
        while second < until {
            let gap = limit.map_or(0.001, |limit| limit.rate.recip());
            second += gap;
            tokens = (tokens + gap * quota(second)).min(quota(second));
            let now = start + Duration::from_secs_f64(second);
            if tokens >= 1.0 {
                tokens -= 1.0;
                answered += u32::from(second >= from);
                limit = limit.and_then(|limit| limit.after_answer(now));
            } else {
                throttled += u32::from(second >= from);
                limit = Some(Limit::after_throttling(limit, now));
            }
        }
        (answered, throttled)
    }

    #[test]
    fn a_flood_uses_nearly_all_of_a_quota_and_is_seldom_refused() {
        let (answered, throttled) = flood(|_| 20.0, 0.0, 600.0);
        assert!(answered > 19 * 600, "{answered}");
        assert!(throttled < answered / 10, "{throttled}");
    }

    #[test]
    fn a_throttled_minute_is_quiet_and_soon_forgotten() {
        let quota = |second| if second < 60.0 { 0.0 } else { 1e6 };
        let (_, throttled) = flood(quota, 0.0, 60.0);
        assert!(throttled < 6 * 60, "{throttled}");
        let (answered, _) = flood(quota, 66.0, 67.0);
        assert!(answered > 900, "{answered}");
    }
}
