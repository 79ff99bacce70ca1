//! The retry around the stages. A known failure is healed, one that may pass is tried again, and any other ends the run.
//!
//! A mismatch is a report and no error, so it never comes here.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use tracing::info;
use walkdir::WalkDir;

use crate::blocked::{Blocked, Symptom, Transient, blocked};
use crate::config::Config;
use crate::hina::{self, HinaType};
use crate::llm::Adviser;
use crate::report::{Attempt, Retries};
use crate::scenario::Scenario;
use crate::syntax::find_copybook;

/// With the first attempt, these make at most six.
const MAX_HEALS: usize = 2;
const MAX_REPEATS: usize = 3;
/// Bounds the search for a copybook.
const MAX_FOLDER_DEPTH: usize = 2;
const MAX_FOLDER_ENTRIES: usize = 20_000;

/// What an attempt runs with: the user's settings, and what the heals have changed.
pub struct Plan {
    pub config: Config,
    pub adviser: Option<Adviser>,
    pub normalize: bool,
    pub without_gcov: bool,
    pub second_opinion: Option<HinaType>,
    /// The SELECT names of files that must exist, although no statement that we understand reads them.
    pub opened_files: Vec<String>,
    /// Scenarios with digits where GnuCOBOL wanted them.
    pub repaired: Vec<Scenario>,
    gcov_was_rebuilt: bool,
    heals: usize,
}

/// What a stage adds to its error for the heals that need more than a [`Symptom`].
#[derive(Debug)]
pub enum Clue {
    LowConfidence(Box<hina::Classification>),
    NotNumeric(Vec<Scenario>),
    Unopened(Vec<String>),
}

impl std::fmt::Display for Clue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::LowConfidence(_) => "the HINA type is in doubt",
            Self::NotNumeric(_) => "generated data is not numeric",
            Self::Unopened(_) => "a file fails to open",
        })
    }
}

impl Plan {
    pub fn new(config: &Config) -> Self {
        Self {
            config: config.clone(),
            adviser: Adviser::new(&config.llm),
            normalize: false,
            without_gcov: false,
            second_opinion: None,
            opened_files: Vec::new(),
            repaired: Vec::new(),
            gcov_was_rebuilt: false,
            heals: 0,
        }
    }

    /// A stage that could go on without a heal asks this before it fails.
    pub fn can_heal(&self) -> bool {
        self.heals < MAX_HEALS
    }

    /// Changes the plan, and says how. Absent when nothing is left to try.
    fn heal(&mut self, error: &anyhow::Error) -> Option<String> {
        let once = |flag: &mut bool, change: &str| (!std::mem::replace(flag, true)).then(|| change.to_owned());
        match (error.downcast_ref::<Clue>(), Symptom::of(error)) {
            (Some(Clue::LowConfidence(classification)), _) => {
                let chosen = self.adviser.as_mut()?.second_opinion(classification)?;
                Some(format!("the LLM chose {}", self.second_opinion.insert(chosen)))
            }
            (Some(Clue::NotNumeric(scenarios)), _) => {
                self.repaired.extend(scenarios.iter().cloned());
                Some(format!("added {} with digits there", crate::report::count(scenarios.len(), "scenario")))
            }
            (Some(Clue::Unopened(files)), _) => {
                self.opened_files.extend(files.iter().cloned());
                Some(format!("gave {} records in every scenario", files.join(", ")))
            }
            (_, Some(Symptom::MissingCopybooks(names))) => {
                let folders = copybook_folders(&self.config, names);
                let shown: Vec<_> = folders.iter().map(|folder| folder.display().to_string()).collect();
                self.config.cobol.copybooks.extend(folders);
                (!shown.is_empty()).then(|| format!("added --copybook {}", shown.join(" --copybook ")))
            }
            (_, Some(Symptom::ReadDifferently)) => once(&mut self.normalize, "gave cobc the source as we read it"),
            (_, Some(Symptom::DamagedCoverage)) => once(&mut self.gcov_was_rebuilt, "built and ran the COBOL afresh")
                .or_else(|| once(&mut self.without_gcov, "went on without gcov")),
            (None, None) => None,
        }
    }
}

/// Makes attempts until one gives a result or none is left.
pub fn run<T>(plan: &mut Plan, mut attempt: impl FnMut(&mut Plan) -> Result<T>) -> (Result<T>, Retries) {
    let (mut history, mut repeats, mut healed) = (Retries::default(), 0, Vec::new());
    loop {
        history.attempts += 1;
        let error = match attempt(plan) {
            Ok(result) => return (Ok(result), history),
            Err(error) => error,
        };
        let symptom = Symptom::of(&error).cloned();
        let (change, limit) = if error.is::<Transient>() {
            repeats += 1;
            ((repeats <= MAX_REPEATS).then(|| "tried again unchanged".to_owned()), Some("RETRY_EXHAUSTED"))
        } else if plan.can_heal() {
            (plan.heal(&error), healed.contains(&symptom).then_some("HEAL_FAILED").filter(|_| symptom.is_some()))
        } else {
            (None, symptom.is_some().then_some("HEAL_FAILED"))
        };
        let failure = match (&symptom, error.downcast_ref::<Blocked>()) {
            (Some(symptom), Some(_)) => symptom.to_string(),
            (None, Some(blocked)) => blocked.cause.clone(),
            (_, None) => format!("{error:#}"),
        };
        info!(failure, change, "an attempt failed");
        history.failures.push(Attempt { failure, change: change.clone() });
        if change.is_none() {
            history.limit = limit.map(String::from);
            return (Err(limit.into_iter().fold(error, past_limit)), history);
        } else if !error.is::<Transient>() {
            plan.heals += 1;
            healed.push(symptom);
        }
    }
}

fn past_limit(error: anyhow::Error, limit: &str) -> anyhow::Error {
    match error.downcast_ref::<Blocked>() {
        Some(Blocked { cause, next_step, .. }) => blocked(format!("{limit}: {cause}"), next_step),
        None => anyhow!("{limit}: {error:#}"),
    }
}

/// The folders near the sources that hold these copybooks. A name that several folders have is not guessed at.
fn copybook_folders(config: &Config, names: &[String]) -> Vec<PathBuf> {
    let Some(own) = config.cobol.src.as_ref().and_then(|source| source.parent()) else { return Vec::new() };
    let own = Path::new(".").join(own);
    // Beside the program's folder there may be other projects, so only the usual names count.
    let is_usual = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        ["copy", "cpy", "include"].iter().any(|start| name.starts_with(start))
    };
    let beside = own.join("..").read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_usual);
    let roots = beside.chain([own.clone()]).chain(config.cobol.copybooks.iter().cloned());
    let below = |root: PathBuf| {
        let walk = WalkDir::new(root).max_depth(MAX_FOLDER_DEPTH).into_iter();
        let visible =
            walk.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.'));
        visible.flatten().take(MAX_FOLDER_ENTRIES).filter(|entry| entry.path().is_dir())
    };
    let mut folders: Vec<_> = roots.flat_map(below).filter_map(|entry| entry.path().canonicalize().ok()).collect();
    folders.sort();
    folders.dedup();
    let only_holder = |name: &String| {
        let mut holders = folders.iter().filter(|folder| find_copybook(name, std::slice::from_ref(folder)).is_some());
        holders.next().filter(|_| holders.next().is_none()).cloned()
    };
    let mut found: Vec<_> = names.iter().filter_map(only_holder).collect();
    found.sort();
    found.dedup();
    found
}
