//! The observers that collect features while the model runs.

use std::cell::Cell;
use std::cmp::Ordering;
use std::ops::Range;

use super::{
    Bit, Effect, FIRST_STEPPING_STONE, Feature, Found, LAST_ENTRY, OUTCOME_BITS, Side, Sites, WINDOW_BITS, Window,
    is_ordering, status_effect,
};
use crate::data::{Decimal, NumberFormat, trim_spaces};
use crate::design::tables;
use crate::model::{Note, Number, Observer};
use crate::program::ir::Check;
use crate::program::{ConditionId, OutcomeId, Program};

/// How often each instruction ran.
pub struct Executions(pub Vec<u64>);

impl Executions {
    pub fn new(program: &Program) -> Self {
        Self(vec![0; program.code.len()])
    }
}

impl Observer for Executions {
    fn executing(&mut self, at: usize) {
        self.0[at] += 1;
    }
}

thread_local! {
    /// All zero between runs. A run of a large program touches few sites, and should not pay for the others.
    static MASKS: Cell<Vec<u32>> = const { Cell::new(Vec::new()) };
}

/// A mask for every site, and the sites that may have a bit.
struct Marks {
    masks: Vec<u32>,
    touched: Vec<u32>,
}

impl Marks {
    fn new(sites: &Sites) -> Self {
        let mut masks = MASKS.take();
        masks.resize(masks.len().max(sites.count), 0);
        Self { masks, touched: Vec::with_capacity(512) }
    }

    #[inline]
    fn at(&mut self, site: usize) -> &mut u32 {
        if self.masks[site] == 0 {
            self.touched.push(site as u32);
        }
        &mut self.masks[site]
    }

    #[inline]
    fn add(&mut self, bit: Bit) {
        *self.at(bit.site as usize) |= bit.mask;
    }

    fn take(mut self) -> Vec<Bit> {
        self.touched.sort_unstable();
        self.touched.dedup();
        let taken = |&site: &u32| Bit { site, mask: std::mem::take(&mut self.masks[site as usize]) };
        let mut bits: Vec<_> = self.touched.iter().map(taken).collect();
        bits.retain(|bit| bit.mask != 0);
        MASKS.set(self.masks);
        bits
    }
}

pub struct Recorder<'a> {
    sites: &'a Sites,
    marks: Marks,
    window: Window,
    windows: Vec<Window>,
    /// The instructions whose results have overflowed and not been set anew.
    overflowed: Vec<usize>,
}

impl<'a> Recorder<'a> {
    pub fn new(sites: &'a Sites) -> Self {
        Self { sites, marks: Marks::new(sites), window: Window::default(), windows: Vec::new(), overflowed: Vec::new() }
    }

    pub fn finish(mut self) -> Found {
        self.end_window();
        Found { sites: self.marks.take(), windows: self.windows }
    }

    fn end_window(&mut self) {
        let window = std::mem::take(&mut self.window);
        if !self.windows.ends_with(&[window, window]) {
            self.windows.push(window);
        }
    }

    #[inline]
    fn effect(&mut self, at: usize, effect: Effect, happened: bool) {
        *self.marks.at(at) |= u32::from(happened) << effect as u32;
    }

    #[inline]
    fn side(&mut self, check: &Check, side: Side, happened: bool) {
        *self.marks.at(self.sites.first_check + check.id) |= u32::from(happened) << side as u32;
    }

    #[inline]
    fn order(&mut self, check: &Check, order: Ordering, is_adjacent: bool) {
        if self.overflowed.iter().any(|at| self.sites.computed_by[check.id].binary_search(at).is_ok()) {
            self.side(check, Side::AfterOverflow, true);
            self.side(check, Side::EqualAfterOverflow, order.is_eq());
        }
        self.side(check, Side::Less, order.is_lt());
        self.side(check, Side::Equal, order.is_eq());
        self.side(check, Side::Greater, order.is_gt());
        self.side(check, if order.is_lt() { Side::JustBelow } else { Side::JustAbove }, is_adjacent);
    }

    #[inline]
    fn mark_window(&mut self, bit: usize) {
        self.window[bit / 64] |= 1 << (bit % 64);
    }

    #[inline]
    fn notable(&mut self, key: usize) {
        self.mark_window(
            OUTCOME_BITS
                + key.wrapping_mul(0x9E37_79B9) % (WINDOW_BITS - OUTCOME_BITS + 1) % (WINDOW_BITS - OUTCOME_BITS),
        );
    }
}

