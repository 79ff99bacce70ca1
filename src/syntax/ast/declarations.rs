//! A program's divisions, files and data entries.

use super::{Literal, Name, OpenMode, Statement};
use crate::syntax::Span;

#[derive(Debug, Default)]
pub struct Program {
    pub name: String,
    pub span: Span,
    /// The index of the program that contains this one.
    pub parent: Option<usize>,
    pub is_initial: bool,
    pub environment: Environment,
    pub files: Vec<FileDescription>,
    pub working_storage: Vec<Entry>,
    pub local_storage: Vec<Entry>,
    pub linkage: Vec<Entry>,
    pub parameters: Vec<Name>,
    /// Statements before the first header form a paragraph with no name.
    pub paragraphs: Vec<Paragraph>,
}

#[derive(Debug, Default)]
pub struct Environment {
    pub selects: Vec<Select>,
    pub decimal_point_is_comma: bool,
    pub currency: Option<u8>,
    /// Each mnemonic name with the device that it stands for.
    pub mnemonics: Vec<(String, String)>,
    /// Each class name with its members.
    pub classes: Vec<(String, Vec<u8>)>,
    pub alphabets: Vec<(String, Alphabet)>,
    pub collating_sequence: Option<String>,
    pub symbolic_characters: Vec<(String, u8)>,
    /// Each condition name of an external switch: the switch, and whether it means "on".
    pub switch_conditions: Vec<(String, String, bool)>,
    /// Groups of files that share one record area.
    pub same_record_areas: Vec<Vec<String>>,
}

#[derive(Debug, Clone)]
pub enum Alphabet {
    Native,
    Ebcdic,
    /// In ascending order; the characters of one group are equal.
    Listed(Vec<Vec<u8>>),
}

#[derive(Debug, Clone, Default)]
pub struct Select {
    pub name: String,
    pub span: Span,
    pub optional: bool,
    pub assign: String,
    pub assign_is_literal: bool,
    /// The index of the token that holds `assign`.
    pub assign_token: usize,
    pub organization: Organization,
    pub access: Access,
    pub record_key: Option<Name>,
    /// Each with whether it allows duplicates.
    pub alternate_keys: Vec<(Name, bool)>,
    pub relative_key: Option<Name>,
    pub status: Option<Name>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Organization {
    #[default]
    Sequential,
    LineSequential,
    Indexed,
    Relative,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Access {
    #[default]
    Sequential,
    Random,
    Dynamic,
}

#[derive(Debug, Default)]
pub struct FileDescription {
    pub name: String,
    pub span: Span,
    pub is_sort: bool,
    pub is_external: bool,
    pub is_global: bool,
    pub min_length: Option<usize>,
    pub max_length: Option<usize>,
    /// Absent when no clause says so, and the lengths of the records decide.
    pub is_varying: Option<bool>,
    pub length_field: Option<Name>,
    pub linage: Option<Linage>,
    pub entries: Vec<Entry>,
}

#[derive(Debug, Clone)]
pub struct Linage {
    pub lines: super::Expr,
    pub footing: Option<super::Expr>,
    pub top: Option<super::Expr>,
    pub bottom: Option<super::Expr>,
}

#[derive(Debug, Clone, Default)]
pub struct Entry {
    pub level: u8,
    /// Absent for FILLER.
    pub name: Option<String>,
    pub span: Span,
    pub picture: Option<String>,
    pub usage: Option<Usage>,
    pub sign: Option<SignClause>,
    pub synchronized: bool,
    pub justified: bool,
    pub blank_when_zero: bool,
    pub is_external: bool,
    pub is_global: bool,
    pub redefines: Option<String>,
    pub renames: Option<Box<(Name, Option<Name>)>>,
    pub occurs: Option<Box<Occurs>>,
    /// Each with the end of its THRU range.
    pub values: Vec<(Literal, Option<Literal>)>,
    pub false_value: Option<Literal>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Display,
    Binary,
    /// COMP-5: the machine's byte order, and no limit by digits.
    NativeBinary,
    Packed,
    Float,
    Double,
    Index,
    Pointer,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, serde::Serialize)]
pub struct SignClause {
    pub leading: bool,
    pub separate: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Occurs {
    pub min: usize,
    pub max: usize,
    pub depending_on: Option<Name>,
    /// Each with whether it ascends.
    pub keys: Vec<(Name, bool)>,
    pub indexes: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Paragraph {
    pub name: String,
    pub span: Span,
    pub is_section: bool,
    pub in_declaratives: bool,
    pub handles: Option<ErrorScope>,
    /// Whether it handles the errors of contained programs too.
    pub is_global: bool,
    /// The index of the first token after the header.
    pub body_token: usize,
    pub sentences: Vec<Vec<Statement>>,
}

/// What a USE AFTER ERROR section applies to.
#[derive(Debug, Clone)]
pub enum ErrorScope {
    Files(Vec<String>),
    Mode(OpenMode),
    /// USE FOR DEBUGGING, which never runs.
    Nothing,
}
