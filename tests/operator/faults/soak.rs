//! An hour of surges, falls and network faults.

use std::time::Instant;

use serde_json::json;
use test_support::{Fault, Process, holds_for, secs};

use super::rig::{CALM, Rig, SURGE, kafka};

const FAULTS: [Fault; 7] = [
    Fault::LoseReply,
    Fault::Reset,
    Fault::Oversize,
    Fault::Unavailable,
    Fault::Endless,
    Fault::LoginPage,
    Fault::Truncate,
];

/// In KiB, without the pages of the binary, which the kernel loads and drops as it likes.
fn memory(process: &Process) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.trim().strip_suffix(" kB")?.parse().ok()).unwrap()
}

#[test]
#[ignore = "long suite"]
fn an_hour_of_rescales_and_faults_leaves_memory_flat() {
    let mut rig = Rig::start("soak");
    rig.name_the_broker(kafka());
    rig.autoscaler.change(&json!({"scaleDown": {"after": "30s"}, "maxRescalesPerDay": 1000}));
    let (start, mut readings) = (Instant::now(), Vec::new());
    for fault in FAULTS.into_iter().cycle().take_while(|_| start.elapsed() < secs(3600)) {
        let before = rig.proxy.rescales();
        rig.surge_into(fault, Some(fault));
        holds_for("Weir to outlast the fault", secs(15), || rig.weir.is_running());
        rig.proxy.set(None);
        rig.wait_until_recovered();
        assert_eq!(rig.proxy.rescales(), before + 1, "with {fault:?}");

        rig.job.set_load("orders", CALM);
        rig.job.wait_for("the job to shrink", secs(600), |now| now.parallelism["enrich"] * 100 < SURGE);
        rig.wait_until_recovered();
        readings.push(memory(&rig.weir));
        eprintln!("{:.0?}: {fault:?}, {} rescales, {readings:?} KiB", start.elapsed(), rig.proxy.rescales());
    }
    // By then it has met every fault once, and its allocator has settled.
    let (settled, last) = (readings[FAULTS.len() - 1], readings[readings.len() - 1]);
    assert!(readings.len() >= 2 * FAULTS.len() && last < settled + 2048, "{readings:?}");
    assert_eq!(usize::try_from(rig.job.status().restarts), Ok(rig.proxy.rescales()));
    assert!(rig.job.counted_exactly_once("store"));
}
