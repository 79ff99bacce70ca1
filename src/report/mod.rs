//! The report: one serializable account of a run, and its forms for people and for tools.

mod baseline;
mod evidence;
mod hina;
mod html;
mod out_dir;
pub mod portfolio;
pub mod saved;
pub mod structure;
mod summary;
mod terminal;
pub mod words;
mod workbook;
mod xlsx;

use serde::{Deserialize, Serialize};

pub use self::evidence::{Evidence, Excerpt};
pub use self::hina::{Attempt, Hina, ItemRow, Retries};
pub use self::html::{Listing, STYLE};
pub use self::out_dir::OutDir;
use crate::compare::{Difference, FieldCount};
use crate::config::{Effort, Language};
pub use crate::data::count;
use crate::design::{Case, MutantKind, Status as GoalStatus, Tier};
use crate::gate::{Gate, Measured, Scores};
use crate::program::Program;
use crate::syntax::Span;

pub const SCHEMA_VERSION: u32 = 1;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    Pass,
    Generated,
    Mismatch,
    Blocked,
    QualityWarn,
    #[default]
    Fatal,
}

impl Status {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Pass | Self::Generated => 0,
            Self::Mismatch => 1,
            Self::Blocked => 2,
            Self::QualityWarn => 3,
            Self::Fatal => 4,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "PASS",
            Self::Generated => "GENERATED",
            Self::Mismatch => "MISMATCH",
            Self::Blocked => "BLOCKED",
            Self::QualityWarn => "QUALITY_WARN",
            Self::Fatal => "FATAL",
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub schema_version: u32,
    pub status: Status,
    pub program: String,
    /// Why the run was BLOCKED or FATAL.
    pub error: Option<Failure>,
    /// Confirmed differences only.
    pub findings: Vec<Finding>,
    /// Those that the baseline accepts. They are no part of `findings`.
    pub accepted: Vec<Finding>,
    pub coverage: Option<Measured>,
    pub gate: Gate,
    pub scores: Option<Scores>,
    pub hina: Option<Hina>,
    pub retries: Retries,
    pub llm: Option<crate::llm::Advice>,
    /// Present if it was asked for.
    pub java_coverage: Option<JavaCoverage>,
    /// The goals that are not met.
    pub goals: Vec<GoalRow>,
    /// The mutants that were not killed.
    pub mutants: Vec<GoalRow>,
    pub hazards: Vec<HazardRow>,
    pub scenarios: Vec<ScenarioRow>,
    /// For each output field, in how many records it was compared and differed.
    pub fields: Vec<FieldCount>,
    pub not_understood: Vec<HazardRow>,
    /// What else a reader should know, such as where the model and GnuCOBOL disagree.
    pub notes: Vec<String>,
    /// How many scenarios the model expects to end otherwise on z/OS, if the user chose no platform.
    #[serde(default)]
    pub differing_on_zos: usize,
    pub setup: Setup,
    /// Of the page and the workbook. The JSON is always English.
    pub lang: Language,
    #[serde(skip)]
    pub listing: Listing,
    /// One for each scenario.
    #[serde(skip)]
    pub evidence: Vec<Evidence>,
    #[serde(skip)]
    pub java_libraries: Vec<std::path::PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Failure {
    pub cause: String,
    pub next_step: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub text: String,
}

impl Location {
    pub fn of(program: &Program, span: Span) -> Self {
        let file = program.sources.file(span);
        Self {
            file: file.path.to_string_lossy().into_owned(),
            line: span.line,
            text: file.line(span.line).trim().to_owned(),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    /// Names it in a baseline. Absent if accepting it would hide others.
    pub id: Option<String>,
    /// Why the baseline accepts it.
    pub reason: Option<String>,
    /// Where all the differences are that it stands for.
    #[serde(skip)]
    pub symptoms: Vec<crate::diagnose::Symptom>,
    /// The id of the scenario that shows it.
    pub scenario: String,
    /// The id of the suite's scenario that it was shrunk from, or that it is.
    #[serde(default)]
    pub found_in: String,
    #[serde(skip)]
    pub shown_by: crate::scenario::Scenario,
    #[serde(flatten)]
    pub difference: Difference,
    /// In how many scenarios of the suite it shows.
    pub scenarios: usize,
    /// The input that shows it, a line for each record.
    pub input: Vec<String>,
    /// The same records, field by field.
    #[serde(default)]
    pub input_fields: Vec<Excerpt>,
    pub hint: Option<String>,
    /// The disorder of keys without which it does not show, and the setting that rules that out.
    #[serde(default)]
    pub needs: Option<String>,
    /// In a job, the first step whose results differ, and the first of those results.
    pub step: Option<String>,
    pub step_differs_in: Option<String>,
    /// The COBOL behind the difference. The statement to look at comes first.
    #[serde(default)]
    pub statements: Vec<StatementRow>,
    /// What the Java does wrong. Present only if the COBOL with this mistake gives the Java's output in every scenario.
    pub mistake: Option<String>,
    /// The Java idiom that corrects the mistake.
    pub fix: Option<String>,
    /// Reruns this finding, from the folder of the report.
    #[serde(default)]
    pub replay_command: String,
    /// The other outputs that differ with it.
    #[serde(default)]
    pub also_differs: Vec<String>,
    /// Where the Java threw its exception.
    pub java_source: Option<Location>,
    /// How many records the input has.
    #[serde(default)]
    pub records: usize,
}

impl Finding {
    /// A difference that has not been diagnosed.
    pub fn new(program: &Program, case: &Case, difference: Difference) -> Self {
        Self {
            id: None,
            reason: None,
            symptoms: Vec::new(),
            scenario: case.id.clone(),
            found_in: case.id.clone(),
            shown_by: case.scenario.clone(),
            difference,
            scenarios: 1,
            input: saved::input_lines(program, &case.scenario),
            input_fields: Excerpt::of_inputs(program, &case.scenario),
            hint: None,
            step: None,
            step_differs_in: None,
            needs: None,
            statements: Vec::new(),
            mistake: None,
            fix: None,
            replay_command: format!("cobol-verify replay {}", saved::folder(&case.id).display()),
            also_differs: Vec::new(),
            java_source: None,
            records: case.scenario.record_count(),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JavaCoverage {
    pub lines: usize,
    pub lines_run: usize,
    pub branches: u32,
    pub branches_taken: u32,
    pub unreached: Vec<UnreachedRow>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UnreachedRow {
    #[serde(flatten)]
    pub location: Location,
    pub description: String,
}

/// A statement as it ran in a finding's scenario.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StatementRow {
    #[serde(flatten)]
    pub location: Location,
    pub paragraph: String,
    /// Its operands, then what it stored or decided, such as `RATE = 0.025` and `FEE becomes 5.13`.
    pub values: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GoalRow {
    pub description: String,
    /// Whether it is a paragraph, a decision outcome or half of an MC/DC pair.
    pub is_coverage: bool,
    pub mutant_kind: Option<MutantKind>,
    pub location: Location,
    #[serde(flatten)]
    pub status: GoalStatus,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HazardRow {
    pub description: String,
    pub location: Option<Location>,
    /// The id of the scenario that shows it.
    pub scenario: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ScenarioRow {
    pub id: String,
    pub purpose: Vec<String>,
    pub tier: Tier,
    pub records: usize,
    pub result: ScenarioResult,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScenarioResult {
    /// Only the COBOL was run.
    Generated,
    Equal,
    Differs,
    NotCompared(String),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    pub seed: u64,
    pub effort: Effort,
    /// The inputs that the verdict holds for.
    pub domain: String,
    /// What `[domain]` narrows them by.
    pub restrictions: Vec<String>,
    /// Whether `--irregular` widens them.
    pub is_irregular: bool,
    /// Whether the language of the source does.
    pub has_wide_text: bool,
    pub sources: Vec<SourceRow>,
    #[serde(default)]
    pub platform: crate::config::Platform,
    pub cobc_flags: Vec<String>,
    pub repairs: Vec<String>,
    /// The JVM's encoding, locale and time zone.
    pub java: Option<String>,
    /// Each with its version.
    pub tools: Vec<(String, String)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SourceRow {
    pub path: String,
    pub format: crate::syntax::SourceFormat,
    pub sha256: String,
}

impl Report {
    /// The report of a run that could not give a verdict.
    pub fn of_error(error: &anyhow::Error) -> Self {
        use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        let kind = error.downcast_ref().map(std::io::Error::kind);
        let (status, cause, next_step) = match error.downcast_ref::<crate::blocked::Blocked>() {
            Some(blocked) => (Status::Blocked, blocked.cause.clone(), blocked.next_step.clone()),
            None if matches!(kind, Some(StorageFull | QuotaExceeded | FileTooLarge)) => {
                (Status::Blocked, format!("{error:#}"), "free some space in TMPDIR and in the --out folder".into())
            }
            None => (Status::Fatal, format!("{error:#}"), "run again with -vv, and report this with the logs".into()),
        };
        Self { schema_version: SCHEMA_VERSION, status, error: Some(Failure { cause, next_step }), ..Self::default() }
    }
}
