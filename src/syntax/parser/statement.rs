//! Sentences, blocks and phrases, and the statements that move and compute.

use nom::Parser;
use nom::branch::alt;
use nom::combinator::opt;
use nom::sequence::preceded;

use super::expression::{MAX_TERMS, combine, expression, identifier, operand};
use super::input::{In, Parsed, appended, choice, external_name, keyword, many0, many1, word};
use super::{control, files, text};
use crate::syntax::Kind;
use crate::syntax::ast::{Block, Exception, Expr, Identifier, Operator, Phrases, Statement, Verb};
use crate::syntax::reserved::is_verb;

/// Statements up to a period. What cannot be read stays as a statement that is not understood.
pub fn sentence(mut input: In) -> (In, Block) {
    let mut statements = Vec::new();
    while !matches!(input.text(), "." | "") && !input.sees("END PROGRAM") {
        let (rest, next) = statement(input);
        statements = appended(statements, next);
        input = rest;
    }
    (input.optional("."), statements)
}

/// Statements for as long as a verb follows.
pub fn block(mut input: In) -> Parsed<Block> {
    let mut statements = Vec::new();
    while is_verb(input.text()) {
        let (rest, next) = input.nested(|input| Ok(statement(input)))?;
        statements = appended(statements, next);
        input = rest;
    }
    Ok((input, statements))
}

fn statement(input: In) -> (In, Statement) {
    understood(input).unwrap_or_else(|_| {
        let verb = Verb::NotUnderstood(input.diagnose("a statement"));
        let rest = input.skip(1).skip_until(ends_statement);
        (
            rest.optional(&format!("END-{}", input.text())),
            Statement { verb, head: input.at..rest.at, phrases: Vec::new() },
        )
    })
}

fn ends_statement(input: In) -> bool {
    let is_terminator =
        input.text().starts_with("END-") && input.peek().is_some_and(|token| token.kind == Kind::Reserved);
    input.peek().is_none() || is_terminator || is_verb(input.text()) || matches!(input.text(), "." | "ELSE" | "WHEN")
}

type VerbParser = fn(In) -> Parsed<Verb>;

fn understood(input: In) -> Parsed<Statement> {
    use Exception::*;
    let after_verb = input.skip(1);
    let (parser, exceptions): (VerbParser, &[Exception]) = match input.text() {
        "IF" | "EVALUATE" | "PERFORM" | "SEARCH" => return control::compound(input),
        "MOVE" => (move_statement, &[]),
        "ADD" => (|input| add_or_subtract(input, Operator::Add, "TO"), &[SizeError]),
        "SUBTRACT" => (|input| add_or_subtract(input, Operator::Subtract, "FROM"), &[SizeError]),
        "MULTIPLY" => (multiply, &[SizeError]),
        "DIVIDE" => (divide, &[SizeError]),
        "COMPUTE" => (compute, &[SizeError]),
        "INITIALIZE" => (initialize, &[]),
        "SET" => (set, &[]),
        "STRING" => (text::string, &[Overflow]),
        "UNSTRING" => (text::unstring, &[Overflow]),
        "INSPECT" => (text::inspect, &[]),
        "DISPLAY" => (files::display, &[]),
        "ACCEPT" => (files::accept, &[]),
        "OPEN" => (files::open, &[]),
        "CLOSE" => (files::close, &[]),
        "READ" => (files::read, &[AtEnd, InvalidKey]),
        "RETURN" => (files::read, &[AtEnd]),
        "WRITE" => (files::write, &[InvalidKey, EndOfPage]),
        "RELEASE" => (files::write, &[]),
        "REWRITE" => (files::rewrite, &[InvalidKey]),
        "DELETE" => (files::delete, &[InvalidKey]),
        "START" => (files::start, &[InvalidKey]),
        "SORT" | "MERGE" => (files::sort, &[]),
        "CALL" => (control::call, &[CallFailed]),
        "EXEC" => (exec, &[]),
        _ => return control::jump(input).and_then(|(rest, verb)| complete(input, rest, verb, &[])),
    };
    let (rest, verb) = parser(after_verb)?;
    complete(input, rest, verb, exceptions)
}

/// Adds the conditional phrases and the END word.
fn complete<'a>(start: In<'a>, mut input: In<'a>, verb: Verb, exceptions: &[Exception]) -> Parsed<'a, Statement> {
    let head = start.at..input.at;
    let mut phrases: Vec<Phrases> = Vec::new();
    while !exceptions.is_empty() {
        let (words, negated) = input.flag("NOT");
        let taken = |kind| {
            phrases.iter().any(|have| have.kind == kind && if negated { &have.not_on } else { &have.on }.is_some())
        };
        let mut possible = exceptions.iter().filter(|&&kind| !taken(kind));
        let Some((kind, body)) = possible.find_map(|&kind| Some((kind, words.after(phrase_pattern(kind))?))) else {
            break;
        };
        let (rest, statements) = block(body)?;
        if statements.is_empty() {
            return body.expected("a statement");
        }
        if phrases.last().is_none_or(|last| last.kind != kind) {
            phrases.push(Phrases { kind, on: None, not_on: None });
        }
        if let Some(pair) = phrases.last_mut() {
            *if negated { &mut pair.not_on } else { &mut pair.on } = Some(statements);
        }
        input = rest;
    }
    if input.text().strip_prefix("END-") == Some(start.text()) {
        input = input.skip(1);
    } else if !ends_statement(input) && !input.sees("NOT|AT|END|ON|SIZE|INVALID|OVERFLOW|EXCEPTION|EOP") {
        return input.expected("the end of the statement");
    }
    Ok((input, Statement { verb, head, phrases }))
}

