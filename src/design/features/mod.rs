//! Features: the small facts about a run that the search collects. Goals and mutants are stated in them.

mod facts;
mod pairs;
mod recorder;

use strum::VariantArray;

use self::facts::FactNumbers;
pub use self::facts::{FACT_WORDS, FACTS, FactSet, Facts};
pub use self::pairs::{Pairs, members};
pub use self::recorder::{Executions, Recorder};
use crate::data::Format;
use crate::encoding::{CP037, CodePage, invert};
use crate::program::ir::{Check, FileAction, FileOp, Op, Place, Test, Value};
use crate::program::{ConditionId, File, OutcomeId, Program};
use crate::syntax::ast::Relation;

/// What an instruction did.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize, VariantArray,
)]
pub enum Effect {
    Ran,
    Zero,
    Positive,
    Negative,
    BelowOne,
    AllDigitsUsed,
    Exact,
    LostBelowHalf,
    LostAboveHalf,
    TieAtEven,
    TieAtOdd,
    NegativeTie,
    NegativeLoss,
    NegativeToZero,
    Largest,
    FirstTooLarge,
    TooLarge,
    TooSmall,
    BlankText,
    LeadingSpace,
    FullText,
    CutText,
    LowerCase,
    InnerGap,
    ExactFit,
    OneTooLong,
    OneShort,
    NoneCounted,
    OneCounted,
    ManyCounted,
    EmptyPiece,
    ZeroDivisor,
}

impl Effect {
    /// From `Zero` to `TooSmall`.
    pub const OF_STORES: &[Self] = Self::VARIANTS.split_at(Self::BlankText as usize).0.split_at(1).1;
}

/// How the operands of a check stood. For a class test, `Equal` is a member and `Less` is none.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize, VariantArray,
)]
pub enum Side {
    Less,
    JustBelow,
    Equal,
    JustAbove,
    Greater,
    /// Equal, after an operand has lost its high digits or the end of its text.
    EqualAfterOverflow,
    /// Less, but greater without its sign.
    FarBelowZero,
    OtherOrderInEbcdic,
    /// Different only in letter case; for a class, a text with small letters.
    OtherCase,
    /// Different only in leading spaces; for a class, a text with a space.
    OtherSpacing,
    Blank,
    /// It starts with the other operand, and goes on. If that is blank, with only its last character.
    Longer,
    /// An operand has lost something in this way since it was last set.
    AfterOverflow = FIRST_STEPPING_STONE as isize,
}

impl Side {
    pub const ALL: &[Self] = Self::VARIANTS;
    pub const OF_COUNTS: &[Self] = Self::ALL.split_at(Self::EqualAfterOverflow as usize).0;
    pub const OF_NUMBERS: &[Self] = Self::ALL.split_at(Self::OtherOrderInEbcdic as usize).0;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub enum Feature {
    At(usize, Effect),
    Check(usize, Side),
    /// The instruction uses this entry of a table, counted from 0. [`LAST_ENTRY`] is the last of a long table.
    Entry(usize, u32),
    Outcome(OutcomeId),
    Decisive(ConditionId, bool),
}

impl Feature {
    /// Whether it asks for one exact value, which chance does not find.
    pub fn is_exact(self) -> bool {
        matches!(
            self,
            Self::Check(_, Side::Equal | Side::JustBelow | Side::JustAbove)
                | Self::At(_, Effect::TieAtEven | Effect::FirstTooLarge)
        )
    }
}

/// A feature as a site and one bit of that site's mask.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bit {
    pub site: u32,
    pub mask: u32,
}

/// From this bit on, a check's mask says how near its operands came. That leads the search, say, from a record
/// with three errors to one with none.
const FIRST_STEPPING_STONE: u32 = 16;

pub const LAST_ENTRY: u32 = u32::BITS - 1;

const WINDOW_WORDS: usize = 8;
const WINDOW_BITS: usize = WINDOW_WORDS * 64;
const OUTCOME_BITS: usize = WINDOW_BITS - 96;

/// What happened between two reads of the input: outcomes and notable effects, hashed.
pub type Window = [u64; WINDOW_WORDS];

