//! Finds those of many ranges that overlap another.

use std::ops::Range;

use crate::syntax::ast::Few;

/// The ranges in the order of their starts.
#[derive(Debug, Default)]
pub struct RangeIndex(Vec<Node>);

#[derive(Debug)]
struct Node {
    range: Range<usize>,
    position: usize,
    /// The nearest node before this one that ends later.
    outer: Option<usize>,
}

impl FromIterator<Range<usize>> for RangeIndex {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Self {
        let node = |(position, range)| Node { range, position, outer: None };
        let mut nodes: Vec<_> = ranges.into_iter().enumerate().map(node).collect();
        nodes.sort_unstable_by_key(|node| (node.range.start, node.range.end));
        for at in 0..nodes.len() {
            nodes[at].outer = last_beyond(&nodes[..at], nodes[at].range.end);
        }
        Self(nodes)
    }
}

/// The last of the nodes that ends after an offset.
fn last_beyond(nodes: &[Node], offset: usize) -> Option<usize> {
    let mut at = nodes.len().checked_sub(1)?;
    while nodes[at].range.end <= offset {
        at = nodes[at].outer?;
    }
    Some(at)
}

impl RangeIndex {
    /// The positions, in the list that was given, of the ranges that overlap this one. They come in no order.
    pub fn overlapping(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let mut end = self.0.partition_point(|node| node.range.start < range.end);
        std::iter::from_fn(move || {
            end = last_beyond(&self.0[..end], range.start)?;
            Some(self.0[end].position)
        })
    }

    /// The same in the order of the list.
    pub fn in_order(&self, range: Range<usize>) -> Few<usize> {
        let mut positions = Few::new();
        self.overlapping(range).for_each(|position| positions.push(position));
        positions.sort_unstable();
        positions
    }
}
