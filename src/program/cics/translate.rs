//! Puts plain COBOL in the place of each EXEC CICS, and declares what that needs.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::command::{Area, Command, Translated, commands, constant};
use super::conditions::{self, DUPKEY, injectable, raise};
use super::storage::KeyUse;
use super::{Cics, Issued, Kind, Part, PartKind, Resource, runtime};
use crate::blocked::blocked;
use crate::data::{FieldTree, ItemId, Symbols};
use crate::program::{LoadOptions, Program};
use crate::syntax::cics::{EIB, KEYS};
use crate::syntax::{self, Diagnostic, Token, Unit, ast, bms};

const IGNORED: usize = 999;
const LONGEST_RECORD: usize = 32_763;

/// COBOL in the place of some tokens; before a token when the range is empty.
type Edit = (Range<usize>, String);

pub(super) struct Translator<'a> {
    pub cics: Cics,
    /// The items of all programs, as they are declared.
    pub tree: &'a FieldTree,
    pub bms: Vec<bms::Map>,
    pub wanted_mapsets: BTreeSet<String>,
    /// The programs that have source, and those that a LINK names.
    pub programs: BTreeSet<String>,
    pub linked: BTreeSet<String>,
    pub has_sql: bool,
    pub reads_eib_clock: bool,
    /// Whether some XCTL works out the name of its program.
    pub has_computed_transfer: bool,
    pub key_uses: BTreeMap<usize, Vec<KeyUse>>,
    /// The maps. Without a VALUE they start as LOW-VALUES, as CICS leaves storage.
    pub cleared: BTreeSet<ItemId>,
    named_conditions: BTreeSet<u8>,

    /// The program that is being translated.
    pub name: &'a str,
    pub tokens: &'a [Token],
    pub items: Range<ItemId>,
    used: FxHashSet<&'a str>,
    /// By the text of an operand, since working one out reads the whole program.
    constants: RefCell<BTreeMap<String, Option<String>>>,
    /// The labels that its HANDLE commands name, by the condition, key or ABEND.
    pub labels: BTreeMap<String, Vec<String>>,
}

/// The data that a command passes on.
pub(super) struct Sent {
    pub bytes: String,
    /// The most that it can have.
    pub length: usize,
    /// Its length as an operand.
    pub count: String,
    pub item: ItemId,
}

/// The programs that a unit reaches with LINK.
pub fn linked_names(unit: &Unit<Vec<ast::Program>>) -> Vec<String> {
    let links = commands(&unit.tokens).into_iter().filter(|command| command.verb == "LINK");
    links.filter_map(|link| constant(&unit.tokens, link.get("PROGRAM")?)).collect()
}

/// The names that a CICS unit's dynamic CALLs have, if each has only one. Most other names that it stores are for XCTL.
pub fn constant_callees(unit: &Unit<Vec<ast::Program>>) -> Option<Vec<String>> {
    /// Working out each reads the whole unit.
    const MAX_OPERANDS: usize = 100;
    let calls = unit.tokens.windows(3).filter(|call| call[0].text == "CALL" && call[1].kind == syntax::Kind::Word);
    let operands: BTreeMap<_, _> = calls.map(|call| ([&call[1].text, &call[2].text], &call[1..])).collect();
    (operands.len() <= MAX_OPERANDS && !commands(&unit.tokens).is_empty()).then_some(())?;
    operands.into_values().map(|operand| constant(&unit.tokens, operand)).collect()
}

