//! The constants that a class compares values with.

use std::collections::BTreeSet;

use super::class_file::opcode::*;
use super::class_file::{ClassFile, instructions};

/// A constant belongs to a comparison that follows within so many instructions.
const REACH: usize = 5;
const COMPARING: [&str; 7] = ["equals", "equalsIgnoreCase", "startsWith", "endsWith", "contains", "compareTo", "of"];
/// Counters, offsets and lengths are below this, and any small value is tried anyway.
const LEAST_INTEGER: i64 = 1000;

pub fn compared(class: &ClassFile, found: &mut BTreeSet<String>) {
    for code in class.methods.iter().map(|method| &class.bytes[method.code.clone()]) {
        let mut recent = Vec::<Option<String>>::new();
        for (at, opcode, operand) in instructions(code) {
            let (constant, reach) = match opcode {
                SIPUSH => (Some(operand.cast_signed().to_string()), 0),
                LDC => (class.literal(code[at + 1].into()), 0),
                LDC_W | LDC2_W => (class.literal(operand), 0),
                LCMP..=DCMPG | IF_ICMPEQ..=IF_ICMPLE => (None, 1),
                INVOKEVIRTUAL..=INVOKEINTERFACE => {
                    let method = class.method(operand);
                    // A `BigDecimal` is mostly made far from where it is compared.
                    let makes_decimal = method.is_some_and(|it| {
                        it.class == "java/math/BigDecimal" && ["<init>", "valueOf"].contains(&it.name)
                    });
                    (
                        None,
                        if method.is_some_and(|it| COMPARING.contains(&it.name)) {
                            REACH
                        } else {
                            usize::from(makes_decimal)
                        },
                    )
                }
                _ => (None, 0),
            };
            let is_small =
                |text: &String| opcode < INVOKEVIRTUAL && text.parse::<i64>().is_ok_and(|it| it.abs() < LEAST_INTEGER);
            found.extend(recent.iter().rev().take(reach).flatten().filter(|it| !is_small(it)).cloned());
            recent.push(constant);
        }
    }
}
