//! The commands that pass control on, end a task or a unit of work, or ask about the system.

use std::ops::Range;

use super::command::{Command, Translated};
use super::runtime::{COMMIT, ROLLBACK};
use super::translate::Translator;
use super::{Kind, PartKind};
use crate::syntax::{self, portable_text};

/// The options of ASSIGN and the fields of the EIB that a turn gives, each with its length.
#[rustfmt::skip]
const SYSTEM: [(&str, usize); 12] = [
    ("APPLID", 8), ("SYSID", 4), ("USERID", 8), ("OPID", 3), ("NETNAME", 8), ("FACILITY", 4), ("STARTCODE", 2),
    ("INVOKINGPROG", 8), ("EIBTRNID", 4), ("EIBTRMID", 4), ("EIBTASKN", 7), ("EIBCPOSN", 3),
];

/// The values of DFH-END, which is a space while the task goes on.
const RETURNED: &str = "'R'";
pub const TRANSFERRED: &str = "'X'";
pub const ABENDED: &str = "'A'";

impl Translator<'_> {
    pub(super) fn note_system_fields(&mut self) {
        for (name, length) in SYSTEM {
            if name.starts_with("EIB") && self.uses(name) {
                self.part(PartKind::System, name, length);
            }
        }
    }

    pub(super) fn control(&mut self, command: &Command) -> Translated {
        let is_linked = self.linked.contains(&self.name.to_ascii_uppercase());
        match command.verb {
            "RETURN" if command.has("TRANSID") && !is_linked => {
                command.allow("IMMEDIATE");
                let name = syntax::join(command.need("TRANSID")?);
                let (_, fill, count) = self.pass(command, Kind::Return, "", &name)?;
                Ok(format!("{fill} MOVE {count} TO DFH-NEXT-LENGTH MOVE {RETURNED} TO DFH-END GOBACK"))
            }
            "RETURN" if !command.has("TRANSID") => Ok(format!("MOVE {RETURNED} TO DFH-END GOBACK")),
            "XCTL" if !is_linked => {
                let program = command.need("PROGRAM")?;
                let known = self.constant(program).filter(|_| !self.has_computed_transfer).unwrap_or_default();
                let (index, fill, _) = self.pass(command, Kind::Transfer, &known, &syntax::join(program))?;
                let body = format!("{fill} WRITE DFH-R{index} END-WRITE MOVE {TRANSFERRED} TO DFH-END GOBACK");
                Ok(self.fallible("XCTL", "", &body))
            }
            "RETURN" | "XCTL" => Err("it passes control on from a program that LINK has called".into()),
            "LINK" => self.link(command),
            "ABEND" => {
                command.allow("NODUMP");
                let code = command.text("ABCODE").unwrap_or("SPACES".into());
                let abend =
                    if command.has("CANCEL") { format!("MOVE {ABENDED} TO DFH-END GOBACK") } else { self.abend() };
                Ok(format!("MOVE {code} TO DFH-ABEND-CODE {abend}"))
            }
            "SYNCPOINT" => Ok(format!("CALL '{}' END-CALL", if command.has("ROLLBACK") { ROLLBACK } else { COMMIT })),
            "HANDLE" | "IGNORE" => self.handle(command),
            "ASSIGN" => {
                let mut text =
                    command.text("ABCODE").map_or(String::new(), |to| format!("MOVE DFH-ABEND-CODE TO {to} "));
                text.extend(command.text("PROGRAM").map(|to| format!("MOVE '{}' TO {to} ", self.name)));
                for (name, length) in SYSTEM {
                    if let Some(target) = command.get(name) {
                        let (target, part) = (self.area(target)?, self.part(PartKind::System, name, length));
                        text += &format!("MOVE DFH-P{part} TO {} ", target.first(length));
                    }
                }
                Ok(text)
            }
            "INQUIRE" => command.need("PROGRAM").map(|_| self.fallible("INQUIRE", "", "CONTINUE")),
            // A scenario has one task at a time, and its clock stands still.
            "ENQ" | "DEQ" | "DELAY" | "SUSPEND" => {
                command.allow("RESOURCE LENGTH NOSUSPEND UOW TASK INTERVAL FOR HOURS MINUTES SECONDS MILLISECS");
                Ok(String::new())
            }
            _ => Err("the command is not supported".into()),
        }
    }

    /// Fills the record of a command that may have a COMMAREA. Gives its resource, the statements and the length.
    fn pass(&mut self, command: &Command, kind: Kind, key: &str, name: &str) -> Translated<(usize, String, String)> {
        let sent = command.has("COMMAREA").then(|| self.sent(command, "COMMAREA")).transpose()?;
        let index = self.resource(kind, key, sent.as_ref().map_or(1, |sent| sent.length));
        Ok(match sent {
            Some(sent) => (index, Self::fill(index, name, "'COMMAREA'", &sent.bytes), sent.count),
            None => (index, Self::fill(index, name, "SPACES", "SPACES"), "0".into()),
        })
    }

    fn link(&mut self, command: &Command) -> Translated {
        command.allow("DATALENGTH");
        let name = self.constant(command.need("PROGRAM")?).ok_or("the name of its program is not constant")?;
        let literal = portable_text(name.as_bytes());
        let sent = command.has("COMMAREA").then(|| self.sent(command, "COMMAREA")).transpose()?;
        let body = if self.programs.contains(&name) {
            let (area, count) = (command.text("COMMAREA"), sent.map_or("0".into(), |sent| sent.count));
            format!(
                "MOVE EIBCALEN TO DFH-OWN-LENGTH MOVE {count} TO EIBCALEN
                 CALL {literal} USING DFHEIBLK {} END-CALL CANCEL {literal}
                 MOVE DFH-OWN-LENGTH TO EIBCALEN MOVE 0 TO EIBRESP EIBRESP2
                 IF DFH-END = {ABENDED} {} END-IF MOVE SPACE TO DFH-END",
                area.as_deref().unwrap_or("OMITTED"),
                self.abend()
            )
        } else {
            let (index, fill, _) = self.pass(command, Kind::Link, &name, &literal)?;
            let reply = sent.map(|sent| (self.part(PartKind::Reply, &name, sent.length), sent.bytes));
            let reply = reply.map_or(String::new(), |(part, area)| format!("MOVE DFH-P{part} TO {area}"));
            format!("{fill} WRITE DFH-R{index} END-WRITE {reply}")
        };
        Ok(self.fallible("LINK", &name, &body))
    }

    /// Goes to the program's abend exit, or else leaves the abend to its caller.
    pub(super) fn abend(&self) -> String {
        format!(" MOVE SPACE TO DFH-END {} MOVE {ABENDED} TO DFH-END GOBACK ", self.jumps("ABEND"))
    }

    /// Ends the task at STOP RUN, and after each CALL of a program that has ended it.
    pub(super) fn unwinding(&self) -> Vec<(Range<usize>, String)> {
        let (tokens, mut edits) = (self.tokens, Vec::new());
        let text = |at: usize| tokens.get(at).map_or(".", |token| token.text.as_str());
        for at in 0..tokens.len() {
            if [text(at), text(at + 1)] == ["STOP", "RUN"] {
                edits.push((at..at + 2, format!("MOVE {RETURNED} TO DFH-END GOBACK")));
            } else if [text(at), text(at + 2), text(at + 3)] == ["CALL", "USING", "DFHEIBLK"] {
                let within = ["BY", "REFERENCE", "CONTENT", "VALUE", "LENGTH", "ADDRESS", "OF", "IN", "OMITTED"];
                let ends = |&at: &usize| {
                    text(at) == "." || tokens[at].kind == syntax::Kind::Reserved && !within.contains(&text(at))
                };
                let mut end = (at + 3..).find(ends).unwrap_or(at);
                if matches!(text(end), "ON" | "NOT" | "EXCEPTION" | "OVERFLOW") {
                    end = (end..).find(|&at| matches!(text(at), "END-CALL" | ".")).unwrap_or(end);
                }
                let check = format!(
                    "END-CALL IF DFH-END = {ABENDED} {} END-IF IF DFH-END NOT = SPACE GOBACK END-IF",
                    self.abend()
                );
                edits.push((end..end + usize::from(text(end) == "END-CALL"), check));
            }
        }
        edits
    }

    /// The length of the COMMAREA, going by how the program declares or takes it.
    pub(super) fn incoming_length(&self) -> Option<usize> {
        let declared = self.items.clone().find(|&id| self.tree[id].name() == "DFHCOMMAREA")?;
        if !self.varies(declared) {
            return Some(self.tree[declared].length);
        }
        let moves =
            self.tokens.windows(2).enumerate().filter(|(_, two)| two[0].text == "MOVE" && two[1].text == "DFHCOMMAREA");
        let target = |(at, _)| {
            let to = self.tokens[at..].iter().position(|token| token.text == "TO")?;
            self.area(self.tokens.get(at + to + 1..at + to + 2)?).ok()
        };
        let targets: std::collections::BTreeMap<_, _> =
            moves.filter_map(target).map(|it| (it.item, it.length)).collect();
        Some(targets.values().sum()).filter(|&length| length > 0)
    }
}
