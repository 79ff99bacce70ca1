use std::time::{Duration, Instant};

use cobol_verify::runner::process::{Command, Reply};

use super::*;

const FORMS: [&str; 5] = ["summary.json", "summary.md", "junit.xml", "results.sarif", "index.html"];

/// Two faithful translations, a wrong one, a program with none, and a subprogram.
fn trees() -> Project {
    let called = "identification division.\nprogram-id. SUB.\nprocedure division.\n    goback.\n";
    Project::new(&cobol("UNDONE").replace("display n", "call 'SUB'"))
        .with("src/lib/SUB.cbl", called)
        .with("src/copy/card.cpy", CARD)
        .with("src/PAY1.cbl", &cobol("PAY1"))
        .with("src/PAY10.cbl", &cobol("PAY10"))
        .with("src/TAX.CBL", &cobol("TAX-DUE"))
        .with("java/Pay1Job.java", &java("Pay1Job", FAITHFUL))
        .with("java/Pay10Job.java", &java("Pay10Job", "n >= 50 ? n - 1 : n"))
        .with("java/Levy.java", &format!("// From TAX-DUE.\n{}", java("Levy", FAITHFUL)))
}

fn forms(project: &Project, out: &str) -> [String; 5] {
    FORMS.map(|form| project.text(&format!("{out}/{form}")))
}

#[test]
fn a_killed_suite_resumes_and_equals_its_merged_shards_and_then_skips_what_has_not_changed() {
    let project = trees();
    project.line("init --cobol-src src --java-src java --hina-type branching").ends(0).says("4 pairs").says("fits p:");
    let manifest = project.text("cobol-verify-suite.toml").replacen("[cobol]", "design.effort = 'quick'\n[cobol]", 1);
    let project = project.with("cobol-verify-suite.toml", &manifest);

    let script = format!("exec {:?} suite --jobs 1 2>&1", env!("CARGO_BIN_EXE_cobol-verify"));
    let command = Command::new("sh").args(["-c", &script]).cwd(project.path("")).env("XDG_CACHE_HOME", project.cache());
    let first = command.start().unwrap().read_line(Instant::now() + Duration::from_secs(180)).unwrap();
    assert_eq!(first, Reply::Line("[1/4] PASS PAY1".into()));
    assert!(!project.path("cobol-verify-suite/summary.json").exists());
    project.line("suite").ends(1).says("PAY1 (unchanged)").says("2 of 4 pairs passed").says("BLOCKED  p: no Java");
    let whole = forms(&project, "cobol-verify-suite");
    let result = project.json("cobol-verify-suite/results.sarif")["runs"][0]["results"][0].take();
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(
        (&place["artifactLocation"]["uri"], &place["region"]["startLine"]),
        (&"src/PAY10.cbl".into(), &8.into())
    );

    for (shard, code) in [(1, 2), (2, 1), (3, 0)] {
        project.line(&format!("suite --shard {shard}/3 --out s{shard}")).ends(code);
    }
    project.line("merge s3 s1 s2 --out merged").ends(1);
    assert_eq!(forms(&project, "merged"), whole);
    assert!(project.path("merged/pairs/TAX/report.html").is_file());
    project.line("merge s1 s3 --out merged").ends(2).says("shard 2/3 is missing");
    assert!(!project.path("merged/summary.json").exists());
    project.line("merge s1 s2 s2 s3 --out merged").ends(2).says("named twice");
    project.line("merge s1 s2 cobol-verify-suite --out merged").ends(2).says("holds no shard");

    assert_eq!(project.line("suite").ends(1).text.matches("(unchanged)").count(), 3);
    assert_eq!(forms(&project, "cobol-verify-suite"), whole);

    // The verdict of a pair that passed is put in the place of one that did not.
    let folder = |name: &str| project.path("cobol-verify-suite/pairs").join(name);
    cobol_verify::runner::folders::copy_folder(&folder("PAY1"), &folder("PAY10")).unwrap();
    let project = project.with("java/Levy.java", &java("Levy", "n"));
    project.line("suite").ends(1).says("PAY1 (unchanged)").says("MISMATCH PAY10\n").says("MISMATCH TAX\n");
    assert!(project.text("cobol-verify-suite/logs/TAX.log").contains("reused=true"));
}

#[test]
fn completions_know_the_commands() {
    Project::new("").line("completions bash").ends(0).says("--shard");
}
