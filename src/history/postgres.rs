//! A store on a PostgreSQL server.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use itertools::{Itertools, chain};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::runtime::Runtime;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::Url;

use super::database::{Database, Outcome, Row, column};
use super::error::Problem;
use super::record::{Entry, values};
use crate::http::{causes, is_loopback};
use crate::words;

const CONNECT_WITHIN: Duration = Duration::from_secs(5);
const ANSWER_WITHIN: Duration = Duration::from_secs(30);
/// A sample's row and its entry in the index; and the same for an event, without its text.
const SAMPLE_BYTES: i64 = 190;
const EVENT_BYTES: i64 = 170;

#[derive(Clone)]
pub struct Server {
    /// Without the user and the password, so that it can be shown, and so that a new password moves no job.
    pub name: String,
    config: Config,
    authorities: Option<PathBuf>,
}

impl Server {
    pub fn parse(text: &str) -> Result<Self, String> {
        let malformed = || {
            "is not a URL such as postgres://USER:PASSWORD@HOST:PORT/DATABASE; percent-encode any of @ / ? # in the \
             user and the password, and put a space between two servers"
                .to_owned()
        };
        let mut url = Url::parse(text).map_err(|_| malformed())?;
        // An @ after the host shows that a part of the password was taken for something else.
        let rest = &url[url::Position::BeforePath..];
        if rest.contains('@') || rest.contains("://") || url.fragment().is_some() {
            return Err(malformed());
        }
        let host = url.host_str().filter(|host| !host.is_empty()).ok_or_else(malformed)?.to_owned();
        let authorities = url.query_pairs().find(|(key, _)| key == "sslrootcert").map(|(_, path)| path.into_owned());
        // The driver leaves certificates to its caller, who always checks them.
        let options = (url.query().unwrap_or_default().split('&'))
            .filter(|option| !option.is_empty() && !option.starts_with("sslrootcert="))
            .map(|option| if option.starts_with("sslmode=verify-") { "sslmode=require" } else { option })
            .join("&");
        url.set_query(Some(options.as_str()).filter(|options| !options.is_empty()));
        let mut config: Config = url.as_str().parse().map_err(
            |_| "has an option that Weir does not know; it takes sslmode, sslrootcert, options and application_name",
        )?;
        if config.get_application_name().is_none() {
            config.application_name("weir");
        }
        // Left to itself, the driver goes on in clear if the server, or anyone on the way, says that it has no TLS.
        if config.get_ssl_mode() != SslMode::Disable && (authorities.is_some() || !is_on_this_machine(&config)) {
            config.ssl_mode(SslMode::Require);
        }
        let database = config.get_dbname().or(config.get_user()).unwrap_or_default();
        let name = words::printable(&format!("postgres://{host}:{}/{database}", url.port().unwrap_or(5432)), 500);
        Ok(Self { name, config, authorities: authorities.filter(|path| path != "system").map(PathBuf::from) })
    }

    pub fn has_password(&self) -> bool {
        self.config.get_password().is_some()
    }

    /// From one of the databases that every server has. It needs the right CREATEDB.
    pub fn create_database(&self) -> Outcome {
        let name = self.config.get_dbname().or(self.config.get_user()).unwrap_or_default();
        let mut other = self.clone();
        other.config.dbname(if name == "postgres" { "template1" } else { "postgres" });
        Postgres::open(&other)?.run(&format!("CREATE DATABASE \"{}\"", name.replace('"', "\"\"")))
    }

