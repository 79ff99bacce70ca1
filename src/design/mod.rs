//! The designer: from a program to scenarios that exercise its logic, with an account of what they achieve.

mod climb;
mod constants;
mod conversation;
mod counts;
mod distractions;
mod domain;
mod faults;
mod features;
mod given;
mod goals;
mod growth;
mod guesses;
mod hunt;
mod infection;
mod inputs;
mod irregular;
mod items;
mod joining;
mod lengths;
mod liveness;
mod mend;
mod mix;
mod mutants;
mod paths;
mod pieces;
mod pool;
mod proof;
mod recipes;
mod rejoin;
mod reshape;
mod restrict;
mod rivals;
mod roam;
mod samples;
mod scatter;
mod search;
mod select;
mod specimen;
mod steer;
mod stored;
mod suite;
mod tables;
mod trace;
mod values;
mod volume;

use anyhow::Result;
use tracing::{debug, warn};

pub use self::constants::FROM_JAVA;
pub use self::domain::{Domain, Input};
use self::features::Feature;
pub use self::goals::{Goal, Status, Subject, describe_outcome};
pub use self::irregular::HAS_WIDE_TEXT;
pub use self::items::RequiredItem;
use self::mix::Herd;
pub use self::mutants::{Mutant, MutantKind};
pub use self::paths::{MAX_PATHS, Paths, Step};
use self::pool::Lab;
pub use self::pool::Tier;
use self::proof::Proofs;
use self::search::Search;
pub use self::suite::{Case, HazardCase, Suite};
use crate::config::Effort;
use crate::hina::{Checklist, Classification};
use crate::program::Program;
use crate::scenario::Scenario;

type Random = rand_pcg::Pcg64Mcg;

#[derive(Debug, Clone, Default)]
pub struct DesignOptions {
    pub seed: u64,
    pub effort: Effort,
    /// Adds scenarios with bytes such as LOW-VALUES, and with unusual signs.
    pub irregular: bool,
    /// The user's own scenarios, by name. They are always run, and are starting points.
    pub given: Vec<(String, Scenario)>,
}

/// Budgets count work, about one unit for each instruction of the model, so that results do not depend on the machine.
struct Budget {
    unit: u64,
    /// The unit for mutants that aiming does not kill. It stops growing, as most of those change nothing.
    hunting: u64,
    open_coverage: u64,
    /// For each of so many turns of mixing. A small program has few rules to combine.
    mixing: u64,
    mixes: usize,
    /// In bytes.
    room_for_mixing: usize,
    /// A statement of SQL can hold the logic of many instructions.
    for_sql_mutant: u64,
    max_records: usize,
    queries: usize,
    variety: usize,
    /// For each place that is sampled.
    samples: usize,
}

impl Budget {
    fn new(effort: Effort, program: &Program) -> Self {
        let (factor, max_records, queries, variety) = match effort {
            Effort::Quick => (1, 300, 4, 8),
            Effort::Normal => (5, 3000, 10, 32),
            Effort::Deep => (40, 30_000, 300, 300),
        };
        // A comparison in SQL stands for a decision and its arms.
        let size = (program.code.len() + program.sql_ops().map(|op| op.checks.len() * 3).sum::<usize>()) as u64;
        let by_size = |for_the_rest: u64| {
            let (small, middle) = (size.clamp(60, 400), size.clamp(400, 1600) - 400);
            factor * (small * 600 + middle * 250 + size.saturating_sub(1600) * for_the_rest)
        };
        Self {
            unit: by_size(70),
            hunting: by_size(0),
            open_coverage: by_size(250),
            mixing: by_size(0) * (size / 100).clamp(3, 8),
            room_for_mixing: max_records.min(10_000) * 30_000,
            mixes: (size as usize / 250).clamp(1, 3),
            for_sql_mutant: factor * 10_000,
            max_records,
            queries,
            variety,
            // Each turn of a conversation costs the Java as much as a whole file.
            samples: if program.cics.is_some() { variety / 16 } else { variety.min(128) },
        }
    }
}

