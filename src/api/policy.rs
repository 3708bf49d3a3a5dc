//! From a spec to what the engine needs. The schema's checks are repeated here, since a file meets no API server.

use jiff::Timestamp;
use kube::ResourceExt;
use url::Url;

use super::fields::{Mistakes, SpecError, count, selector, span, wrong};
use super::spec::MAX_PARALLELISM;
use super::timetable::{Timetable, moment, zone};
use super::{FlinkAutoscaler, Mode, Strategy, Target, VertexRule, WindowStatus};
use crate::engine::{self, Policy};

const PAUSED: &str = "weir.dev/paused";
const RESET: &str = "weir.dev/reset";
const RELEASE: &str = "weir.dev/release";
pub(crate) const APPROVE: &str = "weir.dev/approve";
/// Every annotation that Weir reads.
pub(super) const ANNOTATIONS: [&str; 4] = [PAUSED, RESET, APPROVE, RELEASE];

impl FlinkAutoscaler {
    /// Whoever writes "True" or "yes" means to pause, and so may someone who mistypes an annotation's name.
    pub(crate) fn is_paused(&self) -> bool {
        self.annotations().get(PAUSED).is_some_and(|value| !value.eq_ignore_ascii_case("false"))
            || self.unknown_annotation().is_some()
    }

    fn unknown_annotation(&self) -> Option<&String> {
        self.annotations().keys().find(|name| name.starts_with("weir.dev/") && !ANNOTATIONS.contains(&name.as_str()))
    }

    /// What is in force at `now`.
    pub(crate) fn policy(&self, now: Timestamp) -> Result<Policy, SpecError> {
        let (policy, mistakes) = self.policy_and_mistakes(now)?;
        mistakes.into_iter().next().map_or(Ok(policy), Err)
    }

    /// The same, without the fields that are wrong. It holds every rescale if there are any. Only a wrong target is an
    /// error, since there is then no job to watch.
    pub(crate) fn policy_and_mistakes(&self, now: Timestamp) -> Result<(Policy, Vec<SpecError>), SpecError> {
        let (spec, usual, mut mistakes) = (&self.spec, Policy::default(), Mistakes::default());
        spec.target.check()?;
        if spec.write_overrides && !spec.target.has_job_spec() {
            mistakes.0.push(wrong("spec.writeOverrides", "it needs target.flinkDeployment or target.flinkSessionJob"));
        }
        let percent = mistakes.note(count("spec.targetUtilizationPercent", spec.target_utilization_percent, 10..=100));
        let catch_up_within = mistakes.note(span("spec.catchUpWithin", &spec.catch_up_within));
        let max_lag = spec.max_lag.as_ref().and_then(|lag| mistakes.note(span("spec.maxLag", lag)));
        let scale_down_after = match &spec.scale_down.after {
            Some(after) => mistakes.note(span("spec.scaleDown.after", after)),
            None => usual.scale_down_after.map(|usual| max_lag.map_or(usual, |lag| usual.min(2.0 * lag))),
        };
        let time_zone = mistakes.note(zone("spec.timeZone", &spec.time_zone)).unwrap_or(usual.time_zone);
        let max_slots = spec.max_slots.and_then(|slots| mistakes.note(count("spec.maxSlots", slots, 1..=1_000_000)));
        let daily_cap = mistakes.note(count("spec.maxRescalesPerDay", spec.max_rescales_per_day, 1..=1000));
        let rules = spec.vertices.iter().enumerate().map(|(at, rule)| rule.to_engine(&format!("spec.vertices[{at}]")));
        let rules = rules.filter_map(|rule| mistakes.note(rule)).collect();
        let timetable = Timetable::of(spec, &mut mistakes);
        let policy = Policy {
            target: spec.target.place()?,
            mode: match spec.mode {
                Mode::Recommend => engine::Mode::Recommend,
                Mode::Auto => engine::Mode::Auto,
            },
            strategy: match spec.strategy {
                Strategy::LookAhead => engine::Strategy::LookAhead,
                Strategy::Bottleneck => engine::Strategy::Bottleneck,
            },
            target_utilization: percent.map_or(usual.target_utilization, |percent| f64::from(percent) / 100.0),
            catch_up_within: catch_up_within.unwrap_or(usual.catch_up_within),
            scale_down_after: scale_down_after.filter(|_| spec.scale_down.enabled),
            max_lag,
            time_zone,
            max_slots,
            priority: spec.priority,
            max_rescales_per_day: daily_cap.unwrap_or(usual.max_rescales_per_day),
            allow_state_loss: spec.allow_state_loss,
            forecasts: spec.forecast,
            rules,
            floors: timetable.floors_at(now),
            coming_floors: timetable.floors_after(now),
            frozen_until: timetable.frozen_until(now).map(moment),
            paused: self.is_paused(),
            is_released: self.annotations().get(RELEASE).is_some_and(|value| value.eq_ignore_ascii_case("true")),
            unknown_annotation: self.unknown_annotation().cloned(),
            mistake: mistakes.0.first().map(ToString::to_string),
            approval: self.annotations().get(APPROVE).map(|id| id.trim().to_owned()).filter(|id| !id.is_empty()),
            reset: self.annotations().get(RESET).cloned(),
        };
        Ok((policy, mistakes.0))
    }

