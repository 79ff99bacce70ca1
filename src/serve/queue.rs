//! The jobs and their history in SQLite. A change of state names the states that it may leave, so a job ends only once.

use std::path::Path;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::project::Options;
use crate::blocked::blocked;
use crate::hina::Candidate;
use crate::report::{Failure, Status};

pub const FILE_NAME: &str = "queue.sqlite";
const PAGE_LENGTH: u32 = 100;
const SCHEMA_VERSION: u32 = 1;
const SCHEMA: &str = "
    CREATE TABLE jobs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        state TEXT NOT NULL CHECK (state IN ('queued', 'running', 'waiting', 'done', 'cancelled')),
        options TEXT NOT NULL,
        stage TEXT,
        result TEXT
    );
    CREATE INDEX jobs_by_state ON jobs (state);
    CREATE TABLE events (
        job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
        state TEXT NOT NULL,
        at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ'))
    );
    CREATE INDEX events_by_job ON events (job);
    CREATE TRIGGER added AFTER INSERT ON jobs
        BEGIN INSERT INTO events (job, state) VALUES (new.id, new.state); END;
    CREATE TRIGGER changed AFTER UPDATE OF state ON jobs
        BEGIN INSERT INTO events (job, state) VALUES (new.id, new.state); END;";
const SELECT: &str = "
    SELECT id, state, options, stage, result,
        (SELECT json_group_array(json_object('state', state, 'at', at) ORDER BY rowid) FROM events WHERE job = id)
    FROM jobs";

pub type JobId = i64;

#[derive(Debug, Serialize)]
pub struct Job {
    pub id: JobId,
    pub state: String,
    pub options: Options,
    stage: Value,
    pub result: Option<JobResult>,
    history: Value,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JobResult {
    pub status: Status,
    pub headline: String,
    pub error: Option<Failure>,
    /// The files that can be fetched.
    pub files: Vec<String>,
    /// The HINA types to choose from. A job that has some is waiting.
    pub candidates: Vec<Candidate>,
}

pub struct Queue {
    connection: Mutex<Connection>,
    has_work: Condvar,
}

impl Queue {
    /// Jobs that were running when the last server ended are queued again.
    pub fn open(path: &Path) -> Result<Self> {
        let unusable =
            |cause| blocked(format!("cannot use {}: {cause}", path.display()), "name another folder with --data");
        let connection = Connection::open(path).map_err(|error| unusable(error.to_string()))?;
        match connection
            .query_row("PRAGMA user_version", [], |row| row.get(0))
            .map_err(|error| unusable(error.to_string()))?
        {
            0 => {
                connection.execute_batch(&format!("BEGIN; {SCHEMA} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT;"))?
            }
            SCHEMA_VERSION => {}
            other => {
                return Err(unusable(format!(
                    "it has format version {other}, and this release reads {SCHEMA_VERSION}"
                )));
            }
        }
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON;
             UPDATE jobs SET state = 'queued', stage = NULL WHERE state = 'running';",
        )?;
        Ok(Self { connection: Mutex::new(connection), has_work: Condvar::new() })
    }

    fn lock(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The job exists only if `place_files` succeeds.
    pub fn add(&self, options: &Options, place_files: impl FnOnce(JobId) -> Result<()>) -> Result<JobId> {
        let mut connection = self.lock();
        let transaction = connection.transaction()?;
        transaction
            .execute("INSERT INTO jobs (state, options) VALUES ('queued', ?)", [serde_json::to_string(options)?])?;
        let id = transaction.last_insert_rowid();
        place_files(id)?;
        transaction.commit()?;
        self.has_work.notify_one();
        Ok(id)
    }

    pub fn get(&self, id: JobId) -> Result<Option<Job>> {
        Ok(self.lock().query_row(&format!("{SELECT} WHERE id = ?"), [id], job).optional()?)
    }

    /// The newest first.
    pub fn page(&self, before: JobId) -> Result<Vec<Job>> {
        let connection = self.lock();
        let mut statement = connection.prepare_cached(&format!("{SELECT} WHERE id < ? ORDER BY id DESC LIMIT ?"))?;
        Ok(statement.query_map(params![before, PAGE_LENGTH], job)?.collect::<Result<_, _>>()?)
    }

    /// Waits for a queued job, and marks the oldest as running.
    pub fn take(&self) -> Result<Job> {
        let mut connection = self.lock();
        loop {
            let oldest = format!("{SELECT} WHERE state = 'queued' ORDER BY id LIMIT 1");
            if let Some(job) = connection.query_row(&oldest, [], job).optional()? {
                connection.execute("UPDATE jobs SET state = 'running' WHERE id = ?", [job.id])?;
                return Ok(job);
            }
            connection = self.has_work.wait(connection).unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn change(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<bool> {
        Ok(self.lock().execute(sql, parameters)? > 0)
    }

    /// False if the job is no longer to run.
    pub fn set_stage(&self, id: JobId, stage: &Value) -> Result<bool> {
        self.change("UPDATE jobs SET stage = ? WHERE id = ? AND state = 'running'", params![stage.to_string(), id])
    }

    pub fn finish(&self, id: JobId, result: &JobResult) -> Result<bool> {
        let state = if result.candidates.is_empty() { "done" } else { "waiting" };
        let sql = "UPDATE jobs SET state = ?, stage = NULL, result = ? WHERE id = ? AND state = 'running'";
        self.change(sql, params![state, serde_json::to_string(result)?, id])
    }

    pub fn cancel(&self, id: JobId) -> Result<bool> {
        let sql = "UPDATE jobs SET state = 'cancelled', stage = NULL, result = NULL
                   WHERE id = ? AND state IN ('queued', 'running', 'waiting')";
        self.change(sql, [id])
    }

    pub fn choose(&self, id: JobId, hina_type: &str) -> Result<bool> {
        let sql = "UPDATE jobs SET state = 'queued', result = NULL, options = json_set(options, '$.hina_type', ?)
                   WHERE id = ? AND state = 'waiting'";
        self.change(sql, params![hina_type, id]).inspect(|_| self.has_work.notify_one())
    }

    pub fn remove(&self, id: JobId) -> Result<bool> {
        self.change("DELETE FROM jobs WHERE id = ? AND state IN ('done', 'cancelled')", [id])
    }
}

fn job(row: &Row) -> rusqlite::Result<Job> {
    fn json<T: serde::de::DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
        serde_json::from_str(row.get::<_, Option<String>>(column)?.as_deref().unwrap_or("null")).map_err(|error| {
            rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into())
        })
    }
    Ok(Job {
        id: row.get(0)?,
        state: row.get(1)?,
        options: json(row, 2)?,
        stage: json(row, 3)?,
        result: json(row, 4)?,
        history: json(row, 5)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cancelled_job_takes_no_result_and_a_newer_queue_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(FILE_NAME);
        let queue = Queue::open(&path).unwrap();
        assert!(queue.add(&Options::default(), |_| anyhow::bail!("no room")).is_err());
        let id = queue.add(&Options::default(), |_| Ok(())).unwrap();
        assert_eq!((queue.take().unwrap().id, queue.page(JobId::MAX).unwrap().len()), (id, 1));
        assert!(queue.cancel(id).unwrap() && !queue.finish(id, &JobResult::default()).unwrap());
        queue.lock().execute_batch("PRAGMA user_version = 2").unwrap();
        assert!(Queue::open(&path).err().unwrap().to_string().contains("format version 2"));
    }
}
