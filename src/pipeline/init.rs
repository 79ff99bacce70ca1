//! Writes a first configuration from what both programs' sources suggest, and tries it on one scenario.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::candidate::{self, Java, Judge, run_one};
use super::findings::unconnected_hint;
use super::reference::MODEL_STEP_LIMIT;
use super::replay::relative_to;
use super::settings::Setting;
use crate::blocked::blocked;
use crate::compare::Kind;
use crate::config::{Config, Effort};
use crate::data::RecordFormat;
use crate::design::{self, DesignOptions};
use crate::model;
use crate::program::Program;
use crate::report::Finding;
use crate::runner::cobol::{BuildOptions, CobolBuild};
use crate::runner::scratch::{TempFolder, stays_inside};
use crate::scenario::{Channel, Executor, FileSpec};

/// `given` has the paths of the programs. An existing file is never replaced.
pub fn write_config(given: &Config, path: &Path) -> Result<()> {
    let java = candidate::source(given)?;
    if !java.exists() {
        return Err(blocked(format!("{} does not exist", java.display()), "check the path"));
    }
    let (program, writer) = (super::load(given)?, ConfigWriter::new(path)?);
    let mut lines = vec!["# Settings for cobol-verify. Check each guess. Paths start at this file's folder.".into()];
    lines.extend(writer.cobol_lines(given));
    lines.push(format!("\n[java]\nsrc = {}\n{}", writer.path(java), java_guesses(&program, java)));
    lines.push("\n# To leave DISPLAY lines out of the comparison:\n# [files.stdout]\n# skip = true\n".into());
    writer.write(&lines.join("\n"))
}

/// Writes a new file of settings, whose paths start at its folder.
pub struct ConfigWriter {
    file: PathBuf,
    folder: PathBuf,
}

impl ConfigWriter {
    pub fn new(file: &Path) -> Result<Self> {
        let folder = std::path::absolute(file)?.parent().and_then(|it| it.canonicalize().ok()).unwrap_or_default();
        Ok(Self { file: file.into(), folder })
    }

    pub fn path(&self, path: &Path) -> toml::Value {
        relative_to(&self.folder, &path.canonicalize().unwrap_or_default()).display().to_string().into()
    }

    pub fn paths(&self, paths: &[PathBuf]) -> toml::Value {
        paths.iter().map(|path| self.path(path)).collect::<Vec<_>>().into()
    }

    /// The version, and what the flags say of the COBOL.
    pub fn cobol_lines(&self, given: &Config) -> Vec<String> {
        let (cobol, mut lines) = (&given.cobol, vec!["version = 1\n\n[cobol]".into()]);
        lines.extend(cobol.src.iter().map(|src| format!("src = {}", self.path(src))));
        for (key, paths) in
            [("copybooks", &cobol.copybooks), ("libraries", &cobol.libraries), ("schema", &cobol.schema)]
        {
            lines.extend((!paths.is_empty()).then(|| format!("{key} = {}", self.paths(paths))));
        }
        lines.extend(cobol.encoding.iter().map(|encoding| format!("encoding = {}", quoted(encoding))));
        lines.extend(cobol.platform.map(|platform| format!("platform = \"{platform}\"")));
        lines.extend(given.hina.r#type.iter().map(|name| format!("\n[hina]\ntype = {}", quoted(name))));
        lines
    }

    pub fn write(&self, text: &str) -> Result<()> {
        fs::File::create_new(&self.file).and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
            blocked(format!("cannot write {}: {error}", self.file.display()), "name a new file with --config")
        })
    }
}

/// The rest of `[java]`, and a section for each file. What is only an offer is a comment.
pub fn java_guesses(program: &Program, java: &Path) -> String {
    if program.cics.is_some() {
        return "# Each turn comes as JSON on standard input. For a server:\n# url = \"http://localhost:8080/task\""
            .into();
    }
    let (source, mut files) = (java_text(java), program.file_specs());
    files.sort_by_key(|file| !file.is_input);
    let handover = guess_handover(&source, &files, program.dataset(&Channel::Parm).is_some());
    files.iter().fold(handover, |text, file| text + "\n" + &guess_format(&source, file))
}

