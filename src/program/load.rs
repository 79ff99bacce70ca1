//! Reads a main program and finds the sources of those that it calls.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::calls::{DATE_SERVICES, DATE_SERVICES_SOURCE};
use super::exchange::{CALLER, Exchange};
use super::{Flow, Program, cics, lower};
use crate::config::{MethodConfig, Platform};
use crate::sql::Schema;
use crate::syntax::{self, Kind, ReadOptions, Unit, ast};

pub(super) const SOURCE_EXTENSIONS: [&str; 6] = ["cbl", "cob", "cobol", "sqb", "pco", ""];

#[derive(Debug, Clone, Default)]
pub struct LoadOptions {
    pub read: ReadOptions,
    /// Where subprograms are looked for, after the main program's own folder.
    pub libraries: Vec<PathBuf>,
    pub platform: Platform,
    pub schema: Schema,
    /// Whether a called program with no source gets a stand-in that records its calls and takes replies as inputs.
    pub records_missing_calls: bool,
    /// Whether the main program is a subprogram, if that is not to be guessed.
    pub is_subprogram: Option<bool>,
    pub method: Option<MethodConfig>,
    pub stand_ins: BTreeMap<String, MethodConfig>,
    /// The key field of a CICS file, by the name of the file.
    pub cics_keys: BTreeMap<String, String>,
}

impl Program {
    pub fn load(main: &Path, options: &LoadOptions) -> Result<Self> {
        let mut program = Self { platform: options.platform, ..Self::default() };
        program.units.push(syntax::read_programs(main, &options.read, &mut program.sources)?);
        program.read_called(&folders(Some(main), options), options)?;
        cics::translate(&mut program, options, &folders(Some(main), options))?;
        lower::lower(&mut program, &options.schema)?;
        let exchanges = program.exchanges(options)?;
        if !exchanges.is_empty() {
            program = program.with(&exchanges, &options.schema)?;
        }
        program.complete();
        for (channel, layout) in exchanges.into_iter().flat_map(|exchange| exchange.layouts) {
            program.dataset(&channel).into_iter().for_each(|index| program.datasets[index].layout = layout.clone());
        }
        Ok(program)
    }

    /// Adds the programs that the units call.
    pub(super) fn read_called(&mut self, folders: &[PathBuf], options: &LoadOptions) -> Result<()> {
        let mut loaded: FxHashSet<_> = self.units.iter().flat_map(declared_names).collect();
        let ids = LazyCell::new(|| program_ids(folders));
        let (mut next, mut needs_date_services) = (0, false);
        while let Some(unit) = self.units.get(next) {
            for (name, is_certain) in called_names(unit) {
                let upper = name.to_ascii_uppercase();
                needs_date_services |= DATE_SERVICES.contains(&&upper[..]);
                if !loaded.contains(&upper)
                    && let Some(path) = (self.sources.members.find(&name, folders, &SOURCE_EXTENSIONS))
                        .or_else(|| is_certain.then(|| ids.get(&upper).cloned())?)
                    && self.sources.index_of(&path).is_none()
                {
                    match syntax::read_programs(&path, &options.read, &mut self.sources) {
                        Ok(unit) => {
                            loaded.extend(declared_names(&unit));
                            self.units.push(unit);
                        }
                        Err(error) if is_certain => return Err(error),
                        // A stored text may name a file that is no program.
                        Err(_) => {}
                    }
                }
            }
            next += 1;
        }
        if needs_date_services && !DATE_SERVICES.iter().any(|&name| loaded.contains(name)) {
            self.units.push(syntax::read_stand_in("date services", DATE_SERVICES_SOURCE, &mut self.sources)?);
        }
        for (routine, leading) in super::sql::MESSAGE_ROUTINES {
            if !loaded.contains(routine) && self.units.iter().flat_map(called_names).any(|(name, _)| name == routine) {
                let source = super::sql::message_routine(routine, leading);
                self.units.push(syntax::read_stand_in(routine, &source, &mut self.sources)?);
            }
        }
        Ok(())
    }

    /// Works out what follows from the code.
    pub(super) fn complete(&mut self) {
        self.missing_programs = self.missing_calls().into_iter().map(|(name, span, _)| (name, span)).collect();
        self.connect_cics();
        self.add_channels();
        self.flow = Flow::of(self);
        super::views::infer_layouts(self);
        self.lay_out_cics();
    }