/// Numbers the places at which features arise.
pub struct Sites {
    first_entry: usize,
    first_check: usize,
    first_outcome: usize,
    first_condition: usize,
    pub count: usize,
    /// Whether the text that an instruction moves, or that a check compares, can come from the input.
    watches_text: Vec<bool>,
    /// For each check, the instructions that compute its operands.
    computed_by: Vec<Vec<usize>>,
    /// For each instruction, those whose results it replaces with a constant.
    resets: Vec<Vec<usize>>,
    /// For each item, the instructions that store into just that.
    writers: Vec<Vec<usize>>,
    starts_window: Vec<bool>,
    pub facts: FactNumbers,
    pub has_control_totals: bool,
    /// For each instruction, whether it is a RETURN from a sort, or reads what an earlier step wrote.
    /// That starts a window, as reading an input does.
    returns: Vec<bool>,
    ebcdic: CodePage,
}

impl Sites {
    pub fn new(program: &Program) -> Self {
        let first_entry = program.code.len();
        let first_check = first_entry * 2;
        let first_outcome = first_check + program.checks.len();
        let first_condition = first_outcome + program.outcomes.len();
        let is_input = |value: &Value| value.places().iter().any(|place| !program.flow.origins(place).is_empty());
        let mut watches_text = vec![false; first_outcome];
        let mut computed_by = vec![Vec::new(); program.checks.len()];
        let mut writers = rustc_hash::FxHashMap::<usize, Vec<usize>>::default();
        for (at, instruction) in program.code.iter().enumerate() {
            match &instruction.op {
                Op::Move { source: source @ Value::Place(place), .. } => {
                    watches_text[at] = matches!(place.format, Format::Text { .. }) && is_input(source)
                }
                Op::Unstring(unstring) => watches_text[at] = is_input(&unstring.source),
                Op::Compute(arithmetic) => {
                    arithmetic.targets.iter().for_each(|target| writers.entry(target.place.item).or_default().push(at))
                }
                _ => {}
            }
        }
        let mut cutting = vec![false; program.code.len()];
        for (at, instruction) in program.code.iter().enumerate().filter(|(at, _)| watches_text[*at]) {
            let longest =
                instruction.op.operands().into_iter().filter_map(Value::place).map(|place| place.length).max();
            let is_shorter = |target: &&Place| target.format == Format::TEXT && Some(target.length) < longest;
            for target in instruction.op.targets(program).into_iter().filter(is_shorter) {
                writers.entry(target.item).or_default().push(at);
                cutting[at] = true;
            }
        }
        for check in program.code.iter().flat_map(|instruction| instruction.op.checks()) {
            let operands = || [&check.left].into_iter().chain(check.right());
            watches_text[first_check + check.id] = operands().any(is_input);
            let items = operands().flat_map(Value::places).map(|place| place.item);
            computed_by[check.id] = items.filter_map(|item| writers.get(&item)).flatten().copied().collect();
        }
        let replaced = |instruction: &crate::program::ir::Instruction| match &instruction.op {
            Op::Move { source: Value::Constant(_), target } | Op::Initialize { target, .. } => {
                program.tree.subtree(target.item).filter_map(|item| writers.get(&item)).flatten().copied().collect()
            }
            _ => Vec::new(),
        };
        let mut resets: Vec<Vec<_>> = program.code.iter().map(replaced).collect();
        (0..resets.len()).filter(|&at| cutting[at]).for_each(|at| resets[at].push(at));
        computed_by.iter_mut().chain(&mut resets).for_each(|instructions| instructions.sort_unstable());
        let is_read_in_order =
            |dataset| program.files.iter().all(|file| file.dataset != Some(dataset) || file.is_sequential_access());
        let starts_window = (0..program.datasets.len()).map(is_read_in_order).collect();
        let is_passed = |dataset: usize| program.job.is_some() && !program.datasets[dataset].is_input;
        let is_return = |op: &Op| matches!(op, Op::File(op) if matches!(op.action, FileAction::Read { key: None, .. }) && program.files[op.file].dataset.is_none_or(is_passed));
        let returns = program.code.iter().map(|instruction| is_return(&instruction.op)).collect();
        let mut checks = program.code.iter().flat_map(|instruction| instruction.op.checks());
        let has_control_totals =
            checks.any(|it| watches_text[first_check + it.id] && !computed_by[it.id].is_empty() && !is_ordering(it));
        let mut all_writers = vec![Vec::new(); program.tree.items.len()];
        for (at, instruction) in program.code.iter().enumerate() {
            instruction.op.targets(program).into_iter().for_each(|target| all_writers[target.item].push(at));
        }
        let count = first_condition + program.conditions.len();
        Self {
            first_entry,
            first_check,
            first_outcome,
            first_condition,
            count,
            watches_text,
            computed_by,
            resets,
            writers: all_writers,
            starts_window,
            facts: FactNumbers::new(program),
            has_control_totals,
            returns,
            ebcdic: invert(CP037),
        }
    }

