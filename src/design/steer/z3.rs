//! Z3 as a subprocess, for the goals that one input at a time does not reach.

use std::fmt::Write;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::numbers::{Assignment, Problem};
use crate::model::{Term, TermId};
use crate::runner::process::{Child, Reply};
use crate::runner::tools::Tool;

/// Z3's own count of work, which is the same from run to run. A unit takes longer in a large problem, which so gets fewer.
const WORK_LIMIT: usize = 150_000;
const SMALL_PROBLEM: usize = 20;
/// Z3 does not always heed its work limit.
const KILL_AFTER: Duration = Duration::from_secs(3);
const MAX_TERMS: usize = 400;
const END_MARK: &str = "done";

#[derive(Default)]
pub struct Z3 {
    child: Option<Child>,
    /// A query was killed by the clock, so another run may find more.
    pub was_killed: bool,
    pub queries: usize,
    /// The terms of the smallest large problem that it gave up on. The larger ones of a program go the same way.
    too_many_terms: Option<usize>,
}

impl Z3 {
    /// Absent when there is no solution, or none was found within the limit.
    pub fn solve(&mut self, problem: &Problem) -> Result<Option<Assignment>> {
        let terms = problem.nodes.len();
        if terms >= self.too_many_terms.unwrap_or(MAX_TERMS) || problem.free.is_empty() {
            return Ok(None);
        }
        let lines = self.ask(&query(problem))?;
        tracing::debug!(answer = lines.first(), terms, "asked Z3");
        if lines.first().is_none_or(|verdict| verdict.trim() == "unknown") && terms > 2 * SMALL_PROBLEM {
            self.too_many_terms = Some(terms);
        }
        let Some((_, values)) = lines.split_first().filter(|(verdict, _)| verdict.trim() == "sat") else {
            return Ok(None);
        };
        let value = |(index, line): (usize, &String)| {
            Some((problem.variable(index), line.replace(['(', ')', ' '], "").trim().parse().ok()?))
        };
        Ok(values.iter().take(problem.free.len()).enumerate().map(value).collect())
    }

    /// The lines of the answer; none if it does not come in time.
    fn ask(&mut self, query: &str) -> Result<Vec<String>> {
        let mut child = self.child.take().map_or_else(|| Tool::Z3.command()?.arg("-in").start(), Ok)?;
        self.queries += 1;
        child.send(query.as_bytes());
        let (deadline, mut lines) = (Instant::now() + KILL_AFTER, Vec::new());
        while let Reply::Line(line) = child.read_line(deadline)? {
            // SMT-LIB has `echo` keep the quotes, which Z3 does only in its compliant mode.
            if line.trim().trim_matches('"') == END_MARK {
                self.child = Some(child);
                return Ok(lines);
            }
            lines.push(line);
        }
        self.was_killed = true;
        Ok(Vec::new())
    }
}

fn number(value: i128) -> String {
    if value < 0 { format!("(- {})", value.unsigned_abs()) } else { value.to_string() }
}

