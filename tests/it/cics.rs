//! CICS programs: what each command does under GnuCOBOL and in the model, and the Java over both ways of the exchange.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::{fs, thread};

use cobol_verify::design::Domain;
use cobol_verify::model;
use cobol_verify::program::{LoadOptions, Program};
use cobol_verify::report::saved;
use cobol_verify::runner::cobol::{BuildOptions, CobolBuild};
use cobol_verify::scenario::{Channel, End, Executor, Outcome};
use serde_json::{Value, json};

use crate::project::Project;

fn fixture(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/cics").join(name).display().to_string()
}

fn source(name: &str, storage: &str, body: &str) -> String {
    format!(
        "identification division.\nprogram-id. {name}.\ndata division.\nworking-storage section.\ncopy DFHAID.\n\
         01 r pic s9(8) comp.\n{storage}\nprocedure division.\n{}.\n",
        body.replace('<', "exec cics ").replace('>', " end-exec ")
    )
}

/// The outcome under GnuCOBOL, which the model must predict.
fn converse(project: Project, scenario: Value) -> Outcome {
    let project = project.with("given/scenario.json", &scenario.to_string());
    let program = Program::load(&project.path("src/p.cbl"), &LoadOptions::default()).unwrap();
    assert_eq!(program.not_understood, []);
    let mut scenario = saved::read_all(&program, &project.path("given")).unwrap().remove(0).1;
    Domain::new(&program).settle(&mut scenario);
    let options = BuildOptions { without_gcov: true, ..BuildOptions::default() };
    let build = CobolBuild::compile(&program, &options, &project.path("")).unwrap();
    let outcome = build.executor(&program).unwrap().execute(&scenario).unwrap();
    assert_eq!(model::run(&program, &scenario, None, 100_000, &mut ()).outcome.outputs, outcome.outputs);
    outcome
}

