//! Changes to the scratch copy that make GnuCOBOL take what IBM's compiler takes, and do what z/OS does.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::lexemes::Lexemes;
use super::national::{self, is_national};
use super::probes;
use super::render::Edit;
use crate::config::Platform;
use crate::encoding::{WIDE_FORMS, invert};
use crate::program::{Program, Watch, ebcdic_ranks};
use crate::syntax::ast::{Literal, Test};
use crate::syntax::{Kind, TRUNCATING_EXPONENT, Token, WHEN_COMPILED, WHEN_COMPILED_REGISTER, portable_text};

/// The C that is linked into the program.
pub fn runtime(program: &Program) -> String {
    let is_zos = program.platform == Platform::Zos;
    let mut source = format!("#define ZOS {}\n#define TRUNCATING_EXPONENT {TRUNCATING_EXPONENT}\n", u8::from(is_zos));
    let has_dialect = is_zos || program.assumes_yen || national::is_used(program);
    source += &format!("#define DIALECT {}\n", u8::from(has_dialect));
    source += &format!("#define WHEN_COMPILED {WHEN_COMPILED:?}\n");
    source += concat!(include_str!("shim.c"), include_str!("version_3_2.c"));
    source += if program.sql.database.is_some() { include_str!("sql.c") } else { "" };
    if has_dialect {
        let wide = format!("{:?}", *WIDE_FORMS).replace('[', "{").replace(']', "}");
        source += &format!("#define YEN {}\n", u8::from(program.assumes_yen));
        source += &format!("static const unsigned char wide[][2] = {wide};\n{}", include_str!("dialect.c"));
    }
    source
}

/// The edits of one unit, in groups, each with what it is for.
pub fn edits(program: &Program, unit: usize) -> Vec<(&'static str, Vec<Edit>)> {
    let mut groups = vec![
        ("a period that IBM's compiler assumes is missing", missing_periods(&program.units[unit].tokens)),
        ("GnuCOBOL never ends on a table with a KEY inside a FILLER", named_fillers(program, unit)),
        ("it has EXEC SQL", super::sql::edits(program, unit)),
        ("its PIC N and G items hold Shift-JIS", national_entries(program, unit)),
        ("it moves to a part of a PIC N or G item", national_moves(program, unit)),
        ("it reads WHEN-COMPILED, which is kept constant", compile_times(&program.units[unit].tokens)),
        ("its currency sign is the yen", yen_pictures(program, unit)),
    ];
    if program.platform == Platform::Zos {
        groups.push(("text is compared in EBCDIC order", ebcdic_order(program, unit)));
        groups.push(("quotients have IBM's intermediate precision", quotients(program, unit)));
    }
    groups.retain(|(_, edits)| !edits.is_empty());
    groups
}

/// To GnuCOBOL 3.2 the LENGTH of a part is that of the whole item, so it gets a reversed copy of the part to measure.
pub fn measured_parts(rendered: &str) -> Vec<(Range<usize>, String)> {
    let lexemes = Lexemes::of(rendered);
    let wrap = |at| {
        let call = [0, 1, 2].map(|ahead| lexemes.text(at + ahead));
        matches!(call, ["FUNCTION", "LENGTH" | "BYTE-LENGTH", "("]).then_some(())?;
        let (_, [.., close]) = lexemes.part(at + 3)?;
        Some([(lexemes.after(at + 2), "FUNCTION REVERSE(".into()), (lexemes.after(close), ")".into())])
    };
    (0..lexemes.1.len()).filter_map(wrap).flatten().collect()
}

/// After the PROGRAM-ID paragraph, and at the end of a program.
fn missing_periods(tokens: &[Token]) -> Vec<Edit> {
    let text = |at: usize| tokens.get(at).map_or("", |token| token.text.as_str());
    let starts_part =
        |at| text(at + 1) == "DIVISION" || [text(at), text(at + 1)] == ["END", "PROGRAM"] || at == tokens.len();
    let lacking = (1..=tokens.len()).filter(|&at| starts_part(at) && text(at - 1) != ".");
    lacking.map(|at| Edit { tokens: at..at, text: ".".into() }).collect()
}

