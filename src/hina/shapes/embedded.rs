//! Programs with EXEC SQL or EXEC CICS.

use crate::hina::catalogue::Category;
use crate::hina::checklist::Checklist;
use crate::hina::classify::Candidate;
use crate::hina::survey::Survey;

fn statements(survey: &Survey, language: &str) -> Vec<usize> {
    (0..survey.program.code.len())
        .filter(|&at| survey.word(at, 0) == "EXEC" && survey.word(at, 1) == language)
        .collect()
}

pub fn candidates(survey: &Survey) -> Vec<Candidate> {
    let (cics, mut sql) = (statements(survey, "CICS"), statements(survey, "SQL"));
    let changes = |&at: &usize| matches!(survey.word(at, 2), "INSERT" | "UPDATE" | "DELETE" | "MERGE");
    sql.sort_by_key(|at| !changes(at));
    let access = if sql.iter().any(changes) { "update" } else { "search" };
    let found = [((Category::Online, "cics"), cics), ((Category::Database, access), sql)];
    let candidate = |(kind, statements): (_, Vec<usize>)| {
        let findings = statements.into_iter().map(|at| (at, format!("{} {}", survey.word(at, 1), survey.word(at, 2))));
        Candidate::new(survey.program, kind, true, findings)
    };
    found.into_iter().filter(|(_, statements)| !statements.is_empty()).map(candidate).collect()
}

pub fn require(survey: &Survey, category: Category, list: &mut Checklist) {
    let Some(&first) = statements(survey, if category == Category::Online { "CICS" } else { "SQL" }).first() else {
        return;
    };
    if category != Category::Online {
        return super::database::require(survey.program, first, list);
    }
    // No scenario can hold screens, so these stay open.
    for (id, description) in [
        ("ON-N001", "a first entry with no COMMAREA"),
        ("ON-N002", "each attention key that is tested"),
        ("ON-A001", "each RESP that is tested"),
    ] {
        list.add(survey.program, id, first, description);
    }
}