pub fn design(program: &Program, hina: &Classification, options: &DesignOptions) -> Result<Suite> {
    let budget = Budget::new(options.effort, program);
    let lab = Lab::new(program);
    let mut proofs = Proofs::of(program, &lab.sites);
    let goals = goals::goals(program, &lab.sites);
    let mut mutants = mutants::mutants(&lab.domain);
    let counted = mutants.len();
    mutants.extend(guesses::guesses(&lab.domain));
    let mut killers = vec![None; mutants.len()];
    let mut search = Search::new(lab, proofs.possible.clone(), options.seed);
    search.pool.room_for_pairs = budget.variety * 50;
    search.herd = Herd::new(&search.lab, budget.room_for_mixing);
    let coverage: Vec<_> = goals.iter().filter(|goal| goal.subject.is_coverage()).collect();
    log_stage("proofs", &search, &killers);

    let mut named = search.begin();
    let held_back = search.take_given(&options.given, &mut named)?;
    // What only this search reaches is outside the domain. Its scenarios, brought inside, start the real one.
    let mut unrestricted = None;
    if !program.restrictions.is_empty() {
        let mut lab = Lab::new(program);
        lab.domain.inputs.iter_mut().for_each(|input| input.restriction = None);
        let free = unrestricted.insert(Search::new(lab, proofs.possible.clone(), options.seed));
        free.herd = Herd::new(&free.lab, budget.room_for_mixing);
        free.begin();
        cover(free, &goals, &budget)?;
        search.consider_all(free.pool.entries.iter().map(|entry| entry.trial.scenario.clone()).collect());
    }
    cover(&mut search, &goals, &budget)?;
    let mut samples = hunt(&mut search, &mutants, &mut killers, &budget);
    let scattered = search.scatter_exact_values(&mutants, &mut killers, budget.hunting * 8);
    log_stage("scatter", &search, &killers);
    let first = search.pool.entries.len();
    search.follow_commits_with_rollbacks();
    search.try_kept(&mutants, &mut killers, first, budget.hunting * 2);
    let crowds = search.crowds(&mutants, &killers, budget.variety / 4);
    let required: Vec<_> = named.iter().map(|(entry, _)| *entry).collect();
    let mut chosen = search.select(&required, &mutants, &mut killers, budget.variety);
    log_stage("select", &search, &killers);
    search.add_distractions(&mut chosen[required.len()..], &mutants, &mut killers, budget.hunting * 6);
    log_stage("distractions", &search, &killers);
    mutants.truncate(counted);
    chosen.extend(scattered);
    search.add_long_groups(&mut chosen, budget.variety / 3);
    samples.retain(|entry| !chosen.contains(entry));
    chosen.extend(crowds.into_iter().chain(samples));
    let volume = search.add_volume(budget.max_records, budget.unit);
    add_named(&mut named, &mut chosen, volume);
    let long = search.add_held_back(held_back, &mutants, &mut killers, budget.hunting * 8);
    add_named(&mut named, &mut chosen, long);
    search.supply_field_values(&mut chosen);
    log_stage("field values", &search, &killers);
    let checklist = Checklist::new(program, hina, budget.max_records);
    let mut found = search.supply_items(&checklist, &mut chosen, budget.unit * 3);
    unrestricted.iter_mut().for_each(|free| free.excuse_items(&checklist, &mut found, budget.unit * 3));
    search.add_fatal_faults(&mut chosen);
    let wide = search.wide_variants(&chosen);
    add_named(&mut named, &mut chosen, wide);
    if options.irregular {
        let variants = search.irregular_variants(&chosen);
        add_named(&mut named, &mut chosen, variants);
    }
    log_stage("items", &search, &killers);
    let is_refuted = |goal: &&&Goal| {
        search.pool.seen.has(search.lab.sites.bit(goal.feature))
            && !proofs.possible.has(search.lab.sites.bit(goal.feature))
    };
    if let Some(goal) = coverage.iter().find(is_refuted) {
        warn!(
            goal = goal.description,
            "a run met a goal that the range analysis ruled out, so none of its proofs is used"
        );
        proofs = Proofs::of_reachability(program, &search.lab.sites);
    }
    let result = suite::Results {
        proofs,
        goals,
        mutants,
        killers,
        chosen,
        named,
        outside_domain: unrestricted.map(|free| free.pool.seen),
        items: checklist.items.into_iter().zip(found).collect(),
        max_records: budget.max_records,
    };
    let mut suite = result.into_suite(search);
    suite.cases.iter_mut().for_each(|case| drop(program.sql.remove_invalid_rows(&mut case.scenario)));
    Ok(suite)
}

/// The named entries are the first of the chosen ones.
fn add_named(named: &mut Vec<(usize, String)>, chosen: &mut Vec<usize>, more: Vec<(usize, String)>) {
    chosen.splice(named.len()..named.len(), more.iter().map(|(entry, _)| *entry));
    named.extend(more);
}

