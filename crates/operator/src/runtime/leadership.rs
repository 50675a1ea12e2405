//! Leader election on a Lease.
//!
//! Every write is a compare-and-swap, and every deadline is on this process's own clock, so two
//! nodes need not agree on the time. `kube-lease-manager` would go on leading while the API server
//! is out of reach.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use efs_operator_planner::model::{Fault, FaultKind, names};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::PostParams;
use kube::{Api, ResourceExt};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::k8s::{Kube, RawObject};
use crate::lock;

const LEASE_NAME: &str = names::FIELD_MANAGER;
const LEASE_SECONDS: i32 = 15;
/// How long one renewal lets the leader act. The rest of the Lease is for requests under way.
const ACT_FOR: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// How often a standby looks, and a leader tries again.
const RETRY_EVERY: Duration = Duration::from_millis(500);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

/// One unbroken spell of leadership.
pub struct Term {
    ends: Mutex<Option<Instant>>,
}

impl Term {
    pub fn unlimited() -> Arc<Self> {
        Arc::new(Self {
            ends: Mutex::new(None),
        })
    }

    /// Wraps each write, which then makes no progress once the term is over. The controllers are
    /// stopped then anyway, but after a pause of the whole process a queued write might run first.
    pub async fn guard<T>(&self, write: impl Future<Output = T>) -> T {
        let mut write = pin!(write);
        loop {
            let while_leading = poll_fn(|cx| match self.ends() {
                Some(end) if end <= Instant::now() => Poll::Ready(None),
                _ => write.as_mut().poll(cx).map(Some),
            });
            match while_leading.await {
                Some(reply) => return reply,
                None => sleep(RETRY_EVERY).await,
            }
        }
    }

    fn ends(&self) -> Option<Instant> {
        *lock(&self.ends)
    }

    fn end_at(&self, end: Instant) {
        *lock(&self.ends) = Some(end);
    }
}

pub struct Election {
    kube: Kube,
    leases: Api<Lease>,
    identity: String,
    /// The version of the Lease that another was last seen to hold, and when that runs out.
    rival: Option<(Option<String>, Instant)>,
    last_fault: Option<Fault>,
}

