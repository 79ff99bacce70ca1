//! From an uploaded folder to a command line: which file is the program, where the Java is, and what it may configure.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::upload::escapes;
use crate::blocked::blocked;
use crate::config::{self, Config, Effort, Language, Platform};
use crate::runner::folders::files_in;

/// The folders of a job: what was uploaded, Java that was uploaded apart from it, and the results.
pub const SOURCE: &str = "source";
pub const JAVA: &str = "java";
pub const OUT: &str = "out";

const PROGRAM_EXTENSIONS: [&str; 5] = ["cbl", "cob", "cobol", "sqb", "pco"];
const JAVA_EXTENSIONS: [&str; 3] = ["java", "class", "jar"];
const BUILD_FILES: [&str; 5] =
    ["pom.xml", "settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"];
const MAX_FOLDERS: usize = 500;

/// What an uploaded configuration may set. All else is refused, so that a new setting is safe until it is listed.
const FREE_SECTIONS: [&str; 9] =
    ["version", "lang", "mapping", "baseline", "design", "domain", "hina", "gate", "files"];
const FREE_KEYS: [(&str, &str); 2] = [
    ("cobol", "src copybooks libraries schema encoding platform keys subprogram"),
    (
        "java",
        "src main method stand_ins class_path own_jars source_encoding args properties paths stdin_from stdout_to encoding locale \
         time_zone fresh_jvm time_limit_seconds tables table_names",
    ),
];

/// The fields of the upload form. Each is the flag of that name.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub cobol_src: Option<String>,
    pub java_src: Option<String>,
    encoding: Option<String>,
    platform: Option<Platform>,
    pub hina_type: Option<String>,
    lang: Option<Language>,
    effort: Option<Effort>,
    seed: Option<u64>,
}

/// Arguments for a child that starts in the job's folder.
pub struct Project {
    pub main: PathBuf,
    pub analyze: Vec<String>,
    pub run: Vec<String>,
}

fn has_extension(file: &Path, known: &[&str]) -> bool {
    file.extension().is_some_and(|found| known.iter().any(|each| found.eq_ignore_ascii_case(each)))
}

impl Project {
    pub fn find(job: &Path, options: &Options) -> Result<Self> {
        let below = |folder: &str| -> Vec<_> {
            let is_hidden = |file: &PathBuf| file.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
            let files = files_in(&job.join(folder)).into_iter().filter(|file| !is_hidden(file));
            files.map(|file| Path::new(folder).join(file)).collect()
        };
        let (files, new_java) = (below(SOURCE), below(JAVA));
        let config_file = files.iter().find(|file| file.ends_with(config::FILE_NAME));
        let config = config_file.map(|file| read_config(job, file)).transpose()?.unwrap_or_default();
        let main = match (&options.cobol_src, config.cobol.src) {
            (Some(name), _) => named(&files, name)?,
            (None, Some(configured)) => configured,
            (None, None) => main_program(job, &files)?,
        };
        let java = match (&options.java_src, config.java.src) {
            (Some(name), _) => Some(named(if new_java.is_empty() { &files } else { &new_java }, name)?),
            (None, _) if !new_java.is_empty() => Some(java_in(&new_java, JAVA).unwrap_or(JAVA.into())),
            (None, configured) => configured.or_else(|| java_in(&files, SOURCE)),
        };
        let flag = |name: &str, path: &Path| format!("--{name}={}", path.display());
        let folders = |name: &str, holds: &dyn Fn(&Path) -> bool| -> Vec<_> {
            let folders: BTreeSet<_> =
                files.iter().filter(|file| holds(file)).filter_map(|file| file.parent()).collect();
            folders.into_iter().take(MAX_FOLDERS).map(|folder| flag(name, folder)).collect()
        };
        let values = serde_json::to_value(options)?;
        let chosen = |names: &[&str]| -> Vec<_> {
            let given =
                names.iter().map(|&name| (name.replace('_', "-"), &values[name])).filter(|(_, value)| !value.is_null());
            given
                .map(|(name, value)| format!("--{name}={}", value.as_str().map_or(value.to_string(), str::to_owned)))
                .collect()
        };
        let mut source = [vec![flag("cobol-src", &main)], chosen(&["encoding", "platform", "hina_type"])].concat();
        source.extend(config_file.map(|file| flag("config", file)));
        if config.cobol.copybooks.is_empty() {
            source.extend(folders("copybook", &|file| !has_extension(file, &JAVA_EXTENSIONS)));
        }
        if config.cobol.libraries.is_empty() {
            source.extend(folders("cobol-lib", &|file| has_extension(file, &PROGRAM_EXTENSIONS)));
        }
        let verb = java.map_or(vec!["generate".into()], |java| vec!["run".into(), flag("java-src", &java)]);
        let run = [verb, source.clone(), chosen(&["lang", "effort", "seed"]), vec![flag("out", OUT.as_ref())]].concat();
        Ok(Self { main, analyze: [vec!["analyze".into(), "--json".into()], source].concat(), run })
    }
}

/// The uploaded file or folder whose path ends so.
fn named(files: &[PathBuf], name: &str) -> Result<PathBuf> {
    let wanted = name.replace('\\', "/").to_lowercase();
    let is_meant =
        |path: &&Path| Path::new(&path.to_string_lossy().to_lowercase()).ends_with(wanted.trim_start_matches("./"));
    let found: BTreeSet<_> = files.iter().flat_map(|file| file.ancestors()).filter(is_meant).collect();
    match Vec::from_iter(found)[..] {
        [only] => Ok(only.into()),
        [] => Err(blocked(format!("{name} is not in the upload"), "check the name")),
        _ => Err(blocked(format!("the upload has several paths that end in {name}"), "add the name of its folder")),
    }
}

