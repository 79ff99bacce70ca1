//! The data division of one program: its items, storage and files.

use super::Lowerer;
use crate::config::Platform;
use crate::data::{ItemId, Symbols};
use crate::encoding::{CP037, CodePage, invert};
use crate::program::files::{self, Declared};
use crate::program::ir::Place;
use crate::program::scope::Scope;
use crate::program::storage::{Allocator, MAX_STORAGE_BYTES, check_record};
use crate::program::{Module, Program};
use crate::syntax::ast::{self, Alphabet, Entry, Environment, Usage};
use crate::syntax::{Diagnostic, Span};

/// Of one program. A step on z/OS can have 3,273.
const MAX_FILES: usize = 4_000;

pub fn declare(
    program: &mut Program,
    allocator: &mut Allocator,
    source: &ast::Program,
    environments: &[&Environment],
    (unit, is_stand_in): (usize, bool),
    mut scope: Scope,
    errors: &mut Vec<Diagnostic>,
) -> Scope {
    if let Some(file) = source.files.get(MAX_FILES) {
        let message = format!("the program goes past the limit of {MAX_FILES} files");
        errors.push(Diagnostic::new(file.span, message, "check its FD entries"));
        return scope;
    }
    let symbols = Symbols {
        currency: environments.iter().find_map(|each| each.currency).unwrap_or(if program.assumes_yen {
            b'\\'
        } else {
            b'$'
        }),
        decimal_point: if environments.iter().any(|each| each.decimal_point_is_comma) { b',' } else { b'.' },
        edits_as_gnucobol: program.platform == Platform::Gnucobol,
    };
    scope.characters.extend(source.environment.symbolic_characters.iter().cloned());
    let sequence = environments.iter().find_map(|each| each.collating_sequence.as_ref());
    let collation = match sequence {
        Some(name) => collation(environments, name),
        None => (program.platform == Platform::Zos).then(ebcdic_ranks),
    };
    scope.extremes = collation.as_ref().and_then(|ranks| {
        let rank = |&byte: &u8| ranks[usize::from(byte)];
        Some([(0..=255).min_by_key(rank)?, (0..=255).max_by_key(rank)?]).filter(|&extremes| extremes != [0, 255])
    });
    let module = Module {
        name: source.name.clone(),
        unit,
        is_initial: source.is_initial,
        is_stand_in,
        symbols,
        collation,
        ..Module::default()
    };
    let mut declarer = Declarer { first_item: program.tree.items.len(), program, allocator, scope, module, errors };
    if declarer.all(source).is_none() {
        let message = format!("the program's storage is larger than the limit of {} MB", MAX_STORAGE_BYTES >> 20);
        declarer.errors.push(Diagnostic::new(source.span, message, "check the OCCURS clauses"));
    }
    declarer.program.modules.push(declarer.module);
    declarer.scope
}

/// The rank of each byte in an alphabet; absent for the native order.
pub fn collation(environments: &[&Environment], name: &str) -> Option<Box<CodePage>> {
    match &environments.iter().flat_map(|each| &each.alphabets).find(|(declared, _)| declared == name)?.1 {
        Alphabet::Native => None,
        Alphabet::Ebcdic => Some(ebcdic_ranks()),
        Alphabet::Listed(groups) => {
            let unlisted =
                (0..=255).filter(|byte| !groups.iter().any(|group| group.contains(byte))).map(|byte| vec![byte]);
            let mut ranks = Box::new([0; 256]);
            for (rank, group) in groups.iter().cloned().chain(unlisted).enumerate() {
                group.into_iter().for_each(|byte| ranks[usize::from(byte)] = rank as u8);
            }
            Some(ranks)
        }
    }
}

/// The order of code page 037, but with HIGH-VALUE at the end.
pub fn ebcdic_ranks() -> Box<CodePage> {
    let mut ranks = Box::new(invert(CP037));
    ranks.swap(255, CP037[255].into());
    ranks
}

struct Declarer<'a> {
    program: &'a mut Program,
    allocator: &'a mut Allocator,
    scope: Scope,
    module: Module,
    first_item: ItemId,
    errors: &'a mut Vec<Diagnostic>,
}

fn register(name: &str, span: Span, picture: &str, usage: Usage) -> Entry {
    Entry {
        level: 77,
        name: Some(name.into()),
        span,
        picture: Some(picture.into()),
        usage: Some(usage),
        ..Entry::default()
    }
}

