//! The ENVIRONMENT DIVISION.

use nom::Parser;
use nom::combinator::opt;
use nom::sequence::preceded;

use super::expression::{literal, name};
use super::input::{In, Parsed, choice, external_name, integer, keyword, many0, many1, word};
use crate::syntax::ast::{Access, Alphabet, Environment, Literal, Organization, Select};
use crate::syntax::{Diagnostic, Kind};

/// Reads up to the next division. Clauses that do not change what the program does are passed over.
pub fn environment<'a>(mut input: In<'a>, errors: &mut Vec<Diagnostic>) -> (In<'a>, Environment) {
    let mut environment = Environment::default();
    let mut in_special_names = false;
    while !super::at_program_boundary(input) && !input.sees("DATA|PROCEDURE DIVISION") {
        in_special_names =
            input.sees("SPECIAL-NAMES") || in_special_names && !input.sees("INPUT-OUTPUT|FILE-CONTROL|REPOSITORY");
        input = match clause(input, in_special_names, &mut environment) {
            Ok((rest, ())) => rest,
            Err(_) => {
                errors.push(input.diagnose("the ENVIRONMENT DIVISION"));
                input.skip_sentence()
            }
        };
    }
    let switch_conditions = environment.switch_conditions.iter().map(|(name, ..)| name.clone());
    input.context.condition_names.borrow_mut().extend(switch_conditions);
    input.context.class_names.borrow_mut().extend(environment.classes.iter().map(|(name, _)| name.clone()));
    (input, environment)
}

fn clause<'a>(input: In<'a>, in_special_names: bool, environment: &mut Environment) -> Parsed<'a, ()> {
    let rest = input.skip(1);
    let Environment { selects, classes, alphabets, same_record_areas, symbolic_characters, .. } = environment;
    match input.text() {
        "SELECT" => select.map(|select| selects.push(select)).parse(rest),
        "SEQUENCE" => (keyword("[IS]"), word).map(|(_, name)| environment.collating_sequence = Some(name)).parse(rest),
        "DECIMAL-POINT" => keyword("[IS] COMMA").map(|()| environment.decimal_point_is_comma = true).parse(rest),
        "CURRENCY" => preceded(keyword("[SIGN] [IS]"), characters)
            .map(|symbol| environment.currency = symbol.first().copied())
            .parse(rest),
        "CLASS" => (word, keyword("[IS]"), many1(character_range))
            .map(|(name, _, ranges)| classes.push((name, ranges.concat())))
            .parse(rest),
        "ALPHABET" => {
            (word, keyword("[IS]"), alphabet).map(|(name, _, order)| alphabets.push((name, order))).parse(rest)
        }
        "SYMBOLIC" => preceded(keyword("[CHARACTERS]"), many1((many1(word), keyword("[IS|ARE]"), many1(integer))))
            .map(|groups| {
                for (names, _, ordinals) in groups {
                    symbolic_characters.extend(names.into_iter().zip(ordinals.into_iter().map(ordinal_byte)));
                }
            })
            .parse(rest),
        "SAME" if rest.sees("RECORD") => preceded(
            keyword("RECORD [AREA] [FOR]"),
            many1(nom::combinator::verify(word, |name: &String| name != "SAME")),
        )
        .map(|files| same_record_areas.push(files))
        .parse(rest),
        _ if in_special_names && word(input).is_ok() && rest.sees("IS|ON|OFF") => device(input, environment),
        _ => Ok((rest, ())),
    }
}

fn device<'a>(input: In<'a>, environment: &mut Environment) -> Parsed<'a, ()> {
    let status = (choice("ON|OFF"), keyword("[STATUS] [IS]"), word);
    let (rest, (device, mnemonic, statuses)) =
        (word, opt(preceded(keyword("IS"), word)), many0(status)).parse(input)?;
    environment.mnemonics.extend(mnemonic.map(|mnemonic| (mnemonic, device.clone())));
    environment
        .switch_conditions
        .extend(statuses.into_iter().map(|(state, _, name)| (name, device.clone(), state == "ON")));
    Ok((rest, ()))
}

fn ordinal_byte(ordinal: usize) -> u8 {
    ordinal.wrapping_sub(1) as u8
}

