//! Rules and floors that do not fit the job are said when they are applied, and cost no rescale that is needed.

use super::{DAY, MINUTE, rule, simple, steady, vouch};
use crate::control::Flink;
use crate::engine::{ComingFloor, Floor, Reason, Rule, Selector};
use crate::sim::{Shape, Sim, Stage};

/// Flink calls the vertices behind the source by these names. Each needs 5 subtasks.
fn with_vertices(names: &[&str]) -> Sim {
    let stage =
        |(at, name): (usize, &&str)| Stage { operator: Some((*name).into()), ..Stage::new(&at.to_string(), 1, 100.0) };
    Sim::new(Shape::chain([steady(330.0)].into_iter().chain(names.iter().enumerate().map(stage))), 1)
}

#[test]
fn a_rule_finds_its_operator_in_a_chain_unless_a_vertex_has_that_name() {
    let cases: [(&[&str], &[u32]); 4] = [
        (&["enrich -> validate"], &[1, 2]),
        (&["parse -> (Sink: audit, enrich -> store)"], &[1, 2]),
        (&["[vertex-1]enrich"], &[1, 2]),
        (&["enrich -> validate", "enrich"], &[1, 3, 2]),
    ];
    for (names, sizes) in cases {
        let mut sim = with_vertices(names);
        sim.policy.rules = vec![rule("enrich", None, Some(2))];
        assert_eq!(sim.until_sent(1).requests(), [sizes], "{names:?}");
    }
}

#[test]
fn vouching_for_an_operator_does_not_vouch_for_what_is_chained_to_it() {
    let mut sim = with_vertices(&["enrich -> IcebergFilesCommitter"]);
    sim.policy.rules = vec![vouch("enrich")];
    sim.run(10.0 * MINUTE).assert_untouched();

    let mut sim = with_vertices(&["enrich -> validate"]);
    sim.policy.rules = vec![Rule { scalable: Some(false), ..vouch("validate") }];
    sim.run(10.0 * MINUTE).assert_untouched();
}

#[test]
fn a_rule_behind_one_that_takes_all_its_vertices_is_reported() {
    let mut sim = Sim::new(simple(steady(50.0), 1), 1);
    sim.policy.rules = vec![rule("*", Some(1), None), rule("work", None, Some(2))];
    sim.run(MINUTE).assert_warns(Reason::RuleNeverApplies, "\"work\" never applies, because the rule for \"*\"");
    sim.policy.rules.reverse();
    assert_eq!(sim.run(MINUTE).report().trouble(), None);
}

#[test]
fn a_floor_that_cannot_work_is_said_a_week_ahead_and_holds_no_scale_up_when_it_opens() {
    let cases = [
        ("wrok", 4, false, Reason::RuleMatchesNothing, "the floor for \"wrok\""),
        ("work", 500, false, Reason::FloorCannotBeMet, "needs 500 slots, and the job can have at most 12"),
        ("work", 800, false, Reason::FloorCannotBeMet, "which can have at most 720"),
        ("work", 4, true, Reason::FloorCannotBeMet, "falls into a freeze"),
    ];
    for (name, min, is_frozen, reason, words) in cases {
        let mut sim = Sim::new(simple(super::stepping(50.0, 5.0 * MINUTE, 600.0), 1), 1);
        let vertices = vec![Floor { selector: Selector::Name(name.into()), min }];
        sim.flink.cluster.slots = 12;
        sim.policy.coming_floors = vec![ComingFloor { vertices, opens: sim.flink.now() + 7.0 * DAY, is_frozen }];
        sim.run(5.0 * MINUTE).assert_warns(reason, words);
        assert_eq!(sim.report().trouble().map(|trouble| trouble.reason), Some(reason));

        sim.policy.floors = sim.policy.coming_floors.remove(0).vertices;
        assert!(sim.run(10.0 * MINUTE).flink.sizes[1] >= 7, "{name} at {min}: {:?}", sim.sent);
    }
}

#[test]
fn under_a_wrong_field_the_job_is_measured_and_held() {
    let mut sim = Sim::new(simple(steady(330.0), 1), 1);
    sim.policy.mistake = Some("spec.catchUpWithin: 1s is not between 10s and 30d".into());
    sim.run(10.0 * MINUTE).assert_untouched();
    sim.assert_holds(Reason::InvalidSpec, "spec.catchUpWithin");
    assert_eq!(sim.bottlenecks().len(), 1);
    let kinds: Vec<_> = sim.report().problems().iter().map(|problem| problem.subject.problem.to_string()).collect();
    assert_eq!(kinds, ["Bottleneck", "CannotRescale"]);
}
