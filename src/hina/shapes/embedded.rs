//! Programs with EXEC SQL or EXEC CICS.

use crate::hina::catalogue::Category;
use crate::hina::checklist::Checklist;
use crate::hina::classify::Candidate;
use crate::hina::survey::Survey;

fn sql_statements(survey: &Survey) -> Vec<usize> {
    if survey.program.sql.blocks.is_empty() {
        return Vec::new();
    }
    let is_meant = |&at: &usize| survey.word(at, 0) == "EXEC" && survey.word(at, 1) == "SQL";
    survey.program.own_code().map(|(at, _)| at).filter(is_meant).collect()
}

pub fn candidates(survey: &Survey) -> Vec<Candidate> {
    let mut sql = sql_statements(survey);
    let changes = |&at: &usize| matches!(survey.word(at, 2), "INSERT" | "UPDATE" | "DELETE" | "MERGE");
    sql.sort_by_key(|at| !changes(at));
    let access = if sql.iter().any(changes) { "update" } else { "search" };
    let sql = sql.into_iter().map(|at| (at, format!("SQL {}", survey.word(at, 2)))).collect();
    let cics = survey.program.cics_commands().map(|(at, command)| (at, format!("CICS {}", command.name))).collect();
    let found: [(_, Vec<_>); 2] = [((Category::Online, "cics"), cics), ((Category::Database, access), sql)];
    let found = found.into_iter().filter(|(_, findings)| !findings.is_empty());
    found.map(|(kind, findings)| Candidate::new(survey.program, kind, true, findings)).collect()
}

pub fn require(survey: &Survey, category: Category, list: &mut Checklist) {
    if category == Category::Online {
        super::online::require(survey, list);
    } else if let Some(&first) = sql_statements(survey).first() {
        super::database::require(survey.program, first, list);
    }
}
