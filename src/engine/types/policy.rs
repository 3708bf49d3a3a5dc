//! What the job's owner allows, as it stands at the moment of one decision.

use jiff::tz::TimeZone;
use wildmatch::WildMatchPattern;

use crate::engine::{JobGraph, Moment, Seconds, Vertex, operators};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Recommend,
    Auto,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Also grows the vertices that the freed flow would saturate.
    LookAhead,
    /// Grows only the vertices that the search names.
    Bottleneck,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    Id(String),
    /// Only `*` is special, since the names of SQL vertices hold brackets.
    Name(String),
}

impl Selector {
    /// A deploy may chain other operators to the one that was named, so a name that no vertex has finds an operator.
    pub fn matches(&self, vertex: &Vertex, graph: &JobGraph) -> bool {
        self.names_all_of(vertex) || (self.names_part_of(vertex) && !graph.vertices().any(|one| self.names_all_of(one)))
    }

    pub fn matches_none(&self, graph: &JobGraph) -> bool {
        !graph.vertices().any(|vertex| self.names_all_of(vertex) || self.names_part_of(vertex))
    }

    fn names_part_of(&self, vertex: &Vertex) -> bool {
        let Self::Name(pattern) = self else { return false };
        let pattern = WildMatchPattern::<'*', '\0'>::new(pattern);
        operators(&vertex.name).any(|operator| pattern.matches(operator))
    }

    /// Whether it matches, in any job, all that the other does.
    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Name(pattern), Self::Name(name)) => WildMatchPattern::<'*', '\0'>::new(pattern).matches(name),
            (Self::Name(pattern), Self::Id(_)) => pattern == "*",
            (Self::Id(id), other) => id.eq_ignore_ascii_case(other.text()),
        }
    }

    fn names_all_of(&self, vertex: &Vertex) -> bool {
        match self {
            Self::Id(wanted) => wanted.eq_ignore_ascii_case(&vertex.id),
            Self::Name(pattern) => WildMatchPattern::<'*', '\0'>::new(pattern).matches(&vertex.name),
        }
    }

    pub fn text(&self) -> &str {
        match self {
            Self::Id(text) | Self::Name(text) => text,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub selector: Selector,
    pub min: Option<u32>,
    pub max: Option<u32>,
    /// Overrules the safety table.
    pub scalable: Option<bool>,
}

impl Rule {
    pub fn has_bounds(&self) -> bool {
        self.min.is_some() || self.max.is_some()
    }

    /// A rule that only vouches for a vertex must not take a later rule's bounds away.
    pub fn ends_the_search(&self) -> bool {
        self.has_bounds() || self.scalable.is_none()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Floor {
    pub selector: Selector,
    pub min: u32,
}

/// The floors of one window that is closed now.
#[derive(Clone, Debug, PartialEq)]
pub struct ComingFloor {
    pub vertices: Vec<Floor>,
    pub opens: Moment,
    /// A freeze will be in force at that moment.
    pub is_frozen: bool,
}

#[derive(Clone, Debug, PartialEq, smart_default::SmartDefault)]
#[expect(clippy::struct_excessive_bools, reason = "each is a switch of its own")]
pub struct Policy {
    /// Where the job runs, as its [`Identity`](super::Identity) has it.
    pub target: String,
    #[default(Mode::Recommend)]
    pub mode: Mode,
    #[default(Strategy::LookAhead)]
    pub strategy: Strategy,
    pub max_lag: Option<Seconds>,
    #[default(TimeZone::UTC)]
    pub time_zone: TimeZone,
    /// A share of time, above 0 and at most 1.
    #[default(0.7)]
    pub target_utilization: f64,
    #[default(600.0)]
    pub catch_up_within: Seconds,
    /// `None` switches scale-down off.
    #[default(Some(1800.0))]
    pub scale_down_after: Option<Seconds>,
    pub max_slots: Option<u32>,
    /// Among the jobs of a cluster that is short of slots, the higher is served first.
    pub priority: i32,
    #[default(12)]
    pub max_rescales_per_day: u32,
    pub allow_state_loss: bool,
    /// The first rule that matches a vertex bounds it.
    pub rules: Vec<Rule>,
    /// The scheduled floors that are in force. A rule's `max` beats them.
    pub floors: Vec<Floor>,
    pub coming_floors: Vec<ComingFloor>,
    /// When the freeze that is in force ends.
    pub frozen_until: Option<Moment>,
    pub paused: bool,
    /// The job is to go back to the sizes that it was submitted with, and stay there.
    pub is_released: bool,
    /// An annotation that is meant for Weir, and that it does not know. It may be a mistyped pause, and counts as one.
    pub unknown_annotation: Option<String>,
    /// What is wrong with a field of the spec. This policy does without that field.
    pub mistake: Option<String>,
    /// The id of the plan that the owner has approved.
    pub approval: Option<String>,
    /// Each new value makes Weir forget what it has learned of the job.
    pub reset: Option<String>,
    /// Whether the job grows ahead of a peak that its history foretells.
    pub forecasts: bool,
}

impl Policy {
    /// Whether a decision that was made under `earlier` still stands: nothing that the owner controls has changed.
    pub fn has_same_controls(&self, earlier: &Self) -> bool {
        let switches = |of: &Self| {
            (of.mode, of.paused, of.frozen_until.is_some(), of.allow_state_loss, of.max_slots, of.is_released)
        };
        switches(self) == switches(earlier)
            && (&self.approval, &self.mistake) == (&earlier.approval, &earlier.mistake)
            && (&self.target, &self.rules, &self.floors) == (&earlier.target, &earlier.rules, &earlier.floors)
    }

    pub fn uses_a_forecast(&self) -> bool {
        self.forecasts || self.max_lag.is_some()
    }

    /// The owner's word. Nothing passes it, not even the undoing of a rescale.
    pub fn is_hands_off(&self) -> bool {
        self.paused || self.mode == Mode::Recommend
    }

    pub fn rule_for(&self, vertex: &Vertex, graph: &JobGraph) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.ends_the_search() && rule.selector.matches(vertex, graph))
    }

    /// The word of the first rule that matches the vertex and has one. Whoever vouches for one operator has not vouched
    /// for those that a deploy chains to it.
    pub fn is_scalable(&self, vertex: &Vertex, graph: &JobGraph) -> Option<bool> {
        let counts = |rule: &&Rule| match rule.scalable {
            Some(true) => rule.selector.names_all_of(vertex),
            Some(false) => rule.selector.matches(vertex, graph),
            None => false,
        };
        self.rules.iter().find(counts)?.scalable
    }

    /// The utilization that, once it lasts, calls for a scale-up before any backlog builds: 90% at a target of 70%.
    pub fn utilization_ceiling(&self) -> f64 {
        self.target_utilization + (1.0 - self.target_utilization) * 2.0 / 3.0
    }

    /// The time over which a rate is averaged before Weir goes by it.
    pub fn smoothing(&self) -> Seconds {
        (self.catch_up_within / 2.0).clamp(30.0, 300.0)
    }

    /// How long pressure must last to count when arrivals do not explain it. A firing window passes sooner.
    pub fn confirmation_time(&self) -> Seconds {
        (self.catch_up_within / 4.0).clamp(60.0, 600.0)
    }
}
