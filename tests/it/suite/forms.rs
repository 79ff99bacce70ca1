//! The summary's forms, on made-up results with markup in all that a user can write.

use cobol_verify::config::{Config, Language};
use cobol_verify::gate::Tally;
use cobol_verify::report::portfolio::{Brief, Pair, Portfolio};
use cobol_verify::report::{OutDir, Report, Status};

use super::*;
use crate::web::browser::Browser;

const MARKUP: &str = "<img src=x>|[a](b) {0} ]]>\u{1}\u{ffff}";

fn written() -> Project {
    let text = || Some(MARKUP.to_owned());
    let (title, expected, actual, file) = (MARKUP.into(), MARKUP.into(), MARKUP.into(), "a b/#1.cbl".into());
    let new = Brief {
        id: Some("0f3a".into()),
        title,
        expected,
        actual,
        mistake: text(),
        fix: None,
        hint: None,
        file,
        line: 7,
        reason: None,
    };
    let pair = |name: &str, status, score| Pair {
        score: Some(score),
        decisions: Some(Tally { met: 1, total: 2, excluded: 0 }),
        report: Some(format!("pairs/{name}/report.html")),
        ..Pair::new(name, &Report { status, ..Report::default() }, &Config::default())
    };
    let pairs = vec![
        Pair { accepted: vec![Brief { reason: text(), ..new.clone() }], ..pair("給与#10", Status::Pass, 100) },
        Pair { findings: vec![new], ..pair("給与#9", Status::Mismatch, 95) },
        Pair::new("LATE", &Report::of_error(&cobol_verify::blocked::blocked(MARKUP, MARKUP)), &Config::default()),
        pair("WEAK", Status::QualityWarn, 9),
    ];
    let project = Project::new("");
    let out = OutDir::claim(&project.path("out")).unwrap();
    Portfolio::new(pairs, Language::Ja).write_with_page(&out).unwrap();
    project.with("out/pairs/給与#10/report.html", "<p id=own>its report")
}

#[test]
fn tools_get_each_verdict_and_users_text_stays_text() {
    let project = written();
    let junit = project.text("out/junit.xml");
    let junit = roxmltree::Document::parse(&junit).unwrap();
    let count = |name: &str| junit.descendants().filter(|node| node.has_tag_name(name)).count();
    assert_eq!(["testcase", "failure", "error", "skipped", "img"].map(count), [5, 2, 1, 1, 0]);
    let attributes = |node: roxmltree::Node| Vec::from_iter(node.attributes().map(|it| it.name())).join(" ");
    let (top, suite) = (junit.root_element(), junit.root_element().first_element_child().unwrap());
    assert_eq!([top, suite].map(attributes), ["name tests failures errors", "name tests skipped errors failures"]);

    // `make lint` holds this sample to the schema of SARIF.
    let sarif = project.text("out/results.sarif").replace(&format!("{:?}", env!("CARGO_PKG_VERSION")), "\"0\"");
    assert!(sarif == include_str!("results.sarif").trim_end(), "results.sarif beside this test is not\n{sarif}");
    let results = project.json("out/results.sarif")["runs"][0]["results"].take();
    let of = |key: &str| Vec::from_iter(results.as_array().unwrap().iter().map(|result| result[key].as_str().unwrap()));
    assert_eq!(of("ruleId"), ["MISMATCH", "BLOCKED", "QUALITY_WARN", "MISMATCH"]);
    assert_eq!(of("level"), ["error", "error", "warning", "note"]);
    assert_eq!(results[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "a%20b/%231.cbl");
    assert_eq!(results[3]["suppressions"][0]["justification"], MARKUP);

    let markdown = project.text("out/summary.md");
    assert!(markdown.contains(r"\<img src=x\>\|\[a\](b)") && !markdown.contains("[a]"), "{markdown}");
}

#[test]
fn the_page_sorts_filters_and_links() {
    let project = written();
    let browser = Browser::open(&format!("file://{}", project.path("out/index.html").display()));
    let first = "tbody tr:not([hidden])";
    browser.sees("header", "4 本中 1 本が合格");
    browser.sees(first, "給与#9 MISMATCH");
    browser.sees(first, "<img src=x>");
    browser.press_enter("th:nth-child(4) button");
    browser.sees("tbody tr:nth-child(2)", "WEAK");
    browser.press_enter("th:nth-child(4) button");
    browser.sees(first, "給与#10");
    browser.type_text("#search", "ｗｅａｋ");
    browser.sees("output", "1 / 4");
    browser.click("[value=accepted]");
    browser.sees("output", "0 / 4");
    browser.type_text("#search", &"\u{E003}".repeat(4));
    browser.click(&format!("{first} a"));
    browser.sees("#own", "its report");
}