    #[inline]
    pub fn bit(&self, feature: Feature) -> Bit {
        let (site, bit) = match feature {
            Feature::At(at, effect) => (at, effect as u32),
            Feature::Entry(at, entry) => (self.first_entry + at, entry),
            Feature::Check(check, side) => (self.first_check + check, side as u32),
            Feature::Outcome(outcome) => (self.first_outcome + outcome, 0),
            Feature::Decisive(condition, value) => (self.first_condition + condition, u32::from(value)),
        };
        Bit { site: site as u32, mask: 1 << bit }
    }

    /// Whether the bit is a way, an entry of a table, or how a comparison stood to its limit.
    pub fn is_mixed(&self, bit: Bit) -> bool {
        let last = if bit.site as usize >= self.first_outcome { 1 } else { Side::Greater as u32 };
        bit.site as usize >= self.first_entry && ((bit.site as usize) < self.first_check || bit.mask <= 1 << last)
    }

    pub fn compares_input(&self, check: usize) -> bool {
        self.watches_text[self.first_check + check]
    }

    /// Whether the check compares the input with something that the program computes.
    pub fn is_control_total(&self, check: usize) -> bool {
        self.compares_input(check) && !self.computed_by[check].is_empty()
    }

    /// Whether the bit is an outcome or half of an MC/DC pair.
    pub fn is_coverage(&self, bit: Bit) -> bool {
        let site = bit.site as usize;
        site >= self.first_condition
            || site >= self.first_outcome && bit.mask == 1
            || site < self.first_entry && bit.mask == 1
    }

    /// Those of a run's sites that are instructions.
    pub fn instructions<'f>(&self, found: &'f Found) -> &'f [Bit] {
        &found.sites[..found.sites.partition_point(|bit| (bit.site as usize) < self.first_entry)]
    }

    /// How many outcomes and halves of MC/DC pairs a set has.
    pub fn ways(&self, set: &FeatureSet) -> u32 {
        let (outcomes, conditions) = set.0[self.first_outcome..].split_at(self.first_condition - self.first_outcome);
        outcomes.iter().map(|mask| mask & 1).chain(conditions.iter().map(|mask| mask.count_ones())).sum()
    }

    pub fn writers_of(&self, item: usize) -> &[usize] {
        self.writers.get(item).map_or(&[], Vec::as_slice)
    }

    pub fn computed_by(&self, check: usize) -> &[usize] {
        &self.computed_by[check]
    }

    /// Whether the bit is about a check, a condition or an outcome.
    pub fn is_of_decision(&self, bit: Bit) -> bool {
        bit.site as usize >= self.first_check
    }

    /// Whether the bit is about the way that a run takes, and not about a value.
    pub fn shows_progress(&self, bit: Bit) -> bool {
        bit.site as usize >= self.first_outcome || self.is_stepping_stone(bit)
    }

    /// Whether the bit only leads the search, and is not worth a scenario of its own.
    pub fn is_stepping_stone(&self, bit: Bit) -> bool {
        (self.first_check..self.first_outcome).contains(&(bit.site as usize)) && bit.mask >> FIRST_STEPPING_STONE != 0
    }

    /// Every feature of the instructions that are picked.
    pub fn all_at(&self, program: &Program, is_picked: impl Fn(usize) -> bool) -> FeatureSet {
        let mut set = self.none();
        for (at, instruction) in program.code.iter().enumerate().filter(|(at, _)| is_picked(*at)) {
            let checks = instruction
                .op
                .checks()
                .into_iter()
                .flat_map(|check| [self.first_check + check.id, self.first_condition + program.checks[check.id]]);
            let outcomes = match &instruction.op {
                Op::Branch { decision, .. } | Op::Select { decision, .. } | Op::Dispatch { decision, .. } => {
                    program.decisions[*decision].outcomes.clone()
                }
                Op::Count(outcome) => *outcome..outcome + 1,
                _ => 0..0,
            };
            checks
                .chain(outcomes.map(|outcome| self.first_outcome + outcome))
                .chain([at])
                .for_each(|site| set.0[site] = u32::MAX);
        }
        set
    }

    pub fn none(&self) -> FeatureSet {
        FeatureSet(vec![0; self.count])
    }
}

