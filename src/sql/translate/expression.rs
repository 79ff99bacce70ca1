//! Conditions and expressions. A condition is true, false or NULL to SQLite; an expression is the number of a value.

use super::query::list;
use super::{HINT, Translator};
use crate::data::{Decimal, hex};
use crate::sql::ddl::data_type;
use crate::sql::engine::{OPERATORS, RELATIONS};
use crate::sql::value::{MAX_DIGITS, QUOTIENT_SCALE};
use crate::sql::{Moment, Operand, SqlError, SqlResult, Token, Type, Value, functions};
use crate::syntax::ast::{Operator, Relation};

const MAX_DEPTH: usize = 40;
/// Some forms repeat an operand, so that nesting them doubles the text.
const MAX_SQL_BYTES: usize = 1 << 20;
const UNITS: [&str; 7] = ["YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND", "MICROSECOND"];

#[derive(Clone)]
pub struct Expr {
    pub sql: String,
    pub operand: Operand,
    /// Known for a column, and for a decimal as far as its scale goes.
    pub kind: Option<Type>,
    pub is_condition: bool,
}

impl Expr {
    pub fn computed(sql: String) -> Self {
        Self { sql, operand: Operand::Computed, kind: None, is_condition: false }
    }

    fn condition(sql: String) -> Self {
        Self { is_condition: true, ..Self::computed(format!("({sql})")) }
    }

    fn decimal(sql: String, scale: Option<u8>) -> Self {
        Self { kind: scale.map(|scale| Type::Decimal(MAX_DIGITS, scale)), ..Self::computed(sql) }
    }

    fn constant(value: Value) -> Self {
        let expr = match &value {
            Value::Number(number, None) => Self::decimal(format!("number('{number}',0)"), Some(number.scale() as u8)),
            Value::Number(number, _) => Self::computed(format!("number('{number}',1)")),
            _ => Self::computed(format!("string(x'{}')", hex(&value.text()))),
        };
        Self { operand: Operand::Constant(value), ..expr }
    }

    fn integer(value: usize) -> Self {
        Self::constant(Value::integer(value as i64))
    }

    fn call(name: &str, arguments: &[Self]) -> Self {
        Self::computed(format!("call('{name}',{})", list(arguments.iter().map(|each| each.sql.clone()))))
    }

    fn scale(&self) -> Option<u8> {
        if let Some(Type::Decimal(_, scale)) = self.kind { Some(scale) } else { None }
    }

    /// One of several values, at the scale of the finest.
    fn one_of(sql: String, choices: &[Self]) -> Self {
        match choices.iter().filter_map(Self::scale).max() {
            Some(scale) => Self::decimal(
                Self::call("widened", &[Self::computed(sql), Self::integer(scale.into())]).sql,
                Some(scale),
            ),
            None => Self::computed(sql),
        }
    }

    /// In the form in which SQLite asks for the order of values.
    pub fn sortable(&self) -> String {
        match self.operand {
            Operand::Column(_) => self.sql.clone(),
            _ => format!("CAST({} AS TEXT) COLLATE DB2", self.sql),
        }
    }
}

