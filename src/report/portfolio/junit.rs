//! `junit.xml`: a test suite for each pair, with a test for each finding, or else one for its verdict.

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{Brief, Pair, Portfolio};

impl Portfolio {
    pub(super) fn junit(&self) -> Result<String> {
        let mut report = Report::new("cobol-verify");
        report.add_test_suites(self.pairs.iter().map(test_suite));
        // The schema of Jenkins's xUnit plugin has no such count at the top.
        let text = report.to_string()?.replacen(&format!(" skipped=\"{}\"", report.skipped), "", 1);
        // The library leaves these in, and XML cannot hold them.
        Ok(text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
    }
}

fn test_suite(pair: &Pair) -> TestSuite {
    let failure = |kind, text: &str| {
        let mut status = TestCaseStatus::non_success(kind);
        status.set_type(pair.status.name()).set_message(text.lines().next().unwrap_or_default()).set_description(text);
        status
    };
    let of_finding = |(finding, number): (&Brief, usize)| {
        let text = format!("{}\n{}:{}", finding.text(), finding.file, finding.line);
        let mut skipped = TestCaseStatus::skipped();
        let status = match &finding.reason {
            Some(reason) => skipped.set_message(format!("Accepted: {reason}")).set_description(text).clone(),
            None => failure(NonSuccessKind::Failure, &text),
        };
        TestCase::new(format!("{number}. {}", finding.title), status)
    };
    let verdict = pair.findings.is_empty().then(|| {
        let kind = if pair.error.is_some() { NonSuccessKind::Error } else { NonSuccessKind::Failure };
        TestCase::new("verdict", pair.trouble().map_or_else(TestCaseStatus::success, |text| failure(kind, &text)))
    });
    let mut suite = TestSuite::new(&pair.name);
    for mut case in verdict.into_iter().chain(pair.findings.iter().chain(&pair.accepted).zip(1..).map(of_finding)) {
        case.set_classname(&pair.name);
        suite.add_test_case(case);
    }
    suite.set_system_out(&pair.headline);
    suite
}
