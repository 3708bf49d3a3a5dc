//! What the owner can tell Weir, and what it does after a redeploy.

use serde_json::json;

use super::*;
use crate::engine::{Floor, Memory, Mode, Policy};

#[test]
fn each_way_to_hold_keeps_diagnosing_and_says_what_it_would_do() {
    let auto = Policy { mode: Mode::Auto, ..Policy::default() };
    let cases = [
        (Policy::default(), Reason::RecommendOnly),
        (Policy { paused: true, ..auto.clone() }, Reason::Paused),
        (Policy { frozen_until: Some(Moment(1e10)), ..auto.clone() }, Reason::Frozen),
        (auto.clone(), Reason::OtherAutoscaler),
    ];
    for (policy, reason) in cases {
        let mut sim = Sim::new(simple(steady(700.0), 1), 1);
        sim.policy = policy;
        sim.weir.environment.rival = (reason == Reason::OtherAutoscaler).then(|| reason.because("an HPA scales it"));
        sim.run(2.0 * MINUTE).assert_untouched();
        sim.assert_holds(reason, "Wanted: work 1 -> 10");
        assert_eq!(sim.bottlenecks(), [("work", Cause::Underprovisioned)]);
        (sim.policy, sim.weir.environment.rival) = (auto.clone(), None);
        assert_eq!(sim.run(15.0).sent.len(), 1);
    }
}

#[test]
fn a_scheduled_floor_raises_a_vertex_and_lets_it_go_afterwards() {
    let mut sim = Sim::new(simple(steady(280.0), 4), 1);
    sim.run(MINUTE).policy.floors = vec![Floor { selector: Selector::Name("wo*".into()), min: 8 }];
    assert_eq!(sim.run(HOUR).requests(), [[1, 8]]);
    sim.policy.floors.clear();
    assert_eq!(sim.run(HOUR).flink.sizes, [1, 4]);
}

#[test]
fn a_job_outside_its_bounds_is_brought_inside() {
    let mut sim = Sim::new(Shape::chain([steady(50.0), Stage::new("a", 1, 100.0), Stage::new("b", 9, 100.0)]), 1);
    sim.policy.rules = vec![rule("a", Some(3), None), rule("*", None, Some(4))];
    assert_eq!(sim.run(MINUTE).requests(), [[1, 3, 4]]);
}

#[test]
fn scale_down_can_be_switched_off() {
    let mut sim = Sim::new(simple(steady(70.0), 8), 1);
    sim.policy.scale_down_after = None;
    sim.run(3.0 * HOUR).assert_untouched();
    sim.assert_holds(Reason::ScaleDownDisabled, "switched off");
}

#[test]
fn only_a_job_that_falls_behind_may_pass_the_daily_cap() {
    let mut sim = Sim::new(simple(stepping(70.0, 3.0 * HOUR, 2000.0), 16), 1);
    sim.policy.max_rescales_per_day = 1;
    assert_eq!(sim.run(2.9 * HOUR).requests(), [[1, 8]]);
    sim.assert_holds(Reason::DailyCapReached, "maxRescalesPerDay is 1");
    assert_eq!(sim.run(HOUR).requests(), [[1, 8], [1, 28]]);
}

/// Submitted at 2 and grown to 24. The load then falls a little, so that learning anew would give less.
fn grown() -> Sim {
    let mut sim = Sim::new(simple(stepping(1700.0, 10.0 * MINUTE, 1400.0), 2), 1);
    assert_eq!(sim.run(15.0 * MINUTE).requests(), [[1, 24]]);
    sim
}

fn redeployed(sim: &mut Sim, size: u32) -> &mut Sim {
    let mut shape = sim.flink.shape.clone();
    (shape.0[0].name, shape.0[1].size) = ("new source".into(), size);
    sim.flink.redeploy(shape);
    sim
}

#[test]
fn a_redeploy_at_the_submitted_size_gets_the_old_size_back() {
    let mut sim = grown();
    redeployed(&mut sim, 2).restart_weir();
    assert_eq!(sim.run(10.0 * MINUTE).requests(), [[1, 24], [1, 24]]);
    assert_says(&sim.sent[1].finding, Reason::Restoring, "a redeploy");
    assert!(sim.weir.memory.vertices.keys().eq(["new source", "work"]));
}

#[test]
fn a_redeploy_at_another_size_is_adopted() {
    let mut sim = grown();
    assert_eq!(redeployed(&mut sim, 18).run(10.0 * MINUTE).sent.len(), 1);
    assert_eq!(sim.weir.memory.vertices["work"].submitted, 18);
}

#[test]
fn a_reset_forgets_the_sizes_to_restore_and_happens_once() {
    let mut sim = grown();
    sim.policy.reset = Some("monday".into());
    redeployed(sim.run(MINUTE), 2).run(10.0 * MINUTE);
    assert_says(&sim.sent[1].finding, Reason::ScalingUp, "work 2 -> 20");
    assert_eq!(sim.events.iter().filter(|event| event.reason == Reason::MemoryReset).count(), 1);
}

fn released_memory() -> serde_json::Value {
    include_str!("../../../tests/stored/848e301/memory.json").parse().unwrap()
}

/// The same in the present format.
fn present_memory() -> serde_json::Value {
    include_str!("../../../tests/stored/memory-2.json").parse().unwrap()
}

