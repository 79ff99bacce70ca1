//! Builds a Maven project: with `javac` alone if nothing more is needed, and otherwise with Maven.

use std::env::split_paths;
use std::path::Path;

use anyhow::Result;
use roxmltree::{Document, Node};

use super::build_tool::{self, CLASS_PATH_FILE};
use super::javac;
use super::project::{Project, read_text, unreadable};
use crate::config::JavaConfig;
use crate::runner::process::Command;
use crate::runner::tools::Tool;

pub const BUILD_FILE: &str = "pom.xml";

/// Plugins that, with their usual settings, add nothing to what `javac` makes.
const PLAIN_PLUGINS: [&str; 11] = [
    "exec-maven-plugin",
    "jacoco-maven-plugin",
    "maven-assembly-plugin",
    "maven-clean-plugin",
    "maven-compiler-plugin",
    "maven-enforcer-plugin",
    "maven-failsafe-plugin",
    "maven-jar-plugin",
    "maven-javadoc-plugin",
    "maven-shade-plugin",
    "maven-surefire-plugin",
];

/// Elements that only Maven can interpret.
const NEEDING_MAVEN: [&str; 7] =
    ["parent", "module", "resource", "annotationProcessorPaths", "compilerArgs", "excludes", "includes"];

pub fn open(folder: &Path, config: &JavaConfig, work: &Path, log_dir: &Path) -> Result<Project> {
    let file = folder.join(BUILD_FILE);
    let text = read_text(&file)?;
    let pom = Document::parse(&text).map_err(|error| unreadable(&file, error))?;
    let main = ["mainClass", "exec.mainClass", "start-class"].into_iter().find_map(|name| value(&pom, name));
    if config.use_build_tool.unwrap_or_else(|| needs_maven(&pom, folder)) {
        return build(folder, config, work, log_dir, main);
    }
    let source_root = folder.join(value(&pom, "sourceDirectory").unwrap_or("src/main/java".into()));
    Ok(Project {
        sources: javac::sources_in(&source_root)?,
        encoding: value(&pom, "project.build.sourceEncoding"),
        resources: vec![folder.join("src/main/resources")],
        main,
        ..Project::default()
    })
}

fn elements<'a>(pom: &'a Document, name: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    pom.descendants().filter(move |node| node.tag_name().name() == name)
}

/// The text of the first such element, unless it needs a property filled in.
fn value(pom: &Document, name: &str) -> Option<String> {
    Some(elements(pom, name).next()?.text()?.trim().to_owned()).filter(|text| !text.contains("${"))
}

fn child_text<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    Some(node.children().find(|child| child.tag_name().name() == name)?.text()?.trim())
}

fn needs_maven(pom: &Document, folder: &Path) -> bool {
    let is_within = |node: Node, name| node.ancestors().any(|outer| outer.tag_name().name() == name);
    let is_needed = |dependency: Node| {
        child_text(dependency, "scope") != Some("test")
            && !is_within(dependency, "dependencyManagement")
            && !is_within(dependency, "plugin")
    };
    let is_plain = |plugin| child_text(plugin, "artifactId").is_some_and(|name| PLAIN_PLUGINS.contains(&name));
    let has_plain_sources = match elements(pom, "sourceDirectory").next() {
        Some(_) => value(pom, "sourceDirectory").is_some(),
        None => build_tool::has_only_java(folder),
    };
    !has_plain_sources
        || elements(pom, "dependency").any(is_needed)
        || !elements(pom, "plugin").all(is_plain)
        || NEEDING_MAVEN.iter().any(|name| elements(pom, name).next().is_some())
}

/// Whether the project one folder up lists this one as a module.
fn is_module(folder: &Path) -> bool {
    let text = read_text(&folder.with_file_name(BUILD_FILE)).unwrap_or_default();
    let is_this =
        |module: Node| module.text().is_some_and(|name| folder.ends_with(name.trim().trim_start_matches("./")));
    Document::parse(&text).is_ok_and(|pom| elements(&pom, "module").any(is_this))
}

fn build(folder: &Path, config: &JavaConfig, work: &Path, log_dir: &Path, main: Option<String>) -> Result<Project> {
    let root = folder.ancestors().find(|outer| !is_module(outer)).unwrap_or(folder);
    let copy = build_tool::copy_project(root, work)?;
    let mut maven = match Tool::Maven.command() {
        Err(_) if copy.join("mvnw").is_file() => Command::new("sh").arg("./mvnw"),
        found => found?,
    };
    if folder != root {
        maven = maven.args(["--also-make", "--projects"]).arg(folder.strip_prefix(root)?);
    }
    let maven = maven
        .args(["--batch-mode", "--quiet", "-Dstyle.color=never", "-DincludeScope=runtime"])
        .arg(format!("-Dmdep.outputFile=target/{CLASS_PATH_FILE}"))
        .args(&config.build_options)
        .args(["process-classes", "dependency:build-classpath"]);
    let mut modules = Vec::new();
    for file in build_tool::run("Maven", maven, root, &copy, log_dir)? {
        let class_path = read_text(&file)?;
        modules.push([file.with_file_name("classes")].into_iter().chain(split_paths(class_path.trim())).collect());
    }
    Ok(build_tool::built(modules, &copy, main))
}
