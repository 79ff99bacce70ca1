//! File descriptions and data entries.

use nom::Parser;
use nom::combinator::opt;
use nom::sequence::preceded;

use super::expression::{literal, name, operand};
use super::input::{In, Parsed, choice, integer, keyword, many0, many1, word};
use crate::syntax::ast::{Entry, FileDescription, Linage, Name, Occurs, SignClause, Usage};
use crate::syntax::{Diagnostic, Kind};

/// Entries, for as long as level numbers follow. A bad one is reported and passed over.
pub fn entries<'a>(mut input: In<'a>, errors: &mut Vec<Diagnostic>) -> (In<'a>, Vec<Entry>) {
    let mut entries = Vec::new();
    loop {
        input = match input.peek() {
            Some(token) if token.text == "." => input.skip(1),
            Some(token) if token.text == "EXEC" => input.skip_until(|at| at.text() == "END-EXEC").skip(1),
            Some(token) if token.kind == Kind::Number => match entry(input) {
                Ok((rest, entry)) => {
                    entries.push(entry);
                    rest
                }
                Err(_) => {
                    errors.push(input.diagnose("a data entry"));
                    input.skip_sentence()
                }
            },
            _ => return (input, entries),
        };
    }
}

fn entry(start: In) -> Parsed<Entry> {
    let (input, level) = integer(start)?;
    if !matches!(level, 1..=49 | 66 | 77 | 88) {
        return start.expected("a level from 01 to 49, or 66, 77 or 88");
    }
    let (mut input, name) = opt(word).parse(input.optional("FILLER"))?;
    if let (88, Some(name)) = (level, &name) {
        input.context.condition_names.borrow_mut().insert(name.clone());
    }
    let mut entry = Entry { level: level as u8, name, span: start.span(), ..Entry::default() };
    while !matches!(input.text(), "." | "") {
        (input, ()) = clause(input, &mut entry)?;
    }
    Ok((input.skip(1), entry))
}

fn clause<'a>(input: In<'a>, entry: &mut Entry) -> Parsed<'a, ()> {
    let mut rest = input.skip(1);
    match input.text() {
        "PIC" | "PICTURE" => {
            rest = rest.optional("IS");
            entry.picture = Some(rest.text().to_owned());
            rest = rest.skip(1);
        }
        "VALUE" | "VALUES" => {
            let range = (literal, opt(preceded(keyword("THRU|THROUGH"), literal)));
            let when_false = opt(preceded(keyword("[WHEN] [SET] [TO] FALSE [IS]"), literal));
            (rest, (entry.values, entry.false_value)) = (many1(range), when_false).parse(rest.optional("IS|ARE"))?;
            if entry.level != 88 && entry.values.len() > 1 {
                return input.skip(2).expected("one value, then a period");
            }
        }
        "REDEFINES" => (rest, entry.redefines) = word.map(Some).parse(rest)?,
        "RENAMES" => {
            (rest, entry.renames) =
                (name, opt(preceded(keyword("THRU|THROUGH"), name))).map(Box::new).map(Some).parse(rest)?
        }
        "OCCURS" => (rest, entry.occurs) = occurs.map(Box::new).map(Some).parse(rest)?,
        "SIGN" | "LEADING" | "TRAILING" => {
            let (after, side) = choice("LEADING|TRAILING")(input.optional("SIGN [IS]"))?;
            let (after, separate) = after.flag("SEPARATE [CHARACTER]");
            (rest, entry.sign) = (after, Some(SignClause { leading: side == "LEADING", separate }));
        }
        "SYNC" | "SYNCHRONIZED" => (rest, entry.synchronized) = (rest.optional("LEFT|RIGHT"), true),
        "JUST" | "JUSTIFIED" => (rest, entry.justified) = (rest.optional("RIGHT"), true),
        "BLANK" => (rest, entry.blank_when_zero) = (keyword("[WHEN] ZERO|ZEROS|ZEROES")(rest)?.0, true),
        "EXTERNAL" => entry.is_external = true,
        "GLOBAL" => entry.is_global = true,
        "IS" | "VOLATILE" => {}
        _ => (rest, entry.usage) = usage.map(Some).parse(input.optional("USAGE [IS]"))?,
    }
    Ok((rest, ()))
}