/// Gives a name to each group that has none, and holds a table with a KEY.
fn named_fillers(program: &Program, unit: usize) -> Vec<Edit> {
    let (tree, tokens) = (&program.tree, &program.units[unit].tokens);
    let keyed =
        (0..tree.items.len()).filter(|&id| tree[id].entry.occurs.as_ref().is_some_and(|it| !it.keys.is_empty()));
    let groups = keyed.flat_map(|id| tree.lineage(id).skip(1)).map(|id| &tree[id].entry);
    let unnamed: FxHashSet<_> = groups.filter(|entry| entry.name.is_none()).map(|entry| entry.span).collect();
    let is_level = |&at: &usize| tokens[at - 1].text == "." && unnamed.contains(&tokens[at].span);
    let name = |at: usize| {
        let end = at + 1 + usize::from(tokens[at + 1].text == "FILLER");
        Edit { tokens: at + 1..end, text: format!("UNNAMED--{at}") }
    };
    (1..tokens.len().saturating_sub(1)).filter(is_level).map(name).collect()
}

/// The special register. The shim replaces the function.
fn compile_times(tokens: &[Token]) -> Vec<Edit> {
    let is_register = |&at: &usize| tokens[at].text == "WHEN-COMPILED" && tokens[at - 1].text != "FUNCTION";
    let edit = |at| Edit { tokens: at..at + 1, text: portable_text(WHEN_COMPILED_REGISTER.as_bytes()) };
    (1..tokens.len()).filter(is_register).map(edit).collect()
}

fn yen_pictures(program: &Program, unit: usize) -> Vec<Edit> {
    let tokens = program.units[unit].tokens.iter().enumerate();
    let pictures =
        tokens.filter(|(_, token)| program.assumes_yen && token.kind == Kind::Picture && token.text.contains('\\'));
    pictures.map(|(at, token)| Edit { tokens: at..at + 1, text: token.text.replace('\\', "$") }).collect()
}

fn national_entries(program: &Program, unit: usize) -> Vec<Edit> {
    let items =
        program.tree.items.iter().enumerate().filter(|(_, item)| is_national(&item.format) && !item.is_renaming());
    let by_start: FxHashMap<_, _> =
        items.map(|(id, item)| ((item.entry.span, item.entry.picture.as_deref()), id)).collect();
    let (mut edits, mut start) = (Vec::new(), 0);
    for entry in program.units[unit].tokens.split_inclusive(|token| token.text == ".") {
        let picture = entry.iter().find(|token| token.kind == Kind::Picture).map(|token| token.text.as_str());
        if let Some(&id) = by_start.get(&(entry[0].span, picture)) {
            let item = &program.tree[id];
            let first = &program.image[program.addresses[id]..][..item.length];
            let mut in_value = false;
            for (at, token) in (start..).zip(entry) {
                in_value &= !matches!(token.kind, Kind::Reserved | Kind::Symbol) || is_part_of_value(token);
                let text = match token.text.as_str() {
                    _ if token.kind == Kind::Picture => {
                        format!("{}A({})", if item.entry.justified { '0' } else { '/' }, item.length - 1)
                    }
                    "VALUE" | "VALUES" => {
                        in_value = true;
                        match item.entry.values[0].0 {
                            Literal::Text(_) | Literal::National(_) | Literal::All(_) => {
                                format!("VALUE {}", portable_text(first))
                            }
                            _ => format!("VALUE ALL {}", portable_text(&first[..2])),
                        }
                    }
                    "NATIONAL" | "DISPLAY-1" if at > start + 1 => "DISPLAY".into(),
                    "JUST" | "JUSTIFIED" | "RIGHT" if at > start + 1 => String::new(),
                    _ if in_value => String::new(),
                    _ => continue,
                };
                edits.push(Edit { tokens: at..at + 1, text });
            }
        }
        start += entry.len();
    }
    edits
}

