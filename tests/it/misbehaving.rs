//! Programs and machines that misbehave, through the command line. `retry` has the killed compiler, and the tests of the
//! Java runner have what one scenario could leave to the next.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use assert_cmd::Command;
use cobol_verify::fingerprint::MARKER;
use cobol_verify::pipeline::KEPT_SUITE;
use cobol_verify::report::OutDir;
use walkdir::WalkDir;

use crate::launching::{commission_cobol, commission_java};
use crate::project::{Project, Ran};

const NEEDS_SOLVER: &str = "accept n\nif n * n = 15241383936 * 2 display 'A' else display 'B'.";
const GENERATE: [&str; 5] = ["generate", "--cobol-src", "src/p.cbl", "--effort", "quick"];
const RUN: [&str; 7] = ["run", "--cobol-src", "src/p.cbl", "--effort", "quick", "--java-src", "Commission.java"];

fn tiny(procedure: &str) -> Project {
    Project::new(&format!(
        "identification division.\nprogram-id. P.\ndata division.\nworking-storage section.\n01 n pic 9(9).\n\
         procedure division.\n{procedure}\nstop run.\n"
    ))
}

/// The Java of a program that displays one line, which then goes on with `more`.
fn run_with(project: &Project, more: &str) -> Ran {
    let java = format!(
        "public class Commission {{ static int runs; public static void main(String[] args) throws Exception {{\n\
         System.out.println(\"A\"); {more} }} }}"
    );
    fs::write(project.path("Commission.java"), java).unwrap();
    project.run(&RUN)
}

#[test]
fn java_that_misbehaves_never_passes() {
    let project = tiny("display 'A'.").with("cobol-verify.toml", "java.jvm_options = ['-Xmx32m']");
    run_with(&project, "if (runs++ == 0) System.exit(0); System.out.println(runs);").ends(0);
    run_with(&project, "Runtime.getRuntime().halt(3);").ends(1).says("return code 3");
    run_with(&project, "runs = new long[1 << 28].length;").ends(1).says("OutOfMemoryError");

    let flood = run_with(&project, "while (true) System.out.write(new byte[1 << 20]);").ends(1).says("output limit");
    let scenario = flood.report["findings"][0]["scenario"].as_str().unwrap();
    let kept = project.path(&format!("cobol-verify-out/scenarios/{scenario}/actual/stdout.txt"));
    assert_eq!(fs::metadata(kept).unwrap().len(), 16 << 10);
}

#[test]
fn a_program_that_never_ends_or_changes_its_answer_never_passes() {
    let project = tiny("display 'A'.");
    let run = |script: &str, more: &str| {
        let config = format!("[java]\ncommand = ['sh', '-c', '{script}', '{{config_dir}}']\n{more}");
        fs::write(project.path("cobol-verify.toml"), config).unwrap();
        run_with(&project, "")
    };
    run("test -e $0/seen && echo A; touch $0/seen", "").ends(3).says("same answer each time");
    run("test -e $0/again || echo A; touch $0/again", "").ends(1);
    run("echo A; sleep 600", "time_limit_seconds = 0.01").ends(1).says("time limit");
}

#[test]
fn an_exit_code_that_any_abend_would_match_names_no_mistake() {
    let java = commission_java().replace("System.out.flush();", "Runtime.getRuntime().halt(3);");
    let ran = Project::new(&commission_cobol()).with("Commission.java", &java).run(&RUN);
    let findings = ran.ends(1).says("return code 3").report["findings"].take();
    assert!(findings.as_array().unwrap().iter().all(|finding| finding["mistake"].is_null()), "{findings}");
}

