//! The id by which a baseline accepts a finding. Any further difference changes it, so that none hides behind it.

use super::findings::Compared;
use crate::compare::MAX_LISTED_PER_OUTPUT;
use crate::diagnose::Symptom;
use crate::fingerprint::Fingerprint;
use crate::program::Program;
use crate::report::Finding;

const ID_LENGTH: usize = 16;

/// A named mistake gives the Java's output in every scenario, and so is its own id. Any other finding stands for the
/// very values that differ. Differences that no finding stands for go into every id.
/// In the `faulted` scenarios, only whether the run fails is compared.
pub fn assign(program: &Program, findings: &mut [Finding], plain: &[&Compared], faulted: &[&Compared]) {
    let is_of_fault = |finding: &Finding| faulted.iter().any(|each| each.case.id == finding.found_in);
    let (mut own, mut unclaimed) = (vec![Fingerprint::default(); findings.len()], Fingerprint::default());
    for (each, is_faulted) in plain.iter().map(|each| (each, false)).chain(faulted.iter().map(|each| (each, true))) {
        for symptom in each.symptoms() {
            let claims = |it: &Finding| is_of_fault(it) == is_faulted && (is_faulted || it.symptoms.contains(&symptom));
            let evidence = evidence(each, &symptom, is_faulted);
            own.iter_mut().zip(&*findings).filter(|(_, it)| claims(it)).for_each(|(own, _)| _ = own.add(&evidence));
            if !findings.iter().any(claims) {
                unclaimed.add(evidence);
            }
        }
    }
    for (finding, own) in findings.iter_mut().zip(own) {
        let mut id = unclaimed.clone();
        id.add(program.name().to_uppercase());
        match &finding.mistake {
            Some(mistake) => id.add(mistake).add(finding.statements.first().map_or("", |first| &first.location.text)),
            None => id.add(finding.title()).add(own.finish()),
        };
        // What a crash keeps the Java from doing is not compared.
        let crashes = finding.symptoms.iter().any(|symptom| matches!(symptom, Symptom::Crash(_)));
        finding.id = (is_of_fault(finding) || !crashes).then(|| id.finish()[..ID_LENGTH].into());
    }
}

/// For a finding in which no value differs.
pub fn assign_by_outputs(program: &Program, finding: &mut Finding) {
    let mut id = Fingerprint::default();
    id.add(program.name().to_uppercase()).add(finding.title()).add(finding.also_differs.join(", "));
    finding.id = Some(id.finish()[..ID_LENGTH].into());
}

fn evidence(each: &Compared, symptom: &Symptom, is_faulted: bool) -> String {
    let (mut evidence, actual) = (Fingerprint::default(), &each.actual.outcome);
    evidence.add(serde_json::to_vec(&each.case.scenario).unwrap_or_default());
    if is_faulted {
        return evidence.add_value((actual.fails(), actual.has_ended())).finish();
    }
    let shown = each.differences.iter().filter(|difference| Symptom::of(difference, actual) == *symptom);
    evidence.add(serde_json::to_vec(&Vec::from_iter(shown)).unwrap_or_default());
    if each.differences.len() >= MAX_LISTED_PER_OUTPUT {
        actual.outputs.values().for_each(|bytes| _ = evidence.add(bytes));
    }
    evidence.finish()
}
