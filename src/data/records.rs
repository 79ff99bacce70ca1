//! How records are laid end to end in a file.

use serde::{Deserialize, Serialize};

use super::framing::{DESCRIPTOR_LENGTH, Framing};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecordFormat {
    /// Records of this length, with nothing between them.
    Fixed(usize),
    /// Lines that end in LF and have no trailing spaces.
    Lines,
    /// Each record follows IBM's record descriptor word, whose length counts its own four bytes.
    Variable,
}

impl RecordFormat {
    fn framing(self) -> Framing {
        match self {
            Self::Fixed(length) => Framing::Fixed(length.max(1)),
            Self::Lines => Framing::Lines { is_ebcdic: false, keeps_return_up_to: usize::MAX, quoted_by: None },
            Self::Variable => Framing::Rdw,
        }
    }

    /// Adds one record to the bytes of a file.
    pub fn append(self, record: &[u8], file: &mut Vec<u8>) {
        self.framing().append(if self == Self::Lines { trim_spaces(record) } else { record }, file);
    }

    pub fn join<R: AsRef<[u8]>>(self, records: impl IntoIterator<Item = R>) -> Vec<u8> {
        let mut file = Vec::new();
        for record in records {
            self.append(record.as_ref(), &mut file);
        }
        file
    }

    /// Changes the descriptors of variable records to IBM's form, or from it to GnuCOBOL's, which counts only the data.
    pub fn recount_descriptors(mut file: &mut [u8], to_ibm: bool) {
        while let [high, low, _, _, rest @ ..] = file {
            let counted = usize::from(u16::from_be_bytes([*high, *low]));
            let data = if to_ibm { counted } else { counted.saturating_sub(DESCRIPTOR_LENGTH) };
            [*high, *low] = ((if to_ibm { data + DESCRIPTOR_LENGTH } else { data }) as u16).to_be_bytes();
            file = rest.get_mut(data..).unwrap_or_default();
        }
    }

    /// Cuts a file into records. Bytes left over at the end form one last, short record, so nothing is lost.
    pub fn split(self, mut file: &[u8]) -> Vec<&[u8]> {
        let mut records = Vec::new();
        while !file.is_empty() {
            let (record, taken) =
                self.framing().next(file, true, &mut 0).ok().flatten().unwrap_or((0..file.len(), file.len()));
            records.push(&file[record]);
            file = &file[taken..];
        }
        records
    }
}

/// The text without its trailing spaces.
pub fn trim_spaces(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_undoes_join() {
        let records = [&b"AB C"[..], b" XYZ"];
        for format in [RecordFormat::Fixed(4), RecordFormat::Lines, RecordFormat::Variable] {
            assert_eq!(format.split(&format.join(records)), records);
        }
    }

    #[test]
    fn leftover_bytes_are_a_last_record() {
        assert_eq!(RecordFormat::Fixed(2).split(b"ABC"), [&b"AB"[..], b"C"]);
        assert_eq!(RecordFormat::Variable.split(b"\0\x09\0\0AB"), [b"\0\x09\0\0AB"]);
    }
}
