//! STRING, UNSTRING and INSPECT, after their verb.

use nom::Parser;
use nom::branch::alt;
use nom::combinator::{not, opt};
use nom::multi::separated_list1;
use nom::sequence::{preceded, terminated};

use super::expression::{identifier, operand};
use super::input::{In, Parsed, choice, keyword, many0, many1};
use crate::syntax::ast::{Concatenation, Expr, Inspect, InspectMode, InspectRule, Receiver, Unstring, Verb};

fn field(input: In) -> Parsed<Expr> {
    identifier.map(Expr::Identifier).parse(input)
}

fn field_after<'a>(pattern: &'static str) -> impl Fn(In<'a>) -> Parsed<'a, Option<Expr>> {
    move |input| opt(preceded(keyword(pattern), field)).parse(input)
}

pub fn string(input: In) -> Parsed<Verb> {
    let delimiter = preceded(keyword("DELIMITED [BY]"), alt((keyword("SIZE").map(|()| None), operand.map(Some))));
    let (rest, (groups, (), target, pointer)) =
        (many1((many1(operand), opt(delimiter))), keyword("INTO"), field, field_after("[WITH] POINTER"))
            .parse(input)?;
    let parts = groups
        .into_iter()
        .flat_map(|(values, delimiter)| values.into_iter().map(move |value| (value, delimiter.clone().flatten())));
    Ok((rest, Verb::String(Concatenation { parts: parts.collect(), target, pointer })))
}

pub fn unstring(input: In) -> Parsed<Verb> {
    let delimiter = (opt(keyword("ALL")), operand).map(|(all, value)| (value, all.is_some()));
    let delimiters = opt(preceded(keyword("DELIMITED [BY]"), separated_list1(keyword("OR"), delimiter)));
    let receiver = (field, field_after("DELIMITER [IN]"), field_after("COUNT [IN]"))
        .map(|(target, delimiter, count)| Receiver { target, delimiter, count });
    (operand, delimiters, keyword("INTO"), many1(receiver), field_after("[WITH] POINTER"), field_after("TALLYING [IN]"))
        .map(|(source, delimiters, _, receivers, pointer, tally)| {
            Verb::Unstring(Box::new(Unstring {
                source,
                delimiters: delimiters.unwrap_or_default(),
                receivers,
                pointer,
                tally,
            }))
        })
        .parse(input)
}

pub fn inspect(input: In) -> Parsed<Verb> {
    let counted = (field, keyword("FOR")).flat_map(|(counter, ())| move |input| rules(input, Some(&counter)));
    let tallying = opt(preceded(keyword("TALLYING"), many1(counted)));
    let converting = (keyword("CONVERTING"), operand, keyword("TO"), operand)
        .flat_map(|(_, from, _, to)| {
            move |input| limits(input, InspectMode::Converting, Some(from.clone()), to.clone())
        })
        .map(|rule| vec![rule]);
    let replacing = opt(alt((preceded(keyword("REPLACING"), |input| rules(input, None)), converting)));
    let (rest, (target, tallying, replacing)) = (operand, tallying, replacing).parse(input)?;
    let (tallying, replacing) = (tallying.unwrap_or_default().concat(), replacing.unwrap_or_default());
    Ok((rest, Verb::Inspect(Inspect { target, tallying, replacing })))
}

/// The rules of one counter or, without one, of REPLACING.
fn rules<'a>(input: In<'a>, counter: Option<&Expr>) -> Parsed<'a, Vec<InspectRule<Expr>>> {
    let mut mode = None;
    let rule = |input: In<'a>| {
        let (input, written) = opt(choice("CHARACTERS|ALL|LEADING|TRAILING|FIRST")).parse(input)?;
        let current = match written.or(mode) {
            Some("LEADING") => InspectMode::Leading,
            Some("TRAILING") => InspectMode::Trailing,
            Some("FIRST") => InspectMode::First,
            Some(_) => InspectMode::All,
            None => return input.expected("CHARACTERS, ALL, LEADING or FIRST"),
        };
        mode = written.or(mode);
        let (input, pattern) = match written {
            Some("CHARACTERS") => (input, None),
            _ => terminated(operand, not(keyword("FOR"))).map(Some).parse(input)?,
        };
        let (input, result) = match counter {
            Some(counter) => (input, counter.clone()),
            None => preceded(keyword("BY"), operand).parse(input)?,
        };
        limits(input, current, pattern, result)
    };
    many1(rule).parse(input)
}

fn limits(input: In, mode: InspectMode, pattern: Option<Expr>, result: Expr) -> Parsed<InspectRule<Expr>> {
    let (rest, limits) = many0((choice("BEFORE|AFTER"), keyword("[INITIAL]"), operand)).parse(input)?;
    let limit = |side| limits.iter().find(|(written, ..)| *written == side).map(|(.., value)| value.clone());
    let before_leads = limits.first().is_some_and(|(written, ..)| *written == "BEFORE");
    Ok((rest, InspectRule { mode, pattern, result, before: limit("BEFORE"), after: limit("AFTER"), before_leads }))
}
