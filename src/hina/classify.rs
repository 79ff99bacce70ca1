//! Chooses the primary type among the shapes that were found.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::catalogue::{Category, HinaType};
use super::shapes::Shapes;
use super::survey::Survey;
use crate::program::Program;

/// Under this confidence a shape is only a guess, and a run whose primary type is one stops.
pub const MIN_CONFIDENCE: f64 = 0.7;
const MAX_EVIDENCE: usize = 5;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Classification {
    pub category: Category,
    pub subtype: String,
    pub confidence: f64,
    pub method: Method,
    pub evidence: Vec<Evidence>,
    /// The categories whose required items apply, the primary one first.
    pub shapes: Vec<Category>,
    /// Every shape that there is evidence of, guesses last.
    pub candidates: Vec<Candidate>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    DataFlow,
    /// There is no evidence of any shape.
    Default,
    Override,
    /// The data flow left a doubt, and an LLM chose among the candidates.
    Llm,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub category: Category,
    pub subtype: String,
    pub confidence: f64,
    pub evidence: Vec<Evidence>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    pub file: String,
    pub line: u32,
    pub source: String,
    pub finding: String,
}

impl Candidate {
    /// A shape that these instructions show, each for a reason. Without `is_certain`, they would fit other shapes too.
    pub(super) fn new(
        program: &Program,
        (category, subtype): (Category, &str),
        is_certain: bool,
        findings: impl IntoIterator<Item = (usize, String)>,
    ) -> Self {
        let mut evidence = Vec::new();
        for (at, finding) in findings {
            let span = match &program.code[at].op {
                crate::program::ir::Op::Branch { decision, .. } => program.decisions[*decision].span,
                _ => program.statement_at(at).span,
            };
            let file = program.sources.file(span);
            let (path, source) = (file.path.display().to_string(), file.line(span.line).trim().to_owned());
            let each = Evidence { file: path, line: span.line, source, finding };
            evidence.extend((!evidence.contains(&each)).then_some(each));
            if evidence.len() == MAX_EVIDENCE {
                break;
            }
        }
        let percent = if is_certain { 88 } else { 50 } + 2 * evidence.len();
        Self { category, subtype: subtype.into(), confidence: percent as f64 / 100.0, evidence }
    }

    pub fn is_certain(&self) -> bool {
        self.confidence >= MIN_CONFIDENCE
    }
}

pub fn classify(program: &Program) -> Classification {
    // What an earlier step writes cannot be given every shape that the items of a type ask for.
    if program.job.is_some() {
        let job =
            Candidate { category: Category::Editing, subtype: "job".into(), confidence: 1.0, evidence: Vec::new() };
        return Classification { shapes: Vec::new(), ..Classification::of(job, Method::Default, Vec::new()) };
    }
    let survey = Survey::new(program);
    let mut candidates = Shapes::find(&survey).candidates(&survey);
    candidates.sort_by_key(|each| !each.is_certain());
    let default = Candidate {
        category: Category::Editing,
        subtype: "get-put".into(),
        confidence: MIN_CONFIDENCE,
        evidence: Vec::new(),
    };
    let method = if candidates.is_empty() { Method::Default } else { Method::DataFlow };
    Classification::of(candidates.first().cloned().unwrap_or(default), method, candidates)
}

impl Classification {
    fn of(primary: Candidate, method: Method, candidates: Vec<Candidate>) -> Self {
        let Candidate { category, subtype, confidence, evidence } = primary;
        let mut shapes = vec![category];
        // Nearly every program branches, so the stricter gate is only for those that do little else.
        for each in candidates.iter().filter(|each| each.is_certain() && each.category != Category::Branching) {
            shapes.extend((!shapes.contains(&each.category)).then_some(each.category));
        }
        Self { category, subtype, confidence, method, evidence, shapes, candidates }
    }

    pub fn is_certain(&self) -> bool {
        self.confidence >= MIN_CONFIDENCE
    }

    /// The same shapes, with a primary type that the user or an LLM has chosen.
    pub fn with_type(self, chosen: &HinaType, method: Method) -> Self {
        let found = self.candidates.iter().find(|each| each.category == chosen.category);
        let subtype = chosen.subtype.clone().or(found.map(|each| each.subtype.clone()));
        let primary = Candidate {
            category: chosen.category,
            subtype: subtype.unwrap_or_else(|| "unspecified".into()),
            confidence: if method == Method::Override { 1.0 } else { MIN_CONFIDENCE },
            evidence: found.map(|each| each.evidence.clone()).unwrap_or_default(),
        };
        Self::of(primary, method, self.candidates)
    }
}

impl fmt::Display for Classification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{} ", self.category, self.subtype)?;
        match self.method {
            Method::DataFlow => write!(f, "({:.0}%)", self.confidence * 100.0),
            Method::Default => f.write_str("(by default)"),
            Method::Override => f.write_str("(as named)"),
            Method::Llm => f.write_str("(chosen by the LLM)"),
        }?;
        self.shapes.iter().skip(1).try_for_each(|shape| write!(f, ", also {shape}"))
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "  {}:{} ({:.0}%)", self.category, self.subtype, self.confidence * 100.0)?;
        let mut evidence = self.evidence.iter();
        evidence.try_for_each(|Evidence { file, line, source, finding }| {
            writeln!(f, "    {file}:{line}: {finding}\n      {source}")
        })
    }
}
