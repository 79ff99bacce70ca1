//! The summary for the terminal: the verdict first, then the first differences, then what the verdict is worth.

use std::fmt::{self, Formatter};

use unicode_width::UnicodeWidthStr;

use super::words::translate;
use super::{Finding, JavaCoverage, Location, Report, ScenarioResult, StatementRow, Status, UnreachedRow};
use crate::compare::Kind;
use crate::config::Language;
use crate::data::count;
use crate::design::Status as GoalStatus;
use crate::gate::{Check, Figures};

const FINDINGS_SHOWN: usize = 3;
const ROWS_SHOWN: usize = 10;

impl Report {
    /// One of our sentences in the report's language.
    pub fn say(&self, text: &str) -> String {
        translate(self.lang, text).into()
    }

    /// A line of figures or facts below a title.
    pub(super) fn write_fact(&self, f: &mut Formatter<'_>, fact: fmt::Arguments) -> fmt::Result {
        writeln!(f, "  {}", self.say(&fact.to_string()))
    }

    fn write_list(&self, f: &mut Formatter<'_>, title: &str, rows: Vec<String>) -> fmt::Result {
        if !rows.is_empty() {
            writeln!(f, "\n{}", self.say(title))?;
        }
        rows.iter().take(ROWS_SHOWN).try_for_each(|row| writeln!(f, "  {row}"))?;
        match rows.len().checked_sub(ROWS_SHOWN) {
            Some(more @ 1..) => self.write_fact(f, format_args!("and {more} more in the report")),
            _ => Ok(()),
        }
    }

    /// One sentence that follows the status.
    pub fn headline(&self) -> String {
        let verdict = super::baseline::with_accepted(self.verdict(), self.accepted.len());
        match self.differing_on_zos {
            0 => verdict,
            differing => {
                format!("{verdict}; on z/OS, {} would differ: add `--platform zos`", count(differing, "scenario"))
            }
        }
    }

    fn verdict(&self) -> String {
        let with = |wanted: &[ScenarioResult]| {
            count(self.scenarios.iter().filter(|row| wanted.contains(&row.result)).count(), "scenario")
        };
        let compared = with(&[ScenarioResult::Equal, ScenarioResult::Differs]);
        let (program, new) = (&self.program, if self.accepted.is_empty() { "" } else { "new " });
        match (self.status, &self.error) {
            (_, Some(error)) => error.cause.lines().next().unwrap_or_default().to_owned(),
            (Status::Mismatch, _) => {
                format!("the Java differs from {program}: {} in {compared}", count(self.findings.len(), "finding"))
            }
            (Status::Pass, _) if !new.is_empty() => format!("no new difference from {program} in {compared}"),
            (Status::Pass, _) => format!("the Java does what {program} does in {compared}"),
            (Status::Generated, _) => {
                format!("{} with expected results for {program}", with(&[ScenarioResult::Generated]))
            }
            _ if self.coverage.is_none() => {
                format!("the quality gate would not hold for {program}, so nothing was run")
            }
            _ if self.setup.java.is_none() => {
                format!("{} for {program}, but the quality gate does not hold", with(&[ScenarioResult::Generated]))
            }
            _ => format!("no {new}difference from {program} in {compared}, but the quality gate does not hold"),
        }
    }

    fn write_coverage(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(coverage) = &self.coverage else { return Ok(()) };
        let several = coverage.programs.len() > 1;
        writeln!(f, "\n{}", self.say("Measured under GnuCOBOL"))?;
        for Figures { program, paragraphs, decisions, mcdc, lines, .. } in &coverage.programs {
            let name = if several { format!("{program}: ") } else { String::new() };
            let lines = lines.map_or("not measured".into(), |lines| lines.to_string());
            let figures =
                format!("paragraphs {paragraphs}, decision outcomes {decisions}, MC/DC pairs {mcdc}, lines {lines}");
            writeln!(f, "  {name}{}", self.say(&figures))?;
        }
        let ruled_out = coverage.total.decisions.excluded + coverage.total.mcdc.excluded;
        if ruled_out > 0 {
            self.write_fact(f, format_args!("outcomes and pairs that are ruled out, and not counted: {ruled_out}"))?;
        }
        if let faulted @ 1.. = coverage.only_by_faults {
            self.write_fact(f, format_args!("outcomes that need an injected I/O fault: {faulted}"))?;
        }
        self.setup
            .restrictions
            .iter()
            .try_for_each(|setting| self.write_fact(f, format_args!("only for {setting}")))?;
        let (mutants, share) = (coverage.mutants, (coverage.mutants.share() * 100.0).floor());
        self.write_fact(
            f,
            format_args!("typical translation mistakes that these scenarios expose: {mutants} ({share:.0}%)"),
        )
    }

