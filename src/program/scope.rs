//! Resolves the names of one program to places and values.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::ir::{Alteration, Call, Dynamic, Place, Procedure, Subscript, Value, VariableTable};
use super::{FileId, Function, Program};
use crate::data::{Format, ItemId, Rounding};
use crate::syntax::ast::{ErrorScope, Expr, Identifier, Literal, Name, Operator, Slice};
use crate::syntax::{Diagnostic, Span};

/// Bounds what a few words can stand for, which would otherwise be the square of a program's length.
const MAX_EXPANSION: usize = 1_000_000;

pub type Resolved<T> = Result<T, Diagnostic>;

#[derive(Debug, Clone, Copy)]
pub struct Symbol {
    pub item: ItemId,
    /// Which of the item's 88-level names it is, if it is one.
    pub condition: Option<usize>,
}

#[derive(Debug, Clone, Default)]
pub struct Scope {
    /// The program's own symbols come first, in the order of the source.
    names: FxHashMap<String, SmallVec<[Symbol; 1]>>,
    pub files: FxHashMap<String, FileId>,
    /// The name of the file that each record, and each LINAGE-COUNTER, belongs to.
    pub record_files: FxHashMap<ItemId, String>,
    /// The indexes of each table.
    pub indexes: FxHashMap<ItemId, Vec<ItemId>>,
    /// Ascending.
    pub linkage: Vec<ItemId>,
    pub characters: Vec<(String, u8)>,
    /// LOW-VALUE and HIGH-VALUE, where the program's own alphabet moves them.
    pub extremes: Option<[u8; 2]>,
    /// In the order in which they are tried.
    pub handlers: Vec<Handler>,
    /// The tables that have DEPENDING ON, ascending.
    variable_tables: Vec<ItemId>,
    /// The items before this one are those of other programs.
    first_own: ItemId,
    expansion: Cell<usize>,
    pub passed_limit: OnceCell<Diagnostic>,
}

/// A USE AFTER ERROR section.
#[derive(Debug, Clone)]
pub struct Handler {
    pub errors: ErrorScope,
    pub is_global: bool,
    pub procedure: Procedure,
}

pub fn unknown(name: &Name, what: &str) -> Diagnostic {
    Diagnostic::new(
        name.span,
        format!("{name} is not {what}"),
        "check the spelling, and that its copybook is the right one",
    )
}

impl Scope {
    /// Makes the names in these records known. They hide those of a containing program.
    pub fn declare(&mut self, program: &Program, roots: &[ItemId], first_own: ItemId) {
        self.first_own = first_own;
        let tree = &program.tree;
        for id in roots.iter().flat_map(|&root| (root..tree.items.len()).take_while(move |&id| tree[id].root == root)) {
            let item = &tree[id];
            let conditions = item.conditions.iter().enumerate().map(|(index, each)| (&each.name, Some(index)));
            for (name, condition) in item.entry.name.iter().map(|name| (name, None)).chain(conditions) {
                let known = self.names.entry(name.clone()).or_default();
                let own_count = known.partition_point(|symbol| symbol.item >= first_own);
                known.insert(own_count, Symbol { item: id, condition });
            }
            self.variable_tables
                .extend(item.entry.occurs.iter().filter(|occurs| occurs.depending_on.is_some()).map(|_| id));
        }
    }

    /// What a contained program sees of this one.
    pub fn globals(mut self, program: &Program) -> Self {
        self.names.retain(|_, symbols| {
            symbols.retain(|symbol| program.tree[program.tree[symbol.item].root].entry.is_global);
            !symbols.is_empty()
        });
        self.names.shrink_to_fit();
        self.handlers.retain(|handler| handler.is_global);
        self
    }

    /// Counts the values, fields or tables that one name stands for.
    pub fn expand(&self, span: Span, count: usize) -> Resolved<()> {
        self.expansion.set(self.expansion.get().saturating_add(count.saturating_sub(1)));
        if self.expansion.get() <= MAX_EXPANSION {
            return Ok(());
        }
        let message = format!("the program's names go past the limit of {MAX_EXPANSION} values and fields");
        let hint = "check its 88-level names, CORRESPONDING, INITIALIZE REPLACING, ALL subscripts and DEPENDING ON";
        Err(self.passed_limit.get_or_init(|| Diagnostic::new(span, message, hint)).clone())
    }