fn national_moves(program: &Program, unit: usize) -> Vec<Edit> {
    at_probe_points(program, unit, |watch| match watch {
        Watch::Moves(source, targets) => Some(national::moves(source, targets)),
        _ => None,
    })
}

fn is_part_of_value(token: &Token) -> bool {
    ["IS", "ALL", "&", "SPACE", "ZERO", "HIGH-", "LOW-", "QUOTE"].iter().any(|start| token.text.starts_with(start))
}

/// Gives each outermost program that has no collating sequence that of EBCDIC.
fn ebcdic_order(program: &Program, unit: usize) -> Vec<Edit> {
    let tokens = &program.units[unit].tokens;
    let ordinals = invert(&ebcdic_ranks()).map(|byte| format!("{} ", usize::from(byte) + 1)).concat();
    let starts = (0..tokens.len()).filter(|&at| tokens[at].text == "PROGRAM-ID").zip(&program.units[unit].tree);
    let plain = starts.filter(|(_, source)| source.parent.is_none() && source.environment.collating_sequence.is_none());
    let edit = |start: usize| {
        let ends = ["SPECIAL-NAMES", "REPOSITORY", "INPUT-OUTPUT", "FILE-CONTROL", "DATA", "PROCEDURE"];
        let end = (start..tokens.len()).find(|&at| ends.contains(&tokens[at].text.as_str()))?;
        let find = |word| (start..end).find(|&at| tokens[at].text == word);
        let missing = |word, header| if find(word).is_some() { "" } else { header };
        let text = format!(
            "{}{}OBJECT-COMPUTER. CV-COMPUTER PROGRAM COLLATING SEQUENCE CV-ORDER. SPECIAL-NAMES. ALPHABET CV-ORDER IS {ordinals}.",
            missing("ENVIRONMENT", "ENVIRONMENT DIVISION. "),
            missing("CONFIGURATION", "CONFIGURATION SECTION. "),
        );
        let header = if tokens[end].text == ends[0] { 2 } else { 0 };
        Some(Edit { tokens: find("OBJECT-COMPUTER").unwrap_or(end)..end + header, text })
    };
    plain.filter_map(|(start, _)| edit(start)).collect()
}

/// If a condition has a quotient, all are written out, as they are for probes.
fn quotients(program: &Program, unit: usize) -> Vec<Edit> {
    let marker = format!("** -{}", TRUNCATING_EXPONENT / 1000);
    let is_cut = |test: &Test| format!("{test:#}").contains(&marker);
    let in_conditions = program.conditions.iter().any(|condition| is_cut(&condition.test));
    let mut edits = if in_conditions { written_out_conditions(program, unit) } else { Vec::new() };
    edits.extend(at_probe_points(program, unit, |watch| match watch {
        Watch::Rewritten(expr) => Some(format!("{expr:#}")),
        _ => None,
    }));
    edits
}

/// Every condition in full and in parentheses. cobc rejects `A ZERO OR B = 1` and `NOT A NOT = B` as they are.
pub fn written_out_conditions(program: &Program, unit: usize) -> Vec<Edit> {
    at_probe_points(program, unit, |watch| match watch {
        Watch::Subjects => Some("TRUE".into()),
        Watch::Condition(decision) => {
            Some(probes::logic(program, *decision, |id| format!("({:#})", program.conditions[id].test)).to_string())
        }
        _ => None,
    })
}

fn at_probe_points(program: &Program, unit: usize, text: impl Fn(&Watch) -> Option<String>) -> Vec<Edit> {
    let points = program.probe_points.iter().filter(|point| point.unit == unit);
    points.filter_map(|point| Some(Edit { tokens: point.tokens.clone(), text: text(&point.watch)? })).collect()
}