/// A program that reads one record, and a script in the place of its Java.
fn reader(procedure: &str, settings: &str) -> Project {
    let source = format!(
        "identification division.\nprogram-id. P.\nenvironment division.\ninput-output section.\nfile-control.\n\
         select f assign to MASTER file status s.\ndata division.\nfile section.\nfd f.\n01 n pic 9.\n\
         working-storage section.\n01 s pic xx.\nprocedure division.\nopen input f\n{procedure}\nstop run.\n"
    );
    Project::new(&source).with("cobol-verify.toml", &format!("java.command = ['sh', '{{config_dir}}/job']\n{settings}"))
}

fn run_script(project: &Project, script: &str) -> Ran {
    fs::write(project.path("job"), script).unwrap();
    project.run(&RUN[..5])
}

#[test]
fn java_that_changes_a_file_which_the_cobol_only_reads_differs() {
    let project = reader("display 'A'.", "");
    run_script(&project, "echo A; cp MASTER copy; mv copy MASTER; true").ends(0);
    for spoil in ["rm MASTER", "printf 1 >> MASTER"] {
        run_script(&project, &format!("echo A; cat MASTER >&2; {spoil}; true")).ends(1).says("changes or removes it");
    }
    run_script(&reader("display 'A'.", "files.MASTER.skip = true"), "echo A; rm -f MASTER").ends(0);
}

/// A program in Japanese that copies one record, and a script in the place of its Java.
fn copier(settings: &str) -> Project {
    let project = Project::new(
        "identification division.\nprogram-id. P.\nenvironment division.\ninput-output section.\nfile-control.\n\
         select f assign to MASTER. select g assign to NAMES. select h assign to LOG.\ndata division.\nfile section.\n\
         fd f. 01 given pic x(10). fd g. 01 copied pic x(10). fd h. 01 logged pic x(3).\nprocedure division.\n\
         open input f output g h\nread f at end continue not at end write copied from given end-read write logged from '済'.",
    );
    project.with("cobol-verify.toml", &format!("java.command = ['sh', '{{config_dir}}/job']\n{settings}"))
}

#[test]
fn replay_does_not_doubt_what_the_run_left_out_too() {
    let project = copier("files.MASTER.encoding = 'latin1'");
    let ran = run_script(&project, "set -e; printf 済 > LOG; head -c 10 MASTER > NAMES").ends(0);
    assert!(ran.report["scenarios"].to_string().contains("cannot hold its input"), "{}", ran.report["scenarios"]);
    project.run(&["replay"]).ends(0);
}

#[test]
fn java_that_keeps_old_output_or_garbles_the_language_of_the_source_differs() {
    let project = copier("");
    let script = |names: &str| format!("set -eC; printf 済 > LOG; head -c 10 MASTER {names} NAMES");
    let mut appending =
        run_script(&project, &script(">>")).ends(1).says("NAMES: the Java keeps what an earlier run left");
    assert_eq!(appending.report["findings"].take().as_array().unwrap().len(), 1);
    fs::write(project.path("job"), script("1<>")).unwrap();
    project.run(&["replay", "--findings"]).ends(1).says("a file of 2 records");
    // It refuses both files.
    run_script(&project, &script(">")).ends(0);
    fs::write(project.path("job"), script(">>")).unwrap();
    project.run(&["replay"]).ends(1).says("NAMES 2: COPIED=");
    run_script(&project, &script("| tr '\\200-\\377' '?' >")).ends(1).says("表示");
}

#[test]
fn return_codes_alone_pass_only_if_the_cobol_writes_nothing_else() {
    let (read, script) = ("read f at end move 4 to return-code end-read", "grep -q . MASTER || exit 4");
    run_script(&reader(read, "files.stdout.skip = true"), script).ends(0);
    let project = reader(&format!("{read} display 'A'"), "");
    run_script(&project, &format!("echo A; {script}")).ends(0);
    let skipping = fs::read_to_string(project.path("cobol-verify.toml")).unwrap() + "files.stdout.skip = true";
    let project = project.with("cobol-verify.toml", &skipping);
    project.run(&["replay"]).ends(3).says("skips every output");
    run_script(&project, script).ends(3).says("Some output was compared: no");
}

