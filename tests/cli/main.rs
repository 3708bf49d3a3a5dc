//! The command line against stand-in servers: bad input, and replies that real Flink cannot be made to give.
#![cfg(test)]

mod shop;

mod access;
mod alerts;
mod autoscale;
mod baseline;
mod bed;
mod broker;
mod diagnose;
mod diagnose_json;
mod exceptions;
mod fuzz;
mod history;
mod history_faults;
mod history_kept;
mod intent;
mod limits;
mod namesakes;
mod pages;
mod pictures;
mod scan;
mod secrets;
mod stored;
mod usage;
mod validate;
mod wrong_server;

use test_support::Finished;

/// The command ended with `code`, printed no result, and gave a message with all of `words`.
#[track_caller]
fn assert_refused(finished: &Finished, code: i32, words: &[&str]) {
    assert_eq!((finished.code, finished.stdout.as_str()), (Some(code), ""), "{finished:#?}");
    assert!(words.iter().all(|word| finished.stderr.contains(word)), "expected {words:?} in: {}", finished.stderr);
}
