//! Spans of time as people write them.

use jiff::fmt::friendly::SpanParser;
use jiff::{SignedDuration, Span, SpanRelativeTo};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const RULE: &str =
    "self.matches('^([0-9]+([.][0-9]+)? ?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?) ?)+$')";
/// It knows only a number with one unit. Weir itself checks the others.
const IS_IN_RANGE: &str =
    "!self.matches('^0*([0-9]([.][0-9]+)? ?s|0 ?[mhd]|(3[1-9]|[4-9][0-9]|[1-9][0-9]{2,}) ?d)[a-z]* ?$')";

/// A span of time, such as `90s`, `1h30m`, `5 min` or `2d`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, derive_more::From)]
#[from(&str)]
#[schemars(extend("maxLength" = 32, "x-kubernetes-validations" = [
    {"rule": RULE, "message": "must be a duration with its unit, such as 90s, 10m, 1h30m or 2d"},
    {"rule": IS_IN_RANGE, "message": "must be from 10s to 30d"},
]))]
pub struct Duration(String);

impl AsRef<str> for Duration {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl Duration {
    /// A day counts as 24 hours.
    pub(crate) fn parse(&self) -> Result<SignedDuration, String> {
        self.read().map(|(_, length)| length)
    }

    /// A day is one of the calendar, which has 23 or 25 hours when the clocks change.
    pub(super) fn on_calendar(&self) -> Result<Span, String> {
        self.read().map(|(span, _)| span)
    }

    /// Months and years have no fixed length, and are refused. So is what reads two ways: `04:26:00` may be a time of
    /// day, and the comma in `90,000s` may mark thousands.
    fn read(&self) -> Result<(Span, SignedDuration), String> {
        let is_ambiguous = self.0.as_bytes().windows(2).any(|pair| matches!(pair, [b'0'..=b'9', b',' | b':']));
        SpanParser::new()
            .parse_span(self.0.trim())
            .and_then(|span| Ok((span, span.to_duration(SpanRelativeTo::days_are_24_hours())?)))
            .ok()
            .filter(|(span, _)| !span.is_negative() && !is_ambiguous)
            .ok_or_else(|| format!("{:?} is not a duration; write one such as 90s, 10m, 1h30m or 2d", self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_spellings_of_kubernetes_and_of_flink() {
        let spellings =
            [("90s", 90), ("1h30m", 5400), ("1h 30m", 5400), ("5 min", 300), ("1.5h", 5400), ("2 days", 172_800)];
        for (text, seconds) in spellings {
            assert_eq!(Duration::from(text).parse(), Ok(SignedDuration::from_secs(seconds)), "{text}");
        }
    }

    #[test]
    fn refuses_what_has_no_certain_length() {
        for text in [
            "",
            "30",
            "soon",
            "-5m",
            "5m ago",
            "1 month",
            "90,000s",
            "1,5h",
            "04:26:00",
            "1d 04:26:00",
            "99999999999999999999h",
        ] {
            assert!(Duration::from(text).parse().unwrap_err().contains("such as 90s"), "{text}");
        }
    }
}