fn query(problem: &Problem) -> String {
    let work = WORK_LIMIT * SMALL_PROBLEM / problem.nodes.len().max(SMALL_PROBLEM);
    // After a reset, an answer does not depend on the queries before it. SMT's `div` does not truncate as COBOL does.
    let mut text = format!(
        "(reset)(set-option :rlimit {work})\n\
         (define-fun cut ((a Int) (b Int)) Int (ite (>= a 0) (div a b) (- (div (- a) b))))\n"
    );
    let name = |id: TermId| match problem.nodes[id as usize] {
        Term::Constant(value) => number(value),
        _ => format!("t{id}"),
    };
    for (id, term) in problem.nodes.iter().enumerate() {
        let operands: Vec<_> = term.operands().map(name).collect();
        let definition = match (term, &operands[..]) {
            (Term::Input(variable), _) => {
                let (low, high) = (number(variable.format.min()), variable.format.max());
                let _ = writeln!(text, "(declare-const t{id} Int)(assert (<= {low} t{id} {high}))");
                continue;
            }
            (Term::Sum(..), [a, b]) => format!("(+ {a} {b})"),
            (Term::Difference(..), [a, b]) => format!("(- {a} {b})"),
            (Term::Product(..), [a, b]) => format!("(* {a} {b})"),
            (Term::Quotient(..), [a, b]) => format!("(cut {a} {b})"),
            (Term::Remainder(..), [a, b]) => format!("(- {a} (* {b} (cut {a} {b})))"),
            (Term::Rounded(..), [a, b]) => {
                format!("(cut (ite (>= {a} 0) (+ {a} (div {b} 2)) (- {a} (div {b} 2))) {b})")
            }
            (Term::Magnitude(_), [a]) => format!("(abs {a})"),
            _ => continue,
        };
        let _ = writeln!(text, "(define-fun t{id} () Int {definition})");
        // In SMT-LIB a quotient by zero is any number that the solver likes.
        if let (Term::Quotient(..) | Term::Remainder(..), [_, divisor]) = (term, &operands[..]) {
            let _ = writeln!(text, "(assert (distinct {divisor} 0))");
        }
    }
    for constraint in &problem.constraints {
        let term = name(constraint.term);
        let low = (constraint.low > i128::MIN).then(|| format!("(<= {} {term})", number(constraint.low)));
        let high = (constraint.high < i128::MAX).then(|| format!("(<= {term} {})", number(constraint.high)));
        let within = format!("(and true {} {})", low.unwrap_or_default(), high.unwrap_or_default());
        let _ = writeln!(text, "(assert {})", if constraint.excludes { format!("(not {within})") } else { within });
    }
    let values: String = problem.free.iter().map(|id| format!("(eval t{id} :completion true)")).collect();
    format!("{text}(check-sat){values}(echo \"{END_MARK}\")\n")
}

#[cfg(test)]
mod tests {
    use super::super::numbers::Constraint;
    use super::*;
    use crate::data::{NumberEncoding, NumberFormat};
    use crate::model::{Position, Terms, Variable};

    /// The operands that Z3 gives, if it finds the result to be within the range.
    fn solve(z3: &mut Z3, operation: fn(TermId, TermId) -> Term, given: [i128; 2], range: [i128; 2]) -> Vec<i128> {
        let (mut terms, mut goals) = (Terms::default(), Vec::new());
        let format = NumberFormat { digits: 18, scale: 0, signed: true, encoding: NumberEncoding::Packed };
        for (offset, value) in given.into_iter().enumerate() {
            let position = Position { dataset: 0, record: 0, offset };
            goals.push(Constraint::equal(terms.input(Variable { position, format, moves_date: false }, 1), value));
        }
        let result = terms.make(operation(goals[0].term, goals[1].term)).unwrap();
        goals.push(Constraint::between(result, range[0], range[1]));
        let mut found = z3.solve(&Problem::new(&terms, &goals, &[])).unwrap().unwrap_or_default();
        found.sort_by_key(|(variable, _)| variable.position);
        found.into_iter().map(|(_, value)| value).collect()
    }

    #[test]
    fn z3_divides_as_the_model_does_and_goes_on_after_a_problem_with_no_solution() {
        let mut z3 = Z3::default();
        for operation in [Term::Quotient, Term::Remainder, Term::Rounded] {
            for given in [[7, 2], [-7, 2], [7, -2], [-7, -2], [-999_999_999_999_999_995, 10]] {
                let right = operation(0, 1).evaluate(|id| given[id as usize]).unwrap();
                assert_eq!(solve(&mut z3, operation, given, [right, right]), given);
                assert!(solve(&mut z3, operation, given, [right + 1, i128::MAX]).is_empty());
            }
        }
        for operation in [Term::Quotient, Term::Remainder] {
            assert!(solve(&mut z3, operation, [7, 0], [i128::MIN, i128::MAX]).is_empty());
        }
        assert!(!z3.was_killed);
    }
}
