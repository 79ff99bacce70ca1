//! Parts of PIC N and G items, NATIONAL-OF and DISPLAY-OF, in a form that GnuCOBOL compiles.
//!
//! To cobc a part of any item is plain text, counted in bytes. So its start and length are doubled, and where it is sent
//! or compared it passes through a function of `dialect.c` that makes it national again.

use std::ops::Range;

use anyhow::Result;

use super::lexemes::Lexemes;
use super::render::Rendered;
use crate::blocked::blocked;
use crate::data::Format;
use crate::program::Program;
use crate::syntax::ast::{Expr, Identifier, Literal};
use crate::syntax::{is_verb, portable_text, portable_word};

/// No mainframe program calls this function. `dialect.c` takes its place, and tells by a letter what is wanted.
const STAND_IN: &str = "LOCALE-COMPARE";
pub const FUNCTIONS: [&str; 2] = ["NATIONAL-OF", "DISPLAY-OF"];

pub fn is_national(format: &Format) -> bool {
    matches!(format, Format::National { .. })
}

pub fn is_used(program: &Program) -> bool {
    let mut tokens = program.units.iter().flat_map(|unit| &unit.tokens);
    program.tree.items.iter().any(|item| is_national(&item.format))
        || tokens.any(|token| FUNCTIONS.contains(&token.text.as_str()))
}

/// A MOVE for each target. A part of a national item gets a text that already fits it.
pub fn moves(source: &Expr, targets: &[(Identifier, bool)]) -> String {
    let sent = match source {
        Expr::Literal(Literal::All(bytes)) => format!("\"CV~A\", {}", portable_text(bytes)),
        _ => format!("\"CV~F\", {source:#}"),
    };
    let each = |(target, is_part): &(Identifier, bool)| match is_part {
        true => format!("MOVE FUNCTION {STAND_IN}({sent}, {target:#}) TO {target:#} "),
        false => format!("MOVE {source:#} TO {target:#} "),
    };
    targets.iter().map(each).collect()
}

/// Keeps every line where it is.
pub fn rewrite(program: &Program, rendered: &mut Rendered) -> Result<()> {
    if !is_used(program) {
        return Ok(());
    }
    let (tree, lexemes) = (&program.tree, Lexemes::of(&rendered.text));
    let names: Vec<_> = tree.items.iter().map(|item| portable_word(item.name())).collect();
    let mut changes: Vec<(Range<usize>, String)> = Vec::new();
    let (before, after) = (|at| lexemes.before(at), |at| lexemes.after(at));
    let (mut verb, mut receives) = ("", false);
    for at in 0..lexemes.1.len() {
        let word = lexemes.text(at);
        if is_verb(word) || matches!(word, "WHEN" | "UNTIL") {
            (verb, receives) = (word, matches!(word, "INITIALIZE" | "ACCEPT" | "INSPECT" | "CALL"));
        }
        receives |= word == "INTO" || [verb, word] == ["MOVE", "TO"];
        if FUNCTIONS.contains(&word) && lexemes.text(at + 1) == "(" {
            changes.push((lexemes.1[at].clone(), STAND_IN.into()));
            changes.push((after(at + 1), format!("\"CV~{}\", ", &word[..1])));
        }
        let Some((qualifiers, [open, colon, close])) = lexemes.part(at) else { continue };
        let previous = [2, 1].map(|back| lexemes.text(at.wrapping_sub(back)));
        let is_measured = matches!(previous, ["LENGTH" | "ADDRESS", "OF"]);
        if !is_measured && matches!(previous[1], "OF" | "IN") {
            continue;
        }
        let is_meant = |&id: &usize| {
            let (mut outer, is_item) = (tree.lineage(id).skip(1), |name: &&&str| names.iter().any(|it| it == *name));
            names[id] == word && qualifiers.iter().filter(is_item).all(|name| outer.any(|id| names[id] == *name))
        };
        let (national, others): (Vec<_>, Vec<_>) =
            (0..names.len()).filter(is_meant).partition(|&id| is_national(&tree[id].format));
        let Some(name) = national.first().map(|&id| tree[id].name()) else { continue };
        let refusal = |cause: String, next_step| {
            let line = rendered.text[..lexemes.1[at].start].matches('\n').count();
            Err(blocked(format!("{}: {cause}", program.sources.position(rendered.origins[line])), next_step))
        };
        if !others.is_empty() {
            let cause = format!("{name} has reference modification, and is PIC N or G in only one of its programs");
            return refusal(cause, "rename one of the two items, in a copy of the source");
        }
        if receives && !matches!(verb, "MOVE" | "STRING" | "INSPECT" | "CALL") {
            let cause = format!("GnuCOBOL cannot run {verb} into a part of the PIC N or G item {name}");
            return refusal(cause, "receive into a whole item, and MOVE that to the part");
        }
        changes.extend([(after(open), "2 * (".into()), (before(colon), ") - 1".into())]);
        if colon + 1 < close {
            changes.extend([(after(colon), "2 * (".into()), (before(close), ")".into())]);
        }
        if !receives && !is_measured {
            changes.extend([(before(at), format!("FUNCTION {STAND_IN}(\"CV~P\", ")), (after(close), ")".into())]);
        }
    }
    rendered.change(changes);
    Ok(())
}
