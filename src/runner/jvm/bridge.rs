//! Checks the methods that the configuration names, and gives each stand-in a body that asks `Bridge.java`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::class_file::opcode::*;
use super::class_file::{CLASS, ClassFile, Declared, Editor, METHOD, NAME_AND_TYPE, STRING};
use crate::blocked::blocked;
use crate::config::{JavaConfig, MethodConfig};

pub const MAIN: &str = "cobolverify.Bridge";
const SOURCES: [(&str, &str); 2] =
    [("Bridge.java", include_str!("harness/Bridge.java")), ("Cells.java", include_str!("harness/Cells.java"))];

/// Each primitive type with its box, its name, and how far its instructions are from those for `int`.
const PRIMITIVES: [(&str, &str, &str, u8); 8] = [
    ("Z", "Boolean", "boolean", 0),
    ("B", "Byte", "byte", 0),
    ("C", "Character", "char", 0),
    ("S", "Short", "short", 0),
    ("I", "Integer", "int", 0),
    ("J", "Long", "long", 1),
    ("F", "Float", "float", 2),
    ("D", "Double", "double", 3),
];
const REFERENCE: u8 = 4;
/// The name, the array twice, an index and a wide value.
const MAX_STACK: u16 = 6;

pub fn write_sources(config: &JavaConfig, work: &Path) -> Result<Vec<PathBuf>> {
    let write = |(name, text): &(&str, &str)| Ok(fs::write(work.join(name), text).map(|()| work.join(name))?);
    SOURCES.iter().filter(|_| config.method.is_some() || !config.stand_ins.is_empty()).map(write).collect()
}

pub fn connect(config: &JavaConfig, folders: &[PathBuf]) -> Result<()> {
    let stand_ins = config.stand_ins.values().map(|method| (method, true));
    for (method, stands_in) in config.method.iter().map(|method| (method, false)).chain(stand_ins) {
        let MethodConfig { name, parameters, .. } = method;
        let (class_name, method_name) = name.rsplit_once('.').unwrap_or(("", name));
        let count = parameters.as_ref().map_or(0, Vec::len);
        let refusal = |found: &str| {
            blocked(
                format!("The Java has {found} `{name}` with {count} parameters."),
                "Under [java], give its full name, such as `com.bank.Rates.lookup`, and an item for each parameter.",
            )
        };
        let mut paths = folders.iter().map(|folder| folder.join(class_name.replace('.', "/") + ".class"));
        let path = paths.find(|path| path.is_file()).ok_or_else(|| refusal("no class for"))?;
        let bytes = fs::read(&path)?;
        let class = ClassFile::parse(&bytes).ok_or_else(|| refusal("no class for"))?;
        let is_it =
            |it: &&Declared| it.name == method_name && !it.is_synthetic && types(it.descriptor).len() == count + 1;
        match class.methods.iter().filter(is_it).collect::<Vec<_>>()[..] {
            [_] if !stands_in => {}
            [only] => fs::write(path, replaced(&class, only, name).ok_or_else(|| refusal("no body for"))?)?,
            [] => return Err(refusal("no method")),
            _ => return Err(refusal("several methods")),
        }
    }
    Ok(())
}

/// The types of the parameters, then that of the result.
fn types(descriptor: &str) -> Vec<&str> {
    let (mut rest, mut types) = (descriptor, Vec::new());
    while let Some(start) = rest.find(|c| !"()".contains(c)) {
        let element = rest[start..].trim_start_matches('[');
        let after = if element.starts_with('L') { element.split_once(';').map(|it| it.1) } else { element.get(1..) };
        let after = after.unwrap_or_default();
        types.push(&rest[start..rest.len() - after.len()]);
        rest = after;
    }
    types
}

/// The class with `return Bridge.standIn(name, new Object[] {parameters})` as the method's body. That has no branch, and
/// so needs no stack map.
fn replaced(class: &ClassFile, method: &Declared, name: &str) -> Option<Vec<u8>> {
    let (attribute, types, mut editor) = (method.code_attribute.clone()?, types(method.descriptor), class.editor());
    let (result, parameters) = types.split_last()?;
    let primitive = |descriptor: &str| PRIMITIVES.into_iter().find(|each| each.0 == descriptor);
    let with = |opcode: u8, operand: u16| [vec![opcode], operand.to_be_bytes().into()].concat();
    let text = editor.add_text(name)?;
    let mut code = [
        with(LDC_W, editor.add(STRING, &[text])?),
        with(SIPUSH, parameters.len() as u16),
        with(ANEWARRAY, class_constant(&mut editor, "java/lang/Object")?),
    ]
    .concat();
    let mut slot = u8::from(!method.is_static);
    for (index, parameter) in (0..).zip(parameters) {
        let distance = primitive(parameter).map_or(REFERENCE, |each| each.3);
        code.extend([vec![DUP], with(SIPUSH, index), vec![ILOAD + distance, slot]].concat());
        if let Some((descriptor, boxed, ..)) = primitive(parameter) {
            let boxed = format!("java/lang/{boxed}");
            code.extend(with(
                INVOKESTATIC,
                member(&mut editor, &boxed, "valueOf", &format!("({descriptor})L{boxed};"))?,
            ));
        }
        code.push(AASTORE);
        slot = slot.checked_add(if ["J", "D"].contains(parameter) { 2 } else { 1 })?;
    }
    let descriptor = "(Ljava/lang/String;[Ljava/lang/Object;)Ljava/lang/Object;";
    code.extend(with(INVOKESTATIC, member(&mut editor, &MAIN.replace('.', "/"), "standIn", descriptor)?));
    match primitive(result) {
        _ if *result == "V" => code.push(RETURN),
        Some((descriptor, boxed, plain, distance)) => {
            let boxed = format!("java/lang/{boxed}");
            code.extend(with(CHECKCAST, class_constant(&mut editor, &boxed)?));
            let unbox = member(&mut editor, &boxed, &format!("{plain}Value"), &format!("(){descriptor}"))?;
            code.extend([with(INVOKEVIRTUAL, unbox), vec![IRETURN + distance]].concat());
        }
        None => {
            let name = result.strip_prefix('L').map_or(*result, |name| name.trim_end_matches(';'));
            code.extend([with(CHECKCAST, class_constant(&mut editor, name)?), vec![IRETURN + REFERENCE]].concat());
        }
    }
    let sizes = [MAX_STACK, slot.into()].map(u16::to_be_bytes).concat();
    // No handlers and no attributes follow the code.
    let body = [&sizes[..], &(code.len() as u32).to_be_bytes(), &code, &[0; 4]].concat();
    editor.bytes.splice(attribute.start + 2..attribute.end, [&(body.len() as u32).to_be_bytes(), &body[..]].concat());
    Some(editor.finish())
}

fn class_constant(editor: &mut Editor, name: &str) -> Option<u16> {
    let text = editor.add_text(name)?;
    editor.add(CLASS, &[text])
}

fn member(editor: &mut Editor, class: &str, name: &str, descriptor: &str) -> Option<u16> {
    let (class, texts) = (class_constant(editor, class)?, [editor.add_text(name)?, editor.add_text(descriptor)?]);
    let name_and_type = editor.add(NAME_AND_TYPE, &texts)?;
    editor.add(METHOD, &[class, name_and_type])
}
