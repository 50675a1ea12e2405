//! The running operator: a worker for each object and one for the driver, fed by watches and timers.

mod attempts;
mod aws_facts;
mod driver;
mod failures;
mod fleet;
mod http;
mod leader;
pub mod logging;
mod metrics;
mod pass;
mod schedule;
mod storage;
mod subject;
mod timing;
mod view;
mod worker;

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context as _, Result};
use aws_facts::AwsFacts;
use driver::Driver;
use efs_operator_planner::{DriverReport, Settings};
use fleet::Fleet;
use leader::{Election, Term};
pub use metrics::Metrics;
use storage::Storage;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tracing::Instrument;
use worker::Worker;

use crate::aws::Aws;
use crate::k8s::{Kube, Watches};

pub struct Operator {
    pub aws: Aws,
    pub kube: Kube,
    pub metrics: Arc<Metrics>,
    pub settings: Settings,
    pub resync_interval: Duration,
    pub http_address: SocketAddr,
    /// Where the Lease is. `None` acts without one.
    pub lease_namespace: Option<String>,
}

/// What the workers of one term of leadership share.
struct Context {
    operator: Arc<Operator>,
    term: Arc<Term>,
    aws_facts: AwsFacts,
    watches: Watches,
    fleet: Arc<Fleet>,
    driver: Mutex<Arc<DriverReport>>,
}

impl Operator {
    /// Runs until SIGTERM or SIGINT.
    pub async fn run(self) -> Result<()> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let address = self.http_address;
        let listener = TcpListener::bind(address).await.with_context(|| {
            format!("cannot listen on {address}: choose another --http-address")
        })?;
        tracing::info!(
            version = env!("CARGO_PKG_VERSION"),
            cluster = self.settings.cluster_name,
            region = self.settings.region,
            address = %listener.local_addr()?,
            "started"
        );
        tokio::spawn(http::serve(
            listener,
            self.kube.clone(),
            self.metrics.clone(),
        ));

        let operator = Arc::new(self);
        let namespace = operator.lease_namespace.as_deref();
        let mut election = namespace.map(|namespace| Election::new(&operator.kube, namespace));
        let mut tasks = JoinSet::new();
        let outcome = tokio::select! {
            outcome = operator.take_turns(election.as_mut(), &mut tasks) => outcome,
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
        };
        // Every step is safe to cut short, and a successor should not have to wait.
        tasks.shutdown().await;
        if let Some(election) = election {
            election.release().await;
        }
        tracing::info!("stopped");
        outcome
    }

    async fn take_turns(
        self: &Arc<Self>,
        election: Option<&mut Election>,
        tasks: &mut JoinSet<()>,
    ) -> Result<()> {
        let Some(election) = election else {
            return self.lead(Term::unlimited(), tasks).await;
        };
        loop {
            let term = election.win().await;
            tokio::select! {
                outcome = self.lead(term.clone(), tasks) => return outcome,
                () = election.hold(&term) => tasks.shutdown().await,
            }
            self.metrics.set_leader(false);
        }
    }

    /// Ends only if a watch or a worker has panicked outside a pass.
    async fn lead(self: &Arc<Self>, term: Arc<Term>, tasks: &mut JoinSet<()>) -> Result<()> {
        self.metrics.set_leader(true);
        let (fleet, mut arrivals) = Fleet::new(self.resync_interval);
        let (told, woken) = (fleet.clone(), fleet.clone());
        let watches = Watches::start(
            &self.kube,
            &self.settings,
            tasks,
            move |stored| told.notice(stored),
            move |change| woken.wake(change),
        );
        let context = Arc::new(Context {
            operator: self.clone(),
            term,
            aws_facts: AwsFacts::new(self.aws.clone()),
            watches,
            fleet: fleet.clone(),
            driver: Mutex::default(),
        });
        let driver = Worker::new(&context, Driver::new(&context), fleet.driver());
        tasks.spawn(
            driver
                .run(Duration::ZERO)
                .instrument(tracing::error_span!("driver")),
        );

        tasks.spawn(failures::explain_each(context.clone()));

        let mut sweeps = tokio::time::interval(timing::SWEEP_INTERVAL);
        loop {
            tokio::select! {
                Some(arrival) = arrivals.recv() => {
                    let span = tracing::error_span!("reconcile", storage = arrival.name);
                    let storage = Storage::new(&context, arrival.name, arrival.status.as_ref());
                    let worker = Worker::new(&context, storage, arrival.inbox);
                    tasks.spawn(worker.run(arrival.delay).instrument(span));
                }
                Some(ended) = tasks.join_next() => ended.context("a task failed")?,
                _ = sweeps.tick() => context.aws_facts.keep_only(&fleet.aws_reads()),
            }
        }
    }
}
