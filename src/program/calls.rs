//! Called programs that have no source, and the COBOL that stands in for them.

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Program;
use super::ir::{Op, Place, Value};
use crate::data::{NumberFormat, RangeIndex};
use crate::syntax::ast::Argument;
use crate::syntax::{Span, portable_text};

/// The routines that end a run with a user abend.
pub const ABEND_ROUTINES: [&str; 3] = ["CEE3ABD", "CEE3AB2", "ILBOABN0"];
pub const DATE_SERVICES: [&str; 6] = ["CEEDAYS", "CEECBLDY", "CEEDATE", "CEEDYWK", "CEELOCT", "CEEGMT"];
pub const DATE_SERVICES_SOURCE: &str = include_str!("date_services.cbl");

impl Program {
    /// Each call of a program that is not there, with the program's name.
    pub(super) fn missing_calls(&self) -> Vec<(String, Span, &[Argument<Value>])> {
        let stores = LazyCell::new(|| {
            let each = self.code.iter().flat_map(|it| it.op.targets(self).into_iter().map(|target| (&it.op, target)));
            each.map(|(op, target)| (op, target.address..target.extent().end)).unzip::<_, _, Vec<_>, Vec<_>>()
        });
        let stored = LazyCell::new(|| RangeIndex::from_iter(stores.1.iter().cloned()));
        let (mut known, mut calls) = (FxHashMap::default(), Vec::new());
        for (at, instruction) in self.code.iter().enumerate() {
            let Op::Call { program: operand, arguments, .. } = &instruction.op else { continue };
            let names = match operand.place().filter(|place| place.dynamic.is_none()) {
                Some(place) => {
                    let stores = || stored.in_order(place.range()).into_iter().map(|at| stores.0[at]).collect();
                    known.entry(place.range()).or_insert_with(|| self.missing(self.texts_in(place, stores()))).clone()
                }
                None => self.missing(operand.constant().map(|constant| &constant.bytes[..])),
            };
            calls.extend(names.into_iter().map(|name| (name, self.statement_at(at).span, &arguments[..])));
        }
        calls
    }

    /// The literals that are moved to a place or, if nothing stores into it, its VALUE.
    fn texts_in<'a>(&'a self, place: &Place, stores: Vec<&'a Op>) -> impl Iterator<Item = &'a [u8]> {
        let initial = stores.is_empty().then(|| &self.image[place.range()]);
        let moved = stores.into_iter().filter_map(|op| match op {
            Op::Move { source, target } if target.range() == place.range() => source.constant(),
            _ => None,
        });
        moved.filter(|constant| constant.format.is_some()).map(|constant| &constant.bytes[..]).chain(initial)
    }

    /// Those of some texts that name no program of ours, each once.
    fn missing<'a>(&self, texts: impl IntoIterator<Item = &'a [u8]>) -> Vec<String> {
        let mut seen = FxHashSet::default();
        let names = texts.into_iter().map(|text| String::from_utf8_lossy(text).trim().to_ascii_uppercase());
        let is_known = |name: &str| self.entry_point(name.as_bytes()).is_some() || ABEND_ROUTINES.contains(&name);
        names.filter(|name| !name.is_empty() && !is_known(name) && seen.insert(name.clone())).collect()
    }

    /// A program that writes its arguments to the file `NAME-CALLS`, and takes their new values from `NAME-REPLIES`.
    /// It sees the arguments that every call passes, at their least lengths.
    pub(super) fn recorder(&self, name: &str, calls: &[&[Argument<Value>]]) -> String {
        let [mut sent, mut replied, mut linkage, mut using, mut before, mut after] = [const { String::new() }; 6];
        for index in 0..calls.iter().map(|arguments| arguments.len()).min().unwrap_or(0) {
            let passed = || calls.iter().map(|arguments| &arguments[index]);
            let length = passed().map(|argument| argument.value.as_ref().map_or(0, passed_length)).min().unwrap_or(0);
            let n = index + 1;
            linkage += &format!("01 PASSED-{n} PIC X({}).\n", length.max(1));
            using += &format!("{} PASSED-{n}\n", if index == 0 { "USING" } else { "" });
            if length == 0 {
                continue;
            }
            let first = calls[0][index].value.as_ref().and_then(Value::place).filter(|place| place.length == length);
            let clauses = first.and_then(|place| place.format.number()).map(NumberFormat::clauses);
            let field = |group: &str| match &clauses {
                Some(clauses) => format!("02 {group}-{n}. 03 ARGUMENT-{n} {clauses}.\n"),
                None => format!("02 {group}-{n} PIC X({length}).\n"),
            };
            sent += &field("SENT");
            before += &format!("MOVE PASSED-{n} TO SENT-{n}\n");
            if passed()
                .all(|argument| argument.by_reference && argument.value.as_ref().and_then(Value::place).is_some())
            {
                replied += &field("REPLY");
                after += &format!("MOVE REPLY-{n} TO PASSED-{n}\n");
            }
        }
        let mut read = self.code.iter().flat_map(|instruction| instruction.op.operands()).flat_map(Value::places);
        if read.any(|place| self.modules.iter().any(|module| module.return_code == place.item)) {
            replied += "02 REPLY-CODE PIC 99.\n";
            after += "MOVE REPLY-CODE TO RETURN-CODE\n";
        }
        let [id, calls, replies] =
            ["", "-CALLS", "-REPLIES"].map(|suffix| portable_text(format!("{name}{suffix}").as_bytes()));
        format!(
            "IDENTIFICATION DIVISION. PROGRAM-ID. {id}.
ENVIRONMENT DIVISION. INPUT-OUTPUT SECTION. FILE-CONTROL.
SELECT CALLS ASSIGN TO {calls} STATUS FILE-STATUS.
SELECT OPTIONAL REPLIES ASSIGN TO {replies} STATUS FILE-STATUS.
DATA DIVISION. FILE SECTION.
FD CALLS. 01 CALL-RECORD. 02 CALL-NUMBER PIC 9(9).\n{sent}FD REPLIES. 01 REPLY.\n{replied}{}
WORKING-STORAGE SECTION. 01 FILE-STATUS PIC XX. 01 CALL-COUNT PIC 9(9) VALUE 0.
LINKAGE SECTION.\n{linkage}PROCEDURE DIVISION {using}.
IF CALL-COUNT = 0 OPEN OUTPUT CALLS INPUT REPLIES END-IF
ADD 1 TO CALL-COUNT MOVE CALL-COUNT TO CALL-NUMBER\n{before}WRITE CALL-RECORD
READ REPLIES NOT AT END CONTINUE\n{after}END-READ
GOBACK.",
            if replied.is_empty() { "02 FILLER PIC X." } else { "" }
        )
    }
}

/// Zero where it is not known before the program runs.
fn passed_length(value: &Value) -> usize {
    match value {
        Value::Place(place) => match &place.dynamic {
            Some(dynamic) if dynamic.slice.is_some() => 0,
            // The storage behind a LINKAGE table need not reach its maximum, and that of a COMMAREA never does.
            Some(dynamic) if dynamic.linkage.is_some() => {
                let optional = dynamic.tables_inside.iter().map(|it| it.max.saturating_sub(it.min) * it.stride);
                place.length.saturating_sub(optional.sum())
            }
            _ => place.length,
        },
        Value::Constant(constant) if constant.number.is_none() => constant.bytes.len(),
        _ => 0,
    }
}
