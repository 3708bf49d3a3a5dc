//! The store under a steady flood. `scripts/bench-history` runs it; see `docs/measurements.md`.
//!
//! Losses and delays are read from the databases over connections of their own, and memory from the kernel.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use super::*;

const JOBS: usize = 1000;
const VERTICES: usize = 10;
/// Each job is sampled eight times a second, for 80,000 records a second.
const ROUND: Duration = Duration::from_millis(125);
/// The delay is watched for every so-manyth job.
const WATCH_EVERY: usize = 50;

fn now() -> Seconds {
    jiff::Timestamp::now().as_duration().as_secs_f64()
}

fn resident_mib() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
}

/// How long each sample of the watched jobs took until a reader could see it.
fn watch(store: &Store, jobs: &[JobKey], is_over: &AtomicBool) -> Vec<Seconds> {
    let mut databases: Vec<_> = store.locations().iter().map(|location| location.open(Access::Read).unwrap()).collect();
    let mut watched: Vec<_> = jobs.iter().step_by(WATCH_EVERY).map(|job| (job, 0)).collect();
    let mut delays = Vec::new();
    loop {
        let is_last_look = is_over.load(Ordering::Acquire);
        for (job, seen) in &mut watched {
            let sql = format!("SELECT DISTINCT at FROM weir_samples WHERE job = {} AND at > {seen}", job.id);
            let mut note = |row: database::Row| {
                let at: i64 = row.get(0)?;
                delays.push(now() - record::seconds(at));
                *seen = at.max(*seen);
                Ok(())
            };
            databases[store.home_of(job)].query(&sql, &mut note).unwrap();
        }
        if is_last_look {
            return delays;
        }
        thread::sleep(Duration::from_millis(200));
    }
}

/// Returns the records offered, and the resident memory in each round.
fn flood(history: &History, jobs: &[JobKey], span: Duration) -> (usize, Vec<f64>) {
    let ids: Vec<String> = (0..VERTICES).map(|number| format!("{number:032x}")).collect();
    let (start, began, mut memory) = (Instant::now(), now(), Vec::new());
    let mut random = fastrand::Rng::with_seed(1);
    for due in (0..).map(|round| ROUND * round).take_while(|due| *due < span) {
        thread::sleep(due.saturating_sub(start.elapsed()));
        for job in jobs {
            let mut entry = Entry::new(job.clone());
            let mut measure = || record::measure(std::array::from_fn(|_| Some(random.f64() * 1000.0)));
            // Dated when it was due, so that a flood that falls behind shows as delay.
            entry.add_samples(began + due.as_secs_f64(), ids.iter().map(|id| (id.as_str(), measure())));
            history.record(entry);
        }
        memory.push(resident_mib());
    }
    (memory.len() * JOBS * VERTICES, memory)
}

#[test]
#[ignore = "benchmark"]
fn holds_80_000_records_a_second() {
    let store = Store::parse(&[std::env::var("WEIR_HISTORY").unwrap()]).unwrap();
    let seconds: u64 = std::env::var("WEIR_BENCH_SECONDS").unwrap().parse().unwrap();
    let total = || -> i64 {
        let rows = |location: &location::Location| {
            location.open(Access::Write).unwrap().integer("SELECT count(*) FROM weir_samples").unwrap().unwrap()
        };
        store.locations().iter().map(rows).sum()
    };
    assert_eq!(total(), 0, "the store must be empty");
    let jobs: Vec<JobKey> = (0..JOBS).map(|number| JobKey::new(&format!("shop/orders-{number}"))).collect();
    let (history, is_over) =
        (History::start(store.clone(), Mandate { asked: ROOMY, is_dry_run: false }).unwrap(), AtomicBool::new(false));
    let ((offered, memory), mut delays) = thread::scope(|scope| {
        let watcher = scope.spawn(|| watch(&store, &jobs, &is_over));
        let flooded = flood(&history, &jobs, Duration::from_secs(seconds));
        thread::sleep(Duration::from_secs(3));
        is_over.store(true, Ordering::Release);
        (flooded, watcher.join().unwrap())
    });
    tokio::runtime::Runtime::new().unwrap().block_on(history.close());

    // A sample that was never seen counts as late.
    delays.resize(offered / VERTICES / WATCH_EVERY, f64::INFINITY);
    delays.sort_by(f64::total_cmp);
    let (lost, slow) = (i64::try_from(offered).unwrap() - total(), delays[delays.len() * 99 / 100]);
    let fifths: Vec<f64> =
        memory.chunks(memory.len() / 5).map(|part| part.iter().copied().fold(0.0, f64::max)).collect();
    println!(
        "{offered} records in {seconds} s, {lost} lost; delay: median {:.2} s, 99% {slow:.2} s, longest {:.2} s; \
         most resident MiB in each fifth of the run: {fifths:.1?}",
        delays[delays.len() / 2],
        delays[delays.len() - 1],
    );
    assert!(lost == 0 && slow <= 3.0 && fifths[4] <= fifths[1] + 16.0, "the store did not hold");
}
