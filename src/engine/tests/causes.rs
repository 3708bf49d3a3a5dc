//! Why a bottleneck is slow, and what the planner makes of that.

use std::cell::RefCell;
use std::rc::Rc;

use super::*;
use crate::engine::{Bottleneck, Buffers, Host, Mode, Ship, Skew};

/// What is wrong with `tm-0`, the first of three TaskManagers over which the subtasks are dealt in turn.
#[derive(Clone, Copy, Default)]
struct Trouble {
    /// The share of the time that it collects garbage.
    collecting: f64,
    cpu_load: f64,
    /// How many times less busy the subtasks of `work` are elsewhere, for the same records.
    slowdown: Option<f64>,
}

/// Returns a handle by which a test changes the trouble.
fn place(sim: &mut Sim, trouble: Trouble) -> Rc<RefCell<Trouble>> {
    let (shared, mut collected) = (Rc::new(RefCell::new(trouble)), (0.0, None));
    let handle = Rc::clone(&shared);
    sim.flink.tamper = on_samples(move |sample| {
        let trouble = *shared.borrow();
        collected =
            (collected.0 + trouble.collecting * (sample.at - collected.1.unwrap_or(sample.at)), Some(sample.at));
        let work = &mut sample.vertices[1];
        for (index, subtask) in work.subtasks.iter_mut().flatten().enumerate() {
            subtask.task_manager = format!("tm-{}", index % 3).into();
            if index % 3 == 0 {
                subtask.host = Host { collecting: Some(collected.0), cpu_load: Some(trouble.cpu_load) };
                continue;
            }
            subtask.host = Host { collecting: Some(0.0), cpu_load: Some(0.1) };
            let freed = subtask.counters.busy.unwrap() * (1.0 - 1.0 / trouble.slowdown.unwrap_or(1.0));
            for counters in [&mut subtask.counters, work.totals.as_mut().unwrap()] {
                (counters.busy, counters.idle) = (counters.busy.map(|busy| busy - freed), counters.idle + freed);
            }
        }
    });
    handle
}

fn reading(source: Stage, work: Stage, ship: Ship) -> Sim {
    Sim::new(Shape::chain([source, work.reading(0, ship)]), 1)
}

fn found(sim: &mut Sim) -> Bottleneck {
    sim.policy.mode = Mode::Recommend;
    sim.run(MINUTE).report().assessment.as_ref().unwrap().bottlenecks[0].clone()
}

#[test]
fn garbage_collection_under_unchanged_arrivals_is_named_and_held() {
    let mut sim = Sim::new(simple(steady(60.0), 1), 1);
    let trouble = place(&mut sim, Trouble::default());
    sim.run(10.0 * MINUTE);
    trouble.borrow_mut().collecting = 0.6;
    sim.flink.shape.0[1].capacity = 40.0;
    sim.flink.redeploy(sim.flink.shape.clone());
    assert_eq!(sim.run(2.0 * HOUR).bottlenecks(), [("work", Cause::GarbageCollection)]);
    sim.assert_holds(Reason::TaskManagerAiling, "TaskManager tm-0 spends 60% of its time on garbage collection");
    sim.assert_untouched();
}

/// Alters each sample further, after [`place`] has.
fn then_alter(sim: &mut Sim, alter: impl FnMut(&mut Sample) + 'static) {
    let (mut first, mut second) = (std::mem::replace(&mut sim.flink.tamper, on_samples(|_| {})), on_samples(alter));
    sim.flink.tamper = Box::new(move |observation| {
        first(observation);
        second(observation);
    });
}

/// Makes `work` rest with empty input buffers in every `every`th sample, as when a barrier is stuck. `output` is how full
/// the source's buffers are.
fn stall(sim: &mut Sim, every: usize, output: f64) {
    let (mut samples, mut last, mut rested) = (0, None, 0.0);
    then_alter(sim, move |sample| {
        samples += 1;
        let span = sample.at - last.replace(sample.at).unwrap_or(sample.at);
        let is_stalled = samples % every == 0;
        rested += if is_stalled { 0.55 * span } else { 0.0 };
        sample.vertices[0].buffers = Some(Buffers { input: 0.0, output });
        let work = &mut sample.vertices[1];
        work.buffers = Some(Buffers { input: if is_stalled { 0.0 } else { 1.0 }, output: 0.0 });
        for subtask in work.subtasks.iter_mut().flatten() {
            for counters in [&mut subtask.counters, work.totals.as_mut().unwrap()] {
                (counters.busy, counters.idle) = (counters.busy.map(|busy| busy - rested), counters.idle + rested);
            }
        }
    });
}