/// A mask for every site.
#[derive(Debug, Clone)]
pub struct FeatureSet(Vec<u32>);

impl FeatureSet {
    #[inline]
    pub fn has(&self, bit: Bit) -> bool {
        self.0[bit.site as usize] & bit.mask != 0
    }

    #[inline]
    pub fn add(&mut self, bit: Bit) {
        self.0[bit.site as usize] |= bit.mask;
    }

    /// The features of a run that are not in this set, one by one.
    pub fn missing<'a>(&'a self, found: &'a Found) -> impl Iterator<Item = Bit> + 'a {
        found.sites.iter().flat_map(|each| {
            let rest = std::iter::successors(Some(each.mask & !self.0[each.site as usize]), |mask| {
                Some(mask & mask.wrapping_sub(1))
            });
            rest.take_while(|&mask| mask != 0).map(|mask| Bit { site: each.site, mask: 1 << mask.trailing_zeros() })
        })
    }

    pub fn add_all(&mut self, found: &Found) {
        found.sites.iter().for_each(|&bits| self.add(bits));
    }
}

/// The features of one run.
#[derive(Debug, Clone, Default)]
pub struct Found {
    /// In the order of the sites, each with all its bits.
    pub sites: Vec<Bit>,
    pub windows: Vec<Window>,
}

impl Found {
    /// How near the operands of a check came to each other, from 1 to 10, without being equal.
    pub fn distance(&self, check: Bit) -> u32 {
        let has = |bit: u32| self.has(Bit { mask: 1 << bit, ..check });
        let is_adjacent = has(Side::JustBelow as u32) || has(Side::JustAbove as u32);
        if is_adjacent { 1 } else { (2..10).find(|distance| has(FIRST_STEPPING_STONE + distance)).unwrap_or(10) }
    }

    /// Whether the run came to the place of this feature at all.
    pub fn touches(&self, bit: Bit) -> bool {
        self.has(Bit { mask: u32::MAX, ..bit })
    }

    pub fn has(&self, bit: Bit) -> bool {
        self.mask(bit.site) & bit.mask != 0
    }

    pub fn has_all(&self, other: &Self) -> bool {
        other.sites.iter().all(|bits| self.mask(bits.site) & bits.mask == bits.mask)
    }

    fn mask(&self, site: u32) -> u32 {
        self.sites.binary_search_by_key(&site, |each| each.site).map_or(0, |index| self.sites[index].mask)
    }
}

/// The bits of numbers are free at an I/O instruction, and stand for file statuses there.
fn status_effect(status: u8) -> Effect {
    match status {
        0 => Effect::Zero,
        2 => Effect::Positive,
        10 => Effect::Negative,
        21 => Effect::BelowOne,
        22 => Effect::AllDigitsUsed,
        23 => Effect::Exact,
        _ => Effect::LostBelowHalf,
    }
}

/// The statuses that an operation can give when no fault is injected.
pub fn status_effects(op: &FileOp, file: &File) -> Vec<(Effect, &'static str)> {
    let is_keyed = !file.keys.is_empty() && !file.is_sequential_access();
    let other = match op.action {
        FileAction::Read { key: None, .. } => Some((10, "file status 10")),
        FileAction::Read { .. } | FileAction::Start { .. } => Some((23, "file status 23")),
        FileAction::Write { .. } => is_keyed.then_some((22, "file status 22")),
        FileAction::Open(_) | FileAction::Close { .. } | FileAction::Rewrite { .. } | FileAction::Delete => None,
        _ => return Vec::new(),
    };
    [(0, "file status 00")].into_iter().chain(other).map(|(status, words)| (status_effect(status), words)).collect()
}

pub fn is_ordering(check: &Check) -> bool {
    matches!(check.test, Test::Numbers(relation, _) | Test::Texts(relation, _) if beyond(relation).is_some())
}

/// The side next to the limit on which a comparison for order decides the other way.
pub fn beyond(relation: Relation) -> Option<Side> {
    match relation {
        Relation::Less | Relation::GreaterOrEqual => Some(Side::JustBelow),
        Relation::Greater | Relation::LessOrEqual => Some(Side::JustAbove),
        Relation::Equal | Relation::NotEqual => None,
    }
}
