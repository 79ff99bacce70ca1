//! Writing sequential files, with ADVANCING and LINAGE.

use std::ops::Range;

use super::{OK, Status};
use crate::data::trim_spaces;
use crate::model::Observer;
use crate::model::machine::{Halt, Machine, Raised, Step};
use crate::program::ir::Value;
use crate::program::{FileId, Linage};
use crate::syntax::ast::{Advancing, Exception, Organization};

/// No report skips more lines than this; a count beyond it is taken as a run that does not end.
const MAX_LINES_SKIPPED: i64 = 100_000;

/// The LINAGE values as they were when the page began.
#[derive(Clone, Copy, Default)]
pub struct Page {
    lines: i64,
    footing: i64,
    top: i64,
    bottom: i64,
}

impl<O: Observer> Machine<'_, O> {
    pub(super) fn write_sequential(
        &mut self,
        id: FileId,
        bytes: Range<usize>,
        advancing: Option<&Advancing<Value>>,
    ) -> Step<Status> {
        let file = self.file(id);
        if file.dataset.is_none() {
            let record = self.stored(bytes);
            self.files.store(id).records.push(record);
            return Ok(OK);
        }
        if self.observer.shadow().is_some() {
            let source = self.source_of(bytes.clone());
            self.files.store(id).appended_sources.push(source);
        }
        let is_lines = file.organization() == Organization::LineSequential || file.linage.is_some();
        let is_print = !is_lines && self.files.format(id) == crate::data::RecordFormat::Lines;
        if advancing.is_none() && file.linage.is_none() && !is_print {
            let format = self.files.format(id);
            self.files.handles[id].needs_newline = false;
            format.append(&self.memory[bytes], &mut self.files.store(id).appended);
            return Ok(OK);
        }
        if std::mem::take(&mut self.files.handles[id].needs_top_margin) {
            self.newlines(id, self.files.handles[id].page.top)?;
        }
        let one_line = Advancing { before: true, lines: Some(Value::integer(1)) };
        let advancing = advancing.or(is_lines.then_some(&one_line));
        advancing.filter(|advancing| !advancing.before).map(|advancing| self.advance(id, advancing)).transpose()?;
        let record = &self.memory[bytes];
        let out = &mut self.files.store(id).appended;
        out.extend_from_slice(if is_lines { trim_spaces(record) } else { record });
        out.extend(file.linage.is_some().then_some(b'\n'));
        advancing.filter(|advancing| advancing.before).map(|advancing| self.advance(id, advancing)).transpose()?;
        if let Some(advancing) = advancing.filter(|_| file.linage.is_none()) {
            self.files.handles[id].needs_newline = !advancing.before;
        }
        Ok(OK)
    }

    pub(super) fn begin_page(&mut self, file: FileId, linage: &Linage) -> Step {
        let [footing, top, bottom] = [&linage.footing, &linage.top, &linage.bottom]
            .map(|lines| lines.as_ref().map_or(Ok(0), |lines| self.integer(lines)));
        self.files.handles[file].page =
            Page { lines: self.integer(&linage.lines)?, footing: footing?, top: top?, bottom: bottom? };
        self.store_integer(&linage.counter, 1)
    }

    fn newlines(&mut self, file: FileId, count: i64) -> Step {
        if count > MAX_LINES_SKIPPED {
            return Err(Box::new(Halt::Stuck(crate::model::Stuck::OutOfSteps)));
        }
        self.files.store(file).appended.extend(std::iter::repeat_n(b'\n', count.max(0) as usize));
        Ok(())
    }

    fn advance(&mut self, id: FileId, advancing: &Advancing<Value>) -> Step {
        let lines = advancing.lines.as_ref().map(|lines| self.integer(lines)).transpose()?;
        let Some(linage) = &self.file(id).linage else {
            return match lines {
                None | Some(0) => {
                    self.files.store(id).appended.push(if lines.is_none() { b'\x0C' } else { b'\r' });
                    Ok(())
                }
                Some(lines) => self.newlines(id, lines),
            };
        };
        let (line, page) = (self.read_number(&linage.counter, true)?.value.to_integer(), self.files.handles[id].page);
        let reached = lines.map(|lines| line.saturating_add(lines));
        if reached.is_some_and(|reached| reached > page.lines || page.footing > 0 && reached >= page.footing) {
            self.raised = Raised::Phrase(Exception::EndOfPage);
        }
        if let Some(reached) = reached.filter(|&reached| reached <= page.lines) {
            self.newlines(id, reached - line - 1)?;
            return self.store_integer(&linage.counter, reached);
        }
        self.begin_page(id, linage)?;
        [page.lines - line, page.bottom, self.files.handles[id].page.top]
            .into_iter()
            .try_for_each(|count| self.newlines(id, count))
    }
}
