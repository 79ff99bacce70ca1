//! Statements that choose what runs next.

use nom::Parser;
use nom::branch::alt;
use nom::combinator::opt;
use nom::multi::separated_list1;
use nom::sequence::{preceded, terminated};

use super::condition::{Implied, Tests, condition, disjunction};
use super::expression::{expression, identifier, literal, name, operand, procedure_name};
use super::input::{In, Parsed, choice, external_name, keyword, many0, many1};
use super::statement::block;
use crate::syntax::ast::{
    Argument, Condition, Expr, Logic, Loop, PerformBody, Procedures, Relation, Repeat, Statement, Test, Verb,
};

/// Of a GO TO. IBM's compiler takes 255.
const MAX_TARGETS: usize = 1000;

/// The verb, and the index of the token after its head.
type Compound<'a> = Parsed<'a, (Verb, usize)>;

/// IF, EVALUATE, PERFORM and SEARCH, which hold other statements.
pub fn compound(input: In) -> Parsed<Statement> {
    let parser = match input.text() {
        "IF" => if_statement,
        "EVALUATE" => evaluate,
        "PERFORM" => perform,
        _ => search,
    };
    let (rest, (verb, head_end)) = parser(input.skip(1))?;
    Ok((rest, Statement { verb, head: input.at..head_end, phrases: Vec::new() }))
}

fn if_statement(input: In) -> Compound {
    let (head, condition) = condition(input)?;
    let (rest, (then, otherwise)) = (block, opt(preceded(keyword("ELSE"), block))).parse(head.optional("THEN"))?;
    let verb = Verb::If { condition, then, otherwise: otherwise.unwrap_or_default() };
    Ok((rest.optional("END-IF"), (verb, head.at)))
}

enum Subject {
    Truth(bool),
    Condition(Tests),
    Value(Expr),
}

fn truth(input: In) -> Parsed<bool> {
    choice("TRUE|FALSE").map(|word| word == "TRUE").parse(input)
}

fn evaluate(input: In) -> Compound {
    let subject = alt((
        truth.map(Subject::Truth),
        condition.map(|tested| Subject::Condition(tested.logic)),
        expression.map(Subject::Value),
    ));
    let (head, subjects) = separated_list1(keyword("ALSO"), subject).parse(input)?;
    let mut arms = Vec::new();
    let mut rest = head;
    while rest.sees("WHEN") && !rest.sees("WHEN OTHER") {
        let start = rest.at + 1;
        let (after, stacked) = many1(preceded(keyword("WHEN"), |input| objects(input, &subjects))).parse(rest)?;
        let (after_body, body) = block(after)?;
        arms.push((Condition { logic: Logic::any(stacked), tokens: start..after.at }, body));
        rest = after_body;
    }
    let (rest, other) = opt(preceded(keyword("WHEN OTHER"), block)).parse(rest)?;
    let verb = Verb::Evaluate { subjects: input.at..head.at, arms, other: other.unwrap_or_default() };
    Ok((rest.optional("END-EVALUATE"), (verb, head.at)))
}

/// The objects of one WHEN, as a condition.
fn objects<'a>(mut input: In<'a>, subjects: &[Subject]) -> Parsed<'a, Tests> {
    let mut parts = Vec::new();
    for (index, subject) in subjects.iter().enumerate() {
        if index > 0 {
            (input, ()) = keyword("ALSO")(input)?;
        }
        if let Some(rest) = input.after("ANY") {
            input = rest;
            continue;
        }
        let (rest, part) = match (subject, truth(input)) {
            (Subject::Truth(wanted), Ok((rest, given))) => (rest, Logic::And(Vec::new()).negated_if(*wanted != given)),
            (Subject::Truth(wanted), Err(_)) => condition.map(|given| given.logic.negated_if(!wanted)).parse(input)?,
            (Subject::Condition(logic), given) => {
                given.map(|(rest, given)| (rest, logic.clone().negated_if(!given)))?
            }
            (Subject::Value(value), _) => value_object(input, value)?,
        };
        parts.push(part);
        input = rest;
    }
    Ok((input, Logic::all(parts)))
}

fn value_object<'a>(input: In<'a>, subject: &Expr) -> Parsed<'a, Tests> {
    let (after_not, negated) = input.flag("NOT");
    let Ok((rest, (low, (), high))) = (expression, keyword("THRU|THROUGH"), expression).parse(after_not) else {
        return disjunction(input, &mut Implied::from_subject(subject));
    };
    let bound = |relation, limit| Logic::from(Test::Compare(subject.clone(), relation, limit));
    let within = Logic::And(vec![bound(Relation::GreaterOrEqual, low), bound(Relation::LessOrEqual, high)]);
    Ok((rest, within.negated_if(negated)))
}

pub fn procedures(input: In) -> Parsed<Procedures> {
    (procedure_name, opt(preceded(keyword("THRU|THROUGH"), procedure_name))).parse(input)
}

fn perform(input: In) -> Compound {
    let counted = terminated(operand, keyword("TIMES")).parse(input).is_ok();
    let (input, named) = if counted { (input, None) } else { opt(procedures).parse(input)? };
    let (head, repeat) = repeat(input)?;
    let (rest, body) = match named {
        Some(procedures) => (head, PerformBody::Procedures(procedures)),
        None => terminated(block, keyword("END-PERFORM")).map(PerformBody::Inline).parse(head)?,
    };
    Ok((rest, (Verb::Perform { body, repeat }, head.at)))
}

