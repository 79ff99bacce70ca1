//! The flat code that the model runs. Jump targets are indexes into the code.

use std::ops::Range;
use std::sync::Arc;

use super::{ConditionId, DecisionId, FileId, Function, OutcomeId, ParagraphId, StatementId};
use crate::data::{Decimal, Format, ItemId, NumberFormat, Rounding, literal_bytes};
use crate::encoding::CodePage;
use crate::syntax::ast::{
    Advancing, Argument, Closing, Concatenation, Exception, Inspect, Literal, Logic, OpenMode, Operator, Relation,
    Slice, Unstring,
};

#[derive(Debug, Clone)]
pub struct Instruction {
    pub op: Op,
    pub statement: StatementId,
}

#[derive(Debug, Clone)]
pub enum Op {
    Nothing,
    Enter(ParagraphId),
    /// Returns, if a PERFORM ends with this paragraph.
    Leave(ParagraphId),
    Count(OutcomeId),
    Jump(usize),
    /// Goes on when the conditions hold.
    Branch {
        decision: DecisionId,
        logic: Logic<Condition>,
        otherwise: usize,
    },
    /// Goes on when the value is not the number of a target.
    Select {
        decision: DecisionId,
        value: Value,
        targets: Vec<usize>,
    },
    /// Makes the jump at `jump` go to `target`.
    Alter {
        jump: usize,
        target: usize,
    },
    Perform(Procedure),
    /// Comes before a statement that has phrases.
    ClearException,
    /// Goes on into the phrase when its exception was raised. Any other exception goes to `end`.
    Dispatch {
        decision: DecisionId,
        kind: Exception,
        absent: Option<usize>,
        not_on: usize,
        end: usize,
    },
    Call {
        program: Value,
        arguments: Vec<Argument<Value>>,
        guarded: bool,
    },
    Cancel(Value),
    /// EXIT PROGRAM does nothing in the main program; GOBACK ends it.
    Return {
        ends_main: bool,
    },
    Stop,
    Abend(String),
    Move {
        source: Value,
        target: Place,
    },
    Compute(Box<Arithmetic>),
    /// Copies the runs of `bytes` to the same offsets in the target.
    Initialize {
        target: Place,
        bytes: Arc<[u8]>,
        runs: Arc<[Range<usize>]>,
    },
    SetAddress {
        record: ItemId,
        address: Value,
    },
    String(Box<Concatenation<Value>>),
    Unstring(Box<Unstring<Value>>),
    Inspect(Box<Inspect<Value>>),
    Display {
        values: Vec<Value>,
        newline: bool,
    },
    /// Reads a line of standard input.
    Accept {
        target: Place,
        dataset: usize,
    },
    File(Box<FileOp>),
    Sql(Box<super::SqlOp>),
    NotUnderstood,
    /// Only in mutants: a total that gets back what the last addition lost to rounding, unless it has been set since.
    Carrying(Box<Arithmetic>),
    /// Only in mutants: a decision, and a statement that runs as well when that goes on, or when it does not.
    Also {
        ops: Box<[Op; 2]>,
        when: bool,
    },
}

/// The code from `start` to the end of the paragraph `last`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Procedure {
    pub start: usize,
    pub last: ParagraphId,
}

#[derive(Debug, Clone)]
pub struct FileOp {
    pub file: FileId,
    pub action: FileAction,
    /// The AT END or INVALID KEY phrase that the statement has.
    pub handled: Option<Exception>,
    /// The USE procedures for this file, each with the open mode that it is limited to.
    pub declaratives: Vec<(Option<OpenMode>, Procedure)>,
}

#[derive(Debug, Clone)]
pub enum FileAction {
    Open(OpenMode),
    Close {
        closing: Closing,
    },
    /// By the key with this index, or else the next record.
    Read {
        key: Option<usize>,
        into: Option<Place>,
    },
    Write {
        record: Place,
        advancing: Option<Advancing<Value>>,
    },
    Rewrite {
        record: Place,
    },
    Delete,
    /// Compares the first `length` bytes of a key.
    Start {
        relation: Relation,
        key: usize,
        length: usize,
    },
    /// Empties a sort file.
    BeginSort,
    SortUsing(FileId),
    /// Each key has whether it ascends.
    Sort {
        keys: Vec<(Place, bool)>,
        collation: Option<Box<CodePage>>,
    },
    SortGiving(FileId),
}

