//! What any operator's process needs: signals, probes, metrics, a log and one leader.

mod http;
mod leadership;
pub mod logging;
mod metrics;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use leadership::Election;
pub use leadership::Term;
pub use metrics::{Metrics, Stuck};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::k8s::Kube;

pub struct Runtime {
    pub kube: Kube,
    pub metrics: Arc<Metrics>,
    pub http_address: SocketAddr,
    /// Where the Lease is. `None` acts without one.
    pub lease_namespace: Option<String>,
}

impl Runtime {
    /// Runs `lead` for each term of leadership, until SIGTERM or SIGINT. `started` gets the address.
    pub async fn run(
        &self,
        started: impl FnOnce(SocketAddr),
        lead: impl AsyncFn(Arc<Term>) -> Result<()>,
    ) -> Result<()> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let address = self.http_address;
        let listener = TcpListener::bind(address).await.with_context(|| {
            format!("cannot listen on {address}: choose another --http-address")
        })?;
        started(listener.local_addr()?);
        tokio::spawn(http::serve(
            listener,
            self.kube.clone(),
            self.metrics.clone(),
        ));

        let namespace = self.lease_namespace.as_deref();
        let mut election = namespace.map(|namespace| Election::new(&self.kube, namespace));
        // Every step is safe to cut short, and a successor should not have to wait.
        let outcome = tokio::select! {
            outcome = self.run_with_election(election.as_mut(), lead) => outcome,
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
        };
        if let Some(election) = election {
            election.release().await;
        }
        tracing::info!("stopped");
        outcome
    }

    async fn run_with_election(
        &self,
        election: Option<&mut Election>,
        lead: impl AsyncFn(Arc<Term>) -> Result<()>,
    ) -> Result<()> {
        let Some(election) = election else {
            self.metrics.set_leader(true);
            return lead(Term::unlimited()).await;
        };
        loop {
            let term = election.win().await;
            self.metrics.set_leader(true);
            tokio::select! {
                outcome = lead(term.clone()) => return outcome,
                () = election.hold(&term) => self.metrics.set_leader(false),
            }
        }
    }
}
