//! Reads as much of a class file as is needed to find its methods and to redirect its calls.

use std::ops::Range;

const UTF8: u8 = 1;
pub const CLASS: u8 = 7;
pub const STRING: u8 = 8;
pub const FIELD: u8 = 9;
pub const METHOD: u8 = 10;
const INTERFACE_METHOD: u8 = 11;
pub const NAME_AND_TYPE: u8 = 12;
pub const METHOD_HANDLE: u8 = 15;

pub mod opcode {
    pub const NOP: u8 = 0x00;
    pub const BIPUSH: u8 = 0x10;
    pub const SIPUSH: u8 = 0x11;
    pub const LDC: u8 = 0x12;
    pub const LDC_W: u8 = 0x13;
    pub const LDC2_W: u8 = 0x14;
    pub const ILOAD: u8 = 0x15;
    pub const ALOAD: u8 = 0x19;
    pub const ISTORE: u8 = 0x36;
    pub const ASTORE: u8 = 0x3a;
    pub const AASTORE: u8 = 0x53;
    pub const DUP: u8 = 0x59;
    pub const IINC: u8 = 0x84;
    pub const LCMP: u8 = 0x94;
    pub const DCMPG: u8 = 0x98;
    pub const IFEQ: u8 = 0x99;
    pub const IF_ICMPEQ: u8 = 0x9f;
    pub const IF_ICMPLE: u8 = 0xa4;
    pub const JSR: u8 = 0xa8;
    pub const RET: u8 = 0xa9;
    pub const TABLESWITCH: u8 = 0xaa;
    pub const LOOKUPSWITCH: u8 = 0xab;
    pub const IRETURN: u8 = 0xac;
    pub const RETURN: u8 = 0xb1;
    pub const GETSTATIC: u8 = 0xb2;
    pub const PUTSTATIC: u8 = 0xb3;
    pub const INVOKEVIRTUAL: u8 = 0xb6;
    pub const INVOKESPECIAL: u8 = 0xb7;
    pub const INVOKESTATIC: u8 = 0xb8;
    pub const INVOKEINTERFACE: u8 = 0xb9;
    pub const INVOKEDYNAMIC: u8 = 0xba;
    pub const NEW: u8 = 0xbb;
    pub const NEWARRAY: u8 = 0xbc;
    pub const ANEWARRAY: u8 = 0xbd;
    pub const CHECKCAST: u8 = 0xc0;
    pub const INSTANCEOF: u8 = 0xc1;
    pub const WIDE: u8 = 0xc4;
    pub const MULTIANEWARRAY: u8 = 0xc5;
    pub const IFNULL: u8 = 0xc6;
    pub const IFNONNULL: u8 = 0xc7;
    pub const GOTO_W: u8 = 0xc8;
    pub const JSR_W: u8 = 0xc9;
}

const POOL_COUNT_AT: usize = 8;
const PUBLIC_STATIC: u16 = 0x0009;
const PRIVATE: u16 = 0x0002;
const STATIC: u16 = 0x0008;
const FINAL: u16 = 0x0010;
const SYNTHETIC: u16 = 0x1000;

/// From Java 25 on, `main` need not be public or static, or take arguments.
const FIRST_VERSION_WITH_INSTANCE_MAIN: u16 = 69;

pub struct ClassFile<'a> {
    pub bytes: &'a [u8],
    /// The offset of each constant's tag. Unused indexes have 0, where no tag is found.
    constants: Vec<usize>,
    pool_end: usize,
    pub name: &'a str,
    pub is_enum: bool,
    pub is_synthetic: bool,
    pub source_file: Option<&'a str>,
    pub has_main: bool,
    pub fields: Vec<Declared<'a>>,
    pub methods: Vec<Declared<'a>>,
}

/// A field or method that a class has.
#[derive(Default)]
pub struct Declared<'a> {
    pub name: &'a str,
    pub descriptor: &'a str,
    /// The descriptor with its type arguments, if it has any.
    pub signature: Option<&'a str>,
    pub is_static: bool,
    pub is_final: bool,
    pub is_synthetic: bool,
    /// Where its bytecode lies, and the attribute that holds it.
    pub code: Range<usize>,
    pub code_attribute: Option<Range<usize>>,
}

/// A field or method that a class refers to.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub class: &'a str,
    pub name: &'a str,
    pub descriptor: &'a str,
}

pub fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