/// One condition as MC/DC counts them. An 88-level name makes a check for each of its values.
#[derive(Debug, Clone)]
pub struct Condition {
    pub id: ConditionId,
    pub checks: Logic<Check>,
}

#[derive(Debug, Clone)]
pub struct Check {
    pub id: usize,
    pub left: Value,
    pub test: Test,
}

#[derive(Debug, Clone)]
pub enum Test {
    Numbers(Relation, Value),
    Texts(Relation, Value),
    Class(Class),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Class {
    Numeric,
    Characters(Arc<[bool; 256]>),
}

impl Class {
    pub fn of(is_member: impl Fn(u8) -> bool) -> Self {
        Self::Characters(Arc::new(std::array::from_fn(|byte| is_member(byte as u8))))
    }

    pub fn contains(&self, byte: u8) -> bool {
        match self {
            Self::Numeric => byte.is_ascii_digit(),
            Self::Characters(members) => members[usize::from(byte)],
        }
    }
}

#[derive(Debug, Clone)]
pub struct Arithmetic {
    pub value: Value,
    /// With an operator, each target gets `target operator value`.
    pub operator: Option<Operator>,
    pub targets: Vec<Target>,
    pub remainder: Option<Place>,
    /// Whether it has a SIZE ERROR phrase.
    pub guarded: bool,
}

#[derive(Debug, Clone)]
pub struct Target {
    pub place: Place,
    pub rounding: Rounding,
    pub overflow: Overflow,
}

/// What becomes of a result that is too large. COBOL does the first or, with a SIZE ERROR phrase, the second.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    LoseHighDigits,
    KeepTarget,
    /// Stores the largest value.
    Saturate,
    /// Notices only positive results that are too large.
    KeepTargetIfPositive,
    /// Raises the size error, but stores the low digits.
    StoreAndRaise,
}

#[derive(Debug, Clone)]
pub enum Value {
    Place(Place),
    Constant(Arc<Constant>),
    Function(Box<Call>),
    /// The length of a place that has no fixed one.
    Length(Place),
    Address(Place),
    Binary(Box<Value>, Operator, Box<Value>),
    /// The value as another machine, or a mistaken translation, would have it.
    Altered(Box<Value>, Alteration),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Alteration {
    Round(i32, Rounding),
    /// The low digits, as a number of this format keeps them.
    Wrap(NumberFormat),
    /// Worked out in binary floating point, then read exactly or by its shortest decimal.
    Double {
        exact: bool,
    },
    NotNegative,
}

#[derive(Debug)]
pub struct Constant {
    pub bytes: Vec<u8>,
    /// Absent when the bytes repeat to any length.
    pub format: Option<Format>,
    pub number: Option<Decimal>,
}

#[derive(Debug, Clone)]
pub struct Call {
    pub function: Function,
    pub arguments: Vec<Value>,
    pub slice: Option<Slice<Value>>,
}

/// A data item, or part of one.
#[derive(Debug, Clone)]
pub struct Place {
    pub item: ItemId,
    /// With every subscript at 1, unless it is a constant.
    pub address: usize,
    /// With every table at its maximum.
    pub length: usize,
    pub format: Format,
    pub dynamic: Option<Box<Dynamic>>,
}

/// What is known of a place only while the program runs.
#[derive(Debug, Clone, Default)]
pub struct Dynamic {
    /// The LINKAGE record that holds it.
    pub linkage: Option<ItemId>,
    pub subscripts: Vec<Subscript>,
    /// Tables with DEPENDING ON that come before it in its record, and those inside it.
    pub tables_before: Vec<VariableTable>,
    pub tables_inside: Vec<VariableTable>,
    pub slice: Option<Slice<Value>>,
}

#[derive(Debug, Clone)]
pub struct Subscript {
    pub index: Value,
    pub stride: usize,
    pub max: usize,
    pub counter: Option<Place>,
}

#[derive(Debug, Clone)]
pub struct VariableTable {
    pub counter: Place,
    pub stride: usize,
    pub min: usize,
    pub max: usize,
}

impl Place {
    pub fn range(&self) -> Range<usize> {
        self.address..self.address + self.length
    }

