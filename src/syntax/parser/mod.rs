//! The nom parsers, from tokens to the tree. `grammars/cobol.ebnf` describes what they accept.

mod condition;
mod control;
mod entry;
mod environment;
mod expression;
mod files;
mod input;
mod statement;
mod text;

use nom::Parser;
use nom::branch::alt;
use nom::combinator::opt;
use nom::sequence::preceded;

use self::expression::{name, procedure_word};
use self::input::{Context, In, Parsed, appended, external_name, integer, keyword, many0, many1, word};
use super::ast::{Entry, ErrorScope, Name, Paragraph, Program};
use super::{Diagnostic, Token};

pub fn copybook(tokens: &[Token], errors: &mut Vec<Diagnostic>) -> Vec<Entry> {
    let context = Context::new(tokens);
    let mut input = context.start();
    let mut all = Vec::new();
    while input.peek().is_some() {
        let (rest, entries) = entry::entries(input, errors);
        all.extend(entries);
        if rest.peek().is_some() && !rest.sees("FD|SD") {
            errors.push(Diagnostic::new(
                rest.span(),
                format!("unexpected `{}`", rest.text()),
                "expected a level number",
            ));
        }
        input = rest.skip_sentence();
    }
    all
}

/// The programs of a file, each before those that it contains.
pub fn programs(tokens: &[Token], errors: &mut Vec<Diagnostic>) -> Vec<Program> {
    let context = Context::new(tokens);
    let mut input = context.start();
    let mut programs: Vec<Program> = Vec::new();
    let mut open = None;
    loop {
        if let (Some(rest), Some(index)) = (input.after("END PROGRAM"), open) {
            let ended: &Program = &programs[index];
            (input, open) = (rest.skip_sentence(), ended.parent);
        } else if let Ok((rest, program)) = program(input, errors) {
            programs.push(Program { parent: open, ..program });
            (input, open) = (rest, Some(programs.len() - 1));
        } else {
            if input.peek().is_some() || programs.is_empty() {
                errors.push(input.diagnose("the start of a program"));
            }
            return programs;
        }
    }
}

fn at_program_boundary(input: In) -> bool {
    input.peek().is_none()
        || input.sees("END PROGRAM")
        || input.sees("IDENTIFICATION|ID DIVISION")
        || input.sees("PROGRAM-ID")
}

fn program<'a>(start: In<'a>, errors: &mut Vec<Diagnostic>) -> Parsed<'a, Program> {
    let header = start.optional("IDENTIFICATION|ID DIVISION [.]");
    let (input, name) = preceded(keyword("PROGRAM-ID [.]"), external_name).parse(header)?;
    let (input, is_initial) = input.optional("[IS] [COMMON] [RECURSIVE]").flag("INITIAL");
    let (input, environment) = environment::environment(input, errors);
    let mut program = Program { name, span: header.span(), is_initial, environment, ..Program::default() };
    let mut input = data_division(input, &mut program, errors);
    if let Some(rest) = input.after("PROCEDURE DIVISION") {
        (input, program.parameters) = parameters(rest)?;
        (input, program.paragraphs) = paragraphs(input.skip_sentence());
    }
    Ok((input, program))
}

fn parameters(input: In) -> Parsed<Vec<Name>> {
    let parameter = preceded(keyword("[BY] [REFERENCE|VALUE]"), name);
    opt(preceded(keyword("USING"), many1(parameter))).map(Option::unwrap_or_default).parse(input)
}

fn data_division<'a>(input: In<'a>, program: &mut Program, errors: &mut Vec<Diagnostic>) -> In<'a> {
    let mut input = input.optional("DATA DIVISION [.]");
    while !at_program_boundary(input) && !input.sees("PROCEDURE DIVISION") {
        if let Some(rest) = input.after("WORKING-STORAGE|LOCAL-STORAGE|LINKAGE|FILE SECTION [.]") {
            let (rest, entries) = entry::entries(rest, errors);
            let section = match input.text() {
                "LOCAL-STORAGE" => &mut program.local_storage,
                "LINKAGE" => &mut program.linkage,
                _ => &mut program.working_storage,
            };
            if section.is_empty() {
                *section = entries
            } else {
                section.extend(entries)
            }
            input = rest;
        } else if input.sees("REPORT|SCREEN|COMMUNICATION SECTION") {
            let message = format!("the {} SECTION is not supported", input.text());
            errors.push(Diagnostic::new(input.span(), message, "verify the program after its precompiler has run"));
            input = input.skip_until(|at| at.sees("PROCEDURE DIVISION"));
        } else if let Ok((rest, mut file)) = entry::file_description(input) {
            (input, file.entries) = entry::entries(rest, errors);
            program.files.push(file);
        } else {
            errors.push(input.diagnose("the DATA DIVISION"));
            input = entry::entries(input.skip_sentence(), errors).0;
        }
    }
    input
}

fn paragraphs(mut input: In) -> (In, Vec<Paragraph>) {
    let mut paragraphs = Vec::new();
    let mut in_declaratives = false;
    let mut current = Paragraph { span: input.span(), body_token: input.at, ..Paragraph::default() };
    while !at_program_boundary(input) {
        if let Some(rest) = input.after("[END] DECLARATIVES [.]") {
            in_declaratives = input.text() != "END";
            let next = Paragraph { span: rest.span(), body_token: rest.at, in_declaratives, ..Paragraph::default() };
            paragraphs.push(std::mem::replace(&mut current, next));
            input = rest;
        } else if let Ok((rest, next)) = header(input) {
            paragraphs.push(std::mem::replace(&mut current, Paragraph { in_declaratives, ..next }));
            input = rest;
        } else {
            let (rest, sentence) = statement::sentence(input);
            current.sentences = appended(current.sentences, sentence);
            input = rest;
        }
    }
    paragraphs.push(current);
    paragraphs.retain(|paragraph| !paragraph.name.is_empty() || !paragraph.sentences.is_empty());
    (input, paragraphs)
}

fn header(input: In) -> Parsed<Paragraph> {
    let (rest, (name, section, ())) =
        (procedure_word, opt((keyword("SECTION"), opt(integer))), keyword(".")).parse(input)?;
    let is_global = rest.sees("USE GLOBAL");
    let scope = alt((files::open_mode.map(ErrorScope::Mode), many0(word).map(ErrorScope::Files)));
    let (rest, handles) = match rest.after("USE [GLOBAL] AFTER [STANDARD] ERROR|EXCEPTION [PROCEDURE] [ON]") {
        Some(after) => scope.map(Some).parse(after).map(|(rest, scope)| (rest.skip_sentence(), scope))?,
        None if rest.sees("USE") => (rest.skip_sentence(), Some(ErrorScope::Nothing)),
        None => (rest, None),
    };
    let is_section = section.is_some();
    Ok((
        rest,
        Paragraph {
            name,
            span: input.span(),
            is_section,
            handles,
            is_global,
            body_token: rest.at,
            ..Paragraph::default()
        },
    ))
}