impl Election {
    pub fn new(kube: &Kube, namespace: &str) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| LEASE_NAME.to_owned());
        Self {
            // With its own limit on requests, so that a renewal never queues behind the controllers.
            kube: Kube::new(kube.client()),
            leases: kube.within(namespace),
            identity: format!("{host}_{:08x}", fastrand::u32(..)),
            rival: None,
            last_fault: None,
        }
    }

    pub async fn win(&mut self) -> Arc<Term> {
        tracing::info!(identity = self.identity, "waiting for the Lease");
        loop {
            let asked = Instant::now();
            if self.claim().await == Some(true) {
                tracing::info!("leading");
                let term = Term::unlimited();
                term.end_at(asked + ACT_FOR);
                return term;
            }
            sleep(RETRY_EVERY).await;
        }
    }

    /// Renews the Lease, and returns when the term is over.
    pub async fn hold(&mut self, term: &Term) {
        let mut pause = RENEW_EVERY;
        while let Some(end) = term.ends() {
            let renewal = async {
                sleep(pause).await;
                (Instant::now(), self.claim().await)
            };
            tokio::select! {
                biased;
                () = sleep_until(end) => break,
                renewal = renewal => match renewal {
                    (asked, Some(true)) => {
                        term.end_at(asked + ACT_FOR);
                        pause = RENEW_EVERY;
                    }
                    (_, Some(false)) => break,
                    (_, None) => pause = RETRY_EVERY,
                },
            }
        }
        term.end_at(Instant::now());
        tracing::warn!("no longer leading, as the Lease could not be renewed");
    }

    /// Lets a standby take over at once.
    pub async fn release(self) {
        let release = async {
            loop {
                let lease = self.kube.get(&self.leases, LEASE_NAME).await?;
                let Some(mut lease) = lease.filter(|lease| self.holds(lease)) else {
                    return Ok(());
                };
                lease.spec.get_or_insert_default().holder_identity = None;
                match self.write(&lease).await {
                    // A renewal that was cut short has arrived after all.
                    Err(fault) if fault.kind == FaultKind::Outdated => continue,
                    outcome => return outcome,
                }
            }
        };
        if timeout(REQUEST_TIMEOUT, release).await != Ok(Ok(())) {
            tracing::warn!("cannot release the Lease, so a standby must wait for it to run out");
        }
    }

    /// Whether the Lease is now ours; `None` if that is not known.
    async fn claim(&mut self) -> Option<bool> {
        let outcome = timeout(REQUEST_TIMEOUT, self.try_claim()).await.ok()?;
        let fault = outcome.as_ref().err();
        if let Some(fault) = fault.filter(|fault| self.last_fault.as_ref() != Some(fault)) {
            tracing::warn!("cannot take or renew the Lease: {fault}");
        }
        self.last_fault = fault.cloned();
        outcome.ok()
    }

    async fn try_claim(&mut self) -> Result<bool, Fault> {
        let lease = self.kube.get(&self.leases, LEASE_NAME).await?;
        if self.is_anothers(lease.as_ref()) {
            return Ok(false);
        }
        let mut lease = lease.unwrap_or_default();
        let is_takeover = !self.holds(&lease);
        lease.metadata.name = Some(LEASE_NAME.to_owned());
        let spec = lease.spec.get_or_insert_default();
        spec.renew_time = Some(MicroTime(Timestamp::now()));
        spec.lease_duration_seconds = Some(LEASE_SECONDS);
        if is_takeover {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = spec.renew_time.clone();
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        }
        match self.write(&lease).await {
            Err(fault) if is_takeover && matches!(&*fault.code, "Conflict" | "AlreadyExists") => {
                Ok(false)
            }
            written => written.map(|()| true),
        }
    }

    /// Whoever held a Lease that was deleted may not know yet, and so gets the usual time to stop.
    fn is_anothers(&mut self, lease: Option<&Lease>) -> bool {
        if let Some(lease) = lease {
            let spec = lease.spec.clone().unwrap_or_default();
            let version = lease.resource_version();
            if self.holds(lease) || spec.holder_identity.unwrap_or_default().is_empty() {
                self.rival = None;
            } else if self.rival.as_ref().is_none_or(|(seen, _)| *seen != version) {
                let seconds = spec.lease_duration_seconds.unwrap_or(LEASE_SECONDS);
                let duration = Duration::from_secs(seconds.unsigned_abs().into());
                self.rival = Some((version, Instant::now() + duration));
                if seconds > LEASE_SECONDS {
                    tracing::warn!(
                        "another holds the Lease {LEASE_NAME} for {seconds} s: if that is no replica of the operator, delete the Lease"
                    );
                }
            }
        } else if let Some((_, end)) = &mut self.rival {
            let usual = Duration::from_secs(LEASE_SECONDS.unsigned_abs().into());
            *end = (Instant::now() + usual).min(*end);
        }
        self.rival
            .as_ref()
            .is_some_and(|(_, end)| Instant::now() < *end)
    }

    fn holds(&self, lease: &Lease) -> bool {
        let spec = lease.spec.as_ref();
        spec.is_some_and(|spec| spec.holder_identity.as_ref() == Some(&self.identity))
    }

    async fn write(&self, lease: &Lease) -> Result<(), Fault> {
        let params = PostParams {
            field_manager: Some(names::FIELD_MANAGER.to_owned()),
            ..Default::default()
        };
        let (leases, exists) = (
            self.kube.raw(&self.leases),
            lease.resource_version().is_some(),
        );
        let write = async {
            let lease = RawObject::new(&serde_json::json!(lease))?;
            match exists {
                true => leases.replace(LEASE_NAME, &params, &lease).await,
                false => leases.create(&params, &lease).await,
            }
        };
        let action = if exists {
            "update leases"
        } else {
            "create leases"
        };
        self.kube.request(action, write).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_long_lease_of_another_holds_only_briefly_once_it_is_deleted() {
        let config = kube::Config::new("http://127.0.0.1:1".parse().unwrap());
        let mut election = Election::new(&Kube::new(config.try_into().unwrap()), "a");
        let spec = json!({"holderIdentity": "other", "leaseDurationSeconds": i32::MAX});
        let lease: Lease = from_value(json!({"spec": spec})).unwrap();
        for (seconds, lease, is_anothers) in [
            (0, Some(&lease), true),
            (3600, Some(&lease), true),
            (0, None, true),
            (14, None, true),
            (1, None, false),
        ] {
            sleep(Duration::from_secs(seconds)).await;
            assert_eq!(election.is_anothers(lease), is_anothers, "{seconds}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_write_that_queues_past_the_end_of_the_term_is_not_made() {
        for (queued, is_made) in [(ACT_FOR / 2, true), (ACT_FOR * 2, false)] {
            let term = Term::unlimited();
            term.end_at(Instant::now() + ACT_FOR);
            let write = timeout(ACT_FOR * 10, term.guard(sleep(queued)));
            assert_eq!(write.await.is_ok(), is_made);
        }
    }
}