impl Declarer<'_> {
    fn all(&mut self, source: &ast::Program) -> Option<()> {
        let start = self.program.image.len();
        let files = self.record_areas(source)?;
        self.module.working_storage = self.add(&source.working_storage);
        self.allocator.records(self.program, &self.module.working_storage)?;
        let local = self.add(&source.local_storage);
        self.module.local_storage = self.allocator.records(self.program, &local)?;
        self.module.linkage = self.add(&source.linkage);
        self.scope.linkage.extend(&self.module.linkage);
        self.allocator.records(self.program, &self.module.linkage)?;
        self.indexes()?;
        // Contained programs share the register of the outermost.
        let return_code =
            Entry { is_global: true, ..register("RETURN-CODE", source.span, "S9(9)", Usage::NativeBinary) };
        self.module.return_code = match self.program.modules.last().filter(|_| source.parent.is_some()) {
            Some(related) => related.return_code,
            None => self.register(return_code)?,
        };
        self.register(register("SORT-RETURN", source.span, "S9(9)", Usage::NativeBinary))?;
        self.register(register("TALLY", source.span, "9(5)", Usage::Binary))?;
        let environment = &source.environment;
        let switches = environment
            .switch_conditions
            .iter()
            .map(|(_, switch, _)| switch)
            .chain(environment.mnemonics.iter().map(|each| &each.1));
        for switch in switches {
            self.register(Entry {
                is_external: true,
                is_global: true,
                ..register(switch, source.span, "9", Usage::Binary)
            })?;
        }
        self.module.storage = start..self.program.image.len();
        for declared in files {
            let external =
                |file: &files::File| declared.description.is_external && file.name == declared.description.name;
            let known = self.program.files.iter().position(external);
            let name = declared.description.name.clone();
            self.scope.files.insert(name, known.unwrap_or(self.program.files.len()));
            let module = self.program.modules.len();
            match files::describe(self.program, &self.scope, module, &environment.selects, declared) {
                Ok(file) => self.program.files.extend(known.is_none().then_some(file)),
                Err(error) => self.errors.push(error),
            }
        }
        Some(())
    }

    fn add(&mut self, entries: &[Entry]) -> Vec<ItemId> {
        let roots = self.program.tree.add(entries, self.module.symbols, self.errors);
        self.scope.declare(self.program, &roots, self.first_item);
        roots
    }

    fn register(&mut self, entry: Entry) -> Option<ItemId> {
        let roots = self.add(&[entry]);
        self.allocator.records(self.program, &roots).map(|_| roots[0])
    }

    fn record_areas<'s>(&mut self, source: &'s ast::Program) -> Option<Vec<Declared<'s>>> {
        let mut files = Vec::new();
        for description in &source.files {
            let records = self.add(&description.entries);
            let checked = records.iter().filter(|_| !self.module.is_stand_in);
            self.errors.extend(checked.filter_map(|&record| check_record(&self.program.tree[record]).err()));
            let counter = register("LINAGE-COUNTER", description.span, "9(9)", Usage::NativeBinary);
            let counter = if description.linage.is_some() { Some(self.register(counter)?) } else { None };
            for &record in records.iter().chain(&counter) {
                self.program.tree.items[record].entry.is_global |= description.is_global;
                self.scope.record_files.insert(record, description.name.clone());
            }
            let linage_counter = counter.map(|counter| self.program.whole(counter));
            files.push(Declared { description, records, area: 0..0, linage_counter });
        }
        for index in 0..files.len() {
            if !files[index].area.is_empty() {
                continue;
            }
            let description = files[index].description;
            let group = source.environment.same_record_areas.iter().find(|group| group.contains(&description.name));
            let shares = |file: &&mut Declared| {
                group.map_or(file.description.name == description.name, |group| group.contains(&file.description.name))
            };
            let mut sharing: Vec<_> = files.iter_mut().filter(shares).collect();
            let records: Vec<_> = sharing.iter().flat_map(|file| file.records.clone()).collect();
            let least = sharing.iter().filter_map(|file| file.description.max_length).max().unwrap_or(0);
            let external = description.is_external.then(|| description.name.clone());
            let shared = self.allocator.shared(self.program, &records, external, least)?;
            // GnuCOBOL gives a record area neither its VALUEs nor spaces.
            self.program.image[shared.clone()].fill(0);
            let start = shared.start;
            for file in &mut sharing {
                let longest = file.records.iter().map(|&record| self.program.tree[record].length).max();
                file.area = start..start + longest.max(file.description.max_length).unwrap_or(0);
            }
        }
        Some(files)
    }

    fn indexes(&mut self) -> Option<()> {
        for table in self.first_item..self.program.tree.items.len() {
            let item = &self.program.tree[table];
            let (span, is_global) = (item.entry.span, self.program.tree[item.root].entry.is_global);
            for name in item.entry.occurs.iter().flat_map(|occurs| occurs.indexes.clone()).collect::<Vec<_>>() {
                let values = vec![(ast::Literal::Number("1".into()), None)];
                let index = self.register(Entry { is_global, values, ..register(&name, span, "", Usage::Index) })?;
                self.scope.indexes.entry(table).or_default().push(index);
            }
        }
        Some(())
    }
}

impl Program {
    /// An item that is in no table and no LINKAGE record.
    pub fn whole(&self, item: ItemId) -> Place {
        Place {
            item,
            address: self.addresses[item],
            length: self.tree[item].length,
            format: self.tree[item].format.clone(),
            dynamic: None,
        }
    }
}

impl Lowerer<'_> {
    /// Storage that the source does not name, such as the counter of PERFORM TIMES.
    pub(super) fn temporary(&mut self, picture: &str, usage: Usage) -> Result<Place, Diagnostic> {
        let entry = Entry { name: None, ..register("", self.span(), picture, usage) };
        let roots = self.program.tree.add(&[entry], Symbols::default(), &mut Vec::new());
        let full = Diagnostic::new(self.span(), "the program's storage is used up", "check the OCCURS clauses");
        self.allocator.records(self.program, &roots).map(|_| self.program.whole(roots[0])).ok_or(full)
    }
}
