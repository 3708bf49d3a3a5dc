//! Prometheus metrics, for the whole process. Their names and labels are public, and listed in docs/alerts.md.

mod jobs;

use std::fmt;
use std::sync::LazyLock;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Counters<const LABELS: usize> = Family<[(&'static str, &'static str); LABELS], Counter>;

#[derive(smart_default::SmartDefault)]
struct Own {
    #[default(Histogram::new([5.0, 10.0, 11.0, 12.5, 15.0, 20.0, 30.0, 60.0]))]
    intervals: Histogram,
    registry: Registry,
    flink_requests: Counters<1>,
    kubernetes_requests: Counters<1>,
    status_writes: Counters<1>,
    deliveries: Counters<2>,
    history_records: Counters<1>,
    history_evictions: Counter,
}

static OWN: LazyLock<Own> = LazyLock::new(|| {
    let mut own = Own::default();
    // A counter that begins with its first event hides that event from rate().
    for outcome in [outcome(true), outcome(false)] {
        drop(own.flink_requests.get_or_create(&[outcome]));
        drop(own.kubernetes_requests.get_or_create(&[outcome]));
        drop(own.status_writes.get_or_create(&[outcome]));
    }
    let registry = &mut own.registry;
    registry.register("weir_build", "Weir's version", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
    registry.register("weir_sample_interval_seconds", "Time from one look at a job to the next", own.intervals.clone());
    registry.register("weir_flink_requests", "Requests to JobManagers", own.flink_requests.clone());
    registry.register("weir_kubernetes_requests", "Requests to the API server", own.kubernetes_requests.clone());
    registry.register("weir_status_writes", "Writes to a FlinkAutoscaler's status", own.status_writes.clone());
    registry.register("weir_alert_deliveries", "Attempts to push an alert", own.deliveries.clone());
    registry.register("weir_history_records", "Records for the history", own.history_records.clone());
    registry.register(
        "weir_history_evictions",
        "Times that a full history gave up records",
        own.history_evictions.clone(),
    );
    registry.register_collector(Box::new(jobs::AllJobs));
    own
});

fn outcome(is_ok: bool) -> (&'static str, &'static str) {
    ("outcome", if is_ok { "ok" } else { "error" })
}

pub fn count_flink_request(is_ok: bool) {
    OWN.flink_requests.get_or_create(&[outcome(is_ok)]).inc();
}

pub fn count_kubernetes_request(is_ok: bool) {
    OWN.kubernetes_requests.get_or_create(&[outcome(is_ok)]).inc();
}

pub fn count_history_eviction() {
    OWN.history_evictions.inc();
}

pub fn count_status_write(is_ok: bool) {
    OWN.status_writes.get_or_create(&[outcome(is_ok)]).inc();
}

pub fn begin_deliveries(receiver: &'static str) {
    for is_ok in [true, false] {
        drop(OWN.deliveries.get_or_create(&[("receiver", receiver), outcome(is_ok)]));
    }
}

pub fn count_delivery(receiver: &'static str, is_ok: bool) {
    OWN.deliveries.get_or_create(&[("receiver", receiver), outcome(is_ok)]).inc();
}

pub fn count_history_records(are_stored: bool, records: usize) {
    let outcome = ("outcome", if are_stored { "stored" } else { "dropped" });
    OWN.history_records.get_or_create(&[outcome]).inc_by(records as u64);
}

pub fn note_interval(seconds: f64) {
    OWN.intervals.observe(seconds);
}

pub fn encode(text: &mut impl fmt::Write) -> fmt::Result {
    prometheus_client::encoding::text::encode(text, &OWN.registry)
}
