//! The estimators of a restart's downtime, compared on the same real rescales.

use crate::engine::median;
use crate::engine::{RestartModel, TimedRescale, count};
use crate::history::Store;
use crate::learn::Forests;

/// The forest needs so many to begin.
const FIRST: usize = 18;

/// Each estimator sees only the rescales before the one that it is asked about.
#[tokio::test]
#[ignore = "benchmark"]
async fn benchmark_estimators() {
    type Estimator = fn(&[TimedRescale], &TimedRescale) -> f64;
    fn plain(next: &TimedRescale) -> f64 {
        next.circumstances.plain_downtime_seconds
    }
    fn actual(of: &TimedRescale) -> f64 {
        of.actual.downtime_seconds.unwrap()
    }
    let history = std::env::var("WEIR_HISTORY").expect("name the history that scripts/bench-prediction has written");
    let mut rescales = Store::parse(&[history]).unwrap().rescales().await.unwrap();
    rescales.retain(|one| one.actual.downtime_seconds.is_some());
    assert!(rescales.len() > FIRST, "only {} rescales are timed", rescales.len());
    let estimators: [(&str, Estimator); 3] = [
        ("Plain", |_, next| plain(next)),
        ("Plain, times the median of its past errors", |past, next| {
            plain(next) * median(past.iter().map(|one| actual(one) / plain(one)))
        }),
        ("Forest", |past, next| {
            Forests::train(past).downtime(&next.circumstances).map_or(plain(next), |one| one.value)
        }),
    ];
    println!("| Estimator | Rescales | Median error | Mean error |");
    for (name, estimate) in estimators {
        let error = |at: usize| (estimate(&rescales[..at], &rescales[at]) - actual(&rescales[at])).abs();
        let errors: Vec<f64> = (FIRST..rescales.len()).map(error).collect();
        let mean = errors.iter().sum::<f64>() / count(errors.len());
        println!("| {name} | {} | {:.2} s | {mean:.2} s |", errors.len(), median(errors));
    }
}