impl<'a> ClassFile<'a> {
    /// None if the bytes are not a class file.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        bytes.starts_with(&[0xCA, 0xFE, 0xBA, 0xBE]).then_some(())?;
        let (mut constants, mut at) = (vec![0], POOL_COUNT_AT + 2);
        while constants.len() < u16_at(bytes, POOL_COUNT_AT)?.into() {
            constants.push(at);
            at += match *bytes.get(at)? {
                UTF8 => 3 + usize::from(u16_at(bytes, at + 1)?),
                CLASS | STRING | 16 | 19 | 20 => 3,
                METHOD_HANDLE => 4,
                3 | 4 | FIELD..=NAME_AND_TYPE | 17 | 18 => 5,
                5 | 6 => {
                    constants.push(0);
                    9
                }
                _ => return None,
            };
        }
        let mut class = Self {
            bytes,
            constants,
            pool_end: at,
            name: "",
            is_enum: false,
            is_synthetic: u16_at(bytes, at)? & SYNTHETIC != 0,
            source_file: None,
            has_main: false,
            fields: Vec::new(),
            methods: Vec::new(),
        };
        class.name = class.class_name(u16_at(bytes, at + 2)?)?;
        class.is_enum = class.class_name(u16_at(bytes, at + 4)?) == Some("java/lang/Enum");
        at += 8 + 2 * usize::from(u16_at(bytes, at + 6)?);
        class.fields = class.read_declared(&mut at)?;
        class.methods = class.read_declared(&mut at)?;
        class.read_attributes(at, &mut Declared::default())?;
        Some(class)
    }

    fn read_declared(&mut self, at: &mut usize) -> Option<Vec<Declared<'a>>> {
        let count = u16_at(self.bytes, *at)?;
        *at += 2;
        let read = |_| {
            self.has_main |= self.is_main(*at) == Some(true);
            let access = u16_at(self.bytes, *at)?;
            let [name, descriptor] = [2, 4].map(|offset| self.text_at(*at + offset).unwrap_or_default());
            let [is_static, is_final, is_synthetic] = [STATIC, FINAL, SYNTHETIC].map(|flag| access & flag != 0);
            let mut declared = Declared { name, descriptor, is_static, is_final, is_synthetic, ..Declared::default() };
            *at = self.read_attributes(*at + 6, &mut declared)?;
            Some(declared)
        };
        (0..count).map(read).collect()
    }

    fn is_main(&self, member: usize) -> Option<bool> {
        let access = u16_at(self.bytes, member)?;
        let is_relaxed = u16_at(self.bytes, 6)? >= FIRST_VERSION_WITH_INSTANCE_MAIN && access & PRIVATE == 0;
        Some(match (self.text_at(member + 2)?, self.text_at(member + 4)?) {
            ("main", "([Ljava/lang/String;)V") => is_relaxed || access & PUBLIC_STATIC == PUBLIC_STATIC,
            ("main", "()V") => is_relaxed,
            _ => false,
        })
    }

    /// Returns the offset after the attributes.
    fn read_attributes(&mut self, mut at: usize, owner: &mut Declared<'a>) -> Option<usize> {
        let count = u16_at(self.bytes, at)?;
        at += 2;
        for _ in 0..count {
            let body = at + 6;
            let end = body + u32_at(self.bytes, at + 2)? as usize;
            match self.text_at(at) {
                Some("SourceFile") => self.source_file = self.text_at(body),
                Some("Signature") => owner.signature = self.text_at(body),
                Some("Code") => {
                    owner.code = body + 8..body + 8 + u32_at(self.bytes, body + 4)? as usize;
                    self.bytes.get(owner.code.clone())?;
                    owner.code_attribute = self.bytes.get(at..end).map(|_| at..end);
                }
                _ => {}
            }
            at = end;
        }
        Some(at)
    }

    /// The index of each constant with this tag, and the offset of its content.
    pub fn constants(&self, tag: u8) -> impl Iterator<Item = (u16, usize)> {
        (0..=u16::MAX)
            .zip(&self.constants)
            .filter(move |&(_, &at)| self.bytes[at] == tag)
            .map(|(index, at)| (index, at + 1))
    }

    fn content(&self, index: u16, tag: u8) -> Option<usize> {
        self.constants.get(usize::from(index)).filter(|&&at| self.bytes[at] == tag).map(|at| at + 1)
    }

    /// The text whose index is stored at this offset.
    fn text_at(&self, at: usize) -> Option<&'a str> {
        let content = self.content(u16_at(self.bytes, at)?, UTF8)?;
        str::from_utf8(self.bytes.get(content + 2..)?.get(..u16_at(self.bytes, content)?.into())?).ok()
    }

    /// A number or string constant, as text.
    pub fn literal(&self, index: u16) -> Option<String> {
        let at = *self.constants.get(usize::from(index))?;
        let wide = || self.bytes.get(at + 1..)?.first_chunk().copied();
        match self.bytes[at] {
            3 => Some(u32_at(self.bytes, at + 1)?.cast_signed().to_string()),
            5 => Some(i64::from_be_bytes(wide()?).to_string()),
            6 => Some(f64::from_be_bytes(wide()?).to_string()),
            STRING => self.text_at(at + 1).map(str::to_owned),
            _ => None,
        }
    }

    pub fn class_name(&self, index: u16) -> Option<&'a str> {
        self.text_at(self.content(index, CLASS)?)
    }

    /// The member that a [`FIELD`] or [`METHOD`] constant names.
    pub fn member(&self, index: u16, tag: u8) -> Option<Member<'a>> {
        let content = self.content(index, tag)?;
        let name_and_type = self.content(u16_at(self.bytes, content + 2)?, NAME_AND_TYPE)?;
        Some(Member {
            class: self.class_name(u16_at(self.bytes, content)?)?,
            name: self.text_at(name_and_type)?,
            descriptor: self.text_at(name_and_type + 2)?,
        })
    }

    /// The method that an instruction invokes, of a class or of an interface.
    pub fn method(&self, index: u16) -> Option<Member<'a>> {
        self.member(index, METHOD).or_else(|| self.member(index, INTERFACE_METHOD))
    }

    pub fn editor(&self) -> Editor {
        Editor { bytes: self.bytes.to_vec(), pool_end: self.pool_end, added: Vec::new() }
    }
}