/// The one program whose name no other has as a literal.
fn main_program(job: &Path, files: &[PathBuf]) -> Result<PathBuf> {
    let programs: Vec<_> = files.iter().filter(|file| has_extension(file, &PROGRAM_EXTENSIONS)).collect();
    let name = |file: &Path| file.file_stem().unwrap_or_default().as_encoded_bytes().to_ascii_uppercase();
    let mut uncalled: BTreeSet<_> = programs.iter().map(|file| name(file)).collect();
    for file in &programs {
        let (own, text) = (name(file), fs::read(job.join(file))?.to_ascii_uppercase());
        for literal in text.split(|byte| matches!(byte, b'"' | b'\'')).filter(|literal| *literal != own) {
            uncalled.remove(literal);
        }
    }
    match programs.iter().filter(|file| uncalled.contains(&name(file))).collect::<Vec<_>>()[..] {
        [only] => Ok(only.to_path_buf()),
        _ if programs.is_empty() => Err(blocked("the upload has no .cbl or .cob file", "name the main program")),
        _ => {
            let names: Vec<_> = programs.iter().take(10).map(|file| file.display().to_string()).collect();
            Err(blocked(
                format!("several programs could be the main one: {}", names.join(", ")),
                "name the main program",
            ))
        }
    }
}

/// The outermost build file's folder, or else the sources, or else the first jar.
fn java_in(files: &[PathBuf], root: &str) -> Option<PathBuf> {
    let project =
        files.iter().find(|file| BUILD_FILES.iter().any(|name| file.ends_with(name))).and_then(|file| file.parent());
    let sources = files.iter().any(|file| has_extension(file, &["java"])).then_some(Path::new(root));
    let jar = files.iter().map(PathBuf::as_path).find(|file| has_extension(file, &["jar"]));
    project.or(sources).or(jar).map(Path::to_owned)
}

fn read_config(job: &Path, file: &Path) -> Result<Config> {
    let invalid =
        |cause: String| blocked(format!("{}: {cause}", file.display()), "correct it, or use the command line");
    let text = fs::read_to_string(job.join(file)).map_err(|error| invalid(error.to_string()))?;
    let table: toml::Table =
        toml::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| invalid(error.to_string()))?;
    for (section, value) in &table {
        let refused = match FREE_KEYS.iter().find(|(name, _)| name == section).zip(value.as_table()) {
            Some(((_, free), keys)) => {
                keys.keys().find(|key| !free.split(' ').any(|each| each == *key)).map(|key| format!("{section}.{key}"))
            }
            None => (!FREE_SECTIONS.contains(&section.as_str())).then(|| section.clone()),
        };
        if let Some(name) = refused {
            return Err(invalid(format!("an uploaded configuration cannot set `{name}`")));
        } else if let Some(path) = escaping_path(value) {
            return Err(invalid(format!("{path:?} leads out of the job's folder")));
        }
    }
    Config::parse(&text, file)
}

fn escaping_path(value: &toml::Value) -> Option<&str> {
    match value {
        toml::Value::String(text) => Some(text.as_str()).filter(|text| text.len() > 1 && escapes(text)),
        toml::Value::Array(values) => values.iter().find_map(escaping_path),
        toml::Value::Table(table) => table.values().find_map(escaping_path),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(files: &[(&str, &str)]) -> Result<String> {
        let (job, mut unpacker) = (tempfile::tempdir()?, crate::serve::upload::Unpacker::new(1));
        files.iter().try_for_each(|(name, text)| unpacker.add(job.path(), name, text.as_bytes()))?;
        Ok(Project::find(job.path(), &Options::default())?.run.join(" "))
    }

    #[test]
    fn the_program_that_nobody_calls_is_the_main_one_and_new_java_wins() {
        let files = [("source/A.cbl", "DISPLAY 'A'"), ("source/b.COB", "call 'a' 'B'"), ("source/old/pom.xml", "")];
        assert!(find(&files).unwrap().starts_with("run --java-src=source/old --cobol-src=source/b.COB"));
        assert!(find(&[files[0], files[2], ("java/A.java", "")]).unwrap().starts_with("run --java-src=java "));
        assert!(find(&files[..1]).unwrap().starts_with("generate"));
        assert!(find(&[files[0], ("source/C.cbl", "")]).unwrap_err().to_string().contains("several programs"));
    }

    #[test]
    fn a_configuration_names_no_command_server_or_outside_path() {
        let with = |text| find(&[("source/A.cbl", ""), ("source/cobol-verify.toml", text)]);
        assert!(with("\u{feff}[java]\r\nmain = 'A'\r\ntime_zone = 'Asia/Tokyo'").is_ok());
        for (text, expected) in [
            ("java.command = ['true']", "`java.command`"),
            ("[java]\njvm_options = ['-Xss1m']", "`java.jvm_options`"),
            ("[java.environment]\nDB_URL = 'x'", "`java.environment`"),
            ("[java]\nurl = 'http://localhost:8080/task'", "`java.url`"),
            ("[llm]\nendpoint = 'x'", "`llm`"),
            ("[database]\nurl = 'x'", "`database`"),
            ("[java]\ndatabase = 'x'", "`java.database`"),
            ("[cobol]\ncopybooks = ['../copy']", "leads out"),
            ("mapping = '/names.toml'", "leads out"),
        ] {
            assert!(with(text).unwrap_err().to_string().contains(expected), "{text}");
        }
    }
}
