//! A project in a folder of its own, and runs of the binary on it.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

pub struct Project(TempDir);

pub struct Ran {
    pub code: i32,
    /// Standard output, then standard error.
    pub text: String,
    pub report: Value,
}

pub const KEY: &str = "sk-test-51c2e7";

impl Project {
    pub fn new(source: &str) -> Self {
        Self(tempfile::tempdir().unwrap()).with("src/p.cbl", source)
    }

    pub fn of_fixture(name: &str) -> Self {
        Self::new(&fs::read_to_string(crate::hina::fixture(name)).unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn with(self, name: &str, text: &str) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        self
    }

    /// The others share one, so that the Java's harness is compiled once.
    pub fn with_own_cache(self) -> Self {
        self.with("cache/.keep", "")
    }

    pub fn cache(&self) -> PathBuf {
        Some(self.path("cache")).filter(|own| own.exists()).unwrap_or(env!("CARGO_TARGET_TMPDIR").into())
    }

    /// Makes the first `times` uses of a tool run a shell command before the real tool.
    pub fn before_tool(self, tool: &str, times: usize, command: &str) -> Self {
        let (real, uses) = (which::which(tool).unwrap(), self.path(&format!("{tool}.uses")));
        let script = format!(
            "#!/bin/sh\nif [ \"$1\" != --version ] && [ \"$1\" != --info ]; then\n echo >> {uses:?}\n \
             if [ $(wc -l < {uses:?}) -le {times} ]; then {command}; fi\nfi\nexec {real:?} \"$@\"\n"
        );
        let project = self.with(&format!("bin/{tool}"), &script);
        fs::set_permissions(project.path(&format!("bin/{tool}")), fs::Permissions::from_mode(0o755)).unwrap();
        project
    }

    pub fn generate(&self, more: &[&str]) -> Ran {
        self.run(&[&["generate", "--cobol-src", "src/p.cbl", "--effort", "quick"], more].concat())
    }

    /// Runs the demo, whose Java has a fault.
    pub fn run_demo(&self) -> Ran {
        let demo = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/demo");
        let [cobol, copy, java] = ["cobol/DEMO.cbl", "copy", "java"].map(|part| demo.join(part).display().to_string());
        self.run(&["run", "--cobol-src", &cobol, "--copybook", &copy, "--java-src", &java, "--effort", "quick", "-vv"])
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.run_after(":", arguments)
    }

    /// Runs the binary in the place of a shell that has run this command, such as `ulimit`.
    pub fn run_after(&self, command: &str, arguments: &[&str]) -> Ran {
        let script = format!("{command} && exec \"$0\" \"$@\"");
        self.execute(Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_cobol-verify")]), arguments)
    }

    pub fn execute(&self, command: &mut Command, arguments: &[&str]) -> Ran {
        let path = format!("{}:{}", self.path("bin").display(), env::var("PATH").unwrap());
        command.env("PATH", path).env("XDG_CACHE_HOME", self.cache()).env("COBOL_VERIFY_LLM_KEY", KEY);
        let output = command.current_dir(self.0.path()).args(arguments).output().unwrap();
        let report = fs::read(self.path("cobol-verify-out/report.json")).unwrap_or(output.stdout.clone());
        Ran {
            code: output.status.code().unwrap(),
            text: String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
            report: serde_json::from_slice(&report).unwrap_or_default(),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn ends(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.text.contains(words), "`{words}` is not in\n{}", self.text);
        self
    }
}
