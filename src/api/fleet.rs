//! What Weir's installer lays beneath every resource, and the bounds that none may pass.

use serde::Deserialize;
use serde_json::{Value, json};

use super::fields::{SpecError, wrong};
use super::{FlinkAutoscaler, FlinkAutoscalerSpec, manifest};

#[derive(Clone, Debug, Default)]
pub(crate) struct Fleet {
    /// A part of a spec, or null.
    defaults: Value,
    limits: FleetLimits,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct FleetLimits {
    max_slots: Option<i32>,
    priority: Option<i32>,
    allow_state_loss: Option<bool>,
    max_rescales_per_day: Option<i32>,
}

impl Fleet {
    /// Both are checked as a resource's own fields would be.
    pub fn new(defaults: Value, limits: FleetLimits) -> Result<Self, SpecError> {
        let mut trial = json!({"target": {"flinkDeployment": "trial"}});
        let target = &defaults["target"];
        let names = ["flinkDeployment", "flinkSessionJob", "flinkBlueGreenDeployment", "url", "job", "taskManagers"];
        if let Some(name) = names.into_iter().find(|name| !target[name].is_null()) {
            return Err(wrong(&format!("defaults.target.{name}"), "only a resource can name its job"));
        } else if !defaults.is_null() {
            json_patch::merge(&mut trial, &defaults);
        }
        manifest::conform(&mut trial, "defaults")?;
        let mut spec = FlinkAutoscalerSpec::deserialize(trial).map_err(|error| wrong("defaults", error.to_string()))?;
        let check = |spec: &FlinkAutoscalerSpec, whose: &str| {
            let policy = FlinkAutoscaler::new("trial", spec.clone()).policy(jiff::Timestamp::now());
            policy.map(drop).map_err(|error| wrong(&error.field.replacen("spec", whose, 1), error.problem))
        };
        check(&spec, "defaults")?;
        limits.bound(&mut spec);
        check(&spec, "limits")?;
        Ok(Self { defaults, limits })
    }

    /// The spec by which a resource works, and a sentence for each limit that has changed it.
    pub fn apply(&self, own: &Value) -> serde_json::Result<(FlinkAutoscalerSpec, Vec<String>)> {
        let mut merged = self.defaults.clone();
        json_patch::merge(&mut merged, own);
        let mut spec = FlinkAutoscalerSpec::deserialize(merged)?;
        // A default is for the jobs to which it can apply.
        spec.write_overrides &= spec.target.has_job_spec() || own["writeOverrides"] == true;
        let limited = self.limits.bound(&mut spec);
        Ok((spec, limited))
    }
}

impl FleetLimits {
    fn bound(self, spec: &mut FlinkAutoscalerSpec) -> Vec<String> {
        spec.max_slots = spec.max_slots.or(self.max_slots);
        let limited = [
            spec.max_slots.as_mut().and_then(|slots| lower("maxSlots", slots, self.max_slots)),
            lower("priority", &mut spec.priority, self.priority),
            lower("allowStateLoss", &mut spec.allow_state_loss, self.allow_state_loss),
            lower("maxRescalesPerDay", &mut spec.max_rescales_per_day, self.max_rescales_per_day),
        ];
        limited.into_iter().flatten().collect()
    }
}

fn lower<T: Copy + PartialOrd + std::fmt::Display>(field: &str, value: &mut T, limit: Option<T>) -> Option<String> {
    let limit = limit.filter(|limit| *limit < *value)?;
    let asked = std::mem::replace(value, limit);
    Some(format!("{field} is {limit}, not {asked}: Weir's installer has set that limit"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Mode;

    fn fleet(defaults: Value, limits: Value) -> Result<Fleet, String> {
        Fleet::new(defaults, serde_json::from_value(limits).unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_resource_wins_over_the_defaults_field_by_field_even_with_weirs_own_default() {
        let defaults = json!({"mode": "Auto", "targetUtilizationPercent": 50, "writeOverrides": true,
            "scaleDown": {"after": "2h", "enabled": false}, "vertices": [{"name": "*", "max": 9}]});
        let own =
            json!({"target": {"url": "http://flink"}, "targetUtilizationPercent": 70, "scaleDown": {"enabled": true}});
        let (spec, limited) = fleet(defaults, json!({})).unwrap().apply(&own).unwrap();
        assert_eq!((spec.mode, spec.target_utilization_percent, spec.vertices.len()), (Mode::Auto, 70, 1));
        assert_eq!((spec.scale_down.enabled, spec.scale_down.after.clone()), (true, Some("2h".into())));
        assert_eq!((spec.write_overrides, limited.len()), (false, 0));
    }

    #[test]
    fn a_limit_lowers_only_what_is_above_it_and_says_so() {
        let limits = json!({"maxSlots": 20, "priority": 5, "allowStateLoss": false, "maxRescalesPerDay": 12});
        let fleet = fleet(Value::Null, limits).unwrap();
        let (modest, limited) = fleet.apply(&json!({"target": {}, "priority": -3})).unwrap();
        assert_eq!((modest.max_slots, modest.priority, limited.len()), (Some(20), -3, 0));

        let greedy =
            json!({"target": {}, "maxSlots": 500, "priority": 9, "allowStateLoss": true, "maxRescalesPerDay": 99});
        let (spec, limited) = fleet.apply(&greedy).unwrap();
        assert_eq!(
            (spec.max_slots, spec.priority, spec.allow_state_loss, spec.max_rescales_per_day),
            (Some(20), 5, false, 12)
        );
        assert_eq!((limited.len(), &limited[0][..23]), (4, "maxSlots is 20, not 500"));
    }

    #[test]
    fn a_mistake_of_the_installer_is_named() {
        let cases = [
            (json!({"maxSlot": 4}), json!({}), "defaults.maxSlot: unknown field"),
            (json!({"catchUpWithin": "1s"}), json!({}), "defaults.catchUpWithin: 1s is not between"),
            (json!({"target": {"url": "http://flink"}}), json!({}), "defaults.target.url: only a resource"),
            (json!([]), json!({}), "defaults: this must be of type object"),
            (json!({}), json!({"maxSlots": 0}), "limits.maxSlots: 0 is not between"),
        ];
        for (defaults, limits, words) in cases {
            assert!(fleet(defaults, limits).is_err_and(|error| error.starts_with(words)), "{words}");
        }
    }
}
