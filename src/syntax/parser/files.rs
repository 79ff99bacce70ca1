//! Input and output statements, after their verb.

use nom::Parser;
use nom::branch::alt;
use nom::combinator::opt;
use nom::sequence::{preceded, terminated};

use super::condition::relation;
use super::control::procedures;
use super::entry::sort_keys;
use super::expression::{identifier, name, operand};
use super::input::{In, Parsed, choice, keyword, many1, word};
use crate::syntax::ast::{Advancing, Closing, OpenMode, SortSide, Verb};

pub fn display(input: In) -> Parsed<Verb> {
    (many1(operand), opt(preceded(keyword("UPON"), word)), opt(keyword("[WITH] NO ADVANCING")))
        .map(|(values, device, same_line)| Verb::Display { values, device, newline: same_line.is_none() })
        .parse(input)
}

pub fn accept(input: In) -> Parsed<Verb> {
    let source = (word, opt(choice("YYYYMMDD|YYYYDDD"))).map(|(from, form)| match form {
        Some(form) => format!("{from} {form}"),
        None => from,
    });
    (identifier, opt(preceded(keyword("FROM"), source)))
        .map(|(target, from)| Verb::Accept { target, from })
        .parse(input)
}

pub fn open_mode(input: In) -> Parsed<OpenMode> {
    let mode = match input.text() {
        "INPUT" => OpenMode::Input,
        "OUTPUT" => OpenMode::Output,
        "I-O" => OpenMode::InputOutput,
        "EXTEND" => OpenMode::Extend,
        _ => return input.expected("INPUT, OUTPUT, I-O or EXTEND"),
    };
    Ok((input.skip(1), mode))
}

pub fn open(input: In) -> Parsed<Verb> {
    let file = terminated(name, opt(keyword("[WITH] NO REWIND")));
    let (rest, groups) = many1((open_mode, many1(file))).parse(input)?;
    let files = groups.into_iter().flat_map(|(mode, files)| files.into_iter().map(move |file| (mode, file)));
    Ok((rest, Verb::Open(files.collect())))
}

pub fn close(input: In) -> Parsed<Verb> {
    let closing = alt((
        keyword("REEL|UNIT [FOR|WITH] [REMOVAL|NO] [REWIND]").map(|()| Closing::Reel),
        keyword("[WITH] LOCK").map(|()| Closing::WithLock),
        opt(keyword("[WITH] NO REWIND")).map(|_| Closing::Normal),
    ));
    many1((name, closing)).map(Verb::Close).parse(input)
}

pub fn read(input: In) -> Parsed<Verb> {
    let (input, file) = name(input)?;
    let (input, next) = if input.sees("NEXT SENTENCE") { (input, false) } else { input.flag("NEXT") };
    let (rest, (into, key)) = (opt(preceded(keyword("INTO"), identifier)), opt(preceded(keyword("KEY [IS]"), name)))
        .parse(input.optional("RECORD"))?;
    Ok((rest, Verb::Read { file, next, into, key }))
}

pub fn write(input: In) -> Parsed<Verb> {
    let lines = alt((keyword("PAGE").map(|()| None), terminated(operand, keyword("[LINE|LINES]")).map(Some)));
    let advancing = (choice("BEFORE|AFTER"), keyword("[ADVANCING]"), lines)
        .map(|(when, _, lines)| Advancing { before: when == "BEFORE", lines });
    (name, opt(preceded(keyword("FROM"), operand)), opt(advancing.map(Box::new)))
        .map(|(record, from, advancing)| Verb::Write { record, from, advancing })
        .parse(input)
}

pub fn rewrite(input: In) -> Parsed<Verb> {
    (name, opt(preceded(keyword("FROM"), operand))).map(|(record, from)| Verb::Rewrite { record, from }).parse(input)
}

pub fn delete(input: In) -> Parsed<Verb> {
    terminated(name, keyword("[RECORD]")).map(Verb::Delete).parse(input)
}

pub fn start(input: In) -> Parsed<Verb> {
    (name, opt(preceded(keyword("KEY"), (relation, name)))).map(|(file, key)| Verb::Start { file, key }).parse(input)
}

pub fn sort(input: In) -> Parsed<Verb> {
    let side = |files: &'static str, procedure: &'static str| {
        let listed = preceded(keyword(files), many1(name)).map(SortSide::Files);
        alt((listed, preceded(keyword(procedure), procedures).map(SortSide::Procedures)))
    };
    let alphabet = opt(preceded(keyword("[COLLATING] SEQUENCE [IS]"), word));
    let (input, (file, keys, _, alphabet)) =
        (name, sort_keys, opt(keyword("[WITH] DUPLICATES [IN] [ORDER]")), alphabet).parse(input)?;
    let (rest, (input, output)) =
        (side("USING", "INPUT PROCEDURE [IS]"), side("GIVING", "OUTPUT PROCEDURE [IS]")).parse(input)?;
    Ok((rest, Verb::Sort { file, keys, alphabet, input: Box::new(input), output: Box::new(output) }))
}