fn text(outcome: &Outcome, channel: Channel) -> String {
    String::from_utf8_lossy(&outcome.outputs[&channel]).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn files_queues_and_the_clock_behave_as_under_cics() {
    let storage = "01 rec. 02 tag pic x. 02 k pic xx. 01 n pic s9(4) comp. 01 shown pic 99.
        01 now pic s9(15) comp-3. 01 day-text pic x(10). 01 time-text pic x(8). 01 q pic x(8). 01 item pic xx.";
    let (read, queue) = ("file('F') into(rec) ridfld(k) resp(r)> perform show", "ts queue(q) resp(r)");
    let body = format!(
        "move 'A5' to k <startbr file('F') ridfld(k)> <readprev {read} <readnext {read} <readprev {read}
         <readprev {read} <readprev {read} move 'C' to k <readnext {read} <readnext {read} <endbr file('F')>
         move 'B' to k <read generic keylength(1) {read} <rewrite file('F') from(rec) resp(r)> perform show
         <write file('F') from(rec) ridfld(k) resp(r)> perform show
         <delete file('F') ridfld(k)> <syncpoint>
         move 'A1' to k <read update {read} move 'z' to tag <rewrite file('F') from(rec)>
         move 'nN1' to rec <write file('F') from(rec) ridfld(k)> <syncpoint rollback>
         string eibtrmid 'Q' delimited by size into q <readq into(item) {queue}> perform show
         <writeq from(k) item(n) {queue}> <writeq from(tag) length(1) item(n) {queue}>
         <writeq from(rec) length(2) item(1) rewrite {queue}> <readq into(item) next {queue}> display item
         <readq into(item) item(3) {queue}> perform show
         <asktime abstime(now)> <formattime abstime(now) ddmmyyyy(day-text) datesep time(time-text) timesep('.')
         dayofweek(n)> move n to shown display now ' ' day-text ' ' time-text ' ' shown
         move 'C1' to k <delete file('F') ridfld(k)> <read file('F') into(rec) ridfld(k)> display 'not reached'.
         show. move r to shown display shown rec"
    );
    let records = ["aA1", "bB1", "cC1"].map(|record| json!({"TAG": record[..1], "K": record[1..]}));
    let inputs = json!({"inputs": {"CICS-TURNS": [{"EIBTRMID": "T001"}, {}], "F": records}});
    let outcome = converse(Project::new(&source("P", storage, &body)), inputs);
    assert_eq!(
        text(&outcome, Channel::Stdout),
        "13 A5 00bB1 00bB1 00aA1 20aA1 00cC1 20cC1 00bB1 16bB1 14bB1 00aA1 44nN1 nN 26nN1 \
         +003959159456780 17/06/2025 14.30.56 02"
    );
    assert_eq!(text(&outcome, Channel::File("F".into())), "aA1cC1", "the abend undoes the last DELETE");
    assert_eq!(text(&outcome, Channel::File("QUEUE-Q".into())), "T001Q 0001nNT001Q 0002n");
    assert!(matches!(outcome.end, End::Abend(_)));
}

#[test]
fn each_task_starts_afresh_and_gets_what_a_terminal_sends() {
    let storage = "copy ORDSET. 01 runs pic 9 value 0. 01 size-shown pic 9. 01 ca. 02 total pic 9 value 0.
        linkage section. 01 dfhcommarea pic 9.";
    let body = "add 1 to runs if eibcalen not = 0 move dfhcommarea to total end-if
        <link program('ADDER') commarea(ca)> display runs total
        <handle aid pf4(leave-it)> <handle condition mapfail(no-data)> <handle abend label(failed)>
        <receive map('ORDMAP') mapset('ORDSET')> move qtyl to size-shown display itemi '/' qtyi '/' size-shown
        if itemi = 'BOOM' call 'BOMB' using dfheiblk dfhcommarea display 'not reached' end-if.
        go-on. <return transid('T1') commarea(ca)>.
        no-data. display 'mapfail' go to go-on.
        failed. display 'exit' go to go-on.
        leave-it. <xctl program('MENU') commarea(ca)>";
    let adder = "add 1 to calls add calls to dfhcommarea <return> display 'not reached'";
    let project = Project::new(&source("P", storage, body))
        .with("src/ORDSET.bms", &fs::read_to_string(fixture("cobol/ORDSET.bms")).unwrap())
        .with(
            "src/ADDER.cbl",
            &source("ADDER", "01 calls pic 9 value 0. linkage section. 01 dfhcommarea pic 9.", adder),
        )
        .with("src/BOMB.cbl", &source("BOMB", "", "<abend abcode('B001')>"));
    let turns = json!([
        {"ITEM": "A", "QTY": "12"}, {"KEY": "CLEAR", "ITEM": "B"}, {"ITEM": "BOOM", "QTY": "123"},
        {"START": "GIVEN", "TOTAL": 7, "KEY": "PF4"}, {"KEY": "PA1"},
    ]);
    let outcome = converse(project, json!({"inputs": {"CICS-TURNS": turns}}));
    assert_eq!(text(&outcome, Channel::Stdout), "11 A /012/2 12 mapfail 13 BOOM /123/3 exit 18 11 mapfail");
    assert_eq!(text(&outcome, Channel::File("CICS-XCTL-MENU".into())), "0004MENU COMMAREA 8");
}

#[test]
fn what_cannot_be_run_is_named() {
    let body = "<start transid('T2')>\n<read file('F') into(r) ridfld(r) rba>";
    let ran = Project::new(&source("P", "", body)).generate(&[]).ends(2);
    ran.says("EXEC CICS START cannot be run").says("it has the option RBA");
}

#[test]
fn faithful_java_passes_and_a_missing_rollback_is_found() {
    let (project, cobol, java) = (Project::new(""), fixture("cobol/ORDENT.cbl"), fixture("java"));
    let ran = project.run(&["run", "--cobol-src", &cobol, "--java-src", &java, "--effort", "quick"]).ends(0);
    let report = ran.says("decision outcomes 36/36").says("required items 11/11").report;
    assert!(report["scenarios"].to_string().contains("injected RESP") && !report.to_string().contains("never fired"));
    let faulty = ["Json", "Task", "OrderEntry"].into_iter().fold(project, |project, class| {
        let text = fs::read_to_string(format!("{java}/{class}.java")).unwrap();
        project.with(&format!("java/{class}.java"), &text.replace("task.rollback();", ""))
    });
    faulty.run(&["replay", "cobol-verify-out", "--java-src", "java"]).ends(1).says("STK-ON-HAND");
}

/// A server that gives each request its reply.
fn serve(answer: impl Fn(Value) -> Value + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/task", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let headers: Vec<_> = (&mut reader).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
            let length = headers.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let reply = answer(serde_json::from_reader(reader.take(length.unwrap())).unwrap()).to_string();
            write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{reply}", reply.len())
                .unwrap();
        }
    });
    url
}