#[test]
fn a_point_that_cannot_be_read_costs_a_curve_only_that_point() {
    let mut stored = released_memory();
    stored["vertices"]["9c32e3838cee893dbb2fc90ccad79598"]["ceiling"]["cause"] = json!("OfALaterWeir");
    let Memory { vertices, unread, .. } = Memory::from_json(stored).unwrap();
    let curve = &vertices.values().next().unwrap().curve;
    assert_eq!((curve.0.len(), curve.knee(), unread), (3, None, vec!["a point of a curve".into()]));
}

#[test]
fn memory_of_the_first_release_opens_whole() {
    let migrated = Memory::from_json(released_memory()).unwrap();
    assert_eq!((json!(migrated), migrated.unread), (present_memory(), vec![]));
    assert_eq!(json!(Memory::from_json(present_memory()).unwrap()), present_memory());
}

#[test]
fn a_stored_field_that_cannot_be_read_costs_only_itself_and_is_told_once() {
    let vertex = "/vertices/9c32e3838cee893dbb2fc90ccad79598";
    let cases = [
        ("", "backOffs", "/0/why/reason", json!("OfALaterWeir")),
        ("", "intent", "/at", json!("noon")),
        ("", "rescales", "", json!(7)),
        (vertex, "restore", "/size", json!("large")),
    ];
    for (parent, field, within, value) in cases {
        let (mut stored, mut expected) = (present_memory(), present_memory());
        *stored.pointer_mut(&format!("{parent}/{field}{within}")).unwrap() = value;
        expected.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(field).unwrap();
        let mut sim = Sim::new(simple(steady(50.0), 1), 1);
        sim.weir.memory = Memory::from_json(stored).unwrap();
        assert_eq!(json!(sim.weir.memory), expected, "{field}");
        let told: Vec<_> = sim.run(MINUTE).events.iter().filter(|one| one.reason == Reason::MemoryUnreadable).collect();
        assert!(told.len() == 1 && told[0].message.contains(field), "{told:?}");
    }
}

#[test]
fn memory_from_a_newer_weir_or_another_program_is_refused() {
    let error = |json| Memory::from_json(json).unwrap_err().to_string();
    assert!(error(json!({"version": 3})).contains("a newer Weir"));
    assert!(error(json!({"name": "package"})).contains("not Weir's memory"));
}

#[test]
fn a_pause_in_the_middle_of_a_rescale_triggers_no_checkpoint_and_blames_it_for_none() {
    let mut sim = Sim::new(simple(steady(700.0), 1), 1);
    sim.flink.checkpoints.interval = Some(1000.0 * HOUR);
    sim.until_sent(1).policy.paused = true;
    sim.run(HOUR).assert_holds(Reason::Verifying, "waiting for a checkpoint");
    sim.policy.paused = false;
    assert_says(&sim.run(MINUTE).events[0], Reason::RescaleVerified, "work 1 -> 1");
}

#[test]
fn a_job_whose_subtasks_cannot_be_read_is_grown_and_not_shrunk() {
    for (load, size, is_rescaled) in [(100.0, 20, false), (900.0, 4, true)] {
        let mut sim = Sim::new(simple(steady(load), size), 1);
        sim.flink.missing_details = Some(Reason::DetailsMissing.because("the JobManager answers too slowly"));
        assert_eq!(!sim.run(HOUR).sent.is_empty(), is_rescaled, "{:?}", sim.sent);
        assert_eq!(sim.report().finding.reason == Reason::DetailsMissing, !is_rescaled);
    }
}

#[test]
fn an_owner_who_pauses_weir_and_undoes_its_rescales_is_no_rival() {
    let mut sim = Sim::new(simple(steady(600.0), 4), 1);
    for rescales in 1..=3 {
        sim.until_sent(rescales).run(3.0 * MINUTE).policy.paused = true;
        sim.flink.ask_for(&[1, 4]);
        sim.run(2.0 * MINUTE).policy.paused = false;
    }
    assert!(sim.weir.memory.reversals.is_empty() && !sim.reasons.contains(&Reason::OtherAutoscaler));
}

#[test]
fn recommend_mode_tells_of_all_that_would_stop_auto_at_once() {
    let mut sim = Sim::new(simple(steady(100.0), 2), 1);
    (sim.policy.mode, sim.weir.environment.approve_with) = (crate::engine::Mode::Recommend, Some("approve=".into()));
    let holds = |sim: &mut Sim| -> Vec<Reason> {
        sim.run(MINUTE).run_until(|sim| sim.report().assessment.is_some());
        sim.report().holds_in_auto.as_ref().unwrap().iter().map(|why| why.reason).collect()
    };
    assert_eq!(holds(&mut sim), []);
    (sim.policy.rules, sim.policy.paused) = (vec![rule("wrok", Some(1), None)], true);
    (sim.policy.frozen_until, sim.flink.checkpoints.interval) = (Some(sim.flink.now() + HOUR), None);
    sim.weir.environment.rival = Some(Reason::OtherAutoscaler.because("it is on"));
    let all =
        [Reason::RuleMatchesNothing, Reason::Paused, Reason::OtherAutoscaler, Reason::Frozen, Reason::CheckpointingOff];
    assert_eq!(holds(&mut sim), all);
}
