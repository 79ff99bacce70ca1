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
    let (language, items): (_, &[_]) = match category {
        Category::Online => (
            "CICS",
            &[
                ("ON-N001", "a first entry with no COMMAREA"),
                ("ON-N002", "each attention key that is tested"),
                ("ON-A001", "each RESP that is tested"),
            ],
        ),
        _ => (
            "SQL",
            &[
                ("DB-N001", "a query finds 0, 1 and many rows"),
                ("DB-A001", "a duplicate key"),
                ("DB-A002", "a NULL"),
                ("DB-B001", "one row fewer and one more than the commit interval"),
                ("DB-A003", "a rollback"),
            ],
        ),
    };
    // No scenario can hold rows or screens, so these stay open.
    for &at in statements(survey, language).iter().take(1) {
        items.iter().for_each(|(id, description)| _ = list.add(survey.program, id, at, *description));
    }
}
