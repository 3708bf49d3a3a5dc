//! Keeps a store within its age and its size: old samples are thinned to means, and the oldest records deleted.

use super::database::{Database, Outcome, column};
use super::record::{Kind, millis};
use super::schema::{self, Limits, RECORD_TABLES};

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// Samples older than this become means over [`MEAN_OVER`]. A store that is too large keeps them for an hour only.
const THIN_AFTER: i64 = 2 * DAY;
const MEAN_OVER: i64 = 5 * MINUTE;
/// A layout is recorded daily, and names the vertices of the samples that follow it.
const LAYOUT_OUTLIVES: i64 = 2 * DAY;
/// Each round frees a tenth of the time that is left.
const MOST_ROUNDS: usize = 100;

/// Called between two transactions, so that no batch waits for the whole upkeep.
type Pause<'a> = &'a mut dyn FnMut(&mut dyn Database) -> Outcome;

pub fn run(database: &mut dyn Database, limits: Limits, now: i64, pause: Pause) -> Outcome {
    if let Some(retention) = limits.retention {
        delete(database, now.saturating_sub(millis(retention)), pause)?;
    }
    thin(database, now.saturating_sub(THIN_AFTER), pause)?;
    let Some(bytes) = limits.bytes else { return Ok(()) };
    for round in 0..MOST_ROUNDS {
        // The rest is room for what comes before the next upkeep.
        if !database.exceeds(bytes / 10 * 9)? {
            break;
        }
        if round == 0 {
            crate::telemetry::count_history_eviction();
            tracing::warn!(
                "the history is at its size limit, and gives up its oldest records; raise --history-max-size"
            );
        }
        let next = |oldest: i64| oldest.saturating_add((now.saturating_sub(oldest) / 10).max(MEAN_OVER));
        let sample = extreme(database, "min", "weir_samples")?;
        match (sample, extreme(database, "min", "weir_means")?.into_iter().chain(sample).min()) {
            (Some(sample), _) if sample < now - HOUR => thin(database, next(sample), pause)?,
            (_, Some(any)) if any < now - MINUTE => delete(database, next(any).min(now - MINUTE), pause)?,
            _ => break,
        }
    }
    Ok(())
}

/// The moment of the last record of any job.
pub fn newest(database: &mut dyn Database) -> Outcome<Option<i64>> {
    RECORD_TABLES.iter().try_fold(None, |newest, table| Ok(extreme(database, "max", table)?.max(newest)))
}

/// The `min` or `max` of a table's moments. It is taken job by job, which the table's key makes fast.
fn extreme(database: &mut dyn Database, which: &str, table: &str) -> Outcome<Option<i64>> {
    database.integer(&format!("SELECT {which}((SELECT {which}(at) FROM {table} WHERE job = id)) FROM weir_jobs"))
}

fn jobs_with_rows(database: &mut dyn Database, table: &str, before: i64) -> Outcome<Vec<i64>> {
    let sql = format!("SELECT id FROM weir_jobs WHERE (SELECT min(at) FROM {table} WHERE job = id) < {before}");
    column(database, &sql)
}

/// Runs `sql` on each job's rows before a moment, a slice of time at once, from the oldest on.
fn in_slices(
    database: &mut dyn Database,
    table: &str,
    (before, slice): (i64, i64),
    sql: impl Fn(&str) -> String,
    pause: Pause,
) -> Outcome {
    for job in jobs_with_rows(database, table, before)? {
        let first = format!("SELECT min(at) FROM {table} WHERE job = {job} AND at < {before}");
        while let Some(oldest) = database.integer(&first)? {
            let end = (oldest.div_euclid(slice) + 1).saturating_mul(slice).min(before);
            database.run(&sql(&format!("FROM {table} WHERE job = {job} AND at < {end}")))?;
            pause(database)?;
        }
    }
    Ok(())
}

fn thin(database: &mut dyn Database, before: i64, pause: Pause) -> Outcome {
    let (before, means) = (before / MEAN_OVER * MEAN_OVER, schema::means());
    let sql = |rows: &str| {
        format!(
            "BEGIN; INSERT INTO weir_means SELECT job, max(at), vertex, {means} {rows}
            GROUP BY job, at / {MEAN_OVER}, vertex ON CONFLICT DO NOTHING; DELETE {rows}; COMMIT"
        )
    };
    in_slices(database, "weir_samples", (before, 3 * MEAN_OVER), sql, pause)
}

fn delete(database: &mut dyn Database, before: i64, pause: Pause) -> Outcome {
    for (table, slice) in [("weir_samples", HOUR), ("weir_means", DAY)] {
        in_slices(database, table, (before, slice), |rows| format!("DELETE {rows}"), pause)?;
    }
    let (layout, layout_before) = (Kind::Layout as i64, before.saturating_sub(LAYOUT_OUTLIVES));
    let is_old = format!("at < {before} AND (kind <> {layout} OR at < {layout_before})");
    for job in jobs_with_rows(database, "weir_events", before)? {
        database.run(&format!("DELETE FROM weir_events WHERE job = {job} AND {is_old}"))?;
        pause(database)?;
    }
    let is_empty = RECORD_TABLES.map(|table| format!("NOT EXISTS (SELECT 1 FROM {table} WHERE job = id)"));
    database.run(&format!("DELETE FROM weir_jobs WHERE {}", is_empty.join(" AND ")))
}
