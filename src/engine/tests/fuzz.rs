//! Nonsense in what the engine is told, or remembers, causes no panic and no request out of bounds.

use fastrand::Rng;
use serde_json::{Value, json};

use super::properties::random_job;
use super::*;
use crate::engine::{Counters, Memory};

const MOST: u32 = 9;

/// Flink's replies are read so that every count is in this range.
fn garble(value: &mut f64, random: &mut Rng) {
    if random.u8(..60) == 0 {
        let choices = [0.0, 1e-300, 1.0, *value / 1000.0, *value * 1000.0, *value + 1e6, 9e17];
        *value = choices[random.usize(..choices.len())].min(9e17);
    }
}

fn garble_counters(counters: &mut Counters, random: &mut Rng) {
    let Counters { records_in, records_out, bytes_in, bytes_out, busy, idle, blocked } = counters;
    busy.take_if(|_| random.u8(..100) == 0);
    for value in [records_in, records_out, bytes_in, bytes_out, idle, blocked].into_iter().chain(busy) {
        garble(value, random);
    }
}

fn garble_observation(observation: &mut Observation, random: &mut Rng) {
    let facts = &mut observation.facts;
    if random.u8(..30) == 0 {
        let cluster = &mut facts.cluster;
        [cluster.slots, cluster.free_slots, cluster.task_managers] =
            [(); 3].map(|()| [0, 1, u32::MAX][random.usize(..3)]);
        cluster.elastic = random.bool();
    }
    for latest in facts.checkpoints.iter_mut().flat_map(|checkpoints| &mut checkpoints.latest) {
        for value in [&mut latest.began.0, &mut latest.took, &mut latest.bytes] {
            garble(value, random);
        }
    }
    let Ok(sample) = &mut observation.sample else { return };
    garble(&mut sample.run_started.0, random);
    for vertex in &mut sample.vertices {
        vertex.finished |= random.u8(..200) == 0;
        vertex.totals.iter_mut().for_each(|totals| garble_counters(totals, random));
        for (index, subtask) in vertex.subtasks.iter_mut().flatten().enumerate() {
            garble_counters(&mut subtask.counters, random);
            (subtask.task_manager, subtask.host.collecting) =
                (format!("tm-{}", index % 3).into(), Some(random.f64() * 8.0));
            subtask.startup.iter_mut().for_each(|startup| garble(startup, random));
        }
        if let Some(source) = &mut vertex.source {
            source.partitions = [source.partitions, Some(1), Some(u32::MAX)][random.usize(..20).saturating_sub(17)];
            for value in [&mut source.records, &mut source.backlog, &mut source.clock].into_iter().flatten() {
                garble(value, random);
            }
        }
    }
}

/// As a person with `kubectl edit` might.
fn garble_stored(value: &mut Value, random: &mut Rng) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|field| garble_stored(field, random)),
        Value::Number(_) if random.u8(..20) == 0 => {
            *value = [json!(0), json!(-1), json!(u32::MAX), json!(1e300), json!(1e-300)][random.usize(..5)].clone();
        }
        _ => {}
    }
}

fn check(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let factor = [0.1, 1.0, 5.0][random.usize(..3)];
    let shape = random_job(&mut random, move |time| if time < MINUTE { 1.0 } else { factor });
    let mut sim = Sim::brisk(shape, seed);
    sim.policy.rules = vec![rule("*", None, Some(MOST))];
    let mut forked = random.fork();
    sim.flink.tamper = Box::new(move |observation| garble_observation(observation, &mut forked));
    for _ in 0..30 {
        let decision = sim.run(12.0).report();
        let said = format!("{} {:?} {:?}", decision.finding, decision.warnings, decision.assessment);
        assert!(!said.contains("NaN") && !said.contains("inf"), "seed {seed}: {said}");
        let mut stored = json!(sim.weir.memory);
        assert!(Memory::from_json(stored.clone()).is_ok(), "seed {seed}: {stored}");
        if random.u8(..10) == 0 {
            garble_stored(&mut stored, &mut random);
            sim.weir.memory = Memory::from_json(stored).unwrap_or_default();
        }
    }
    for sent in &sim.sent {
        assert!(sent.to.iter().all(|size| (1..=MOST).contains(size)), "seed {seed}: {sent:?}");
    }
}

#[test]
fn garbled_numbers_cause_no_panic_and_no_request_out_of_bounds() {
    (0..300).for_each(check);
}

#[test]
#[ignore = "long suite"]
fn ten_thousand_garbled_jobs_cause_no_panic_and_no_request_out_of_bounds() {
    (0..10_000).for_each(check);
}
