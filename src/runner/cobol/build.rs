//! Compiles the COBOL twice: plain with gcov, and with probes.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rustc_hash::FxHashSet;

use super::render::{Edit, render};
use super::{dialect, national, probes};
use crate::blocked::blocked;
use crate::data::{NumberEncoding, NumberFormat};
use crate::encoding::Encoding;
use crate::program::Program;
use crate::program::ir::Op;
use crate::runner::process::Finished;
use crate::runner::scratch::TempFolder;
use crate::runner::tools::Tool;
use crate::runner::versions::Gnucobol;
use crate::syntax::ast::Organization;
use crate::syntax::{Kind, SourceFormat, Span, portable_word};

const FLAGS: [&str; 6] =
    ["-std=ibm", "-fno-arithmetic-osvs", "-fbinary-truncate", "-fsign=EBCDIC", "-debug", "-ffold-call=UPPER"];

/// They undo what has changed since. Folding now drops `A / Z * 0`, and with it the size error.
const FLAGS_AFTER_3_1: [&str; 6] = [
    "-fno-constant-folding",
    "-fdefaultbyte=init",
    "-fno-odoslide",
    "-fno-init-justify",
    "-fsubscript-check=full",
    "-fno-ec=program-arg-mismatch",
];

#[derive(Debug, Clone, Default)]
pub struct BuildOptions {
    pub encoding: Encoding,
    /// Compiles our own reading of the source in the plain build too.
    pub normalize: bool,
    pub without_gcov: bool,
}

pub struct CobolBuild {
    pub(super) folder: TempFolder,
    pub flags: Vec<String>,
    /// What was changed, in a scratch copy, so that GnuCOBOL would take the source.
    pub repairs: Vec<String>,
    /// For each unit that the plain build compiled from a scratch copy, the origin of each line.
    pub(super) origins: Vec<Option<Vec<Span>>>,
    pub(super) has_gcov: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flavor {
    Plain,
    Probed,
}

impl CobolBuild {
    /// Leaves the compiler's output in `log_dir`.
    pub fn compile(program: &Program, options: &BuildOptions, log_dir: &Path) -> Result<Self> {
        Tool::Cobc.path()?;
        let gnucobol = Gnucobol::installed();
        let indexed = program.files.iter().find(|file| file.organization() == Organization::Indexed);
        if let Some(file) = indexed.filter(|_| !gnucobol.has_indexed_files) {
            return Err(blocked(
                format!("{} is an indexed file, and this GnuCOBOL was built without indexed files.", file.name),
                "Use one that has them, such as Debian's or Ubuntu's: sudo apt-get install gnucobol3",
            ));
        }
        // With `-fodoslide`, a group that holds its table's counter no longer receives at its greatest length.
        let mut flags = FLAGS.to_vec();
        flags.extend(if gnucobol.is_3_1 { &[][..] } else { &FLAGS_AFTER_3_1 });
        flags.extend(program.has_moving_items.then_some("-fodoslide"));
        let flags = flags.into_iter().map(String::from).collect();
        let has_gcov = Tool::Gcov.path().is_ok() && !options.without_gcov;
        let mut build =
            Self { folder: TempFolder::on_disk()?, flags, repairs: Vec::new(), origins: Vec::new(), has_gcov };
        for flavor in [Flavor::Plain, Flavor::Probed] {
            fs::create_dir(build.folder(flavor))?;
        }
        let mut log = String::new();
        let compiled = build.compile_all(program, options, &mut log);
        fs::write(log_dir.join("cobc.log"), log)?;
        compiled.map(|()| build)
    }

    pub(super) fn folder(&self, flavor: Flavor) -> PathBuf {
        self.folder.path().join(if flavor == Flavor::Plain { "plain" } else { "probed" })
    }

    pub(super) fn executable(&self, flavor: Flavor) -> PathBuf {
        self.folder(flavor).join("program")
    }

