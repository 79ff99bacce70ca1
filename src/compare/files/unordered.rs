//! Pairs records whatever their order: equal ones first, then those with the same key, in file order.
//!
//! Records are known by 128-bit hashes of their content and key, so no value is ever written to disk.

use std::io;
use std::sync::Mutex;

use anyhow::{Error, Result};
use xxhash_rust::xxh3::xxh3_128;

use super::batch::{Batch, Record};
use super::side::Reader;
use super::sorter::{Sorted, Sorter};
use super::tally::Tally;
use super::{Job, lock};
use crate::blocked::blocked;
use crate::data::trim_spaces;

/// How many pairs a thread takes at once.
const PAIRS_AT_ONCE: usize = 2_048;

/// A record's number, offset and length. All zero for no record.
type Place = [u64; 3];
/// The hash of the content, the hash of the key, and the place.
type Entry = [u64; 7];

fn hash(bytes: &[u8]) -> [u64; 2] {
    let hash = xxh3_128(bytes);
    [(hash >> 64) as u64, hash as u64]
}

impl Job<'_> {
    /// Counts the records of the batch that are equal to one on the other side, and gives the rest.
    pub(super) fn cancel(&self, batch: &mut Batch, readers: &mut [Reader; 2], tally: &mut Tally) -> [Vec<Entry>; 2] {
        let identities = batch.identify(self, readers);
        let [mut left, mut right] = [0, 1].map(|side| {
            let displaced =
                identities[side].iter().zip(0..).filter(|&(own, at)| identities[1 - side].get(at) != Some(own));
            let mut hashes: Vec<_> = displaced.map(|(own, at)| (hash(own), at)).collect();
            hashes.sort_unstable();
            hashes.into_iter().peekable()
        });
        let mut rest = [Vec::new(), Vec::new()];
        while let (Some(one), Some(other)) = (left.peek(), right.peek()) {
            match one.0.cmp(&other.0) {
                std::cmp::Ordering::Less => rest[0].extend(left.next()),
                std::cmp::Ordering::Greater => rest[1].extend(right.next()),
                std::cmp::Ordering::Equal => _ = (left.next(), right.next()),
            }
        }
        rest[0].extend(left);
        rest[1].extend(right);
        tally.equal += (batch.sides[0].spans.len() - rest[0].len()) as u64;
        let mut key = Vec::new();
        [0, 1].map(|side| {
            let chunk = &batch.sides[side];
            let entry = |&([high, low], at): &([u64; 2], usize)| {
                let Record { number, raw } = chunk.record(at);
                let row = readers[side].read(raw);
                key.clear();
                for field in &self.keys {
                    let misfit = row.misfits.iter().find(|misfit| field.overlaps(&misfit.range));
                    let text = misfit.and_then(|misfit| misfit.text.as_deref());
                    let bytes = text.map_or(trim_spaces(field.bytes(row.bytes)), str::as_bytes);
                    key.extend_from_slice(&bytes.len().to_ne_bytes());
                    key.extend_from_slice(bytes);
                }
                let [key_high, key_low] = if self.keys.is_empty() { [high, low] } else { hash(&key) };
                [
                    high,
                    low,
                    key_high,
                    key_low,
                    number,
                    chunk.offset + chunk.spans[at].record.start as u64,
                    raw.len() as u64,
                ]
            };
            rest[side].iter().map(entry).collect()
        })
    }
}

/// The records that their batch has no equal for.
#[derive(Default)]
pub struct Unmatched {
    sides: [Sorter<7>; 2],
}

fn no_room(error: io::Error) -> Error {
    let cause = format!("Cannot use the temporary folder {}: {error}.", std::env::temp_dir().display());
    blocked(cause, "Set TMPDIR to a folder with 250 bytes of room for each pair of records.")
}

