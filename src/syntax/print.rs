//! Expressions and conditions as COBOL text. The alternate form `{:#}` is plain ASCII, for the compiler.

use std::borrow::Cow;
use std::fmt::{self, Display, Formatter, Write};

use super::ast::{Expr, Identifier, Literal, Logic, Name, Operator, Relation, Test};

/// What the function and the special register give in place of the time of the build, which no two builds share.
pub const WHEN_COMPILED: &str = "2025010100000000+0000";
pub const WHEN_COMPILED_REGISTER: &str = "01/01/2500.00.00";

/// The reference takes a power of minus this, less a scale, as the order to cut the base to that scale.
pub const TRUNCATING_EXPONENT: i32 = 987_654_000;

/// The word itself or, if the compiler would not take it, one that stands for it.
pub fn portable_word(word: &str) -> Cow<'_, str> {
    if word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        return word.into();
    }
    let hash = word
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    format!("CV-{hash:016X}").into()
}

/// An alphanumeric literal in plain ASCII, joined from pieces that each fit a source line.
pub fn portable_text(bytes: &[u8]) -> String {
    let piece = |bytes: &[u8]| match bytes.iter().all(|byte| (b' '..=b'~').contains(byte)) {
        true => format!("\"{}\"", String::from_utf8_lossy(bytes).replace('"', "\"\"")),
        false => format!("X\"{}\"", bytes.iter().map(|byte| format!("{byte:02X}")).collect::<String>()),
    };
    bytes.chunks(60).map(piece).collect::<Vec<_>>().join(" & \n")
}

impl Display for Name {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, word) in std::iter::once(&self.word).chain(&self.qualifiers).enumerate() {
            f.write_str(if index == 0 { "" } else { " OF " })?;
            f.write_str(&if f.alternate() { portable_word(word) } else { word.into() })?;
        }
        Ok(())
    }
}

impl Display for Identifier {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)?;
        for (index, subscript) in self.subscripts.iter().enumerate() {
            f.write_str(if index == 0 { "(" } else { ", " })?;
            subscript.fmt(f)?;
        }
        f.write_str(if self.subscripts.is_empty() { "" } else { ")" })?;
        let Some(slice) = &self.slice else { return Ok(()) };
        f.write_char('(')?;
        slice.start.fmt(f)?;
        f.write_char(':')?;
        slice.length.iter().try_for_each(|length| length.fmt(f))?;
        f.write_char(')')
    }
}

impl Display for Literal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(text) => f.write_str(text),
            Self::Text(bytes) | Self::National(bytes) | Self::All(bytes) => {
                f.write_str(if matches!(self, Self::All(_)) { "ALL " } else { "" })?;
                match std::str::from_utf8(bytes) {
                    Ok(text) if !f.alternate() && !text.contains(char::is_control) => write!(f, "'{text}'"),
                    _ => f.write_str(&portable_text(bytes)),
                }
            }
            Self::Zero => f.write_str("ZERO"),
            Self::Space => f.write_str("SPACES"),
            Self::HighValue => f.write_str("HIGH-VALUES"),
            Self::LowValue => f.write_str("LOW-VALUES"),
            Self::Quote => f.write_str("QUOTES"),
            Self::Null => f.write_str("NULL"),
        }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let nested = |expr: &Self, f: &mut Formatter<'_>| match expr {
            Self::Binary(..) | Self::Negate(_) => f.write_char('(').and(expr.fmt(f)).and(f.write_char(')')),
            _ => expr.fmt(f),
        };
        match self {
            Self::Identifier(identifier) => identifier.fmt(f),
            Self::Literal(literal) => literal.fmt(f),
            Self::Function(call) => f.write_str("FUNCTION ").and(call.fmt(f)),
            Self::LengthOf(identifier) => f.write_str("LENGTH OF ").and(identifier.fmt(f)),
            Self::AddressOf(identifier) => f.write_str("ADDRESS OF ").and(identifier.fmt(f)),
            Self::Binary(left, operator, right) => nested(left, f).and(write!(f, " {operator} ")).and(nested(right, f)),
            Self::Truncated(inner, scale) if f.alternate() => {
                f.write_char('(').and(nested(inner, f)).and(write!(f, " ** -{})", TRUNCATING_EXPONENT + scale))
            }
            Self::Truncated(inner, _) => nested(inner, f),
            Self::Negate(inner) => f.write_str("- ").and(nested(inner, f)),
        }
    }
}

impl Display for Operator {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Power => "**",
        })
    }
}

impl Display for Relation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Equal => "=",
            Self::NotEqual => "NOT =",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
        })
    }
}

impl Display for Test {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Compare(left, relation, right) => left.fmt(f).and(write!(f, " {relation} ")).and(right.fmt(f)),
            Self::Class(subject, class) => subject.fmt(f).and(write!(f, " IS {class}")),
            Self::Named(name) => name.fmt(f),
        }
    }
}

impl<T: Display> Display for Logic<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let nested = |logic: &Self, f: &mut Formatter<'_>| match logic {
            Self::Simple(simple) => simple.fmt(f),
            _ => f.write_char('(').and(logic.fmt(f)).and(f.write_char(')')),
        };
        let (parts, joint, when_empty) = match self {
            Self::Simple(simple) => return simple.fmt(f),
            Self::Not(inner) => return f.write_str("NOT ").and(nested(inner, f)),
            Self::And(parts) => (parts, " AND ", "1 = 1"),
            Self::Or(parts) => (parts, " OR ", "1 = 0"),
        };
        f.write_str(if parts.is_empty() { when_empty } else { "" })?;
        (parts.iter().enumerate())
            .try_for_each(|(index, part)| f.write_str(if index == 0 { "" } else { joint }).and(nested(part, f)))
    }
}
