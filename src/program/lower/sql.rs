//! EXEC SQL: host variables, cursors, WHENEVER, and the tables as data sets.

use std::sync::Arc;

use super::Lowerer;
use crate::data::{Format, ItemId, Layout, RecordFormat, Symbols};
use crate::program::ir::{Check, Op, Place, Test, Value};
use crate::program::scope::Resolved;
use crate::program::sql::{SqlOp, TableArea, diagnose};
use crate::program::{Condition, Dataset, DecisionKind, Key};
use crate::sql::embedded::{Host, Slot, Sqlca, Statement, Verb};
use crate::sql::{self, Action, Operand, Plan, Reader, SqlError, SqlResult, Token, Type};
use crate::syntax::ast::{self, Entry, Expr, Identifier, Literal, Name, Operator, Organization, Relation, Usage};
use crate::syntax::portable_word;

/// The items that a statement names, each with its name in COBOL.
type Areas = Vec<(Place, String)>;

/// A statement without its host variables.
#[derive(Default)]
struct Bound {
    tokens: Vec<Token>,
    inputs: Vec<Host>,
    outputs: Vec<Host>,
}

impl Lowerer<'_> {
    pub(super) fn sql(&mut self, body: usize) -> Resolved<()> {
        let unit = self.program.modules[self.module].unit;
        let blocks = &mut self.program.sql.blocks;
        let index = blocks.partition_point(|block| (block.unit, block.tokens.end) <= (unit, body));
        if !blocks.get(index).is_some_and(|block| block.unit == unit && block.tokens.contains(&body)) {
            return self.checked(Err(Reader::new(&[]).unexpected()));
        }
        blocks[index].is_statement = true;
        let tokens = blocks[index].sql.clone();
        let reader = Reader::new(&tokens);
        if ["DECLARE", "WHENEVER", "BEGIN DECLARE", "END DECLARE"].iter().any(|word| reader.sees(word))
            && !reader.sees("DECLARE GLOBAL")
        {
            return Ok(());
        }
        let mut areas = Areas::new();
        let statement = self.sql_statement(index, reader, &mut areas)?;
        let (places, arguments) = areas.into_iter().unzip();
        let op = self.sql_op(statement, places)?;
        let at = self.emit(Op::Sql(Box::new(op)));
        let jumps = self.whenever(index)?;
        let block = &mut self.program.sql.blocks[index];
        (block.at, block.arguments, block.jumps) = (Some(at), arguments, jumps);
        Ok(())
    }

    fn checked<T>(&self, result: SqlResult<T>) -> Resolved<T> {
        result.map_err(|error| diagnose(self.span(), &error))
    }

    fn refuse<T>(&self, message: String) -> Resolved<T> {
        self.checked(Err(SqlError::unsupported(message)))
    }

    /// The last block of the same source file that comes before this one and starts with these words.
    fn declaration(&self, index: usize, words: &str) -> Option<(usize, Reader<'_>)> {
        let (blocks, all) = (&self.program.sql.blocks, self.program.sql.declarations.get(words)?);
        let &last = all[..all.partition_point(|&at| at < index)].last()?;
        (blocks[last].unit == blocks[index].unit).then(|| (last, Reader::new(&blocks[last].sql)))
    }

    /// The cursor's number, whether it is held, and its query.
    fn cursor(&self, index: usize, name: &str, areas: &mut Areas) -> Resolved<(usize, bool, Plan, Vec<Host>)> {
        let Some((number, mut reader)) = self.declaration(index, &format!("DECLARE {name}")) else {
            return self.refuse(format!("cursor {name} is not declared before it"));
        };
        reader.at = 2;
        reader.take("NO SCROLL");
        self.checked(reader.expect("CURSOR"))?;
        let is_held = reader.take("WITH HOLD");
        while reader.take_any(&["WITHOUT HOLD", "WITHOUT RETURN", "WITHOUT ROWSET POSITIONING"]).is_some() {}
        self.checked(reader.expect("FOR"))?;
        let bound = self.bind(reader, areas)?;
        let plan = self.checked(Plan::new(&self.program.sql.schema, &bound.tokens))?;
        if plan.action != Action::Query {
            return self.refuse(format!("cursor {name} is not for a query"));
        }
        Ok((number, is_held, plan, bound.inputs))
    }

    fn sql_statement(&self, index: usize, mut reader: Reader, areas: &mut Areas) -> Resolved<Statement> {
        let schema = &self.program.sql.schema;
        let word = reader.take_any(&["OPEN", "FETCH", "CLOSE"]);
        let (verb, plan, inputs, outputs) = if let Some(word) = word {
            reader.take("NEXT");
            reader.take("FROM");
            let name = self.checked(reader.name())?;
            let rest = self.bind(reader, areas)?;
            self.checked(Reader::new(&rest.tokens).end())?;
            let mut unused = Areas::new();
            let (cursor, is_held, plan, inputs) =
                self.cursor(index, name, if word == "OPEN" { areas } else { &mut unused })?;
            match word {
                "OPEN" => (Verb::Open { cursor, is_held }, plan, inputs, Vec::new()),
                "FETCH" => (Verb::Fetch(cursor), plan, Vec::new(), rest.outputs),
                _ => (Verb::Close(cursor), plan, Vec::new(), Vec::new()),
            }
        } else {
            let bound = self.bind(reader, areas)?;
            let plan = self.checked(Plan::new(schema, &bound.tokens))?;
            let verb = match plan.cursor.as_ref().map(|name| self.cursor(index, name, &mut Areas::new())).transpose()? {
                Some((cursor, _, query, _)) if query.row_source == plan.action.changed_table() => Verb::Change(cursor),
                Some(_) => return self.refuse("the cursor does not read the rows of this table alone".into()),
                None => Verb::Run,
            };
            (verb, plan, bound.inputs, bound.outputs)
        };
        if outputs.len() > plan.outputs.len() {
            return self.refuse(format!("{} columns go to {} host variables", plan.outputs.len(), outputs.len()));
        }
        let mut field = |word: &str, occurrence| {
            let item = self.scope.symbol(self.program, &self.cobol_name(word)).ok()?.item;
            self.slot(item, occurrence, areas).ok()
        };
        let sqlca = Sqlca {
            code: field("SQLCODE", None),
            state: field("SQLSTATE", None),
            row_count: field("SQLERRD", Some(3)),
            warnings: ["SQLWARN0", "SQLWARN1", "SQLWARN3"].map(|word| field(word, None)),
        };
        if sqlca.code.is_none() && sqlca.state.is_none() {
            return self.refuse("the program has no EXEC SQL INCLUDE SQLCA".into());
        }
        let fault_name = sql::fault_name(schema, &plan, word.filter(|&word| word != "OPEN").unwrap_or("SELECT"));
        Ok(Statement { verb, plan: Arc::new(plan), inputs, outputs, sqlca, fault_name })
    }

    /// From `GROUP.ITEM`.
    fn cobol_name(&self, written: &str) -> Name {
        let mut parts = written.rsplit('.').map(str::to_owned);
        Name { word: parts.next().unwrap_or_default(), qualifiers: parts.collect(), span: self.span() }
    }

    /// Puts parameters in place of the host variables, and takes out those that receive.
    fn bind(&self, mut reader: Reader, areas: &mut Areas) -> Resolved<Bound> {
        let mut bound = Bound::default();
        let is_host = |token: Option<&Token>| matches!(token, Some(Token::Host(_)));
        while let [token, rest @ ..] = reader.rest() {
            let is_assignment = token.is("SET") && bound.tokens.is_empty();
            if (token.is("INTO") || is_assignment) && is_host(rest.first()) {
                reader.at += 1;
                while is_host(reader.peek()) {
                    bound.outputs.extend(self.hosts(&mut reader, areas)?);
                    reader.take(",");
                }
                bound.tokens.extend((is_assignment && reader.take("=")).then(|| Token::Word("VALUES".into())));
            } else if is_host(Some(token)) {
                for (index, host) in self.hosts(&mut reader, areas)?.into_iter().enumerate() {
                    bound.tokens.extend((index > 0).then_some(Token::Symbol(",")));
                    bound.tokens.push(Token::Parameter(bound.inputs.len()));
                    bound.inputs.push(host);
                }
            } else if matches!(token, Token::Parameter(_)) {
                return self.checked(Err(reader.unexpected()));
            } else {
                bound.tokens.push(token.clone());
                reader.at += 1;
            }
        }
        Ok(bound)
    }

    /// A host variable with its indicator, or each one of a host structure.
    fn hosts(&self, reader: &mut Reader, areas: &mut Areas) -> Resolved<Vec<Host>> {
        let tree = &self.program.tree;
        let mut items = Vec::new();
        while let (Some(Token::Host(written)), ..2) = (reader.peek(), items.len()) {
            let symbol = self.scope.symbol(self.program, &self.cobol_name(written));
            items.push(symbol.or_else(|_| self.refuse(format!("host variable {written} is not defined")))?.item);
            reader.at += 1;
            reader.take("INDICATOR");
        }
        let is_varchar = |id: ItemId| matches!(tree[id].children[..], [length, _] if tree[length].entry.level == 49);
        let own = tree[items[0]].children.iter().copied().filter(|&child| tree[child].redefined.is_none());
        let members =
            if tree[items[0]].children.is_empty() || is_varchar(items[0]) { vec![items[0]] } else { own.collect() };
        let indicators = items.get(1).map(|&id| tree[id].children.first().copied().unwrap_or(id));
        let host = |(id, number): (ItemId, usize)| {
            let indicator = indicators.filter(|&table| number <= tree[table].occurrences());
            let indicator =
                indicator.map(|table| self.slot(table, tree[table].entry.occurs.as_ref().map(|_| number), areas));
            let length = is_varchar(id).then(|| self.slot(tree[id].children[0], None, areas));
            let value = self.slot(if is_varchar(id) { tree[id].children[1] } else { id }, None, areas)?;
            Ok(Host { value, length: length.transpose()?, indicator: indicator.transpose()? })
        };
        members.into_iter().zip(1..).map(host).collect()
    }

    fn slot(&self, id: ItemId, occurrence: Option<usize>, areas: &mut Areas) -> Resolved<Slot> {
        let (tree, item) = (&self.program.tree, &self.program.tree[id]);
        let tables = tree.lineage(id).filter(|&outer| tree[outer].entry.occurs.is_some()).count();
        if tables != occurrence.iter().len() || item.entry.name.is_none() || !item.children.is_empty() {
            return self
                .refuse(format!("{} is a group, a table or a FILLER, and cannot be a host variable", item.name()));
        }
        let subscripts = Vec::from_iter(occurrence.map(|number| Expr::Literal(Literal::Number(number.to_string()))));
        let place =
            self.scope.place_of(self.program, id, &Identifier { subscripts, ..self.cobol_name(item.name()).into() })?;
        let names: Vec<_> =
            tree.lineage(id).filter_map(|outer| tree[outer].entry.name.as_deref().map(portable_word)).collect();
        areas.push((place, names.join(" OF ") + &occurrence.map(|number| format!(" ({number})")).unwrap_or_default()));
        Ok(Slot { area: areas.len() - 1, length: item.length, number: item.format.number() })
    }

    fn sql_op(&mut self, statement: Statement, areas: Vec<Place>) -> Resolved<SqlOp> {
        let plan = statement.plan.clone();
        plan.tables.iter().try_for_each(|&table| self.add_table(table))?;
        if matches!(statement.verb, Verb::Open { .. }) || plan.is_limited {
            for &table in &plan.tables {
                *self.program.sql.schema.tables[table].is_read_in_order.get_or_insert(true) &= plan.is_ordered;
            }
        }
        let place = |slot: &Slot| areas[slot.area].clone();
        let parameters: Vec<_> = statement.inputs.iter().map(|host| place(&host.value)).collect();
        let value = |operand: &Operand| self.sql_value(operand, &parameters);
        let sent = plan
            .assignments
            .iter()
            .filter_map(|(id, given)| Some((value(given).place()?.clone(), self.program.sql.column(*id)?.clone())));
        let received = plan
            .outputs
            .iter()
            .zip(&statement.outputs)
            .filter_map(|((_, output), host)| Some((value(output).place()?.clone(), place(&host.value))));
        let copies = sent.chain(received).collect();
        let evaluates = !matches!(statement.verb, Verb::Fetch(_) | Verb::Close(_));
        let patterns = plan
            .patterns
            .iter()
            .filter(|_| evaluates)
            .map(|(subject, pattern)| (value(subject), value(pattern)))
            .collect();
        let mut checks: Vec<_> =
            plan.comparisons.iter().filter(|_| evaluates).map(|each| self.sql_check(each, &parameters)).collect();
        let decision = self.decision(DecisionKind::Implicit, self.span(), "WHERE".into(), Vec::new());
        for check in &mut checks {
            check.id = self.program.checks.len();
            self.program.checks.push(self.program.conditions.len());
            self.program
                .conditions
                .push(Condition { decision, test: ast::Test::Named(self.cobol_name("WHERE").into()).into() });
        }
        let Sqlca { code, state, row_count, warnings } = &statement.sqlca;
        let status = [code, state, row_count].into_iter().chain(warnings).flatten();
        let targets = statement.outputs.iter().flat_map(Host::slots).chain(status).map(place).collect();
        let compared = checks.iter().flat_map(|check| [&check.left].into_iter().chain(check.right())).cloned();
        let operands =
            statement.inputs.iter().flat_map(Host::slots).map(|slot| place(slot).into()).chain(compared).collect();
        Ok(SqlOp { statement: statement.into(), areas, operands, targets, checks, patterns, copies, mistake: None })
    }

    fn sql_value(&self, operand: &Operand, parameters: &[Place]) -> Value {
        let known = match operand {
            Operand::Column(id) => self.program.sql.column(*id).cloned().map(Value::Place),
            Operand::Parameter(index) => parameters.get(*index).cloned().map(Value::Place),
            Operand::Constant(sql::Value::Number(number, _)) => Some(Value::number(number)),
            Operand::Constant(text) => Some(Value::literal(&Literal::Text([&text.text()[..], b" "].concat()))),
            Operand::Computed => None,
        };
        // Like any computed value, this tells the designer nothing before it runs.
        known.unwrap_or_else(|| Value::binary(Value::integer(0), Operator::Add, Value::integer(0)))
    }

    fn sql_check(&self, (left, relation, right): &(Operand, Relation, Operand), parameters: &[Place]) -> Check {
        let [left, right] = [left, right].map(|operand| self.sql_value(operand, parameters));
        let test = if left.is_numeric() && right.is_numeric() { Test::Numbers } else { Test::Texts };
        Check { id: 0, left, test: test(*relation, right) }
    }

    /// Makes a table, and those that its foreign keys point at, part of every scenario.
    fn add_table(&mut self, index: usize) -> Resolved<()> {
        if std::mem::replace(&mut self.program.sql.schema.tables[index].is_used, true) {
            return Ok(());
        }
        let (table, span) = (self.program.sql.schema.tables[index].clone(), self.span());
        let entry = |level, name: String, kind: Option<Type>| {
            let number = kind.and_then(Type::number_format);
            let picture = match number.map(|number| (number.digits - number.scale as u8, number.scale)) {
                Some((whole, scale)) => Some(format!("S{}V{}", "9".repeat(whole.into()), "9".repeat(scale as usize))),
                None => kind.map(|kind| format!("X({})", kind.length())),
            };
            let usage =
                number.map(|_| if matches!(kind, Some(Type::Integer(_))) { Usage::Binary } else { Usage::Packed });
            Entry { level, name: Some(name), span, picture, usage, ..Entry::default() }
        };
        let mut entries = vec![entry(1, table.name.to_string(), None)];
        for column in table.record_order().into_iter().map(|at| &table.columns[at]) {
            entries.push(entry(2, column.name.clone(), Some(column.kind)));
            entries
                .extend(column.is_nullable.then(|| entry(2, format!("{}-IS-NULL", column.name), Some(Type::Char(1)))));
        }
        let roots = self.program.tree.add(&entries, Symbols::default(), &mut Vec::new());
        if self.allocator.records(self.program, &roots).is_none()
            || self.program.tree[roots[0]].length != table.row_length
        {
            return self.refuse(format!("a row of {} does not fit in storage", table.name));
        }
        let program = &mut *self.program;
        let key = Some(0..table.key_length()).filter(|key| !key.is_empty());
        let dataset = program.add_dataset(Dataset {
            channel: table.channel(),
            path: String::new(),
            organization: if key.is_some() { Organization::Indexed } else { Organization::Sequential },
            format: RecordFormat::Fixed(table.row_length),
            lengths: table.row_length..table.row_length + 1,
            keys: Vec::from_iter(key.map(|range| Key { range, allows_duplicates: false })),
            is_input: true,
            is_output: true,
            layout: Layout::of_records(&program.tree, &roots),
        });
        let fields = &program.tree[roots[0]].children;
        let at = |offset| fields.iter().find(|&&id| program.tree[id].offset == offset).map(|&id| program.whole(id));
        let area = TableArea {
            dataset,
            row: Place { format: Format::Group, ..program.whole(roots[0]) },
            columns: table.columns.iter().filter_map(|column| at(column.offset)).collect(),
            null_flags: table.columns.iter().filter_map(|column| at(column.null_flag()?)).collect(),
            constraints: Vec::new(),
            bounds: (0..table.columns.len()).map(|column| program.sql.schema.bounds((index, column))).collect(),
        };
        program.sql.tables.insert(index, area);
        let constraints =
            self.program.sql.schema.constraints(index).iter().map(|each| self.sql_check(each, &[])).collect();
        self.program.sql.tables.entry(index).and_modify(|area| area.constraints = constraints);
        let parents: Vec<_> = table.foreign_keys.iter().filter_map(|key| self.program.sql.schema.parent(key)).collect();
        parents.into_iter().try_for_each(|(parent, _)| self.add_table(parent))
    }

    /// Emits the jumps that the latest WHENEVER of each kind asks for, and gives them in COBOL.
    fn whenever(&mut self, index: usize) -> Resolved<Vec<String>> {
        let mut jumps = Vec::new();
        for (kind, field, relation, symbol, value) in [
            ("SQLERROR", "SQLCODE", Relation::Less, "<", Literal::Number("0".into())),
            ("NOT FOUND", "SQLCODE", Relation::Equal, "=", Literal::Number(SqlError::NO_ROW.code.to_string())),
            ("SQLWARNING", "SQLWARN0", Relation::Equal, "=", Literal::Text(b"W".into())),
        ] {
            let Some((block, mut reader)) = self.declaration(index, &format!("WHENEVER {kind}")) else { continue };
            reader.at = 1 + kind.split(' ').count();
            if reader.take("CONTINUE") {
                continue;
            }
            self.checked(reader.take_any(&["GO TO", "GOTO"]).ok_or_else(|| reader.unexpected()))?;
            // COBOL's own token has the hyphens.
            let label = self.cobol_name(&self.unit.tokens[self.program.sql.blocks[block].tokens.end - 2].text);
            let target = self.procedure(&label).or_else(|error| self.refuse(error.message))?;
            let subject = self
                .scope
                .named_place(self.program, &self.cobol_name(field))
                .or_else(|error| self.refuse(error.message))?;
            let fork = self.implicit_branch(kind, subject.into(), relation, Value::literal(&value))?;
            self.emit_linked(Op::Jump(target.start));
            self.land([fork.branch]);
            jumps.push(format!(
                "IF {field} {symbol} {:#} GO TO {} END-IF",
                Expr::Literal(value),
                portable_word(&label.word)
            ));
        }
        Ok(jumps)
    }
}