#[test]
fn what_only_a_fault_shows_is_not_taken_for_compared() {
    let project = reader("close f\nif s = '90' display 'NOT CLOSED'.", "");
    run_script(&project, "").ends(3).says("Some output was compared: no").says("1 outcome (src/p.cbl:16)");
}

#[test]
fn java_that_is_given_up_on_or_killed_does_not_pass() {
    let project =
        reader("read f at end move 1 to n end-read\ncompute n = 1 / n display 'A'.", "design.scenarios = ['own']");
    let project = (0..4).fold(project, |it, at| it.with(&format!("own/{at}/input/MASTER"), &"0".repeat(at + 1)));
    run_script(&project, "grep -q ^0 MASTER && cat /dev/zero; echo A").ends(3).says("ran on every scenario: no");
    run_script(&project, "kill -9 $$").ends(4).says("the Java did not finish");
}

#[test]
fn cobol_that_changes_its_answer_or_exhausts_its_stack_is_named() {
    let address = "01 q usage pointer.\nprocedure division.\nset q to address of n display q.";
    let source = format!(
        "identification division.\nprogram-id. P.\ndata division.\nworking-storage section.\n01 n pic 9.\n{address}"
    );
    Project::new(&source).generate(&[]).ends(2).says("another result each time on the same input, in standard output");
    tiny("a. display 'A'. b. perform b.").generate(&[]).ends(3).says("entered again before it has ended");
}

#[test]
fn a_disk_that_fills_between_two_reports_leaves_neither() {
    let project = tiny("");
    let out = OutDir::claim(&project.path("out")).unwrap();
    out.publish("report.html", b"PASS").unwrap();
    std::os::unix::fs::symlink("/dev/full", out.logs().join("report.json.part")).unwrap();
    assert!(out.publish("report.json", b"{}").unwrap_err().to_string().contains("No space left"));
    assert!(!project.path("out/report.html").exists() && !project.path("out/report.json").exists());
}

#[test]
fn cobol_that_does_nothing_or_floods_never_passes() {
    let java = "java.command = ['true']";
    run_with(&tiny("continue.").with("cobol-verify.toml", java), "").ends(3).says("Some output was compared: no");
    let flood = tiny("perform until n = 1 display n end-perform.").with("cobol-verify.toml", java);
    run_with(&flood, "").ends(3).says("does not end");
}

#[test]
fn a_compiler_with_no_room_or_no_memory_is_not_blamed_on_the_source() {
    let project = tiny("display 'A'.");
    project.run_after("ulimit -f 20", &GENERATE).ends(2).says("File too large");
    let failing =
        |message: &str, times| tiny("display 'A'.").before_tool("cobc", times, &format!("echo {message}; exit 1"));
    failing("unit0.o: No space left on device", 9).generate(&[]).ends(2).says("set TMPDIR");
    let killed = failing("gcc: fatal error: Killed signal terminated program cc1", 9);
    killed.generate(&[]).ends(4).says("cobc did not finish");
}

#[test]
fn a_suite_that_a_killed_solver_cut_short_is_designed_again() {
    let project = tiny(NEEDS_SOLVER).before_tool("z3", 999, "kill -9 $$");
    project.generate(&[]).ends(3).says("cut short");
    assert!(!project.path("cobol-verify-out").join(KEPT_SUITE).exists());
}