/// A copy of a class file to change. Offsets stay those of the original until [`Editor::finish`].
pub struct Editor {
    pub bytes: Vec<u8>,
    pool_end: usize,
    added: Vec<u8>,
}

impl Editor {
    pub fn set_u16(&mut self, at: usize, value: u16) {
        self.bytes[at..at + 2].copy_from_slice(&value.to_be_bytes());
    }

    /// Adds a constant and returns its index. None if the pool is full.
    pub fn add(&mut self, tag: u8, fields: &[u16]) -> Option<u16> {
        let index = u16_at(&self.bytes, POOL_COUNT_AT)?;
        self.set_u16(POOL_COUNT_AT, index.checked_add(1)?);
        self.added.push(tag);
        self.added.extend(fields.iter().flat_map(|field| field.to_be_bytes()));
        Some(index)
    }

    pub fn add_text(&mut self, text: &str) -> Option<u16> {
        let index = self.add(UTF8, &[text.len().try_into().ok()?])?;
        self.added.extend_from_slice(text.as_bytes());
        Some(index)
    }

    pub fn finish(self) -> Vec<u8> {
        [&self.bytes[..self.pool_end], &self.added, &self.bytes[self.pool_end..]].concat()
    }
}

/// The offset and the opcode of each instruction in a method's bytecode, and the two bytes that follow.
pub fn instructions(code: &[u8]) -> impl Iterator<Item = (usize, u8, u16)> {
    let starts = std::iter::successors(Some(0), |&at| Some(at + instruction_length(code, at)?));
    let whole = starts.filter(|&at| instruction_length(code, at).is_some());
    whole.map(|at| (at, code[at], u16_at(code, at + 1).unwrap_or_default()))
}

fn instruction_length(code: &[u8], at: usize) -> Option<usize> {
    use opcode::*;
    let table = (at + 4) & !3;
    let int = |index: usize| Some(i64::from(u32_at(code, table + 4 * index)?.cast_signed()));
    let length = match *code.get(at)? {
        BIPUSH | LDC | ILOAD..=ALOAD | ISTORE..=ASTORE | RET | NEWARRAY => 2,
        SIPUSH | LDC_W | LDC2_W | IINC | IFEQ..=JSR | GETSTATIC..=INVOKESTATIC => 3,
        NEW | ANEWARRAY | CHECKCAST | INSTANCEOF | IFNULL | IFNONNULL => 3,
        MULTIANEWARRAY => 4,
        INVOKEINTERFACE | INVOKEDYNAMIC | GOTO_W | JSR_W => 5,
        WIDE if code.get(at + 1) == Some(&IINC) => 6,
        WIDE => 4,
        TABLESWITCH => table - at + 12 + 4 * usize::try_from(int(2)? - int(1)? + 1).ok()?,
        LOOKUPSWITCH => table - at + 8 + 8 * usize::try_from(int(1)?).ok()?,
        _ => 1,
    };
    (at + length <= code.len()).then_some(length)
}
