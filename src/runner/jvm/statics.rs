//! Tells the classes in which one run can leave nothing for the next. The warm JVM need not load those again.

use super::class_file::opcode::*;
use super::class_file::{ClassFile, Declared, FIELD, Member, instructions};

/// Their objects never change, and are made from their arguments alone.
const VALUES: [&str; 11] = [
    "java/lang/String",
    "java/math/BigDecimal",
    "java/math/BigInteger",
    "java/math/MathContext",
    "java/math/RoundingMode",
    "java/nio/charset/Charset",
    "java/nio/charset/StandardCharsets",
    "java/time/format/DateTimeFormatter",
    "java/time/format/ResolverStyle",
    "java/util/Locale",
    "java/util/regex/Pattern",
];
const BOXES: [&str; 4] = ["java/lang/Boolean", "java/lang/Character", "java/lang/Integer", "java/lang/Long"];
const COLLECTIONS: [&str; 3] = ["java/util/List", "java/util/Map", "java/util/Set"];

/// Whether all that the class keeps is constant, and is the same whenever it is loaded.
pub fn are_constant(class: &ClassFile) -> bool {
    let mut kept = class.fields.iter().filter(|field| field.is_static || class.is_enum);
    let mut makers = class.methods.iter().filter(|it| it.name == "<clinit>" || class.is_enum && it.name == "<init>");
    // The compiler's own arrays, for `values()` and `switch`, are out of the program's reach.
    kept.all(|field| field.is_final && (field.is_synthetic || holds_a_value(class, field)))
        && makers.all(|method| makes_only_values(class, method))
}

fn holds_a_value(class: &ClassFile, field: &Declared) -> bool {
    let signature = field.signature.unwrap_or(field.descriptor);
    let mut types = signature.split(['<', ';', '>']).filter_map(|part| Some(part.split_once('L')?.1));
    let is_value = |name| VALUES.iter().chain(&BOXES).chain(&COLLECTIONS).any(|&known| known == name);
    !signature.contains('[') && types.all(|name| is_value(name) || class.is_enum && name == class.name)
}

fn makes_only_values(class: &ClassFile, method: &Declared) -> bool {
    let is_own = |member: Member| member.class == class.name;
    // A synthetic class has the tables of a `switch`, which ask enums for no more than their order.
    let is_fixed = |field: Member| is_own(field) || class.is_synthetic || VALUES.contains(&field.class);
    let is_pure = |method: Member| match method.name {
        "setDefault" => false,
        "valueOf" if BOXES.contains(&method.class) => true,
        "of" | "ofEntries" | "entry" if COLLECTIONS.contains(&method.class) => true,
        "<init>" | "$values" if class.is_enum && (is_own(method) || method.class == "java/lang/Enum") => true,
        "values" | "ordinal" if class.is_synthetic => true,
        _ => VALUES.contains(&method.class),
    };
    instructions(&class.bytes[method.code.clone()]).all(|(_, opcode, operand)| match opcode {
        GETSTATIC | PUTSTATIC => class.member(operand, FIELD).is_some_and(is_fixed),
        INVOKEVIRTUAL..=INVOKEDYNAMIC => class.method(operand).is_some_and(is_pure),
        _ => true,
    })
}