#[test]
fn an_ailing_task_manager_holds_its_vertex_through_samples_that_look_like_the_network_or_like_nothing() {
    for output in [1.0, 0.5] {
        let mut sim = Sim::new(simple(steady(60.0), 1), 1);
        let trouble = place(&mut sim, Trouble::default());
        trouble.borrow_mut().collecting = 0.6;
        sim.flink.shape.0[1].capacity = 40.0;
        sim.flink.redeploy(sim.flink.shape.clone());
        stall(sim.run(2.0 * MINUTE), 3, output);
        sim.run(HOUR).assert_untouched();
        assert!(!sim.reasons.contains(&Reason::CatchingUp), "{:?}", sim.reasons);
    }
}

#[test]
fn garbage_collection_that_a_surge_brought_on_is_not_blamed() {
    let mut sim = Sim::new(simple(stepping(50.0, 10.0 * MINUTE, 180.0), 1), 1);
    let trouble = place(&mut sim, Trouble { collecting: 0.2, ..Trouble::default() });
    sim.run(10.0 * MINUTE);
    trouble.borrow_mut().collecting = 0.55;
    assert_eq!(found(&mut sim).cause, Cause::Underprovisioned);
}

#[test]
fn garbage_collection_too_small_to_explain_the_overload_is_not_blamed() {
    for (collecting, arriving) in [(0.15, 110.0), (0.35, 500.0)] {
        let mut sim = Sim::new(simple(steady(arriving), 1), 1);
        place(&mut sim, Trouble { collecting, ..Trouble::default() });
        assert_eq!(found(&mut sim).cause, Cause::Underprovisioned);
    }
}

#[test]
fn a_hot_key_is_blamed_and_not_the_garbage_that_its_subtask_makes() {
    let mut sim = reading(steady(400.0), Stage { hot_share: 0.5, ..Stage::new("work", 6, 100.0) }, Ship::Hash);
    place(&mut sim, Trouble { collecting: 0.6, ..Trouble::default() });
    let hot = found(&mut sim);
    let straggler = hot.straggler.as_ref().unwrap();
    assert_eq!((hot.cause, hot.skew), (Cause::Skew, Some(Skew::HotKey)));
    assert_eq!((straggler.subtask, straggler.task_manager.as_str()), (0, "tm-0"));
    assert!((6.0..8.0).contains(&straggler.ratio), "{straggler:?}");
}

#[test]
fn a_thrashing_task_manager_is_blamed_though_its_subtask_reads_the_most() {
    let mut sim = reading(steady(250.0), Stage { hot_share: 0.5, ..Stage::new("work", 3, 100.0) }, Ship::Hash);
    place(&mut sim, Trouble { collecting: 0.6, slowdown: Some(2.0), ..Trouble::default() });
    assert_eq!(found(&mut sim).cause, Cause::GarbageCollection);
}

#[test]
fn a_straggler_that_rests_while_the_job_stalls_is_still_its_bottleneck() {
    let mut sim = reading(steady(400.0), Stage { hot_share: 0.5, ..Stage::new("work", 6, 100.0) }, Ship::Hash);
    sim.flink.tamper = on_samples(|sample| {
        let work = &mut sample.vertices[1];
        let subtasks = work.subtasks.iter_mut().flatten().map(|subtask| &mut subtask.counters);
        for counters in subtasks.chain(&mut work.totals) {
            let stalled = 0.3 * counters.busy.unwrap();
            (counters.busy, counters.idle) = (counters.busy.map(|busy| busy - stalled), counters.idle + stalled);
        }
    });
    assert_eq!(found(&mut sim).skew, Some(Skew::HotKey));
}

#[test]
fn uneven_key_groups_are_skew_that_one_rescale_mends() {
    let uneven = || reading(steady(520.0), Stage { key_groups: 8, ..Stage::new("work", 6, 100.0) }, Ship::Hash);
    let found = found(&mut uneven());
    assert_eq!((found.cause, found.skew), (Cause::Skew, Some(Skew::UnevenKeyGroups)));
    assert!(found.evidence.contains("2 of 8 key groups"), "{}", found.evidence);
    let mut sim = uneven();
    assert_eq!(sim.run(HOUR).requests(), [[1, 8]]);
    assert_eq!(sim.bottlenecks(), []);
}

