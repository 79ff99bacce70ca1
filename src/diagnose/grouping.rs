//! Groups by evidence the differences that no known mistake explains.

use std::collections::BTreeSet;

use anyhow::Result;

use super::naming::Inquiry;
use super::shrink::shrink;
use super::{Cause, Java, Observation, Symptom, trace};
use crate::program::Program;
use crate::program::ir::Op;
use crate::scenario::Channel;

/// A cause, with what tells whether another symptom follows from it.
struct Group {
    cause: Cause,
    /// Whether it changes which records are written or which way the program goes, so that anything may follow.
    is_structural: bool,
    /// The arithmetic behind the value that differs.
    arithmetic: BTreeSet<usize>,
}

impl Cause {
    pub(super) fn absorb(&mut self, symptoms: impl IntoIterator<Item = Symptom>) {
        for symptom in symptoms {
            if !self.symptoms.contains(&symptom) {
                self.symptoms.push(symptom);
            }
        }
    }
}

/// Adds to the named causes one for each group of the symptoms that are left, starting from the smallest scenario.
pub fn complete(inquiry: &Inquiry, observations: &[Observation], named: Vec<Cause>, java: Java) -> Result<Vec<Cause>> {
    let shown: Vec<_> = observations.iter().map(|each| Symptom::all(&each.differences, &each.actual)).collect();
    let mut order: Vec<_> = (0..observations.len()).collect();
    order.sort_by_key(|&index| observations[index].scenario.record_count());
    let mut groups: Vec<Group> = Vec::new();
    for (index, symptom) in order.into_iter().flat_map(|index| shown[index].iter().map(move |each| (index, each))) {
        let is_explained = !named.is_empty() && !symptom.is_crash();
        if is_explained || groups.iter().any(|group| group.cause.symptoms.contains(symptom)) {
            continue;
        }
        let shows = |group: &Group, symptoms: &BTreeSet<_>| group.cause.symptoms.iter().any(|it| symptoms.contains(it));
        // A bug that shows whenever this output is written is beside every other bug, and so accounts for none.
        let may_account = |group: &Group| {
            let mut all = observations.iter().zip(&shown);
            let writes_both = |each| writes(each, symptom) && writes(each, &group.cause.symptoms[0]);
            !symptom.is_crash() && all.any(|(each, symptoms)| writes_both(each) && !shows(group, symptoms))
        };
        let is_always_beside =
            |group: &Group| shown.iter().all(|symptoms| !symptoms.contains(symptom) || shows(group, symptoms));
        let leads_to_it = |group: &&mut Group| group.is_structural && may_account(group) && is_always_beside(group);
        // One record layout can go to several files.
        let has_its_field = |group: &&mut Group| {
            let item = |symptom: &Symptom| if let Symptom::Field(_, item) = symptom { *item } else { None };
            item(symptom).is_some() && group.cause.symptoms.iter().any(|other| item(other) == item(symptom))
        };
        if let Some(group) = groups.iter_mut().find(|group| has_its_field(group) || leads_to_it(group)) {
            group.cause.absorb([symptom.clone()]);
            continue;
        }
        let (new, beside) = examine(inquiry, index, &observations[index], symptom, java)?;
        let is_same = |group: &&mut Group| {
            let is_near = same_paragraph(inquiry.lab.program, group.cause.at, new.cause.at);
            let needs_it = beside.contains(&group.cause.symptoms[0]);
            shows(group, &beside) && (is_near || !group.arithmetic.is_disjoint(&new.arithmetic) && needs_it)
                || needs_it && may_account(group)
        };
        match groups.iter_mut().find(is_same) {
            Some(group) => group.cause.absorb(new.cause.symptoms),
            None => groups.push(new),
        }
    }
    Ok(named.into_iter().chain(groups.into_iter().map(|group| group.cause)).collect())
}

fn writes(observation: &Observation, symptom: &Symptom) -> bool {
    let has = |channel| observation.actual.outputs.get(channel).is_some_and(|bytes| !bytes.is_empty());
    match symptom {
        Symptom::Field(channel, _) | Symptom::Records(channel, _) => has(channel),
        Symptom::Display => has(&Channel::Stdout),
        Symptom::Crash(_) | Symptom::End => true,
    }
}

fn same_paragraph(program: &Program, one: Option<usize>, other: Option<usize>) -> bool {
    let paragraph = |at: Option<usize>| at.map(|at| program.statement_at(at).paragraph);
    one.is_some() && paragraph(one) == paragraph(other)
}

/// Shrinks a scenario with the Java in the loop. Also gives all the symptoms of the result.
fn examine(
    inquiry: &Inquiry,
    found_in: usize,
    observation: &Observation,
    symptom: &Symptom,
    java: Java,
) -> Result<(Group, BTreeSet<Symptom>)> {
    let (lab, mut last) = (inquiry.lab, observation.clone());
    shrink(lab, &observation.scenario, &mut |scenario, run| {
        // Each try would take the whole time limit.
        let Some(actual) = (if observation.actual.has_ended() { java(scenario)? } else { None }) else {
            return Ok(false);
        };
        let differences = (lab.compare)(&run.outcome, &actual).differences;
        let shows = Symptom::all(&differences, &actual).contains(symptom);
        if shows {
            last = Observation { scenario: scenario.clone(), actual, differences };
        }
        Ok(shows)
    })?;
    let Observation { scenario, actual, differences } = last;
    let beside = Symptom::all(&differences, &actual);
    let difference = differences.iter().find(|each| Symptom::of(each, &actual) == *symptom);
    let steps = difference.map(|difference| trace(lab.program, &scenario, difference, None)).unwrap_or_default();
    let exhibit = inquiry.exhibit(found_in, &scenario, actual).filter(|_| !symptom.is_crash());
    let (at, together) = exhibit.and_then(|exhibit| inquiry.locate(&exhibit, symptom)).unzip();
    let op = |at: usize| &lab.program.code[at].op;
    let group = Group {
        is_structural: matches!(symptom, Symptom::Records(..))
            || together.iter().flatten().any(|each| matches!(each, Symptom::Records(..)))
            || at.is_some_and(|at| matches!(op(at), Op::Branch { .. })),
        arithmetic: steps.iter().map(|step| step.at).filter(|&at| matches!(op(at), Op::Compute(_))).collect(),
        cause: Cause {
            found_in,
            scenario,
            symptoms: together.map_or_else(|| vec![symptom.clone()], Vec::from_iter),
            at,
            mistake: None,
        },
    };
    Ok((group, beside))
}