    pub(crate) fn next_window(&self, now: Timestamp) -> Option<WindowStatus> {
        Timetable::of(&self.spec, &mut Mistakes::default()).next_window(now)
    }
}

impl Target {
    /// Whether it names a resource that can hold parallelism overrides.
    pub(super) fn has_job_spec(&self) -> bool {
        self.flink_deployment.is_some() || self.flink_session_job.is_some()
    }

    /// The `url` field. No error repeats it, since it may hold a password.
    pub(crate) fn address(&self) -> Result<Option<Url>, SpecError> {
        let Some(text) = &self.url else { return Ok(None) };
        let refuse = |problem: &str| wrong("spec.target.url", format!("{problem}; write it as http://HOST:PORT"));
        let url = Url::parse(text).map_err(|error| refuse(&error.to_string()))?;
        if !matches!(url.scheme(), "http" | "https") {
            Err(refuse("it must begin with http:// or https://"))
        } else if !url.username().is_empty() || url.password().is_some() {
            Err(refuse("it must hold no user or password"))
        } else if url.query().is_some() || url.fragment().is_some() {
            Err(refuse("it must have no query or fragment"))
        } else {
            Ok(Some(url))
        }
    }

    /// Where the job runs. A resource of Apache's operator stays the same whatever address it has.
    fn place(&self) -> Result<String, SpecError> {
        let resources = [
            ("FlinkDeployment", &self.flink_deployment),
            ("FlinkSessionJob", &self.flink_session_job),
            ("FlinkBlueGreenDeployment", &self.flink_blue_green_deployment),
        ];
        let resource = resources.into_iter().find_map(|(kind, name)| Some(format!("{kind} {}", name.as_ref()?)));
        Ok(resource.or(self.address()?.map(String::from)).unwrap_or_default())
    }

    fn check(&self) -> Result<(), SpecError> {
        let resources = [&self.flink_deployment, &self.flink_session_job, &self.flink_blue_green_deployment];
        let problem = match (resources.into_iter().flatten().count(), self.address()?) {
            (0, None) => "set flinkDeployment, flinkSessionJob, flinkBlueGreenDeployment or url",
            (2.., _) => "set only one of flinkDeployment, flinkSessionJob and flinkBlueGreenDeployment",
            (1, _) if self.task_managers.is_some() => "taskManagers goes with url alone",
            _ => return Ok(()),
        };
        Err(wrong("spec.target", problem))
    }
}

