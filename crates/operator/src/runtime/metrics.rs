//! The Prometheus metrics. Every label is an object's name or comes from a fixed set.

use std::time::Duration;

use efs_operator_crd::{EfsStorageStatus, Warning};
use efs_operator_planner::StorageOutcome;
use efs_operator_planner::model::{Fault, FaultKind, Step};
use efs_operator_planner::status::WarningReason;
use efs_operator_planner::status::progress::{is_ready, is_stalled};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use strum::IntoEnumIterator;

use crate::aws::Call;

type ByStorage = Family<[(&'static str, String); 1], Gauge>;
type Counters<const LABELS: usize> = Family<[(&'static str, &'static str); LABELS], Counter>;

pub struct Metrics {
    registry: Registry,
    ready: ByStorage,
    stalled: ByStorage,
    warnings: Family<[(&'static str, String); 2], Gauge>,
    size: ByStorage,
    access_points: ByStorage,
    last_replication: ByStorage,
    duration: Histogram,
    errors: Counters<1>,
    aws_calls: Counters<3>,
    repairs: Counters<1>,
    provisioned: Counter,
    reclaimed: Counter,
    stuck: Family<[(&'static str, &'static str); 2], Gauge>,
    leader: Gauge,
}

impl Default for Metrics {
    #[rustfmt::skip]
    fn default() -> Self {
        let mut registry = Registry::with_prefix("efs_operator");
        let r = &mut registry;
        let duration = Histogram::new(exponential_buckets(0.01, 2.0, 15));
        r.register("reconcile_duration_seconds", "How long each pass took", duration.clone());
        Self {
            ready: add(r, "storage_ready", "Whether the object is Ready"),
            stalled: add(r, "storage_stalled", "Whether the object needs a person to act"),
            warnings: add(r, "storage_warning", "1 for each warning that the object has"),
            size: add(r, "file_system_size_bytes", "The file system's size, as EFS meters it"),
            access_points: add(r, "access_points", "The file system's access points"),
            last_replication: add(r, "last_replication_timestamp_seconds", "When the replica was last current"),
            duration,
            errors: add(r, "reconcile_errors", "Reads, steps and passes that failed"),
            aws_calls: add(r, "aws_calls", "Requests to AWS, pages and retries included"),
            repairs: add(r, "drift_repaired", "Steps that were needed although all had been well"),
            provisioned: add(r, "volumes_provisioned", "Volumes that the operator made for claims"),
            reclaimed: add(r, "volumes_reclaimed", "Those that it deleted after their claims"),
            stuck: add(r, "provisioning_stuck", "Claims that it cannot serve, and volumes that it cannot delete"),
            leader: add(r, "leader", "Whether this replica is the one that acts"),
            registry,
        }
    }
}

fn add<M: Metric + Default + Clone>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn count_call(&self, call: &Call) {
        let labels = [
            // Prometheus gives each target a label `service` of its own.
            ("aws_service", call.service),
            ("operation", call.operation),
            ("outcome", call.fault.map_or("success", label)),
        ];
        self.aws_calls.get_or_create(&labels).inc();
    }

    pub fn encode(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::prometheus_text::encode(&mut text, &self.registry);
        text
    }

    /// Only the leader knows how the objects stand.
    pub fn set_leader(&self, leads: bool) {
        self.by_storage().into_iter().for_each(Family::clear);
        self.warnings.clear();
        self.leader.set(leads.into());
    }

    pub fn set_health(&self, storage: &str, status: Option<&EfsStorageStatus>) {
        self.ready
            .get_or_create(&of(storage))
            .set(is_ready(status).into());
        self.stalled
            .get_or_create(&of(storage))
            .set(is_stalled(status).into());
        self.set_warnings(storage, status.map_or(&[], |it| &it.warnings));
    }

    fn set_warnings(&self, storage: &str, warnings: &[Warning]) {
        for reason in WarningReason::iter().map(<&str>::from) {
            let labels = [
                ("storage", storage.to_owned()),
                ("reason", reason.to_owned()),
            ];
            match warnings.iter().any(|it| it.reason == reason) {
                true => _ = self.warnings.get_or_create(&labels).set(1),
                false => _ = self.warnings.remove(&labels),
            }
        }
    }

    pub fn set_usage(&self, storage: &str, outcome: &StorageOutcome) {
        let set = |family: &ByStorage, value: Option<i64>| match value {
            Some(value) => _ = family.get_or_create(&of(storage)).set(value),
            None => _ = family.remove(&of(storage)),
        };
        set(
            &self.size,
            outcome.size_bytes.and_then(|n| n.try_into().ok()),
        );
        set(
            &self.access_points,
            outcome.access_points.and_then(|n| n.try_into().ok()),
        );
        set(
            &self.last_replication,
            outcome.last_replicated.map(|it| it.as_second()),
        );
    }

    pub fn forget(&self, storage: &str) {
        for family in self.by_storage() {
            family.remove(&of(storage));
        }
        self.set_warnings(storage, &[]);
    }

    pub fn time_pass(&self, time: Duration) {
        self.duration.observe(time.as_secs_f64());
    }

    /// An outdated request is a routine race, not an error.
    pub fn count_fault(&self, fault: &Fault) {
        if fault.kind != FaultKind::Outdated {
            self.count_error(label(fault.kind));
        }
    }

    pub fn count_error(&self, kind: &'static str) {
        self.errors.get_or_create(&[("kind", kind)]).inc();
    }

    pub fn count_repair(&self, step: &Step) {
        self.repairs.get_or_create(&[("step", step.name())]).inc();
    }

    pub fn count_provisioned(&self) {
        self.provisioned.inc();
    }

    pub fn count_reclaimed(&self) {
        self.reclaimed.inc();
    }

    /// It counts until the result is dropped.
    pub fn count_stuck(&self, kind: &'static str, reason: &'static str) -> Stuck {
        let gauge = (self
            .stuck
            .get_or_create(&[("kind", kind), ("reason", reason)]))
        .clone();
        gauge.inc();
        Stuck(gauge)
    }

    fn by_storage(&self) -> [&ByStorage; 5] {
        [
            &self.ready,
            &self.stalled,
            &self.size,
            &self.access_points,
            &self.last_replication,
        ]
    }
}

pub struct Stuck(Gauge);

impl Drop for Stuck {
    fn drop(&mut self) {
        self.0.dec();
    }
}

fn of(storage: &str) -> [(&'static str, String); 1] {
    [("storage", storage.to_owned())]
}

fn label(kind: FaultKind) -> &'static str {
    match kind {
        FaultKind::Throttled => "throttled",
        FaultKind::Unavailable | FaultKind::Unread => "unavailable",
        FaultKind::Outdated => "outdated",
        FaultKind::Denied => "denied",
        FaultKind::Credentials => "credentials",
        FaultKind::Quota => "quota",
        FaultKind::Refused => "refused",
    }
}
