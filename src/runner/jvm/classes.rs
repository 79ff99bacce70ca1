//! Prepares the program's compiled classes: redirects their calls and notes what they do.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use walkdir::WalkDir;

use super::class_file::{CLASS, ClassFile, METHOD};
use super::redirect::redirect;
use crate::blocked::blocked;

const HARNESS_PACKAGE: &str = "cobolverify/";
/// For `WarmRun`: the names of the classes that keep no state.
const STATELESS_LIST: &str = "cobolverify/stateless";

#[derive(Debug, Clone, Default)]
pub struct Classes {
    /// Each class that has a `main`, with the name of its source file.
    mains: Vec<(String, Option<String>)>,
    /// It does something that only the end of a real JVM completes or undoes.
    pub needs_fresh_jvm: bool,
    pub asks_file_size: bool,
    pub uses_spark: bool,
    pub constants: BTreeSet<String>,
}

impl Classes {
    /// Rewrites the class files in folders of ours. The first has the harness.
    pub fn prepare(folders: &[PathBuf]) -> Result<Self> {
        let (mut classes, mut stateless) = (Self::default(), BTreeMap::new());
        for entry in folders.iter().flat_map(|folder| WalkDir::new(folder).sort_by_file_name()) {
            let path = entry?.into_path();
            if path.extension().is_none_or(|extension| extension != "class") || !path.is_file() {
                continue;
            }
            let bytes = fs::read(&path)?;
            if let Some(class) = ClassFile::parse(&bytes).filter(|class| !class.name.starts_with(HARNESS_PACKAGE)) {
                classes.note(&class);
                *stateless.entry(class.name.replace('/', ".")).or_insert(true) &= super::statics::are_constant(&class);
                if let Some(redirected) = redirect(&class) {
                    fs::write(&path, redirected)?;
                }
            }
        }
        let names: String = stateless.into_iter().filter(|&(_, is_so)| is_so).map(|(name, _)| name + "\n").collect();
        fs::write(folders[0].join(STATELESS_LIST), names)?;
        Ok(classes)
    }

    fn note(&mut self, class: &ClassFile) {
        super::constants::compared(class, &mut self.constants);
        if class.has_main {
            self.mains.push((class.name.replace('/', "."), class.source_file.map(str::to_owned)));
        }
        let mut used = class.constants(CLASS).filter_map(|(index, _)| class.class_name(index));
        self.uses_spark |= used.any(|name| name.starts_with("org/apache/spark/"));
        for method in class.constants(METHOD).filter_map(|(index, _)| class.member(index, METHOD)) {
            match (method.class, method.name) {
                ("java/lang/ProcessBuilder", _)
                | ("java/lang/Runtime", "exec" | "load" | "loadLibrary")
                | ("java/lang/System", "load" | "loadLibrary" | "setSecurityManager")
                | ("java/lang/Thread", "ofVirtual" | "startVirtualThread")
                | ("java/io/File", "deleteOnExit")
                | ("java/net/URL", "setURLStreamHandlerFactory")
                | ("java/util/logging/Logger", "addHandler") => self.needs_fresh_jvm = true,
                ("java/io/File" | "java/io/RandomAccessFile", "length")
                | ("java/nio/file/Files" | "java/nio/channels/FileChannel", "size")
                | (_, "available") => self.asks_file_size = true,
                _ => {}
            }
        }
    }

    /// Fails if the `messages` of a JVM that did not start say that `main` names the wrong class.
    pub fn check_start(&self, main: &str, messages: &str) -> Result<()> {
        let cause = if messages.contains(&format!("ClassNotFoundException: {main}\n")) {
            format!("The Java has no class `{main}` to start.")
        } else if messages.contains(&format!("NoSuchMethodException: {main} has no main method")) {
            format!("The class `{main}` has no `main` method.")
        } else {
            return Ok(());
        };
        let known = Vec::from_iter(self.mains.iter().map(|(name, _)| name.as_str())).join(", ");
        Err(match known.is_empty() {
            true => blocked(cause, "Correct `main` or `class_path` under [java] in cobol-verify.toml."),
            false => blocked(cause, format!("Set `main` under [java] in cobol-verify.toml to one of: {known}.")),
        })
    }

    /// The class to start: the configured one, or else the only one, where those of `source_file` come first.
    pub fn main(&self, configured: Option<&str>, source_file: Option<&str>) -> Result<String> {
        let named = |keep: &dyn Fn(&str, Option<&str>) -> bool| -> Vec<&str> {
            let kept = self.mains.iter().filter(|(name, source)| keep(name, source.as_deref()));
            kept.map(|(name, _)| name.as_str()).collect()
        };
        let preferred = match configured {
            Some(wanted) => named(&|name, _| name == wanted || name.ends_with(&format!(".{wanted}"))),
            None => named(&|_, source| source_file.is_some() && source == source_file),
        };
        match (configured, &preferred[..], &named(&|_, _| true)[..]) {
            (_, [only], _) | (None, [], [only]) => Ok((*only).to_owned()),
            // It may be in a library or inherit its `main`. If not, the first run says so.
            (Some(wanted), _, _) => Ok(wanted.to_owned()),
            (None, _, []) => Err(blocked(
                "No class of the Java has a `public static void main(String[] args)`.",
                "Add one that runs the job, or point --java-src at the folder that has it.",
            )),
            (None, _, all @ [first, ..]) => Err(blocked(
                format!("Several classes of the Java have a `main`: {}.", all.join(", ")),
                format!("Name one in cobol-verify.toml, under [java]: main = \"{first}\""),
            )),
        }
    }
}
