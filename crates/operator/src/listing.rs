//! For what can only be found by listing everything: those who ask together share one list.

use std::sync::Arc;
use std::time::Duration;

use efs_operator_planner::model::{Fault, Observed};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

/// Long enough for one plan's questions. After that, a list of thousands only takes memory.
const KEPT_FOR: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct SharedListing<T> {
    latest: Arc<Mutex<Option<Listing<T>>>>,
}

struct Listing<T> {
    began: Instant,
    items: Observed<Vec<T>>,
}

impl<T: Send + 'static> SharedListing<T> {
    pub fn new() -> Self {
        Self {
            latest: Arc::default(),
        }
    }

    /// Answers from a list that began after `since`, and awaits `list` only if there is none.
    pub async fn ask<Answer>(
        &self,
        since: Instant,
        list: impl Future<Output = Observed<Vec<T>>>,
        answer: impl FnOnce(&[T]) -> Answer,
    ) -> Observed<Answer> {
        let mut latest = self.latest.lock().await;
        let recent = latest.take().filter(|listing| listing.began > since);
        let listing = match recent {
            Some(listing) => listing,
            None => {
                let (began, items) = (Instant::now(), list.await);
                self.forget_later(began);
                Listing { began, items }
            }
        };
        let items = latest.insert(listing).items.as_ref();
        Ok(answer(items.map_err(Fault::clone)?))
    }

    fn forget_later(&self, began: Instant) {
        let latest = self.latest.clone();
        tokio::spawn(async move {
            sleep(KEPT_FOR).await;
            latest.lock().await.take_if(|it| it.began == began);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MOMENT: Duration = Duration::from_millis(2);

    async fn ask(listing: &SharedListing<u8>, since: Instant, listed: u8) -> u8 {
        let list = async { Ok(vec![listed]) };
        listing.ask(since, list, |all| all[0]).await.unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn a_list_is_shared_only_with_those_who_asked_before_it_began() {
        let (listing, before) = (SharedListing::new(), Instant::now() - MOMENT);
        assert_eq!(ask(&listing, before, 1).await, 1);
        assert_eq!(ask(&listing, before, 2).await, 1);
        assert_eq!(ask(&listing, Instant::now(), 3).await, 3);
    }

    #[tokio::test(start_paused = true)]
    async fn a_list_does_not_stay_in_memory() {
        let listing = SharedListing::new();
        assert_eq!(ask(&listing, Instant::now(), 1).await, 1);
        sleep(KEPT_FOR + MOMENT).await;
        assert!(listing.latest.lock().await.is_none());
    }
}
