//! Differences that a setting would remove, because the Java only keeps its text or its lines in another form.

use std::fmt;

use super::job;
use crate::compare::{Difference, Kind};
use crate::config::{Config, FileFormat, JavaConfig};
use crate::data::{Field, Format, RecordFormat};
use crate::encoding::Encoding;
use crate::program::Program;
use crate::report::Finding;
use crate::scenario::Channel;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Setting {
    /// The value for `java.encoding`.
    Encoding(Encoding),
    /// The section of `[files]` that needs `format = "lines"`.
    Lines(String),
}

impl Setting {
    pub fn likely_for(config: &Config, program: &Program, difference: &Difference) -> Option<Self> {
        // These get values, and no files.
        if program.cics.is_some() || config.java.method.is_some() {
            return None;
        }
        let dataset = &program.datasets[program.dataset(difference.channel.as_ref()?)?];
        let name = match &dataset.channel {
            Channel::File(name) => &**name,
            Channel::Stdout => "stdout",
            _ => return None,
        };
        let mut sections = job::by_dataset(&config.files, program).into_iter();
        let section = sections.find(|(other, _)| other.eq_ignore_ascii_case(name)).unwrap_or_default().1;
        let fields = dataset.layout.all_fields();
        // A packed or binary number can look like any character.
        let has_binary = fields.iter().copied().any(Field::is_binary);
        let field = fields.into_iter().find(|field| Some(field.item) == difference.item);
        let [expected, actual] = [&difference.expected, &difference.actual].map(|value| value.bytes());
        let is_as_written = section.table.is_none() && section.encoding.is_none();

        let adds = |byte| actual.contains(&byte) && !expected.contains(&byte);
        let has_other_lines = match dataset.format {
            RecordFormat::Lines => difference.kind == Kind::Length || adds(b'\r'),
            _ => adds(b'\n'),
        };
        if has_other_lines && is_as_written && !has_binary && section.format.is_none() {
            return Some(Self::Lines(name.into()));
        }
        let encoding = match field.map(|field| &field.format) {
            Some(Format::National { .. }) => Encoding::SHIFT_JIS,
            _ => Encoding::Standard(super::read_options(config).ok()?.encoding.at_run_time()),
        };
        let is_text = !field.map_or(has_binary, Field::is_binary) && !section.format.is_some_and(FileFormat::has_cells);
        let is_default = config.java.encoding == JavaConfig::default().encoding;
        (is_text && is_as_written && is_default && is_in_latin1(&encoding.decode(&expected), &expected, &actual))
            .then_some(Self::Encoding(encoding))
    }

    /// The header of its section, and its line.
    pub fn in_toml(&self) -> (String, String) {
        let is_bare = |name: &str| name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it));
        match self {
            Self::Encoding(encoding) => ("[java]".into(), format!("encoding = \"{encoding}\"")),
            Self::Lines(name) => {
                let key = if is_bare(name) { name.clone() } else { toml::Value::from(&**name).to_string() };
                (format!("[files.{key}]"), "format = \"lines\"".into())
            }
        }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (section, line) = self.in_toml();
        match self {
            Self::Encoding(_) => write!(
                f,
                "`java.encoding` is ISO-8859-1, which garbles this text. Set `{line}` under {section} in cobol-verify.toml."
            ),
            Self::Lines(_) => write!(
                f,
                "The Java ends or pads its lines otherwise. If that is meant, set `{line}` under {section} in cobol-verify.toml."
            ),
        }
    }
}

/// Whether `actual` has what ISO-8859-1 makes of the characters of `text` outside ASCII: mostly `?`.
fn is_in_latin1(text: &str, expected: &[u8], actual: &[u8]) -> bool {
    let mut others = text.chars().filter(|&it| !it.is_ascii() && it != char::REPLACEMENT_CHARACTER);
    others.any(|character| {
        let count = |bytes| memchr::memchr_iter(character.try_into().unwrap_or(b'?'), bytes).count();
        count(actual) > count(expected)
    })
}

/// Names the setting in each finding that one would remove.
pub fn explain(findings: &mut [Finding], config: &Config, program: &Program) {
    for finding in findings.iter_mut().filter(|finding| finding.mistake.is_none()) {
        if let Some(setting) = Setting::likely_for(config, program, &finding.difference) {
            finding.hint = Some(setting.to_string());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Language;
    use crate::report::words::translate;

    #[test]
    fn only_text_that_latin1_has_changed_asks_for_an_encoding() {
        let is_garbled = |text: &str, actual: &[u8]| is_in_latin1(text, text.as_bytes(), actual);
        assert!(is_garbled("表 A", b"? A") && is_garbled("café", b"caf\xE9"));
        assert!(!is_garbled("A", b"?") && !is_garbled("表?", "裏?".as_bytes()) && !is_garbled("\u{FFFD}", b"?"));
    }

    #[test]
    fn a_hint_is_translated_and_keeps_its_setting() {
        for setting in [Setting::Encoding(Encoding::SHIFT_JIS), Setting::Lines("PROD.FEES".into())] {
            let ((section, line), hint) = (setting.in_toml(), setting.to_string());
            let translated = translate(Language::Ja, &hint);
            assert!(translated != hint && translated.contains(&section) && translated.contains(&line), "{translated}");
            assert!(Config::parse(&format!("{section}\n{line}"), "c.toml".as_ref()).is_ok());
        }
    }
}
