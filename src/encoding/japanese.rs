//! IBM's Japanese code pages 930 and 939: single bytes, and pairs of bytes between shift-out and shift-in.
//!
//! The tables were generated with glibc's iconv and checked against the JDK. Five symbols have their Windows code
//! points, so that every pair converts to Shift-JIS. U+FFFD marks a code with no character.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::CP037;

const SHIFT_OUT: u8 = 0x0E;
const SHIFT_IN: u8 = 0x0F;
const UNDEFINED: char = char::REPLACEMENT_CHARACTER;

/// A table of characters, and its inverse.
struct Table<Code> {
    characters: FxHashMap<Code, char>,
    codes: FxHashMap<char, Code>,
}

impl<Code: Copy + Eq + std::hash::Hash> FromIterator<(Code, char)> for Table<Code> {
    fn from_iter<I: IntoIterator<Item = (Code, char)>>(entries: I) -> Self {
        let defined = entries.into_iter().filter(|&(_, character)| character != UNDEFINED);
        let (characters, codes) = defined.map(|(code, character)| ((code, character), (character, code))).unzip();
        Self { characters, codes }
    }
}

fn singles(from_space: &str) -> Table<u8> {
    let controls = |codes: &'static [u8]| codes.iter().map(|&byte| char::from(byte));
    let printable = from_space.trim_end_matches(['\r', '\n']).chars();
    (0..=0xFF).zip(controls(&CP037[..0x40]).chain(printable).chain(controls(&CP037[0xFF..]))).collect()
}

static KATAKANA: LazyLock<Table<u8>> = LazyLock::new(|| singles(include_str!("ibm290.txt")));
static LATIN: LazyLock<Table<u8>> = LazyLock::new(|| singles(include_str!("ibm1027.txt")));

/// The file has one line for each first byte up to 0x68. The user's own characters follow those.
static PAIRS: LazyLock<Table<[u8; 2]>> = LazyLock::new(|| {
    let codes = (0x41..=0x7F).flat_map(|first| (0x41..=0xFE).map(move |second| [first, second]));
    let characters = include_str!("ibm300.txt").lines().flat_map(str::chars).chain('\u{E000}'..);
    codes.zip(characters).chain([([0x40, 0x40], '\u{3000}')]).collect()
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JapanesePage {
    Cp930,
    Cp939,
}

impl JapanesePage {
    fn singles(self) -> &'static Table<u8> {
        if self == Self::Cp930 { &KATAKANA } else { &LATIN }
    }

    /// A PIC N or G field is `shifted` from its start, and has no shift codes.
    pub fn decode(self, bytes: &[u8], mut shifted: bool) -> String {
        let (mut text, mut bytes) = (String::with_capacity(bytes.len()), bytes.iter().copied());
        while let Some(byte) = bytes.next() {
            let character = match byte {
                SHIFT_OUT | SHIFT_IN => {
                    shifted = byte == SHIFT_OUT;
                    continue;
                }
                _ if shifted => bytes.next().and_then(|second| PAIRS.characters.get(&[byte, second])),
                _ => self.singles().characters.get(&byte),
            };
            text.push(character.copied().unwrap_or(UNDEFINED));
        }
        text
    }

    pub fn encode(self, text: &str, only_pairs: bool) -> Option<Vec<u8>> {
        let (mut bytes, mut shifted) = (Vec::new(), only_pairs);
        for character in text.chars() {
            let single = self.singles().codes.get(&character).filter(|_| !only_pairs);
            if shifted != single.is_none() {
                shifted = !shifted;
                bytes.push(if shifted { SHIFT_OUT } else { SHIFT_IN });
            }
            match single {
                Some(&byte) => bytes.push(byte),
                None => bytes.extend(PAIRS.codes.get(&character)?),
            }
        }
        bytes.extend((shifted && !only_pairs).then_some(SHIFT_IN));
        Some(bytes)
    }
}

/// Shift-JIS, with the user's own characters, which `encoding_rs` reads but does not write.
pub fn to_shift_jis(text: &str) -> Option<Vec<u8>> {
    const PER_ROW: u32 = 188;
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match u32::from(character) {
            ascii @ 0..0x80 => bytes.push(ascii as u8),
            own @ 0xE000..=0xE757 => {
                let (row, cell) = (((own - 0xE000) / PER_ROW) as u8, ((own - 0xE000) % PER_ROW) as u8);
                bytes.extend([0xF0 + row, 0x40 + cell + u8::from(cell >= 0x3F)]);
            }
            _ => match encoding_rs::SHIFT_JIS.encode(character.encode_utf8(&mut [0; 4])) {
                (encoded, _, false) => bytes.extend_from_slice(&encoded),
                _ => return None,
            },
        }
    }
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mixed_text_has_the_bytes_that_iconv_gives() {
        for (page, bytes) in [
            (JapanesePage::Cp930, b"\xC1\x62\x81\x0E\x45\x62\x45\x66\x40\x40\x0F\xF1"),
            (JapanesePage::Cp939, b"\xC1\x81\x59\x0E\x45\x62\x45\x66\x40\x40\x0F\xF1"),
        ] {
            assert_eq!(page.decode(bytes, false), "Aaｱ日本\u{3000}1");
            assert_eq!(page.encode("Aaｱ日本\u{3000}1", false).unwrap(), bytes);
        }
    }

    #[test]
    fn every_pair_of_shift_jis_converts_both_ways() {
        let shared = PAIRS.characters.values().filter(|&character| !('\u{E758}'..'\u{F900}').contains(character));
        let text: String = shared.collect();
        assert!(text.chars().count() > 9_000);
        assert_eq!(encoding_rs::SHIFT_JIS.decode(&to_shift_jis(&text).unwrap()).0, text);
        assert_eq!(JapanesePage::Cp930.decode(&JapanesePage::Cp930.encode(&text, true).unwrap(), true), text);
    }
}
