//! Pairs the records of two lists, so that one missing record is one difference.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use similar::{Algorithm, DiffOp, capture_diff_slices};

/// Past this many candidate pairs, a run of changed records is paired by position.
const MAX_CANDIDATES: usize = 100_000;

/// Indexes of an expected and an actual record. One of them is absent when the record has no partner.
pub type Pair = (Option<usize>, Option<usize>);

/// Every record appears once, in the order of its file.
pub fn by_content(expected: &[&[u8]], actual: &[&[u8]]) -> Vec<Pair> {
    let positional = by_position(0..expected.len(), 0..actual.len());
    if expected.len() == actual.len() {
        let (left, right): (FxHashSet<&[u8]>, Vec<&[u8]>) =
            expected.iter().zip(actual).filter(|(one, other)| one != other).unzip();
        if !right.iter().any(|record| left.contains(record)) {
            return positional;
        }
    }
    let aligned = around_equal(expected, actual, |left, right| by_likeness(expected, actual, left, right));
    // Among repeated records, the longest common sequence can take a changed record for a moved one.
    let cost = |pairs: &[Pair]| {
        pairs.iter().filter(|(left, right)| left.map(|at| expected[at]) != right.map(|at| actual[at])).count()
    };
    if expected.len() == actual.len() && cost(&positional) <= cost(&aligned) { positional } else { aligned }
}

/// Pairs only records with equal keys. A record out of order is missing in one place and extra in another.
pub fn by_key(expected: &[&[u8]], actual: &[&[u8]], key: &Range<usize>) -> Vec<Pair> {
    fn keys<'a>(records: &[&'a [u8]], key: &Range<usize>) -> Vec<&'a [u8]> {
        records.iter().map(|record| super::record::part(record, key)).collect()
    }
    around_equal(&keys(expected, key), &keys(actual, key), |left, right| {
        left.map(|at| (Some(at), None)).chain(right.map(|at| (None, Some(at)))).collect()
    })
}

/// Sorts both lists, and leaves the pairing to `align`.
pub fn in_any_order(
    expected: &[&[u8]],
    actual: &[&[u8]],
    key: &Range<usize>,
    align: impl Fn(&[&[u8]], &[&[u8]]) -> Vec<Pair>,
) -> Vec<Pair> {
    let [(left, left_at), (right, right_at)] = [expected, actual].map(|records| {
        let mut sorted: Vec<(&[u8], usize)> = records.iter().copied().zip(0..).collect();
        sorted.sort_by_key(|&(record, _)| (super::record::part(record, key), record));
        sorted.into_iter().unzip::<_, _, Vec<_>, Vec<_>>()
    });
    let unsorted = |(one, other): Pair| (one.map(|at| left_at[at]), other.map(|at| right_at[at]));
    let mut pairs: Vec<Pair> = align(&left, &right).into_iter().map(unsorted).collect();
    pairs.sort_by_key(|&(one, other)| (one.is_none(), one, other));
    pairs
}

/// Pairs a longest common sequence, and leaves what lies between to `fill`.
fn around_equal(
    expected: &[&[u8]],
    actual: &[&[u8]],
    fill: impl Fn(Range<usize>, Range<usize>) -> Vec<Pair>,
) -> Vec<Pair> {
    // Records that only one side has cannot match, and would make the search quadratic.
    let ids: FxHashMap<&[u8], usize> = expected.iter().copied().zip(0..).collect();
    let (right, right_ids): (Vec<usize>, Vec<usize>) =
        actual.iter().enumerate().filter_map(|(at, record)| Some((at, *ids.get(record)?))).unzip();
    let mut is_shared = vec![false; expected.len()];
    right_ids.iter().for_each(|&id| is_shared[id] = true);
    let (left, left_ids): (Vec<usize>, Vec<usize>) =
        expected.iter().map(|record| ids[record]).enumerate().filter(|&(_, id)| is_shared[id]).unzip();

    let (mut pairs, mut next) = (Vec::new(), (0, 0));
    for operation in capture_diff_slices(Algorithm::Myers, &left_ids, &right_ids) {
        let DiffOp::Equal { old_index, new_index, len } = operation else { continue };
        for (&left, &right) in left[old_index..].iter().zip(&right[new_index..]).take(len) {
            pairs.extend(fill(next.0..left, next.1..right));
            pairs.push((Some(left), Some(right)));
            next = (left + 1, right + 1);
        }
    }
    pairs.extend(fill(next.0..expected.len(), next.1..actual.len()));
    pairs
}

pub fn by_position(mut left: Range<usize>, mut right: Range<usize>) -> Vec<Pair> {
    (0..left.len().max(right.len())).map(|_| (left.next(), right.next())).collect()
}

/// Pairs each record of the shorter run, so that the most bytes agree.
fn by_likeness(expected: &[&[u8]], actual: &[&[u8]], left: Range<usize>, right: Range<usize>) -> Vec<Pair> {
    if left.len() > right.len() {
        return by_likeness(actual, expected, right, left).into_iter().map(|(right, left)| (left, right)).collect();
    }
    let width = right.len() - left.len() + 1;
    if width == 1 || left.is_empty() || left.len().saturating_mul(width) > MAX_CANDIDATES {
        return by_position(left, right);
    }
    // `best[row][skipped]` is the score of the first `row` records, after that many of the longer run were passed over.
    let mut best = vec![vec![0; width]; left.len() + 1];
    for row in 0..left.len() {
        for skipped in 0..width {
            let (one, other) = (expected[left.start + row], actual[right.start + row + skipped]);
            let paired = best[row][skipped] + one.iter().zip(other).filter(|(one, other)| one == other).count();
            best[row + 1][skipped] = paired.max(skipped.checked_sub(1).map_or(0, |fewer| best[row + 1][fewer]));
        }
    }
    let (mut pairs, mut row, mut skipped) = (Vec::new(), left.len(), width - 1);
    for at in right.rev() {
        if skipped > 0 && best[row][skipped] == best[row][skipped - 1] {
            skipped -= 1;
            pairs.push((None, Some(at)));
        } else {
            row -= 1;
            pairs.push((Some(left.start + row), Some(at)));
        }
    }
    pairs.reverse();
    pairs
}