/// Does nothing to a program that has no EXEC CICS.
pub fn translate(program: &mut Program, options: &LoadOptions, folders: &[PathBuf]) -> Result<()> {
    let Program { units, sources, .. } = program;
    let has = |unit: &Unit<_>, word| unit.tokens.iter().any(|token: &Token| token.text == word);
    if units.iter().all(|unit| commands(&unit.tokens).is_empty()) {
        return Ok(());
    } else if options.method.is_some() || !options.stand_ins.is_empty() {
        let cause = "`java.method` and `java.stand_ins` cannot be used with a CICS program";
        return Err(blocked(cause, "remove `java.method` and `java.stand_ins`"));
    }
    let is_online = |unit: &Unit<_>| !commands(&unit.tokens).is_empty() || has(unit, "DFHCOMMAREA");
    let online: Vec<_> = (0..units.len()).filter(|&index| index == 0 || is_online(&units[index])).collect();
    let (mut tree, mut ranges) = (FieldTree::default(), Vec::new());
    for &index in &online {
        let [source] = &units[index].tree[..] else {
            let cause = format!("{} holds several programs", sources.files[units[index].file].path.display());
            return Err(blocked(cause, "give each CICS program a file of its own"));
        };
        let first = tree.items.len();
        for entries in [&source.working_storage, &source.local_storage, &source.linkage] {
            // Lowering reports what is wrong with them.
            tree.add(entries, Symbols::default(), &mut Vec::new());
        }
        ranges.push(first..tree.items.len());
    }
    let own = || units.iter().filter(|unit| !sources.files[unit.file].is_stand_in);
    let mut translator = Translator {
        cics: Cics::default(),
        tree: &tree,
        bms: Vec::new(),
        wanted_mapsets: BTreeSet::new(),
        programs: own().filter_map(|unit| Some(unit.tree.first()?.name.to_ascii_uppercase())).collect(),
        linked: own().flat_map(linked_names).collect(),
        has_sql: own().any(|unit| unit.tokens.windows(2).any(|two| two[0].text == "EXEC" && two[1].text == "SQL")),
        reads_eib_clock: own().any(|unit| has(unit, "EIBDATE") || has(unit, "EIBTIME")),
        has_computed_transfer: false,
        key_uses: BTreeMap::new(),
        cleared: BTreeSet::new(),
        named_conditions: BTreeSet::new(),
        name: "",
        tokens: &[],
        items: 0..0,
        used: FxHashSet::default(),
        constants: RefCell::default(),
        labels: BTreeMap::new(),
    };
    online.iter().for_each(|&index| translator.survey(&units[index].tokens));
    [Kind::Turns, Kind::Return, Kind::Abend].into_iter().for_each(|kind| _ = translator.resource(kind, "", 1));
    // The first pass finds the resources, with their lengths and keys. Only the text of the second is used.
    for (&index, items) in online.iter().zip(&ranges).rev() {
        translator.statements(&units[index], items.clone());
    }
    let places = [&options.read.copybooks[..], folders].concat();
    for mapset in std::mem::take(&mut translator.wanted_mapsets) {
        if let Some(path) = sources.members.find(&mapset, &places, &bms::EXTENSIONS) {
            let file = sources.load(&path, options.read.encoding)?;
            translator.bms.extend(bms::maps(&sources.files[file]));
        }
    }
    translator.settle_keys(&options.cics_keys)?;
    let driver = translator.driver(&units[0].tree[0].name);
    translator.cics.commands.clear();
    translator.cics.refusals.clear();
    let mut translated = Vec::new();
    for (&index, items) in online.iter().zip(ranges) {
        let mut edits = translator.statements(&units[index], items);
        edits.extend(translator.declarations());
        translated.push(edited(&units[index].tokens, edits, options));
    }
    let mut cics = translator.cics;
    for mapset in translator.wanted_mapsets {
        cics.notes
            .push(format!("{mapset}.bms was not found, so every field of its maps is taken to be open to input."));
    }
    let maps = cics.parts.iter().map(|part| &part.map).chain(cics.resources.iter().map(|each| &each.map));
    let items = maps.flatten().flat_map(|map| &map.fields).flat_map(|field| field.items);
    cics.declarations = items.map(|id| (id, (tree[id].entry.span, tree[id].entry.name.clone()))).collect();
    for (index, tokens) in online.into_iter().zip(translated) {
        units[index] = syntax::parse_programs(units[index].file, tokens, sources)?;
    }
    units.push(syntax::read_stand_in("CICS", &driver, sources)?);
    program.cics = Some(cics);
    Ok(())
}