impl Observer for Recorder<'_> {
    #[inline]
    fn executing(&mut self, at: usize) {
        *self.marks.at(at) |= 1;
        if !self.overflowed.is_empty() {
            self.overflowed.retain(|computed| self.sites.resets[at].binary_search(computed).is_err());
        }
    }

    #[inline]
    fn decided(&mut self, outcome: OutcomeId) {
        // The mask counts up to three times.
        let mask = self.marks.at(self.sites.first_outcome + outcome);
        *mask = (*mask << 1 | 1) & 0b111;
        self.mark_window(outcome % OUTCOME_BITS);
    }

    #[inline]
    fn decisive(&mut self, condition: ConditionId, value: bool) {
        self.marks.add(self.sites.bit(Feature::Decisive(condition, value)));
    }

    #[inline]
    fn compared_numbers(&mut self, check: &Check, left: &Number, right: &Number) {
        let gap = left.value.subtract(&right.value);
        let order = gap.cmp(&Decimal::new(0, gap.scale()));
        self.order(check, order, matches!(gap.mantissa(), Some(1 | -1)));
        if let Some(distance @ 2..=9) = gap.mantissa().map(i128::saturating_abs) {
            *self.marks.at(self.sites.first_check + check.id) |= 1 << (FIRST_STEPPING_STONE + distance as u32);
        }
        if left.value.is_negative() {
            self.side(check, Side::FarBelowZero, order.is_lt() && left.value.abs() > right.value.abs());
        }
    }

    #[inline]
    fn compared_texts(
        &mut self,
        check: &Check,
        memory: &[u8],
        left: Range<usize>,
        right: Range<usize>,
        order: Ordering,
    ) {
        if order.is_eq() || !self.sites.compares_input(check.id) {
            return self.order(check, order, false);
        }
        let (whole, left, right) = (left.len(), trim_spaces(&memory[left]), trim_spaces(&memory[right]));
        let common = left.iter().zip(right).take_while(|(left, right)| left == right).count();
        let [first, second] = [left, right].map(|text| text.get(common).copied().unwrap_or(b' '));
        let carries = |high: &[u8], low: &[u8]| {
            high.iter().skip(common + 1).all(|&byte| byte == b'0')
                && low.iter().skip(common + 1).all(|&byte| byte == b'9')
        };
        let is_adjacent = left.len() == right.len()
            && first.abs_diff(second) == 1
            && if first > second { carries(left, right) } else { carries(right, left) };
        self.order(check, order, is_adjacent);
        let in_ebcdic = self.sites.ebcdic[usize::from(first)].cmp(&self.sites.ebcdic[usize::from(second)]);
        self.side(check, Side::OtherOrderInEbcdic, in_ebcdic != order && is_ordering(check));
        self.side(check, Side::OtherCase, left.eq_ignore_ascii_case(right));
        self.side(check, Side::OtherSpacing, left.trim_ascii_start() == right.trim_ascii_start());
        self.side(check, Side::Blank, left.is_empty());
        let is_last_only = whole > 1 && left.len() == whole && left.trim_ascii_start().len() == 1;
        self.side(check, Side::Longer, if right.is_empty() { is_last_only } else { common == right.len() });
    }

    fn classified(&mut self, check: &Check, memory: &[u8], bytes: Range<usize>, is_member: bool) {
        let text = &memory[bytes];
        self.side(check, if is_member { Side::Equal } else { Side::Less }, true);
        self.side(check, Side::Blank, trim_spaces(text).is_empty());
        self.side(check, Side::OtherSpacing, trim_spaces(text).contains(&b' '));
        self.side(check, Side::OtherCase, is_member && text.iter().any(u8::is_ascii_lowercase));
        self.side(
            check,
            Side::FarBelowZero,
            matches!(text, [b'-' | b'+', rest @ ..] if rest.iter().all(u8::is_ascii_digit)),
        );
    }

    #[inline]
    fn storing(&mut self, at: usize, number: &Number, precision: NumberFormat) {
        let (kept, lost) = number.value.cut(precision.scale.into());
        let (negative, max) = (number.value.is_negative(), precision.capacity());
        let magnitude = kept.mantissa().map_or(i128::MAX, i128::saturating_abs);
        self.effect(at, Effect::Zero, number.value.is_zero());
        self.effect(at, Effect::Positive, !negative && magnitude > 0);
        self.effect(at, Effect::Negative, negative && magnitude > 0);
        self.effect(
            at,
            Effect::BelowOne,
            magnitude > 0 && crate::data::power_of_ten(precision.scale.into()).is_some_and(|one| magnitude < one),
        );
        self.effect(at, Effect::AllDigitsUsed, magnitude <= max && magnitude.saturating_mul(10) > max);
        self.effect(at, Effect::Largest, !negative && magnitude == max);
        self.effect(at, Effect::FirstTooLarge, !negative && magnitude - 1 == max);
        self.effect(at, if negative { Effect::TooSmall } else { Effect::TooLarge }, magnitude > max);
        self.effect(at, Effect::NegativeToZero, negative && magnitude == 0);
        match lost {
            None => self.effect(at, Effect::Exact, magnitude > 0),
            Some(_) if magnitude > max => {}
            Some(Ordering::Equal) if negative => self.effect(at, Effect::NegativeTie, true),
            Some(_) if negative => self.effect(at, Effect::NegativeLoss, true),
            Some(Ordering::Less) => self.effect(at, Effect::LostBelowHalf, true),
            Some(Ordering::Greater) => self.effect(at, Effect::LostAboveHalf, true),
            Some(Ordering::Equal) => {
                self.effect(at, if magnitude % 2 == 0 { Effect::TieAtEven } else { Effect::TieAtOdd }, true)
            }
        }
        if magnitude > max && !self.overflowed.contains(&at) {
            self.overflowed.push(at);
        }
        if negative || magnitude == 0 || magnitude > max {
            self.notable(at * 3 + if magnitude > max { 2 } else { usize::from(negative) });
        }
    }

    #[inline]
    fn indexing(&mut self, at: usize, index: &Number, entries: usize) {
        let index = index.value.to_integer() as usize;
        let entry = if (1..=LAST_ENTRY as usize).contains(&index) {
            index as u32 - 1
        } else if index == entries {
            LAST_ENTRY
        } else {
            return;
        };
        self.marks.add(self.sites.bit(Feature::Entry(at, entry)));
    }

    fn dividing(&mut self, at: usize, divisor: &Number) {
        self.effect(at, Effect::ZeroDivisor, divisor.value.is_zero());
    }

    #[inline]
    fn moving_text(&mut self, at: usize, text: &[u8], target_length: usize) {
        if self.sites.watches_text[at] {
            let used = trim_spaces(text);
            self.effect(at, Effect::BlankText, used.is_empty());
            self.effect(at, Effect::LeadingSpace, used.starts_with(b" "));
            self.effect(at, Effect::FullText, used.len() >= text.len().min(target_length));
            self.effect(at, Effect::CutText, used.len() > target_length);
            if used.len() > target_length && !self.overflowed.contains(&at) {
                self.overflowed.push(at);
            }
            self.effect(at, Effect::LowerCase, used.iter().any(u8::is_ascii_lowercase));
            self.effect(at, Effect::InnerGap, used.trim_ascii_start().windows(2).any(|pair| pair == b"  "));
        }
    }

    fn noted(&mut self, at: usize, note: Note) {
        let effect = match note {
            Note::RoomLeft(0) => Effect::ExactFit,
            Note::RoomLeft(-1) => Effect::OneTooLong,
            Note::RoomLeft(1) => Effect::OneShort,
            Note::RoomLeft(room) if room < 0 => Effect::CutText,
            Note::RoomLeft(_) => Effect::Positive,
            Note::Count(0) => Effect::NoneCounted,
            Note::Count(1) => Effect::OneCounted,
            Note::Count(count) => {
                // The bits of numbers are free here, and tell the counts apart.
                *self.marks.at(at) |= 1 << count.min(Effect::TieAtOdd as usize);
                Effect::ManyCounted
            }
            Note::EmptyPiece => Effect::EmptyPiece,
            Note::SqlError { has_open_work: false, .. } => tables::ERROR,
            Note::SqlError { has_open_work: true, .. } => tables::ERROR_WITH_OPEN_WORK,
            Note::Null => tables::NULL,
        };
        self.effect(at, effect, true);
    }

    #[inline]
    fn read(&mut self, dataset: usize, _: usize) {
        if self.sites.starts_window[dataset] {
            self.end_window();
        }
    }

    #[inline]
    fn file_status(&mut self, at: usize, status: u8) {
        self.effect(at, status_effect(status), true);
        if self.sites.returns[at] {
            self.end_window();
        }
    }
}
