//! How records are laid end to end in a file.

use serde::{Deserialize, Serialize};

const DESCRIPTOR_LENGTH: usize = 4;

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
    /// Adds one record to the bytes of a file.
    pub fn append(self, record: &[u8], file: &mut Vec<u8>) {
        match self {
            Self::Fixed(_) => file.extend_from_slice(record),
            Self::Lines => {
                file.extend_from_slice(trim_spaces(record));
                file.push(b'\n');
            }
            Self::Variable => {
                file.extend_from_slice(&((record.len() + DESCRIPTOR_LENGTH) as u16).to_be_bytes());
                file.extend_from_slice(&[0, 0]);
                file.extend_from_slice(record);
            }
        }
    }

    pub fn join<R: AsRef<[u8]>>(self, records: impl IntoIterator<Item = R>) -> Vec<u8> {
        let mut file = Vec::new();
        for record in records {
            self.append(record.as_ref(), &mut file);
        }
        file
    }

    /// Cuts a file into records. Bytes left over at the end form one last, short record, so nothing is lost.
    pub fn split(self, mut file: &[u8]) -> Vec<&[u8]> {
        let mut records = Vec::new();
        while !file.is_empty() {
            let (record, taken) = match self {
                Self::Fixed(length) => (0..length.clamp(1, file.len()), length.clamp(1, file.len())),
                Self::Lines => memchr::memchr(b'\n', file).map_or((0..file.len(), file.len()), |end| (0..end, end + 1)),
                Self::Variable => match *file {
                    [high, low, 0, 0, ..] => match usize::from(u16::from_be_bytes([high, low])) {
                        end if (DESCRIPTOR_LENGTH..=file.len()).contains(&end) => (DESCRIPTOR_LENGTH..end, end),
                        _ => (0..file.len(), file.len()),
                    },
                    _ => (0..file.len(), file.len()),
                },
            };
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
