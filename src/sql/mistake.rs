//! The mistakes that the designer can switch on in a statement.

use jiff::Span;

use super::{Moment, SqlResult, Value};
use crate::syntax::ast::{Operator, Relation};

/// How a mutant's statement differs from the program's. Comparisons and parameters go by their index in the plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mistake {
    Relation(usize, Relation),
    LeftOut(usize),
    /// Either of those, but only where the statement would have found no row, or only where it would have found some.
    Loosened {
        comparison: usize,
        relation: Option<Relation>,
        has_rows: bool,
    },
    /// The comparison holds where an operand is NULL.
    NullMatches(usize),
    NotRun,
    /// It runs once for each value of the parameters that it compares with, one of them perhaps ignored.
    Remembered(Option<usize>),
    ErrorRollsBack,
    FirstOfMany,
    NullAsZero,
    ZeroAsNull,
    NoRowClears,
    /// A month has 30 days, and a year 365.
    FixedMonths,
    /// A day that the month does not have goes into the next, in place of being its last.
    RollsOver,
}

impl Mistake {
    /// The result, if the mistake is one of date arithmetic and this is such.
    pub(super) fn calculate(self, left: &Value, operator: Operator, right: &Value) -> Option<SqlResult<Value>> {
        let (Self::FixedMonths | Self::RollsOver, Value::Duration(span)) = (self, right) else { return None };
        let days = |count: i64| Some(Value::Duration(Span::new().try_days(count).ok()?.into()));
        let length = i64::from(span.get_years()) * 365 + i64::from(span.get_months()) * 30;
        match self {
            _ if length == 0 => None,
            Self::FixedMonths => Some(left.calculate(operator, &days(length)?)),
            _ => {
                let moved = left.calculate(operator, right).ok()?;
                let lost = left.moment(Moment::Date).ok()?.day() - moved.moment(Moment::Date).ok()?.day();
                Some(moved.calculate(Operator::Add, &days(lost.into())?))
            }
        }
    }
}
