//! The Java's own coverage, by JaCoCo. A branch that no scenario takes is logic that the COBOL may not have.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Serialize;

use super::launch::Workplace;
use super::{JavaExecutor, Launch, Program, QUICK_START, excerpt, jar, join_class_path};
use crate::blocked::blocked;
use crate::runner::scratch::TempFolder;
use crate::runner::tools::Tool;
use crate::scenario::{Executor, Scenario};

const INSTALL: &str = "Install JaCoCo (sudo apt-get install libjacoco-java), or list the jars of a release that knows \
                       your Java version in `jacoco_jars`, under [java] in cobol-verify.toml.";

/// Every line that has code, by file and number.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct JavaCoverage {
    pub lines: Vec<LineCoverage>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct LineCoverage {
    /// Such as `com/bank/Job.java`.
    pub file: String,
    pub line: u32,
    pub ran: bool,
    pub branches: u32,
    pub missed_branches: u32,
}

pub fn measure<'a>(program: &Arc<Program>, scenarios: impl IntoIterator<Item = &'a Scenario>) -> Result<JavaCoverage> {
    let Launch::Jvm(compiled) = &program.launch else {
        return Err(blocked("The coverage of a Spark job or a command cannot be measured.", "Do not ask for it."));
    };
    let jars = &program.config.jacoco_jars;
    if let Some(missing) = jars.iter().find(|jar| !jar.is_file()) {
        return Err(blocked(format!("{} does not exist.", missing.display()), INSTALL));
    }
    let folder = TempFolder::on_disk()?;
    let is_named = |jar: &Path, start| jar.file_name().is_some_and(|name| name.to_string_lossy().starts_with(start));
    // `org.jacoco.agent.jar` is a wrapper around the agent.
    if let Some(wrapper) = jars.iter().find(|jar| is_named(jar, "org.jacoco.agent")) {
        jar::unpack(wrapper, &folder.path().join("agent"))?;
    }
    let agent = jars.iter().find(|jar| is_named(jar, "jacocoagent")).cloned();
    let agent = agent.unwrap_or(folder.path().join("agent/jacocoagent.jar"));
    if !agent.exists() {
        return Err(blocked("None of `jacoco_jars` is JaCoCo's agent.", INSTALL));
    }

    let runs = folder.path().join("runs.exec");
    fs::write(&runs, "")?;
    let mut place = Workplace::new(program.clone())?;
    place.agent_options = vec![
        format!("-javaagent:{}=destfile={},excludes=cobolverify.*", agent.display(), runs.display()),
        "-Dcobolverify.jacoco=true".into(),
    ];
    let mut executor = JavaExecutor::new(place, program.can_stay_warm())?;
    for scenario in scenarios {
        executor.execute(scenario)?;
    }
    drop(executor);

    let reader = folder.path().join("Coverage.java");
    fs::write(&reader, include_str!("harness/Coverage.java"))?;
    let java = Tool::Java.command()?.args(QUICK_START).env("LC_ALL", "C.UTF-8").arg("-cp").arg(join_class_path(jars)?);
    let finished = java.args([reader, runs]).args(&compiled.class_folders).run()?;
    if !finished.succeeded() {
        return Err(blocked(format!("JaCoCo cannot read the classes:\n{}", excerpt(&finished.text())), INSTALL));
    }
    let report = String::from_utf8_lossy(&finished.stdout);
    let mut lines = report.lines().map(parse_line).collect::<Option<Vec<_>>>().context("a bad coverage line")?;
    lines.retain(|line| !line.file.starts_with("cobolverify/"));
    lines.sort();
    Ok(JavaCoverage { lines })
}

fn parse_line(text: &str) -> Option<LineCoverage> {
    let mut words = text.splitn(5, ' ');
    let mut number = || words.next()?.parse().ok();
    let (line, ran, branches, missed_branches) = (number()?, number()? == 1, number()?, number()?);
    Some(LineCoverage { file: words.next()?.trim_start_matches('/').to_owned(), line, ran, branches, missed_branches })
}