    /// Every byte that it can stand for.
    pub fn extent(&self) -> Range<usize> {
        let Some(dynamic) = &self.dynamic else { return self.range() };
        let after: usize = dynamic.subscripts.iter().map(|each| each.max.saturating_sub(1) * each.stride).sum();
        let before: usize = dynamic.tables_before.iter().map(|table| table.max * table.stride).sum();
        self.address.saturating_sub(before)..self.address + self.length + after
    }

    /// Whether it always stands for the same bytes of its record.
    pub fn is_fixed(&self) -> bool {
        self.dynamic.as_deref().is_none_or(Dynamic::is_fixed)
    }
}

impl Dynamic {
    pub(super) fn is_fixed(&self) -> bool {
        self.subscripts.is_empty()
            && self.slice.is_none()
            && self.tables_before.is_empty()
            && self.tables_inside.is_empty()
    }
}

impl Value {
    pub fn literal(literal: &Literal) -> Self {
        let (bytes, format) = literal_bytes(literal);
        let number = match &format {
            Some(Format::Number(number)) => number.decode(&bytes),
            _ => (*literal == Literal::Zero).then_some(Decimal::ZERO),
        };
        Self::Constant(Arc::new(Constant { bytes, format, number }))
    }

    pub fn number(value: &Decimal) -> Self {
        Self::literal(&Literal::Number(value.to_string()))
    }

    pub fn integer(value: usize) -> Self {
        Self::literal(&Literal::Number(value.to_string()))
    }

    pub fn binary(left: Self, operator: Operator, right: Self) -> Self {
        Self::Binary(Box::new(left), operator, Box::new(right))
    }

    pub fn call(function: Function, arguments: Vec<Self>) -> Self {
        Self::Function(Box::new(Call { function, arguments, slice: None }))
    }

    /// Some characters of CURRENT-DATE.
    pub fn clock(start: usize, length: usize) -> Self {
        let slice = Some(Slice { start: Self::integer(start), length: Some(Self::integer(length)) });
        Self::Function(Box::new(Call { function: Function::CurrentDate, arguments: Vec::new(), slice }))
    }

    pub fn place(&self) -> Option<&Place> {
        match self {
            Self::Place(place) => Some(place),
            _ => None,
        }
    }

    pub fn constant(&self) -> Option<&Constant> {
        match self {
            Self::Constant(constant) => Some(constant),
            _ => None,
        }
    }

    pub fn constant_number(&self) -> Option<&Decimal> {
        self.constant()?.number.as_ref()
    }

    /// A literal does not count: GnuCOBOL has it as plain text.
    #[inline]
    pub fn is_national(&self) -> bool {
        match self {
            Self::Place(place) => matches!(place.format, Format::National { .. }),
            Self::Function(call) => call.function == Function::NationalOf,
            _ => false,
        }
    }

    #[inline]
    pub fn is_numeric(&self) -> bool {
        match self {
            Self::Place(place) => place.format.number().is_some(),
            Self::Constant(constant) => constant.number.is_some(),
            Self::Function(call) if call.function.keeps_argument_type() => call.arguments.iter().all(Self::is_numeric),
            Self::Function(call) => !call.function.gives_text() && call.slice.is_none(),
            _ => true,
        }
    }
}

impl From<Place> for Value {
    fn from(place: Place) -> Self {
        Self::Place(place)
    }
}

impl Op {
    /// `target = value`, cut at both ends like a MOVE.
    pub fn assign(target: Place, operator: Option<Operator>, value: Value) -> Self {
        let targets = vec![Target { place: target, rounding: Rounding::Truncate, overflow: Overflow::LoseHighDigits }];
        Self::Compute(Box::new(Arithmetic { value, operator, targets, remainder: None, guarded: false }))
    }
}