fn quoted(text: &str) -> toml::Value {
    text.into()
}

/// All sources but tests, as one text.
fn java_text(source: &Path) -> String {
    let root =
        if source.extension().is_some_and(|it| it == "xml") { source.parent().unwrap_or(source) } else { source };
    let entries = walkdir::WalkDir::new(root).sort_by_file_name().into_iter();
    let files = entries.filter_entry(|entry| !entry.path().ends_with("src/test")).flatten();
    let sources = files.filter(|entry| entry.path().extension().is_some_and(|extension| extension == "java"));
    sources
        .map(|entry| String::from_utf8_lossy(&fs::read(entry.path()).unwrap_or_default()).into_owned() + "\n")
        .collect()
}

/// How the Java learns where its files are.
fn guess_handover(source: &str, files: &[FileSpec], has_parm: bool) -> String {
    let mention = |text: &str, file: &FileSpec| text.to_ascii_uppercase().find(&file.dd.to_ascii_uppercase());
    let arguments = (0..).take_while(|index| source.contains(&format!("args[{index}]"))).count();
    let mut ordered: Vec<_> = files.iter().collect();
    // A line that names every file, such as a usage message, gives their order. So do the names beside `args[n]`.
    match source.lines().find(|line| files.iter().all(|file| mention(line, file).is_some())) {
        Some(line) => ordered.sort_by_key(|file| mention(line, file)),
        None => {
            for index in 0..files.len() {
                let takes_it = |line: &&str| line.contains(&format!("args[{index}]"));
                let is_named =
                    |file: &&FileSpec| source.lines().filter(takes_it).any(|line| mention(line, file).is_some());
                let named = ordered[index..].iter().position(is_named).unwrap_or(0);
                ordered[index..=index + named].rotate_right(1);
            }
        }
    }
    let placeholders = ordered.iter().map(|file| format!("{{{}}}", file.dd)).chain(has_parm.then(|| "{parm}".into()));
    let args = format!("args = {}", toml::Value::from(placeholders.collect::<Vec<_>>()));
    let literals = || source.lines().flat_map(|line| line.split('"').skip(1).step_by(2));
    let is_path = |text: &&str| text.contains(['.', '/']) && !text.contains(' ') && stays_inside(text);
    let path = |file: &FileSpec| {
        let found = literals().filter(is_path).find(|text| mention(text, file).is_some())?;
        Some(format!("{} = {}", file.dd, quoted(found)))
    };
    let paths: Vec<_> = files.iter().filter_map(path).collect();
    if source.contains("\"DD_") || files.is_empty() {
        format!("# The Java seems to find its files through DD_<NAME>. If it takes them as arguments:\n# {args}")
    } else if arguments > usize::from(has_parm) {
        format!("# A guess: the Java takes its files as arguments, in this order.\n{args}")
    } else if !paths.is_empty() {
        format!("# A guess: the Java opens these paths.\npaths = {{ {} }}", paths.join(", "))
    } else {
        format!("# Each file lies in the working folder under its ASSIGN name. To pass them as arguments:\n# {args}")
    }
}

fn guess_format(source: &str, file: &FileSpec) -> String {
    let (verb, signs) = match file.is_input {
        true => ("reads", &["readLine(", "readAllLines(", ".lines("][..]),
        false => ("writes", &[".newLine(", "lineSeparator("][..]),
    };
    let name = &file.dd;
    match file.format != RecordFormat::Lines && signs.iter().any(|sign| source.contains(sign)) {
        true => format!("\n[files.{name}]\nformat = \"lines\"  # a guess: the Java {verb} lines"),
        false => {
            format!("\n# [files.{name}]\n# format = \"csv\"  # or lines, jsonl, fixed; by default the COBOL's bytes")
        }
    }
}