fn characters(input: In) -> Parsed<Vec<u8>> {
    if let Ok((rest, ordinal)) = integer(input) {
        return Ok((rest, vec![ordinal_byte(ordinal)]));
    }
    let (rest, literal) = literal(input)?;
    let bytes = match literal {
        Literal::Text(bytes) => bytes,
        Literal::Space => vec![b' '],
        Literal::Zero => vec![b'0'],
        Literal::Quote => vec![b'"'],
        Literal::HighValue => vec![0xFF],
        Literal::LowValue => vec![0],
        _ => return input.expected("characters"),
    };
    Ok((rest, bytes))
}

fn character_range(input: In) -> Parsed<Vec<u8>> {
    let (rest, (first, last)) = (characters, opt(preceded(keyword("THRU|THROUGH"), characters))).parse(input)?;
    let members = match (first.as_slice(), last.as_deref()) {
        (&[from], Some(&[to])) if from <= to => (from..=to).collect(),
        (&[from], Some(&[to])) => (to..=from).rev().collect(),
        _ => first,
    };
    Ok((rest, members))
}

fn alphabet(input: In) -> Parsed<Alphabet> {
    match input.text() {
        "EBCDIC" => return Ok((input.skip(1), Alphabet::Ebcdic)),
        "NATIVE" | "STANDARD-1" | "STANDARD-2" | "ASCII" => return Ok((input.skip(1), Alphabet::Native)),
        _ => {}
    }
    let (rest, parts) = many1((character_range, many0(preceded(keyword("ALSO"), characters)))).parse(input)?;
    let groups = parts.into_iter().flat_map(|(members, equal)| match equal.is_empty() {
        true => members.into_iter().map(|member| vec![member]).collect(),
        false => vec![[members, equal.concat()].concat()],
    });
    Ok((rest, Alphabet::Listed(groups.collect())))
}

fn select(start: In) -> Parsed<Select> {
    let (input, optional) = start.flag("OPTIONAL");
    let (mut input, file_name) = word(input)?;
    let mut select = Select { name: file_name, span: start.span(), optional, ..Select::default() };
    while !matches!(input.text(), "." | "" | "SELECT") {
        if let Some(target) = input.after("ASSIGN [TO|USING] [EXTERNAL|DYNAMIC]") {
            let named_device = target
                .after("DISK|PRINTER [FROM]")
                .filter(|next| matches!(next.peek().map(|token| &token.kind), Some(Kind::Text(_))));
            let target = named_device.unwrap_or(target);
            (input, select.assign) = external_name(target)?;
            select.assign_is_literal = literal(target).is_ok();
            select.assign_token = target.at;
        } else if let Some(mode) = input.after("ACCESS [MODE] [IS]") {
            let (rest, mode) = choice("SEQUENTIAL|RANDOM|DYNAMIC")(mode)?;
            input = rest;
            select.access = match mode {
                "RANDOM" => Access::Random,
                "DYNAMIC" => Access::Dynamic,
                _ => Access::Sequential,
            };
        } else if let Some(key) = input.after("ALTERNATE [RECORD] [KEY] [IS]") {
            let (rest, key) = name(key)?;
            let (rest, duplicates) = rest.flag("[WITH] DUPLICATES");
            select.alternate_keys.push((key, duplicates));
            input = rest;
        } else if let Some(rest) = input.after("RECORD DELIMITER|SEQUENTIAL") {
            input = rest;
        } else if let Some(key) = input.after("RECORD [KEY] [IS]") {
            (input, select.record_key) = name.map(Some).parse(key)?;
        } else if let Some(field) = input.after("[FILE] STATUS [IS]") {
            (input, select.status) = name.map(Some).parse(field)?;
        } else if let Some(key) = input.after("RELATIVE [KEY] [IS]").filter(|&key| word(key).is_ok()) {
            (input, select.relative_key) = name.map(Some).parse(key)?;
        } else {
            select.organization = match input.text() {
                "LINE" => Organization::LineSequential,
                "INDEXED" => Organization::Indexed,
                "RELATIVE" => Organization::Relative,
                _ => select.organization,
            };
            input = input.skip(1);
        }
    }
    if select.assign.is_empty() { input.expected("ASSIGN TO") } else { Ok((input, select)) }
}