/// Of two insertions at one place, the earlier comes first.
fn edited(tokens: &[Token], mut edits: Vec<Edit>, options: &LoadOptions) -> Vec<Token> {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut all, mut done) = (Vec::new(), 0);
    for (range, text) in edits {
        all.extend_from_slice(tokens.get(done..range.start).unwrap_or_default());
        let span = tokens[range.start.min(tokens.len() - 1)].span;
        all.extend(syntax::generated(&text, span, options.read.encoding));
        done = done.max(range.end);
    }
    all.extend_from_slice(&tokens[done..]);
    // DFHRESP(NAME) stands for a number, also in a VALUE.
    let (mut numbered, mut rest) = (Vec::with_capacity(all.len()), all.into_iter());
    while let Some(token) = rest.next() {
        let name = rest.as_slice().get(..3).filter(|_| token.text == "DFHRESP").map(|three| &three[1].text);
        numbered.push(match name.and_then(|name| conditions::code(name)) {
            Some(code) => {
                rest.nth(2);
                Token { kind: syntax::Kind::Number, text: code.to_string(), ..token }
            }
            None => token,
        });
    }
    numbered
}

impl<'a> Translator<'a> {
    /// Notes the keys and conditions that a program names. A number in a test may be a RESP.
    fn survey(&mut self, tokens: &[Token]) {
        let procedure = tokens.iter().skip_while(|token| token.text != "PROCEDURE");
        let words: FxHashSet<_> = procedure.map(|token| token.text.trim_start_matches("DFH")).collect();
        self.cics.keys.extend(KEYS.iter().map(|(key, _)| *key).filter(|key| words.contains(key)));
        for pair in tokens.windows(2) {
            let is_tested = ["WHEN", "=", "EQUAL", "OR", "VALUE"].contains(&pair[0].text.as_str());
            let number = pair[1].text.parse::<u8>().ok().filter(|_| is_tested);
            self.named_conditions.extend(conditions::code(&pair[1].text).or(number));
        }
        let is_computed = |command: &Command| command.get("PROGRAM").and_then(|name| constant(tokens, name)).is_none();
        self.has_computed_transfer |= commands(tokens).iter().any(|each| each.verb == "XCTL" && is_computed(each));
    }

    pub fn constant(&self, operand: &[Token]) -> Option<String> {
        self.constants
            .borrow_mut()
            .entry(syntax::join(operand))
            .or_insert_with(|| constant(self.tokens, operand))
            .clone()
    }

    fn statements(&mut self, unit: &'a Unit<Vec<ast::Program>>, items: Range<ItemId>) -> Vec<Edit> {
        let tokens = &unit.tokens[..];
        (self.name, self.tokens, self.items) = (&unit.tree[0].name, tokens, items);
        self.used = tokens.iter().skip_while(|it| it.text != "PROCEDURE").map(|token| token.text.as_str()).collect();
        self.constants.take();
        self.note_system_fields();
        let commands = commands(tokens);
        self.labels.clear();
        for command in commands.iter().filter(|command| matches!(command.verb, "HANDLE" | "IGNORE")) {
            for &(option, label) in command.options.iter().skip(1) {
                let labels = self.labels.entry(handled_name(option)).or_default();
                labels.extend(label.first().map(|_| syntax::join(label)).filter(|label| !labels.contains(label)));
            }
        }
        let mut edits = self.unwinding();
        for command in &commands {
            let span = tokens[command.tokens.start].span;
            let text = self.command(command).unwrap_or_else(|cause| {
                let message = format!("EXEC CICS {} cannot be run: {cause}", command.verb);
                self.cics.refusals.push(Diagnostic::new(span, message, "docs/cics.md lists what can be run"));
                "CONTINUE".into()
            });
            edits.push((command.tokens.clone(), text));
        }
        edits
    }

    fn command(&mut self, command: &Command) -> Translated {
        let span = self.tokens[command.tokens.start].span;
        let text = syntax::join(&self.tokens[command.tokens.clone()]);
        self.cics.commands.push(Issued { span, text, name: command.verb.into(), faults: Vec::new() });
        let body = match command.verb {
            "RECEIVE" => self.receive(command),
            "SEND" => self.send(command),
            "READ" | "WRITE" | "REWRITE" | "DELETE" | "UNLOCK" => self.file(command),
            "STARTBR" | "RESETBR" | "READNEXT" | "READPREV" | "ENDBR" => self.file(command),
            "READQ" | "WRITEQ" | "DELETEQ" => self.queue(command),
            "ASKTIME" => Ok(self.ask_time(command)),
            "FORMATTIME" => super::time::format(command),
            _ => self.control(command),
        }?;
        let mut text = format!("MOVE 0 TO EIBRESP EIBRESP2 {body}\n");
        for (option, field) in [("RESP", "EIBRESP"), ("RESP2", "EIBRESP2")] {
            text.extend(command.text(option).map(|target| format!("MOVE {field} TO {target}\n")));
        }
        if !(command.has("NOHANDLE") | command.has("RESP")) {
            text += &self.handlers(command, &body);
        }
        command.unseen().map_or(Ok(text), |option| Err(format!("it has the option {option}")))
    }

