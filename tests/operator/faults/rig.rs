//! A job that keeps up, Weir in charge of it through a proxy, and what must hold after any fault.

use std::sync::LazyLock;

use serde_json::{Value, json};
use test_support::{Fault, Job, Kafka, Process, Proxy, holds_for, secs, wait_until};

use crate::install::{Autoscaler, Namespace, SOON, condition, entry, flink};

pub const CALM: u32 = 50;
pub const SURGE: u32 = 300;

/// One subtask of `enrich` takes 100 records/s, and one of `store` 200.
pub fn orders(name: &str) -> Value {
    json!({"name": name, "checkpointSeconds": 3, "vertices": [
        {"name": "orders", "costMs": 0.2, "source": {"load": [[0, CALM]]}},
        {"name": "enrich", "costMs": 10, "inputs": {"orders": "REBALANCE"}},
        {"name": "store", "costMs": 5, "inputs": {"enrich": "HASH"}},
    ]})
}

pub fn kafka() -> &'static Kafka {
    static SHARED: LazyLock<Kafka> = LazyLock::new(Kafka::start);
    &SHARED
}

/// The same job, reading a topic of its name on the consumer's defaults.
pub fn orders_on(kafka: &Kafka, name: &str) -> Value {
    let mut description = orders(name);
    description["vertices"][0]["source"] =
        json!({"type": "KAFKA", "broker": kafka.address, "topics": {name: vec![1; 6]}, "load": [[0, CALM]]});
    description
}

pub struct Rig<'a> {
    pub weir: Process,
    pub autoscaler: Autoscaler<'a>,
    pub namespace: Namespace<'a>,
    pub proxy: Proxy,
    pub job: Job,
}

impl<'a> Rig<'a> {
    pub fn start(name: &'a str) -> Self {
        Self::of(Namespace::with_weir(name, &json!({})), flink().submit(&orders_on(kafka(), name)))
    }

    /// With the test job's own source, which needs no broker.
    pub fn paced(name: &'a str) -> Self {
        Self::of(Namespace::with_weir(name, &json!({})), flink().submit(&orders(name)))
    }

    pub fn of(namespace: Namespace<'a>, job: Job) -> Self {
        let proxy = Proxy::before(&job.flink.url);
        let autoscaler = namespace.autoscaler("orders", &spec(&proxy, &job));
        let rig = Self { weir: namespace.start_weir(), autoscaler, namespace, proxy, job };
        rig.autoscaler.wait_for_state("KeepingUp");
        rig
    }

    /// From now on Weir asks this broker for the backlog.
    pub fn name_the_broker(&self, kafka: &Kafka) {
        self.autoscaler.change(&json!({"target": {"kafka": {"bootstrapServers": kafka.address}}}));
    }

    /// Raises the load, and returns once Weir's request has met `fault`. All later ones meet `afterwards`.
    pub fn surge_into(&self, fault: Fault, afterwards: Option<Fault>) {
        self.proxy.await_put(fault, afterwards);
        self.job.set_load("orders", SURGE);
        wait_until("Weir's request", SOON, || self.proxy.has_met_put());
    }

    /// Raises the load, and returns once the job runs at its new sizes, before Weir has judged them.
    pub fn surge_until_applied(&self) {
        self.job.set_load("orders", SURGE);
        self.job.wait_for("the rescale", SOON, |now| now.restarts > 0);
    }

    pub fn kill_and_replace_weir(&mut self) {
        self.weir.signal("KILL");
        self.weir = self.namespace.start_weir();
    }

    /// The job has caught up, and status says so with the sizes that really run.
    #[track_caller]
    pub fn wait_until_recovered(&self) {
        let is_calm = |status: &Value| {
            ["Bottleneck", "Rescaling", "Degraded"].iter().all(|kind| condition(status, kind)["status"] == "False")
        };
        wait_until("the job to catch up, and status to tell the truth", secs(400), || {
            let (now, status) = (self.job.status(), self.autoscaler.status());
            let is_true = |vertex: &Value| {
                entry(&status["vertices"], "id", vertex["id"].as_str().unwrap())["parallelism"] == vertex["parallelism"]
            };
            f64::from(now.backlog) < 2.0 * now.rate
                && is_calm(&status)
                && self.job.get("")["vertices"].as_array().unwrap().iter().all(is_true)
        });
    }

    /// Weir recovers unaided, Flink has got just this many requests, resends included, and the job has kept its state.
    #[track_caller]
    pub fn assert_recovers_with(&mut self, rescales: usize) {
        self.wait_until_recovered();
        holds_for(&format!("{rescales} rescales in all"), secs(12), || self.proxy.rescales() == rescales);
        assert!(self.weir.is_running() && self.job.counted_exactly_once("store"));
    }
}

/// A fault builds a backlog, and `catchUpWithin` leaves room for it, so that one rescale is the right number.
pub fn spec(proxy: &Proxy, job: &Job) -> Value {
    json!({"target": {"url": proxy.url, "job": job.name}, "mode": "Auto", "catchUpWithin": "4m", "targetUtilizationPercent": 40})
}
