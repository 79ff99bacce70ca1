//! Scenarios that hold values which the Java compares with and the COBOL never mentions.

use rustc_hash::FxHashSet;

use super::domain::Input;
use super::pool::Lab;
use super::suite::Suite;
use crate::data::{Decimal, Field, trim_spaces};
use crate::program::Program;
use crate::program::ir::Value;
use crate::scenario::{Channel, Scenario};

/// How the purpose of such a scenario starts.
pub const FROM_JAVA: &str = "has values that only the Java tests for:";
const MAX_CONSTANTS: usize = 24;
const MAX_RECORDS_IN_ALL: usize = 1200;
const MAX_RECORDS_IN_ONE: usize = 120;

impl Suite {
    /// Tries each constant in each field that can hold it.
    pub fn add_java_constants(&mut self, program: &Program, constants: &[String]) {
        let Some(base) = self.typical.clone() else { return };
        let known = own_constants(program);
        let new: Vec<_> = constants.iter().filter(|it| !known.contains(&essence(it))).take(MAX_CONSTANTS).collect();
        if new.is_empty() {
            return;
        }
        let mut lab = Lab::new(program);
        lab.steps_per_record = lab.steps_per_record.max(self.typical_steps);
        let inputs = lab.domain.inputs.iter().filter(|input| *input.channel() != Channel::Clock);
        let mut fields: Vec<_> = inputs.flat_map(|input| input.fields.iter().map(move |&it| (input, it))).collect();
        // The Java may also test a field that the COBOL only copies, or ignores.
        fields.retain(|(_, field)| !field.is_filler());
        fields.sort_by_key(|(input, field)| !input.profile(field).is_used);
        let (mut packs, mut room) = (Vec::<(Scenario, u64, Vec<&str>)>::new(), MAX_RECORDS_IN_ALL);
        for ((input, field), constant) in fields.into_iter().flat_map(|each| new.iter().map(move |it| (each, it))) {
            let variant = with_value(&lab, &base, input, field, constant).and_then(|it| lab.regular(it, &mut 0));
            let Some(trial) = variant else { continue };
            let Some(left) = room.checked_sub(trial.scenario.record_count()) else { break };
            room = left;
            let joined = packs.last().filter(|_| !input.is_single()).and_then(|(pack, steps, _)| {
                let joined = lab.trial(lab.domain.joined(pack, &trial.scenario, false), &mut 0)?;
                // A record that ends the run, or a key that is there already, would hide the new records.
                let records = pack.record_count() + trial.scenario.record_count();
                let singles = lab.domain.inputs.iter().filter(|input| input.is_single()).count();
                let is_whole =
                    joined.scenario.record_count() + singles >= records && joined.steps > steps + trial.steps / 3;
                (is_whole && records <= MAX_RECORDS_IN_ONE).then_some(joined)
            });
            let mut values = if joined.is_some() { packs.pop().unwrap_or_default().2 } else { Vec::new() };
            values.extend((!values.contains(&constant.as_str())).then_some(constant.as_str()));
            let trial = joined.unwrap_or(trial);
            packs.push((trial.scenario, trial.steps, values));
        }
        for (mut scenario, _, values) in packs.into_iter().take(MAX_CONSTANTS) {
            program.sql.remove_invalid_rows(&mut scenario);
            self.add_case(scenario, format!("{FROM_JAVA} {}", values.join(", ")));
        }
    }
}

/// The scenario with the constant in this field of every record. Records whose keys matched still do.
fn with_value(lab: &Lab, base: &Scenario, input: &Input, field: &Field, constant: &str) -> Option<Scenario> {
    let scaled = || {
        let scale = field.format.precision()?.scale.into();
        field.holding(&Decimal::new(constant.parse().ok()?, scale).to_string())
    };
    let value = field.holding(constant).or_else(scaled).filter(|value| input.allows(field, value))?;
    let first = base.records(input.channel()).iter().find(|record| input.has_field(&input.padded(record), field))?;
    let mut scenario = lab.domain.rekeyed(base, field.bytes(first), &value).unwrap_or_else(|| base.clone());
    for record in scenario.inputs.get_mut(input.channel())? {
        *record = input.padded(record);
        if input.has_field(record, field) {
            record[field.range()].copy_from_slice(&value);
        }
    }
    Some(scenario)
}

/// A number's digits without the zeros around them, since the Java may count in cents; or else the text.
fn essence(constant: &str) -> String {
    match constant.trim().parse::<Decimal>() {
        Ok(_) => constant.replace(['.', '-', '+', ' '], "").trim_matches('0').to_owned(),
        Err(_) => constant.trim().to_owned(),
    }
}

fn own_constants(program: &Program) -> FxHashSet<String> {
    let declared = program.tree.items.iter().flat_map(|item| {
        let named = item.conditions.iter().flat_map(|condition| &condition.values);
        item.entry.values.iter().chain(named).flat_map(|(low, high)| [low].into_iter().chain(high))
    });
    let declared: Vec<_> = declared.map(Value::literal).collect();
    let operands = program.code.iter().flat_map(|instruction| instruction.op.operands()).flat_map(Value::parts);
    let texts = operands.chain(&declared).filter_map(Value::constant).map(|constant| match &constant.number {
        Some(number) => number.to_string(),
        None => String::from_utf8_lossy(trim_spaces(&constant.bytes)).into_owned(),
    });
    // Zero, one and all nines are tried anyway.
    let usual = (0..=18).map(|digits| "9".repeat(digits)).chain(["1".into()]);
    texts.chain(usual).map(|text| essence(&text)).collect()
}
