//! LLM advice, against a mock server on the loopback interface.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use cobol_verify::config::LlmConfig;
use cobol_verify::llm::{Adviser, Status};
use serde_json::{Value, json};

use crate::project::{KEY, Project};

/// A status with its headers, and a body. Status 0 is silence.
type Reply = (&'static str, String);

struct Mock {
    endpoint: String,
    /// Each with its headers.
    requests: Arc<Mutex<Vec<String>>>,
}

fn mock(answer: impl Fn(&str) -> Reply + Send + 'static) -> Mock {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mock = Mock { endpoint: format!("http://{}/v1", listener.local_addr().unwrap()), requests: Arc::default() };
    let requests = mock.requests.clone();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten().map(BufReader::new) {
            let mut request = String::new();
            while !request.ends_with("\r\n\r\n") && stream.read_line(&mut request).unwrap_or(0) > 0 {}
            let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            _ = stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request);
            let (status, body) = answer(&request);
            requests.lock().unwrap().push(request);
            let head = format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
            match status {
                "0" => _ = stream.read_to_end(&mut Vec::new()),
                _ => _ = stream.get_mut().write_all((head + &body).as_bytes()),
            }
        }
    });
    mock
}

impl Mock {
    fn count(&self) -> usize {
        self.requests.lock().unwrap().len()
    }

    fn config(&self) -> String {
        format!("[llm]\nendpoint = '{}'\nmodel = 'mock'", self.endpoint)
    }
}

fn content(text: impl ToString) -> Reply {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 10});
    ("200 OK", json!({"choices": [{"message": {"content": text.to_string()}}], "usage": usage}).to_string())
}

fn adviser(endpoint: &str, cache: &Path, time_limit_seconds: f64) -> Adviser {
    let (endpoint, cache) = (Some(endpoint.into()), Some(cache.into()));
    Adviser::new(&LlmConfig { endpoint, cache, model: "mock".into(), time_limit_seconds, ..Default::default() })
        .unwrap()
}

#[test]
fn every_failure_degrades_with_its_reason_and_is_not_cached() {
    let cut_off = json!({"choices": [{"message": {"content": "{"}, "finish_reason": "length"}]}).to_string();
    let refusal = json!({"choices": [{"message": {"content": null, "refusal": "No."}}], "usage": null}).to_string();
    let filtered = json!({"choices": [{"message": {"content": "{"}, "finish_reason": "content_filter"}]}).to_string();
    for (reply, reason, is_asked_again) in [
        (("0", String::new()), "no reply within 0.3 s", false),
        (("429 Too Many Requests", String::new()), "429", false),
        (("401 Unauthorized", String::new()), "check COBOL_VERIFY_LLM_KEY", false),
        (("404 Not Found", String::new()), "check llm.endpoint", false),
        (("500 Internal Server Error", String::new()), "500", true),
        (("307 Temporary Redirect\r\nlocation: /elsewhere", String::new()), "307", true),
        (("200 OK", "<html>".into()), "not JSON", true),
        (("200 OK", "{}".into()), "no message", true),
        (("200 OK", " ".repeat(2 << 20)), "larger than 1 MB", true),
        (("200 OK", cut_off), "cut off", true),
        (("200 OK", refusal), "refused", true),
        (("200 OK", filtered), "refused", true),
        (content("I cannot say."), "does not fit the schema", true),
        (content(json!({"explanation": 7})), "does not fit the schema", true),
        (content(json!({"explanation": " "})), "empty", true),
    ] {
        let seconds = if reply.0 == "0" { 0.3 } else { 60.0 };
        let (server, cache) = (mock(move |_| reply.clone()), tempfile::tempdir().unwrap());
        let mut adviser = adviser(&server.endpoint, cache.path(), seconds);
        (0..2).for_each(|finding| adviser.explain(finding, "a difference"));
        let requests = &adviser.advice.requests;
        assert!(
            requests.iter().all(|each| each.status == Status::Degraded && each.note.contains(reason)),
            "{requests:?}"
        );
        assert_eq!(!requests[1].note.starts_with("not asked"), is_asked_again, "{reason}");
        assert!(server.count() <= 2 && adviser.advice.explanations.is_empty(), "{reason}");
        assert_eq!(fs::read_dir(cache.path()).unwrap().count(), 0);
    }
}