/// Hunts the mutants, the cheapest way first. Gives the entries that are made for the suite on the way.
fn hunt(search: &mut Search, mutants: &[Mutant], killers: &mut [Option<usize>], budget: &Budget) -> Vec<usize> {
    // Gives whether another round is worth its work: this one killed some (in a large program, a share), or many live.
    let round = |search: &mut Search, killers: &mut [Option<usize>], share: u64| {
        let (first, before) = (search.pool.entries.len(), killers.iter().flatten().count());
        search.attack(mutants, killers, budget.hunting * share);
        search.aim(mutants, killers, budget.hunting);
        search.attack_with_rivals(mutants, killers, budget.for_sql_mutant);
        search.try_kept(mutants, killers, first, budget.hunting / 2);
        log_stage("attack", search, killers);
        let (killed, alive) = (killers.iter().flatten().count(), search.living(mutants, killers).len());
        killed > before + mutants.len().saturating_sub(1000) / 30 || alive * 4 > killed
    };
    search.try_kept(mutants, killers, 0, budget.unit * 3);
    log_stage("try kept", search, killers);
    search.aim(mutants, killers, budget.unit * 8);
    log_stage("aim", search, killers);
    let (first, living) = (search.pool.entries.len(), search.living(mutants, killers));
    search.roam(living.into_iter().flat_map(|index| mutants[index].triggers.clone()), budget.hunting * 3);
    search.try_kept(mutants, killers, first, budget.hunting * 2);
    search.aim(mutants, killers, budget.hunting * 2);
    log_stage("roam", search, killers);
    // Where runs are cheap, mixing kills more for its work than attacks do.
    let (mixes, attacks) = if search.herd.is_some() { (budget.mixes, &[2, 2][..]) } else { (0, &[2, 3, 3, 3][..]) };
    for _ in 0..mixes {
        let (first, is_gaining) = (search.pool.entries.len(), search.mix(budget.mixing));
        search.try_kept(mutants, killers, first, budget.hunting * 2);
        search.aim(mutants, killers, budget.hunting);
        log_stage("mix", search, killers);
        if !is_gaining {
            break;
        }
    }
    let (certain, further) = attacks.split_at(attacks.len() / 2);
    let mut is_promising = false;
    certain.iter().for_each(|&share| is_promising = round(search, killers, share));
    // Most places have a killer to start from by now, and the samples may spare the rest of the hunt for some mutants.
    let first = search.pool.entries.len();
    let samples = search.sample(mutants, killers, budget.hunting * 9, budget.samples);
    log_stage("samples", search, killers);
    search.try_kept(mutants, killers, first, budget.hunting * 4);
    _ = is_promising && further.iter().all(|&share| round(search, killers, share));
    search.besiege(mutants, killers, budget.hunting * 3);
    log_stage("siege", search, killers);
    [samples, search.vary_counts(mutants, killers), search.mixes(budget.max_records * 2)].concat()
}

/// Searches for the goals.
fn cover(search: &mut Search, goals: &[Goal], budget: &Budget) -> Result<()> {
    search.dive(budget.unit * 2);
    search.sprint(budget.unit * 4);
    log_stage("sprint", search, &[]);
    search.explore(budget.unit * 4);
    log_stage("explore", search, &[]);
    search.roam([], budget.unit * 2);
    log_stage("roam", search, &[]);
    let mut grown = 0;
    for _ in 0..3 {
        let first = std::mem::replace(&mut grown, search.pool.entries.len());
        search.grow(first, budget.max_records, budget.unit);
        search.follow_overflows();
        search.cross_parameters();
        search.explore(budget.unit);
        log_stage("grow", search, &[]);
    }
    let open = || goals.iter().filter(|goal| search.is_wanted(goal.feature));
    let blocking = open().filter(|goal| goal.subject.is_coverage()).flat_map(|goal| search.missing_sides(goal.at));
    let mut hard: Vec<_> =
        blocking.chain(open().map(|goal| goal.feature).filter(|feature| feature.is_exact())).collect();
    hard.sort_by_key(|feature| matches!(feature, Feature::At(..)));
    hard.dedup();
    search.ask_z3(&hard, budget.queries)?;
    log_stage("z3", search, &[]);
    let coverage: Vec<_> = goals.iter().filter(|goal| goal.subject.is_coverage()).collect();
    if coverage.iter().any(|goal| search.is_wanted(goal.feature)) {
        search.roam([], budget.unit * 2);
    }
    search.supplement(&coverage, budget.open_coverage, budget.max_records);
    search.pursue_counts(goals, budget.unit * 3);
    search.follow_overflows();
    log_stage("supplement", search, &[]);
    Ok(())
}

fn log_stage(stage: &str, search: &Search, killers: &[Option<usize>]) {
    debug!(
        stage,
        ways = search.lab.sites.ways(&search.pool.seen),
        kept = search.pool.entries.len(),
        work = search.pool.work,
        killed = killers.iter().flatten().count()
    );
}
