//! A job's past, for programs and spreadsheets.

use std::io::{self, Write};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::engine::{Seconds, TimedRescale, words};
use crate::past::{Measure, Named, Note, Past, timestamp};

#[derive(Serialize)]
struct Sample<'a> {
    time: Timestamp,
    #[serde(flatten)]
    vertex: &'a Named,
    #[serde(flatten)]
    measure: &'a Measure,
    #[serde(rename = "lagSeconds")]
    lag: Option<Seconds>,
}

fn samples(past: &Past) -> impl Iterator<Item = Sample<'_>> {
    past.snapshots.iter().flat_map(|snapshot| {
        snapshot.vertices.iter().map(|(vertex, measure)| Sample {
            time: timestamp(snapshot.at),
            vertex,
            measure,
            lag: measure.lag_seconds(),
        })
    })
}

pub(super) fn event((at, note): &(Seconds, Note)) -> Value {
    json!({"time": timestamp(*at), "reason": note.reason, "message": note.message})
}

/// One JSON document, written a part of the past at a time.
#[derive(Default)]
pub struct Json {
    has_samples: bool,
    /// All but the samples, which is little.
    rest: Past,
}

impl Json {
    pub fn begin(out: &mut impl Write, job: &str) -> io::Result<Self> {
        write!(out, "{{\n  \"job\": {},\n  \"samples\": [", json!(job)).map(|()| Self::default())
    }

    pub fn add(&mut self, out: &mut impl Write, past: Past) -> io::Result<()> {
        for sample in samples(&past) {
            write!(out, "{}\n    ", if std::mem::replace(&mut self.has_samples, true) { "," } else { "" })?;
            serde_json::to_writer(&mut *out, &sample)?;
        }
        self.rest.notes.extend(past.notes);
        self.rest.rescales.extend(past.rescales);
        self.rest.probes.extend(past.probes);
        Ok(())
    }

    pub fn end(self, out: &mut impl Write) -> io::Result<()> {
        let rescale = |rescale: &TimedRescale| {
            json!({
                "time": timestamp(rescale.sent.0),
                "circumstances": rescale.circumstances,
                "predicted": rescale.predicted,
                "actual": rescale.actual,
            })
        };
        let Past { notes, rescales, probes, .. } = self.rest;
        let (events, rescales): (Value, Value) =
            (notes.iter().map(event).collect(), rescales.iter().map(rescale).collect());
        let rest = format!("{:#}", json!({"events": events, "rescales": rescales, "probes": probes}));
        writeln!(out, "\n  ],{}", rest.trim_start_matches('{'))
    }
}

/// One row for each sample of a vertex and for each event, in the order of time.
pub fn csv(out: &mut impl Write, past: &Past, has_header: bool) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let mut write = |at: String, vertex: [String; 2], numbers: [String; Measure::NUMBERS.len()], rest: [String; 3]| {
        writer.write_record([at].into_iter().chain(vertex).chain(numbers).chain(rest)).map_err(|error| {
            match error.into_kind() {
                csv::ErrorKind::Io(error) => error,
                other => io::Error::other(format!("{other:?}")),
            }
        })
    };
    let header = Measure::NUMBERS.map(|(_, name, _)| name.to_owned());
    if has_header {
        write(
            "time".into(),
            ["name", "id"].map(String::from),
            header,
            ["reason", "message", "lagSeconds"].map(String::from),
        )?;
    }
    let events = past.events();
    let (mut events, mut samples) = (events.iter().peekable(), samples(past).peekable());
    loop {
        let next_sample = samples.peek().map(|sample| sample.time);
        if let Some((at, note)) = events.next_if(|(at, _)| next_sample.is_none_or(|next| timestamp(*at) < next)) {
            let note = [text(&note.reason), text(&note.message), String::new()];
            write(format!("{:.3}", timestamp(*at)), Default::default(), Default::default(), note)?;
        } else if let Some(Sample { time, vertex, measure, lag }) = samples.next() {
            let numbers =
                Measure::NUMBERS.map(|(.., number)| number(measure).map(|value| value.to_string()).unwrap_or_default());
            let rest = [String::new(), String::new(), lag.map(|lag| lag.to_string()).unwrap_or_default()];
            write(format!("{time:.3}"), [text(&vertex.name), text(&vertex.id)], numbers, rest)?;
        } else {
            return writer.flush();
        }
    }
}

/// An apostrophe keeps a cell from being a formula. Where a spreadsheet splits at semicolons, each one begins a cell.
fn text(text: &str) -> String {
    let guard = |cell: &str| {
        let is_formula = cell
            .trim_start_matches(|letter: char| letter.is_whitespace() || letter == '"')
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        if is_formula { format!("'{cell}") } else { cell.to_owned() }
    };
    words::printable(text, usize::MAX).split(';').map(guard).collect::<Vec<_>>().join(";")
}

/// What a history holds, where it holds several jobs.
pub fn jobs<'a>(jobs: impl Iterator<Item = (&'a str, Seconds)>) -> String {
    let jobs: Value = jobs.map(|(name, last)| json!({"job": name, "lastRecord": timestamp(last)})).collect();
    format!("{:#}", json!({"jobs": jobs}))
}

#[cfg(test)]
mod tests {
    use super::text;

    #[test]
    fn no_name_begins_a_formula() {
        let cases = [
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("-2", "'-2"),
            ("a;+1", "a;'+1"),
            ("\t=1", "\\t=1"),
            ("Source: a -> b = c", "Source: a -> b = c"),
        ];
        for (name, cell) in cases {
            assert_eq!(text(name), cell);
        }
    }
}
