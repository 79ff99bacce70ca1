//! Finds where each record of a file ends.

use std::ops::Range;

pub const DESCRIPTOR_LENGTH: usize = 4;

/// The most that is read in search of the end of one record.
pub const MAX_RECORD_LENGTH: usize = 1 << 20;

const EBCDIC_NEW_LINE: u8 = 0x15;
const EBCDIC_LINE_FEED: u8 = 0x25;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    Fixed(usize),
    Lines {
        is_ebcdic: bool,
        /// A CR at the end of a line of at most this length is data.
        keeps_return_up_to: usize,
        /// The delimiter of cells whose quotes can hold a line end.
        quoted_by: Option<u8>,
    },
    Rdw,
    Blocked,
    /// A descriptor whose length does not count its own four bytes.
    Gnucobol,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Damage {
    /// The file ends inside a record or block.
    Truncated {
        has: usize,
        needs: usize,
    },
    /// The bytes are no record or block descriptor, or one of a spanned record.
    Descriptor,
    OpenQuote,
}

impl Framing {
    /// Where the first record of `bytes` lies, and how many bytes it takes. Absent if more bytes are needed.
    /// `is_all` says that no more follow. `block_left` starts at zero, and is kept from one call to the next.
    #[inline]
    pub fn next(
        self,
        bytes: &[u8],
        is_all: bool,
        block_left: &mut usize,
    ) -> Result<Option<(Range<usize>, usize)>, Damage> {
        if bytes.is_empty() && *block_left == 0 {
            return Ok(None);
        }
        let short = |needs| if is_all { Err(Damage::Truncated { has: bytes.len(), needs }) } else { Ok(None) };
        let (start, uncounted) = match self {
            Self::Fixed(length) if bytes.len() < length => return short(length),
            Self::Fixed(length) => return Ok(Some((0..length, length))),
            Self::Lines { is_ebcdic, keeps_return_up_to, quoted_by } => {
                let (end, taken) = match line_end(bytes, is_ebcdic, quoted_by) {
                    Ok(end) => (end, end + 1),
                    Err(_) if !is_all => return Ok(None),
                    Err(Open::Line) => (bytes.len(), bytes.len()),
                    Err(Open::Quote) => return Err(Damage::OpenQuote),
                };
                let has_return = end > keeps_return_up_to && bytes[end - 1] == b'\r';
                return Ok(Some((0..end - usize::from(has_return), taken)));
            }
            Self::Blocked if *block_left == 0 => (2 * DESCRIPTOR_LENGTH, 0),
            Self::Blocked | Self::Rdw => (DESCRIPTOR_LENGTH, 0),
            Self::Gnucobol => (DESCRIPTOR_LENGTH, DESCRIPTOR_LENGTH),
        };
        let Some(descriptors) = bytes.get(..start) else { return short(start.max(*block_left)) };
        let (block, &[high, low, 0, 0]) = descriptors.split_at(start - DESCRIPTOR_LENGTH) else {
            return Err(Damage::Descriptor);
        };
        let end = block.len() + usize::from(u16::from_be_bytes([high, low])) + uncounted;
        let room = match *block {
            [high @ 0..0x80, low, 0, 0] => usize::from(u16::from_be_bytes([high, low])),
            // The extended form, for blocks of more than 32 KB.
            [first @ 0x80..=0xFF, second, third, last] => {
                u32::from_be_bytes([first & 0x7F, second, third, last]) as usize
            }
            [] if self == Self::Blocked => *block_left,
            [] => end,
            _ => return Err(Damage::Descriptor),
        };
        if end < start || end > room {
            return Err(Damage::Descriptor);
        } else if bytes.len() < end {
            return short(end);
        }
        *block_left = room - end;
        Ok(Some((start..end, end)))
    }

    /// Adds one record to the bytes of a file. A block holds one record.
    pub fn append(self, record: &[u8], file: &mut Vec<u8>) {
        let descriptors = match self {
            Self::Fixed(_) | Self::Lines { .. } => &[][..],
            Self::Gnucobol => &[0],
            Self::Rdw => &[DESCRIPTOR_LENGTH],
            Self::Blocked => &[2 * DESCRIPTOR_LENGTH, DESCRIPTOR_LENGTH],
        };
        file.extend(
            descriptors.iter().flat_map(|counted| ((record.len() + counted) as u32).wrapping_shl(16).to_be_bytes()),
        );
        file.extend_from_slice(record);
        if let Self::Lines { is_ebcdic, .. } = self {
            file.push(if is_ebcdic { EBCDIC_NEW_LINE } else { b'\n' });
        }
    }
}

/// What the bytes ended in.
pub enum Open {
    Line,
    Quote,
}

fn line_end(bytes: &[u8], is_ebcdic: bool, quoted_by: Option<u8>) -> Result<usize, Open> {
    if is_ebcdic {
        return memchr::memchr2(EBCDIC_NEW_LINE, EBCDIC_LINE_FEED, bytes).ok_or(Open::Line);
    }
    let mut end = memchr::memchr2(b'\n', quoted_by.map_or(b'\n', |_| b'"'), bytes).ok_or(Open::Line)?;
    if let (b'"', Some(delimiter)) = (bytes[end], quoted_by) {
        end = cell_end(bytes, delimiter)?;
        while bytes[end] != b'\n' {
            end += 1 + cell_end(&bytes[end + 1..], delimiter)?;
        }
    }
    Ok(end)
}

/// The first delimiter or line end outside quotes. Only a quote at the start of the cell opens it.
pub fn cell_end(bytes: &[u8], delimiter: u8) -> Result<usize, Open> {
    let mut at = 0;
    // A doubled quote closes and opens again.
    while bytes.get(at) == Some(&b'"') {
        at += 2 + memchr::memchr(b'"', &bytes[at + 1..]).ok_or(Open::Quote)?;
    }
    memchr::memchr2(delimiter, b'\n', &bytes[at..]).map(|end| at + end).ok_or(Open::Line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(framing: Framing, mut file: &[u8]) -> Result<Vec<&[u8]>, Damage> {
        let (mut records, mut block_left) = (Vec::new(), 0);
        while let Some((record, taken)) = framing.next(file, true, &mut block_left)? {
            records.push(&file[record]);
            file = &file[taken..];
        }
        Ok(records)
    }

    #[test]
    fn a_block_holds_several_records_and_must_be_whole() {
        let file = b"\0\x0F\0\0\0\x06\0\0AB\0\x05\0\0C\x80\0\0\x09\0\x05\0\0D";
        assert_eq!(split(Framing::Blocked, file).unwrap(), [&b"AB"[..], b"C", b"D"]);
        assert_eq!(split(Framing::Blocked, &file[..10]), Err(Damage::Truncated { has: 0, needs: 5 }));
        assert_eq!(split(Framing::Blocked, b"\0\x09\0\0\0\x06\0\0AB"), Err(Damage::Descriptor));
    }

    #[test]
    fn quotes_hold_line_ends_only_from_the_start_of_a_cell() {
        let rows = Framing::Lines { is_ebcdic: false, keeps_return_up_to: 0, quoted_by: Some(b',') };
        assert_eq!(split(rows, b"a,\"b\"\"\nc\"\r\n5\",d\ne").unwrap(), [&b"a,\"b\"\"\nc\""[..], b"5\",d", b"e"]);
        assert_eq!(split(rows, b"a,\"b\n"), Err(Damage::OpenQuote));
    }
}
