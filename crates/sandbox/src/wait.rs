//! Waiting for a condition.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

const SHORTEST_PAUSE: Duration = Duration::from_millis(30);
const LONGEST_PAUSE: Duration = Duration::from_millis(300);

/// How long anything may take. It is generous, as the machine may be heavily loaded.
pub fn patience() -> Duration {
    let seconds = std::env::var("SANDBOX_PATIENCE").ok();
    Duration::from_secs(seconds.and_then(|it| it.parse().ok()).unwrap_or(300))
}

/// Polls until `probe` gives a value. An error ends the wait.
pub async fn until<T, F>(what: &str, probe: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<Option<T>>>,
{
    within(patience(), what, probe).await
}

/// [`until`], with a deadline of the caller's.
pub async fn within<T, F>(limit: Duration, what: &str, mut probe: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<Option<T>>>,
{
    let start = Instant::now();
    loop {
        if let Some(value) = probe().await? {
            return Ok(value);
        }
        if start.elapsed() > limit {
            bail!("waited {limit:?} in vain for {what}");
        }
        tokio::time::sleep((start.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
    }
}