fn repeat(input: In) -> Parsed<Repeat> {
    let (input, test) = opt(preceded(keyword("[WITH] TEST"), choice("BEFORE|AFTER"))).parse(input)?;
    let until = || preceded(keyword("UNTIL"), condition);
    let step = opt(preceded(keyword("BY"), operand)).map(|step| step.unwrap_or(Expr::integer(1)));
    let varying = (identifier, keyword("FROM"), operand, step, until())
        .map(|(variable, _, from, by, until)| Loop { varying: Some((variable, from, by)), until });
    let (rest, loops) = match input.text() {
        "UNTIL" => until().map(|until| vec![Loop { varying: None, until }]).parse(input)?,
        "VARYING" => separated_list1(keyword("AFTER"), varying).parse(input.skip(1))?,
        _ => {
            return opt(terminated(operand, keyword("TIMES")))
                .map(|count| count.map_or(Repeat::Once, Repeat::Times))
                .parse(input);
        }
    };
    Ok((rest, Repeat::Until { test_after: test == Some("AFTER"), loops }))
}

fn search(input: In) -> Compound {
    let (input, binary) = input.flag("ALL");
    let (head, (table, varying)) = (name, opt(preceded(keyword("VARYING"), identifier))).parse(input)?;
    let (mut rest, (at_end, mut arms)) =
        (opt(preceded(keyword("[AT] END"), block)), preceded(keyword("WHEN"), (condition, block)).map(|arm| vec![arm]))
            .parse(head)?;
    if !binary {
        let (after, more) = many0(preceded(keyword("WHEN"), (condition, block))).parse(rest)?;
        arms.extend(more);
        rest = after;
    }
    if arms.iter().map(|(_, body)| body).chain(&at_end).any(Vec::is_empty) {
        return rest.expected("a statement");
    }
    Ok((rest.optional("END-SEARCH"), (Verb::Search { table, binary, varying, at_end, arms }, head.at)))
}

pub fn call(input: In) -> Parsed<Verb> {
    let argument = alt((keyword("OMITTED").map(|()| None), operand.map(Some)));
    let listed = many1((opt(preceded(keyword("[BY]"), choice("REFERENCE|CONTENT|VALUE"))), argument));
    let returning = opt(preceded(keyword("RETURNING|GIVING [INTO]"), identifier));
    let (rest, (program, listed, returning)) =
        (operand, opt(preceded(keyword("USING"), listed)), returning).parse(input)?;
    let mut by_reference = true;
    let arguments = listed.into_iter().flatten().map(|(mode, value)| {
        by_reference = mode.map_or(by_reference, |mode| mode == "REFERENCE");
        Argument { value, by_reference }
    });
    Ok((rest, Verb::Call { program, arguments: arguments.collect(), returning }))
}

/// The statements that leave or redirect, from their verb on.
pub fn jump(input: In) -> Parsed<Verb> {
    let rest = input.skip(1);
    let simple = |pattern: &'static str, verb| keyword(pattern)(rest).map(|(rest, ())| (rest, verb));
    match input.text() {
        "GO" => {
            let depending_on = opt(preceded(keyword("DEPENDING [ON]"), identifier));
            let (rest, (targets, depending_on)) = (many0(procedure_name), depending_on).parse(rest.optional("TO"))?;
            if targets.len() > MAX_TARGETS {
                return rest.expected("at most 1000 targets");
            }
            Ok((rest, Verb::GoTo { targets, depending_on }))
        }
        "ALTER" => {
            many1((procedure_name, preceded(keyword("TO [PROCEED] [TO]"), procedure_name))).map(Verb::Alter).parse(rest)
        }
        "CANCEL" => many1(operand).map(Verb::Cancel).parse(rest),
        "ENTRY" => {
            (external_name, super::parameters).map(|(name, parameters)| Verb::Entry { name, parameters }).parse(rest)
        }
        "NEXT" => simple("SENTENCE", Verb::NextSentence),
        "STOP" if !rest.sees("RUN") => literal
            .map(|shown| Verb::Display { values: vec![Expr::Literal(shown)], device: None, newline: true })
            .parse(rest),
        "STOP" => simple("RUN", Verb::StopRun),
        "READY" | "RESET" => simple("TRACE", Verb::Continue),
        "GOBACK" => Ok((rest, Verb::GoBack)),
        "CONTINUE" => Ok((rest, Verb::Continue)),
        "EXIT" => match rest.text() {
            "PROGRAM" => simple("PROGRAM", Verb::ExitProgram),
            "PARAGRAPH" => simple("PARAGRAPH", Verb::ExitParagraph),
            "SECTION" => simple("SECTION", Verb::ExitSection),
            "PERFORM" => simple("PERFORM [CYCLE]", Verb::ExitPerform { cycle: rest.sees("PERFORM CYCLE") }),
            _ => Ok((rest, Verb::Continue)),
        },
        _ => input.expected("a statement of COBOL-85"),
    }
}
