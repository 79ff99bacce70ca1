//! The picture of which paragraph leads to which: a tree from each entry, with the other ways drawn over it.

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::listing::Mark;
use crate::design::{Subject, Suite};
use crate::gate::Tally;
use crate::program::ir::Op;
use crate::program::{ParagraphId, Program};

const ROW_HEIGHT: usize = 32;
const COLUMN_GAP: usize = 44;
const CHARACTER_WIDTH: usize = 7;
/// Beside the name, in characters: the margins and the share of outcomes.
const NODE_PADDING: usize = 4;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Flow {
    width: usize,
    height: usize,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
}

#[derive(Debug, Clone, Serialize)]
struct Node {
    name: String,
    /// The decision outcomes that are met, if it has any.
    outcomes: String,
    file: u32,
    line: u32,
    mark: Mark,
    x: usize,
    /// Of its middle.
    y: usize,
    width: usize,
}

#[derive(Debug, Clone, Serialize)]
struct Edge {
    way: Way,
    is_in_tree: bool,
    /// As SVG writes a path.
    path: String,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Way {
    /// PERFORM or CALL.
    Perform,
    /// GO TO, or running on into the next paragraph.
    Jump,
}

impl Flow {
    pub fn new(program: &Program, suite: &Suite) -> Self {
        let mut nodes = nodes(program, suite);
        let ways = ways(program, &nodes);
        let (mut depths, mut children, mut roots) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for &root in nodes.keys() {
            if depths.contains_key(&root) {
                continue;
            }
            roots.push(root);
            depths.insert(root, 0);
            let mut queue = VecDeque::from([root]);
            while let Some(from) = queue.pop_front() {
                for (&(_, to), _) in ways.range((from, 0)..(from + 1, 0)) {
                    if !depths.contains_key(&to) {
                        depths.insert(to, depths[&from] + 1);
                        children.entry(from).or_default().push(to);
                        queue.push_back(to);
                    }
                }
            }
        }
        let mut widths = vec![0; depths.values().max().map_or(0, |deepest| deepest + 1)];
        nodes.iter().for_each(|(id, node)| widths[depths[id]] = node.width.max(widths[depths[id]]));
        let left = |depth: usize| 1 + widths[..depth].iter().sum::<usize>() + depth * COLUMN_GAP;

        // A paragraph shares its row with the first one that it leads to.
        let (mut row, mut pending) = (0, roots.into_iter().rev().collect::<Vec<_>>());
        while let Some((id, node)) = pending.pop().and_then(|id| Some((id, nodes.get_mut(&id)?))) {
            (node.x, node.y, node.width) = (left(depths[&id]), row * ROW_HEIGHT + ROW_HEIGHT / 2, widths[depths[&id]]);
            match children.get(&id) {
                Some(children) => pending.extend(children.iter().rev()),
                None => row += 1,
            }
        }
        let edge = |(&(from, to), &way): (&(ParagraphId, ParagraphId), &Way)| {
            let (start, end) = (&nodes[&from], &nodes[&to]);
            let (x, bend) = (start.x + start.width, COLUMN_GAP / 2);
            let is_in_tree = children.get(&from).is_some_and(|children| children.contains(&to));
            let path = match end.x > start.x {
                _ if is_in_tree => format!("M{x} {}h{bend}V{}H{}", start.y, end.y, end.x),
                true => format!("M{x} {0}C{1} {0} {2} {3} {4} {3}", start.y, x + bend, end.x - bend, end.y, end.x),
                false => format!(
                    "M{x} {0}C{1} {0} {2} {3} {4} {3}",
                    start.y,
                    x + bend,
                    end.x + end.width + bend,
                    end.y + 6,
                    end.x + end.width
                ),
            };
            Edge { way, is_in_tree, path }
        };
        let edges = ways.iter().map(edge).collect();
        Self { width: left(widths.len()), height: row * ROW_HEIGHT, nodes: nodes.into_values().collect(), edges }
    }
}

fn nodes(program: &Program, suite: &Suite) -> BTreeMap<ParagraphId, Node> {
    let mut outcomes = vec![Vec::new(); program.paragraphs.len()];
    for goal in suite.goals.iter().filter(|goal| matches!(goal.subject, Subject::Outcome(_))) {
        outcomes[program.statement_at(goal.at).paragraph].push(&goal.status);
    }
    let node = |goal: &crate::design::Goal| {
        let Subject::Paragraph(id) = goal.subject else { return None };
        let (paragraph, tally) = (&program.paragraphs[id], Tally::of(outcomes[id].iter().copied()));
        let mark = match Mark::of(&goal.status) {
            Mark::Met if tally.met < tally.total => Mark::Partial,
            mark => mark,
        };
        let (name, outcomes) =
            (paragraph.name.clone(), if tally.total > 0 { tally.to_string() } else { String::new() });
        let width = (name.width() + outcomes.len() + NODE_PADDING) * CHARACTER_WIDTH;
        Some((
            id,
            Node { name, outcomes, file: paragraph.span.file, line: paragraph.span.line, mark, x: 0, y: 0, width },
        ))
    };
    suite.goals.iter().filter_map(node).collect()
}

fn ways(program: &Program, nodes: &BTreeMap<ParagraphId, Node>) -> BTreeMap<(ParagraphId, ParagraphId), Way> {
    // A section's header is no node, so what leads to it leads to its first paragraph.
    let node_from = |id: ParagraphId| {
        let module = program.paragraphs.get(id)?.module;
        nodes.range(id..).map(|(&next, _)| next).next().filter(|&next| program.paragraphs[next].module == module)
    };
    let node_at = |at: usize| node_from(program.statements[program.code.get(at)?.statement].paragraph);
    let mut ways = BTreeMap::new();
    let mut add = |from: Option<ParagraphId>, to: Option<ParagraphId>, way| {
        from.zip(to).filter(|(from, to)| from != to).map(|pair| *ways.entry(pair).or_insert(way));
    };
    for (at, instruction) in program.code.iter().enumerate() {
        match &instruction.op {
            Op::Perform(procedure) => {
                let first = node_at(procedure.start);
                add(node_at(at), first, Way::Perform);
                let later = first.into_iter().flat_map(|first| first + 1..=procedure.last);
                later
                    .filter(|id| nodes.contains_key(id))
                    .for_each(|id| add(nodes.range(..id).next_back().map(|(&id, _)| id), Some(id), Way::Jump));
            }
            Op::Jump(target) | Op::Alter { target, .. } => add(node_at(at), node_at(*target), Way::Jump),
            Op::Select { targets, .. } => {
                targets.iter().for_each(|&target| add(node_at(at), node_at(target), Way::Jump))
            }
            Op::Call { program: name, .. } => {
                let entry = name.constant().and_then(|name| program.entry_point(&name.bytes));
                add(node_at(at), entry.and_then(|(_, entry)| node_at(entry.start)), Way::Perform);
            }
            _ => {}
        }
    }
    // What ran though nothing leads to it was run into from above.
    let reached: Vec<_> = ways.keys().map(|&(_, to)| to).collect();
    for (&above, (&id, node)) in nodes.keys().zip(nodes.iter().skip(1)) {
        if matches!(node.mark, Mark::Met | Mark::Partial) && !reached.contains(&id) && node_from(above + 1) == Some(id)
        {
            ways.insert((above, id), Way::Jump);
        }
    }
    ways
}
