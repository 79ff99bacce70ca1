//! Input and output statements.

use super::Lowerer;
use super::declare::collation;
use crate::data::{Format, NumberFormat, RecordFormat};
use crate::program::ir::{Alteration, FileAction, FileOp, Op, Place, Value};
use crate::program::scope::{Resolved, unknown};
use crate::program::{Dataset, FileId, Function};
use crate::scenario::Channel;
use crate::syntax::ast::{
    Access, Advancing, ErrorScope, Exception, Expr, Identifier, Literal, Name, OpenMode, Operator, Organization,
    Relation, SortSide, Statement, Usage, Verb,
};

impl Lowerer<'_> {
    pub(super) fn io_verb(&mut self, statement: &Statement) -> Resolved<()> {
        let handled = statement.phrases.iter().find(|phrases| phrases.on.is_some()).map(|phrases| phrases.kind);
        match &statement.verb {
            Verb::Display { values, device, newline } => {
                let values = values.iter().map(|value| self.value(value)).collect::<Resolved<_>>()?;
                if !device.as_ref().is_some_and(|device| matches!(self.device(device), "SYSERR" | "STDERR")) {
                    self.emit(Op::Display { values, newline: *newline });
                }
            }
            Verb::Accept { target, from } => self.accept(target, from.as_deref())?,
            Verb::Open(files) => {
                for (mode, name) in files {
                    let file = self.scope.file(name)?;
                    self.mark_use(file, *mode);
                    self.file_op(file, FileAction::Open(*mode), None);
                }
            }
            Verb::Close(files) => {
                for (name, closing) in files {
                    self.file_op(self.scope.file(name)?, FileAction::Close { closing: *closing }, None);
                }
            }
            Verb::Read { file, next, into, key } => {
                let file = self.scope.file(file)?;
                let access = self.program.files[file].select.access;
                let at_end = statement.phrases.iter().any(|phrases| phrases.kind == Exception::AtEnd);
                let is_keyed = access == Access::Random || access == Access::Dynamic && !next && !at_end;
                let key = key.as_ref().map_or(Ok(0), |key| self.key(file, key).map(|(index, _)| index))?;
                let into = into.as_ref().map(|into| self.place(into)).transpose()?;
                self.file_op(file, FileAction::Read { key: is_keyed.then_some(key), into }, handled);
            }
            Verb::Write { record, from, advancing } => {
                let (file, record) = self.record(record, from)?;
                let advancing = advancing.as_ref().map(|advancing| self.advancing(advancing)).transpose()?;
                let described = &self.program.files[file];
                if let Some(dataset) = described.dataset.filter(|_| advancing.is_some() || described.linage.is_some()) {
                    self.program.datasets[dataset].format = RecordFormat::Lines;
                }
                self.file_op(file, FileAction::Write { record, advancing }, handled);
            }
            Verb::Rewrite { record, from } => {
                let (file, record) = self.record(record, from)?;
                self.file_op(file, FileAction::Rewrite { record }, handled);
            }
            Verb::Delete(file) => self.file_op(self.scope.file(file)?, FileAction::Delete, handled),
            Verb::Start { file, key } => {
                let file = self.scope.file(file)?;
                let (index, length) = key.as_ref().map_or(Ok((0, usize::MAX)), |(_, name)| self.key(file, name))?;
                let relation = key.as_ref().map_or(Relation::Equal, |(relation, _)| *relation);
                self.file_op(file, FileAction::Start { relation, key: index, length }, handled);
            }
            Verb::Sort { file, keys, alphabet, input, output } => {
                let file = self.scope.file(file)?;
                let keys = keys
                    .iter()
                    .map(|(key, ascending)| Ok((self.record_field(file, key)?, *ascending)))
                    .collect::<Resolved<_>>()?;
                let own = self.program.modules[self.module].collation.clone();
                let collation = alphabet.as_ref().map_or(own, |name| collation(&self.environments, name));
                self.file_op(file, FileAction::BeginSort, None);
                self.sort_side(file, input, OpenMode::Input)?;
                self.file_op(file, FileAction::Sort { keys, collation }, None);
                self.sort_side(file, output, OpenMode::Output)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn mark_use(&mut self, file: FileId, mode: OpenMode) {
        if let Some(dataset) = self.program.files[file].dataset.map(|dataset| &mut self.program.datasets[dataset]) {
            dataset.is_input |= mode != OpenMode::Output;
            dataset.is_output |= mode != OpenMode::Input;
        }
    }

    fn file_op(&mut self, file: FileId, action: FileAction, handled: Option<Exception>) {
        let applying = self.scope.handlers.iter().filter_map(|handler| match &handler.errors {
            ErrorScope::Files(names) if names.contains(&self.program.files[file].name) => {
                Some((None, handler.procedure))
            }
            ErrorScope::Mode(mode) => Some((Some(*mode), handler.procedure)),
            _ => None,
        });
        let declaratives = applying.collect();
        self.emit_linked(Op::File(Box::new(FileOp { file, action, handled, declaratives })));
    }

    /// The record of a WRITE or REWRITE, after the move that FROM makes.
    fn record(&mut self, name: &Name, from: &Option<Expr>) -> Resolved<(FileId, Place)> {
        let record = self.scope.named_place(self.program, name)?;
        let file = self.scope.record_files.get(&record.item).and_then(|file| self.scope.files.get(file)).copied();
        let file = file.ok_or_else(|| unknown(name, "a record of a file"))?;
        if let Some(source) = self.optional(from)? {
            self.emit(Op::Move { source, target: record.clone() });
        }
        Ok((file, record))
    }

    fn advancing(&self, advancing: &Advancing<Expr>) -> Resolved<Advancing<Value>> {
        let is_channel = matches!(&advancing.lines, Some(Expr::Identifier(lines)) if self.device(&lines.name.word) != lines.name.word);
        Ok(Advancing {
            before: advancing.before,
            lines: if is_channel { None } else { self.optional(&advancing.lines)? },
        })
    }

    /// A field of the file's record, which a field of another record may share its name with.
    fn record_field(&self, file: FileId, name: &Name) -> Resolved<Place> {
        let mut qualified = name.clone();
        qualified.qualifiers.push(self.program.files[file].name.clone());
        self.scope.named_place(self.program, &qualified).or_else(|_| self.scope.named_place(self.program, name))
    }

    /// Which key of the file starts where this field does, and the field's length.
    fn key(&self, file: FileId, name: &Name) -> Resolved<(usize, usize)> {
        let (place, file) = (self.record_field(file, name)?, &self.program.files[file]);
        let starting =
            (0..file.keys.len()).filter(|&index| file.area.address + file.keys[index].range.start == place.address);
        match starting.min_by_key(|&index| file.keys[index].range.len() != place.length) {
            _ if file.organization() == Organization::Relative => Ok((0, place.length)),
            index => index.map(|index| (index, place.length)).ok_or_else(|| unknown(name, "a key of this file")),
        }
    }

    fn sort_side(&mut self, sort: FileId, side: &SortSide, mode: OpenMode) -> Resolved<()> {
        match side {
            SortSide::Procedures(procedures) => self.emit_linked(Op::Perform(self.procedures(procedures)?)),
            SortSide::Files(names) => {
                for name in names {
                    let file = self.scope.file(name)?;
                    self.mark_use(file, mode);
                    let action = if mode == OpenMode::Input {
                        FileAction::SortUsing(file)
                    } else {
                        FileAction::SortGiving(file)
                    };
                    self.file_op(sort, action, None);
                }
            }
        }
        Ok(())
    }

    fn accept(&mut self, identifier: &Identifier, from: Option<&str>) -> Resolved<()> {
        let target = self.place(identifier)?;
        let (start, digits) = match from.map_or("SYSIN", |from| self.device(from)) {
            "SYSIN" | "SYSIPT" | "CONSOLE" | "STDIN" => {
                let dataset = self.program.add_dataset(Dataset::of_lines(Channel::Stdin, 0));
                let lengths = &mut self.program.datasets[dataset].lengths;
                lengths.end = lengths.end.max(target.length + 1);
                self.emit(Op::Accept { target, dataset });
                return Ok(());
            }
            // A run has no command line, so there is no argument to take.
            "ARGUMENT-VALUE" => return Ok(()),
            device @ ("ARGUMENT-NUMBER" | "COMMAND-LINE") => {
                let nothing = if device == "COMMAND-LINE" { Literal::Space } else { Literal::Zero };
                self.emit(Op::Move { source: Value::literal(&nothing), target });
                return Ok(());
            }
            "DATE" => (3, 6),
            "DATE YYYYMMDD" => (1, 8),
            "TIME" => (9, 8),
            day @ ("DAY" | "DAY YYYYDDD" | "DAY-OF-WEEK") => return self.accept_day(target, &String::from(day)),
            other => {
                return Err(unknown(
                    &Name { word: other.into(), ..identifier.name.clone() },
                    "a source of ACCEPT that is modelled",
                ));
            }
        };
        let clock = self.clock_digits(start, digits)?;
        self.emit(Op::Move { source: clock.into(), target });
        Ok(())
    }

    /// Some digits of the date and time, as a number.
    fn clock_digits(&mut self, start: usize, digits: usize) -> Resolved<Place> {
        let source = Value::clock(start, digits);
        let number = self.temporary(&format!("9({digits})"), Usage::Display)?;
        self.emit(Op::Move { source, target: Place { format: Format::TEXT, ..number.clone() } });
        Ok(number)
    }

    fn accept_day(&mut self, target: Place, form: &str) -> Resolved<()> {
        let today = Value::call(Function::IntegerOfDate, vec![self.clock_digits(1, 8)?.into()]);
        let (value, digits) = match form {
            "DAY-OF-WEEK" => {
                let since_monday = Value::binary(today, Operator::Subtract, Value::integer(1));
                (
                    Value::binary(
                        Value::call(Function::Mod, vec![since_monday, Value::integer(7)]),
                        Operator::Add,
                        Value::integer(1),
                    ),
                    1,
                )
            }
            _ => (Value::call(Function::DayOfInteger, vec![today]), if form == "DAY" { 5 } else { 7 }),
        };
        let number = self.temporary(&format!("9({digits})"), Usage::Display)?;
        self.emit(Op::assign(
            number.clone(),
            None,
            Value::Altered(Box::new(value), Alteration::Wrap(NumberFormat::zoned(digits, 0, false))),
        ));
        self.emit(Op::Move { source: number.into(), target });
        Ok(())
    }
}
