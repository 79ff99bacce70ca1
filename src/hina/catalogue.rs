//! The names of the categories and their subtypes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Category {
    Matching,
    KeyBreak,
    Branching,
    Editing,
    Database,
    Splitting,
    Validation,
    Internal,
    Online,
}

impl Category {
    pub const ALL: [Self; 9] = {
        use Category::*;
        [Matching, KeyBreak, Branching, Editing, Database, Splitting, Validation, Internal, Online]
    };

    /// The English name, then the Japanese ones.
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::Matching => &["matching", "マッチング"],
            Self::KeyBreak => &["key-break", "キーブレイク", "キーブレーク"],
            Self::Branching => &["branching", "条件分岐"],
            Self::Editing => &["editing", "編集処理", "編集"],
            Self::Database => &["database", "DB", "データベース"],
            Self::Splitting => &["splitting", "データ分割", "分割"],
            Self::Validation => &["validation", "項目チェック"],
            Self::Internal => &["internal", "内部処理"],
            Self::Online => &["online", "オンライン"],
        }
    }

    /// Splitting also takes any other number.
    pub fn subtypes(self) -> &'static [&'static str] {
        match self {
            Self::Matching => &[
                "1:1",
                "1:N",
                "N:1",
                "two-stage-1:1",
                "two-stage-N:1",
                "two-stage-M:N",
                "M:N-to-M",
                "M:N-to-N",
                "M:N-to-MxN",
                "1:N-break-same-key",
                "1:N-break-other-key",
            ],
            Self::KeyBreak => &["totals", "aggregation", "other"],
            Self::Branching => &["if", "evaluate"],
            Self::Editing => &["get-put", "extraction", "csv-without-line-ends", "csv-with-line-ends", "ascii-ebcdic"],
            Self::Database => &["update", "search"],
            Self::Splitting => &["25", "50", "100"],
            Self::Validation => &["without-duplicates", "with-duplicates", "half-width"],
            Self::Internal => &["table-search", "subprogram", "sysin", "sort", "merge"],
            Self::Online => &["cics"],
        }
    }
}

impl fmt::Display for Category {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.names()[0])
    }
}

/// A category as `--hina-type` names it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HinaType {
    pub category: Category,
    pub subtype: Option<String>,
}

/// The text without what a keyboard may vary: letter case, character width and the marks between words.
fn folded(text: &str) -> String {
    let narrow = |c: char| match c {
        '！'..='～' => char::from_u32(c as u32 - 0xFEE0).unwrap_or(c),
        '×' => 'x',
        _ => c,
    };
    text.chars().map(narrow).filter(|c| !c.is_whitespace() && !"-_".contains(*c)).collect::<String>().to_lowercase()
}

impl FromStr for HinaType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain = folded(text);
        let (name, wanted) = plain.split_once(':').map_or((&*plain, None), |(name, rest)| (name, Some(rest)));
        let is_named = |each: &Category| each.names().iter().any(|known| folded(known) == name.trim_end_matches('系'));
        let category = Category::ALL.into_iter().find(is_named).ok_or_else(|| {
            format!("`{text}` is no HINA type; use one of {}", Category::ALL.map(|each| each.names()[0]).join(", "))
        })?;
        let subtype = wanted.map(|wanted| {
            let is_size = category == Category::Splitting && wanted.parse::<usize>().is_ok_and(|size| size > 0);
            let known = category.subtypes().iter().copied().find(|known| folded(known) == wanted);
            known.or(is_size.then_some(wanted)).map(str::to_owned).ok_or_else(|| {
                format!("`{text}` names no subtype of {category}; use one of {}", category.subtypes().join(", "))
            })
        });
        Ok(Self { category, subtype: subtype.transpose()? })
    }
}

impl fmt::Display for HinaType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.category)?;
        self.subtype.iter().try_for_each(|subtype| write!(f, ":{subtype}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_read_in_either_language_and_any_case() {
        for (typed, meant) in [
            ("MATCHING:1:n", "matching:1:N"),
            ("マッチング系", "matching"),
            ("マッチング系：Ｍ：Ｎ-to-M×N", "matching:M:N-to-MxN"),
            ("Key_Break", "key-break"),
            ("db系", "database"),
            ("データ分割:40", "splitting:40"),
        ] {
            assert_eq!(typed.parse::<HinaType>().unwrap().to_string(), meant);
        }
    }

    #[test]
    fn an_unknown_name_lists_the_known_ones() {
        assert!("batch".parse::<HinaType>().unwrap_err().contains("matching, key-break"));
        assert!("editing:25".parse::<HinaType>().unwrap_err().contains("get-put"));
    }
}
