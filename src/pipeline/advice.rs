//! The steps that decide the HINA type, and those that take the LLM's advice or ask for a heal.

use anyhow::{Result, anyhow};

use super::reference::Expected;
use super::retry::{Clue, Plan};
use crate::blocked::blocked;
use crate::config::Config;
use crate::design::{Domain, Suite};
use crate::hina::{self, Classification, HinaType, MIN_CONFIDENCE, Method};
use crate::model;
use crate::program::Program;
use crate::report::Finding;
use crate::scenario::{End, Scenario};

const MAX_EXPLANATIONS: usize = 3;
const MAX_REPAIRED: usize = 10;
const STEP_LIMIT: u64 = 10_000_000;

/// The program's type, or the one that the user has named.
pub fn classify(config: &Config, program: &Program) -> Result<Classification> {
    let named = config.hina.r#type.as_deref().map(str::parse::<HinaType>).transpose();
    Ok(match named.map_err(|cause| blocked(cause, "correct --hina-type, or `type` in [hina]"))? {
        Some(named) => hina::classify(program).with_type(&named, Method::Override),
        None => hina::classify(program),
    })
}

/// Blocks when the type is in doubt. `command` is how the run was started.
pub fn certain_type(plan: &Plan, program: &Program, command: &[String]) -> Result<Classification> {
    let found = classify(&plan.config, program)?;
    match &plan.second_opinion {
        _ if found.is_certain() => Ok(found),
        Some(chosen) => Ok(found.with_type(chosen, Method::Llm)),
        None => {
            let candidates: String = found.candidates.iter().map(|each| format!("\n{each}")).collect();
            let (name, needed) = (program.name(), MIN_CONFIDENCE * 100.0);
            let cause =
                format!("the HINA type of {name} is in doubt: no candidate has {needed:.0}% confidence\n{candidates}");
            let words = command.iter().map(String::as_str).chain(["--hina-type", found.category.names()[0]]);
            let next_step = match command {
                [] => format!("choose a type, and set `hina.type = \"{}\"`", found.category.names()[0]),
                _ => format!("choose a type, and run\n  {}", words.map(shell_word).collect::<Vec<_>>().join(" ")),
            };
            Err(blocked(cause, next_step).context(Clue::LowConfidence(found.into())))
        }
    }
}

/// A word as a POSIX shell reads it back.
pub fn shell_word(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:=,+@".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// Adds the scenarios that heals have repaired, and those of the LLM whose result COBOL defines.
pub fn extend_suite(plan: &mut Plan, program: &Program, suite: &mut Suite) {
    for scenario in &plan.repaired {
        suite.add_case(scenario.clone(), "has digits where GnuCOBOL found that generated data was not numeric".into());
    }
    let (Some(adviser), Some(base)) = (&mut plan.adviser, suite.cases.first()) else { return };
    adviser.name_meanings(program);
    let domain = Domain::new(program);
    for mut each in adviser.suggest(program, &base.scenario.clone()) {
        let is_defined = domain.settle_for_java(&mut each.scenario) && domain.is_regular(&each.scenario) && {
            let run = model::run(program, &each.scenario, None, STEP_LIMIT, &mut ());
            run.stuck.is_none() && run.doubtful.is_none()
        };
        if is_defined {
            suite.add_case(each.scenario, format!("proposed by the LLM: {}", each.purpose));
        }
    }
}

pub fn explain(plan: &mut Plan, findings: &[Finding]) {
    for (index, finding) in findings.iter().take(MAX_EXPLANATIONS).enumerate() {
        plan.adviser.iter_mut().for_each(|adviser| adviser.explain(index, &finding.to_string()));
    }
}

/// Fails when GnuCOBOL could not use our inputs for a reason that a heal removes. Otherwise they stay hazards.
pub fn check_inputs(plan: &Plan, program: &Program, suite: &Suite, expected: &Expected) -> Result<()> {
    let runs =
        suite.cases.iter().zip(&expected.runs).filter(|(case, _)| case.scenario.fault.is_none() && plan.can_heal());
    let mut repaired = Vec::new();
    let mut first = None;
    for (case, run) in runs {
        match &run.outcome.end {
            End::Abend(message) if message.contains("(status = 35)") => {
                let is_meant = |name: &str| message.split([' ', '\'']).any(|word| word.eq_ignore_ascii_case(name));
                let unread = program
                    .files
                    .iter()
                    .filter(|file| file.dataset.is_some_and(|each| !program.datasets[each].is_input));
                let files: Vec<_> = unread.filter(|file| is_meant(&file.name)).map(|file| file.name.clone()).collect();
                if !files.is_empty() {
                    return Err(anyhow!("{message}").context(Clue::Unopened(files)));
                }
            }
            End::Undefined(message) if !case.is_given && repaired.len() < MAX_REPAIRED => {
                let is_new =
                    |each: &Scenario| suite.cases.iter().all(|case| case.scenario != *each) && !repaired.contains(each);
                if let Some(scenario) = with_digits(&case.scenario, message).filter(is_new) {
                    first = first.or(Some(message));
                    repaired.push(scenario);
                }
            }
            _ => {}
        }
    }
    first.map_or(Ok(()), |message| Err(anyhow!("{message}").context(Clue::NotNumeric(repaired))))
}

/// The scenario with digits in place of the text that GnuCOBOL's message quotes.
fn with_digits(scenario: &Scenario, message: &str) -> Option<Scenario> {
    let text = message.split_once("not numeric: '")?.1.strip_suffix('\'').filter(|text| !text.trim().is_empty())?;
    let mut changed = scenario.clone();
    for record in changed.inputs.values_mut().flatten() {
        // A line has lost its trailing blanks.
        let wanted = if record.ends_with(text.trim_end().as_bytes()) { text.trim_end() } else { text };
        if let Some(start) = memchr::memmem::find(record, wanted.as_bytes()) {
            record.resize(record.len().max(start + text.len()), b' ');
            let bytes = record[start..start + text.len()].iter_mut();
            bytes.filter(|byte| !byte.is_ascii_digit()).for_each(|byte| *byte = b'1' + *byte % 9);
        }
    }
    Some(changed)
}