fn usage(input: In) -> Parsed<Usage> {
    let usage = match input.text().replace("COMPUTATIONAL", "COMP").as_str() {
        "DISPLAY" | "DISPLAY-1" | "NATIONAL" => Usage::Display,
        "BINARY" | "COMP" | "COMP-4" => Usage::Binary,
        "COMP-5" => Usage::NativeBinary,
        "COMP-3" | "PACKED-DECIMAL" => Usage::Packed,
        "COMP-1" => Usage::Float,
        "COMP-2" => Usage::Double,
        "INDEX" => Usage::Index,
        "POINTER" | "PROCEDURE-POINTER" | "FUNCTION-POINTER" => Usage::Pointer,
        _ => return input.expected("a clause such as PIC, VALUE, OCCURS or COMP-3, or a period"),
    };
    Ok((input.skip(1), usage))
}

fn occurs(input: In) -> Parsed<Occurs> {
    let (input, (first, second)) = (integer, opt(preceded(keyword("TO"), integer))).parse(input)?;
    let (mut input, depending_on) = opt(preceded(keyword("DEPENDING [ON]"), name)).parse(input.optional("TIMES"))?;
    let min = if second.is_none() && depending_on.is_some() { 1 } else { first };
    let mut occurs = Occurs { min, max: second.unwrap_or(first), depending_on, ..Occurs::default() };
    loop {
        let (rest, (keys, indexes)) = (sort_keys, opt(preceded(keyword("INDEXED [BY]"), many1(word)))).parse(input)?;
        if rest.at == input.at {
            return Ok((rest, occurs));
        }
        occurs.keys.extend(keys);
        occurs.indexes.extend(indexes.unwrap_or_default());
        input = rest;
    }
}

/// ASCENDING and DESCENDING keys, each with whether it ascends.
pub fn sort_keys(input: In) -> Parsed<Vec<(Name, bool)>> {
    let group = (keyword("[ON]"), choice("ASCENDING|DESCENDING"), keyword("[KEY] [IS]"), many1(name));
    let (rest, groups) = many0(group).parse(input)?;
    let keys = groups
        .into_iter()
        .flat_map(|(_, order, _, names)| names.into_iter().map(move |key| (key, order == "ASCENDING")));
    Ok((rest, keys.collect()))
}

/// An FD or SD, without its records.
pub fn file_description(start: In) -> Parsed<FileDescription> {
    let (mut input, (level, file_name)) = (choice("FD|SD"), word).parse(start)?;
    let mut file =
        FileDescription { name: file_name, span: start.span(), is_sort: level == "SD", ..Default::default() };
    while !matches!(input.text(), "." | "") {
        if let Some(rest) = input.after("DATA|LABEL RECORD|RECORDS") {
            input = rest;
        } else if let Some(rest) = input.after("RECORDING [MODE] [IS]") {
            file.is_varying = Some(!rest.sees("F|FIXED"));
            input = rest;
        } else if let Some(rest) = input.after("RECORD [IS] [CONTAINS]") {
            let (rest, varying) = rest.flag("VARYING [IN] [SIZE] [FROM]");
            let depending_on = opt(preceded(keyword("DEPENDING [ON]"), name));
            let (rest, (first, second, (), length_field)) =
                (opt(integer), opt(preceded(keyword("TO"), integer)), keyword("[CHARACTERS]"), depending_on)
                    .parse(rest)?;
            let is_range = varying || second.is_some();
            (file.min_length, file.max_length) = if is_range { (first, second) } else { (None, first) };
            file.is_varying = file.is_varying.or((is_range || first != Some(0)).then_some(is_range));
            (input, file.length_field) = (rest, length_field);
        } else if let Some(rest) = input.after("LINAGE [IS]") {
            let part = |pattern| opt(preceded(keyword(pattern), operand));
            let (rest, lines) = operand(rest)?;
            let rest = if rest.sees("LINES [AT] TOP|BOTTOM") { rest } else { rest.optional("LINES") };
            let (rest, (footing, top, bottom)) =
                (part("[WITH] FOOTING [AT]"), part("[LINES] [AT] TOP"), part("[LINES] [AT] BOTTOM")).parse(rest)?;
            (input, file.linage) = (rest, Some(Linage { lines, footing, top, bottom }));
        } else {
            // BLOCK, VALUE OF and CODE-SET do not change what the program sees.
            file.is_external |= input.text() == "EXTERNAL";
            file.is_global |= input.text() == "GLOBAL";
            input = input.skip(1);
        }
    }
    Ok((input.skip(1), file))
}
