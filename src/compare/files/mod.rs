//! Compares two files of any size, in bounded memory and on all cores.
//!
//! Threads take turns to read a batch of each file, cut so that both end at the same record. In file order a batch is
//! settled at once. Otherwise its equal records cancel, and only hashes of the others are kept, sorted and paired.

mod batch;
mod pattern;
mod render;
mod side;
mod sorter;
mod summary;
mod tally;
mod unordered;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use self::batch::{Batch, Batches};
use self::side::{Reader, Side};
pub use self::summary::Summary;
use self::tally::Tally;
use self::unordered::Unmatched;
use super::{Rules, align};
use crate::blocked::blocked;
use crate::config::FileConfig;
use crate::data::{Field, Schema};

/// Each thread has buffers of its own, and more cannot be kept busy by one reader.
const MAX_THREADS: usize = 8;

pub struct Request {
    pub schema: Arc<Schema>,
    /// The expected file, then the actual one, each with what is known of its form.
    pub files: [(PathBuf, FileConfig); 2],
    /// What to ignore and to tolerate, and whether order matters.
    pub rules: FileConfig,
    pub keys: Vec<String>,
    /// Pairs the nth records, even after one is missing.
    pub by_position: bool,
    /// How many to keep of each kind of difference.
    pub examples: usize,
    /// Keeps the files' values out of the summary.
    pub mask: bool,
}

/// Is told the stage, and how much of it is done out of how much.
pub type Progress<'a> = &'a (dyn Fn(&'static str, u64, u64) + Sync);

struct Job<'a> {
    request: &'a Request,
    sides: [Side; 2],
    rules: Rules,
    keys: Vec<Field>,
    /// Whether records are equal just when their bytes in the files are, so that they need no decoding to be paired.
    is_raw: bool,
    /// Whether the same bytes mean the same in both files.
    is_alike: bool,
    progress: Progress<'a>,
}

pub fn compare(request: &Request, progress: Progress) -> Result<Summary> {
    let job = Job::new(request, progress)?;
    let (batches, unmatched) = (Mutex::new(Batches::new(&job)), Mutex::new(Unmatched::default()));
    let mut tally = job.in_parallel(Batch::default, |batch, readers, tally| {
        if !lock(&batches).next(batch, readers)? {
            return Ok(false);
        }
        if job.is_alike && batch.sides[0].used() == batch.sides[1].used() && batch.is_even() {
            tally.equal += batch.sides[0].spans.len() as u64;
        } else if job.is_unordered() {
            let left = job.cancel(batch, readers, tally);
            lock(&unmatched).add(left)?;
        } else {
            job.settle(batch, readers, tally);
        }
        Ok(true)
    })?;
    let unmatched = unmatched.into_inner().unwrap_or_else(PoisonError::into_inner);
    tally.merge(unmatched.settle(&job)?, request.examples);
    Ok(Summary::new(&job, lock(&batches).records(), tally))
}

impl<'a> Job<'a> {
    fn new(request: &'a Request, progress: Progress<'a>) -> Result<Self> {
        let schema = &request.schema;
        let keys = request.keys.iter().map(|name| schema.place(name)).collect::<Result<Vec<_>>>()?;
        let (sides, native) = Side::open_both(&request.files, schema)?;
        let [left, right] = sides.each_ref().map(|side| &side.codec);
        let config = FileConfig { any_order: request.rules.any_order || !keys.is_empty(), ..request.rules.clone() };
        let is_padded = left.framing != right.framing && sides.iter().any(Side::is_fixed);
        let rules = Rules::new(schema, &config, &[left, right], native, is_padded)?;
        if rules.any_order && keys.is_empty() && rules.has_tolerance() {
            return Err(blocked("In any order, only equal records can be paired.", "Give --key to use a tolerance."));
        }
        let is_ignored = |range: Range<usize>| {
            schema.all_fields().filter(|field| field.overlaps(&range)).all(|field| !rules.compares(field))
        };
        if let Some(key) = keys.iter().find(|key| is_ignored(key.range())) {
            return Err(blocked(format!("The key {} is ignored.", key.name), "Give another key, or do not ignore it."));
        }
        let is_alike = sides[0].is_like(&sides[1]);
        let is_raw = !rules.normalizes() && (left.is_native() && right.is_native() || is_alike && !rules.is_padded);
        Ok(Self { request, sides, rules, keys, is_raw, is_alike, progress })
    }

    fn is_unordered(&self) -> bool {
        self.rules.any_order
    }

    /// Repeats `step` on every thread until it gives false or one fails.
    fn in_parallel<State>(
        &self,
        state: impl Fn() -> State + Sync,
        step: impl Fn(&mut State, &mut [Reader; 2], &mut Tally) -> Result<bool> + Sync,
    ) -> Result<Tally> {
        let has_failed = AtomicBool::new(false);
        let work = |thread: rayon::BroadcastContext| -> Result<Tally> {
            let (mut state, mut tally) = (state(), Tally::default());
            let mut readers = self.sides.each_ref().map(|side| Reader::new(self, side));
            while thread.index() < MAX_THREADS
                && !has_failed.load(Ordering::Relaxed)
                && step(&mut state, &mut readers, &mut tally)
                    .inspect_err(|_| has_failed.store(true, Ordering::Relaxed))?
            {}
            Ok(tally)
        };
        let mut all = Tally::default();
        for tally in rayon::broadcast(work) {
            all.merge(tally?, self.request.examples);
        }
        Ok(all)
    }

    /// Pairs the records of a batch in file order.
    fn settle(&self, batch: &mut Batch, readers: &mut [Reader; 2], tally: &mut Tally) {
        let [left, right] = batch.identify(self, readers);
        let pairs = match self.request.by_position {
            true => align::by_position(0..left.len(), 0..right.len()),
            false => align::by_content(&left, &right),
        };
        let changed: Vec<_> =
            pairs.iter().filter(|(one, other)| one.map(|at| left[at]) != other.map(|at| right[at])).collect();
        tally.equal += (pairs.len() - changed.len()) as u64;
        for &(one, other) in changed {
            let record = |side: usize, at: Option<usize>| at.map(|at| batch.sides[side].record(at));
            tally.add(self, readers, [record(0, one), record(1, other)]);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
