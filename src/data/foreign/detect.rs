//! Guesses what the user has not said about a file, from its name and first bytes.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::{BYTE_ORDER_MARK, Codec};
use crate::blocked::blocked;
use crate::config::{FileConfig, FileFormat, Numbers};
use crate::data::{Field, Framing, Schema};
use crate::encoding::Encoding;

const DELIMITERS: [u8; 4] = *b",\t;|";

/// The configuration with its format, and with what else the file shows. `head` is the start of its `size` bytes.
pub fn detect(path: &Path, head: &[u8], size: u64, schema: &Arc<Schema>, mut config: FileConfig) -> Result<FileConfig> {
    let refuse = |cause: &str, next_step: &str| Err(blocked(format!("{} {cause}.", path.display()), next_step));
    let count = |is_wanted: fn(u8) -> bool| head.iter().filter(|&&byte| is_wanted(byte)).count();
    let ebcdic = count(|byte| matches!(byte, 0x40 | 0xC1..=0xC9 | 0xD1..=0xD9 | 0xE2..=0xE9 | 0xF0..=0xF9));
    let ebcdic = ebcdic.min(4 * count(|byte| matches!(byte, 0x40 | 0xF0..=0xF9)));
    let ascii = count(|byte| matches!(byte, b' ' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z'));
    // Packed numbers look like either, so only a clear majority overrules the user.
    let is_clear = |most: usize, other: usize| most > 10 * other && 2 * most > head.len();
    match config.data_encoding()? {
        _ if head.starts_with(b"\x1F\x8B\x08") || head.starts_with(b"PK\x03\x04") => {
            return refuse("is compressed", "Unpack it first, or save a workbook as CSV.");
        }
        _ if matches!(head, [0xFF, 0xFE, 0x20..0x7F, 0, ..] | [0xFE, 0xFF, 0, 0x20..0x7F, ..]) => {
            return refuse("is in UTF-16", "Save it as UTF-8.");
        }
        Some(said) if said.is_ebcdic() && is_clear(ascii, ebcdic) => {
            return refuse(&format!("is ASCII, not {said}"), "Correct its encoding, or leave that option out.");
        }
        Some(said) if !said.is_ebcdic() && is_clear(ebcdic, ascii) => {
            return refuse(&format!("is EBCDIC, not {said}"), "Give its code page: cp037, cp1047, cp930 or cp939.");
        }
        None if ebcdic > ascii && str::from_utf8(head).is_err() => config.encoding = Some("cp037".into()),
        _ => {}
    }

    let encoding = config.data_encoding()?.unwrap_or_default();
    let text = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head);
    let text: Vec<u8> = match encoding.is_ebcdic() {
        true => encoding
            .decode(text)
            .chars()
            .map(|c| if c == '\u{85}' { b'\n' } else { c.try_into().unwrap_or(b'?') })
            .collect(),
        false => text.to_vec(),
    };
    let first_line = text.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or(&[]);
    let extension = path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).unwrap_or_default();
    let is_said_csv = config.delimiter.is_some() || !config.columns.is_empty();
    let commonest =
        DELIMITERS.into_iter().rev().max_by_key(|&delimiter| memchr::memchr_iter(delimiter, first_line).count());
    config.delimiter = config.delimiter.or(commonest.map(char::from));

    let is_plain_text = !text.iter().any(|byte| byte.is_ascii_control() && !b"\t\n\r\x0C\x1A".contains(byte));
    let length = config.record_length.unwrap_or(schema.width).max(1);
    let has_header = || {
        let codec = Codec::new(schema, &config, FileFormat::Csv, Encoding::default(), None);
        codec.is_ok_and(|codec| codec.start(head).header.is_some())
    };
    let format = match &*extension {
        _ if let Some(format) = config.format => format,
        "csv" | "tsv" | "psv" => FileFormat::Csv,
        "jsonl" | "ndjson" | "json" => FileFormat::Jsonl,
        _ if is_plain_text && super::json::flatten(&String::from_utf8_lossy(first_line)).is_some() => FileFormat::Jsonl,
        _ if let Some(format) = variable_format(head, size) => format,
        _ if is_plain_text
            && text.contains(&b'\n')
            && (has_header() || is_said_csv && is_delimited(&text, &config)) =>
        {
            FileFormat::Csv
        }
        _ if is_lines(&text, is_plain_text, size, length) => FileFormat::Lines,
        _ => FileFormat::Fixed,
    };
    if format == FileFormat::Lines && !is_plain_text && schema.all_fields().any(Field::is_binary) {
        config.numbers = config.numbers.or(Some(Numbers::Stored));
    }
    if format.has_cells() && encoding.read(&head[..memchr::memrchr(b'\n', head).unwrap_or(0)]).is_none() {
        return refuse(&format!("is not valid {encoding}"), "Give its encoding, such as shift_jis, gbk or latin1.");
    }
    if format == FileFormat::Jsonl
        && !first_line.is_empty()
        && !(first_line.starts_with(b"{") && first_line.trim_ascii_end().ends_with(b"}"))
    {
        return refuse(
            "does not have one JSON object on each line",
            "Convert it to JSON Lines, as `jq -c '.[]'` does.",
        );
    }
    let may_be_fixed = format == FileFormat::Fixed && size.is_multiple_of(length as u64);
    if is_plain_text && !may_be_fixed && text.contains(&b'\r') && !text.contains(&b'\n') {
        return refuse("has lines that end in CR alone", "Save it with LF or CRLF line ends.");
    }
    Ok(FileConfig { format: Some(format), ..config })
}

