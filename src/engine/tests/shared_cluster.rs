//! Jobs that share a fixed cluster. [`Session`] itself fails a test in which a slot is promised twice.

use super::{HOUR, MINUTE, assert_says, rule, simple, steady, stepping};
use crate::engine::{KeptSlots, Mode, ProblemKind, Reason, Seconds};
use crate::sim::{Sent, Session, Sim, Stage};

/// Its subtasks take 100 records a second each.
fn job(source: Stage, size: u32, priority: i32, seed: u64) -> Sim {
    let mut sim = Sim::new(simple(source, size), seed);
    sim.policy.priority = priority;
    sim
}

fn surge(until: Seconds) -> Stage {
    Stage::source(move |time| if (5.0 * MINUTE..until).contains(&time) { 600.0 } else { 50.0 })
}

#[test]
fn of_three_jobs_that_surge_together_the_highest_is_served_as_if_alone_and_the_others_when_it_calms() {
    for seed in 0..12 {
        let mut alone = job(surge(20.0 * MINUTE), 1, 0, seed);
        alone.flink.cluster.slots = 10;
        alone.run(20.0 * MINUTE);
        let others = [1, 2].map(|number| ("shop", job(surge(HOUR), 1, 0, seed + 100 * number)));
        let jobs = [("shop", job(surge(20.0 * MINUTE), 1, 5, seed))].into_iter().chain(others);
        let mut session = Session::new(12, 0, false, jobs.collect());

        session.run(20.0 * MINUTE);
        let first = &session.jobs[0];
        assert!(first.totals.last_behind <= alone.totals.last_behind + 15.0, "{}", session.story());
        session.jobs[2].assert_holds(Reason::NotEnoughSlots, "shop/job-0 (priority 5) has 9");

        let held = session.run(10.0 * MINUTE).slots_held();
        assert!(held[0] == 1 && held[1] + held[2] == 11, "{}", session.story());
        assert!(session.jobs.iter().all(|job| job.flink.restarts <= 2), "{}", session.story());
    }
}

/// The first job holds 9 slots and has this load. The second, of priority 0, comes to need 7.
fn beside(rate: f64, priority: i32, namespace: &'static str, crosses: bool, adjust: fn(&mut Sim)) -> Session {
    let mut holder = job(steady(rate), 9, priority, 1);
    holder.policy.scale_down_after = Some(2.0 * HOUR);
    adjust(&mut holder);
    let needy = job(stepping(50.0, 5.0 * MINUTE, 500.0), 1, 0, 2);
    let mut session = Session::new(14, 4, crosses, vec![(namespace, holder), ("shop", needy)]);
    session.run(12.0 * MINUTE);
    session
}

#[test]
fn spare_subtasks_go_to_a_job_that_needs_them_whatever_its_priority_and_namespace() {
    let session = beside(100.0, 9, "bank", false, |_| {});
    assert_says(&session.jobs[0].sent[0].finding, Reason::ScalingDown, "another job of the cluster is short of slots");
    assert!(session.slots_held()[1] >= 5 && session.jobs[0].flink.backlog() < 100.0, "{}", session.story());
}

#[test]
fn needed_subtasks_go_only_to_a_higher_priority_never_below_the_guarantee_and_raise_an_alert() {
    let session = beside(600.0, -1, "shop", false, |holder| holder.policy.rules = vec![rule("work", Some(4), None)]);
    assert_eq!(session.slots_held(), [4, 6], "{}", session.story());
    assert_says(&session.jobs[0].sent[0].finding, Reason::GivingWay, "work 9 -> 4: a job of higher priority");
    assert!(session.jobs[0].report().problems().iter().any(|one| one.subject.problem == ProblemKind::SlotsTaken));
    assert_eq!(session.jobs[1].flink.restarts, 1);

    assert!(beside(600.0, -1, "bank", true, |_| {}).slots_held()[1] >= 7);
    let across = beside(600.0, -1, "bank", false, |_| {});
    across.jobs[1].assert_holds(Reason::NotEnoughSlots, "14 slots, jobs of other namespaces have 9; other jobs have 4");
    assert_eq!(across.slots_held(), [9, 1]);
    assert_eq!(beside(600.0, 0, "shop", false, |_| {}).slots_held(), [9, 1]);
}

