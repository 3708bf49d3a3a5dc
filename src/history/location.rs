//! Where history is kept, and which of several servers a job belongs to.

use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;

use super::database::{Access, Database};
use super::error::{Error, Problem};
use super::postgres::{Postgres, Server};
use super::record::{Entry, JobKey, hash};
use super::schema;
use super::sqlite::Sqlite;
use crate::words;

const MOST_SERVERS: usize = 16;

#[derive(Clone, derive_more::Display)]
pub(super) enum Location {
    #[display("{}", words::printable(&_0.to_string_lossy(), 500))]
    File(PathBuf),
    #[display("{}", _0.name)]
    Server(Arc<Server>),
}

impl Location {
    fn parse(text: &str) -> Result<Self, String> {
        if is_url(text) {
            return Ok(Self::Server(Arc::new(Server::parse(text)?)));
        }
        // Taken for a file's name, a mistyped URL would put its password into messages and onto the disk.
        let has_keywords = ["host=", "hostaddr=", "dbname=", "user="].iter().any(|keyword| text.starts_with(keyword));
        if text.is_empty() || text.contains(":/") || has_keywords || holds_password(text) {
            return Err("must be a file's path, or a URL such as postgres://USER@HOST/DATABASE".into());
        }
        // SQLite gives names such as `:memory:` and `file:x` a meaning of their own.
        std::path::absolute(text).map(Self::File).map_err(|error| format!("is not a path ({error})"))
    }

    /// It blocks.
    pub fn open(&self, access: Access) -> Result<Box<dyn Database>, Problem> {
        let mut database: Box<dyn Database> = match self {
            Self::File(path) => Box::new(Sqlite::open(path, access)?),
            Self::Server(server) => Box::new(Postgres::open(server)?),
        };
        schema::prepare(&mut *database, access, schema::MIGRATIONS)?;
        Ok(database)
    }

    pub fn error(&self, problem: Problem) -> Error {
        Error { location: self.to_string(), problem }
    }
}

fn is_url(text: &str) -> bool {
    text.starts_with("postgres://") || text.starts_with("postgresql://")
}

/// Whether any address in the text has a password, also one that is mistyped or in a form that Weir does not take.
pub fn holds_password(text: &str) -> bool {
    let squeezed: String = text.to_lowercase().split_whitespace().collect();
    let has_login = |address: &str| {
        let rest = address.split_once(":/").map_or(address, |(_, rest)| rest);
        rest.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'))
    };
    let is_escaped =
        |address: &str| is_url(address) && Server::parse(address).is_ok_and(|server| server.has_password());
    squeezed.contains("password=") || text.split_whitespace().any(|address| has_login(address) || is_escaped(address))
}

/// One file, or one or more servers.
#[derive(Clone)]
pub struct Store(Arc<[Location]>);

impl Store {
    /// Each text is a path, or URLs with white space between them. No error repeats a text, which may hold a password.
    pub fn parse(texts: &[String]) -> Result<Self, String> {
        let each = texts
            .iter()
            .map(|text| text.trim_start_matches('\u{feff}').trim())
            .flat_map(|text| if is_url(text) { text.split_whitespace().collect() } else { vec![text] });
        let locations: Vec<Location> = each.map(Location::parse).collect::<Result<_, _>>()?;
        let has_file = locations.iter().any(|location| matches!(location, Location::File(_)));
        if locations.is_empty() || locations.len() > MOST_SERVERS || (has_file && locations.len() > 1) {
            Err(format!("takes one file, or from 1 to {MOST_SERVERS} PostgreSQL servers"))
        } else if !locations.iter().map(Location::to_string).all_unique() {
            Err("names one database twice".into())
        } else {
            Ok(Self(locations.into()))
        }
    }

    pub(super) fn locations(&self) -> &[Location] {
        &self.0
    }

    /// Rendezvous hashing: a new server takes its share of the jobs from each of the others, and no other job moves.
    pub(super) fn home_of(&self, job: &JobKey) -> usize {
        if self.0.len() == 1 {
            return 0;
        }
        (0..self.0.len()).max_by_key(|&index| hash(&format!("{} {}", self.0[index], job.name))).unwrap_or(0)
    }

    /// Stores one entry at once, for a command that has no more to write.
    pub async fn write(&self, entry: Entry) -> Result<(), Error> {
        let home = &self.0[self.home_of(&entry.job)];
        let (location, batch) = (home.clone(), Vec::from_iter((entry.records() > 0).then_some(entry)));
        let writing = tokio::task::spawn_blocking(move || location.open(Access::Append)?.insert(&batch));
        let written = writing.await.unwrap_or_else(|error| Err(Problem::Other(error.to_string())));
        written.map_err(|problem| home.error(problem))
    }

    /// Opens a file for writing once, to find a mistake in its name at the start. A server may just be away.
    pub fn check_file(&self) -> Result<(), Error> {
        let [file @ Location::File(path)] = &*self.0 else { return Ok(()) };
        match file.open(Access::Append) {
            // These cost only the history, and its writer tells of them.
            Ok(_) | Err(Problem::Full | Problem::Damaged(_)) => Ok(()),
            Err(Problem::Unopenable) if path.parent().is_some_and(std::path::Path::is_dir) => Ok(()),
            Err(problem) => Err(file.error(problem)),
        }
    }
}
