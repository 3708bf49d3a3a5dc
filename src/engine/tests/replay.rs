//! A recorded run, simulated again.

use super::*;
use crate::analysis::{Comparison, Replay, Tariff};
use crate::engine::Policy;
use crate::learn::Traffic;
use crate::past::Past;

fn recorded(name: &str) -> (Past, Policy) {
    let json = scenario(name);
    let seconds = serde_json::from_str::<serde_json::Value>(&json).unwrap()["benchmark"]["seconds"].as_f64().unwrap();
    let mut sim = Sim::brisk(Shape::from_scenario(&json), 3);
    (sim.flink.tick, sim.past) = (0.25, Some(Past::default()));
    sim.run(seconds);
    (sim.past.unwrap(), sim.policy)
}

fn replay(past: &Past, policy: &Policy, tariff: Option<Tariff>) -> Result<Comparison, String> {
    Replay { past, traffic: &Traffic::default(), policy_at: &|_| policy.clone(), tariff, judged_by: None }.compare()
}

#[test]
fn under_its_own_policy_a_run_takes_the_same_rescales_and_subtasks() {
    for name in ["surge", "fan-out-join", "hot-key", "external-limit", "wobble", "word-count"] {
        let (past, policy) = recorded(name);
        let outcome = replay(&past, &policy, None).unwrap();
        assert_eq!(outcome.replayed.rescales, outcome.recorded.rescales, "{name}: {outcome:#?}");
        let subtasks = outcome.replayed.subtask_hours / outcome.recorded.subtask_hours;
        assert!((0.9..=1.1).contains(&subtasks), "{name}: {outcome:#?}");
    }
}

#[test]
fn another_policy_shows_what_it_would_have_saved_and_cost() {
    let (past, policy) = recorded("surge");
    let never_down = replay(&past, &Policy { scale_down_after: None, ..policy.clone() }, None).unwrap();
    assert_eq!((never_down.recorded.rescales, never_down.replayed.rescales), (2, 1));
    assert!(never_down.replayed.subtask_hours > 1.1 * never_down.recorded.subtask_hours, "{never_down:#?}");

    let capped = replay(&past, &Policy { rules: vec![rule("*", None, Some(2))], ..policy }, None).unwrap();
    assert!(capped.replayed.backlog_seconds > 5.0 * capped.recorded.backlog_seconds, "{capped:#?}");
    assert!(capped.notes.iter().any(|note| note.starts_with("LimitReached")), "{:?}", capped.notes);
}

#[test]
fn rented_slots_buy_time() {
    let (past, policy) = recorded("surge");
    let burst = replay(&past, &policy, Some(Tariff { own_slots: 2, price: 3.0 })).unwrap().burst;
    let [none, .., most] = &burst[..] else { panic!("{burst:?}") };
    assert!(none.rented_slots == 0 && none.cost == 0.0 && most.cost > 0.0, "{burst:#?}");
    assert!(most.tally.behind_seconds < 0.3 * none.tally.behind_seconds, "{burst:#?}");
    assert!(burst.iter().all(|run| run.tally.peak_slots <= 2 + run.rented_slots), "{burst:#?}");
}

#[test]
fn one_sample_is_too_little() {
    let (mut past, policy) = recorded("wobble");
    past.snapshots.truncate(1);
    assert!(replay(&past, &policy, None).unwrap_err().contains("fewer than two samples"));
}

#[test]
fn a_run_whose_looks_came_unevenly_is_rescaled_at_the_same_moments() {
    let mut sim = Sim::brisk(Shape::from_scenario(&scenario("surge")), 3);
    (sim.flink.tick, sim.past) = (0.25, Some(Past::default()));
    // With no checkpoint to wait for, a request leaves at the look that decides it.
    (sim.flink.checkpoints.interval, sim.policy.allow_state_loss) = (None, true);
    while sim.sent.len() < 2 || sim.flink.time < sim.sent[1].at + 60.0 {
        // As on a crowded machine, Weir gets a turn only every few seconds.
        sim.run(0.25);
        (0..12).for_each(|_| sim.flink.advance());
    }
    let past = sim.past.unwrap();
    let replayed = replay(&past, &sim.policy, None).unwrap().rescales;
    assert_eq!(replayed.len(), 2);
    for ((recorded, _), (replayed, note)) in past.notes.iter().filter(|(_, note)| note.is_rescale()).zip(&replayed) {
        assert!((replayed - recorded).abs() <= 0.5, "{} s late: {note:?}", replayed - recorded);
    }
}
