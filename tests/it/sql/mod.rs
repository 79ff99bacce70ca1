//! The SQL layer by itself, against PostgreSQL, and under both programs.

mod layer;
mod postgres;
mod programs;

use std::sync::Arc;

use cobol_verify::encoding::Encoding;
use cobol_verify::scenario::Scenario;
use cobol_verify::sql::{Database, Plan, Schema, Session, SqlResult, tokenize};

fn schema(ddl: &str) -> anyhow::Result<Schema> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, ddl).unwrap();
    Schema::read(&[file.path().to_owned()], Encoding::default())
}

fn session(ddl: &str) -> Session {
    Session::new(&Arc::new(Database::new(schema(ddl).unwrap())), &Scenario::default(), false).unwrap()
}

fn plan(session: &Session, sql: &str) -> SqlResult<Plan> {
    let tokens: Vec<_> = tokenize(sql.as_bytes()).into_iter().map(|(token, _)| token).collect();
    Plan::new(&session.database.schema, &tokens)
}

/// The rows, with `|` between columns and `;` between rows; or the count of rows changed; or the SQLCODE.
fn run(session: &mut Session, sql: &str) -> String {
    let result = plan(session, sql).and_then(|plan| Ok((session.execute(&plan, &[], usize::MAX)?, plan.outputs.len())));
    let values = session.values();
    let cell = |cell: &Option<_>| {
        cell.map_or("NULL".into(), |cell| String::from_utf8_lossy(&values.get(cell).text()).into_owned())
    };
    match result {
        Err(error) => error.code.to_string(),
        Ok((rows, 0)) => rows.count.to_string(),
        Ok((rows, width)) => {
            let each =
                rows.cells.chunks(rows.width).map(|row| row[..width].iter().map(cell).collect::<Vec<_>>().join("|"));
            each.collect::<Vec<_>>().join(";")
        }
    }
}
