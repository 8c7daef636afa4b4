//! A survey's catalogue, which is an SQLite database with the tables of `schema.sql`.
//!
//! Each cadence is added in one transaction, and so is each ranking. A process that is killed therefore leaves the
//! catalogue whole, with all that it had committed.

mod adding;
mod earlier_runs;
mod labels;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

use super::inventory::Listing;
use crate::error::Error;
pub use adding::{add_cadence, add_observation, remove_observation};
pub use earlier_runs::Catalogued;
use earlier_runs::StoredObservation;
pub use labels::add_labels;

pub const CATALOGUE: &str = "catalogue.sqlite";

/// The file's header holds both. The first is "mbsc" in ASCII.
const APPLICATION_ID: i32 = 0x6d62_7363;
const SCHEMA_VERSION: i32 = 1;

/// Raise this when a cadence's verdicts change, so that stored cadences are judged again.
const RULES_VERSION: i64 = 1;

/// Another program that reads the catalogue is waited for this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// SQLite's cache takes the memory limit divided by this. Its temporary tables and each sort take as much again.
const CACHE_MEMORY_DIVISOR: usize = 16;

pub struct Catalogue {
    path: PathBuf,
    connection: Connection,
}

/// Why work on the catalogue has stopped. [`Catalogue::read`] and [`Catalogue::change`] make an [`Error`] of it.
#[derive(Debug, thiserror::Error)]
pub enum CatalogueError {
    #[error(transparent)]
    Database(#[from] rusqlite::Error),
    #[error(transparent)]
    Other(#[from] Error),
}

pub type CatalogueResult<T> = Result<T, CatalogueError>;

impl Catalogue {
    /// Opens the catalogue in a survey's folder, and makes it if there is none.
    pub fn open_or_create(folder: &Path, memory_bytes: usize) -> Result<Self, Error> {
        let mut catalogue = Self::connect(folder, OpenFlags::SQLITE_OPEN_CREATE, memory_bytes)?;
        if !catalogue.has_schema()? {
            catalogue.change(|database| {
                database.execute_batch(include_str!("schema.sql"))?;
                database.pragma_update(None, "application_id", APPLICATION_ID)?;
                Ok(database.pragma_update(None, "user_version", SCHEMA_VERSION)?)
            })?;
        }
        Ok(catalogue)
    }

    /// Returns `None` if the folder has no catalogue yet.
    pub fn open(folder: &Path, memory_bytes: usize) -> Result<Option<Self>, Error> {
        if !folder.join(CATALOGUE).exists() {
            return Ok(None);
        }
        let catalogue = Self::connect(folder, OpenFlags::empty(), memory_bytes)?;
        Ok(catalogue.has_schema()?.then_some(catalogue))
    }

    fn connect(folder: &Path, flags: OpenFlags, memory_bytes: usize) -> Result<Self, Error> {
        let path = folder.join(CATALOGUE);
        let connect = || {
            // SQLite would take a relative path that starts with `file:` for a URI.
            let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let connection = Connection::open_with_flags(Path::new(".").join(&path), flags)?;
            connection.busy_timeout(PATIENCE)?;
            connection.pragma_update(None, "foreign_keys", true)?;
            // A negative size counts kibibytes.
            let cache_kib = (memory_bytes / CACHE_MEMORY_DIVISOR / 1024).min(1 << 20) as i64;
            connection.pragma_update(None, "cache_size", -cache_kib)?;
            connection.pragma_update(Some("temp"), "cache_size", -cache_kib)?;
            Ok(connection)
        };
        let connection = connect().map_err(|error| blame(&path, error))?;
        Ok(Self { path, connection })
    }

    /// Whether it has this release's tables. It fails unless it has those or none.
    fn has_schema(&self) -> Result<bool, Error> {
        let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
            FROM pragma_application_id, pragma_user_version";
        let header: (i32, i32, i64) = self.read(|database| Ok(database.query_row(query, [], |row| row.try_into())?))?;
        match header {
            (APPLICATION_ID, SCHEMA_VERSION, _) => Ok(true),
            (0, 0, 0) => Ok(false),
            (APPLICATION_ID, version, _) => Err(Error::about(&self.path)(format!(
                "it has format version {version}, which only a newer multibeam reads"
            ))),
            _ => Err(Error::about(&self.path)("it is a database of some other program")),
        }
    }

    pub fn read<T>(&self, work: impl FnOnce(&Connection) -> CatalogueResult<T>) -> Result<T, Error> {
        work(&self.connection).map_err(|error| blame(&self.path, error))
    }

    /// Makes all of some changes, or none.
    pub fn change<T>(&mut self, work: impl FnOnce(&Connection) -> CatalogueResult<T>) -> Result<T, Error> {
        self.in_transaction(work, |transaction| transaction.commit())
    }

    /// Makes some changes only to see what comes of them.
    pub fn try_out<T>(&mut self, work: impl FnOnce(&Connection) -> CatalogueResult<T>) -> Result<T, Error> {
        self.in_transaction(work, |transaction| transaction.rollback())
    }

    fn in_transaction<T>(
        &mut self,
        work: impl FnOnce(&Connection) -> CatalogueResult<T>,
        end: impl FnOnce(Transaction) -> rusqlite::Result<()>,
    ) -> Result<T, Error> {
        let run = || {
            let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let outcome = work(&transaction)?;
            end(transaction)?;
            Ok(outcome)
        };
        run().map_err(|error| blame(&self.path, error))
    }

    pub fn catalogued(&self) -> Result<Catalogued, Error> {
        self.read(|database| {
            let observation_of = |(id, request, content, path, folder): (String, String, _, String, Option<String>)| {
                (
                    id,
                    StoredObservation {
                        request,
                        content,
                        path: path.into(),
                        folder: folder.map(PathBuf::from),
                        cadences: Vec::new(),
                    },
                )
            };
            let rows = rows_of(database, "SELECT id, request, content, path, folder FROM observations")?;
            let mut observations: HashMap<String, StoredObservation> = rows.into_iter().map(observation_of).collect();
            let query = format!(
                "SELECT observations.id, cadences.id FROM scans JOIN observations USING (observation)
                JOIN cadences USING (cadence) WHERE rules = {RULES_VERSION}"
            );
            let mut scans: HashMap<String, Vec<String>> = HashMap::new();
            for (observation, cadence) in rows_of::<(String, String)>(database, &query)? {
                observations.entry(observation.clone()).and_modify(|stored| stored.cadences.push(cadence.clone()));
                scans.entry(cadence).or_default().push(observation);
            }
            let listing_of =
                |(id, cadence, role): (String, String, String)| Some(Listing { id, cadence, role: role.parse().ok()? });
            let listings =
                rows_of(database, "SELECT id, cadence, role FROM listings")?.into_iter().filter_map(listing_of);
            Ok(Catalogued { observations, scans, listings: listings.collect() })
        })
    }
}

/// All rows of a query, as tuples.
pub fn rows_of<Row>(database: &Connection, query: &str) -> rusqlite::Result<Vec<Row>>
where
    Row: for<'a> TryFrom<&'a rusqlite::Row<'a>, Error = rusqlite::Error>,
{
    database.prepare(query)?.query_map([], |row| row.try_into())?.collect()
}

pub fn replace_listings(database: &Connection, listings: &[Listing]) -> CatalogueResult<()> {
    database.execute("DELETE FROM listings", [])?;
    let mut insert = database.prepare("INSERT OR REPLACE INTO listings VALUES (?, ?, ?)")?;
    for Listing { id, cadence, role } in listings {
        insert.execute((id, cadence, role.name()))?;
    }
    Ok(())
}

fn blame(path: &Path, error: CatalogueError) -> Error {
    let error = match error {
        CatalogueError::Other(error) => return error,
        CatalogueError::Database(error) => error,
    };
    let cause = match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            return Error::about(path)(
                "it is damaged, or is no catalogue; move it away, and the searches in its folder will fill a new one",
            );
        }
        Some(ErrorCode::DatabaseBusy) => "another program keeps it locked".into(),
        _ => error.to_string(),
    };
    Error::writing(path)(std::io::Error::other(cause))
}