    fn compile_all(&mut self, program: &Program, options: &BuildOptions, log: &mut String) -> Result<()> {
        let cancels = program.code.iter().any(|instruction| matches!(instruction.op, Op::Cancel(_)));
        if cancels && program.units.iter().any(|unit| unit.tree.len() > 1) {
            self.include("cancel.h", include_str!("cancel.h"))?;
        }
        let has_spare =
            |format: NumberFormat| format.encoding == NumberEncoding::Packed && format.digits.is_multiple_of(2);
        let mut numbers = program.tree.items.iter().filter_map(|item| item.format.number());
        if numbers.any(|format| format.scale == 0 && has_spare(format)) {
            self.include("packed_add.h", include_str!("packed_add.h"))?;
        }
        let mut changes = Vec::new();
        for unit in 0..program.units.len() {
            let (purposes, edits): (Vec<_>, Vec<_>) = dialect::edits(program, unit).into_iter().unzip();
            changes.push(edits.concat());
            self.compile_plain(program, unit, options, (&purposes, &changes[unit]), log)?;
        }
        fs::write(self.folder.path().join("shim.c"), dialect::runtime(program))?;
        self.must_succeed(Flavor::Plain, &["-c", "-o", "../shim.o", "../shim.c"], log)?;
        for (index, changes) in changes.into_iter().enumerate() {
            self.write_copy(Flavor::Probed, program, index, [probes::edits(program, index), changes].concat())?;
            let arguments =
                [self.flags.clone(), ["-c", "-free", "-w", &source_name(index)].map(String::from).to_vec()].concat();
            self.must_succeed(Flavor::Probed, &arguments, log)?;
        }
        for flavor in [Flavor::Plain, Flavor::Probed] {
            let mut arguments = ["-x", "-o", "program", "../shim.o", "-ldl"].map(String::from).to_vec();
            // Checking the libraries that libcob needs would take three quarters of the time.
            arguments.extend(
                ["-Q", "-Wl,--allow-shlib-undefined"]
                    .map(String::from)
                    .into_iter()
                    .filter(|_| cfg!(target_os = "linux")),
            );
            arguments.extend((0..program.units.len()).map(|unit| format!("unit{unit}.o")));
            arguments.extend(
                ["-Q", "--coverage"].map(String::from).into_iter().filter(|_| flavor == Flavor::Plain && self.has_gcov),
            );
            self.must_succeed(flavor, &arguments, log)?;
        }
        Ok(())
    }

    /// Puts a header before all the C that cobc writes.
    fn include(&mut self, name: &str, text: &str) -> Result<()> {
        self.flags.extend(["-A".into(), format!("-include../{name}")]);
        Ok(fs::write(self.folder.path().join(name), text)?)
    }

