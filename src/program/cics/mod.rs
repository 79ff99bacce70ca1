//! EXEC CICS, translated into plain COBOL that the model and GnuCOBOL both run. See `docs/cics.md`.
//!
//! A program of ours reads turns from a file, and calls the user's program afresh for each. CICS files and queues are
//! indexed files, and screens and transfers are records of output files. So a conversation is an ordinary scenario.

mod command;
mod conditions;
mod control;
mod layouts;
mod maps;
mod runtime;
mod storage;
mod terminal;
mod time;
mod translate;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

pub use self::conditions::condition_name;
pub use self::maps::{Map, MapField};
pub(super) use self::runtime::is_journal;
pub use self::terminal::{FIRST, GIVEN, NEXT, Reading};
pub(super) use self::translate::{constant_callees, linked_names, translate};
use super::Program;
use crate::data::{Field, ItemId};
use crate::scenario::Channel;
use crate::syntax::{Diagnostic, Span};

/// The header of a turn. Settling keeps the key's name and its code the same, whichever was changed.
pub const START: Range<usize> = 0..5;
pub const KEY: Range<usize> = 5..10;
const AID: usize = 10;
const SETTLED_AID: usize = 11;
const FAULT: Range<usize> = 12..44;
const FAULT_RESP: Range<usize> = 44..47;

/// The header of what a task sends: the number of its turn, a name, and words such as ERASE.
pub const TURN: Range<usize> = 0..4;
pub const NAME: Range<usize> = 4..12;
pub const OPTIONS: Range<usize> = 12..44;
pub const SCREEN_OPTIONS: [&str; 4] = ["ERASE", "ERASEAUP", "MAPONLY", "DATAONLY"];
/// `Y` if SEND MAP takes the cursor's place from the map.
pub const HAS_CURSOR: usize = 44;

/// The key of an item in a queue.
pub const QUEUE: Range<usize> = 0..16;
const ITEM: Range<usize> = 16..20;

#[derive(Debug, Clone, Default)]
pub struct Cics {
    pub commands: Vec<Issued>,
    /// The turns come first.
    pub resources: Vec<Resource>,
    /// What a turn holds after its header.
    pub parts: Vec<Part>,
    /// The attention keys that the program names.
    pub keys: BTreeSet<&'static str>,
    /// The conditions that HANDLE CONDITION names.
    pub handled: BTreeSet<u8>,
    /// What was assumed, a sentence each.
    pub notes: Vec<String>,
    refusals: Vec<Diagnostic>,
    /// Where each item that the translation refers to was declared, by the id that it had then.
    declarations: BTreeMap<ItemId, (Span, Option<String>)>,
}

/// A command of the source.
#[derive(Debug, Clone)]
pub struct Issued {
    pub span: Span,
    pub text: String,
    /// The verb and the resource, as an injected fault names them.
    pub name: Arc<str>,
    /// The conditions that a scenario can make it raise.
    pub faults: Vec<u8>,
}

/// Something that has a file of its own.
#[derive(Debug, Clone)]
pub struct Resource {
    pub kind: Kind,
    /// Empty where the program works it out, or there is only one.
    pub name: String,
    pub dd: Arc<str>,
    /// Of a record's data, which follows its header.
    pub length: usize,
    /// Of a file, within the data.
    pub key: Range<usize>,
    pub map: Option<Map>,
    is_read: bool,
    is_changed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Turns,
    File,
    Queue,
    Screen,
    Text,
    Return,
    Transfer,
    Link,
    Abend,
    /// What a rollback has to undo.
    Journal,
}

#[derive(Debug, Clone)]
pub struct Part {
    pub kind: PartKind,
    pub name: String,
    /// Within the turn.
    pub range: Range<usize>,
    pub fields: Vec<Field>,
    pub map: Option<Map>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PartKind {
    Commarea,
    /// A field of the EIB, or an option of ASSIGN.
    System,
    Map,
    /// The COMMAREA that a program with no source gives back.
    Reply,
}

impl Program {
    /// Each EXEC CICS, with its first instruction.
    pub fn cics_commands(&self) -> impl Iterator<Item = (usize, &Issued)> {
        let generated = (0..self.code.len()).rev().filter(|&at| self.statement_at(at).is_generated);
        let first: rustc_hash::FxHashMap<_, _> = generated.map(|at| (self.statement_at(at).span, at)).collect();
        let commands = self.cics.iter().flat_map(|cics| &cics.commands);
        commands.filter_map(move |command| Some((*first.get(&command.span)?, command)))
    }
}

impl Resource {
    pub fn channel(&self) -> Channel {
        Channel::File(self.dd.clone())
    }

    pub fn data(&self) -> Range<usize> {
        let start = match self.kind {
            Kind::Turns | Kind::File | Kind::Journal => 0,
            Kind::Queue => ITEM.end,
            _ => HAS_CURSOR + 1,
        };
        start..start + self.length
    }
}

impl Cics {
    pub fn turns(&self) -> Channel {
        self.resources[0].channel()
    }

    pub fn command_at(&self, span: Span) -> Option<&Issued> {
        self.commands.iter().find(|command| command.span == span)
    }

    pub fn resource(&self, kind: Kind, name: &str) -> Option<&Resource> {
        self.resources.iter().find(|each| each.kind == kind && each.name.eq_ignore_ascii_case(name))
    }
}

/// A text in a field of a record, cut or padded.
pub fn put(record: &mut [u8], range: Range<usize>, text: impl AsRef<[u8]>) {
    let padded = text.as_ref().iter().chain(std::iter::repeat(&b' '));
    record.get_mut(range).into_iter().flatten().zip(padded).for_each(|(byte, new)| *byte = *new);
}
