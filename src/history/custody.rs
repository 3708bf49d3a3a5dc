//! What one writer may do to a store beyond adding records, and what it remembers of it between connections.

use std::time::Instant;

use super::clock::Clock;
use super::database::{Access, Database, Outcome};
use super::error::Problem;
use super::location::Location;
use super::schema::{Header, Limits};
use super::upkeep;

#[derive(Clone, Copy, Debug, Default)]
pub struct Mandate {
    /// Only what the user has set.
    pub asked: Limits,
    /// It deletes and thins nothing, shortens no limit, and migrates no store.
    pub is_dry_run: bool,
}

pub struct Custody {
    pub location: Location,
    mandate: Mandate,
    /// As last read.
    known: Option<Header>,
    clock: Option<Clock>,
}

impl Custody {
    pub fn new(location: Location, mandate: Mandate) -> Self {
        Self { location, mandate, known: None, clock: None }
    }

    pub fn open(&self) -> Outcome<Box<dyn Database>> {
        let access = if self.mandate.is_dry_run { Access::Append } else { Access::Write };
        match (self.location.open(access), &self.location) {
            // A database that this writer never saw is more likely a slip in the URL than a loss.
            (Err(Problem::NoDatabase), Location::Server(server)) if self.known.is_some() => {
                // Weir may lack the right, or another replica may have been first. Opening tells which.
                server.create_database().ok();
                self.location.open(access)
            }
            (opened, _) => opened,
        }
    }

    /// Called before each round of writes. Returns whether another store has taken the place of the last one.
    ///
    /// What was asked for is recorded once, so the writer that started last decides.
    pub fn look(&mut self, database: &mut dyn Database) -> Outcome<bool> {
        database.check_in_place()?;
        let mut header = Header::read(database)?;
        let lost = self.known.filter(|known| known.id != header.id);
        if self.known.is_none() || lost.is_some() {
            // A store that is begun again takes over the limits of the lost one. A restored one has its own.
            let is_empty = database.integer("SELECT count(*) FROM weir_jobs")? == Some(0);
            let inherited = lost.filter(|_| is_empty).map(|lost| lost.limits);
            header.limits = self.settle(database, inherited.unwrap_or(self.mandate.asked), header.limits)?;
            self.clock = None;
        }
        if lost.is_some() {
            tracing::warn!(
                "the history in {} was lost, and has been begun again; to have its records back, stop Weir and restore \
                 a backup",
                self.location
            );
        }
        self.known = Some(header);
        Ok(lost.is_some())
    }

    fn settle(&self, database: &mut dyn Database, asked: Limits, held: Limits) -> Outcome<Limits> {
        let location = &self.location;
        let limits = if self.mandate.is_dry_run { asked.at_least(held) } else { asked.or(held) };
        if limits != held {
            limits.write(database)?;
        }
        let keeps = format!("the history in {location} keeps its records {limits}");
        if limits != asked.or(held) {
            tracing::warn!("{keeps}; a dry run shortens no limit");
        } else if limits != held && held != Limits::default() {
            tracing::info!("{keeps}; until now it kept them {held}");
        } else if limits.retention.is_none() || limits.bytes.is_none() {
            tracing::warn!(
                "{keeps}, as an earlier Weir did not record its limits; set --history-retention and --history-max-size \
                 once, or the chart's history.retention and history.maxSize"
            );
        } else {
            tracing::info!("{keeps}");
        }
        Ok(limits)
    }

    /// The limits and the time for an upkeep. A dry run does none, and so must stop at the store's size.
    pub fn upkeep(&mut self, database: &mut dyn Database) -> Outcome<Option<(Limits, i64)>> {
        let header = self.known.unwrap_or_default();
        if self.mandate.is_dry_run {
            let is_at_limit = self.mandate.asked.or(header.limits).bytes.map(|bytes| database.exceeds(bytes));
            return if is_at_limit.transpose()? == Some(true) { Err(Problem::AtLimit) } else { Ok(None) };
        }
        let wall = jiff::Timestamp::now().as_millisecond();
        let mut clock = match (self.clock.take(), header.clock) {
            (Some(clock), _) => clock,
            (None, Some(last)) => Clock::resume(last, Instant::now()),
            (None, None) => Clock::resume(upkeep::newest(database)?.unwrap_or(wall), Instant::now()),
        };
        let now = clock.read(wall, Instant::now());
        self.clock = Some(clock);
        // On a full disk this fails, and the upkeep may yet make room. An earlier time only delays the next writer's.
        database.run(&format!("UPDATE weir_store SET clock = {now}")).ok();
        Ok(Some((header.limits, now)))
    }
}
