//! The `[java]` section: how the translation is built and started. See `docs/java.md`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

const LONGEST_TIME_LIMIT: f64 = 86_400.0;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JavaConfig {
    /// The folder of the configuration file.
    #[serde(skip)]
    pub folder: PathBuf,

    /// The translation, as `--java-src` names it.
    pub src: Option<PathBuf>,
    /// The class to start. Needed only if several have a `main`.
    pub main: Option<String>,
    /// Jars and class folders that the program needs.
    pub class_path: Vec<PathBuf>,
    /// Jars that are part of the translation, and so see the scenario's clock.
    pub own_jars: Vec<PathBuf>,
    pub source_encoding: Option<String>,
    pub javac_options: Vec<String>,
    /// Whether Maven or Gradle builds the project. By default, only where `javac` alone cannot.
    pub use_build_tool: Option<bool>,
    pub build_options: Vec<String>,

    /// The method that does what the COBOL subprogram does.
    pub method: Option<MethodConfig>,
    /// For each called program with no source, the method that is to get the same replies.
    pub stand_ins: BTreeMap<String, MethodConfig>,

    /// Templates of a program and its arguments, to run in place of a JVM of ours.
    pub command: Vec<String>,
    /// Where a running server takes the turns of a CICS program.
    pub url: Option<String>,
    /// Templates of the arguments of `main`.
    pub args: Vec<String>,
    pub properties: BTreeMap<String, String>,
    pub environment: BTreeMap<String, String>,
    /// Where the Java expects a file, by DD name, relative to its working folder.
    pub paths: BTreeMap<String, String>,
    /// The DD name of the file that the Java reads from standard input.
    pub stdin_from: Option<String>,
    /// The DD name of the file that the Java writes to standard output.
    pub stdout_to: Option<String>,

    /// The PostgreSQL server that runs the Java's SQL, as `--db` names it.
    pub database: Option<DatabaseUrl>,
    pub tables: TableAccess,
    /// How tables and columns are spelled in the JSON that the Java gets.
    pub table_names: super::NameStyle,

    pub jvm_options: Vec<String>,
    /// Starts a JVM for each scenario, for Java that leaves state in the JDK's own classes.
    pub fresh_jvm: bool,
    /// The JVM's default charset, and that of its standard streams and of PARM.
    pub encoding: String,
    /// A language, with or without a country: `en-US`.
    pub locale: String,
    pub time_zone: String,
    /// For one scenario.
    pub time_limit_seconds: Option<f64>,

    pub spark: SparkConfig,
    /// Whether the Java's own coverage is measured.
    pub jacoco: bool,
    /// JaCoCo's agent and core jars, and ASM's.
    pub jacoco_jars: Vec<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SparkConfig {
    pub master: String,
    /// Further options of `spark-submit`.
    pub options: Vec<String>,
}

/// See `docs/subprograms.md`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MethodConfig {
    /// With its class and package.
    pub name: String,
    /// The COBOL item that each parameter stands for. By default, those of USING.
    pub parameters: Option<Vec<String>>,
    /// The items that its result stands for.
    #[serde(default)]
    pub results: Vec<String>,
}

/// It may hold a password, and so is never shown.
#[derive(Clone, PartialEq, Deserialize)]
pub struct DatabaseUrl(pub String);

impl std::fmt::Debug for DatabaseUrl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("URL")
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TableAccess {
    Jdbc,
    Json,
}

impl Default for JavaConfig {
    fn default() -> Self {
        Self {
            folder: std::env::current_dir().unwrap_or_default(),
            src: None,
            main: None,
            class_path: Vec::new(),
            own_jars: Vec::new(),
            source_encoding: None,
            javac_options: Vec::new(),
            use_build_tool: None,
            build_options: Vec::new(),
            method: None,
            stand_ins: BTreeMap::new(),
            command: Vec::new(),
            url: None,
            args: vec!["{parm}".into()],
            properties: BTreeMap::new(),
            environment: BTreeMap::new(),
            paths: BTreeMap::new(),
            stdin_from: None,
            stdout_to: None,
            database: None,
            tables: TableAccess::Jdbc,
            table_names: super::NameStyle::default(),
            jvm_options: Vec::new(),
            fresh_jvm: false,
            encoding: "ISO-8859-1".into(),
            locale: "en-US".into(),
            time_zone: "UTC".into(),
            time_limit_seconds: None,
            spark: SparkConfig::default(),
            jacoco: false,
            jacoco_jars: ["org.jacoco.agent.jar", "org.jacoco.core.jar", "asm-all.jar"]
                .map(|jar| Path::new("/usr/share/java").join(jar))
                .into(),
        }
    }
}

impl Default for SparkConfig {
    fn default() -> Self {
        // One thread would hide the faults that come from splitting the data.
        Self { master: "local[2]".into(), options: Vec::new() }
    }
}

impl SparkConfig {
    /// Whether the whole job runs in one JVM.
    pub fn is_local(&self) -> bool {
        self.master == "local" || self.master.starts_with("local[")
    }
}

impl JavaConfig {
    /// Makes paths absolute and checks what the types cannot.
    pub(super) fn resolve(&mut self, folder: &Path) -> Result<(), String> {
        folder.clone_into(&mut self.folder);
        for path in self.class_path.iter_mut().chain(&mut self.own_jars).chain(&mut self.jacoco_jars) {
            *path = folder.join(&path);
        }
        if self.time_limit_seconds.is_some_and(|seconds| !(seconds > 0.0 && seconds <= LONGEST_TIME_LIMIT)) {
            return Err(format!("`java.time_limit_seconds` must be above 0 and at most {LONGEST_TIME_LIMIT}."));
        }
        if !self.command.is_empty() && (self.method.is_some() || !self.stand_ins.is_empty()) {
            return Err("`java.method` and `java.stand_ins` need the Java's classes, and not a `command`.".into());
        }
        if self.url.as_ref().is_some_and(|url| !url.starts_with("http://") && !url.starts_with("https://")) {
            return Err("`java.url` must start with http:// or https://.".into());
        }
        if !self.command.is_empty() && self.args != Self::default().args {
            return Err("`java.args` has no effect beside `java.command`, which holds its own arguments.".into());
        }
        Ok(())
    }
}
