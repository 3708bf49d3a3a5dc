//! The flags that name a history, a job in it, a period and a tariff.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use bytesize::ByteSize;
use clap::parser::ValueSource;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{Disambiguation, TimeZone};

use super::flink_args::Discreet;
use crate::analysis::Tariff;
use crate::api::{FlinkAutoscaler, manifest};
use crate::control::{Archive, now};
use crate::engine::{Seconds, words};
use crate::history::{Found, JobKey, Limits, Mandate, Period, Store, holds_password};

#[derive(clap::Args)]
pub struct StoreArgs {
    #[arg(
        long,
        value_name = "PATH_OR_URL",
        env = "WEIR_HISTORY",
        hide_env_values = true,
        value_parser = Discreet(without_password),
        help = "An SQLite file, or a postgres:// URL; repeat it for several servers. A password goes in PGPASSWORD, or \
            with its URL in the variable"
    )]
    history: Vec<String>,
}

/// Takes a password from the environment only.
fn without_password(text: &str, source: ValueSource) -> Result<String, String> {
    let refusal = "--history holds a password, which `ps` shows to every user of this machine; put the whole URL in \
        WEIR_HISTORY, or leave the password out of it and set PGPASSWORD";
    if source == ValueSource::CommandLine && holds_password(text) { Err(refusal.into()) } else { Ok(text.to_owned()) }
}

impl StoreArgs {
    pub fn store(&self) -> anyhow::Result<Option<Store>> {
        if self.history.iter().all(|text| text.trim().is_empty()) {
            return Ok(None);
        }
        Store::parse(&self.history).map(Some).map_err(|problem| anyhow!("--history {problem}"))
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "History")]
pub struct RecordingArgs {
    #[command(flatten)]
    pub store: StoreArgs,
    /// How long the store keeps the records of all its jobs from now on [default: as it does; 35d for a new one]
    #[arg(long, value_name = "DURATION", value_parser = retention)]
    history_retention: Option<Seconds>,
    /// The most that the file, or each server, holds from now on; the oldest records go first [default: as it does;
    /// 1Gi for a new one]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    history_max_size: Option<i64>,
}

impl RecordingArgs {
    pub fn start(&self, store: Option<Store>, is_dry_run: bool) -> std::io::Result<Option<Arc<Archive>>> {
        let asked = Limits { retention: self.history_retention, bytes: self.history_max_size };
        store.map(|store| Archive::start(store, Mandate { asked, is_dry_run })).transpose()
    }
}

#[derive(clap::Args)]
pub struct PastArgs {
    #[command(flatten)]
    store: StoreArgs,
    /// The job as `weir history` lists it, where the history holds several
    #[arg(long, value_name = "[NAMESPACE/]NAME")]
    pub job: Option<String>,
    /// From how long ago, or from when, such as 2h or 2026-03-02T18:00; UTC unless it ends as in +01:00 or [Europe/Berlin]
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = moment)]
    since: Seconds,
    /// Until how long ago, or until when [default: now]
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<Seconds>,
}

impl PastArgs {
    pub fn store(&self) -> anyhow::Result<Store> {
        self.store.store()?.context("name the history with --history or WEIR_HISTORY")
    }

    pub fn period(&self) -> anyhow::Result<Period> {
        let until = self.until.unwrap_or_else(now);
        ensure!(self.since < until, "--since must come before --until, and before now");
        Ok(Period { since: self.since, until, step: None })
    }
}

/// The one job that goes by `wanted`, with or without its namespace. With none wanted, the only job.
pub fn choose<'a>(jobs: impl Iterator<Item = &'a JobKey>, wanted: Option<&str>) -> anyhow::Result<JobKey> {
    let (all, wanted): (Vec<&JobKey>, _) = (jobs.collect(), wanted.map(JobKey::new));
    let fits = |job: &&JobKey| wanted.as_ref().is_none_or(|wanted| job.name.ends_with(&format!("/{}", wanted.name)));
    let exact = all.iter().copied().find(|&job| Some(job) == wanted.as_ref());
    let found: Vec<&JobKey> = exact.map_or_else(|| all.iter().copied().filter(fits).collect(), |job| vec![job]);
    let list =
        |jobs: &[&JobKey]| words::some_of(jobs.iter().map(|job| format!("\"{}\"", words::label(&job.name))), 8, ", ");
    match (&found[..], wanted) {
        ([job], _) => Ok((*job).clone()),
        ([], Some(wanted)) if !all.is_empty() => {
            bail!("the history has no job \"{}\"; it has {}", words::label(&wanted.name), list(&all))
        }
        ([], _) => bail!("the history holds no job yet"),
        _ => bail!("several jobs fit; choose one with --job: {}", list(&found)),
    }
}

/// What is missing from a command's reads of the history. Each is told once.
#[derive(Default)]
pub struct Gaps(BTreeSet<String>);

impl Gaps {
    pub fn warn<T>(&mut self, found: Found<T>) -> T {
        for error in found.missed.iter().filter(|error| self.0.insert(error.to_string())) {
            eprintln!("warning: {error}. What it holds is left out");
        }
        found.value
    }
}