#[test]
fn a_run_that_cannot_start_leaves_no_older_report_and_spares_a_running_one() {
    let project = tiny("display 'A'.");
    let (out, unwritable) = (project.path("cobol-verify-out"), ["--out", "src/p.cbl/out"]);
    let running = OutDir::claim(&out).unwrap();
    running.publish("report.json", b"{}").unwrap();
    project.generate(&[]).ends(2).says("another run is using");
    project.generate(&unwritable).ends(2).says("cannot write");
    project.generate(&["--config", "absent.toml"]).ends(2);
    assert!(out.join("report.json").exists());

    // A folder that no process of ours has held: another test's child may still share the lock.
    let ended = project.path("ended");
    let project = project.with(&format!("ended/{MARKER}"), "");
    for refused in [&["generate", "--config", "absent.toml"][..], &["run"], &["generate", "--scenario", "ended"]] {
        fs::write(ended.join("report.json"), "{}").unwrap();
        project.run(&[refused, &["--out", "ended"]].concat()).ends(2);
        assert!(!ended.join("report.json").exists(), "{refused:?}");
    }
}

#[test]
fn a_damaged_cache_changes_no_verdict() {
    let project = tiny("display 'A'.").with_own_cache();
    // The second run adds the archive of `javac`, which is by far the largest file.
    run_with(&project, "").ends(0);
    run_with(&project, "runs++;").ends(0);
    let entries = WalkDir::new(project.cache()).into_iter().flatten();
    let files: Vec<_> = entries.filter(|entry| entry.file_type().is_file()).collect();
    assert!(files.iter().any(|file| file.metadata().unwrap().len() > 1 << 20));
    for file in files {
        let mut bytes = fs::read(file.path()).unwrap();
        let half = bytes.len() / 2;
        bytes[half..].fill(0x55);
        fs::remove_file(file.path()).and_then(|()| fs::write(file.path(), bytes)).unwrap();
    }
    run_with(&project, "runs--;").ends(0);
}

#[test]
fn a_read_only_folder_is_named_and_read_only_sources_work() {
    let project = tiny("display 'A'.").with_own_cache().with(&format!("old/{MARKER}"), "");
    let java = "public class Commission { public static void main(String[] args) { System.out.println(\"A\"); } }";
    let project = project.with("Commission.java", java);
    let shell = |script: &str| {
        let mut shell = Command::new("sh");
        project.execute(shell.args(["-ec", script, env!("CARGO_BIN_EXE_cobol-verify")]), &[]).ends(0)
    };
    // The other user may not reach the binary where it was built.
    shell("mkdir empty open; cp \"$0\" verifier; chmod -R a+rX,a-w .; chmod 777 open");
    let run = |temporary: &str, out: &str| {
        let mut command = Command::new("setpriv");
        // Root may write anywhere.
        if project.path("").metadata().unwrap().uid() == 0 {
            command.args(["--reuid=65534", "--regid=65534", "--clear-groups"]);
        }
        command.arg("./verifier").env("TMPDIR", project.path(temporary));
        project.execute(&mut command, &[&RUN[..], &["--out", out]].concat())
    };
    for out in ["empty", "old", "empty/below"] {
        run("open", out).ends(2).says(&format!("cannot write {out}: Permission denied")).says("--out");
    }
    run("empty", "open/out").ends(2).says("Permission denied").says("TMPDIR");
    run("open", "open/out").ends(0).says("PASS");
    shell("chmod -R u+w .");
}

/// A project whose `--out` holds the reports of an earlier run.
fn after_a_run(project: Project) -> Project {
    [MARKER, "report.json", "report.html", "junit.xml"]
        .into_iter()
        .fold(project.with("tmp/.keep", ""), |project, name| project.with(&format!("cobol-verify-out/{name}"), ""))
}

/// `before` is a shell command that brings the interrupt about.
#[track_caller]
fn assert_interrupt_leaves_nothing(project: &Project, before: &str, arguments: &[&str]) {
    project.run_after(&format!("unset JAVA_HOME; export TMPDIR=$PWD/tmp; {before}"), arguments).ends(130);
    let left = fs::read_dir(project.path("cobol-verify-out")).unwrap().flatten().map(|entry| entry.path());
    let is_report = |path: &Path| path.is_file() && !path.ends_with(MARKER) && !path.ends_with(KEPT_SUITE);
    assert_eq!(Vec::from_iter(left.filter(|path| is_report(path))), [""; 0].map(Path::new), "{before}");
    assert_eq!(fs::read_dir(project.path("tmp")).unwrap().count(), 1, "{before}");
}

