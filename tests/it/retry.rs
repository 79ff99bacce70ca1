//! Each heal and each limit of the retry, with the real failure.

use serde_json::{Value, json};

use crate::project::{Project, Ran};

const KILLED: &str = "kill -9 $$";
const DAMAGED: &str = "echo damaged > unit0.gcda";

fn program(storage: &str, procedure: &str) -> Project {
    Project::new(&format!(
        "identification division.\nprogram-id. P.\nenvironment division.\ninput-output section.\nfile-control.\n\
         select in-file assign to INDATA.\ndata division.\nfile section.\nfd in-file.\n01 in-text pic x(4).\n\
         working-storage section.\n{storage}\nprocedure division.\n{procedure}\nstop run.\n"
    ))
}

fn shows_word(storage: &str) -> Project {
    program(storage, "display word.")
}

fn plain() -> Project {
    shows_word("01 word pic x(3) value 'ONE'.")
}

/// Copybooks that each copy the next, each in a folder of its own.
fn nested(depth: usize) -> Project {
    (0..depth).fold(shows_word("copy C0."), |project, level| {
        let text = if level + 1 < depth { format!("copy C{}.", level + 1) } else { "01 word pic x value 'W'.".into() };
        project.with(&format!("copy{level}/C{level}.cpy"), &text)
    })
}

#[track_caller]
fn assert_history(ran: &Ran, attempts: usize, limit: Option<&str>) {
    let retries = &ran.report["retries"];
    assert_eq!((&retries["attempts"], &retries["limit"]), (&json!(attempts), &json!(limit)), "{}", ran.text);
}

#[test]
fn a_copybook_nearby_is_found_but_never_guessed() {
    assert_history(&nested(1).generate(&[]).ends(0).says("no copybook was found for C0; added --copybook"), 2, None);
    let twice = nested(1).with("src/old/C0.cpy", "01 word pic x.");
    assert_history(&twice.generate(&[]).ends(2).says("copybook C0 was not found"), 1, None);
}

#[test]
fn a_third_heal_is_not_made() {
    assert_history(
        &nested(3).generate(&[]).ends(2).says("HEAL_FAILED").says("C2 was not found"),
        3,
        Some("HEAL_FAILED"),
    );
}

#[test]
fn a_source_that_cobc_reads_differently_is_normalized() {
    // cobc looks in the program's own folder first, and we in the named one.
    let project = shows_word("copy W.").with("src/W.cpy", "01 word pic x(3) value 'OLD'.");
    let project = project.with("named/W.cpy", "01 word pic x(3) value 'NEW'.");
    assert_history(&project.generate(&["--copybook", "named"]).ends(0).says("as we read it"), 2, None);
}

#[test]
fn a_name_that_only_gnucobol_reserves_is_freed() {
    let ran = program("01 minus pic x value '-'.", "display minus.").generate(&[]).ends(0);
    assert!(ran.report["setup"]["cobc_flags"].as_array().unwrap().contains(&json!("-fnot-reserved=MINUS")));
}

#[test]
fn generated_text_that_is_used_as_a_number_gets_digits() {
    let procedure = "open input in-file\nread in-file at end stop run end-read\n\
        move function substitute (in-text, '#', '0') to work-area\nadd 1 to amount\ndisplay amount.";
    let ran = program("01 work-area.\n05 amount pic 9(4).", procedure).generate(&[]).says("not numeric");
    assert_history(&ran, 2, None);
    let last = ran.report["scenarios"].as_array().unwrap().last().unwrap();
    assert!(last["purpose"][0].as_str().unwrap().contains("has digits") && last["result"] == "generated", "{last}");
}

#[test]
fn a_file_that_fails_to_open_is_supplied() {
    let project = program("", "open input sharing all in-file\nread in-file at end display 'NONE' end-read.");
    let ran = project.generate(&[]).says("status = 35");
    assert_history(&ran, 2, None);
    assert!(project.path("cobol-verify-out/scenarios/s001/input/INDATA").exists());
}

#[test]
fn damaged_gcov_data_is_made_afresh_and_then_done_without() {
    let once = plain().before_tool("gcov", 1, DAMAGED).generate(&[]).ends(0).says("afresh");
    assert_history(&once, 2, None);
    assert_eq!(once.report["coverage"]["total"]["lines"]["met"], 2);
    let always = plain().before_tool("gcov", 9, DAMAGED).generate(&[]).ends(0).says("lines not measured");
    assert_history(&always, 3, None);
    assert_eq!(always.report["coverage"]["total"]["lines"], Value::Null);
}

#[test]
fn a_killed_compiler_is_run_again_three_times() {
    let ran = plain().before_tool("cobc", 9, KILLED).generate(&[]).ends(4).says("RETRY_EXHAUSTED");
    assert_history(&ran, 4, Some("RETRY_EXHAUSTED"));
}

#[test]
fn there_are_at_most_six_attempts() {
    assert_history(&nested(2).before_tool("cobc", 3, KILLED).generate(&[]).ends(0), 6, None);
    assert_history(&nested(2).before_tool("cobc", 4, KILLED).generate(&[]).ends(4), 6, Some("RETRY_EXHAUSTED"));
}

#[test]
fn a_failure_that_would_only_repeat_blocks_at_once() {
    assert_history(&program("", "display nothing-by-this-name.").generate(&[]).ends(2), 1, None);
}

#[test]
fn a_mismatch_is_never_retried() {
    assert_history(&plain().before_tool("gcov", 9, DAMAGED).run_demo().ends(1), 1, None);
}
