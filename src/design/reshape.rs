//! The first scenarios, and random changes to fields and to the shape of files.

use rand::Rng;
use rand::seq::{IndexedRandom, IteratorRandom, SliceRandom};

use super::Random;
use super::domain::{Domain, Input, KeyField, set_number};
use super::values::{set_date, step, with_digits};
use crate::data::{Decimal, Field, Format, convert};
use crate::model::{calendar_date, day_number};
use crate::program::Origin;
use crate::scenario::{Channel, Record, Scenario};

/// Keeps scenarios that are made at random quick to run and to read.
const MAX_RANDOM_RECORDS: usize = 60;

impl Domain<'_> {
    /// So many ordinary records in each file. Their keys ascend, and match from file to file.
    pub fn ordinary(&self, count: usize, random: &mut Random) -> Scenario {
        let mut first_of_family: Vec<(&Input, &KeyField, Record)> = Vec::new();
        let mut scenario = Scenario::default();
        for input in &self.inputs {
            let mut first = input.fresh(random);
            for key in &input.keys {
                match first_of_family.iter().find(|(_, known, _)| known.family == key.family) {
                    Some((from, known, record)) => copy_key((from, known, record), input, key, &mut first),
                    None => first_of_family.push((input, key, first.clone())),
                }
            }
            let record = |index: usize| {
                let mut record = if index == 0 { first.clone() } else { input.fresh(random) };
                input.keys.iter().for_each(|key| copy_key((input, key, &first), input, key, &mut record));
                input.advance_keys(&mut record, index as i64);
                record
            };
            scenario
                .inputs
                .insert(input.channel().clone(), (0..if input.is_single() { 1 } else { count }).map(record).collect());
        }
        scenario
    }

    /// One to four random changes. `other` is a second scenario to take records from.
    pub fn vary(&self, scenario: &Scenario, other: &Scenario, random: &mut Random) -> Scenario {
        let mut varied = scenario.clone();
        for _ in 0..[1, 1, 1, 2, 2, 4][random.random_range(0..6)] {
            let Some(input) = self.inputs.choose(random) else { break };
            match random.random_range(0..20) {
                0..=8 => self.change_field(&mut varied, input, random),
                9 | 10 => self.share_key(&mut varied, input, random),
                13 | 14 if input.is_single() || random.random_ratio(1, 4) => {
                    varied.inputs.insert(input.channel().clone(), other.records(input.channel()).to_vec());
                }
                _ if input.is_single() => self.change_field(&mut varied, input, random),
                11 | 12 if varied.record_count() + other.record_count() <= MAX_RANDOM_RECORDS => {
                    varied = self.joined(&varied, other, random.random());
                }
                15 if self.inputs.len() > 1 && varied.record_count() < MAX_RANDOM_RECORDS => {
                    self.add_partner(&mut varied, input, random)
                }
                _ => self.change_shape(&mut varied, other, input, random),
            }
        }
        varied
    }

    /// One to three changes that give a run more to get wrong. `other` is a second scenario to take records from.
    pub fn enriched(&self, scenario: &Scenario, other: &Scenario, random: &mut Random) -> Scenario {
        (0..random.random_range(1..=3)).fold(scenario.clone(), |scenario, _| {
            let changed = match random.random_range(0..10) {
                0..=3 if self.program.sql.database.is_some() => self.with_any_rivals(&scenario, random),
                0 | 1 | 4 => self.grafted(&scenario, other, random),
                2 => Some(self.joined(other, &scenario, random.random())),
                5 | 6 => self.with_awkward_dates(&scenario, random),
                7 if random.random() => self.with_short_key(&scenario, random),
                7 => self.with_other_key(&scenario, random, |input, key, field, random| {
                    input.set_awkward(key, field, random)
                }),
                _ => None,
            };
            changed.unwrap_or_else(|| self.vary(&scenario, other, random))
        })
    }

    /// One date goes to a day that a shorter month lacks, or to one before a leap day. Mostly all others move with it.
    pub fn with_awkward_dates(&self, scenario: &Scenario, random: &mut Random) -> Option<Scenario> {
        const DAYS: [i64; 8] = [20240229, 20240131, 20240831, 20231231, 20230130, 20250331, 20230531, 20240301];
        let mut dates = Vec::new();
        for input in self.inputs.iter().filter(|input| *input.channel() != Channel::Clock) {
            for (index, record) in scenario.records(input.channel()).iter().enumerate() {
                dates.extend(input.dates(record).into_iter().map(|(field, day)| (input.channel(), index, field, day)));
            }
        }
        dates.shuffle(random);
        let (days, mut changed) = (day_number(*DAYS.choose(random)?)? - dates.first()?.3, scenario.clone());
        dates.truncate(if random.random_ratio(1, 4) { 1 } else { dates.len() });
        for (channel, index, field, day) in dates {
            set_date(&mut changed.inputs.get_mut(channel)?[index], field, calendar_date(day + days)?);
        }
        Some(changed)
    }

    /// About a quarter of the numbers that are no keys and no codes get ordinary values of any size.
    pub fn with_other_amounts(&self, scenario: &Scenario, random: &mut Random) -> Scenario {
        let mut changed = scenario.clone();
        for input in self.inputs.iter().filter(|input| !input.is_single()) {
            for record in changed.inputs.get_mut(input.channel()).into_iter().flatten() {
                for field in input.dataset.layout.fields_of(record) {
                    let is_key = input.keys.iter().any(|key| field.overlaps(&key.range));
                    if field.format.precision().is_some() && !is_key && random.random_ratio(1, 4) {
                        input.set_amount(record, field, random);
                    }
                }
            }
        }
        changed
    }

    /// One of the wider amounts is large in all records, so that the last decimal of a factor shows in a product.
    pub fn with_large_amount(&self, scenario: &Scenario, random: &mut Random) -> Option<Scenario> {
        let amounts = self.inputs.iter().flat_map(|input| {
            let used = input.fields.iter().filter(|field| input.profile(field).is_used);
            used.filter_map(move |&field| Some((input, field, field.format.precision()?)))
        });
        let amounts: Vec<_> = amounts.filter(|(input, field, _)| input.is_amount(field)).collect();
        let &(input, field, precision) = amounts.choose_weighted(random, |it| u32::from(it.2.digits).pow(3)).ok()?;
        let (mut changed, digits) = (scenario.clone(), i32::from(precision.digits) - random.random_range(0..3));
        for record in changed.inputs.get_mut(input.channel())?.iter_mut().filter(|it| input.has_field(it, field)) {
            set_number(record, field, &Decimal::new(with_digits(digits, random), precision.scale.into()));
        }
        Some(changed)
    }

    /// A record that is steered as one of another type is of none. This gives it the missing fields of the nearest.
    pub fn of_one_type(&self, scenario: &Scenario, random: &mut Random) -> Option<Scenario> {
        let mut mended = None;
        for input in self.inputs.iter().filter(|input| input.has_alternatives) {
            for (index, record) in scenario.records(input.channel()).iter().enumerate() {
                for field in input.irregular_fields(record) {
                    let records = mended.get_or_insert_with(|| scenario.clone()).inputs.get_mut(input.channel())?;
                    input.set_ordinary(&mut records[index], field, random);
                }
            }
        }
        mended
    }

    /// One text key gets shorter.
    pub fn with_short_key(&self, scenario: &Scenario, random: &mut Random) -> Option<Scenario> {
        self.with_other_key(scenario, random, |input, record, field, random| {
            let is_date = input.dates(record).iter().any(|(date, _)| date.offset == field.offset);
            if matches!(field.format, Format::Text { .. }) && field.length > 1 && !is_date {
                record[field.range()][random.random_range(1..field.length)..].fill(b' ');
            }
        })
    }

    /// One key is changed in all the records that have it.
    fn with_other_key(
        &self,
        scenario: &Scenario,
        random: &mut Random,
        change: impl Fn(&Input, &mut Record, &Field, &mut Random),
    ) -> Option<Scenario> {
        let input = self.inputs.choose(random)?;
        let field = input.field_at(input.keys.choose(random)?)?;
        let old = input.padded(scenario.records(input.channel()).choose(random)?);
        let mut new = old.clone();
        change(input, &mut new, field, random);
        (new != old).then(|| self.rekeyed(scenario, field.bytes(&old), field.bytes(&new)))?
    }

    pub fn change_field(&self, scenario: &mut Scenario, input: &Input, random: &mut Random) {
        let Some(records) = scenario.inputs.get_mut(input.channel()).filter(|records| !records.is_empty()) else {
            return;
        };
        let index = random.random_range(0..records.len());
        let neighbour = input.padded(&records[index.checked_sub(1).unwrap_or(records.len() - 1)]);
        let record = &mut records[index];
        *record = input.padded(record);
        let fields = input.dataset.layout.fields_of(record);
        let weight = |field: &&Field| if input.profile(field).is_used { 6 } else { 1 };
        match fields.choose_weighted(random, weight) {
            Ok(field) if input.has_field(&neighbour, field) && random.random_ratio(1, 8) => {
                record[field.range()].copy_from_slice(field.bytes(&neighbour));
                step(record, field, [0, 1, 2, 3, 5, 8, 30, -1][random.random_range(0..8)]);
            }
            Ok(field) if random.random_ratio(1, 4) => input.set_ordinary(record, field, random),
            Ok(field) => input.set_awkward(record, field, random),
            Err(_) => {}
        }
    }

    /// The scenario with an awkward value at these bytes of its last few records.
    pub fn changed_at(&self, scenario: &Scenario, origin: &Origin, random: &mut Random) -> Option<Scenario> {
        let (input, mut changed) = (self.input(origin.dataset)?, scenario.clone());
        for record in changed.inputs.get_mut(input.channel())?.iter_mut().rev().take(random.random_range(1..=4)) {
            *record = input.padded(record);
            let mut fields = input.dataset.layout.fields_of(record);
            fields.retain(|field| field.overlaps(&origin.range));
            fields.choose(random).into_iter().for_each(|field| input.set_awkward(record, field, random));
        }
        Some(changed)
    }

    /// Gives a record the key of another, or one next to it.
    fn share_key(&self, scenario: &mut Scenario, input: &Input, random: &mut Random) {
        let Some(key) = input.keys.choose(random) else { return };
        let relatives = self.inputs.iter().flat_map(|other| other.keys.iter().map(move |other_key| (other, other_key)));
        let relatives: Vec<_> = relatives.filter(|(_, other)| other.family == key.family).collect();
        let Some(&(from, from_key)) = relatives.choose(random) else { return };
        let Some(source) = scenario.records(from.channel()).choose(random).cloned() else { return };
        let Some(records) = scenario.inputs.get_mut(input.channel()).filter(|records| !records.is_empty()) else {
            return;
        };
        let index = random.random_range(0..records.len());
        copy_key((from, from_key, &source), input, key, &mut records[index]);
        input.advance(&mut records[index], &key.range, [0, 0, 0, 1, -1][random.random_range(0..5)]);
    }

    /// Adds an ordinary record that the others refer to, or that refers to them: its keys are those of as few as can be.
    pub fn add_partner(&self, scenario: &mut Scenario, input: &Input, random: &mut Random) {
        let (mut new, mut donors) = (input.fresh(random), Vec::<(&Input, &Record)>::new());
        let others = self.inputs.iter().filter(|other| other.index != input.index);
        donors.extend(others.filter_map(|other| Some((other, scenario.records(other.channel()).choose(random)?))));
        donors.shuffle(random);
        for key in &input.keys {
            let theirs = donors.iter().find_map(|&(from, record)| {
                let related = from.keys.iter().filter(|other| other.family == key.family);
                Some((from, related.choose(random)?, record))
            });
            if let Some(theirs) = theirs.filter(|_| random.random_ratio(9, 10)) {
                copy_key(theirs, input, key, &mut new);
                // Dates are compared for order.
                let is_date = input.field_at(key).is_some_and(|field| input.profile(field).is_date);
                input.advance(
                    &mut new,
                    &key.range,
                    if is_date { [-40, -1, 0, 0, 1, 40][random.random_range(0..6)] } else { 0 },
                );
            }
        }
        let records = scenario.inputs.entry(input.channel().clone()).or_default();
        records.insert(random.random_range(0..=records.len()), new);
    }

    fn change_shape(&self, scenario: &mut Scenario, other: &Scenario, input: &Input, random: &mut Random) {
        let is_full = scenario.record_count() >= MAX_RANDOM_RECORDS;
        let records = scenario.inputs.entry(input.channel().clone()).or_default();
        let at = random.random_range(0..=records.len());
        let neighbour = records.get(at.saturating_sub(1)).cloned();
        let mut new = match random.random_range(if is_full { 0..4 } else { 0..14 }) {
            0 | 1 if at < records.len() => return drop(records.remove(at)),
            2 if at + 1 < records.len() => return records.swap(at, at + 1),
            3 => return records.truncate(at),
            4 | 5 => input.fresh(random),
            6..=8 => neighbour.clone().unwrap_or_else(|| input.fresh(random)),
            9 => records.choose(random).cloned().unwrap_or_else(|| input.fresh(random)),
            _ => other.records(input.channel()).choose(random).cloned().unwrap_or_else(|| input.fresh(random)),
        };
        if let Some(neighbour) = neighbour.filter(|_| random.random_ratio(3, 4)) {
            input.keys.iter().for_each(|key| copy_key((input, key, &neighbour), input, key, &mut new));
            input
                .keys
                .choose(random)
                .into_iter()
                .for_each(|key| input.advance(&mut new, &key.range, random.random_range(0..2)));
        }
        records.insert(at, new);
    }

    /// A short host with a record of the donor, once or more.
    pub fn grafted(&self, host: &Scenario, donor: &Scenario, random: &mut Random) -> Option<Scenario> {
        let copies = [1, 1, 2, 4][random.random_range(0..4)];
        (host.record_count() < MAX_RANDOM_RECORDS).then(|| self.with_record_of(host, donor, copies, random))?
    }

    /// The host with a record of the donor somewhere among its own, mostly under the keys of the one before it.
    pub fn with_record_of(
        &self,
        host: &Scenario,
        donor: &Scenario,
        copies: usize,
        random: &mut Random,
    ) -> Option<Scenario> {
        let files: Vec<_> =
            self.inputs.iter().filter(|it| !it.is_single() && !donor.records(it.channel()).is_empty()).collect();
        let input = files.choose(random)?;
        let (mut grafted, record) = (host.clone(), donor.records(input.channel()).choose(random)?.clone());
        let records = grafted.inputs.entry(input.channel().clone()).or_default();
        let at = random.random_range(records.len().min(1)..=records.len());
        input.graft(records, at, record, random);
        records.splice(at..at, vec![records[at].clone(); copies - 1]);
        Some(grafted)
    }

    /// One record comes once more, with later keys.
    pub fn with_repeated_record(&self, scenario: &Scenario, random: &mut Random) -> Option<Scenario> {
        let input = self.inputs.iter().filter(|input| !input.is_single()).choose(random)?;
        let mut longer = scenario.clone();
        let records = longer.inputs.get_mut(input.channel())?;
        let at = (0..records.len()).choose(random)?;
        records.insert(at, records[at].clone());
        input.advance_keys(&mut records[at + 1], random.random_range(1..100));
        Some(longer)
    }

    /// The scenario with many records of `others` put in after each of one file's own. They mostly keep its keys,
    /// so that whatever the program carries from record to record within a group is exercised in many orders.
    pub fn with_long_groups(&self, scenario: &Scenario, others: &[&Scenario], random: &mut Random) -> Option<Scenario> {
        let in_order: Vec<_> =
            self.inputs.iter().filter(|input| !input.is_single() && input.dataset.keys.is_empty()).collect();
        let input = in_order.choose(random)?;
        let own = scenario.records(input.channel());
        let held: Vec<_> = input
            .keys
            .iter()
            .enumerate()
            .filter(|&(index, _)| index == 0 || random.random())
            .map(|(_, key)| key)
            .collect();
        let fresh_share = [0.1, 0.5, 0.9][random.random_range(0..3)];
        let mut records = Vec::new();
        for (index, first) in own.iter().enumerate() {
            records.push(first.clone());
            // The last of several records may be a trailer.
            for _ in (0..MAX_RANDOM_RECORDS / own.len()).filter(|_| index == 0 || index + 1 < own.len()) {
                let borrowed = others.choose(random).and_then(|other| other.records(input.channel()).choose(random));
                let mut record = borrowed
                    .filter(|_| !random.random_bool(fresh_share))
                    .cloned()
                    .unwrap_or_else(|| input.fresh(random));
                held.iter().for_each(|key| copy_key((input, key, first), input, key, &mut record));
                records.push(record);
            }
        }
        let mut long = scenario.clone();
        long.inputs.insert(input.channel().clone(), records);
        Some(long)
    }
}