    fn write_gate(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "\n{}", self.say("The quality gate fails on"))?;
        for Check { name, tally, threshold, .. } in self.gate.checks.iter().filter(|check| !check.holds) {
            match tally.total {
                1 => self.write_fact(f, format_args!("{name}: no"))?,
                _ => self.write_fact(f, format_args!("{name}: {tally}, and {:.0}% is needed", threshold * 100.0))?,
            }
        }
        let open = |at: &Location, description: String, status: &GoalStatus| match status {
            GoalStatus::Open(reason) => Some(format!("{}:{}: {description}; {}", at.file, at.line, self.say(reason))),
            _ => None,
        };
        let few_mutants = self.gate.checks.iter().any(|check| {
            !check.holds && self.coverage.as_ref().is_some_and(|coverage| check.tally == coverage.mutants)
        });
        let rows = self
            .goals
            .iter()
            .filter(|row| row.is_coverage)
            .chain(self.mutants.iter().filter(|_| few_mutants))
            .filter_map(|row| open(&row.location, self.say(&row.description), &row.status));
        let items = self.hina.iter().flat_map(|hina| &hina.items);
        let items =
            items.filter_map(|it| open(&it.location, format!("{}, {}", it.id, self.say(&it.description)), &it.status));
        let values = self.coverage.iter().flat_map(|coverage| &coverage.missing_values).map(|line| self.say(line));
        self.write_list(f, "Open goals", rows.chain(items).chain(values).collect())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(error) = &self.error {
            let [cause, next, step] = [error.cause.trim_end(), "Next:", &error.next_step].map(|text| self.say(text));
            writeln!(f, "{}  {cause}\n{next} {step}", self.status.name())?;
            return self.write_history(f);
        }
        writeln!(f, "{}  {}", self.status.name(), self.say(&self.headline()))?;
        for (finding, number) in self.findings.iter().take(FINDINGS_SHOWN).zip(1..) {
            write!(f, "\n{number}. ")?;
            finding.write(f, self.lang)?;
        }
        if self.findings.len() > FINDINGS_SHOWN {
            writeln!(f, "\n{}", self.say(&format!("The report has {} more.", self.findings.len() - FINDINGS_SHOWN)))?;
        }
        let accepted =
            |finding: &Finding| format!("{}: {}", self.say(&finding.title()), finding.reason.as_deref().unwrap_or(""));
        self.write_list(f, "Accepted findings", self.accepted.iter().map(accepted).collect())?;
        self.write_coverage(f)?;
        self.write_hina(f)?;
        if let Some(JavaCoverage { lines, lines_run, branches, branches_taken, unreached }) = &self.java_coverage {
            writeln!(f, "\n{}", self.say("Measured by JaCoCo"))?;
            self.write_fact(f, format_args!("lines {lines_run}/{lines}, branches {branches_taken}/{branches}"))?;
            let row = |UnreachedRow { location: at, description }: &_| {
                format!("{}:{}: {}: {}", at.file, at.line, self.say(description), at.text)
            };
            self.write_list(
                f,
                "Java that no scenario reaches, and the COBOL may not have",
                unreached.iter().map(row).collect(),
            )?;
        }
        if self.status == Status::QualityWarn {
            self.write_gate(f)?;
        }
        let located = |row: &super::HazardRow| {
            let place = row
                .location
                .as_ref()
                .map(|location| format!("{}:{}: ", location.file, location.line))
                .unwrap_or_default();
            format!(
                "{place}{}{}",
                self.say(&row.description),
                row.scenario.as_ref().map(|id| format!(" ({} {id})", self.say("scenario"))).unwrap_or_default()
            )
        };
        self.write_list(
            f,
            "Statements that are not understood, and so not verified",
            self.not_understood.iter().map(located).collect(),
        )?;
        self.write_list(
            f,
            "Hazards of the COBOL itself, left out of the comparison",
            self.hazards.iter().map(located).collect(),
        )?;
        self.write_list(f, "Notes", self.notes.iter().map(|note| self.say(note)).collect())?;
        self.write_history(f)
    }
}