/// The run waits at a named pipe until the signal comes, so no timing is involved.
#[test]
fn ctrl_c_while_the_input_is_read_or_the_reports_are_written_leaves_none() {
    let while_alive = |condition: &str| format!("while {condition} && kill -0 $$; do sleep 0.01; done");
    let in_background = |script: String| format!("({script}) >/dev/null 2>&1 & :");
    for pipe in ["slow.toml", "src/p.cbl"] {
        let project = after_a_run(tiny("display 'A'.")).with("slow.toml", "");
        let interrupt = in_background(format!("exec 3>{pipe}; kill -INT $$; {}", while_alive("true")));
        let arguments = [&GENERATE[..], &["--config", "slow.toml"]].concat();
        assert_interrupt_leaves_nothing(&project, &format!("rm {pipe}; mkfifo {pipe}; {interrupt}"), &arguments);
    }
    let suite = ["suite", "--out", "cobol-verify-out"];
    for (arguments, written, next) in [
        (&RUN[..5], "report.html", "report.json"),
        (&RUN[..5], "junit.xml", "results.sarif"),
        (&suite, "index.html", "junit.xml"),
    ] {
        let config = format!(
            "java.command = ['sh', '-c', 'mkfifo $0/cobol-verify-out/logs/{next}.part; echo A', '{{config_dir}}']\n{}",
            if arguments == suite { "[[pair]]\nname = 'P'\ncobol.src = 'src/p.cbl'" } else { "" }
        );
        let name = if arguments == suite { "cobol-verify-suite.toml" } else { "cobol-verify.toml" };
        let project = after_a_run(tiny("display 'A'.")).with(name, &config);
        let wait = while_alive(&format!("[ ! -s cobol-verify-out/{written} ]"));
        assert_interrupt_leaves_nothing(&project, &in_background(format!("{wait}; kill -INT $$")), arguments);
    }
}

#[test]
fn ctrl_c_at_each_stage_leaves_no_report_no_child_and_no_folder() {
    for stage in ["z3", "cobc", "javac", "java", "gcov"] {
        let project = tiny(if stage == "z3" { NEEDS_SOLVER } else { "display 'A'." });
        let project = after_a_run(project).with("Commission.java", "");
        let interrupt = format!("echo $$ > {}; kill -INT $PPID; exec sleep 600", project.path("pid").display());
        let project = match stage {
            "java" => project.with("cobol-verify.toml", &format!("java.command = ['sh', '-c', '{interrupt}']")),
            "javac" => project.before_tool(stage, 1, &interrupt),
            tool => project.with("cobol-verify.toml", "java.command = ['echo', 'A']").before_tool(tool, 1, &interrupt),
        };
        assert_interrupt_leaves_nothing(&project, &format!(": {stage}"), &RUN);
        // A process that has ended has no working folder, even before it is reaped.
        let child = Path::new("/proc").join(fs::read_to_string(project.path("pid")).unwrap().trim()).join("cwd");
        let deadline = Instant::now() + Duration::from_secs(60);
        while child.read_link().is_ok() {
            assert!(Instant::now() < deadline, "{stage} was left running");
            std::thread::yield_now();
        }
    }
}

#[test]
fn paths_may_have_spaces_and_japanese() {
    let (cobol, java) = ("移行 案件/手 数料.cbl", "移行 案件/Commission.java");
    let project =
        Project::new("").with(cobol, &commission_cobol()).with(java, &commission_java()).with("一時 領域/.keep", "");
    let arguments = ["run", "--effort", "quick", "--cobol-src", cobol, "--java-src", java, "--out", "結 果"];
    project.run_after("export LC_ALL=C TMPDIR=\"$PWD/一時 領域\"", &arguments).ends(0).says("結 果/report.html");
}
