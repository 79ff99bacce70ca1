//! IBM's intermediate precision: a quotient keeps only as many decimals as the statement's other numbers have.

use super::Lowerer;
use crate::config::Platform;
use crate::program::Function;
use crate::program::ir::Value;
use crate::syntax::ast::{Expr, Operator, Test};

impl Lowerer<'_> {
    /// The expression of a COMPUTE as z/OS works it out, if that differs. `wanted` is the scale of the targets.
    pub(super) fn with_ibm_precision(&self, expr: &Expr, wanted: Option<i32>) -> Option<Expr> {
        let wanted = wanted.filter(|_| self.program.platform == Platform::Zos)?;
        let cut = match self.cut_quotients(expr, self.most_decimals(expr)?.max(wanted))?.0 {
            // Storing the result cuts it at least as short.
            Expr::Truncated(quotient, _) => *quotient,
            other => other,
        };
        (cut != *expr).then_some(cut)
    }

    /// The same for a comparison.
    pub(super) fn test_with_ibm_precision(&self, test: &Test) -> Option<Test> {
        let (Test::Compare(left, relation, right), Platform::Zos) = (test, self.program.platform) else { return None };
        let most = self.most_decimals(left)?.max(self.most_decimals(right)?);
        Some(Test::Compare(self.cut_quotients(left, most)?.0, *relation, self.cut_quotients(right, most)?.0))
    }

    /// Divisors and exponents do not count. Absent when z/OS works in floating point.
    fn most_decimals(&self, expr: &Expr) -> Option<i32> {
        match expr {
            Expr::Binary(left, Operator::Divide | Operator::Power, _) | Expr::Negate(left) => self.most_decimals(left),
            Expr::Binary(left, _, right) => Some(self.most_decimals(left)?.max(self.most_decimals(right)?)),
            _ => decimals(&self.value(expr).ok()?),
        }
    }

    /// The expression with its scale.
    fn cut_quotients(&self, expr: &Expr, most: i32) -> Option<(Expr, i32)> {
        let (left, operator, right) = match expr {
            Expr::Binary(left, operator, right) => (left, *operator, right),
            Expr::Negate(inner) => {
                return self.cut_quotients(inner, most).map(|(inner, scale)| (Expr::Negate(Box::new(inner)), scale));
            }
            _ => return Some((expr.clone(), decimals(&self.value(expr).ok()?)?)),
        };
        let ((left, first), (right, second)) = (self.cut_quotients(left, most)?, self.cut_quotients(right, most)?);
        let times = self.value(&right).ok().and_then(|exponent| Some(exponent.constant_number()?.to_integer()));
        let whole = Expr::Binary(Box::new(left), operator, Box::new(right));
        Some(match operator {
            Operator::Add | Operator::Subtract => (whole, first.max(second)),
            Operator::Multiply => (whole, first + second),
            Operator::Divide => {
                let scale = (first - second).clamp(most, most.max(MOST_DIGITS));
                (Expr::Truncated(Box::new(whole), scale), scale)
            }
            Operator::Power if second > 0 => return None,
            Operator::Power => {
                (whole, times.map_or(most, |times| (first * times.clamp(0, 30) as i32).min(MOST_DIGITS)))
            }
        })
    }
}

const MOST_DIGITS: i32 = 30;

fn decimals(value: &Value) -> Option<i32> {
    use Function::*;
    match value {
        Value::Place(place) => {
            place.format.number().filter(|number| !number.is_floating()).map(|number| number.scale.max(0).into())
        }
        Value::Constant(constant) => constant.number.as_ref().map(|number| number.scale()),
        Value::Function(call) => match call.function {
            Abs | Max | Min | Range | Sum => {
                call.arguments.iter().try_fold(0, |most, each| Some(decimals(each)?.max(most)))
            }
            DateOfInteger | DayOfInteger | Factorial | Integer | IntegerOfDate | IntegerOfDay | IntegerPart
            | Length | Mod | Ord | OrdMax | OrdMin | Sign | DateToYyyymmdd | DayToYyyyddd | YearToYyyy | TestDay
            | TestDate | TestNumval | TestNumvalC => Some(0),
            _ => None,
        },
        Value::Binary(left, _, right) => Some(decimals(left)?.max(decimals(right)?)),
        _ => Some(0),
    }
}
