//! Integer expressions over the input: what the shadow knows of a number.

use rustc_hash::FxHashMap;

use crate::data::{Decimal, NumberFormat, Rounding, power_of_ten};
use crate::syntax::ast::Operator;

/// The decimals that a term keeps of a quotient. A solution is checked by a real run anyway.
const QUOTIENT_DECIMALS: i32 = 8;

pub type TermId = u32;

/// A byte of the scenario.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub dataset: usize,
    pub record: usize,
    pub offset: usize,
}

/// Some input bytes, read as the mantissa of a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Variable {
    pub position: Position,
    pub format: NumberFormat,
    /// The bytes are a date as SQL writes it, and the number is how many days it is moved.
    pub moves_date: bool,
}

/// Operands come before the terms that use them. Division truncates, as in COBOL.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Term {
    Constant(i128),
    Input(Variable),
    Sum(TermId, TermId),
    Difference(TermId, TermId),
    Product(TermId, TermId),
    Quotient(TermId, TermId),
    Remainder(TermId, TermId),
    /// The quotient, rounded half away from zero.
    Rounded(TermId, TermId),
    Magnitude(TermId),
}

impl Term {
    pub fn operands(self) -> impl Iterator<Item = TermId> {
        let (left, right) = match self {
            Self::Constant(_) | Self::Input(_) => (None, None),
            Self::Magnitude(only) => (Some(only), None),
            Self::Sum(left, right)
            | Self::Difference(left, right)
            | Self::Product(left, right)
            | Self::Quotient(left, right)
            | Self::Remainder(left, right)
            | Self::Rounded(left, right) => (Some(left), Some(right)),
        };
        left.into_iter().chain(right)
    }

    /// The same operation on other operands.
    pub fn map(self, new: impl Fn(TermId) -> TermId) -> Self {
        match self {
            Self::Constant(_) | Self::Input(_) => self,
            Self::Sum(left, right) => Self::Sum(new(left), new(right)),
            Self::Difference(left, right) => Self::Difference(new(left), new(right)),
            Self::Product(left, right) => Self::Product(new(left), new(right)),
            Self::Quotient(left, right) => Self::Quotient(new(left), new(right)),
            Self::Remainder(left, right) => Self::Remainder(new(left), new(right)),
            Self::Rounded(left, right) => Self::Rounded(new(left), new(right)),
            Self::Magnitude(only) => Self::Magnitude(new(only)),
        }
    }

    /// The value of a term that is no input. Absent on overflow or division by zero.
    #[inline]
    pub fn evaluate(self, value: impl Fn(TermId) -> i128) -> Option<i128> {
        match self {
            Self::Constant(constant) => Some(constant),
            Self::Input(_) => None,
            Self::Sum(left, right) => value(left).checked_add(value(right)),
            Self::Difference(left, right) => value(left).checked_sub(value(right)),
            Self::Product(left, right) => value(left).checked_mul(value(right)),
            Self::Quotient(left, right) => value(left).checked_div(value(right)),
            Self::Remainder(left, right) => value(left).checked_rem(value(right)),
            Self::Rounded(left, right) => {
                value(left).checked_add(value(left).signum() * (value(right) / 2))?.checked_div(value(right))
            }
            Self::Magnitude(only) => value(only).checked_abs(),
        }
    }
}

/// `term / 10^scale`
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Symbolic {
    pub term: TermId,
    pub scale: i32,
}

/// Each distinct term once, with the value that it has in the run. A term whose value overflows is not made.
#[derive(Debug, Default, Clone)]
pub struct Terms {
    pub nodes: Vec<Term>,
    pub values: Vec<i128>,
    index: FxHashMap<Term, TermId>,
}

impl Terms {
    pub fn value(&self, id: TermId) -> i128 {
        self.values[id as usize]
    }

    fn intern(&mut self, term: Term, value: i128) -> TermId {
        *self.index.entry(term).or_insert_with(|| {
            self.nodes.push(term);
            self.values.push(value);
            self.nodes.len() as TermId - 1
        })
    }

    pub fn constant(&mut self, value: i128) -> TermId {
        self.intern(Term::Constant(value), value)
    }

    pub fn input(&mut self, variable: Variable, value: i128) -> TermId {
        self.intern(Term::Input(variable), value)
    }

    pub fn is_constant(&self, id: TermId) -> bool {
        matches!(self.nodes[id as usize], Term::Constant(_))
    }

    pub fn make(&mut self, term: Term) -> Option<TermId> {
        let value = term.evaluate(|id| self.value(id))?;
        let is = |id: TermId, wanted| self.nodes[id as usize] == Term::Constant(wanted);
        Some(match term {
            _ if term.operands().all(|id| self.is_constant(id)) => self.constant(value),
            Term::Sum(zero, same) | Term::Sum(same, zero) | Term::Difference(same, zero) if is(zero, 0) => same,
            Term::Product(one, same) | Term::Product(same, one) | Term::Quotient(same, one) if is(one, 1) => same,
            _ => self.intern(term, value),
        })
    }

    /// `operation(term, 10^exponent)`
    pub fn with_power(&mut self, operation: fn(TermId, TermId) -> Term, term: TermId, exponent: i32) -> Option<TermId> {
        let unit = self.constant(power_of_ten(exponent)?);
        self.make(operation(term, unit))
    }

    /// A number as a term: its own, or else a constant.
    pub fn lift(&mut self, value: &Decimal, symbolic: Option<Symbolic>) -> Option<Symbolic> {
        symbolic.or_else(|| {
            let value = value.round(value.scale().min(QUOTIENT_DECIMALS * 2), Rounding::Truncate);
            Some(Symbolic { term: self.constant(value.mantissa()?), scale: value.scale() })
        })
    }

    pub fn rescale(&mut self, number: Symbolic, scale: i32, rounded: bool) -> Option<Symbolic> {
        let operation = match (scale >= number.scale, rounded) {
            (true, _) => Term::Product,
            (false, true) => Term::Rounded,
            (false, false) => Term::Quotient,
        };
        Some(Symbolic { term: self.with_power(operation, number.term, (scale - number.scale).abs())?, scale })
    }

    /// Applies an operation to two numbers at their common scale.
    pub fn aligned(
        &mut self,
        operation: fn(TermId, TermId) -> Term,
        left: Symbolic,
        right: Symbolic,
    ) -> Option<Symbolic> {
        let scale = left.scale.max(right.scale);
        let (left, right) = (self.rescale(left, scale, false)?, self.rescale(right, scale, false)?);
        Some(Symbolic { term: self.make(operation(left.term, right.term))?, scale })
    }

    pub fn apply(&mut self, left: Symbolic, operator: Operator, right: Symbolic) -> Option<Symbolic> {
        match operator {
            Operator::Add => self.aligned(Term::Sum, left, right),
            Operator::Subtract => self.aligned(Term::Difference, left, right),
            Operator::Multiply => Some(Symbolic {
                term: self.make(Term::Product(left.term, right.term))?,
                scale: left.scale + right.scale,
            }),
            Operator::Divide => {
                let scale = (left.scale - right.scale).max(QUOTIENT_DECIMALS);
                let dividend = self.rescale(left, scale + right.scale, false)?;
                Some(Symbolic { term: self.make(Term::Quotient(dividend.term, right.term))?, scale })
            }
            Operator::Power => None,
        }
    }
}