fn phrase_pattern(kind: Exception) -> &'static str {
    match kind {
        Exception::SizeError => "[ON] SIZE ERROR",
        Exception::Overflow => "[ON] OVERFLOW",
        Exception::AtEnd => "[AT] END",
        Exception::InvalidKey => "INVALID [KEY]",
        Exception::EndOfPage => "[AT] END-OF-PAGE|EOP",
        Exception::CallFailed => "[ON] EXCEPTION|OVERFLOW",
    }
}

fn exec(input: In) -> Parsed<Verb> {
    let (body, language) = external_name(input)?;
    let end = body.skip_until(|at| at.text() == "END-EXEC");
    Ok((end, Verb::Exec(language, body.at..end.at)))
}

fn corresponding<'a>(input: In<'a>, operator: Option<Operator>, joint: &'static str) -> Parsed<'a, Verb> {
    (keyword("CORR|CORRESPONDING"), identifier, keyword(joint), receiver)
        .map(|(_, source, _, (target, rounded))| Verb::Corresponding { operator, source, target, rounded })
        .parse(input)
}

fn move_statement(input: In) -> Parsed<Verb> {
    let plain = (operand, keyword("TO"), many1(identifier)).map(|(source, _, targets)| Verb::Move { source, targets });
    alt((plain, |input| corresponding(input, None, "TO"))).parse(input)
}

fn receiver(input: In) -> Parsed<(Identifier, bool)> {
    (identifier, opt(keyword("ROUNDED")).map(|rounded| rounded.is_some())).parse(input)
}

/// `... GIVING receivers` with `giving(other)` as the value, or else receivers that are also operands.
fn giving_or_update<'a>(
    input: In<'a>,
    value: Expr,
    operator: Operator,
    giving: impl Fn(Expr, Expr) -> Expr,
) -> Parsed<'a, Verb> {
    let remainder = opt(preceded(keyword("REMAINDER"), identifier));
    if let Ok((rest, (other, (), targets, remainder))) =
        (operand, keyword("GIVING"), many1(receiver), remainder).parse(input)
    {
        return Ok((rest, Verb::Arithmetic { value: giving(value, other), operator: None, targets, remainder }));
    }
    let (rest, targets) = many1(receiver).parse(input)?;
    Ok((rest, Verb::Arithmetic { value, operator: Some(operator), targets, remainder: None }))
}

fn add_or_subtract<'a>(input: In<'a>, operator: Operator, joint: &'static str) -> Parsed<'a, Verb> {
    if input.sees("CORR|CORRESPONDING") {
        return corresponding(input, Some(operator), joint);
    }
    let (mut input, mut value) = operand(input)?;
    for _ in 0..MAX_TERMS {
        let Ok((rest, next)) = operand(input) else { break };
        (input, value) = (rest, combine(value, Operator::Add, next));
    }
    if let Some(rest) = input.after("GIVING") {
        let (rest, targets) = many1(receiver).parse(rest)?;
        return Ok((rest, Verb::Arithmetic { value, operator: None, targets, remainder: None }));
    }
    giving_or_update(keyword(joint)(input)?.0, value, operator, |sum, other| combine(other, operator, sum))
}

fn multiply(input: In) -> Parsed<Verb> {
    let (input, (value, ())) = (operand, keyword("BY")).parse(input)?;
    giving_or_update(input, value, Operator::Multiply, |first, second| combine(first, Operator::Multiply, second))
}

fn divide(input: In) -> Parsed<Verb> {
    let (input, (value, joint)) = (operand, choice("INTO|BY")).parse(input)?;
    giving_or_update(input, value, Operator::Divide, |first, second| match joint {
        "BY" => combine(first, Operator::Divide, second),
        _ => combine(second, Operator::Divide, first),
    })
}

fn compute(input: In) -> Parsed<Verb> {
    (many1(receiver), keyword("=|EQUAL"), expression)
        .map(|(targets, _, value)| Verb::Arithmetic { value, operator: None, targets, remainder: None })
        .parse(input)
}

fn initialize(input: In) -> Parsed<Verb> {
    let category = choice("ALPHABETIC|ALPHANUMERIC|ALPHANUMERIC-EDITED|NUMERIC|NUMERIC-EDITED|NATIONAL");
    let rule = (category.map(str::to_owned), preceded(keyword("[DATA] BY"), operand));
    (many1(identifier), opt(keyword("[WITH] FILLER")), opt(preceded(keyword("[THEN] REPLACING"), many0(rule))))
        .map(|(targets, filler, replacing)| Verb::Initialize {
            targets,
            with_filler: filler.is_some(),
            replacing: replacing.unwrap_or_default(),
        })
        .parse(input)
}

fn set(input: In) -> Parsed<Verb> {
    let condition = (many1(identifier), keyword("TO"), choice("TRUE|FALSE"))
        .map(|(targets, _, value)| Verb::SetCondition { targets, value: value == "TRUE" });
    let switches = many1((many1(word), keyword("TO"), choice("ON|OFF"))).map(|groups| {
        let each =
            groups.into_iter().flat_map(|(names, _, state)| names.into_iter().map(move |name| (name, state == "ON")));
        Verb::SetSwitches(each.collect())
    });
    let to = (many1(operand), keyword("TO"), expression).map(|(targets, _, value)| Verb::SetTo { targets, value });
    let step = (many1(receiver), choice("UP|DOWN"), keyword("BY"), expression).map(|(targets, direction, _, value)| {
        let operator = Some(if direction == "UP" { Operator::Add } else { Operator::Subtract });
        Verb::Arithmetic { value, operator, targets, remainder: None }
    });
    alt((condition, switches, step, to)).parse(input)
}
