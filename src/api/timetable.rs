//! A spec's freezes and floors: which are in force, and which come next.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::fields::{Mistakes, SpecError, count, selector, span, wrong};
use super::spec::MAX_PARALLELISM;
use super::window::{Calendar, Starts};
use super::{FlinkAutoscalerSpec, Floor, Window, WindowStatus};
use crate::engine::{self, ComingFloor, Moment};

pub(super) struct Timetable {
    freezes: Vec<Calendar>,
    floors: Vec<(Calendar, Vec<engine::Floor>)>,
}

impl Timetable {
    /// Closed windows are checked too: a mistake should show when it is made, not at the peak.
    pub fn of(spec: &FlinkAutoscalerSpec, mistakes: &mut Mistakes) -> Self {
        let freezes = spec.freezes.iter().enumerate().map(|(at, one)| one.calendar(&format!("spec.freezes[{at}]")));
        let floors = spec.floors.iter().enumerate().map(|(at, one)| one.checked(&format!("spec.floors[{at}]")));
        Self {
            freezes: freezes.filter_map(|freeze| mistakes.note(freeze)).collect(),
            floors: floors.filter_map(|floor| mistakes.note(floor)).collect(),
        }
    }

    pub fn frozen_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.freezes.iter().filter_map(|freeze| freeze.open_until(now)).max()
    }

    pub fn floors_at(&self, now: Timestamp) -> Vec<engine::Floor> {
        let open = self.floors.iter().filter(|(calendar, _)| calendar.open_until(now).is_some());
        open.flat_map(|(_, vertices)| vertices.clone()).collect()
    }

    pub fn floors_after(&self, now: Timestamp) -> Vec<ComingFloor> {
        let coming = |(calendar, vertices): &(Calendar, Vec<engine::Floor>)| {
            let (opens, _) = next_opening(calendar, now)?;
            let is_frozen = self.frozen_until(opens).is_some();
            Some(ComingFloor { vertices: vertices.clone(), opens: moment(opens), is_frozen })
        };
        self.floors.iter().filter_map(coming).collect()
    }

    pub fn next_window(&self, now: Timestamp) -> Option<WindowStatus> {
        let freezes = self.freezes.iter().map(|calendar| (calendar, "Freeze"));
        let all = freezes.chain(self.floors.iter().map(|(calendar, _)| (calendar, "Floor")));
        let ((opens, closes), kind) =
            all.filter_map(|(calendar, kind)| Some((next_opening(calendar, now)?, kind))).min()?;
        Some(WindowStatus { kind: kind.into(), opens: Time(opens), closes: Time(closes) })
    }
}

/// `None` while it is open, as one that always is has no next opening to tell of.
fn next_opening(calendar: &Calendar, now: Timestamp) -> Option<(Timestamp, Timestamp)> {
    if calendar.open_until(now).is_some() { None } else { calendar.next_after(now) }
}

pub(super) fn moment(at: Timestamp) -> Moment {
    Moment(at.as_duration().as_secs_f64())
}

pub(super) fn zone(field: &str, name: &str) -> Result<TimeZone, SpecError> {
    TimeZone::get(name)
        .map_err(|_| wrong(field, format!("{name:?} is not a time zone; use a name such as Europe/Berlin")))
}

impl Window {
    fn calendar(&self, field: &str) -> Result<Calendar, SpecError> {
        let [schedule, start, duration] = ["schedule", "start", "duration"].map(|name| format!("{field}.{name}"));
        let zone = zone(&format!("{field}.timeZone"), &self.time_zone)?;
        let starts = match (&self.schedule, &self.start) {
            (Some(text), None) => Starts::on_schedule(text).map_err(|problem| wrong(&schedule, problem))?,
            (None, Some(text)) => Starts::once(text).map_err(|problem| wrong(&start, problem))?,
            _ => return Err(wrong(field, "set either schedule or start")),
        };
        span(&duration, &self.duration)?;
        let duration = self.duration.on_calendar().map_err(|problem| wrong(&duration, problem))?;
        Ok(Calendar { starts, duration, zone })
    }
}

impl Floor {
    fn checked(&self, field: &str) -> Result<(Calendar, Vec<engine::Floor>), SpecError> {
        let calendar = self.window.calendar(field)?;
        if self.vertices.is_empty() {
            return Err(wrong(&format!("{field}.vertices"), "name at least one vertex"));
        }
        let mut vertices = Vec::new();
        for (at, vertex) in self.vertices.iter().enumerate() {
            let field = format!("{field}.vertices[{at}]");
            let selector = selector(&field, vertex.name.as_deref(), vertex.id.as_deref())?;
            let min = count(&format!("{field}.min"), vertex.min, 1..=MAX_PARALLELISM)?;
            vertices.push(engine::Floor { selector, min });
        }
        Ok((calendar, vertices))
    }
}
