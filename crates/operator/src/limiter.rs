//! A rate limit that can be booked ahead. It runs on tokio's clock, which `governor` does not.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::lock;

tokio::task_local! {
    static OUT_OF_TURN: bool;
}

/// If `is_urgent`, the calls of `work` count against their limits but do not wait.
pub async fn out_of_turn<T>(is_urgent: bool, work: impl Future<Output = T>) -> T {
    OUT_OF_TURN.scope(is_urgent, work).await
}

pub struct Limiter {
    spacing: Duration,
    /// How far ahead of the rate a burst may get.
    burst: Duration,
    /// When all that has been granted will have been paid for.
    paid_at: Mutex<Instant>,
}

impl Limiter {
    pub fn new(per_second: f64, burst: u32) -> Self {
        let spacing = Duration::from_secs_f64(per_second.recip());
        Self {
            spacing,
            burst: spacing * burst,
            paid_at: Mutex::new(Instant::now()),
        }
    }

    /// Takes a place in the queue, and says when it comes up.
    pub fn reserve(&self, count: usize) -> Instant {
        let (now, mut paid_at) = (Instant::now(), lock(&self.paid_at));
        let debt = paid_at.saturating_duration_since(now);
        *paid_at = now + debt + self.spacing.mul_f64(count as f64);
        now + debt.saturating_sub(self.burst)
    }

    pub async fn wait(&self) {
        let turn = self.reserve(1);
        if turn > Instant::now() && OUT_OF_TURN.try_get() != Ok(true) {
            sleep_until(turn).await;
        }
    }

    /// Whether half of the burst is spent. Work that can wait leaves the rest to work that cannot.
    pub fn is_busy(&self) -> bool {
        *lock(&self.paid_at) > Instant::now() + self.burst / 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_goes_at_once_and_the_rest_at_the_rate() {
        let (limiter, start) = (Limiter::new(10.0, 20), Instant::now());
        for (calls, millis, is_busy) in [(10, 0, false), (11, 0, true), (100, 10_000, true)] {
            for _ in 0..calls {
                limiter.wait().await;
            }
            assert_eq!(
                (start.elapsed().as_millis(), limiter.is_busy()),
                (millis, is_busy)
            );
        }
        out_of_turn(true, limiter.wait()).await;
        assert_eq!(start.elapsed().as_millis(), 10_000);
        tokio::time::sleep(Duration::from_secs(2)).await;
        assert!(!limiter.is_busy());
    }
}
