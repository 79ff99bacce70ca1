//! Two scenarios as one, with new keys where the records of the one would meet those of the other.

use std::collections::BTreeSet;

use super::domain::{Domain, Input, KeyField};
use super::reshape::copy_key;
use crate::data::trim_spaces;
use crate::scenario::{Record, Scenario};

/// A key of one input.
type Member<'a> = (&'a Input<'a>, &'a KeyField);

impl Domain<'_> {
    /// The records of one scenario after those of another. With `in_order`, the later keys are made to follow the earlier.
    pub fn joined(&self, first: &Scenario, second: &Scenario, in_order: bool) -> Scenario {
        self.joined_with(first, second, if in_order { usize::MAX } else { 0 }, rekey_after)
    }

    /// The same with as few new keys as keep the two apart, so that periods and limits in the others stay.
    pub fn joined_apart(&self, first: &Scenario, second: &Scenario) -> Scenario {
        self.joined_with(first, second, 1, if self.program.sql.database.is_some() { rekey_aside } else { rekey_after })
    }

    /// `rekey` gets the family of each of so many keys of each input, unless it is one of codes.
    fn joined_with(
        &self,
        first: &Scenario,
        second: &Scenario,
        keys: usize,
        rekey: fn(&[Member], &Scenario, &mut Scenario),
    ) -> Scenario {
        let (mut joined, mut second) = (first.clone(), second.clone());
        let families = self.inputs.iter().flat_map(|input| input.keys.iter().take(keys)).map(|key| key.family);
        for family in families.collect::<BTreeSet<_>>() {
            let all = self.inputs.iter().flat_map(|input| input.keys.iter().map(move |key| (input, key)));
            let members: Vec<_> = all.filter(|(_, key)| key.family == family).collect();
            let is_code = |(input, key): &Member| {
                input.fields.iter().any(|field| field.overlaps(&key.range) && input.profile(field).codes.len() > 1)
            };
            if !members.iter().any(is_code) {
                rekey(&members, first, &mut second);
            }
        }
        for input in self.inputs.iter().filter(|input| !input.is_single()) {
            if let Some(records) = second.inputs.remove(input.channel()) {
                joined.inputs.entry(input.channel().clone()).or_default().extend(records);
            }
        }
        joined
    }
}

fn holders<'a>(
    members: &'a [Member<'a>],
    scenario: &'a Scenario,
) -> impl Iterator<Item = (&'a Input<'a>, &'a KeyField, &'a Record)> {
    members.iter().flat_map(|&(input, key)| scenario.records(input.channel()).iter().map(move |it| (input, key, it)))
}

/// Gives `second` keys above those of `first`. Equal keys stay equal, and their order stays.
fn rekey_after(members: &[Member], first: &Scenario, second: &mut Scenario) {
    let Some(top) = holders(members, first).max_by_key(|(_, key, record)| record.get(key.range.clone())) else {
        return;
    };
    let values = holders(members, second).filter_map(|(_, key, record)| record.get(key.range.clone()));
    let values = Vec::from_iter(values.map(<[u8]>::to_vec).collect::<BTreeSet<_>>());
    for &(input, key) in members {
        for record in second.inputs.get_mut(input.channel()).into_iter().flatten() {
            if let Some(Ok(rank)) = record.get(key.range.clone()).map(|own| values.binary_search_by_key(&own, |it| it))
            {
                copy_key(top, input, key, record);
                input.advance(record, &key.range, rank as i64 + 1);
            }
        }
    }
}

/// Moves each key of `second` that `first` has too to a free one nearby, which the check constraints are likely to allow.
fn rekey_aside(members: &[Member], first: &Scenario, second: &mut Scenario) {
    const FARTHEST: i64 = 200;
    let value = |input: &Input, key: &KeyField, record: &Record| {
        let bytes = record.get(key.range.clone()).unwrap_or_default();
        let number = input.field_at(key).and_then(|field| field.format.value(bytes)?.mantissa());
        number.ok_or_else(|| trim_spaces(bytes).to_vec())
    };
    let values = |scenario| holders(members, scenario).map(|(input, key, record)| value(input, key, record));
    let bounds = members.iter().filter_map(|(input, key)| input.profile(input.field_at(key)?).bounds);
    let mut met: BTreeSet<_> = values(first).collect();
    let original = second.clone();
    let mut used: BTreeSet<_> = values(&original).chain(met.clone()).collect();
    for (input, key, record) in holders(members, &original) {
        let Some(old) = met.take(&value(input, key, record)) else { continue };
        let is_free = |&steps: &i64| {
            let mut moved = record.clone();
            input.advance(&mut moved, &key.range, steps);
            let new = value(input, key, &moved);
            new.iter().all(|new| bounds.clone().all(|(low, high)| (low..=high).contains(new))) && used.insert(new)
        };
        let Some(steps) = (1..FARTHEST).chain((-FARTHEST..0).rev()).find(is_free) else { continue };
        for &(input, key) in members {
            let records = second.inputs.get_mut(input.channel()).into_iter().flatten();
            records.filter(|it| value(input, key, it) == old).for_each(|it| input.advance(it, &key.range, steps));
        }
    }
}
