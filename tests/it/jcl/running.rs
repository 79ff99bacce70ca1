//! The fixture job, with Java in the place of its steps.

use std::fs;
use std::path::Path;

use crate::project::Project;

fn fixture() -> Project {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/job");
    let files = walkdir::WalkDir::new(&root).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.fold(Project::new(""), |project, file| {
        project
            .with(file.path().strip_prefix(&root).unwrap().to_str().unwrap(), &fs::read_to_string(file.path()).unwrap())
    })
}

#[test]
fn faithful_java_passes_and_a_fault_is_reported_at_its_step() {
    let project = fixture();
    let report = project.run(&["run", "--effort", "quick"]).ends(0).report;
    assert_eq!(report["coverage"]["total"]["decisions"]["met"], report["coverage"]["total"]["decisions"]["total"]);
    assert!(!report["notes"].to_string().contains("prediction differs"), "{}", report["notes"]);

    fs::write(project.path("whole.toml"), "job.whole = true\njava.main = 'Nightly'").unwrap();
    let faults = [
        ("ORDER", "Order.java", "substring(0, 6)", "substring(0, 4)"),
        ("POST.VALIDATE", "Validate.java", "size() > 2", "size() > 3"),
        ("POST.UPDATE", "Update.java", " + 5) / 10", ") / 10"),
        ("LIST", "Listing.java", "    cents = 0;", ""),
    ];
    std::thread::scope(|scope| {
        let project = &project;
        for (step, file, right, wrong) in faults {
            scope.spawn(move || {
                let changed = fixture();
                let path = changed.path("java").join(file);
                fs::write(&path, fs::read_to_string(&path).unwrap().replace(right, wrong)).unwrap();
                let java = changed.path("java").display().to_string();
                let text = project.run(&["replay", "cobol-verify-out", "--java-src", &java]).ends(1).text;
                let named: Vec<_> =
                    text.lines().filter_map(|line| line.strip_prefix("   Step   ")?.split(' ').next()).collect();
                assert!(!named.is_empty() && named.iter().all(|name| *name == step), "{text}");
            });
        }
        project.run(&["replay", "cobol-verify-out", "--config", "whole.toml"]).ends(0);
    });
}

#[test]
fn the_flow_is_shown_and_the_java_must_have_a_place() {
    let project = fixture();
    let flow = project.run(&["analyze", "--json"]).ends(0).report;
    let read = &flow["steps"][3]["dds"][0];
    assert_eq!([&read["dataset"], &read["access"], &read["from"]], ["&&GOOD", "reads", "POST.VALIDATE"]);
    fs::remove_file(project.path("cobol-verify.toml")).unwrap();
    let job = ["--jcl", "NIGHTLY.jcl", "--proclib", "proclib"];
    project
        .run(&[&["analyze"][..], &job].concat())
        .ends(0)
        .says("It cannot be run: proclib/POSTING.prc:2: step POST.VALIDATE");
    let run = [&["run", "--cobol-lib", "cobol", "--copybook", "copy", "--java-src", "java"][..], &job].concat();
    project.run(&run).ends(2).says("one of these: ORDER, POST.VALIDATE, POST.UPDATE, LIST");
    project.run(&[&run[..], &["--step", "CLEAN"]].concat()).ends(2).says("no step CLEAN that runs COBOL or SORT");
}

#[test]
fn only_an_output_that_the_dispositions_keep_can_be_old() {
    let job = "//J JOB\n//A EXEC PGM=IEFBR14\n//D DD DSN=CLEARED,DISP=(MOD,DELETE)\n".to_owned()
        + &["KEPT,DISP=OLD", "FRESH,DISP=(NEW,CATLG)", "CLEARED,DISP=(NEW,CATLG)"]
            .map(|to| format!("//{} EXEC PGM=P\n//OUT DD DSN={to}\n", &to[..4]))
            .concat();
    let source = "identification division.\nprogram-id. P.\nenvironment division.\ninput-output section.\nfile-control.\n\
        select f assign to OUT.\ndata division.\nfile section.\nfd f. 01 r pic x.\nprocedure division.\nopen output f.";
    let program = super::Folder::new(&job, &[("P.cbl", source)]).load().unwrap();
    let judged = ["KEPT", "FRESH", "CLEARED"].map(|name| {
        let dataset = program.datasets.iter().position(|it| it.channel.to_string() == name).unwrap();
        [program.may_find_old(dataset), program.job.as_ref().unwrap().always_has(dataset)]
    });
    assert_eq!(judged, [[true, true], [false, false], [true, false]]);
}
