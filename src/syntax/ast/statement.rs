//! Statements. Those that are generic over the operand keep their shape when names are resolved.

use super::{Condition, Expr, Identifier, Name, Operator, Relation, Tokens};
use crate::syntax::Diagnostic;

#[derive(Debug)]
pub struct Statement {
    pub verb: Verb,
    /// Without the statements nested in it.
    pub head: Tokens,
    /// AT END, INVALID KEY, ON SIZE ERROR and the like.
    pub phrases: Vec<Phrases>,
}

pub type Block = Vec<Statement>;

/// A phrase and its NOT form. At least one is present.
#[derive(Debug)]
pub struct Phrases {
    pub kind: Exception,
    pub on: Option<Block>,
    pub not_on: Option<Block>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exception {
    SizeError,
    Overflow,
    AtEnd,
    InvalidKey,
    EndOfPage,
    CallFailed,
}

impl Exception {
    pub fn words(self) -> &'static str {
        match self {
            Self::SizeError => "ON SIZE ERROR",
            Self::Overflow => "ON OVERFLOW",
            Self::AtEnd => "AT END",
            Self::InvalidKey => "INVALID KEY",
            Self::EndOfPage => "AT END-OF-PAGE",
            Self::CallFailed => "ON EXCEPTION",
        }
    }
}

#[derive(Debug)]
pub enum Verb {
    Move {
        source: Expr,
        targets: Vec<Identifier>,
    },
    /// MOVE when there is no operator; otherwise ADD or SUBTRACT.
    Corresponding {
        operator: Option<Operator>,
        source: Identifier,
        target: Identifier,
        rounded: bool,
    },
    /// Each target gets the value or, with an operator, `target operator value`.
    Arithmetic {
        value: Expr,
        operator: Option<Operator>,
        targets: Vec<(Identifier, bool)>,
        remainder: Option<Identifier>,
    },
    Initialize {
        targets: Vec<Identifier>,
        with_filler: bool,
        replacing: Vec<(String, Expr)>,
    },
    SetTo {
        targets: Vec<Expr>,
        value: Expr,
    },
    SetCondition {
        targets: Vec<Identifier>,
        value: bool,
    },
    SetSwitches(Vec<(String, bool)>),
    String(Concatenation<Expr>),
    Unstring(Box<Unstring<Expr>>),
    Inspect(Inspect<Expr>),
    Display {
        values: Vec<Expr>,
        device: Option<String>,
        newline: bool,
    },
    /// `from` is a device, or DATE, DATE YYYYMMDD, DAY, DAY YYYYDDD, DAY-OF-WEEK or TIME.
    Accept {
        target: Identifier,
        from: Option<String>,
    },
    If {
        condition: Condition,
        then: Block,
        otherwise: Block,
    },
    /// Each arm's condition stands for all its WHENs, with the subjects written in.
    Evaluate {
        subjects: Tokens,
        arms: Vec<(Condition, Block)>,
        other: Block,
    },
    Perform {
        body: PerformBody,
        repeat: Repeat,
    },
    Search {
        table: Name,
        binary: bool,
        varying: Option<Identifier>,
        at_end: Option<Block>,
        arms: Vec<(Condition, Block)>,
    },
    GoTo {
        targets: Vec<Name>,
        depending_on: Option<Identifier>,
    },
    Alter(Vec<(Name, Name)>),
    NextSentence,
    Continue,
    ExitProgram,
    ExitPerform {
        cycle: bool,
    },
    ExitParagraph,
    ExitSection,
    GoBack,
    StopRun,
    Call {
        program: Expr,
        arguments: Vec<Argument<Expr>>,
        returning: Option<Identifier>,
    },
    Cancel(Vec<Expr>),
    Entry {
        name: String,
        parameters: Vec<Name>,
    },
    Open(Vec<(OpenMode, Name)>),
    Close(Vec<(Name, Closing)>),
    /// READ and RETURN.
    Read {
        file: Name,
        next: bool,
        into: Option<Identifier>,
        key: Option<Name>,
    },
    /// WRITE and RELEASE.
    Write {
        record: Name,
        from: Option<Expr>,
        advancing: Option<Box<Advancing<Expr>>>,
    },
    Rewrite {
        record: Name,
        from: Option<Expr>,
    },
    Delete(Name),
    Start {
        file: Name,
        key: Option<(Relation, Name)>,
    },
    /// SORT and MERGE. Each key has whether it ascends.
    Sort {
        file: Name,
        keys: Vec<(Name, bool)>,
        alphabet: Option<String>,
        input: Box<SortSide>,
        output: Box<SortSide>,
    },
    /// EXEC SQL and EXEC CICS: the language, and the tokens up to END-EXEC.
    Exec(String, Tokens),
    NotUnderstood(Diagnostic),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OpenMode {
    Input,
    Output,
    InputOutput,
    Extend,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Closing {
    Normal,
    WithLock,
    /// REEL and UNIT leave the file open.
    Reel,
}

/// From one paragraph or section THRU another.
pub type Procedures = (Name, Option<Name>);

#[derive(Debug)]
pub enum PerformBody {
    Procedures(Procedures),
    Inline(Block),
}

#[derive(Debug)]
pub enum Repeat {
    Once,
    Times(Expr),
    /// The outermost loop comes first.
    Until {
        test_after: bool,
        loops: Vec<Loop>,
    },
}

#[derive(Debug)]
pub struct Loop {
    /// The variable, FROM and BY.
    pub varying: Option<(Identifier, Expr, Expr)>,
    pub until: Condition,
}

#[derive(Debug)]
pub enum SortSide {
    Files(Vec<Name>),
    Procedures(Procedures),
}

#[derive(Debug, Clone)]
pub struct Argument<E> {
    /// Absent when OMITTED.
    pub value: Option<E>,
    pub by_reference: bool,
}

#[derive(Debug, Clone)]
pub struct Advancing<E> {
    pub before: bool,
    /// Absent for PAGE.
    pub lines: Option<E>,
}

/// The STRING statement.
#[derive(Debug, Clone)]
pub struct Concatenation<E> {
    /// Each with its delimiter, which is absent for SIZE.
    pub parts: Vec<(E, Option<E>)>,
    pub target: E,
    pub pointer: Option<E>,
}

#[derive(Debug, Clone)]
pub struct Unstring<E> {
    pub source: E,
    /// Each with whether it has ALL.
    pub delimiters: Vec<(E, bool)>,
    pub receivers: Vec<Receiver<E>>,
    pub pointer: Option<E>,
    pub tally: Option<E>,
}

#[derive(Debug, Clone)]
pub struct Receiver<E> {
    pub target: E,
    pub delimiter: Option<E>,
    pub count: Option<E>,
}

#[derive(Debug, Clone)]
pub struct Inspect<E> {
    pub target: E,
    pub tallying: Vec<InspectRule<E>>,
    pub replacing: Vec<InspectRule<E>>,
}

#[derive(Debug, Clone)]
pub struct InspectRule<E> {
    pub mode: InspectMode,
    /// Absent for CHARACTERS.
    pub pattern: Option<E>,
    /// The counter, or the replacement.
    pub result: E,
    pub before: Option<E>,
    pub after: Option<E>,
    /// Whether BEFORE is written first. GnuCOBOL looks for the second limit within what the first leaves.
    pub before_leads: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InspectMode {
    All,
    Leading,
    Trailing,
    First,
    Converting,
}