    /// Compiles the source as it is, so that cobc checks our reading of it. Failing that, compiles our reading.
    fn compile_plain(
        &mut self,
        program: &Program,
        index: usize,
        options: &BuildOptions,
        (purposes, edits): (&[&str], &[Edit]),
        log: &mut String,
    ) -> Result<()> {
        let unit = &program.units[index];
        let source = &program.sources.files[unit.file];
        let copy = self.folder(Flavor::Plain).join(source_name(index));
        let mut arguments = ["-c", "-w", &source_name(index)].map(String::from).to_vec();
        // cobc's `-g` gives the C the COBOL's line numbers. gcc's would only cost time.
        arguments.extend(["-g", "-A", "--coverage -g0"].map(String::from).into_iter().filter(|_| self.has_gcov));
        let reason = match needs_normalizing(program, index, options) {
            _ if source.is_stand_in => String::new(),
            _ if !purposes.is_empty() => purposes.join(", and "),
            Some(reason) => reason.to_owned(),
            None => {
                fs::copy(&source.path, &copy)?;
                let mut folders: Vec<_> = program
                    .sources
                    .files
                    .iter()
                    .filter_map(|file| Some(std::path::absolute(&file.path).ok()?.parent()?.to_owned()))
                    .collect();
                folders.dedup();
                let mut as_it_is = [&self.flags[..], &arguments].concat();
                as_it_is.extend(
                    folders
                        .iter()
                        .flat_map(|folder| ["-I".into(), folder.to_string_lossy().into_owned()])
                        .filter(|_| folders.iter().all(|folder| is_plain(folder))),
                );
                as_it_is.extend((source.format == SourceFormat::Free).then(|| "-free".into()));
                let finished = self.cobc(Flavor::Plain, &as_it_is, log)?;
                if finished.succeeded() {
                    self.origins.push(None);
                    return Ok(());
                }
                fs::remove_file(&copy)?;
                let first_error =
                    finished.text().lines().find_map(|line| Some(line.split_once("error: ")?.1.to_owned()));
                format!("cobc does not take it as it is ({})", first_error.unwrap_or_default())
            }
        };
        let mut origins = self.write_copy(Flavor::Plain, program, index, edits.to_vec())?;
        arguments.push("-free".into());
        let mut finished = self.cobc(Flavor::Plain, &[&self.flags[..], &arguments].concat(), log)?;
        if !finished.succeeded() && self.free_reserved_words(program, index)? {
            finished = self.cobc(Flavor::Plain, &[&self.flags[..], &arguments].concat(), log)?;
        }
        let path = source.path.display();
        if !finished.succeeded() {
            let messages = at_original_lines(&finished.text(), &source_name(index), &origins, program);
            let edits = [edits, &dialect::written_out_conditions(program, index)].concat();
            origins = self.write_copy(Flavor::Plain, program, index, edits)?;
            if !self.cobc(Flavor::Plain, &[&self.flags[..], &arguments].concat(), log)?.succeeded() {
                return Err(blocked(
                    format!("GnuCOBOL does not compile {path}\n\n{messages}"),
                    "correct the COBOL source",
                ));
            }
            self.repairs.push(format!("the conditions of {path} were written out in full, as GnuCOBOL rejects one"));
        }
        self.repairs.push(match source.is_stand_in {
            true if program.cics.is_some() && program.first_module().unit == index => format!("{path} runs the tasks"),
            true if program.start > 0 && program.first_module().unit == index => format!("{path} calls the subprogram"),
            true => format!("{path} stands in for a program that has no source"),
            false => format!("{path} was compiled from a copy with its copybooks expanded and its layout normalized, because {reason}"),
        });
        self.origins.push(Some(origins));
        Ok(())
    }

    /// Writes our reading of a unit, with changes. Gives the origin of each line.
    fn write_copy(&self, flavor: Flavor, program: &Program, unit: usize, edits: Vec<Edit>) -> Result<Vec<Span>> {
        let mut rendered = render(&program.units[unit].tokens, edits);
        national::rewrite(program, &mut rendered)?;
        if !Gnucobol::installed().is_3_1 {
            rendered.change(dialect::measured_parts(&rendered.text));
        }
        fs::write(self.folder(flavor).join(source_name(unit)), rendered.text)?;
        Ok(rendered.origins)
    }

    /// Lets the unit have the names that it declares and that GnuCOBOL reserves. Says whether there were any.
    fn free_reserved_words(&mut self, program: &Program, unit: usize) -> Result<bool> {
        let listing = self.cobc(Flavor::Plain, &["-std=ibm", "--list-reserved"], &mut String::new())?.text();
        let always = listing.lines().filter(|line| !line.contains("Context sensitive"));
        let reserved: FxHashSet<_> = always.filter_map(|line| line.split_whitespace().next()).collect();
        let mut names = BTreeSet::new();
        for source in &program.units[unit].tree {
            let records = source.files.iter().flat_map(|file| &file.entries);
            for entry in records.chain(&source.working_storage).chain(&source.local_storage).chain(&source.linkage) {
                names.extend(entry.name.iter().chain(entry.occurs.iter().flat_map(|occurs| &occurs.indexes)));
            }
            names.extend(
                source.files.iter().map(|file| &file.name).chain(source.paragraphs.iter().map(|each| &each.name)),
            );
        }
        names.retain(|name| reserved.contains(name.as_str()));
        for name in &names {
            self.flags.push(format!("-fnot-reserved={name}"));
            self.repairs.push(format!("{name} is a name in this program, though GnuCOBOL reserves the word"));
        }
        Ok(!names.is_empty())
    }

