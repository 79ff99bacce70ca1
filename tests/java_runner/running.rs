//! What a run observes and reports, for programs that behave and programs that do not.

use cobol_verify::runner::jvm::{JavaExecutor, LastRun};
use cobol_verify::scenario::{End, Executor, IoFault, IoOperation};

use super::*;

/// A warm and a cold executor of the `Behaviours` fixture, which must agree on every run.
struct Both([JavaExecutor; 2]);

impl Both {
    fn new(settings: &str) -> Self {
        let java = build(&fixture("behaviours"), settings).unwrap();
        Self([java.warm().unwrap(), java.cold().unwrap()])
    }

    #[track_caller]
    fn run(&mut self, scenario: &Scenario) -> Outcome {
        let [warm, cold] = self.0.each_mut().map(|executor| executor.execute(scenario).unwrap());
        assert_eq!(warm, cold);
        let [warm_run, cold_run] = self.0.each_ref().map(JavaExecutor::last_run);
        assert_eq!((warm_run.fault_fired, &warm_run.unread_inputs), (cold_run.fault_fired, &cold_run.unread_inputs));
        warm
    }

    #[track_caller]
    fn ask(&mut self, lines: &[&str]) -> (String, End) {
        let outcome = self.run(&asking(lines));
        (stdout(&outcome), outcome.end)
    }

    fn last_run(&self) -> &LastRun {
        self.0[0].last_run()
    }

    fn warm_process(&mut self) -> String {
        stdout(&self.0[0].execute(&asking(&["pid"])).unwrap())
    }

    #[track_caller]
    fn assert_unspoilt(&mut self) {
        let outcome = self.0[0].execute(&asking(&["copy"])).unwrap();
        assert_eq!((text(&outcome, &file("OUT")), stdout(&outcome)), ("one\ntwo\n".into(), String::new()));
        assert_eq!(outcome.end, End::Exit(0));
    }
}

fn asking(lines: &[&str]) -> Scenario {
    scenario(&[(Channel::Stdin, lines), (file("IN"), &["one", "two"]), (file("MASTER"), &["abc"])])
}

#[test]
fn files_streams_and_parm_follow_the_contract() {
    let mut java = Both::new("");
    java.assert_unspoilt();
    assert_eq!(java.last_run().unread_inputs, ["MASTER".into()]);

    let updated = java.run(&asking(&["update"]));
    assert_eq!(text(&updated, &file("MASTER")), "aac\n");
    assert!(!updated.outputs.contains_key(&file("OUT")));
    assert_eq!(java.last_run().unread_inputs, ["IN".into()]);

    let mut echo = asking(&["echo", "line"]);
    echo.inputs.insert(Channel::Parm, vec![b"a \0\x85\xE9".to_vec()]);
    assert_eq!(java.run(&echo).outputs[&Channel::Stdout], b"[a \0\x85\xE9]line\n");
    assert_eq!(java.last_run().stderr, "note");
    assert_eq!(java.ask(&["descriptor"]).0, "raw\n");
}

#[test]
fn every_way_to_end_is_as_in_a_real_jvm() {
    let mut java = Both::new("");
    let process = java.warm_process();
    let exited = java.run(&asking(&["exit"]));
    assert_eq!((text(&exited, &file("OUT")), stdout(&exited), exited.end), ("kept".into(), "".into(), End::Exit(4)));
    assert_eq!(java.ask(&["hook", "exit"]), ("hook\n".into(), End::Exit(7)));
    assert_eq!(java.ask(&["hook", "halt"]), ("".into(), End::Exit(7)));
    assert_eq!(java.ask(&["worker"]), ("late\n".into(), End::Exit(0)));
    assert!(java.ask(&["byte"]).0.starts_with("line"), "the last byte is flushed or lost in both alike");
    assert_eq!(java.ask(&["handler"]).1, End::Exit(12));
    let abend = "java.lang.NumberFormatException: For input string: \"x\" at Behaviours.main(Behaviours.java:42)";
    assert_eq!(java.ask(&["throw"]).1, End::Abend(abend.into()));
    assert_eq!(java.warm_process(), process, "none of these costs a new JVM");

    assert_eq!(java.ask(&["reflective exit"]), ("bye\n".into(), End::Exit(9)));
    java.assert_unspoilt();
}