    fn tls(&self) -> Outcome<MakeRustlsConnect> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(match &self.authorities {
            Some(path) => CertificateDer::pem_file_iter(path)
                .and_then(Iterator::collect)
                .map_err(|error| Problem::Other(format!("its sslrootcert cannot be read ({error})")))?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        #[expect(deprecated, reason = "kube uses ring too, and one provider is enough")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| Problem::Other(error.to_string()))?;
        Ok(MakeRustlsConnect::new(builder.with_root_certificates(roots).with_no_client_auth()))
    }
}

/// The options `host` and `hostaddr` add to the URL's own host, or take its place.
fn is_on_this_machine(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => is_loopback(name),
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(std::net::IpAddr::is_loopback)
}

impl From<tokio_postgres::Error> for Problem {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            let is_untrusted =
                causes(&error).any(|cause| matches!(cause.downcast_ref(), Some(rustls::Error::InvalidCertificate(_))));
            // The driver keeps the kinds of its own errors private, so only their text tells them apart.
            let cause = words::printable(&anyhow::Error::from(error).root_cause().to_string(), 300);
            return if is_untrusted {
                Self::Other(format!("{cause}; name the server's authority with sslrootcert=FILE in the URL"))
            } else if cause == "server does not support TLS" {
                Self::NoTls
            } else if cause == "password missing" {
                Self::Other(
                    "its server asks for a password; set PGPASSWORD, or put the whole URL in WEIR_HISTORY".into(),
                )
            } else {
                Self::Unreachable(cause)
            };
        };
        let said = words::printable(refusal.message(), 300);
        match refusal.code() {
            &SqlState::DISK_FULL => Self::Full,
            &SqlState::INVALID_CATALOG_NAME => Self::NoDatabase,
            &SqlState::ADMIN_SHUTDOWN | &SqlState::CANNOT_CONNECT_NOW => Self::Unreachable(said),
            _ => Self::Other(said),
        }
    }
}

/// The driver is asynchronous, which lets every call have a time limit. It runs on the caller's thread.
pub struct Postgres {
    client: Client,
    runtime: Driver,
}

/// Ends without waiting for a name lookup that hangs.
struct Driver(Option<Runtime>);

impl Drop for Driver {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

impl Driver {
    fn wait<T>(&self, limit: Duration, call: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        let limited = async { tokio::time::timeout(limit, call).await.ok() };
        let outcome = self.0.as_ref().and_then(|runtime| runtime.block_on(limited));
        outcome.unwrap_or_else(|| Err(Problem::Unreachable(format!("no answer in {} s", limit.as_secs()))))
    }
}

impl Postgres {
    pub fn open(server: &Server) -> Outcome<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = Driver(Some(runtime.map_err(|error| Problem::Other(error.to_string()))?));
        let mut config = server.config.clone();
        if let Some(password) = std::env::var_os("PGPASSWORD").filter(|_| !server.has_password()) {
            config.password(password.as_encoded_bytes());
        }
        let client = runtime.wait(CONNECT_WITHIN, async {
            let (client, connection) = config.connect(server.tls()?).await?;
            tokio::spawn(connection);
            Ok(client)
        })?;
        Ok(Self { client, runtime })
    }
}

/// One statement, and so one transaction and one round trip. Each column comes as an array.
const INSERT: &str = "
    WITH jobs AS (INSERT INTO weir_jobs SELECT * FROM unnest($1, $2) ORDER BY 1 ON CONFLICT DO NOTHING),
    events AS (INSERT INTO weir_events SELECT * FROM unnest($3, $4, $5, $6, $7) ON CONFLICT DO NOTHING)
    INSERT INTO weir_samples
    SELECT unnest($8), unnest($9), unnest($10), unnest($11), unnest($12), unnest($13), unnest($14), unnest($15),
        unnest($16), unnest($17), unnest($18), unnest($19), unnest($20)
    ON CONFLICT DO NOTHING";

fn transposed<T, const WIDTH: usize>(rows: impl Iterator<Item = [T; WIDTH]>) -> [Vec<T>; WIDTH] {
    let mut columns = std::array::from_fn(|_| Vec::new());
    for row in rows {
        columns.iter_mut().zip(row).for_each(|(column, value): (&mut Vec<T>, T)| column.push(value));
    }
    columns
}

impl Database for Postgres {
    fn run(&mut self, sql: &str) -> Outcome {
        self.runtime.wait(ANSWER_WITHIN, async { Ok(self.client.batch_execute(sql).await?) })
    }

    fn query(&mut self, sql: &str, each: &mut dyn FnMut(Row) -> Outcome) -> Outcome {
        self.runtime.wait(ANSWER_WITHIN, async {
            let mut rows = std::pin::pin!(self.client.query_typed_raw(sql, Vec::<(i64, Type)>::new()).await?);
            while let Some(row) = rows.try_next().await? {
                each(Row::Postgres(&row))?;
            }
            Ok(())
        })
    }