/// The next entries of both sides if they have the same hash, or else the lesser.
fn next_match<const N: usize>([left, right]: &mut [Sorted<N>; 2]) -> io::Result<[Option<[u64; N]>; 2]> {
    Ok(match left.peek().zip(right.peek()).map(|(one, other)| one[..2].cmp(&other[..2])) {
        Some(std::cmp::Ordering::Less) => [left.pop()?, None],
        Some(std::cmp::Ordering::Greater) => [None, right.pop()?],
        _ => [left.pop()?, right.pop()?],
    })
}

fn both_sorted<const N: usize>([left, right]: [Sorter<N>; 2]) -> io::Result<[Sorted<N>; 2]> {
    let (left, right) = rayon::join(|| left.sorted(), || right.sorted());
    Ok([left?, right?])
}

impl Unmatched {
    pub fn add(&mut self, entries: [Vec<Entry>; 2]) -> Result<()> {
        let mut sides = self.sides.iter_mut().zip(entries);
        sides
            .try_for_each(|(sorter, entries)| entries.into_iter().try_for_each(|entry| sorter.push(entry)))
            .map_err(no_room)
    }

    /// How many are equal after all, and the pairs of the others, in file order so that the disk need not seek.
    fn pair(self, job: &Job) -> io::Result<(u64, Sorter<6>)> {
        let total = self.sides[0].len();
        let (mut by_content, mut by_key) = (both_sorted(self.sides)?, <[Sorter<5>; 2]>::default());
        let mut equal = 0_u64;
        loop {
            match next_match(&mut by_content)? {
                [None, None] => break,
                [Some(_), Some(_)] => equal += 1,
                [Some([_, _, entry @ ..]), None] => by_key[0].push(entry)?,
                [None, Some([_, _, entry @ ..])] => by_key[1].push(entry)?,
            }
            if (equal + by_key[0].len()).is_multiple_of(1 << 16) {
                (job.progress)("Matching", equal + by_key[0].len(), total);
            }
        }
        drop(by_content);
        let (mut by_key, mut pairs) = (both_sorted(by_key)?, Sorter::default());
        loop {
            match next_match(&mut by_key)?.map(|entry| entry.map_or(Place::default(), |[_, _, place @ ..]| place)) {
                [[0, ..], [0, ..]] => return Ok((equal, pairs)),
                [[a, b, c], [d, e, f]] => pairs.push([a, b, c, d, e, f])?,
            }
        }
    }

    pub fn settle(self, job: &Job) -> Result<Tally> {
        let (equal, pairs) = self.pair(job).map_err(no_room)?;
        let total = pairs.len();
        let source = Mutex::new((pairs.sorted().map_err(no_room)?, 0));
        let mut tally = job.in_parallel(<[Vec<u8>; 2]>::default, |buffers, readers, tally| {
            let pairs = {
                let (sorted, done) = &mut *lock(&source);
                let pairs = std::iter::from_fn(|| sorted.pop().transpose()).take(PAIRS_AT_ONCE);
                let pairs = pairs.collect::<io::Result<Vec<_>>>().map_err(no_room)?;
                *done += pairs.len() as u64;
                (job.progress)("Comparing", *done, total);
                pairs
            };
            for pair in &pairs {
                let places: &[Place] = pair.as_chunks().0;
                if let Some(lacking) = places.iter().position(|place| place[0] == 0)
                    && tally.lone[1 - lacking].count_unseen(places[1 - lacking][0], job.request.examples)
                {
                    continue;
                }
                for ((side, buffer), &[_, offset, length]) in job.sides.iter().zip(buffers.iter_mut()).zip(places) {
                    buffer.resize(length as usize, 0);
                    side.read(offset, buffer)?;
                }
                let record = |side: usize| {
                    Some(Record { number: places[side][0], raw: &buffers[side] }).filter(|record| record.number > 0)
                };
                tally.add(job, readers, [record(0), record(1)]);
            }
            Ok(!pairs.is_empty())
        })?;
        tally.equal += equal;
        Ok(tally)
    }
}