pub fn read_manifest(path: &Path) -> anyhow::Result<FlinkAutoscaler> {
    let read = || {
        let resource = manifest::load(path)?;
        resource.policy(Timestamp::now())?;
        anyhow::Ok(resource)
    };
    read().with_context(|| path.display().to_string())
}

/// The name under which the resource's job is recorded.
pub fn key_of(resource: &FlinkAutoscaler) -> Option<JobKey> {
    let namespace = resource.metadata.namespace.as_deref().unwrap_or_default();
    resource.metadata.name.as_ref().map(|name| JobKey::within(namespace, name))
}

#[derive(clap::Args)]
#[command(next_help_heading = "Bursting onto rented slots")]
pub struct TariffArgs {
    /// The slots that the job can have without renting
    #[arg(long, value_name = "COUNT", requires = "slot_hour_price", value_parser = clap::value_parser!(u32).range(0..=1_000_000))]
    own_slots: Option<u32>,
    /// What one further slot costs for an hour
    #[arg(long, value_name = "PRICE", requires = "own_slots", value_parser = amount)]
    slot_hour_price: Option<f64>,
}

impl TariffArgs {
    pub fn tariff(&self) -> Option<Tariff> {
        self.own_slots.zip(self.slot_hour_price).map(|(own_slots, price)| Tariff { own_slots, price })
    }
}

pub fn amount(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number| (0.0..=1e12).contains(number));
    number.ok_or("write a plain number from 0 to 1e12, such as 0.05 or 20000")
}

pub fn duration(text: &str) -> Result<Seconds, String> {
    Ok(crate::api::Duration::from(text).parse()?.as_secs_f64())
}

fn retention(text: &str) -> Result<Seconds, String> {
    Some(duration(text)?).filter(|span| *span >= 3600.0).ok_or_else(|| "it must be at least 1h".into())
}

pub fn moment(text: &str) -> Result<Seconds, String> {
    let text = text.trim();
    // The other two parsers take a zone in brackets too, and pass over it.
    let at = if text.contains('[') {
        let zoned = DateTimeParser::new().disambiguation(Disambiguation::Reject).parse_zoned(text);
        let remedy = "write it as 2026-03-02T18:00[Europe/Berlin], or with an offset, as 2026-03-02T18:00+01:00";
        Some(zoned.map_err(|error| format!("{error}; {remedy}"))?.timestamp())
    } else {
        let civil = || text.parse::<DateTime>().ok().and_then(|time| TimeZone::UTC.to_timestamp(time).ok());
        text.parse::<Timestamp>().ok().or_else(civil)
    };
    at.map(|at| at.as_duration().as_secs_f64())
        .or_else(|| duration(text).ok().map(|ago| now() - ago))
        .map(|at| at.max(0.0))
        .ok_or_else(|| "write a duration such as 90m or 2d, or a time with its date, such as 2026-03-02T18:00".into())
}

/// As Kubernetes writes one, with or without a B.
fn size(text: &str) -> Result<i64, &'static str> {
    // The crate would take a bare number for bytes, and a limit that small would empty the history.
    let is_plain = text.contains(['M', 'G', 'T']) && !text.contains('.');
    let bytes = text.parse::<ByteSize>().ok().filter(|_| is_plain).and_then(|size| size.as_u64().try_into().ok());
    bytes.filter(|&bytes| bytes > 0).ok_or("write a whole number with its unit, such as 500Mi or 20Gi")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_a_whole_number_with_its_unit() {
        for (text, bytes) in [("1M", 1_000_000), ("500Mi", 500 << 20), ("20 GiB", 20 << 30), ("2TB", 2_000_000_000_000)]
        {
            assert_eq!(size(text), Ok(bytes), "{text}");
        }
        for text in ["", "500", "500m", "5Ki", "0Gi", "-1Gi", "1.5Gi", "1,5Gi", "Gi", "99999999Ti"] {
            assert!(size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_time_is_read_in_the_zone_that_it_names() {
        let forms = [
            "2026-03-02T17:00",
            "2026-03-02 17:00:00Z",
            "2026-03-02T18:00+01:00",
            "2026-03-02T18:00[Europe/Berlin]",
            "2026-03-02T18:00+01:00[Europe/Berlin]",
            "2026-03-02T12:00[-05:00]",
        ];
        for text in forms {
            assert_eq!(moment(text), Ok(1_772_470_800.0), "{text}");
        }
    }

    #[test]
    fn a_time_that_reads_two_ways_is_refused() {
        let cases = [
            ("04:26:00", "with its date"),
            ("04:26", "with its date"),
            ("1,500s", "such as 90m"),
            ("2026-03-02T18:00[Europe/Berln]", "Europe/Berln"),
            ("2026-03-02T18:00+05:00[Europe/Berlin]", "with an offset"),
            ("2026-10-25T02:30[Europe/Berlin]", "ambiguous"),
        ];
        for (text, words) in cases {
            assert!(moment(text).is_err_and(|error| error.contains(words)), "{text}: {:?}", moment(text));
        }
    }
}
