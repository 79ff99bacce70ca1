//! What of the Java the suite does not reach: logic that the COBOL may not have.

use anyhow::Result;

use crate::compare::Forms;
use crate::design::Case;
use crate::report::{JavaCoverage, Location, ScenarioResult, ScenarioRow, UnreachedRow};
use crate::runner::jvm::{JavaBuild, LineCoverage};

/// Over the scenarios that were compared.
pub fn measure(build: &JavaBuild, forms: &Forms, cases: &[Case], rows: &[ScenarioRow]) -> Result<JavaCoverage> {
    let compared = cases.iter().zip(rows).filter(|(_, row)| !matches!(row.result, ScenarioResult::NotCompared(_)));
    let scenarios: Vec<_> = compared.filter_map(|(case, _)| forms.java_scenario(&case.scenario).ok()).collect();
    let lines = build.coverage(&scenarios)?.lines;
    let mut unreached = Vec::new();
    for of_file in lines.chunk_by(|one, other| one.file == other.file) {
        let (file, text) = build.source_file(of_file[0].file.as_ref()).unwrap_or((of_file[0].file.clone(), Vec::new()));
        let row = |each: &LineCoverage| {
            let text = text.get((each.line as usize).wrapping_sub(1)).cloned().unwrap_or_default();
            let description = match each.ran {
                true => format!("{} of {} branches not taken", each.missed_branches, each.branches),
                false => "never runs".into(),
            };
            UnreachedRow { location: Location { file: file.clone(), line: each.line, text }, description }
        };
        unreached.extend(of_file.iter().filter(|each| !each.ran || each.missed_branches > 0).map(row));
    }
    Ok(JavaCoverage {
        lines: lines.len(),
        lines_run: lines.iter().filter(|each| each.ran).count(),
        branches: lines.iter().map(|each| each.branches).sum(),
        branches_taken: lines.iter().map(|each| each.branches - each.missed_branches).sum(),
        unreached,
    })
}
