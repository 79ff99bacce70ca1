//! What is left out when one file is compared. By default, nothing is.

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::blocked::blocked;
use crate::config::FileConfig;
use crate::data::{Codec, Decimal, Field, ItemId, Schema};
use crate::encoding::Encoding;

#[derive(Debug, Clone, Default)]
pub struct Rules {
    /// Each thing that is left out, as a sentence for the report.
    pub notes: Vec<String>,
    /// Of text in the records.
    pub(super) encoding: Encoding,
    pub skip: bool,
    pub(super) any_order: bool,
    /// Whether trailing spaces, and so the length of a record, mean nothing.
    pub(super) is_padded: bool,
    /// Whether the Java has it in a table, which cannot be absent.
    pub is_table: bool,
    /// Whether one side has only the fields that have a name.
    named_only: bool,
    ignored: FxHashSet<(ItemId, usize)>,
    by_value: FxHashSet<(ItemId, usize)>,
    tolerances: FxHashMap<(ItemId, usize), Decimal>,
}

impl Rules {
    /// `codecs` read the sides that are converted. `is_padded` holds besides what they need.
    pub fn new(
        schema: &Schema,
        config: &FileConfig,
        codecs: &[&Codec],
        encoding: Encoding,
        is_padded: bool,
    ) -> Result<Self> {
        let has_only_value = |field: &&Field| codecs.iter().any(|codec| codec.has_only_value(field));
        let mut rules = Self {
            encoding,
            skip: config.skip,
            any_order: config.any_order,
            is_table: config.table.is_some(),
            is_padded: is_padded || codecs.iter().any(|codec| codec.is_padded()),
            named_only: codecs.iter().any(|codec| codec.format.has_cells()),
            by_value: schema.all_fields().filter(has_only_value).map(Field::id).collect(),
            ..Self::default()
        };
        if rules.skip {
            return Ok(Self { notes: vec!["It is not compared.".into()], ..rules });
        }
        for name in &config.ignore {
            // A name can be that of a column which only the other side has.
            if schema.has(name) || !rules.named_only {
                rules.ignored.extend(schema.named(name)?.into_iter().map(Field::id));
            }
            rules.notes.push(format!("{name} is ignored."));
        }
        for (name, &amount) in &config.tolerance {
            let mut fields = schema.named(name)?;
            fields.retain(|field| field.format.precision().is_some());
            if fields.is_empty() || !(0.0..f64::INFINITY).contains(&amount) {
                let next_step = "Give a numeric field and an amount that is not negative.";
                return Err(blocked(format!("{name} cannot have a tolerance of {amount}."), next_step));
            }
            rules.tolerances.extend(fields.iter().map(|field| (field.id(), Decimal::from_f64(amount))));
            rules.notes.push(format!("{name} may differ by {amount}."));
        }
        if rules.normalizes() && !schema.all_fields().any(|field| rules.compares(field)) {
            return Err(blocked("No field is left to compare.", "Ignore fewer fields, or give the fields names."));
        }
        let consequences = [
            (rules.any_order, "The order of the records is not compared."),
            (rules.is_padded && !rules.named_only, "Line ends and trailing spaces are not compared."),
            (rules.named_only, "Only named fields are compared, and text without its padding."),
            (!rules.by_value.is_empty(), "Converted numbers are compared by value."),
        ];
        rules.notes.extend(consequences.iter().filter(|(holds, _)| *holds).map(|(_, note)| note.to_string()));
        Ok(rules)
    }

    pub(super) fn compares(&self, field: &Field) -> bool {
        !(self.ignored.contains(&field.id()) || self.named_only && field.is_filler())
    }

    pub(super) fn tolerance(&self, field: &Field) -> Option<&Decimal> {
        self.tolerances.get(&field.id())
    }

    pub(super) fn has_tolerance(&self) -> bool {
        !self.tolerances.is_empty()
    }

    pub(super) fn normalizes(&self) -> bool {
        self.named_only || !self.ignored.is_empty() || !self.by_value.is_empty()
    }

    /// Blanks what is not compared, and gives each value one spelling, so that equal records have equal bytes.
    pub(super) fn normalize(&self, fields: &[&Field], record: &mut [u8]) {
        let (length, mut covered) = (record.len(), 0);
        for field in fields.iter().filter(|field| field.offset < length) {
            if self.named_only {
                record[covered.min(field.offset)..field.offset].fill(b' ');
            }
            covered = length.min(field.range().end);
            let bytes = &mut record[field.offset..covered];
            if !self.compares(field) {
                bytes.fill(b' ');
            } else if self.by_value.contains(&field.id())
                && let Some(number) = field.format.number().filter(|number| number.signed)
                && let Some(value) = number.decode(bytes).filter(|value| number.holds(value))
            {
                number.encode(&value, bytes);
            }
        }
        if self.named_only {
            record[covered..].fill(b' ');
        }
    }
}
