//! STRING, UNSTRING and INSPECT.

use std::ops::Range;

use super::machine::{Machine, Raised, Step};
use super::{Note, Observer};
use crate::data::{Decimal, Format, NumberFormat};
use crate::program::ir::Value;
use crate::syntax::ast::{Concatenation, Exception, Inspect, InspectMode, InspectRule, Operator, Unstring};

/// An INSPECT rule with its operands located.
struct Scan {
    mode: InspectMode,
    /// Absent for CHARACTERS.
    pattern: Option<Range<usize>>,
    within: Range<usize>,
}

impl<O: Observer> Machine<'_, O> {
    fn find(&self, haystack: Range<usize>, needle: Range<usize>) -> Option<usize> {
        let needle = &self.memory[needle];
        let found = self.memory[haystack.clone()]
            .windows(needle.len().max(1))
            .position(|window| window.first() == needle.first() && window == needle);
        found.map(|offset| haystack.start + offset)
    }

    fn store_in(&mut self, operand: &Option<Value>, value: usize) -> Step {
        operand.as_ref().and_then(Value::place).map_or(Ok(()), |place| self.store_integer(place, value as i64))
    }

    fn add_to(&mut self, operand: &Value, amount: usize) -> Step {
        let sum = self.integer(operand)?.saturating_add(amount as i64);
        operand.place().map_or(Ok(()), |place| self.store_integer(place, sum))
    }

    /// The address at which a POINTER starts; absent, after raising the overflow, if it is outside the field.
    fn pointed_at(&mut self, pointer: &Option<Value>, field: &Range<usize>) -> Step<Option<usize>> {
        let position = pointer.as_ref().map_or(Ok(1), |pointer| self.integer(pointer))?;
        let inside = (1..=field.len() as i64).contains(&position);
        if !inside {
            self.raised = Raised::Phrase(Exception::Overflow);
        }
        Ok(inside.then(|| field.start + position as usize - 1))
    }

    pub fn string(&mut self, string: &Concatenation<Value>) -> Step {
        let target = self.text(&string.target)?;
        let Some(mut next) = self.pointed_at(&string.pointer, &target)? else { return Ok(()) };
        for (part, delimiter) in &string.parts {
            let mut piece = self.text(part)?;
            if let Some(delimiter) = delimiter {
                let delimiter = self.text(delimiter)?;
                piece.end = self.find(piece.clone(), delimiter).unwrap_or(piece.end);
            }
            let room = target.end.saturating_sub(next);
            self.copy(piece.start..piece.start + piece.len().min(room), next.min(target.end));
            next += piece.len();
        }
        self.observer.noted(self.at, Note::RoomLeft(target.end as i64 - next as i64));
        if next > target.end {
            self.raised = Raised::Phrase(Exception::Overflow);
        }
        self.store_in(&string.pointer, next.min(target.end) - target.start + 1)
    }

    pub fn unstring(&mut self, unstring: &Unstring<Value>) -> Step {
        let source = self.text(&unstring.source)?;
        let Some(mut next) = self.pointed_at(&unstring.pointer, &source)? else { return Ok(()) };
        let delimiters =
            unstring.delimiters.iter().map(|(each, all)| Ok((self.text(each)?, *all))).collect::<Step<Vec<_>>>()?;
        if let Some((delimiter, _)) = delimiters.first() {
            self.observer.searching(self.at, &self.memory, next..source.end, delimiter.clone());
        }
        let mut filled = 0;
        for receiver in &unstring.receivers {
            let Some(place) = receiver.target.place().filter(|_| next < source.end) else { break };
            let target = self.locate_target(place)?;
            let found = delimiters
                .iter()
                .filter_map(|(each, all)| Some((self.find(next..source.end, each.clone())?, each.clone(), *all)));
            let (piece, delimiter);
            (piece, delimiter, next) = match found.min_by_key(|(at, ..)| *at) {
                Some((at, each, all)) => {
                    let chunks = self.memory[at..source.end].chunks_exact(each.len());
                    let repeats =
                        if all { chunks.take_while(|chunk| *chunk == &self.memory[each.clone()]).count() } else { 1 };
                    (next..at, at..at + each.len(), at + repeats * each.len())
                }
                None => {
                    let wanted = place.format.number().map_or(target.len(), |format| format.digits.into());
                    let end = if delimiters.is_empty() { source.end.min(next + wanted) } else { source.end };
                    (next..end, end..end, end)
                }
            };
            if piece.is_empty() {
                self.observer.noted(self.at, Note::EmptyPiece);
            }
            self.move_bytes(piece.clone(), &Format::TEXT, target, &place.format)?;
            if let Some(place) = receiver.delimiter.as_ref().and_then(Value::place) {
                let target = self.locate_target(place)?;
                self.copy_padded(delimiter, target, false);
            }
            self.store_in(&receiver.count, piece.len())?;
            filled += 1;
        }
        self.observer.noted(self.at, Note::Count(filled));
        if next < source.end {
            self.raised = Raised::Phrase(Exception::Overflow);
        }
        unstring.tally.as_ref().map(|tally| self.add_to(tally, filled)).transpose()?;
        self.store_in(&unstring.pointer, next - source.start + 1)
    }

    pub fn inspect(&mut self, inspect: &Inspect<Value>) -> Step {
        let view = self.view(&inspect.target)?;
        self.punch_sign(view.bytes.clone(), &view.format);
        self.steps += view.bytes.len() as u64 / 8;
        // The sign of a number is out of the way while its digits are inspected.
        let signed = view
            .format
            .number()
            .filter(|format| format.signed && format.is_zoned() && format.read(&self.memory[view.bytes.clone()]).1);
        let target = signed
            .map_or(view.bytes.clone(), |format| self.scratch(&format.characters(&self.memory[view.bytes.clone()])));
        let matches = self.matches(&inspect.tallying, &target)?;
        for (index, rule) in inspect.tallying.iter().enumerate() {
            let count = matches.iter().filter(|(matched, _)| *matched == index).count();
            self.add_to(&rule.result, count)?;
            if self.observer.shadow().is_some() {
                self.trace_lookup(rule, target.start + count);
            }
        }
        let mut found = matches.len();
        if let [rule @ InspectRule { mode: InspectMode::Converting, .. }] = &inspect.replacing[..] {
            found += self.convert_characters(rule, &target)?;
        } else {
            for (index, bytes) in self.matches(&inspect.replacing, &target)? {
                let new = self.text_of_length(&inspect.replacing[index].result, bytes.len())?;
                self.copy(new.start..new.start + new.len().min(bytes.len()), bytes.start);
                found += 1;
            }
        }
        self.observer.noted(self.at, Note::Count(found));
        if let Some(format) = signed.filter(|_| !inspect.replacing.is_empty()) {
            let digits = NumberFormat::zoned(format.digits, format.scale, false).read(&self.memory[target]).0;
            let negative = format.has_minus(&self.memory[view.bytes.clone()]);
            self.store_number(view.bytes, &view.format, &digits.into(), negative);
        }
        Ok(())
    }

    /// Check digits get a character's value by counting up to it in an alphabet, here until `end`. For a digit, the
    /// shadow then has the count follow the input.
    fn trace_lookup(&mut self, rule: &InspectRule<Value>, end: usize) -> Option<()> {
        let sought = self.locate(rule.before.as_ref()?.place()?).ok().filter(|it| it.len() == 1)?;
        let value = char::from(self.memory[sought.start]).to_digit(10)?;
        self.memory[end.checked_sub(value as usize)?..].starts_with(b"0123456789").then_some(())?;
        let digit = self.number_in(sought, &Format::Number(NumberFormat::zoned(1, 0, false)), false).ok()?;
        let rest = Decimal::from(self.integer(&rule.result).ok()? - i64::from(value));
        let (count, counter) = (self.operate(&rest.into(), Operator::Add, &digit)?, rule.result.place()?);
        let bytes = self.locate(counter).ok()?;
        self.store_number(bytes, &counter.format, &count, false);
        Some(())
    }

    fn scan(&mut self, rule: &InspectRule<Value>, target: &Range<usize>) -> Step<Scan> {
        let mut within = target.clone();
        for is_before in [rule.before_leads, !rule.before_leads] {
            let Some(limit) = (if is_before { &rule.before } else { &rule.after }) else { continue };
            let limit = self.text(limit)?;
            match self.find(within.clone(), limit.clone()) {
                found if is_before => within.end = found.unwrap_or(within.end),
                found => within.start = found.map_or(within.end, |at| at + limit.len()),
            }
        }
        Ok(Scan {
            mode: rule.mode,
            pattern: rule.pattern.as_ref().map(|pattern| self.text(pattern)).transpose()?,
            within,
        })
    }

    /// Each match with the index of its rule. As in GnuCOBOL, each rule in turn takes the bytes that are still free.
    fn matches(&mut self, rules: &[InspectRule<Value>], target: &Range<usize>) -> Step<Vec<(usize, Range<usize>)>> {
        let mut matches = Vec::new();
        let mut taken = vec![false; if rules.is_empty() { 0 } else { target.len() }];
        for (index, rule) in rules.iter().enumerate() {
            let Scan { mode, pattern, mut within } = self.scan(rule, target)?;
            if let (InspectMode::All, Some(pattern)) = (mode, pattern.clone()) {
                self.observer.searching(self.at, &self.memory, within.clone(), pattern);
            }
            let length = pattern.as_ref().map_or(1, |pattern| pattern.len().max(1));
            while within.len() >= length {
                let start = if mode == InspectMode::Trailing { within.end - length } else { within.start };
                let free = &mut taken[start - target.start..][..length];
                let is_match = !free.contains(&true)
                    && pattern
                        .as_ref()
                        .is_none_or(|pattern| self.memory[start..start + length] == self.memory[pattern.clone()]);
                if is_match {
                    free.fill(true);
                    matches.push((index, start..start + length));
                }
                match (mode, is_match) {
                    (InspectMode::First, true) | (InspectMode::Leading | InspectMode::Trailing, false) => break,
                    (InspectMode::Trailing, true) => within.end -= length,
                    (_, true) => within.start += length,
                    (_, false) => within.start += 1,
                }
            }
        }
        Ok(matches)
    }

    /// The shadow stays as it is, so that a converted character is still traced to its input.
    fn convert_characters(&mut self, rule: &InspectRule<Value>, target: &Range<usize>) -> Step<usize> {
        let Scan { pattern: Some(from), within, .. } = self.scan(rule, target)? else { return Ok(0) };
        let to = self.text_of_length(&rule.result, from.len())?;
        let mut converted = 0;
        for at in within {
            if let Some(index) =
                memchr::memchr(self.memory[at], &self.memory[from.clone()]).filter(|&index| index < to.len())
            {
                self.memory[at] = self.memory[to.start + index];
                converted += 1;
            }
        }
        Ok(converted)
    }
}
