//! The tree and the manual, held to each other.

use std::fs;
use std::path::Path;

use cobol_verify::config::Config;
use cobol_verify::runner::folders::files_in;

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

#[test]
fn each_module_uses_only_those_above_it_in_the_architecture() {
    let (page, library) = (read("docs/architecture.md"), read("src/lib.rs"));
    let rows = page.lines().take_while(|line| !line.starts_with("## "));
    let order: Vec<_> = rows.filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
    assert_eq!(order, Vec::from_iter(library.lines().filter_map(|it| it.strip_prefix("pub mod ")?.strip_suffix(';'))));
    let rank =
        |path: &str| order.iter().position(|name| path.split(|it: char| !it.is_alphabetic()).next() == Some(name));
    for file in files_in("src".as_ref()).iter().filter_map(|it| it.to_str()).filter(|it| it.ends_with(".rs")) {
        for used in read(Path::new("src").join(file)).split("crate::").skip(1) {
            assert!(rank(used).is_some() && rank(used) <= rank(file), "{file} uses {:?}", used.lines().next());
        }
    }
}

#[test]
fn every_key_of_the_configuration_is_in_its_page() {
    let page = read("docs/configuration.md");
    let sections = "cobol design domain.NAME hina gate java java.spark java.method job job.steps.NAME files.NAME llm";
    for section in sections.split(' ').chain([""]) {
        let header = if section.is_empty() { String::new() } else { format!("[{section}]") };
        let refusal = Config::parse(&format!("{header}\nunknown = 1"), "c.toml".as_ref()).unwrap_err().to_string();
        let heading = if section.is_empty() { "At the top" } else { &header };
        let part = page.split("\n## ").find(|part| part.lines().next().unwrap().contains(heading)).expect(heading);
        for key in refusal.split_once("expected").unwrap().1.split('`').skip(1).step_by(2) {
            let as_section = format!("`[{}", format!("{section}.{key}").trim_start_matches('.'));
            assert!(part.contains(&format!("`{key}`")) || page.contains(&as_section), "{header} {key}");
        }
    }
}

#[test]
fn every_link_of_the_manual_leads_somewhere() {
    let pages = files_in("docs".as_ref()).into_iter().map(|name| Path::new("docs").join(name));
    for page in pages.filter(|it| it.extension().is_some_and(|it| it == "md")).chain(["README.md".into()]) {
        for link in read(&page).split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            let (name, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if name.is_empty() { page.clone() } else { page.with_file_name(name) };
            let is_meant = |line: &str| {
                let kept = line.to_lowercase().replace(|it: char| !it.is_alphanumeric() && !" -_".contains(it), "");
                line.starts_with('#') && kept.trim().replace(' ', "-") == anchor
            };
            let is_found = target.exists() && (anchor.is_empty() || read(&target).lines().any(is_meant));
            assert!(is_found || link.contains("://"), "{}: {link}", page.display());
        }
    }
}