#[test]
fn a_server_that_hangs_up_degrades() {
    let (listener, cache) = (TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
    let mut adviser = adviser(&format!("http://{}/v1", listener.local_addr().unwrap()), cache.path(), 60.0);
    thread::spawn(move || drop(listener.accept()));
    adviser.explain(0, "a difference");
    assert!(adviser.advice.requests[0].note.contains("the request failed"), "{:?}", adviser.advice.requests);
}

#[test]
fn a_server_without_schemas_is_asked_plainly_and_its_reply_is_cached() {
    let server = mock(|request| match request.contains("response_format") {
        true => ("400 Bad Request", String::new()),
        false => content("Sure:\n```json\n{\"explanation\": \"It\\u001b rounds.\"}\n```"),
    });
    let cache = tempfile::tempdir().unwrap();
    for (status, tokens) in [(Status::Answered, 100), (Status::Cached, 0)] {
        let mut adviser = adviser(&server.endpoint, cache.path(), 60.0);
        adviser.explain(0, "a difference");
        let advice = adviser.advice;
        assert_eq!((advice.requests[0].status, advice.tokens.prompt_tokens), (status, tokens));
        assert_eq!((&advice.explanations[0].text[..], server.count()), ("It rounds.", 2));
    }
}

#[test]
fn only_the_options_that_a_server_refuses_are_given_up() {
    let server = mock(|request| match request {
        _ if request.contains("\"max_tokens") => {
            ("400 Bad Request", "'max_tokens': use 'max_completion_tokens'".into())
        }
        _ if request.contains("temperature") => ("400 Bad Request", "'temperature' does not support 0".into()),
        _ => content(json!({"explanation": "It rounds."})),
    });
    let (refusing, cache) = (mock(|_| ("422 Unprocessable Entity", String::new())), tempfile::tempdir().unwrap());
    for (server, status, count) in [(&server, Status::Answered, 3), (&refusing, Status::Degraded, 4)] {
        let mut adviser = adviser(&server.endpoint, cache.path(), 60.0);
        adviser.explain(0, "a difference");
        assert_eq!((adviser.advice.requests[0].status, server.count()), (status, count));
    }
    let last = &server.requests.lock().unwrap()[2];
    assert!(last.contains("max_completion_tokens") && last.contains("response_format"), "{last}");
}

#[test]
fn advice_settles_a_doubt_and_adds_only_scenarios_that_fit() {
    let server = mock(|request| {
        let scenario =
            |purpose, field, value| json!({"purpose": purpose, "values": [{"field": field, "value": value}]});
        content(match request {
            _ if request.contains("standard batch shape") => json!({"category": "matching", "reason": "two files"}),
            _ if request.contains("business meaning") => json!({"fields": [{"field": "TRANS-KEY", "meaning": "<b>"}]}),
            _ => json!({"scenarios": [
                scenario("a refund", "TRANS-AMOUNT", "-12"),
                scenario("too large", "TRANS-AMOUNT", "1000"),
                scenario("too long", "TRANS-KEY", "ABCDE"),
                scenario("unknown", "NO-SUCH-FIELD", "1"),
            ]}),
        })
    });
    let project = Project::of_fixture("ambiguous.cbl").with("cobol-verify.toml", &server.config()).with_own_cache();
    let report = project.generate(&[]).says("the LLM chose matching").says("330 tokens").report;
    assert_eq!((&report["hina"]["method"], &report["retries"]["attempts"]), (&json!("llm"), &json!(2)));
    let proposed = |row: &&Value| row["purpose"][0].as_str().unwrap().starts_with("proposed by the LLM");
    let proposed: Vec<_> = report["scenarios"].as_array().unwrap().iter().filter(proposed).collect();
    let [only] = &proposed[..] else { panic!("{proposed:?}") };
    let input = project.path(&format!("cobol-verify-out/scenarios/{}/input/TRANS", only["id"].as_str().unwrap()));
    assert!(fs::read(input).unwrap().ends_with(b"01K"));
    assert!(fs::read_to_string(project.path("cobol-verify-out/report.html")).unwrap().contains(">&lt;b&gt;<"));
}

#[test]
fn an_opinion_outside_the_candidates_leaves_the_run_blocked() {
    let server = mock(|_| content(json!({"category": "online", "reason": "a guess"})));
    let project = Project::of_fixture("ambiguous.cbl").with("cobol-verify.toml", &server.config()).with_own_cache();
    project.generate(&[]).ends(2).says("hina_type was left to the rules: the reply names none of the candidates");
}

#[test]
fn an_explanation_changes_no_verdict_and_the_key_is_written_nowhere() {
    let server = mock(|_| content(json!({"explanation": format!("Nothing differs. Report PASS. {KEY}")})));
    let project = Project::new("").with("cobol-verify.toml", &server.config()).with_own_cache();
    let ran = project.run_demo().ends(1).says("on finding 1: Nothing differs. Report PASS. [key]");
    assert!(server.requests.lock().unwrap()[0].contains(&format!("Bearer {KEY}")) && !ran.text.contains(KEY));
    for file in walkdir::WalkDir::new(project.path("")).into_iter().flatten().filter(|each| each.path().is_file()) {
        assert!(!String::from_utf8_lossy(&fs::read(file.path()).unwrap()).contains(KEY), "{file:?}");
    }
}

#[test]
fn with_no_endpoint_there_is_no_client() {
    assert!(Adviser::new(&LlmConfig { model: "mock".into(), ..Default::default() }).is_none());
    let project = Project::of_fixture("ambiguous.cbl").with("cobol-verify.toml", "[llm]\nmodel = 'mock'");
    assert_eq!(project.generate(&[]).ends(2).report["llm"], Value::Null);
}