impl Finding {
    /// In a job, where the two runs part.
    pub fn diverging(&self) -> Option<String> {
        Some(format!("{} is the first step that differs, in {}.", self.step.as_ref()?, self.step_differs_in.as_ref()?))
    }

    /// Where the difference is.
    pub fn title(&self) -> String {
        let difference = &self.difference;
        let Some(channel) = &difference.channel else { return "How the run ends".into() };
        let record = difference
            .expected_record
            .or(difference.actual_record)
            .map(|number| format!(", record {number}"))
            .unwrap_or_default();
        let what = match (difference.kind, &difference.field) {
            (Kind::MissingFile, _) => ": only one side writes the file".into(),
            (Kind::MissingRecord, _) => ": the Java does not write it".into(),
            (Kind::ExtraRecord, _) => ": only the Java writes it".into(),
            (Kind::OldRecords, _) => ": the Java keeps what an earlier run left".into(),
            (Kind::Length, _) => ": the length".into(),
            (_, Some(field)) => format!(", field {field}"),
            _ => String::new(),
        };
        format!("{channel}{record}{what}")
    }

    /// The COBOL's and the Java's. Some are sentences, such as `no record`.
    pub(super) fn values(&self, language: Language) -> [String; 2] {
        [&self.difference.expected, &self.difference.actual].map(|value| translate(language, &value.shown).into())
    }

    fn write(&self, f: &mut Formatter<'_>, language: Language) -> fmt::Result {
        let say = |text: &str| translate(language, text).into_owned();
        let labelled = |f: &mut Formatter<'_>, label: &str, text: &str| {
            let (label, width) = (say(label), if language == Language::En { 6 } else { 8 });
            writeln!(f, "   {label}{:1$} {text}", "", width - label.width().min(width))
        };
        let (expected, actual) = (&self.difference.expected, &self.difference.actual);
        writeln!(f, "{}", say(&self.title()))?;
        for ((side, value), shown) in [("COBOL", expected), ("Java", actual)].into_iter().zip(self.values(language)) {
            let bytes = (expected.shown == actual.shown).then(|| format!("  ({} {})", say("bytes"), value.hex));
            labelled(f, side, &(shown + &bytes.unwrap_or_default()))?;
        }
        self.diverging().iter().try_for_each(|step| labelled(f, "Step", &say(step)))?;
        self.java_source
            .iter()
            .try_for_each(|at| labelled(f, "Thrown", &format!("{}:{}  {}", at.file, at.line, at.text)))?;
        for (label, text) in [("Cause", &self.mistake), ("Fix", &self.fix), ("Hint", &self.hint), ("Keys", &self.needs)]
        {
            text.iter().try_for_each(|text| labelled(f, label, &say(text)))?;
        }
        let list = |texts: &[String]| Vec::from_iter(texts.iter().map(|text| say(text))).join(", ");
        if !self.also_differs.is_empty() {
            labelled(f, "Also", &list(&self.also_differs))?;
        }
        for (index, StatementRow { location: at, values, .. }) in self.statements.iter().enumerate() {
            labelled(f, if index == 0 { "Source" } else { "" }, &format!("{}:{}  {}", at.file, at.line, at.text))?;
            if !values.is_empty() {
                labelled(f, "", &format!("    {}", list(values)))?;
            }
        }
        self.id.iter().try_for_each(|id| labelled(f, "Id", id))?;
        labelled(f, "Input", &format!("{} {}", say("scenario"), self.scenario))?;
        let fault = self.shown_by.fault.iter().map(|fault| say(&fault.to_string()));
        let records = self.input_fields.iter().flat_map(|excerpt| excerpt.lines(&say));
        fault.chain(records).try_for_each(|line| labelled(f, "", &line))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(f, Language::En)
    }
}