    /// Lets a scenario make the command fail. `subject` is its resource, if that is known.
    pub fn fallible(&mut self, verb: &str, subject: &str, body: &str) -> String {
        let name = format!("{verb} {subject}").trim_end().to_owned();
        let all = injectable(verb);
        let named = all.iter().copied().filter(|code| *code == all[0] || self.named_conditions.contains(code));
        let faults: Vec<_> = named.collect();
        let is_struck = format!("DFH-FAULT = {}", syntax::portable_text(name.as_bytes()));
        let others = faults.iter().skip(1).filter(|&&code| code != DUPKEY);
        let arms: String = others.map(|&code| format!("WHEN {code} {}", raise(code))).collect();
        let failure = match arms.is_empty() {
            true => raise(all[0]),
            false => format!("EVALUATE DFH-FAULT-RESP {arms} WHEN OTHER {} END-EVALUATE", raise(all[0])),
        };
        // DUPKEY comes with a record.
        let text = match faults.contains(&DUPKEY) {
            true => format!(
                "IF {is_struck} AND DFH-FAULT-RESP NOT = {DUPKEY} {failure} ELSE {body}
                 IF {is_struck} AND EIBRESP = 0 {} END-IF END-IF",
                raise(DUPKEY)
            ),
            false => format!("IF {is_struck} {failure} ELSE {body} END-IF"),
        };
        if let Some(issued) = self.cics.commands.last_mut() {
            (issued.name, issued.faults) = (name.into(), faults);
        }
        text
    }

    /// What HANDLE AID and HANDLE CONDITION ask for after a command, and the abend where nothing handles a condition.
    fn handlers(&self, command: &Command, body: &str) -> String {
        let mut text = String::new();
        let keys = KEYS.iter().map(|(key, _)| (*key, format!("= '{key}'"))).chain([("ANYKEY", "NOT = 'ENTER'".into())]);
        for (key, test) in keys.filter(|(key, _)| command.verb == "RECEIVE" && self.labels.contains_key(*key)) {
            text += &format!("IF DFH-KEY {test} CONTINUE {} END-IF\n", self.jumps(key));
        }
        if !body.contains("TO EIBRESP") {
            return text;
        }
        let unless_ignored = |name: &str, rest: &str| match self.labels.contains_key(name) {
            true => format!("{} IF DFH-ON-{name} NOT = {IGNORED} {rest} END-IF", self.jumps(name)),
            false => rest.to_owned(),
        };
        let default = unless_ignored("ERROR", &format!("MOVE SPACES TO DFH-ABEND-CODE {}", self.abend()));
        let arms = self.labels.keys().filter_map(|name| {
            let code = conditions::code(name).filter(|&code| body.contains(&raise(code)))?;
            Some(format!("WHEN {code} {}\n", unless_ignored(name, &default)))
        });
        let arms: String = arms.collect();
        format!("{text} EVALUATE EIBRESP WHEN 0 CONTINUE {arms} WHEN OTHER {default} END-EVALUATE")
    }

    /// Goes to the label that is active for a condition, a key or ABEND.
    pub fn jumps(&self, name: &str) -> String {
        // An abend exit is used once.
        let reset = if name == "ABEND" { "MOVE 0 TO DFH-ON-ABEND" } else { "" };
        let labels = self.labels.get(name).into_iter().flatten().zip(1..);
        labels.map(|(label, number)| format!(" IF DFH-ON-{name} = {number} {reset} GO TO {label} END-IF ")).collect()
    }