#[test]
fn a_slow_host_is_named_and_gets_time_to_recover_before_its_vertex_grows() {
    let mut sim = reading(steady(900.0), Stage::new("work", 6, 100.0), Ship::Hash);
    place(&mut sim, Trouble { slowdown: Some(3.0), ..Trouble::default() });
    assert_eq!(sim.run(8.0 * MINUTE).bottlenecks(), [("work", Cause::SlowHost)]);
    sim.assert_holds(Reason::TaskManagerAiling, "3.0 times as long on TaskManager tm-0");
    sim.assert_untouched();
    assert!(sim.run(5.0 * MINUTE).sent[0].to[1] > 6);
}

#[test]
fn stalls_do_not_prolong_the_wait_for_a_slow_host() {
    let mut sim = reading(steady(900.0), Stage::new("work", 6, 100.0), Ship::Even);
    place(&mut sim, Trouble { slowdown: Some(3.0), ..Trouble::default() });
    stall(sim.run(MINUTE), 6, 0.5);
    sim.run(7.0 * MINUTE).assert_untouched();
    assert!(sim.run(5.0 * MINUTE).sent[0].to[1] > 6);
}

#[test]
fn a_slow_host_stays_to_blame_while_alignment_stalls_the_sound_subtasks() {
    let mut sim = reading(steady(900.0), Stage::new("work", 6, 100.0), Ship::Even);
    place(&mut sim, Trouble { slowdown: Some(3.0), ..Trouble::default() });
    let mut frozen = [None; 6];
    then_alter(sim.run(3.0 * MINUTE), move |sample| {
        let work = &mut sample.vertices[1];
        for (index, subtask) in work.subtasks.iter_mut().flatten().enumerate().filter(|(index, _)| index % 3 != 0) {
            let unread = subtask.counters.records_in - *frozen[index].get_or_insert(subtask.counters.records_in);
            subtask.counters.records_in -= unread;
            work.totals.as_mut().unwrap().records_in -= unread;
        }
    });
    assert_eq!(sim.run(35.0).bottlenecks(), [("work", Cause::SlowHost)]);
    sim.assert_untouched();
}

#[test]
fn one_slow_subtask_with_keys_of_its_own_could_also_be_skew() {
    for (ship, could_also_be) in [(Ship::Hash, Some(Cause::Skew)), (Ship::Even, None)] {
        let mut sim = reading(steady(450.0), Stage::new("work", 3, 100.0), ship);
        place(&mut sim, Trouble { slowdown: Some(3.0), ..Trouble::default() });
        let found = found(&mut sim);
        assert_eq!((found.cause, found.could_also_be), (Cause::SlowHost, could_also_be));
    }
}

#[test]
fn a_task_manager_whose_own_subtasks_use_its_cores_up_is_no_slow_host() {
    let mut sim = reading(steady(900.0), Stage::new("work", 6, 100.0), Ship::Even);
    place(&mut sim, Trouble { slowdown: Some(3.0), cpu_load: 0.97, ..Trouble::default() });
    assert_eq!(found(&mut sim).cause, Cause::Underprovisioned);
}

#[test]
fn a_healthy_job_shows_what_saturates_next_and_ranks_its_critical_path_higher() {
    let stage = |name, capacity, parent| Stage::new(name, 1, capacity).reading(parent, Ship::Even);
    let shape = [steady(100.0), stage("main", 250.0, 0), stage("tight", 160.0, 1), stage("side", 250.0, 0)];
    let mut sim = Sim::new(Shape::chain(shape), 1);
    let assessment = sim.run(5.0 * MINUTE).report().assessment.clone().unwrap();
    assert!(assessment.outlook().unwrap().starts_with("tight saturates next, at about 160 "), "{assessment:#?}");
    let score = |name| assessment.vertices.iter().find(|vertex| vertex.name == name).unwrap().score.unwrap();
    assert!(score("tight") > score("main") && score("main") > 2.0 * score("side"), "{assessment:#?}");
}