impl Translator<'_> {
    pub(super) fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> SqlResult<T>) -> SqlResult<T> {
        self.depth += 1;
        let too_deep = || SqlError::unsupported(format!("the statement is nested more than {MAX_DEPTH} deep"));
        let result = if self.depth > MAX_DEPTH { Err(too_deep()) } else { inner(self) };
        self.depth -= 1;
        result
    }

    fn checked(expr: Expr, is_condition: bool) -> SqlResult<Expr> {
        match expr.is_condition == is_condition {
            _ if expr.sql.len() > MAX_SQL_BYTES => Err(SqlError::unsupported("the statement is too long")),
            true => Ok(expr),
            false => Err(SqlError::unsupported("a condition and a value cannot stand for each other")),
        }
    }

    pub(super) fn condition(&mut self) -> SqlResult<String> {
        Ok(Self::checked(self.logic("OR")?, true)?.sql)
    }

    pub(super) fn value(&mut self) -> SqlResult<Expr> {
        Self::checked(self.sum()?, false)
    }

    pub(super) fn values(&mut self) -> SqlResult<Vec<Expr>> {
        let mut values = vec![self.value()?];
        while self.reader.take(",") {
            values.push(self.value()?);
        }
        Ok(values)
    }

    fn logic(&mut self, word: &str) -> SqlResult<Expr> {
        let mut parts = Vec::new();
        while parts.is_empty() || self.reader.take(word) {
            parts.push(if word == "OR" { self.logic("AND") } else { self.nested(Self::predicate) }?);
        }
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let parts = parts.into_iter().map(|part| Ok(Self::checked(part, true)?.sql)).collect::<SqlResult<Vec<_>>>()?;
        Ok(Expr::condition(parts.join(&format!(" {word} "))))
    }

    fn compared(&mut self, left: &Expr, relation: Relation, right: &Expr) -> String {
        let id = self.plan.comparisons.len();
        self.plan.comparisons.push((left.operand.clone(), relation, right.operand.clone()));
        let has_column = [left, right].iter().any(|side| matches!(side.operand, Operand::Column(_)));
        let is_keyed = relation == Relation::Equal && has_column;
        let hint = is_keyed.then(|| format!("{HINT}{}={} AND {HINT}", left.sortable(), right.sortable()));
        let hint = hint.filter(|hint| hint.matches(HINT).count() == 2).unwrap_or_default();
        let relation = RELATIONS.iter().position(|&(_, known)| known == relation).unwrap_or(0);
        format!("({hint}compare({id},{relation},{},{}))", left.sql, right.sql)
    }

    fn subquery(&mut self) -> SqlResult<(String, Expr)> {
        let mut query = self.query(false)?;
        self.reader.expect(")")?;
        if query.outputs.len() > 1 {
            return Err(SqlError::unsupported("a subquery with several columns is not supported"));
        }
        Ok((query.sql, query.outputs.remove(0).1))
    }

    fn predicate(&mut self) -> SqlResult<Expr> {
        if self.reader.take("NOT") {
            return Ok(Expr::condition(format!("NOT {}", Self::checked(self.nested(Self::predicate)?, true)?.sql)));
        } else if self.reader.take("EXISTS (") {
            let query = self.query(false)?;
            return self.reader.expect(")").map(|()| Expr::condition(format!("EXISTS({})", query.sql)));
        }
        let left = self.sum()?;
        if left.is_condition {
            return Ok(left);
        } else if let Some(&(_, relation)) = RELATIONS.iter().find(|(symbol, _)| self.reader.take(symbol)) {
            let right = self.value()?;
            return Ok(Expr::condition(self.compared(&left, relation, &right)));
        } else if let Some(test) = self.reader.take_any(&["IS NULL", "IS NOT NULL"]) {
            return Ok(Expr::condition(format!("{} {test}", left.sql)));
        }
        let not = self.reader.take_any(&["NOT"]).unwrap_or_default();
        let test = if self.reader.take("BETWEEN") {
            let low = self.value()?;
            self.reader.expect("AND")?;
            let high = self.value()?;
            self.compared(&left, Relation::GreaterOrEqual, &low)
                + " AND "
                + &self.compared(&left, Relation::LessOrEqual, &high)
        } else if self.reader.take("LIKE") {
            let pattern = self.value()?;
            let escape = if self.reader.take("ESCAPE") { format!(",{}", self.value()?.sql) } else { String::new() };
            self.plan.patterns.push((left.operand, pattern.operand));
            format!("matches({},{}{escape})", left.sql, pattern.sql)
        } else if self.reader.sees("IN ( SELECT") && self.reader.take("IN (") {
            let (query, output) = self.subquery()?;
            let output = Expr { sql: "member.c0".into(), ..output };
            // Each comparison is made for the designer to see; SQLite's own IN knows what NULL does.
            let found = self.compared(&left, Relation::Equal, &output);
            format!("EXISTS(SELECT 1 FROM ({query}) AS member WHERE {found}) OR {} IN ({query})", left.sortable())
        } else if self.reader.take("IN (") {
            let members = self.values()?;
            self.reader.expect(")")?;
            members.iter().map(|member| self.compared(&left, Relation::Equal, member)).collect::<Vec<_>>().join(" OR ")
        } else {
            return if not.is_empty() { Ok(left) } else { Err(self.reader.unexpected()) };
        };
        Ok(Expr::condition(format!("{not}({test})")))
    }

    fn calculated(left: Expr, symbol: &str, right: Expr) -> SqlResult<Expr> {
        let (left, right) = (Self::checked(left, false)?, Self::checked(right, false)?);
        let Some(index) = OPERATORS.iter().position(|(known, _)| *known == symbol) else {
            return Ok(Expr::call("CONCAT", &[left, right]));
        };
        let scale = left.scale().max(right.scale()).map(|finest| match OPERATORS[index].1 {
            Operator::Multiply => left.scale().unwrap_or(0).saturating_add(right.scale().unwrap_or(0)).min(MAX_DIGITS),
            Operator::Divide => QUOTIENT_SCALE as u8,
            _ => finest,
        });
        Ok(Expr::decimal(format!("calculate({index},{},{})", left.sql, right.sql), scale))
    }

    fn sum(&mut self) -> SqlResult<Expr> {
        let mut left = self.product()?;
        while let Some(symbol) = self.reader.take_any(&["+", "-"]) {
            left = Self::calculated(left, symbol, self.product()?)?;
        }
        Ok(left)
    }

    fn product(&mut self) -> SqlResult<Expr> {
        let mut left = self.nested(Self::factor)?;
        while let Some(symbol) = self.reader.take_any(&["*", "/", "||", "CONCAT"]) {
            left = Self::calculated(left, symbol, self.nested(Self::factor)?)?;
        }
        Ok(left)
    }

    fn factor(&mut self) -> SqlResult<Expr> {
        if let Some(sign) = self.reader.take_any(&["+", "-"]) {
            let value = self.nested(Self::factor)?;
            return match &value.operand {
                _ if sign == "+" => Ok(value),
                Operand::Constant(Value::Number(number, bytes)) => {
                    Ok(Expr::constant(Value::Number(number.negated(), *bytes)))
                }
                _ => Self::calculated(Expr::integer(0), sign, value),
            };
        }
        let value = self.primary()?;
        Ok(
            match UNITS
                .iter()
                .find(|unit| !value.is_condition && (self.reader.take(unit) || self.reader.take(&format!("{unit}S"))))
            {
                Some(unit) => Expr::call(&format!("{}s", unit.to_ascii_lowercase()), &[value]),
                None => value,
            },
        )
    }

    fn primary(&mut self) -> SqlResult<Expr> {
        let start = self.reader;
        for (index, kind) in ["DATE", "TIME", "TIMESTAMP"].into_iter().enumerate() {
            if self.reader.take_any(&[&format!("CURRENT {kind}"), &format!("CURRENT_{kind}")]).is_some() {
                return Ok(Expr::computed(format!("clock({index})")));
            }
        }
        self.reader.at += 1;
        Ok(match start.peek().ok_or_else(|| start.unexpected())? {
            Token::Number(digits) => {
                let number: Decimal =
                    digits.parse().ok().filter(|_| digits.len() <= 33).ok_or_else(|| start.unexpected())?;
                Expr::constant(digits.parse().map_or(Value::Number(number, None), Value::integer))
            }
            Token::Text(bytes) => Expr::constant(Value::Text(bytes.clone())),
            Token::Parameter(index) => {
                Expr { operand: Operand::Parameter(*index), ..Expr::computed(format!("?{}", index + 1)) }
            }
            _ if start.sees("( SELECT") => {
                let (query, output) = self.subquery()?;
                Expr { kind: output.kind, ..Expr::computed(format!("(SELECT fold_only(c0) FROM ({query}))")) }
            }
            Token::Symbol("(") => self.logic("OR").and_then(|inner| self.reader.expect(")").map(|()| inner))?,
            _ if start.sees("NULL") => Expr::computed("NULL".into()),
            _ if start.sees("CASE") => self.case()?,
            _ if ["CURRENT", "NEXT VALUE", "PREVIOUS VALUE", "USER"].iter().any(|word| start.sees(word)) => {
                return Err(start.unexpected());
            }
            Token::Word(name) if self.reader.take("(") => {
                let call = self.function(name)?;
                self.reader.expect(")")?;
                if self.reader.sees("OVER") { return Err(self.reader.unexpected()) } else { call }
            }
            Token::Word(name)
                if matches!(&name[..], "DATE" | "TIME" | "TIMESTAMP")
                    && matches!(self.reader.peek(), Some(Token::Text(_))) =>
            {
                Expr::call(name, &[self.primary()?])
            }
            _ => {
                self.reader = start;
                self.column()?
            }
        })
    }

    fn column(&mut self) -> SqlResult<Expr> {
        let (mut owner, mut name) = (None, self.reader.name()?);
        while self.reader.take(".") {
            (owner, name) = (Some(name), self.reader.name()?);
        }
        for scope in self.scopes.iter().rev() {
            let sources =
                scope.iter().filter(|source| owner.is_none_or(|owner| source.alias.eq_ignore_ascii_case(owner)));
            let mut found =
                sources.flat_map(|source| &source.columns).filter(|(known, _)| known.eq_ignore_ascii_case(name));
            if let Some((_, expr)) = found.next() {
                return if found.next().is_some() { Err(SqlError::ambiguous(name)) } else { Ok(expr.clone()) };
            }
        }
        Err(SqlError::no_column(name))
    }

    fn case(&mut self) -> SqlResult<Expr> {
        let subject = (!self.reader.sees("WHEN")).then(|| self.value()).transpose()?;
        let (mut sql, mut results) = ("CASE".to_owned(), Vec::new());
        while let Some(word) = self.reader.take_any(&["WHEN", "ELSE"]) {
            sql += &format!(" {word} ");
            if word == "WHEN" {
                sql += &match &subject {
                    Some(subject) => self.value().map(|other| self.compared(subject, Relation::Equal, &other))?,
                    None => self.condition()?,
                };
                self.reader.expect("THEN")?;
                sql += " THEN ";
            }
            let result = self.value()?;
            sql += &result.sql;
            results.push(result);
        }
        self.reader.expect("END").map(|()| Expr::one_of(sql + " END", &results))
    }

    /// Reads up to the closing parenthesis.
    fn function(&mut self, name: &str) -> SqlResult<Expr> {
        let unsupported = || SqlError::unsupported(format!("the function {name} is not supported in this form"));
        let is_count = matches!(name, "COUNT" | "COUNT_BIG");
        if is_count && self.reader.take("*") {
            self.has_aggregate = true;
            return Ok(Expr::computed("counted(count(*))".into()));
        }
        let is_aggregate = is_count || matches!(name, "SUM" | "AVG" | "MIN" | "MAX");
        if !is_aggregate
            && functions::arity(name).is_none()
            && !["CAST", "COALESCE", "VALUE", "IFNULL", "NVL", "NULLIF"].contains(&name)
        {
            return Err(SqlError::unsupported(format!("the function {name} is not supported")));
        }
        let is_distinct = is_aggregate && self.reader.take("DISTINCT");
        let mut arguments = vec![self.value()?];
        if let Some(style) = self.reader.take_any(&[", ISO", ", JIS", ", USA", ", EUR"]) {
            let own = if matches!(style, ", ISO" | ", JIS") { "CHAR".into() } else { style[2..].to_ascii_lowercase() };
            return if name == "CHAR" { Ok(Expr::call(&own, &arguments)) } else { Err(unsupported()) };
        } else if self.reader.take(",") {
            arguments.extend(self.values()?);
        }
        let first = arguments[0].clone();
        Ok(match (name, &arguments[..]) {
            (_, [_]) if is_aggregate => {
                self.has_aggregate = true;
                let argument = if is_distinct { format!("DISTINCT {}", first.sortable()) } else { first.sql.clone() };
                match name {
                    _ if is_count => Expr::computed(format!("counted(count({argument}))")),
                    "AVG" => {
                        Expr::decimal(format!("fold_avg({argument})"), first.scale().map(|_| QUOTIENT_SCALE as u8))
                    }
                    _ => Expr::decimal(format!("fold_{name}({argument})"), first.scale()),
                }
            }
            ("CAST", [_]) => {
                self.reader.expect("AS")?;
                let kind = data_type(&mut self.reader)?;
                let (name, sizes) = match kind {
                    Type::Char(length) => ("CHAR", vec![length]),
                    Type::Varchar(length) => ("VARCHAR", vec![length]),
                    Type::Integer(bytes) => (["SMALLINT", "INTEGER", "BIGINT"][usize::from(bytes / 4)], Vec::new()),
                    Type::Decimal(digits, scale) => ("DECIMAL", vec![digits.into(), scale.into()]),
                    Type::Moment(Moment::Date) => ("DATE", Vec::new()),
                    Type::Moment(Moment::Time) => ("TIME", Vec::new()),
                    Type::Moment(Moment::Timestamp) => ("TIMESTAMP", Vec::new()),
                };
                arguments.extend(sizes.into_iter().map(Expr::integer));
                Expr { kind: Some(kind), ..Expr::call(name, &arguments) }
            }
            ("COALESCE" | "VALUE" | "IFNULL" | "NVL", [_, _, ..]) => {
                Expr::one_of(format!("coalesce({})", list(arguments.iter().map(|each| each.sql.clone()))), &arguments)
            }
            ("NULLIF", [_, other]) => {
                let is_equal = self.compared(&first, Relation::Equal, other);
                Expr::decimal(format!("CASE WHEN {is_equal} THEN NULL ELSE {} END", first.sql), first.scale())
            }
            ("DIGITS", [_]) => {
                let digits = match first.kind {
                    Some(Type::Integer(bytes)) => [5, 10, 19][usize::from(bytes / 4)],
                    Some(Type::Decimal(digits, _)) if digits < MAX_DIGITS => digits.into(),
                    _ => return Err(unsupported()),
                };
                Expr::call(name, &[first, Expr::integer(digits)])
            }
            _ if !functions::arity(name).is_some_and(|arity| arity.contains(&arguments.len())) => {
                return Err(unsupported());
            }
            ("ABS" | "ROUND" | "TRUNC" | "TRUNCATE", _) => {
                Expr::decimal(Expr::call(name, &arguments).sql, first.scale())
            }
            ("MIN" | "MAX" | "LEAST" | "GREATEST", _) => Expr::one_of(Expr::call(name, &arguments).sql, &arguments),
            _ => Expr::call(name, &arguments),
        })
    }
}