#[test]
fn a_job_that_weir_may_not_shrink_keeps_what_it_holds() {
    let holds: [fn(&mut Sim); 3] = [
        |sim| sim.policy.mode = Mode::Recommend,
        |sim| sim.policy.paused = true,
        |sim| sim.policy.scale_down_after = None,
    ];
    for hold in holds {
        let session = beside(100.0, -1, "shop", false, hold);
        assert_eq!(session.slots_held(), [9, 1]);
        session.jobs[1].assert_holds(Reason::NotEnoughSlots, "shop/job-0 (priority -1) has 9");
    }
}

#[test]
fn slots_that_are_kept_for_a_deploy_are_only_that_jobs() {
    for (kept_for, grows_to) in [("neighbour", 2), ("job", 7)] {
        let mut sim = job(steady(500.0), 1, 0, 1);
        sim.flink.cluster.slots = 8;
        sim.flink.tamper = Box::new(move |observation| {
            observation.facts.kept_slots = vec![KeptSlots { job_name: kept_for.into(), slots: 6 }];
        });
        assert_eq!(sim.run(3.0 * MINUTE).flink.sizes[1], grows_to);
    }
}

#[test]
fn a_released_job_goes_back_to_its_submitted_sizes_and_stays_there() {
    let mut sim = job(steady(500.0), 2, 0, 1);
    sim.run(10.0 * MINUTE).policy.is_released = true;
    sim.run(HOUR).assert_holds(Reason::Released, "source at 1, work at 2");
    assert_eq!((sim.sent.len(), sim.flink.sizes[1]), (2, 2));
}

/// Two to five jobs, whose loads step once or twice in the first half hour, on a cluster that is often too small.
fn random_cluster(seed: u64) -> (Session, Vec<u32>) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut least = Vec::new();
    let mut one = |number| {
        let mut level = || if random.bool() { 30.0 + 100.0 * random.f64() } else { 150.0 + 700.0 * random.f64() };
        let levels = [level(), level(), level()];
        let steps = [5.0 + 10.0 * random.f64(), 15.0 + 15.0 * random.f64()].map(|minutes| minutes * MINUTE);
        let source = Stage::source(move |time| levels[steps.iter().filter(|&&step| time >= step).count()]);
        let size = random.u32(1..=6);
        let mut sim = job(source, size, random.i32(0..3), seed * 10 + number);
        let min = if random.bool() { random.u32(1..=size) } else { 1 };
        (sim.policy.rules, sim.flink.load_noise) = (vec![rule("work", Some(min), None)], 0.05 * random.f64());
        sim.flink.cluster.rescales_at_checkpoint = seed.is_multiple_of(2);
        least.push(min);
        (if random.u8(..4) == 0 { "bank" } else { "shop" }, sim)
    };
    let jobs: Vec<_> = (0..2 + seed % 4).map(&mut one).collect();
    let (held, unmanaged) = (jobs.iter().map(|(_, job)| job.flink.sizes[1]).sum::<u32>(), random.u32(0..4));
    (Session::new(held + unmanaged + random.u32(0..12), unmanaged, random.bool(), jobs), least)
}

/// A job trades if it gives slots up, gets some back and gives them up again, all under loads that do not change.
fn assert_clusters_are_sound(seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let (mut session, least) = random_cluster(seed);
        session.run(1.5 * HOUR);
        for (job, least) in session.jobs.iter().zip(least) {
            assert!(job.sent.iter().all(|sent| sent.to[1] >= least), "seed {seed}: {}", session.story());
            // The ordinary scale-down after catching up is for no neighbour.
            let is_of_a_trade = |sent: &&Sent| sent.to[1] > sent.from[1] || sent.finding.message.contains(" job of ");
            let settled = job.sent.iter().filter(|sent| sent.at > 31.0 * MINUTE).filter(is_of_a_trade);
            let mut grows: Vec<bool> = settled.map(|sent| sent.to[1] > sent.from[1]).collect();
            grows.dedup();
            assert!(!grows.windows(3).any(|turns| turns == [false, true, false]), "seed {seed}: {}", session.story());
        }
    }
}

#[test]
fn random_clusters_promise_no_slot_twice_break_no_guarantee_and_do_not_trade() {
    assert_clusters_are_sound(0..40);
}

#[test]
#[ignore = "long suite"]
fn so_do_500_further_clusters() {
    assert_clusters_are_sound(40..540);
}
