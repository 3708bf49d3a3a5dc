//! A store in one file.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::types::Value;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior, params, params_from_iter};

use super::database::{Access, Database, Outcome, Row, column};
use super::error::Problem;
use super::files::{self, Opened};
use super::record::{Entry, values};
use crate::words;

/// How long to wait for another process that writes to the same file.
const LOCK_WAIT: Duration = Duration::from_secs(10);
/// With a write-ahead log, readers block no writer, and a killed process loses no transaction that it has committed.
/// The cache holds the newest pages of a thousand jobs.
const SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 33554432";

pub struct Sqlite {
    connection: Connection,
    path: PathBuf,
    /// For a writer.
    opened: Option<Opened>,
}

impl From<rusqlite::Error> for Problem {
    fn from(error: rusqlite::Error) -> Self {
        let said = words::printable(&error.to_string(), 300);
        match error.sqlite_error().map(|cause| (cause.code, cause.extended_code.get())) {
            Some((ErrorCode::DiskFull, _) | (_, rusqlite::ffi::SQLITE_IOERR_SHMSIZE)) => Self::Full,
            Some((ErrorCode::NotADatabase, _)) => Self::Foreign,
            Some((ErrorCode::DatabaseCorrupt, _)) => Self::Damaged(said),
            Some((ErrorCode::CannotOpen | ErrorCode::ReadOnly, _)) => Self::Unopenable,
            _ => Self::Other(said),
        }
    }
}

impl Sqlite {
    pub fn open(path: &Path, access: Access) -> Outcome<Self> {
        let flags = match (access, path.metadata()) {
            // SQLite would take a device, or a file of one byte, for an empty database.
            (_, Ok(found)) if !found.is_file() || found.len() == 1 => return Err(Problem::Foreign),
            (Access::Read, Err(error)) if error.kind() == ErrorKind::NotFound => return Err(Problem::Missing),
            (Access::Read, _) => OpenFlags::SQLITE_OPEN_READ_ONLY,
            // Only a missing file is opened here: closing any handle on one drops this process's locks on it.
            (_, Err(_)) => match files::create(path) {
                Ok(()) => OpenFlags::SQLITE_OPEN_READ_WRITE,
                Err(error) if error.kind() == ErrorKind::StorageFull => return Err(Problem::Full),
                Err(_) => return Err(Problem::Unopenable),
            },
            (_, Ok(_)) => OpenFlags::SQLITE_OPEN_READ_WRITE,
        };
        let mut connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        connection.busy_timeout(LOCK_WAIT)?;
        // Even a reader makes files beside the database, which it cannot in a read-only folder. Without a log there is
        // no writer, and nothing to miss.
        let is_barred = || {
            let first_read = connection.execute_batch("PRAGMA schema_version");
            matches!(first_read.map_err(Problem::from), Err(Problem::Unopenable))
        };
        if matches!(access, Access::Read)
            && !Path::new(&format!("{}-wal", path.display())).exists()
            && is_barred()
            && let Ok(url) = url::Url::from_file_path(path)
        {
            connection = Connection::open_with_flags(format!("{url}?immutable=1"), flags | OpenFlags::SQLITE_OPEN_URI)?;
        }
        Ok(Self { connection, path: path.to_owned(), opened: None })
    }
}

impl Database for Sqlite {
    fn run(&mut self, sql: &str) -> Outcome {
        Ok(self.connection.execute_batch(sql)?)
    }

    fn query(&mut self, sql: &str, each: &mut dyn FnMut(Row) -> Outcome) -> Outcome {
        let mut statement = self.connection.prepare(sql)?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            each(Row::Sqlite(row))?;
        }
        Ok(())
    }

    fn insert(&mut self, batch: &[Entry]) -> Outcome {
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        {
            let mut jobs = transaction.prepare_cached("INSERT OR IGNORE INTO weir_jobs VALUES (?, ?)")?;
            let mut events = transaction.prepare_cached("INSERT OR IGNORE INTO weir_events VALUES (?, ?, ?, ?, ?)")?;
            let mut samples = transaction
                .prepare_cached("INSERT OR IGNORE INTO weir_samples VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
            for entry in batch {
                let job = entry.job.id;
                jobs.execute(params![job, &*entry.job.name])?;
                for event in &entry.events {
                    events.execute(params![job, event.at, event.kind as i64, event.position, event.body])?;
                }
                for (at, vertex, measure) in &entry.samples {
                    let keys = [job, *at, *vertex].map(Value::from);
                    samples.execute(params_from_iter(keys.into_iter().chain(values(measure).map(Value::from))))?;
                }
            }
        }
        Ok(transaction.commit()?)
    }

    fn begin_migration(&mut self) -> Outcome {
        self.run("BEGIN IMMEDIATE")
    }

    fn tables(&mut self) -> Outcome<Vec<String>> {
        column(self, "SELECT name FROM sqlite_schema")
    }

    fn exceeds(&mut self, bytes: i64) -> Outcome<bool> {
        let used = "SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        Ok(self.integer(used)? > Some(bytes))
    }

    fn claim(&mut self) -> Outcome {
        files::make_private(&self.path);
        // SQLite does not wait for the lock that this takes, and two processes may be creating one file.
        let deadline = Instant::now() + LOCK_WAIT;
        while let Err(error) = self.connection.execute_batch(SETTINGS) {
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || Instant::now() >= deadline {
                return Err(error.into());
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        // The log and its index come into being at the first read.
        self.tables()?;
        self.opened = Some(Opened::at(&self.path));
        Ok(())
    }

    fn check_in_place(&mut self) -> Outcome {
        let Some(opened) = self.opened.take_if(|opened| opened.has_moved() || opened.is_emptied()) else {
            return Ok(());
        };
        // A file that was moved away gets what is still in the log. Into an emptied one, that would put fragments.
        if !opened.is_emptied() {
            self.run("PRAGMA wal_checkpoint(TRUNCATE)").ok();
        }
        opened.remove_leftovers();
        self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        Err(Problem::Gone)
    }
}
