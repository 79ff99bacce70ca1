use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use cobol_verify::config::Config;
use cobol_verify::pipeline::{cobol_inputs, load};
use cobol_verify::runner::folders::{copy_folder, files_in};
use cobol_verify::runner::jvm::JavaInputs;

use super::*;

fn results(project: &Project) -> BTreeMap<PathBuf, Vec<u8>> {
    let out = project.path("cobol-verify-out");
    let files = files_in(&out).into_iter().filter(|name| !name.starts_with(".designed"));
    files.map(|name| (name.clone(), fs::read(out.join(name)).unwrap())).collect()
}

#[test]
fn a_run_on_changed_java_needs_no_cobol_compiler_and_gives_the_results_of_a_fresh_one() {
    let project = one_pair("n >= 50 ? n - 1 : n").before_tool("cobc", 0, "true");
    project.line("run -v").ends(1).says("reused=false");
    let (fresh, compiled) = (results(&project), project.text("cobc.uses"));

    let project = project.with("java/Cards.java", &java("Cards", "no Java"));
    project.line("run").ends(2);
    project.line("run --cobol-src mistyped.cbl").ends(2);
    project.line("replay").ends(2).says("ended as BLOCKED");
    let project = project.with("java/Cards.java", &java("Cards", "n >= 50 ? n - 1 : n"));
    project.line("run -v").ends(1).says("reused=true");
    assert!(results(&project) == fresh && project.text("cobc.uses") == compiled);

    // The stored result of the scenario that differs is made the Java's.
    let kept = project.path("cobol-verify-out/.designed");
    let mut bytes = fs::read(&kept).unwrap();
    let found = Vec::from_iter(memchr::memmem::find_iter(&bytes, br#""stdout","50\n""#));
    assert!(!found.is_empty());
    found.into_iter().for_each(|at| bytes[at + 10..at + 12].copy_from_slice(b"49"));
    fs::write(&kept, bytes).unwrap();
    project.line("run -v").ends(1).says("reused=false");
}

#[test]
fn the_key_changes_with_all_that_the_cobol_depends_on_and_with_nothing_else() {
    let calling = cobol("CARDS").replace("display n", "call 'SUB'");
    let called = "identification division.\nprogram-id. SUB.\nprocedure division.\n    display 'A'\n    goback.\n";
    let mut project = Project::new(&calling).with("copy/card.cpy", CARD).with("lib/SUB.cbl", called);
    project = project.with("mine/a/input/stdin.txt", "11\n").with("ddl/a.sql", "CREATE TABLE A (B INT);");
    let base = "cobol = { src = 'src/p.cbl', copybooks = ['copy'], libraries = ['lib'], schema = ['ddl'] }\n\
                design.scenarios = ['mine']\njava.src = 'java'\n";
    let key = |project: &Project, more: &str| {
        let config = Config::parse(&format!("{base}{more}"), &project.path("cobol-verify.toml")).unwrap();
        cobol_inputs(&config, &load(&config).unwrap()).finish()
    };
    let mut keys = HashSet::from([key(&project, "")]);
    assert!(keys.contains(&key(&project, "java.main = 'Other'\nlang = 'ja'\nbaseline = 'b.toml'")));
    for setting in ["design.seed = 1", "design.effort = 'deep'", "design.irregular = true", "hina.type = 'editing'"] {
        assert!(keys.insert(key(&project, setting)), "{setting}");
    }
    for (file, text) in [
        ("src/p.cbl", &*calling.replace("50", "51")),
        ("copy/card.cpy", &CARD.replace("99", "999")),
        ("copy/card", &CARD.replace("99", "9999")),
        ("lib/SUB.cbl", &called.replace("'A'", "'BB'")),
        ("mine/a/input/stdin.txt", "12\n\n"),
        ("mine/b/input/stdin.txt", "13\n"),
        ("ddl/a.sql", "CREATE TABLE A (B SMALLINT);"),
    ] {
        project = project.with(file, text);
        assert!(keys.insert(key(&project, "")), "{file}");
    }
}

#[test]
fn the_key_of_a_job_changes_with_its_jcl_its_members_and_the_steps_that_are_replaced() {
    let project = Project::new("");
    copy_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/job"), &project.path("")).unwrap();
    let mut config = Config::load(&project.path("cobol-verify.toml")).unwrap();
    let key = |config: &Config| cobol_inputs(config, &load(config).unwrap()).finish();
    let mut keys = HashSet::from([key(&config)]);
    for file in ["NIGHTLY.jcl", "proclib/POSTING.prc", "proclib/MOVESYM.ctl", "cobol/STKLIST.cbl"] {
        fs::write(project.path(file), project.text(file).replacen('\n', " \n", 1)).unwrap();
        assert!(keys.insert(key(&config)), "{file}");
    }
    config.job.steps.pop_last();
    assert!(keys.insert(key(&config)));
}

#[test]
fn a_java_source_depends_on_those_that_it_names_and_on_resources() {
    let mut project = Project::new("").with("java/bank/A.java", "package bank;\nclass A { util.B b; }");
    let digest = |project: &Project| {
        JavaInputs::default().digest(&project.path("java/bank/A.java"), &Config::default()).unwrap()
    };
    let mut digests = HashSet::from([digest(&project)]);
    for (file, text, matters) in [
        ("java/util/B.java", "class B extends C {}", true),
        ("java/util/C.java", "class C {}", true),
        ("java/util/C.java", "class C { int c; }", true),
        ("java/bank/Other.java", "class Other { A a; }", false),
        ("java/rates.properties", "rate=1", true),
    ] {
        project = project.with(file, text);
        assert_eq!(digests.insert(digest(&project)), matters, "{file}");
    }
}
