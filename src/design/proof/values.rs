//! Sets of whole numbers, kept as a few intervals. Every operation gives at least the true set.

use std::cmp::Ordering;

use smallvec::{SmallVec, smallvec};

use crate::data::power_of_ten;

const MAX_INTERVALS: usize = 8;
/// Stands for "no bound". Far enough from the ends of `i128` that neighbours can be taken.
pub const UNBOUNDED: i128 = i128::MAX / 4;

/// Ascending intervals that do not touch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Values(SmallVec<[(i128, i128); 1]>);

impl Values {
    pub fn between(low: i128, high: i128) -> Self {
        let bounded = |value: i128| value.clamp(-UNBOUNDED, UNBOUNDED);
        Self(if low <= high { smallvec![(bounded(low), bounded(high))] } else { SmallVec::new() })
    }

    pub fn only(value: i128) -> Self {
        Self::between(value, value)
    }

    pub fn any() -> Self {
        Self::between(-UNBOUNDED, UNBOUNDED)
    }

    pub fn collect(intervals: impl IntoIterator<Item = (i128, i128)>) -> Self {
        let mut sorted: SmallVec<[_; 8]> = intervals.into_iter().filter(|(low, high)| low <= high).collect();
        sorted.sort_unstable();
        let mut merged = SmallVec::<[(i128, i128); 1]>::new();
        for (low, high) in sorted {
            let (low, high) = (low.clamp(-UNBOUNDED, UNBOUNDED), high.clamp(-UNBOUNDED, UNBOUNDED));
            let is_full = merged.len() == MAX_INTERVALS;
            match merged.last_mut() {
                Some(last) if low <= last.1 + 1 || is_full => last.1 = last.1.max(high),
                _ => merged.push((low, high)),
            }
        }
        Self(merged)
    }

    pub fn intervals(&self) -> impl Iterator<Item = (i128, i128)> + Clone + '_ {
        self.0.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn low(&self) -> i128 {
        self.0.first().map_or(0, |first| first.0)
    }

    pub fn high(&self) -> i128 {
        self.0.last().map_or(0, |last| last.1)
    }

    pub fn magnitude(&self) -> i128 {
        self.high().max(-self.low())
    }

    pub fn union(&self, other: &Self) -> Self {
        Self::collect(self.intervals().chain(other.intervals()))
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.pairwise(other, |left, right| (left.0.max(right.0), left.1.min(right.1)))
    }

    pub fn meets(&self, low: i128, high: i128) -> bool {
        self.intervals().any(|interval| interval.0.max(low) <= interval.1.min(high))
    }

    pub fn pairwise(&self, other: &Self, combine: impl Fn((i128, i128), (i128, i128)) -> (i128, i128)) -> Self {
        let combine = &combine;
        Self::collect(self.intervals().flat_map(|left| other.intervals().map(move |right| combine(left, right))))
    }

    /// Applies a function that never falls. An end that is unbounded stays so.
    pub fn map(&self, low: impl Fn(i128) -> i128, high: impl Fn(i128) -> i128) -> Self {
        let keep =
            |value: i128, apply: &dyn Fn(i128) -> i128| if value.abs() == UNBOUNDED { value } else { apply(value) };
        Self::collect(self.intervals().map(|interval| (keep(interval.0, &low), keep(interval.1, &high))))
    }

    pub fn negated(&self) -> Self {
        Self::collect(self.intervals().map(|(low, high)| (-high, -low)))
    }

    pub fn absolute(&self) -> Self {
        self.union(&self.negated()).intersection(&Self::between(0, UNBOUNDED))
    }

    pub fn sum(&self, other: &Self) -> Self {
        let add = |left: i128, right: i128, open: i128| if left == open || right == open { open } else { left + right };
        self.pairwise(other, |left, right| (add(left.0, right.0, -UNBOUNDED), add(left.1, right.1, UNBOUNDED)))
    }

    pub fn product(&self, other: &Self) -> Self {
        self.pairwise(other, |left, right| {
            let corners = [(left.0, right.0), (left.0, right.1), (left.1, right.0), (left.1, right.1)]
                .map(|(a, b)| a.saturating_mul(b));
            (corners.into_iter().min().unwrap_or(0), corners.into_iter().max().unwrap_or(0))
        })
    }

    /// With so many more decimals, or fewer. `rounds` allows for a lost digit raising the magnitude.
    pub fn shifted(&self, decimals: i32, rounds: bool) -> Self {
        match power_of_ten(decimals.abs()) {
            None => Self::any(),
            Some(unit) if decimals >= 0 => self.product(&Self::only(unit)),
            Some(unit) if rounds => self.map(|low| low.div_euclid(unit), |high| -(-high).div_euclid(unit)),
            Some(unit) => self.map(|low| low / unit, |high| high / unit),
        }
    }

    /// The values that can stand in this order to some of `other`.
    pub fn standing(&self, order: Ordering, other: &Self) -> Self {
        let open = |bound: i128, step: i128| if bound.abs() == UNBOUNDED { bound } else { bound + step };
        match order {
            Ordering::Less => self.intersection(&Self::between(-UNBOUNDED, open(other.high(), -1))),
            Ordering::Equal => self.intersection(other),
            Ordering::Greater => self.intersection(&Self::between(open(other.low(), 1), UNBOUNDED)),
        }
    }
}