impl Input<'_> {
    /// Inserts a record, with the first key of the one before it and some of its other keys.
    pub fn graft(&self, records: &mut Vec<Record>, at: usize, mut record: Record, random: &mut Random) {
        if let Some(before) = records[..at].last() {
            let kept = self.keys.iter().enumerate().filter(|&(index, _)| index == 0 || random.random());
            kept.for_each(|(_, key)| copy_key((self, key, before), self, key, &mut record));
        }
        records.insert(at, record);
    }

    /// Moves on each key that does not lie within another.
    pub fn advance_keys(&self, record: &mut [u8], steps: i64) {
        let mut ends: Vec<usize> = Vec::new();
        for key in &self.keys {
            if !ends.contains(&key.range.end) {
                ends.push(key.range.end);
                self.advance(record, &key.range, steps);
            }
        }
    }

    pub(super) fn field_at(&self, key: &KeyField) -> Option<&Field> {
        self.fields.iter().copied().find(|field| field.range() == key.range)
    }
}

/// Copies a key into a record, by value where the two are numbers of different formats.
pub(super) fn copy_key(
    (from, from_key, source): (&Input, &KeyField, &Record),
    to: &Input,
    key: &KeyField,
    record: &mut [u8],
) {
    if !from.has_key(source, &from_key.range) || !to.has_key(record, &key.range) {
        return;
    }
    let Some((source, target)) = source.get(from_key.range.clone()).zip(record.get_mut(key.range.clone())) else {
        return;
    };
    let group = Format::Group;
    match from.field_at(from_key).zip(to.field_at(key)) {
        Some((from, to)) if from.format != to.format && from.format.value(source).is_some() => {
            convert(source, &from.format, target, &to.format)
        }
        Some((from, to)) if from.format != to.format && to.format.precision().is_some() => {
            let digits = to.holding(&String::from_utf8_lossy(source));
            digits.into_iter().for_each(|digits| target.copy_from_slice(&digits));
        }
        _ => convert(source, &group, target, &group),
    }
}
