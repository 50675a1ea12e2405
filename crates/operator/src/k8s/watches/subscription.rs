//! Whom a change wakes: whoever last asked about what changed.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, Weak};

use futures::channel::mpsc;
use futures::{Stream, StreamExt};

use crate::limiter::Limiter;
use crate::lock;

/// A kind, one object of it, or one list of its objects.
pub(super) type Topic = String;

/// The subscriptions of one controller.
pub struct Waker(mpsc::UnboundedSender<Arc<Subscription>>);

impl Waker {
    /// Also gives the names of those who are woken. A change to the nodes wakes every object, so
    /// `pace` keeps a busy cluster from taking the whole processor.
    pub fn new(pace: Limiter) -> (Self, impl Stream<Item = String> + Send + 'static) {
        let (sender, queue) = mpsc::unbounded::<Arc<Subscription>>();
        let names = queue.then(move |subscription| {
            let turn = pace.reserve(1);
            async move {
                tokio::time::sleep_until(turn).await;
                let mut state = lock(&subscription.state);
                (state.is_queued, state.has_news) = (false, true);
                subscription.name.clone()
            }
        });
        (Self(sender), names)
    }
}

pub struct Subscription {
    name: String,
    queue: mpsc::UnboundedSender<Arc<Subscription>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    topics: HashSet<Topic>,
    is_queued: bool,
    has_news: bool,
}

impl Subscription {
    /// Whether it has been woken since this was last asked.
    pub fn take_news(&self) -> bool {
        std::mem::take(&mut lock(&self.state).has_news)
    }

    /// Comes before each plan, whose questions then subscribe anew.
    pub fn clear(&self) {
        lock(&self.state).topics.clear();
    }

    pub(super) fn add(&self, topic: Topic) {
        lock(&self.state).topics.insert(topic);
    }
}

#[derive(Default)]
pub(super) struct Subscribers(Mutex<Vec<Weak<Subscription>>>);

impl Subscribers {
    pub fn add(&self, name: &str, waker: &Waker) -> Arc<Subscription> {
        let (name, queue) = (name.to_owned(), waker.0.clone());
        let subscription = Arc::new(Subscription {
            name,
            queue,
            state: Mutex::default(),
        });
        lock(&self.0).push(Arc::downgrade(&subscription));
        subscription
    }

    pub fn wake(&self, is_concerned: impl Fn(&HashSet<Topic>) -> bool) {
        lock(&self.0).retain(|subscription| {
            let Some(subscription) = subscription.upgrade() else {
                return false;
            };
            let mut state = lock(&subscription.state);
            if !state.is_queued && is_concerned(&state.topics) {
                state.is_queued = subscription
                    .queue
                    .unbounded_send(subscription.clone())
                    .is_ok();
            }
            true
        });
    }
}
