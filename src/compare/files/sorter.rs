//! Sorts any number of small entries in bounded memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use rayon::slice::ParallelSliceMut;

/// For one sorter. At most five are in use at once.
const MEMORY: usize = if cfg!(test) { 4 << 10 } else { 24 << 20 };
const WORD: usize = size_of::<u64>();

#[derive(Default)]
pub struct Sorter<const N: usize> {
    entries: Vec<[u64; N]>,
    /// It has no name, so it goes away however the process ends.
    file: Option<File>,
    /// The sorted runs in the file, counted in entries.
    runs: Vec<Range<u64>>,
}

impl<const N: usize> Sorter<N> {
    const CAPACITY: usize = MEMORY / (N * WORD);

    pub fn len(&self) -> u64 {
        self.runs.last().map_or(0, |run| run.end) + self.entries.len() as u64
    }

    pub fn push(&mut self, entry: [u64; N]) -> io::Result<()> {
        if self.entries.len() == Self::CAPACITY {
            self.spill()?;
        }
        self.entries.reserve_exact(Self::CAPACITY - self.entries.len());
        self.entries.push(entry);
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        self.entries.sort_unstable();
        self.runs.push(self.len() - self.entries.len() as u64..self.len());
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let mut writer = BufWriter::with_capacity(256 << 10, file);
        self.entries.drain(..).flatten().try_for_each(|word| writer.write_all(&word.to_ne_bytes()))?;
        writer.flush()
    }

    pub fn sorted(mut self) -> io::Result<Sorted<N>> {
        let mut runs = Vec::new();
        if self.file.is_some() {
            self.spill()?;
            runs.extend(self.runs.iter().map(|unread| Run { unread: unread.clone(), reversed: Vec::new() }));
        } else {
            self.entries.par_sort_unstable_by(|one, other| other.cmp(one));
            runs.push(Run { unread: 0..0, reversed: self.entries });
        }
        let step = (Self::CAPACITY / 4 / runs.len()).max(16) as u64;
        let mut sorted = Sorted { file: self.file, runs, step, heads: BinaryHeap::new() };
        (0..sorted.runs.len()).try_for_each(|run| sorted.advance(run))?;
        Ok(sorted)
    }
}

struct Run<const N: usize> {
    unread: Range<u64>,
    reversed: Vec<[u64; N]>,
}

pub struct Sorted<const N: usize> {
    file: Option<File>,
    runs: Vec<Run<N>>,
    /// How many entries of a run are read at once.
    step: u64,
    heads: BinaryHeap<Reverse<([u64; N], usize)>>,
}

impl<const N: usize> Sorted<N> {
    pub fn peek(&self) -> Option<&[u64; N]> {
        self.heads.peek().map(|Reverse((entry, _))| entry)
    }

    pub fn pop(&mut self) -> io::Result<Option<[u64; N]>> {
        let Some(Reverse((entry, run))) = self.heads.pop() else { return Ok(None) };
        self.advance(run)?;
        Ok(Some(entry))
    }

    fn advance(&mut self, index: usize) -> io::Result<()> {
        let run = &mut self.runs[index];
        if let Some(file) = self.file.as_ref().filter(|_| run.reversed.is_empty()) {
            let count = self.step.min(run.unread.end - run.unread.start);
            let mut bytes = vec![[[0; WORD]; N]; count as usize];
            file.read_exact_at(bytes.as_flattened_mut().as_flattened_mut(), run.unread.start * (N * WORD) as u64)?;
            run.reversed.extend(bytes.into_iter().rev().map(|entry| entry.map(u64::from_ne_bytes)));
            run.unread.start += count;
        }
        self.heads.extend(run.reversed.pop().map(|entry| Reverse((entry, index))));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_in_memory_and_on_disk() {
        for count in [0, 100, 10_007] {
            let mut sorter = Sorter::<2>::default();
            (0..count).for_each(|index| sorter.push([index * 7_919 % count, 1]).unwrap());
            assert_eq!((sorter.len(), sorter.file.is_some()), (count, count > 100));
            let mut sorted = sorter.sorted().unwrap();
            assert!(std::iter::from_fn(|| sorted.pop().unwrap()).eq((0..count).map(|index| [index, 1])));
        }
    }
}
