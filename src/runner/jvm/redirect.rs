//! Points a class's uses of the JDK's exit, clock and standard descriptors at `Hooks.java`.
//!
//! No instruction changes its length or its effect on the stack, so jumps and stack maps stay valid.

use std::collections::BTreeMap;
use std::ops::Range;

use super::class_file::opcode::*;
use super::class_file::{
    CLASS, ClassFile, Editor, FIELD, METHOD, METHOD_HANDLE, Member, NAME_AND_TYPE, instructions, u16_at,
};

const HOOKS: &str = "cobolverify/Hooks";

const HANDLE_INVOKE_STATIC: u8 = 6;

/// The classes of `java.time` whose `now` methods are hooked.
const TEMPORALS: [&str; 11] = [
    "Instant",
    "LocalDate",
    "LocalTime",
    "LocalDateTime",
    "ZonedDateTime",
    "OffsetDateTime",
    "OffsetTime",
    "Year",
    "YearMonth",
    "MonthDay",
    "chrono/JapaneseDate",
];

/// The name and descriptor of the static hook that stands for a method.
fn hook_for(Member { class, name, descriptor }: Member) -> Option<(String, String)> {
    let simple_name = class.rsplit('/').next()?;
    let (parameters, _) = descriptor.strip_prefix('(')?.split_once(')')?;
    let same_descriptor = || Some((format!("{name}{simple_name}"), descriptor.to_owned()));
    let factory = || Some((format!("new{simple_name}"), format!("({parameters})L{class};")));
    match (class, name) {
        ("java/lang/System", "exit" | "currentTimeMillis") => same_descriptor(),
        ("java/lang/Runtime", "exit" | "halt" | "addShutdownHook" | "removeShutdownHook") => {
            Some((format!("{name}{simple_name}"), descriptor.replacen('(', "(Ljava/lang/Runtime;", 1)))
        }
        (
            "java/time/Clock",
            "system" | "systemUTC" | "systemDefaultZone" | "tickSeconds" | "tickMinutes" | "tickMillis",
        ) => same_descriptor(),
        (_, "now") if TEMPORALS.contains(&class.strip_prefix("java/time/")?) && !parameters.contains("Clock") => {
            same_descriptor()
        }
        ("java/util/Calendar" | "java/util/GregorianCalendar", "getInstance") => {
            Some(("getInstanceCalendar".into(), descriptor.to_owned()))
        }
        ("java/util/Date", "<init>") if parameters.is_empty() => factory(),
        ("java/util/GregorianCalendar", "<init>") if !parameters.starts_with('I') => factory(),
        _ => None,
    }
}

/// The class with its uses redirected. None if it has none, or cannot be changed.
pub fn redirect(class: &ClassFile) -> Option<Vec<u8>> {
    let methods: Vec<_> = class
        .constants(METHOD)
        .filter_map(|(index, _)| Some((index, hook_for(class.member(index, METHOD)?)?)))
        .collect();
    let is_descriptor = |field: Member| field.class == "java/io/FileDescriptor";
    let fields: Vec<_> =
        class.constants(FIELD).filter(|&(index, _)| class.member(index, FIELD).is_some_and(is_descriptor)).collect();
    if methods.is_empty() && fields.is_empty() {
        return None;
    }
    let mut editor = class.editor();
    let hooks_name = editor.add_text(HOOKS)?;
    let hooks_class = editor.add(CLASS, &[hooks_name])?;
    for (_, content) in fields {
        editor.set_u16(content, hooks_class);
    }
    let mut hooks = BTreeMap::new();
    for (index, (name, descriptor)) in methods {
        let texts = [editor.add_text(&name)?, editor.add_text(&descriptor)?];
        let name_and_type = editor.add(NAME_AND_TYPE, &texts)?;
        hooks.insert(index, editor.add(METHOD, &[hooks_class, name_and_type])?);
    }
    // Method references, such as `LocalDate::now`.
    for (_, content) in class.constants(METHOD_HANDLE) {
        if let Some(&hook) = hooks.get(&u16_at(class.bytes, content + 1)?) {
            editor.bytes[content] = HANDLE_INVOKE_STATIC;
            editor.set_u16(content + 1, hook);
        }
    }
    for method in &class.methods {
        redirect_calls(class, method.code.clone(), &hooks, &mut editor)?;
    }
    Some(editor.finish())
}

fn redirect_calls(
    class: &ClassFile,
    range: Range<usize>,
    hooks: &BTreeMap<u16, u16>,
    editor: &mut Editor,
) -> Option<()> {
    let code = &class.bytes[range.clone()];
    // Each `new; dup` that still waits for its constructor. A jump forgets them: its stack map names the new object.
    let mut allocations = Vec::new();
    for (at, opcode, operand) in instructions(code) {
        let mut hook = None;
        match opcode {
            NEW if code.get(at + 3) == Some(&DUP) => allocations.push((at, class.class_name(operand)?)),
            INVOKEVIRTUAL | INVOKESTATIC => hook = hooks.get(&operand),
            INVOKESPECIAL => {
                let constructed = class.member(operand, METHOD).filter(|method| method.name == "<init>");
                let allocation =
                    allocations.pop_if(|(_, name)| constructed.is_some_and(|method| method.class == *name));
                if let Some((start, _)) = allocation.filter(|_| hooks.contains_key(&operand)) {
                    editor.bytes[range.start + start..][..4].fill(NOP);
                    hook = hooks.get(&operand);
                }
            }
            IFEQ..=LOOKUPSWITCH | IFNULL..=JSR_W => allocations.clear(),
            _ => {}
        }
        if let Some(&hook) = hook {
            editor.bytes[range.start + at] = INVOKESTATIC;
            editor.set_u16(range.start + at + 1, hook);
        }
    }
    Some(())
}
