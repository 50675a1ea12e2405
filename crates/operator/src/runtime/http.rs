//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use efs_operator_planner::model::FaultKind;
use kube::api::ListParams;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::metrics::Metrics;
use crate::k8s::{Kube, StoredStorage, is_not_found};

const METRICS_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
const CHECK_WHILE_READY: Duration = Duration::from_secs(10);
const CHECK_WHILE_NOT_READY: Duration = Duration::from_secs(2);

/// Why the operator is not ready, if it is not.
type Obstacle = Option<String>;

pub async fn serve(listener: TcpListener, kube: Kube, metrics: Arc<Metrics>) {
    let (sender, obstacle) = watch::channel(Some("starting".to_owned()));
    let readiness = async move || match obstacle.borrow().as_deref() {
        None => (StatusCode::OK, "ok\n".to_owned()),
        Some(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
    };
    let exposition = async move || ([(header::CONTENT_TYPE, METRICS_TYPE)], metrics.encode());
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(exposition));
    tokio::spawn(check_readiness(kube, sender));
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!("cannot serve probes and metrics: {error}");
    }
}

/// Ready means able to list the objects, which a standby is too. AWS does not count: its faults are
/// for the objects to report.
async fn check_readiness(kube: Kube, obstacle: watch::Sender<Obstacle>) {
    let api = kube.raw(&kube.all::<StoredStorage>());
    let one = ListParams::default().limit(1);
    loop {
        let before = obstacle.borrow().clone();
        let found = match kube.request("list efsstorages", api.list(&one)).await {
            Ok(_) => None,
            Err(fault) if is_not_found(&fault) => Some(
                "the CRD is not installed: run `efs-operator crd | kubectl apply --server-side -f -`"
                    .to_owned(),
            ),
            Err(fault) => match fault.kind {
                FaultKind::Unavailable | FaultKind::Throttled if before.is_none() => None,
                _ => Some(fault.to_string()),
            },
        };
        if let Some(why) = found.as_ref().filter(|_| found != before) {
            tracing::warn!("not ready: {why}");
        }
        let pause = found
            .as_ref()
            .map_or(CHECK_WHILE_READY, |_| CHECK_WHILE_NOT_READY);
        obstacle.send_replace(found);
        tokio::time::sleep(pause).await;
    }
}
