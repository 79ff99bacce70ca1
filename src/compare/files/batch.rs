//! Reads both files in step.

use std::ops::Range;

use anyhow::Result;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::Job;
use super::side::{Reader, Side};
use crate::blocked::blocked;
use crate::data::{MAX_RECORD_LENGTH, trim_spaces};

/// The files stay in step over a gap of half a batch.
const BATCH_BYTES: usize = 1 << 20;
const MAX_BATCH_RECORDS: usize = 8_192;

/// How many records from the end of a batch are searched for a common one, before all are.
const NEAR: usize = 32;
/// The most batches that pass between two searches of files that have nothing in step.
const MAX_PAUSE: usize = 64;

/// A record, with its number from 1.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub number: u64,
    pub raw: &'a [u8],
}

#[derive(Clone)]
pub struct Span {
    pub record: Range<usize>,
    /// Where the next record starts, and how much of its block is left then.
    next: (usize, usize),
}

#[derive(Default)]
pub struct Chunk {
    bytes: Vec<u8>,
    pub offset: u64,
    before: u64,
    pub spans: Vec<Span>,
    identities: Vec<u8>,
}

#[derive(Default)]
pub struct Batch {
    pub sides: [Chunk; 2],
}

impl Chunk {
    pub fn record(&self, index: usize) -> Record<'_> {
        Record { number: self.before + index as u64 + 1, raw: &self.bytes[self.spans[index].record.clone()] }
    }

    pub fn used(&self) -> &[u8] {
        &self.bytes[..self.spans.last().map_or(0, |span| span.next.0)]
    }

    /// For each record from `first`, bytes that are the same just for equal records.
    fn identify(&mut self, job: &Job, reader: &mut Reader, first: usize) -> Vec<&[u8]> {
        let raws = self.spans[first..].iter().map(|span| &self.bytes[span.record.clone()]);
        if job.is_raw {
            return raws.map(|raw| if job.rules.is_padded { trim_spaces(raw) } else { raw }).collect();
        }
        self.identities.clear();
        let identify = |raw| {
            let start = self.identities.len();
            reader.identify(raw, &mut self.identities);
            start..self.identities.len()
        };
        let ranges: Vec<_> = raws.map(identify).collect();
        ranges.into_iter().map(|range| &self.identities[range]).collect()
    }
}

impl Batch {
    pub fn is_even(&self) -> bool {
        self.sides[0].spans.len() == self.sides[1].spans.len()
    }

    pub fn identify(&mut self, job: &Job, readers: &mut [Reader; 2]) -> [Vec<&[u8]>; 2] {
        self.identify_last(job, readers, usize::MAX)
    }

    fn identify_last(&mut self, job: &Job, readers: &mut [Reader; 2], count: usize) -> [Vec<&[u8]>; 2] {
        let ([left, right], [left_reader, right_reader]) = (&mut self.sides, readers);
        [(left, left_reader), (right, right_reader)]
            .map(|(chunk, reader)| chunk.identify(job, reader, chunk.spans.len().saturating_sub(count)))
    }

    /// How many records to leave for the next batch on each side, so that both end at the same one.
    /// That one is among the last `count`, is there only once, and follows a common record: it has not moved.
    fn common_end(&mut self, job: &Job, readers: &mut [Reader; 2], count: usize) -> Option<[usize; 2]> {
        let [left, right] = self.identify_last(job, readers, count);
        if count == 1 {
            return (left == right).then_some([0, 0]);
        }
        let mut places = FxHashMap::<u64, [(usize, usize); 2]>::default();
        let hashes = [&left, &right].map(|all| all.iter().map(|record| xxh3_64(record)).collect::<Vec<_>>());
        for (side, hashes) in hashes.iter().enumerate() {
            for (at, &hash) in hashes.iter().enumerate() {
                let (times, place) = &mut places.entry(hash).or_default()[side];
                (*times, *place) = (*times + 1, at);
            }
        }
        hashes[0].iter().rev().find_map(|hash| match places[hash] {
            [(1, one @ 1..), (1, other @ 1..)] if left[one - 1] == right[other - 1] => {
                Some([left.len() - 1 - one, right.len() - 1 - other])
            }
            _ => None,
        })
    }
}

#[derive(Default, Clone, Copy)]
struct Cursor {
    offset: u64,
    block_left: usize,
    records: u64,
    /// How many bytes to read for a batch.
    wanted: usize,
}

pub struct Batches<'a> {
    job: &'a Job<'a>,
    cursors: [Cursor; 2],
    /// How many batches pass before the next search of a whole one, and how many did before the last.
    pause: (usize, usize),
}