    pub fn handle(&mut self, command: &Command) -> Translated {
        let mut text = String::new();
        let (kind, _) = command.options.first().ok_or("it names nothing")?;
        for &(option, label) in &command.options[1..] {
            let name = handled_name(option);
            let is_known = match *kind {
                "CONDITION" => conditions::code(option).is_some(),
                "AID" => option == "ANYKEY" || KEYS.iter().any(|(key, _)| *key == option),
                _ => name == "ABEND",
            };
            if is_known && command.has(kind) && command.has(option) {
                let place = self.labels[&name].iter().position(|known| *known == syntax::join(label));
                let number = if command.verb == "IGNORE" { IGNORED } else { place.map_or(0, |place| place + 1) };
                text += &format!("MOVE {number} TO DFH-ON-{name} ");
                self.cics.handled.extend(conditions::code(option));
            }
        }
        command.allow("ABEND");
        Ok(text)
    }

    fn declarations(&self) -> Vec<Edit> {
        let tokens = self.tokens;
        let find = |words: [&str; 2]| tokens.windows(2).position(|two| [&two[0].text, &two[1].text] == words);
        let procedure = find(["PROCEDURE", "DIVISION"]).unwrap_or(tokens.len());
        let data = find(["DATA", "DIVISION"]);
        let [file, working, local, linkage] =
            ["FILE", "WORKING-STORAGE", "LOCAL-STORAGE", "LINKAGE"].map(|name| find([name, "SECTION"]));
        let unless = |found: Option<usize>, header| if found.is_some() { "" } else { header };
        let environment = [
            unless(find(["ENVIRONMENT", "DIVISION"]), "ENVIRONMENT DIVISION. "),
            unless(find(["INPUT-OUTPUT", "SECTION"]), "INPUT-OUTPUT SECTION. "),
            unless(find(["FILE-CONTROL", "."]), "FILE-CONTROL. "),
        ];
        let [selects, files, task] = runtime::declarations(&self.cics);
        let handlers: String = self.labels.keys().map(|name| format!("01 DFH-ON-{name} PIC 999 VALUE 0.\n")).collect();
        let is_declared = |name: &str| self.items.clone().any(|id| self.tree[id].name() == name);
        let mut parameters = String::from(unless(linkage, "LINKAGE SECTION. "));
        parameters += if is_declared("DFHEIBLK") { "" } else { EIB };
        parameters += if is_declared("DFHCOMMAREA") { "" } else { "01 DFHCOMMAREA PIC X.\n" };
        let after_working = local.or(linkage).unwrap_or(procedure);
        let mut texts = vec![
            (data.unwrap_or(procedure), environment.concat() + &selects + unless(data, "DATA DIVISION. ")),
            (working.unwrap_or(after_working), format!("{}{files}", unless(file, "FILE SECTION. "))),
            (after_working, format!("{}{task}{handlers}", unless(working, "WORKING-STORAGE SECTION. "))),
            (linkage.map_or(procedure, |header| header + 3), parameters),
        ];
        match tokens.get(procedure + 2..procedure + 4).map(|two| [two[0].text.as_str(), &two[1].text]) {
            Some(["USING", "DFHEIBLK"]) | None => {}
            Some(["USING", "DFHCOMMAREA"]) => texts.push((procedure + 3, "DFHEIBLK".into())),
            Some(["USING", _]) => texts.push((procedure + 3, "DFHEIBLK DFHCOMMAREA".into())),
            Some(_) => texts.push((procedure + 2, "USING DFHEIBLK DFHCOMMAREA".into())),
        }
        for &map in self.cleared.iter().filter(|map| self.items.contains(map)) {
            let item = &self.tree[map];
            let is_bare =
                item.parent.is_none() && self.tree.subtree(map).all(|id| self.tree[id].entry.values.is_empty());
            let header = find([item.name(), "."]).filter(|&at| is_bare && at < linkage.unwrap_or(procedure));
            texts.extend(header.map(|at| (at + 1, "VALUE LOW-VALUES".into())));
        }
        texts.into_iter().map(|(at, text)| (at..at, text)).collect()
    }

    /// Whether a statement of the program has this word.
    pub fn uses(&self, word: &str) -> bool {
        self.used.contains(word)
    }

    pub fn area(&self, operand: &[Token]) -> Translated<Area> {
        Area::new(self.tree, self.items.clone(), operand)
    }

