//! Designing for 5,000 lines takes too long for a test, so the goals and scenarios here are made up in its place.

use cobol_verify::config::Language;
use cobol_verify::design::{self, Case, DesignOptions, Goal, Status, Subject, Suite, Tier, describe_outcome};
use cobol_verify::gate::Measured;
use cobol_verify::program::Program;
use cobol_verify::program::ir::Op;
use cobol_verify::report::{Evidence, Listing, Report, ScenarioResult, ScenarioRow};
use cobol_verify::scenario::{Channel, Outcome, Scenario};

use super::*;

const SCENARIOS: usize = 500;

/// Each rule is a paragraph of five lines, with a compound decision.
fn program(rules: usize) -> Program {
    let fields: String = (0..40).map(|field| format!(" 05 AMOUNT-{field} pic 9(7)v99.\n")).collect();
    let rule = |number| {
        let field = format!("AMOUNT-{}", number % 40);
        format!(
            "RULE-{number}.\n if {field} > {number} and AMOUNT-0 < 500\n  add 1 to {field}\n end-if\n display {field}.\n"
        )
    };
    let source = format!(
        "identification division.\nprogram-id. BIG.\nenvironment division.\ninput-output section.\nfile-control.\n\
         select F assign to AMOUNTS.\ndata division.\nfile section.\nfd F.\n01 R.\n{fields}procedure division.\n\
         open input F read F.\n{}",
        (0..rules).map(rule).collect::<String>()
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, source).unwrap();
    Program::load(file.path(), &Default::default()).unwrap()
}

fn goals(program: &Program, pattern: &Goal) -> Vec<Goal> {
    let mut goals = Vec::new();
    for (at, instruction) in program.code.iter().enumerate() {
        let (subjects, description) = match instruction.op {
            Op::Enter(id) => (vec![Subject::Paragraph(id)], format!("paragraph {} runs", program.paragraphs[id].name)),
            Op::Branch { decision, .. } => {
                let decision = &program.decisions[decision];
                let halves = decision
                    .compound_conditions()
                    .into_iter()
                    .flat_map(|id| [true, false].map(|value| Subject::Decisive(id, value)));
                let all = decision.outcomes.clone().map(Subject::Outcome).chain(halves).chain([Subject::Boundary; 6]);
                (all.collect(), describe_outcome(program, decision.outcomes.start))
            }
            _ => continue,
        };
        for subject in subjects {
            let status = match goals.len() % 7 {
                0 => Status::Open("the statement is reached, but no input was found that does this".into()),
                _ => Status::Met(at % SCENARIOS),
            };
            let (span, description) = (program.statement_at(at).span, description.clone());
            goals.push(Goal { subject, description, span, at, status, ..pattern.clone() });
        }
    }
    goals
}

#[test]
fn the_report_of_5000_lines_and_500_scenarios_is_under_5_mb() {
    let small = program(0);
    let pattern = design::design(&small, &cobol_verify::hina::classify(&small), &DesignOptions::default())
        .unwrap()
        .goals
        .remove(0);
    let program = program(1000);
    let inputs = [(Channel::File("AMOUNTS".into()), vec![vec![b'7'; 360]; 10])];
    let case = |number| Case {
        id: format!("s{number:03}"),
        scenario: Scenario { inputs: inputs.clone().into(), ..Scenario::default() },
        tier: Tier::Regular,
        is_given: false,
        purpose: vec![format!("`IF AMOUNT-1 > 1 AND AMOUNT-0 < 500` is true (line {number})"); 7],
    };
    let suite =
        Suite { goals: goals(&program, &pattern), cases: (0..SCENARIOS).map(case).collect(), ..Suite::default() };
    let mut report = Report { coverage: Some(Measured::default()), lang: Language::Ja, ..Report::default() };
    report.describe_program(&program);
    report.describe_suite(&program, &suite);
    report.listing = Listing::new(&program, &suite, None);
    for Case { id, scenario, tier, purpose, .. } in suite.cases {
        report.evidence.push(Evidence::new(&program, &scenario, &Outcome::default(), None));
        report.scenarios.push(ScenarioRow { id, purpose, tier, records: 10, result: ScenarioResult::Equal });
    }
    let html = report.html().unwrap();
    fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join("large-report.html"), &html).unwrap();
    assert!(html.contains("id=\"L0-5000\"") && html.contains("id=\"s-s499\""));
    assert!(html.len() < 5_000_000, "{} bytes", html.len());
}