impl<'a> Batches<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        let cursor =
            |side: &Side| Cursor { offset: side.start.offset as u64, wanted: BATCH_BYTES, ..Cursor::default() };
        Self { job, cursors: job.sides.each_ref().map(cursor), pause: (0, 0) }
    }

    pub fn records(&self) -> [u64; 2] {
        self.cursors.map(|cursor| cursor.records)
    }

    /// Fills the batch, unless both files have ended.
    pub fn next(&mut self, batch: &mut Batch, readers: &mut [Reader; 2]) -> Result<bool> {
        let ended = [self.fill(0, &mut batch.sides[0])?, self.fill(1, &mut batch.sides[1])?];
        let counts = batch.sides.each_ref().map(|chunk| chunk.spans.len());
        if let Some(count) = (0..2).filter(|&side| !ended[side]).map(|side| counts[side]).min() {
            batch.sides.iter_mut().for_each(|chunk| chunk.spans.truncate(count));
            if !self.job.request.by_position && !counts.contains(&0) {
                self.bring_in_step(batch, readers, count);
            }
        }
        // Both sides should give as many records next time, or one would be read again and again.
        let lengths = batch.sides.each_ref().map(|chunk| chunk.used().len().div_ceil(chunk.spans.len().max(1)));
        let records = (BATCH_BYTES / lengths[0].max(lengths[1]).max(1)).clamp(1, MAX_BATCH_RECORDS);
        for ((cursor, chunk), length) in self.cursors.iter_mut().zip(&batch.sides).zip(lengths) {
            if let Some(&Span { next: (taken, block_left), .. }) = chunk.spans.last() {
                let read = cursor.records + chunk.spans.len() as u64;
                *cursor =
                    Cursor { offset: chunk.offset + taken as u64, block_left, records: read, wanted: length * records };
            }
        }
        let [left, right] = &self.job.sides;
        (self.job.progress)("Reading", self.cursors[0].offset + self.cursors[1].offset, left.size + right.size);
        Ok(counts != [0, 0])
    }

    fn bring_in_step(&mut self, batch: &mut Batch, readers: &mut [Reader; 2], count: usize) {
        let mut search =
            |window| batch.common_end(self.job, readers, window).filter(|left| left[0].min(left[1]) <= count / 2);
        let mut found = search(1).or_else(|| search(NEAR));
        if found.is_none() && self.pause.0 > 0 {
            self.pause.0 -= 1;
        } else if found.is_none() {
            found = search(usize::MAX);
            let pause = if found.is_some() { 0 } else { (2 * self.pause.1 + 1).min(MAX_PAUSE) };
            self.pause = (pause / 2, pause);
        }
        for (chunk, left) in batch.sides.iter_mut().zip(found.unwrap_or_default()) {
            chunk.spans.truncate(chunk.spans.len() - left);
        }
    }

    /// Reads at least one record, if there is one. Says whether the file ends with the chunk.
    fn fill(&mut self, index: usize, chunk: &mut Chunk) -> Result<bool> {
        let (side, cursor) = (&self.job.sides[index], &mut self.cursors[index]);
        chunk.spans.clear();
        loop {
            (chunk.offset, chunk.before) = (cursor.offset, cursor.records);
            let length = (side.size - cursor.offset).min(cursor.wanted as u64) as usize;
            let is_all = cursor.offset + length as u64 == side.size;
            chunk.bytes.resize(length.max(chunk.bytes.len()), 0);
            let bytes = &mut chunk.bytes[..length];
            side.read(cursor.offset, bytes)?;
            let (mut at, mut block_left) = (0, cursor.block_left);
            while chunk.spans.len() < MAX_BATCH_RECORDS {
                let damaged = |damage| {
                    side.damaged(damage, cursor.records + chunk.spans.len() as u64 + 1, cursor.offset + at as u64)
                };
                let Some((record, taken)) =
                    side.codec.framing.next(&bytes[at..], is_all, &mut block_left).map_err(damaged)?
                else {
                    break;
                };
                let record = at + record.start..at + record.end;
                at += taken;
                if side.codec.is_record(&bytes[record.clone()]) {
                    chunk.spans.push(Span { record, next: (at, block_left) });
                }
            }
            if is_all || !chunk.spans.is_empty() {
                return Ok(is_all && at == length);
            } else if at == 0 && length > MAX_RECORD_LENGTH {
                let cause = format!("Record {} of {} has no end within 1 MB.", cursor.records + 1, side.path.display());
                return Err(blocked(
                    cause,
                    format!("Check its quotes, or give its format: it was read as {}.", side.codec),
                ));
            }
            (cursor.offset, cursor.wanted) = (cursor.offset + at as u64, MAX_RECORD_LENGTH + 2);
        }
    }
}
