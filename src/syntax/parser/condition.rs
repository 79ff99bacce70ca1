//! Conditions, with abbreviations written out.

use std::rc::Rc;
use std::sync::Arc;

use super::expression::{expression, identifier};
use super::input::{In, Parsed, keyword};
use crate::syntax::ast::{Condition, Expr, Literal, Logic, Relation, Test};

pub type Tests = Logic<Arc<Test>>;

/// The subject and relation that an abbreviated condition leaves out.
#[derive(Clone, Default)]
pub struct Implied {
    subject: Option<Rc<Expr>>,
    relation: Option<Relation>,
}

impl Implied {
    /// For a WHEN that starts with a relation, or is only a value.
    pub fn from_subject(subject: &Expr) -> Self {
        Self { subject: Some(subject.clone().into()), relation: Some(Relation::Equal) }
    }
}

pub fn condition(input: In) -> Parsed<Condition> {
    let (rest, logic) = disjunction(input, &mut Implied::default())?;
    Ok((rest, Condition { logic, tokens: input.at..rest.at }))
}

pub fn disjunction<'a>(input: In<'a>, implied: &mut Implied) -> Parsed<'a, Tests> {
    joined(input, implied, "OR", Logic::Or, |input, implied| joined(input, implied, "AND", Logic::And, negation))
}

fn joined<'a>(
    input: In<'a>,
    implied: &mut Implied,
    joint: &str,
    join: fn(Vec<Tests>) -> Tests,
    part: impl Fn(In<'a>, &mut Implied) -> Parsed<'a, Tests>,
) -> Parsed<'a, Tests> {
    let (mut input, first) = part(input, implied)?;
    if input.text() != joint {
        return Ok((input, first));
    }
    let mut parts = vec![first];
    while input.text() == joint {
        let (rest, next) = part(input.skip(1), implied)?;
        parts.push(next);
        input = rest;
    }
    Ok((input, join(parts)))
}

fn negation<'a>(input: In<'a>, implied: &mut Implied) -> Parsed<'a, Tests> {
    // NOT before a relation belongs to that relation.
    if let Some(subject) = implied.subject.clone()
        && let Ok(tested) = predicate(input, &subject, implied)
    {
        return Ok(tested);
    }
    if let Some(rest) = input.after("NOT") {
        return rest.nested(|rest| negation(rest, implied)).map(|(rest, inner)| (rest, inner.negated_if(true)));
    }
    if input.context.condition_names.borrow().contains(input.text())
        && let Ok((rest, name)) = identifier(input)
        && relation(rest).is_err()
    {
        return Ok((rest, Logic::from(Test::Named(name))));
    }
    if input.text() == "(" && encloses_condition(input) {
        return group(input, implied);
    }
    let (rest, value) = expression(input)?;
    let value = Rc::new(value);
    predicate(rest, &value, implied).or_else(|error| match implied {
        Implied { subject: Some(subject), relation: Some(relation) } => {
            Ok((rest, Logic::from(Test::Compare(Expr::clone(subject), *relation, Rc::unwrap_or_clone(value)))))
        }
        _ => Err(error),
    })
}

fn group<'a>(input: In<'a>, implied: &mut Implied) -> Parsed<'a, Tests> {
    let (rest, inner) = input.skip(1).nested(|input| disjunction(input, implied))?;
    keyword(")")(rest).map(|(rest, ())| (rest, inner))
}

/// Whether the parenthesis that opens here holds a condition, and not just arithmetic.
fn encloses_condition(input: In) -> bool {
    let mut depth = 0;
    let mut at = input;
    while at.peek().is_some() && at.text() != "." {
        depth += i32::from(at.text() == "(") - i32::from(at.text() == ")");
        if depth == 0 {
            break;
        }
        let is_sign_test =
            at.sees("ZERO|ZEROS|ZEROES") && !input.context.tokens[at.at - 1].text.ends_with(['(', '+', '-', '*', '/']);
        if at.sees("AND|OR|NOT|IS|POSITIVE|NEGATIVE|=|<|>|<=|>=|<>|EQUAL|EQUALS|LESS|GREATER")
            || is_sign_test
            || is_class(at)
            || input.context.condition_names.borrow().contains(at.text())
        {
            return true;
        }
        at = at.skip(1);
    }
    false
}

fn is_class(input: In) -> bool {
    input.sees("NUMERIC|ALPHABETIC|ALPHABETIC-LOWER|ALPHABETIC-UPPER|DBCS|KANJI")
        || input.context.class_names.borrow().contains(input.text())
}

/// What follows the subject: a relation with its object, a class or a sign.
fn predicate<'a>(input: In<'a>, subject: &Rc<Expr>, implied: &mut Implied) -> Parsed<'a, Tests> {
    if let Ok((rest, relation)) = relation(input) {
        *implied = Implied { subject: Some(subject.clone()), relation: Some(relation) };
        if rest.text() == "(" && encloses_condition(rest) {
            return group(rest, implied);
        }
        let (rest, object) = expression(rest)?;
        return Ok((rest, Logic::from(Test::Compare(Expr::clone(subject), relation, object))));
    }
    let (word, negated) = input.optional("IS").flag("NOT");
    // In `A = 1 OR ZERO`, ZERO is an object and not a sign.
    let is_abbreviated = input.at > 0
        && matches!(input.context.tokens[input.at - 1].text.as_str(), "AND" | "OR" | "NOT" | "(" | "WHEN" | "ALSO");
    let sign = match word.text() {
        "POSITIVE" => Relation::Greater,
        "NEGATIVE" => Relation::Less,
        "ZERO" | "ZEROS" | "ZEROES" if !is_abbreviated => Relation::Equal,
        class if is_class(word) => {
            return Ok((
                word.skip(1),
                Logic::from(Test::Class(Expr::clone(subject), class.to_owned())).negated_if(negated),
            ));
        }
        _ => return word.expected("a comparison"),
    };
    let sign = if negated { sign.negated() } else { sign };
    Ok((word.skip(1), Logic::from(Test::Compare(Expr::clone(subject), sign, Expr::Literal(Literal::Zero)))))
}

pub fn relation(input: In) -> Parsed<Relation> {
    let (word, negated) = input.optional("IS").flag("NOT");
    let ordering = |strict, loose| match word.skip(1).optional("THAN").flag("OR =|EQUAL [TO]") {
        (rest, true) => (rest, loose),
        (rest, false) => (rest, strict),
    };
    let (rest, relation) = match word.text() {
        "=" | "EQUAL" | "EQUALS" => (word.skip(1).optional("TO"), Relation::Equal),
        ">" | "GREATER" => ordering(Relation::Greater, Relation::GreaterOrEqual),
        "<" | "LESS" => ordering(Relation::Less, Relation::LessOrEqual),
        ">=" => (word.skip(1), Relation::GreaterOrEqual),
        "<=" => (word.skip(1), Relation::LessOrEqual),
        "<>" => (word.skip(1), Relation::NotEqual),
        _ => return word.expected("a comparison"),
    };
    Ok((rest, if negated { relation.negated() } else { relation }))
}