impl VertexRule {
    fn to_engine(&self, field: &str) -> Result<engine::Rule, SpecError> {
        let bound = |name, value: Option<i32>| {
            value.map(|value| count(&format!("{field}.{name}"), value, 1..=MAX_PARALLELISM)).transpose()
        };
        let (min, max) = (bound("min", self.min)?, bound("max", self.max)?);
        if let Some((min, max)) = min.zip(max).filter(|(min, max)| min > max) {
            return Err(wrong(field, format!("min ({min}) is above max ({max})")));
        }
        let selector = selector(field, self.name.as_deref(), self.id.as_deref())?;
        Ok(engine::Rule { selector, min, max, scalable: self.scalable })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::engine::Selector;

    /// A Monday.
    const NOW: &str = "2026-03-02T09:30:00Z";

    fn resource(mut spec: Value) -> FlinkAutoscaler {
        spec.as_object_mut().unwrap().entry("target").or_insert(json!({"url": "http://flink:8081"}));
        FlinkAutoscaler::new("orders", serde_json::from_value(spec).unwrap())
    }

    fn policy(spec: Value) -> Result<Policy, SpecError> {
        resource(spec).policy(NOW.parse().unwrap())
    }

    #[test]
    fn the_defaults_are_the_engines() {
        assert_eq!(policy(json!({})), Ok(Policy { target: "http://flink:8081/".into(), ..Policy::default() }));
    }

    #[test]
    fn only_open_windows_reach_the_engine() {
        let floor =
            |schedule, min| json!({"schedule": schedule, "duration": "2h", "vertices": [{"name": "a", "min": min}]});
        let policy = policy(json!({
            "freezes": [
                {"schedule": "0 9 * * 1", "duration": "1h"},
                {"schedule": "0 10 * * 1", "duration": "2h", "timeZone": "Europe/Berlin"},
                {"schedule": "0 9 * * 2", "duration": "8h"},
            ],
            "floors": [floor("0 8 * * *", 4), floor("0 18 * * *", 9)],
        }))
        .unwrap();
        let end: Timestamp = "2026-03-02T11:00:00Z".parse().unwrap();
        assert_eq!(policy.frozen_until, Some(engine::Moment(end.as_duration().as_secs_f64())));
        assert_eq!(policy.floors, [engine::Floor { selector: Selector::Name("a".into()), min: 4 }]);
    }

    #[test]
    fn a_window_for_one_date_opens_once_in_its_zone_and_status_shows_it_until_then() {
        let floor = json!({"start": "2026-03-09T08:00", "duration": "2h", "timeZone": "Europe/Berlin",
            "vertices": [{"name": "a", "min": 4}]});
        let resource = resource(json!({"floors": [floor]}));
        let at = |now: &str| {
            let policy = resource.policy(now.parse().unwrap()).unwrap();
            let next = resource.next_window(now.parse().unwrap()).map(|next| next.opens.0.to_string());
            (policy.floors.len(), policy.coming_floors.len(), next)
        };
        assert_eq!(at(NOW), (0, 1, Some("2026-03-09T07:00:00Z".into())));
        assert_eq!(at("2026-03-09T07:00:00Z"), (1, 0, None));
        assert_eq!(at("2026-03-09T09:00:00Z"), (0, 0, None));
        assert_eq!(at("2027-03-09T07:30:00Z"), (0, 0, None));
    }

    #[test]
    fn a_floor_knows_that_it_will_open_in_a_freeze() {
        let opens_frozen = |freeze: &str| {
            let floors = json!([{"schedule": "0 8 * * 5", "duration": "2h", "vertices": [{"name": "a", "min": 4}]}]);
            let spec = json!({"floors": floors, "freezes": [{"schedule": freeze, "duration": "1h"}]});
            policy(spec).unwrap().coming_floors[0].is_frozen
        };
        assert_eq!(["0 8 * * *", "30 7 * * 5", "0 7 * * *", "0 8 * * 4"].map(opens_frozen), [true, true, false, false]);
    }

    #[test]
    fn a_wrong_field_costs_only_itself() {
        let freezes = json!([{"schedule": "0 9 * * *", "duration": "1h", "timeZone": "Europe/Berln"}]);
        let spec = json!({"mode": "Auto", "freezes": freezes, "catchUpWithin": "1s", "maxSlots": 9});
        let (policy, mistakes) = resource(spec).policy_and_mistakes(NOW.parse().unwrap()).unwrap();
        let fields: Vec<_> = mistakes.iter().map(|mistake| mistake.field.as_str()).collect();
        assert_eq!(fields, ["spec.catchUpWithin", "spec.freezes[0].timeZone"]);
        assert_eq!((policy.max_slots, policy.mistake), (Some(9), Some(mistakes[0].to_string())));
    }

    #[test]
    fn scale_down_can_be_switched_off() {
        assert_eq!(policy(json!({"scaleDown": {"enabled": false}})).unwrap().scale_down_after, None);
    }

    #[test]
    fn an_annotation_that_weir_does_not_know_pauses() {
        let mut resource = resource(json!({}));
        resource.annotations_mut().extend([("weir.dev/pause".into(), "true".into())]);
        let policy = resource.policy(NOW.parse().unwrap()).unwrap();
        assert_eq!((policy.paused, policy.unknown_annotation.as_deref()), (true, Some("weir.dev/pause")));
    }

    #[test]
    fn any_value_but_false_pauses() {
        for (value, paused) in [("true", true), ("Yes", true), ("false", false)] {
            let mut resource = resource(json!({}));
            resource.annotations_mut().extend([(PAUSED.into(), value.into()), (RESET.into(), "monday".into())]);
            let policy = resource.policy(NOW.parse().unwrap()).unwrap();
            assert_eq!((policy.paused, policy.reset.as_deref()), (paused, Some("monday")));
        }
    }

    #[test]
    fn an_error_names_the_field_and_the_problem() {
        let freeze = |schedule, zone| json!({"freezes": [{"schedule": schedule, "duration": "1h", "timeZone": zone}]});
        let cases = [
            (json!({"target": {}}), "spec.target: set flinkDeployment"),
            (json!({"target": {"url": "flink:8081"}}), "spec.target.url: it must begin with http://"),
            (json!({"vertices": [{"name": "a", "min": 8, "max": 2}]}), "spec.vertices[0]: min (8) is above max (2)"),
            (json!({"vertices": [{"name": "a"}, {"max": 2}]}), "spec.vertices[1]: set either name or id"),
            (json!({"vertices": [{"id": "enrich"}]}), "spec.vertices[0].id: \"enrich\" is not 32"),
            (json!({"targetUtilizationPercent": 0}), "spec.targetUtilizationPercent: 0 is not between 10 and 100"),
            (json!({"catchUpWithin": "0s"}), "spec.catchUpWithin: 0s is not between"),
            (freeze("0 9 * * *", "Berlin"), "spec.freezes[0].timeZone: \"Berlin\" is not a time zone"),
            (freeze("0 9 31 2 *", "UTC"), "spec.freezes[0].schedule: \"0 9 31 2 *\" names a day that never comes"),
            (
                json!({"floors": [{"schedule": "0 0 1 1 *", "duration": "1h", "vertices": [{"name": "a", "min": 0}]}]}),
                "spec.floors[0].vertices[0].min: 0 is not between",
            ),
        ];
        for (spec, expected) in cases {
            let error = policy(spec).unwrap_err().to_string();
            assert!(error.starts_with(expected), "{error}");
        }
    }

    #[test]
    fn a_password_in_the_url_is_refused_and_not_repeated() {
        let error = policy(json!({"target": {"url": "http://me:hunter2@flink"}})).unwrap_err().to_string();
        assert!(error.contains("no user or password") && !error.contains("hunter2"), "{error}");
    }
}
