//! Advice on input fields: what they mean, and which values are worth a scenario.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Adviser, Question, list, object, text, tidy};
use crate::config::Role;
use crate::data::{Decimal, Field, Format, convert};
use crate::program::{Dataset, Program};
use crate::scenario::{Channel, Scenario};

const MAX_FIELDS: usize = 60;
const MAX_CONDITIONS: usize = 40;
const MAX_SUGGESTIONS: usize = 8;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Meaning {
    pub field: String,
    pub meaning: String,
}

#[derive(Debug)]
pub struct Suggestion {
    pub purpose: String,
    pub scenario: Scenario,
}

#[derive(Deserialize)]
struct Setting {
    field: String,
    value: String,
}

/// The named input fields; of a table, its first entry.
fn input_fields(program: &Program) -> Vec<(&Dataset, &Field)> {
    let inputs = program.datasets.iter().filter(|dataset| dataset.is_input && dataset.channel != Channel::Clock);
    let fields = inputs.flat_map(|dataset| dataset.layout.all_fields().into_iter().map(move |field| (dataset, field)));
    let mut seen = rustc_hash::FxHashSet::default();
    fields.filter(|(_, field)| !field.is_filler() && seen.insert(field.item)).take(MAX_FIELDS).collect()
}

fn describe(program: &Program, (dataset, field): (&Dataset, &Field)) -> Value {
    let item = &program.tree[field.item];
    let conditions: Vec<_> = item.conditions.iter().map(|condition| &condition.name).collect();
    json!({"file": dataset.channel.to_string(), "field": field.name, "picture": item.entry.picture, "level_88": conditions})
}

fn name_schema(fields: &[(&Dataset, &Field)]) -> Value {
    let names: std::collections::BTreeSet<_> = fields.iter().map(|(_, field)| &field.name).collect();
    json!({"type": "string", "enum": names})
}

/// The bytes of a value, if it is one that the field can hold.
fn encoded(field: &Field, value: &str) -> Option<Vec<u8>> {
    if let Some(format) = field.format.number() {
        let number = value.trim().parse::<Decimal>().ok().filter(|number| format.holds(number))?;
        return number.fits_scale(format.scale.into()).then(|| format.to_bytes(&number));
    }
    let is_plain = value.len() <= field.length && value.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    (is_plain && matches!(field.format, Format::Text { .. })).then(|| {
        let mut bytes = vec![b' '; field.length];
        convert(value.as_bytes(), &Format::TEXT, &mut bytes, &Format::TEXT);
        bytes
    })
}

/// The base with these values, in every file that has such a field. A changed file keeps only its first record.
fn applied(fields: &[(&Dataset, &Field)], base: &Scenario, settings: &[Setting]) -> Option<Scenario> {
    let mut scenario = base.clone();
    for Setting { field: name, value } in settings {
        let named: Vec<_> = fields.iter().filter(|(_, field)| field.name.eq_ignore_ascii_case(name)).collect();
        named.first()?;
        for (dataset, field) in named {
            let records = scenario.inputs.get_mut(&dataset.channel)?;
            records.truncate(1);
            records.first_mut()?.get_mut(field.range())?.copy_from_slice(&encoded(field, value)?);
        }
    }
    (!settings.is_empty()).then_some(scenario)
}

impl Adviser {
    /// Fills in `advice.meanings`.
    pub fn name_meanings(&mut self, program: &Program) {
        #[derive(Deserialize)]
        struct Reply {
            fields: Vec<Meaning>,
        }
        let fields = input_fields(program);
        if fields.is_empty() {
            return;
        }
        let each = object(json!({"field": name_schema(&fields), "meaning": text(80)}));
        let question = Question {
            role: Role::Meanings,
            task: "Give the business meaning of each of these input fields in a few words.",
            schema: object(json!({"fields": list(each, fields.len())})),
            data: fields.iter().map(|&each| describe(program, each)).collect(),
        };
        let meanings = self.ask(question, |reply: Reply| {
            let meaning = |(_, field): &(&Dataset, &Field)| {
                let given = reply.fields.iter().find(|each| each.field.eq_ignore_ascii_case(&field.name))?;
                Some(Meaning { field: field.name.to_string(), meaning: tidy(&given.meaning) })
            };
            match fields.iter().filter_map(meaning).collect::<Vec<_>>() {
                known if known.is_empty() => Err("the reply names none of the fields".into()),
                known => Ok((known.clone(), format!("{} of {} fields got a meaning", known.len(), fields.len()))),
            }
        });
        self.advice.meanings = meanings.unwrap_or_default();
    }

    /// Variants of an ordinary scenario. One with an unknown field, or a value that does not fit, is dropped.
    pub fn suggest(&mut self, program: &Program, base: &Scenario) -> Vec<Suggestion> {
        #[derive(Deserialize)]
        struct Reply {
            scenarios: Vec<Proposal>,
        }
        #[derive(Deserialize)]
        struct Proposal {
            purpose: String,
            values: Vec<Setting>,
        }
        let fields = input_fields(program);
        if fields.is_empty() {
            return Vec::new();
        }
        let setting = object(json!({"field": name_schema(&fields), "value": text(80)}));
        let proposal = object(json!({"purpose": text(80), "values": list(setting, fields.len())}));
        let conditions = program.decisions.iter().filter(|each| each.counts() && each.logic.is_some());
        let question = Question {
            role: Role::Scenarios,
            task: "Propose input records that matter to the business and that a translation to Java may get wrong. \
                Write numbers plainly, like -12.5.",
            schema: object(json!({"scenarios": list(proposal, MAX_SUGGESTIONS)})),
            data: json!({
                "fields": fields.iter().map(|&each| describe(program, each)).collect::<Vec<_>>(),
                "meanings": self.advice.meanings,
                "conditions": conditions.take(MAX_CONDITIONS).map(|each| &each.text).collect::<Vec<_>>(),
            }),
        };
        let suggestions = self.ask(question, |Reply { scenarios }| {
            let suggestion = |each: &Proposal| {
                Some(Suggestion { purpose: tidy(&each.purpose), scenario: applied(&fields, base, &each.values)? })
            };
            let valid: Vec<_> = scenarios.iter().take(MAX_SUGGESTIONS).filter_map(suggestion).collect();
            let note = format!("{} of {} proposed scenarios fit the input layout", valid.len(), scenarios.len());
            Ok((valid, note))
        });
        suggestions.unwrap_or_default()
    }
}