fn is_delimited(text: &[u8], config: &FileConfig) -> bool {
    text.split(|&byte| byte == b'\n')
        .take(2)
        .all(|line| line.is_empty() || line.iter().any(|&byte| Some(byte.into()) == config.delimiter))
}

fn is_lines(text: &[u8], is_plain_text: bool, size: u64, length: usize) -> bool {
    let has_stride =
        |stride: usize| text.len() >= stride && text.chunks_exact(stride).all(|line| line[stride - 1] == b'\n');
    let is_even = size.is_multiple_of(length as u64);
    let (mut lines, is_whole) = (text.split(|&byte| byte == b'\n'), text.len() as u64 >= size);
    match is_plain_text {
        true if text.contains(&b'\n') => {
            !is_even || is_whole && text.ends_with(b"\n") || lines.all(|line| line.len() <= length + 1)
        }
        true => false,
        false => has_stride(length + 1) || has_stride(length + 2),
    }
}

/// The format whose descriptors lead from each record to the next.
fn variable_format(head: &[u8], size: u64) -> Option<FileFormat> {
    // Fixed records can start with a binary number that looks like a descriptor, but not many times in a row.
    const CONVINCING: usize = 3;
    let fits = |framing: Framing| {
        let (mut rest, mut block_left, mut records) = (head, 0, 0);
        while let Ok(Some((record, taken))) = framing.next(rest, false, &mut block_left) {
            (rest, records) = (&rest[taken..], records + usize::from(!record.is_empty()));
        }
        records >= CONVINCING || records > 0 && rest.is_empty() && head.len() as u64 == size
    };
    let formats = [
        (Framing::Blocked, FileFormat::Blocked),
        (Framing::Rdw, FileFormat::Rdw),
        (Framing::Gnucobol, FileFormat::Gnucobol),
    ];
    formats.into_iter().find(|&(framing, _)| fits(framing)).map(|(_, format)| format)
}

/// The length at which the start of a file repeats its pattern, if that is clearly not the `said` one.
pub fn fixed_length_of(head: &[u8], said: usize) -> Option<usize> {
    const WINDOW: usize = 8 << 10;
    const LONGEST: usize = 8 << 10;
    // Only the places where the kind of byte changes say anything: runs of spaces match at every distance.
    let kind = |byte: u8| {
        if byte == 0x20 || byte == 0x40 {
            1
        } else if matches!(byte >> 4, 3 | 15) {
            2
        } else {
            3
        }
    };
    let edges: Vec<u8> = head
        .windows(2)
        .map(|pair| [kind(pair[0]), kind(pair[1])])
        .map(|[a, b]| if a == b { 0 } else { 4 * a + b })
        .collect();
    let window = &edges[..WINDOW.min(edges.len() / 2)];
    let score = |length: usize| {
        window.iter().zip(edges.get(length..).unwrap_or(&[])).filter(|&(a, b)| *a != 0 && a == b).count()
    };
    let scores: Vec<usize> = (0..=window.len().min(LONGEST)).map(score).collect();
    let best = *scores.get(1..)?.iter().max()?;
    let is_clear = best >= 8 && 2 * best > scores[0] && 2 * score(said) < best && said <= window.len();
    (1..scores.len()).find(|&length| 5 * scores[length] >= 4 * best).filter(|_| is_clear)
}
