//! Fills a report's lists from the program and its suite.

use sha2::{Digest, Sha256};

use super::{GoalRow, HazardRow, Location, Report, SourceRow};
use crate::data::hex;
use crate::design::{Status, Suite};
use crate::program::Program;

impl Report {
    pub fn describe_program(&mut self, program: &Program) {
        self.program = program.name().to_owned();
        let digest =
            |path| std::fs::read(path).map(|bytes| hex(&Sha256::digest(bytes)).to_lowercase()).unwrap_or_default();
        let sources = program.sources.files.iter().filter(|file| !file.is_stand_in);
        self.setup.sources = sources
            .map(|file| SourceRow {
                path: file.path.display().to_string(),
                format: file.format,
                sha256: digest(&file.path),
            })
            .collect();
        let not_understood = program.not_understood.iter();
        self.not_understood = not_understood
            .map(|each| HazardRow {
                description: each.message.clone(),
                location: Some(Location::of(program, each.span)),
                scenario: None,
            })
            .collect();
    }

    pub fn describe_suite(&mut self, program: &Program, suite: &Suite) {
        let is_unmet = |status: &Status| !matches!(status, Status::Met(_));
        let goals = suite.goals.iter().filter(|goal| is_unmet(&goal.status)).map(|goal| GoalRow {
            description: goal.description.clone(),
            is_coverage: goal.subject.is_coverage(),
            mutant_kind: None,
            location: Location::of(program, goal.span),
            status: goal.status.clone(),
        });
        self.goals = goals.collect();
        let mutants = suite.mutants.iter().filter(|(_, status)| is_unmet(status)).map(|(mutant, status)| GoalRow {
            description: format!("a translation that {}", mutant.mistake),
            is_coverage: false,
            mutant_kind: Some(mutant.kind),
            location: Location::of(program, program.statement_at(mutant.patch.at).span),
            status: status.clone(),
        });
        self.mutants = mutants.collect();
        self.notes.extend(suite.cut_short.iter().map(|reason| format!("The search was cut short: {reason}.")));
        self.setup.has_wide_text = suite.cases.iter().any(|case| case.purpose[0] == crate::design::HAS_WIDE_TEXT);
        self.setup.domain = format!(
            "Numbers are any valid value of their PICTURE, with preferred signs; a field whose class the program tests may hold other text. \
             Text is printable ASCII, and other bytes appear only where coverage needs them. \
             Records come in any order, at most {} in a scenario.",
            suite.max_records
        );
    }
}
