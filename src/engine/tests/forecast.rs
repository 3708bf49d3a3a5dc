//! Scaling ahead of a peak. Run with `--nocapture` to see the published figures.

use std::f64::consts::TAU;
use std::sync::Arc;

use fastrand::Rng;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::engine::{Ship, whole};
use crate::learn::Traffic;
use crate::past::{Measure, Named, Past, Snapshot};

/// It triples between 08:00 and 08:30, and falls back between 17:00 and 19:00.
fn office_hours(time: Seconds) -> f64 {
    let hour = time % DAY / HOUR;
    1000.0 + 2000.0 * ((hour - 8.0) * 2.0).min((19.0 - hour) / 2.0).clamp(0.0, 1.0)
}

/// The forecast is made anew each hour, from what Weir has measured so far.
fn run(load: impl Fn(Seconds) -> f64 + 'static, days: u32, forecasts: bool) -> Sim {
    let stages = [Stage::new("enrich", 6, 250.0), Stage::new("store", 3, 500.0).reading(1, Ship::Hash)];
    let mut sim = Sim::new(Shape::chain(std::iter::once(Stage::source(load)).chain(stages)), 1);
    (sim.flink.load_noise, sim.flink.downtime, sim.flink.tick) = (0.1, 20.0, 2.0);
    (sim.flink.checkpoints.interval, sim.policy.forecasts) = (Some(MINUTE), forecasts);
    let mut traffic = Traffic::default();
    for _ in 0..days * 24 {
        sim.past = forecasts.then(Past::default);
        sim.run(HOUR).past.iter().flat_map(|past| &past.snapshots).for_each(|snapshot| traffic.add(snapshot));
        sim.weir.environment.priors.forecast = Some(traffic.forecast(sim.flink.now().0, &sim.policy.time_zone));
    }
    sim
}

/// The backlog-seconds with a forecast, as a share of those without.
fn gain_over_a_month(name: &str, load: fn(Seconds) -> f64) -> f64 {
    let [without, with] = [false, true].map(|forecasts| run(load, 30, forecasts));
    let backlog = with.totals.backlog_seconds / without.totals.backlog_seconds;
    println!(
        "{name}: {backlog:.2} times the backlog-seconds, {} rescales against {}, {:.2} times the subtask-hours",
        with.sent.len(),
        without.sent.len(),
        with.totals.subtask_seconds / without.totals.subtask_seconds
    );
    assert!(with.sent.len() <= without.sent.len());
    backlog
}

#[test]
#[ignore = "long suite"]
fn over_a_month_with_a_daily_peak_the_forecast_halves_the_backlog_with_no_more_rescales() {
    assert!(gain_over_a_month("office hours", office_hours) <= 0.5);
}

#[test]
#[ignore = "long suite"]
fn over_a_month_with_a_gentle_daily_wave_the_forecast_does_no_harm() {
    assert!(gain_over_a_month("wave", |time| 1000.0 * (2.0 - (TAU * time / DAY).cos())) <= 1.0);
}

fn assert_changes_nothing_on_erratic_load(days: u32) {
    let erratic = |time: Seconds| 1000.0 + 2000.0 * Rng::with_seed(whole(time / (3.0 * HOUR)).into()).f64();
    let [without, with] = [false, true].map(|forecasts| run(erratic, days, forecasts));
    let story = |sim: &Sim| sim.sent.iter().map(|sent| (sent.at.to_bits(), sent.to.clone())).collect::<Vec<_>>();
    assert!(with.sent.len() > days as usize && story(&with) == story(&without));
    with.assert_warns(Reason::NoForecast, "no daily or weekly pattern");
}

#[test]
fn on_load_without_a_pattern_it_changes_nothing() {
    assert_changes_nothing_on_erratic_load(4);
}

#[test]
#[ignore = "long suite"]
fn over_a_month_without_a_pattern_it_changes_nothing() {
    assert_changes_nothing_on_erratic_load(30);
}

#[test]
fn a_peak_that_stays_away_costs_one_rescale_up_and_the_forecast_stands_down() {
    let sim = run(|time| if time < 5.0 * DAY { office_hours(time) } else { 1000.0 }, 8, true);
    let ahead = |day: u32| {
        let is_ahead = |message: &str| message.contains("the forecast expects");
        sim.sent.iter().filter(|sent| whole(sent.at / DAY) == day && is_ahead(&sent.finding.message)).count()
    };
    assert_eq!([3, 4, 5, 6, 7].map(ahead), [1, 1, 1, 0, 0], "{:#?}", sim.sent);
    assert!(sim.flink.sizes[1] <= 7, "{:?}", sim.flink.sizes);
}

#[test]
fn a_surge_that_it_did_not_foresee_is_met_as_ever() {
    let night = 4.0 * DAY + 22.0 * HOUR;
    let sim = run(move |time| if time < night { office_hours(time) } else { 5000.0 }, 5, true);
    assert!(sim.flink.sizes[1] >= 25 && sim.flink.backlog() < 5000.0, "{:?}", sim.flink.sizes);
}

#[test]
fn a_peak_at_eight_is_foretold_by_the_zones_clocks_after_they_have_changed() {
    // Berlin's clocks go forward on Sunday, 28 March 2027.
    let (zone, monday) =
        (TimeZone::get("Europe/Berlin").unwrap(), "2027-03-29T00:00:00Z".parse::<Timestamp>().unwrap());
    let source = Arc::new(Named { name: "orders".into(), id: "orders".into() });
    let (mut traffic, now) = (Traffic::default(), monday + SignedDuration::from_mins(5 * 60 + 40));
    let seconds = |at: Timestamp| at.as_duration().as_secs_f64();
    for at in (0..6 * 144).map(|slots| now - SignedDuration::from_mins(10 * slots)) {
        let time_of_day =
            (at - SignedDuration::from_mins(5)).to_zoned(zone.clone()).time().duration_since(Time::midnight());
        let arrivals_per_second = Some(office_hours(time_of_day.as_secs_f64()));
        let measure = Measure { span_seconds: 600.0, arrivals_per_second, ..Measure::default() };
        traffic.add(&Snapshot { at: seconds(at), vertices: vec![(Arc::clone(&source), measure)] });
    }
    let in_an_hour =
        |zone: &TimeZone| Some(traffic.forecast(seconds(now), zone).ok()?.coming("orders", Moment(seconds(now)))?[5]);
    assert!(in_an_hour(&zone).is_some_and(|rate| rate > 2900.0), "{:?}", in_an_hour(&zone));
    assert!(in_an_hour(&TimeZone::UTC).is_none_or(|rate| rate < 2500.0), "{:?}", in_an_hour(&TimeZone::UTC));
}
