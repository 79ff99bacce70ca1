//! Whether the suite gives every used input field a value, and uses every 88-level value of an input field.

use super::domain::{Domain, Input, constant_in};
use super::pool::Tier;
use super::search::Search;
use crate::data::{Field, trim_spaces};
use crate::program::Allowed;
use crate::program::ir::Value;
use crate::scenario::Scenario;

/// A value that some record should hold; any that is not blank when `value` is absent.
pub struct FieldNeed<'p> {
    input: usize,
    pub field: &'p Field,
    /// The 88-level name and the bytes.
    pub value: Option<(&'p str, Vec<u8>)>,
}

impl<'p> Domain<'p> {
    pub fn field_needs(&self) -> Vec<FieldNeed<'p>> {
        let mut needs = Vec::new();
        for (index, input) in self.inputs.iter().enumerate() {
            let mut items = rustc_hash::FxHashSet::default();
            for &field in input
                .fields
                .iter()
                .filter(|field| items.insert(field.item) && *input.channel() != crate::scenario::Channel::Clock)
            {
                let is_blank = |value: &Vec<u8>| trim_spaces(value).is_empty();
                let stays_blank = matches!(input.allowed(field), Some(Allowed::OneOf(all)) if all.iter().all(is_blank));
                let is_used = input.profile(field).is_used && !stays_blank;
                needs.extend(is_used.then_some(FieldNeed { input: index, field, value: None }));
                for condition in &self.program.tree[field.item].conditions {
                    let literals = condition
                        .values
                        .iter()
                        .flat_map(|(low, high)| [low].into_iter().chain(high))
                        .map(Value::literal);
                    let values = literals
                        .filter_map(|literal| Some(constant_in(literal.constant()?, &field.format, field.length)));
                    let is_regular = |bytes: &Vec<u8>| {
                        field.format.value(bytes).is_some()
                            || field.format.precision().is_none()
                                && bytes.iter().all(|byte| (b' '..=b'~').contains(byte))
                    };
                    needs.extend(
                        values.filter(is_regular).filter(|bytes| input.allows(field, bytes)).map(|bytes| FieldNeed {
                            input: index,
                            field,
                            value: Some((&condition.name, bytes)),
                        }),
                    );
                }
            }
        }
        needs
    }

    pub fn satisfies(&self, scenario: &Scenario, need: &FieldNeed) -> bool {
        let input: &Input = &self.inputs[need.input];
        let occurrences = || input.fields.iter().filter(|field| field.item == need.field.item);
        scenario.records(input.channel()).iter().any(|record| {
            let holds = |bytes: &[u8]| {
                need.value
                    .as_ref()
                    .map_or(!trim_spaces(bytes).is_empty(), |(_, value)| trim_spaces(value) == trim_spaces(bytes))
            };
            occurrences().any(|field| holds(field.bytes(record)))
        })
    }
}

impl Search<'_> {
    /// Adds entries for the field values that the chosen ones lack.
    pub fn supply_field_values(&mut self, chosen: &mut Vec<usize>) {
        const TRIES: usize = 12;
        let Self { lab, pool, random, .. } = self;
        for need in lab.domain.field_needs() {
            if chosen.iter().any(|&index| lab.domain.satisfies(&pool.entries[index].trial.scenario, &need)) {
                continue;
            }
            let input = &lab.domain.inputs[need.input];
            let with_value = |scenario: &Scenario| {
                let mut scenario = scenario.clone();
                let has_field = |record: &&mut Vec<u8>| {
                    input.dataset.layout.fields_of(record).iter().any(|field| field.range() == need.field.range())
                };
                let record = scenario.inputs.get_mut(input.channel())?.iter_mut().find(has_field)?;
                *record = input.padded(record);
                match &need.value {
                    Some((_, bytes)) => record[need.field.range()].copy_from_slice(bytes),
                    None => input.set_ordinary(record, need.field, random),
                }
                Some(scenario)
            };
            let bases =
                pool.entries.iter().filter(|entry| entry.tier == Tier::Regular).map(|entry| &entry.trial.scenario);
            let mut tries =
                bases.filter_map(with_value).take(TRIES).filter_map(|scenario| lab.regular(scenario, &mut 0));
            if let Some(trial) = tries.find(|trial| lab.domain.satisfies(&trial.scenario, &need)) {
                chosen.push(pool.add(trial, Tier::Regular, false));
            }
        }
    }
}