#[test]
fn every_clock_shows_the_scenario_time() {
    let mut java = Both::new("time_zone = 'Asia/Tokyo'");
    assert_eq!(java.ask(&["clock"]).0, "2025-06-17T14:30:56.780 2025-06-17 2025 1750138256780\n1\n");
    let leap_day = scenario(&[(Channel::Stdin, &["clock"]), (Channel::Clock, &["2024022900000100"])]);
    assert!(stdout(&java.run(&leap_day)).starts_with("2024-02-29T00:00:01 "));
}

#[test]
fn no_state_reaches_the_next_scenario() {
    let mut java = Both::new("");
    for _ in 0..2 {
        assert_eq!(java.ask(&["state"]).0, "1 null UTC 0.5 true ISO-8859-1\n");
    }
    assert_eq!(java.run(&scenario(&[(Channel::Stdin, &["daemon"])])).end, End::Exit(0));
    java.assert_unspoilt();
}

#[test]
fn only_classes_that_keep_nothing_are_used_again() {
    let java = build(&fixture("statics"), "class_path = ['/usr/share/java/gson.jar']").unwrap();
    let mut warm = java.warm().unwrap();
    let mut run = |class: &str, clock: &str| {
        let outcome = warm.execute(&scenario(&[(Channel::Stdin, &[class]), (Channel::Clock, &[clock])])).unwrap();
        assert_eq!(outcome.end, End::Exit(0), "{class}");
        let (own, library) = warm.last_run().stderr.split_once(' ').unwrap();
        (stdout(&outcome), own.to_owned(), library.to_owned())
    };
    for (class, expected) in [
        ("Constants", r#"{"FEB":[28,29]}1.000"#),
        ("Counter", "1"),
        ("Array", "1"),
        ("Collection", "[A]"),
        ("Made", "1"),
        ("Enumerated", "1"),
        ("Dated", "2001-01-01"),
        ("Stream", "A"),
        ("Locked", ""),
    ] {
        let [first, second] = ["1999010100000000", "2001010100000000"].map(|clock| run(class, clock));
        assert_eq!(second.0, expected, "{class}");
        assert_eq!(first.1 == second.1, class == "Constants", "{class}");
        assert_eq!(first.2, second.2, "a JSON library is loaded once");
    }
}

#[test]
fn a_long_series_of_exits_renews_the_jvm() {
    let mut java = Both::new("");
    let process = java.warm_process();
    for _ in 0..600 {
        assert_eq!(java.0[0].execute(&asking(&["exit"])).unwrap().end, End::Exit(4));
    }
    assert_ne!(java.warm_process(), process);
}

#[test]
fn a_program_that_never_ends_is_stopped() {
    let mut java = Both::new("time_limit_seconds = 3");
    assert_eq!(java.ask(&["hang"]).1, End::TimeLimit);
    java.assert_unspoilt();
}

#[test]
fn floods_and_exhausted_memory_are_contained() {
    let mut java = Both::new("jvm_options = ['-Xmx64m']\ntime_limit_seconds = 120");
    for target in ["file", "stdout"] {
        for executor in &mut java.0 {
            assert_eq!(executor.execute(&asking(&["flood", target])).unwrap().end, End::OutputLimit);
        }
        java.assert_unspoilt();
    }
    assert!(matches!(java.ask(&["memory"]).1, End::Abend(text) if text.contains("OutOfMemoryError")));
    java.assert_unspoilt();
}

#[test]
fn io_faults_fire_on_unmodified_java() {
    use IoOperation::{Close, Find, Open, Read, Write};
    let mut java = Both::new("");
    for (behaviour, dd, operation, fires, fails) in [
        ("copy", "IN", Find, true, true),
        ("copy", "IN", Open, true, true),
        ("copy", "OUT", Open, true, true),
        ("copy", "IN", Read, true, true),
        ("copy", "OUT", Write, true, true),
        ("update", "MASTER", Write, true, true),
        ("swallow", "OUT", Write, true, false),
        ("copy", "OUT", Close, false, false),
        ("copy", "MASTER", Read, false, false),
        ("replace", "OUT", Open, false, false),
        ("replace", "OUT", Write, false, false),
    ] {
        let faulty = Scenario { fault: Some(IoFault { file: dd.into(), operation }), ..asking(&[behaviour]) };
        let failed = java.run(&faulty).end != End::Exit(0);
        assert_eq!((java.last_run().fault_fired, failed), (fires, fails), "{behaviour} {dd} {operation:?}");
    }
    java.assert_unspoilt();
}
