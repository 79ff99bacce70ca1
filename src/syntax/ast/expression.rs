//! Operands, arithmetic and conditions.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Tokens;
use crate::syntax::Span;

/// A list that is seldom long, and so seldom allocated.
pub type Few<T> = SmallVec<[T; 4]>;

/// A name with its qualifiers, innermost first.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Name {
    pub word: String,
    pub qualifiers: Vec<String>,
    pub span: Span,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Identifier {
    pub name: Name,
    pub subscripts: Vec<Expr>,
    pub slice: Option<Box<Slice<Expr>>>,
}

impl From<Name> for Identifier {
    fn from(name: Name) -> Self {
        Self { name, subscripts: Vec::new(), slice: None }
    }
}

/// Reference modification.
#[derive(Debug, Clone, PartialEq)]
pub struct Slice<E> {
    pub start: E,
    pub length: Option<E>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Literal {
    /// As written, with its sign and decimal point.
    Number(String),
    Text(Vec<u8>),
    National(Vec<u8>),
    Zero,
    Space,
    HighValue,
    LowValue,
    Quote,
    Null,
    All(Vec<u8>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Expr {
    Identifier(Identifier),
    Literal(Literal),
    /// The arguments stand in `subscripts`.
    Function(Identifier),
    LengthOf(Identifier),
    AddressOf(Identifier),
    Binary(Box<Expr>, Operator, Box<Expr>),
    Negate(Box<Expr>),
    /// Cut after so many decimals, as z/OS keeps a quotient. No source has this form.
    Truncated(Box<Expr>, i32),
}

impl Expr {
    pub fn integer(value: usize) -> Self {
        Self::Literal(Literal::Number(value.to_string()))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Relation {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Relation {
    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterOrEqual,
            Self::LessOrEqual => Self::Greater,
            Self::Greater => Self::LessOrEqual,
            Self::GreaterOrEqual => Self::Less,
        }
    }

    /// The relation that holds with the operands swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            symmetric => symmetric,
        }
    }
}

/// One simple condition. Abbreviations are already written out.
#[derive(Debug, Clone)]
pub enum Test {
    Compare(Expr, Relation, Expr),
    /// NUMERIC, ALPHABETIC and its two cases, or a class of the program.
    Class(Expr, String),
    /// An 88-level name, or the status of a switch.
    Named(Identifier),
}

impl From<Test> for Logic<Arc<Test>> {
    fn from(test: Test) -> Self {
        Self::Simple(test.into())
    }
}

/// Simple conditions joined by AND, OR and NOT. They are evaluated from the left, as far as needed.
#[derive(Debug, Clone)]
pub enum Logic<T> {
    Simple(T),
    Not(Box<Logic<T>>),
    /// True when empty.
    And(Vec<Logic<T>>),
    /// False when empty.
    Or(Vec<Logic<T>>),
}

impl<T> Logic<T> {
    pub fn all(mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 { parts.remove(0) } else { Self::And(parts) }
    }

    pub fn any(mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 { parts.remove(0) } else { Self::Or(parts) }
    }

    pub fn negated_if(self, negate: bool) -> Self {
        if negate { Self::Not(Box::new(self)) } else { self }
    }

    pub fn try_map<U, E>(&self, convert: &mut impl FnMut(&T) -> Result<U, E>) -> Result<Logic<U>, E> {
        let mut each = |parts: &[Self]| {
            let mut converted = Vec::with_capacity(parts.len());
            parts.iter().try_for_each(|part| part.try_map(convert).map(|part| converted.push(part))).map(|()| converted)
        };
        Ok(match self {
            Self::And(parts) => Logic::And(each(parts)?),
            Self::Or(parts) => Logic::Or(each(parts)?),
            Self::Simple(simple) => Logic::Simple(convert(simple)?),
            Self::Not(inner) => Logic::Not(Box::new(inner.try_map(convert)?)),
        })
    }

    /// The simple conditions, from the left.
    pub fn simples(&self) -> Few<&T> {
        let mut simples = Few::new();
        self.visit(true, &mut |simple, _| simples.push(simple));
        simples
    }

    /// Shows each simple condition, with the value that it leads towards when it holds. `holds` is that of the whole.
    pub fn visit<'a>(&'a self, holds: bool, visit: &mut impl FnMut(&'a T, bool)) {
        match self {
            Self::Simple(simple) => visit(simple, holds),
            Self::Not(inner) => inner.visit(!holds, visit),
            Self::And(parts) | Self::Or(parts) => parts.iter().for_each(|part| part.visit(holds, visit)),
        }
    }

    pub fn simples_mut(&mut self) -> Few<&mut T> {
        match self {
            Self::Simple(simple) => smallvec::smallvec![simple],
            Self::Not(inner) => inner.simples_mut(),
            Self::And(parts) | Self::Or(parts) => parts.iter_mut().flat_map(Self::simples_mut).collect(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Condition {
    pub logic: Logic<Arc<Test>>,
    pub tokens: Tokens,
}