    fn cobc(&self, flavor: Flavor, arguments: &[impl AsRef<str>], log: &mut String) -> Result<Finished> {
        let arguments: Vec<_> = arguments.iter().map(AsRef::as_ref).collect();
        let command = Tool::Cobc.command()?.args(&arguments).cwd(self.folder(flavor));
        let command = command.envs(Gnucobol::installed().lacks_its_compiler.then_some(("COB_CC", "gcc")));
        let finished = command.env("LC_ALL", "C").env("TMPDIR", self.folder.path()).env_remove("COBCPY").run()?;
        log.push_str(&format!("$ cobc {}\n{}", arguments.join(" "), finished.text()));
        finished.unless_stopped("cobc").map(|()| finished)
    }

    fn must_succeed(&self, flavor: Flavor, arguments: &[impl AsRef<str>], log: &mut String) -> Result<()> {
        let finished = self.cobc(flavor, arguments, log)?;
        if !finished.succeeded() {
            bail!("our own build of the COBOL failed:\n{}", finished.text());
        }
        Ok(())
    }
}

pub(super) fn source_name(unit: usize) -> String {
    format!("unit{unit}.cbl")
}

/// cobc hands its `-I` folders to a shell.
fn is_plain(folder: &Path) -> bool {
    folder.to_str().is_some_and(|text| text.chars().all(|c| c.is_alphanumeric() || "/._-+".contains(c)))
}

fn needs_normalizing(program: &Program, unit: usize, options: &BuildOptions) -> Option<&'static str> {
    let tokens = &program.units[unit].tokens;
    let is_foreign_name =
        |token: &crate::syntax::Token| token.kind == Kind::Word && portable_word(&token.text) != token.text;
    if tokens.iter().any(|token| token.is_generated) {
        Some("it has EXEC CICS")
    } else if options.normalize {
        Some("cobc read it in another way than we did")
    } else if matches!(options.encoding, Encoding::Ebcdic(_)) {
        Some("it is in EBCDIC")
    } else if tokens.iter().any(is_foreign_name) {
        Some("it has names that are not ASCII")
    } else if tokens.iter().any(|token| !token.text.is_ascii()) {
        Some("it has literals that are not ASCII")
    } else if tokens.iter().any(|token| national::FUNCTIONS.contains(&token.text.as_str())) {
        Some("GnuCOBOL has neither NATIONAL-OF nor DISPLAY-OF")
    } else if !Gnucobol::installed().is_3_1 && !dialect::measured_parts(&render(tokens, Vec::new()).text).is_empty() {
        Some("this GnuCOBOL gets the LENGTH of a part wrong")
    } else {
        None
    }
}

/// Rewrites `unit0.cbl:12: error: ...` to name the user's file and line, and shows that line.
fn at_original_lines(messages: &str, name: &str, origins: &[Span], program: &Program) -> String {
    let rewrite = |line: &str| {
        let (number, message) = line.strip_prefix(name)?.strip_prefix(':')?.split_once(':')?;
        let span = *origins.get(number.parse::<usize>().ok()?.checked_sub(1)?).or(origins.last())?;
        Some(format!(
            "{}:{message}\n    {}",
            program.sources.position(span),
            program.sources.file(span).line(span.line).trim()
        ))
    };
    let errors = messages.lines().filter(|line| !line.contains(": in ")).take(20);
    errors.map(|line| rewrite(line).unwrap_or_else(|| line.to_owned())).collect::<Vec<_>>().join("\n")
}