#[test]
fn a_server_answers_for_a_program_that_link_calls() {
    let storage = "linkage section. 01 dfhcommarea. 02 net-amount pic 9(3). 02 tax-amount pic 9(2).";
    let body = "if eibcalen not = 0 compute tax-amount rounded = net-amount / 20 end-if <return>";
    let config = |half: u64| {
        let url = serve(move |request| match request["commarea"]["netAmount"].as_u64() {
            Some(net) => json!({"commarea": {"netAmount": net, "vat": (net + half) / 20}}),
            None => json!({}),
        });
        format!(
            "[java]\nurl = '{url}'\n[files.CICS-TURNS]\nnames = 'camel'\n[files.CICS-RETURN.mapping]\nTAX-AMOUNT = 'vat'"
        )
    };
    let run = ["run", "--cobol-src", "src/p.cbl", "--java-src", "src", "--effort", "quick"];
    let project = Project::new(&source("P", storage, body)).with("cobol-verify.toml", &config(10));
    project.run(&run).ends(0);
    project.with("cobol-verify.toml", &config(0)).run(&run).ends(1).says("cuts TAX-AMOUNT where COBOL rounds it");
}

#[test]
fn a_condition_that_the_java_ignores_is_no_pass_and_one_that_kills_it_is_found() {
    let body = "<writeq td queue('LOG') from(r) resp(r)> if r not = 0 display 'FAILED' end-if <return>";
    let config = "java.command = ['sh', '{config_dir}/task']\nfiles.QUEUE-LOG.skip = true\n";
    let project = Project::new(&source("P", "", body))
        .with("cobol-verify.toml", &format!("{config}files.CICS-RETURN.skip = true"));
    let run = |on_fault: &str| {
        let script = format!("if grep -q condition; then {on_fault}; fi; echo {{}}");
        fs::write(project.path("task"), script).unwrap();
        project.run(&["run", "--cobol-src", "src/p.cbl", "--effort", "quick"])
    };
    run(r#"echo '{"faultRaised": true, "display": ["FAILED"]}'; exit"#).ends(0);
    run("exit 1").ends(1).says("injected RESP");
    fs::write(project.path("task"), "echo {}").unwrap();
    project.run(&["replay"]).ends(3).says("does not raise");
    run(":").ends(3).says("decision outcomes 1/2").says("CICS conditions were compared: no").says("faultRaised");

    fs::write(project.path("cobol-verify.toml"), config).unwrap();
    let lost_commarea = run(":").ends(1).text;
    assert!(!lost_commarea.contains("<CICS>"), "our own COBOL is blamed: {lost_commarea}");
}

#[test]
fn a_program_with_no_source_sees_no_more_of_the_commarea_than_is_there() {
    let storage =
        "01 area-1 pic x(200). 01 routine pic x(8) value 'DSNTIAC'. 01 next-one pic x(8) value 'MENU'. linkage section.
        01 dfhcommarea. 02 filler pic x occurs 1 to 32767 depending on eibcalen.";
    let body = "call routine using dfheiblk dfhcommarea area-1 area-1 call 'ELSEWHERE' using dfhcommarea
        <xctl program(next-one)>";
    let project = Project::new(&source("P", storage, body)).with("src/MENU.cbl", &source("MENU", "", "<return>"));
    let options = LoadOptions { records_missing_calls: true, ..LoadOptions::default() };
    let program = Program::load(&project.path("src/p.cbl"), &options).unwrap();
    assert!(program.modules.iter().all(|module| module.name != "MENU"), "only XCTL names it");
    let calls = program.datasets.iter().filter(|it| it.channel.to_string().ends_with("-CALLS"));
    assert_eq!(
        Vec::from_iter(calls.map(|it| (it.channel.to_string(), it.max_length()))),
        [("ELSEWHERE-CALLS".into(), 9 + 1)]
    );
}
