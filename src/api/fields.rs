//! Checks of single fields, and the mistakes that they find.

use std::ops::RangeInclusive;

use jiff::SignedDuration;

use super::Duration;
use crate::engine::{Seconds, Selector};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
pub(crate) struct SpecError {
    /// As `spec.vertices[0].max`.
    pub(super) field: String,
    pub(super) problem: String,
}

pub(super) fn wrong(field: &str, problem: impl Into<String>) -> SpecError {
    SpecError { field: field.to_owned(), problem: problem.into() }
}

/// A wrong field costs only itself, so that Weir can go on watching the job.
#[derive(Default)]
pub(super) struct Mistakes(pub Vec<SpecError>);

impl Mistakes {
    pub fn note<T>(&mut self, checked: Result<T, SpecError>) -> Option<T> {
        checked.map_err(|mistake| self.0.push(mistake)).ok()
    }
}

pub(super) fn selector(field: &str, name: Option<&str>, id: Option<&str>) -> Result<Selector, SpecError> {
    match (name, id) {
        (Some(name), None) if !name.is_empty() => Ok(Selector::Name(name.to_owned())),
        (None, Some(id)) if id.len() == 32 && id.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
            Ok(Selector::Id(id.to_owned()))
        }
        (None, Some(id)) => Err(wrong(&format!("{field}.id"), format!("{id:?} is not 32 hexadecimal digits"))),
        _ => Err(wrong(field, "set either name or id")),
    }
}

pub(super) fn count(field: &str, value: i32, range: RangeInclusive<i32>) -> Result<u32, SpecError> {
    let within = u32::try_from(value).ok().filter(|_| range.contains(&value));
    within.ok_or_else(|| wrong(field, format!("{value} is not between {} and {}", range.start(), range.end())))
}

pub(super) fn span(field: &str, duration: &Duration) -> Result<Seconds, SpecError> {
    let span = duration.parse().map_err(|problem| wrong(field, problem))?;
    if (SignedDuration::from_secs(10)..=SignedDuration::from_hours(30 * 24)).contains(&span) {
        Ok(span.as_secs_f64())
    } else {
        Err(wrong(field, format!("{} is not between 10s and 30d", duration.as_ref())))
    }
}