    /// The programs that we write: for those that have no source, and to call a subprogram.
    fn exchanges(&self, options: &LoadOptions) -> Result<Vec<Exchange>> {
        let mut calls: BTreeMap<_, Vec<_>> = BTreeMap::new();
        self.missing_calls()
            .into_iter()
            .for_each(|(name, _, arguments)| calls.entry(name).or_default().push(arguments));
        let mut exchanges = Vec::new();
        for (name, calls) in calls {
            match options.stand_ins.iter().find(|(program, _)| program.eq_ignore_ascii_case(&name)) {
                Some((_, method)) => exchanges.push(self.stand_in(&name, calls[0], method)?),
                None if options.records_missing_calls => {
                    exchanges.push(Exchange { source: self.recorder(&name, &calls), name, layouts: Vec::new() });
                }
                None => {}
            }
        }
        let is_subprogram = || options.is_subprogram.unwrap_or_else(|| self.takes_arguments());
        if self.cics.is_none() && (options.method.is_some() || is_subprogram()) {
            exchanges.push(self.caller(options.method.as_ref())?);
        }
        Ok(exchanges)
    }

    /// The items of the user's programs keep their ids.
    fn with(self, exchanges: &[Exchange], schema: &Schema) -> Result<Self> {
        let Self { sources, units, platform, cics, .. } = self;
        let mut program = Self { sources, units, platform, cics, ..Self::default() };
        for Exchange { name, source, .. } in exchanges {
            program.units.push(syntax::read_stand_in(name, source, &mut program.sources)?);
        }
        lower::lower(&mut program, schema)?;
        program.start = program.modules.iter().position(|it| it.is_stand_in && it.name == CALLER).unwrap_or(0);
        Ok(program)
    }
}

/// Where programs are looked for: beside the main one, and then in the libraries.
pub(super) fn folders(main: Option<&Path>, options: &LoadOptions) -> Vec<PathBuf> {
    let own = main.map(|main| main.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new(".")));
    own.map(Path::to_owned).into_iter().chain(options.libraries.clone()).collect()
}

pub(super) fn declared_names(unit: &Unit<Vec<ast::Program>>) -> impl Iterator<Item = String> {
    unit.tree
        .iter()
        .map(|program| program.name.clone())
        .chain(literals_after(unit, "ENTRY"))
        .map(|name| name.to_ascii_uppercase())
}

fn literals_after<'a>(unit: &'a Unit<Vec<ast::Program>>, word: &'a str) -> impl Iterator<Item = String> + 'a {
    unit.tokens.windows(2).filter(move |pair| pair[0].text == word).filter_map(|pair| match &pair[1].kind {
        Kind::Text(bytes) => Some(String::from_utf8_lossy(bytes).trim().to_owned()),
        _ => None,
    })
}

/// Each name with whether it is certain to be a program's. A dynamic CALL may reach any name that is stored.
pub(super) fn called_names(unit: &Unit<Vec<ast::Program>>) -> Vec<(String, bool)> {
    let is_dynamic = unit.tokens.windows(2).any(|pair| pair[0].text == "CALL" && pair[1].kind == Kind::Word);
    let stored = ["VALUE", "IS", "MOVE"].into_iter().filter(|_| is_dynamic).flat_map(|word| literals_after(unit, word));
    let is_name = |name: &String| name.len() > 2 && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    let mut names: Vec<_> = literals_after(unit, "CALL").map(|name| (name, true)).collect();
    names.extend(cics::linked_names(unit).into_iter().map(|name| (name, true)));
    let possible = is_dynamic.then(|| cics::constant_callees(unit)).flatten().unwrap_or_else(|| stored.collect());
    names.extend(possible.into_iter().filter(is_name).map(|name| (name, false)));
    let mut seen = FxHashSet::default();
    names.retain(|(name, _)| seen.insert(name.clone()));
    names
}

/// The source of each PROGRAM-ID, for programs whose files have other names.
pub(super) fn program_ids(folders: &[PathBuf]) -> FxHashMap<String, PathBuf> {
    const HEADER_BYTES: u64 = 8192;
    let has_source_extension = |path: &PathBuf| {
        path.extension().is_some_and(|found| SOURCE_EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
    };
    let mut paths: Vec<_> =
        folders.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path()).collect();
    paths.retain(has_source_extension);
    let with_id = |path: PathBuf| {
        let mut header = Vec::with_capacity(HEADER_BYTES as usize);
        fs::File::open(&path).ok()?.take(HEADER_BYTES).read_to_end(&mut header).ok()?;
        let mut words = header.split(|byte| b" \t\r\n.'\"".contains(byte)).filter(|word| !word.is_empty());
        words.find(|word| word.eq_ignore_ascii_case(b"PROGRAM-ID"))?;
        Some((String::from_utf8_lossy(words.next()?).to_ascii_uppercase(), path))
    };
    let mut ids: Vec<_> = paths.into_par_iter().filter_map(with_id).collect();
    ids.sort();
    ids.into_iter().rev().collect()
}
