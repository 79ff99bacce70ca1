//! Two scenarios as one, with new keys where the records of the one would meet those of the other.

use std::collections::BTreeSet;

use super::domain::{Domain, Input, KeyField};
use super::reshape::copy_key;
use crate::data::{Field, trim_spaces};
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

    /// The first part, with the records of all in these datasets. With `in_order`, each has its own keys, and they ascend.
    pub fn continued<'s>(
        &self,
        parts: impl Iterator<Item = &'s Scenario>,
        datasets: &[usize],
        in_order: bool,
    ) -> Scenario {
        let is_joined = |input: &&Input| datasets.contains(&input.index) && !input.is_single();
        let is_free = |member @ (input, key): &Member| {
            is_joined(input) && !is_code(member) && !input.field_at(key).is_some_and(Field::is_filler)
        };
        let inputs: Vec<_> = self.inputs.iter().filter(is_joined).collect();
        let leading = inputs.iter().filter(|_| in_order).filter_map(|&input| {
            Some((input, input.keys.iter().find(|key| self.members(key.family).iter().all(is_free))?))
        });
        let leading: Vec<_> = leading.collect();
        let families: BTreeSet<_> = leading.iter().map(|(_, key)| key.family).collect();
        let append = |mut all: Scenario, mut next: Scenario| {
            families.iter().for_each(|&family| rekey_after(&self.members(family), &all, &mut next));
            append(&mut all, next, inputs.iter().copied());
            all
        };
        let mut all = parts.cloned().reduce(append).unwrap_or_default();
        // A code may be the start of the key.
        for (input, key) in leading {
            let (records, whole) = (all.inputs.get_mut(input.channel()), input.keys[0].range.start..key.range.end);
            let is_one_key = whole.clone().all(|offset| input.keys.iter().any(|key| key.range.contains(&offset)));
            for records in records.into_iter().filter(|_| is_one_key && whole != key.range) {
                records.sort_by(|one, other| one.get(whole.clone()).cmp(&other.get(whole.clone())));
            }
        }
        all
    }

    /// The records of the datasets that are no streams.
    pub fn settings<'s>(&self, scenario: &'s Scenario, streams: &[usize]) -> Vec<&'s [Record]> {
        let others = self.inputs.iter().filter(|input| !streams.contains(&input.index));
        others.map(|input| scenario.records(input.channel())).collect()
    }

    fn members(&self, family: usize) -> Vec<Member<'_>> {
        let all = self.inputs.iter().flat_map(|input| input.keys.iter().map(move |key| (input, key)));
        all.filter(|(_, key)| key.family == family).collect()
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
        for members in families.collect::<BTreeSet<_>>().into_iter().map(|family| self.members(family)) {
            if !members.iter().any(is_code) {
                rekey(&members, first, &mut second);
            }
        }
        append(&mut joined, second, self.inputs.iter().filter(|input| !input.is_single()));
        joined
    }
}

fn is_code((input, key): &Member) -> bool {
    input.fields.iter().any(|field| field.overlaps(&key.range) && input.profile(field).codes.len() > 1)
}

fn append<'a>(first: &mut Scenario, mut second: Scenario, inputs: impl Iterator<Item = &'a Input<'a>>) {
    for (channel, records) in inputs.filter_map(|input| second.inputs.remove_entry(input.channel())) {
        first.inputs.entry(channel).or_default().extend(records);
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
