//! MOVE, INITIALIZE and DISPLAY.

use std::ops::Range;

use smallvec::SmallVec;

use super::Observer;
use super::machine::{Machine, Step};
use crate::data::{Format, NumberEncoding, NumberFormat, Transfer, convert, fill};
use crate::program::ir::{Place, Value};
use crate::syntax::ast::SignClause;

impl<O: Observer> Machine<'_, O> {
    pub fn move_value(&mut self, source: &Value, target: &Place) -> Step {
        match source {
            Value::Constant(constant) => {
                let bytes = self.locate_target(target)?;
                let out = &mut self.memory[bytes.clone()];
                match (&constant.format, &constant.number, &target.format) {
                    (_, Some(number), Format::Number(format)) => format.encode(number, out),
                    (Some(format), ..) => convert(&constant.bytes, format, out, &target.format),
                    (None, ..) => fill(&constant.bytes, out, &target.format),
                }
                self.forget(bytes);
            }
            Value::Place(place) => {
                let (from, to) = (self.locate(place)?, self.locate_target(target)?);
                self.move_bytes(from, &place.format, to, &target.format)?;
            }
            _ if source.is_numeric() && target.format.precision().is_some() => {
                let (number, bytes) = (self.number(source)?, self.locate_target(target)?);
                target
                    .format
                    .precision()
                    .into_iter()
                    .for_each(|precision| self.observer.storing(self.at, &number, precision));
                self.store_number(bytes, &target.format, &number, false);
            }
            _ => {
                let (view, to) = (self.view(source)?, self.locate_target(target)?);
                self.move_bytes(view.bytes, &view.format, to, &target.format)?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn move_bytes(&mut self, from: Range<usize>, source: &Format, to: Range<usize>, target: &Format) -> Step {
        let transfer = Transfer::between(source, target);
        let number = (transfer == Transfer::Value || source.number().is_some())
            .then(|| self.number_in(from.clone(), source, true));
        match (transfer, number.transpose()?) {
            (Transfer::Value, Some(number)) => {
                target.precision().into_iter().for_each(|precision| self.observer.storing(self.at, &number, precision));
                if source == target && source.number().is_some() {
                    self.copy(from, to.start);
                } else {
                    let negative_zero = number.value.is_zero()
                        && source.number().is_some_and(|format| format.has_minus(&self.memory[from]));
                    self.store_number(to, target, &number, negative_zero);
                }
            }
            (Transfer::Bytes { align_right }, _) => {
                self.observer.moving_text(self.at, &self.memory[from.clone()], to.len());
                self.copy_padded(from, to, align_right);
            }
            _ => {
                let original = SmallVec::<[u8; 64]>::from_slice(&self.memory[from]);
                convert(&original, source, &mut self.memory[to.clone()], target);
                self.forget(to);
            }
        }
        Ok(())
    }

    #[inline]
    pub fn copy_padded(&mut self, from: Range<usize>, to: Range<usize>, align_right: bool) {
        let (skipped, indent, length) = Transfer::overlap(align_right, from.len(), to.len());
        self.copy(from.start + skipped..from.start + skipped + length, to.start + indent);
        if length < to.len() {
            let padding = if align_right { to.start..to.start + indent } else { to.start + length..to.end };
            self.memory[padding.clone()].fill(b' ');
            self.forget(padding);
        }
    }

    pub fn initialize(&mut self, target: &Place, image: &[u8], runs: &[Range<usize>]) -> Step {
        let bytes = self.locate_target(target)?;
        self.steps += runs.len() as u64 / 8;
        for run in runs.iter().filter(|run| run.start < bytes.len()) {
            let run = run.start..run.end.min(bytes.len());
            let stored = bytes.start + run.start..bytes.start + run.end;
            self.memory[stored.clone()].copy_from_slice(&image[run]);
            self.forget(stored);
        }
        Ok(())
    }

    pub fn display(&mut self, values: &[Value], newline: bool) -> Step {
        for value in values {
            if let Some(constant) = value.constant().filter(|constant| constant.number.is_none()) {
                self.stdout.extend_from_slice(&constant.bytes);
                continue;
            }
            let view = self.view(value)?;
            let bytes = &self.memory[view.bytes];
            match view.format {
                Format::Number(format) if format.is_floating() => {
                    self.stdout.extend(format.read(bytes).0.to_string().bytes())
                }
                Format::Number(format) if format.signed || !format.is_zoned() => {
                    let shown = displayed(format);
                    let start = self.stdout.len();
                    self.stdout.resize(start + shown.length(), 0);
                    shown.encode_signed(&format.read(bytes).0, format.has_minus(bytes), &mut self.stdout[start..]);
                }
                _ => self.stdout.extend_from_slice(bytes),
            }
        }
        self.stdout.extend(newline.then_some(b'\n'));
        Ok(())
    }
}

/// DISPLAY shows digits with a separate sign and no decimal point.
fn displayed(format: NumberFormat) -> NumberFormat {
    let digits = match (format.encoding, format.length()) {
        (NumberEncoding::NativeBinary, 2) => 5,
        (NumberEncoding::NativeBinary, 4) => 10,
        (NumberEncoding::NativeBinary, _) => 20,
        _ => format.digits,
    };
    let leading = !matches!(format.encoding, NumberEncoding::Zoned(SignClause { leading: false, .. }));
    NumberFormat { digits, encoding: NumberEncoding::Zoned(SignClause { leading, separate: true }), ..format }
}