    pub fn literal<'l>(&self, literal: &'l Literal) -> Cow<'l, Literal> {
        match (literal, self.extremes) {
            (Literal::LowValue, Some([byte, _])) | (Literal::HighValue, Some([_, byte])) => {
                Cow::Owned(Literal::All(vec![byte]))
            }
            _ => Cow::Borrowed(literal),
        }
    }

    pub fn symbol(&self, program: &Program, name: &Name) -> Resolved<Symbol> {
        let tree = &program.tree;
        let is_meant = |symbol: &&Symbol| {
            let innermost = if symbol.condition.is_some() { Some(symbol.item) } else { tree[symbol.item].parent };
            match tree.unmatched_qualifiers(innermost, &name.qualifiers) {
                [] => true,
                [file] => self.record_files.get(&tree[symbol.item].root) == Some(file),
                _ => false,
            }
        };
        // An item comes after the groups that qualify it.
        let groups = name.qualifiers.iter().filter(|&group| !self.files.contains_key(group));
        let least = groups.filter_map(|group| Some(self.names.get(group)?.first()?.item)).max().unwrap_or(0);
        let symbols = self.names.get(&name.word).map_or(&[][..], |symbols| symbols);
        let later = &symbols[symbols.partition_point(|symbol| (self.first_own..least).contains(&symbol.item))..];
        later.iter().find(is_meant).copied().ok_or_else(|| unknown(name, "defined"))
    }

    pub fn file(&self, name: &Name) -> Resolved<FileId> {
        self.files.get(&name.word).copied().ok_or_else(|| unknown(name, "a file"))
    }

    pub fn named_place(&self, program: &Program, name: &Name) -> Resolved<Place> {
        self.place(program, &name.clone().into())
    }

    pub fn place(&self, program: &Program, identifier: &Identifier) -> Resolved<Place> {
        self.place_of(program, self.symbol(program, &identifier.name)?.item, identifier)
    }

    /// An item, with the subscripts and the slice of an identifier.
    pub fn place_of(&self, program: &Program, id: ItemId, identifier: &Identifier) -> Resolved<Place> {
        let tree = &program.tree;
        let tables = tree.tables(id);
        if tables.len() < identifier.subscripts.len() {
            return Err(unknown(&identifier.name, "in so many tables"));
        }
        let item = &tree[id];
        let mut place = Place {
            item: id,
            address: program.addresses[id],
            length: item.length,
            format: item.format.clone(),
            dynamic: None,
        };
        let record = tree[item.root].redefined.unwrap_or(item.root);
        let mut dynamic =
            Dynamic { linkage: self.linkage.binary_search(&record).is_ok().then_some(record), ..Dynamic::default() };
        for (&table, subscript) in tables.iter().zip(&identifier.subscripts) {
            let (index, stride, max) = (self.value(program, subscript)?, tree[table].length, tree[table].occurrences());
            match index.constant_number().map(|number| number.to_integer() as usize) {
                Some(fixed) if (1..=max).contains(&fixed) => place.address += (fixed - 1) * stride,
                _ => dynamic.subscripts.push(Subscript { index, stride, max, counter: self.counter(program, table)? }),
            }
        }
        let later = &self.variable_tables[self.variable_tables.partition_point(|&table| table < item.root)..];
        let in_record = &later[..later.partition_point(|&table| tree[table].root == item.root)];
        if in_record.len() > 1 {
            self.expand(identifier.name.span, in_record.len())?;
        }
        for &table in in_record.iter().filter(|table| !tables.contains(table)) {
            let is_inside = tree.lineage(table).any(|ancestor| ancestor == id);
            let is_before = table < id && tree[table].offset + tree[table].length <= item.offset;
            if (is_inside || is_before) && !self.is_counter(program, table, id) {
                let variable = self.variable_table(program, table)?;
                if is_inside { &mut dynamic.tables_inside } else { &mut dynamic.tables_before }.extend(variable);
            }
        }
        if let Some(slice) = &identifier.slice {
            dynamic.slice = narrow(&mut place, self.slice(program, slice)?, dynamic.tables_inside.is_empty());
        }
        place.dynamic = (!dynamic.is_fixed() || dynamic.linkage.is_some()).then(|| Box::new(dynamic));
        Ok(place)
    }

    fn is_counter(&self, program: &Program, table: ItemId, id: ItemId) -> bool {
        let name = program.tree[table].entry.occurs.as_ref().and_then(|occurs| occurs.depending_on.as_ref());
        name.is_some_and(|name| name.word == program.tree[id].name())
    }

    pub fn counter(&self, program: &Program, table: ItemId) -> Resolved<Option<Place>> {
        let name = program.tree[table].entry.occurs.as_ref().and_then(|occurs| occurs.depending_on.as_ref());
        name.map(|name| self.named_place(program, name)).transpose()
    }

    fn variable_table(&self, program: &Program, table: ItemId) -> Resolved<Option<VariableTable>> {
        let item = &program.tree[table];
        let bounds = item.entry.occurs.as_ref().map_or((0, 0), |occurs| (occurs.min, occurs.max));
        Ok(self.counter(program, table)?.map(|counter| VariableTable {
            counter,
            stride: item.length,
            min: bounds.0,
            max: bounds.1,
        }))
    }

    fn slice(&self, program: &Program, slice: &Slice<Expr>) -> Resolved<Slice<Value>> {
        Ok(Slice { start: self.value(program, &slice.start)?, length: self.optional(program, &slice.length)? })
    }

    pub fn optional(&self, program: &Program, expr: &Option<Expr>) -> Resolved<Option<Value>> {
        expr.as_ref().map(|expr| self.value(program, expr)).transpose()
    }

    pub fn value(&self, program: &Program, expr: &Expr) -> Resolved<Value> {
        Ok(match expr {
            Expr::Literal(literal) => Value::literal(&self.literal(literal)),
            Expr::Identifier(identifier) => {
                match self.characters.iter().find(|(name, _)| *name == identifier.name.word) {
                    Some(&(_, character)) => Value::literal(&Literal::All(vec![character])),
                    None => self.place(program, identifier)?.into(),
                }
            }
            Expr::Function(call) => self.function(program, call)?,
            Expr::LengthOf(identifier) => length_of(self.place(program, identifier)?),
            Expr::AddressOf(identifier) => Value::Address(self.place(program, identifier)?),
            Expr::Binary(left, operator, right) => {
                Value::binary(self.value(program, left)?, *operator, self.value(program, right)?)
            }
            Expr::Negate(inner) => Value::binary(Value::integer(0), Operator::Subtract, self.value(program, inner)?),
            Expr::Truncated(inner, scale) => {
                Value::Altered(Box::new(self.value(program, inner)?), Alteration::Round(*scale, Rounding::Truncate))
            }
        })
    }

    fn function(&self, program: &Program, call: &Identifier) -> Resolved<Value> {
        let (function, count) =
            Function::named(&call.name.word).ok_or_else(|| unknown(&call.name, "a function that is modelled"))?;
        let mut arguments = Vec::new();
        for argument in &call.subscripts {
            self.add_argument(program, argument, &mut arguments)?;
        }
        if !count.contains(&arguments.len()) {
            return Err(unknown(&call.name, "a function with so many arguments"));
        }
        if function.converts_national() && call.slice.is_some() {
            return Err(unknown(&call.name, "modelled with reference modification"));
        }
        if let (Function::Length, [Value::Place(place)]) = (function, &arguments[..]) {
            return Ok(length_of(place.clone()));
        }
        if matches!(function, Function::DateToYyyymmdd | Function::DayToYyyyddd | Function::YearToYyyy) {
            // The window ends 50 years from now, unless the call says otherwise.
            arguments.resize(2, Value::integer(50));
            arguments.push(Value::clock(1, 4));
        }
        let slice = call.slice.as_ref().map(|slice| self.slice(program, slice)).transpose()?;
        Ok(Value::Function(Box::new(Call { function, arguments, slice })))
    }

    /// The subscript ALL makes an argument of each element.
    fn add_argument(&self, program: &Program, argument: &Expr, arguments: &mut Vec<Value>) -> Resolved<()> {
        let every = Expr::Literal(Literal::All(Vec::new()));
        if let Expr::Identifier(identifier) = argument
            && let Some(at) = identifier.subscripts.iter().position(|subscript| *subscript == every)
        {
            let tree = &program.tree;
            let tables = tree.tables(self.symbol(program, &identifier.name)?.item);
            let count = tables.get(at).map_or(0, |&table| tree[table].occurrences());
            self.expand(identifier.name.span, count)?;
            for index in 1..=count {
                let mut element = identifier.clone();
                element.subscripts[at] = Expr::integer(index);
                self.add_argument(program, &Expr::Identifier(element), arguments)?;
            }
            return Ok(());
        }
        self.value(program, argument).map(|value| arguments.push(value))
    }
}

fn length_of(place: Place) -> Value {
    let varies =
        place.dynamic.as_ref().is_some_and(|dynamic| dynamic.slice.is_some() || !dynamic.tables_inside.is_empty());
    if varies { Value::Length(place) } else { Value::integer(place.length) }
}

/// Applies a constant slice to the place at once; gives back one that must wait until the program runs.
fn narrow(place: &mut Place, slice: Slice<Value>, has_fixed_length: bool) -> Option<Slice<Value>> {
    let unit = if matches!(place.format, Format::National { .. }) { 2 } else { 1 };
    place.format = if unit == 1 { Format::TEXT } else { Format::National { justified: false } };
    let bytes = |value: &Value| usize::try_from(value.constant_number()?.to_integer()).ok()?.checked_mul(unit);
    let start = bytes(&slice.start).and_then(|start| start.checked_sub(unit)).filter(|&start| start < place.length);
    let length = slice.length.as_ref().map_or(start.map(|start| place.length - start), bytes);
    match start.zip(length).filter(|&(start, length)| has_fixed_length && (1..=place.length - start).contains(&length))
    {
        Some((start, length)) => (place.address, place.length) = (place.address + start, length),
        None => return Some(slice),
    }
    None
}