    /// A literal, or `LENGTH OF` an item whose length is fixed.
    pub fn integer(&self, operand: &[Token]) -> Option<usize> {
        match operand {
            [length, of, item @ ..] if length.text == "LENGTH" && of.text == "OF" => {
                self.area(item).ok().filter(|area| !self.varies(area.item)).map(|area| area.length)
            }
            [number] => number.text.parse().ok().filter(|&number| number <= LONGEST_RECORD),
            _ => None,
        }
    }

    pub fn varies(&self, item: ItemId) -> bool {
        let depends = |id: ItemId| self.tree[id].entry.occurs.as_ref().is_some_and(|it| it.depending_on.is_some());
        self.tree.subtree(item).any(depends)
    }

    /// The area of an option such as FROM, as far as LENGTH says.
    pub fn sent(&self, command: &Command, option: &str) -> Translated<Sent> {
        let area = self.area(command.need(option)?)?;
        let is_commarea = self.tree[area.item].name() == "DFHCOMMAREA";
        let most = if is_commarea { self.incoming_length().unwrap_or(area.length) } else { area.length };
        let (most, item) = (most.min(LONGEST_RECORD), area.item);
        Ok(match command.get("LENGTH").map(|length| (self.integer(length), syntax::join(length))) {
            Some((Some(length), _)) => {
                let length = length.clamp(1, area.length);
                Sent { bytes: area.first(length), length, count: length.to_string(), item }
            }
            Some((None, count)) if !count.starts_with("LENGTH OF") => {
                Sent { bytes: area.counted(&count), length: most, count, item }
            }
            _ => Sent { bytes: area.first(usize::MAX), length: most, count: most.to_string(), item },
        })
    }

    /// The index of a resource, which is added if it is new. Its records are as long as the longest that is used.
    pub fn resource(&mut self, kind: Kind, name: &str, length: usize) -> usize {
        let resources = &mut self.cics.resources;
        let index = resources.iter().position(|each| each.kind == kind && each.name == name).unwrap_or_else(|| {
            let prefix = match kind {
                Kind::File => "",
                Kind::Queue => "QUEUE-",
                Kind::Screen => "MAP-",
                Kind::Transfer => "CICS-XCTL-",
                _ => &format!("CICS-{kind:?}-").to_uppercase(),
            };
            let is_plain = |character: char| character.is_ascii_alphanumeric() || character == '-';
            let dd = format!("{prefix}{}", name.trim_start_matches('*')).replace(|it| !is_plain(it), "_");
            let mut dd = dd.trim_end_matches('-').to_ascii_uppercase();
            while dd.is_empty() || resources.iter().any(|other| *other.dd == dd) {
                dd.push('_');
            }
            let (dd, name, map) = (dd.into(), name.into(), None);
            resources.push(Resource { kind, name, dd, length, key: 0..0, map, is_read: false, is_changed: false });
            resources.len() - 1
        });
        resources[index].length = resources[index].length.max(length);
        index
    }

    pub fn part(&mut self, kind: PartKind, name: &str, length: usize) -> usize {
        let parts = &mut self.cics.parts;
        let index = parts.iter().position(|each| each.kind == kind && each.name == name).unwrap_or_else(|| {
            parts.push(Part { kind, name: name.into(), range: 0..0, fields: Vec::new(), map: None });
            parts.len() - 1
        });
        parts[index].range.end = parts[index].range.end.max(length);
        index
    }

    /// Fills the record of something that a task sends.
    pub fn fill(index: usize, name: &str, options: &str, data: &str) -> String {
        format!(
            " MOVE DFH-TURN-NUMBER TO DFH-R{index}-TURN MOVE {name} TO DFH-R{index}-NAME
              MOVE {options} TO DFH-R{index}-OPTIONS MOVE {data} TO DFH-R{index}-DATA "
        )
    }
}

/// What an option of HANDLE is about. The two names of one condition are one.
fn handled_name(option: &str) -> String {
    match conditions::code(option) {
        Some(code) => conditions::condition_name(code),
        None if matches!(option, "LABEL" | "CANCEL") => "ABEND",
        None if option == "ANYKEY" || KEYS.iter().any(|(key, _)| *key == option) => option,
        None => "OTHER",
    }
    .into()
}
