//! Names, literals, identifiers and arithmetic expressions.

use nom::Parser;
use nom::combinator::opt;
use nom::sequence::{delimited, preceded};

use super::input::{In, Parsed, external_name, keyword, many0, many1, word};
use crate::syntax::Kind;
use crate::syntax::ast::{Expr, Identifier, Literal, Name, Operator, Slice};

/// Keeps a long sum from overflowing the stack of those who walk the tree.
pub const MAX_TERMS: usize = 1000;

pub fn name(input: In) -> Parsed<Name> {
    qualified(input, word)
}

/// Paragraph and section names may be all digits.
pub fn procedure_name(input: In) -> Parsed<Name> {
    qualified(input, procedure_word)
}

pub fn procedure_word(input: In) -> Parsed<String> {
    match input.peek() {
        Some(token) if token.kind == Kind::Number => Ok((input.skip(1), token.text.clone())),
        _ => word(input),
    }
}

fn qualified<'a>(input: In<'a>, part: fn(In) -> Parsed<String>) -> Parsed<'a, Name> {
    let (mut rest, word) = part(input)?;
    let mut qualifiers = Vec::new();
    if matches!(rest.text(), "OF" | "IN") {
        (rest, qualifiers) = many0(preceded(keyword("OF|IN"), part)).parse(rest)?;
    }
    Ok((rest, Name { word, qualifiers, span: input.span() }))
}

pub fn literal(input: In) -> Parsed<Literal> {
    let Some(token) = input.peek() else { return input.expected("a value") };
    let mut rest = input.skip(1);
    let literal = match (&token.kind, token.text.as_str()) {
        (Kind::Number, text) => Literal::Number(text.to_owned()),
        (Kind::National(bytes), _) => Literal::National(bytes.clone()),
        (Kind::Text(bytes), _) => {
            let mut bytes = bytes.clone();
            while let Some(Kind::Text(more)) = rest.after("&").and_then(In::peek).map(|token| &token.kind) {
                bytes.extend(more);
                rest = rest.skip(2);
            }
            Literal::Text(bytes)
        }
        (_, "ZERO" | "ZEROS" | "ZEROES") => Literal::Zero,
        (_, "SPACE" | "SPACES") => Literal::Space,
        (_, "HIGH-VALUE" | "HIGH-VALUES") => Literal::HighValue,
        (_, "LOW-VALUE" | "LOW-VALUES") => Literal::LowValue,
        (_, "QUOTE" | "QUOTES") => Literal::Quote,
        (_, "NULL" | "NULLS") => Literal::Null,
        (_, "WHEN-COMPILED") => Literal::Text(crate::syntax::WHEN_COMPILED_REGISTER.into()),
        (_, "ALL") => {
            let repeated = |literal| match literal {
                Literal::Text(bytes) | Literal::National(bytes) => Literal::All(bytes),
                Literal::Number(digits) => Literal::All(digits.into_bytes()),
                figurative => figurative,
            };
            return rest.nested(literal).map(|(rest, literal)| (rest, repeated(literal)));
        }
        _ => return input.expected("a value"),
    };
    Ok((rest, literal))
}

pub fn identifier(input: In) -> Parsed<Identifier> {
    let (input, name) = name(input)?;
    with_parentheses(input, name)
}

fn with_parentheses(input: In, name: Name) -> Parsed<Identifier> {
    if input.adjoining() != "(" {
        return Ok((input, name.into()));
    }
    let every_element = keyword("ALL )");
    let subscript = |input| match every_element(input) {
        Ok(_) => Ok((input.skip(1), Expr::Literal(Literal::All(Vec::new())))),
        Err(_) => subscript(input),
    };
    let subscripts = delimited(keyword("("), many1(subscript), keyword(")"));
    let slice = (keyword("("), expression, keyword(":"), opt(expression), keyword(")"))
        .map(|(_, start, _, length, _)| Box::new(Slice { start, length }));
    // The colon decides at once, so that nested parentheses are not parsed twice.
    let subscripts = nom::combinator::cond(!opens_slice(input), opt(subscripts));
    let (rest, (subscripts, slice)) = (subscripts, opt(slice)).parse(input)?;
    Ok((rest, Identifier { name, subscripts: subscripts.flatten().unwrap_or_default(), slice }))
}

fn opens_slice(input: In) -> bool {
    let mut depth = 0;
    for token in input.rest() {
        match token.text.as_str() {
            "(" => depth += 1,
            ")" if depth == 1 => break,
            ")" => depth -= 1,
            ":" if depth == 1 => return true,
            "." => break,
            _ => {}
        }
    }
    false
}

/// A subscript or a function's argument. TRIM's direction is passed as text.
fn subscript(input: In) -> Parsed<Expr> {
    match input.text() {
        side @ ("LEADING" | "TRAILING") => Ok((input.skip(1), Expr::Literal(Literal::Text(side.into())))),
        _ => expression(input),
    }
}

/// One operand, without arithmetic.
pub fn operand(input: In) -> Parsed<Expr> {
    match input.text() {
        "FUNCTION" => {
            let (rest, word) = external_name(input.skip(1))?;
            let (rest, call) = with_parentheses(rest, Name { word, qualifiers: Vec::new(), span: input.span() })?;
            Ok((rest, Expr::Function(call)))
        }
        "LENGTH" => preceded(keyword("LENGTH [OF]"), identifier).map(Expr::LengthOf).parse(input),
        "ADDRESS" => preceded(keyword("ADDRESS [OF]"), identifier).map(Expr::AddressOf).parse(input),
        _ if input.peek().is_some_and(|token| token.kind == Kind::Word) => {
            identifier(input).map(|(rest, identifier)| (rest, Expr::Identifier(identifier)))
        }
        _ => literal(input).map(|(rest, literal)| (rest, Expr::Literal(literal))),
    }
}

pub fn expression(input: In) -> Parsed<Expr> {
    input.nested(|input| binary(input, 0))
}

pub fn combine(left: Expr, operator: Operator, right: Expr) -> Expr {
    Expr::Binary(Box::new(left), operator, Box::new(right))
}

fn binary(input: In, least_precedence: u8) -> Parsed<Expr> {
    let (mut input, mut left) = unary(input)?;
    for _ in 0..MAX_TERMS {
        let (operator, precedence) = match input.adjoining() {
            "+" => (Operator::Add, 0),
            "-" => (Operator::Subtract, 0),
            "*" => (Operator::Multiply, 1),
            "/" => (Operator::Divide, 1),
            "**" => (Operator::Power, 2),
            _ => return Ok((input, left)),
        };
        if precedence < least_precedence {
            return Ok((input, left));
        }
        let (rest, right) = binary(input.skip(1), precedence + 1)?;
        (input, left) = (rest, combine(left, operator, right));
    }
    input.expected("at most 1000 terms")
}

fn unary(input: In) -> Parsed<Expr> {
    match input.text() {
        "+" => input.skip(1).nested(unary),
        "-" => input.skip(1).nested(unary).map(|(rest, inner)| (rest, Expr::Negate(Box::new(inner)))),
        "(" => delimited(keyword("("), expression, keyword(")")).parse(input),
        _ => operand(input),
    }
}