    fn insert(&mut self, batch: &[Entry]) -> Outcome {
        let events = || batch.iter().flat_map(|entry| entry.events.iter().map(|event| (entry.job.id, event)));
        let samples = || batch.iter().flat_map(|entry| entry.samples.iter().map(|sample| (entry.job.id, sample)));
        let (ids, names): (Vec<i64>, Vec<&str>) = batch.iter().map(|entry| (entry.job.id, &*entry.job.name)).unzip();
        let event_keys = transposed(events().map(|(job, event)| [job, event.at, event.kind as i64, event.position]));
        let bodies: Vec<&str> = events().map(|(_, event)| event.body.as_str()).collect();
        let sample_keys = transposed(samples().map(|(job, &(at, vertex, _))| [job, at, vertex]));
        let measures = transposed(samples().map(|(_, (.., measure))| values(measure)));

        let arrays = chain!(
            [(&ids as &(dyn ToSql + Sync), Type::INT8_ARRAY), (&names as _, Type::TEXT_ARRAY)],
            event_keys.iter().map(|column| (column as _, Type::INT8_ARRAY)),
            [(&bodies as _, Type::TEXT_ARRAY)],
            sample_keys.iter().map(|column| (column as _, Type::INT8_ARRAY)),
            measures.iter().map(|column| (column as _, Type::FLOAT8_ARRAY)),
        );
        let arrays = arrays.collect_vec();
        self.runtime.wait(ANSWER_WITHIN, async { Ok(self.client.query_typed(INSERT, &arrays).await.map(drop)?) })
    }

    fn begin_migration(&mut self) -> Outcome {
        self.run("BEGIN; SELECT pg_advisory_xact_lock(hashtext('weir_schema'))")
    }

    fn migrate(&mut self, migration: &str) -> Outcome {
        self.run(&migration.replace(" WITHOUT ROWID", ""))
    }

    /// The database may be shared with other programs.
    fn tables(&mut self) -> Outcome<Vec<String>> {
        let sql = "SELECT relname::text FROM pg_class
            WHERE relkind = 'r' AND starts_with(relname, 'weir_') AND pg_table_is_visible(oid)";
        column(self, sql)
    }

    /// The files do not shrink when rows are deleted, so once they are large it is the rows that are counted.
    fn exceeds(&mut self, bytes: i64) -> Outcome<bool> {
        let files = "SELECT pg_total_relation_size('weir_samples') + pg_total_relation_size('weir_means')
            + pg_total_relation_size('weir_events')";
        let rows = format!(
            "SELECT {SAMPLE_BYTES} * ((SELECT count(*) FROM weir_samples) + (SELECT count(*) FROM weir_means))
            + (SELECT coalesce(sum({EVENT_BYTES} + pg_column_size(body)), 0) FROM weir_events)"
        );
        Ok(self.integer(files)? > Some(bytes) && self.integer(&rows)? > Some(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn off_loopback_only_sslmode_disable_does_without_tls() {
        let cases = [
            ("db.invalid/weir", SslMode::Require),
            ("192.0.2.1/weir?sslmode=prefer", SslMode::Require),
            ("localhost/weir?host=db.invalid", SslMode::Require),
            ("localhost/weir?hostaddr=192.0.2.1", SslMode::Require),
            ("localhost,db.invalid/weir", SslMode::Require),
            ("localhost/weir?sslrootcert=system", SslMode::Require),
            ("db.invalid/weir?sslmode=disable", SslMode::Disable),
            ("localhost/weir", SslMode::Prefer),
            ("[::1]:5433/weir", SslMode::Prefer),
            ("%2Frun%2Fpostgresql/weir", SslMode::Prefer),
        ];
        for (rest, mode) in cases {
            assert_eq!(
                Server::parse(&format!("postgres://weir@{rest}")).unwrap().config.get_ssl_mode(),
                mode,
                "{rest}"
            );
        }
    }
}
