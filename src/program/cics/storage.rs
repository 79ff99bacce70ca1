//! File control and queues, on indexed files.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Kind;
use super::command::{Area, Command, Translated};
use super::conditions::{DUPREC, ENDFILE, INVREQ, ITEMERR, LENGERR, NOTFND, QIDERR, QZERO, raise};
use super::translate::Translator;
use crate::blocked::blocked;
use crate::data::ItemId;
use crate::syntax::join;

/// What one command shows of a file's record and key.
pub struct KeyUse {
    record: Option<ItemId>,
    /// RIDFLD, and how much of it is the key.
    key: Option<(ItemId, usize)>,
}

impl Translator<'_> {
    pub(super) fn file(&mut self, command: &Command) -> Translated {
        let name = self.constant(command.need("FILE")?).ok_or("the name of its file is not constant")?;
        let into = command.get("INTO").map(|into| self.area(into)).transpose()?;
        let from = command.has("FROM").then(|| self.sent(command, "FROM")).transpose()?;
        let record = into.as_ref().map(|it| (it.item, it.length)).or(from.as_ref().map(|it| (it.item, it.length)));
        let index = self.resource(Kind::File, &name, record.map_or(1, |(_, length)| length));
        let id = command.get("RIDFLD").map(|id| self.area(id)).transpose()?;
        let generic = command.text("KEYLENGTH").filter(|_| command.has("GENERIC"));
        let stated = command.get("KEYLENGTH").and_then(|length| self.integer(length));
        let key =
            id.as_ref().map(|id| (id.item, stated.filter(|&it| it > 0 && generic.is_none()).unwrap_or(id.length)));
        self.key_uses.entry(index).or_default().push(KeyUse { record: record.map(|(item, _)| item), key });

        let (file, r, length) =
            (format!("DFH-F{index}"), format!("DFH-R{index}"), self.cics.resources[index].key.len());
        let id = || id.as_ref().ok_or("it lacks the option RIDFLD");
        let whole_id = || id().map(|id| id.first(length.max(1)));
        // Leaves the key that RIDFLD asks for in the record area.
        let asked = || match &generic {
            Some(count) => id().map(|id| {
                let part = format!("MOVE {} TO {r}-KEY(1:{count})", id.counted(count));
                let part = if stated == Some(0) { "CONTINUE" } else { &part };
                format!("MOVE LOW-VALUES TO {r}-KEY IF {count} > 0 {part} END-IF")
            }),
            None => whole_id().map(|id| format!("MOVE {id} TO {r}-KEY")),
        };
        let seek = |relation: &str, missing: u8| {
            let found = format!("READ {file} NEXT END-READ");
            format!(
                " START {file} KEY {relation} {r}-KEY INVALID KEY {} NOT INVALID KEY {found} END-START ",
                raise(missing)
            )
        };
        let exact = format!(" READ {file} INVALID KEY {} END-READ ", raise(NOTFND));
        let find = |is_equal: bool| match (generic.as_ref().filter(|_| stated != Some(0)), id()) {
            (Some(count), Ok(id)) if is_equal => {
                let differs = format!("{r}-KEY(1:{count}) NOT = {}", id.counted(count));
                format!("{} IF EIBRESP = 0 AND {differs} {} END-IF", seek(">=", NOTFND), raise(NOTFND))
            }
            _ if is_equal && generic.is_none() => exact.clone(),
            _ => seek(">=", NOTFND),
        };
        let deliver = || -> Translated {
            let into = into.as_ref().ok_or("it lacks the option INTO")?;
            let hold = if command.has("UPDATE") {
                format!("MOVE 'Y' TO {r}-IS-HELD MOVE {r}-KEY TO {r}-HELD")
            } else {
                "".into()
            };
            Ok(format!("{hold} {}", self.deliver(command, &r, self.cics.resources[index].length, into)))
        };
        let unless = |test: &str, body: String| format!("IF {test} {} ELSE {body} END-IF", raise(INVREQ));
        let journal = |verb: char| {
            format!(
                " ADD 1 TO DFH-CHANGES MOVE DFH-CHANGES TO DFH-J-NUMBER MOVE {index} TO DFH-J-FILE
                  MOVE '{verb}' TO DFH-J-VERB MOVE {r} TO DFH-J-IMAGE WRITE DFH-J END-WRITE "
            )
        };
        let data = || from.as_ref().map(|from| &from.bytes).ok_or("it lacks the option FROM");
        let not_held = format!("{r}-IS-HELD NOT = 'Y'");
        command.allow("EQUAL NOSUSPEND");
        let body = match command.verb {
            "READ" => {
                let (find, deliver) = (find(!command.has("GTEQ")), deliver()?);
                let is_partial = command.has("GTEQ") || generic.is_some();
                let key = if is_partial { format!("MOVE {r}-KEY TO {}", whole_id()?) } else { String::new() };
                let read = format!("{} {find} IF EIBRESP = 0 {key} {deliver} END-IF", asked()?);
                if command.has("UPDATE") { unless(&format!("{r}-IS-HELD = 'Y'"), read) } else { read }
            }
            "WRITE" => format!(
                "MOVE {} TO {r} IF {r}-KEY NOT = {} {} ELSE WRITE {r} INVALID KEY {} NOT INVALID KEY {} END-WRITE END-IF",
                data()?,
                whole_id()?,
                raise(INVREQ),
                raise(DUPREC),
                journal('W')
            ),
            "REWRITE" => {
                let rewrite = unless(&format!("{r}-KEY NOT = {r}-HELD"), format!("REWRITE {r} END-REWRITE"));
                let change = format!("{} MOVE {} TO {r} {rewrite}", journal('R'), data()?);
                let body = format!("MOVE {r}-HELD TO {r}-KEY {exact} IF EIBRESP = 0 {change} END-IF");
                format!("{} MOVE SPACE TO {r}-IS-HELD", unless(&not_held, body))
            }
            "DELETE" => {
                let delete = format!("{exact} IF EIBRESP = 0 {} DELETE {file} END-DELETE END-IF", journal('D'));
                match id() {
                    _ if generic.is_some() => return Err("it has the option GENERIC".into()),
                    Ok(_) => format!("{} {delete}", asked()?),
                    Err(_) => unless(&not_held, format!("MOVE {r}-HELD TO {r}-KEY MOVE SPACE TO {r}-IS-HELD {delete}")),
                }
            }
            "UNLOCK" => format!("MOVE SPACE TO {r}-IS-HELD"),
            "STARTBR" | "RESETBR" => {
                command.allow("GTEQ");
                let body = format!(
                    "{} MOVE {r}-KEY TO {r}-PLACE MOVE {} TO {r}-SEEN
                     IF {r}-KEY NOT = HIGH-VALUES {} END-IF IF EIBRESP = 0 MOVE 'S' TO {r}-BROWSE END-IF",
                    asked()?,
                    whole_id()?,
                    find(command.has("EQUAL"))
                );
                unless(&format!("{r}-BROWSE {}= SPACE", if command.verb == "STARTBR" { "NOT " } else { "" }), body)
            }
            "ENDBR" => unless(&format!("{r}-BROWSE = SPACE"), format!("MOVE SPACE TO {r}-BROWSE")),
            // After a change of direction, or of RIDFLD, the record at the place itself is read.
            verb => {
                let (direction, step) = match verb {
                    "READNEXT" => ('N', format!("{} ELSE {}", seek(">", ENDFILE), seek(">=", ENDFILE))),
                    _ => {
                        let before = seek("<", ENDFILE);
                        ('P', format!("{before} ELSE IF {r}-KEY = HIGH-VALUES {before} ELSE {exact} END-IF"))
                    }
                };
                let id = whole_id()?;
                let body = format!(
                    "IF {id} NOT = {r}-SEEN MOVE {id} TO {r}-PLACE {r}-SEEN MOVE 'S' TO {r}-BROWSE END-IF
                     MOVE {r}-PLACE TO {r}-KEY IF {r}-BROWSE = '{direction}' {step} END-IF
                     IF EIBRESP = 0 MOVE '{direction}' TO {r}-BROWSE MOVE {r}-KEY TO {r}-PLACE {r}-SEEN {id} {} END-IF",
                    deliver()?
                );
                unless(&format!("{r}-BROWSE = SPACE"), body)
            }
        };
        if matches!(command.verb, "WRITE" | "REWRITE" | "DELETE") {
            self.cics.resources[index].is_changed = true;
        }
        Ok(self.fallible(command.verb, &name, &body))
    }

    /// Moves a record to INTO, with LENGERR if LENGTH leaves too little room.
    fn deliver(&self, command: &Command, record: &str, length: usize, into: &Area) -> String {
        let whole = format!("MOVE {record} TO {}", into.first(length));
        match command.get("LENGTH").map(|room| (self.integer(room), join(room))) {
            Some((None, room)) if !room.starts_with("LENGTH OF") => format!(
                "IF {room} < {length} IF {room} > 0 MOVE {record} TO {} END-IF {} ELSE {whole} END-IF
                 MOVE {length} TO {room}",
                into.counted(&room),
                raise(LENGERR)
            ),
            room => match room.and_then(|(room, _)| room).unwrap_or(into.length) {
                room if room < length => format!("MOVE {record} TO {} {}", into.first(room.max(1)), raise(LENGERR)),
                _ => whole,
            },
        }
    }

    /// Finds each file's key: where the configuration says, where RIDFLD lies in the record, or else by its looks.
    pub(super) fn settle_keys(&mut self, configured: &BTreeMap<String, String>) -> Result<()> {
        const NEXT_STEP: &str = "name its key field under [cobol.keys] in cobol-verify.toml";
        let tree = self.tree;
        if let Some(name) = configured.keys().find(|name| self.cics.resource(Kind::File, name).is_none()) {
            return Err(blocked(
                format!("[cobol.keys] names {name}, which is no file of the program"),
                "Remove that setting.",
            ));
        }
        for (&index, uses) in &self.key_uses {
            let file = &mut self.cics.resources[index];
            let length = uses.iter().filter_map(|each| each.key).map(|(_, length)| length).max().unwrap_or(1);
            let records = || uses.iter().filter_map(|each| each.record);
            let fields = || {
                let within = |record| tree.subtree(record).map(move |id| (id, tree[id].offset - tree[record].offset));
                records().flat_map(within)
            };
            let ids = || uses.iter().filter_map(|each| each.key).map(|(id, _)| id);
            let named = configured.iter().find(|(name, _)| name.eq_ignore_ascii_case(&file.name));
            let shared_words = |field: ItemId| {
                let words = |id: ItemId| tree[id].name().split('-');
                ids().map(|id| words(id).filter(|word| words(field).any(|own| own == *word)).count()).max()
            };
            let start = if let Some((_, name)) = named {
                let found = fields().find(|&(id, _)| tree[id].name().eq_ignore_ascii_case(name));
                found.ok_or_else(|| blocked(format!("the record of {} has no field {name}", file.name), NEXT_STEP))?.1
            } else if let Some((_, start)) = fields().find(|(id, _)| ids().any(|key| key == *id)) {
                start
            } else {
                let fitting = fields().filter(|&(id, _)| tree[id].length == length && tree[id].entry.name.is_some());
                let guess = fitting.min_by_key(|&(id, start)| (std::cmp::Reverse(shared_words(id)), start));
                let what = guess.map_or(format!("(1:{length})"), |(id, _)| tree[id].name().into());
                self.cics.notes.push(format!(
                    "The key of {} is taken to be {what}. [cobol.keys] can name another field.",
                    file.name
                ));
                guess.map_or(0, |(_, start)| start)
            };
            file.key = start..start + length;
            file.length = file.length.max(file.key.end);
        }
        let changed = self.cics.resources.iter().filter(|each| each.kind == Kind::File && each.is_changed);
        if let Some(longest) = changed.map(|file| file.length).max() {
            self.resource(Kind::Journal, "", longest);
        }
        Ok(())
    }

    /// A queue is the records that have its name, numbered from 1.
    pub(super) fn queue(&mut self, command: &Command) -> Translated {
        command.allow("TS MAIN AUXILIARY NOSUSPEND");
        let (operand, is_transient) = (command.need("QUEUE")?, command.has("TD"));
        let known = self.constant(operand);
        let name = known.clone().unwrap_or_else(|| format!("*{}", operand[0].text));
        let into = command.get("INTO").map(|into| self.area(into)).transpose()?;
        let from = command.has("FROM").then(|| self.sent(command, "FROM")).transpose()?;
        let length = into.as_ref().map(|it| it.length).or(from.as_ref().map(|it| it.length)).unwrap_or(1);
        let index = self.resource(Kind::Queue, &name, length);
        self.cics.resources[index].is_read |= !is_transient || command.verb != "WRITEQ";
        let (file, r, queue) = (format!("DFH-F{index}"), format!("DFH-R{index}"), join(operand));
        let named = format!("MOVE {queue} TO DFH-QUEUE MOVE DFH-QUEUE TO {r}-QUEUE");
        // Reads the queue's first or last item, and leaves its number, or zero, in DFH-COUNT.
        let end = |relation: &str, bound: u32| {
            format!(
                " {named} MOVE {bound} TO {r}-ITEM MOVE 0 TO DFH-COUNT START {file} KEY {relation} {r}-KEY
                  INVALID KEY CONTINUE NOT INVALID KEY READ {file} NEXT END-READ
                  IF {r}-QUEUE = DFH-QUEUE MOVE {r}-ITEM TO DFH-COUNT END-IF END-START "
            )
        };
        let (last, item) = (end("<=", 9999), command.text("ITEM"));
        let store = |option: Option<String>| option.map_or(String::new(), |to| format!(" MOVE DFH-COUNT TO {to} "));
        let total = store(command.text("NUMITEMS"));
        let at_item = |number: &str, body: String| {
            format!(
                "{last} EVALUATE TRUE WHEN DFH-COUNT = 0 {} WHEN {number} < 1 OR {number} > DFH-COUNT {}
                 WHEN OTHER MOVE {number} TO {r}-ITEM {body} END-EVALUATE",
                raise(QIDERR),
                raise(ITEMERR)
            )
        };
        let data =
            || from.as_ref().map(|from| format!("MOVE {} TO {r}-DATA", from.bytes)).ok_or("it lacks the option FROM");
        let length = self.cics.resources[index].length;
        let deliver = || {
            into.as_ref()
                .map(|it| self.deliver(command, &format!("{r}-DATA"), length, it))
                .ok_or("it lacks the option INTO")
        };
        let body = match command.verb {
            "WRITEQ" if command.has("REWRITE") => {
                at_item(&item.ok_or("it lacks the option ITEM")?, format!("{} REWRITE {r} END-REWRITE", data()?))
            }
            "WRITEQ" => format!(
                "{last} IF DFH-COUNT = 9999 {} ELSE ADD 1 TO DFH-COUNT MOVE DFH-QUEUE TO {r}-QUEUE
                 MOVE DFH-COUNT TO {r}-ITEM {} WRITE {r} END-WRITE {} {total} END-IF",
                raise(ITEMERR),
                data()?,
                store(item)
            ),
            "READQ" if is_transient => {
                let first = end(">=", 0);
                format!("{first} IF DFH-COUNT = 0 {} ELSE {} DELETE {file} END-DELETE END-IF", raise(QZERO), deliver()?)
            }
            "READQ" => {
                let wanted = item.filter(|_| !command.has("NEXT")).unwrap_or(format!("{r}-LAST + 1"));
                command.allow("NEXT");
                let read = format!("READ {file} END-READ MOVE {r}-ITEM TO {r}-LAST {} {total}", deliver()?);
                format!("COMPUTE DFH-WANTED = {wanted} {}", at_item("DFH-WANTED", read))
            }
            _ => format!(
                "{last} MOVE 0 TO {r}-LAST IF DFH-COUNT = 0 {} END-IF
                 PERFORM UNTIL DFH-COUNT = 0 DELETE {file} END-DELETE {last} END-PERFORM",
                if is_transient { "CONTINUE".into() } else { raise(QIDERR) }
            ),
        };
        let verb = format!("{}-{}", command.verb, if is_transient { "TD" } else { "TS" });
        Ok(self.fallible(&verb, &known.filter(|_| is_transient).unwrap_or_default(), &body))
    }
}