/// Tries the file that [`write_config`] wrote, and adds each setting that removes differences.
/// Gives the added lines, and the first difference that is left.
pub fn try_config(path: &Path) -> Result<(Vec<String>, Option<Finding>)> {
    let (mut text, mut added) = (fs::read_to_string(path)?, Vec::new());
    let mut trial = try_one(&Config::load(path)?)?;
    while let Some((section, line)) = trial.setting.as_ref().map(Setting::in_toml) {
        let header = text.lines().find(|it| it.trim_start_matches("# ") == section).unwrap_or(&section);
        let changed = text.replacen(&format!("\n{header}\n"), &format!("\n{section}\n{line}  # from a trial run\n"), 1);
        let again = Config::parse(&changed, path).and_then(|config| try_one(&config));
        let Some(better) = again.ok().filter(|again| again.differences < trial.differences) else { break };
        fs::write(path, &changed)?;
        added.push(format!("`{line}` under {section}"));
        (text, trial) = (changed, better);
    }
    Ok((added, trial.first))
}

struct Trial {
    differences: usize,
    first: Option<Finding>,
    /// One that would remove some of the differences.
    setting: Option<Setting>,
}

/// Runs one scenario on both programs.
fn try_one(config: &Config) -> Result<Trial> {
    let (program, logs) = (super::load(config)?, TempFolder::on_disk()?);
    super::check_runnable(&program)?;
    let forms = candidate::forms(config, &program)?;
    let java = candidate::compile_without_logs(config, &program, &forms)?;
    let options = BuildOptions { encoding: super::read_options(config)?.encoding, ..BuildOptions::default() };
    let cobol = CobolBuild::compile(&program, &options, logs.path())?;
    let mut cases = design::design(
        &program,
        &super::classify(config, &program)?,
        &DesignOptions { effort: Effort::Quick, ..DesignOptions::default() },
    )?
    .cases;
    // Settings show where text outside ASCII is displayed, and where files are written.
    cases.sort_by_cached_key(|case| {
        let outputs = model::run(&program, &case.scenario, None, MODEL_STEP_LIMIT, &mut ()).outcome.outputs;
        let is_ascii = outputs.get(&Channel::Stdout).is_none_or(|text| text.is_ascii());
        let empty_outputs = outputs.values().filter(|bytes| bytes.is_empty()).count();
        (case.scenario.inputs.values().any(Vec::is_empty), case.tier, is_ascii, empty_outputs)
    });
    let (judge, mut cold) = (Judge::new(&program, &forms), Java::new(&program, &forms, None, java.cold()?)?);
    for case in cases.iter().filter(|case| case.scenario.fault.is_none()) {
        let expected = cobol.executor(&program)?.execute(&case.scenario)?;
        let actual = run_one(&mut cold, &case.scenario)?;
        let Ok(comparison) = judge.compare(&case.scenario, &expected, &actual) else { continue };
        if expected.is_defined() {
            let unwritten = comparison.differences.iter().find(|difference| difference.kind == Kind::MissingFile);
            let unread = actual.details.unread_inputs.first().map(|file| unconnected_hint(file, "read"));
            let hint =
                unread.or(unwritten.and_then(|it| Some(unconnected_hint(&it.channel.as_ref()?.to_string(), "wrote"))));
            let setting = comparison.differences.iter().find_map(|it| Setting::likely_for(config, &program, it));
            let (differences, hint) = (comparison.differences.len(), hint.or(setting.as_ref().map(Setting::to_string)));
            let first = comparison.differences.into_iter().next();
            let first = first.map(|difference| Finding { hint, ..Finding::new(&program, case, difference) });
            return Ok(Trial { differences, first, setting });
        }
    }
    Err(blocked("no scenario could be tried", "use `run`, whose report says why"))
}
