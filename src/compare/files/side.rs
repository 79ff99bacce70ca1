//! One of the two files, and the reading of its records.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Error, Result};

use super::Job;
use crate::blocked::blocked;
use crate::compare::record::Row;
use crate::config::{FileConfig, FileFormat};
use crate::data::{Codec, Damage, Decoder, Framing, Misfit, Schema, Start, detect, fixed_length_of, trim_spaces};
use crate::encoding::Encoding;

/// How much of a file its form is told from.
const HEAD_LENGTH: u64 = 256 << 10;

pub struct Side {
    pub path: PathBuf,
    file: File,
    pub size: u64,
    head: Vec<u8>,
    config: FileConfig,
    pub codec: Codec,
    pub start: Start,
}

fn unreadable(path: &Path, error: io::Error) -> Error {
    blocked(format!("Cannot read {}: {error}.", path.display()), "Check the path, and that nothing writes to the file.")
}

fn open(path: &Path) -> io::Result<(File, u64, Vec<u8>)> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is a folder, a pipe or a device"));
    }
    let (file, mut head) = (File::open(path)?, Vec::new());
    (&file).take(HEAD_LENGTH).read_to_end(&mut head)?;
    Ok((file, metadata.len(), head))
}

impl Side {
    /// Also gives the encoding to which both are converted.
    pub fn open_both(files: &[(PathBuf, FileConfig); 2], schema: &Arc<Schema>) -> Result<([Self; 2], Encoding)> {
        let [expected, actual] = files.each_ref().map(|(path, config)| -> Result<_> {
            let (file, size, head) = open(path).map_err(|error| unreadable(path, error))?;
            let config = detect(path, &head, size, schema, config.clone())?;
            Ok((config.data_encoding()?, path.clone(), file, size, head, config))
        });
        let opened = [expected?, actual?];
        // The lengths in a copybook count the bytes of the older encoding, and not those of UTF-8.
        let rank = |encoding: &Encoding| match encoding {
            _ if *encoding == Encoding::default() => 2,
            Encoding::Ebcdic(_) => 1,
            _ => 0,
        };
        let oldest = opened.iter().filter_map(|side| side.0).min_by_key(rank).unwrap_or_default();
        let native = Encoding::Standard(oldest.at_run_time());
        let [expected, actual] = opened.map(|(_, path, file, size, head, config)| -> Result<Self> {
            let codec = Codec::new(schema, &config, config.format.unwrap_or(FileFormat::Fixed), native, None)?;
            let side = Self { start: codec.start(&head), path, file, size, head, config, codec };
            match side.codec.framing {
                Framing::Fixed(length) if !size.is_multiple_of(length as u64) => {
                    let damage = Damage::Truncated { has: (size % length as u64) as usize, needs: length };
                    Err(side.damaged(damage, size / length as u64 + 1, size - size % length as u64))
                }
                _ => Ok(side),
            }
        });
        Ok(([expected?, actual?], native))
    }

    pub fn is_fixed(&self) -> bool {
        self.codec.format == FileFormat::Fixed
    }

    pub fn is_like(&self, other: &Self) -> bool {
        let form = |side: &Self| {
            let Codec { format, encoding, numbers, framing, .. } = side.codec;
            (format, encoding, numbers, framing, side.config.delimiter.filter(|_| format == FileFormat::Csv))
        };
        form(self) == form(other) && self.start == other.start
    }

    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.file.read_exact_at(buffer, offset).map_err(|error| unreadable(&self.path, error))
    }

    /// A sentence, if the records clearly have another length than they are read with.
    pub fn other_length(&self) -> Option<String> {
        let Framing::Fixed(length) = self.codec.framing else { return None };
        let found = fixed_length_of(&self.head, length)?;
        Some(format!("The records of {} seem to have {found} bytes, not {length}.", self.path.display()))
    }

    pub fn damaged(&self, damage: Damage, record: u64, offset: u64) -> Error {
        let (path, place) = (self.path.display(), format!("record {record} at byte {offset}"));
        match damage {
            _ if let Some(cause) = self.other_length() => {
                blocked(format!("Wrong record length. {cause}"), "Check the copybook, or give --record-length.")
            }
            Damage::Truncated { has, needs } => blocked(
                format!("{path} is truncated, or its record length is wrong: {place} has {has} of {needs} bytes."),
                format!("Transfer it again in binary mode, or give its format: it was read as {}.", self.codec),
            ),
            Damage::Descriptor => blocked(
                format!("{path} has no valid descriptor word for {place}."),
                format!(
                    "Transfer it with its RDWs and with no spanned records, or give another format than {}.",
                    self.codec.format
                ),
            ),
            Damage::OpenQuote => blocked(
                format!("{path} is truncated, or a quote is not closed: see {place}."),
                "Give --no-quotes if quotes are ordinary text in this file.",
            ),
        }
    }
}

/// Makes native records of one file's, as far as the rules compare them.
pub struct Reader<'a> {
    job: &'a Job<'a>,
    decoder: Decoder<'a>,
    bytes: Vec<u8>,
    misfits: Vec<Misfit>,
}

impl<'a> Reader<'a> {
    pub fn new(job: &'a Job<'a>, side: &'a Side) -> Self {
        Self { job, decoder: side.codec.decoder(&side.start), bytes: Vec::new(), misfits: Vec::new() }
    }

    pub fn read(&mut self, raw: &[u8]) -> Row<'_> {
        self.bytes.clear();
        self.misfits.clear();
        self.decoder.decode(raw, &mut self.bytes, &mut self.misfits);
        let (schema, rules) = (&self.job.request.schema, &self.job.rules);
        if rules.is_padded && self.bytes.len() < schema.width {
            self.bytes.resize(schema.width, b' ');
        }
        if rules.normalizes() {
            let fields = schema.fields_of(&self.bytes);
            rules.normalize(&fields, &mut self.bytes);
            let is_left_out = |misfit: &Misfit| {
                let mut overlapping = fields.iter().filter(|field| field.overlaps(&misfit.range)).peekable();
                overlapping.peek().is_some() && overlapping.all(|field| !rules.compares(field))
            };
            self.misfits.retain(|misfit| !is_left_out(misfit));
        }
        Row { bytes: &self.bytes, misfits: &self.misfits }
    }

    /// Adds bytes that are the same for two records just when the records are equal.
    pub fn identify(&mut self, raw: &[u8], out: &mut Vec<u8>) {
        let is_padded = self.job.rules.is_padded;
        let row = self.read(raw);
        out.extend_from_slice(if is_padded { trim_spaces(row.bytes) } else { row.bytes });
        if !row.misfits.is_empty() {
            out.extend_from_slice(format!("\0{:?}", row.misfits).as_bytes());
        }
    }
}
